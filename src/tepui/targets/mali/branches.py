"""Removes the branches that structured control flow leaves over, once copies are known.

Diverged lanes meet again because the hardware runs whichever are at the lowest address. So blocks keep
their order, and no branch is sent past a loop's last jump straight to its header.
"""

from __future__ import annotations

from typing import Final

from tepui.targets.mali.code import CodeBlock, link

# Valhall's branch takes a nonzero source unless it has `eq`. Bifrost's only ever compare integers here.
_OPPOSITE: Final = {"eq": "ne", "ne": "eq", "lt": "ge", "ge": "lt", "": "eq"}


def tidy_branches(blocks: list[CodeBlock]) -> list[CodeBlock]:
    """The same program with fewer blocks. Only the last of them may be empty."""
    link(blocks)
    _skip_forwarding_blocks(blocks)
    kept: list[CodeBlock] = []
    for block in _reachable(blocks):
        while kept and _shorten(kept, block):
            if not kept[-1].steps:
                _redirect(kept.pop(), block)
        kept.append(block)
    link(kept)
    return _joined(kept)


def _only_jumps(block: CodeBlock) -> bool:
    return block.jumps and len(block.steps) == 1


def _skip_forwarding_blocks(blocks: list[CodeBlock]) -> None:
    landing = blocks.copy()
    for block in reversed(blocks[:-1]):
        if not block.steps:
            landing[block.index] = landing[block.index + 1]
        elif _only_jumps(block) and block.target is not None and block.target.index > block.index:
            landing[block.index] = landing[block.target.index]
    for block in blocks:
        if block.target is not None:
            block.target = landing[block.target.index]


def _reachable(blocks: list[CodeBlock]) -> list[CodeBlock]:
    reached = [False] * len(blocks)
    falls_in = True
    kept: list[CodeBlock] = []
    for block in blocks:
        # A loop's header may be entered only by skipping what is before it, which marks it too.
        if (falls_in or reached[block.index]) and block.steps:
            kept.append(block)
            falls_in = not block.jumps
            if block.target is not None:
                reached[block.target.index] = True
    if not blocks[-1].steps or not kept or kept[-1] is not blocks[-1]:
        kept.append(blocks[-1])
    link(kept)
    return kept


def _shorten(kept: list[CodeBlock], following: CodeBlock) -> bool:
    """Drop a branch to `following` from the blocks just before it."""
    last = kept[-1]
    if last.target is following:
        last.steps.pop()
        last.target, last.jumps = None, False
        return True
    if len(kept) < 2 or not _only_jumps(last) or len(last.predecessors) > 1:
        return False
    before = kept[-2]
    if before.target is not following or before.jumps or last.target is None:
        return False
    branch = before.steps[-1].instruction
    branch.modifiers = "" if branch.name == "BRANCHZ" and branch.modifiers else _OPPOSITE[branch.modifiers]
    before.target = last.target
    last.target.predecessors.append(before)
    last.steps.clear()
    last.target, last.jumps = None, False
    return True


def _redirect(empty: CodeBlock, following: CodeBlock) -> None:
    for predecessor in empty.predecessors:
        if predecessor.target is empty:
            predecessor.target = following
            following.predecessors.append(predecessor)


def _joined(blocks: list[CodeBlock]) -> list[CodeBlock]:
    joined = blocks[:1]
    for block in blocks[1:]:
        last = joined[-1]
        if last.target is None and len(block.predecessors) == 1:
            last.steps += block.steps
            last.target, last.jumps = block.target, block.jumps
            last.origin = max(last.origin, block.origin)  # what ends a loop runs as seldom as what follows it
        else:
            joined.append(block)
    link(joined)
    return joined
