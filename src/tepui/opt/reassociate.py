"""Regroups `(a * b) * c` as `a * (b * c)` where `b * c` is then computed once for several values.

Scaling each component of a vector by two scalars is the usual case. One sweep counts the pairs that
could be formed, and the next forms those that occur twice. Integers regroup exactly. Floats regroup
only where inexact rewrites may, and only products: regrouping a sum could break a rounding trick.
"""

from __future__ import annotations

from typing import Final, final

from tepui.ir.builder import Builder
from tepui.ir.nodes import Instr
from tepui.ir.ops import alu
from tepui.ir.ops.op import ASSOCIATIVE
from tepui.opt.keys import pair_key
from tepui.opt.manager import Context, Pass
from tepui.opt.mediump import is_narrow


@final
class _Regrouper:
    def __init__(self, context: Context) -> None:
        self._inexact_sizes = context.inexact_sizes()
        self._for_driver = context.profile.for_driver
        self._counts: dict[int, int] = {}
        self._chains: list[Instr] = []
        for block in context.blocks():
            for instr in block.instrs:
                if self._regroups(instr) and (instr.args[0].op is instr.op or instr.args[1].op is instr.op):
                    self._count(instr)
        self.plans: dict[int, list[Instr]] = {}  # by id: the value left over, and the pair
        taken: set[int] = set()
        for outer in self._chains:
            self._choose(outer, taken)

    def _regroups(self, instr: Instr) -> bool:
        if instr.op is alu.FMUL:
            return instr.bits & self._inexact_sizes != 0 and not instr.exact and instr.comps == 1
        return instr.op.traits & ASSOCIATIVE != 0 and instr.comps == 1

    def _options(self, outer: Instr) -> list[list[Instr]]:
        found = []
        for side in range(2):
            inner, other = outer.args[side], outer.args[1 - side]
            if outer.op is alu.FMUL and is_narrow(
                outer.bits, outer.relaxed and inner.relaxed, self._for_driver
            ):
                continue
            if inner.op is outer.op and inner.uses == 1 and inner.block is outer.block and not inner.exact:
                found.append([inner.args[0], inner.args[1], other, inner])
                found.append([inner.args[1], inner.args[0], other, inner])
        return found

    def _count(self, instr: Instr) -> None:
        options = self._options(instr)
        if options:
            self._chains.append(instr)
        for option in options[: 1 if options and options[0][0] is options[0][1] else 4]:
            key = _key(instr, option[1], option[2])
            self._counts[key] = self._counts.get(key, 0) + 1

    def _choose(self, outer: Instr, taken: set[int]) -> None:
        best = 1
        for option in self._options(outer):
            count = self._counts.get(_key(outer, option[1], option[2]), 0)
            # An integer's constant stays outermost, where an address can take it.
            hides_constant = outer.op is alu.IADD and option[2].is_const()
            if count > best and option[3].id not in taken and not hides_constant:
                best, self.plans[outer.id] = count, option
                taken.add(outer.id)

    def visit(self, builder: Builder, instr: Instr) -> Instr | None:
        plan = self.plans.get(instr.id) if self._regroups(instr) else None
        if plan is None:
            return None
        builder.relaxed = instr.relaxed and plan[3].relaxed
        pair = builder.alu(instr.op, plan[1].resolved(), plan[2].resolved())
        return builder.alu(instr.op, plan[0].resolved(), pair)


def _key(outer: Instr, one: Instr, other: Instr) -> int:
    return pair_key(outer.op.id, min(one.id, other.id), max(one.id, other.id))


def reassociate(context: Context) -> bool:
    ops = [alu.FMUL, *context.census().having(ASSOCIATIVE)]
    regrouper = _Regrouper(context)
    return bool(regrouper.plans) and context.rewrite_only(regrouper.visit, ops)


REASSOCIATE: Final = Pass("reassociate", reassociate)
