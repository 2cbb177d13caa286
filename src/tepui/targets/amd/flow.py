"""Runs a pass that carries state along every path through the finished blocks."""

from __future__ import annotations

from collections.abc import Callable
from heapq import heappop, heappush

from tepui.targets.amd.branches import successors
from tepui.targets.amd.isa.inst import Inst

# A map to ages: where paths meet, an entry from either stays, at the lower age.
State = dict[int, int]
# From a block's index, instructions and state, which it leaves as they are, to the block with what it needs
# added and the state at its end.
RunBlock = Callable[[int, list[Inst], State], tuple[list[Inst], State]]


def run_over_paths(blocks: list[list[Inst]], run_block: RunBlock) -> None:
    entries: list[State] = [{} for _ in blocks]
    count = len(blocks)
    stale = [True] * count
    finished = list(blocks)
    turns = list(range(count))  # a heap of `sweep * count + index`, so only stale blocks cost anything
    while turns:
        turn = heappop(turns)
        index = turn % count
        stale[index] = False
        state = entries[index]
        if blocks[index] or state:
            finished[index], state = run_block(index, blocks[index], state)
        for succ in successors(blocks, index) if state else []:
            if _merge(entries[succ], state) and not stale[succ]:
                stale[succ] = True
                heappush(turns, turn - index + succ + (0 if succ > index else count))
    blocks[:] = finished


def _merge(known: State, arriving: State) -> bool:
    changed = False
    for key, age in arriving.items():
        if key not in known or age < known[key]:
            known[key] = age
            changed = True
    return changed
