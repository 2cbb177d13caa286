"""Stores neighbouring spilled registers with one message.

A spill can wait until its register is about to be overwritten, or its value is wanted back. By then the
registers beside it may be waiting too. Values that go together get new, consecutive slots.
"""

from __future__ import annotations

from typing import Final, final

from tepui.backend.mir import RELOAD, SPILL, VECTOR, MachineBlock, MachineInstr, Program

MOST_SLOTS: Final = 4096  # Valhall's offsets reach no further

_WIDEST: Final = 4


def merge_spills(program: Program, align: int) -> None:
    """After allocation. A run of several registers starts at a multiple of `align`."""
    merger = _Merger(program, align)
    for block in program.blocks:
        merger.merge(block)
    for block in program.blocks:
        for instr in block.instrs:
            if instr.kind == RELOAD:
                instr.slot = merger.slots.get(instr.results[0].id, instr.slot)


@final
class _Merger:
    def __init__(self, program: Program, align: int) -> None:
        self.program = program
        self.align = align
        self.slots: dict[int, int] = {}  # the new ones, by value id
        self.waiting: dict[int, MachineInstr] = {}  # by register
        self.out: list[MachineInstr] = []
        self.stores = [0] * len(program.values)
        for block in program.blocks:
            for instr in block.instrs:
                if instr.kind == SPILL:
                    self.stores[instr.operands[0].id] += 1

    def merge(self, block: MachineBlock) -> None:
        self.out, end = [], block.end_of_body()
        for instr in block.instrs[:end]:
            if self.waiting:
                self._make_way_for(instr)
            if instr.kind == SPILL and self.stores[instr.operands[0].id] == 1:
                self.waiting[instr.operand_registers[0]] = instr
            else:
                self.out.append(instr)
        for register in sorted(self.waiting):
            self._store(register)
        block.instrs = self.out + block.instrs[end:]

    def _make_way_for(self, instr: MachineInstr) -> None:
        for move in instr.moves:
            self._store(move.target)
            if move.swap:
                self._store(move.source)
        for register in instr.result_registers:
            self._store(register)
        if instr.kind == RELOAD:
            for register, spill in list(self.waiting.items()):
                if spill.operands[0] is instr.results[0]:
                    self._store(register)

    def _store(self, register: int) -> None:
        if register not in self.waiting:
            return
        first, count = self._widest_run(register)
        spills = [self.waiting.pop(first + offset) for offset in range(count)]
        merged = spills[0]
        if count > 1:
            merged.operands = [spill.operands[0] for spill in spills]
            merged.operand_registers = list(range(first, first + count))
            merged.slot = self.program.spill_slots[VECTOR]
            self.program.spill_slots[VECTOR] += count
            for offset, value in enumerate(merged.operands):
                self.slots[value.id] = merged.slot + offset
        self.out.append(merged)

    def _widest_run(self, register: int) -> tuple[int, int]:
        """The first register and the length of a run of waiting ones that includes this."""
        best, longest = register, 1
        if self.program.spill_slots[VECTOR] + _WIDEST <= MOST_SLOTS:
            for first in range(register - _WIDEST + 1, register + 1):
                count = 0
                while count < _WIDEST and first + count in self.waiting:
                    count += 1
                if first % self.align == 0 and first + count > register and count > longest:
                    best, longest = first, count
        return best, longest
