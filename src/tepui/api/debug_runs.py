"""What the debugger can run: a test script, or one shader with what is not given made up."""

from __future__ import annotations

import contextlib
import math
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import Any, Final

import numpy as np

from tepui.api.drawing import vertex_attributes
from tepui.api.launch import input_corners, quad_batch
from tepui.api.shader import Shader
from tepui.api.testing import backend_for
from tepui.driver.modules import Module
from tepui.driver.settings import Settings
from tepui.errors import LimitError, SimulationError, TepuiError, UsageError, blaming
from tepui.ir import interface as ir
from tepui.ir import nodes
from tepui.profiling.given import taken_from
from tepui.profiling.launches import counts
from tepui.profiling.made_up import MadeUp
from tepui.profiling.stand_ins import StandIns
from tepui.script.runner import run_file
from tepui.script.running import RunOptions
from tepui.sim.arrays import Words
from tepui.sim.checks import Checks, with_checks
from tepui.sim.executable import Monitor, StepLimitError, VertexBatch, count_invocations
from tepui.sim.interp import Interpreter
from tepui.sim.load import load, subgroup_size_of
from tepui.sim.machine.watch import Access, Moment, Watcher
from tepui.sim.meshes import MeshBatch
from tepui.sim.primitives import PrimitiveBatch
from tepui.sim.rays.batch import RayBatch
from tepui.sim.rays.loading import load_rays
from tepui.sim.rays.pipeline import Table
from tepui.sim.rays.running import Stage, StagedPipeline
from tepui.sim.resources import Resources
from tepui.sim.source.beside import Looking, beside
from tepui.sim.source.rays import ExaminedPipeline
from tepui.sim.source.stepper import Lane, Stepper
from tepui.sim.work import Work, launch
from tepui.verify.inputs import Recipe, random_varyings
from tepui.verify.primitive_inputs import least_size, made_up_batch

_PICTURE: Final = 64  # pixels along each side, unless more are needed
_MOST_PIXELS: Final = 1 << 20
_VERTICES: Final = 3
_VAST_BYTES: Final = 1 << 30  # as a made-up array with no length is
_SPARE_BYTES: Final = 1 << 10  # of a made-up buffer, past what is used


@dataclass
class Subject:
    run: Callable[[Stepper], str]  # says how it ended
    shaders: Callable[[], list[nodes.Shader]]  # with their symbols
    made_up: dict[str, str] = field(default_factory=dict)


def script_subject(file: str, target: str, settings: Settings, step_limit: int) -> Subject:
    backend, options = backend_for(target, settings), RunOptions(settings.source, step_limit)
    found: list[nodes.Shader] = []

    def run(stepper: Stepper) -> str:
        found.clear()
        outcome = run_file(
            file, replace(backend, looking=Looking(guest=stepper), announce=found.append), options
        )
        return "\n".join([*(f"warning: {each}" for each in outcome.warnings), str(outcome)])

    return Subject(run, lambda: found)


class _Reach(Watcher):
    """How far into each memory a run goes."""

    def __init__(self) -> None:
        self.ends: dict[str, int] = defaultdict(int)

    def access(self, moment: Moment, access: Access) -> None:
        self.ends[access.name] = max(self.ends[access.name], int(access.offsets.max()) + access.size)


class _Watched:
    """A ray stage that keeps the launch's watchers, which one that is called would lose."""

    def __init__(self, shader: nodes.Shader, subgroup_size: int, monitor: Monitor) -> None:
        self.shader, self._watchers = shader, monitor.watchers
        self._interpreter = Interpreter(shader, subgroup_size)

    def shade_rays(self, resources: Resources, batch: RayBatch, monitor: Monitor) -> None:
        self._interpreter.shade_rays(resources, batch, replace(monitor, watchers=list(self._watchers)))


def _extents(
    interface: ir.Interface, lane: Lane | None, groups: int | Iterable[int] | None, size: Iterable[int] | None
) -> tuple[int, int, int]:
    """Of workgroups, pixels or vertices. By default there are just enough to hold the lane."""
    stage = interface.stage
    has_picture = stage in (ir.FRAGMENT, *ir.RAY_STAGES)
    if (groups is not None and stage not in ir.WORKGROUP_STAGES) or (size is not None and not has_picture):
        raise UsageError("--groups is for a shader with workgroups, and --size for a fragment or ray stage")
    if has_picture:
        least = [max(_PICTURE, side + 1) for side in (lane if isinstance(lane, tuple) else (0, 0))]
        width, height = counts(least if size is None else size, "--size takes two sides", 2, 2, 16384)
        if width * height > _MOST_PIXELS:
            raise LimitError(f"a picture that is debugged has at most {_MOST_PIXELS:,} pixels")
        return width, height, 1
    if isinstance(lane, tuple):
        raise UsageError(f"a {stage} shader has no pixels: give the lane as one number")
    if stage not in ir.WORKGROUP_STAGES:
        return counts(max(_VERTICES, (lane or 0) + 1), "a count of vertices", 1, 1, _MOST_PIXELS)[0], 1, 1
    wanted = (lane or 0) // interface.invocations() + 1 if groups is None else groups
    x, y, z = (*counts(wanted, "--groups takes one to three counts", 1, 3, 1 << 31), 1, 1)[:3]
    count_invocations(interface, (x, y, z))
    return x, y, z


class ShaderSubject:
    def __init__(
        self,
        module: Module,
        target: str,
        settings: Settings,
        lane: Lane | None,
        groups: int | Iterable[int] | None,
        size: Iterable[int] | None,
        given: Mapping[Any, object],
        step_limit: int,
    ) -> None:
        self._compiled = compiled = Shader(module, target, settings)
        self._step_limit, self._size = step_limit, subgroup_size_of(target, compiled._binary)
        self._source, written = compiled._source(True), compiled._as_written()
        if not self._source.symbols or not self._source.files:
            raise TepuiError("it has no source lines: debug the source, or compile that with -g", module.file)
        interface = written.interface
        with blaming(module.file):
            self.extents = x, y, z = _extents(interface, lane, groups, size)
            self.lane = (
                (lane % x, lane // x) if interface.stage == ir.FRAGMENT and isinstance(lane, int) else lane
            )
            self._check_lane(interface)
            if interface.stage in ir.RAY_STAGES and isinstance(lane, tuple):
                self.lane = lane[0] + x * lane[1]
            given = taken_from(settings.values, interface) | dict(given)
            names = {each.name for each in interface.inputs if interface.stage == ir.VERTEX}
            attributes = {name: given.pop(name) for name in names if name in given}
            invocations = np.multiply(self.extents, interface.workgroup_size).tolist()
            initial = module.opengl.initial_values if module.opengl else {}
            made_up = MadeUp(written, given, initial, tuple(invocations))
            self._work: Work = x, y, z
            self._stand_ins = StandIns(written, made_up) if interface.stage in ir.RAY_STAGES else None
            if self._stand_ins:
                made_up.descriptions |= self._stand_ins.descriptions()
                self._table = self._stand_ins.table(
                    compiled, lambda text: Shader(Module(module.file, text), target, settings)
                )
            elif interface.stage == ir.FRAGMENT:
                quads = np.arange((x + 1) // 2 * ((y + 1) // 2))
                self._work = quad_batch(quads, x, y, input_corners(interface, made_up.binder))
            elif interface.stage in ir.PRIMITIVE_STAGES:
                self._work = _primitives(written, x, input_corners(interface, made_up.binder), given)
            elif interface.stage in ir.MESH_STAGES:
                self._work = MeshBatch(grids=np.array([self.extents]))
                if interface.stage == ir.MESH and written.payload:
                    made_up.descriptions[written.payload.name] = "0"
            elif interface.stage == ir.VERTEX:
                self._work = _vertices(interface, attributes, x)
            self._resources = self._settled(made_up, written)
        described = {name: text for name, text in made_up.descriptions.items() if name not in attributes}
        if interface.stage in (ir.VERTEX, *ir.PRIMITIVE_STAGES):
            filling = "0" if interface.stage == ir.VERTEX else "random, from 0 to 1"
            described |= {each.name: filling for each in interface.inputs if each.name in described}
        self.subject = Subject(self._run, lambda: [self._source], described)

    def _check_lane(self, interface: ir.Interface) -> None:
        lane, (width, height, _) = self.lane, self.extents
        count = math.prod(self.extents) * interface.invocations()
        if isinstance(lane, tuple) and not (lane[0] < width and lane[1] < height):
            raise UsageError(f"a picture of {width}x{height} has no pixel {lane}")
        if isinstance(lane, int) and lane >= count:
            raise UsageError(f"there are {count:,} invocations, so none is number {lane}")

    def _settled(self, made_up: MadeUp, written: nodes.Shader) -> Resources:
        """A made-up buffer is vast, and filled only where it is read. A first run finds what is needed."""
        interpreter, reach = Interpreter(written, self._size), _Reach()

        def run(resources: Resources, reads: Watcher) -> None:
            monitor = Monitor(self._step_limit, watchers=[reads, reach])
            with contextlib.suppress(StepLimitError):
                if self._stand_ins:
                    self._stand_ins.bind(resources)
                    stages: Table[Stage] = self._table.map(
                        lambda each: _Watched(each._as_written(), self._size, monitor)
                    )
                    StagedPipeline(stages).trace_rays(resources, self.extents, monitor)
                else:
                    launch(interpreter, resources, self._work, monitor)

        made_up.run(run, every_value=True)
        fresh = made_up.binder.resources.clone()
        if self._stand_ins:
            self._stand_ins.bind(fresh)
        ends: dict[int, int] = defaultdict(int)
        names = {str(slot): each for slot, each in fresh.buffers.items()}
        names |= {f"the buffer at {at:#x}": each for at, each in fresh.addressed.items()}
        for name, buffer in names.items():
            ends[id(buffer)] = max(
                ends[id(buffer)], reach.ends[name] + -reach.ends[name] % _SPARE_BYTES, _SPARE_BYTES
            )
        for buffer in names.values():
            if len(buffer.data) >= _VAST_BYTES:
                buffer.data = buffer.data[: ends[id(buffer)]].copy()
        return Resources(**{each.name: getattr(fresh, each.name) for each in fields(Resources)})

    def _run(self, stepper: Stepper) -> str:
        monitor = Monitor(self._step_limit)
        try:
            (self._trace if self._stand_ins else self._launch)(stepper, monitor)
        except (SimulationError, StepLimitError) as error:
            return f"error: {error}"
        return "\n".join(f"warning: {bug}" for bug in monitor.bugs)

    def _trace(self, stepper: Stepper, monitor: Monitor) -> None:
        compiled, table = self._compiled, self._table
        sources = table.map(lambda each: self._source if each is compiled else each._as_written())
        linked = load_rays(compiled.target, table.map(lambda each: each._binary))
        pipeline = ExaminedPipeline(linked, lambda: sources, self._size, Checks(), stepper)
        pipeline.trace_rays(self._resources.clone(), self.extents, monitor)

    def _launch(self, stepper: Stepper, monitor: Monitor) -> None:
        compiled = self._compiled
        executable = load(compiled.target, compiled._binary)
        executable = with_checks(executable, compiled.stage, compiled._as_written, self._size, Checks())
        executable = beside(
            executable, compiled.stage, lambda: self._source, self._size, Looking(guest=stepper)
        )
        launch(executable, self._resources.clone(), self._work, monitor)


def _vertices(interface: ir.Interface, given: Mapping[str, object], least: int) -> VertexBatch:
    attributes = vertex_attributes(interface, given)
    rows = [len(words) for words in attributes.values() if words.ndim == 2]
    count = min(rows, default=least)
    words = {
        at: each[:count] if each.ndim == 2 else np.tile(each, (count, 1)) for at, each in attributes.items()
    }
    return VertexBatch(np.arange(count, dtype=np.uint32), words)


def _primitives(
    shader: nodes.Shader, invocations: int, corners: dict[int, Words], given: Container[str]
) -> PrimitiveBatch:
    """An input that is `given` has its value from `corners` in every vertex."""
    rng, recipe = np.random.default_rng(0), Recipe(0, (), 2, (0, 1), (1, 1, 1))
    batch = made_up_batch(
        shader.interface, least_size(shader), rng, partial(random_varyings, rng, recipe), invocations
    )
    for each in shader.interface.inputs:
        if each.name in given:
            own = slice(each.component, each.component + each.count)
            (batch.vertices | batch.patch)[each.location][..., own] = corners[each.location][0, own]
    return batch
