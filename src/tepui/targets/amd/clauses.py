"""Marks runs of like loads with s_clause, so that other waves' accesses don't come between them."""

from __future__ import annotations

from typing import Final

from tepui.targets.amd.isa import opcode as o
from tepui.targets.amd.isa.chip import Chip
from tepui.targets.amd.isa.inst import Inst, marker
from tepui.targets.amd.isa.table import opcode

_CLAUSE: Final = opcode("s_clause")


def _belong_together(first: Inst, second: Inst) -> bool:
    """Only accesses to one resource are likely to share cache lines."""
    a, b = first.op, second.op
    if a.format != b.format or second.dst < 0 or (a.traits ^ b.traits) & (o.SAMPLER | o.ATOMIC | o.RAY):
        return False
    if a.format == o.SMEM:
        return first.src0 == second.src0
    return first.src2 == second.src2


def mark_clauses(insts: list[Inst], chip: Chip) -> list[Inst]:
    out: list[Inst] = []
    end = 0
    for position, inst in enumerate(insts):
        if position >= end and inst.dst >= 0 and (inst.op.is_vmem or inst.op.format == o.SMEM):
            end = position + 1
            while (
                end < len(insts)
                and end - position < chip.longest_clause
                and _belong_together(inst, insts[end])
            ):
                end += 1
            if end - position > 1:
                out.append(marker(_CLAUSE, end - position - 1, inst.line))
        out.append(inst)
    return out
