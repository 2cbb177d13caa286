"""Launching an Adreno program over workgroups, vertices or pixel quads."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Final

from tepui.errors import SimulationError
from tepui.ir import interface as io
from tepui.ir.interface import Interface
from tepui.sim.adreno import scheduler, stages
from tepui.sim.adreno.bindings import CONSTANTS, Bindings
from tepui.sim.adreno.generations import GENERATIONS
from tepui.sim.adreno.lanes import Batch, home
from tepui.sim.adreno.program import build
from tepui.sim.executable import Monitor, QuadBatch, QuadResult, VertexBatch, VertexResult
from tepui.sim.machine.launch import coordinates, one_batch, workgroup_batches
from tepui.sim.machine.probe import launching
from tepui.sim.machine.stages import no_vertices, quad_result
from tepui.sim.resources import Resources
from tepui.targets.adreno import abi
from tepui.targets.adreno.abi import Launch
from tepui.targets.adreno.isa.instruction import REGISTERS

_BATCH_LANES: Final = 8192  # fewer than usual, as a lane here carries its own indices
_MOST_WAVES: Final = 16


def _launch_problem(launch: Launch, has_barrier: bool) -> str:
    generation = GENERATIONS[launch.generation]
    constants = generation.compute_constants if launch.stage == io.COMPUTE else CONSTANTS // 4
    if launch.wave not in ((64,) if launch.stage == io.VERTEX else (64, 128)):
        return f"a {launch.stage} shader cannot have waves of {launch.wave} lanes"
    if launch.constlen > constants:
        return f"it has {launch.constlen} vec4s of constants, of {constants}"
    if launch.shared_bytes > abi.SHARED_BYTES:
        return f"it has {launch.shared_bytes:,} bytes of shared memory, of {abi.SHARED_BYTES:,}"
    if launch.early_preamble and not generation.has_early_preamble:
        return "this chip has no early preamble"
    prefetched = [each.place for each in launch.prefetches]
    for place in (*launch.inputs.values(), *launch.attributes.values(), *prefetched):
        last = home(place.register + max(place.mask.bit_length() - 1, 0), place.half)[0]
        if 4 * launch.registers <= last < REGISTERS:
            return f"an input lies past its {launch.registers} vec4s of registers"
    room = min(_MOST_WAVES, 2 * (generation.register_budget // max(launch.registers * launch.wave // 64, 1)))
    needed = -(-math.prod(launch.workgroup_size) // launch.wave) if has_barrier else 1
    if needed > room:
        return f"it needs {needed} waves on a core, and its registers leave room for {room}"
    return ""


class Simulator:
    """An `Executable`. Making one decodes the code, and checks every rule that no value bears on.

    `lines` gives the source line at each address where it changes. `barrier_flags` may be turned off for
    Mesa's code, which loses the (sy) and (ss) after a barrier when they fall on a jump that it then removes.
    """

    def __init__(
        self,
        code: bytes,
        launch: Launch,
        interface: Interface,
        lines: Mapping[int, int] | None = None,
        barrier_flags: bool = True,
    ) -> None:
        self.launch, self.interface = launch, interface
        self.blocks = build(code, launch, lines or {}, barrier_flags)
        if problem := _launch_problem(launch, any(block.steps[-1].name == "bar" for block in self.blocks)):
            raise SimulationError(f"the shader cannot start: {problem}")

    def dispatch(self, resources: Resources, groups: tuple[int, int, int], monitor: Monitor) -> None:
        launch, size = self.launch, math.prod(self.launch.workgroup_size)
        named = {"num_workgroups": groups, "base_workgroup": (0, 0, 0)}
        values = {f"{name}.{axis}": sizes[n] for name, sizes in named.items() for n, axis in enumerate("xyz")}
        bindings = Bindings(launch, resources, values)
        memory = launch.shared_bytes + (size + -size % launch.wave) * launch.private_bytes
        with launching(io.COMPUTE, monitor, resources) as probe:
            for layout in workgroup_batches(
                groups, monitor.workgroups, size, launch.wave, memory, _BATCH_LANES
            ):
                batch = Batch(bindings, probe, layout)
                local, group = layout.local_index[batch.places], layout.workgroup[batch.places]
                batch.preload(launch.inputs.get(abi.LOCAL_ID), *coordinates(local, launch.workgroup_size))
                batch.preload(launch.inputs.get(abi.LOCAL_INDEX), local)
                batch.preload(launch.inputs.get(abi.WORKGROUP_ID), *coordinates(group, groups))
                scheduler.run(self.blocks, batch)

    def shade_vertices(self, resources: Resources, batch: VertexBatch, monitor: Monitor) -> VertexResult:
        if not len(batch.vertex_index):
            return no_vertices()
        values = {
            "draw_id": batch.draw_index,
            "base_vertex": batch.base_vertex,
            "base_instance": batch.base_instance,
        }
        with launching(io.VERTEX, monitor, resources) as probe:
            layout = one_batch(len(batch.vertex_index), self.launch.wave)
            waves = Batch(Bindings(self.launch, resources, values), probe, layout)
            stages.start_vertices(waves, batch, self.interface)
            scheduler.run(self.blocks, waves)
            return stages.finish_vertices(waves, self.interface)

    def shade_quads(self, resources: Resources, batch: QuadBatch, monitor: Monitor) -> QuadResult:
        if not len(batch.coverage):
            return quad_result({}, batch.coverage)
        with launching(io.FRAGMENT, monitor, resources) as probe:
            layout = one_batch(batch.coverage.size, self.launch.wave)
            waves = Batch(Bindings(self.launch, resources, {}), probe, layout)
            fragments = stages.Fragments(waves, batch, self.interface)
            fragments.prefetch()
            scheduler.run(self.blocks, waves)
            return fragments.result()
