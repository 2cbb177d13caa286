"""Rewrites that give a preamble more to take. See `preamble.py`."""

from __future__ import annotations

import math
from typing import Final, final

from tepui.ir import floats
from tepui.ir.builder import Builder
from tepui.ir.nodes import Instr
from tepui.ir.ops import alu
from tepui.ir.ops import textures as tex
from tepui.ir.ops.op import Op
from tepui.ir.texture_operands import texture_operands
from tepui.opt.manager import Context, Pass
from tepui.opt.mediump import is_narrow
from tepui.opt.preamble import launch_uniform

_CHAINS: Final = [alu.FADD, alu.FMUL, alu.IADD, alu.IMUL]
_DEEPEST: Final = 4
_DEEPEST_SUM: Final = 6
_ALONE: Final = -1  # in place of an id
_SMALLEST_SCALE: Final = 2.0**-16  # with a factor beyond this either way, the new terms might overflow
_BELOW_EVERY_LEVEL: Final = -64.0  # even with a sampler's bias added


@final
class _Term:
    """Of a sum: a uniform weight, alone or times a value that varies."""

    def __init__(self, value: Instr | None, weight: Instr, is_negative: bool) -> None:
        self.value = value
        self.key = _ALONE if value is None else value.id
        self.weight = weight
        self.is_negative = is_negative


@final
class _Grouper:
    """`(x + u) + v` becomes `x + (u + v)`, where u and v are the same for the whole launch."""

    def __init__(self, context: Context) -> None:
        self.inexact_sizes = context.inexact_sizes()
        self.for_driver = context.profile.for_driver
        self.uniform = launch_uniform(context.shader, context.blocks())
        self.absorbed = [0] * context.shader.next_id  # by id: its uses that add or multiply as it does
        for block in context.blocks():
            for instr in block.instrs:
                if instr.op is alu.FMUL or instr.op is alu.FADD:
                    self._note(instr, instr.args[0], instr.args[1])
                    self._note(instr, instr.args[1], instr.args[0])

    def _note(self, root: Instr, inner: Instr, extra: Instr) -> None:
        if inner.op is root.op and self._is_uniform(extra) and self._may_regroup(root):
            self.absorbed[inner.id] += 1

    def _is_uniform(self, value: Instr) -> bool:
        return value.is_floating() or value.id in self.uniform

    def _combined(self, b: Builder, op: Op, one: Instr, other: Instr) -> Instr:
        """Of two uniform values."""
        both = b.alu(op, one, other)
        self.uniform.add(both.id)
        self._keep_whole(both)
        return both

    def _keep_whole(self, uniform: Instr) -> None:
        """Later passes would add a sum's products to its user one by one, and so take them from the preamble.

        A driver would see the mark as `precise`, and stop fusing the sum.
        """
        total = uniform.args[0] if uniform.op is alu.FNEG else uniform
        if total.op is alu.FADD and not self.for_driver:
            total.exact = True

    def visit(self, b: Builder, instr: Instr) -> Instr | None:
        if instr.id in self.uniform or not self._may_regroup(instr):
            return None
        for position in range(2):
            inner, extra = instr.args[1 - position], instr.args[position]
            if self._is_uniform(extra):
                self._keep_whole(extra)
                grouped = self._joined(b, instr, inner, extra, _DEEPEST)
                return grouped or self._rescaled(b, instr, inner, extra)
        joins_sums = instr.op is alu.FADD and instr.args[0].op is alu.FADD and instr.args[1].op is alu.FADD
        return self._collected(b, instr) if joins_sums else None

    def _collected(self, b: Builder, root: Instr) -> Instr | None:
        """`(x u + v) + (x w + z)` becomes `x (u + w) + (v + z)`, as when a filter's weights are added up."""
        terms: list[_Term] = []
        if not all([self._add_terms(b, terms, arg, False, _DEEPEST_SUM) for arg in root.args]):
            return None
        values = {term.key: term.value for term in terms}
        if len(values) == len(terms):
            return None
        weights = {_ALONE: b.real(root.bits, 0.0)}
        for term in terms:
            weight, known = self._signed(b, term.weight, term.is_negative), weights.get(term.key)
            weights[term.key] = weight if known is None else self._combined(b, alu.FADD, known, weight)
        total = weights[_ALONE]
        for key, value in values.items():
            if value is not None:
                total = b.alu(alu.FADD, b.alu(alu.FMUL, value, weights[key]), total)
        return total

    def _add_terms(self, b: Builder, terms: list[_Term], part: Instr, is_negative: bool, depth: int) -> bool:
        """Says whether `part` is a sum of nothing but such terms."""
        if not depth:
            return False
        if self._is_uniform(part):
            terms.append(_Term(None, part, is_negative))
            return True
        if part.exact or part.block is not b.block:
            return False
        b.absorb(part)
        if part.op is alu.FNEG:
            return self._add_terms(b, terms, part.args[0], not is_negative, depth - 1) and part.uses == 1
        if part.op is alu.FADD and part.uses == 1 and not _rounds(part):
            return all([self._add_terms(b, terms, arg, is_negative, depth - 1) for arg in part.args])
        for position in range(2) if part.op is alu.FMUL else range(0):
            if self._is_uniform(part.args[position]):
                terms.append(_Term(part.args[1 - position], part.args[position], is_negative))
                return True
        return False

    def _signed(self, b: Builder, uniform: Instr, is_negative: bool) -> Instr:
        value = b.alu(alu.FNEG, uniform) if is_negative else uniform
        self.uniform.add(value.id)
        return value

    def _rescaled(self, b: Builder, root: Instr, total: Instr, scale: Instr) -> Instr | None:
        """`(x u + v) C` becomes `x (u C) + v C`. A uniform scale may be infinite, which would give NaN."""
        if root.op is not alu.FMUL or root.bits != 32 or not scale.is_const() or total.op is not alu.FADD:
            return None
        if total.uses != 1 or not self._may_regroup(total) or _rounds(total):
            return None
        if not _SMALLEST_SCALE < abs(floats.decode(scale.imm, 32)) < 1 / _SMALLEST_SCALE:
            return None
        b.relaxed = False  # the new terms might overflow in 16 bits
        is_exact = _is_power_of_two(scale)
        for position in range(2):
            varying, offset = total.args[1 - position], total.args[position]
            if not self._is_uniform(offset):
                continue
            # An exact sum, as in `floor((pixel - origin) / 3.0)`, must not be given rounded terms.
            is_rounded = varying.op is alu.FMUL and not _is_power_of_two(varying.args[1])
            product = self._joined(b, root, varying, scale, 0) if is_rounded or is_exact else None
            if product is None and is_exact and varying.op is not alu.FMUL:
                product = b.alu(alu.FMUL, varying, scale)
            if product is not None:
                return b.alu(alu.FADD, product, self._combined(b, alu.FMUL, offset, scale))
        return None

    def _may_regroup(self, value: Instr) -> bool:
        return value.op.result_type == "i" or (not value.exact and value.bits & self.inexact_sizes != 0)

    def _joined(self, b: Builder, root: Instr, inner: Instr, extra: Instr, depth: int) -> Instr | None:
        """`inner` and `extra` combined, if `inner` is a chain with a uniform term that can take it."""
        op = root.op
        is_negated = inner.op is alu.FNEG and inner.uses == 1
        if is_negated and (op is alu.FMUL or (op is alu.FADD and inner.args[0].op is op)):
            joined = self._joined(b, root, inner.args[0], self._signed(b, extra, op is alu.FADD), depth)
            return None if joined is None else b.alu(alu.FNEG, joined)
        if inner.op is not op or not self._may_regroup(inner) or _rounds(inner):
            return None
        is_private = inner.uses == 1 and inner.block is root.block
        if not is_private and not self._is_absorbed(inner, root):
            return None
        b.absorb(inner)
        if op is alu.FMUL and is_narrow(root.bits, b.relaxed, self.for_driver):
            return None
        for position in range(2):
            if self._is_uniform(inner.args[position]):
                return b.alu(op, inner.args[1 - position], self._combined(b, op, inner.args[position], extra))
        for position in range(2) if depth and is_private else range(0):
            joined = self._joined(b, root, inner.args[position], extra, depth - 1)
            if joined is not None:
                return b.alu(op, joined, inner.args[1 - position])
        return None

    def _is_absorbed(self, inner: Instr, root: Instr) -> bool:
        """Whether each of its users can take over its uniform term, so that it goes."""
        if self.for_driver and inner.uses > 1:
            return False  # that is more work in all, and its GPU may have no preamble
        is_operand = inner is root.args[0] or inner is root.args[1]
        return is_operand and inner.id < len(self.absorbed) and self.absorbed[inner.id] == inner.uses


def _is_power_of_two(value: Instr) -> bool:
    return value.is_const() and abs(math.frexp(floats.decode(value.imm, value.bits))[0]) == 0.5


def _rounds(value: Instr) -> bool:
    """Whether it adds a constant so large that the aim may be to round, as in `x + 12582912.0`."""
    last = value.args[1]
    if value.op is not alu.FADD or not last.is_const():
        return False
    return abs(floats.decode(last.imm, last.bits)) >= (64.0 if last.bits == 16 else 65536.0)


def _group_uniforms(context: Context) -> bool:
    census = context.census()
    ops = [op for op in _CHAINS if census.count(op) > 1]
    return bool(ops) and context.rewrite_only(_Grouper(context).visit, ops)


def _settle_levels(context: Context) -> bool:
    """Where a whole quad reads one place, the derivatives are zero, and the read needs no neighbours."""
    if not context.census().count(tex.SAMPLE):
        return False
    divergent = context.divergent()

    def visit(b: Builder, instr: Instr) -> Instr | None:
        operands = texture_operands(instr)
        varies = any([each.id >= len(divergent) or divergent[each.id] for each in operands.coordinates])
        if varies or operands.min_lod is not None:
            return None
        operands.bias, operands.lod = None, b.real(32, _BELOW_EVERY_LEVEL)
        return b.emit(
            tex.SAMPLE_EXPLICIT, instr.bits, instr.comps, operands.flatten(), operands.describe(instr.imm)
        )

    return context.rewrite_only(visit, [tex.SAMPLE])


GROUP_UNIFORMS: Final = Pass("group_uniforms", _group_uniforms)
SETTLE_LEVELS: Final = Pass("settle_levels", _settle_levels)
