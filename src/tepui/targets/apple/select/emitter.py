"""Appends instructions to a program, given their operands as `machine.py` describes them."""

from __future__ import annotations

from typing import Final, final

from tepui.backend import mir
from tepui.backend.mir import ENTRY, KEEP, MACHINE, REMAT, Group, MachineInstr, Value
from tepui.backend.select.cursor import Cursor
from tepui.ir import floats
from tepui.targets.apple.isa.instruction import (
    ABSENT,
    BELOW_VALUE,
    FLAG_MASK,
    IMMEDIATE,
    KIND_MASK,
    NONE,
    REGISTER,
    VALUE_SHIFT,
    Operand,
    bits_of,
    register,
    small_float,
)
from tepui.targets.apple.isa.table import OPERATIONS
from tepui.targets.apple.machine import (
    CONSTANT,
    FIXED,
    FIXED_REGISTERS,
    FULL,
    GATHERED,
    HALF,
    JOIN,
    NO_MODIFIERS,
    REGISTER_FILES,
    Operation,
    constant,
    is_constant,
)

# Each constant that a float immediate can say, and how.
_SMALL_FLOATS: Final[dict[int, int]] = {
    constant(floats.encode(small_float(code), bits), bits): code for bits in (16, 32) for code in range(256)
}
# How many of an instruction's first sources are floats.
_FLOAT_SOURCES: Final = {
    name: len([slot for slot in row.sources if slot.is_float]) for name, row in OPERATIONS.items()
}


def source_of(value: Value) -> Operand:
    return register(2 * value.id, value.regclass.bits)


def results_of(instr: MachineInstr) -> list[Operand]:
    return [source_of(value) for value in instr.results]


def as_immediate(source: Operand, is_float: bool) -> Operand:
    """A constant as an immediate if it can be one, and else as it is."""
    code = _SMALL_FLOATS.get(source & ~FLAG_MASK, 256) if is_float else source >> VALUE_SHIFT
    return Operand(IMMEDIATE | source & FLAG_MASK | code << VALUE_SHIFT) if code < 256 else source


@final
class Emitter(Cursor):
    def __init__(self) -> None:
        super().__init__(REGISTER_FILES)
        self._vectors: list[list[Value]] = []
        self._preloaded: dict[int, Operand] = {}
        self._entry = MachineInstr(ENTRY, [], [], 0)

    def new_value(self, bits: int) -> Value:
        return self.program.new_value(FULL if bits == 32 else HALF, self.line)

    def op(
        self, name: str, bits: int, sources: list[Operand], modifiers: dict[str, int] = NO_MODIFIERS
    ) -> Operand:
        """An instruction with one result."""
        return source_of(self.emit(name, sources, modifiers, bits, 1).results[0])

    def effect(
        self, name: str, sources: list[Operand], modifiers: dict[str, int] = NO_MODIFIERS, flags: int = KEEP
    ) -> MachineInstr:
        instr = self.emit(name, sources, modifiers, 16, 0)
        instr.flags |= flags
        return instr

    def set_fixed(
        self, dest: Operand, name: str, sources: list[Operand], modifiers: dict[str, int] = NO_MODIFIERS
    ) -> None:
        instr = self.effect(name, sources, modifiers)
        operation_of(instr).dest, instr.writes = dest, FIXED_REGISTERS

    def emit(
        self, name: str, sources: list[Operand], modifiers: dict[str, int], bits: int, count: int
    ) -> MachineInstr:
        """With `count` neighbouring results of `bits`. One of 64 bits is two values. It keeps `sources`."""
        if count == 1 and bits < 64:
            results = [self.new_value(bits)]
        else:
            results = [self.new_value(min(bits, 32)) for _ in range(2 if bits == 64 else count)]
        instr = MachineInstr(MACHINE, results, [], self.line)
        if len(results) > 1:
            instr.add_group(Group(True, 0, len(results)))
        for index, source in enumerate(sources):
            kind = source & KIND_MASK
            if kind == REGISTER:
                sources[index] = self._use(instr, source)
            elif kind == CONSTANT:
                sources[index] = as_immediate(source, index < _FLOAT_SOURCES[name])
        instr.payload = Operation(name, register(0, bits, count) if count else NONE, sources, modifiers)
        self.block.instrs.append(instr)
        return instr

    def _use(self, instr: MachineInstr, source: Operand) -> Operand:
        number, position = source >> VALUE_SHIFT, len(instr.operands)
        if source & FIXED:
            instr.reads |= FIXED_REGISTERS
            return source
        if source & GATHERED:
            instr.operands += self._vectors[number]
            instr.add_group(Group(False, position, len(self._vectors[number])))
            return Operand(source & BELOW_VALUE & ~GATHERED | 2 * position << VALUE_SHIFT)
        instr.operands.append(self.program.values[number >> 1])
        return Operand(source & BELOW_VALUE | (2 * position | number & 1) << VALUE_SHIFT)

    def value(self, source: Operand) -> Value:
        """As an operand of a copy, a phi or a group, which must be a whole value. NONE is undefined."""
        kind, number, bits = source & KIND_MASK, source >> VALUE_SHIFT, bits_of(source)
        if kind == REGISTER:
            if not source & FIXED and self.program.values[number >> 1].regclass.bits == bits:
                return self.program.values[number >> 1]
            return self.emit("mov", [source], NO_MODIFIERS, bits, 1).results[0]
        bank = mir.CONSTANT if kind == CONSTANT else mir.UNDEFINED if kind == ABSENT else mir.PHYSICAL
        return mir.unallocated(bank, number, bits)

    def in_register(self, source: Operand) -> Operand:
        if source & KIND_MASK == REGISTER:
            return source
        bare = Operand(source & ~FLAG_MASK)
        instr = mir.copy(self.new_value(bits_of(source)), self.value(bare), self.line)
        instr.flags = REMAT
        self.block.instrs.append(instr)
        return Operand(source_of(instr.results[0]) | source & FLAG_MASK)

    def small_or_register(self, source: Operand, is_float: bool = False) -> Operand:
        """For a place that takes no uniform."""
        small = as_immediate(source, is_float) if is_constant(source) else source
        return small if small & KIND_MASK == IMMEDIATE else self.in_register(source)

    def vector(self, parts: list[Operand], bits: int = 0) -> Operand:
        """Neighbouring registers, counted in elements of `bits` if that is not the size of every part."""
        if len(parts) == 1:
            return self.in_register(parts[0])
        bits = bits or bits_of(parts[0])
        self._vectors.append([self.value(part) for part in parts])
        count = sum([bits_of(part) for part in parts]) // bits
        return Operand(register(len(self._vectors) - 1, bits, count) | GATHERED)

    def joined(self, low: Operand, high: Operand) -> Operand:
        """Two halves as one value, which is free if they can be made in neighbouring registers."""
        instr = self.emit(JOIN, [self.vector([low, high], 32)], NO_MODIFIERS, 32, 1)
        halves = instr.groups[0]
        instr.add_group(Group(True, 0, 1)).tied = halves
        return source_of(instr.results[0])

    def preloaded(self, unit: int) -> Operand:
        """What a 32-bit register holds when the program starts."""
        if unit not in self._preloaded:
            entry = self._entry
            if not entry.results:
                self.program.blocks[0].instrs.insert(0, entry)
            entry.add_group(Group(True, len(entry.results), 1)).fixed = unit
            entry.results.append(self.new_value(32))
            self._preloaded[unit] = source_of(entry.results[-1])
        return self._preloaded[unit]

    def is_preloaded(self, unit: int) -> bool:
        return unit in self._preloaded


def operation_of(instr: MachineInstr) -> Operation:
    operation = instr.payload
    assert isinstance(operation, Operation)
    return operation
