"""One register file as the allocator walks a block: who sits where, and what is spoken for.

Sets of units are bit masks, so that finding a free, aligned run takes a few shifts.
"""

from __future__ import annotations

from typing import Final, final

from tepui.backend.mir import MOST_UNITS, UNDEF, RegisterFile, Value
from tepui.backend.mir.registers import MOST_ALIGNMENT

# By alignment, a mask of its multiples.
_MULTIPLES: Final = {
    1 << order: ((1 << MOST_UNITS) - 1) // ((1 << (1 << order)) - 1)
    for order in range(MOST_ALIGNMENT.bit_length())
}
_LOW_UNITS: Final = 60  # those that mypyc's quick integers hold, where a search usually ends
_LOW: Final = (1 << _LOW_UNITS) - 1


@final
class _Load:
    """The registers of its results."""

    def __init__(self, used: int, unused: int) -> None:
        self.used = used
        self.unused = unused


def window(base: int, size: int) -> int:
    return ((1 << size) - 1) << base


def reach_of(values: list[Value]) -> int:
    """A run of values stays where all of them could be."""
    reach = MOST_UNITS
    for value in values:
        reach = min(reach, value.regclass.reach)
    return reach


def lowest_window(free: int, size: int, align: int, reach: int) -> int:
    """The first aligned run of `size` set bits that ends by `reach`, or -1."""
    length = 1
    while length < size:
        step = min(length, size - length)
        free &= free >> step
        length += step
    if align > 1:
        free &= _MULTIPLES[align]
    base = (free & -free).bit_length() - 1
    return base if base + size <= reach else -1


@final
class FileState:
    def __init__(self, file: RegisterFile, allowed: int, where: list[int]) -> None:
        self.bank = file.bank
        self.edges = file.edges
        self.word = file.word
        self.allowed = allowed
        self.where = where  # by value id; meaningful only while the value is live
        self.used = 0
        self.reserved = 0  # free or not, these are wanted for a value still to come
        self.ever_used = 0
        # A load's unused results are still on their way: reusing their registers would mean waiting.
        self.cooling = 0
        self._loads: list[_Load] = []
        self.turn = 0  # where `find_next` goes on from
        self.owners = [UNDEF] * file.units  # meaningful only where `used`

    def take(self, value: Value, register: int) -> None:
        self.where[value.id] = register
        self.owners[register] = value
        for part in range(1, value.size):
            self.owners[register + part] = value
        mask = window(register, value.size)
        self.used |= mask
        if self.ever_used & mask != mask:
            self.ever_used |= mask

    def release(self, value: Value) -> None:
        self.used ^= self.used & window(self.where[value.id], value.size)  # `& ~` is slow on a long mask

    def note_load(self, used: int, unused: int) -> None:
        self._loads.append(_Load(used, unused))
        self.cooling |= unused

    def note_arrival(self, register: int) -> None:
        """A result has been read, so the rest of its load has arrived too."""
        for load in self._loads:
            if load.used >> register & 1:
                self.cooling &= ~load.unused
                self._loads.remove(load)
                return

    def holds(self, value: Value) -> bool:
        register = self.where[value.id]
        return register >= 0 and self.owners[register] is value and self.used >> register & 1 != 0

    def fits(self, base: int, size: int, align: int, reach: int, busy: int) -> bool:
        if base < 0 or base % align or base + size > reach:
            return False
        mask = window(base, size)
        return mask & self.allowed == mask and not mask & busy

    def suits(self, value: Value, register: int, busy: int) -> bool:
        return self.fits(register, value.size, value.regclass.align, value.regclass.reach, busy)

    def find(self, size: int, align: int, reach: int, busy: int) -> int:
        """The lowest place outside `busy`, reserved registers last; or -1."""
        base = lowest_window(self._low_unwanted(busy), size, align, reach)
        if base >= 0:
            return base
        free = self.allowed & ~busy
        base = lowest_window(free & ~(self.reserved | self.cooling), size, align, reach)
        return base if base >= 0 else lowest_window(free, size, align, reach)

    def find_for(self, value: Value, busy: int) -> int:
        base = self._spare_half(value, busy)
        return base if base >= 0 else self.find(value.size, value.regclass.align, value.regclass.reach, busy)

    def find_next(self, value: Value, busy: int, limit: int = MOST_UNITS) -> int:
        """As `find_for`, but going round the first `limit` units, so that none is reused at once."""
        base = self._spare_half(value, busy)
        if base >= 0:
            return base
        size, align, reach = value.size, value.regclass.align, min(value.regclass.reach, limit)
        free = self._low_unwanted(busy) if reach <= _LOW_UNITS else self._unwanted(busy)
        start = self.turn + -self.turn % align
        base = lowest_window(free >> start, size, align, reach - start)
        if base < 0:
            self.turn = start = 0
            base = lowest_window(free, size, align, reach)
            if base < 0:
                return self.find(size, align, reach, busy)
        self.turn = start + base + size
        return start + base

    def _unwanted(self, busy: int) -> int:
        return self.allowed & ~(busy | self.reserved | self.cooling)

    def _low_unwanted(self, busy: int) -> int:
        return self.allowed & _LOW & ~(busy & _LOW | self.reserved & _LOW | self.cooling & _LOW)

    def _spare_half(self, value: Value, busy: int) -> int:
        """For a half, a place beside another half, which leaves whole registers for wider values; or -1."""
        if value.size >= self.word:
            return -1
        beside_busy = (busy & _MULTIPLES[2]) << 1 | busy >> 1 & _MULTIPLES[2]
        return lowest_window(self._unwanted(busy) & beside_busy, 1, 1, value.regclass.reach)

    def occupants(self, mask: int) -> list[Value]:
        """Every value with a unit in `mask`. A copy made for one instruction has UNDEF as its owner."""
        found: list[Value] = []
        mask &= self.used
        while mask:
            register = (mask & -mask).bit_length() - 1
            mask &= mask - 1
            owner = self.owners[register]
            if owner is not UNDEF and (not found or found[-1] is not owner):
                found.append(owner)
        return found
