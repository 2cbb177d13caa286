"""Loops for accesses through a non-uniform descriptor, and for float atomics outside LDS."""

from __future__ import annotations

from tepui.ir.builder import Builder
from tepui.ir.nodes import Instr
from tepui.ir.ops import memory
from tepui.ir.ops.op import ALU, SPACE_SHARED
from tepui.ir.rewrite import rewrite
from tepui.opt.descriptor_loops import descriptor_operands, serve_in_loops
from tepui.opt.float_atomics import by_compare_exchange, is_float_atomic
from tepui.opt.manager import Context


def non_uniform_operands(instr: Instr) -> list[int]:
    """Descriptors are held in SGPRs, so a wave can use only one at a time."""
    is_marked = memory.NON_UNIFORM in instr.op.fields and instr.get(memory.NON_UNIFORM) != 0
    return descriptor_operands(instr) if is_marked else []


def lower_non_uniform(context: Context) -> bool:
    return serve_in_loops(context, non_uniform_operands)


def lower_float_atomics(context: Context) -> bool:
    if not any(memory.ATOMIC in op.fields for op in context.recent_census().ops):
        return False
    for block in context.blocks():
        for instr in block.instrs:
            if not instr.has(ALU) and _needs_loop(instr):
                return rewrite(Builder(context.shader), _lower_atomic)
    return False


def _needs_loop(instr: Instr) -> bool:
    return is_float_atomic(instr) and instr.op.space != SPACE_SHARED


def _lower_atomic(b: Builder, instr: Instr) -> Instr | None:
    return by_compare_exchange(b, instr, instr.args, instr.imm) if _needs_loop(instr) else None
