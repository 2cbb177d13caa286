"""A rewrite rule: `pattern -> replacement`, or `pattern -> replacement if guard`.

All three are expressions in the notation of `tepui.ir.expr`. A variable with a capital letter
matches only constants. `once(x)` in a pattern matches an `x` that has no other use, and `shared(x)`
one that has. A guard is a boolean expression that the analyses must show to be true, and that the
prover assumes.
"""

from __future__ import annotations

import re
from typing import Final, final

from tepui.errors import TepuiError
from tepui.ir.expr import CALL, parse
from tepui.ir.ops.alu import IAND
from tepui.ir.terms import Binder, Term

MOST_VARIABLES: Final = 12
_INNER_OP: Final = re.compile(r"\b(?!once\b|shared\b)([a-z]\w*)(?:\[\w+\])?\(")


@final
class Rule:
    """Only the text is kept until an instruction of the pattern's op turns up."""

    def __init__(self, text: str, exact: bool) -> None:
        self.text = text
        self.exact = exact
        self.root = text.partition("(")[0].partition("[")[0].strip()  # the name of the pattern's op
        self._bound: BoundRule | None = None

    def may_match(self, operands: list[str]) -> bool:
        """False if the pattern's first inner op is none of these: that spares parsing most rules."""
        inner = _INNER_OP.search(self.text.partition("->")[0], len(self.root))
        return inner is None or inner[1] in operands

    def bound(self) -> BoundRule:
        if self._bound is None:
            try:
                self._bound = BoundRule(self.text, self.exact)
            except TepuiError as error:
                raise TepuiError(f"in the rule `{self.text}`: {error.message}") from None
        return self._bound


def exact(*texts: str) -> list[Rule]:
    """Rules that give the same bits for every input, but for which NaN they give."""
    return [Rule(text, True) for text in texts]


def inexact(*texts: str) -> list[Rule]:
    """Rules that hold for real numbers. They leave `precise` code and float controls alone."""
    return [Rule(text, False) for text in texts]


@final
class BoundRule:
    """The object that the matcher applies and the prover proves."""

    def __init__(self, text: str, exact: bool) -> None:
        left, arrow, right = text.partition("->")
        if not arrow:
            raise TepuiError("expected `pattern -> replacement`")
        replacement, _, guard = right.partition(" if ")
        binder = Binder()
        self.text = text
        self.exact = exact
        self.pattern = binder.bind(parse(left))
        matched = len(binder.names)
        self.replacement = binder.bind(parse(replacement))
        self.guard: Term | None = binder.bind(parse(guard)) if guard else None
        binder.equate(self.pattern, self.replacement)
        if self.guard is not None:
            binder.fix(self.guard, 1)
        binder.finish()
        self.names = binder.names
        self.variables = binder.variables
        self.slots = binder.slots
        self.conditions = [] if self.guard is None else _conjuncts(self.guard)
        self.float_terms = _float_terms(self.pattern)
        if self.pattern.kind != CALL:
            raise TepuiError("the pattern must be an operation")
        if max(matched, binder.slots) > MOST_VARIABLES:
            raise TepuiError(f"a rule may have {MOST_VARIABLES} variables and sizes at most")
        if len(binder.names) > matched:
            raise TepuiError(f"`{binder.names[matched]}` is not in the pattern")
        if len(_matched_slots(self.pattern)) < binder.slots:
            raise TepuiError("the pattern leaves a size open: give it in brackets, as in u2u[32](a)")


def _conjuncts(guard: Term) -> list[Term]:
    if guard.kind == CALL and guard.op is IAND:
        return _conjuncts(guard.args[0]) + _conjuncts(guard.args[1])
    return [guard]


def _float_terms(term: Term) -> list[Term]:
    found = [term] if term.kind == CALL and term.op.result_type == "f" else []
    for position, arg in enumerate(term.args):
        if term.kind == CALL and term.op.operand_types[position] == "f":
            found.append(arg)
        found += _float_terms(arg)
    return found


def _matched_slots(term: Term) -> set[int]:
    slots = set() if term.bits else {term.slot}
    for arg in term.args:
        slots |= _matched_slots(arg)
    return slots
