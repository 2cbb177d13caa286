"""Removes a store that later ones in its block overwrite before anything could read it."""

from __future__ import annotations

from typing import Final

from tepui.analysis.motion import WRITTEN, effects, is_volatile, may_move
from tepui.ir.nodes import Block, Instr
from tepui.ir.ops.op import PURE, WRITES_MEMORY
from tepui.opt.addresses import Places, element_keys
from tepui.opt.manager import LAYOUT, Context, Pass


def _sweep(block: Block, places: Places) -> bool:
    overwritten: dict[int, set[int]] = {}  # by address space
    latest: dict[int, Instr] = {}  # likewise, a store to stand for the rest
    kept: list[Instr] = []
    for instr in reversed(block.instrs):
        op = instr.op
        if op.data_operand >= 0 and instr.bits == 0 and not is_volatile(instr):
            keys, later = element_keys(instr, places.of(instr)), overwritten.setdefault(op.space, set())
            if later.issuperset(keys):
                continue
            later.update(keys)
            latest[op.space] = instr
        elif not op.traits & PURE:
            crossed = effects(instr) & ~WRITTEN
            for space, store in latest.items():
                if not may_move(store, crossed):
                    overwritten[space] = set()
        kept.append(instr)
    changed = len(kept) != len(block.instrs)
    kept.reverse()
    block.instrs = kept
    return changed


def remove_dead_stores(context: Context) -> bool:
    census = context.recent_census()
    if sum(census.count(op) for op in census.having(WRITES_MEMORY)) < 2:
        return False
    places = Places()
    return any([_sweep(block, places) for block in context.blocks() if len(block.instrs) > 1])


DEAD_STORES: Final = Pass("dead_stores", remove_dead_stores, LAYOUT)
