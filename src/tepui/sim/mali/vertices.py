"""A vertex shader's attributes and outputs."""

from __future__ import annotations

from typing import Final

import numpy as np

from tepui.errors import SimulationError
from tepui.ir import interface as io
from tepui.ir.interface import Interface
from tepui.sim.arrays import Array, Floats, Words, as_floats
from tepui.sim.executable import VertexBatch, VertexResult
from tepui.sim.mali.lanes import OUTPUT_BASE, Batch, Lanes, word
from tepui.sim.mali.memory import split_address
from tepui.targets.mali import abi

SLOT_BYTES: Final = 16
_SLOTS: Final = 80
_OUTPUT_INDEX: Final = 0x5EED00  # any value would do: the shader only hands it back


def system_values(vertices: VertexBatch) -> dict[str, int]:
    return {
        "first_vertex": vertices.base_vertex & 0xFFFFFFFF,
        "raw_vertex_offset": vertices.base_vertex & 0xFFFFFFFF,
        "base_instance": vertices.base_instance,
        "draw_index": vertices.draw_index,
    }


def vertices_of(lanes: Lanes) -> Vertices:
    if lanes.batch.vertices is None:
        raise SimulationError("only a vertex shader may do this")
    return lanes.batch.vertices


class Vertices:
    """Each vertex has a window of output slots."""

    def __init__(self, batch: Batch, given: VertexBatch) -> None:
        self.batch, self.given = batch, given
        self.launch, self.valhall = batch.bindings.launch, batch.bindings.valhall
        self.ids = given.vertex_index - word(0 if self.valhall else given.base_vertex)
        self.instance = word(given.instance_index - given.base_instance)
        self.outputs = batch.add_window(
            "the outputs", OUTPUT_BASE, SLOT_BYTES * _SLOTS, np.arange(batch.count)
        )
        self.writing_position = True

    def start(self, position: bool) -> None:
        """Set the registers for the position program or the varying program."""
        self.writing_position = position
        self.batch.registers.clear()
        if self.valhall:
            self.batch.preload(abi.VALHALL_OUTPUT_INDEX, _OUTPUT_INDEX, self.ids, self.instance)
        else:
            address = split_address(self.slot_address(self._slot_of(io.POSITION)))
            self.batch.preload(abi.BIFROST_POSITION_ADDRESS, *address)
            self.batch.preload(abi.BIFROST_VERTEX_ID, self.ids, self.instance)

    def _slot_of(self, location: int) -> int:
        return self.launch.varyings.index(location) if location in self.launch.varyings else location

    def slot_address(self, slot: Array | int) -> Array:
        return OUTPUT_BASE + SLOT_BYTES * np.atleast_1d(slot).astype(np.int64)

    def require_own(self, lanes: Lanes, vertex: Words, instance: Words) -> None:
        own_instance = self.given.instance_index if self.valhall else self.instance
        if (vertex != self.ids[lanes.index]).any() or (instance != own_instance).any():
            raise SimulationError("the vertex and instance ids are not the lane's own")

    def attribute(self, lanes: Lanes, locations: Words) -> list[Words]:
        values = np.zeros((lanes.count, 4), np.uint32)
        for location in np.unique(locations).tolist():
            if location in self.given.attributes:
                chosen = lanes.spread(locations) == location
                values[chosen] = self.given.attributes[location][lanes.index][chosen]
        return list(np.ascontiguousarray(values.T))

    def buffer_address(self, index: Words) -> Array:
        """Valhall's LEA_BUF_IMM: a position program has two buffers, and a varying program one."""
        if (index == _OUTPUT_INDEX).all():
            return self.slot_address(self._slot_of(io.POSITION) if self.writing_position else 0)
        if self.writing_position and (index == _OUTPUT_INDEX + abi.POINT_SIZE_INDEX).all():
            return self.slot_address(self._slot_of(io.POINT_SIZE))
        raise SimulationError("the index is not the one that the lane was given")

    def _written(self, location: int) -> Words:
        slots = self.outputs.data.view(np.uint32).reshape(-1, _SLOTS, 4)
        return slots[:, self._slot_of(location)].copy()

    def _distances(self, first: int, interface: Interface) -> Floats | None:
        ends = [
            4 * (output.location - first) + output.component + output.count
            for output in interface.outputs
            if output.location in (first, first + 1)
        ]
        return (
            as_floats(np.hstack([self._written(first), self._written(first + 1)]))[:, : max(ends)]
            if ends
            else None
        )

    def result(self, interface: Interface) -> VertexResult:
        locations = sorted({output.location for output in interface.outputs})
        varyings = {
            location: self._written(location) for location in locations if location < io.FIRST_BUILT_IN
        }
        result = VertexResult(as_floats(self._written(io.POSITION)), varyings, projected=True)
        if io.POINT_SIZE in locations:
            sizes = self._written(io.POINT_SIZE).view(np.float16 if self.valhall else np.float32)
            result.point_size = sizes[:, 0].astype(np.float32)
        result.clip_distances = self._distances(io.CLIP_DISTANCE, interface)
        result.cull_distances = self._distances(io.CULL_DISTANCE, interface)
        return result
