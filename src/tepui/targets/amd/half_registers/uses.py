"""Finds the VECTOR values of which only halves are read, whatever the IR's types were.

Each value ends as one of three kinds:

    narrow      made as 16 bits, in either half, and read only by what can be told which
    divisible   made as a whole register, but read only a half at a time: it can be split once it is made
    whole       something reads all of it

A phi, a copy or a bitwise instruction reads halves only if its result is narrow. So every value starts as
narrow as its own instructions allow, and wholeness then spreads until nothing changes.
"""

from __future__ import annotations

from typing import Final, final

from tepui.backend.mir import LOGICAL, PHI, VECTOR, MachineBlock, MachineInstr, Program, Value
from tepui.targets.amd.half_registers import forms
from tepui.targets.amd.half_registers.forms import HIGH, LOW, WHOLE
from tepui.targets.amd.isa.chip import Chip

_NEVER: Final = -1


@final
class Life:
    """Of one value. Times count instructions in program order."""

    def __init__(self, value: Value, maker: MachineInstr, block: MachineBlock, born: int) -> None:
        self.value = value
        self.maker = maker
        self.block = block
        self.born = born
        self.last_read = [_NEVER, _NEVER]  # of each half. A read in a later loop lasts to that loop's end.
        self.reads = 0
        self.is_narrow = False
        self.is_whole = value.mutable
        self.sources: list[Life] = []  # what `maker` reads as halves only if this is narrow
        self.heirs: list[Life] = []  # those that have this among their sources

    def is_phi(self) -> bool:
        return self.maker.kind == PHI


@final
class Uses:
    def __init__(self, program: Program, chip: Chip) -> None:
        self.chip = chip
        self.lives: dict[int, Life] = {}  # by id
        self.packs: list[tuple[MachineInstr, int]] = []  # each with its time
        self.end = 0
        self._loops: list[tuple[int, int]] = []  # the first and last times of those that are open
        self._starts = [0]  # by block
        for block in program.blocks:
            self._note_definitions(block)
        for block in program.blocks:
            self._note_reads(block)
        self._spread()

    def _note_definitions(self, block: MachineBlock) -> None:
        for phi in block.phis:
            self._define(phi, block)
        for instr in block.instrs:
            self.end += 1
            self._define(instr, block)
        self.end += 2  # a time for the moves on its edges, and one for the next block's phis
        self._starts.append(self.end)

    def _define(self, instr: MachineInstr, block: MachineBlock) -> None:
        for value in instr.results:
            if value.bank == VECTOR and value.id not in self.lives:
                life = self.lives[value.id] = Life(value, instr, block, self.end)
                life.is_narrow = forms.writes_half(instr, self.chip)

    def _note_reads(self, block: MachineBlock) -> None:
        now = self._starts[block.index]
        while self._loops and self._loops[-1][1] <= now:
            self._loops.pop()
        if block.loop_end >= 0:
            self._loops.append((now, self._starts[block.loop_end + 1]))
        for phi in block.phis:
            self._heir_of(phi)
        for instr in block.instrs:
            now += 1
            heir = self._heir_of(instr)
            half = HIGH if heir is not None and forms.shifts_high_half_down(instr) else LOW
            for position, value in enumerate(instr.operands):
                if value.bank == VECTOR:
                    self._read(
                        value, forms.half_read(instr, position, self.chip) if heir is None else half, now
                    )
            if forms.is_pack(instr):
                self.packs.append((instr, now))
        for value in block.phi_operands(LOGICAL):
            if value.bank == VECTOR:
                self._read(value, LOW, now + 1)

    def _heir_of(self, instr: MachineInstr) -> Life | None:
        """Its result, if that decides whether it reads halves."""
        if not instr.results or instr.results[0].bank != VECTOR:
            return None
        heir = self.lives[instr.results[0].id]
        sources = [self.lives[value.id] for value in instr.operands if value.bank == VECTOR]
        if not forms.narrows_with_result(instr, self.chip):
            for source in sources if instr.kind == PHI else []:
                source.is_whole = True
            return None
        heir.is_narrow = True
        heir.sources += sources
        for source in sources:
            source.heirs.append(heir)
        return heir

    def _read(self, value: Value, half: int, now: int) -> None:
        life = self.lives[value.id]
        for first, last in self._loops:
            if first > life.born:
                now = last
                break
        life.reads += 1
        life.is_whole = life.is_whole or half == WHOLE
        life.last_read[half & 1] = max(life.last_read[half & 1], now)

    def _spread(self) -> None:
        for life in self.lives.values():
            if life.is_whole or life.last_read[HIGH] != _NEVER:
                life.is_narrow = False
            elif life.maker.latency:
                # A write to the other half would have to wait for the load. That would put an end to the
                # overlap of loads that each have an `if` of their own.
                for heir in life.heirs:
                    heir.is_narrow = heir.is_narrow and not heir.is_phi()
        pending = [life for life in self.lives.values() if life.is_whole or not life.is_narrow]
        while pending:
            life = pending.pop()
            life.is_narrow = False
            for source in life.sources:
                if not source.is_whole:
                    source.is_whole = True
                    pending.append(source)
            for heir in life.heirs if life.is_whole else []:
                if heir.is_narrow and heir.is_phi():  # a phi and its operands are of one class
                    heir.is_narrow = False
                    pending.append(heir)

    def may_gain_by_sharing(self, needed: int, steps: list[int]) -> bool:
        """`needed` counts VGPRs as things stand. Occupancy falls above each of `steps`, the lowest first."""
        if needed <= steps[0]:
            return False
        shared = self._peak(True)
        if needed > steps[-1]:
            return shared < self._peak(False)
        return any([shared <= step < needed for step in steps])

    def _peak(self, halved: bool) -> int:
        """How many VGPRs are live at once, or more where both arms of an `if` count."""
        changes = [0] * (self.end + 1)
        for life in self.lives.values():
            for last in life.last_read:
                last = last if halved and not life.is_whole else max(life.last_read)
                if last > life.born:
                    changes[life.born] += 1
                    changes[last] -= 1
        live = peak = 0
        for change in changes:
            live += change
            peak = max(peak, live)
        return (peak + 1) // 2
