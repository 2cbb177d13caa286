"""Terms as Z3 formulas, bit for bit: integers are bit vectors and floats are IEEE floats."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import Any, Final, TypeAlias

import z3

from tepui.ir import floats
from tepui.ir.expr import CALL, VARIABLE
from tepui.ir.ops import alu
from tepui.ir.ops.op import TRANSCENDENTAL, Op
from tepui.ir.terms import Term, meaning_of

Formula: TypeAlias = Any  # Z3 has no type hints


class UnmodelledError(Exception):
    """The op has no model here, so its rules can only be run."""


def float_sort(bits: int) -> Formula:
    fraction = floats.fraction_bits(bits)
    return z3.FPSort(bits - fraction - 1, fraction + 1)


def as_float(value: Formula) -> Formula:
    return value if z3.is_fp(value) else z3.fpBVToFP(value, float_sort(value.size()))


def as_bits(value: Formula) -> Formula:
    return z3.fpToIEEEBV(value) if z3.is_fp(value) else value


def bit(truth: Formula) -> Formula:
    return z3.If(truth, z3.BitVecVal(1, 1), z3.BitVecVal(0, 1))


def same(one: Formula, other: Formula) -> Formula:
    """Of floats, Z3's equality tells the zeros apart and takes all NaNs as one."""
    return as_float(one) == as_float(other) if z3.is_fp(one) or z3.is_fp(other) else one == other


def _resized(value: Formula, bits: int, extend: Callable[[int, Formula], Formula] = z3.ZeroExt) -> Formula:
    return z3.Extract(bits - 1, 0, value) if bits <= value.size() else extend(bits - value.size(), value)


def _count(a: Formula, b: Formula) -> Formula:
    return _resized(b & (a.size() - 1), a.size())


def _bits_of(a: Formula) -> list[Formula]:
    return [z3.Extract(position, position, a) for position in range(a.size())]


def _last_set(a: Formula, positions: range) -> Formula:
    bits = _bits_of(a)
    return reduce(
        lambda rest, n: z3.If(bits[n] == 1, z3.BitVecVal(n, 32), rest), positions, z3.BitVecVal(-1, 32)
    )


def _high_product(extend: Callable[[int, Formula], Formula]) -> Callable[..., Formula]:
    return lambda a, b: z3.Extract(2 * a.size() - 1, a.size(), extend(a.size(), a) * extend(a.size(), b))


def _dividing(function: Callable[..., Formula]) -> Callable[..., Formula]:
    return lambda a, b: z3.If(b == 0, b, function(a, b))


def _extreme(a: Formula, b: Formula, least: bool) -> Formula:
    below = z3.Or(z3.fpLT(a, b), z3.And(z3.fpEQ(a, b), z3.fpIsNegative(a)))
    return z3.If(z3.fpIsNaN(a), b, z3.If(z3.fpIsNaN(b), a, z3.If(below == least, a, b)))


def _fraction(a: Formula) -> Formula:
    below_one = z3.FPVal(1 - 2.0 ** -a.sbits(), a.sort())
    rest = z3.fpSub(z3.RNE(), a, z3.fpRoundToIntegral(z3.RTN(), a))
    return z3.If(z3.fpGT(rest, below_one), below_one, rest)


def _to_integer(a: Formula, bits: int, signed: bool) -> Formula:
    wide, sort = z3.fpToFP(z3.RNE(), a, z3.Float64()), z3.BitVecSort(bits)
    lowest = -(1 << bits - 1) if signed else 0
    limit = lowest + (1 << bits)
    inside = (z3.fpToSBV if signed else z3.fpToUBV)(z3.RTZ(), a, sort)
    clamped = z3.If(wide <= z3.FPVal(float(lowest), z3.Float64()), z3.BitVecVal(lowest, bits), inside)
    clamped = z3.If(wide >= z3.FPVal(float(limit), z3.Float64()), z3.BitVecVal(limit - 1, bits), clamped)
    return z3.If(z3.fpIsNaN(a), z3.BitVecVal(0, bits), clamped)


_OPERATIONS: Final[dict[Op, Callable[..., Formula]]] = {
    alu.IAND: lambda a, b: a & b,
    alu.IOR: lambda a, b: a | b,
    alu.IXOR: lambda a, b: a ^ b,
    alu.INOT: lambda a: ~a,
    alu.ISHL: lambda a, b: a << _count(a, b),
    alu.ISHR: lambda a, b: a >> _count(a, b),
    alu.USHR: lambda a, b: z3.LShR(a, _count(a, b)),
    alu.BIT_COUNT: lambda a: _resized(sum(_resized(one, 7) for one in _bits_of(a)), 32),
    alu.BIT_REVERSE: lambda a: z3.Concat(*_bits_of(a)),
    alu.FIND_LSB: lambda a: _last_set(a, range(a.size() - 1, -1, -1)),
    alu.UFIND_MSB: lambda a: _last_set(a, range(a.size())),
    alu.IADD: lambda a, b: a + b,
    alu.ISUB: lambda a, b: a - b,
    alu.IMUL: lambda a, b: a * b,
    alu.UMUL_HIGH: _high_product(z3.ZeroExt),
    alu.IMUL_HIGH: _high_product(z3.SignExt),
    alu.UDIV: _dividing(z3.UDiv),
    alu.UMOD: _dividing(z3.URem),
    alu.IDIV: _dividing(lambda a, b: a / b),
    alu.IREM: _dividing(z3.SRem),
    alu.IEQ: lambda a, b: bit(a == b),
    alu.INE: lambda a, b: bit(a != b),
    alu.ILT: lambda a, b: bit(a < b),
    alu.IGE: lambda a, b: bit(a >= b),
    alu.ULT: lambda a, b: bit(z3.ULT(a, b)),
    alu.UGE: lambda a, b: bit(z3.UGE(a, b)),
    alu.B2B: lambda a: a,
    alu.FADD: lambda a, b: z3.fpAdd(z3.RNE(), a, b),
    alu.FMUL: lambda a, b: z3.fpMul(z3.RNE(), a, b),
    alu.FFMA: lambda a, b, c: z3.fpFMA(z3.RNE(), a, b, c),
    alu.FDIV: lambda a, b: z3.fpDiv(z3.RNE(), a, b),
    alu.FMIN: lambda a, b: _extreme(a, b, True),
    alu.FMAX: lambda a, b: _extreme(a, b, False),
    alu.FFLOOR: lambda a: z3.fpRoundToIntegral(z3.RTN(), a),
    alu.FCEIL: lambda a: z3.fpRoundToIntegral(z3.RTP(), a),
    alu.FTRUNC: lambda a: z3.fpRoundToIntegral(z3.RTZ(), a),
    alu.FROUND_EVEN: lambda a: z3.fpRoundToIntegral(z3.RNE(), a),
    alu.FFRACT: _fraction,
    alu.FEQ: lambda a, b: bit(z3.fpEQ(a, b)),
    alu.FNEU: lambda a, b: bit(z3.Not(z3.fpEQ(a, b))),
    alu.FLT: lambda a, b: bit(z3.fpLT(a, b)),
    alu.FGE: lambda a, b: bit(z3.fpGEQ(a, b)),
}

_CONVERSIONS: Final[dict[Op, Callable[[Formula, int], Formula]]] = {
    alu.U2U: _resized,
    alu.I2I: lambda a, bits: _resized(a, bits, z3.SignExt),
    alu.U2F: lambda a, bits: z3.fpUnsignedToFP(z3.RNE(), a, float_sort(bits)),
    alu.I2F: lambda a, bits: z3.fpSignedToFP(z3.RNE(), a, float_sort(bits)),
    alu.F2F: lambda a, bits: z3.fpToFP(z3.RNE(), a, float_sort(bits)),
    alu.F2U: lambda a, bits: _to_integer(a, bits, False),
    alu.F2I: lambda a, bits: _to_integer(a, bits, True),
}


def formula(term: Term, values: list[Formula], sizes: list[int], flush: int) -> Formula:
    if term.kind == VARIABLE:
        return values[term.value]
    if term.kind != CALL:
        return z3.BitVecVal(term.literal(sizes), term.size(sizes))
    args = [formula(arg, values, sizes, flush) for arg in term.args]
    return operation(term.op, term.size(sizes), term.args[0].size(sizes), args, flush)


def operation(op: Op, bits: int, source_bits: int, args: list[Formula], flush: int) -> Formula:
    if op.meaning:
        return formula(meaning_of(op, bits, source_bits), args, [], flush)
    if op is alu.BCSEL:
        arms = [as_float(arg) for arg in args[1:]] if any(map(z3.is_fp, args[1:])) else args[1:]
        return z3.If(args[0] == 1, *arms)
    if op is alu.FNEG or op is alu.FABS:
        return (z3.fpNeg if op is alu.FNEG else z3.fpAbs)(as_float(args[0]))
    kinds = zip(op.operand_types, args, strict=True)
    args = [_flushed(as_float(arg), flush) if kind == "f" else as_bits(arg) for kind, arg in kinds]
    if op in _CONVERSIONS:
        result = _CONVERSIONS[op](args[0], bits)
    elif op in _OPERATIONS:
        result = _OPERATIONS[op](*args)
    elif op.traits & TRANSCENDENTAL:  # some function: a proof then holds for any approximation
        result = z3.Function(f"{op.name}{bits}", *[arg.sort() for arg in args], float_sort(bits))(*args)
    else:
        raise UnmodelledError(op.name)
    return _flushed(result, flush) if op.result_type == "f" else result


def _flushed(value: Formula, flush: int) -> Formula:
    if not flush & (value.ebits() + value.sbits()):
        return value
    zero = z3.If(z3.fpIsNegative(value), z3.fpMinusZero(value.sort()), z3.fpPlusZero(value.sort()))
    return z3.If(z3.fpIsSubnormal(value), zero, value)
