"""A load, store or atomic that many lanes make at once, by address or in their private windows."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from tepui.sim.arrays import Array, Bytes, Mask
from tepui.sim.machine.memory import Window, in_lane_order, load_bytewise
from tepui.sim.machine.probe import Probe
from tepui.sim.machine.regions import Regions
from tepui.sim.machine.watch import Kind
from tepui.sim.memory import AddressSpace


def stray_text(kind: Kind, size: int, place: str) -> str:
    return f"{kind} of {size} bytes at {place}"


class MemoryAccess:
    """`size` bytes for each lane. What strays is given to `report`: it reads zero, and is not written."""

    memory: AddressSpace | Window
    places: Array  # in `memory`. Lanes that meet have the same
    _describe: Callable[[int], str]

    def __init__(self, kind: Kind, size: int, report: Callable[[str], None] | None) -> None:
        self.kind, self.size, self._report = kind, size, report

    def by_address(self, space: AddressSpace, regions: Regions, addresses: Array) -> None:
        self.memory, self._describe = space, regions.describe
        self._given = self.places = addresses

    def in_window(self, window: Window, owners: Array, offsets: Array) -> None:
        self.memory, self._describe = window, window.describe
        inside = (offsets >= 0) & (offsets <= window.size - self.size)
        self._given, self.places = offsets, np.where(inside, owners * window.size + offsets, -1)

    def tell(self, probe: Probe, lanes: Array) -> None:
        probe.reached(self.kind, self.memory, lanes, np.broadcast_to(self.places, lanes.shape), self.size)

    def load(self) -> Bytes:
        rows, inside = self.memory.load(self.places, self.size)
        if not inside.all():
            self._strayed(inside)
            if not isinstance(self.memory, Window):
                rows[~inside] = load_bytewise(self.memory, self.places[~inside], self.size)
        return rows

    def store(self, rows: Bytes) -> None:
        inside = self.memory.store(self.places, rows)
        if not inside.all():
            self._strayed(inside)

    def update(self, operands: Iterable[Sequence[Any]], apply: Callable[..., int]) -> list[int]:
        """An atomic on 32 bits. Returns what each lane found."""
        before = self.load().view(np.uint32)[:, 0].tolist()
        found, left = in_lane_order(self.places, before, operands, apply)
        self.store(np.array(left, np.uint32).view(np.uint8).reshape(-1, 4))
        return found

    def _strayed(self, inside: Mask) -> None:
        if self._report is not None:
            first = int(np.broadcast_to(self._given, inside.shape)[~inside][0])
            self._report(stray_text(self.kind, self.size, self._describe(first)))
