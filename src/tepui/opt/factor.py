"""Takes the common factors out of a sum of two products: `(a * r) * b + c * r` becomes `(a * b + c) * r`.

The dot product of a normalised vector is the usual case. As rules, the orders of these operands would
be too many to try on every sum.
"""

from __future__ import annotations

from typing import Final, final

from tepui.ir.builder import Builder
from tepui.ir.nodes import Instr
from tepui.ir.ops.alu import FADD, FMUL, FNEG
from tepui.opt.manager import LAYOUT, Context, Pass

_SEVERAL: Final = 3  # uses


@final
class _Factoriser:
    def __init__(self, sizes: int) -> None:
        self._sizes = sizes

    def visit(self, builder: Builder, instr: Instr) -> Instr | None:
        one, other = instr.args[0], instr.args[1]
        if instr.exact or not instr.bits & self._sizes or instr.comps > 1:
            return None
        if instr.op is FMUL:
            return _faded(builder, one, other) or _faded(builder, other, one)
        if not _dies_here(one, builder) or not _dies_here(other, builder):
            return None
        left, right = _factors(one, builder), _factors(other, builder)
        common: list[Instr] = []
        for each in left.copy():
            if each in right and len(left) > 1 and len(right) > 1:
                common.append(each)
                left.remove(each)
                right.remove(each)
        if not common:
            return None
        merged = [part for part in [one, other, *one.args, *other.args] if part.op is FMUL]
        builder.relaxed = instr.relaxed and all([part.relaxed for part in merged])
        total = builder.alu(FADD, _product(builder, left), _product(builder, right))
        return _product(builder, [total, *common])


def _faded(builder: Builder, rest: Instr, weight: Instr) -> Instr | None:
    """`(a - a * t) * w` becomes `a * (w - w * t)` if t and w serve several, as in fading a colour to black."""
    if rest.op is not FADD or rest.uses != 1 or rest.exact or weight.uses < _SEVERAL:
        return None
    for position in range(2):
        value, taken = rest.args[position], rest.args[1 - position]
        if taken.op is FNEG and taken.uses == 1 and _dies_here(taken.args[0], builder):
            first, second = taken.args[0].args[0], taken.args[0].args[1]
            amount = second if first is value else first
            if (first is value or second is value) and value.uses < _SEVERAL <= amount.uses:
                builder.relaxed = builder.relaxed and rest.relaxed
                left = builder.alu(FADD, weight, builder.alu(FNEG, builder.alu(FMUL, weight, amount)))
                return builder.alu(FMUL, value, left)
    return None


def _dies_here(value: Instr, builder: Builder) -> bool:
    return value.op is FMUL and value.uses == 1 and not value.exact and value.block is builder.block


def _factors(product: Instr, builder: Builder) -> list[Instr]:
    factors: list[Instr] = []
    for arg in product.args:
        factors += arg.args if _dies_here(arg, builder) else [arg]
    return factors


def _product(builder: Builder, factors: list[Instr]) -> Instr:
    product = factors[0]
    for factor in factors[1:]:
        product = builder.alu(FMUL, product, factor)
    return product


def factor(context: Context) -> bool:
    census, sizes = context.recent_census(), context.inexact_sizes()
    if not sizes or not census.count(FADD) or census.count(FMUL) < 2:
        return False
    return context.rewrite_only(_Factoriser(sizes).visit, [FADD, FMUL] if census.count(FNEG) > 1 else [FADD])


FACTOR: Final = Pass("factor", factor, LAYOUT)
