"""A program once its registers are assigned, and what both architectures ask about it."""

from __future__ import annotations

from typing import Final, final

from tepui.targets.mali.instruction import KIND_MASK, REGISTER, VALUE_SHIFT, Instruction

# What a message reads or writes besides registers, as a bit set.
GLOBAL_MEMORY: Final = 1
SHARED_MEMORY: Final = 2
LOCAL_MEMORY: Final = 4
SAMPLE_POSITION: Final = 8  # hidden state that each varying load overwrites

NO_SLOT: Final = -1


def run_of(first: int, count: int) -> int:
    """The mask of `count` registers from `first` on."""
    return ((1 << count) - 1) << first if count else 0


@final
class Step:
    """An instruction and its effects, with sets of registers as masks.

    On Bifrost the scoreboard sees one step for a whole clause.
    """

    def __init__(self, instruction: Instruction, line: int) -> None:
        self.instruction = instruction
        self.line = line
        self.staged = run_of(instruction.staging, instruction.reads)  # what its message reads
        self.results = run_of(instruction.dest, instruction.writes)  # what its message writes, later
        self.reads = self.staged
        self.writes = self.results if instruction.dest < 0 else self.results | 1 << instruction.dest
        for source in instruction.sources:
            if source & KIND_MASK == REGISTER:
                self.reads |= 1 << (source >> VALUE_SHIFT)
        self.is_message = False
        self.loads = 0
        self.stores = 0
        self.crosses_lanes = False
        self.needs_helpers = False
        self.leads = False  # Bifrost: it must share a tuple with the next step, on the FMA unit
        # The scoreboard's part.
        self.slot = NO_SLOT
        self.wait = 0  # the slots to await before it starts
        self.in_flight = 0  # the registers that earlier messages may still be reading


@final
class CodeBlock:
    """Steps, of which the last is a branch if there is a `target`. Blocks fall into the next in the list."""

    def __init__(self, origin: int = -1) -> None:
        self.origin = origin  # the index of the machine block that it came from
        self.steps: list[Step] = []
        self.target: CodeBlock | None = None
        self.jumps = False  # its branch is always taken
        # Set by `link`.
        self.index = 0
        self.successors: list[CodeBlock] = []
        self.predecessors: list[CodeBlock] = []

    def reconverges(self) -> bool:
        """Whether the active lanes may change after this block. A jump may pass waiting lanes."""
        return self.jumps or len(self.successors) != 1 or len(self.successors[0].predecessors) > 1


def link(blocks: list[CodeBlock]) -> None:
    """Bring every block's index and edges up to date."""
    for index, block in enumerate(blocks):
        block.index = index
        block.predecessors = []
    for block in blocks:
        block.successors = [] if block.jumps else blocks[block.index + 1 : block.index + 2]
        if block.target is not None:
            block.successors.append(block.target)
        for successor in block.successors:
            successor.predecessors.append(block)


def live_registers(blocks: list[CodeBlock]) -> list[int]:
    """The registers that are live at the end of each block."""
    exposed: list[int] = []
    written: list[int] = []
    for block in blocks:
        reads = writes = 0
        for step in block.steps:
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


def last_block_with_helpers(blocks: list[CodeBlock]) -> int:
    """The index of the last block from which a step that needs helper lanes can be reached, or -1."""
    last = -1
    for block in blocks:
        if any([step.needs_helpers for step in block.steps]):
            last = block.index
    for block in blocks:
        if block.target is not None and block.target.index <= last < block.index:
            last = block.index
    return last


def first_step_without_helpers(block: CodeBlock, steps: list[Step], last: int) -> int:
    """From which of a block's `steps` on helper lanes may stop, given `last_block_with_helpers`."""
    if block.index > last:
        return 0
    if block.index < last or (block.target is not None and block.target.index <= last):
        return len(steps)
    return 1 + max([index for index, step in enumerate(steps) if step.needs_helpers])
