"""Finds the first data race of a launch: two accesses to one place, one a write, that nothing orders.

Atomics do not race with each other. Three more cases are let pass, as every order gives the same result:
stores that leave one value, a read beside an atomic that changes nothing, and the read that gives a
compare-and-swap its first guess.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Final, NamedTuple

import numpy as np

from tepui.ir.nodes import Instr
from tepui.ir.ops import memory as ops
from tepui.ir.ops.core import EXTRACT, PHI
from tepui.ir.ops.memory import PAYLOAD
from tepui.ir.ops.op import SPACE_GLOBAL, SPACE_OUTPUT, SPACE_SHARED, SPACE_SSBO, WRITES_MEMORY
from tepui.sim.arrays import Array, Mask
from tepui.sim.checks.order import Order, is_indivisible
from tepui.sim.checks.shadow import LANE_BITS, LANE_MASK, Shadow
from tepui.sim.interp.lanes import Lanes
from tepui.sim.interp.spaces import Memory

READ: Final = "reads"
WRITE: Final = "writes"
UPDATE: Final = "atomically updates"
ATOMIC_READ: Final = "atomically reads"
_CONFLICTS: Final = {
    READ: (WRITE, UPDATE),
    ATOMIC_READ: (WRITE,),
    WRITE: (READ, ATOMIC_READ, UPDATE, WRITE),
    UPDATE: (READ, WRITE),
}
_SWAP: Final = ops.ATOMIC.names.index("cmpxchg")

Contents = Callable[[], tuple[Array, Array]]

# The keys of a workgroup's own memories among the shadows. Those are new in each batch.
_SHARED: Final = 0
_OUTPUTS: Final = -1
_PAYLOAD: Final = -2


class Party(NamedTuple):
    instr: Instr
    kind: str
    lane: int  # numbered over the launch


class Race(NamedTuple):
    first: Party
    second: Party
    memory: Memory
    place: int  # in `memory.data`, or a texel
    waited: bool  # a barrier lies between them, but it does not name this kind of memory


class RaceFinder:
    """For one launch."""

    def __init__(self, effects: list[Instr], subgroup_lanes: int, group_lanes: int) -> None:
        self.order = Order(effects, subgroup_lanes, group_lanes)
        self.race: Race | None = None
        self._sizes = subgroup_lanes, group_lanes
        self._shadows: dict[int, Shadow] = {}  # by `_key`
        self._instrs: list[Instr] = effects[:1]  # by time
        self._batches = 0
        self._guesses = _guesses(effects)

    def begin_batch(self, lanes: int) -> None:
        self.order.begin_batch(lanes)
        for key in (_SHARED, _OUTPUTS, _PAYLOAD):
            self._shadows.pop(key, None)
        self._batches += 1

    def barrier(self, instr: Instr, active: Lanes) -> None:
        time = self._tick(instr)
        if self.order.barrier(instr, active, time) and _SHARED in self._shadows:
            self._shadows[_SHARED].close(time)

    def updated(self, memory: Memory, instr: Instr, active: Lanes, places: Array) -> None:
        """Any atomic update carries releases on, whether or not it changes the value."""
        key = _key(instr, memory) or self._batches
        self.order.atomic(active.index + self.order.batch.start, key, places, True, True)

    def _tick(self, instr: Instr) -> int:
        self._instrs.append(instr)
        return len(self._instrs) - 1

    def access(
        self,
        instr: Instr,
        kind: str,
        memory: Memory,
        active: Lanes,
        places: Array,
        size: int,
        contents: Contents | None = None,
    ) -> None:
        if self.race or self.order.overflowed or not active.count:
            return
        space = SPACE_SSBO if instr.op.space == SPACE_GLOBAL else instr.op.space
        key = _key(instr, memory)
        if key not in self._shadows:
            self._shadows[key] = Shadow(len(memory.data) or memory.size, *self._sizes)
        shadow, time, lanes = self._shadows[key], self._tick(instr), active.index + self.order.batch.start
        if kind in (READ, WRITE) and is_indivisible(instr):
            self.order.atomic(lanes, key or self._batches, places, kind == READ, kind == WRITE)
            kind, contents = ATOMIC_READ if kind == READ else UPDATE, None
        elif instr in self._guesses:
            kind = ATOMIC_READ
        cells, lanes = shadow.cells(places, lanes, size)
        found = self._against_earlier(shadow, kind, space, cells, lanes, contents)
        witnesses = shadow.witnesses(kind)
        witnesses.add(cells, lanes, time)
        if not found and contents and witnesses.settle() and (pair := _disagreeing(cells, contents()[1])):
            found = pair[1], kind, time << LANE_BITS | int(lanes[pair[0]])
        if found:
            at, earlier_kind, mark = found
            first = Party(self._instrs[mark >> LANE_BITS], earlier_kind, mark & LANE_MASK)
            waited = bool(self.order.by_barriers(np.array([mark]), lanes[at : at + 1])[0])
            place = int(cells[at]) * shadow.cell_bytes
            self.race = Race(first, Party(instr, kind, int(lanes[at])), memory, place, waited)

    def _against_earlier(
        self, shadow: Shadow, kind: str, space: int, cells: Array, lanes: Array, contents: Contents | None
    ) -> tuple[int, str, int] | None:
        """A position in `cells`, and the kind and mark of an access that races with this one there."""
        for earlier_kind in _CONFLICTS[kind]:
            witnesses = shadow.kinds.get(earlier_kind)
            if witnesses is None or witnesses.time <= shadow.floor:
                continue
            for marks in witnesses.at(cells):
                suspect = (marks >= shadow.floor + 1 << LANE_BITS) & (marks & LANE_MASK != lanes)
                if contents and earlier_kind == WRITE and suspect.any():
                    suspect &= _changed(len(cells), *contents())
                if suspect.any():
                    at, were_reads = np.flatnonzero(suspect), earlier_kind in (READ, ATOMIC_READ)
                    first = self.order.first_unordered(marks[at], lanes[at], space, were_reads)
                    if first is not None:
                        return int(at[first]), earlier_kind, int(marks[at[first]])
        return None


def _guesses(effects: list[Instr]) -> set[Instr]:
    """The loads whose value a compare-and-swap in a loop expects to find. A stale one only costs a trip."""
    swaps = [each for each in effects if ops.ATOMIC in each.op.fields and each.get(ops.ATOMIC) == _SWAP]
    pending = [(swap, swap.args[-1]) for swap in swaps if swap.block.loop]
    seen: set[Instr] = set()
    found: set[Instr] = set()
    while pending:
        swap, value = pending.pop()
        if value.op is PHI or value.op is EXTRACT:
            pending += [(swap, arg) for arg in value.args if value not in seen]
            seen.add(value)
        elif value.op.space == swap.op.space and not value.has(WRITES_MEMORY):
            found.add(value)
    return found


def _by_cell(count: int, rows: Array) -> Array:
    return np.ascontiguousarray(rows).view(np.uint8).reshape(count, -1)


def _changed(count: int, old: Array, new: Array) -> Mask:
    return np.asarray((_by_cell(count, old) != _by_cell(count, new)).any(axis=1))


def _disagreeing(cells: Array, rows: Array) -> tuple[int, int] | None:
    """Two positions at which one store gives one cell different values."""
    order = np.argsort(cells, kind="stable")
    values = _by_cell(len(cells), rows)[order]
    clashes = np.flatnonzero((np.diff(cells[order]) == 0) & (values[1:] != values[:-1]).any(axis=1))
    return (int(order[clashes[0]]), int(order[clashes[0] + 1])) if len(clashes) else None


def _key(access: Instr, memory: Memory) -> int:
    """Of its shadow."""
    if access.op.space == SPACE_SHARED:
        return _PAYLOAD if access.get(PAYLOAD) else _SHARED
    return _OUTPUTS if access.op.space == SPACE_OUTPUT else id(memory)
