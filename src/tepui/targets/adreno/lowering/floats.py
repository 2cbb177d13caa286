"""Replaces the float operations that Adreno lacks or limits with what it really computes.

These change results, so they come first and in the IR, where the interpreter sees them too.
"""

from __future__ import annotations

import math
from typing import Final

from tepui.errors import UnsupportedError
from tepui.ir.builder import Builder
from tepui.ir.nodes import Instr
from tepui.ir.ops import alu, stage
from tepui.ir.ops import textures as tex
from tepui.ir.ops.core import COMPONENT, EXTRACT
from tepui.opt.exponents import EXPONENT_OPS, by_integers
from tepui.opt.float_forms import fraction, small_power
from tepui.opt.gradients import along_slopes
from tepui.opt.manager import Context, Pass
from tepui.opt.mediump import narrowed
from tepui.targets.adreno.ops import SIXTEENTHS, TRUNCATE

LEVEL_STEPS: Final = 256.0  # `getlod` has eight fractional bits
_MOST_MULTIPLIES: Final = 3
_CONVERTING: Final = (alu.FADD, alu.FMUL, alu.FFMA, stage.FRAG_COORD)
_OPS: Final = [
    alu.FSIN,
    alu.FCOS,
    alu.FFRACT,
    alu.FPOW,
    tex.QUERY_LOD,
    stage.LOAD_INPUT_AT_OFFSET,
    *EXPONENT_OPS,
]


def _lower(b: Builder, instr: Instr) -> Instr | None:
    op, args = instr.op, instr.args
    if op is tex.QUERY_LOD:
        levels = b.components(b.emit(op, instr.bits, instr.comps, args, instr.imm))
        return b.vector([_in_steps(b, level) for level in levels])
    if op is stage.LOAD_INPUT_AT_OFFSET:
        return along_slopes(b, instr)
    if op is alu.FFRACT:
        return fraction(b, args[0])
    if op is alu.FPOW:
        return small_power(b, args[0], args[1], _MOST_MULTIPLIES)
    return by_integers(b, instr) if op in EXPONENT_OPS else b.alu(op, _within_a_turn(b, args[0]))


def _in_steps(b: Builder, level: Instr) -> Instr:
    b.exact = True
    level = b.alu(alu.FMIN, b.alu(alu.FMAX, level, b.real(32, -128.0)), b.real(32, 127.0))
    steps = b.alu(alu.FROUND_EVEN, b.alu(alu.FMUL, level, b.real(32, LEVEL_STEPS)))
    return b.alu(alu.FMUL, b.convert(alu.I2F, 32, b.convert(alu.F2I, 32, steps)), b.real(32, 1 / LEVEL_STEPS))


def _within_a_turn(b: Builder, angle: Instr) -> Instr:
    """`sin` and `cos` are known to work only from -pi to pi."""
    bits = angle.bits
    turns = b.alu(alu.FMUL, angle, b.real(bits, 1 / math.tau))
    b.exact = True
    rest = b.alu(alu.FADD, turns, b.alu(alu.FNEG, b.alu(alu.FROUND_EVEN, turns)))
    return b.alu(alu.FMUL, rest, b.real(bits, math.tau))


def to_half(b: Builder, value: Instr) -> Instr:
    """An operand of `mediump` arithmetic. Some instructions can write it straight to a half register."""
    load = value.args[0] if value.op is EXTRACT else value
    is_varying = load.op is stage.LOAD_INPUT and load.get(stage.INTERPOLATION) != stage.FLAT
    return b.alu(TRUNCATE, value) if is_varying or value.op in _CONVERTING else narrowed(b, value)


def _lower_floats(context: Context) -> bool:
    interface = context.shader.interface
    if interface.denormals_kept & (16 | 32):
        raise UnsupportedError("the Adreno targets flush denormals, and this shader asks to keep them")
    if interface.fuses:
        raise UnsupportedError("the Adreno targets have no fused multiply-add for OpFmaKHR")
    census = context.census()
    ops = [op for op in _OPS if census.count(op)]
    return bool(ops) and context.rewrite_only(_lower, ops)


def _from_sixteenths(b: Builder, instr: Instr) -> Instr | None:
    if instr.get(COMPONENT) >= 2:
        return None
    given = b.alu(SIXTEENTHS, b.emit(instr.op, 32, 1, [], instr.imm))
    return b.alu(alu.FMUL, given, b.real(32, 1 / 16))


def _scale_pixels(context: Context) -> bool:
    """Shows the product in a pixel's place, so that it can join the shader's own. No value changes."""
    ops = [stage.FRAG_COORD]
    return context.recent_census().count(ops[0]) > 0 and context.rewrite_only(_from_sixteenths, ops)


SCALE_PIXELS: Final = Pass("adreno_scale_pixels", _scale_pixels)
LOWER_FLOATS: Final = Pass("adreno_floats", _lower_floats)
