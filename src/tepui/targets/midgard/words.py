"""Builds load/store instructions, for selection and for the passes that add their own."""

from __future__ import annotations

from typing import Final, final

from tepui.backend.mir import MACHINE, Group, MachineInstr, Value, constant
from tepui.backend.vector.packs import Packs
from tepui.errors import LimitError
from tepui.targets.midgard.isa import instruction as isa
from tepui.targets.midgard.layout import ROW_BYTES
from tepui.targets.midgard.machine import FULL, LOAD_STORE_IN, SPILL_SLOTS, Access

MEMORY_REACH: Final = 1 << 17  # of a word's own offset
UBO_REACH: Final = 1 << 15
TYPE_SUFFIXES: Final = {"float": "f32", "uint": "u32", "int": "i32"}  # of the words that convert
_ORDERED_SLOTS: Final = 24  # slots this far apart share a bit of state


def add_source(instr: MachineInstr, values: list[Value], port: int, align: int = 1) -> None:
    instr.add_group(Group(False, len(instr.operands), len(values), align, port))
    instr.operands += values


def add_field(instr: MachineInstr, role: str, values: list[Value], align: int = 1) -> None:
    assert isinstance(instr.payload, Access)
    instr.payload.roles.append(role)
    add_source(instr, values, LOAD_STORE_IN, align)


def accessing(access: Access, results: list[Value], line: int) -> MachineInstr:
    instr = MachineInstr(MACHINE, results, [], line)
    instr.payload = access
    return instr


def sized(prefix: str, words: list[int]) -> Access:
    """The narrowest access that reaches these of four words."""
    first = min(words) if max(words) - min(words) < 2 else 0
    span = max(words) - first + 1
    access = Access(f"{prefix}_{32 if span == 1 else 64 if span == 2 else 128}")
    access.words, access.offset = [word - first for word in words], 4 * first
    return access


def uniform_load(packs: Packs, access: Access, results: list[Value], line: int) -> list[MachineInstr]:
    """For use once ports have been filled."""
    load = accessing(access, results, line)
    if access.offset < UBO_REACH:
        return [load]
    start, access.offset = [constant(access.offset)], 0
    index = list(packs.fresh(start, LOAD_STORE_IN).members)
    add_field(load, "index", index)
    return [*packs.copies(index, start, line), load]


@final
class SpillMemory:
    """Slots of 16 bytes in the thread's storage, after its arrays. A half takes a whole word there."""

    def __init__(self, packs: Packs, start: int) -> None:
        self.packs = packs
        self.start = start
        self.stores = 0
        self.loads = 0

    def _access(self, name: str, slot: int, places: list[int]) -> Access:
        access = Access(name)
        access.base, access.offset, access.words = isa.THREAD_STORAGE, self.start + ROW_BYTES * slot, places
        if access.offset >= MEMORY_REACH:
            raise LimitError(f"the shader's arrays and spills take more than {MEMORY_REACH:,} bytes a thread")
        return access

    def _words(self, count: int) -> list[Value]:
        words = [self.packs.program.new_value(FULL) for _ in range(count)]
        self.packs.unite(words)
        return words

    def store(self, values: list[Value], slot: int, places: list[int], line: int) -> list[MachineInstr]:
        self.stores += 1
        staged = self._words(len(values))
        self.packs.of(staged[0]).port = LOAD_STORE_IN
        instr = accessing(self._access("st_128", slot, places), [], line)
        add_field(instr, "data", staged)
        instr.writes = _state(slot)
        return [*self.packs.copies(staged, values, line), instr]

    def load(self, values: list[Value], slot: int, places: list[int], line: int) -> list[MachineInstr]:
        self.loads += 1
        words = values if values[0].regclass is FULL else self._words(len(values))
        instr = accessing(self._access("ld_128", slot, places), list(words), line)
        instr.reads = _state(slot)
        return [instr] if words is values else [instr, *self.packs.copies(values, words, line)]


def _state(slot: int) -> int:
    return 1 << SPILL_SLOTS + slot % _ORDERED_SLOTS


def is_spill_code(instr: MachineInstr) -> bool:
    return (instr.reads | instr.writes) >> SPILL_SLOTS != 0
