"""The interpreter as an `Executable`: from a stage's work to batches of lanes, and back to its results."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Final

import numpy as np

from tepui.ir import interface
from tepui.ir.nodes import Shader
from tepui.ir.ops import stage
from tepui.ir.ops.core import COMPONENT
from tepui.sim.arrays import Array, Floats, Mask, Words, as_floats
from tepui.sim.executable import Monitor, QuadBatch, QuadResult, VertexBatch, VertexResult
from tepui.sim.interp.alu import constant
from tepui.sim.interp.audit import Audit
from tepui.sim.interp.flow import Flow
from tepui.sim.interp.lanes import Lanes
from tepui.sim.interp.launch import EVERYWHERE, GARBAGE, Groups, Inspector, Launch, LaunchWork
from tepui.sim.interp.meshes import MeshWork
from tepui.sim.interp.patches import DESTINATIONS, PrimitiveWork
from tepui.sim.interp.program import Program
from tepui.sim.interp.spaces import Spaces
from tepui.sim.machine.launch import Layout, one_batch, wave_batches, workgroup_batches
from tepui.sim.machine.probe import Probe, launching
from tepui.sim.meshes import MeshBatch
from tepui.sim.primitives import PrimitiveBatch, PrimitiveResult, location_name
from tepui.sim.rays.batch import RayBatch
from tepui.sim.rays.values import RAY_BYTES
from tepui.sim.resources import Resources
from tepui.sim.varyings import clamped_rate, distance_count

_BATCH_BYTES: Final = 128 << 20


class Interpreter:
    """Runs a shader, which must not change meanwhile, in its own float mode (`Shader.flushed`)."""

    def __init__(self, shader: Shader, subgroup_size: int = 32, audit: Audit | None = None) -> None:
        self.shader = shader
        self.subgroup_size = subgroup_size
        self.audit = audit
        self.inspector: Inspector | None = None  # never beside an audit
        self.program = Program(shader)

    def dispatch(self, resources: Resources, groups: tuple[int, int, int], monitor: Monitor) -> None:
        self._run_groups(resources, Groups(groups), monitor.workgroups, 0, monitor)

    def _run_groups(
        self,
        resources: Resources,
        work: Groups,
        chosen: Sequence[int] | None,
        more_bytes: int,
        monitor: Monitor,
    ) -> None:
        invocations = self.shader.interface.invocations()
        lanes_each = invocations + -invocations % self.subgroup_size
        spaces = self._spaces(resources, lanes_each)
        group_bytes = lanes_each * self._lane_bytes() + self.shader.interface.shared_bytes + more_bytes
        batches = workgroup_batches(
            work.total, chosen, invocations, self.subgroup_size, group_bytes, most_bytes=_BATCH_BYTES
        )
        with launching(self.shader.interface.stage, monitor, resources) as probe:
            for layout in batches:
                self._run(self._launch(resources, spaces, probe, layout, work))
        spaces.end_run()

    def shade_vertices(self, resources: Resources, batch: VertexBatch, monitor: Monitor) -> VertexResult:
        count = len(batch.vertex_index)
        outputs = self._shade(resources, batch, monitor, np.ones(count, np.bool_), np.zeros(count, np.bool_))
        position = as_floats(outputs.read("position", interface.POSITION, 4))
        result = VertexResult(position, outputs.by_location(), poison=outputs.poison)
        if outputs.count(interface.POINT_SIZE, 1):
            result.point_size = as_floats(outputs.scalar("point size", interface.POINT_SIZE))
        result.layer, result.viewport = outputs.destination()
        if outputs.count(interface.SHADING_RATE, 1):
            result.shading_rate = clamped_rate(outputs.scalar("shading rate", interface.SHADING_RATE))
        result.clip_distances = outputs.distances("clip distances", interface.CLIP_DISTANCE)
        result.cull_distances = outputs.distances("cull distances", interface.CULL_DISTANCE)
        return result

    def shade_quads(self, resources: Resources, batch: QuadBatch, monitor: Monitor) -> QuadResult:
        covered = batch.coverage
        running = np.broadcast_to(covered.any(axis=1, keepdims=True), covered.shape)
        outputs = self._shade(resources, batch, monitor, running, ~covered)
        alive = covered & ~outputs.shaped(outputs.launch.killed)
        result = QuadResult(outputs.by_location(), alive, poison=outputs.poison)
        result.poison["alive"] = covered & outputs.shaped(outputs.launch.lost)
        if outputs.count(interface.DEPTH, 1):
            result.depth = as_floats(outputs.scalar("depth", interface.DEPTH))
        if outputs.count(interface.STENCIL, 1):
            result.stencil = outputs.scalar("stencil", interface.STENCIL)
        if outputs.count(interface.SAMPLE_MASK, 1):
            result.sample_mask = outputs.scalar("sample mask", interface.SAMPLE_MASK)
        return result

    def shade_primitives(
        self, resources: Resources, batch: PrimitiveBatch, monitor: Monitor
    ) -> PrimitiveResult:
        if isinstance(batch, MeshBatch):
            return self._shade_meshes(resources, batch, monitor)
        declared, size = self.shader.interface, self.subgroup_size
        work, layouts, group_lanes = PrimitiveWork(declared, batch), [], size
        if work.count and declared.stage == interface.TESS_CONTROL:
            group_lanes = work.each + -work.each % size
            group_bytes = group_lanes * self._lane_bytes() + work.layout.size
            layouts = list(workgroup_batches([len(batch.primitive_id)], None, work.each, size, group_bytes))
        elif work.count:
            layouts = [one_batch(work.count, size)]
        spaces = self._spaces(resources, group_lanes)
        with launching(declared.stage, monitor, resources) as probe:
            for layout in layouts:
                self._run(self._launch(resources, spaces, probe, layout, work))
        spaces.end_run()
        return work.result()

    def _shade_meshes(self, resources: Resources, batch: MeshBatch, monitor: Monitor) -> PrimitiveResult:
        work = MeshWork(self.shader.interface, batch)
        self._run_groups(resources, work, None, work.layout.size + work.interface.payload_bytes, monitor)
        return work.result()

    def shade_rays(self, resources: Resources, batch: RayBatch, monitor: Monitor) -> None:
        """Only ray generation is cut into batches. What it calls has no more lanes than those."""
        count, size = len(batch.invocation), self.subgroup_size
        spaces, wave_bytes = self._spaces(resources, size), size * self._lane_bytes()
        layouts = (
            [one_batch(count, size)]
            if batch.depth
            else [each for _, each in wave_batches(count, size, wave_bytes)]
        )
        with launching(self.shader.interface.stage, monitor, resources) as probe:
            for layout in layouts:
                work = batch if batch.depth else replace(batch, invocation=layout.invocation[layout.used])
                self._run(self._launch(resources, spaces, probe, layout, work))
        spaces.end_run()

    def _lane_bytes(self) -> int:
        declared = self.shader.interface
        of_rays = sum(data.bytes for data in declared.ray_data) + 2 * RAY_BYTES * declared.ray_queries
        return sum(self.shader.local_arrays) + 4 * self.shader.next_id + of_rays

    def _shade(
        self,
        resources: Resources,
        batch: VertexBatch | QuadBatch,
        monitor: Monitor,
        active: Mask,
        helpers: Mask,
    ) -> _Outputs:
        layout = one_batch(active.size, self.subgroup_size)
        padding = (0, layout.lanes - active.size)
        spaces = self._spaces(resources, self.subgroup_size)
        masks = np.pad(active.reshape(-1), padding), np.pad(helpers.reshape(-1), padding)
        with launching(self.shader.interface.stage, monitor, resources) as probe:
            launch = self._launch(resources, spaces, probe, layout, batch, masks)
            if launch.active.count:
                self._run(launch)
        spaces.end_run()
        return _Outputs(self.program, launch, active.shape)

    def writable(self, resources: Resources) -> set[int]:
        """The ids of the buffers and images that the shader may write."""
        return self._spaces(resources, self.subgroup_size).writable

    def _spaces(self, resources: Resources, group_lanes: int) -> Spaces:
        return Spaces(
            self.shader, self.program.effects, resources, self.audit, (self.subgroup_size, group_lanes)
        )

    def _launch(
        self,
        resources: Resources,
        spaces: Spaces,
        probe: Probe,
        layout: Layout,
        work: LaunchWork,
        masks: tuple[Mask, Mask] | None = None,
    ) -> Launch:
        """`masks` are the lanes that run and those that only help, where not every invocation is real."""
        active, helpers = masks or (layout.used, np.zeros(layout.lanes, np.bool_))
        values, poison = {}, {}
        for number, literal in self.program.literals.items():
            if self.audit and not literal.is_const():
                values[number], poison[number] = (
                    constant(literal.bits, GARBAGE % (1 << literal.bits)),
                    EVERYWHERE,
                )
            else:
                values[number] = constant(literal.bits, literal.imm)
        size, lanes = self.subgroup_size, Lanes(active, self.subgroup_size)
        return Launch(
            self.shader,
            size,
            resources,
            spaces,
            probe,
            layout,
            self.audit,
            work,
            lanes,
            helpers,
            values,
            poison,
            self.inspector,
        )

    def _run(self, launch: Launch) -> None:
        launch.spaces.begin_batch(launch.size)
        launch.probe.begin_batch(launch.layout)
        if self.inspector:
            self.inspector.begin_batch(launch)
        if isinstance(launch.work, MeshWork):
            launch.work.begin_batch(launch)
        Flow(self.program, launch).run()
        if isinstance(launch.work, MeshWork):
            launch.work.end_batch(launch)
        if self.inspector:
            self.inspector.end_batch()
        if isinstance(launch.work, PrimitiveWork):
            launch.work.end_batch(launch.spaces, launch.outputs, launch.lost)
        launch.spaces.end_batch()


class _Outputs:
    """Gathers what a batch of `shape` lanes stored. What it did not store is zero, and poison."""

    def __init__(self, program: Program, launch: Launch, shape: tuple[int, ...]) -> None:
        self.launch, self._shape = launch, shape
        self.poison: dict[str, Mask] = {}
        # From the code, so that the results have the same form when every lane was killed.
        self._words = {
            4 * instr.get(stage.LOCATION) + instr.get(COMPONENT) + word
            for instr in program.effects
            if instr.op is stage.STORE_OUTPUT
            for word in range(sum(max(arg.bits // 32, 1) for arg in instr.args))
        }

    def shaped(self, lanes: Array) -> Array:
        return self.launch.full(lanes)[: math.prod(self._shape)].reshape(self._shape)

    def count(self, location: int, most: int) -> int:
        """How many words from this location on are stored, up to the last that is."""
        return max([n + 1 for n in range(most) if 4 * location + n in self._words], default=0)

    def read(self, name: str, location: int, count: int) -> Words:
        words = np.zeros((*self._shape, count), np.uint32)
        poison = self.poison[name] = np.ones(words.shape, np.bool_)
        for n in range(count):
            stored = self.launch.outputs.get((location + n // 4, n % 4))
            if stored is not None:
                words[..., n] = self.shaped(stored[0])
                poison[..., n] = self.shaped(
                    self.launch.lost if stored[1] is None else self.launch.lost | stored[1]
                )
        return words

    def scalar(self, name: str, location: int) -> Words:
        words = self.read(name, location, 1)
        self.poison[name] = self.poison[name][..., 0]
        return words[..., 0]

    def destination(self) -> tuple[Words | None, Words | None]:
        """The layer and the viewport. Where either is past what a device can have, both are undefined."""
        indices, lost = {}, np.zeros(self._shape, np.bool_)
        for location, limit in DESTINATIONS.items():
            if self.count(location, 1):
                name = location_name(location)
                indices[name] = self.scalar(name, location)
                lost |= self.poison[name] | (indices[name] >= limit)
        self.poison |= dict.fromkeys(indices, lost)
        return indices.get("layer"), indices.get("viewport")

    def distances(self, name: str, location: int) -> Floats | None:
        """As many as are declared, since the hardware is given those, written or not."""
        count = max(self.count(location, 8), distance_count(self.launch.shader.interface.outputs, location))
        return as_floats(self.read(name, location, count)) if count else None

    def by_location(self) -> dict[int, Words]:
        locations = sorted({word // 4 for word in self._words if word // 4 < interface.FIRST_BUILT_IN})
        return {location: self.read(f"location {location}", location, 4) for location in locations}
