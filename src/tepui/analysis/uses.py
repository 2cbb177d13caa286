"""How often each value is used, and which ops occur, so that a pass with nothing to do costs nothing."""

from __future__ import annotations

from typing import final

from tepui.ir.nodes import Block, If, Loop
from tepui.ir.ops.op import OPS, Op


@final
class Census:
    def __init__(self) -> None:
        self.counts = [0] * len(OPS)
        self.traits = 0  # of all the instructions together
        self.sizes = 0  # likewise, of their results
        self.accesses = 0  # loads, stores and atomics
        self.loops = 0

    def count(self, op: Op) -> int:
        return self.counts[op.id]


def count_uses(blocks: list[Block]) -> Census:
    """Set `uses` on every value but the constants."""
    census = Census()
    counts = census.counts
    for block in blocks:
        for phi in block.phis:
            phi.uses = 0
            census.sizes |= phi.bits
        for instr in block.instrs:
            instr.uses = 0
            counts[instr.op.id] += 1
            census.traits |= instr.op.traits
            census.sizes |= instr.bits
            if instr.op.offset_operand >= 0:
                census.accesses += 1
            for arg in instr.args:
                arg.uses += 1
        construct = block.construct
        if isinstance(construct, If):
            construct.condition.uses += 1
        elif isinstance(construct, Loop):
            census.loops += 1
    for block in blocks:
        for phi in block.phis:
            for arg in phi.args:
                arg.uses += 1
    return census
