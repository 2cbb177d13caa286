"""A vertex shader's attributes and outputs."""

from __future__ import annotations

from typing import Final

import numpy as np

from tepui.ir import interface as io
from tepui.ir.interface import Interface
from tepui.sim.apple.alu import Builder
from tepui.sim.apple.waves import Action, Batch, Stage, Waves
from tepui.sim.arrays import Array, Mask, Words
from tepui.sim.attributes import packed
from tepui.sim.executable import VertexBatch, VertexResult
from tepui.sim.machine.fault import Fault
from tepui.sim.machine.memory import Window
from tepui.sim.machine.stages import fetched_attributes, vertex_result
from tepui.sim.machine.watch import Space
from tepui.sim.varyings import converted, narrow, widen
from tepui.targets.apple import abi
from tepui.targets.apple.abi import Launch
from tepui.targets.apple.isa.instruction import Instruction

# Attribute n's buffer is at this + n x the spacing. A lane can reach only its own vertex there.
_FIRST_BUFFER: Final = 1 << 47
_SPACING: Final = 1 << 38


def system_values(launch: Launch, given: VertexBatch) -> dict[str, int]:
    buffers = {f"attribute{n}": _FIRST_BUFFER + _SPACING * n for n in range(len(launch.attributes))}
    return buffers | {
        "first_vertex": given.base_vertex,
        "base_instance": given.base_instance,
        "draw_id": given.draw_index,
    }


class Vertices(Stage):
    def __init__(self, batch: Batch, given: VertexBatch, interface: Interface) -> None:
        self.launch, self.given, self.interface = batch.driver.launch, given, interface
        self.count = len(given.vertex_index)
        size = max([output.word + output.count for output in self.launch.outputs], default=0)
        self.words = np.zeros((batch.layout.lanes, max(size, 4)), np.uint32)
        self.ended = np.zeros(batch.layout.waves, np.bool_)  # by `last` or `no_var`
        batch.preload(abi.VERTEX_INDEX, given.vertex_index)
        batch.preload(abi.INSTANCE_ID, np.full(self.count, given.instance_index - given.base_instance))

        state, locations = self.launch.state, self.launch.attributes
        self.buffers = Window(
            "the attributes", Space.DRIVER, abi.ATTRIBUTE_STRIDE * len(locations), batch.layout.lanes
        )
        stored = self.buffers.by_owner().view(np.uint32)[: self.count]
        wide = converted(widen, given.attributes, interface.inputs)
        read = fetched_attributes(given, interface, state)
        absent = np.zeros((self.count, 4), np.uint32)
        for n, location in enumerate(locations):
            values, form = wide.get(location, absent), state.attribute_at(location)
            stored[:, 4 * n : 4 * n + 4] = values if form is None else packed(values, form)
            for component in range(0 if self.launch.prolog_bytes else 4):
                batch.preload(
                    abi.FIRST_ATTRIBUTE + 8 * n + 2 * component, read.get(location, absent)[:, component]
                )

    def private(self, waves: Waves, chosen: Mask, addresses: Array) -> tuple[Window, Array] | None:
        if not len(addresses) or (addresses >> 47 != 1).any():
            return None
        number, offset = np.divmod(addresses - _FIRST_BUFFER, _SPACING)
        index, within = np.divmod(offset, abi.ATTRIBUTE_STRIDE)
        if (index != self.given.vertex_index[waves.lanes(chosen)]).any():
            raise Fault("the attribute is not that of the lane's own vertex")
        return self.buffers, abi.ATTRIBUTE_STRIDE * number + within

    def finish(self, waves: Waves) -> None:
        if not self.ended[waves.units].all():
            raise Fault("no output was marked as the last")

    def result(self) -> VertexResult:
        declared = {output.location for output in self.interface.outputs}
        blank = np.zeros((self.count, 4), np.uint32)
        written: dict[int, Words] = {at: blank for at in declared if at < io.FIRST_BUILT_IN}
        written[io.POSITION] = self.words[: self.count, :4].copy()
        for output in self.launch.outputs:
            words = self.words[: self.count, output.word : output.word + output.count]
            if output.location == io.LAYER:
                halves: dict[int, Array] = {io.LAYER: words & 0xFFFF, io.VIEWPORT_INDEX: words >> 16}
                written |= {at: half for at, half in halves.items() if at in declared}
            else:
                padding = 4 - output.count if output.location < io.FIRST_BUILT_IN else 0
                written[output.location] = np.pad(words, ((0, 0), (0, padding)))
        return vertex_result(converted(narrow, written, self.interface.outputs))


def _output(instruction: Instruction) -> Action:
    def run(waves: Waves) -> None:
        vertices = waves.batch.stage
        assert isinstance(vertices, Vertices)
        if vertices.ended[waves.units].any():
            raise Fault("an earlier output was marked as the last")
        vertices.ended[waves.units] = instruction.name == "no_var" or instruction.get("last")
        if instruction.sources:
            value, word = (waves.spread(waves.source(item))[waves.active] for item in instruction.sources)
            if (word >= vertices.words.shape[1]).any():
                raise Fault(f"a vertex has only {vertices.words.shape[1]} words of output")
            vertices.words[waves.lanes(waves.active), word] = value

    return run


BUILDERS: Final[dict[str, Builder]] = dict.fromkeys(("st_var", "no_var"), _output)
