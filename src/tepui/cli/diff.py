from __future__ import annotations

import click

from tepui.cli import options


@click.command()
@click.argument("old", metavar="OLD.jsonl")
@click.argument("new", metavar="NEW.jsonl")
@click.option("--markdown", is_flag=True, help="Write Markdown, for a pull request.")
@click.option(
    "--fail-on",
    metavar="KEY=N[%]",
    multiple=True,
    help="Exit 1 if this statistic's total gets worse by more than N, or a shader stops compiling.",
)
@click.option(
    "--top", type=click.IntRange(0), default=5, show_default=True, help="Largest changes to list each way."
)
@options.output
def command(
    old: str, new: str, markdown: bool, fail_on: tuple[str, ...], top: int, output: str | None
) -> None:
    """Compare two files of stats records: what was helped and what was hurt.

    \b
    Example:
      tepui diff old.jsonl new.jsonl --fail-on instructions=1% --fail-on spills=0
    """
    from tepui.report import diff_text, gates, record_files, records
    from tepui.report.diff import compare

    diff = compare(record_files.load(old), records.load(new))
    failures = gates.regressions(diff, fail_on)
    options.emit(diff_text.render(diff, markdown=markdown, top=top, failures=failures), output)
    options.fail_with([f"regression: {failure}" for failure in failures])
