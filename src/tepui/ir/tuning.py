"""The choices that a compile with more effort tries in turn. None of them changes what a shader means."""

from __future__ import annotations

from typing import Final, NamedTuple

# How loads are scheduled.
EARLY_LOADS: Final = 0  # as early as the cheapest occupancy allows
EARLIER_LOADS: Final = 1  # at the price of up to half the waves
LATE_LOADS: Final = 2  # only where that takes no more registers

# Which 16-bit values go two to a register on AMD. The target tries the second itself, at any effort.
FEW_HALVES: Final = 0  # those that save an instruction
ALL_HALVES: Final = 1


class Tuning(NamedTuple):
    """The first three multiply what a loop may grow by, the price of a branch, and the spare registers."""

    unrolling: int = 1
    flattening: int = 1
    hoisting: int = 1
    loads: int = EARLY_LOADS
    halves: int = FEW_HALVES


USUAL: Final = Tuning(1, 1, 1, EARLY_LOADS, FEW_HALVES)
