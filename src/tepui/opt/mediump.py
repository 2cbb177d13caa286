"""Arithmetic in 16 bits where the shader allows it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from tepui.ir import floats
from tepui.ir.builder import Builder
from tepui.ir.nodes import Instr
from tepui.ir.ops import alu
from tepui.ir.ops.op import Op
from tepui.ir.rewrite import rewrite
from tepui.opt.manager import Pass

BASIC: Final = [alu.FADD, alu.FMUL, alu.FFMA, alu.FMIN, alu.FMAX, alu.FSAT, alu.FNEG, alu.FABS]
_SMALLEST_NORMAL: Final = 2.0**-14
_LARGEST: Final = 65504.0


def is_widened(value: Instr) -> bool:
    return value.op is alu.F2F and value.bits == 32 and value.args[0].bits == 16


def narrowed(b: Builder, value: Instr) -> Instr:
    return value.args[0] if is_widened(value) else b.convert(alu.F2F, 16, value)


def is_narrow(bits: int, relaxed: bool, for_driver: bool) -> bool:
    """Whether a new step would have 16 bits, or a driver may give it only those. It might then overflow."""
    return bits == 16 or (for_driver and relaxed)


def is_lost_in_16_bits(value: Instr) -> bool:
    """Such as the 1e-8 that guards a division, or the reciprocal of a large divisor."""
    size = abs(floats.decode(value.imm, 32)) if value.is_const() else 0.0
    return 0.0 < size < _SMALLEST_NORMAL or size > _LARGEST


def use_mediump(name: str, ops: list[Op], to_half: Callable[[Builder, Instr], Instr] = narrowed) -> Pass:
    """A float lowering. `ops` take and give only floats, and `to_half` narrows each operand."""

    def narrow(b: Builder, instr: Instr) -> Instr | None:
        if not instr.relaxed or instr.exact or instr.bits != 32 or instr.op not in ops:
            return None
        if any([is_lost_in_16_bits(arg) for arg in instr.args]):
            return None
        halves = [to_half(b, arg) for arg in instr.args]
        return b.convert(alu.F2F, 32, b.emit(instr.op, 16, 1, halves, 0))

    return Pass(name, lambda context: rewrite(Builder(context.shader), narrow))
