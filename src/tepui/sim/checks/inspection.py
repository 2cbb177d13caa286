"""One run of the interpreter in search of races, divergent barriers, and results that are undefined.

Reading what was never written is no bug in itself: a tile's unused edge is often loaded and then ignored.
So such a read, or a derivative in a broken quad, is only a *source* of poison. It is a bug when poison
reaches a buffer, an image, an output, an address or a branch.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection
from typing import Final

import numpy as np

from tepui.ir import interface
from tepui.ir.nodes import Instr
from tepui.ir.ops import memory as ops
from tepui.ir.ops import stage
from tepui.ir.ops.core import COMPONENT, UNDEF
from tepui.ir.ops.op import SPACE_IMAGE, SPACE_LOCAL, SPACE_OUTPUT, SPACE_SHARED, TEXTURE
from tepui.ir.ops.primitives import STORE_PATCH_OUTPUT
from tepui.ir.texture_operands import texture_operands
from tepui.ir.varyings import data_of
from tepui.sim.arrays import Array, Mask
from tepui.sim.checks import naming
from tepui.sim.checks.races import ATOMIC_READ, READ, UPDATE, WRITE, Contents, Race, RaceFinder
from tepui.sim.executable import Bug
from tepui.sim.interp.alu import UNSIGNED
from tepui.sim.interp.lanes import Lanes
from tepui.sim.interp.launch import EVERYWHERE, Launch, Poison, either
from tepui.sim.interp.program import Program
from tepui.sim.interp.spaces import Memory, stride_of
from tepui.sim.interp.subgroup import any_of
from tepui.sim.memory import windows

# What each byte of shared memory or a local array holds. Fresh memory is zero: never written.
_DEFINED: Final = 0xFF
_POISONED: Final = 0x01
_ALPHA: Final = 3
_IN_GROUPS: Final = (*interface.WORKGROUP_STAGES, interface.TESS_CONTROL)


class Inspection:
    """An `Inspector` for one launch. If `only` is given, no other instruction, by id, is a source."""

    def __init__(
        self, program: Program, only: Collection[int] | None = None, finds_races: bool = True
    ) -> None:
        self._program, self._only = program, only
        self._finds_races = finds_races and only is None
        self.bugs: list[Bug] = []  # but for the race and the undefined result
        self.race: Bug | None = None
        self.finished = True
        self.result = ""  # the first that poison reached
        self.sources: dict[int, Bug] = {}  # by id; each message continues "...depends on"
        self._races: RaceFinder | None = None
        self._launch: Launch
        self._states: dict[int, Array] = {}  # by the id of a private memory
        self._spotless: set[int] = set()  # those that are known to be defined throughout
        self._loads: Counter[int] = Counter()
        self._unanimous: dict[Instr, bool] = {}  # of stores to a patch's own outputs, whenever they ran

    def begin_batch(self, launch: Launch) -> None:
        self._launch, self._states, self._spotless = launch, {}, set()
        self._loads.clear()
        if self._races is None:
            layout = launch.layout
            self._races = RaceFinder(self._program.effects, layout.wave_size, layout.lanes_per_group)
        self._races.begin_batch(launch.size)
        for number, literal in self._program.literals.items():
            if literal.op is UNDEF and self._is_source(literal):
                self.sources[number] = Bug("unwritten", "a variable that was never written")
                launch.poison[number] = EVERYWHERE

    def _is_source(self, instr: Instr) -> bool:
        return not self.result and (self._only is None or instr.id in self._only)

    def _line(self, position: int) -> str:
        return naming.line(self._launch.shader, position)

    def _who(self, lanes: Mask) -> str:
        assert self._races
        return naming.invocation(self._launch, self._races.order.batch.start + int(lanes.argmax()))

    def _note(self, bug: Bug) -> None:
        if all(bug.kind != known.kind for known in self.bugs):
            self.bugs.append(bug)

    # Memory

    def load(self, instr: Instr, memory: Memory, lanes: Lanes, places: Array, size: int) -> Poison:
        self._access(instr, READ, memory, lanes, places, size)
        return None if memory.starts is None else self._held(instr, memory, lanes, places, size)

    def store(
        self, instr: Instr, memory: Memory, lanes: Lanes, places: Array, size: int, contents: Contents
    ) -> None:
        if instr.op is STORE_PATCH_OUTPUT:
            unanimous = self._unanimous.get(instr, True) and self._is_unanimous(lanes, places, contents()[1])
            self._unanimous[instr] = unanimous
        self._access(instr, WRITE, memory, lanes, places, size, contents)
        data = self._data(instr, memory)
        if memory.starts is None:
            self._leaves(instr, memory, lanes, places, self._launch.poison_of(data))
            return
        if id(memory) not in self._spotless:
            whole = UNSIGNED[8 * min(size & -size, 8)]
            windows(self._state(memory), size // whole.itemsize, whole)[places] = np.iinfo(whole).max
        part = size // len(data)
        for component, value in enumerate(data):
            self._poison(memory, lanes, places + component * part, part, self._launch.poison.get(value.id))

    def atomic(
        self, instr: Instr, memory: Memory, lanes: Lanes, places: Array, size: int, changed: Mask
    ) -> Poison:
        if self._races:
            self._races.updated(memory, instr, lanes, places)
        for kind, those in ((UPDATE, changed), (ATOMIC_READ, ~changed)):
            if those.any():
                mask = np.zeros_like(lanes.mask)
                mask[lanes.index[those]] = True
                self._access(instr, kind, memory, self._launch.lanes(mask), places[those], size)
        given = self._launch.poison_of(self._data(instr, memory))
        if memory.starts is None:
            self._leaves(instr, memory, lanes, places, given)
            return None
        found = self._held(instr, memory, lanes, places, size)
        if ops.ATOMIC.names[instr.get(ops.ATOMIC)] == "xchg":
            windows(self._state(memory), size)[places] = _DEFINED
        self._poison(memory, lanes, places, size, given)
        return None if found is None else found[0]

    def _data(self, instr: Instr, memory: Memory) -> list[Instr]:
        if instr.op.space == SPACE_OUTPUT:
            return data_of(instr)
        if instr.op.space != SPACE_IMAGE:
            return instr.args[instr.op.data_operand :]
        assert memory.slot
        return texture_operands(instr).data[: len(self._launch.resources.image(memory.slot).format.bits)]

    def _access(
        self,
        instr: Instr,
        kind: str,
        memory: Memory,
        lanes: Lanes,
        places: Array,
        size: int,
        contents: Contents | None = None,
    ) -> None:
        launch, races = self._launch, self._races
        if instr.op.space == SPACE_LOCAL or races is None or races.race or not self._finds_races:
            return
        if kind == READ and launch.helpers.any():  # they stand in for pixels that do not exist
            places, lanes = places[~launch.helpers[lanes.index]], launch.lanes(lanes.mask & ~launch.helpers)
        races.access(instr, kind, memory, lanes, places, size, contents)
        if (
            races.race
            and self._unanimous.get(races.race.first.instr)
            and self._unanimous.get(instr, kind == READ)
        ):
            races.race = None  # whichever invocation's store comes last, the value is the same
        if races.race:
            self.race = self._described(races.race)

    def _is_unanimous(self, lanes: Lanes, places: Array, rows: Array) -> bool:
        """Whether in each patch all invocations, or none, store one value to one place."""
        layout = self._launch.layout
        if (any_of(lanes.mask, layout.lanes_per_group) & layout.used & ~lanes.mask).any():
            return False
        by_patch = (each.reshape(-1, layout.group_size, each[0].size) for each in (places, rows))
        return all((each == each[:, :1]).all() for each in by_patch)

    def _described(self, race: Race) -> Bug:
        launch, first, second = self._launch, race.first, race.second
        one, other = (
            f"{naming.invocation(launch, party.lane)} {party.kind} it at {self._line(party.instr.line)}"
            for party in (first, second)
        )
        group = launch.layout.lanes_per_group
        together = launch.shader.interface.stage in _IN_GROUPS and first.lane // group == second.lane // group
        if race.waited:
            names = {SPACE_SHARED: "Shared", SPACE_IMAGE: "Image"}
            fence = f"memoryBarrier{names.get(second.instr.op.space, 'Buffer')}()"
            why = f"the barrier between them does not order this memory: put {fence} before it"
            why += (
                f" (in HLSL, {'Group' if second.instr.op.space == SPACE_SHARED else 'Device'}MemoryBarrier())"
            )
        else:
            why = "no barrier lies between them" if together else "nothing orders them"
        what = naming.variable(launch, second.instr, race.memory, race.place)
        inherent = together and _has_fixed_address(first.instr) and _has_fixed_address(second.instr)
        return Bug("race", f"data race on {what}: {one}, {other}, and {why}", inherent=inherent)

    def _state(self, memory: Memory) -> Array:
        if id(memory) not in self._states:
            self._states[id(memory)] = np.zeros(len(memory.data), np.uint8)
        return self._states[id(memory)]

    def _is_spotless(self, memory: Memory) -> bool:
        """Looking at all of it is dear, so that is done ever more seldom: at loads 1, 2, 4 and so on."""
        key = id(memory)
        if key not in self._spotless:
            self._loads[key] += 1
            if self._loads[key].bit_count() == 1:
                by_owner = self._state(memory).reshape(-1, stride_of(memory.size))[:, : memory.size]
                if by_owner[0].min() == _DEFINED and by_owner.min() == _DEFINED:
                    self._spotless.add(key)
        return key in self._spotless

    def _held(self, instr: Instr, memory: Memory, lanes: Lanes, places: Array, size: int) -> Poison:
        """The poison of what these lanes load from private memory, with a row for each component."""
        if self.result or self._is_spotless(memory):
            return None
        dtype = UNSIGNED[instr.bits]
        states = windows(self._state(memory), size // dtype.itemsize, dtype)[places]
        if states.min() == np.iinfo(dtype).max:
            return None
        by_byte = states.view(np.uint8).reshape(*states.shape, -1)
        spoilt, unwritten = (by_byte == _POISONED).any(axis=2), (by_byte == 0).any(axis=2)
        if self._is_source(instr) and unwritten.any():
            spoilt |= unwritten
            if instr.id not in self.sources:
                place = int(places[unwritten.any(axis=1).argmax()])
                what = naming.variable(self._launch, instr, memory, place, indexed=False)
                source = f"memory that was never written: {what}, read at {self._line(instr.line)}"
                self.sources[instr.id] = Bug("unwritten", source)
        poison = np.zeros((spoilt.shape[1], self._launch.size), np.bool_)
        poison[:, lanes.index] = spoilt.T
        return poison

    def _poison(self, memory: Memory, lanes: Lanes, places: Array, size: int, poison: Poison) -> None:
        if poison is not None and (chosen := lanes.pick(poison)).any():
            windows(self._state(memory), size)[places[chosen]] = _POISONED
            self._spotless.discard(id(memory))

    # Where poison must not go

    def _leaves(self, instr: Instr, memory: Memory, lanes: Lanes, places: Array, poison: Poison) -> None:
        if poison is not None and not self.result and (spoilt := poison & lanes.mask).any():
            place = int(places[lanes.pick(spoilt).argmax()])
            what = naming.variable(self._launch, instr, memory, place)
            self.undefined(spoilt, f"the value stored in {what}", instr.line)

    def undefined(self, lanes: Mask, what: str, position: int) -> None:
        lanes = lanes & ~self._launch.helpers
        if not self.result and lanes.any():
            where = f" at {self._line(position)}" if position else ""
            self.result = f"for {self._who(lanes)}, {what}{where}"

    def require_written(self, memory: Memory | None, places: Array, what: Callable[[int], str]) -> None:
        states = np.zeros(places.shape, np.uint8) if memory is None else self._state(memory)[places]
        if (unwritten := (states == 0).any(axis=1)).any():
            self._note(Bug("unwritten", f"{what(int(unwritten.argmax()))} is never written"))
        elif not self.result and (spoilt := (states == _POISONED).any(axis=1)).any():
            self.result = what(int(spoilt.argmax()))

    def end_batch(self) -> None:
        """A varying is left alone, as the next stage may never read it. So is an alpha that is never set."""
        launch = self._launch
        if self._races and self._races.order.overflowed:
            self.finished = False
        alive = launch.layout.used & ~launch.killed
        for instr in self._program.effects if launch.poison else ():
            if instr.op is not stage.STORE_OUTPUT or launch.shader.interface.stage == interface.GEOMETRY:
                continue
            location = instr.get(stage.LOCATION)
            if launch.shader.interface.stage == interface.FRAGMENT or location == interface.POSITION:
                parts = enumerate(instr.args, instr.get(COMPONENT))
                poison = either(
                    *[launch.poison.get(arg.id) for at, arg in parts if (at, arg.op) != (_ALPHA, UNDEF)]
                )
                if poison is not None:
                    self.undefined(poison & alive, naming.output(launch.shader, location), 0)

    # What needs all of a workgroup or quad

    def barrier(self, instr: Instr) -> None:
        launch, layout = self._launch, self._launch.layout
        assert self._races
        self._races.barrier(instr, launch.active)
        if instr.get(ops.EXECUTION_SCOPE) < ops.SCOPE_WORKGROUP:
            return
        if launch.active.count < len(layout.groups) * layout.group_size:
            expected = any_of(launch.active.mask, layout.lanes_per_group) & layout.used
            if (absent := expected & ~launch.active.mask).any():
                present = launch.active.mask & any_of(absent, layout.lanes_per_group)
                who = f"{self._who(present)} reaches it, and {self._who(absent)} does not"
                self._note(
                    Bug(
                        "barrier",
                        f"the barrier at {self._line(instr.line)} is in divergent control flow: {who}",
                    )
                )

    def derivative(self, instr: Instr, matters: bool) -> Poison:
        launch = self._launch
        broken = any_of(~launch.active.mask, 4) & launch.active.mask
        if not self._is_source(instr) or not (broken & ~launch.helpers).any():
            return None
        what = "a texture's implicit derivatives" if instr.has(TEXTURE) else "a derivative"
        source = f"{what} in divergent control flow at {self._line(instr.line)}"
        if matters:
            self.sources[instr.id] = Bug("derivative", source)
            return broken
        who = self._who(broken & ~launch.helpers)
        self._note(Bug("derivative", f"{who} takes {source}: with mipmaps the result is undefined", True))
        return None


def _has_fixed_address(access: Instr) -> bool:
    """Whether it comes from constants and the invocation's ids alone."""
    if access.op.offset_operand >= 0:
        pending = access.args[: access.op.offset_operand + 1]
    elif access.op.space == SPACE_OUTPUT:
        pending = access.args[: access.op.arity]
    else:
        pending = list(texture_operands(access).coordinates)
    seen: set[int] = set()
    while pending:
        value = pending.pop()
        if value.op.space or value.has(TEXTURE) or stage.LOCATION in value.op.fields:
            return False
        if value.id not in seen:
            seen.add(value.id)
            pending += value.args
    return True
