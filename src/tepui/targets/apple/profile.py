"""What the M1 asks of the optimiser."""

from __future__ import annotations

from functools import cache
from typing import Final

from tepui.cost.prices import Prices
from tepui.ir.ops import alu, core, stage, subgroup
from tepui.ir.ops.op import ALU, CONVERSION, OPS, SPACE_LOCAL, SPACE_SHARED, Op
from tepui.ir.state import PipelineState
from tepui.opt.profile import Profile
from tepui.opt.rules.late import SCALED_SUMS
from tepui.opt.state import GUARD_BUFFERS, GUARD_UNIFORMS, place_samples, trim_to_formats
from tepui.opt.uniform_work import GROUP_UNIFORMS, SETTLE_LEVELS
from tepui.opt.wave_atomics import WAVE_ATOMICS
from tepui.targets.apple.abi import SIMD_LANES
from tepui.targets.apple.indices import MAKE_INDICES
from tepui.targets.apple.lowering import LOWER_FLOATS, LOWER_ROOTS, SELECT_EXTREMES
from tepui.targets.apple.select.program import SELECTORS
from tepui.targets.apple.select.subgroups import MOVES
from tepui.targets.apple.subgroups import COMBINING, LOWER_SUBGROUPS
from tepui.targets.apple.timing import TABLE
from tepui.targets.apple.writes import LOWER_WRITES

# In these, whatever lies above a byte does no harm.
_ANY_SIZE: Final = [alu.BCSEL, alu.IAND, alu.IOR, alu.IXOR, alu.INOT, alu.IADD, alu.ISUB, alu.INEG, alu.IMUL]
_ONLY_32: Final = [alu.UMUL_HIGH, alu.IMUL_HIGH, alu.BIT_REVERSE]


def _access_fits(op: Op, bits: int, comps: int, alignment: int, uniform: bool) -> bool:
    return bits <= 32 and comps <= 4 and bits <= 8 * alignment


@cache
def make_profile(state: PipelineState) -> Profile:
    profile = Profile()
    profile.prices = Prices(TABLE, SIMD_LANES)
    profile.subgroup_size = SIMD_LANES
    profile.flushed = 32
    profile.fuses = 16 | 32
    profile.has_preamble = True
    profile.access_fits = _access_fits
    profile.wrapping_spaces = SPACE_SHARED | SPACE_LOCAL
    profile.hole_bytes = 8
    profile.select_array_bytes = 256
    profile.register_array_bytes = 384
    profile.float_lowerings = [LOWER_FLOATS, LOWER_SUBGROUPS]
    if state.samples > 1:
        profile.float_lowerings.insert(
            0, place_samples(state.samples, [stage.SAMPLE_POSITION, stage.FRAG_COORD])
        )
    if state.color_formats or state.vertex_formats:
        profile.float_lowerings.append(trim_to_formats(state))
    if state.robust_buffer_access:
        profile.float_lowerings += [GUARD_BUFFERS, GUARD_UNIFORMS]
    profile.lowerings = [WAVE_ATOMICS, SETTLE_LEVELS, LOWER_ROOTS, GROUP_UNIFORMS, LOWER_WRITES]
    profile.late_rules = SCALED_SUMS
    profile.late_passes = [SELECT_EXTREMES, MAKE_INDICES]
    _declare_operations(profile)
    return profile


def _declare_operations(profile: Profile) -> None:
    for op in OPS:
        if not op.traits & ALU or op is alu.PACK_64 or op is alu.FSQRT:
            continue
        if op not in SELECTORS:
            profile.lacks([op])
        elif op.traits & CONVERSION or op in _ANY_SIZE:
            profile.lacks([op], 64)
        else:
            profile.lacks([op], 8 | 16 | 64 if op in _ONLY_32 else 8 | 64)
    for op in (alu.IADD, alu.ISUB):
        profile.set_native(op, 64, 64, True)
    for op in (alu.F2I, alu.F2U):
        for source_bits in (16, 32):
            profile.set_native(op, 8, source_bits, False)
    profile.lacks([core.PHI, subgroup.READ_FIRST, *MOVES], 64)
    profile.lacks(COMBINING, 1 | 8 | 16 | 64)
