"""Gives spilled values their slots, shared where their stretches of the program don't overlap."""

from __future__ import annotations

from bisect import bisect_right
from heapq import heappop, heappush

from tepui.backend.mir import RELOAD, SPILL, MachineInstr, Program, Value


def spilled_value(instr: MachineInstr) -> Value:
    return instr.operands[0] if instr.kind == SPILL else instr.results[0]


def assign_slots(program: Program, bank: int) -> None:
    block_starts = [0]
    for block in program.blocks:
        block_starts.append(block_starts[-1] + len(block.instrs))
    accesses: list[MachineInstr] = []
    first: dict[int, int] = {}
    last: dict[int, int] = {}
    loop_starts: list[int] = []  # of the open loops, outermost first
    loop_ends: list[int] = []
    for block in program.blocks:
        while loop_ends and loop_ends[-1] <= block_starts[block.index]:
            loop_starts.pop()
            loop_ends.pop()
        if block.loop_end >= 0:
            loop_starts.append(block_starts[block.index])
            loop_ends.append(block_starts[block.loop_end + 1])
        for offset, instr in enumerate(block.instrs):
            if (instr.kind != SPILL and instr.kind != RELOAD) or spilled_value(instr).bank != bank:
                continue
            accesses.append(instr)
            id, position = spilled_value(instr).id, block_starts[block.index] + offset
            entered = bisect_right(loop_starts, first.setdefault(id, position))
            if entered < len(loop_starts):  # what enters a loop in its slot must outlast the loop
                position = loop_ends[entered]
            last[id] = max(last.get(id, 0), position)

    slots: dict[int, int] = {}
    occupied: list[tuple[int, int]] = []
    free: dict[int, list[int]] = {}  # by size
    count = 0
    for id, start in first.items():
        while occupied and occupied[0][0] < start:
            ended = heappop(occupied)[1]
            free.setdefault(program.values[ended].size, []).append(slots[ended])
        size = program.values[id].size
        if free.get(size):
            slots[id] = free[size].pop()
        else:
            slots[id] = count
            count += size
        heappush(occupied, (last[id], id))
    for instr in accesses:
        instr.slot = slots[spilled_value(instr).id]
    program.spill_slots[bank] = count
