"""What the optimiser needs to know of AMD's chips."""

from __future__ import annotations

from functools import cache
from typing import Final

from tepui.ir.ops import alu, core, stage, subgroup
from tepui.ir.ops.op import SPACE_CONSTANT, SPACE_PUSH, SPACE_SHARED, SPACE_SSBO, SPACE_UBO, WRITES_MEMORY, Op
from tepui.ir.state import NO_STATE, PipelineState
from tepui.opt.manager import LAYOUT, USES, Pass
from tepui.opt.profile import Profile
from tepui.opt.rule import inexact
from tepui.opt.state import place_samples, trim_to_formats
from tepui.opt.wave_atomics import WAVE_ATOMICS
from tepui.targets.amd.isa.chip import Chip
from tepui.targets.amd.lowering.accesses import lower_float_atomics, lower_non_uniform
from tepui.targets.amd.lowering.colours import round_colours
from tepui.targets.amd.lowering.denormals import keep_denormals
from tepui.targets.amd.lowering.doubles import REFINED, lower_doubles
from tepui.targets.amd.lowering.output_modifiers import form_output_modifiers
from tepui.targets.amd.lowering.shuffles import lower_wide_shuffles
from tepui.targets.amd.lowering.textures import lower_textures
from tepui.targets.amd.lowering.varyings import drop_final_outputs, widen_varyings
from tepui.targets.amd.select.floats import PACKED_OPS
from tepui.targets.amd.timing import prices_of

_ABSENT: Final = [
    alu.UDIV, alu.UMOD, alu.IDIV, alu.IREM, alu.IMOD, alu.ISIGN, alu.FDIV, alu.FSIGN, alu.FSIN, alu.FCOS,
    alu.FPOW, stage.LOCAL_INDEX, stage.GLOBAL_ID,
]  # fmt: skip
# The 32-bit instructions serve narrow values too, since the bits above them don't matter.
_ANY_NARROW_SIZE: Final = [
    alu.BCSEL,
    alu.IAND,
    alu.IOR,
    alu.IXOR,
    alu.INOT,
    alu.IADD,
    alu.ISUB,
    alu.IMUL,
    alu.INEG,
]
_ONLY_32_BITS: Final = [
    alu.ISHL, alu.ISHR, alu.USHR, alu.BIT_COUNT, alu.BIT_REVERSE, alu.FIND_LSB, alu.UFIND_MSB, alu.IFIND_MSB,
    alu.BIT_SELECT, alu.UMUL_HIGH, alu.IMUL_HIGH, alu.IABS, alu.IMIN, alu.IMAX, alu.UMIN, alu.UMAX,
    alu.UADD_SAT, alu.USUB_SAT, alu.IEQ, alu.INE, alu.ILT, alu.IGE, alu.ULT, alu.UGE, alu.LDEXP,
    alu.FREXP_EXPONENT,
]  # fmt: skip
_ACROSS_LANES: Final = [
    subgroup.READ_FIRST, subgroup.READ_LANE, subgroup.SHUFFLE, subgroup.SHUFFLE_XOR, subgroup.QUAD_BROADCAST,
    subgroup.QUAD_SWAP,
]  # fmt: skip
_REDUCTIONS: Final = [subgroup.REDUCE, subgroup.INCLUSIVE_SCAN, subgroup.EXCLUSIVE_SCAN]
_FLOAT_CONVERSIONS: Final = [alu.I2F, alu.U2F, alu.F2I, alu.F2U]
# GLSL's `mod(a, m)` and HLSL's `a % m`, for each m where output modifiers can do both products.
_EARLY_RULES: Final = inexact(
    *[
        f"fadd(a[32], fmul(once({rounding}(fmul(a, {1 / m}))), {-m}))"
        f" -> fmul(ffract(fmul(a, {1 / m})), {m}){guard}"
        for rounding, guard in (("ffloor", ""), ("ftrunc", " if inot(flt(a, 0.0))"))
        for m in (0.5, 2.0, 4.0)
    ]
)
_LATE_RULES: Final = inexact(
    # This order of a clamp is one v_med3; the other differs only for a NaN.
    "fmax(once(fmin(a, B)), C) -> fmin(fmax(a, C), B) if flt(C, B)",
    # The ramp of a smoothstep() with constant edges. The scalar unit holds its second constant.
    "fsat(once(fmul(once(fadd(a[32], B)), C))) -> fsat(ffma(a, C, fmul(B, C)))"
    " if flt(fabs(fmul(B, C)), 256.0)",
)


def _access_fits(op: Op, bits: int, comps: int, alignment: int, uniform: bool) -> bool:
    """Buffer and global accesses may be unaligned: the kernel driver sets that mode."""
    size = bits * comps // 8
    if uniform and alignment >= 4 and op.space & (SPACE_UBO | SPACE_PUSH | SPACE_CONSTANT | SPACE_SSBO):
        return size <= (16 if op.traits & WRITES_MEMORY else 64)
    if size > 16 or (size > 2 and size % 4):
        return False
    if op.space == SPACE_SHARED:
        return alignment >= (16 if size == 12 else 8 if size == 16 else min(size, 4))
    return True


def _base_fits(op: Op, base: int) -> bool:
    return base < (65536 if op.space == SPACE_SHARED else 4096)


def _describe_doubles(profile: Profile) -> None:
    profile.lacks([*REFINED, alu.B2F], 64)
    for op in (alu.LDEXP, alu.FREXP_EXPONENT):
        profile.set_native(op, 64, 64, True)
    for op in (alu.I2F, alu.U2F):
        profile.set_native(op, 64, 32, True)
    for op in (alu.F2I, alu.F2U):
        profile.set_native(op, 32, 64, True)
    profile.set_native(alu.F2F, 16, 64, False)
    profile.set_native(alu.F2F, 64, 16, False)


@cache
def make_profile(chip: Chip, state: PipelineState = NO_STATE) -> Profile:
    profile = Profile()
    profile.prices = prices_of(chip)
    profile.subgroup_size = chip.wave
    profile.flushed = 32
    profile.flushed_together = 16 | 64
    profile.fuses = 16 | 32 | 64
    profile.packed = PACKED_OPS
    profile.joins_halves = True
    profile.scalar_unit = True
    profile.demotes_cheaply = True
    profile.repeats_factors = chip.repeats_factors
    profile.access_fits = _access_fits
    profile.base_fits = _base_fits
    profile.wrapping_spaces = SPACE_SHARED | SPACE_SSBO
    profile.hole_bytes = 8
    profile.select_array_bytes = 256

    profile.lacks(_ABSENT)
    profile.lacks(_ONLY_32_BITS, 8 | 16 | 64)
    profile.lacks([*_ANY_NARROW_SIZE, *_ACROSS_LANES, core.PHI, alu.I2I, alu.U2U, alu.B2I], 64)
    profile.lacks([op for op in _ONLY_32_BITS if op.meaning], 1)
    profile.lacks(_REDUCTIONS, 8 | 64)
    profile.lacks(_FLOAT_CONVERSIONS)
    for op in _FLOAT_CONVERSIONS:
        profile.set_native(op, 16, 16, True)
        profile.set_native(op, 32, 32, True)
    _describe_doubles(profile)

    profile.float_lowerings = [
        Pass("amd_textures", lower_textures),
        Pass("amd_denormals", keep_denormals),
        Pass("amd_doubles", lower_doubles),
        Pass("amd_varyings", widen_varyings),
    ]
    if state.color_formats or state.vertex_formats:
        profile.float_lowerings += [trim_to_formats(state), round_colours(state)]
    if state.next_stage:
        profile.float_lowerings.append(Pass("amd_final_outputs", drop_final_outputs))
    if state.samples > 1:
        profile.float_lowerings.append(place_samples(state.samples, [stage.LOAD_INPUT_AT_SAMPLE]))
    profile.lowerings = [
        WAVE_ATOMICS,
        Pass("amd_accesses", lower_non_uniform),
        Pass("amd_float_atomics", lower_float_atomics),
    ]
    if chip.wave == 64 and not chip.has_permlane64:
        profile.lowerings.append(Pass("amd_wide_shuffles", lower_wide_shuffles))
    profile.early_rules = _EARLY_RULES
    profile.late_rules = _LATE_RULES
    profile.late_passes = [Pass("amd_output_modifiers", form_output_modifiers, LAYOUT | USES)]
    return profile
