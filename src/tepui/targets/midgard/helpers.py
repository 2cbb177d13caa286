"""Helper invocations in software. Midgard's run every store, and its discard ends a thread at once.

So a store is put under a test, and a kill whose neighbours may still need the thread only sets a flag, which
one discard reads at the end.
"""

from __future__ import annotations

from typing import Final, final

from tepui.analysis.divergence import Divergence
from tepui.analysis.kills import stopping_kills_with_lasting_helpers
from tepui.ir.builder import Builder
from tepui.ir.interface import FRAGMENT
from tepui.ir.nodes import Block, Instr
from tepui.ir.ops import alu, core, stage
from tepui.ir.ops.op import KILLS_LANES, NEEDS_HELPERS, SPACE_LOCAL, SPACE_REGISTER, WRITES_MEMORY
from tepui.opt.guards import only_if
from tepui.opt.manager import Context, Pass
from tepui.opt.simplify import TO_SSA


def _deferred_kills(context: Context) -> set[int]:
    """Those before a derivative. A demoted thread must also go on in order to take later branches with it."""
    blocks = context.blocks()
    deferred: set[int] = set()
    is_needed = False
    for block in reversed(blocks):
        is_needed = is_needed or (block.loop is not None and _loop_needs_helpers(blocks, block))
        for instr in reversed(block.instrs):
            is_needed = is_needed or instr.has(NEEDS_HELPERS)
            if is_needed and (instr.op is stage.DEMOTE or instr.op is stage.DISCARD):
                deferred.add(instr.id)
    if deferred:
        deferred -= stopping_kills_with_lasting_helpers(blocks, Divergence(context.shader, blocks))
    return deferred


def _loop_needs_helpers(blocks: list[Block], block: Block) -> bool:
    """Asked only at a loop's last block, since the sweep goes on from there through all of it."""
    loop = block.loop
    if loop is None or block.index + 1 != loop.after.index:
        return False
    inside = blocks[loop.header.index : loop.after.index]
    return any([instr.has(NEEDS_HELPERS) for each in inside for instr in each.instrs])


@final
class _Helpers:
    def __init__(self, context: Context, deferred: set[int]) -> None:
        self.deferred = deferred
        self.flag = len(context.shader.registers)
        if deferred:
            context.shader.registers.append(1)

    def _is_helper(self, b: Builder) -> Instr:
        uncovered = b.emit(stage.IS_HELPER, 1, 1, [], 0)
        return b.alu(alu.IOR, uncovered, self.killed(b)) if self.deferred else uncovered

    def killed(self, b: Builder) -> Instr:
        return b.emit(core.LOAD_REGISTER, 1, 1, [], self.flag)

    def visit(self, b: Builder, instr: Instr) -> Instr | None:
        if instr.id in self.deferred:
            return b.emit(
                core.STORE_REGISTER, 0, 0, [b.alu(alu.IOR, self.killed(b), instr.args[0])], self.flag
            )
        if instr.op is stage.DEMOTE:
            return b.emit(stage.TERMINATE, 0, 0, instr.args, 0)
        if instr.op is stage.IS_HELPER:
            return self._is_helper(b)
        return None if instr.has(KILLS_LANES) else only_if(b, b.alu(alu.INOT, self._is_helper(b)), instr)


def _lower_helpers(context: Context) -> bool:
    shader, census = context.shader, context.census()
    if shader.interface.stage != FRAGMENT:
        return False
    deferred = _deferred_kills(context) if census.traits & KILLS_LANES else set()
    ops = [op for op in census.having(WRITES_MEMORY) if not op.space & (SPACE_LOCAL | SPACE_REGISTER)]
    if not (ops or deferred or census.count(stage.DEMOTE)):
        return False
    helpers = _Helpers(context, deferred)
    context.rewrite_only(helpers.visit, [*ops, stage.DEMOTE, stage.DISCARD, stage.IS_HELPER])
    if deferred:
        first, last = shader.entry, shader.entry.last_in_region()
        first.instrs.insert(
            0, shader.new(core.STORE_REGISTER, 0, 0, [shader.const(1, 0)], helpers.flag, first)
        )
        if last is first or last.preds:
            killed = shader.new(core.LOAD_REGISTER, 1, 1, [], helpers.flag, last)
            last.instrs += [killed, shader.new(stage.TERMINATE, 0, 0, [killed], 0, last)]
        context.invalidate()
        TO_SSA.function(context)
    return True


LOWER_HELPERS: Final = Pass("midgard_helpers", _lower_helpers)
