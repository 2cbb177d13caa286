"""What a simulator finds out about its code before anything runs."""

from __future__ import annotations

import bisect
from collections.abc import Callable, Iterator, Mapping
from typing import Generic, TypeVar

from tepui.targets.base import Binary

_State = TypeVar("_State")


def lines_of(binary: Binary) -> dict[int, int]:
    """The source line at each address that the compiler gave one."""
    return dict(zip(binary.addresses, binary.lines, strict=True))


def line_finder(lines: Mapping[int, int] | None) -> Callable[[int], int]:
    """An address that `lines` lacks has the line of the one before it, or else 0."""
    known = {0: 0, **(lines or {})}
    addresses = sorted(known)
    return lambda address: known[addresses[bisect.bisect_right(addresses, address) - 1]]


class Paths(Generic[_State]):
    """Follows every path from place 0 until nothing new is learnt. `join` merges states where paths meet.

    Iterating gives the earliest place whose state has changed. The caller carries that state on, without
    changing it in place, and tells `reach` where it arrives.
    """

    def __init__(self, start: _State, join: Callable[[_State, _State], _State]) -> None:
        self._entering, self._waiting, self._join = {0: start}, {0}, join

    def reach(self, place: int, state: _State) -> None:
        joined = self._join(state, self._entering.get(place, state))
        if joined != self._entering.get(place):
            self._entering[place] = joined
            self._waiting.add(place)

    def __iter__(self) -> Iterator[tuple[int, _State]]:
        while self._waiting:
            self._waiting.remove(place := min(self._waiting))
            yield place, self._entering[place]
