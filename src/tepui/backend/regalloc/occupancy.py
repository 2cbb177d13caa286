"""Prices a program at each step of occupancy, so that `fit.py` can take the cheapest.

Fewer registers give more waves, which hide more of every wait. But constants must then be made again where
they are used, and fewer loads are in flight at once, so there are more waits to hide.
"""

from __future__ import annotations

from typing import Final, final

from tepui.backend.mir import VECTOR, MachineBlock, Program
from tepui.cost.prices import Prices
from tepui.cost.trips import GUESS, INNER_GUESS

_DEEPEST: Final = 4  # loops further in are taken to run no more often


@final
class _Block:
    """What bears on a block's time, in the order that has the least demand for registers."""

    def __init__(self, block: MachineBlock, depths: list[int]) -> None:
        self.runs = 1
        for depth in range(min(block.loop_depth, _DEEPEST)):
            self.runs *= INNER_GUESS if depth else GUESS
        self.instructions = len(block.instrs)
        self.peak = block.vector_peak
        self.loaded = self.widest = 0  # the units that all of its loads write, and that one does
        self.latency = 0  # of the slowest
        self.chain = 0  # the most loads that each need the one before
        for instr in block.instrs:
            depth = units = 0
            for value in instr.operands:
                if value.bank == VECTOR:
                    depth = max(depth, depths[value.id])
            for value in instr.results:
                if value.bank == VECTOR:
                    units += value.size
                    depths[value.id] = depth + 1 if instr.latency else depth
            if instr.latency and units:
                self.loaded += units
                self.widest, self.latency = max(self.widest, units), max(self.latency, instr.latency)
                self.chain = max(self.chain, depth + 1)
        for instr in block.instrs:
            for value in instr.results:
                if value.bank == VECTOR:
                    depths[value.id] = 0

    def waits(self, room: int) -> int:
        """Loads go in batches, each as large as the free registers allow."""
        if not self.loaded:
            return 0
        return max(self.chain, -(-self.loaded // (max(room - self.peak, 0) + self.widest)))


def most_wanted(program: Program) -> int:
    """The VECTOR units beyond which more could not help, as all of a block's loads would be in flight."""
    most = 0
    for block in program.blocks:
        wanted = block.vector_peak
        for instr in block.instrs:
            if instr.latency:
                for value in instr.results:
                    wanted += value.size if value.bank == VECTOR else 0
        most = max(most, wanted)
    return most


@final
class Outline:
    """Needs liveness. `invocations` are those of a workgroup."""

    def __init__(self, program: Program, prices: Prices, invocations: int) -> None:
        self._prices = prices
        self._invocations = invocations
        self._word = program.files[VECTOR].word
        depths = [0] * len(program.values)
        self._blocks = [_Block(block, depths) for block in program.blocks]

    def price(self, room: int, waves: int) -> float:
        """What differs between steps: the repeated constants, and the exposed part of a wave's own time."""
        repeats = alone = 0.0
        for block in self._blocks:
            repeats += block.runs * max(block.peak - room, 0) / self._word
            alone += block.runs * (
                block.instructions * self._prices.issue + block.waits(room) * block.latency
            )
        return repeats * self._prices.arithmetic + self._prices.stall(alone, waves, self._invocations)
