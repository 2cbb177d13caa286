"""Replaces the float operations that the M1 lacks or only approximates with what it really computes.

These change results, so they are made in the IR, where the interpreter sees them too. Most come first of all.
Roots, minima and maxima wait for the algebra, where the shader allows results to change then.
"""

from __future__ import annotations

import math
from typing import Final, final

from tepui.ir.builder import Builder
from tepui.ir.nodes import Instr
from tepui.ir.ops import alu, stage
from tepui.ir.ops import textures as tex
from tepui.ir.ops.op import TEXTURE, Op
from tepui.ir.texture_operands import texture_operands, uses_sampler
from tepui.opt.exponents import EXPONENT_OPS, by_integers
from tepui.opt.float_forms import FINE_DERIVATIVES, by_multiplying, fraction
from tepui.opt.gradients import level_from_gradients
from tepui.opt.manager import DIVERGENCE, LAYOUT, PRUNING, Context, Pass
from tepui.targets.apple import ops as apple

_EXTREMES: Final[dict[Op, Op]] = {alu.FMIN: apple.MIN, alu.FMAX: apple.MAX}
_LOWERED: Final = [
    alu.FFRACT,
    alu.FSIN,
    alu.FCOS,
    alu.FPOW,
    alu.FSQRT,
    stage.LOAD_INPUT_AT_OFFSET,
    *FINE_DERIVATIVES,
    *EXPONENT_OPS,
]
_TURN: Final = 1 / (2 * math.pi)
_MOST_MULTIPLIES: Final = 7  # a logarithm, a product and an exponential take the complex pipe for 8 cycles


def _in_32_bits(b: Builder, value: Instr) -> Instr:
    return value if value.bits == 32 else b.convert(alu.F2F, 32, value)


def _sized(b: Builder, value: Instr, bits: int) -> Instr:
    return value if value.bits == bits else b.convert(alu.F2F, bits, value)


def _sine(b: Builder, instr: Instr) -> Instr:
    angle, turn = _in_32_bits(b, instr.args[0]), b.real(32, _TURN)
    turns = (
        b.alu(alu.FFMA, angle, turn, b.real(32, 0.25))
        if instr.op is alu.FCOS
        else b.alu(alu.FMUL, angle, turn)
    )
    b.exact = True  # the fraction must stay from 0 to 1
    quarters = b.alu(alu.FMUL, fraction(b, turns), b.real(32, 4.0))
    return _sized(b, b.alu(apple.SINE, quarters), instr.bits)


def _root(b: Builder, instr: Instr) -> Instr | None:
    value = _in_32_bits(b, instr.args[0])
    return _sized(b, b.alu(alu.FMUL, value, b.alu(apple.ROOT_FACTOR, value)), instr.bits)


def _half(b: Builder, value: Instr | None) -> Instr | None:
    return None if value is None else _sized(b, value, 16)


def _texture(b: Builder, instr: Instr) -> Instr | None:
    operands = texture_operands(instr)
    if operands.gradients and instr.get(tex.DIM) == tex.DIM_CUBE:
        operands.lod, operands.gradients = level_from_gradients(b, instr, operands, alu.FLOG2), []
    if operands.lod is None and operands.bias is None and operands.min_lod is None:
        return None
    operands.lod, operands.bias = _half(b, operands.lod), _half(b, operands.bias)
    operands.min_lod = _half(b, operands.min_lod)
    return b.emit(instr.op, instr.bits, instr.comps, operands.flatten(), operands.describe(instr.imm))


def _slopes(b: Builder, value: Instr) -> list[Instr]:
    return [b.emit(op, 32, 1, [value], 0) for op in FINE_DERIVATIVES.values()]


@final
class _Lowerer:
    def __init__(self, context: Context) -> None:
        self.inexact = context.inexact_sizes()
        self.planes: dict[int, list[list[Instr]]] = {}  # by the id of an interpolation at an offset
        if context.census().count(stage.LOAD_INPUT_AT_OFFSET):
            self._take_slopes(context)

    def _take_slopes(self, context: Context) -> None:
        """At the start of the shader, where every quad is whole."""
        loads = [
            instr
            for block in context.blocks()
            for instr in block.instrs
            if instr.op is stage.LOAD_INPUT_AT_OFFSET
        ]
        entry = context.shader.entry
        rest, entry.instrs = entry.instrs, []
        b = Builder(context.shader)
        for load in loads:
            b.imitate(load)
            values = b.components(b.emit(stage.LOAD_INPUT, 32, load.comps, [], load.imm))
            if load.get(stage.INTERPOLATION) == stage.SMOOTH:  # value / w and 1 / w are linear on the screen
                inverse_w = b.emit(stage.FRAG_COORD, 32, 1, [], 3)
                values = [b.alu(alu.FMUL, value, inverse_w) for value in values] + [inverse_w]
            self.planes[load.id] = [[value, *_slopes(b, value)] for value in values]
        b.leave(0)
        entry.instrs += rest

    def _at_offset(self, b: Builder, instr: Instr) -> Instr:
        x, y = instr.args
        values = [
            b.alu(alu.FFMA, dy, y, b.alu(alu.FFMA, dx, x, value)) for value, dx, dy in self.planes[instr.id]
        ]
        if len(values) > instr.comps:
            w = b.alu(alu.FRCP, values.pop())
            values = [b.alu(alu.FMUL, value, w) for value in values]
        return b.vector([_sized(b, value, instr.bits) for value in values])

    def visit(self, b: Builder, instr: Instr) -> Instr | None:
        op = instr.op
        if op.traits & TEXTURE:
            return _texture(b, instr)
        if op in FINE_DERIVATIVES:
            return b.emit(FINE_DERIVATIVES[op], instr.bits, 1, instr.args, 0)
        if op is stage.LOAD_INPUT_AT_OFFSET:
            return self._at_offset(b, instr)
        if op is alu.FFRACT:
            return fraction(b, instr.args[0])
        if op is alu.FSQRT:
            return None if instr.bits & self.inexact else _root(b, instr)
        if op is alu.FPOW:
            return by_multiplying(b, instr.args[0], instr.args[1], _MOST_MULTIPLIES)
        return by_integers(b, instr) if op in EXPONENT_OPS else _sine(b, instr)


def _lower_floats(context: Context) -> bool:
    ops = [op for op in context.census().ops if op in _LOWERED or (op.traits & TEXTURE and uses_sampler(op))]
    return bool(ops) and context.rewrite_only(_Lowerer(context).visit, ops)


def _lower_roots(context: Context) -> bool:
    return context.census().count(alu.FSQRT) > 0 and context.rewrite_only(_root, [alu.FSQRT])


def _select_extremes(context: Context) -> bool:
    census, sizes, changed = context.census(), context.inexact_sizes(), False
    for block in context.blocks() if census.count(alu.FMIN) or census.count(alu.FMAX) else []:
        for instr in block.instrs:
            if (instr.op is alu.FMIN or instr.op is alu.FMAX) and instr.bits & sizes:
                instr.op, changed = _EXTREMES[instr.op], True
    return changed


LOWER_FLOATS: Final = Pass("apple_floats", _lower_floats)
LOWER_ROOTS: Final = Pass("apple_roots", _lower_roots)
SELECT_EXTREMES: Final = Pass("apple_extremes", _select_extremes, LAYOUT | DIVERGENCE | PRUNING)
