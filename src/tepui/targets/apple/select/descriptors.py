"""Reads the root table and descriptors. What is the same for a whole launch is read in the preamble."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final, final

from tepui.backend.mir import MachineInstr
from tepui.ir.nodes import Instr
from tepui.targets.apple import abi
from tepui.targets.apple.isa.instruction import (
    NONE,
    SAMPLER_STATE,
    TEXTURE_STATE,
    UNIFORM,
    Operand,
    immediate,
    kind_of,
    operand,
    uniform,
    value_of,
)
from tepui.targets.apple.isa.names import FORMATS
from tepui.targets.apple.machine import constant, register_bits
from tepui.targets.apple.select.context import Selection
from tepui.targets.apple.select.emitter import Emitter, operation_of, results_of
from tepui.targets.apple.select.integers import add, field
from tepui.targets.apple.timing import TABLE

LOAD_LATENCY: Final[int] = int(TABLE["load latency"])
LARGEST_INDEX: Final = 0x7FFF  # of an immediate
ELEMENT_FORMATS: Final = {8: FORMATS["i8"], 16: FORMATS["i16"], 32: FORMATS["i32"]}


def base_of(e: Emitter, words: list[Operand]) -> Operand:
    """An address as the base of an access."""
    low, first = words[0], value_of(words[0])
    if kind_of(low) == UNIFORM and words[1] == uniform(first + 2) and first + 4 <= abi.BASE_UNIFORMS:
        return uniform(first, 64)
    return e.vector(words, 64)


def fixed_index(e: Emitter, elements: int) -> Operand:
    return immediate(elements) if elements <= LARGEST_INDEX else e.in_register(constant(elements))


def load(
    e: Emitter, base: Operand, index: Operand, bits: int, mask: int, more: dict[str, int]
) -> MachineInstr:
    modifiers = {"format": ELEMENT_FORMATS[bits], "mask": mask} | more
    instr = e.emit("load", [base, index], modifiers, register_bits(bits), mask.bit_count())
    instr.latency = LOAD_LATENCY
    return instr


def load_fixed(e: Emitter, base: Operand, byte: int, bits: int, count: int = 1) -> list[Operand]:
    return results_of(load(e, base, fixed_index(e, 8 * byte // bits), bits, (1 << count) - 1, {}))


def from_root(s: Selection, byte: int, bits: int) -> Operand:
    root = s.layout.driver_uniform("root", 64)
    return s.once(f"root {byte}", register_bits(bits) // 16, lambda at: load_fixed(at.e, root, byte, bits))[0]


@final
class Place:
    """One descriptor of a binding. Its methods take the program to read it in, which may be the preamble."""

    def __init__(self, s: Selection, binding: int, index: Instr) -> None:
        descriptor = s.launch.descriptors[binding]
        self.set = descriptor.set
        self.stride = descriptor.stride
        # Any index into an array of one is 0.
        self.is_fixed = index.is_floating() or descriptor.count == 1
        element = min(index.imm, descriptor.count - 1) if index.is_const() else 0
        self.byte = descriptor.offset + element * descriptor.stride
        self.index = NONE if self.is_fixed else s.v.unsigned(index)
        self.heap = s.layout.driver_uniform(f"set{descriptor.set}", 64)
        self.key = f"{self.set} {self.byte} {self.index}"

    def derived(
        self, s: Selection, name: str, units: int, make: Callable[[Selection], list[Operand]]
    ) -> list[Operand]:
        """Something that depends on the descriptor alone."""
        key = f"{name} {self.key}"
        return s.once(key, units, make) if self.is_fixed else s.cached(key, make)

    def read(self, s: Selection, byte: int, bits: int, count: int = 1) -> list[Operand]:
        return self.derived(
            s, f"{bits}x{count} at {byte}", bits * count // 16, lambda at: self._load(at, byte, bits, count)
        )

    def _load(self, s: Selection, byte: int, bits: int, count: int) -> list[Operand]:
        if self.is_fixed:
            return load_fixed(s.e, self.heap, self.byte + byte, bits, count)
        size = bits // 8
        index = s.e.op(
            "imadd", 32, [self.index, constant(self.stride // size), constant((self.byte + byte) // size)]
        )
        return results_of(load(s.e, self.heap, index, bits, (1 << count) - 1, {}))

    def field(self, s: Selection, place: tuple[int, int], start: int = 0) -> Operand:
        """The low 32 bits of a field of the structure at byte `start`."""
        word, first, width = place[0] // 32, place[0] % 32, min(place[1], 32)
        low = self.read(s, start + 4 * word, 32)[0]
        if first + width <= 32:
            return low if width == 32 else field(s.e, low, first, width)
        high = self.read(s, start + 4 * word + 4, 32)[0]
        return s.e.op("extr", 32, [low, high, constant(first)], {"width": width % 32})

    def texture(self, s: Selection, start: int) -> list[Operand]:
        """The two sources that name the texture at byte `start`: a state register while there are any."""
        number = self._state(s, start, TEXTURE_STATE)
        if number >= 0:
            return [NONE, operand(TEXTURE_STATE, number)]
        if self.is_fixed:
            return [self.heap, s.e.in_register(constant(self.byte + start))]
        offset = s.cached(f"offset {start} {self.key}", lambda at: [self._offset(at, start)])
        return [self.heap, offset[0]]

    def _offset(self, s: Selection, start: int) -> Operand:
        return s.e.op("imadd", 32, [self.index, constant(self.stride), constant(self.byte + start)])

    def sampler(self, s: Selection) -> Operand:
        number = self._state(s, abi.SAMPLER_OFFSET, SAMPLER_STATE)
        if number >= 0:
            return operand(SAMPLER_STATE, number)
        return s.e.in_register(self.read(s, abi.SAMPLER_INDEX, 16)[0])

    def _state(self, s: Selection, start: int, kind: int) -> int:
        is_texture, key = kind == TEXTURE_STATE, (self.set, self.byte + start)
        taken = s.layout.textures if is_texture else s.layout.samplers
        if not self.is_fixed or s.preamble is None:
            return -1
        if key not in taken:
            number = len(taken) + int(not is_texture)
            if number >= (abi.TEXTURE_STATES if is_texture else abi.SAMPLER_STATES):
                return -1
            taken[key], s.preamble.e.line = number, s.e.line
            name = "load_texture" if is_texture else "load_sampler"
            instr = s.preamble.e.effect(name, [self.heap, immediate(key[1])])
            operation_of(instr).dest = operand(kind, number)
        return taken[key]


def size_from(s: Selection, place: Place, less_one: tuple[int, int], start: int = 0) -> Operand:
    return add(s.e, place.field(s, less_one, start), constant(1))
