"""`tepui tune`."""

from __future__ import annotations

import json
from typing import Any

import click

from tepui.cli import options
from tepui.cli.launching import launching
from tepui.cli.output import check_output, fail_with, progress_bar, write_result


def _vary(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for name, _equals, values in (text.partition("=") for text in texts):
        found.setdefault(name, []).extend(values.split(","))
    return found


@click.command()
@click.argument("file")
@options.targets
@click.option(
    "--vary",
    metavar="NAME=A,B,C",
    multiple=True,
    required=True,
    callback=_vary,
    help="Values of a macro, or of a specialization constant by its name or id.",
)
@click.option("--where", metavar="CONDITION", help="Try only the variants for which this holds.")
@click.option("--gpu", "gpus", metavar="NAME", multiple=True, help="See `tepui gpus`. Repeat it for several.")
@click.option(
    "--groups", metavar="EXPRESSIONS", help="The workgroups, such as '4096/BX,4096/BY', rounded up."
)
@launching
@click.option(
    "--tolerance",
    type=click.FloatRange(0),
    default=1e-4,
    show_default=True,
    help="By how much floats may differ, relatively.",
)
@click.option("--no-compare", is_flag=True, help="Keep variants whose results differ.")
@options.timeout("variant")
@click.option("--cluster", metavar="ADDRESS", help="Use this Dask scheduler's workers.")
@options.jobs
@options.output
@options.compiling
def command(
    file: str,
    targets: tuple[str, ...],
    as_json: bool,
    whole: bool,
    no_compare: bool,
    output: str | None,
    **settings: Any,
) -> None:
    """Try a grid of macros and specialization constants, and rank the variants for each GPU.

    A variant that does not fit, or whose results differ from the others', is dropped.

    \b
    Example:
      tepui tune examples/similarity.comp -t gfx1100 --vary PAD=0,1 --groups 32,32
    """
    from tepui.api.tuning import tune
    from tepui.profiling.ranking_text import to_text

    check_output(output, file)
    settings |= {"tolerance": None} if no_compare else {}
    with progress_bar("tuning") as progress:
        found = tune(options.as_source(file), targets, progress=progress, **settings)
    as_json = as_json or str(output).lower().endswith(".json")
    write_result(json.dumps(found.data) + "\n" if as_json else to_text(found.data, whole), output)
    fail_with([f"{file}: no variant is left for {gpu}" for gpu, best in found.best.items() if best is None])
