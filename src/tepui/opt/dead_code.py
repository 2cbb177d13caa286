"""Removes what no side effect depends on: instructions, cycles of phis, and whole ifs and loops.

A dead construct is left as an empty `if false`, which `simplify` drops. A loop that cannot end, or
that may be waiting for memory to change, stays.
"""

from __future__ import annotations

from typing import Final, final

from tepui.analysis.motion import is_volatile
from tepui.analysis.uses import Census
from tepui.ir.nodes import Block, If, Instr, Loop, Shader
from tepui.ir.ops.core import PHI
from tepui.ir.ops.op import READS_MEMORY, SIDE_EFFECT
from tepui.opt.manager import LAYOUT, PRUNING, USES, Context, Pass

_ROOT: Final = 1 << 28


@final
class _Marker:
    """One backward sweep. Only what a loop's phis and jumps need of the blocks behind it takes a worklist."""

    def __init__(self, blocks: list[Block], count: int) -> None:
        self.uses = [0] * count  # by what is live, plus _ROOT for what has an effect
        self.needed = [False] * len(blocks)  # it matters whether the block runs
        self.branches = [False] * len(blocks)  # the `if` after the block is needed
        self._swept = len(blocks)  # blocks from this index on have been swept
        self._pending: list[Instr] = []
        self._pending_blocks: list[Block] = []
        for block in reversed(blocks):
            self._sweep(block)
            while self._pending or self._pending_blocks:
                while self._pending:
                    self._follow(self._pending.pop())
                if self._pending_blocks:
                    self._follow_block(self._pending_blocks.pop())

    def _sweep(self, block: Block) -> None:
        uses, any_live = self.uses, False
        for instr in reversed(block.instrs):
            traits = instr.op.traits
            if traits & SIDE_EFFECT or (traits & READS_MEMORY and is_volatile(instr)):
                uses[instr.id] = uses[instr.id] + _ROOT
            elif traits & READS_MEMORY and block.loop is not None:
                self._need(block.loop.header)
            if uses[instr.id]:
                any_live = True
                for arg in instr.args:
                    uses[arg.id] = uses[arg.id] + 1
        self._swept = block.index
        if any_live:
            self._need(block)
        for phi in block.phis:
            if uses[phi.id]:
                self._pending.append(phi)
        if isinstance(block.construct, Loop) and not block.construct.after.preds:
            self._need(block.construct.header)

    def _mark(self, instr: Instr) -> None:
        uses = self.uses[instr.id]
        self.uses[instr.id] = uses + 1
        if uses == 0 and instr.block.index >= self._swept:
            self._pending.append(instr)

    def _need(self, block: Block) -> None:
        if not self.needed[block.index]:
            self.needed[block.index] = True
            self._pending_blocks.append(block)

    def _follow(self, instr: Instr) -> None:
        if not self.needed[instr.block.index]:
            self._need(instr.block)
        for arg in instr.args:
            self._mark(arg)
        if instr.op is PHI:
            for pred in instr.block.preds:
                self._need(pred)

    def _follow_block(self, block: Block) -> None:
        parent = block.parent
        if isinstance(parent, If):
            if not self.branches[parent.before.index]:
                self.branches[parent.before.index] = True
                self._mark(parent.condition)
            self._need(parent.before)
        elif parent is not None:
            self._need(parent.header)
            if block is parent.header:
                for pred in block.preds + parent.after.preds:
                    self._need(pred)


def remove_dead_code(context: Context) -> bool:
    """On the way, count the uses, take the census, and make the ids dense and in program order."""
    if context.is_pruned:
        return False
    shader, blocks, census = context.shader, context.blocks(), Census()
    marker = _Marker(blocks, shader.next_id)
    changed, preserved = False, LAYOUT
    shader.restart_ids()
    for block in blocks:
        count = len(block.phis) + len(block.instrs)
        _keep_live(block.phis, marker.uses, shader, census)
        _keep_live(block.instrs, marker.uses, shader, census)
        changed = changed or count != len(block.phis) + len(block.instrs)
        construct = block.construct
        if isinstance(construct, If):
            if not marker.branches[block.index] and not construct.condition.is_floating():
                construct.condition = shader.const(construct.condition.bits, 0)
                changed = True
        elif construct is not None and not marker.needed[construct.header.index]:
            _drop(shader, construct)
            changed, preserved = True, 0
    context.invalidate(preserved)
    context.adopt(census)
    context.is_pruned = True
    return changed


def _keep_live(instrs: list[Instr], uses: list[int], shader: Shader, census: Census) -> None:
    kept = 0
    for position, instr in enumerate(instrs):
        count = uses[instr.id]
        if count:
            instr.uses = count & (_ROOT - 1)
            instr.id = shader.next_id + kept
            census.add(instr)
            if kept != position:
                instrs[kept] = instr
            kept += 1
    shader.next_id += kept
    while len(instrs) > kept:
        instrs.pop()


def _drop(shader: Shader, loop: Loop) -> None:
    before = loop.before
    empty = before.construct = If(shader.const(1, 0), before)
    before.succ = None
    empty.after = loop.after
    empty.after.preds = []
    empty.then_block.link(empty.after)
    empty.else_block.link(empty.after)


DEAD_CODE: Final = Pass("dead_code", remove_dead_code, LAYOUT | USES | PRUNING)
