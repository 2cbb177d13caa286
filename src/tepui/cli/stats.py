"""`tepui stats`."""

from __future__ import annotations

from typing import Any

import click

from tepui.cli import options
from tepui.cli.output import check_output, fail_with, progress_bar, write_result
from tepui.errors import UsageError


def _budget(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> dict[str, float]:
    from tepui.report.gates import parse_limit

    limits = {}
    for key, value, is_percentage in map(parse_limit, texts):
        if is_percentage and key != "occupancy":
            raise UsageError(f"a budget for {key} is a number, not a percentage")
        limits[key] = value / 100 if is_percentage else value
    return limits


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@options.targets_by_file
@click.option("--json", "as_json", is_flag=True, help="One JSON object a shader a line.")
@click.option("--csv", "as_csv", is_flag=True, help="Comma-separated values.")
@click.option("--sort", metavar="KEY", help="Put the worst in this statistic first.")
@click.option("--max", "maximum", metavar="KEY=N", multiple=True, callback=_budget, help="Exit 1 above this.")
@click.option("--min", "minimum", metavar="KEY=N", multiple=True, callback=_budget, help="Exit 1 below this.")
@click.option("--repeat", type=click.IntRange(1), default=1, help="Report the best compile_ms of N compiles.")
@options.timeout("permutation of a file")
@click.option("--cluster", metavar="ADDRESS", help="Compile on this Dask scheduler's workers.")
@click.option(
    "--cache/--no-cache", default=True, help="Reuse the results of what has not changed.  [default: cache]"
)
@options.jobs
@options.output
@options.compiling
@options.pipeline
@options.link
@options.driver
@options.costing
def command(
    paths: tuple[str, ...],
    targets: tuple[str, ...],
    as_json: bool,
    as_csv: bool,
    sort: str | None,
    maximum: dict[str, float],
    minimum: dict[str, float],
    output: str | None,
    **settings: Any,
) -> None:
    """Compile files or folders of shaders, and report what each costs.

    With -o, a name that ends in .jsonl or .csv chooses the format.

    \b
    Example:
      tepui stats examples -t gfx1030 -t mali-g610 --sort cost --min occupancy=0.25
    """
    from tepui.api.corpus import stats
    from tepui.driver.manifest.project import Project
    from tepui.report import record_files, records, table
    from tepui.report.jobs import over_budgets

    if as_json and as_csv:
        raise UsageError("choose --json or --csv, not both")
    check_output(output, *paths)
    with progress_bar("compiling") as progress:
        found = stats(paths, targets, progress=progress, **settings)
    project = Project({"manifest": settings["manifest"]})
    offences = over_budgets(found, project, maximum, minimum)
    if sort:
        found = records.worst_first(found, sort)
    if as_json or (not as_csv and str(output).lower().endswith((".jsonl", ".json"))):
        write_result(record_files.to_json_lines(found), output)
    elif as_csv or str(output).lower().endswith(".csv"):
        write_result(record_files.to_csv(found), output)
    else:
        write_result(table.to_table(found, [sort or "", *maximum, *minimum]), output)
    fail_with([*records.complaints(found), *offences])
