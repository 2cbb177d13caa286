"""Selects float arithmetic."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from tepui.ir import floats
from tepui.ir.nodes import Instr
from tepui.ir.ops import alu
from tepui.ir.ops.core import CONST
from tepui.ir.ops.op import Op
from tepui.targets.mali import ops as mali
from tepui.targets.mali.instruction import (
    ABS,
    MINUS_ZERO,
    NEG,
    NO_SOURCE,
    SWIZZLE_MASK,
    VALUE_SHIFT,
    ZERO,
    Source,
    constant,
    modified,
    negated,
)
from tepui.targets.mali.select import idioms
from tepui.targets.mali.select.sources import ALL_ONES, H0, H1, SIGN, real, valhall_constant
from tepui.targets.mali.select.values import FLOAT, Values

_ROUNDINGS: Final = {alu.FFLOOR.id: "rtn", alu.FCEIL.id: "rtp", alu.FTRUNC.id: "rtz", alu.FROUND_EVEN.id: ""}
_FIXED_POINT: Final = 24  # the fractional bits of FEXP's operand
_LEVEL_BIAS: Final = 3072.0  # its last place is worth 2^-12


def _is_number(value: Instr, number: float) -> bool:
    return value.op is CONST and value.imm == floats.encode(number, value.bits)


def foldable(value: Instr, user: Instr) -> bool:
    """Whether computing `value` as part of `user` does it no more often, and removes it."""
    return value.uses == 1 and value.block is user.block


def _sign(v: Values, instr: Instr) -> None:
    arg = instr.args[0]
    view = v.view(arg, FLOAT)
    signs = SIGN if instr.bits == 32 else SIGN | 0x8000
    word = v.word(arg)
    if instr.op is alu.FABS:
        view, plain = Source(view & ~NEG | ABS), idioms.bit_and(v.e, word, constant(ALL_ONES ^ signs))
    elif instr.bits == 32:
        view, plain = negated(view), idioms.add(v.e, word, constant(SIGN))
    else:
        view, plain = (
            negated(view),
            idioms.shift_logic(v.e, "LSHIFT_XOR.i32", "", word, ZERO, constant(signs)),
        )
    v.define_view(instr, FLOAT, view, plain)


def _sum_or_product(v: Values, instr: Instr, clamp: str) -> Source:
    args, half = instr.args, instr.bits == 16
    sources = [v.real(arg) for arg in args]
    if instr.op is alu.FMUL and not half and _is_number(args[1], 2.0):
        return v.fitted("FADD.f32", clamp, [sources[0], sources[0]], [args[0], args[0]])
    if instr.op is not alu.FADD:
        if instr.op is alu.FMUL:
            sources.append(MINUS_ZERO)
        return v.fitted("FMA.v2f16" if half else "FMA.f32", clamp, sources, args)
    name = "FADD.v2f16" if half else "FADD.f32"
    if v.e.arch.has_immediate_adds and not clamp and args[1].op is CONST and not v.has_view(args[0], FLOAT):
        plain = v.source(args[0])
        if valhall_constant(name, 1, sources[1]) < 0 and not plain & SWIZZLE_MASK:
            return v.e.op("FADD_IMM" + name[4:], "", [plain], [sources[1] >> VALUE_SHIFT])
    return v.fitted(name, clamp, sources, args)


def _arithmetic(v: Values, instr: Instr) -> None:
    v.define(instr, _sum_or_product(v, instr, ""))


def _extreme(v: Values, instr: Instr, clamp: str) -> Source:
    name = ("FMIN." if instr.op is alu.FMIN else "FMAX.") + ("v2f16" if instr.bits == 16 else "f32")
    return v.fitted(name, clamp, [v.real(arg) for arg in instr.args], instr.args)


def _clamped(v: Values, value: Instr, user: Instr, clamp: str) -> Source:
    """Most instructions clamp their own result."""
    if foldable(value, user) and value.comps == user.comps:
        if value.op is alu.FADD or value.op is alu.FMUL or value.op is alu.FFMA:
            return _sum_or_product(v, value, clamp)
        if (value.op is alu.FMIN or value.op is alu.FMAX) and value.bits == 32:
            return _extreme(v, value, clamp)
    return v.fitted(
        "FADD.v2f16" if user.bits == 16 else "FADD.f32", clamp, [v.real(value), MINUS_ZERO], [value]
    )


def _saturate(v: Values, instr: Instr) -> None:
    v.define(instr, _clamped(v, instr.args[0], instr, "clamp_0_1"))


def _minimum_or_maximum(v: Values, instr: Instr) -> None:
    value, bound = instr.args
    if instr.op is alu.FMAX and _is_number(bound, 0.0) and foldable(value, instr):
        v.define(instr, _clamped(v, value, instr, "clamp_0_inf"))
    elif instr.op is alu.FMIN and _is_number(bound, 1.0) and _is_floored_at_minus_one(value, instr):
        v.define(instr, _clamped(v, value.args[0], value, "clamp_m1_1"))
    else:
        v.define(instr, _extreme(v, instr, ""))


def _is_floored_at_minus_one(value: Instr, user: Instr) -> bool:
    return value.op is alu.FMAX and foldable(value, user) and _is_number(value.args[1], -1.0)


def _round(v: Values, instr: Instr) -> None:
    name = "FROUND.v2f16" if instr.bits == 16 else "FROUND.f32"
    v.define(instr, v.fitted(name, _ROUNDINGS[instr.op.id], [v.real(instr.args[0])], instr.args))


def _reciprocal(v: Values, instr: Instr) -> None:
    name, arg = "FRCP" if instr.op is alu.FRCP else "FRSQ", instr.args[0]
    if instr.bits == 16:
        v.define(instr, v.e.op(name + ".f16", "", [idioms.low_lane(v.e, v.view(arg, FLOAT))]))
    else:
        v.define(instr, v.fitted(name + ".f32", "", [v.real(arg)], instr.args))


def _multiply_left(v: Values, instr: Instr) -> None:
    name, modifiers = (
        ("FMA_RSCALE_LEFT.f32", "") if v.e.arch.has_valhall_forms else ("FMA_RSCALE.f32", "left")
    )
    v.define(
        instr, v.fitted(name, modifiers, [*[v.real(arg) for arg in instr.args], MINUS_ZERO, ZERO], instr.args)
    )


def _fixed_point(v: Values, instr: Instr) -> Source:
    """The operand times 2^24. A product can be scaled unrounded: where that differs, exp2 does not."""
    value = instr.args[0]
    if (value.op is not alu.FMUL and value.op is not alu.FFMA) or not foldable(value, instr):
        return v.fitted("FMA.f32", "", [v.real(value), real(2.0**_FIXED_POINT), MINUS_ZERO], instr.args)
    sources = [v.real(arg) for arg in value.args]
    if value.op is alu.FMUL:
        factor = value.args[1]
        if factor.op is CONST and 0 < factor.imm >> 23 & 0xFF < 0xFF - _FIXED_POINT:
            scaled = constant(factor.imm + (_FIXED_POINT << 23))
            return v.fitted("FMA.f32", "", [sources[0], scaled, MINUS_ZERO], value.args[:1])
        sources.append(MINUS_ZERO)
    return v.fitted("FMA_RSCALE.f32", "", [*sources, constant(_FIXED_POINT)], value.args)


def _exponential(v: Values, instr: Instr) -> None:
    scaled = _fixed_point(v, instr)
    v.define(instr, v.e.op("FEXP.f32", "", [v.e.op("F32_TO_S32", "", [scaled]), scaled]))


def _logarithm(v: Values, instr: Instr) -> None:
    e, arg = v.e, instr.args[0]
    if arg.op is alu.FABS:  # on its bits, that would take the slow unit that the logarithm needs
        value = v.fitted("FMAX.f32", "", [v.real(arg), v.real(arg)], [arg, arg])
    else:
        value = v.word(arg)
    exponent = e.op("S32_TO_F32", "", [e.op("FREXPE.f32", "log", [value])])
    distance = e.op("FADD_LSCALE.f32", "", [real(-1.0), value])
    v.define(instr, e.op("FMA.f32", "", [e.op("FLOGD.f32", "", [value]), distance, exponent]))


def level_as_fixed_point(v: Values, level: Instr) -> Source:
    """A level of detail or a bias with 8 fractional bits, in the low half of a word."""
    if level.op is CONST:
        number = floats.decode(level.imm, 32)
        return constant(round(min(number, 16.0) * 256) & 0xFFFF if number >= -16.0 else 0xF000)
    value = level.args[0] if level.op is mali.LEVEL else level
    sixteenths = v.fitted("FMA.f32", "clamp_m1_1", [v.real(value), real(1 / 16), MINUS_ZERO], [value])
    return idioms.widen_half(v.e, idioms.float_add(v.e, sixteenths, real(_LEVEL_BIAS)))


def _level(v: Values, instr: Instr) -> None:
    fixed = v.e.op("S16_TO_F32", "", [level_as_fixed_point(v, instr.args[0])])
    v.define(instr, idioms.multiply(v.e, fixed, real(1 / 256)))


_DIRECT: Final = {
    mali.SINE_TABLE.id: "FSIN_TABLE.u6",
    mali.COSINE_TABLE.id: "FCOS_TABLE.u6",
    alu.LDEXP.id: "LDEXP.f32",
    alu.FREXP_MANTISSA.id: "FREXPM.f32",
    alu.FREXP_EXPONENT.id: "FREXPE.f32",
}


def _direct(v: Values, instr: Instr) -> None:
    v.define(instr, v.e.op(_DIRECT[instr.op.id], "", v.words(instr.args)))


def narrow_pair(v: Values, low: Instr, high: Instr) -> Source:
    """Two 32-bit floats as the halves of a word."""
    sources = [v.real(low), v.real(high)]
    ready = v.e.layout.halves(sources[0], sources[1])
    return ready if ready != NO_SOURCE else v.fitted("V2F32_TO_V2F16", "", sources, [low, high])


def _resize(v: Values, instr: Instr) -> None:
    arg = instr.args[0]
    if instr.bits == 16:
        v.define(instr, narrow_pair(v, arg, arg))
        return
    view = v.view(arg, FLOAT)
    view = modified(view, 0 if view & SWIZZLE_MASK == H1 else H0)
    if v.e.accepts("F16_TO_F32", "", [view]):
        plain = v.e.op("F16_TO_F32", "", [view])
    else:
        plain = v.e.op("FADD.f32", "", [view, MINUS_ZERO])
    v.define_view(instr, FLOAT, view, plain)


def _to_integer(v: Values, instr: Instr) -> None:
    arg, target = instr.args[0], "S32" if instr.op is alu.F2I else "U32"
    if arg.bits == 16:
        v.define(instr, v.e.op("F16_TO_" + target, "rtz", [idioms.low_lane(v.e, v.source(arg))]))
    elif arg.op.id in _ROUNDINGS and arg.block is instr.block:
        v.define(instr, v.fitted("F32_TO_" + target, _ROUNDINGS[arg.op.id], [v.real(arg.args[0])], arg.args))
    else:
        v.define(instr, v.fitted("F32_TO_" + target, "rtz", [v.real(arg)], instr.args))


SELECTORS: Final[dict[Op, Callable[[Values, Instr], None]]] = {
    alu.FNEG: _sign,
    alu.FABS: _sign,
    alu.FADD: _arithmetic,
    alu.FMUL: _arithmetic,
    alu.FFMA: _arithmetic,
    alu.FMIN: _minimum_or_maximum,
    alu.FMAX: _minimum_or_maximum,
    alu.FSAT: _saturate,
    alu.FFLOOR: _round,
    alu.FCEIL: _round,
    alu.FTRUNC: _round,
    alu.FROUND_EVEN: _round,
    alu.FRCP: _reciprocal,
    alu.FRSQ: _reciprocal,
    alu.LDEXP: _direct,
    alu.FREXP_MANTISSA: _direct,
    alu.FREXP_EXPONENT: _direct,
    alu.F2F: _resize,
    alu.F2I: _to_integer,
    alu.F2U: _to_integer,
    mali.EXP2: _exponential,
    mali.LOG2: _logarithm,
    mali.SINE_TABLE: _direct,
    mali.COSINE_TABLE: _direct,
    mali.MULTIPLY_LEFT: _multiply_left,
    mali.LEVEL: _level,
}
