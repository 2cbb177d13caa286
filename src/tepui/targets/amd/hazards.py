"""Separates the instruction sequences that RDNA 3 gets wrong. RDNA 2 (gfx10.3) has none."""

from __future__ import annotations

from typing import Final, final

from tepui.targets.amd.flow import State, run_over_paths
from tepui.targets.amd.isa import fields as f
from tepui.targets.amd.isa import opcode as o
from tepui.targets.amd.isa.chip import Chip
from tepui.targets.amd.isa.inst import Inst, registers_read, registers_written
from tepui.targets.amd.isa.operands import EXEC, EXEC_HI, VGPR
from tepui.targets.amd.isa.table import opcode

# Each watch is keyed by its kind plus a register. Ages count vector instructions.
_TRANSCENDENTAL: Final = 0 << 10  # its result may not be read yet
_ONE_TRANSCENDENTAL_SINCE: Final = 1 << 10  # age 0 while none has followed; two clear it
_JUST_WRITTEN: Final = 2 << 10  # wave64
_WRITTEN_BEFORE_EXEC: Final = 3 << 10  # wave64: may be forwarded by halves
_LANE_MASK: Final = 4 << 10  # wave64: a scalar write to it must be waited for
_READ_BY_MEMORY: Final = 5 << 10  # a parameter load may not overwrite it yet
_AFTER_CMPX: Final = 6 << 10
_LIFETIMES: Final = [6, 6, 3, 9, 0, 1, 1]  # by kind; 0 is for ever
_LONGEST_VALU_WAIT: Final = 15
_WAIT: Final = opcode("s_waitcnt_depctr")
_MOV: Final = opcode("v_mov_b32")
_PERMUTES: Final = [opcode("v_permlane16_b32"), opcode("v_permlanex16_b32"), opcode("v_permlane64_b32")]


def avoid_hazards(blocks: list[list[Inst]], chip: Chip) -> None:
    run_over_paths(blocks, _Hazards(chip).run_block)
    for index, insts in enumerate(blocks):
        _time_parameter_loads(insts, index == 0, chip)


@final
class _Hazards:
    def __init__(self, chip: Chip) -> None:
        self.chip = chip
        self.watches: dict[int, int] = {}
        self.out: list[Inst] = []

    def run_block(self, index: int, insts: list[Inst], state: State) -> tuple[list[Inst], State]:
        self.watches, self.out = dict(state), []
        for inst in insts:
            if inst.op.is_valu:
                self._vector(inst)
            elif inst.op.is_salu:
                self._scalar(inst)
            else:
                self._other(inst)
        return self.out, self.watches

    def _wait(self, counters: int, line: int) -> None:
        self.out.append(Inst(_WAIT, imm=counters))
        self.out[-1].line = line

    def _clear(self, first_kind: int, last_kind: int) -> None:
        kept = self.watches.items()
        self.watches = {key: age for key, age in kept if not first_kind <= key < last_kind + (1 << 10)}

    def _age(self) -> None:
        aged: dict[int, int] = {}
        for key, age in self.watches.items():
            lifetime = _LIFETIMES[key >> 10]
            if lifetime == 0:
                aged[key] = age
            elif key >> 10 == _ONE_TRANSCENDENTAL_SINCE >> 10:
                if self.watches.get(key - _ONE_TRANSCENDENTAL_SINCE, lifetime) + 1 < lifetime:
                    aged[key] = age
            elif age + 1 < lifetime:
                aged[key] = age + 1
        self.watches = aged

    def _vector(self, inst: Inst) -> None:
        op = inst.op
        if self.watches:
            self._check_vector(inst)
            self._age()
        self.out.append(inst)
        if op.traits & o.TRANSCENDENTAL:
            self._count_transcendental()
            self.watches[_TRANSCENDENTAL + inst.dst] = self.watches[_ONE_TRANSCENDENTAL_SINCE + inst.dst] = 0
        if op.traits & o.WRITES_EXEC:
            self.watches[_AFTER_CMPX] = 0
        if self.chip.wave == 64:
            if min(registers_read(inst, self.chip), default=VGPR) < EXEC:  # the next use of the port ends it
                self._clear(_LANE_MASK, _LANE_MASK)
            for register in registers_written(inst, self.chip):
                if register >= VGPR:
                    self.watches[_JUST_WRITTEN + register] = 0
            if op.src_bits[2] == o.MASK_BITS and inst.src2 < EXEC:
                self.watches[_LANE_MASK + inst.src2] = self.watches[_LANE_MASK + inst.src2 + 1] = 0

    def _check_vector(self, inst: Inst) -> None:
        if _AFTER_CMPX in self.watches and inst.op in _PERMUTES:
            filler = Inst(_MOV, inst.src0, inst.src0)
            filler.line = inst.line
            self._vector(filler)
        read = [register for register in registers_read(inst, self.chip) if register >= VGPR]
        for register in read:
            if _TRANSCENDENTAL + register in self.watches or (
                _WRITTEN_BEFORE_EXEC + register in self.watches and min(read) != max(read)
            ):
                self._wait(f.DEPCTR_VALU_RESULTS, inst.line)
                self._clear(_TRANSCENDENTAL, _WRITTEN_BEFORE_EXEC)

    def _count_transcendental(self) -> None:
        for key in [key for key in self.watches if key >> 10 == _ONE_TRANSCENDENTAL_SINCE >> 10]:
            self.watches[key] += 1
            if self.watches[key] == 2:
                del self.watches[key]
                self.watches.pop(key - _ONE_TRANSCENDENTAL_SINCE, None)

    def _scalar(self, inst: Inst) -> None:
        self.out.append(inst)
        if self.chip.wave == 32:
            return
        written = registers_written(inst, self.chip)
        if EXEC in written or EXEC_HI in written:
            for key in [key for key in self.watches if key >> 10 == _JUST_WRITTEN >> 10]:
                self.watches[key - _JUST_WRITTEN + _WRITTEN_BEFORE_EXEC] = 0
        if any([_LANE_MASK + register in self.watches for register in written]):
            self._wait(f.DEPCTR_SALU_RESULTS, inst.line)

    def _other(self, inst: Inst) -> None:
        form = inst.op.format
        if form == o.LDSDIR and _READ_BY_MEMORY + inst.dst in self.watches:
            self._wait(f.DEPCTR_VMEM_SOURCES, inst.line)
            self._clear(_READ_BY_MEMORY, _READ_BY_MEMORY)
        self.out.append(inst)
        if form >= o.DS:  # these wait for the vector unit by themselves
            self._clear(_TRANSCENDENTAL, _WRITTEN_BEFORE_EXEC)
            for register in registers_read(inst, self.chip):
                if register >= VGPR:
                    self.watches[_READ_BY_MEMORY + register] = 0


def _time_parameter_loads(insts: list[Inst], is_entry: bool, chip: Chip) -> None:
    """Each says how many vector instructions may still be running: none that uses its register."""
    for position, load in enumerate(insts):
        if load.op.format != o.LDSDIR:
            continue
        between, transcendental, found = 0, False, False
        for index in range(position - 1, -1, -1):
            inst = insts[index]
            if inst.op.is_valu:
                transcendental = transcendental or inst.op.traits & o.TRANSCENDENTAL != 0
                found = load.dst in registers_read(inst, chip) or load.dst in registers_written(inst, chip)
                between += 0 if found else 1
                if found or between == _LONGEST_VALU_WAIT:
                    break
        if between == _LONGEST_VALU_WAIT or (is_entry and not found):
            load.imm = _LONGEST_VALU_WAIT
        else:
            load.imm = between if found and not transcendental else 0
