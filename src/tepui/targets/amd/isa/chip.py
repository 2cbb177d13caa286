"""The two chips and their wave sizes."""

from __future__ import annotations

from typing import Final, final

NAMES: Final = ("gfx1030", "gfx1100")


@final
class Chip:
    """A chip at one wave size. `gen` indexes per-generation tables: 0 is RDNA 2 and 1 is RDNA 3."""

    def __init__(self, name: str, wave: int = 32) -> None:
        self.name = name
        self.wave = wave
        self.gen = NAMES.index(name)
        self.gfx11 = self.gen == 1
        self.mask_dwords = wave // 32
