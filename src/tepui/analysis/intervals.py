"""Sets of integers, as an unsigned interval and the bits that may be one, and arithmetic on them."""

from __future__ import annotations

from typing import final

from tepui.ir.fold import fold
from tepui.ir.ops import alu
from tepui.ir.ops.op import COMPARISON, SHIFT, Op


@final
class Range:
    def __init__(self, low: int, high: int, ones: int) -> None:
        self.low = low
        self.high = min(high, ones)
        self.ones = ones if high >= ones else ones & ((1 << high.bit_length()) - 1)

    def is_constant(self) -> bool:
        return self.low == self.high


def exactly(value: int) -> Range:
    return Range(value, value, value)


def up_to(high: int) -> Range:
    return Range(0, high, (1 << high.bit_length()) - 1)


def anything(bits: int) -> Range:
    mask = (1 << bits) - 1
    return Range(0, mask, mask)


def union(a: Range, b: Range) -> Range:
    return Range(min(a.low, b.low), max(a.high, b.high), a.ones | b.ones)


def alignment(value: Range) -> int:
    """A power of two that divides every member."""
    return value.ones & -value.ones if value.ones else 1 << 32


def all_constant(ranges: list[Range]) -> bool:
    for each in ranges:
        if each.low != each.high:
            return False
    return True


def apply(op: Op, bits: int, source_bits: int, args: list[Range]) -> Range:
    """A range that holds the result of an integer op for all operands in `args`."""
    if all_constant(args):
        return exactly(fold(op, bits, source_bits, [arg.low for arg in args], 0))
    if len(args) == 1:
        return _unary(op, bits, source_bits, args[0])
    if op is alu.BCSEL:
        return union(args[1], args[2])
    if op is alu.UBFE and args[2].is_constant():
        return _binary(
            alu.IAND, 32, _shift(alu.USHR, 32, args[0], args[1]), exactly((1 << args[2].low % 32) - 1)
        )
    if len(args) != 2:
        return anything(bits)
    if op.traits & COMPARISON:
        return _compare(op, source_bits, args[0], args[1]) if bits == 1 else anything(bits)
    if op.traits & SHIFT:
        return _shift(op, bits, args[0], args[1])
    return _binary(op, bits, args[0], args[1])


def _unary(op: Op, bits: int, source_bits: int, a: Range) -> Range:
    mask = (1 << bits) - 1
    natural = a.high >> (source_bits - 1) == 0
    if op is alu.U2U or (natural and (op is alu.I2I or op is alu.IABS)):
        return a if a.high <= mask else Range(0, mask, a.ones & mask)
    if op is alu.B2I:
        return up_to(1)
    if op is alu.INOT:
        return Range(mask - a.high, mask - a.low, mask)
    if op is alu.BIT_COUNT:
        return up_to(a.ones.bit_count())
    return anything(bits)


def _compare(op: Op, bits: int, a: Range, b: Range) -> Range:
    if op is alu.IEQ or op is alu.INE:
        apart = a.high < b.low or b.high < a.low or (b.is_constant() and b.low & ~a.ones != 0)
        return exactly(int(op is alu.INE)) if apart else up_to(1)
    if op is alu.ILT or op is alu.IGE:
        a, b = _biased(a, bits), _biased(b, bits)
    elif op is not alu.ULT and op is not alu.UGE:
        return up_to(1)
    if a.high < b.low or a.low >= b.high:
        return exactly(int((a.high < b.low) == (op is alu.ULT or op is alu.ILT)))
    return up_to(1)


def _biased(a: Range, bits: int) -> Range:
    """With the sign bit flipped, signed numbers are in unsigned order."""
    sign = 1 << (bits - 1)
    return anything(bits) if (a.low ^ a.high) & sign else Range(a.low ^ sign, a.high ^ sign, a.ones | sign)


def _shift(op: Op, bits: int, a: Range, count: Range) -> Range:
    least, most = (count.low, count.high) if count.high < bits else (0, bits - 1)
    if op is alu.ISHL:
        spread = a.ones << least if least == most else -alignment(a) << least
        return _wrapped(a.low << least, a.high << most, spread, bits)
    if op is alu.ISHR and a.high >> (bits - 1):
        return anything(bits)
    return Range(a.low >> most, a.high >> least, a.ones >> least if least == most else (1 << bits) - 1)


def _wrapped(low: int, high: int, ones: int, bits: int) -> Range:
    mask = (1 << bits) - 1
    if low >> bits != high >> bits:
        return Range(0, mask, ones & mask)
    return Range(low & mask, high & mask, ones & mask)


def _binary(op: Op, bits: int, a: Range, b: Range) -> Range:
    mask = (1 << bits) - 1
    either = a.ones | b.ones
    if op is alu.IADD:
        ones = either if a.ones & b.ones == 0 else -(either & -either)
        return _wrapped(a.low + b.low, a.high + b.high, ones, bits)
    if op is alu.ISUB:
        return _wrapped(a.low - b.high, a.high - b.low, -(either & -either), bits)
    if op is alu.IMUL or (op is alu.UMUL24 and either >> 24 == 0):
        return _wrapped(a.low * b.low, a.high * b.high, -alignment(a) * alignment(b), bits)
    if op is alu.IAND:
        return Range(0, min(a.high, b.high), a.ones & b.ones)
    if op is alu.IOR or op is alu.IXOR:
        return Range(max(a.low, b.low) if op is alu.IOR else 0, a.high + b.high, either)
    if op is alu.UMUL_HIGH:
        return up_to(a.high * b.high >> bits)
    natural = max(a.high, b.high) >> (bits - 1) == 0
    if op is alu.UMIN or (natural and op is alu.IMIN):
        return Range(min(a.low, b.low), min(a.high, b.high), either)
    if op is alu.UMAX or (natural and op is alu.IMAX):
        return Range(max(a.low, b.low), max(a.high, b.high), either)
    if op is alu.IMAX and min(a.high, b.high) >> (bits - 1) == 0:
        return up_to(mask >> 1)
    if b.low > 0 and (op is alu.UDIV or (natural and op is alu.IDIV)):
        return Range(a.low // b.high, a.high // b.low, mask)
    if b.low > 0 and (op is alu.UMOD or (natural and op is alu.IREM)):
        return up_to(min(a.high, b.high - 1))
    if b.low > 0 and op is alu.IMOD and b.high >> (bits - 1) == 0:
        return up_to(b.high - 1)
    return anything(bits)
