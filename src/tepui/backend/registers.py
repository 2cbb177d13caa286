"""One bank of registers as the allocator walks a block: who sits where, and what is spoken for."""

from __future__ import annotations

from typing import Final, final

from tepui.backend.mir import UNDEF, Value

MOST_REGISTERS: Final = 256
_EVEN: Final = int("01" * (MOST_REGISTERS // 2), 2)
_FOURTH: Final = int("0001" * (MOST_REGISTERS // 4), 2)


def window(base: int, size: int) -> int:
    return ((1 << size) - 1) << base


def alignment(value: Value) -> int:
    return min(value.size, 4)


def lowest_window(free: int, size: int, align: int) -> int:
    """The first aligned run of `size` set bits, or -1."""
    length = 1
    while length < size:
        step = min(length, size - length)
        free &= free >> step
        length += step
    if align > 1:
        free &= _EVEN if align == 2 else _FOURTH
    return (free & -free).bit_length() - 1


@final
class RegisterFile:
    def __init__(self, bank: int, allowed: int, where: list[int]) -> None:
        self.bank = bank
        self.allowed = allowed
        self.where = where  # by value id; meaningful only while the value is live
        self.used = 0
        self.reserved = 0  # free or not, these are wanted for a value still to come
        self.ever_used = 0
        # A load's unused results are still on their way: reusing their registers would mean waiting.
        self.cooling = 0
        self._loads: list[tuple[int, int]] = []  # the used and the unused results of each
        self.turn = 0
        self.owners = [UNDEF] * MOST_REGISTERS  # meaningful only where `used`

    def take(self, value: Value, register: int) -> None:
        self.where[value.id] = register
        self.owners[register] = value
        for part in range(1, value.size):
            self.owners[register + part] = value
        mask = window(register, value.size)
        self.used |= mask
        self.ever_used |= mask

    def release(self, value: Value) -> None:
        self.used &= ~window(self.where[value.id], value.size)

    def note_load(self, used: int, unused: int) -> None:
        self._loads.append((used, unused))
        self.cooling |= unused

    def note_arrival(self, register: int) -> None:
        for used, unused in self._loads:
            if used >> register & 1:
                self.cooling &= ~unused
                self._loads.remove((used, unused))
                return

    def holds(self, value: Value) -> bool:
        register = self.where[value.id]
        return register >= 0 and self.owners[register] is value and self.used >> register & 1 != 0

    def fits(self, base: int, size: int, align: int, busy: int) -> bool:
        if base < 0 or base % align:
            return False
        mask = window(base, size)
        return mask & self.allowed == mask and not mask & busy

    def find(self, size: int, align: int, busy: int) -> int:
        """The lowest place outside `busy`, reserved registers last; or -1."""
        free = self.allowed & ~busy
        base = lowest_window(free & ~(self.reserved | self.cooling), size, align)
        return base if base >= 0 else lowest_window(free, size, align)

    def find_next(self, busy: int) -> int:
        """One register, going round the bank, so that the one just freed is not reused at once."""
        free = self.allowed & ~(busy | self.reserved | self.cooling)
        ahead = free >> self.turn
        if not ahead:
            self.turn, ahead = 0, free
            if not ahead:
                return self.find(1, 1, busy)
        self.turn += (ahead & -ahead).bit_length()
        return self.turn - 1

    def occupants(self, mask: int) -> list[Value]:
        found: list[Value] = []
        mask &= self.used
        while mask:
            register = (mask & -mask).bit_length() - 1
            mask &= mask - 1
            owner = self.owners[register]
            if owner is not UNDEF and (not found or found[-1] is not owner):
                found.append(owner)
        return found
