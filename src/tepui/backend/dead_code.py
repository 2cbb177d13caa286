"""Removes machine instructions whose results nothing uses.

Selection emits an instruction for each IR value and leaves it behind when a user folds it in.
"""

from __future__ import annotations

from tepui.backend.mir import ENTRY, KEEP, TERMINATOR, MachineInstr, Program


def remove_dead_code(program: Program, local_state: int = 0) -> list[bool]:
    """Says by id whether each value is read.

    `local_state` names the state bits, such as a condition flag, that are never live across blocks.
    A write to one counts as a result, and becomes a clobber if nothing reads it.
    """
    used = [False] * len(program.values)
    for block in program.blocks:
        if block.loop_end >= 0:  # the sweep below reaches these uses after their definitions
            for phi in block.phis:
                _use_operands(phi, used)
    for block in reversed(program.blocks):
        kept: list[MachineInstr] = []
        state_read = 0
        for instr in reversed(block.instrs):
            needed = instr.flags & (KEEP | TERMINATOR) != 0 or instr.kind == ENTRY
            for result in instr.results:
                needed = needed or (result.bank >= 0 and (used[result.id] or result.mutable))
            if not needed and not instr.writes & (state_read | ~local_state):
                continue
            unread = instr.writes & local_state & ~state_read
            state_read = (state_read & ~instr.writes | instr.reads) & local_state
            instr.writes &= ~unread
            instr.clobbers |= unread
            _use_operands(instr, used)
            kept.append(instr)
        kept.reverse()
        block.instrs = kept
        if block.phis and block.loop_end < 0:
            block.phis = [phi for phi in block.phis if used[phi.results[0].id]]
            for phi in block.phis:
                _use_operands(phi, used)
    return used


def _use_operands(instr: MachineInstr, used: list[bool]) -> None:
    for operand in instr.operands:
        if operand.bank >= 0:
            used[operand.id] = True
