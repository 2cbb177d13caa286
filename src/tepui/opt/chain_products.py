"""Reorders sums of products for a target that later makes a `mad` of an `fmul` and the `fadd` that reads it.

`(a b + c d) + z` takes a `mul`, a `mad` and an `add`. As `c d + (a b + z)` it takes two `mad`s.
"""

from __future__ import annotations

from typing import Final, final

from tepui.ir.builder import Builder
from tepui.ir.nodes import Instr
from tepui.ir.ops import alu
from tepui.ir.ops.core import EXTRACT
from tepui.ir.ops.op import ALU
from tepui.opt.manager import Context, Pass
from tepui.opt.preamble import launch_uniform

_MOST_PRODUCTS: Final = 4  # their factors all stay alive until the last addend is known


def _is_private(value: Instr, user: Instr) -> bool:
    return value.uses == 1 and value.block is user.block and not value.exact


def _is_product(term: Instr, user: Instr) -> bool:
    if term.op is alu.FNEG and _is_private(term, user):
        term = term.args[0]
    return term.op is alu.FMUL and _is_private(term, user)


def _products(total: Instr, user: Instr, most: int) -> list[Instr]:
    """The terms of a sum that has only products, the innermost first."""
    if _is_product(total, user):
        return [total]
    if total.op is alu.FADD and most > 1 and _is_private(total, user):
        for position in range(2):
            last = total.args[1 - position]
            earlier = _products(total.args[position], user, most - 1) if _is_product(last, user) else []
            if earlier:
                return [*earlier, last]
    return []


@final
class _Chainer:
    def __init__(self, context: Context) -> None:
        self.sizes = context.inexact_sizes()
        self.for_driver = context.profile.for_driver
        self.uniform: set[int] = set()
        if self.for_driver:
            self.uniform = launch_uniform(context.shader, context.blocks())
        self.stored: set[int] = set()  # the values that something other than arithmetic reads
        for block in context.blocks():
            for instr in block.phis + block.instrs:
                if not instr.has(ALU):
                    self.stored.update([arg.id for arg in instr.args])

    def visit(self, b: Builder, instr: Instr) -> Instr | None:
        if instr.exact or not instr.bits & self.sizes:
            return None
        if instr.op is alu.FNEG:  # where its user has no modifier, it would be an instruction
            total = instr.args[0]
            if total.op is not alu.FADD or instr.id not in self.stored or not _is_private(total, instr):
                return None
            b.absorb(total)
            return b.alu(alu.FADD, _negation(b, total.args[0]), _negation(b, total.args[1]))
        for position in (1, 0):
            terms, total = instr.args[position], instr.args[1 - position]
            negative = terms.op is alu.FNEG and _is_private(terms, instr)
            if terms.id in self.uniform and instr.id not in self.uniform:
                continue  # a preamble can take them whole
            products = _products(terms.args[0] if negative else terms, instr, _MOST_PRODUCTS)
            if (
                len(products) > 1
                and not _is_product(total, instr)
                and not self._is_left_whole(products, total)
            ):
                b.absorb(terms.args[0] if negative else terms)
                for product in products:
                    b.absorb(product)
                for product in products:
                    total = b.alu(alu.FADD, _negation(b, product) if negative else product, total)
                return total
        return None

    def _is_left_whole(self, products: list[Instr], addend: Instr) -> bool:
        """A driver is given these as one instruction, and orders them well itself."""
        if not self.for_driver:
            return False
        load = addend.args[0] if addend.op is EXTRACT else addend
        return load.op.offset_operand >= 0 or _is_row(products) or _is_long_dot(products)


def _is_row(products: list[Instr]) -> bool:
    """Whether they look like those of `matrix * vec4(point, 1)`, where the other rows share the point."""
    shared = [[arg for arg in each.args if arg.uses >= 3 and not arg.is_const()] for each in products]
    return len(products) == 3 and all(shared) and all([each.op is alu.FMUL for each in products])


def _is_long_dot(products: list[Instr]) -> bool:
    """Whether there are four, and each has a factor from one vector."""
    vectors = [{arg.args[0].id for arg in product.args if arg.op is EXTRACT} for product in products]
    return len(vectors) == 4 and bool(vectors[0] & vectors[1] & vectors[2] & vectors[3])


def _negation(b: Builder, value: Instr) -> Instr:
    return value.args[0] if value.op is alu.FNEG else b.alu(alu.FNEG, value)


def _chain(context: Context) -> bool:
    census = context.census()
    return census.count(alu.FMUL) > 1 and context.rewrite_only(_Chainer(context).visit, [alu.FADD, alu.FNEG])


CHAIN_PRODUCTS: Final = Pass("chain_products", _chain)
