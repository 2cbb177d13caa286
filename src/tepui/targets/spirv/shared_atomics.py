"""Shared memory is written as one array, which can hold floats only if every access allows it."""

from __future__ import annotations

from tepui.ir.builder import Builder
from tepui.ir.nodes import Instr
from tepui.ir.ops import memory
from tepui.ir.ops.op import SPACE_SHARED
from tepui.ir.rewrite import rewrite
from tepui.opt.addresses import element_bits
from tepui.opt.float_atomics import by_compare_exchange, is_float_atomic
from tepui.opt.manager import Context


def lower_shared_atomics(context: Context) -> bool:
    accesses = [
        instr for block in context.blocks() for instr in block.instrs if instr.op.space == SPACE_SHARED
    ]
    if not any([is_float_atomic(access) for access in accesses]):
        return False
    if not any([_needs_integers(access) for access in accesses]):
        return False
    return rewrite(Builder(context.shader), _lower_atomic)


def _needs_integers(access: Instr) -> bool:
    return element_bits(access) != 32 or (access.op is memory.ATOMIC_SHARED and not is_float_atomic(access))


def _lower_atomic(b: Builder, instr: Instr) -> Instr | None:
    if instr.op is not memory.ATOMIC_SHARED or not is_float_atomic(instr):
        return None
    return by_compare_exchange(b, instr, instr.args, instr.imm)
