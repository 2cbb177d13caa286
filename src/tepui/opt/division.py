"""Integer division and the high half of a product, for targets that lack them."""

from __future__ import annotations

from typing import Final, final

from tepui.ir.builder import Builder
from tepui.ir.nodes import Instr
from tepui.ir.ops import alu
from tepui.opt.lower_sizes import Pair

_JUST_BELOW_2_32: Final = 4294966784.0  # low enough that the reciprocal is never too large
_MOST_FACTORS: Final = 6


def unsigned_by_constant(builder: Builder, a: Instr, divisor: int, highest: int) -> Instr:
    """`a / divisor` for `a <= highest`, by Granlund and Montgomery's multiplication."""
    bits = a.bits
    if divisor > highest:
        return builder.const(bits, 0)
    shift, factor = _reciprocal(divisor, highest, 0)
    if factor * highest >> bits == 0 and shift < bits:
        return builder.alu_with(alu.USHR, builder.alu(alu.IMUL, a, builder.const(bits, factor)), shift)
    shift, factor = _reciprocal(divisor, highest, bits)
    if factor >> bits == 0:
        return builder.alu_with(
            alu.USHR, builder.alu(alu.UMUL_HIGH, a, builder.const(bits, factor)), shift - bits
        )
    if divisor & 1 == 0:
        twos = (divisor & -divisor).bit_length() - 1
        return unsigned_by_constant(
            builder, builder.alu_with(alu.USHR, a, twos), divisor >> twos, highest >> twos
        )
    high = builder.alu(alu.UMUL_HIGH, a, builder.const(bits, factor))  # without the factor's top bit
    mean = builder.alu(alu.IADD, builder.alu_with(alu.USHR, builder.alu(alu.ISUB, a, high), 1), high)
    return builder.alu_with(alu.USHR, mean, shift - bits - 1)


def signed_by_constant(builder: Builder, a: Instr, divisor: int) -> Instr:
    bits, size = a.bits, abs(divisor)
    if size == 1:
        quotient = a
    elif size & (size - 1) == 0:
        shift = size.bit_length() - 1
        if shift == 1:
            raised = builder.alu(alu.IADD, a, builder.alu_with(alu.USHR, a, bits - 1))
        else:  # the usual two shifts take four times as long as a select on some GPUs
            is_negative = builder.alu_with(alu.ILT, a, 0)
            raised = builder.alu(alu.BCSEL, is_negative, builder.alu_with(alu.IADD, a, size - 1), a)
        quotient = builder.alu_with(alu.ISHR, raised, shift)
    else:
        shift, factor = _reciprocal(size, 1 << (bits - 1), bits)
        high = builder.alu(alu.IMUL_HIGH, a, builder.const(bits, factor))
        if factor >> (bits - 1):
            high = builder.alu(alu.IADD, high, a)
        floor = builder.alu_with(alu.ISHR, high, shift - bits)
        quotient = builder.alu(alu.IADD, floor, builder.alu_with(alu.USHR, a, bits - 1))
    return quotient if divisor > 0 else builder.alu(alu.INEG, quotient)


def _reciprocal(divisor: int, highest: int, shift: int) -> tuple[int, int]:
    """The least shift from `shift` on, and its factor, such that `a * factor >> shift` is the quotient."""
    while -(1 << shift) % divisor * highest >= 1 << shift:
        shift += 1
    return shift, -(-(1 << shift) // divisor)


@final
class Division:
    def __init__(self, dividend: Instr, divisor: Instr, quotient: Instr, remainder: Instr) -> None:
        self.dividend = dividend
        self.divisor = divisor
        self.quotient = quotient
        self.remainder = remainder


def known_remainder(difference: Instr, divisions: dict[int, Division]) -> Instr | None:
    """For `a - a / b * b`, with the product grouped in any way. `divisions` go by their quotients' ids."""
    factors = _factors(difference.args[1])
    for factor in factors:
        found = divisions.get(factor)
        if found is not None and found.dividend is difference.args[0]:
            if sorted([factor, *_factors(found.divisor)]) == sorted(factors):
                return found.remainder
    return None


def _factors(product: Instr) -> list[int]:
    pending = [product]
    factors: list[int] = []
    while pending:
        value = pending.pop()
        if value.op is alu.IMUL and len(factors) + len(pending) < _MOST_FACTORS:
            pending += value.args
        else:
            factors.append(value.id)
    return factors


def unsigned_32(builder: Builder, a: Instr, b: Instr, cheap_divisor: bool) -> Division:
    """From a float reciprocal and one Newton step, which leaves the quotient at most 2 too low.

    The method and its constant are those of NIR's integer division (Mesa's `nir_lower_idiv.c`).
    Where work on the divisor alone is cheap, the inverse is put right instead of the quotient, once: with
    `2^32 - inverse * b` at most `b`, the quotient is at most 1 too low.
    """
    was_exact, builder.exact, builder.relaxed = builder.exact, True, False
    estimate = builder.alu(alu.FRCP, builder.convert(alu.U2F, 32, b))
    inverse = builder.convert(
        alu.F2U, 32, builder.alu(alu.FMUL, estimate, builder.real(32, _JUST_BELOW_2_32))
    )
    builder.exact = was_exact
    error = builder.alu(alu.IMUL, inverse, builder.alu(alu.INEG, b))
    inverse = builder.alu(alu.IADD, inverse, builder.alu(alu.UMUL_HIGH, inverse, error))
    if cheap_divisor:
        error = builder.alu(alu.IMUL, inverse, builder.alu(alu.INEG, b))
        inverse = builder.alu(alu.IADD, inverse, builder.convert(alu.B2I, 32, builder.alu(alu.ULT, b, error)))
    quotient = builder.alu(alu.UMUL_HIGH, a, inverse)
    rest = builder.alu(alu.ISUB, a, builder.alu(alu.IMUL, quotient, b))
    for _ in range(1 if cheap_divisor else 2):
        short = builder.alu(alu.UGE, rest, b)
        quotient = builder.alu(alu.IADD, quotient, builder.convert(alu.B2I, 32, short))
        rest = builder.alu(alu.UMIN, rest, builder.alu(alu.ISUB, rest, b))
    return Division(a, b, quotient, rest)


def unsigned_64(builder: Builder, a: Instr, b: Instr, remainder: bool) -> Instr:
    """Long division, a bit a trip. The dividend's bits shift out as the quotient's shift in."""
    quotient, rest, count = Pair(builder), Pair(builder), builder.variable(32)
    quotient.write(a)
    rest.write(builder.const(64, 0))
    builder.write(count, builder.u32(64))
    builder.begin_loop()
    carry = builder.alu_with(alu.ILT, builder.alu(alu.HIGH_32, rest.read()), 0)
    doubled = builder.alu(
        alu.IOR, builder.alu_with(alu.ISHL, rest.read(), 1), builder.alu_with(alu.USHR, quotient.read(), 63)
    )
    fits = builder.alu(alu.IOR, carry, builder.alu(alu.UGE, doubled, b))
    quotient.write(
        builder.alu(
            alu.IOR, builder.alu_with(alu.ISHL, quotient.read(), 1), builder.convert(alu.B2I, 64, fits)
        )
    )
    rest.write(builder.alu(alu.BCSEL, fits, builder.alu(alu.ISUB, doubled, b), doubled))
    builder.write(count, builder.alu_with(alu.ISUB, builder.read(count), 1))
    builder.break_if(builder.alu_with(alu.IEQ, builder.read(count), 0))
    builder.end_loop()
    return rest.read() if remainder else quotient.read()


def high_product(builder: Builder, a: Instr, b: Instr) -> Instr:
    """`umul_high` from the four products of halves."""
    half = a.bits // 2
    mask = builder.const(a.bits, (1 << half) - 1)
    a0, a1 = builder.alu(alu.IAND, a, mask), builder.alu_with(alu.USHR, a, half)
    b0, b1 = builder.alu(alu.IAND, b, mask), builder.alu_with(alu.USHR, b, half)
    lowest = builder.alu_with(alu.USHR, builder.alu(alu.IMUL, a0, b0), half)
    first = builder.alu(alu.IADD, builder.alu(alu.IMUL, a1, b0), lowest)
    second = builder.alu(alu.IADD, builder.alu(alu.IMUL, a0, b1), builder.alu(alu.IAND, first, mask))
    carried = builder.alu(
        alu.IADD, builder.alu_with(alu.USHR, first, half), builder.alu_with(alu.USHR, second, half)
    )
    return builder.alu(alu.IADD, builder.alu(alu.IMUL, a1, b1), carried)
