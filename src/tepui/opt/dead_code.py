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
from tepui.opt.manager import LAYOUT, USES, Context, Pass

_ROOT: Final = 1 << 28


@final
class _Marker:
    def __init__(self, blocks: list[Block], count: int) -> None:
        self.uses = [0] * count  # by what is live, plus _ROOT for what has an effect
        self.needed = [False] * len(blocks)  # it matters whether the block runs
        self.branches = [False] * len(blocks)  # the `if` after the block is needed
        self._pending: list[Instr] = []
        self._pending_blocks: list[Block] = []
        for block in blocks:
            self._seed(block)
        while self._pending or self._pending_blocks:
            while self._pending:
                self._follow(self._pending.pop())
            if self._pending_blocks:
                self._follow_block(self._pending_blocks.pop())

    def _seed(self, block: Block) -> None:
        for instr in block.instrs:
            traits = instr.op.traits
            if traits & SIDE_EFFECT or (traits & READS_MEMORY and is_volatile(instr)):
                self.uses[instr.id] = _ROOT
                self._pending.append(instr)
            elif traits & READS_MEMORY and block.loop is not None:
                self._need(block.loop.header)
        if isinstance(block.construct, Loop) and not block.construct.after.preds:
            self._need(block.construct.header)

    def _mark(self, instr: Instr) -> None:
        uses = self.uses[instr.id]
        self.uses[instr.id] = uses + 1
        if uses == 0:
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
    shader, blocks, census = context.shader, context.blocks(), Census()
    marker = _Marker(blocks, shader.next_id)
    changed, preserved = False, LAYOUT
    shader.restart_ids()
    for block in blocks:
        count = len(block.phis) + len(block.instrs)
        if block.phis:
            block.phis = _survivors(block.phis, marker.uses, shader)
            for phi in block.phis:
                census.add(phi)
        block.instrs = _survivors(block.instrs, marker.uses, shader)
        for instr in block.instrs:
            census.add(instr)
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
    return changed


def _survivors(instrs: list[Instr], uses: list[int], shader: Shader) -> list[Instr]:
    kept = []
    next_id = shader.next_id
    for instr in instrs:
        count = uses[instr.id]
        if count:
            instr.uses = count & (_ROOT - 1)
            instr.id = next_id
            next_id += 1
            kept.append(instr)
    shader.next_id = next_id
    return kept


def _drop(shader: Shader, loop: Loop) -> None:
    before = loop.before
    empty = before.construct = If(shader.const(1, 0), before)
    before.succ = None
    empty.after = loop.after
    empty.after.preds = []
    empty.then_block.link(empty.after)
    empty.else_block.link(empty.after)


DEAD_CODE: Final = Pass("dead_code", remove_dead_code, LAYOUT | USES)
