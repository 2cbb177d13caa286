"""Which values may differ between the active lanes of a subgroup.

Everything starts uniform, and one sweep in program order settles what is outside loops. Inside them,
divergence found late spreads back along uses from a worklist, so the cost is linear.
A value used outside a loop that lanes leave at different times is divergent there. In loop-closed
IR that marks only the exit phi; otherwise it marks the value itself.
"""

from __future__ import annotations

from typing import Final, final

from tepui.ir.nodes import BREAK, FALL, Block, If, Instr, Loop, Shader
from tepui.ir.ops.core import LOAD_REGISTER, PHI
from tepui.ir.ops.op import DIVERGENT, UNIFORM
from tepui.ir.ops.subgroup import CLUSTER, REDUCE, SHUFFLE

_LONGEST_GUESS: Final = 40  # instructions


def contains(loop: Loop, block: Block) -> bool:
    """Needs an up-to-date `Shader.layout`."""
    return loop.header.index <= block.index < loop.after.index


@final
class Divergence:
    def __init__(self, shader: Shader, blocks: list[Block]) -> None:
        self.values = [False] * shader.next_id  # by id
        # These are indexed by the block before the construct: the jumps that some lanes take alone
        # in a loop, and the jumps inside an `if`. Each is an OR of BREAK and CONTINUE.
        self._divergent_jumps = [0] * len(blocks)
        self._jumps_inside = [0] * len(blocks)
        self._escaping: dict[int, list[Instr]] = {}
        # Of values in loops that are uniform so far.
        self._users: dict[int, list[Instr]] = {}
        self._branches: dict[int, list[If]] = {}
        self._pending: list[Instr] = []
        if any(block.is_header for block in blocks):
            for block in blocks:
                self._survey(block)
        for block in blocks:
            self._sweep(block)

    def divergent_jumps(self, loop: Loop) -> int:
        """BREAK if lanes may leave at different times, with CONTINUE if they may part within a trip."""
        return self._divergent_jumps[loop.before.index]

    def jumps_inside(self, branch: If) -> int:
        return self._jumps_inside[branch.before.index]

    def runs_together(self, block: Block) -> bool:
        """Whether no `if` or loop around this block parts the lanes."""
        while block.parent is not None:
            construct = block.parent
            if isinstance(construct, If):
                if self.values[construct.condition.id]:
                    return False
            elif self.divergent_jumps(construct):
                return False
            block = construct.before
        return True

    def _survey(self, block: Block) -> None:
        """Note the jumps, and the values that leave loops."""
        for phi in block.phis:
            for position, arg in enumerate(phi.args):
                self._note_escape(arg, block.preds[position])
        for instr in block.instrs:
            for arg in instr.args:
                self._note_escape(arg, block)
        construct = block.construct
        if isinstance(construct, If):
            self._note_escape(construct.condition, block)
        elif construct is None and block.jump != FALL:
            parent = block.parent
            while isinstance(parent, If) and not self._jumps_inside[parent.before.index] & block.jump:
                self._jumps_inside[parent.before.index] |= block.jump
                parent = parent.before.parent

    def _note_escape(self, value: Instr, used_in: Block) -> None:
        loop = value.block.loop
        while loop is not None and not contains(loop, used_in):
            self._escaping.setdefault(loop.before.index, []).append(value)
            loop = loop.before.loop

    def _sweep(self, block: Block) -> None:
        for phi in block.phis:
            self._follow_args(phi)
        for instr in block.instrs:
            op = instr.op
            if op.traits & DIVERGENT or op is LOAD_REGISTER or (op is REDUCE and instr.get(CLUSTER)):
                self._mark(instr)
            elif not op.traits & UNIFORM and op is not REDUCE:
                self._follow_args(instr)
        branch = block.construct
        if isinstance(branch, If):
            if self.values[branch.condition.id]:
                self._diverge(branch)
            elif block.loop is not None:
                self._branches.setdefault(branch.condition.id, []).append(branch)
        self._spread()

    def _follow_args(self, instr: Instr) -> None:
        if self._args_diverge(instr):
            self._mark(instr)
        elif instr.block.loop is not None:
            for arg in instr.args:
                if arg.block.loop is not None:
                    self._users.setdefault(arg.id, []).append(instr)

    def _args_diverge(self, instr: Instr) -> bool:
        if instr.op is SHUFFLE:
            return self.values[instr.args[0].id] and self.values[instr.args[1].id]
        for arg in instr.args:
            if self.values[arg.id]:
                return True
        return False

    def _mark(self, value: Instr) -> None:
        if not self.values[value.id]:
            self.values[value.id] = True
            if value.block.loop is not None:
                self._pending.append(value)

    def _mark_all(self, values: list[Instr]) -> None:
        for value in values:
            self._mark(value)

    def _spread(self) -> None:
        while self._pending:
            value = self._pending.pop()
            if value.id in self._users:
                for user in self._users[value.id]:
                    if user.op is not SHUFFLE or self._args_diverge(user):
                        self._mark(user)
            if value.bits <= 32 and value.id in self._branches:
                for branch in self._branches[value.id]:
                    self._diverge(branch)

    def _diverge(self, branch: If) -> None:
        self._mark_all(branch.after.phis)
        jumps, loop = self.jumps_inside(branch), branch.before.loop
        if loop is None or not jumps & ~self.divergent_jumps(loop):
            return
        # While lanes wait at a continue, any break is taken by only some of the loop's lanes.
        self._divergent_jumps[loop.before.index] |= jumps | BREAK
        self._mark_all(loop.after.phis)
        self._mark_all(self._escaping.get(loop.before.index, []))
        if jumps != BREAK:
            self._mark_all(loop.header.phis)


def _counts(phi: Instr) -> bool:
    return len(phi.args) == 2 and len(phi.args[1].args) == 2 and phi.args[1].args[1].is_floating()


def looks_uniform(value: Instr) -> bool:
    """A quick guess, for choosing between equivalent codes. It takes a loop's counter for uniform."""
    pending = [value]
    for _ in range(_LONGEST_GUESS):
        if not pending:
            return True
        instr = pending.pop()
        op = instr.op
        if op is PHI and instr.block.is_header and _counts(instr):
            pending += instr.args[:1]
        elif op is PHI:
            branch = instr.block.preds[0].parent
            if instr.block.is_header or not isinstance(branch, If) or branch.after is not instr.block:
                return False
            pending += [arg for arg in [*instr.args, branch.condition] if not arg.is_floating()]
        elif op.traits & DIVERGENT or op is LOAD_REGISTER:
            return False
        elif not op.traits & UNIFORM:
            pending += [arg for arg in instr.args if not arg.is_floating()]
    return False
