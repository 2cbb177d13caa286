"""Runs a pass that carries state along every path through the finished blocks."""

from __future__ import annotations

from tepui.targets.amd.branches import successors
from tepui.targets.amd.isa.inst import Inst
from tepui.targets.amd.operand_walk import OperandWalk


class Tracker(OperandWalk):
    """The state is a map to ages: where paths meet, an entry from either stays, at the lower age."""

    def run_block(
        self, index: int, insts: list[Inst], state: dict[int, int]
    ) -> tuple[list[Inst], dict[int, int]]:
        """The block with what it needs added, and the state at its end. Neither argument is changed."""
        raise NotImplementedError


def run_over_paths(blocks: list[list[Inst]], tracker: Tracker) -> None:
    entries: list[dict[int, int]] = [{} for _ in blocks]
    stale = [True] * len(blocks)
    finished = list(blocks)
    while any(stale):
        for index, insts in enumerate(blocks):
            if not stale[index]:
                continue
            stale[index] = False
            state = entries[index]
            if insts or state:
                finished[index], state = tracker.run_block(index, insts, state)
            for succ in successors(blocks, index) if state else []:
                stale[succ] = _merge(entries[succ], state) or stale[succ]
    blocks[:] = finished


def _merge(known: dict[int, int], arriving: dict[int, int]) -> bool:
    changed = False
    for key, age in arriving.items():
        if key not in known or age < known[key]:
            known[key] = age
            changed = True
    return changed
