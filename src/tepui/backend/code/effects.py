"""What an instruction does to registers and memory, for targets that keep sets of registers as masks."""

from __future__ import annotations

from typing import Final, TypeVar

from tepui.backend.code.blocks import CodeBlock

NO_SLOT: Final = -1


def run_of(first: int, count: int) -> int:
    """The mask of `count` registers from `first` on."""
    return ((1 << count) - 1) << first if count else 0


def append_bits(registers: list[int], mask: int, first: int = 0) -> list[int]:
    """Appends `first` plus each bit's position, the highest first, and gives the same list."""
    while mask:
        position = mask.bit_length() - 1
        registers.append(first + position)
        mask ^= 1 << position
    return registers


class Effects:
    """A target's instruction extends this. A *message* is one that runs on while the shader continues."""

    def __init__(self) -> None:
        self.reads = 0
        self.writes = 0
        self.staged = 0  # of `reads`, what its message reads later
        self.results = 0  # of `writes`, what its message writes later
        self.loads = 0  # kinds of memory, as up to 8 bits of the target's choice
        self.stores = 0
        self.needs_helpers = False
        self.slot = NO_SLOT  # that tracks its message
        self.drains = False  # it awaits every slot, as a barrier must
        # What `scoreboard.find_waits` adds to.
        self.wait = 0  # the slots to await before it starts
        self.in_flight = 0  # of `reads` and `writes`, what earlier messages may still be reading


StepT = TypeVar("StepT", bound=Effects)


def live_registers(blocks: list[CodeBlock[StepT]]) -> list[int]:
    """The registers that are live at the end of each block."""
    exposed: list[int] = []
    written: list[int] = []
    for block in blocks:
        reads = writes = 0
        for step in block.insts:
            reads |= step.reads & ~writes
            writes |= step.writes
        exposed.append(reads)
        written.append(writes)
    live_out = [0] * len(blocks)
    pending = blocks.copy()  # a block comes back only when it gains a register
    reached = len(blocks)  # those before this index are still to be visited
    while pending:
        block = pending.pop()
        reached = min(reached, block.index)
        live_in = exposed[block.index] | live_out[block.index] & ~written[block.index]
        for predecessor in block.predecessors:
            if live_in & ~live_out[predecessor.index]:
                live_out[predecessor.index] |= live_in
                if predecessor.index >= reached:
                    pending.append(predecessor)
    return live_out


def last_block_with_helpers(blocks: list[CodeBlock[StepT]]) -> int:
    """The index of the last block from which a step that needs helper lanes can be reached, or -1."""
    last = -1
    for block in blocks:
        if any([step.needs_helpers for step in block.insts]):
            last = block.index
    for block in blocks:
        if block.target is not None and block.target.index <= last < block.index:
            last = block.index
    return last


def first_step_without_helpers(block: CodeBlock[StepT], last: int) -> int:
    """From which of a block's steps on helper lanes may stop, given `last_block_with_helpers`."""
    if block.index > last:
        return 0
    if block.index < last or (block.target is not None and block.target.index <= last):
        return len(block.insts)
    return 1 + max([index for index, step in enumerate(block.insts) if step.needs_helpers])
