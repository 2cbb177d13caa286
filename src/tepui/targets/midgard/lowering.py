"""Refuses what Midgard cannot do, and replaces what it does in another way.

These may change results, so they come first and in the IR, where the interpreter sees them too.
"""

from __future__ import annotations

import math
from typing import Final

from tepui.errors import UnsupportedError
from tepui.ir.builder import Builder
from tepui.ir.nodes import Instr
from tepui.ir.ops import alu, stage, subgroup
from tepui.ir.ops import textures as tex
from tepui.ir.texture_operands import axis_count, texture_operands
from tepui.opt.exponents import EXPONENT_OPS, by_integers, underflowing_to_zero
from tepui.opt.float_forms import FINE_DERIVATIVES, fraction, small_power
from tepui.opt.gradients import along_slopes, level_from_gradients, without_perspective
from tepui.opt.manager import Context, Pass
from tepui.targets.midgard import ops as midgard

_MOST_MULTIPLIES: Final = 3
_SUBGROUP_OPS: Final = [
    *[stage.LANE_ID, stage.SUBGROUP_ID, stage.SUBGROUP_SIZE, stage.NUM_SUBGROUPS, subgroup.ELECT],
    *[subgroup.VOTE_ANY, subgroup.VOTE_ALL, subgroup.BALLOT, subgroup.COUNT_BELOW, subgroup.READ_FIRST],
    *[
        subgroup.READ_LANE,
        subgroup.SHUFFLE,
        subgroup.SHUFFLE_XOR,
        subgroup.QUAD_BROADCAST,
        subgroup.QUAD_SWAP,
    ],
    *[subgroup.REDUCE, subgroup.INCLUSIVE_SCAN, subgroup.EXCLUSIVE_SCAN],
]
_LOWERED: Final = [alu.FSIN, alu.FCOS, alu.FFRACT, alu.FPOW, tex.SAMPLE, tex.SAMPLE_EXPLICIT, *EXPONENT_OPS]


def _refuse(context: Context) -> None:
    census, interface = context.census(), context.shader.interface
    for op in census.ops:
        if op in _SUBGROUP_OPS:
            raise UnsupportedError(f"mali-t860 has no subgroups, and this shader uses `{op.name}`")
    if census.count(tex.QUERY_LOD):
        raise UnsupportedError("mali-t860 cannot query a texture's level of detail")
    if interface.fuses:
        raise UnsupportedError("mali-t860 has no fused multiply-add for OpFmaKHR")
    splits = census.count(alu.FREXP_MANTISSA) + census.count(alu.FREXP_EXPONENT)
    if splits and interface.denormals_kept & 32:
        raise UnsupportedError("mali-t860 cannot take `frexp` of a denormal, which DenormPreserve asks for")
    if context.shader.flushed:
        raise UnsupportedError("mali-t860 keeps denormals, and this shader asks to flush them")


def _lower(b: Builder, instr: Instr) -> Instr | None:
    op, args = instr.op, instr.args
    if op is tex.SAMPLE or op is tex.SAMPLE_EXPLICIT:
        return _at_a_level(b, instr)
    if op is stage.LOAD_INPUT_AT_OFFSET:
        return along_slopes(b, instr)
    if op is alu.FFRACT:
        return fraction(b, args[0])
    if op is alu.FPOW:
        return small_power(b, args[0], args[1], _MOST_MULTIPLIES)
    if op is alu.LDEXP and instr.bits == 32 and not b.shader.interface.denormals_kept & 32:
        return underflowing_to_zero(b, by_integers(b, instr))
    if op in EXPONENT_OPS:
        return by_integers(b, instr)
    angle = args[0] if instr.bits == 32 else b.convert(alu.F2F, 32, args[0])
    value = b.alu(
        midgard.SINE if op is alu.FSIN else midgard.COSINE, b.alu(alu.FMUL, angle, b.real(32, 1 / math.pi))
    )
    return value if instr.bits == 32 else b.convert(alu.F2F, instr.bits, value)


def _at_a_level(b: Builder, instr: Instr) -> Instr | None:
    """The texture unit takes neither gradients nor a lowest level."""
    operands = texture_operands(instr)
    if not operands.gradients and operands.min_lod is None:
        return None
    along = operands.coordinates[: axis_count(instr.imm)]
    operands.gradients = operands.gradients or [
        b.emit(op, 32, 1, [each], 0) for op in FINE_DERIVATIVES for each in along
    ]
    level = level_from_gradients(b, instr, operands, alu.FLOG2)
    level = level if operands.bias is None else b.alu(alu.FADD, level, operands.bias)
    operands.lod = level if operands.min_lod is None else b.alu(alu.FMAX, level, operands.min_lod)
    operands.gradients, operands.bias, operands.min_lod = [], None, None
    return b.emit(
        tex.SAMPLE_EXPLICIT, instr.bits, instr.comps, operands.flatten(), operands.describe(instr.imm)
    )


def _lower_floats(context: Context) -> bool:
    _refuse(context)
    ops = [op for op in context.census().ops if op in _LOWERED or op is stage.LOAD_INPUT_AT_OFFSET]
    return bool(ops) and context.rewrite_only(_lower, ops)


def _lower_fragment_op(b: Builder, instr: Instr) -> Instr | None:
    if instr.op in FINE_DERIVATIVES:
        return b.emit(FINE_DERIVATIVES[instr.op], instr.bits, 1, instr.args, 0)
    if instr.get(stage.INTERPOLATION) != stage.NOPERSPECTIVE:
        return None
    value = without_perspective(b, b.emit(instr.op, 32, instr.comps, instr.args, instr.imm))
    if instr.bits == 32:
        return value
    return b.vector([b.convert(alu.F2F, instr.bits, part) for part in b.components(value)])


def _lower_fragment_ops(context: Context) -> bool:
    ops = [op for op in FINE_DERIVATIVES if context.census().count(op)]
    if any([varying.interpolation == "noperspective" for varying in context.shader.interface.inputs]):
        ops += [stage.LOAD_INPUT, stage.LOAD_INPUT_AT_SAMPLE]
    return bool(ops) and context.rewrite_only(_lower_fragment_op, ops)


LOWER_FLOATS: Final = Pass("midgard_floats", _lower_floats)
LOWER_FRAGMENT_OPS: Final = Pass("midgard_fragment_ops", _lower_fragment_ops)
