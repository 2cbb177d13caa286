"""Range and known-bits analysis of integers and booleans.

Ranges are worked out on demand and remembered, so they serve while a pass is building new values.
A loop's counters are bounded beforehand, from the test that ends the loop.
"""

from __future__ import annotations

from typing import Final, final

from tepui.analysis.intervals import Range, alignment, all_constant, anything, apply, exactly, union, up_to
from tepui.analysis.loops import exits, step_of
from tepui.ir.expr import CALL, VARIABLE
from tepui.ir.fold import fold
from tepui.ir.nodes import Block, Instr, Loop, Shader
from tepui.ir.ops import alu, stage, subgroup
from tepui.ir.ops.core import CONST, PHI
from tepui.ir.ops.op import ALU, SYSTEM_VALUE
from tepui.ir.terms import Term

_DEPTH: Final = 12
_MOST_EXITS: Final = 4
_LARGEST_SUBGROUP: Final = 128
_SIGN_DEPTH: Final = 4
_NEVER_NEGATIVE: Final = [alu.U2F, alu.B2F, alu.FABS, alu.FSAT, alu.FFRACT]
_NEGATIVE_ONLY_IF_AN_OPERAND_IS: Final = [alu.FADD, alu.FMUL, alu.FFMA, alu.FFLOOR, alu.FTRUNC]


def _is_never_negative(value: Instr, depth: int) -> bool:
    """Of a float, which may still be NaN. This is all that is known of floats, and only guards ask it."""
    if value.op is CONST:
        return value.signed() >= 0
    if depth and value.op in _NEGATIVE_ONLY_IF_AN_OPERAND_IS:
        return all([_is_never_negative(arg.resolved(), depth - 1) for arg in value.args])
    return value.op in _NEVER_NEGATIVE


@final
class Ranges:
    def __init__(self, shader: Shader, blocks: list[Block], subgroup_size: int) -> None:
        self._shader = shader
        self._subgroup_size = subgroup_size
        self._known: list[Range | None] = []  # by id. Many passes never ask, so it grows when one does
        self._counters: dict[int, Range] = {}
        for block in blocks:
            if isinstance(block.construct, Loop):
                self._bound_counters(block.construct)
        self._known = []  # a pass will improve the instructions, and so their ranges

    def of(self, value: Instr) -> Range:
        return self._of(value, _DEPTH)

    def inherit(self, phi: Instr, original: Instr) -> None:
        """`phi` is a new copy of the loop header's phi `original`."""
        if original.id in self._counters:
            self._counters[phi.id] = self._counters[original.id]

    def of_term(self, term: Term, values: list[Instr], sizes: list[int]) -> Range:
        if term.kind == VARIABLE:
            return self.of(values[term.value])
        if term.kind != CALL:
            return exactly(term.literal(sizes))
        op, bits, source_bits = term.op, term.size(sizes), term.args[0].size(sizes)
        args = [self.of_term(arg, values, sizes) for arg in term.args]
        if op.operand_types[0] != "f":
            return apply(op, bits, source_bits, args)
        if not all_constant(args):
            tests_sign = op is alu.FLT and term.args[0].kind == VARIABLE and args[1].high == 0
            if tests_sign and _is_never_negative(values[term.args[0].value], _SIGN_DEPTH):
                return exactly(0)
            return anything(bits)
        return exactly(fold(op, bits, source_bits, [arg.low for arg in args], self._shader.flushed))

    def _of(self, value: Instr, depth: int) -> Range:
        if value.forward is not None:
            value = value.resolved()
        known = self._known[value.id] if value.id < len(self._known) else None
        if known is not None:
            return known
        if value.op is CONST:
            return self._remember(value, exactly(value.imm))
        return self._remember(value, self._compute(value, depth - 1)) if depth else anything(value.bits)

    def _remember(self, value: Instr, found: Range) -> Range:
        if value.id >= len(self._known):
            self._known += [None] * max(self._shader.next_id, value.id + 1)
        self._known[value.id] = found
        return found

    def _compute(self, value: Instr, depth: int) -> Range:
        op = value.op
        if op.traits & ALU:
            if op.operand_types[0] == "f" or op.result_type == "f":
                return anything(value.bits)
            return apply(op, value.bits, value.args[0].bits, [self._of(arg, depth) for arg in value.args])
        if op is PHI:
            if len(value.args) != 2 or value.block.is_header:
                return self._counters.get(value.id) or anything(value.bits)
            return union(self._of(value.args[0], depth), self._of(value.args[1], depth))
        if op.traits & SYSTEM_VALUE:
            return self._system_value(value)
        if op is subgroup.READ_FIRST or op is subgroup.READ_LANE:
            return self._of(value.args[0], depth)
        return up_to(32 * len(value.args)) if op is subgroup.COUNT_BELOW else anything(value.bits)

    def _system_value(self, value: Instr) -> Range:
        op, interface = value.op, self._shader.interface
        if interface.open_axes and op is not stage.LANE_ID:
            return anything(value.bits)
        if op is stage.LOCAL_ID:
            return up_to(interface.workgroup_size[value.imm] - 1)
        if op is stage.LOCAL_INDEX:
            return up_to(interface.invocations() - 1)
        if op is stage.LANE_ID:
            return up_to((self._subgroup_size or _LARGEST_SUBGROUP) - 1)
        if op is stage.SUBGROUP_ID:
            return up_to((interface.invocations() - 1) // (self._subgroup_size or 1))
        return anything(value.bits)

    def _bound_counters(self, loop: Loop) -> None:
        """Bound each `i = phi(start, i + step)` in a loop that goes on only while `i < limit`."""
        if len(loop.header.preds) != 2:
            return
        ways_out = exits(loop)[:_MOST_EXITS]
        for phi in loop.header.phis:
            step = step_of(phi)
            if step == 0:
                continue
            start, mask = self.of(phi.args[0]), (1 << phi.bits) - 1
            ones = mask & -min(alignment(start), step & -step)
            bound = Range(0, mask, ones)
            for way_out in ways_out:
                highest = self._highest(phi, step, way_out.condition, not way_out.taken_if)
                if 0 <= highest <= bound.high and start.high + step <= mask >> 1:
                    bound = Range(start.low, max(highest, start.high), ones)
            self._counters[phi.id] = self._remember(phi, bound)

    def _highest(self, phi: Instr, step: int, test: Instr, holds: bool) -> int:
        """The most that a natural `phi` can be on the next trip if `test` is `holds`; -1 if unknown."""
        op = test.op
        signed = op is alu.ILT or op is alu.IGE
        if not signed and op is not alu.ULT and op is not alu.UGE:
            return -1
        strict = holds == (op is alu.ILT or op is alu.ULT)
        counter, limit = (test.args[0], test.args[1]) if strict else (test.args[1], test.args[0])
        ceiling = (1 << (phi.bits - int(signed))) - 1
        if counter is not phi and counter is not phi.args[1]:
            return -1
        last = min(self.of(limit).high, ceiling) - int(strict)
        return -1 if last + step > ceiling else max(0, last + step if counter is phi else last)
