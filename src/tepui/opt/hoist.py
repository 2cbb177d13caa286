"""Loop-invariant motion, within a budget of registers.

What is hoisted stays live through the loop; a value that takes the place of its own operands is free.
The loop's own demand is not known yet, so it is given a share of the registers that cost no waves. A value
beyond those may be spilled, and leaves only if it is dearer than its reload. Modifiers and comparisons cost
next to nothing where they are used, so they leave only when something else that leaves needs them.
"""

from __future__ import annotations

from typing import Final, final

from tepui.analysis.divergence import contains
from tepui.analysis.loops import exits
from tepui.analysis.motion import OTHER_LANES, SPECULATED, loop_effects, may_move
from tepui.ir.nodes import Block, Instr, Loop
from tepui.ir.ops.alu import BCSEL
from tepui.ir.ops.core import EXTRACT, PHI, VEC
from tepui.ir.ops.host import SPEC_CONSTANT
from tepui.ir.ops.op import ALU, COMPARISON, MODIFIER, SYSTEM_VALUE
from tepui.opt.manager import DIVERGENCE, LAYOUT, USES, Context, Pass

_SPARE_SHARE: Final = 4  # one register in this many is taken to be free in a loop
_DEEPEST: Final = 8  # a value leaves one loop at a time, so this keeps the time linear
_LARGEST_BOUND: Final = 128  # values looked at


@final
class _Hoister:
    def __init__(self, context: Context) -> None:
        self.changed = False
        self._prices = context.profile.prices
        self._spare = self._prices.registers // _SPARE_SHARE * context.shader.tuning.hoisting
        self._effects = loop_effects(context.blocks())
        self._may_follow = [False] * context.shader.next_id  # invariant, but still in the loop
        self._hoisted_uses: dict[int, int] = {}  # of each value, from the loop in hand

    def hoist_from(self, loop: Loop) -> None:
        gained, self._hoisted_uses = 0, {}
        crossed = self._effects[loop.header.index] | OTHER_LANES
        block: Block | None = loop.header
        spine: list[Block] = []  # the blocks outside the loop's ifs and inner loops
        while block is not None:
            spine.append(block)
            for instr in block.instrs:
                self._may_follow[instr.id] = False
                if self._is_invariant(instr, loop) and may_move(instr, crossed):
                    gained += self._consider(instr, loop, gained)
            crossed |= SPECULATED
            block = None if block.construct is None else block.construct.after
        for block in spine:
            block.instrs = [instr for instr in block.instrs if instr.block is block]

    def _is_invariant(self, instr: Instr, loop: Loop) -> bool:
        for arg in instr.args:
            if arg.block.index >= loop.header.index and not (
                self._may_follow[arg.id] and arg.block.loop is loop
            ):
                return False
        return True

    def _consider(self, instr: Instr, loop: Loop, gained: int) -> int:
        """Hoist it if that pays, and say how many more values are then live."""
        if instr.has(MODIFIER | COMPARISON | SYSTEM_VALUE) or instr.op is EXTRACT or instr.op is VEC:
            self._may_follow[instr.id] = True
            return 0
        gain = 1 if instr.has(ALU) else instr.comps
        for arg in instr.args:
            gain -= int(not arg.is_floating() and self._hoisted_uses.get(arg.id, 0) + 1 >= arg.uses)
        if gain > 0 and gained + gain > self._spare and self._prices.of(instr) <= gain * self._prices.reload:
            return 0
        pending = [instr]
        while pending:
            needed = [arg for arg in pending[-1].args if arg.block.index >= loop.header.index]
            if needed:
                pending.append(needed[0])
            else:
                self._move(pending.pop(), loop.before)
        return gain

    def _move(self, instr: Instr, block: Block) -> None:
        for arg in instr.args:
            self._hoisted_uses[arg.id] = self._hoisted_uses.get(arg.id, 0) + 1
        self._may_follow[instr.id] = False
        instr.block = block
        block.instrs.append(instr)
        self.changed = True


def _has_fixed_bound(loop: Loop) -> bool:
    """Whether a driver may know its most trips, once the specialization constants are set."""
    tested = [arg for way_out in exits(loop) for arg in way_out.condition.args]
    return any([_is_fixed(bound) for bound in tested if bound.is_const() or not contains(loop, bound.block)])


def _is_fixed(bound: Instr) -> bool:
    """Whether it is made of constants, or is a choice among such values."""
    pending = [bound]
    for _ in range(_LARGEST_BOUND):
        value = pending.pop()
        if value.has(ALU) or (value.op is PHI and not value.block.is_header):
            pending.extend(value.args[int(value.op is BCSEL) :])
        elif not value.is_const() and value.op is not SPEC_CONSTANT:
            return False
        if not pending:
            return True
    return False


def hoist(context: Context) -> bool:
    loops = [block.construct for block in context.blocks() if isinstance(block.construct, Loop)]
    if loops and context.profile.for_driver:
        # It unrolls by a loop's size. Hoisting would tip that choice, and unrolling shares the work anyway.
        loops = [loop for loop in loops if not _has_fixed_bound(loop)]
    if not loops:
        return False
    context.census()
    hoister = _Hoister(context)
    for loop in reversed(loops):
        if loop.depth <= _DEEPEST:
            hoister.hoist_from(loop)
    return hoister.changed


HOIST: Final = Pass("hoist", hoist, LAYOUT | USES | DIVERGENCE)
