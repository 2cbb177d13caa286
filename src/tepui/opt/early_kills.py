"""Moves a fragment's kills up, with what their conditions need, so that a dead wave skips the rest.

A kill passes only what nobody can tell was skipped. It may pass a derivative as a `demote`, whose lanes run
on as helpers. Only kills outside all ifs and loops move, and the whole costs one sweep for each.
"""

from __future__ import annotations

from typing import Final

from tepui.analysis.divergence import Divergence
from tepui.analysis.kills import stopping_kills_with_lasting_helpers
from tepui.analysis.motion import is_coherent, is_volatile
from tepui.cost.prices import Prices
from tepui.ir.nodes import Block, Instr
from tepui.ir.ops import stage
from tepui.ir.ops.core import EXTRACT
from tepui.ir.ops.op import CONVERGENT, KILLS_LANES, NEEDS_HELPERS, PURE, SIDE_EFFECT
from tepui.opt.manager import DIVERGENCE, LAYOUT, USES, Context, Pass

_MOST_KILLS: Final = 8


def early_kills(context: Context) -> bool:
    if not context.profile.demotes_cheaply or not context.recent_census().traits & KILLS_LANES:
        return False
    blocks = context.blocks()
    kills = [i for block in blocks if block.parent is None for i in block.instrs if i.has(KILLS_LANES)]
    stopping = stopping_kills_with_lasting_helpers(blocks, Divergence(context.shader, blocks))
    changed = False
    for kill in kills[:_MOST_KILLS]:
        may_demote = kill.op is not stage.TERMINATE and kill.id not in stopping
        changed = _raise(kill, blocks, may_demote, context.profile.prices) or changed
    return changed


def _raise(kill: Instr, blocks: list[Block], may_demote: bool, prices: Prices) -> bool:
    """Walks back from the kill. What it needs goes along, so it ends up just after the last obstacle."""
    needed = {kill.args[0].id}
    taken = [kill]  # last first
    block, end = kill.block, kill.block.instrs.index(kill)
    passed = 0.0
    while True:
        while end > 0 and _may_pass(block.instrs[end - 1], may_demote):
            end -= 1
            instr = block.instrs[end]
            if instr.id in needed:
                taken.append(instr)
                needed.update([arg.id for arg in instr.args])
            else:
                passed += prices.of(instr)
        if end > 0 or block.index == 0 or any([phi.id in needed for phi in block.phis]):
            break
        start = block.index - 1
        while blocks[start].parent is not None:
            start -= 1
        inside = [instr for inner in blocks[start + 1 : block.index] for instr in inner.phis + inner.instrs]
        if any([instr.id in needed or not _may_pass(instr, may_demote) for instr in inside]):
            break
        passed += sum([prices.of(instr) for instr in inside])
        block, end = blocks[start], len(blocks[start].instrs)
    if passed < prices.worth_divergent_branch:  # it must pay for the test of whether a lane is left
        return False
    if may_demote:
        kill.op = stage.DEMOTE
    _move(taken, block, end, blocks)
    return True


def _may_pass(instr: Instr, may_demote: bool) -> bool:
    traits = instr.op.traits
    if traits & PURE:
        return True
    if traits & SIDE_EFFECT:
        return instr.op is stage.STORE_OUTPUT
    if traits & NEEDS_HELPERS:
        return may_demote
    return not (traits & CONVERGENT or is_volatile(instr) or is_coherent(instr))


def _move(taken: list[Instr], target: Block, position: int, blocks: list[Block]) -> None:
    """A vector's components stay with it."""
    moved = {instr.id for instr in taken}
    kill, arriving = taken[0], []
    for block in blocks[target.index : kill.block.index + 1]:
        if block.parent is None:
            start = position if block is target else 0
            for instr in block.instrs[start:]:
                if instr.op is EXTRACT and instr.args[0].id in moved:
                    moved.add(instr.id)
                if instr.id in moved and instr is not kill:
                    arriving.append(instr)
            block.instrs[start:] = [instr for instr in block.instrs[start:] if instr.id not in moved]
    arriving.append(kill)
    for instr in arriving:
        instr.block = target
    target.instrs[position:position] = arriving


EARLY_KILLS: Final = Pass("early_kills", early_kills, LAYOUT | USES | DIVERGENCE)
