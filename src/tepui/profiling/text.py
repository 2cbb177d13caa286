"""A profile as text for a terminal."""

from __future__ import annotations

import os
import textwrap
from collections.abc import Callable, Sequence
from typing import Final

from tepui.printable import one_line
from tepui.profiling.influence import RAYS_NAME
from tepui.profiling.tables import Row
from tepui.wording import aligned, count

WIDTH: Final = 110
CAVEAT: Final = "Times are a model's, of Tepui's own code. They were not measured on hardware."
HEADINGS: Final = {
    "time": "Its share of the launch's time.",
    "cycles": "That share, in cycles.",
    "stall": "The part of those cycles in which waves waited.",
    "runs": "Instructions executed, each counted once for every wave.",
    "lanes": "Active lanes in a wave, on average.",
    "banks": "The worst bank conflict in shared memory.",
    "wasted": "Bytes that were moved only because accesses are scattered.",
}
_MOST_ROWS: Final = 12
_LEAST_SHARE: Final = 0.005
_SOURCE_WIDTH: Final = 60
_NO_LINE: Final = "(no line: set-up, or a module with no debug information)"


def short(number: float) -> str:
    """Three digits, with k, M or G."""
    for suffix in ("", "k", "M", "G"):
        if number < 999.5:
            return f"{number:.3g}{suffix}" if number >= 0.01 else "0"
        number /= 1000
    return f"{number:,.0f}T"


def duration(milliseconds: float) -> str:
    return f"{milliseconds:,.0f} ms" if milliseconds >= 100 else f"{float(f'{milliseconds:.3g}'):g} ms"


def headline(report: Row) -> str:
    return f"{duration(report['milliseconds'])}, {report['cycles']:,.0f} cycles, limited by {report['limit']}"


def stage_name(shader: Row) -> str:
    return f"{'made-up ' * ('stand_in' in shader)}{shader['stage']}"


def launch_text(shader: Row) -> str:
    if "called" in shader:
        return f"{stage_name(shader)}, called about {count(shader['invocations'], 'time')}"
    if "rays" in shader:
        what = f"{'x'.join(map(str, shader['rays']))} invocations"
    elif "drawn" in shader:
        what = f"{shader['groups'][0]:,} {shader['drawn']}"
    elif "groups" in shader:
        what = " workgroups of ".join("x".join(map(str, shader[key])) for key in ("groups", "workgroup"))
    elif "size" in shader:
        what = "{}x{} pixels".format(*shader["size"])
    else:
        what = f"{shader['invocations']:,} invocations"
    several = f"{shader['launches']:,} launches, " if shader["launches"] > 1 else ""
    return (
        f"{stage_name(shader)}, {several}{what}: simulated {shader['sampled_waves']:,} "
        f"of {shader['waves']:,} {shader['wave_size']}-lane waves"
    )


def paragraph(kind: str, text: str) -> list[str]:
    lead = f"  {kind:15}"
    return textwrap.wrap(
        one_line(text), WIDTH, initial_indent=lead, subsequent_indent=" " * len(lead), break_on_hyphens=False
    )


def made_up_text(made_up: dict[str, str]) -> str:
    return "; ".join(f"{name}: {text}" for name, text in made_up.items())


def doubts(report: Row) -> list[tuple[str, str]]:
    """What was made up and what rests on it, each with its heading."""
    found = [("made up", f"{made_up_text(report['made_up'])}.")] if report["made_up"] else []
    found += [("warning", text) for text in report["warnings"]]
    if report["guessed"]:
        advice = "Give real values with --set NAME=VALUE or --set NAME=FILE.npy."
        advice += " For real rays, profile a script that traces them." * (RAYS_NAME in report["made_up"])
        found.append(("", f"So this time is a guess. {advice}"))
    return found


def columns(rows: Sequence[Sequence[str]]) -> list[str]:
    """Right-aligned, but for the last."""
    safe = [[*row[:-1], one_line(row[-1])] for row in rows]
    return [f"  {line}" for line in aligned(safe, text_column=-1)]


def cells(row: Row) -> list[str]:
    return [
        f"{row['share']:.1%}",
        *(short(row[key]) for key in ("cycles", "stalls", "executions")),
        f"{row['active_lanes']:.3g}",
        f"{row['conflict_ways']}-way" if row["bank_conflicts"] else "-",
        f"{short(row['wasted_bytes'])}B" if row["wasted_bytes"] else "-",
    ]


def _table(
    rows: list[Row], first: str, last: str, ends: Callable[[Row], tuple[str, str]], whole: bool
) -> list[str]:
    shown = (
        rows
        if whole
        else [row for row in rows[:_MOST_ROWS] if row["share"] >= _LEAST_SHARE] or rows[:_MOST_ROWS]
    )
    heading = [first, *HEADINGS, last]
    lines = ["", *columns([heading, *([ends(row)[0], *cells(row), ends(row)[1]] for row in shown)])]
    if rest := rows[len(shown) :]:
        lines.append(f"  and {len(rest)} more, which --all shows")
    return lines


def to_text(report: Row, whole: bool = False) -> str:
    """`whole` gives every line, function and instruction."""

    def place(row: Row) -> str:
        prefix = "" if row["file"] == report["file"] else f"{one_line(os.path.basename(row['file']))}:"
        return f"{prefix}{row['line']}" if row["line"] else "-"

    def source(row: Row) -> tuple[str, str]:
        text = row["source"] or ("" if row["line"] else _NO_LINE)
        return place(row), text if len(text) <= _SOURCE_WIDTH else f"{text[: _SOURCE_WIDTH - 3]}..."

    def function(row: Row) -> tuple[str, str]:
        stage = f" ({stage_name(report['shaders'][row['shader']])})" if len(report["shaders"]) > 1 else ""
        return f"{row['own_cycles'] / report['cycles']:.1%}", row["function"] + stage

    def instruction(row: Row) -> tuple[str, str]:
        return place(row), f"{row['address']:#06x} {row['text']}"

    lines = [one_line(f"{report['file']} on {report['gpu_title']} ({report['target']}): {headline(report)}")]
    for shader in report["shaders"]:
        share = f"; {duration(shader['milliseconds'])}" if len(report["shaders"]) > 1 else ""
        lines += paragraph("launch", f"{launch_text(shader)}{share}.")
    for kind, text in [*doubts(report), *((each["kind"], each["text"]) for each in report["findings"])]:
        lines += paragraph(kind, text)
    busiest = sorted(report["units"].items(), key=lambda unit: -unit[1])
    shares = [(name, min(cycles / report["cycles"], 1)) for name, cycles in busiest]
    lines += paragraph(
        "busy", ", ".join(f"{name} {share:.0%}" for name, share in shares if share >= _LEAST_SHARE)
    )
    lines += _table(report["lines"], "line", "source", source, whole)
    if len(report["functions"]) > len(report["shaders"]):
        lines += _table(report["functions"], "own", "function, with what it calls", function, whole)
    if whole or not any(row["line"] for row in report["lines"]):
        rows = (
            report["instructions"]
            if whole
            else sorted(report["instructions"], key=lambda row: -row["cycles"])
        )
        lines += _table(rows, "line", "instruction", instruction, whole)
    return "\n".join([*lines, "", CAVEAT, ""])
