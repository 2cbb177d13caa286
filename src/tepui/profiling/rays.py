"""Times a ray pipeline as the one program that it is linked into, and shares that time among its stages."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Final, cast

from tepui.cost.table import Gpu
from tepui.cost.work import Workload
from tepui.driver.building import build
from tepui.driver.modules import Module
from tepui.driver.settings import Settings
from tepui.ir.interface import RAY_GENERATION, RAY_STAGES
from tepui.ir.ops.rays import EXECUTE_CALLABLE, TRACE_RAY
from tepui.profiling.launches import Launch, Progress, Steps, Timed
from tepui.profiling.programs import Program
from tepui.profiling.stand_ins import StandIns
from tepui.sim.executable import Monitor
from tepui.sim.machine.watch import Watcher
from tepui.sim.rays.loading import load_rays
from tepui.sim.rays.pipeline import LinkedPipeline, Table
from tepui.sim.resources import Resources
from tepui.sim.timing import Model, Timing
from tepui.sim.timing.model import sample_of
from tepui.sim.timing.recording import Event
from tepui.targets.base import Binary
from tepui.targets.registry import find_target

Size = tuple[int, int, int]

TRAVERSAL: Final = "traversal"


class _Traversal(Program):
    """The search through the scene, which has no source."""

    def place(self, position: int) -> tuple[str, int, str]:
        return self.module.file, 0, "(the search through the scene)"


class _StandIn(Program):
    def place(self, position: int) -> tuple[str, int, str]:
        return self.module.file, 0, f"(a made-up {self.binary.interface.stage} shader)"


def _program_of(binary: Binary, stages: list[Program]) -> Program:
    """Linking adds the traversal, and may compile a stage again."""
    for stage in stages:
        if stage.binary.shader is binary.shader:
            return stage if stage.binary is binary else type(stage)(stage.module, binary)
    return _Traversal(Module(stages[0].module.file, b""), binary)


def _placed(binary: Binary, offset: int) -> list[Workload]:
    workloads = find_target(binary.target).workloads(binary)
    for work in (work for workload in workloads for work in workload.code):
        work.address += offset
    return workloads


class RayProgram:
    """With a `called` stage, only that is timed, with what it calls, as though its waves began there."""

    def __init__(self, table: Table[Program], gpu: Gpu, called: Program | None = None) -> None:
        stages = table.stages()
        self._first, self._called = called or stages[0], called
        loaded = load_rays(gpu.target, table.map(lambda program: program.binary))
        self.pipeline = pipeline = cast(LinkedPipeline, loaded)
        self._offsets = {_program_of(binary, stages): at for binary, at in pipeline.offsets.items()}
        workloads = [each for binary, at in pipeline.offsets.items() for each in _placed(binary, at)]
        self._model = Model(workloads, gpu, math.prod(pipeline.tile))

    def time(self, resources: Resources, size: Size, monitor: Monitor) -> list[Timed]:
        """The first stage, and then each stage that the sample of its waves called."""
        tiles = tiles_of(self.pipeline, size)
        recording, sample = self._model.recording(), sample_of(tiles, self._model.group_size)
        recording.keeps_all = True  # each tile of the sample is a workgroup to the model
        watched = replace(monitor, workgroups=sample, watchers=[*monitor.watchers, recording])
        self.pipeline.trace_rays(resources, size, watched)
        if self._called:
            recording.events = self._within_call(recording.events)
        whole = self._model.time(recording, grid=tiles)
        shape = {"rays": list(size), "invocations": math.prod(size)}
        found = [Timed(self._first, shape, self._part(whole, self._first))]
        for program in reversed(self._offsets):
            part = self._part(whole, program)
            if program is not self._first and part.instructions:
                first = part.instructions[0]
                shape = {"called": True, "invocations": round(first.executions * first.active_lanes)}
                named = {"stage": TRAVERSAL} if isinstance(program, _Traversal) else {}
                # The launch's waves, and what they ask of each unit, are counted with the first.
                part = replace(part, units={}, traffic={}, waves=0, sampled_waves=0)
                found.append(Timed(program, shape | named, part))
        return found

    def _within_call(self, events: list[Event]) -> list[Event]:
        """Waves meet at the start of a stage that makes calls, so all between its ends is of those."""
        start, binary = self._offsets[self._first], self._first.binary
        own = [n for n, each in enumerate(events) if 0 <= (each.site.address or 0) - start < len(binary.code)]
        calls = (TRACE_RAY, EXECUTE_CALLABLE)
        if own and any(instr.op in calls for block in binary.shader.layout() for instr in block.instrs):
            return events[own[0] : own[-1] + 1]
        return [events[n] for n in own]

    def _part(self, whole: Timing, program: Program) -> Timing:
        start, length = self._offsets[program], len(program.binary.code)
        own = [each for each in whole.instructions if 0 <= each.address - start < length]
        own = [replace(each, address=each.address - start) for each in own]
        return replace(whole, instructions=own, cycles=sum(each.cycles for each in own))


def pipeline_around(program: Program, stand_ins: StandIns, settings: Settings) -> Table[Program]:
    file, target = program.module.file, program.binary.target
    return stand_ins.table(
        program, lambda text: _StandIn(Module(file, b""), build(Module(file, text), target, settings))
    )


def tiles_of(pipeline: LinkedPipeline, size: Size) -> Size:
    x, y, z = (-(-side // tile) for side, tile in zip(size, pipeline.tile, strict=True))
    return x, y, z


def time_alone(launch: Launch, gpu: Gpu, settings: Settings, progress: Progress | None = None) -> list[Timed]:
    """A shader of any stage. A ray stage is in a pipeline of stand-ins, and those that it calls follow it."""
    program = launch.program
    if program.binary.interface.stage not in RAY_STAGES:
        return [launch.time(gpu, progress)]
    stand_ins = StandIns(program.binary.shader, launch.made_up)
    called = None if program.binary.interface.stage == RAY_GENERATION else program
    linked = RayProgram(pipeline_around(program, stand_ins, settings), gpu, called)

    def run(resources: Resources, reads: Watcher) -> tuple[list[Timed], Monitor]:
        stand_ins.bind(resources)
        monitor = launch.monitor(reads, Steps(progress, 0))
        return linked.time(resources, launch.extents, monitor), monitor

    found, monitor = launch.run(run)
    for index, timed in enumerate(found):
        if timed.program is program:
            found[index] = launch.with_doubts(replace(timed, made_up=stand_ins.descriptions()), monitor)
        elif isinstance(timed.program, _StandIn):
            timed.shape["stand_in"] = True
    return found
