"""What a launch of a tessellation or geometry shader puts out.

A patch of a control shader is a workgroup, and its outputs are memory that the workgroup shares. The lanes of
an evaluation shader are its points; those of a geometry shader count instances fastest.
"""

from __future__ import annotations

import itertools
from typing import Final

import numpy as np

from tepui import limits
from tepui.ir import interface as io
from tepui.ir.ops.stage import LOCATION
from tepui.sim.arrays import Array, Floats, Mask, Words
from tepui.sim.interp.alu import UNSIGNED
from tepui.sim.interp.spaces import Memory, Spaces, stride_of
from tepui.sim.machine.launch import Layout
from tepui.sim.primitives import PrimitiveBatch, PrimitiveResult, invocations_each, location_name
from tepui.sim.varyings import clamped_rate

# Where either is past what a device can have, both are undefined.
DESTINATIONS: Final = {io.LAYER: 2048, io.VIEWPORT_INDEX: limits.VIEWPORTS}

_Outputs = dict[tuple[int, int], tuple[Array, Mask | None]]  # as `Launch` has them
_Stored = dict[int, tuple[Words, Mask]]  # by location: rows of four words, and their poison


class OutputLayout:
    """Where a workgroup's outputs lie: each location has a slot for each row, or one if it is the patch's.

    A slot has four words. Where any output has 16 bits, four halves follow them.
    """

    def __init__(self, outputs: list[io.Varying], rows: int) -> None:
        self.outputs, self.rows = outputs, rows
        self.slot_bytes = 24 if any(each.bits == 16 for each in outputs) else 16
        self.starts = np.full(2 * (LOCATION.mask + 1), -1)  # by location
        self.size = 0
        for location in sorted({each.location for each in outputs}):
            self.starts[location] = self.size
            self.size += self.rows_of(location) * self.slot_bytes

    def rows_of(self, location: int) -> int:
        return 1 if io.is_per_patch(location) else self.rows

    def memory(self, spaces: Spaces) -> Memory:
        return spaces.private("the outputs", self.size, True)

    def location_at(self, place: int) -> int:
        offset = place % stride_of(self.size)
        return int(np.flatnonzero((self.starts >= 0) & (self.starts <= offset))[-1])

    def read(self, held: Memory) -> _Stored:
        """With a row for each workgroup and vertex."""
        stored: _Stored = {}
        poison = np.zeros(len(held.data), np.bool_) if held.poison is None else held.poison
        for each in self.outputs:
            size, rows = each.bits // 8, self.rows_of(each.location)
            start, first = self.starts[each.location], 16 * (size == 2) + each.component * size
            values, marks = (
                array.reshape(-1, self.size)[:, start : start + rows * self.slot_bytes]
                .reshape(-1, self.slot_bytes)[:, first : first + each.count * size]
                .copy()
                .view(UNSIGNED[each.bits])
                for array in (held.data, poison)
            )
            words, spoilt = stored.setdefault(each.location, _nothing(len(values)))
            words[:, each.component : each.component + each.count] = values
            spoilt[:, each.component : each.component + each.count] = marks != 0
        return stored


def _nothing(rows: int) -> tuple[Words, Mask]:
    return np.zeros((rows, 4), np.uint32), np.ones((rows, 4), np.bool_)


class PrimitiveWork:
    """One launch of a batch, and what it has put out so far."""

    def __init__(self, interface: io.Interface, batch: PrimitiveBatch) -> None:
        self.interface, self.batch = interface, batch
        self.layout = OutputLayout(interface.outputs, interface.output_vertices)
        self.each, self.count = invocations_each(interface), batch.invocations(interface)
        self._parts: list[_Stored] = []
        self._emitters: list[Array] = []  # for each emit: its lanes, and each vertex's place in its strip
        self._places: list[Array] = []
        self._emitted, self._strip = np.zeros((2, self.count), np.int64)

    def primitive(self, layout: Layout) -> Array:
        """Each lane's row in the batch."""
        invocation = np.maximum(layout.invocation, 0)
        return (
            self.batch.rows[invocation]
            if self.interface.stage == io.TESS_EVALUATION
            else invocation // self.each
        )

    def coordinates(self) -> Floats:
        """All three, of each point."""
        u, v = self.batch.coordinates.T
        return np.column_stack([u, v, 1 - (u + v) if self.interface.domain == "triangles" else 0 * u])

    def describe(self, invocation: int) -> str:
        if self.interface.stage == io.TESS_EVALUATION:
            (u, v), row = self.batch.coordinates[invocation], self.batch.rows[invocation]
            return f"point ({u:g}, {v:g}) of patch {self.batch.primitive_id[row]}"
        row, number = divmod(invocation, self.each)
        whole = "primitive" if self.interface.stage == io.GEOMETRY else "patch"
        return f"invocation {number} of {whole} {self.batch.primitive_id[row]}"

    def with_room(self, lanes: Array) -> Array:
        """Those that may still emit."""
        return np.asarray(lanes[self._emitted[lanes] < self.interface.output_vertices])

    def emit(self, lanes: Array, outputs: _Outputs, lost: Mask) -> None:
        self._emitters.append(lanes)
        self._places.append(self._strip[lanes])
        self._emitted[lanes] += 1
        self._strip[lanes] += 1
        self._take(lanes, outputs, lost)

    def end_primitive(self, lanes: Array) -> None:
        self._strip[lanes] = 0

    def _take(self, lanes: Array, outputs: _Outputs, lost: Mask) -> None:
        stored = {each.location: _nothing(len(lanes)) for each in self.interface.outputs}
        for (location, component), (value, poison) in outputs.items():
            words, spoilt = stored[location]
            words[:, component] = clamped_rate(value[lanes]) if location == io.SHADING_RATE else value[lanes]
            spoilt[:, component] = (lost if poison is None else lost | poison)[lanes]
        indices = [(*stored[at], most) for at, most in DESTINATIONS.items() if at in stored]
        for (_, spoilt), (words, other, most) in itertools.product([each[:2] for each in indices], indices):
            spoilt[:, 0] |= other[:, 0] | (words[:, 0] >= most)
        outputs.clear()
        self._parts.append(stored)

    def end_batch(self, spaces: Spaces, outputs: _Outputs, lost: Mask) -> None:
        if self.interface.stage == io.TESS_EVALUATION:
            self._take(np.arange(self.count), outputs, lost)
        elif self.interface.stage == io.TESS_CONTROL and self.layout.size:
            self._parts.append(self.layout.read(self.layout.memory(spaces)))

    def result(self) -> PrimitiveResult:
        result = PrimitiveResult({})
        if self.interface.stage == io.GEOMETRY:
            result.primitives, result.sources, order = self._strips()
        for location in sorted({each.location for each in self.interface.outputs}):
            parts = [_nothing(0), *(part[location] for part in self._parts)]
            words, poison = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
            if result.primitives is not None:
                words, poison = words[order], poison[order][result.primitives]
            (result.patch if io.is_per_patch(location) else result.vertices)[location] = words
            result.poison[location_name(location)] = poison
        return result

    def _strips(self) -> tuple[Array, Array, Array]:
        """The primitives, their sources, and the order that brings each lane's vertices together."""
        lanes, places = (
            np.concatenate([np.zeros(0, np.int64), *each]) for each in (self._emitters, self._places)
        )
        order, size = np.argsort(lanes, kind="stable"), io.OUTPUT_CORNERS[self.interface.output_primitive]
        lasts = np.flatnonzero(places[order] >= size - 1)
        corners = lasts[:, None] + np.arange(1 - size, 1)
        if size == 3:
            corners = np.where(places[order][lasts, None] % 2, corners[:, [0, 2, 1]], corners)
        return corners, lanes[order][lasts] // self.each, order
