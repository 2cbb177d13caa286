"""The passes that only this target runs on arithmetic."""

from __future__ import annotations

from typing import Final

from tepui.ir.builder import Builder
from tepui.ir.nodes import Instr
from tepui.ir.ops import alu, host
from tepui.ir.terms import meaning_of
from tepui.opt.manager import Context, Pass
from tepui.opt.matcher import instantiate
from tepui.opt.preamble import launch_uniform


def _lower_modulo(context: Context) -> bool:
    """Vulkan leaves OpSMod undefined for negative numbers. A drop-in's came from one, but not IR text's."""

    def visit(b: Builder, instr: Instr) -> Instr | None:
        return instantiate(b, meaning_of(instr.op, instr.bits, instr.bits), instr.args, [])

    return context.shader.original is None and context.rewrite_only(visit, [alu.IMOD])


def _open_mixes(context: Context) -> bool:
    """Where the weight and one end are the same for the whole launch, a preamble leaves one multiply-add."""
    sizes = context.inexact_sizes()
    if not context.census().count(host.MIX):
        return False
    uniform = launch_uniform(context.shader, context.blocks())

    def visit(b: Builder, instr: Instr) -> Instr | None:
        start, end, weight = instr.args
        fixed_ends = [each for each in (start, end) if each.is_const() or each.id in uniform]
        if instr.exact or not instr.bits & sizes or weight.id not in uniform or len(fixed_ends) != 1:
            return None
        rest = b.alu(alu.FADD, b.alu(alu.FNEG, weight), b.real(instr.bits, 1.0))
        return b.alu(alu.FADD, b.alu(alu.FMUL, start, rest), b.alu(alu.FMUL, end, weight))

    return context.rewrite_only(visit, [host.MIX])


def _share_opposites(context: Context) -> bool:
    """`a * -2` after `a * 2` becomes its negation, which is free on a GPU and makes a sum a difference."""
    products: dict[tuple[int, int], Instr] = {}

    def visit(b: Builder, instr: Instr) -> Instr | None:
        value, factor = instr.args
        if not factor.is_const() or instr.exact:
            return None
        opposite = products.get((value.id, factor.imm ^ 1 << instr.bits - 1))
        if opposite is not None and opposite.block is instr.block and opposite.relaxed == instr.relaxed:
            return b.alu(alu.FNEG, opposite)
        products[value.id, factor.imm] = instr
        return None

    return context.rewrite_only(visit, [alu.FMUL])


LOWER_MODULO: Final = Pass("spirv_modulo", _lower_modulo)
OPEN_MIXES: Final = Pass("open_mixes", _open_mixes)
SHARE_OPPOSITES: Final = Pass("share_opposites", _share_opposites)
