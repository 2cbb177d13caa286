"""Khronos's names and operand kinds, for messages and listings. Reading a good module never loads them."""

from __future__ import annotations

from functools import cache
from typing import Any


@cache
def _grammar() -> Any:
    import json
    import pkgutil

    return json.loads(pkgutil.get_data("tepui.frontend.spirv", "grammar.json") or b"")


def entry_of(kind: str, number: int) -> list[str]:
    """An instruction's or enumerant's name, then the kinds of its operands. Empty if it is not known."""
    entry: str = _grammar().get(kind, {}).get(str(number), "")
    return entry.split()


def name_of(kind: str, number: int) -> str:
    """Such as `name_of("Capability", 10)`."""
    entry = entry_of(kind, number)
    return entry[0] if entry else f"number {number}"


def is_mask(kind: str) -> bool:
    return kind in _grammar()["masks"]
