"""Merges an atomic that all of a wave's lanes make at one address, where they would take turns.

The lanes combine their operands, and one of them makes the atomic. Each then gets the old value combined with
the operands of the lanes below it, which is what it would have seen had they gone in order.
"""

from __future__ import annotations

from typing import Final, final

from tepui.analysis.divergence import Divergence
from tepui.ir.builder import Builder
from tepui.ir.interface import WORKGROUP_STAGES
from tepui.ir.nodes import Block, If, Instr
from tepui.ir.ops import alu, memory, subgroup
from tepui.ir.ops.op import OPS_BY_NAME
from tepui.ir.rewrite import rewrite
from tepui.opt.manager import Context, Pass

_ATOMICS: Final = [memory.ATOMIC_SSBO, memory.ATOMIC_GLOBAL, memory.ATOMIC_SHARED]
# By the atomic's name, the reduction's.
_REDUCTIONS: Final = {
    "add": "iadd", "imin": "imin", "umin": "umin", "imax": "imax", "umax": "umax", "and": "iand", "or": "ior",
    "xor": "ixor",
}  # fmt: skip


def _reduction(atomic: Instr) -> str:
    return _REDUCTIONS.get(memory.ATOMIC.names[atomic.get(memory.ATOMIC)], "")


def _picks_a_lane(condition: Instr, holds: bool, divergent: list[bool], depth: int = 4) -> bool:
    """Whether it looks like `subgroupElect()` or `id == 0`. To be wrong costs only time."""
    op, args = condition.op, condition.args
    if depth and op is alu.INOT:
        return _picks_a_lane(args[0], not holds, divergent, depth - 1)
    if depth and op is (alu.IAND if holds else alu.IOR):
        return any([_picks_a_lane(arg, holds, divergent, depth - 1) for arg in args])
    is_equal = op is (alu.IEQ if holds else alu.INE) and divergent[condition.id]
    return is_equal or (holds and op is subgroup.ELECT)


def _has_few_lanes(block: Block, divergent: list[bool]) -> bool:
    while block.parent is not None:
        branch = block.parent
        if isinstance(branch, If):
            if _picks_a_lane(branch.condition, block.index < branch.else_block.index, divergent):
                return True
        block = branch.before
    return False


@final
class _Merger:
    def __init__(self, context: Context, reduces_any_lanes: bool) -> None:
        self._words = max(context.profile.subgroup_size // 32, 1)  # of a ballot
        self.counts: dict[int, bool] = {}  # by the id of each to be merged: whether its lanes add one number
        context.census()
        divergence = Divergence(context.shader, context.blocks())
        divergent = divergence.values
        is_whole = context.shader.interface.invocations() % max(context.profile.subgroup_size, 1) == 0
        for block in context.blocks():
            for instr in block.instrs:
                if instr.op in _ATOMICS and instr.bits == 32 and _reduction(instr):
                    is_shared = not any([divergent[arg.id] for arg in instr.args[:-1]])
                    is_count = _reduction(instr) == "iadd" and not divergent[instr.args[-1].id]
                    is_quick = is_count or reduces_any_lanes or (is_whole and divergence.runs_together(block))
                    if is_shared and is_quick and not _has_few_lanes(block, divergent):
                        self.counts[instr.id] = is_count

    def visit(self, b: Builder, atomic: Instr) -> Instr | None:
        if atomic.id not in self.counts:
            return None
        name, operand = _reduction(atomic), atomic.args[-1]
        if self.counts[atomic.id]:
            total, below = self._count(b, operand)
        else:
            kind = subgroup.REDUCTION.replace(0, subgroup.REDUCTION.names.index(name))
            total = b.emit(subgroup.REDUCE, 32, 1, [operand], kind)
            below = b.emit(subgroup.EXCLUSIVE_SCAN, 32, 1, [operand], kind)
        old = b.variable(32)
        b.write(old, b.shader.undef(32))
        b.begin_if(b.emit(subgroup.ELECT, 1, 1, [], 0))
        b.write(old, b.emit(atomic.op, 32, 1, [*atomic.args[:-1], total], atomic.imm))
        b.end_if()
        return b.alu(OPS_BY_NAME[name], b.emit(subgroup.READ_FIRST, 32, 1, [b.read(old)], 0), below)

    def _count(self, b: Builder, step: Instr) -> tuple[Instr, Instr]:
        """The sum of a value that the lanes share, and the part of it that those below each lane add."""
        ballot = b.emit(subgroup.BALLOT, 32, self._words, [b.const(1, 1)], 0)
        words = [b.extract(ballot, index) for index in range(self._words)]
        lanes = b.alu(alu.BIT_COUNT, words[0])
        for word in words[1:]:
            lanes = b.alu(alu.IADD, lanes, b.alu(alu.BIT_COUNT, word))
        below = b.emit(subgroup.COUNT_BELOW, 32, 1, words, 0)
        return b.alu(alu.IMUL, lanes, step), b.alu(alu.IMUL, below, step)


def merge_atomics(context: Context, reduces_any_lanes: bool = True) -> bool:
    """Only where there are workgroups, as a fragment's helper lanes must add nothing."""
    interface, prices = context.shader.interface, context.profile.prices
    if interface.stage not in WORKGROUP_STAGES:
        return False
    census = context.recent_census()
    if not any([census.count(op) for op in _ATOMICS]):
        return False
    # A reduction moves and combines once for each bit of a lane's number.
    price = (2 * prices.lanes.bit_length()) * prices.arithmetic + prices.branch
    if min(interface.invocations(), prices.lanes) * prices.atomic <= price:
        return False
    merger = _Merger(context, reduces_any_lanes)
    return bool(merger.counts) and rewrite(Builder(context.shader), merger.visit)


WAVE_ATOMICS: Final = Pass("wave_atomics", merge_atomics)
# For a target that reduces lane by lane unless all are active, which is slower than the atomics' own turns.
FULL_WAVE_ATOMICS: Final = Pass(WAVE_ATOMICS.name, lambda context: merge_atomics(context, False))
