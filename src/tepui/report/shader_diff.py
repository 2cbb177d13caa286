"""What changed between two versions of one shader: by source line, and in the assembly."""

from __future__ import annotations

import difflib
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from tepui.driver.modules import Module
from tepui.ir.nodes import FILE_SHIFT
from tepui.printable import one_line
from tepui.report.analysis import Analysis, source_texts
from tepui.report.records import number
from tepui.wording import aligned

_CONTEXT = 2
_WIDEST_SOURCE = 70
_MOST_LINES = 40
# What keeps only its groups when two listings are compared.
_NUMBERED = re.compile(
    r"""(?<![\w.]) (?! [fi]\d | [su]\d+\) )   # not a type, as in FADD.f32 or sam (u16)
        ([a-z]{1,2}|BB|L) (?: \d+([lh]?) (?:_\1\d+[lh]?)*\b | \[\d+:\d+\] )   # v3, r0l_r0h, s[4:5], BB2
    | \b(at_|clause_)[0-9a-f]+\b   # the other labels
    | -?\d+(?=\ ;\ at_)   # how far a branch goes
    """,
    re.VERBOSE,
)


@dataclass
class _Line:
    """Its instructions and cycles, on the old side and on the new."""

    place: str
    text: str
    mark: str = " "  # as in a unified diff
    figures: list[list[float]] = field(default_factory=lambda: [[0, 0], [0, 0]])

    @property
    def change(self) -> tuple[float, ...]:
        return tuple(round(abs(new - old), 3) for old, new in zip(*self.figures, strict=True))[::-1]


def _files(module: Module, analysis: Analysis) -> dict[str, tuple[int, list[str]]]:
    """Each source file's number and lines, under a name that two checkouts share; '' is the shader's own."""
    found = {}
    for index, (name, text) in enumerate(source_texts(module, analysis.binary)):
        folder = os.path.dirname(analysis.main_file) or "."
        key = "" if name == analysis.main_file else os.path.relpath(name or "?", folder)
        found[key] = index, [line.strip() for line in text.split("\n")] if text else []
    return found


def _moves(old: list[str], new: list[str]) -> Iterator[tuple[int, int]]:
    """Each old line's number with its new one. An edited line counts as the same line."""
    for _, old_start, old_end, new_start, new_end in difflib.SequenceMatcher(None, old, new).get_opcodes():
        yield from zip(range(old_start + 1, old_end + 1), range(new_start + 1, new_end + 1), strict=False)


def _lines(modules: tuple[Module, Module], analyses: tuple[Analysis, Analysis]) -> list[_Line]:
    sides = list(map(_files, modules, analyses))
    texts = [defaultdict(list, {name: text for name, (_, text) in side.items()}) for side in sides]
    moves = {name: dict(_moves(texts[0][name], texts[1][name])) for name in sides[0] | sides[1]}
    lines: dict[tuple[str, int, int], _Line] = {}

    def line_at(side: int, name: str, at: int) -> _Line:
        if side == 0 and (at in moves.get(name, ()) or not texts[0][name]):
            return line_at(1, name, moves.get(name, {}).get(at, at))
        if (name, side, at) not in lines:
            text = "".join(texts[side][name][at - 1 : at]) if at else "(of no source line)"
            before = next((old for old, new in moves.get(name, {}).items() if new == at), 0)
            is_same = not at or not text or (before and texts[0][name][before - 1] == text)
            mark = "-" if side == 0 else " " if is_same else "!" if before else "+"
            lines[name, side, at] = _Line(f"{name}:{at}".lstrip(":") if at else "", text, mark)
        return lines[name, side, at]

    for side, analysis in enumerate(analyses):
        names = {index: name for name, (index, _) in sides[side].items()}
        shares, counts = analysis.cost_shares(), analysis.instruction_counts()
        for position in sorted(shares.keys() | counts.keys()):
            file, at = divmod(position, 1 << FILE_SHIFT)
            line = line_at(side, names.get(file, ""), at) if at else line_at(1, "", 0)
            line.figures[side][0] += counts[position]
            line.figures[side][1] += shares.get(position, 0) * analysis.record.get("cost", 0)
    return sorted((line for line in lines.values() if any(line.change)), key=lambda x: x.change, reverse=True)


def by_line(modules: tuple[Module, Module], analyses: tuple[Analysis, Analysis]) -> Iterator[str]:
    if not (lines := _lines(modules, analyses)):
        yield "No source line's cost or instructions changed."
        return
    yield "By source line, the largest change first (+ added, - removed, ! edited):"
    rows = [("line", "cost", "instructions", "")]
    for line in lines[:_MOST_LINES]:
        count, cost = (f"{number(old)} -> {number(new)}" for old, new in zip(*line.figures, strict=True))
        rows.append(
            (one_line(line.place), cost, count, f"{line.mark} {one_line(line.text[:_WIDEST_SOURCE])}")
        )
    yield from aligned(rows, text_column=-1)
    if len(lines) > _MOST_LINES:
        yield f"and {len(lines) - _MOST_LINES} more lines"


def without_numbering(instruction: str) -> str:
    return _NUMBERED.sub(r"\1\2\3", instruction)


def in_assembly(analyses: tuple[Analysis, Analysis]) -> Iterator[str]:
    """One more live value renumbers every register after it, so such changes alone are passed over."""
    old, new = ([row.text.strip() for row in each.rows] for each in analyses)
    shapes = [list(map(without_numbering, side)) for side in (old, new)]
    if shapes[0] == shapes[1]:
        yield f"The assembly is the same{', but for the numbers of registers or labels' * (old != new)}."
        return
    yield "In the assembly, apart from the numbers of registers and labels:"
    for group in difflib.SequenceMatcher(None, shapes[0], shapes[1]).get_grouped_opcodes(_CONTEXT):
        yield f"@@ -{group[0][1] + 1} +{group[0][3] + 1} @@"
        for tag, old_start, old_end, new_start, new_end in group:
            if tag != "equal":
                yield from (f"- {text}" for text in old[old_start:old_end])
            yield from (f"{' ' if tag == 'equal' else '+'} {text}" for text in new[new_start:new_end])
