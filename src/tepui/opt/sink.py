"""Moves cheap values down to their first use, to cut register pressure.

A backward sweep finds the deepest block that dominates a value's uses without entering a loop; a
forward one emits each moved value just before whatever first needs it there. A value moves if that
frees a register rather than holds more: a comparison, whose operands mostly stay live anyway, and
whatever has at most one operand that is not a constant, such as `not` or a load of a uniform.

Other work moves only into an arm of an `if`, which a wave may skip, and only while few more values outlive
its block.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Final, final

from tepui.analysis.motion import ANYTHING, may_move
from tepui.ir.nodes import Block, If, Instr
from tepui.ir.ops.core import EXTRACT
from tepui.ir.ops.op import ALU, COMPARISON, TEXTURE
from tepui.opt.manager import DIVERGENCE, LAYOUT, USES, Context, Pass

_MOST_GAINED: Final = 4


def is_comparison(instr: Instr) -> bool:
    return instr.has(COMPARISON)


@final
class _Sinker:
    def __init__(self, context: Context, compares: Callable[[Instr], bool]) -> None:
        self._blocks = context.blocks()
        self._compares = compares
        self._masks_are_scalar = context.profile.scalar_unit
        count = context.shader.next_id
        self._first_use = [len(self._blocks)] * count  # block indices
        self._last_use = [-1] * count
        self._moves = [False] * count
        self._waiting: list[bool] = []  # it moves, and has not been emitted yet
        self._extracts: dict[int, list[Instr]] = {}  # these stay with their vector
        self._arrivals: list[list[Instr]] = [[] for _ in self._blocks]  # last first
        self._pending: list[Instr] = []
        self._region_end = [0] * len(self._blocks)

    def run(self) -> bool:
        for block in self._blocks:
            for phi in block.phis:
                for edge, arg in enumerate(phi.args):
                    self._note_use(arg, block.preds[edge].index)
        for block in reversed(self._blocks):
            self._choose_blocks(block)
        self._waiting = self._moves.copy()
        changed = False
        for block in self._blocks:
            before = block.instrs
            self._fill(block)
            changed = changed or before != block.instrs
        return changed

    def _note_use(self, value: Instr, index: int) -> None:
        used = value.args[0].id if value.op is EXTRACT else value.id
        if index < self._first_use[used]:
            self._first_use[used] = index
        if index > self._last_use[used]:
            self._last_use[used] = index

    def _choose_blocks(self, block: Block) -> None:
        construct = block.construct
        self._region_end[block.index] = (
            block.index if construct is None else self._region_end[construct.after.index]
        )
        if isinstance(construct, If):
            self._note_use(construct.condition, block.index)
        gained = 0  # how many more values outlive this block
        for instr in reversed(block.instrs):
            if instr.op is EXTRACT:
                self._extracts.setdefault(instr.args[0].id, []).append(instr)
                self._moves[instr.id] = True
                continue
            target = block
            is_cheap = self._is_worth_moving(instr)
            if (is_cheap or self._first_use[instr.id] > block.index) and may_move(instr, ANYTHING):
                target = self._target(instr, block)
                if not is_cheap:
                    held = sum(self._holds(arg, block) for arg in instr.args) - instr.comps
                    if target.parent is block.parent or gained + held > _MOST_GAINED:
                        target = block
                    else:
                        gained += held
                self._moves[instr.id] = is_cheap or target is not block
            if self._moves[instr.id]:
                self._arrivals[target.index].append(instr)
            for arg in instr.args:
                self._note_use(arg, target.index)

    def _holds(self, operand: Instr, home: Block) -> int:
        """The registers that a later use would keep alive."""
        value = operand.args[0] if operand.op is EXTRACT else operand
        return 0 if value.is_floating() or self._last_use[value.id] > home.index else value.comps

    def _is_worth_moving(self, instr: Instr) -> bool:
        variable, dying = 0, 0
        for arg in instr.args:
            if not arg.is_floating():
                variable += 1
                dying += int(arg.uses == 1)
        if not instr.has(ALU):
            return variable == 0 and not instr.has(TEXTURE)
        if instr.op.result_type == "b":
            return self._compares(instr) and (dying < 2 or self._masks_are_scalar)
        return variable <= 1

    def _target(self, instr: Instr, home: Block) -> Block:
        first, last = self._first_use[instr.id], self._last_use[instr.id]
        if last <= home.index or last > self._region_end[home.index]:
            return home
        target = self._blocks[first]
        while target.parent is not None and (
            self._region_end[target.index] < last or target.loop is not home.loop
        ):
            target = target.parent.before
        return target

    def _fill(self, block: Block) -> None:
        instrs, block.instrs = block.instrs, []
        for phi in block.phis:
            self._append_extracts(phi, block)
        for instr in instrs:
            if not self._moves[instr.id]:
                self._emit(instr, block)
        condition = block.construct.condition if isinstance(block.construct, If) else None
        for instr in reversed(self._arrivals[block.index]):
            if self._waiting[instr.id] and instr is not condition:
                self._emit(instr, block)
        if condition is not None and condition.op is not EXTRACT and self._waiting[condition.id]:
            self._emit(condition, block)

    def _emit(self, last: Instr, block: Block) -> None:
        """Append `last`, after whatever it needs that is still waiting."""
        pending = self._pending
        pending.append(last)
        while pending:
            instr = pending[-1]
            needed = self._first_waiting(instr)
            if needed is not None:
                pending.append(needed)
                continue
            pending.pop()
            self._waiting[instr.id] = False
            instr.block = block
            block.instrs.append(instr)
            if instr.comps > 1:
                self._append_extracts(instr, block)

    def _first_waiting(self, instr: Instr) -> Instr | None:
        for arg in instr.args:
            if self._waiting[arg.id]:
                return arg.args[0] if arg.op is EXTRACT else arg
        return None

    def _append_extracts(self, vector: Instr, block: Block) -> None:
        for extract in reversed(self._extracts.get(vector.id, [])):
            self._waiting[extract.id] = False
            extract.block = block
            block.instrs.append(extract)


def sink(context: Context, compares: Callable[[Instr], bool] = is_comparison) -> bool:
    context.census()
    return _Sinker(context, compares).run()


SINK: Final = Pass("sink", sink, LAYOUT | USES | DIVERGENCE)
