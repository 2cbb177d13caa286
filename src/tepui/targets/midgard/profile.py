"""What Midgard asks of the optimiser."""

from __future__ import annotations

from functools import cache
from typing import Final

from tepui.cost.prices import Prices
from tepui.ir.ops import alu, core, stage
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
from tepui.opt.profile import Profile
from tepui.opt.state import GUARD_BUFFERS, GUARD_UNIFORMS, place_samples
from tepui.targets.midgard.helpers import LOWER_HELPERS
from tepui.targets.midgard.lowering import LOWER_FLOATS, LOWER_FRAGMENT_OPS
from tepui.targets.midgard.mediump import USE_MEDIUMP
from tepui.targets.midgard.select.arithmetic import FLOAT_NAMES, SELECTORS
from tepui.targets.midgard.timing import T860
from tepui.targets.midgard.words import UBO_REACH

_ANY_SIZE: Final = [alu.BCSEL, alu.IAND, alu.IOR, alu.IXOR, alu.INOT, alu.U2U, alu.I2I, alu.B2I, alu.B2B]
_HALVES_TOO: Final = [alu.FSAT, alu.FNEG, alu.FABS, alu.F2F, alu.B2F]


def _access_fits(op: Op, bits: int, comps: int, alignment: int, uniform: bool) -> bool:
    """There is no load of three words, though a store has a mask, and uniforms are padded to four."""
    if bits < 32:
        return comps == 1
    words = bits * comps // 32
    is_padded = op.data_operand >= 0 or (
        op.space & (SPACE_UBO | SPACE_PUSH | SPACE_CONSTANT) and alignment >= 16
    )
    return alignment >= 4 and (words in (1, 2, 4) or (words == 3 and bool(is_padded)))


def _base_fits(op: Op, base: int) -> bool:
    return 0 <= base < UBO_REACH


@cache
def make_profile(mediump: bool, state: PipelineState) -> Profile:
    profile = Profile()
    profile.prices = Prices(T860)
    profile.subgroup_size = 1
    profile.boolean_bits = 32
    profile.access_fits, profile.base_fits = _access_fits, _base_fits
    profile.wrapping_spaces = SPACE_UBO | SPACE_SSBO | SPACE_SHARED | SPACE_LOCAL | SPACE_CONSTANT
    profile.hole_bytes = 8
    profile.select_array_bytes = 16
    profile.register_array_bytes = 128
    profile.float_lowerings = [USE_MEDIUMP] if mediump else []
    if state.samples > 1:
        absent = [stage.LOAD_INPUT_AT_SAMPLE, stage.SAMPLE_POSITION, stage.FRAG_COORD]
        profile.float_lowerings.append(place_samples(state.samples, absent))
    profile.float_lowerings += [LOWER_FLOATS, LOWER_FRAGMENT_OPS]
    if state.robust_buffer_access:
        profile.float_lowerings += [GUARD_BUFFERS, GUARD_UNIFORMS]
    profile.lowerings = [LOWER_HELPERS]
    _declare_operations(profile)
    return profile


def _declare_operations(profile: Profile) -> None:
    for op in OPS:
        if not op.traits & ALU or op is alu.PACK_64:
            continue
        if op not in SELECTORS:
            profile.lacks([op])
        elif op in _ANY_SIZE:
            profile.lacks([op], 64)
        else:
            has_halves = op in _HALVES_TOO or (op in FLOAT_NAMES and op.result_type != "i")
            profile.lacks([op], 8 | 64 if has_halves else 8 | 16 | 64)
    profile.lacks([core.PHI], 64)
    profile.lacks([stage.DDX_FINE, stage.DDY_FINE], 16)
    profile.lacks([stage.LOCAL_INDEX])
