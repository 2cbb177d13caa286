"""Joins two LDS accesses from one address register into one instruction with two offsets."""

from __future__ import annotations

from typing import Final

from tepui.backend.mir import NO_GROUPS, Group, MachineInstr, Program
from tepui.ir.ops.op import SPACE_SHARED
from tepui.targets.amd.isa import opcode as o
from tepui.targets.amd.isa.inst import Inst
from tepui.targets.amd.isa.table import opcode
from tepui.targets.amd.machine import inst_of

_SIZES: Final = {
    opcode(f"ds_{verb}_b{8 * size}").index: size for verb in ("load", "store") for size in (4, 8)
}
_REACH: Final = 16  # instructions that a store may sink, or loads in a run that a load may pass


def pair_lds_accesses(program: Program) -> bool:
    """Run it once loads are together. It leaves kill bits out of date if it changes anything."""
    changed = False
    for block in program.blocks:
        gone: set[int] = set()
        for position, instr in enumerate(block.instrs):
            if instr.address is not None and position not in gone and inst_of(instr).op.index in _SIZES:
                partner = _find_partner(block.instrs, position, gone)
                if partner >= 0:
                    gone.add(partner if instr.results else position)
        if gone:
            block.instrs = [instr for position, instr in enumerate(block.instrs) if position not in gone]
            changed = True
    return changed


def _find_partner(instrs: list[MachineInstr], position: int, gone: set[int]) -> int:
    first = instrs[position]
    for index in range(position + 1, min(position + _REACH, len(instrs))):
        second = instrs[index]
        if second.address is not None and index not in gone and _merge(first, second):
            return index
        if first.results:
            if not second.latency or second.writes:
                break
        elif second.is_fixed() or (
            (second.reads | second.writes) & SPACE_SHARED and not first.is_apart_from(second)
        ):
            break
    return -1


def _merge(first: MachineInstr, second: MachineInstr) -> bool:
    """Two loads become the first, and two stores the second."""
    a, b = inst_of(first), inst_of(second)
    if a.op is not b.op or first.operands[0] is not second.operands[0] or a.imm == b.imm:
        return False
    size = _SIZES[a.op.index]
    unit = size if max(a.imm, b.imm) < 256 * size else 64 * size
    if a.imm % unit or b.imm % unit or max(a.imm, b.imm) >= 256 * unit:
        return False
    loads = a.op.traits & o.LOAD != 0
    data = [] if loads else first.operands[1:] + second.operands[1:]
    if size == 8 and len({value.id for value in data}) < len(data):
        return False
    name = f"ds_{'load' if loads else 'store'}_2addr{'' if unit == size else '_stride64'}_b{8 * size}"
    merged = first if loads else second
    merged.payload = Inst(opcode(name), imm=a.imm // unit | b.imm // unit << 8)
    merged.results, merged.operands = first.results + second.results, [first.operands[0], *data]
    merged.groups, merged.address = NO_GROUPS, None
    align = merged.operands[0].regclass.align  # of a whole VGPR
    if loads:
        merged.add_group(Group(True, 0, size // 2, align))
    elif size == 8:
        merged.add_group(Group(False, 1, 2, align))
        merged.add_group(Group(False, 3, 2, align))
    return True
