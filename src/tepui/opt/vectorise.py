"""Pairs 16-bit operations into packed ones.

Each 16-bit value has a *home*: the 32-bit word that it is half of, or itself. Two instructions of a
block pair up if they have one op and their operands have the same homes, for then the packed operands
cost at most a swizzle, and are all ready where the first of the two stands. A pair is in turn the
home of its results. Neighbouring loop phis that are advanced alike start as pairs. Other phis
pair up if every edge brings them the two halves of one home.

Some targets can compute two scalars straight into the halves of one register. There, two instructions in
a row, as a shader's own vectors leave them, may also *join* operands that have no partner into a new home.
"""

from __future__ import annotations

from typing import Final, final

from tepui.ir.builder import Builder
from tepui.ir.nodes import Block, Instr
from tepui.ir.ops import alu
from tepui.ir.ops.core import EXTRACT, PHI, VEC
from tepui.ir.ops.op import ALU, COMMUTATIVE
from tepui.ir.rewrite import rewrite
from tepui.opt.manager import Context, Pass

_CONSTANT_HOME: Final = 0
_WORD_BITS: Final = 3  # a home is a value's id, then which 32-bit word of that value
_ID_BITS: Final = 28


@final
class _Vectoriser:
    def __init__(self, context: Context) -> None:
        self.shader = context.shader
        self.packable = {
            op.id
            for op in context.profile.packed
            if op.result_type != "b" and not any(op.operand_bits) and "b" not in op.operand_types
        }
        self.joins = context.profile.joins_halves
        self.partners: dict[int, Instr] = {}  # by the id of the first of each pair
        self.phis: list[Instr] = []  # the packed ones
        self._homes: dict[int, int] = {}
        self._joined: dict[int, int] = {}  # by id, the home of each scalar that was joined to another
        self._made: dict[int, Instr] = {}  # by the id of the second, its half of the packed value
        for block in context.blocks():
            if block.is_header:
                self._pair_phis(block)
        self.shader.resolve()
        carried = len(self.phis)
        for block in context.blocks():
            if not block.is_header:
                self._pair_merges(block)
            self._pair_instructions(block)
        if len(self.phis) > carried:
            self.shader.resolve()

    def _pair_phis(self, block: Block) -> None:
        waiting: dict[int, Instr] = {}
        for phi in list(block.phis):
            op = phi.args[-1].op
            if phi.bits != 16 or phi.comps != 1 or (op.id not in self.packable and op is not PHI):
                continue
            first = waiting.pop(op.id, None)
            if first is None:
                waiting[op.id] = phi
            else:
                self._pack_phis(block, first, phi)

    def _pair_merges(self, block: Block) -> None:
        halves: list[dict[str, Instr]] = [{}, {}]  # the low ones and the high ones, by their operands' homes
        for phi in list(block.phis):
            if phi.bits != 16 or phi.comps != 1:
                continue
            places = {self._place(arg.resolved()) for arg in phi.args if not arg.is_floating()}
            if places == {0} or places == {1}:
                place, homes = places.pop(), repr([self._home(arg) for arg in phi.args])
                other = halves[1 - place].pop(homes, None)
                if other is None:
                    halves[place][homes] = phi
                else:
                    self._pack_phis(block, other if place else phi, phi if place else other)

    def _pack_phis(self, block: Block, low: Instr, high: Instr) -> None:
        edges = [
            self.shader.new(VEC, 16, 2, [low.args[n], high.args[n]], 0, pred)
            for n, pred in enumerate(block.preds)
        ]
        for edge in edges:
            edge.block.instrs.append(edge)
        block.phis.append(self.shader.new(PHI, 16, 2, edges, 0, block))
        for component, half in enumerate((low, high)):
            half.forward = self.shader.new(EXTRACT, 16, 1, [block.phis[-1]], component, block)
            block.instrs.insert(0, half.forward)
        self.phis.append(block.phis[-1])

    def _place(self, value: Instr) -> int:
        """Which half of its home it is."""
        if value.op is EXTRACT:
            return value.imm & 1
        return int(value.op is alu.HIGH_16 or value.id in self._homes)

    def _home(self, value: Instr) -> int:
        value = value.resolved()
        if value.is_floating():
            return _CONSTANT_HOME
        if _is_half(value):
            return 1 + (value.args[0].id << _WORD_BITS | (value.imm >> 1))
        if value.id in self._joined:
            return self._joined[value.id]
        return self._homes.get(value.id, 1 + (value.id << _WORD_BITS))

    def _pair_instructions(self, block: Block) -> None:
        waiting: dict[int, Instr] = {}
        # A scalar instruction saturates for nothing.
        saturated = {instr.args[0].id for instr in block.instrs if self.joins and instr.op is alu.FSAT}
        for position, instr in enumerate(block.instrs):
            if instr.bits != 16 or instr.comps != 1 or instr.op.id not in self.packable:
                continue
            following = block.instrs[min(position + 1, len(block.instrs) - 1)]
            may_twin = self.joins and instr.id not in saturated and following.id not in saturated
            if instr.id in self._homes or (may_twin and self._pair_twins(instr, following)):
                continue
            args = instr.args
            if instr.has(COMMUTATIVE) and self._home(args[0]) < self._home(args[1]):
                args[0], args[1] = args[1], args[0]
            key = instr.op.id + 1
            for arg in args:
                key = key << _ID_BITS | self._home(arg)
            first = waiting.pop(key, None)
            if first is None or first.id in self._joined:
                waiting[key] = instr
            else:
                self.partners[first.id] = instr
                self._homes[instr.id] = self._home(first)

    def _pair_twins(self, first: Instr, second: Instr) -> bool:
        if second.op is not first.op or second is first or first.op is alu.FNEG:
            return False
        lows, highs = [arg.resolved() for arg in first.args], [arg.resolved() for arg in second.args]
        if first in highs or second.bits != 16 or second.comps != 1:
            return False
        joined: list[Instr] = []
        for low, high in zip(lows, highs, strict=True):
            if self._home(low) != self._home(high):
                if not self._can_join(low, first.block) or not self._can_join(high, first.block):
                    return False
                if (low in joined or high in joined) and joined[-2:] != [low, high]:
                    return False
                joined += [low, high]
        # A join that fails takes an instruction, which only one may risk. Those of conversions do not fail.
        if len({value.id for value in joined if value.op is not alu.F2F}) > 2:
            return False
        for position, value in enumerate(joined):
            # A word that no value has, so that nothing which came before the two is taken for a partner.
            self._joined[value.id] = 1 + (joined[position & ~1].id << _WORD_BITS | (1 << _WORD_BITS) - 1)
        self.partners[first.id] = second
        self._homes[second.id] = self._home(first)
        return True

    def _can_join(self, value: Instr, block: Block) -> bool:
        if value.block is not block or not value.has(ALU) or value.op.result_type != "f":
            return False
        is_paired = value.id in self.partners or value.id in self._homes or value.id in self._joined
        return not is_paired and value.op is not alu.FNEG and value.op is not alu.FABS

    def visit(self, builder: Builder, instr: Instr) -> Instr | None:
        if instr.op is VEC and instr.bits == 16 and instr.comps == 2:
            return _whole(instr.args[0], instr.args[1])
        second = self.partners.get(instr.id)
        if second is None:
            return self._made.get(instr.id)
        builder.exact = instr.exact or second.exact
        args = [
            _packed(builder, arg, self._early(builder, second.args[n])) for n, arg in enumerate(instr.args)
        ]
        packed = builder.emit(instr.op, 16, 2, args, 0)
        self._made[second.id] = builder.extract(packed, 1)
        return builder.extract(packed, 0)

    def _early(self, builder: Builder, value: Instr) -> Instr:
        """An operand of the second of a pair, where the first stands."""
        if value.id in self._made:
            return self._made[value.id]
        if _is_half(value):
            return builder.emit(value.op, 16, 1, [value.args[0].resolved()], value.imm)
        return value.resolved()


def _is_half(value: Instr) -> bool:
    return (
        value.op is EXTRACT or value.op is alu.HIGH_16 or (value.op is alu.U2U and value.args[0].bits == 32)
    )


def _whole(low: Instr, high: Instr) -> Instr | None:
    """The packed value whose halves these are, if there is one."""
    if low.op is EXTRACT and high.op is EXTRACT and low.imm == 0 and high.imm == 1:
        if low.args[0] is high.args[0] and low.args[0].comps == 2:
            return low.args[0]
    return None


def _packed(builder: Builder, low: Instr, high: Instr) -> Instr:
    if low is high and low.is_floating():
        return low
    return _whole(low, high) or builder.vector([low, high])


def vectorise(context: Context) -> bool:
    if not context.profile.packed or not context.recent_census().sizes & 16:
        return False
    vectoriser = _Vectoriser(context)
    if not vectoriser.partners and not vectoriser.phis:
        return False
    rewrite(Builder(context.shader), vectoriser.visit)
    return True


VECTORISE: Final = Pass("vectorise", vectorise)
