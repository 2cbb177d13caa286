"""Terms: expression trees bound to the op table, in which every node knows its size.

A meaning, or a rule's pattern, guard and replacement, is written once for all sizes. `Binder` works
out which nodes must have the same size. Each such class has a fixed size or a *slot*, to be filled
by whoever matches, folds or proves the term. Booleans have one bit here.
"""

from __future__ import annotations

from typing import Final, final

from tepui.errors import TepuiError
from tepui.ir import floats
from tepui.ir.expr import CALL, FLOAT, INTEGER, VARIABLE, Expr, parse
from tepui.ir.ops import alu
from tepui.ir.ops.op import ALU, CONVERSION, OPS_BY_NAME, Op

SIZE: Final = 4  # a kind beside those of `Expr`: `BITS`, the size of the variable a, as an integer


@final
class Term:
    def __init__(self, kind: int) -> None:
        self.kind = kind  # VARIABLE, INTEGER, FLOAT, CALL or SIZE
        self.op = alu.BCSEL  # of a call
        self.args: list[Term] = []
        self.value = 0  # a variable's number, or an integer
        self.number = 0.0  # of a float
        self.bits = 0  # the size if it is fixed, else 0
        self.slot = 0  # where the size is found otherwise
        self.constant = False  # in a pattern, this variable matches only constants
        self.word32 = 0  # a literal's value at 32 bits, worked out once
        self.once = False  # in a pattern, this matches only a value with no other use
        self.shared = False  # or only a value with another
        self.folds = True  # it holds no variable but those that match constants

    def with_args(self, args: list[Term]) -> Term:
        call = Term(CALL)
        call.op, call.args, call.bits, call.slot, call.once = self.op, args, self.bits, self.slot, self.once
        call.shared = self.shared
        return call

    def size(self, sizes: list[int]) -> int:
        return self.bits if self.bits else sizes[self.slot]

    def literal(self, sizes: list[int]) -> int:
        """The masked value of a term that is neither a variable nor a call."""
        bits = self.size(sizes)
        if bits == 32 and self.kind != SIZE:
            return self.word32
        if self.kind == FLOAT:
            return floats.encode(self.number, bits) if bits >= 16 else -1  # no constant is that
        value = self.args[0].size(sizes) if self.kind == SIZE else self.value
        return value & ((1 << bits) - 1)


@final
class Binder:
    """Binds expressions that share variables. Call `finish` once all are bound and equated."""

    def __init__(self) -> None:
        self.names: list[str] = []  # of the variables, by number
        self.variables: list[Term] = []  # the first occurrence of each
        self.slots = 0
        self._terms: list[Term] = []
        self._leaders: list[int] = []  # a union-find over terms; `Term.slot` indexes it until the end

    def variable(self, name: str) -> Term:
        term = self._new(VARIABLE)
        if name not in self.names:
            self.names.append(name)
            self.variables.append(term)
        term.value = self.names.index(name)
        term.constant = term.folds = name[0].isupper()
        self.equate(term, self.variables[term.value])
        return term

    def bind(self, expr: Expr) -> Term:
        if expr.kind == CALL and expr.name in ("once", "shared") and len(expr.args) == 1:
            term = self.bind(expr.args[0])
            term.once, term.shared = expr.name == "once", expr.name == "shared"
        elif expr.kind == CALL:
            term = self.call(_operation(expr), [self.bind(arg) for arg in expr.args])
        elif expr.kind != VARIABLE:
            term = self._new(expr.kind)
            term.value, term.number = expr.integer, expr.number
            term.word32 = floats.encode(expr.number, 32) if expr.kind == FLOAT else expr.integer & 0xFFFFFFFF
        elif expr.name == "BITS":
            term = self._new(SIZE)
            term.args = [self.variable("a")]
        else:
            term = self.variable(expr.name)
        if expr.sized_like:
            self.equate(term, self.variable(expr.sized_like))
        self.fix(term, expr.bits)
        return term

    def call(self, op: Op, args: list[Term]) -> Term:
        term = self._new(CALL)
        term.op, term.args = op, args
        term.folds = all([arg.folds for arg in args])
        for position, arg in enumerate(args):
            if op.operand_types[position] == "b":
                self.fix(arg, 1)
            elif op.operand_bits[position]:
                self.fix(arg, op.operand_bits[position])
            else:
                self.equate(arg, args[op.sized_by])
        if op.result_type == "b":
            self.fix(term, 1)
        elif op.result_bits:
            self.fix(term, op.result_bits)
        elif not op.traits & CONVERSION:
            self.equate(term, args[op.sized_by])
        return term

    def equate(self, one: Term, other: Term) -> None:
        kept, merged = self._leader(one), self._leader(other)
        self.fix(kept, merged.bits)
        self._leaders[merged.slot] = kept.slot

    def fix(self, term: Term, bits: int) -> None:
        leader = self._leader(term)
        if bits and leader.bits and bits != leader.bits:
            raise TepuiError(f"a value cannot have both {leader.bits} and {bits} bits")
        leader.bits = leader.bits or bits

    def finish(self) -> None:
        leaders = [self._leader(term) for term in self._terms]
        classes = [leader.slot for leader in leaders]
        slots: dict[int, int] = {}
        for position, term in enumerate(self._terms):
            term.bits = leaders[position].bits
            term.slot = 0 if term.bits else slots.setdefault(classes[position], len(slots))
        self.slots = len(slots)

    def _new(self, kind: int) -> Term:
        term = Term(kind)
        term.slot = len(self._terms)
        self._leaders.append(term.slot)
        self._terms.append(term)
        return term

    def _leader(self, term: Term) -> Term:
        position = term.slot
        while self._leaders[position] != position:
            position = self._leaders[position]
        return self._terms[position]


def _operation(call: Expr) -> Op:
    op = OPS_BY_NAME.get(call.name)
    if op is None or not op.traits & ALU:
        raise TepuiError(f"`{call.name}` is not an arithmetic operation")
    if len(call.args) != op.arity:
        raise TepuiError(f"`{call.name}` takes {op.arity} operands, not {len(call.args)}")
    return op


_MEANINGS: Final[dict[int, Term]] = {}


def meaning_of(op: Op, bits: int, source_bits: int) -> Term:
    """`op.meaning` for a result of `bits` and a first operand of `source_bits`.

    Every node has its `bits`. A leaf is an INTEGER whose `value` is masked, or a VARIABLE whose
    `value` is the operand's position.
    """
    key = op.id << 14 | bits << 7 | source_bits
    term = _MEANINGS.get(key)
    if term is None:
        term = _MEANINGS[key] = _sized_meaning(op, bits, source_bits)
    return term


def _sized_meaning(op: Op, bits: int, source_bits: int) -> Term:
    binder = Binder()
    call = binder.call(op, [binder.variable(name) for name in "abcdefgh"[: op.arity]])
    body = binder.bind(parse(op.meaning))
    binder.equate(call, body)
    if op.result_type != "b":
        binder.fix(call, bits)
    if op.sized_by == 0:
        binder.fix(call.args[0], source_bits)
    binder.finish()
    _encode_literals(body)
    return body


def _encode_literals(term: Term) -> None:
    if term.kind == CALL:
        for arg in term.args:
            _encode_literals(arg)
    elif term.kind != VARIABLE:
        term.value = term.literal([])
        term.kind, term.word32 = INTEGER, term.value
