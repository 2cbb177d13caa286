"""Carries state forward along every path through linked blocks, until nothing new arrives anywhere."""

from __future__ import annotations

from collections.abc import Callable
from heapq import heappop, heappush
from typing import TypeVar

from tepui.backend.code.blocks import CodeBlock, InstT

StateT = TypeVar("StateT")

# How long ago each thing happened, by a key of the pass's own. Where paths meet, the lower age stays.
Ages = dict[int, int]


def run_forward(
    blocks: list[CodeBlock[InstT]],
    entries: list[StateT],
    run_block: Callable[[CodeBlock[InstT], StateT], StateT],
    merge: Callable[[StateT, StateT], bool],
    inner_loops_first: bool,
) -> None:
    """`run_block` gives the state at a block's end, and leaves its entry in `entries` as it is. `merge` adds
    its second state to its first, and says whether that was news. Entries only grow, so this ends.

    With `inner_loops_first` a loop settles before what follows it is run. That is for a pass that never takes
    back what it decided on an earlier visit. Otherwise the blocks are run in sweeps, which visits fewer.
    """
    count = len(blocks)
    stale = [True] * count
    turns = list(range(count))  # a heap of `sweep * count + index`, so only stale blocks cost anything
    while turns:
        turn = heappop(turns)
        index = turn % count
        stale[index] = False
        state = run_block(blocks[index], entries[index])
        for successor in blocks[index].successors:
            at = successor.index
            if merge(entries[at], state) and not stale[at]:
                stale[at] = True
                heappush(turns, turn - index + at + (0 if at > index or inner_loops_first else count))


def rewrite_by_ages(
    blocks: list[CodeBlock[InstT]], run_block: Callable[[CodeBlock[InstT], Ages], tuple[list[InstT], Ages]]
) -> None:
    """For a pass that adds waits or fillers. `run_block` gives a block's new instructions and the ages at its
    end. Each visit starts from the original instructions, and only the last one's result is kept.
    """
    finished = [block.insts for block in blocks]

    def visit(block: CodeBlock[InstT], ages: Ages) -> Ages:
        if block.insts or ages:
            finished[block.index], ages = run_block(block, ages)
        return ages

    entries: list[Ages] = [{} for _ in blocks]
    run_forward(blocks, entries, visit, keep_youngest, False)
    for block in blocks:
        block.insts = finished[block.index]


def keep_youngest(known: Ages, arriving: Ages) -> bool:
    changed = False
    for key, age in arriving.items():
        if key not in known or age < known[key]:
            known[key] = age
            changed = True
    return changed
