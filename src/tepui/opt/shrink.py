"""Trims the unused components from both ends of each input load."""

from __future__ import annotations

from typing import Final

from tepui.ir.nodes import Block
from tepui.ir.ops.core import COMPONENT, EXTRACT
from tepui.ir.ops.stage import LOAD_INPUT
from tepui.opt.manager import LAYOUT, Context, Pass


def used_components(blocks: list[Block], count: int) -> list[int]:
    """By id, a bit for each component of a vector that is used."""
    used = [0] * count
    for block in blocks:
        for phi in block.phis:
            for arg in phi.args:
                used[arg.id] = -1
        for instr in block.instrs:
            if instr.op is EXTRACT:
                used[instr.args[0].id] |= 1 << instr.imm
            elif instr.comps > 1:  # only packed arithmetic takes a vector whole
                for arg in instr.args:
                    used[arg.id] = -1
    return used


def shrink_inputs(context: Context) -> bool:
    if not context.recent_census().count(LOAD_INPUT):
        return False
    used = used_components(context.blocks(), context.shader.next_id)
    changed = False
    for block in context.blocks():
        for instr in block.instrs:
            load = instr.args[0] if instr.op is EXTRACT else instr
            mask = used[load.id]
            if load.op is not LOAD_INPUT or mask <= 0 or load.bits > 32:
                continue
            skipped = (mask & -mask).bit_length() - 1
            if load is instr:
                changed = changed or load.comps != mask.bit_length() - skipped
                load.comps = mask.bit_length() - skipped
                load.imm = COMPONENT.replace(load.imm, load.get(COMPONENT) + skipped)
            elif load.comps == 1:
                instr.forward = load
            else:
                instr.imm -= skipped
    if changed:
        context.shader.resolve()
    return changed


SHRINK: Final = Pass("shrink", shrink_inputs, LAYOUT)
