"""One instruction, ready to run. Making its readers and writers also records what it reads and writes.

Sets of registers are bit masks with a bit for each half: see `bits_of`. Values are `uint32` arrays, or
`uint16` for half registers, with an element for each running lane, or one if all agree. An instruction of the
scalar unit has one for each wave instead.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Final, NamedTuple

import numpy as np

from tepui.errors import SimulationError
from tepui.sim.adreno.bindings import CONSTANTS, POISON
from tepui.sim.adreno.generations import GENERATIONS
from tepui.sim.adreno.lanes import UNWRITTEN, Action, Lanes, Reader, Writer, home, with_half
from tepui.sim.arrays import Array, Mask
from tepui.sim.machine.lanes import word
from tepui.sim.machine.watch import Site
from tepui.targets.adreno.abi import Launch
from tepui.targets.adreno.isa import instruction as isa
from tepui.targets.adreno.isa.instruction import Instruction, Operand
from tepui.targets.adreno.isa.printer import register_name, text_of
from tepui.targets.adreno.isa.table import issue_slots, opcodes

ORDINARY: Final = (1 << 2 * isa.REGISTERS) - 1
SHARED: Final = (1 << 2 * isa.SHARED_END) - 1 & ~ORDINARY
SPECIAL: Final = ~(ORDINARY | SHARED)  # a0.x, a1.x and p0
_FILES: Final = (
    range(isa.REGISTERS),
    range(isa.FIRST_SHARED, isa.SHARED_END),
    range(isa.A0, isa.A1 + 1),
    range(isa.P0, isa.NOWHERE),
)


def bits_of(number: int, half: bool = False) -> int:
    if number >= isa.A0:
        return 1 << 2 * number
    key, shift = home(number, half)
    return (1 << shift // 16 if half else 3) << 2 * key


def full_registers(mask: int) -> list[int]:
    return [number for number in range(mask.bit_length() + 1 >> 1) if mask >> 2 * number & 3]


def name_of(number: int) -> str:
    return "a1.x" if number == isa.A1 else register_name(number)


class Touch(NamedTuple):
    """A read or write of one register, `slot` slots after its instruction starts."""

    mask: int
    half: bool
    slot: int


class Step:
    def __init__(self, address: int, instruction: Instruction, launch: Launch, line: int) -> None:
        self.address, self.instruction, self.launch, self.line = address, instruction, launch, line
        self.generation = GENERATIONS[launch.generation]
        self.name, self.flags, self.field = instruction.name, instruction.flags, instruction.field
        self.category = opcodes(launch.generation)[self.name].category
        self.slots = issue_slots(instruction)
        self.actions: list[Action] = []
        self.condition: Callable[[Lanes], Mask] | None = None  # of a branch: the lanes that take it
        self.in_preamble = False
        self.aliases: dict[tuple[int, bool], Operand] = {}  # by the register that each stands in for

        self.scalar = False  # it runs on the scalar unit
        self.awaited_by = 0  # the flag that its result needs, if any
        self.reads: list[Touch] = []
        self.writes: list[Touch] = []
        self.constants_read = 0
        self.constants_written = 0
        self.is_relative = False
        self.unsettled = 0  # registers that a relative operand must not turn out to be
        self.slot = 0  # of the repeat that is being built

    def text(self) -> str:
        return text_of(self.instruction, self.launch.generation)

    def error(self, problem: str) -> SimulationError:
        return SimulationError(f"`{self.text()}` {problem}", place=f"{self.address:#x}")

    def written(self) -> int:
        mask = 0
        for touch in self.writes:
            mask |= touch.mask
        return mask

    @cached_property
    def site(self) -> Site:
        writes = [name_of(number) for number in full_registers(self.written())]
        return Site(self.address, self.line, self.instruction, self.text, writes, self.scalar)

    def _number(self, operand: Operand, index: int) -> int:
        """A run or a repeat may not leave its file."""
        first, number = operand.value, operand.value + index
        if not any(first in file and number in file for file in _FILES):
            raise self.error(f"names {register_name(number)}, which is no register")
        if number < isa.REGISTERS and home(number, operand.half)[0] >= 4 * self.launch.registers:
            raise self.error(f"is past the {self.launch.registers} vec4s of registers that the launch has")
        return number

    def reader(self, operand: Operand, index: int = 0, late: int = 0) -> Reader:
        """The bits of a source, or of the one `index` after it, before any modifier."""
        if (operand.value + index, operand.half) in self.aliases and operand.kind == isa.REGISTER:
            alias = self.aliases[operand.value + index, operand.half]
            return self._plain_reader(alias, 0, late)
        return self._plain_reader(operand, index, late)

    def run_reader(self, operand: Operand, count: int, start: int = 0) -> list[Reader]:
        return [self.reader(operand, index) for index in range(start, start + count)]

    def _plain_reader(self, operand: Operand, index: int, late: int) -> Reader:
        kind, half = operand.kind, operand.half
        size = np.uint16 if half else np.uint32
        if kind in (isa.IMMEDIATE, isa.FLOAT):
            table = isa.HALF_FLOATS if half else isa.FLOATS
            value = word(operand.value if kind == isa.IMMEDIATE else table[operand.value]).astype(size)
            return lambda _: value
        if kind in (isa.CONSTANT, isa.RELATIVE_CONSTANT):
            whole = self.constant_reader(operand, index)
            return (lambda lanes: whole(lanes).astype(size)) if half else whole
        if kind == isa.RELATIVE_REGISTER:
            return self._relative_reader(operand, index, late)
        number = self._number(operand, index)
        self.reads.append(Touch(bits_of(number, half), half, self.slot + late))
        if number >= isa.A0:
            return lambda lanes: lanes[number].astype(size, copy=False)
        key, shift = home(number, half)
        if number < isa.FIRST_SHARED:
            return (lambda lanes: (lanes[key] >> shift).astype(size)) if half else lambda lanes: lanes[key]
        if self.scalar:
            return lambda lanes: (lanes.scalar[key] >> shift).astype(size) if half else lanes.scalar[key]
        return lambda lanes: lanes.from_waves((lanes.scalar[key] >> shift).astype(size))

    def address_reader(self, number: int) -> Reader:
        """a0.x or a1.x, as signed integers."""
        self.reads.append(Touch(bits_of(number), True, 0))
        return lambda lanes: lanes[number].astype(np.int16).astype(np.int64)

    def constant_reader(self, operand: Operand, index: int = 0) -> Reader:
        """All 32 bits, whatever the operand's size."""
        number = operand.value + index
        if operand.kind == isa.CONSTANT:
            self.constants_read |= 1 << number
            return lambda lanes: lanes.bindings.constants[number : number + 1]
        self.constants_read, self.is_relative = -1, True
        a0, launch = self.address_reader(isa.A0), self.launch

        def read(lanes: Lanes) -> Array:
            places = (lanes.first(a0(lanes)) if self.scalar else a0(lanes)) + number
            pushed = (places >= launch.push_at) & (places < launch.push_at + launch.push_bytes // 4)
            inside = (places >= 0) & (places < 4 * launch.constlen) | pushed
            return np.where(inside, lanes.bindings.constants[places % CONSTANTS], np.uint32(POISON))

        return read

    def _indexed(self, lanes: Lanes, numbers: Array, half: bool) -> list[int]:
        """The registers that exist among those that a relative operand reaches."""
        end = min(isa.REGISTERS, self.launch.registers * (8 if half else 4))
        found = [number for number in np.unique(numbers).tolist() if 0 <= number < end]
        for number in found:
            if bits_of(number, half) & self.unsettled:
                raise SimulationError(f"{register_name(number, half)} is reached before it is ready")
        return found

    def _relative_reader(self, operand: Operand, index: int, late: int) -> Reader:
        a0, half, self.is_relative = self.address_reader(isa.A0), operand.half, True
        if 0 <= operand.value + index < isa.REGISTERS:  # the array's first element stands for it
            self.reads.append(Touch(bits_of(operand.value + index, half), half, self.slot + late))

        def read(lanes: Lanes) -> Array:
            numbers, result = a0(lanes) + operand.value + index, UNWRITTEN
            for number in self._indexed(lanes, numbers, half):
                key, shift = home(number, half)
                result = np.where(numbers == number, lanes[key] >> shift, result)
            return result.astype(np.uint16 if half else np.uint32)

        return read

    def _relative_writer(self, operand: Operand, index: int) -> Writer:
        a0, half, self.is_relative = self.address_reader(isa.A0), operand.half, True
        self.writes.append(Touch(bits_of(operand.value + index, half), half, self.slot))

        def write(lanes: Lanes, value: Array) -> None:
            numbers = a0(lanes) + operand.value + index
            for number in self._indexed(lanes, numbers, half):
                key, shift = home(number, half)
                new = with_half(lanes[key], value, shift) if half else value
                lanes[key] = np.where(numbers == number, new, lanes[key])

        return write

    def _special_writer(self, number: int) -> Writer:
        def write(lanes: Lanes, value: Array) -> None:
            value = lanes.from_waves(value) if self.scalar else value
            lanes[number] = word(value != 0 if number >= isa.P0 else value)

        return write

    def writer(self, operand: Operand, index: int = 0) -> Writer:
        if operand.kind == isa.RELATIVE_REGISTER:
            return self._relative_writer(operand, index)
        if operand.value == isa.NOWHERE:
            return lambda lanes, value: None
        if self.category == 2 and isa.UP0 <= operand.value < isa.P0:
            operand = isa.register(operand.value - isa.UP0 + isa.P0)
        number, half = self._number(operand, index), operand.half
        self.writes.append(Touch(bits_of(number, half), half, self.slot))
        if number >= isa.A0:
            return self._special_writer(number)
        if not self.scalar:
            return lambda lanes, value: lanes.set(number, half, value)
        key, shift = home(number, half)
        return lambda lanes, value: lanes.scalar.__setitem__(
            key, with_half(lanes.scalar[key], value, shift) if half else value
        )

    def run_writer(self, operand: Operand, count: int) -> list[Writer]:
        return [self.writer(operand, index) for index in range(count)]


def poisoning(mask: int) -> Action:
    """Makes these registers as if they had never been written."""
    wholes = [(number, mask >> 2 * number & 3) for number in full_registers(mask)]

    def run(lanes: Lanes) -> None:
        for number, halves in wholes:
            file = lanes.scalar if isa.FIRST_SHARED <= number < isa.SHARED_END else lanes
            is_whole = halves == 3 or number >= isa.A0
            file[number] = UNWRITTEN if is_whole else with_half(file[number], UNWRITTEN, 16 * (halves - 1))

    return run
