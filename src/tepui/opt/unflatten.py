"""Turns selects on a uniform condition back into an `if`, where that lets a wave skip work.

A backward sweep of a block gathers the selects on each condition into groups, and finds the arithmetic that
only one side of a group needs. The `if` stands where the group's last select did, so a select joins only if
nothing reads it before there. It comes after the algebra, which sees further through selects than phis.
"""

from __future__ import annotations

from typing import Final, final

from tepui.analysis.divergence import looks_uniform
from tepui.cost.prices import Prices
from tepui.ir.nodes import FALL, Block, If, Instr
from tepui.ir.ops.alu import BCSEL
from tepui.ir.ops.core import PHI
from tepui.ir.ops.op import ALU
from tepui.opt.manager import Context, Pass

_ROUNDS: Final = 3  # each looks inside the arms that the one before made


@final
class _Group:
    def __init__(self, last: Instr, position: int) -> None:
        self.last = last
        self.position = position
        self.selects: list[Instr] = []  # last first, as are the arms
        self.arms: list[list[Instr]] = [[], []]


@final
class _Claim:
    """How many of a value's uses are for one arm."""

    def __init__(self, arm: list[Instr]) -> None:
        self.arm = arm
        self.uses = 0


def unflatten(context: Context) -> bool:
    if not context.profile.scalar_unit or not context.recent_census().count(BCSEL):
        return False
    changed, blocks = False, context.blocks()
    for _ in range(_ROUNDS):
        arms: list[Block] = []
        for block in blocks:
            conditions = _uniform_conditions(block)
            if conditions:
                context.census()
                arms += _split(block, _groups(block, conditions, context.profile.prices))
        changed, blocks = changed or bool(arms), arms
    return changed


def _uniform_conditions(block: Block) -> set[int]:
    conditions = {instr.args[0].id: instr.args[0] for instr in block.instrs if instr.op is BCSEL}
    return {key for key, value in conditions.items() if not value.is_floating() and looks_uniform(value)}


def _groups(block: Block, conditions: set[int], prices: Prices) -> list[_Group]:
    """Those that are worth an `if`, last first."""
    groups: list[_Group] = []
    latest: dict[int, _Group] = {}  # by condition
    claims: dict[int, _Claim] = {}
    first_use: dict[int, int] = {}
    for position in range(len(block.instrs) - 1, -1, -1):
        instr = block.instrs[position]
        claim = claims.get(instr.id)
        if claim is not None and claim.uses == instr.uses and instr.has(ALU) and instr.comps == 1:
            claim.arm.append(instr)
            for arg in instr.args:
                _claim(claims, arg, claim.arm)
        elif instr.op is BCSEL and instr.bits == 32 and instr.comps == 1 and instr.args[0].id in conditions:
            group = latest.get(instr.args[0].id)
            if group is None or first_use.get(instr.id, len(block.instrs)) <= group.position:
                group = latest[instr.args[0].id] = _Group(instr, position)
                groups.append(group)
            group.selects.append(instr)
            for side in range(2):
                _claim(claims, instr.args[1 + side], group.arms[side])
        for arg in instr.args:
            first_use[arg.id] = position
    return [group for group in groups if _pays(group, prices)]


def _pays(group: _Group, prices: Prices) -> bool:
    """It must save a branch's price over again, as the `if` also parts code that was scheduled together."""
    work = sum([prices.of(instr) for arm in group.arms for instr in arm])
    return work > prices.worth_uniform_branch * 2


def _claim(claims: dict[int, _Claim], value: Instr, arm: list[Instr]) -> None:
    claim = claims.get(value.id)
    if claim is None:
        claim = claims[value.id] = _Claim(arm)
    claim.uses += int(claim.arm is arm)


def _split(block: Block, groups: list[_Group]) -> list[Block]:
    """Gives the new arms. Each `if` goes directly after `block`, and so before those already made."""
    arms: list[Block] = []
    for group in groups:
        branch = If(group.last.args[0], block)
        branch.line, after = group.last.line, branch.after
        after.construct, after.jump, after.succ, after.edge = (
            block.construct,
            block.jump,
            block.succ,
            block.edge,
        )
        if block.succ is not None:
            block.succ.preds[block.edge] = after
        block.construct, block.jump, block.succ = branch, FALL, None
        for arm, instrs in zip([branch.then_block, branch.else_block], group.arms, strict=True):
            arm.instrs = _moved(instrs[::-1], arm)
            arm.link(after)
            arms.append(arm)
        after.phis = _moved(group.selects[::-1], after)
        for select in after.phis:
            select.op, select.args = PHI, select.args[1:]
        rest = [instr for instr in block.instrs[group.position :] if instr.block is block]
        after.instrs = _moved(rest, after)
        del block.instrs[group.position :]
    block.instrs = [instr for instr in block.instrs if instr.block is block]
    return arms


def _moved(instrs: list[Instr], block: Block) -> list[Instr]:
    for instr in instrs:
        instr.block = block
    return instrs


UNFLATTEN: Final = Pass("unflatten", unflatten)
