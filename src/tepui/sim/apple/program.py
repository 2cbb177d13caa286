"""One program of a binary: decoded, checked, and made ready to run an instruction at a time."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Final

from tepui.errors import SimulationError, TepuiError
from tepui.sim.apple import alu, fragments, lanes, memory, rules, textures, vertices
from tepui.sim.apple.waves import Waves
from tepui.sim.machine.code import line_finder
from tepui.sim.machine.fault import Fault
from tepui.sim.machine.watch import Site
from tepui.targets.apple import abi
from tepui.targets.apple.abi import Launch
from tepui.targets.apple.isa import instruction as isa
from tepui.targets.apple.isa.decoder import decode
from tepui.targets.apple.isa.instruction import Instruction, bits_of, kind_of, units_of, value_of
from tepui.targets.apple.isa.printer import text_of

_BUILDERS: Final = {
    name: builder
    for part in (alu, lanes, memory, textures, vertices, fragments)
    for name, builder in part.BUILDERS.items()
}
JUMPS: Final = ("jmp_any", "jmp_none")


@dataclass
class Step:
    run: Callable[[Waves], None]
    site: Site
    transfers: bool  # the scheduler must look at it
    accesses_memory: bool
    is_texture: bool


def _performer(instruction: Instruction) -> Callable[[Waves], None]:
    """Waits have no builder: everything arrives at once, and `rules` sees that none is missing."""
    if instruction.name not in _BUILDERS:
        return lambda _: None
    act, dest = _BUILDERS[instruction.name](instruction), instruction.dest
    unit, bits = value_of(dest), bits_of(dest)
    discarded = [item for item in instruction.sources if item & isa.DISCARD]

    def run(waves: Waves) -> None:
        result = act(waves)
        for item in discarded:
            waves.discard(item)
        if isinstance(result, list):
            waves.write_vector(dest, result)
        elif result is not None:
            waves.write(unit, bits, result)

    return run


def _written(instruction: Instruction) -> list[str]:
    dest = instruction.dest
    if instruction.name in lanes.MASK_CHANGES:
        return ["r0", "exec"]
    end = value_of(dest) + units_of(dest) if kind_of(dest) == isa.REGISTER else 0
    return [f"r{number}" for number in range(value_of(dest) // 2, (end + 1) // 2)]


class Program:
    """`kind` is the stage, or `rules.PREAMBLE`. `lines` is as `Simulator` takes it."""

    def __init__(
        self, code: bytes, start: int, end: int, launch: Launch, kind: str, lines: dict[int, int]
    ) -> None:
        try:
            self.code = decode(code, start, end)
        except TepuiError as error:
            raise SimulationError(error.message, place=error.place) from None
        self._line_at = line_finder(lines)
        self.steps: list[Step | None] = [None] * len(self.code)
        self.targets: dict[int, int] = {}  # of jumps, by index
        self.stack_bytes = 0
        self._checking = 0
        try:
            self._check(launch, kind, end)
        except Fault as fault:
            raise self.error(self._checking, str(fault)) from None

    def _check(self, launch: Launch, kind: str, end: int) -> None:
        indices = {instruction.address: n for n, instruction in enumerate(self.code)} | {end: len(self.code)}
        for index, instruction in enumerate(self.code):
            self._checking = index
            rules.check_alone(instruction, launch, kind)
            if instruction.name in JUMPS:
                if (target := instruction.address + instruction.get("offset")) not in indices:
                    raise Fault("no instruction of the program begins where it jumps")
                self.targets[index] = indices[target]
            elif instruction.name == "stack_adjust":
                self.stack_bytes = 4 * max(value_of(instruction.sources[0]) - abi.STACK_MARGIN, 0)
        rules.check_paths(self.code, self.targets, launch, kind, partial(setattr, self, "_checking"))

    def has(self, *names: str) -> bool:
        return any(instruction.name in names for instruction in self.code)

    def error(self, index: int, why: str) -> SimulationError:
        if not self.code:
            return SimulationError(why)
        instruction = self.code[min(index, len(self.code) - 1)]
        return SimulationError(f"at {instruction.address:#x}, `{text_of(instruction)}`: {why}")

    def prepare(self, index: int) -> Step:
        instruction = self.code[index]
        name, address = instruction.name, instruction.address
        line = self._line_at(address)
        transfers = name in (*JUMPS, "stop", "barrier")
        whole_wave = name in lanes.MASK_CHANGES or name not in _BUILDERS
        site = Site(
            address, line, instruction, partial(text_of, instruction), _written(instruction), whole_wave
        )
        is_texture = name in textures.BUILDERS
        step = Step(
            _performer(instruction), site, transfers, is_texture or name in memory.BUILDERS, is_texture
        )
        self.steps[index] = step
        return step
