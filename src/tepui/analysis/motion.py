"""The one answer to "may this move there?".

Describe the way as an OR of what it crosses: the `effects` of the instructions passed, and the
flags below for control flow. Reusing an earlier instruction's result is the same as moving there.
"""

from __future__ import annotations

from typing import Final

from tepui.ir.nodes import Block, Instr
from tepui.ir.ops import memory, textures
from tepui.ir.ops.core import CONST
from tepui.ir.ops.op import (
    BARRIER,
    CALLS,
    CONVERGENT,
    KILLS_LANES,
    MAY_FAULT,
    PURE,
    READS_MEMORY,
    SIDE_EFFECT,
    SPACE_GLOBAL,
    SPACE_IMAGE,
    SPACE_OUTPUT,
    SPACE_PUSH,
    SPACE_RAY,
    SPACE_SHARED,
    SPACE_SSBO,
    SPACE_UBO,
    WRITES_MEMORY,
)

# The low bits are the address spaces written, and the next ones those read.
READ_SHIFT: Final = 13
WRITTEN: Final = (1 << READ_SHIFT) - 1
OTHER_LANES: Final = 1 << 26  # other lanes are active there: in another block, or past a discard
SPECULATED: Final = 1 << 27  # it would run where the program would not have run it
ANYTHING: Final = OTHER_LANES - 1 | OTHER_LANES  # a way through blocks that were not looked at

_DEVICE: Final = SPACE_SSBO | SPACE_GLOBAL | SPACE_IMAGE  # these may be views of the same memory


def may_move(instr: Instr, crossed: int) -> bool:
    traits = instr.op.traits
    if crossed & SPECULATED and traits & (SIDE_EFFECT | MAY_FAULT) and not _always_in_range(instr):
        return False
    if traits & PURE:
        return True
    if traits & (BARRIER | KILLS_LANES | CALLS) or is_volatile(instr):
        return False
    if traits & (CONVERGENT | SIDE_EFFECT) and crossed & OTHER_LANES:
        return False
    if crossed & OTHER_LANES and is_coherent(instr):
        return False  # a loop may be waiting for another workgroup's store
    space = instr.op.space
    if traits & WRITES_MEMORY:
        return not crossed & (space | space << READ_SHIFT)
    return not (traits & READS_MEMORY and crossed & space and not is_readonly(instr))


def effects(instr: Instr) -> int:
    """What another instruction crosses by passing this one."""
    traits = instr.op.traits
    if traits & PURE:
        return 0
    if traits & BARRIER and traits & CALLS:  # a back end's own call, which may reach private memory too
        return ANYTHING | SPECULATED
    if traits & BARRIER:
        return (_DEVICE | SPACE_SHARED | SPACE_OUTPUT) * (1 | 1 << READ_SHIFT)
    if traits & KILLS_LANES:
        return OTHER_LANES | SPECULATED
    if traits & CALLS:  # a lane may not come back from one
        return (_DEVICE | SPACE_RAY) * (1 | 1 << READ_SHIFT) | OTHER_LANES | SPECULATED
    spaces = _DEVICE if instr.op.space & _DEVICE else instr.op.space
    reads = traits & READS_MEMORY != 0 and not is_readonly(instr)
    return (spaces if traits & WRITES_MEMORY else 0) | (spaces << READ_SHIFT if reads else 0)


def loop_effects(blocks: list[Block]) -> list[int]:
    """By the index of a loop's header, the effects of everything in the loop."""
    found = [0] * len(blocks)
    for index in range(len(blocks) - 1, -1, -1):
        loop = blocks[index].loop
        if loop is not None:
            crossed = found[loop.header.index]
            for instr in blocks[index].instrs:
                crossed |= effects(instr)
            found[loop.header.index] = crossed
            outer = loop.before.loop
            if outer is not None:
                found[outer.header.index] |= crossed
    return found


def is_readonly(instr: Instr) -> bool:
    return instr.op.space & _DEVICE != 0 and instr.get(memory.READONLY) != 0


def is_volatile(instr: Instr) -> bool:
    return instr.op.space & (_DEVICE | SPACE_SHARED) != 0 and instr.get(memory.VOLATILE) != 0


def is_coherent(instr: Instr) -> bool:
    return instr.op.space & (_DEVICE | SPACE_SHARED) != 0 and instr.get(memory.COHERENT) != 0


def _always_in_range(instr: Instr) -> bool:
    """A block or an image that a shader names must be bound, and hold the members that it declares."""
    if instr.op is textures.QUERY_SIZE:  # of the first level
        return all([arg.op is CONST and arg.imm == 0 for arg in instr.args])
    if not instr.op.space & (SPACE_UBO | SPACE_PUSH):
        return False
    if instr.op.space == SPACE_UBO and instr.args[0].imm:
        return False
    for arg in instr.args:
        if arg.op is not CONST:
            return False
    return True
