"""Takes the common factors out of a sum of two products: `(a * r) * b + c * r` becomes `(a * b + c) * r`.

The dot product of a normalised vector is the usual case. As rules, the orders of these operands would
be too many to try on every sum. The same sweep finds two other ways in which products can be shared.
"""

from __future__ import annotations

from typing import Final, final

from tepui.ir.builder import Builder
from tepui.ir.nodes import Instr
from tepui.ir.ops.alu import F2F, FADD, FMUL, FNEG, FRSQ
from tepui.opt.manager import LAYOUT, Context, Pass
from tepui.opt.mediump import is_narrow

_SEVERAL: Final = 3  # uses
_PRODUCTS: Final = 1 << 30  # above every id, and where the keys of products begin


@final
class _Factoriser:
    def __init__(self, sizes: int, has_negations: bool, for_driver: bool) -> None:
        self._sizes = sizes
        self._has_negations = has_negations
        self._for_driver = for_driver
        self._sums: dict[tuple[int, int, bool], Instr] = {}  # by their terms, and whether signs differ

    def visit(self, builder: Builder, instr: Instr) -> Instr | None:
        if instr.exact or not instr.bits & self._sizes or instr.comps > 1:
            return None
        if instr.op is FMUL:
            one, other = instr.args[0], instr.args[1]
            return _faded(builder, one, other) or _faded(builder, other, one)
        factored = _factored(builder, instr, self._for_driver)
        return self._as_negation(builder, instr) if factored is None and self._has_negations else factored

    def _as_negation(self, builder: Builder, total: Instr) -> Instr | None:
        """`dot(n, -l)` is `-dot(n, l)`, and lighting often wants both. Only a zero's sign may change."""
        first, second = _term_key(total.args[0]), _term_key(total.args[1])
        if max(abs(first), abs(second)) < _PRODUCTS:  # `a - b` is cheap, and its zero may be meant
            return None
        if abs(first) > abs(second):
            first, second = second, first
        key = abs(first), abs(second), (first < 0) != (second < 0)
        twin = self._sums.setdefault(key, total)
        if twin is total or twin.block is not builder.block or _precisions(twin) != _precisions(total):
            self._sums[key] = total
            return None
        is_same = first == _term_key(twin.args[0]) or first == _term_key(twin.args[1])
        return twin if is_same else builder.alu(FNEG, twin)


def _precisions(total: Instr) -> list[bool]:
    """Whether a sum is `mediump`, and whether its terms are."""
    return [value.relaxed for value in [total, *map(_without_negation, total.args)]]


def _without_negation(value: Instr) -> Instr:
    return value.args[0] if value.op is FNEG else value


def _term_key(term: Instr) -> int:
    """A number that a term shares only with its equals, and with their negations but for its sign."""
    if term.op is FNEG:
        return -_term_key(term.args[0])
    if term.op is not FMUL or term.exact:
        return term.id + 1
    one, other = _signed_id(term.args[0]), _signed_id(term.args[1])
    key = max(abs(one), abs(other)) * _PRODUCTS + min(abs(one), abs(other))
    return -key if (one < 0) != (other < 0) else key


def _signed_id(value: Instr) -> int:
    return -value.args[0].id - 1 if value.op is FNEG else value.id + 1


@final
class _Product:
    """A term of a sum, taken apart as far as nothing else uses its parts."""

    def __init__(self, term: Instr, builder: Builder) -> None:
        self.factors: list[Instr] = []
        self.is_negative = False
        self.is_relaxed = True
        self._add(term, builder, 2)

    def _add(self, value: Instr, builder: Builder, depth: int) -> None:
        product = _without_sign(value)
        if depth and _dies_here(product, builder):
            self.is_negative ^= product is not value
            self.is_relaxed = self.is_relaxed and product.relaxed
            for arg in product.args:
                self._add(arg, builder, depth - 1)
        else:
            self.factors.append(value)

    def built(self, builder: Builder) -> Instr:
        product = _product(builder, self.factors)
        return builder.alu(FNEG, product) if self.is_negative else product


def _without_sign(value: Instr) -> Instr:
    return value.args[0] if value.op is FNEG and value.uses == 1 else value


def _factored(builder: Builder, total: Instr, for_driver: bool) -> Instr | None:
    """In 16 bits a factor may be what keeps the sum finite, as in an average of bright colours."""
    one, other = total.args[0], total.args[1]
    if not _dies_here(_without_sign(one), builder) or not _dies_here(_without_sign(other), builder):
        return None
    left, right = _Product(one, builder), _Product(other, builder)
    relaxed = total.relaxed and left.is_relaxed and right.is_relaxed
    narrow = is_narrow(total.bits, relaxed, for_driver)
    if narrow and not (_is_of_unit_vectors(left) and _is_of_unit_vectors(right)):
        return None
    common: list[Instr] = []
    for each in left.factors.copy():
        if narrow and not _normalises(each):
            continue
        if each in right.factors and len(left.factors) > 1 and len(right.factors) > 1:
            common.append(each)
            left.factors.remove(each)
            right.factors.remove(each)
    if not common:
        return None
    builder.relaxed = relaxed
    return _product(builder, [builder.alu(FADD, left.built(builder), right.built(builder)), *common])


def _normalises(factor: Instr) -> bool:
    """The squares of what it scales have been added up already, so those are small."""
    return (factor.args[0] if factor.op is F2F else factor).op is FRSQ


def _is_of_unit_vectors(term: _Product) -> bool:
    """`dot(normalize(v), w)` can be finite where `dot(v, w)` is not, unless w is normalised too."""
    unscaled = 0
    for each in term.factors:
        if _normalises(each):
            unscaled -= 1
        elif each.op is not FMUL or not (_normalises(each.args[0]) or _normalises(each.args[1])):
            unscaled += 1
    return unscaled <= 0


def _faded(builder: Builder, rest: Instr, weight: Instr) -> Instr | None:
    """`(a - a * t) * w` becomes `a * (w - w * t)` if t and w serve several, as in fading a colour."""
    if rest.op is not FADD or rest.uses != 1 or rest.exact or weight.uses < _SEVERAL:
        return None
    for position in range(2):
        value, taken = rest.args[position], rest.args[1 - position]
        if taken.op is FNEG and taken.uses == 1 and _dies_here(taken.args[0], builder):
            first, second = taken.args[0].args[0], taken.args[0].args[1]
            amount = second if first is value else first
            if (first is value or second is value) and value.uses < _SEVERAL <= amount.uses:
                builder.absorb(rest)
                builder.absorb(taken.args[0])
                left = builder.alu(FADD, weight, builder.alu(FNEG, builder.alu(FMUL, weight, amount)))
                return builder.alu(FMUL, value, left)
    return None


def _dies_here(value: Instr, builder: Builder) -> bool:
    return value.op is FMUL and value.uses == 1 and not value.exact and value.block is builder.block


def _product(builder: Builder, factors: list[Instr]) -> Instr:
    product = factors[0]
    for factor in factors[1:]:
        product = builder.alu(FMUL, product, factor)
    return product


def factor(context: Context) -> bool:
    census, sizes = context.recent_census(), context.inexact_sizes()
    if not sizes or not census.count(FADD) or census.count(FMUL) < 2:
        return False
    has_negations = census.count(FNEG) > 1
    ops = [FADD, FMUL] if has_negations else [FADD]
    return context.rewrite_only(_Factoriser(sizes, has_negations, context.profile.for_driver).visit, ops)


FACTOR: Final = Pass("factor", factor, LAYOUT)
