"""Running a .shader_test or .amber file."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from typing import Any, Literal, Unpack

from numpy.typing import NDArray

from tepui import files, limits
from tepui.api.sources import settings_for
from tepui.driver.settings import CompileOptions, Settings, pass_options, target_options
from tepui.driver.spec_ids import check_spec_ids_of_files
from tepui.ir.state import PipelineState
from tepui.script.backends import TargetBackend
from tepui.script.runner import run_file
from tepui.script.running import RunOptions
from tepui.sim.checks import Checks
from tepui.sim.source.beside import Looking


@dataclass(frozen=True)
class Outcome:
    """How a test ended. It is true only if it passed, so `assert tepui.run_test(...)` is a whole test."""

    status: Literal["PASS", "FAIL", "SKIP"]
    why: str
    picture: NDArray[Any] | None  # the framebuffer as (height, width, 4) bytes, if the test drew
    out_of_range: list[str]  # these two are as in `Run`
    trace: list[str]
    warnings: list[str] = field(default_factory=list)  # constants never set, and bugs that were let pass
    printed: list[str] = field(default_factory=list)  # as in `Run`

    def __bool__(self) -> bool:
        return self.status == "PASS"


def backend_for(target: str, settings: Settings, checks: Checks | None = None) -> TargetBackend:
    """A script has formats and samples of its own."""
    state = PipelineState(robust_buffer_access=settings.state.robust_buffer_access)
    options, passes = target_options(settings._replace(state=state), target), pass_options(settings)
    looking = Looking(settings.source.symbols)
    return TargetBackend(target, options, settings.spec, passes, checks=checks or Checks(), looking=looking)


def with_symbols(settings: Settings, wanted: bool = True) -> Settings:
    """They keep the source's variables, and make a trace follow the source."""
    return settings._replace(source=settings.source._replace(symbols=wanted))


def run_test(
    path: files.AnyPath,
    target: str,
    *,
    trace_lane: int | tuple[int, int] | None = None,
    trace_registers: bool = False,
    step_limit: int = limits.SIMULATED_STEPS,
    allow_races: bool = False,
    allow_undefined: bool = False,
    find_nans: bool = False,
    mediump_error: float | None = None,
    **options: Unpack[CompileOptions],
) -> Outcome:
    """Run a piglit, VkRunner or Amber script on a target, and check its probes.

    `trace_lane` is the number of an invocation or vertex, or a pixel's (x, y). Checks are as in `dispatch`.
    """
    settings, file = settings_for(path, options), os.fspath(path)
    check_spec_ids_of_files([(file, settings)], settings)
    settings = with_symbols(settings, trace_lane is not None and not trace_registers)
    run = RunOptions(settings.source, step_limit, trace_lane, picture=True)
    checks = Checks(allow_races, allow_undefined, find_nans, mediump_error)
    outcome = run_file(file, backend_for(target, settings, checks), run)
    strays = [f"{access.where(file)}: {access}" for access in outcome.monitor.out_of_range]
    trace = list(map(str, outcome.monitor.trace))
    return Outcome(
        outcome.status,
        outcome.why,
        outcome.picture,
        strays,
        trace,
        outcome.warnings,
        [*outcome.monitor.printed],
    )
