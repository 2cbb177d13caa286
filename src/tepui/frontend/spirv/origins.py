"""Which variable a pointer, image or sampler comes from, once it has been through phis and selects.

Its first part is then no longer a constant, and inside a loop its sources are not all known yet. So the
first constant behind it is taken on trust, and checked when the whole shader is built.
"""

from __future__ import annotations

from typing import Final, final

from tepui.errors import UnsupportedError
from tepui.frontend.spirv.binary import Cursor
from tepui.ir.nodes import Instr
from tepui.ir.ops.alu import BCSEL
from tepui.ir.ops.core import PHI

NOWHERE: Final = 0  # the origin of a null pointer, or of anything undefined


def _sources(value: Instr) -> list[Instr]:
    return value.args if value.op is PHI else value.args[1:] if value.op is BCSEL else []


@final
class Origins:
    def __init__(self) -> None:
        self._guesses: dict[int, int] = {}  # by value
        self._trusted: list[tuple[Instr, int, str]] = []  # with the guess and the place of its use

    def of(self, value: Instr, cursor: Cursor) -> int:
        value = value.resolved()
        if value.is_floating():
            return value.imm
        if value.id not in self._guesses:
            self._guesses[value.id] = self._guess(value)
            self._trusted.append((value, self._guesses[value.id], cursor.place()))
        return self._guesses[value.id]

    def _guess(self, value: Instr) -> int:
        pending, seen = [value], {value.id}
        while pending:
            value = pending.pop().resolved()
            origin = value.imm if value.is_floating() else self._guesses.get(value.id, NOWHERE)
            if origin != NOWHERE:
                return origin
            pending.extend([source for source in _sources(value) if source.id not in seen])
            seen.update([source.id for source in _sources(value)])
        return NOWHERE

    def check(self) -> None:
        checked: dict[int, int] = {}
        for start, origin, place in self._trusted:
            pending = [start]
            while pending:
                value = pending.pop().resolved()
                if checked.get(value.id) == origin:
                    continue
                checked[value.id] = origin
                pending.extend(_sources(value))
                if not _sources(value) and not (value.is_floating() and value.imm in (origin, NOWHERE)):
                    what = "a pointer, image or sampler that may come from different variables"
                    raise UnsupportedError(f"{what} is not supported", place=place)
