"""Applies rules to one instruction at a time, as the builder is about to place it.

The replacement is built through the same builder, so it is simplified in turn, and one sweep reaches
what repeated sweeps would. The few rules that could match are tried in the order that they were written.
"""

from __future__ import annotations

from typing import Final, final

from tepui.analysis.ranges import Ranges
from tepui.ir.builder import Builder
from tepui.ir.expr import CALL, VARIABLE
from tepui.ir.nodes import Instr
from tepui.ir.ops.core import CONST
from tepui.ir.ops.op import CONVERSION, Op
from tepui.ir.terms import Term
from tepui.opt.manager import Context
from tepui.opt.rule import MOST_VARIABLES, BoundRule
from tepui.opt.rule_set import RuleSet, Variant, outline

# Of replacements within a replacement. Only rules that undo each other get this far.
_DEEPEST: Final = 24
_MOST_APPLIED: Final = 64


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
        self._relaxed = True  # all of it is `mediump`, so its operands fit in 16 bits

    def apply(self, builder: Builder, instr: Instr) -> Instr | None:
        """The value of the first rule's replacement that applies, if any does."""
        variants = self.rules.candidates(instr)
        marks = outline(instr) if variants else 0
        for variant in variants:
            if variant.is_ruled_out(instr.args, marks):
                continue
            self._bound = self._sized = 0
            self._precise = False
            self._relaxed = True
            if self._match(variant.pattern, instr) and self._allowed(variant.rule):
                return self._replace(builder, instr, variant)
        return None

    def _replace(self, builder: Builder, instr: Instr, variant: Variant) -> Instr:
        self._applied = self._applied + 1 if self._depth else 0
        self._depth += 1
        was_exact, was_relaxed = builder.exact, builder.relaxed
        builder.exact = was_exact or self._precise
        builder.relaxed = was_relaxed and self._relaxed
        _release(variant.pattern, instr)
        value = instantiate(builder, variant.rule.replacement, self._values.copy(), self._sizes.copy())
        for arg in instr.args:
            arg.uses += 1  # the builder is about to release these itself
        builder.exact, builder.relaxed = was_exact, was_relaxed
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
            self._relaxed = self._relaxed and value.relaxed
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
