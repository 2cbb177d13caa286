"""Replaces the float operations that Mali lacks or only approximates with what it really computes.

These change results, so they come first and in the IR, where the interpreter sees them too.
"""

from __future__ import annotations

import math
from typing import Final

from tepui.ir import floats
from tepui.ir.builder import Builder
from tepui.ir.nodes import Instr
from tepui.ir.ops import alu, mali
from tepui.ir.ops import textures as tex
from tepui.ir.ops.op import TEXTURE, TRANSCENDENTAL, Op
from tepui.ir.rewrite import rewrite
from tepui.ir.texture_operands import TextureOperands, texture_operands
from tepui.opt.manager import Context, Pass

_MOST_MULTIPLIES: Final = 7
_TABLE_BIAS: Final = 393216.0  # its last place is worth 1/32


def _lower(b: Builder, instr: Instr) -> Instr | None:
    op = instr.op
    if op.traits & TEXTURE:
        return _lower_level(b, instr) if op is tex.SAMPLE or op is tex.SAMPLE_EXPLICIT else None
    if op is alu.FDIV:
        return b.alu(alu.FMUL, instr.args[0], _reciprocal(b, instr.args[1]))
    if op is alu.FFRACT:
        return b.alu(alu.FADD, instr.args[0], b.alu(alu.FNEG, b.alu(alu.FFLOOR, instr.args[0])))
    if op not in (alu.FSQRT, alu.FEXP2, alu.FLOG2, alu.FPOW, alu.FSIN, alu.FCOS):
        return None
    if all([arg.is_const() for arg in instr.args]):
        return None
    if instr.bits == 32:
        return _transcendental(b, op, instr.args)
    return b.convert(
        alu.F2F, instr.bits, _transcendental(b, op, [b.convert(alu.F2F, 32, arg) for arg in instr.args])
    )


def _reciprocal(b: Builder, value: Instr) -> Instr:
    return value.args[1] if value.op is mali.MULTIPLY_LEFT else b.alu(alu.FRCP, value)


def _power(b: Builder, base: Instr, exponent: Instr) -> Instr:
    """Squaring and multiplying is both shorter and closer, up to a point."""
    number = floats.decode(exponent.imm, 32) if exponent.is_const() else 0.0
    if number == 0.5:
        return _transcendental(b, alu.FSQRT, [base])
    digits = f"{int(number):b}" if 1 <= number < 256 and number == int(number) else ""
    if not digits or len(digits) + digits.count("1") - 2 > _MOST_MULTIPLIES:
        return b.alu(mali.EXP2, b.alu(alu.FMUL, b.alu(mali.LOG2, base), exponent))
    result = base
    for digit in digits[1:]:
        result = b.alu(alu.FMUL, result, result)
        result = b.alu(alu.FMUL, result, base) if digit == "1" else result
    return result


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
    """The table's nearest entry f, corrected for the remainder e: f + e (f' - e f / 2)."""
    b.exact = True  # the bias rounds, and must not cancel
    index = b.alu(alu.FFMA, angle, b.real(32, 1 / math.pi), b.real(32, _TABLE_BIAS))
    rest = b.alu(alu.FFMA, b.alu(alu.FADD, index, b.real(32, -_TABLE_BIAS)), b.real(32, -math.pi), angle)
    sine, cos = b.alu(mali.SINE_TABLE, index), b.alu(mali.COSINE_TABLE, index)
    value, slope = (cos, b.alu(alu.FNEG, sine)) if cosine else (sine, cos)
    bent = b.alu(alu.FFMA, b.alu(alu.FMUL, rest, b.real(32, -0.5)), value, slope)
    corrected = b.alu(alu.FFMA, rest, bent, value)
    return b.alu(alu.FMIN, b.alu(alu.FMAX, corrected, b.real(32, -1.0)), b.real(32, 1.0))


def _lower_level(b: Builder, instr: Instr) -> Instr | None:
    operands = texture_operands(instr)
    if operands.gradients and instr.get(tex.DIM) in (tex.DIM_3D, tex.DIM_CUBE):
        operands.lod, operands.gradients = _level_from_gradients(b, instr, operands), []
    if operands.lod is None and operands.bias is None:
        return None
    operands.lod = None if operands.lod is None else b.alu(mali.LEVEL, operands.lod)
    operands.bias = None if operands.bias is None else b.alu(mali.LEVEL, operands.bias)
    return b.emit(instr.op, instr.bits, instr.comps, operands.flatten(), operands.describe(instr.imm))


def _level_from_gradients(b: Builder, instr: Instr, operands: TextureOperands) -> Instr:
    """The hardware takes gradients along two axes at most."""
    query = TextureOperands(operands.image_index, b.u32(0))
    query.lod = b.u32(0)
    is_cube = instr.get(tex.DIM) == tex.DIM_CUBE
    described = query.describe(tex.SAMPLER.replace(instr.imm, 0))
    size = b.emit(
        tex.QUERY_SIZE, 32, 2 + instr.get(tex.ARRAYED) if is_cube else 3, query.flatten(), described
    )
    texels = [b.convert(alu.U2F, 32, b.extract(size, 0 if is_cube else axis)) for axis in range(3)]
    squares: list[Instr] = []
    for gradient in (operands.gradients[:3], operands.gradients[3:]):
        along = _on_face(b, operands.coordinates[:3], gradient) if is_cube else gradient
        total = b.real(32, 0.0)
        for axis, step in enumerate(along):
            scaled = b.alu(alu.FMUL, step, texels[axis])
            total = b.alu(alu.FFMA, scaled, scaled, total)
        squares.append(total)
    return b.alu(alu.FMUL, b.alu(mali.LOG2, b.alu(alu.FMAX, squares[0], squares[1])), b.real(32, 0.5))


def _on_face(b: Builder, direction: list[Instr], gradient: list[Instr]) -> list[Instr]:
    """The derivative of direction / (2 x major axis). Along the major axis itself it is zero."""
    major, change = direction[0], gradient[0]
    for axis in (1, 2):
        larger = b.alu(alu.FGE, b.alu(alu.FABS, direction[axis]), b.alu(alu.FABS, major))
        major, change = (
            b.alu(alu.BCSEL, larger, direction[axis], major),
            b.alu(alu.BCSEL, larger, gradient[axis], change),
        )
    inverse = b.alu(alu.FRCP, major)
    drift, scale = (
        b.alu(alu.FNEG, b.alu(alu.FMUL, change, inverse)),
        b.alu(alu.FMUL, inverse, b.real(32, 0.5)),
    )
    return [
        b.alu(alu.FMUL, b.alu(alu.FFMA, direction[axis], drift, gradient[axis]), scale) for axis in range(3)
    ]


def _lower_floats(context: Context) -> bool:
    census = context.census()
    if not (census.traits & (TRANSCENDENTAL | TEXTURE) or census.count(alu.FDIV) or census.count(alu.FFRACT)):
        return False
    return rewrite(Builder(context.shader), _lower)


_HALF_PRECISION: Final = (alu.FADD, alu.FMUL, alu.FFMA, alu.FMIN, alu.FMAX, alu.FSAT, alu.FNEG, alu.FABS)


def _narrow(b: Builder, instr: Instr) -> Instr | None:
    if not instr.relaxed or instr.exact or instr.bits != 32 or instr.op not in _HALF_PRECISION:
        return None
    halves = [arg.args[0] if arg.op is alu.F2F else b.convert(alu.F2F, 16, arg) for arg in instr.args]
    return b.convert(alu.F2F, 32, b.emit(instr.op, 16, 1, halves, 0))


def _use_mediump(context: Context) -> bool:
    return rewrite(Builder(context.shader), _narrow)


LOWER_FLOATS: Final = Pass("mali_floats", _lower_floats)
USE_MEDIUMP: Final = Pass("mali_mediump", _use_mediump)
