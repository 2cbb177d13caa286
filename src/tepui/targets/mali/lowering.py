"""Replaces the float operations that Mali lacks or only approximates with what it really computes.

These change results, so they come first and in the IR, where the interpreter sees them too.
"""

from __future__ import annotations

import math
from typing import Final

from tepui.ir.builder import Builder
from tepui.ir.nodes import Instr
from tepui.ir.ops import alu, cubes, stage
from tepui.ir.ops import textures as tex
from tepui.ir.ops.op import ALU, TEXTURE, TRANSCENDENTAL, Op
from tepui.ir.rewrite import rewrite
from tepui.ir.texture_operands import texture_operands, uses_sampler
from tepui.opt.exponents import underflowing_to_zero
from tepui.opt.float_forms import by_multiplying, fraction, is_one_half
from tepui.opt.gradients import level_from_gradients, without_perspective
from tepui.opt.manager import Context, Pass
from tepui.targets.mali import ops as mali

_MOST_MULTIPLIES: Final = 7
_TABLE_BIAS: Final = 393216.0  # its last place is worth 1/32


def _lower(b: Builder, instr: Instr) -> Instr | None:
    op = instr.op
    if not op.traits & ALU:
        if op.traits & TEXTURE and uses_sampler(op):
            return _lower_texture(b, instr)
        return _lower_input(b, instr) if stage.INTERPOLATION in op.fields else None
    if op is alu.FDIV:
        return b.alu(alu.FMUL, instr.args[0], _reciprocal(b, instr.args[1]))
    if op is alu.LDEXP and instr.bits == 32 and not b.shader.interface.denormals_kept & 32:
        return underflowing_to_zero(b, b.alu(alu.LDEXP, instr.args[0], instr.args[1]))
    if op is alu.FFRACT:
        return fraction(b, instr.args[0])
    if op not in (alu.FSQRT, alu.FEXP2, alu.FLOG2, alu.FPOW, alu.FSIN, alu.FCOS):
        return None
    if all([arg.is_const() for arg in instr.args]):
        return None
    args = instr.args if instr.bits == 32 else [b.convert(alu.F2F, 32, arg) for arg in instr.args]
    value = _transcendental(b, op, args)
    if op in (alu.FSIN, alu.FCOS) and (instr.exact or b.shader.interface.special_values_kept & instr.bits):
        value = _nan_unless_finite(b, args[0], value)
    return value if instr.bits == 32 else b.convert(alu.F2F, instr.bits, value)


def _nan_unless_finite(b: Builder, angle: Instr, value: Instr) -> Instr:
    """The clamp that ends a sine turns NaN into -1."""
    finite = b.alu(alu.FLT, b.alu(alu.FABS, angle), b.real(32, math.inf))
    return b.alu(alu.BCSEL, finite, value, b.real(32, math.nan))


def _reciprocal(b: Builder, value: Instr) -> Instr:
    return value.args[1] if value.op is mali.MULTIPLY_LEFT else b.alu(alu.FRCP, value)


def _power(b: Builder, base: Instr, exponent: Instr) -> Instr:
    if is_one_half(exponent):
        return _transcendental(b, alu.FSQRT, [base])
    product = by_multiplying(b, base, exponent, _MOST_MULTIPLIES)
    return product or b.alu(mali.EXP2, b.alu(alu.FMUL, b.alu(mali.LOG2, base), exponent))


def _transcendental(b: Builder, op: Op, args: list[Instr]) -> Instr:
    x = args[0]
    if op is alu.FSQRT:
        return b.alu(mali.MULTIPLY_LEFT, x, b.alu(alu.FRSQ, x))
    if op is alu.FEXP2:
        return b.alu(mali.EXP2, x)
    if op is alu.FLOG2:
        return b.alu(mali.LOG2, x)
    if op is alu.FPOW:
        return _power(b, x, args[1])
    return _sine_or_cosine(b, x, op is alu.FCOS)


def _sine_or_cosine(b: Builder, angle: Instr, cosine: bool) -> Instr:
    """The table's nearest entry f, corrected for the remainder e: f + e (f' - e f / 2).

    How to index the hardware's tables, and the second-order correction, are learned from Mesa's Panfrost.
    """
    b.exact = True  # the bias rounds, and must not cancel
    index = b.alu(alu.FFMA, angle, b.real(32, 1 / math.pi), b.real(32, _TABLE_BIAS))
    rest = b.alu(alu.FFMA, b.alu(alu.FADD, index, b.real(32, -_TABLE_BIAS)), b.real(32, -math.pi), angle)
    sine, cos = b.alu(mali.SINE_TABLE, index), b.alu(mali.COSINE_TABLE, index)
    value, slope = (cos, b.alu(alu.FNEG, sine)) if cosine else (sine, cos)
    bent = b.alu(alu.FFMA, b.alu(alu.FMUL, rest, b.real(32, -0.5)), value, slope)
    corrected = b.alu(alu.FFMA, rest, bent, value)
    return _within_one(b, corrected)


def _within_one(b: Builder, value: Instr) -> Instr:
    return b.alu(alu.FMIN, b.alu(alu.FMAX, value, b.real(32, -1.0)), b.real(32, 1.0))


def _lower_input(b: Builder, instr: Instr) -> Instr | None:
    args = instr.args
    linear = instr.get(stage.INTERPOLATION) == stage.NOPERSPECTIVE and instr.bits == 32
    if instr.op is stage.LOAD_INPUT_AT_OFFSET:
        args = [_on_pixel_grid(b, offset) for offset in args]
    elif not linear:
        return None
    value = b.emit(instr.op, instr.bits, instr.comps, args, instr.imm)
    return without_perspective(b, value) if linear else value


def _on_pixel_grid(b: Builder, offset: Instr) -> Instr:
    steps = b.alu(alu.FFLOOR, b.alu(alu.FMUL, _within_one(b, offset), b.real(32, 256.0)))
    return b.alu(alu.FMUL, steps, b.real(32, 1 / 256))


def _lower_texture(b: Builder, instr: Instr) -> Instr:
    operands, immediate = texture_operands(instr), instr.imm
    if operands.gradients and instr.get(tex.DIM) in (tex.DIM_3D, tex.DIM_CUBE):  # it takes two axes at most
        operands.lod, operands.gradients = level_from_gradients(b, instr, operands, mali.LOG2), []
    operands.lod = None if operands.lod is None else b.alu(mali.LEVEL, operands.lod)
    operands.bias = None if operands.bias is None else b.alu(mali.LEVEL, operands.bias)
    operands.min_lod = None if operands.min_lod is None else b.alu(mali.LEVEL, operands.min_lod)
    if instr.get(tex.DIM) == tex.DIM_CUBE and not instr.get(tex.ON_FACE):
        operands.coordinates[:3] = _projected(b, operands.coordinates)
        immediate |= tex.ON_FACE.of(tex.FROM_ZERO)
    value = b.emit(instr.op, instr.bits, instr.comps, operands.flatten(), operands.describe(immediate))
    if instr.op is not tex.QUERY_LOD:
        return value
    return b.vector([b.alu(mali.LEVEL, level) for level in b.components(value)])


def _projected(b: Builder, direction: list[Instr]) -> list[Instr]:
    """s and t, from 0 to 1, and the face."""
    x, y, z, half = direction[0], direction[1], direction[2], b.real(32, 0.5)
    scale = b.alu(alu.FMUL, b.alu(alu.FRCP, b.alu(mali.CUBE_MAJOR, x, y, z)), half)
    along = [b.alu(alu.FFMA, scale, b.alu(op, x, y, z), half) for op in (cubes.CUBE_S, cubes.CUBE_T)]
    return [b.alu(alu.FSAT, along[0]), b.alu(alu.FSAT, along[1]), b.alu(cubes.CUBE_FACE, x, y, z)]


def _lower_floats(context: Context) -> bool:
    census = context.census()
    others = any([census.count(op) for op in (alu.FDIV, alu.FFRACT, alu.LDEXP, stage.LOAD_INPUT_AT_OFFSET)])
    linear = any([varying.interpolation == "noperspective" for varying in context.shader.interface.inputs])
    if not (census.traits & (TRANSCENDENTAL | TEXTURE) or others or linear):
        return False
    return rewrite(Builder(context.shader), _lower)


LOWER_FLOATS: Final = Pass("mali_floats", _lower_floats)
