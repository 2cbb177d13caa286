"""What Mali asks of the optimiser."""

from __future__ import annotations

from functools import cache
from typing import Final

from tepui.ir.ops import alu, core, stage, subgroup
from tepui.ir.ops.op import (
    ALU,
    CONVERSION,
    OPS,
    SPACE_CONSTANT,
    SPACE_LOCAL,
    SPACE_SHARED,
    SPACE_SSBO,
    SPACE_UBO,
    Op,
)
from tepui.ir.state import NO_STATE, PipelineState
from tepui.opt.half_io import half_io
from tepui.opt.profile import Profile
from tepui.opt.rules.late import SCALED_SUMS
from tepui.opt.state import GUARD_BUFFERS, place_samples
from tepui.opt.wave_atomics import FULL_WAVE_ATOMICS
from tepui.targets.mali import timing
from tepui.targets.mali.abi import USER_VARYINGS
from tepui.targets.mali.architecture import Architecture
from tepui.targets.mali.descriptors import descriptor_loops
from tepui.targets.mali.instruction import ACCESS_BITS
from tepui.targets.mali.lowering import LOWER_FLOATS
from tepui.targets.mali.mediump import PAIR_CONVERSIONS, USE_MEDIUMP
from tepui.targets.mali.select.addresses import LARGEST_OFFSET
from tepui.targets.mali.select.program import ARITHMETIC

HALF_MESSAGES: Final = half_io("mali_half_messages", USER_VARYINGS)
_FLOAT_PAIRS: Final = [
    *[alu.FADD, alu.FMUL, alu.FFMA, alu.FMIN, alu.FMAX, alu.FSAT, alu.FNEG, alu.FABS],
    *[alu.FFLOOR, alu.FCEIL, alu.FTRUNC, alu.FROUND_EVEN],
]
_INTEGER_PAIRS: Final = [alu.IADD, alu.ISUB, alu.IMUL]
_HALF_SCALARS: Final = [alu.FRCP, alu.FRSQ, alu.FEQ, alu.FNEU, alu.FLT, alu.FGE, alu.PACK_32, alu.HIGH_16]
# In these, whatever lies above a narrow value does no harm.
_ANY_SIZE: Final = [alu.BCSEL, alu.IAND, alu.IOR, alu.IXOR, alu.INOT]
_MOVES_BETWEEN_LANES: Final = [
    *[subgroup.READ_FIRST, subgroup.READ_LANE, subgroup.SHUFFLE, subgroup.SHUFFLE_XOR],
    *[subgroup.QUAD_BROADCAST, subgroup.QUAD_SWAP],
]


def _access_fits(op: Op, bits: int, comps: int, alignment: int, uniform: bool) -> bool:
    """An address is a multiple of the size, rounded up to a power of two (Mesa's `bifrost_nir.c`).

    That also keeps an access within the 16 bytes by which Valhall interleaves its lanes' thread storage.
    """
    return bits * comps in ACCESS_BITS and bits * comps <= 8 * alignment


def _base_fits(op: Op, base: int) -> bool:
    return 0 <= base <= LARGEST_OFFSET


@cache
def make_profile(arch: Architecture, lanes: int, mediump: bool, state: PipelineState = NO_STATE) -> Profile:
    profile = Profile()
    profile.prices = timing.prices_of(arch)
    profile.subgroup_size = lanes
    profile.boolean_bits = 32
    profile.fuses = 16 | 32
    profile.packed = _FLOAT_PAIRS + _INTEGER_PAIRS
    profile.access_fits, profile.base_fits = _access_fits, _base_fits
    profile.wrapping_spaces = SPACE_UBO | SPACE_SSBO | SPACE_SHARED | SPACE_LOCAL | SPACE_CONSTANT
    profile.hole_bytes = 8
    profile.aligned_loads = True
    profile.select_array_bytes = 64
    profile.register_array_bytes = 192
    profile.float_lowerings = [USE_MEDIUMP, LOWER_FLOATS] if mediump else [LOWER_FLOATS]
    if state.samples > 1:
        profile.float_lowerings.insert(
            0, place_samples(state.samples, [stage.SAMPLE_POSITION, stage.FRAG_COORD])
        )
    if state.robust_buffer_access and not arch.has_resource_tables:
        profile.float_lowerings.append(GUARD_BUFFERS)
    profile.lowerings = [FULL_WAVE_ATOMICS, descriptor_loops(arch)]
    profile.late_rules = SCALED_SUMS
    profile.late_passes = [HALF_MESSAGES, PAIR_CONVERSIONS] if mediump else [PAIR_CONVERSIONS]
    _declare_operations(profile, arch)
    return profile


def _declare_operations(profile: Profile, arch: Architecture) -> None:
    for op in OPS:
        if not op.traits & ALU or op is alu.PACK_64:
            continue
        if op not in ARITHMETIC or (op is alu.UMUL_HIGH and not arch.has_wide_arithmetic):
            profile.lacks([op])
        elif op.traits & CONVERSION or op in _ANY_SIZE:
            profile.lacks([op], 64)
        else:
            profile.lacks([op], 8 | 64 if op in profile.packed or op in _HALF_SCALARS else 8 | 16 | 64)
    for op in (alu.F2I, alu.F2U):
        for source_bits in (16, 32):
            profile.set_native(op, 8, source_bits, False)
            profile.set_native(op, 16, source_bits, False)
    profile.lacks([core.PHI, *_MOVES_BETWEEN_LANES], 64)
    profile.lacks([subgroup.REDUCE, subgroup.INCLUSIVE_SCAN, subgroup.EXCLUSIVE_SCAN], 8 | 16 | 64)
    profile.lacks([stage.LOCAL_INDEX, stage.SUBGROUP_ID])
