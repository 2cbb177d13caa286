"""Uniform 32-bit floats on RDNA 4's scalar unit, which saves VGPRs and the vector unit's time.

An operation goes there if its operands already are. One in a VGPR is moved, which takes a vector
instruction, only where that lets a chain of operations follow.
"""

from __future__ import annotations

from typing import Final

from tepui.backend.mir import CONSTANT, SCALAR, Group, Value, constant
from tepui.ir.nodes import Instr
from tepui.ir.ops import alu
from tepui.targets.amd.constant_bus import is_literal
from tepui.targets.amd.isa.inst import Inst
from tepui.targets.amd.isa.table import opcode
from tepui.targets.amd.select.context import Selector
from tepui.targets.amd.select.emitter import FLOAT_ONE, tie
from tepui.targets.amd.select.sources import vector_op

_FORMS: Final = [
    (alu.FADD, "s_add_f32"), (alu.FMUL, "s_mul_f32"), (alu.FFMA, "s_fmac_f32"), (alu.FMIN, "s_min_f32"),
    (alu.FMAX, "s_max_f32"), (alu.FFLOOR, "s_floor_f32"), (alu.FCEIL, "s_ceil_f32"),
    (alu.FTRUNC, "s_trunc_f32"), (alu.FROUND_EVEN, "s_rndne_f32"), (alu.I2F, "s_cvt_f32_i32"),
    (alu.U2F, "s_cvt_f32_u32"), (alu.F2I, "s_cvt_i32_f32"), (alu.F2U, "s_cvt_u32_f32"),
    (alu.FRCP, "v_s_rcp_f32"), (alu.FRSQ, "v_s_rsq_f32"), (alu.FSQRT, "v_s_sqrt_f32"),
    (alu.FEXP2, "v_s_exp_f32"), (alu.FLOG2, "v_s_log_f32"),
]  # fmt: skip
_OPCODES: Final = {op.id: opcode(name) for op, name in _FORMS}
_LEAST_SAVING: Final = 1  # in vector instructions


def has_scalar_form(s: Selector, instr: Instr) -> bool:
    return (
        s.chip.has_scalar_floats and instr.op.id in _OPCODES and instr.bits == 32 and instr.args[0].bits == 32
    )


def select_on_scalar_unit(s: Selector, instr: Instr) -> bool:
    """Says whether it could."""
    if not has_scalar_form(s, instr) or not s.v.uniform(instr):
        return False
    op, args = _OPCODES[instr.op.id], instr.args
    moves = sum([s.v.in_vgpr(arg) for arg in args])
    if moves and (op.is_valu or _chain_lengths(s)[instr.id] < moves + _LEAST_SAVING):
        return False
    values = [s.v.scalar(arg) for arg in args]
    if op.is_valu:
        result = vector_op(s, op, args)
    elif len(args) == 1:
        result = s.e.salu(op, values[0])
    elif instr.op is alu.FFMA:
        result = _multiply_add(s, values[0], values[1], values[2])
    elif instr.op is alu.FADD and (args[0].op is alu.FNEG or args[1].op is alu.FNEG):
        kept, negated = args if args[1].op is alu.FNEG else args[::-1]
        result = s.e.salu(opcode("s_sub_f32"), s.v.scalar(kept), s.v.scalar(negated.args[0]))
    else:
        result = s.e.salu(op, values[0], values[1])
    s.v.define(instr, result)
    return True


def saturate_on_scalar_unit(s: Selector, instr: Instr) -> bool:
    """Says whether it could. On the vector unit it is often free, so no operand moves for it."""
    source = instr.args[0]
    if not s.chip.has_scalar_floats or instr.bits != 32 or not s.v.uniform(instr) or s.v.in_vgpr(source):
        return False
    raised = s.e.salu(_OPCODES[alu.FMAX.id], s.v.value(source), constant(0))
    s.v.define(instr, s.e.salu(_OPCODES[alu.FMIN.id], raised, FLOAT_ONE))
    return True


def _chain_lengths(s: Selector) -> list[int]:
    """By id, the longest run of operations that the scalar unit could do from there on."""
    if not s.scalar_chains:
        lengths = s.scalar_chains = [0] * s.shader.next_id
        for block in reversed(s.shader.layout()):
            for instr in reversed(block.instrs):
                is_modifier = instr.op is alu.FNEG or instr.op is alu.FABS or instr.op is alu.FSAT
                if s.v.uniform(instr) and (is_modifier or has_scalar_form(s, instr)):
                    lengths[instr.id] += int(not is_modifier)
                    for arg in instr.args:
                        lengths[arg.id] = max(lengths[arg.id], lengths[instr.id])
    return s.scalar_chains


def _multiply_add(s: Selector, a: Value, b: Value, addend: Value) -> Value:
    """One operand may be a literal. Without one, the result overwrites the addend."""
    if is_literal(a, 32, True):
        a, b = b, a
    result = s.e.new(SCALAR)
    if is_literal(b, 32, True):
        s.e.emit(Inst(opcode("s_fmamk_f32")), [result], [s.e.sgpr(a), b, s.e.sgpr(addend)])
    elif is_literal(addend, 32, True):
        s.e.emit(Inst(opcode("s_fmaak_f32")), [result], [a, b, addend])
    else:
        addend = s.e.copy(SCALAR, addend) if addend.bank == CONSTANT else addend
        made = s.e.emit(Inst(opcode("s_fmac_f32")), [result], [a, b, addend])
        tie(made, Group(True, 0, 1, 1, SCALAR), Group(False, 2, 1, 1, SCALAR))
    return result
