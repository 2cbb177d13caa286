"""`tepui check`."""

from __future__ import annotations

from collections import Counter
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from tepui.cli import options
from tepui.cli.output import advise, say
from tepui.errors import TepuiError, describe_caught
from tepui.printable import one_line

if TYPE_CHECKING:
    from tepui.driver.settings import Settings
    from tepui.sim.checks import Checks


class _Job(NamedTuple):
    file: str
    included: bool
    settings: Settings
    permutation: str  # what follows the file's name
    in_folder: bool  # it was found, not named


@click.command()
@click.argument("paths", metavar="FILE...", nargs=-1, required=True)
@options.target()
@options.compiling_beside_own_effort
@options.pipeline
@options.checking
@options.jobs
@click.option("--inputs", metavar="FILE.shader_test", help="Take inputs from this script's commands.")
@click.option(
    "--seed", type=click.IntRange(0), default=0, show_default=True, help="For the generated inputs."
)
@click.option(
    "--effort",
    type=click.FloatRange(0, 1000),
    default=1.0,
    show_default=True,
    help="How long to search for inputs; 0 uses only those given.",
)
def command(
    paths: tuple[str, ...],
    target: str,
    jobs: int | None,
    inputs: str | None,
    seed: int,
    effort: float,
    checks: Checks,
    **settings: Any,
) -> None:
    """Name the first stage of the compiler that changes a result.

    Each shader is run after every pass and as machine code; `-t ir` checks the optimiser alone. A check is
    conclusive (PASS) when its inputs give defined results and together run 70% of the instructions.
    A bug in the shader itself, such as a data race, is a FAIL.

    \b
    Example:
      tepui check examples/blur.comp -t gfx1030
    """
    from tepui.api.checking import pipeline_to_check
    from tepui.driver.manifest.project import Project
    from tepui.driver.scan import scan
    from tepui.driver.spec_ids import check_spec_ids_of_files
    from tepui.driver.variants import as_options, differences, request_of
    from tepui.workers import map_isolated

    project = Project(settings)
    pipeline_to_check(target, project.settings)  # wrong usage shows once, here
    found = []
    for each in scan(paths, project):
        permutations = project.recipe(each.file).permutations
        for own, variant in zip(permutations, differences(list(map(request_of, permutations))), strict=True):
            label = f" [{as_options(variant)}]" * bool(variant)
            found.append(_Job(each.file, each.included, own, label, each.file not in paths))
    check_spec_ids_of_files([(job.file, job.settings) for job in found if not job.included], project.settings)
    check = partial(_check, target, inputs, seed, effort, checks)
    counts: Counter[str] = Counter()
    printed = []
    for lines in map(check, found) if len(found) == 1 else map_isolated(check, found, _failed, jobs=jobs):
        for status, line in lines:
            counts[status] += 1
            printed.append(line)
            say(f"{status} {line}")
    if found and not counts:
        raise TepuiError("every file was left out, so nothing was checked")
    say(
        f"{counts['PASS']} conclusive, {counts['INCONCLUSIVE']} inconclusive, "
        f"{counts['MISMATCH']} mismatched, {counts['FAIL']} failed"
    )
    advise(printed)
    if counts["MISMATCH"] or counts["FAIL"]:
        raise click.exceptions.Exit(1)


def _failed(found: _Job, why: str) -> list[tuple[str, str]]:
    name = one_line(found.file)
    return [("FAIL", (why if why.startswith(name) else f"{name}: {why}") + one_line(found.permutation))]


def _check(
    target: str, inputs: str | None, seed: int, effort: float, checks: Checks, found: _Job
) -> list[tuple[str, str]]:
    """A status and a line for each of the file's entry points."""
    from tepui.api.checking import check_entries
    from tepui.driver.entries import load_entries
    from tepui.driver.modules import Module
    from tepui.driver.spec_ids import specialised

    try:
        entries = load_entries(found.file, found.settings, included=found.included)
        settings = specialised(found.settings, [each for each in entries if isinstance(each, Module)])
        verdicts = check_entries(entries, target, settings, inputs, seed, effort, checks, found.in_folder)
    except Exception as error:
        return _failed(found, describe_caught(error))
    return [
        (
            verdict.status,
            one_line(f"{found.file}{f' ({name})' * (len(verdicts) > 1)}{found.permutation}")
            + f": {verdict.why}",
        )
        for name, verdict in verdicts.items()
    ]
