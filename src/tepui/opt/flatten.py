"""If-conversion: which ifs are cheaper as both arms and a select. `rebuild` does the converting."""

from __future__ import annotations

from typing import Final

from tepui.analysis.divergence import looks_uniform
from tepui.analysis.motion import OTHER_LANES, SPECULATED, may_move
from tepui.cost.prices import Prices
from tepui.ir.nodes import FALL, Block, If
from tepui.ir.ops.op import KILLS_LANES

_NEVER: Final = 1e30
_HINTED_FACTOR: Final = 8  # how much more the author's `flatten` is worth

KEEP: Final = 0
FLATTEN: Final = 1
COLLAPSE: Final = 2  # `if a { cheap; if b { ... } }` becomes `cheap; if a and b { ... }`


def plan_ifs(blocks: list[Block], prices: Prices, eagerness: int) -> list[int]:
    """By the index of the block before each `if`. Inner ifs are decided first.

    An `if` stays where the work that waves skip pays for the branch, whose price `eagerness` multiplies.
    """
    limit, uniform_limit = prices.worth_divergent_branch * eagerness, prices.worth_uniform_branch * eagerness
    plans = [KEEP] * len(blocks)
    remaining = [0.0] * len(blocks)  # the price from each block to the end of its region
    for index in range(len(blocks) - 1, -1, -1):
        block = blocks[index]
        branch = block.construct
        rest = 0.0 if branch is None and block.jump == FALL else _NEVER
        if isinstance(branch, If) and len(branch.after.preds) == 2:
            arms = remaining[branch.then_block.index] + remaining[branch.else_block.index]
            most = limit * _HINTED_FACTOR if branch.flatten > 0 else 0.0 if branch.flatten else limit
            if arms <= most and (
                arms <= uniform_limit or branch.flatten or not looks_uniform(branch.condition)
            ):
                plans[index] = FLATTEN
                rest = arms + len(branch.after.phis) * prices.arithmetic + remaining[branch.after.index]
            elif (
                limit and plans[branch.then_block.index] != FLATTEN and _collapses(branch, prices, limit / 2)
            ):
                plans[index] = COLLAPSE
        if isinstance(block.parent, If) and rest < _NEVER:
            rest += _speculation_price(block, prices, limit * _HINTED_FACTOR)
        remaining[index] = min(rest, _NEVER)
    return plans


def _collapses(outer: If, prices: Prices, limit: float) -> bool:
    inner = outer.then_block.construct
    if not isinstance(inner, If) or outer.flatten < 0 or inner.flatten < 0:
        return False
    if not (outer.else_block.is_empty() and inner.else_block.is_empty() and inner.after.is_empty()):
        return False
    skipped, entered = outer.else_block.edge, inner.after.edge
    for phi in outer.after.phis:  # it must not matter which test failed
        value = phi.args[entered]
        if value.block is inner.after:
            value = value.args[inner.else_block.edge]
        if value is not phi.args[skipped]:
            return False
    kills = any([instr.has(KILLS_LANES) for instr in outer.then_block.instrs])
    return not kills and _speculation_price(outer.then_block, prices, limit) < _NEVER


def _speculation_price(block: Block, prices: Prices, most: float) -> float:
    total = 0.0
    for instr in block.instrs:
        total += prices.of(instr)
        # An op that kills lanes has a condition of its own, to take the arm's.
        if total > most or not (instr.has(KILLS_LANES) or may_move(instr, SPECULATED | OTHER_LANES)):
            return _NEVER
    return total
