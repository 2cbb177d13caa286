"""Launching a Midgard program over workgroups, vertices or pixel quads."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from tepui.errors import SimulationError, TepuiError
from tepui.ir import interface as io
from tepui.ir.interface import Interface
from tepui.sim.executable import Monitor, QuadBatch, QuadResult, VertexBatch, VertexResult
from tepui.sim.machine.code import line_finder
from tepui.sim.machine.launch import Layout, coordinates, one_batch, workgroup_batches
from tepui.sim.machine.probe import launching
from tepui.sim.machine.stages import no_vertices, quad_result
from tepui.sim.machine.uniforms import dispatch_values, draw_values
from tepui.sim.midgard import machine
from tepui.sim.midgard.bindings import Bindings
from tepui.sim.midgard.lanes import Batch
from tepui.sim.midgard.rules import Rules, check_launch
from tepui.sim.midgard.stages import Fragments, Vertices
from tepui.sim.resources import Resources
from tepui.targets.midgard.abi import Launch
from tepui.targets.midgard.isa import instruction as isa
from tepui.targets.midgard.isa.decode import decode


class Simulator:
    """An `Executable`. Making one decodes the code, and checks every rule that no value bears on.

    `lines` gives the source line at each address where it changes.
    """

    def __init__(
        self, code: bytes, launch: Launch, interface: Interface, lines: dict[int, int] | None = None
    ) -> None:
        self.launch, self.interface = launch, interface
        try:
            bundles = decode(code)
        except TepuiError as error:
            raise SimulationError(f"the code does not decode at {error.place}: {error.message}") from None
        check_launch(launch)
        Rules(bundles, launch).check()
        self.program = machine.Program(bundles, launch.registers)
        line_at = line_finder(lines)
        for step in self.program.steps:
            step.line = line_at(step.address)

    def dispatch(self, resources: Resources, groups: tuple[int, int, int], monitor: Monitor) -> None:
        launch, sizes = self.launch, self.launch.workgroup_size
        bindings = Bindings(launch, self.interface, resources, dispatch_values(groups, sizes))
        memory = launch.shared_bytes + math.prod(sizes) * launch.scratch_bytes
        with launching(io.COMPUTE, monitor, resources) as probe:
            for layout in workgroup_batches(groups, monitor.workgroups, math.prod(sizes), 1, memory):
                batch = Batch(bindings, probe, layout)
                local, group = coordinates(layout.local_index, sizes), coordinates(layout.workgroup, groups)
                batch.set_special(isa.LOCAL_ID, local)
                batch.set_special(isa.GROUP_ID, group)
                batch.set_special(isa.GLOBAL_ID, [group[n] * sizes[n] + local[n] for n in range(3)])
                machine.run(self.program, batch)

    def shade_vertices(self, resources: Resources, batch: VertexBatch, monitor: Monitor) -> VertexResult:
        if not len(batch.vertex_index):
            return replace(no_vertices(), projected=True)
        bindings = Bindings(self.launch, self.interface, resources, draw_values(batch))
        with launching(io.VERTEX, monitor, resources) as probe:
            threads = Batch(bindings, probe, one_batch(len(batch.vertex_index), 1))
            threads.stage = vertices = Vertices(threads, batch)
            machine.run(self.program, threads)
        return vertices.result()

    def shade_quads(self, resources: Resources, batch: QuadBatch, monitor: Monitor) -> QuadResult:
        if not len(batch.coverage):
            return quad_result({}, batch.coverage)
        bindings = Bindings(self.launch, self.interface, resources, {})
        with launching(io.FRAGMENT, monitor, resources) as probe:
            # A quad's threads start together and meet at texture words, so it is a workgroup to the machine.
            threads = Batch(
                bindings, probe, Layout(1, 4, np.arange(len(batch.coverage)), batch.coverage.size)
            )
            threads.stage = fragments = Fragments(threads, batch)
            machine.run(self.program, threads)
        return fragments.result()
