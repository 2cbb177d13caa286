"""Moves the work that is the same for a whole draw or dispatch into a *preamble*, which runs once.

A value can go if it depends only on constants and on memory that nothing writes, and is safe to compute
whether or not the shader would have. Those that the rest of the shader reads are *stored*: the preamble
leaves them in the target's uniform registers. If there is not room for all, those that save most are chosen.

The shader itself is left as it is, so the interpreter and the cost model still see where each value comes
from. Selection reads the stored values from their registers, and passes over those that are `moved`.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Final, final

from tepui.analysis.motion import ANYTHING, SPECULATED, may_move
from tepui.analysis.uses import count_uses
from tepui.ir.nodes import Block, If, Instr, Shader
from tepui.ir.ops import alu, stage
from tepui.ir.ops.core import CONST, EXTRACT, PHI, UNDEF
from tepui.ir.ops.memory import BINDING
from tepui.ir.ops.op import DIVERGENT, KILLS_LANES, PURE, READS_MEMORY, SYSTEM_VALUE, TEXTURE

# What a target's `cost` may say besides a number of instructions.
FREE: Final = 0  # it is in a uniform register already, or folds into its user: storing it gains nothing
STAYS: Final = -1

_WHOLE_LAUNCH: Final = (stage.NUM_WORKGROUPS, stage.BASE_VERTEX, stage.BASE_INSTANCE, stage.DRAW_INDEX)
_TRIPS: Final = 8  # a guess, for each loop around a value
_DEEPEST: Final = 3


@final
class Preamble:
    def __init__(self, main: Shader) -> None:
        self.shader = Shader(main.interface)  # one block
        self.shader.flushed, self.shader.state = main.flushed, main.state
        self.shader.constant_arrays = main.constant_arrays
        # In step, and in the preamble's order: the main shader's values, and the preamble's own for them.
        self.stored: list[Instr] = []
        self.results: list[Instr] = []
        self.moved = [False] * main.next_id  # by id: the main shader need not compute it


def make_preamble(shader: Shader, blocks: list[Block], cost: Callable[[Instr], int], room: int) -> Preamble:
    """At most `room` scalars are stored. `blocks` is the shader's layout, and its uses must be counted."""
    planner = _Planner(shader, cost)
    planner.find_uniform(blocks)
    preamble = Preamble(shader)
    preamble.stored = planner.choose(room)
    if preamble.stored:
        planner.mark_moved(preamble)
        _copy_work(preamble, planner.uniform)
    return preamble


def launch_uniform(shader: Shader, blocks: list[Block]) -> set[int]:
    """The ids of the values that a preamble could compute."""
    planner = _Planner(shader, lambda _: 1)
    planner.find_uniform(blocks)
    return {value.id for value in planner.uniform}


def _operands(value: Instr) -> list[Instr]:
    """A phi after an `if` counts as the select that it becomes."""
    if value.op is not PHI:
        return value.args
    branch = value.block.preds[0].parent
    assert isinstance(branch, If)
    first = int(value.block.preds[0] is not branch.then_block.last_in_region())
    return [branch.condition, value.args[first], value.args[1 - first]]


@final
class _Planner:
    def __init__(self, shader: Shader, cost: Callable[[Instr], int]) -> None:
        self.shader = shader
        self.cost = cost
        self.uniform: list[Instr] = []  # the values that could go, in program order
        # By id.
        self.costs = [STAYS] * shader.next_id
        self.savings = [0.0] * shader.next_id  # its own cost, and its share of its operands'
        self.read_outside = [False] * shader.next_id

    def find_uniform(self, blocks: list[Block]) -> None:
        killed = False
        for block in blocks:
            weight = 1 if block.loop is None else _TRIPS ** min(block.loop.depth, _DEEPEST)
            for phi in block.phis:
                if _joins_arms(block) and phi.comps == 1 and self._are_uniform(_operands(phi)):
                    self._add(phi, 1, weight)
                else:
                    self._read_outside(phi.args)
            for instr in block.instrs:
                killed = killed or instr.op.traits & KILLS_LANES != 0
                certain = block.parent is None and not killed
                movable = self._are_uniform(instr.args) and self._may_run_first(instr, certain)
                cost = (FREE if instr.op is EXTRACT else self.cost(instr)) if movable else STAYS
                if cost == STAYS:
                    self._read_outside(instr.args)
                else:
                    self._add(instr, cost, weight)
            if isinstance(block.construct, If):
                self.read_outside[block.construct.condition.id] = True

    def _are_uniform(self, values: list[Instr]) -> bool:
        for value in values:
            if self.costs[value.id] == STAYS and not value.is_floating():
                return False
        return True

    def _may_run_first(self, instr: Instr, certain: bool) -> bool:
        """`certain` says that every invocation runs it."""
        traits = instr.op.traits
        if traits & SYSTEM_VALUE:
            return instr.op in _WHOLE_LAUNCH
        if traits & DIVERGENT or not traits & (PURE | READS_MEMORY) or not may_move(instr, ANYTHING):
            return False
        if traits & TEXTURE:  # any coordinates are safe, but an array's element may be unbound
            return certain or self.shader.interface.bindings[instr.get(BINDING)].count == 1
        return certain or may_move(instr, SPECULATED)

    def _add(self, value: Instr, cost: int, weight: int) -> None:
        saving = float(cost * weight)
        for arg in value.args:
            if not arg.is_floating():
                saving += self.savings[arg.id] / max(arg.uses, 1)
        self.uniform.append(value)
        self.costs[value.id], self.savings[value.id] = cost, saving

    def _read_outside(self, values: list[Instr]) -> None:
        for value in values:
            self.read_outside[value.id] = True

    def choose(self, room: int) -> list[Instr]:
        wanted = self.read_outside.copy()
        candidates: list[Instr] = []
        for value in reversed(self.uniform):
            if not wanted[value.id] or not self.savings[value.id]:
                continue
            if value.op is EXTRACT or (self.costs[value.id] != FREE and value.comps == 1):
                candidates.append(value)
            else:
                for arg in value.args:
                    wanted[arg.id] = True
        candidates.reverse()
        if len(candidates) <= room:
            return candidates
        ranked = sorted([(-self.savings[value.id], at) for at, value in enumerate(candidates)])
        return [candidates[at] for at in sorted([at for _, at in ranked[: max(room, 0)]])]

    def mark_moved(self, preamble: Preamble) -> None:
        needed = self.read_outside
        for value in preamble.stored:
            preamble.moved[value.id] = True
        for value in reversed(self.uniform):
            if needed[value.id] and not preamble.moved[value.id]:
                self._read_outside(value.args)
            else:
                preamble.moved[value.id] = True


def _joins_arms(block: Block) -> bool:
    branch = block.preds[0].parent if len(block.preds) == 2 else None
    return isinstance(branch, If) and branch.after is block


def _copy_work(preamble: Preamble, uniform: list[Instr]) -> None:
    """Fill its shader with the stored values and all that they need."""
    shader, needed = preamble.shader, {value.id for value in preamble.stored}
    for value in reversed(uniform):
        if value.id in needed:
            needed.update([arg.id for arg in _operands(value)])
    copies: dict[int, Instr] = {}
    for value in uniform:
        if value.id in needed:
            args = [_counterpart(shader, arg, copies) for arg in _operands(value)]
            copy = copies[value.id] = shader.duplicate(value, args, shader.entry)
            if value.op is PHI:
                copy.op = alu.BCSEL
            shader.entry.instrs.append(copy)
    count_uses(shader.layout())
    for value in preamble.stored:
        preamble.results.append(copies[value.id])
        copies[value.id].uses += 1


def _counterpart(shader: Shader, value: Instr, copies: dict[int, Instr]) -> Instr:
    if value.op is CONST:
        return shader.const(value.bits, value.imm)
    return shader.undef(value.bits) if value.op is UNDEF else copies[value.id]
