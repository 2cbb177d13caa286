"""Selects conversions, and the packing of halves."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from tepui.backend.mir import RegisterClass
from tepui.ir import floats
from tepui.ir.nodes import Instr
from tepui.ir.ops import alu, stage
from tepui.ir.ops.core import EXTRACT
from tepui.ir.ops.op import Op
from tepui.targets.adreno.isa.instruction import F16, F32, S16, S32, U16, U32
from tepui.targets.adreno.machine import FULL, HALF, Operation
from tepui.targets.adreno.ops import SIXTEENTHS, TRUNCATE
from tepui.targets.adreno.select.conditions import compares_halves, half_boolean
from tepui.targets.adreno.select.context import Selection
from tepui.targets.adreno.select.emitter import Source, lane_class, number, results_of

# By op: the 32-bit types of its source and result. Each 16-bit type is one less.
_TYPES: Final = {
    alu.F2F: (F32, F32),
    alu.F2I: (F32, S32),
    alu.F2U: (F32, U32),
    alu.I2F: (S32, F32),
    alu.U2F: (U32, F32),
    alu.B2F: (U32, F32),
}
_CONVERTING: Final = (alu.FADD, alu.FMUL, stage.FRAG_COORD)
# Their instructions can write just the low half of a 32-bit result.
_TRUNCATING: Final = (alu.IADD, alu.ISUB, alu.IAND, alu.IOR, alu.IXOR, alu.INOT, alu.ISHL, alu.USHR, alu.ISHR)


def _folded(s: Selection, value: Instr, result: RegisterClass) -> Source | None:
    """A sum or a product that is only converted can give the other size itself."""
    return s.remade(value, result) if value.uses == 1 and value.op in _CONVERTING else None


def _float_conversion(s: Selection, instr: Instr) -> None:
    arg = instr.args[0]
    if instr.op is alu.B2F and s.folds(arg, alu.INOT):  # a select takes the place of the negation too
        half = instr.bits == 16
        test = half_boolean(s, arg.args[0]) if half else s.source(arg.args[0])
        one = number(floats.encode(1.0, instr.bits), half)
        s.define(instr, s.e.alu(f"sel.b{instr.bits}", [number(0, half), test, one]))
        return
    source_type, result_type = _TYPES[instr.op]
    source_type, result_type = source_type - int(arg.bits == 16), result_type - int(instr.bits == 16)
    exact = source_type == F16 or instr.op is alu.B2F
    source = s.source(arg)
    if instr.op is alu.B2F and compares_halves(s, arg):
        source, source_type = half_boolean(s, arg), U16
    if instr.op is alu.F2F:  # rounding is symmetric, so modifiers can ride on the result
        converted = (_folded(s, arg, FULL) if exact else None) or s.e.convert(
            Source(source.value), source_type, result_type, not exact
        )
        s.define(instr, Source(converted.value, source.modifiers))
        if instr.bits == 32 and source.is_register():
            s.widened[converted.value.id] = source.value
    else:
        s.define(instr, s.e.convert(source, source_type, result_type, result_type <= F32 and not exact))


def _truncate(s: Selection, instr: Instr) -> None:
    source = s.source(instr.args[0])
    interpolation = s.interpolations.get(source.value.id) if s.is_near(instr.args[0]) else None
    if interpolation is None or source.modifiers:
        s.define(instr, _folded(s, instr.args[0], HALF) or s.e.convert(source, F32, F16))
    else:
        s.define(instr, results_of(s.e.message(Operation("bary.f"), interpolation, 1, True))[0])


def low_half(s: Selection, value: Instr) -> Source:
    """In a half register, or as a half constant."""
    source = s.bits(value)
    if source.is_half():
        return source
    if source.is_number():
        return number(source.value.number, True)
    while value.bits == 8 and (value.op is alu.U2U or value.op is alu.I2I) and s.folds(value, value.op):
        value = value.args[0]
    remade = s.remade(value, HALF) if value.op in _TRUNCATING and value.uses == 1 else None
    return remade or s.e.convert(source, U32, U16)


def _from_byte(s: Selection, byte: Source, signed: bool, half: bool) -> Source:
    e, narrow = s.e, byte.is_half()
    if not signed:
        return e.alu("and.b", [byte, number(0xFF, narrow)], lane_class(half))
    places = number(8 if narrow else 24, narrow)
    extended = e.alu("ashr.b", [e.alu("shl.b", [byte, places]), places], lane_class(half or narrow))
    return e.convert(extended, S16, S32) if narrow and not half else extended


def _resize(s: Selection, instr: Instr) -> None:
    arg, signed = instr.args[0], instr.op is alu.I2I
    if instr.bits == 8 or instr.bits == arg.bits:
        s.define(instr, s.bits(arg))
    elif arg.bits == 8:
        s.define(instr, _from_byte(s, s.bits(arg), signed, instr.bits == 16))
    elif instr.bits == 16:
        s.define(instr, low_half(s, arg))
    else:
        s.define(instr, s.e.convert(s.source(arg), S16 if signed else U16, S32 if signed else U32))


def _boolean_as_integer(s: Selection, instr: Instr) -> None:
    arg = instr.args[0]
    s.define(instr, s.source(arg) if instr.bits != 16 else s.remade(arg, HALF) or low_half(s, arg))


def _high_half(s: Selection, instr: Instr) -> None:
    s.define(instr, s.e.alu("shr.b", [s.bits(instr.args[0]), number(16)], HALF))


def _widened(s: Selection, half: Instr) -> Source:
    return number(half.imm) if half.is_floating() else s.e.convert(s.source(half), U16, U32)


def _pack(s: Selection, instr: Instr) -> None:
    low, high = _widened(s, instr.args[0]), _widened(s, instr.args[1])
    if high.is_number():
        s.define(instr, s.e.alu("or.b", [low, number(high.value.number << 16)]))
    else:
        s.define(instr, s.e.alu("shlg", [number(16), high, low], FULL))


def _sixteenths(s: Selection, instr: Instr) -> None:
    given = s.sixteenths.get(instr.args[0].id)
    s.define(instr, given or s.e.alu("mul.f", [s.source(instr.args[0]), number(floats.encode(16.0, 32))]))


def _extract(s: Selection, instr: Instr) -> None:
    s.define(instr, s.component(instr.args[0], instr.imm))


SELECTORS: Final[dict[Op, Callable[[Selection, Instr], None]]] = {
    **{op: _float_conversion for op in _TYPES},
    alu.U2U: _resize,
    alu.I2I: _resize,
    alu.B2I: _boolean_as_integer,
    alu.HIGH_16: _high_half,
    alu.PACK_32: _pack,
    TRUNCATE: _truncate,
    SIXTEENTHS: _sixteenths,
    EXTRACT: _extract,
}
