"""Loops for accesses through a non-uniform descriptor, and for float atomics outside LDS."""

from __future__ import annotations

from tepui.ir.builder import Builder
from tepui.ir.nodes import Instr
from tepui.ir.ops import alu, memory, subgroup
from tepui.ir.ops.op import ALU, SPACE_SHARED, TEXTURE
from tepui.ir.rewrite import rewrite
from tepui.opt.float_atomics import by_compare_exchange, is_float_atomic
from tepui.opt.manager import Context


def lower_accesses(context: Context) -> bool:
    for block in context.blocks():
        for instr in block.instrs:
            if not instr.has(ALU) and (is_non_uniform(instr) or _is_float_sum(instr)):
                return rewrite(Builder(context.shader), _lower_access)
    return False


def is_non_uniform(instr: Instr) -> bool:
    if memory.NON_UNIFORM not in instr.op.fields or not instr.get(memory.NON_UNIFORM):
        return False
    return not instr.args[0].is_floating() or (instr.has(TEXTURE) and not instr.args[1].is_floating())


def _is_float_sum(instr: Instr) -> bool:
    return is_float_atomic(instr) and instr.op.space != SPACE_SHARED


def _lower_access(b: Builder, instr: Instr) -> Instr | None:
    if is_non_uniform(instr):
        return _one_descriptor_at_a_time(b, instr)
    return by_compare_exchange(b, instr, instr.args, instr.imm) if _is_float_sum(instr) else None


def _one_descriptor_at_a_time(b: Builder, instr: Instr) -> Instr:
    results = [b.variable(instr.bits) for _ in range(instr.comps if instr.bits else 0)]
    args, served, imm = list(instr.args), b.boolean(True), memory.NON_UNIFORM.replace(instr.imm, 0)
    b.begin_loop(-1)
    for position in range(2 if instr.has(TEXTURE) else 1):
        if position and args[position] is instr.args[0]:  # a combined image and sampler
            args[position] = args[0]
        elif not args[position].is_floating():
            args[position] = b.emit(subgroup.READ_FIRST, 32, 1, [args[position]], 0)
            served = b.alu(alu.IAND, served, b.alu(alu.IEQ, args[position], instr.args[position]))
    b.begin_if(served, -1)
    value = (
        by_compare_exchange(b, instr, args, imm)
        if _is_float_sum(instr)
        else b.emit(instr.op, instr.bits, instr.comps, args, imm)
    )
    for component, variable in enumerate(results):
        b.write(variable, b.extract(value, component))
    b.break_loop()
    b.end_if()
    b.end_loop()
    return b.vector([b.read(variable) for variable in results] or [value])
