"""A ray pipeline whose source is interpreted beside each launch: for bugs, printing and a debugger."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

from tepui.errors import SimulationError, UsageError
from tepui.ir.nodes import Shader
from tepui.sim.checks import MORE_STEPS, Checks, Examiner, numbers
from tepui.sim.checks.rays import InspectedStage
from tepui.sim.executable import Bug, Monitor, StepLimitError
from tepui.sim.rays.batch import RayBatch
from tepui.sim.rays.pipeline import RayExecutable, Table
from tepui.sim.rays.running import Stage, StagedPipeline
from tepui.sim.resources import Resources
from tepui.sim.source.beside import Guest
from tepui.sim.source.printing import Printer


class _WatchedStage:
    """A guest sees only the stages that have symbols. `callers` has those that are under way."""

    def __init__(
        self,
        stage: Stage,
        size: tuple[int, int, int],
        real: Monitor,
        guest: Guest | None,
        callers: list[Shader],
    ) -> None:
        self.shader, self._stage, self._size, self._real = stage.shader, stage, size, real
        self._guest, self._callers = guest if stage.shader.symbols else None, callers

    def shade_rays(self, resources: Resources, batch: RayBatch, monitor: Monitor) -> None:
        shader, guest = self.shader, self._guest
        own = replace(
            monitor, watchers=[Printer(shader, self._real.printed)] if shader.interface.formats else []
        )
        is_called = any(caller.symbols for caller in self._callers)
        with guest.inside_call() if guest and is_called else contextlib.nullcontext():
            if guest:
                own.watchers.append(guest.watcher(shader, self._size, own, self._real))
            self._callers.append(shader)
            self._stage.shade_rays(resources, batch, own)
            self._callers.pop()


class ExaminedPipeline:
    """`read` gives the stages as they were written, with symbols if there is a guest."""

    def __init__(
        self,
        executable: RayExecutable,
        read: Callable[[], Table[Shader]],
        subgroup_size: int,
        checks: Checks,
        guest: Guest | None = None,
    ) -> None:
        if checks.mediump_error is not None:
            raise UsageError("the error that mediump makes is not measured in ray pipelines")
        self._executable, self._read, self._subgroup_size = executable, read, subgroup_size
        self._checks, self._guest = checks, guest

    @cached_property
    def _source(self) -> Table[Shader]:
        return self._read()

    def trace_rays(self, resources: Resources, size: tuple[int, int, int], monitor: Monitor) -> None:
        found: dict[str, Bug] = {}
        prints = any(shader.interface.formats for shader in self._source.stages())
        source = (
            self._run_source(resources, size, monitor, found)
            if self._checks.wanted or self._guest or prints
            else None
        )
        self._checks.judge(found.values(), monitor)
        self._executable.trace_rays(resources, size, monitor)
        for shader in self._source.stages() if self._guest and source else ():
            assert self._guest and source
            self._guest.compare(shader, size, numbers.Outcome(source, None), numbers.Outcome(resources, None))

    def _run_source(
        self, resources: Resources, size: tuple[int, int, int], monitor: Monitor, found: dict[str, Bug]
    ) -> Resources | None:
        """On a copy, which it gives if the run ends."""
        callers: list[Shader] = []

        def stage(shader: Shader) -> Stage:
            inspected = InspectedStage(shader, self._subgroup_size, self._checks, found)
            return _WatchedStage(inspected, size, monitor, self._guest, callers)

        for shader in self._source.stages():
            resources = Examiner(shader, self._subgroup_size).snapshot(resources)
        try:
            StagedPipeline(self._source.map(stage)).trace_rays(
                resources, size, Monitor(MORE_STEPS * monitor.step_limit)
            )
        except StepLimitError:  # the real run will say so
            return None
        except SimulationError:  # the shader's own bug, if it has one, says more than the rule that it broke
            if all(map(self._checks.allows, found.values())):
                raise
        return resources
