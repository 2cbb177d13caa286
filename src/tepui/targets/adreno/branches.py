"""Tidies branches, and finds where parted lanes meet again. The lanes at the lowest address run first."""

from __future__ import annotations

from typing import Final

from tepui.backend.code.blocks import CodeBlock
from tepui.backend.code.jumps import tidied
from tepui.targets.adreno.code import Step
from tepui.targets.adreno.isa.instruction import NEG

_OPPOSITE: Final = {"br": "br", "braa": "brao", "brao": "braa", "bany": "ball", "ball": "bany"}
_NEVER: Final = 1 << 30


def tidy_branches(blocks: list[CodeBlock[Step]]) -> list[CodeBlock[Step]]:
    return tidied(blocks, _invert)


def _invert(step: Step) -> bool:
    branch = step.instruction
    if branch.name not in _OPPOSITE:
        return False
    branch.name = _OPPOSITE[branch.name]
    for test in branch.srcs:
        test.modifiers ^= NEG
    return True


def meeting_points(blocks: list[CodeBlock[Step]]) -> list[int]:
    """For each linked block that needs (jp), the first block in which lanes may wait for it; else -1.

    Lanes wait at the later side of a divergent branch, and where a branch that passes such a place lands.
    """
    loops = [(block.successors[-1].index, block.index) for block in blocks if _goes_back(block)]
    since = [_NEVER] * len(blocks)
    for block in blocks:
        for source in block.predecessors:
            if source.index >= block.index or source.target is None:
                continue
            is_later_side = source.target is block or _goes_back(source)
            parts = is_later_side and source.insts[-1].divergent
            if parts or min(since[source.index + 1 : block.index], default=_NEVER) <= source.index:
                # They wait through the later trips of any loop that they have left.
                left = [first for first, last in loops if first <= source.index <= last < block.index]
                since[block.index] = min([since[block.index], source.index, *left])
    return [-1 if first == _NEVER else first for first in since]


def _goes_back(block: CodeBlock[Step]) -> bool:
    return block.target is not None and block.target.index <= block.index
