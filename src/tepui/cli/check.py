"""`tepui check`."""

from __future__ import annotations

from collections import Counter
from functools import partial
from typing import Any

import click

from tepui.cli import options
from tepui.cli.output import advise, say
from tepui.errors import describe


@click.command()
@click.argument("paths", metavar="FILE...", nargs=-1, required=True)
@options.target()
@options.compiling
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
    **settings: Any,
) -> None:
    """Name the first stage of the compiler that changes a result.

    Each shader is run after every pass and as machine code; `-t ir` checks the optimiser alone. A check is
    conclusive (PASS) when its inputs give defined results and together run 70% of the instructions.

    \b
    Example:
      tepui check examples/blur.comp -t gfx1030
    """
    from tepui.api.checking import pipeline_to_check
    from tepui.api.settings import settings_from
    from tepui.report.folders import find_shaders
    from tepui.workers import map_isolated

    pipeline_to_check(target, settings_from(settings))  # wrong usage shows once, here
    found = find_shaders(paths)
    check = partial(_check, target, {**settings, "inputs": inputs, "seed": seed, "effort": effort})
    counts: Counter[str] = Counter()
    printed = []
    for lines in map(check, found) if len(found) == 1 else map_isolated(check, found, _failed, jobs=jobs):
        for status, line in lines:
            counts[status] += 1
            printed.append(line)
            say(f"{status} {line}")
    say(
        f"{counts['PASS']} conclusive, {counts['INCONCLUSIVE']} inconclusive, "
        f"{counts['MISMATCH']} mismatched, {counts['FAIL']} failed"
    )
    advise(printed)
    if counts["MISMATCH"] or counts["FAIL"]:
        raise click.exceptions.Exit(1)


def _failed(path: str, why: str) -> list[tuple[str, str]]:
    return [("FAIL", why if why.startswith(path) else f"{path}: {why}")]


def _check(target: str, settings: dict[str, Any], path: str) -> list[tuple[str, str]]:
    """A status and a line for each of the file's stages."""
    from tepui.api.checking import check

    try:
        verdicts = check(path, target, **settings)
    except Exception as error:
        return _failed(path, describe(error))
    return [
        (verdict.status, f"{path}{f' ({stage})' * (len(verdicts) > 1)}: {verdict.why}")
        for stage, verdict in verdicts.items()
    ]
