"""`tepui profile`."""

from __future__ import annotations

import json
from typing import Any

import click

from tepui.cli import options
from tepui.cli.launching import launching, split_groups
from tepui.cli.output import check_output, progress_bar, write_result
from tepui.errors import UsageError


@click.command()
@click.argument("file")
@options.target()
@click.option("--gpu", metavar="NAME", help="See `tepui gpus`.  [default: the target's first]")
@click.option(
    "--groups",
    metavar="X,Y,Z",
    callback=split_groups,
    help="Workgroups; or how many vertices, patches or primitives are drawn.",
)
@launching
@click.option(
    "-o", "--output", metavar="PAGE.html", help="Write the explain page too, with the profile on it."
)
@options.compiling
@options.unused_jobs
def command(file: str, target: str, as_json: bool, whole: bool, output: str | None, **settings: Any) -> None:
    """Time a launch on a model of a GPU, and say which lines take the time and why.

    FILE is a test script, or a shader of any stage, around which the rest is made up.

    \b
    Example:
      tepui profile examples/similarity.comp -t gfx1100 --groups 32,32
    """
    from tepui.api.profiling import profile
    from tepui.profiling.text import to_text

    if output == "-" and as_json:
        raise UsageError("the page and the JSON would share standard output: name a file for -o")
    check_output(output, file)
    with progress_bar("simulating", counts=False) as progress:
        found = profile(options.as_source(file), target, progress=progress, **settings)
    if output:
        write_result(found.html, output)
    if output != "-":
        write_result(json.dumps(found.data) + "\n" if as_json else to_text(found.data, whole), None)
