"""The rules that no value bears on. They are checked along every path, before anything runs."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final, NamedTuple

from tepui.ir import interface as io
from tepui.sim.apple import fragments, vertices
from tepui.sim.apple.lanes import MASK_CHANGES
from tepui.sim.machine.code import Paths
from tepui.sim.machine.fault import Fault
from tepui.targets.apple import abi
from tepui.targets.apple.abi import Launch
from tepui.targets.apple.isa import instruction as isa
from tepui.targets.apple.isa.instruction import Instruction, Operand, kind_of, units_of, value_of
from tepui.targets.apple.isa.printer import unit_text
from tepui.targets.apple.isa.table import OPERATIONS

PREAMBLE: Final = "preamble"
# The only kind of program that may have each of these.
_ONLY_IN: Final = {
    **dict.fromkeys(("uniform_store", "load_texture", "load_sampler"), PREAMBLE),
    **dict.fromkeys(("lload", "lstore", "latomic", "barrier"), io.COMPUTE),
    **dict.fromkeys(vertices.BUILDERS, io.VERTEX),
    **dict.fromkeys((*fragments.BUILDERS, "pixwait", "pixrel"), io.FRAGMENT),
}
_STATES: Final = {isa.TEXTURE_STATE: abi.TEXTURE_STATES, isa.SAMPLER_STATE: abi.SAMPLER_STATES}
_PIXEL_WAITS: Final = {
    "sample_mask": abi.BEFORE_TEST,
    "zs_emit": abi.BEFORE_TEST,
    "st_tile": abi.BEFORE_TILE_STORE,
    "ld_tile": abi.BEFORE_TILE_LOAD,
}
# Bits of `_Flow.done`, above those of `pixwait`.
_NESTING_SET: Final = 1 << 10
_STACK_SET: Final = 1 << 11


def _units(item: Operand, kind: int = isa.REGISTER) -> int:
    """A bit for each 16-bit unit that it covers."""
    return (1 << units_of(item)) - 1 << value_of(item) if kind_of(item) == kind else 0


def check_alone(instruction: Instruction, launch: Launch, kind: str) -> None:
    """`kind` is the stage, or PREAMBLE."""
    if _ONLY_IN.get(instruction.name, kind) != kind:
        where = _ONLY_IN[instruction.name]
        raise Fault(f"only a {where}{'' if where == PREAMBLE else ' shader'} may do this")
    registers = launch.preamble_registers if kind == PREAMBLE else launch.registers
    if instruction.name in MASK_CHANGES and not registers:
        raise Fault("the program has no register for r0l")
    for item in (instruction.dest, *instruction.sources):
        end = value_of(item) + units_of(item)
        if kind_of(item) == isa.REGISTER and end > registers:
            raise Fault(f"the program has only {registers} 16-bit registers")
        if kind_of(item) == isa.UNIFORM and end > launch.uniform_count:
            raise Fault(f"the program has only {launch.uniform_count} 16-bit uniforms")
        if end > _STATES.get(kind_of(item), end):
            raise Fault(f"there are only {_STATES[kind_of(item)]} such state registers")
    if instruction.name == "load_sampler" and not value_of(instruction.dest):
        raise Fault("ss0 is the fixed sampler for texel fetches")
    if instruction.name == "stack_adjust":
        (words,) = instruction.sources
        if kind_of(words) != isa.IMMEDIATE or value_of(words) % 4:
            raise Fault("the stack's size must be a constant multiple of 4 words")
        if kind != PREAMBLE and 4 * value_of(words) < launch.scratch_bytes:
            raise Fault(f"that is less than the {launch.scratch_bytes} bytes of scratch memory")


class _Flow(NamedTuple):
    """What holds before an instruction, on some path (the first three) or on every path (the last)."""

    pending: tuple[int, int]  # for each wait group, the registers that it will yet write
    depths: tuple[int, int]  # and its operations
    stored: int  # the uniforms that a preamble has stored
    done: int

    def joined(self, other: _Flow) -> _Flow:
        pending = self.pending[0] | other.pending[0], self.pending[1] | other.pending[1]
        depths = max(self.depths[0], other.depths[0]), max(self.depths[1], other.depths[1])
        return _Flow(pending, depths, self.stored | other.stored, self.done & other.done)


def _with(pair: tuple[int, int], group: int, value: int) -> tuple[int, int]:
    return (pair[0], value) if group else (value, pair[1])


def _require_arrived(flow: _Flow, touched: int) -> None:
    for group, pending in zip("ab", flow.pending, strict=True):
        if early := pending & touched:
            unit = (early & -early).bit_length() - 1
            raise Fault(
                f"{unit_text(unit, 16)} is the result of an operation in group {group}, not yet awaited"
            )


def _after(instruction: Instruction, flow: _Flow) -> _Flow:
    name, written = instruction.name, _units(instruction.dest)
    pending, depths, stored, done = flow
    touched = written | (name in MASK_CHANGES)
    for item in instruction.sources:
        touched |= _units(item)
        if stored & _units(item, isa.UNIFORM):
            raise Fault("a preamble is not known to see the uniforms that it has stored")
    _require_arrived(flow, touched)

    group = instruction.get("group")
    if name == "wait":
        pending, depths = _with(pending, group, 0), _with(depths, group, 0)
    elif OPERATIONS[name].is_asynchronous:
        if depths[group] == abi.GROUP_DEPTH:
            raise Fault(f"group {'ab'[group]} already has {abi.GROUP_DEPTH} operations outstanding")
        pending, depths = (
            _with(pending, group, pending[group] | written),
            _with(depths, group, depths[group] + 1),
        )
    elif name in ("barrier", "memory_barrier") and any(depths):
        raise Fault("both groups must be awaited before a barrier")

    if name in MASK_CHANGES and not done & _NESTING_SET:
        raise Fault("the program has not set r0l")
    if name in ("stack_load", "stack_store") and not done & _STACK_SET:
        raise Fault("no stack_adjust comes before it")
    only_kills = name == "sample_mask" and instruction.sources[1] == isa.ZERO
    if _PIXEL_WAITS.get(name, 0) & ~done and not only_kills:
        raise Fault(f"no pixwait {_PIXEL_WAITS[name]} comes before it")
    done |= _NESTING_SET * (written & 1) | _STACK_SET * (name == "stack_adjust")
    done |= instruction.get("events") if name == "pixwait" else 0
    return _Flow(pending, depths, stored | _units(instruction.dest, isa.UNIFORM), done)


def _for_epilog(launch: Launch) -> int:
    """The registers that the main program leaves for it."""
    left = _units(isa.register(abi.DEPTH)) * launch.writes_depth | launch.writes_stencil << abi.STENCIL
    for colour in launch.colours:
        left |= _units(isa.register(abi.FIRST_COLOUR + 8 * colour.location, colour.bits, 4))
    return left


def check_paths(
    code: list[Instruction], targets: dict[int, int], launch: Launch, kind: str, visit: Callable[[int], None]
) -> None:
    """`targets` gives where each jump goes. `visit` is told each index before a fault can be found there."""
    leaders = {0, len(code), *targets.values()}
    start = _Flow((0, 0), (0, 0), 0, _NESTING_SET * (kind == io.FRAGMENT and launch.per_sample))
    paths = Paths(start, _Flow.joined)
    for index, flow in paths:
        if index == len(code):
            visit(index - 1)
            if kind != io.FRAGMENT or launch.epilog_bytes:
                raise Fault("the program runs on past its end")
            _require_arrived(flow, _for_epilog(launch))
            continue
        while code[index].name != "stop":
            visit(index)
            if code[index].name == "trap":
                raise Fault("the program runs on past its end")
            flow = _after(code[index], flow)
            if index in targets:
                paths.reach(targets[index], flow)
            index += 1
            if index in leaders:
                paths.reach(index, flow)
                break
