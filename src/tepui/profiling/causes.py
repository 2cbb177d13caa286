"""Says in plain words where a launch's time goes, and what the answer rests on."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Final

from tepui.profiling import influence
from tepui.profiling.launches import Timed
from tepui.profiling.programs import Program
from tepui.profiling.rays import TRAVERSAL
from tepui.profiling.tables import Row
from tepui.report.summary import unset_size
from tepui.wording import listed

_NOTABLE: Final = 0.02  # of the time
_MOST_LINES: Final = 3  # for one cause
_MOST_NAMES: Final = 6  # in one list
_LONGEST_LINE: Final = 128  # bytes, in any first cache
_SCRATCH: Final = "scratch memory"
_SHARED: Final = "shared memory"
_DECIDES: Final = {
    influence.TRIPS: "how often the loop{s} at {lines} run{verb}",
    influence.SEARCH: "the search{es} through the scene at {lines}",
    influence.BRANCH: "the branch{es} at {lines}",
    influence.ADDRESS: "the addresses at {lines}",
}


def _line_name(file: str, line: int, main_file: str) -> str:
    return str(line) if file == main_file else f"{file}:{line}"


def _decided(kind: str, positions: list[int], program: Program) -> str:
    lines = [_line_name(*program.place(each)[:2], program.module.file) for each in positions]
    many = len(lines) > 1
    where = f"line{'s' * many} {listed(lines, _MOST_NAMES)}" if lines else "an unknown line"
    return _DECIDES[kind].format(s="s" * many, es="es" * many, verb="s" * (not many), lines=where)


def warnings_of(launches: list[Timed]) -> list[str]:
    """Reasons why the time may not be that of the user's real launch."""
    found = []
    for launch in launches:
        if ids := launch.program.binary.interface.unset_size.split():
            found.append(f"In this launch {unset_size(ids)}.")
        by_name: dict[str, list[str]] = defaultdict(list)
        for kind, name, positions in launch.guesses:
            value = launch.made_up.get(name, " ")
            by_name[name if " " in value else f"{name} = {value}"].append(
                _decided(kind, positions, launch.program)
            )
        alike: dict[str, list[str]] = defaultdict(list)
        for name, decided in by_name.items():
            alike[", and ".join(decided)].append(name)
        for what, names in alike.items():
            verb = "are made up and decide" if len(names) > 1 else "is made up and decides"
            found.append(f"{listed(names, _MOST_NAMES)} {verb} {what}.")
        found += [f"Out of range, so not timed in full: {stray}." for stray in launch.strays[:_MOST_LINES]]
    return found


def _limit(report: Row) -> str:
    limit, shader = report["limit"], max(report["shaders"], key=lambda each: each["cycles"])
    if limit == "launch":
        if report["units"].get(limit, 0) > report["cycles"] / 2:
            return "Each wave does so little that the limit is how fast the GPU can start them."
        return "The launch is so small that starting it takes longer than its work."
    if limit == "latency":
        busiest = max(report["units"], key=report["units"].get)
        return (
            f"Waves wait for results, and the {shader['resident_waves']:g} that a core holds "
            f"do not cover for each other: the busiest unit, {busiest}, works {_busy(report, busiest)} of "
            "the time. More workgroups, fewer registers or less shared memory let more waves in."
        )
    if limit == "atomics":
        return (
            "The limit is atomics that take turns at one word of a buffer. Add up in the subgroup or in "
            "shared memory first, as a driver may do for you where every lane has the same address."
        )
    if limit == "memory":
        megabytes = report["traffic"].get(limit, 0) / 1e6
        return f"Memory's bandwidth is the limit: {megabytes:,.1f} MB go to and from it."
    return f"The limit is {limit}, which is busy {_busy(report, limit)} of the time."


def _busy(report: Row, unit: str) -> str:
    return f"{min(report['units'].get(unit, 0) / report['cycles'], 1):.0%}"


def _is_scattered(row: Row) -> bool:
    """An access that only straddles two cache lines wastes one of them, and is not scattered."""
    return bool(row["wasted_bytes"] > max(1.5 * row["bytes_wanted"], _LONGEST_LINE * row["executions"]))


def _causes(rows: list[Row], wave_size: int, filled: float) -> Iterator[tuple[str, list[Row], str]]:
    """Of one line's instructions: a cause, the instructions that suffer from it, and its description."""
    if conflicted := [row for row in rows if row["bank_conflicts"] >= row["executions"] / 2 > 0]:
        ways = max(row["conflict_ways"] for row in conflicted)
        text = (
            f"has {ways}-way bank conflicts: lanes reach different words in one bank of shared memory, "
            "and take turns. Pad each row by one element, or give neighbouring lanes neighbouring words."
        )
        yield "bank conflict", conflicted, text
    if wasteful := list(filter(_is_scattered, rows)):
        wanted, wasted = (sum(row[key] for row in wasteful) for key in ("bytes_wanted", "wasted_bytes"))
        names = listed(sorted({name for row in wasteful for name in row["memories"]}), _MOST_NAMES)
        text = (
            f"makes scattered accesses to {names}: it moves {1 + wasted / wanted:.3g} times the bytes "
            "that it uses, as lanes fall in different cache lines. Coalesce them: give neighbouring lanes "
            "neighbouring addresses."
        )
        if _SHARED in names:
            text += (
                " This GPU keeps shared memory in its cache, so lines matter there and not bank conflicts."
            )
        yield "scattered", wasteful, text
    if spilled := [row for row in rows if _SCRATCH in row["memories"]]:
        text = "uses scratch memory, for spilled registers, an indexed local array, a ray's stack or large "
        text += "payload, or what outlives a call. For spills, keep fewer values at once."
        yield "scratch", spilled, text
    # A wait for memory is as long with few lanes as with many.
    if idle := [
        row for row in rows if not row["memories"] and 0 < row["active_lanes"] < 0.6 * filled * wave_size
    ]:
        lanes = sum(row["active_lanes"] * row["executions"] for row in idle) / sum(
            row["executions"] for row in idle
        )
        text = f"runs with {lanes:.3g} of a wave's {wave_size} lanes: the others took another way, and wait."
        yield "divergence", idle, text


def _filled(shader: Row) -> float:
    """The share of lanes that a workgroup gives an invocation to."""
    size = math.prod(shader.get("workgroup", [shader["wave_size"]]))
    return float(size / (size + -size % shader["wave_size"]))


def findings_of(report: Row) -> list[Row]:
    """The limit, and then the causes of lost time, dearest first."""
    found: list[Row] = []
    by_line: dict[tuple[int, str, int], list[Row]] = defaultdict(list)
    for row in report["instructions"]:
        by_line[row["shader"], row["file"], row["line"]].append(row)
    for (number, file, line), rows in by_line.items():
        shader = report["shaders"][number]
        if shader["stage"] == TRAVERSAL or "stand_in" in shader:  # no change to a shader mends what it does
            continue
        filled = min(_filled(shader), shader["invocations"] / shader["wave_size"])
        subject = f"Line {_line_name(file, line, report['file'])}" if line else "Code with no line"
        for kind, suffering, text in _causes(rows, shader["wave_size"], filled):
            share = sum(row["share"] for row in suffering)
            # The worst conflicts and scattering are named even while something else hides them.
            is_gross = any(
                row["conflict_ways"] >= 8 or row["wasted_bytes"] > 7 * row["bytes_wanted"]
                for row in suffering
            )
            if share >= _NOTABLE or (
                is_gross and kind in ("bank conflict", "scattered") and share >= _NOTABLE / 10
            ):
                text = f"{subject} {text} Those instructions take {share:.0%} of the time."
                limits = {"latency", *(row["unit"] for row in suffering)}
                if kind == "bank conflict" and shader["limit"] not in limits:
                    text += f" Mending them gains little while the limit is {shader['limit']}."
                found.append(
                    {"kind": kind, "file": file, "line": line, "share": round(share, 5), "text": text}
                )
    found.sort(key=lambda finding: -finding["share"])
    kept = [
        finding
        for index, finding in enumerate(found)
        if sum(other["kind"] == finding["kind"] for other in found[:index]) < _MOST_LINES
    ]
    whole = {"file": report["file"], "line": 0, "share": 1.0}
    for shader in report["shaders"]:
        if (filled := _filled(shader)) < 0.9:
            text = (
                f"A workgroup of {math.prod(shader['workgroup'])} leaves {1 - filled:.0%} of the lanes "
                f"empty. Make its size a multiple of {shader['wave_size']}."
            )
            kept.insert(0, {"kind": "empty lanes", **whole, "text": text})
    return [{"kind": "limit", **whole, "text": _limit(report)}, *kept]
