"""Gives each asynchronous instruction one of two groups, and awaits it before its results are touched.

A wait drains its whole group. So accesses that are issued together share one, and then cost one wait, while
the next batch takes the other, so that it need not be awaited with them. Nothing is drained at the end of a
block.
"""

from __future__ import annotations

from typing import Final

from tepui.backend.code.blocks import CodeBlock
from tepui.backend.code.scoreboard import find_waits
from tepui.targets.apple.abi import GROUP_DEPTH
from tepui.targets.apple.code import Step
from tepui.targets.apple.isa.instruction import NONE, Instruction
from tepui.targets.apple.isa.table import MEMORY_BARRIERS, OPERATIONS

_GROUPS: Final = 2
_BATCH_GAP: Final = 24  # instructions between two accesses, beyond which the first may be nearly done
_ASYNCHRONOUS: Final = frozenset([name for name, row in OPERATIONS.items() if row.is_asynchronous])
_DRAINING: Final = frozenset(["barrier", *MEMORY_BARRIERS])


def add_waits(blocks: list[CodeBlock[Step]]) -> None:
    if not _choose_groups(blocks):
        return
    find_waits(blocks, _GROUPS, GROUP_DEPTH)
    for block in blocks:
        insts: list[Step] = []
        for step in block.insts:
            for group in range(_GROUPS if step.wait else 0):
                if step.wait >> group & 1:
                    insts.append(step.beside(Instruction("wait", NONE, [], {"group": group})))
            insts.append(step)
        block.insts = insts


def _choose_groups(blocks: list[CodeBlock[Step]]) -> bool:
    """By what would be outstanding if the code ran straight through. Says whether anything can be."""
    results, counts = [0] * _GROUPS, [0] * _GROUPS
    group, since, found = 0, 0, False
    for block in blocks:
        for step in block.insts:
            step.drains = step.drains or step.name in _DRAINING
            since += 1
            touched = step.reads | step.writes if results[0] or results[1] else 0
            for each in range(_GROUPS):
                if step.drains or results[each] & touched:
                    results[each] = counts[each] = 0
            if step.name in _ASYNCHRONOUS:
                if counts[group] == GROUP_DEPTH or (
                    results[group] and (since > _BATCH_GAP or not step.writes)
                ):
                    group = 1 - group
                if counts[group] == GROUP_DEPTH:
                    results[group] = counts[group] = 0
                step.slot, step.results, since, found = group, step.writes, 0, True
                step.instruction.modifiers = step.instruction.modifiers | {"group": group}
                results[group] |= step.writes
                counts[group] += 1
    return found
