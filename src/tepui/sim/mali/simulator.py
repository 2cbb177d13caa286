"""Launching a Mali program over workgroups, vertices or pixel quads."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Final

import numpy as np

from tepui.errors import SimulationError
from tepui.ir import interface as io
from tepui.ir.interface import Interface
from tepui.sim.executable import Monitor, QuadBatch, QuadResult, VertexBatch, VertexResult
from tepui.sim.machine.code import line_finder
from tepui.sim.machine.launch import Layout, coordinates, one_batch, workgroup_batches
from tepui.sim.machine.memory import shared_window
from tepui.sim.machine.probe import Probe, launching
from tepui.sim.machine.stages import no_vertices, quad_result
from tepui.sim.machine.uniforms import dispatch_values, draw_values
from tepui.sim.mali import bifrost, bifrost_operations, scheduler, valhall
from tepui.sim.mali.bindings import Bindings
from tepui.sim.mali.fragments import Fragments
from tepui.sim.mali.generations import BIFROST, VALHALL, Generation, generation_of
from tepui.sim.mali.hazards import check_hazards
from tepui.sim.mali.lanes import SHARED_BASE, Batch, Lanes
from tepui.sim.mali.program import Block, register_mask
from tepui.sim.mali.vertices import Vertices
from tepui.sim.resources import Resources
from tepui.targets.mali import abi
from tepui.targets.mali.abi import Launch

_BATCH_LANES: Final = 8192  # fewer than usual, as a lane here carries its own indices
_DECODERS: Final[dict[Generation, Callable[[bytes, int, Launch], list[Block]]]] = {
    BIFROST: bifrost.build,
    VALHALL: lambda code, start, _: valhall.build(code, start),
}


class Simulator:
    """An `Executable`. Making one decodes the code, and checks every rule that no value bears on.

    `lines` gives the source line at each address where it changes. `aligned` may be turned off for code from
    before Mesa 26, which did not align its vectors.
    """

    def __init__(
        self,
        target: str,
        code: bytes,
        launch: Launch,
        interface: Interface,
        lines: dict[int, int] | None = None,
        aligned: bool = True,
    ) -> None:
        if len(launch.fau) > abi.UNIFORM_WORDS:
            raise SimulationError(f"the shader has {len(launch.fau)} uniform words, of {abi.UNIFORM_WORDS}")
        self.launch, self.interface = launch, interface
        self.generation = generation_of(target)
        self.aligned = aligned
        threads, available = math.prod(launch.workgroup_size), self.generation.core_registers
        if threads * launch.registers > available:
            raise SimulationError(
                f"a workgroup of {threads} threads with {launch.registers} registers each cannot start: "
                f"a core has {available:,}"
            )
        self.warp_size = self.generation.warp_size
        self._line_at = line_finder(lines)
        starts = (0, launch.varying_program)
        self.programs = [
            self._build(part, start) for part, start in zip(launch.programs(code), starts, strict=False)
        ]

    def _build(self, code: bytes, start: int) -> list[Block]:
        blocks = _DECODERS[self.generation](code, start, self.launch)
        for step in (step for block in blocks for step in block.steps):
            step.line = self._line_at(step.address)
            if step.blends >= 0:
                step.sends = self._colour_registers(step.blends, step.sends)
        check_hazards(blocks, self.launch, self.generation.guards_staging)
        return blocks

    def _colour_registers(self, target: int, sent: int) -> int:
        """Those whose values matter to a BLEND. A channel that the shader lacks may hold anything."""
        ends = [
            output.component + output.count for output in self.interface.outputs if output.location == target
        ]
        used = sent & register_mask(0, max(ends, default=0))
        return used | used << abi.SECOND_COLOUR if self.interface.dual_source else used

    def dispatch(self, resources: Resources, groups: tuple[int, int, int], monitor: Monitor) -> None:
        launch, size = self.launch, math.prod(self.launch.workgroup_size)
        bindings = Bindings(
            launch, self.generation, resources, dispatch_values(groups, launch.workgroup_size)
        )
        memory = launch.shared_bytes + size * launch.scratch_bytes
        with launching(io.COMPUTE, monitor, resources) as probe:
            for layout in workgroup_batches(
                groups, monitor.workgroups, size, self.warp_size, memory, _BATCH_LANES
            ):
                scheduler.run(self.programs[0], self._workgroups(bindings, probe, layout, groups))

    def _workgroups(self, bindings: Bindings, probe: Probe, layout: Layout, grid: tuple[int, ...]) -> Batch:
        batch, sizes = Batch(bindings, probe, layout, self.aligned), self.launch.workgroup_size
        group, local = np.divmod(batch.places, layout.lanes_per_group)
        batch.add_window(shared_window(self.launch.shared_bytes, len(layout.groups)), SHARED_BASE, group)
        local_id = coordinates(local, sizes)
        group_id = coordinates(layout.groups[group] if len(layout.groups) > 1 else layout.groups, grid)
        batch.preload(abi.LOCAL_ID, local_id[0] | local_id[1] << 16, local_id[2], *group_id)
        batch.preload(abi.GLOBAL_ID, *[group_id[axis] * sizes[axis] + local_id[axis] for axis in range(3)])
        return batch

    def shade_vertices(self, resources: Resources, batch: VertexBatch, monitor: Monitor) -> VertexResult:
        if not len(batch.vertex_index):
            return replace(no_vertices(), projected=True)
        bindings = Bindings(self.launch, self.generation, resources, draw_values(batch))
        with launching(io.VERTEX, monitor, resources) as probe:
            warps = Batch(bindings, probe, one_batch(len(batch.vertex_index), self.warp_size), self.aligned)
            warps.stage = vertices = Vertices(warps, batch, self.interface)
            for index, program in enumerate(self.programs):
                vertices.start(position=index == 0)
                scheduler.run(program, warps)
        return vertices.result()

    def shade_quads(self, resources: Resources, batch: QuadBatch, monitor: Monitor) -> QuadResult:
        if not len(batch.coverage):
            return quad_result({}, batch.coverage)
        bindings = Bindings(self.launch, self.generation, resources, {})
        with launching(io.FRAGMENT, monitor, resources) as probe:
            warps = Batch(bindings, probe, one_batch(batch.coverage.size, self.warp_size), self.aligned)
            warps.stage = fragments = Fragments(warps, batch, self.interface)
            lanes = Lanes(warps, warps.places)
            for index, message in enumerate(self.launch.preloads):
                bifrost_operations.preload(lanes, 4 * index, message)
            lanes.put_back()
            scheduler.run(self.programs[0], warps)
        return fragments.result()
