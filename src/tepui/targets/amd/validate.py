"""Checks that the two forms of boolean are not mixed up in machine IR.

A uniform boolean is all ones or all zeros, so any bit of it will do for a branch. A lane mask may
hold anything for inactive lanes. So a uniform boolean can be made only from others of its kind.
"""

from __future__ import annotations

from tepui.backend.mir import CONSTANT, SCALAR, UNDEFINED, MachineInstr, Program, Value
from tepui.errors import InternalError
from tepui.targets.amd.isa import opcode as o
from tepui.targets.amd.isa.inst import Inst
from tepui.targets.amd.machine import UNIFORM_BOOLEAN


def check_booleans(program: Program) -> None:
    for block in program.blocks:
        for instr in block.phis + block.instrs:
            if instr.results and _is_uniform_boolean(instr.results[0]) and not _keeps_form(instr):
                raise InternalError(
                    f"`{instr!r}` in block {block.index} takes a lane mask for a uniform boolean"
                )


def _is_uniform_boolean(value: Value) -> bool:
    return value.bank == SCALAR and value.number == UNIFORM_BOOLEAN


def _keeps_form(instr: MachineInstr) -> bool:
    inst = instr.payload
    if isinstance(inst, Inst) and inst.op.format > o.SOP2:
        return False
    for value in instr.operands:
        spread = value.bank == CONSTANT and value.number in (0, (1 << 32 * value.size) - 1)
        if not spread and value.bank != UNDEFINED and not _is_uniform_boolean(value):
            return False
    return True
