"""Launches: workgroups, vertices and pixel quads become waves with their arguments, and exports results."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Final

import numpy as np

from tepui.ir import interface as io
from tepui.sim import samples
from tepui.sim.amd import driver, machine
from tepui.sim.amd.batch import PRIMITIVE_MASK, Batch
from tepui.sim.amd.driver import DriverMemory, buffer_descriptor
from tepui.sim.amd.geometry import Geometry
from tepui.sim.amd.halves import no_primitives
from tepui.sim.amd.meshes import run_mesh, run_task
from tepui.sim.amd.outputs import Exports, compute_arguments, in_waves, lanes_at_start, run_vertices
from tepui.sim.amd.program import Program
from tepui.sim.amd.tessellation import run_control, run_evaluation
from tepui.sim.arrays import Array, Words, as_floats, float_bits
from tepui.sim.attributes import packed
from tepui.sim.executable import Monitor, QuadBatch, QuadResult, VertexBatch, VertexResult
from tepui.sim.machine.launch import Layout, wave_batches, workgroup_batches
from tepui.sim.machine.probe import launching
from tepui.sim.machine.stages import corners, no_vertices, quad_result, widened_quads
from tepui.sim.memory import allocate
from tepui.sim.meshes import MeshBatch
from tepui.sim.primitives import PrimitiveBatch, PrimitiveResult
from tepui.sim.resources import Resources
from tepui.sim.varyings import converted, narrow, widen
from tepui.targets.amd import abi
from tepui.targets.amd.isa import fields as f
from tepui.targets.amd.isa.inst import IDXEN

_LOCATIONS: Final = 32
_SAMPLE_COUNTS: Final = 0x11  # in `ps_state`: a pixel's, and from bit 4 those that one invocation shades
_ONE_SAMPLE: Final[dict[str, int | Array]] = {
    "prim_mask": PRIMITIVE_MASK,
    "provoking_vertices": 0,  # the rasteriser turns no triangle
    "line_stipple": 0,  # RADV's stand-in where nothing is interpolated
}


class Simulator:
    """The `Executable` of an AMD binary. `lines` gives source lines by address.

    The `interface` says which inputs and outputs have 16 bits, as the code sees all of them in 32.
    """

    def __init__(
        self,
        code: bytes,
        launch: abi.Launch,
        lines: dict[int, int] | None = None,
        interface: io.Interface | None = None,
    ) -> None:
        self.interface = interface or io.Interface(launch.stage)
        self.program = Program(code, launch, lines or {})
        self.copy = launch.copy and Program(code, launch.copy, lines or {}, [launch.copy_start])
        self.launch = launch
        self.width = launch.chip.wave

    def dispatch(self, resources: Resources, groups: tuple[int, int, int], monitor: Monitor) -> None:
        launch, size = self.launch, math.prod(self.launch.workgroup_size)
        memory = DriverMemory(self.program.data, launch, resources)
        group_bytes = launch.lds_bytes + launch.scratch_bytes * -(-size // self.width)
        with launching(io.COMPUTE, monitor, resources) as probe:
            for layout in workgroup_batches(groups, monitor.workgroups, size, self.width, group_bytes):
                batch = Batch(launch, memory, probe, layout, layout.used.reshape(-1, self.width))
                batch.pass_arguments(compute_arguments(launch, layout, groups))
                machine.run(self.program, batch)

    def _wave_batches(self, count: int) -> Iterator[tuple[slice, Layout]]:
        return wave_batches(count, self.width, self.launch.lds_bytes + self.launch.scratch_bytes)

    def _vertex_buffer(self, memory: DriverMemory, vertices: VertexBatch) -> int:
        """Maps the attributes so that each vertex's index finds its own. Returns the descriptor table."""
        index = vertices.vertex_index.astype(np.int64)
        reach = max((inst.imm + 15 for inst in self.program.code if inst.flags & IDXEN), default=0)
        locations = (
            max([reach // abi.VERTEX_ATTRIBUTE_BYTES, *vertices.attributes]) + 1
        )  # absent ones are zero
        first, stride = int(index.min()), locations * abi.VERTEX_ATTRIBUTE_BYTES
        data = allocate((int(index.max()) - first + 1) * stride).view(np.uint32).reshape(-1, locations, 4)
        for location, words in converted(widen, vertices.attributes, self.interface.inputs).items():
            attribute = self.launch.state.attribute_at(location)
            data[index - first, location] = packed(words, attribute) if attribute else words
        address, records = memory.space.map(data) - first * stride, min(first + len(data), 0xFFFFFFFF)
        descriptor = buffer_descriptor(address, records, stride, driver.STRUCTURED_WITH_OFFSET)
        return memory.table(np.array(descriptor * _LOCATIONS, np.uint32))

    def shade_vertices(self, resources: Resources, batch: VertexBatch, monitor: Monitor) -> VertexResult:
        launch, count = self.launch, len(batch.vertex_index)
        if not count:
            return no_vertices()
        memory = DriverMemory(self.program.data, launch, resources)
        lanes, index = (in_waves(a, self.width) for a in (np.ones(count, bool), batch.vertex_index))
        arguments: dict[str, int | Array] = {
            "vertex_buffers": self._vertex_buffer(memory, batch),
            "base_vertex": batch.base_vertex & 0xFFFFFFFF,
            "draw_id": batch.draw_index,
            "base_instance": batch.base_instance,
            "instance_id": batch.instance_index - batch.base_instance & 0xFFFFFFFF,
            "primitive_id": 0,
        }
        exports = Exports(lanes.shape)
        with launching(io.VERTEX, monitor, resources) as probe:
            for chunk, layout in self._wave_batches(count):
                waves = Batch(launch, memory, probe, layout, lanes_at_start(launch, lanes[chunk]))
                arguments["vertex_id"] = index[chunk] - np.uint32(batch.base_vertex & 0xFFFFFFFF)
                run_vertices(self.program, waves, lanes[chunk], arguments)
                exports.add(waves, chunk)
        return exports.vertices(launch, self.interface, count)

    def shade_primitives(
        self, resources: Resources, batch: PrimitiveBatch, monitor: Monitor
    ) -> PrimitiveResult:
        stage, interface = self.launch.stage, self.interface
        if isinstance(batch, MeshBatch):
            memory = DriverMemory(self.program.data, self.launch, resources)
            with launching(stage, monitor, resources) as probe:
                return (run_task if stage == io.TASK else run_mesh)(
                    self.program, interface, memory, probe, batch
                )
        if not len(batch.rows if stage == io.TESS_EVALUATION else batch.primitive_id):
            return no_primitives(interface)
        memory = DriverMemory(self.program.data, self.launch, resources)
        vertices, patch = (converted(widen, each, interface.inputs) for each in (batch.vertices, batch.patch))
        batch = replace(batch, vertices=vertices, patch=patch)
        with launching(stage, monitor, resources) as probe:
            if stage == io.GEOMETRY:
                return Geometry(self.program, self.copy, interface, memory, probe, batch).run()
            run = run_control if stage == io.TESS_CONTROL else run_evaluation
            return run(self.program, interface, memory, probe, batch)

    def shade_quads(self, resources: Resources, batch: QuadBatch, monitor: Monitor) -> QuadResult:
        launch, count = self.launch, batch.coverage.size
        batch = widened_quads(batch, self.interface)
        if io.POINT_COORD in launch.attributes:
            batch = _with_point_attribute(batch)
        memory = DriverMemory(self.program.data, launch, resources)
        lanes = in_waves(batch.coverage.reshape(-1), self.width)
        inputs = {
            name: in_waves(a.reshape(-1), self.width)
            for name, a in _pixel_inputs(batch, launch.state.samples).items()
        }
        terms = in_waves(_attribute_terms(launch, batch), self.width // 4).transpose(2, 3, 0, 1)
        exports, alive = Exports(lanes.shape), lanes.copy()
        with launching(io.FRAGMENT, monitor, resources) as probe:
            for chunk, layout in self._wave_batches(count):
                waves = Batch(launch, memory, probe, layout, lanes[chunk])
                waves.attributes = terms[:, :, chunk]
                state = {"ps_state": _SAMPLE_COUNTS | batch.vertices - 1 << abi.PRIMITIVE_KIND_AT}
                waves.pass_arguments(
                    _ONE_SAMPLE | state | {name: words[chunk] for name, words in inputs.items()}
                )
                machine.run(self.program, waves)
                alive[chunk] &= waves.final_lanes
                exports.add(waves, chunk)
        colours = {at: exports.rows(n, count) for n, at in enumerate(launch.colours)}
        written = converted(narrow, colours, self.interface.outputs)
        for channel, location in enumerate((io.DEPTH, io.STENCIL, io.SAMPLE_MASK)):
            if exports.channels.get(f.EXP_MRTZ, 0) >> channel & 1:
                written[location] = exports.rows(f.EXP_MRTZ, count)[:, channel]
        return quad_result(written, alive.reshape(-1)[:count])


def _with_point_attribute(batch: QuadBatch) -> QuadBatch:
    """As in hardware, a point's coordinate becomes its weights, with an attribute that gives them back."""
    if batch.point_coord is None:
        return batch
    is_point = ~batch.perspective.any(axis=(1, 2), keepdims=True)
    unit = float_bits(is_point * np.eye(3, 4, -1))
    perspective, linear = (
        np.where(is_point, batch.point_coord, w) for w in (batch.perspective, batch.linear)
    )
    attributes = batch.attributes | {io.POINT_COORD: unit}
    return replace(batch, attributes=attributes, perspective=perspective, linear=linear)


def _pixel_inputs(batch: QuadBatch, count: int) -> dict[str, Array]:
    """Each is (quads, 4). All `count` samples of a pixel are covered alike, so its centroid is its centre."""
    ids = samples.sample_ids(batch, count)
    x, y, z = (batch.position[..., axis] for axis in range(3))
    facing = np.where(batch.front_facing, 1, -1)[:, None].repeat(4, axis=1)
    values = {"pos_x": x, "pos_y": y, "pos_z": z, "pos_w": batch.w, "front_face": facing}
    for kind, weights in (("persp", batch.perspective), ("linear", batch.linear)):
        for place in ("sample", "center", "centroid"):
            moved = samples.weights_at_sample(weights, ids, count) if place == "sample" else weights
            values |= {f"{kind}_{place}.{n}": moved[..., n] for n in range(2)}
    with np.errstate(all="ignore"):
        values |= {f"pull_model.{n}": batch.perspective[..., n] / batch.w for n in range(2)}
        values["pull_model.2"] = 1 / batch.w
        fixed = x.astype(np.uint32) & 0xFFFF | y.astype(np.uint32) << 16
    words: dict[str, Array] = {name: float_bits(value) for name, value in values.items()}
    rates = np.zeros((1, 1), np.uint32) if batch.shading_rate is None else batch.shading_rate[:, None]
    return words | {
        "sample_coverage": samples.pixel_masks(batch, count),
        "ancillary": ids << 8 | (rates & 3) << 4 | rates & 12,
        "pos_fixed": fixed,
    }


def _attribute_terms(launch: abi.Launch, batch: QuadBatch) -> Words:
    """P0, P10 and P20, as (quads, 4 x attribute + channel, 3)."""
    terms = np.zeros((len(batch.coverage), 4 * len(launch.attributes), 3), np.uint32)
    for n, location in enumerate(launch.attributes):
        terms[:, 4 * n : 4 * n + 4] = corners(batch, location).transpose(0, 2, 1)
        if location not in launch.explicit:
            own = as_floats(terms)[:, 4 * n : 4 * n + 4]
            with np.errstate(all="ignore"):
                own[..., 1:] -= own[..., :1]
    return terms
