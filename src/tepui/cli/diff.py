"""`tepui diff`."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

import click

from tepui.cli import options
from tepui.cli.output import check_output, fail_with, write_result
from tepui.errors import UsageError

if TYPE_CHECKING:
    from tepui.api.corpus import Comparison

_TYPED = click.core.ParameterSource.COMMANDLINE


@click.command()
@click.argument("old", metavar="OLD")
@click.argument("new", metavar="NEW")
@click.option("--markdown", is_flag=True, help="Write Markdown, for a pull request.")
@click.option(
    "--fail-on",
    metavar="KEY=N[%]",
    multiple=True,
    help="Exit 1 if this statistic's total gets worse by more than N, or a shader is broken or gone. "
    "The costs, and a key written each:KEY, also hold each shader.",
)
@click.option(
    "--allow-removed", is_flag=True, help="Let the gates pass a shader or target that only OLD has."
)
@click.option(
    "--top", type=click.IntRange(0), default=5, show_default=True, help="Largest changes to list each way."
)
@options.output
@options.targets_by_file
@options.compiling
@options.costing
def command(
    old: str,
    new: str,
    markdown: bool,
    fail_on: tuple[str, ...],
    allow_removed: bool,
    top: int,
    output: str | None,
    targets: tuple[str, ...],
    **settings: Any,
) -> None:
    """Compare two files of stats records: what is helped and hurt.

    Given two versions of a shader instead, it compiles both, and also shows what changed by source line
    and in the assembly. The options from -t on are for that.

    \b
    Example:
      tepui stats examples/matmul.comp -t mali-g610 -o old.jsonl
      tepui stats examples/matmul.comp -t mali-g610 -D TILE=4 -o new.jsonl
      tepui diff old.jsonl new.jsonl --fail-on spills=0 --fail-on guessed_loops=0
    """
    from tepui.api.corpus import diff
    from tepui.driver.file_kinds import SCRIPTS, SOURCES, suffix_of

    check_output(output, old, new)
    if targets or all(suffix_of(file) in (*SOURCES, *SCRIPTS, ".spv", ".tir") for file in (old, new)):
        comparison, details = _compare_shaders(old, new, targets, settings)
    elif any(click.get_current_context().get_parameter_source(name) is _TYPED for name in settings):
        raise UsageError("records are compiled already: options for compiling need two shaders and -t")
    else:
        comparison, details = diff(old, new, allow_removed=allow_removed), {}
    report = comparison.report(markdown=markdown, top=top, fail_on=fail_on)
    for target, text in details.items():
        fence = "`" * max(3, *(len(ticks) + 1 for ticks in re.findall("`*", text)))
        report += (
            f"\n### `{target}`\n\n{fence}diff\n{text}{fence}\n" if markdown else f"\nOn {target}:\n{text}"
        )
    write_result(report, output)
    fail_with([f"regression: {failure}" for failure in comparison.regressions(*fail_on)])


def _compare_shaders(
    old: str, new: str, targets: tuple[str, ...], settings: dict[str, Any]
) -> tuple[Comparison, dict[str, str]]:
    from tepui.api.shader_diff import compare_shaders
    from tepui.driver.manifest.project import Project

    if old.lower().endswith((".jsonl", ".json")):
        raise UsageError("-t is for two shaders; records name their own targets", old)
    targets = targets or Project(settings).recipe(new).targets
    return compare_shaders(options.as_source(old), options.as_source(new), targets, settings)
