"""`tepui run`."""

from __future__ import annotations

import io
from collections import Counter
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from tepui import files
from tepui.cli import launching, options
from tepui.cli.output import advise, check_picture, complain, say
from tepui.errors import describe_caught
from tepui.printable import one_line
from tepui.targets.spirv.chips import INTERPRETER

if TYPE_CHECKING:
    from tepui.driver.settings import Settings
    from tepui.script.backends import TargetBackend
    from tepui.script.outcome import Outcome
    from tepui.script.running import RunOptions
    from tepui.sim.checks import Checks


def _lane_and_paths(
    trace: str | None, paths: tuple[str, ...]
) -> tuple[int | tuple[int, int] | None, tuple[str, ...]]:
    """The lane is optional, so what follows a bare `--trace` may be the first file."""
    if trace is None:
        return None, paths
    lane = launching.lane_in(trace)
    return (0, (trace, *paths)) if lane is None else (lane, paths)


@click.command()
@click.argument("paths", metavar="FILE...", nargs=-1)
@options.target(INTERPRETER.name)
@click.option("--image", metavar="OUT.png", help="Save the framebuffer as the script leaves it.")
@click.option(
    "--trace",
    metavar="[LANE|X,Y]",
    is_flag=False,
    flag_value="0",
    help="Show the lines that one invocation, vertex or pixel runs, with their values.  [default: lane 0]",
)
@click.option("--registers", is_flag=True, help="Trace the target's instructions and registers instead.")
@launching.steps
@options.checking
@options.jobs
@options.compiling
@options.robust
def command(
    paths: tuple[str, ...],
    target: str,
    jobs: int | None,
    image: str | None,
    trace: str | None,
    registers: bool,
    step_limit: int,
    checks: Checks,
    **compiling: Any,
) -> None:
    """Run .shader_test and .amber files, and check what they expect.

    A folder stands for the tests below it. `-t ir` is the interpreter, and `-t vulkan` an installed driver;
    other targets run their machine code on a simulator. A data race fails a test.

    \b
    Example:
      tepui run examples/prefix_sum.shader_test -t gfx1030
    """
    from tepui.api.testing import backend_for, with_symbols
    from tepui.driver.folders import find_scripts
    from tepui.driver.manifest.project import Project
    from tepui.driver.spec_ids import check_spec_ids_of_files
    from tepui.script.outcome import Outcome
    from tepui.script.running import RunOptions
    from tepui.workers import map_isolated

    lane, paths = _lane_and_paths(trace, paths)
    if not paths:
        raise click.UsageError("Missing argument 'FILE...'.")
    scripts = find_scripts(paths)
    if image and len(scripts) > 1:
        raise click.UsageError("--image takes one file")
    if image is not None:
        check_picture(image, *scripts)
    project = Project(compiling)
    if registers and lane is None:
        raise click.UsageError("--registers goes with --trace")
    by_line = lane is not None and not registers
    common = with_symbols(project.settings, by_line)
    backend = backend_for(target, common, checks)
    settings = {path: project.settings_of(path, checks_names=False) for path in scripts}
    check_spec_ids_of_files(settings.items(), project.settings)
    own = {
        path: with_symbols(each, by_line) for path, each in settings.items() if each is not project.settings
    }
    run = partial(
        _run, target, backend, own, RunOptions(common.source, step_limit, lane, picture=bool(image))
    )
    outcomes = (
        map(run, scripts)
        if len(scripts) == 1
        else map_isolated(run, scripts, lambda path, why: Outcome(path, "FAIL", why), jobs=jobs)
    )
    counts: Counter[str] = Counter()
    reasons = []
    for outcome in outcomes:
        reasons.append(outcome.why)
        counts[outcome.status] += 1
        _report(outcome)
        if lane is not None and outcome.monitor.executed and not outcome.monitor.trace:
            _warn(outcome.file, "nothing to trace: that lane or pixel never ran")
        if image:
            _save_picture(outcome, image)
    say(f"{counts['PASS']} passed, {counts['FAIL']} failed, {counts['SKIP']} skipped")
    advise(reasons)
    if counts["FAIL"]:
        raise click.exceptions.Exit(1)


def _run(
    target: str, backend: TargetBackend, own: dict[str, Settings], settings: RunOptions, path: str
) -> Outcome:
    """A bug that one script meets costs only that script. `own` has those with settings of their own."""
    from tepui.api.testing import backend_for
    from tepui.script.outcome import Outcome
    from tepui.script.runner import run_file

    try:
        if path in own:
            backend = backend_for(target, own[path], backend.checks)
            settings = replace(settings, source=own[path].source)
        return run_file(path, backend, settings)
    except Exception as error:
        return Outcome(path, "FAIL", describe_caught(error))


def _warn(where: str, what: str) -> None:
    complain(one_line(f"{where}: warning: {what}"))


def _report(outcome: Outcome) -> None:
    for step in outcome.monitor.trace:
        say(one_line(str(step)))
    for line in outcome.monitor.printed:
        say(one_line(line.in_full()))
    for access in outcome.monitor.out_of_range:
        _warn(access.where(outcome.file), f"out of range: {access}")
    for warning in outcome.warnings:
        _warn(outcome.file, warning)
    say(str(outcome))


def _save_picture(outcome: Outcome, path: str) -> None:
    from PIL import Image

    if outcome.picture is None:
        _warn(outcome.file, f"nothing was drawn, so {path} is not written")
        return
    encoded = io.BytesIO()
    Image.fromarray(outcome.picture).save(encoded, "PNG")
    files.write(path, encoded.getvalue())
