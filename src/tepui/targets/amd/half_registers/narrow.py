"""Gives 16-bit values half a VGPR each, where that pays, between selection and allocation.

Sharing has a price: the hardware tracks whole registers, so one half waits for the other, 16-bit instructions
do not pair in VOPD, and scattered halves must move to make room for wide values. So all values are narrowed
only when the target asks, to see whether more waves or fewer spills repay that. Otherwise only those are
that save an instruction:

    %3 = v_perm_b32 %2, %1, #0x05040100      becomes a join: %1 and %2 are made in the halves of %3
    %2 = v_lshrrev_b32 #16, %1               becomes a split: %2 is the high half of %1, where it lies

Joins and splits emit nothing. If no value is narrowed, the program is left as it is.
"""

from __future__ import annotations

from typing import final

from tepui.backend.mir import MACHINE, VECTOR, Group, MachineBlock, MachineInstr, Program, Value
from tepui.targets.amd.half_registers import forms
from tepui.targets.amd.half_registers.forms import HIGH, LOW
from tepui.targets.amd.half_registers.uses import Life, Uses
from tepui.targets.amd.isa.chip import Chip
from tepui.targets.amd.machine import HALVED_FILES, inst_of
from tepui.targets.amd.select.emitter import tie


def narrow_values(program: Program, chip: Chip, all_of_them: bool) -> Uses:
    choice = _Choice(Uses(program, chip))
    if all_of_them:
        choice.take_all()
    choice.take_savings()
    if choice.taken:
        _count_in_halves(program)
        _Rewriter(program, choice).run()
    return choice.uses


def _shifted_from(life: Life) -> Life | None:
    """The value that it is the high half of, if a split can stand for the shift that makes it."""
    if life.is_narrow and life.sources and forms.shifts_high_half_down(life.maker):
        return None if life.sources[0].is_whole else life.sources[0]
    return None


def _is_moved_out(life: Life) -> bool:
    """Whether it is the high half of a value that stays whole. Its phis seldom end up beside their twins."""
    return life.is_narrow and forms.shifts_high_half_down(life.maker) and life.sources[0].is_whole


@final
class _Choice:
    def __init__(self, uses: Uses) -> None:
        self.uses = uses
        self.taken: set[int] = set()  # by id: a narrow value becomes a half, and a divisible one is split
        self.joins: set[int] = set()  # by the id of a pack's result

    def _web(self, firsts: list[Life]) -> list[Life]:
        """These and whatever must then be of one class with them, less what is taken already."""
        web: dict[int, Life] = {}
        pending = list(firsts)
        while pending:
            life = pending.pop()
            if life.value.id not in self.taken and life.value.id not in web:
                web[life.value.id] = life
                pending += life.heirs
                if life.is_narrow and life.is_phi():
                    pending += life.sources
        return list(web.values())

    def _take(self, web: list[Life]) -> None:
        self.taken.update([life.value.id for life in web])

    def take_all(self) -> None:
        for life in self.uses.lives.values():
            wastes_half = life.reads and not life.is_whole and min(life.last_read) < 0
            if life.is_narrow or (wastes_half and not life.maker.latency):
                self._take(self._web([life]))

    def take_savings(self) -> None:
        lives = self.uses.lives
        for life in lives.values():
            holder = _shifted_from(life)
            if holder is not None:
                self._take(self._web([holder]))
        for pack, now in self.uses.packs:
            high, low = pack.operands[0], pack.operands[1]
            if high.bank != VECTOR or low.bank != VECTOR or high is low or pack.results[0].bank != VECTOR:
                continue
            parts = [lives[low.id], lives[high.id]]
            if _are_twin_loads(parts[LOW], parts[HIGH]) and pack.operands[2].number == forms.PLAIN_PACK:
                parts[LOW].is_narrow = parts[HIGH].is_narrow = True
            if self._can_join(pack, parts, now):
                web = self._web(parts + self._carried_in(lives[pack.results[0].id]))
                if not any([_is_moved_out(life) for life in web]):
                    self.joins.add(pack.results[0].id)
                    self._take(web)

    def _can_join(self, pack: MachineInstr, parts: list[Life], now: int) -> bool:
        """Both must die here, and one must be free to go beside the other. Otherwise moves are needed."""
        free = 0
        for place, life in enumerate(parts):
            half, holder = forms.half_read(pack, 1 - place, self.uses.chip), _shifted_from(life)
            if life.is_whole or life.last_read[half] != now:
                return False
            if life.is_narrow and holder is None:
                free += 1
            elif place != (half if holder is None else HIGH) or (holder and holder.last_read[HIGH] > now):
                return False
        return free > 0

    def _carried_in(self, packed: Life) -> list[Life]:
        """The phis that it goes to. Once split, each half of one can be overwritten as soon as it is read."""
        return [heir for heir in packed.heirs if heir.is_phi() and not heir.is_whole]


def _are_twin_loads(low: Life, high: Life) -> bool:
    """Loads of one kind may fill a VGPR's halves with no wait between. Another use would wait for both."""
    if not forms.loads_half(low.maker) or not forms.loads_half(high.maker) or low.block is not high.block:
        return False
    return low.reads == high.reads == 1 and inst_of(low.maker).op.format == inst_of(high.maker).op.format


def _count_in_halves(program: Program) -> None:
    program.files = HALVED_FILES
    whole = HALVED_FILES[VECTOR].class_for(32)
    for value in program.values:
        if value.bank == VECTOR:
            value.regclass, value.size = whole, whole.size
    for block in program.blocks:
        for instr in block.instrs:
            for group in instr.groups:
                if group.bank == VECTOR:
                    group.align, group.lowest = 2 * group.align, 2 * group.lowest
                    group.fixed = 2 * group.fixed if group.fixed >= 0 else -1


@final
class _Rewriter:
    def __init__(self, program: Program, choice: _Choice) -> None:
        self.program = program
        self.chip = choice.uses.chip
        self.joins = choice.joins
        self.parts: dict[int, list[Value]] = {}  # by id, the halves of a value that is split
        self.shifted: dict[int, Value] = {}  # by id, the half that stands for a shift's result
        half = HALVED_FILES[VECTOR].class_for(16)
        taken = [life for life in choice.uses.lives.values() if life.value.id in choice.taken]
        for life in taken:
            if life.is_narrow:
                life.value.regclass, life.value.size = half, half.size
            else:
                self.parts[life.value.id] = [program.new_value(half, life.value.line) for _ in range(2)]
        for life in taken:
            holder = _shifted_from(life)
            if holder is not None:
                self.shifted[life.value.id] = self.parts[holder.value.id][HIGH]

    def run(self) -> None:
        for block in self.program.blocks:
            for phi in block.phis:
                phi.operands = [self._part(value, LOW) for value in phi.operands]
            self._rewrite(block)

    def _part(self, value: Value, half: int) -> Value:
        parts = self.parts.get(value.id)
        return self.shifted.get(value.id, value) if parts is None else parts[half]

    def _rewrite(self, block: MachineBlock) -> None:
        """A split comes as late as it may, so that it parts no loads, but before `exec` can change."""
        out: list[MachineInstr] = []
        unsplit = [phi.results[0] for phi in block.phis if phi.results[0].id in self.parts]
        body = block.start_of_body()
        for index, instr in enumerate(block.instrs):
            if unsplit and index >= body:
                due = [value for value in unsplit if instr.is_fixed() or value in instr.operands]
                out += [self._split(value) for value in due]
                unsplit = [value for value in unsplit if value not in due] if due else unsplit
            if instr.results and instr.results[0].id in self.shifted:
                continue
            self._read_parts(instr)
            out.append(self._join(instr) if instr.results and instr.results[0].id in self.joins else instr)
            unsplit += [value for value in instr.results if value.id in self.parts]
        block.instrs = out + [self._split(value) for value in unsplit]

    def _read_parts(self, instr: MachineInstr) -> None:
        for position, value in enumerate(instr.operands):
            if value.id in self.parts or value.id in self.shifted:
                half = LOW
                if not forms.narrows_with_result(instr, self.chip):
                    half = forms.half_read(instr, position, self.chip)
                    forms.forget_half(instr, position)
                instr.operands[position] = self._part(value, half)

    def _split(self, value: Value) -> MachineInstr:
        split = MachineInstr(MACHINE, list(self.parts[value.id]), [value], value.line)
        tie(split, Group(True, 0, 2, 2), Group(False, 0, 1, 2))
        return split

    def _join(self, pack: MachineInstr) -> MachineInstr:
        join = MachineInstr(MACHINE, pack.results, [pack.operands[1], pack.operands[0]], pack.line)
        tie(join, Group(True, 0, 1, 2), Group(False, 0, 2, 2))
        return join
