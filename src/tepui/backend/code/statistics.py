"""What every target's statistics count in the same way."""

from __future__ import annotations

from typing import final

from tepui.backend.mir import RELOAD, SPILL, Program
from tepui.ir.nodes import Block, Loop


def round_up(value: int, step: int) -> int:
    return (value + step - 1) // step * step


def count_loops(blocks: list[Block]) -> int:
    return len([block for block in blocks if isinstance(block.construct, Loop)])


@final
class Spills:
    """What an allocated program keeps in memory. Its bytes cannot tell these from an array's accesses."""

    def __init__(self, program: Program) -> None:
        self.values = [0] * len(program.files)  # by bank
        for value in program.spilled:
            self.values[value.bank] += 1
        kinds = [instr.kind for block in program.blocks for instr in block.instrs] if program.spilled else []
        self.stores = kinds.count(SPILL)
        self.loads = kinds.count(RELOAD)
