"""The waves that are simulated at once, with their registers, LDS and scratch memory."""

from __future__ import annotations

from typing import Final

import numpy as np

from tepui.errors import UnsupportedError
from tepui.ir.interface import COMPUTE
from tepui.sim.amd.driver import DriverMemory
from tepui.sim.arrays import Array, Mask, Words
from tepui.sim.executable import Monitor, OutOfRange
from tepui.sim.memory import allocate
from tepui.targets.amd.abi import Launch
from tepui.targets.amd.isa.inst import Inst
from tepui.targets.amd.isa.operands import EXEC, NULL, SCC, VGPR

FLAT_SCRATCH: Final = 230  # and the next: kept among the SGPRs, under codes that no operand has
PRIMITIVE_MASK: Final = 0x00A50000  # what m0 must hold to interpolate
# What is read where nothing was written. It is a large float, a wild address and a ragged lane mask, so
# that code which depends on it goes visibly wrong.
_JUNK: Final = 0x7BADF00D
_SCRATCH_ADDRESS: Final = 0x7000 << 32
_LDS_ALIGNMENT: Final = 16


def _junk(size: int) -> Array:
    data = allocate(size)
    data.view(np.uint32)[:] = _JUNK
    return data


class Batch:
    def __init__(
        self, launch: Launch, memory: DriverMemory, monitor: Monitor, lanes: Mask, waves_per_group: int = 1
    ) -> None:
        """`lanes` is each wave's `exec` at launch."""
        self.launch, self.memory, self.monitor = launch, memory, monitor
        self.count, self.width = lanes.shape
        self.waves_per_group = waves_per_group
        self.first_shared_vgpr = VGPR + launch.first_shared_vgpr
        self.space = memory.space.fork()
        self.lds_bytes = -(-launch.lds_bytes // _LDS_ALIGNMENT) * _LDS_ALIGNMENT
        self.lds = _junk(self.lds_bytes * (self.count // waves_per_group))
        self.scratch = _junk(launch.scratch_bytes * self.count)
        self.scratch_address = self.space.map(self.scratch, _SCRATCH_ADDRESS)
        self.traced: tuple[int, int] | None = None  # a wave and lane
        self.lines: dict[int, int] = {}  # in the source, by address
        self.attributes: Words = np.zeros((0, 3, self.count, self.width // 4), np.uint32)  # P0, P10, P20
        self.exports: dict[int, Words] = {}  # by target: (waves, lanes, 4)
        self.exported: dict[int, int] = {}  # by target: the channels
        self.final_lanes = lanes.copy()  # `exec` at the colour or position export marked `done`
        self.awaits_done = np.zeros(self.count, np.bool_)
        self.done = np.zeros(self.count, np.bool_)
        self._registers: dict[int, Words] = {}
        masks = np.packbits(lanes, axis=1, bitorder="little").view(np.uint32)
        self.register(EXEC + 1)[:] = 0
        for n in range(self.width // 32):
            self.register(EXEC + n)[:, 0] = masks[:, n]
        self.register(NULL)[:] = self.register(SCC)[:] = 0

    def register(self, code: int) -> Words:
        if code not in self._registers:
            shape = (self.count, self.width if code >= VGPR else 1)
            self._registers[code] = np.full(shape, _JUNK + (code << 4), np.uint32)
        return self._registers[code]

    def pass_arguments(self, values: dict[str, int | Array]) -> None:
        """`values` has the stage's own arguments, each of which broadcasts to its register."""
        launch = self.launch
        self.memory.ring_table[:2] = base = (
            self.scratch_address & 0xFFFFFFFF,
            self.scratch_address >> 32 | 1 << 31,
        )
        values = self.memory.arguments | values
        values["scratch_offset"] = np.arange(self.count)[:, None] * launch.scratch_bytes
        if launch.stage == COMPUTE and launch.scratch_bytes and not launch.chip.gfx11:
            values["ring_offsets.0"], values["ring_offsets.1"] = base
        for first, names in ((0, launch.sgprs), (VGPR, launch.vgprs)):
            for code, name in enumerate(names, first):
                if name in values:
                    self.register(code)[:] = values[name]
                elif name != "unused":
                    raise UnsupportedError(f"the simulator cannot pass the argument {name}")

    def report(self, inst: Inst, what: str) -> None:
        self.monitor.report(OutOfRange(what, f"{inst.address:#x}", self.lines.get(inst.address, 0)))
