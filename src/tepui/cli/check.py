"""`tepui check`."""

from __future__ import annotations

from collections import Counter
from functools import partial
from itertools import chain
from typing import Any

import click

from tepui import files
from tepui.cli import options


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
def command(paths: tuple[str, ...], target: str, jobs: int, **settings: Any) -> None:
    """Run shaders after every pass and as machine code, and name the first stage that changes a result.

    `-t ir` checks the optimiser alone. A check is conclusive (PASS) when its inputs give defined results
    and together run 70% of the instructions.

    \b
    Example:
      tepui check examples/blur.comp -t gfx1030
    """
    import tepui.api.checking  # noqa: F401  # before the workers fork
    from tepui.report.compiling import SUFFIXES
    from tepui.workers import map_isolated

    found = files.find(paths, SUFFIXES)
    first, rest = _check(target, settings, found[0]), found[1:]  # wrong usage shows here, once
    others = map_isolated(partial(_check, target, settings), rest, _failed, jobs=jobs) if rest else ()
    counts: Counter[str] = Counter()
    for lines in chain([first], others):
        for status, line in lines:
            counts[status] += 1
            click.echo(f"{status} {line}")
    click.echo(
        f"{counts['PASS']} conclusive, {counts['INCONCLUSIVE']} inconclusive, "
        f"{counts['MISMATCH']} mismatched, {counts['FAIL']} failed"
    )
    if counts["MISMATCH"] or counts["FAIL"]:
        raise click.exceptions.Exit(1)


def _failed(path: str, why: str) -> list[tuple[str, str]]:
    return [("FAIL", why if why.startswith(path) else f"{path}: {why}")]


def _check(target: str, settings: dict[str, Any], path: str) -> list[tuple[str, str]]:
    """A status and a line for each of the file's stages."""
    from tepui.api.checking import check
    from tepui.errors import UsageError
    from tepui.verify.check import failure

    try:
        verdicts = check(path, target, **settings)
    except UsageError:
        raise
    except Exception as error:
        return _failed(path, failure(error).why)
    return [
        (verdict.status, f"{path}{f' ({stage})' * (len(verdicts) > 1)}: {verdict.why}")
        for stage, verdict in verdicts.items()
    ]
