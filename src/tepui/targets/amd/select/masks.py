"""Lane masks at the wave's size, and what is known about exec at the point that selection has reached."""

from __future__ import annotations

from typing import final

from tepui.backend import mir
from tepui.backend.mir import Value
from tepui.targets.amd.isa.chip import Chip
from tepui.targets.amd.isa.opcode import Opcode
from tepui.targets.amd.isa.operands import EXEC, NULL
from tepui.targets.amd.isa.table import opcode


@final
class Masks:
    def __init__(self, chip: Chip) -> None:
        self.size = chip.mask_dwords
        self.exec = mir.physical(EXEC, self.size)
        self.null = mir.physical(NULL, self.size)
        self.no_lanes = mir.constant(0, self.size)
        self.all_lanes = mir.constant((1 << chip.wave) - 1, self.size)
        self.exec_copy: Value | None = None  # something known to equal exec, which spares saving it
        self.clean: set[int] = set()  # masks, by id, that are zero outside exec and so need no AND with it
        self.divergent_depth = 0
        self.helpers_active = False
        self.live_lanes: Value | None = None  # while helpers are active, the lanes that are not

    def op(self, stem: str) -> Opcode:
        """The scalar opcode of this stem at the size of a lane mask."""
        return opcode(stem + ("_b32" if self.size == 1 else "_b64"))
