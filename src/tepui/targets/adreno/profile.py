"""What Adreno asks of the optimiser."""

from __future__ import annotations

from functools import cache
from typing import Final

from tepui.cost.prices import Prices
from tepui.ir.ops import alu, core, stage, subgroup
from tepui.ir.ops.op import (
    ALU,
    OPS,
    SPACE_CONSTANT,
    SPACE_LOCAL,
    SPACE_PUSH,
    SPACE_SHARED,
    SPACE_SSBO,
    SPACE_UBO,
    Op,
)
from tepui.ir.state import PipelineState
from tepui.opt.chain_products import CHAIN_PRODUCTS
from tepui.opt.dead_code import DEAD_CODE
from tepui.opt.half_io import half_io
from tepui.opt.lanes import COMBINE_FLOATS, LOWER_LANES
from tepui.opt.mediump import BASIC, use_mediump
from tepui.opt.profile import Profile
from tepui.opt.state import place_samples
from tepui.opt.uniform_work import GROUP_UNIFORMS, SETTLE_LEVELS
from tepui.opt.wave_atomics import FULL_WAVE_ATOMICS
from tepui.targets.adreno.architecture import NARROW
from tepui.targets.adreno.lowering.addresses import GUARD_INDICES, LOWER_ADDRESSES
from tepui.targets.adreno.lowering.floats import LOWER_FLOATS, SCALE_PIXELS, to_half
from tepui.targets.adreno.lowering.halves import KEEP_HALVES
from tepui.targets.adreno.lowering.integers import BOUND_WORKGROUPS, HIGH_PRODUCTS
from tepui.targets.adreno.select.program import ARITHMETIC
from tepui.targets.adreno.timing import TABLES

_ROUNDINGS: Final = [alu.FFLOOR, alu.FCEIL, alu.FTRUNC, alu.FROUND_EVEN, alu.FFRACT, alu.FSIGN]
_SPECIAL: Final = [alu.FDIV, alu.FRCP, alu.FRSQ, alu.FSQRT, alu.FEXP2, alu.FLOG2, alu.FPOW]
_MEDIUMP: Final = use_mediump("adreno_mediump", BASIC + _ROUNDINGS + _SPECIAL, to_half)
_HALF_IO: Final = half_io("adreno_half_io", 0)  # `to_half` has seen to the varyings
_ONLY_32: Final = [alu.BIT_COUNT, alu.BIT_REVERSE, alu.FIND_LSB, alu.UFIND_MSB, alu.UMUL_HIGH]
_ACROSS_LANES: Final = [
    *[subgroup.READ_FIRST, subgroup.READ_LANE, subgroup.SHUFFLE, subgroup.SHUFFLE_XOR],
    *[subgroup.QUAD_BROADCAST, subgroup.QUAD_SWAP, stage.DDX, stage.DDY, stage.DDX_FINE, stage.DDY_FINE],
]


def _access_fits(op: Op, bits: int, comps: int, alignment: int, uniform: bool) -> bool:
    if bits > 32 or comps > 4 or 8 * alignment < bits:
        return False
    if op.space & (SPACE_UBO | SPACE_PUSH | SPACE_CONSTANT):  # these are read in words, and `ldc` in a vec4
        return comps == 1 or (bits == 32 and (op.space != SPACE_UBO or 4 * comps <= alignment))
    return comps == 1 or bits > 8


def _base_fits(op: Op, base: int) -> bool:
    """What an instruction cannot hold is added once, for all the accesses near it."""
    return 0 <= base < 1 << 16


@cache
def make_profile(generation: int, lanes: int, mediump: bool, state: PipelineState) -> Profile:
    profile = Profile()
    profile.prices = Prices(TABLES[generation], NARROW)
    profile.subgroup_size = lanes
    profile.flushed = 16 | 32
    profile.has_preamble = True
    profile.access_fits, profile.base_fits = _access_fits, _base_fits
    profile.wrapping_spaces = SPACE_UBO | SPACE_SSBO | SPACE_SHARED | SPACE_LOCAL | SPACE_CONSTANT
    profile.hole_bytes = 4
    profile.select_array_bytes = 32
    profile.register_array_bytes = 512
    profile.float_lowerings = [_MEDIUMP] if mediump else []
    if state.samples > 1:
        absent = [stage.LOAD_INPUT_AT_SAMPLE, stage.SAMPLE_POSITION, stage.FRAG_COORD]
        profile.float_lowerings.append(place_samples(state.samples, absent))
    profile.float_lowerings += [LOWER_FLOATS, COMBINE_FLOATS, GUARD_INDICES]
    profile.lowerings = [FULL_WAVE_ATOMICS, SETTLE_LEVELS, BOUND_WORKGROUPS, LOWER_LANES, LOWER_ADDRESSES]
    profile.late_passes = [
        SCALE_PIXELS,
        GROUP_UNIFORMS,
        KEEP_HALVES,
        DEAD_CODE,
        CHAIN_PRODUCTS,
        HIGH_PRODUCTS,
    ]
    profile.late_passes += [_HALF_IO] if mediump else []
    _declare_operations(profile)
    return profile


def _declare_operations(profile: Profile) -> None:
    for op in OPS:
        if not op.traits & ALU or op is alu.PACK_64:
            continue
        if op not in ARITHMETIC and op is not alu.UMUL_HIGH:
            profile.lacks([op])
        elif op is alu.U2U or op is alu.I2I or op is alu.B2I:
            profile.lacks([op], 64)
        else:
            profile.lacks([op], 8 | 16 | 64 if op in _ONLY_32 else 8 | 64)
    for op in (alu.F2I, alu.F2U):
        for source_bits in (16, 32):
            profile.set_native(op, 16, source_bits, False)
    profile.lacks([core.PHI], 8 | 64)
    profile.lacks(_ACROSS_LANES, 1 | 8 | 16 | 64)
    profile.lacks([stage.GLOBAL_ID, stage.LOCAL_INDEX, stage.SUBGROUP_ID])
