"""Which variables a pointer, image or sampler may come from, once it has been through phis and selects.

Its first part is then no longer a constant, and inside a loop its sources are not all known yet. So the
constants that are behind it so far are taken on trust, and checked when the whole shader is built.
"""

from __future__ import annotations

from typing import Final, final

from tepui.errors import UnsupportedError
from tepui.frontend.spirv.binary import Cursor
from tepui.ir.nodes import Instr
from tepui.ir.ops.alu import BCSEL
from tepui.ir.ops.core import PHI

_NOWHERE: Final = 0  # the origin of a null pointer, or of anything undefined
_UNKNOWN: Final = -1
_MAX_STEPS: Final = 1 << 20


@final
class Origins:
    def __init__(self, cursor: Cursor) -> None:
        self.cursor = cursor
        self._known: dict[int, list[int]] = {}  # by value
        self._trusted: list[tuple[Instr, str]] = []  # with the place of its first use
        self._steps = 0

    def of(self, value: Instr) -> list[int]:
        """In rising order. Empty if there is no telling."""
        value = value.resolved()
        if value.is_const() and value.imm != _NOWHERE:
            return [value.imm]
        if value.id not in self._known:
            found = self._search(value)
            self._known[value.id] = [] if _UNKNOWN in found else sorted(found)
            self._trusted.append((value, self.cursor.place()))
        return self._known[value.id]

    def check(self) -> None:
        for value, place in self._trusted:
            if not self._search(value).issubset(self._known[value.id]):
                what = "a pointer, image or sampler that moves to another variable as a loop goes round"
                raise UnsupportedError(f"{what} is not supported", place=place)

    def _search(self, start: Instr) -> set[int]:
        found: set[int] = set()
        pending, seen = [start], {start.id}
        while pending:
            value = pending.pop().resolved()
            sources = value.args if value.op is PHI else value.args[1:] if value.op is BCSEL else []
            if not sources:
                found.add(value.imm if value.is_floating() else _UNKNOWN)
            pending.extend([source for source in sources if source.id not in seen])
            seen.update([source.id for source in sources])
        self._steps += len(seen)
        if self._steps > _MAX_STEPS:
            raise self.cursor.too_large("pointers or images pass through too many phis and selects")
        return found - {_NOWHERE}
