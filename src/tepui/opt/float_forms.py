"""Float operations that several targets lack, written in those that they have."""

from __future__ import annotations

from typing import Final

from tepui.ir import floats
from tepui.ir.builder import Builder
from tepui.ir.nodes import Instr
from tepui.ir.ops import alu, stage
from tepui.ir.ops.op import Op

# Vulkan allows a fine derivative for a coarse one.
FINE_DERIVATIVES: Final[dict[Op, Op]] = {stage.DDX: stage.DDX_FINE, stage.DDY: stage.DDY_FINE}


def fraction(b: Builder, value: Instr) -> Instr:
    """Unlike `ffract`, it gives 1 for a tiny negative number."""
    return b.alu(alu.FADD, value, b.alu(alu.FNEG, b.alu(alu.FFLOOR, value)))


def is_one_half(exponent: Instr) -> bool:
    return exponent.is_const() and floats.decode(exponent.imm, exponent.bits) == 0.5


def by_multiplying(b: Builder, base: Instr, exponent: Instr, most: int) -> Instr | None:
    """A whole power by squaring, which is closer than a logarithm. None if it takes over `most` products."""
    number = floats.decode(exponent.imm, exponent.bits) if exponent.is_const() else 0.0
    digits = f"{int(number):b}" if 1 <= number < 256 and number == int(number) else ""
    if not digits or len(digits) + digits.count("1") - 2 > most:
        return None
    result = base
    for digit in digits[1:]:
        result = b.alu(alu.FMUL, result, result)
        result = b.alu(alu.FMUL, result, base) if digit == "1" else result
    return result


def small_power(b: Builder, base: Instr, exponent: Instr, most: int) -> Instr | None:
    """Likewise, for hardware that has a square root too."""
    return b.alu(alu.FSQRT, base) if is_one_half(exponent) else by_multiplying(b, base, exponent, most)
