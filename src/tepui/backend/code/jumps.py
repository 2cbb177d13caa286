"""Removes the branches that structured control flow leaves over.

Only after allocation is it known which edges need no copies, and so which blocks are empty. Blocks never
change their order, since on most GPUs that order is what brings diverged lanes together again. Each step is
one sweep, and takes blocks whose `index` is up to date.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from tepui.backend.code.blocks import CodeBlock, InstT, link

_MOST_HOPS: Final = 4  # an endless loop may be nothing but jumps


def tidied(blocks: list[CodeBlock[InstT]], invert: Callable[[InstT], bool]) -> list[CodeBlock[InstT]]:
    """Every step, for hardware that runs whichever lanes are at the lowest address."""
    thread_jumps(blocks, _jumps_forward)
    drop_needless_branches(blocks, invert)
    return joined(blocks)


def _jumps_forward(block: CodeBlock[InstT], landing: CodeBlock[InstT]) -> bool:
    """Lanes sent past a loop's last jump to its header would go round before the others caught up."""
    return landing.jumps and landing.target is not None and landing.target.index > landing.index


def _landings(blocks: list[CodeBlock[InstT]]) -> list[CodeBlock[InstT]]:
    """For each block, the first from it on that is not empty, or else the last."""
    found = blocks.copy()
    for index in range(len(blocks) - 2, -1, -1):
        if not blocks[index].insts:
            found[index] = found[index + 1]
    return found


def thread_jumps(
    blocks: list[CodeBlock[InstT]], passes: Callable[[CodeBlock[InstT], CodeBlock[InstT]], bool]
) -> None:
    """Send each branch to where it would end up.

    `passes(block, landing)` says whether a block's branch may go straight to the target of `landing`, which
    holds only a branch. Later blocks go first, so a forward chain of any length takes one hop.
    """
    landings = _landings(blocks)
    for block in reversed(blocks):
        if block.target is None:
            continue
        landing = landings[block.target.index]
        for _ in range(_MOST_HOPS):
            if landing.target is None or len(landing.insts) > 1 or not passes(block, landing):
                break
            landing = landings[landing.target.index]
        block.target = landing


def drop_needless_branches(blocks: list[CodeBlock[InstT]], invert: Callable[[InstT], bool]) -> None:
    """Empty the blocks that nothing reaches, drop branches to the next instruction, and turn a branch over a
    jump into the opposite branch. `invert` changes a branch to its opposite, or says that there is none.
    """
    entered = _clear_unreachable(blocks)
    count = len(blocks)
    filled = [count] * (count + 1)  # for each index that the sweep has passed, the next block with any code
    for index in range(count - 1, -1, -1):
        block, after = blocks[index], filled[index + 1]
        while block.target is not None and index < block.target.index:
            target = block.target.index
            if target <= after:
                block.drop_branch()
                break
            skipped = blocks[after]
            only_jumps = skipped.jumps and len(skipped.insts) == 1
            if block.jumps or not only_jumps or target > filled[after + 1]:
                break
            if any(entered[index + 1 : after + 1]) or not invert(block.insts[-1]):
                break
            entered[target] -= 1  # a loop's last jump may now be passed in the same way
            block.target = skipped.target
            skipped.clear()
            after = filled[after + 1]
        filled[index] = index if block.insts else after


def _clear_unreachable(blocks: list[CodeBlock[InstT]]) -> list[int]:
    """Also says how many branches land in each block."""
    reached, entered = [False] * len(blocks), [0] * len(blocks)
    pending = [0]
    while pending:
        index = pending.pop()
        while index < len(blocks) and not reached[index]:
            block = blocks[index]
            reached[index] = True
            if block.target is not None:
                entered[block.target.index] += 1
                pending.append(block.target.index)
            if block.falls_through():
                index += 1
    for block in blocks:
        if not reached[block.index]:
            block.clear()
    return entered


def joined(blocks: list[CodeBlock[InstT]], keeps_preheaders: bool = False) -> list[CodeBlock[InstT]]:
    """The same program in as few blocks as can be, linked. Only the last of them may be empty.

    With `keeps_preheaders`, so may one between a branch and a loop, as a place for what runs once before it.
    """
    landings = _landings(blocks)
    preheaders: set[int] = set()
    for block in blocks if keeps_preheaders else []:
        if block.target is not None and block.target.index <= block.index:
            preheaders.add(landings[block.target.index].index - 1)
    kept = [block for block in blocks if landings[block.index] is block or block.index in preheaders]
    for block in kept:
        if block.target is not None:
            block.target = landings[block.target.index]
    link(kept)
    runs = kept[:1]
    for block in kept[1:]:
        last = runs[-1]
        if last.target is None and not last.ends and len(block.predecessors) == 1:
            last.insts += block.insts
            last.target, last.jumps, last.ends = block.target, block.jumps, block.ends
            last.origin = max(last.origin, block.origin)  # what ends a loop runs as seldom as what follows it
        else:
            runs.append(block)
    link(runs)
    return runs
