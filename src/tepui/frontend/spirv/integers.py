"""Bit fields, carries, wide products and integer dot products."""

from __future__ import annotations

from typing import Final

from tepui.frontend.spirv import maths, types
from tepui.frontend.spirv import opcodes as spv
from tepui.frontend.spirv.context import Context, Handler
from tepui.frontend.spirv.types import INT
from tepui.ir.builder import Builder
from tepui.ir.nodes import Instr
from tepui.ir.ops import alu


def _bit_count(context: Context) -> None:
    result = context.numeric_result(INT)
    counts = [context.builder.alu(alu.BIT_COUNT, x) for x in context.numbers(3, INT)]
    context.define(result, [context.resize(count, result.bits, False) for count in counts])


def _extract_field(context: Context) -> None:
    b = context.builder
    result = context.numeric_result(INT)
    signed = context.cursor.opcode == spv.BIT_FIELD_S_EXTRACT
    offset, width = context.word_operand(4), context.word_operand(5)
    context.define(result, [_field(b, x, offset, width, signed) for x in context.parts(3, result)])


def _field(b: Builder, x: Instr, offset: Instr, width: Instr, signed: bool) -> Instr:
    if x.bits == 32:
        field = b.alu(alu.IBFE if signed else alu.UBFE, x, offset, width)
        return b.alu(alu.BCSEL, b.alu(alu.IEQ, width, b.u32(32)), x, field)
    spare = b.alu(alu.INEG, width)
    field = b.alu(alu.ISHR if signed else alu.USHR, b.alu(alu.ISHL, x, b.alu(alu.ISUB, spare, offset)), spare)
    return b.alu(alu.BCSEL, b.alu(alu.IEQ, width, b.u32(0)), b.const(x.bits, 0), field)


def _insert_field(context: Context) -> None:
    b = context.builder
    result = context.numeric_result(INT)
    base, new = context.parts(3, result), context.parts(4, result)
    offset, width = context.word_operand(5), context.word_operand(6)
    ones = b.const(result.bits, -1)
    if result.bits == 32:
        mask = b.alu(alu.BIT_MASK, width, offset)
    else:
        mask = b.alu(alu.ISHL, b.alu(alu.INOT, b.alu(alu.ISHL, ones, width)), offset)
    mask = b.alu(alu.BCSEL, b.alu(alu.IEQ, width, b.u32(result.bits)), ones, mask)
    parts = [b.alu(alu.BIT_SELECT, mask, b.alu(alu.ISHL, new[i], offset), base[i]) for i in range(len(base))]
    context.define(result, parts)


def _with_overflow(context: Context) -> None:
    """The low halves of the results, then the carries or high halves."""
    b = context.builder
    opcode = context.cursor.opcode
    result = context.result_type()
    members = result.members
    if len(members) != 2 or members[0].numeric != INT or members[0].shape != members[1].shape:
        raise context.mismatch(1)
    left, right = context.parts(3, members[0]), context.parts(4, members[0])
    low: list[Instr] = []
    high: list[Instr] = []
    for index in range(len(left)):
        x, y = left[index], right[index]
        if opcode == spv.I_ADD_CARRY:
            low.append(b.alu(alu.IADD, x, y))
            high.append(b.convert(alu.B2I, x.bits, b.alu(alu.ULT, low[-1], x)))
        elif opcode == spv.I_SUB_BORROW:
            low.append(b.alu(alu.ISUB, x, y))
            high.append(b.convert(alu.B2I, x.bits, b.alu(alu.ULT, x, y)))
        else:
            low.append(b.alu(alu.IMUL, x, y))
            high.append(b.alu(alu.UMUL_HIGH if opcode == spv.U_MUL_EXTENDED else alu.IMUL_HIGH, x, y))
    context.define(result, low + high)


def _dot(context: Context) -> None:
    b = context.builder
    result = context.numeric_result(INT)
    saturates = context.cursor.opcode >= spv.S_DOT_ACC_SAT
    opcode = context.cursor.opcode - (spv.S_DOT_ACC_SAT - spv.S_DOT if saturates else 0)
    left = context.numbers(3, INT)
    right = context.numbers(4, INT, len(left), left[0].bits)
    if result.kind != types.INT or (len(left) == 1 and left[0].bits != 32):
        raise context.mismatch(3)
    left_signed, right_signed = opcode != spv.U_DOT, opcode == spv.S_DOT
    is_four_bytes = left[0].bits * len(left) == 32 and len(left) != 2
    if is_four_bytes and left_signed == right_signed:
        x, y = maths.regroup(b, left, 32)[0], maths.regroup(b, right, 32)[0]
        total = b.alu(alu.IDOT4X8 if left_signed else alu.UDOT4X8, x, y, context.zero)
        total = context.resize(total, result.bits, left_signed)
    else:
        xs = _widen(context, left, result.bits, left_signed)
        ys = _widen(context, right, result.bits, right_signed)
        total = maths.combine(b, alu.IADD, [b.alu(alu.IMUL, xs[i], ys[i]) for i in range(len(xs))])
    if saturates:
        start = context.parts(5, result)[0]
        total = _add_saturated(b, total, start) if left_signed else b.alu(alu.UADD_SAT, total, start)
    context.define(result, [total])


def _widen(context: Context, parts: list[Instr], bits: int, signed: bool) -> list[Instr]:
    b = context.builder
    if len(parts) == 1:
        op = alu.IBFE if signed else alu.UBFE
        parts = [b.alu(op, parts[0], b.u32(offset), b.u32(8)) for offset in range(0, 32, 8)]
    return [context.resize(part, bits, signed) for part in parts]


def _add_saturated(b: Builder, x: Instr, y: Instr) -> Instr:
    total = b.alu(alu.IADD, x, y)
    negative = b.alu(alu.ILT, y, b.const(x.bits, 0))
    overflowed = b.alu(alu.IXOR, negative, b.alu(alu.ILT, total, x))
    lowest = 1 << x.bits - 1
    limit = b.alu(alu.BCSEL, negative, b.const(x.bits, lowest), b.const(x.bits, lowest - 1))
    return b.alu(alu.BCSEL, overflowed, limit, total)


HANDLERS: Final[dict[int, Handler]] = {
    spv.BIT_COUNT: _bit_count,
    spv.BIT_FIELD_S_EXTRACT: _extract_field,
    spv.BIT_FIELD_U_EXTRACT: _extract_field,
    spv.BIT_FIELD_INSERT: _insert_field,
    spv.I_ADD_CARRY: _with_overflow,
    spv.I_SUB_BORROW: _with_overflow,
    spv.U_MUL_EXTENDED: _with_overflow,
    spv.S_MUL_EXTENDED: _with_overflow,
    **dict.fromkeys(range(spv.S_DOT, spv.SU_DOT_ACC_SAT + 1), _dot),
}
