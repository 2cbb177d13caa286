"""Counts, lists and tables, as every report words them."""

from __future__ import annotations

from collections.abc import Sequence


def count(number: int, noun: str, plural: str = "s") -> str:
    return f"{number:,} {noun}{plural * (number != 1)}"


def listed(words: Sequence[str], most: int = 0) -> str:
    """Such as "a, b and c". With `most`, the rest are only counted."""
    if 0 < most < len(words):
        words = [*words[: most - 1], f"{len(words) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def aligned(rows: Sequence[Sequence[str]], text_column: int) -> list[str]:
    """A line for each row. Figures are set to the right, and the one column of text to the left."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        cells = list(map(str.rjust, row, widths))
        cells[text_column] = row[text_column].ljust(widths[text_column])
        lines.append("  ".join(cells).rstrip())
    return lines
