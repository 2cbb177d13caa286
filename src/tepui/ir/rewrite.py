"""One sweep that offers every instruction to a function, which may build a replacement."""

from __future__ import annotations

from collections.abc import Callable

from tepui.ir.builder import Builder
from tepui.ir.nodes import FALL, Block, If, Instr


def rewrite(builder: Builder, visit: Callable[[Builder, Instr], Instr | None]) -> bool:
    """Say whether anything changed.

    `visit` sees each instruction but the phis, with its operands up to date and `builder` placed
    just before it. It returns None to keep the instruction, or else the value that replaces it (any
    value, if it has no result). It may build whole ifs and loops. What it builds is not visited.
    Kept instructions are folded and numbered again.
    """
    blocks = builder.shader.layout()
    scope_sizes = [-1] * len(blocks)
    changed = False
    builder.leave(0)
    for block in blocks:
        if scope_sizes[block.index] >= 0:
            builder.leave(scope_sizes[block.index])
        construct = block.construct
        builder.enter(block)
        changed = _rewrite_block(builder, block, visit) or changed
        if construct is not None:
            scope_sizes[construct.after.index] = len(builder.scope)
            if isinstance(construct, If):
                scope_sizes[construct.else_block.index] = len(builder.scope)
                construct.condition = construct.condition.resolved()
    builder.leave(0)
    for block in blocks:
        for phi in block.phis:
            phi.resolve_args()
    return changed


def keep(builder: Builder, instr: Instr) -> Instr | None:
    """For a sweep in which only the builder and its `simplify` make changes."""
    return None


def _rewrite_block(builder: Builder, block: Block, visit: Callable[[Builder, Instr], Instr | None]) -> bool:
    instrs, construct, jump, succ = block.instrs, block.construct, block.jump, block.succ
    block.instrs, block.construct, block.jump, block.succ = [], None, FALL, None
    edge = -1 if succ is None else succ.preds.index(block)
    changed = False
    for instr in instrs:
        instr.resolve_args()
        builder.imitate(instr)
        value = visit(builder, instr)
        if value is None:
            value = builder.place(instr)
        else:
            value.uses += instr.uses
        if value is not instr:
            instr.forward = value
            changed = True
    last = builder.block  # another block, if control flow was built
    last.construct, last.jump, last.succ = construct, jump, succ
    if construct is not None:
        construct.before = last
    if succ is not None:
        succ.preds[edge] = last
    return changed
