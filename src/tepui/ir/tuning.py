"""The choices that a compile with more effort tries in turn. None of them changes what a shader means."""

from __future__ import annotations

from typing import Final, NamedTuple

# How loads are scheduled.
EARLY_LOADS: Final = 0  # as early as the best occupancy allows
EARLIER_LOADS: Final = 1  # at the price of up to half the waves
LATE_LOADS: Final = 2  # only where that takes no more registers


class Tuning(NamedTuple):
    """The first three multiply the limits in a target's profile."""

    unrolling: int = 1
    flattening: int = 1
    hoisting: int = 1
    loads: int = EARLY_LOADS
    shares_vgprs: bool = False  # AMD: all 16-bit values go two to a register. The target tries this itself.


USUAL: Final = Tuning(1, 1, 1, EARLY_LOADS, False)
