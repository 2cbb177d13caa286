"""Shrinks text in a C-like language for as long as a test still holds of it.

It knows braces and brackets and nothing else: a candidate that doesn't compile simply fails the test.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Final

_OPENING: Final = re.compile(r"[\w.]*\(")
_SEPARATOR: Final = re.compile(r", | [-+*/%&|^?:<>=!]+ ")
_CONSTANTS: Final = ("1u", "true")
_KEYWORDS: Final = ("layout(", "main(")


def shrink(
    text: str, holds: Callable[[str], bool], on_progress: Callable[[str], object] | None = None
) -> str:
    """`holds(text)` must be true. The result has no line, block or operand that can go alone."""
    shrinker = _Shrinker(text, cache(holds), on_progress or (lambda _: None))
    for steps in (
        [shrinker.drop_lines, shrinker.unwrap],
        [shrinker.simplify, shrinker.drop_lines, shrinker.unwrap],
    ):
        while any([step() for step in steps]):
            pass
    return "\n".join([*shrinker.lines, ""])


class _Shrinker:
    def __init__(self, text: str, holds: Callable[[str], bool], on_progress: Callable[[str], object]) -> None:
        self.lines = [line for line in text.splitlines() if line.strip()]
        self._holds, self._on_progress = holds, on_progress

    def _take(self, lines: list[str]) -> bool:
        text = "\n".join([*lines, ""])
        if not self._holds(text):
            return False
        self.lines = lines
        self._on_progress(text)
        return True

    def _balanced_end(self, start: int, least: int) -> int | None:
        """Where a run with paired braces ends, once it has `least` lines or all that its block has."""
        depth = 0
        for end in range(start, len(self.lines)):
            line = self.lines[end]
            if depth == 0 and (end - start >= least or line.lstrip().startswith(("}", "["))):
                return end if end > start else None
            depth += line.count("{") - line.count("}")
        return len(self.lines) if depth == 0 else None

    def drop_lines(self) -> bool:
        """Long runs first, and from the end, so that uses go before their definitions."""
        before, size = len(self.lines), len(self.lines)
        while size > 1:
            size = max(1, size // 3)
            for start in reversed(range(0, len(self.lines), max(1, size // 2))):
                end = self._balanced_end(start, size)
                if end is not None and end - start > size // 2:
                    self._take(self.lines[:start] + self.lines[end:])
        return len(self.lines) < before

    def unwrap(self) -> bool:
        """Replace an `if`, a loop or a switch by its body."""
        before = len(self.lines)
        for start in reversed(range(len(self.lines))):
            end = self._balanced_end(start, 1) if self.lines[start].endswith("{") else None
            if end is not None:
                body = [line.removeprefix("    ") for line in self.lines[start + 1 : end - 1]]
                unlabelled = [line for line in body if not re.match(r"\s*(case .*|default):$", line)]
                self._take(self.lines[:start] + unlabelled + self.lines[end:])
        return len(self.lines) < before

    def simplify(self) -> bool:
        changed = False
        for number in reversed(range(len(self.lines))):
            while any(
                self._take([*self.lines[:number], line, *self.lines[number + 1 :]])
                for line in _simpler(self.lines[number])
            ):
                changed = True
        return changed


def _simpler(line: str) -> Iterator[str]:
    """The line with one bracketed expression or call replaced by a constant or by one of its operands."""
    for opening in _OPENING.finditer(line):
        found = _operands(line, opening.end())
        if found is None or opening[0] in _KEYWORDS:
            continue
        operands, end = found
        before = line[: opening.start()]
        for operand in filter(None, (*_CONSTANTS, *operands)):
            replacement = f"({operand})" if before.endswith(("if ", "while ", "switch ")) else operand
            if len(replacement) < end - opening.start():
                yield before + replacement + line[end:]


def _operands(line: str, start: int) -> tuple[list[str], int] | None:
    """What stands between the operators and commas of the bracket opened before `start`, and its end."""
    operands, depth, position = [], 0, start
    while position < len(line):
        if depth == 0 and (separator := _SEPARATOR.match(line, position)):
            operands.append(line[start:position])
            start = position = separator.end()
            continue
        depth += (line[position] in "([") - (line[position] in ")]")
        if depth < 0:
            return [*operands, line[start:position]], position + 1
        position += 1
    return None
