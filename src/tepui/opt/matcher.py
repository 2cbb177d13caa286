"""Applies rules to one instruction at a time, as the builder is about to place it.

The replacement is built through the same builder, so it is simplified in turn, and one sweep reaches
what repeated sweeps would. An instruction costs one look-up, by its op and its operands' ops; the
few rules found there are tried in the order that they were written.
"""

from __future__ import annotations

from typing import Final, final

from tepui.analysis.ranges import Ranges
from tepui.ir.builder import Builder
from tepui.ir.expr import CALL, FLOAT, INTEGER, VARIABLE
from tepui.ir.nodes import Instr
from tepui.ir.ops.core import CONST
from tepui.ir.ops.op import COMMUTATIVE, CONVERSION, Op
from tepui.ir.terms import Term
from tepui.opt.manager import Context
from tepui.opt.rule import MOST_VARIABLES, BoundRule, Rule

# Of replacements within a replacement. Only rules that undo each other get this far.
_DEEPEST: Final = 24
_MOST_APPLIED: Final = 64


@final
class Variant:
    """A rule, with one order of its pattern's commutative operands."""

    def __init__(self, rule: BoundRule, pattern: Term) -> None:
        self.rule = rule
        self.pattern = pattern
        # Most near misses differ in a literal, or in two operands that should be one.
        args = pattern.args
        self._literal = args[-1] if args[-1].kind == INTEGER or args[-1].kind == FLOAT else None
        twice = len(args) == 2 and args[0].kind == VARIABLE and args[1].kind == VARIABLE
        self._repeats = twice and args[0].value == args[1].value

    def is_ruled_out(self, args: list[Instr]) -> bool:
        last = args[len(args) - 1]
        if self._literal is not None:
            return last.bits == 32 and last.imm != self._literal.word32
        return self._repeats and last is not args[0]


@final
class _Choice:
    """A node of the tree that an instruction's op, and then each operand's, leads down."""

    def __init__(self) -> None:
        self.variants: list[Variant] | None = None
        self._next: list[_Choice | None] = []

    def after(self, op: Op) -> _Choice:
        while len(self._next) <= op.id:
            self._next.append(None)
        found = self._next[op.id]
        if found is None:
            found = self._next[op.id] = _Choice()
        return found


@final
class RuleSet:
    def __init__(self, rules: list[Rule]) -> None:
        self._by_root: dict[str, list[Rule]] = {}
        for rule in rules:
            self._by_root.setdefault(rule.root, []).append(rule)
        self._tree = _Choice()

    def concerns(self, op: Op) -> bool:
        return op.name in self._by_root

    def candidates(self, instr: Instr) -> list[Variant]:
        choice = self._tree.after(instr.op)
        for arg in instr.args:
            choice = choice.after(arg.op)
        if choice.variants is None:
            choice.variants = self._select(instr.op, [arg.op for arg in instr.args])
        return choice.variants

    def _select(self, root: Op, operands: list[Op]) -> list[Variant]:
        found = []
        names = [op.name for op in operands]
        for rule in self._by_root.get(root.name, []):
            if rule.may_match(names):
                for pattern in _orders(rule.bound().pattern):
                    if all([_admits(arg, operands[position]) for position, arg in enumerate(pattern.args)]):
                        found.append(Variant(rule.bound(), pattern))
        return found


_RULE_SETS: Final[dict[str, RuleSet]] = {}


def rule_set(name: str, built_in: list[Rule], extra: list[Rule]) -> RuleSet:
    """The tables for `extra` and then the rules called `name`. They fill as they are used."""
    key = name + "".join([f"\n{rule.exact} {rule.text}" for rule in extra])
    if key not in _RULE_SETS:
        _RULE_SETS[key] = RuleSet(extra + built_in)
    return _RULE_SETS[key]


def _admits(term: Term, op: Op) -> bool:
    if term.kind == CALL:
        return term.op is op
    return op is CONST or (term.kind == VARIABLE and not term.constant)


def _orders(term: Term) -> list[Term]:
    if term.kind != CALL:
        return [term]
    choices: list[list[Term]] = [[]]
    for arg in term.args:
        choices = [[*chosen, order] for chosen in choices for order in _orders(arg)]
    if term.op.traits & COMMUTATIVE and (term.args[1].kind == CALL or not _is_constant(term.args[1])):
        choices += [[chosen[1], chosen[0], *chosen[2:]] for chosen in choices]  # constants are always last
    return [term.with_args(chosen) for chosen in choices]


def _is_constant(leaf: Term) -> bool:
    return leaf.kind != VARIABLE or leaf.constant


@final
class Matcher:
    def __init__(self, context: Context, rules: RuleSet, ranges: Ranges) -> None:
        self.rules = rules
        self.ranges = ranges
        self.profile = context.profile
        self.inexact_sizes = context.inexact_sizes()
        self.lowered = context.lowered
        self.lowering = False  # these rules must apply: even to `precise` code, making any op
        self._depth = 0
        self._applied = 0  # since the depth was last zero
        # The match being tried: its variables and slots, with a bit for each one that is filled.
        self._values = [context.shader.undef(32)] * MOST_VARIABLES
        self._sizes = [0] * MOST_VARIABLES
        self._bound = 0
        self._sized = 0
        self._precise = False

    def apply(self, builder: Builder, instr: Instr) -> Instr | None:
        """The value of the first rule's replacement that applies, if any does."""
        for variant in self.rules.candidates(instr):
            if variant.is_ruled_out(instr.args):
                continue
            self._bound = self._sized = 0
            self._precise = False
            if self._match(variant.pattern, instr) and self._allowed(variant.rule):
                return self._replace(builder, instr, variant)
        return None

    def _replace(self, builder: Builder, instr: Instr, variant: Variant) -> Instr:
        self._applied = self._applied + 1 if self._depth else 0
        self._depth += 1
        was_exact = builder.exact
        builder.exact = was_exact or self._precise
        _release(variant.pattern, instr)
        value = instantiate(builder, variant.rule.replacement, self._values.copy(), self._sizes.copy())
        for arg in instr.args:
            arg.uses += 1  # the builder is about to release these itself
        builder.exact = was_exact
        self._depth -= 1
        return value

    def _match(self, term: Term, value: Instr) -> bool:
        if term.bits:
            if term.bits != value.bits:
                return False
        elif not self._sized >> term.slot & 1:
            self._sized |= 1 << term.slot
            self._sizes[term.slot] = value.bits
        elif self._sizes[term.slot] != value.bits:
            return False
        if term.kind == CALL:
            if value.op is not term.op or value.comps != 1:
                return False
            if term.once if value.uses > 1 else term.shared:
                return False
            self._precise = self._precise or value.exact
            for position, arg in enumerate(term.args):
                if not self._match(arg, value.args[position]):
                    return False
            return True
        if term.kind != VARIABLE:
            return value.op is CONST and value.imm == term.literal(self._sizes)
        if self._bound >> term.value & 1:
            return self._values[term.value] is value
        self._bound |= 1 << term.value
        self._values[term.value] = value
        return value.op is CONST or not term.constant

    def _allowed(self, rule: BoundRule) -> bool:
        if not self.lowering and not rule.exact and (self._precise or not self._may_change(rule)):
            return False
        for condition in rule.conditions:
            if self.ranges.of_term(condition, self._values, self._sizes).low != 1:
                return False
        runaway = self._depth >= _DEEPEST or (self._depth > 0 and self._applied >= _MOST_APPLIED)
        return self.lowering or (not runaway and self._target_has(rule.replacement))

    def _may_change(self, rule: BoundRule) -> bool:
        for term in rule.float_terms:
            if not term.size(self._sizes) & self.inexact_sizes:
                return False
        return self.inexact_sizes != 0

    def _target_has(self, term: Term) -> bool:
        """Integer ops that the target lacks are welcome until they have been lowered."""
        if term.kind != CALL or term.folds:
            return True
        op = term.op
        if self.lowered or involves_floats(op):
            source_bits = term.args[max(op.sized_by, 0)].size(self._sizes)
            bits = term.size(self._sizes) if op.traits & CONVERSION else source_bits
            if not self.profile.has(op, bits, source_bits):
                return False
        for arg in term.args:
            if not self._target_has(arg):
                return False
        return True


def _release(pattern: Term, dying: Instr) -> None:
    """Take back the uses made by what is being replaced, so that `once` sees the replacement's alone."""
    for position, arg in enumerate(dying.args):
        arg.uses -= 1
        if arg.uses == 0 and pattern.args[position].kind == CALL:
            _release(pattern.args[position], arg)


def involves_floats(op: Op) -> bool:
    return op.result_type == "f" or op.operand_types[0] == "f"


def instantiate(builder: Builder, term: Term, values: list[Instr], sizes: list[int]) -> Instr:
    if term.kind == VARIABLE:
        return values[term.value]
    if term.kind != CALL:
        return builder.const(term.size(sizes), term.literal(sizes))
    args = [instantiate(builder, arg, values, sizes) for arg in term.args]
    return builder.emit(term.op, term.size(sizes), 1, args, 0)
