"""Which scoreboard slot each message takes, and Mali's own reasons to wait. The rest is in `backend/code`."""

from __future__ import annotations

from typing import Final

from tepui.backend.code.blocks import CodeBlock
from tepui.backend.code.scoreboard import find_waits
from tepui.targets.mali.code import SAMPLE_POSITION, Step
from tepui.targets.mali.instruction import BARRIER_SLOT

DEPTH_SLOT: Final = 1 << 6  # masks of the two slots that order a pixel's fragments
COLOUR_SLOT: Final = 1 << 7

_FIXED_SLOTS: Final = {"ATEST": 0, "ZS_EMIT": 0, "BARRIER": BARRIER_SLOT}
_AWAITED_FIRST: Final = {
    "ATEST": DEPTH_SLOT,
    "ZS_EMIT": DEPTH_SLOT,
    "BLEND": DEPTH_SLOT | COLOUR_SLOT,
    "LD_TILE": COLOUR_SLOT,
}


def _assign_slots(blocks: list[CodeBlock[Step]], slots: int) -> None:
    """Give messages the general slots in turn, so that awaiting one seldom awaits another."""
    turn = 0
    for block in blocks:
        for step in block.insts:
            if step.is_message:
                step.slot = _FIXED_SLOTS.get(step.instruction.name, turn % slots)
                step.wait = _AWAITED_FIRST.get(step.instruction.name, 0)
                step.drains = step.slot == BARRIER_SLOT
                turn += 1


def _await_varyings_at_branches(blocks: list[CodeBlock[Step]]) -> None:
    """A quad's varying loads must not overlap. After a branch the warp may go on with other lanes of the
    quad, which wait in a block that no edge leads to from here. It cannot be the first.
    """
    if any([step.stores & SAMPLE_POSITION for block in blocks[1:] for step in block.insts]):
        for block in blocks:
            if block.target is not None:
                block.insts[-1].loads |= SAMPLE_POSITION


def set_waits(blocks: list[CodeBlock[Step]], slots: int) -> list[int]:
    """Set each step's `slot`, `wait` and `in_flight`. Returns the slots that may be busy after each block."""
    _assign_slots(blocks, slots)
    _await_varyings_at_branches(blocks)
    return find_waits(blocks, slots)
