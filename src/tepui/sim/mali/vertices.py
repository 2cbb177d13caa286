"""A vertex shader's attributes and outputs."""

from __future__ import annotations

from typing import Final

import numpy as np

from tepui.errors import SimulationError
from tepui.ir import interface as io
from tepui.ir.interface import Interface
from tepui.sim.arrays import Array, Words, float_bits
from tepui.sim.executable import VertexBatch, VertexResult
from tepui.sim.machine.lanes import word
from tepui.sim.machine.memory import Window
from tepui.sim.machine.stages import fetched_attributes, projected_result
from tepui.sim.machine.watch import Space
from tepui.sim.mali.lanes import OUTPUT_BASE, Batch, Lanes
from tepui.sim.mali.memory import split_address
from tepui.targets.mali import abi

_SLOTS: Final = 80
_OUTPUT_INDEX: Final = 0x5EED00  # any value would do: the shader only hands it back


def vertices_of(lanes: Lanes) -> Vertices:
    if not isinstance(lanes.batch.stage, Vertices):
        raise SimulationError("only a vertex shader may do this")
    return lanes.batch.stage


class Vertices:
    """Each vertex has a window of output slots."""

    def __init__(self, batch: Batch, given: VertexBatch, interface: Interface) -> None:
        self.batch, self.given, self.interface = batch, given, interface
        self.launch, self.generation = batch.bindings.launch, batch.bindings.generation
        self.attributes = fetched_attributes(given, interface, self.launch.state)
        self.ids = given.vertex_index - word(0 if self.generation.ids_include_base else given.base_vertex)
        self.instance = word(given.instance_index - given.base_instance)
        self.outputs = Window(
            "the outputs", Space.DRIVER, abi.SLOT_BYTES * _SLOTS, batch.layout.lanes, fill=0
        )
        batch.add_window(self.outputs, OUTPUT_BASE, batch.places)
        self.writing_position = True

    def start(self, position: bool) -> None:
        """Set the registers for the position program or the varying program."""
        self.writing_position = position
        self.batch.forget_registers()
        if self.generation.indexes_outputs:
            self.batch.preload(abi.VALHALL_OUTPUT_INDEX, _OUTPUT_INDEX, self.ids, self.instance)
        else:
            address = split_address(self.slot_address(self._slot_of(io.POSITION)))
            self.batch.preload(abi.BIFROST_POSITION_ADDRESS, *address)
            self.batch.preload(abi.BIFROST_VERTEX_ID, self.ids, self.instance)

    def _slot_of(self, location: int) -> int:
        return self.launch.varyings.index(location) if location in self.launch.varyings else location

    def slot_address(self, slot: Array | int) -> Array:
        return OUTPUT_BASE + abi.SLOT_BYTES * np.atleast_1d(slot).astype(np.int64)

    def require_own(self, lanes: Lanes, vertex: Words, instance: Words, based: bool) -> None:
        own_instance = self.given.instance_index if based else self.instance
        if (vertex != self.ids[lanes.index]).any() or (instance != own_instance).any():
            raise SimulationError("the vertex and instance ids are not the lane's own")

    def attribute(self, lanes: Lanes, locations: Words) -> list[Words]:
        values = np.zeros((lanes.count, 4), np.uint32)
        for location in np.unique(locations).tolist():
            if location in self.attributes:
                chosen = lanes.spread(locations) == location
                values[chosen] = self.attributes[location][lanes.index][chosen]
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
        words = slots[: self.batch.count, self._slot_of(location)].copy()
        if location == io.POINT_SIZE and self.generation.half_point_size and not self.launch.whole:
            return float_bits(words.view(np.float16))
        return words

    def result(self) -> VertexResult:
        return projected_result(self._written, self.interface, self.launch.noperspective)
