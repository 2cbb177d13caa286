"""Compares, selects and merges `mediump` values in 16 bits, if they were widened for that. No value changes.

An instruction whose operands are all halves takes a wide wave one cycle, and any other takes two.
"""

from __future__ import annotations

from typing import Final

from tepui.ir import floats
from tepui.ir.builder import Builder
from tepui.ir.nodes import Instr
from tepui.ir.ops import alu
from tepui.opt.manager import Context, Pass
from tepui.opt.mediump import is_lost_in_16_bits, is_widened, narrowed

_COMPARISONS: Final = [alu.FEQ, alu.FNEU, alu.FLT, alu.FGE]
_MODIFIERS: Final = [alu.FNEG, alu.FABS]


def _is_half(value: Instr) -> bool:
    if not value.is_const() or value.bits != 32:
        return is_widened(value) or (value.op in _MODIFIERS and is_widened(value.args[0]))
    return floats.exact_half(value.imm) >= 0 and not is_lost_in_16_bits(value)


def _are_halves(first: Instr, second: Instr) -> bool:
    return not (first.is_const() and second.is_const()) and _is_half(first) and _is_half(second)


def _half(b: Builder, value: Instr) -> Instr:
    return b.alu(value.op, narrowed(b, value.args[0])) if value.op in _MODIFIERS else narrowed(b, value)


def _has_free_arm(select: Instr) -> bool:
    """One that takes no instruction to narrow."""
    return any([arm.is_const() or _is_half(arm) for arm in select.args[1:]])


def _narrow_phi(b: Builder, phi: Instr) -> Instr | None:
    """A phi of its operands' halves, if they all are such. The old one must then become its widening."""
    if phi.bits != 32 or not any([is_widened(arg) for arg in phi.args]):
        return None
    if not all([is_widened(arg) or (arg.is_const() and _is_half(arg)) for arg in phi.args]):
        return None
    half = b.shader.duplicate(phi, [narrowed(b, arg) for arg in phi.args], phi.block)
    half.bits = 16
    return half


def _narrow_phis(context: Context) -> bool:
    """In program order, so that a phi sees those before it as widened."""
    b, changed = Builder(context.shader), False
    for block in context.blocks():
        widenings: list[Instr] = []
        for position, phi in enumerate(block.phis):
            half = _narrow_phi(b, phi)
            if half is not None:
                block.phis[position], phi.op, phi.args, phi.imm = half, alu.F2F, [half], 0
                widenings.append(phi)
        if widenings:
            block.instrs, changed = widenings + block.instrs, True
    return changed


def _narrow(b: Builder, instr: Instr) -> Instr | None:
    op, args = instr.op, instr.args
    if op is alu.F2F:
        chosen = args[0]
        if instr.bits != 16 or instr.imm or chosen.bits != 32:
            return None
        if chosen.op is alu.BCSEL and chosen.uses == 1 and _has_free_arm(chosen):
            return b.alu(alu.BCSEL, chosen.args[0], _half(b, chosen.args[1]), _half(b, chosen.args[2]))
        return _half(b, chosen) if _is_half(chosen) else None
    if not _are_halves(args[-2], args[-1]):
        return None
    first, second = _half(b, args[-2]), _half(b, args[-1])
    if op is alu.BCSEL:
        return b.convert(alu.F2F, 32, b.alu(op, args[0], first, second))
    return b.alu(op, first, second)


def _keep_halves(context: Context) -> bool:
    ops = [alu.F2F, alu.BCSEL, *_COMPARISONS]
    if not context.census().count(alu.F2F):
        return False
    changed = _narrow_phis(context)
    return context.rewrite_only(_narrow, ops) or changed


KEEP_HALVES: Final = Pass("adreno_keep_halves", _keep_halves)
