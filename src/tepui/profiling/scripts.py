"""Times every launch of a test script. The script runs whole, so each launch finds its true data."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from typing import Any, Final

import numpy as np

from tepui.api.testing import backend_for
from tepui.cost.table import Gpu
from tepui.driver.modules import module_of
from tepui.driver.settings import Settings
from tepui.errors import TepuiError
from tepui.files import read_text
from tepui.frontend.shader import Shader, clean_text
from tepui.profiling.launches import Progress, Steps, Timed
from tepui.profiling.programs import Program
from tepui.profiling.rays import RayProgram
from tepui.script.program import Stage
from tepui.script.runner import run_file
from tepui.script.running import RunOptions
from tepui.sim.executable import Monitor, QuadBatch, QuadResult, VertexBatch, VertexResult
from tepui.sim.meshes import MeshBatch
from tepui.sim.primitives import PrimitiveBatch, PrimitiveResult, shade_primitives
from tepui.sim.rays.pipeline import Table
from tepui.sim.resources import Resources
from tepui.sim.timing import Model
from tepui.targets.base import Binary

_RUN: Final = 32  # quads that follow each other: whole waves on every target
_RUNS: Final = 48  # in the sample of a draw
_VERTICES: Final = 4096


@dataclass
class _Session:
    gpu: Gpu
    step_limit: int
    progress: Progress | None
    launches: list[Timed] = field(default_factory=list)
    finish_draw: Callable[[], None] = lambda: None


class _Timer:
    """An executable that times a sample of each launch, on a copy of its resources, before it runs it."""

    def __init__(self, program: Program, session: _Session) -> None:
        self._program, self._session = program, session
        self._model = Model.of(program.binary, session.gpu)
        self._random = np.random.default_rng(0)
        self._runs: list[tuple[float, QuadBatch]] = []  # of the draw so far: those with the lowest lots
        self._quads = 0
        self._resources = Resources()  # as the draw found them

    def _monitor(self) -> Monitor:
        return Monitor(
            self._session.step_limit, watchers=[Steps(self._session.progress, self._model.expected_steps)]
        )

    def _time(
        self,
        invocations: int,
        run: Callable[[Monitor], object],
        starts: bool = True,
        groups: int = 0,
        sampled: int = 0,
    ) -> None:
        model = self._model if starts else self._model.already_started()
        timing = model.time_sample(
            run, self._monitor(), invocations, sampled, (groups, 1, 1) if groups else None
        )
        self._session.launches.append(Timed(self._program, {"invocations": invocations}, timing))

    def dispatch(self, resources: Resources, groups: tuple[int, int, int], monitor: Monitor) -> None:
        self._session.finish_draw()
        executable, size = self._program.executable, self._program.binary.interface.workgroup_size
        timing = self._model.dispatch(executable, resources.clone(), groups, self._monitor())
        shape = {"groups": list(groups), "workgroup": list(size), "invocations": math.prod([*groups, *size])}
        self._session.launches.append(Timed(self._program, shape, timing))
        executable.dispatch(resources, groups, monitor)

    def shade_vertices(self, resources: Resources, batch: VertexBatch, monitor: Monitor) -> VertexResult:
        self._session.finish_draw()
        shade, sample = self._program.executable.shade_vertices, _rows(batch, slice(_VERTICES))
        # A draw starts once, and that is counted with its pixels.
        self._time(len(batch.vertex_index), lambda watched: shade(resources.clone(), sample, watched), False)
        return shade(resources, batch, monitor)

    def shade_primitives(
        self, resources: Resources, batch: PrimitiveBatch, monitor: Monitor
    ) -> PrimitiveResult:
        self._session.finish_draw()
        executable, interface = self._program.executable, self._program.binary.interface
        count = batch.invocations(interface)
        sample = batch.first(-(-len(batch.primitive_id) * _VERTICES // max(count, 1)))
        groups = batch.count(interface) if isinstance(batch, MeshBatch) else 0
        if count:
            self._time(
                count,
                lambda watched: shade_primitives(executable, resources.clone(), sample, watched),
                False,
                groups,
                sample.invocations(interface),
            )
        return shade_primitives(executable, resources, batch, monitor)

    def shade_quads(self, resources: Resources, batch: QuadBatch, monitor: Monitor) -> QuadResult:
        if not self._quads:
            self._resources, self._session.finish_draw = resources.clone(), self._finish_draw
        count = len(batch.coverage)
        self._quads += count
        runs = [(self._random.random(), _rows(batch, slice(at, at + _RUN))) for at in range(0, count, _RUN)]
        self._runs = sorted(self._runs + runs, key=lambda run: run[0])[:_RUNS]
        return self._program.executable.shade_quads(resources, batch, monitor)

    def _finish_draw(self) -> None:
        if self._quads:
            runs = sorted((run for _, run in self._runs), key=lambda run: -len(run.coverage))
            shade, pixels = self._program.executable.shade_quads, 4 * self._quads
            self._runs, self._quads = [], 0
            self._time(pixels, lambda watched: shade(self._resources, _joined(runs), watched))


class _RayTimer:
    """Likewise, for a ray pipeline."""

    def __init__(self, table: Table[Program], session: _Session) -> None:
        self._linked, self._session = RayProgram(table, session.gpu), session

    def trace_rays(self, resources: Resources, size: tuple[int, int, int], monitor: Monitor) -> None:
        session = self._session
        session.finish_draw()
        if all(size):
            watched = Monitor(session.step_limit, watchers=[Steps(session.progress, 0)])
            session.launches += self._linked.time(resources.clone(), size, watched)
        self._linked.pipeline.trace_rays(resources, size, monitor)


def _rows(batch: Any, rows: slice) -> Any:
    def part(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: each[rows] for key, each in value.items()}
        return value[rows] if isinstance(value, np.ndarray) else value

    return replace(batch, **{each.name: part(getattr(batch, each.name)) for each in fields(batch)})


def _joined(batches: list[QuadBatch]) -> QuadBatch:
    def whole(parts: list[Any]) -> Any:
        if isinstance(parts[0], dict):
            return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
        return np.concatenate(parts) if isinstance(parts[0], np.ndarray) else parts[0]

    names = [each.name for each in fields(QuadBatch)]
    return QuadBatch(**{name: whole([getattr(batch, name) for batch in batches]) for name in names})


def time_script(
    file: str, target: str, gpu: Gpu, settings: Settings, step_limit: int, progress: Progress | None
) -> tuple[list[Timed], list[str]]:
    """The launches, and warnings. A script that does not pass has no profile, as it stops part of the way."""
    session, text = _Session(gpu, step_limit, progress), clean_text(read_text(file), file)
    linked: list[Program] = []

    def program_of(shader: Shader, binary: Binary) -> Program:
        return Program(module_of(shader, text)._replace(file=file), binary)

    def rays_of(table: Table[tuple[Shader, Binary]]) -> _RayTimer:
        return _RayTimer(table.map(lambda pair: program_of(*pair)), session)

    def stage_of(shader: Shader, binary: Binary) -> Stage:
        program = program_of(shader, binary)
        if binary.interface.stage == "fragment" and linked and linked[-1].module.stage == "vertex":
            vertex, fragment = linked[-1].module, program.module
            linked[-1].module, program.module = (
                vertex._replace(partner=fragment),
                fragment._replace(partner=vertex),
            )
        linked.append(program)
        return Stage(_Timer(program, session), binary.interface)

    backend = replace(backend_for(target, settings), stage_of=stage_of, rays_of=rays_of)
    outcome = run_file(file, backend, RunOptions(settings.source, step_limit))
    if outcome.status != "PASS":
        verb = "fails" if outcome.status == "FAIL" else "is skipped"
        raise TepuiError(f"the script {verb}, so it has no profile: {outcome.why}", file)
    session.finish_draw()
    if not session.launches:
        raise TepuiError("the script neither draws nor dispatches, so there is nothing to time", file)
    session.launches[0].strays = [f"{each.where(file)}: {each.what}" for each in outcome.monitor.out_of_range]
    return session.launches, outcome.warnings
