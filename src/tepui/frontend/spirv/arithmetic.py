"""Arithmetic, comparisons and conversions that work on each component."""

from __future__ import annotations

import math
from typing import Final, final

from tepui.frontend.spirv import enums, maths, types
from tepui.frontend.spirv import opcodes as spv
from tepui.frontend.spirv.context import Context, Handler
from tepui.frontend.spirv.types import BOOL, FLOAT, INT
from tepui.ir.builder import Builder
from tepui.ir.nodes import Instr
from tepui.ir.ops import alu, host, stage
from tepui.ir.ops.op import Op

_TO_NEAREST: Final = 0
_TOWARD_ZERO: Final = 1
_UPWARD: Final = 2


@final
class _Form:
    """An instruction that is one op, perhaps with its operands swapped or its result inverted."""

    def __init__(
        self, op: Op, operands: int, result: int, swapped: bool = False, inverted: bool = False
    ) -> None:
        self.op = op
        self.operands = operands
        self.result = result
        self.swapped = swapped
        self.inverted = inverted


_UNARY: Final = {
    spv.S_NEGATE: _Form(alu.INEG, INT, INT),
    spv.F_NEGATE: _Form(alu.FNEG, FLOAT, FLOAT),
    spv.NOT: _Form(alu.INOT, INT, INT),
    spv.LOGICAL_NOT: _Form(alu.INOT, BOOL, BOOL),
    spv.BIT_REVERSE: _Form(alu.BIT_REVERSE, INT, INT),
}

_BINARY: Final = {
    spv.I_ADD: _Form(alu.IADD, INT, INT),
    spv.I_SUB: _Form(alu.ISUB, INT, INT),
    spv.I_MUL: _Form(alu.IMUL, INT, INT),
    spv.U_DIV: _Form(alu.UDIV, INT, INT),
    spv.S_DIV: _Form(alu.IDIV, INT, INT),
    spv.U_MOD: _Form(alu.UMOD, INT, INT),
    spv.S_REM: _Form(alu.IREM, INT, INT),
    spv.S_MOD: _Form(alu.IMOD, INT, INT),
    spv.F_ADD: _Form(alu.FADD, FLOAT, FLOAT),
    spv.F_MUL: _Form(alu.FMUL, FLOAT, FLOAT),
    spv.F_DIV: _Form(alu.FDIV, FLOAT, FLOAT),
    spv.BITWISE_AND: _Form(alu.IAND, INT, INT),
    spv.BITWISE_OR: _Form(alu.IOR, INT, INT),
    spv.BITWISE_XOR: _Form(alu.IXOR, INT, INT),
    spv.LOGICAL_AND: _Form(alu.IAND, BOOL, BOOL),
    spv.LOGICAL_OR: _Form(alu.IOR, BOOL, BOOL),
    spv.LOGICAL_NOT_EQUAL: _Form(alu.IXOR, BOOL, BOOL),
    spv.LOGICAL_EQUAL: _Form(alu.IXOR, BOOL, BOOL, inverted=True),
    spv.I_EQUAL: _Form(alu.IEQ, INT, BOOL),
    spv.I_NOT_EQUAL: _Form(alu.INE, INT, BOOL),
    spv.U_LESS_THAN: _Form(alu.ULT, INT, BOOL),
    spv.S_LESS_THAN: _Form(alu.ILT, INT, BOOL),
    spv.U_GREATER_THAN: _Form(alu.ULT, INT, BOOL, swapped=True),
    spv.S_GREATER_THAN: _Form(alu.ILT, INT, BOOL, swapped=True),
    spv.U_GREATER_THAN_EQUAL: _Form(alu.UGE, INT, BOOL),
    spv.S_GREATER_THAN_EQUAL: _Form(alu.IGE, INT, BOOL),
    spv.U_LESS_THAN_EQUAL: _Form(alu.UGE, INT, BOOL, swapped=True),
    spv.S_LESS_THAN_EQUAL: _Form(alu.IGE, INT, BOOL, swapped=True),
    spv.F_ORD_EQUAL: _Form(alu.FEQ, FLOAT, BOOL),
    spv.F_UNORD_NOT_EQUAL: _Form(alu.FNEU, FLOAT, BOOL),
    spv.F_ORD_LESS_THAN: _Form(alu.FLT, FLOAT, BOOL),
    spv.F_ORD_GREATER_THAN: _Form(alu.FLT, FLOAT, BOOL, swapped=True),
    spv.F_ORD_GREATER_THAN_EQUAL: _Form(alu.FGE, FLOAT, BOOL),
    spv.F_ORD_LESS_THAN_EQUAL: _Form(alu.FGE, FLOAT, BOOL, swapped=True),
    spv.F_UNORD_GREATER_THAN_EQUAL: _Form(alu.FLT, FLOAT, BOOL, inverted=True),
    spv.F_UNORD_LESS_THAN_EQUAL: _Form(alu.FLT, FLOAT, BOOL, swapped=True, inverted=True),
    spv.F_UNORD_LESS_THAN: _Form(alu.FGE, FLOAT, BOOL, inverted=True),
    spv.F_UNORD_GREATER_THAN: _Form(alu.FGE, FLOAT, BOOL, swapped=True, inverted=True),
}

_CONVERSIONS: Final = {
    spv.CONVERT_F_TO_U: _Form(alu.F2U, FLOAT, INT),
    spv.CONVERT_F_TO_S: _Form(alu.F2I, FLOAT, INT),
    spv.CONVERT_S_TO_F: _Form(alu.I2F, INT, FLOAT),
    spv.CONVERT_U_TO_F: _Form(alu.U2F, INT, FLOAT),
}

_SHIFTS: Final = {
    spv.SHIFT_LEFT_LOGICAL: alu.ISHL,
    spv.SHIFT_RIGHT_LOGICAL: alu.USHR,
    spv.SHIFT_RIGHT_ARITHMETIC: alu.ISHR,
}

_DERIVATIVES: Final = {
    spv.DPDX: [stage.DDX],
    spv.DPDY: [stage.DDY],
    spv.FWIDTH: [stage.DDX, stage.DDY],
    spv.DPDX_COARSE: [stage.DDX],
    spv.DPDY_COARSE: [stage.DDY],
    spv.FWIDTH_COARSE: [stage.DDX, stage.DDY],
    spv.DPDX_FINE: [stage.DDX_FINE],
    spv.DPDY_FINE: [stage.DDY_FINE],
    spv.FWIDTH_FINE: [stage.DDX_FINE, stage.DDY_FINE],
}


def _unary(context: Context) -> None:
    form = _UNARY[context.cursor.opcode]
    result = context.numeric_result(form.result)
    parts = [context.builder.alu(form.op, x) for x in context.parts(3, result)]
    context.define(result, [context.flushed(x) for x in parts] if form.result == FLOAT else parts)


def _binary(context: Context) -> None:
    b = context.builder
    form = _BINARY[context.cursor.opcode]
    result = context.numeric_result(form.result)
    left = context.numbers(4 if form.swapped else 3, form.operands, result.count)
    right = context.numbers(3 if form.swapped else 4, form.operands, result.count, left[0].bits)
    if form.operands == FLOAT and form.result == BOOL:
        # Such a comparison is only ever written to find NaNs.
        b.exact = b.exact or form.inverted or left[0] is right[0]
    parts = [b.alu(form.op, left[index], right[index]) for index in range(result.count)]
    context.define(result, [b.alu(alu.INOT, x) for x in parts] if form.inverted else parts)


def _float_binary(context: Context) -> None:
    b = context.builder
    opcode = context.cursor.opcode
    result = context.numeric_result(FLOAT)
    left, right = context.parts(3, result), context.parts(4, result)
    parts: list[Instr] = []
    for index in range(result.count):
        x, y = left[index], right[index]
        if opcode == spv.F_MOD and context.keeps_functions():
            parts.append(b.alu(host.FMOD, x, y))
            continue
        if opcode != spv.F_SUB:
            whole = b.alu(alu.FFLOOR if opcode == spv.F_MOD else alu.FTRUNC, b.alu(alu.FDIV, x, y))
            y = b.alu(alu.FMUL, y, whole)
        parts.append(maths.subtract(b, x, y))
    context.define(result, parts)


def _fused_multiply_add(context: Context) -> None:
    b = context.builder
    result = context.numeric_result(FLOAT)
    x, y, z = context.parts(3, result), context.parts(4, result), context.parts(5, result)
    b.exact = context.interface.fuses = True
    context.define(result, [b.alu(alu.FFMA, x[index], y[index], z[index]) for index in range(result.count)])


def _less_or_greater(context: Context) -> None:
    b = context.builder
    result = context.numeric_result(BOOL)
    left = context.numbers(3, FLOAT, result.count)
    right = context.numbers(4, FLOAT, result.count, left[0].bits)
    b.exact = True
    parts: list[Instr] = []
    for index in range(result.count):
        x, y = left[index], right[index]
        if y.is_const() and y.imm == 0:
            differs = b.alu(alu.FLT, y, b.alu(alu.FABS, x))
        else:
            differs = b.alu(alu.IOR, b.alu(alu.FLT, x, y), b.alu(alu.FLT, y, x))
        parts.append(b.alu(alu.INOT, differs) if context.cursor.opcode == spv.F_UNORD_EQUAL else differs)
    context.define(result, parts)


def _classify(context: Context) -> None:
    b = context.builder
    result = context.numeric_result(BOOL)
    operand = context.numbers(3, FLOAT, result.count)
    b.exact = True
    if context.cursor.opcode == spv.IS_NAN:
        context.define(result, [b.alu(alu.FNEU, x, x) for x in operand])
    else:
        context.define(
            result, [b.alu(alu.FEQ, b.alu(alu.FABS, x), b.real(x.bits, math.inf)) for x in operand]
        )


def _any_or_all(context: Context) -> None:
    result = context.numeric_result(BOOL)
    op = alu.IOR if context.cursor.opcode == spv.ANY else alu.IAND
    context.define(result, [maths.combine(context.builder, op, context.numbers(3, BOOL))])


def _shift(context: Context) -> None:
    b = context.builder
    op = _SHIFTS[context.cursor.opcode]
    result = context.numeric_result(INT)
    value, count = context.parts(3, result), context.numbers(4, INT, result.count)
    context.define(
        result, [b.alu(op, value[i], context.resize(count[i], 32, False)) for i in range(len(value))]
    )


def _convert(context: Context) -> None:
    form = _CONVERSIONS[context.cursor.opcode]
    result = context.numeric_result(form.result)
    operand = context.numbers(3, form.operands)
    context.define(result, [context.builder.convert(form.op, result.bits, x) for x in operand])


def _resize(context: Context) -> None:
    result = context.numeric_result(INT)
    signed = context.cursor.opcode == spv.S_CONVERT
    context.define(result, [context.resize(x, result.bits, signed) for x in context.numbers(3, INT)])


def _resize_float(context: Context) -> None:
    result = context.numeric_result(FLOAT)
    mode = context.module.notes_of(context.cursor.id(2)).get(enums.FP_ROUNDING_MODE, _TO_NEAREST)
    parts: list[Instr] = []
    for x in context.numbers(3, FLOAT):
        if mode != _TO_NEAREST and result.bits < x.bits:
            parts.append(_narrowed(context.builder, x, result.bits, mode))
        else:
            parts.append(context.resize_float(x, result.bits))
    context.define(result, [context.flushed(x) for x in parts])


def _narrowed(b: Builder, x: Instr, bits: int, mode: int) -> Instr:
    """The nearest float of this size, or its neighbour where that is on the wrong side of `x`."""
    b.exact = True
    nearest = b.convert(alu.F2F, bits, x)
    back = b.convert(alu.F2F, x.bits, nearest)
    away = b.alu(alu.FLT, b.alu(alu.FABS, x), b.alu(alu.FABS, back))
    if mode == _TOWARD_ZERO:
        wrong = away
    else:
        wrong = b.alu(alu.FLT, back, x) if mode == _UPWARD else b.alu(alu.FLT, x, back)
    neighbour = b.alu(alu.IADD, nearest, b.alu(alu.BCSEL, away, b.const(bits, -1), b.const(bits, 1)))
    return b.alu(alu.BCSEL, wrong, neighbour, nearest)


def _quantize(context: Context) -> None:
    b = context.builder
    result = context.numeric_result(FLOAT)
    b.exact = True
    parts: list[Instr] = []
    for x in context.numbers(3, FLOAT, 0, 32):
        tiny = b.alu(alu.FLT, b.alu(alu.FABS, x), b.real(32, 2.0**-14))
        rounded = b.convert(alu.F2F, 32, b.convert(alu.F2F, 16, x))
        parts.append(b.alu(alu.BCSEL, tiny, b.alu(alu.IAND, x, b.u32(1 << 31)), rounded))
    context.define(result, parts)


def _bitcast(context: Context) -> None:
    result = context.result_type()
    source = context.item(3).type
    for side in (result, source):
        if side.numeric != INT and side.numeric != FLOAT and side.kind != types.ADDRESS:
            raise context.cursor.invalid("only numbers and physical pointers can be cast")
    if source.bits * source.count != result.bits * result.count:
        raise context.mismatch(3)
    context.define(result, maths.regroup(context.builder, context.parts(3, source), result.bits))


def _derivative(context: Context) -> None:
    b = context.builder
    result = context.numeric_result(FLOAT)
    context.require_derivatives()
    if result.bits == 64:
        raise context.cursor.invalid("a derivative cannot be taken of a double")
    ops = _DERIVATIVES[context.cursor.opcode]
    parts: list[Instr] = []
    for x in context.parts(3, result):
        slopes = [b.emit(op, x.bits, 1, [x], 0) for op in ops]
        if len(slopes) > 1:
            slopes = [b.alu(alu.FABS, slope) for slope in slopes]
        parts.append(maths.combine(b, alu.FADD, slopes))
    context.define(result, parts)


HANDLERS: Final[dict[int, Handler]] = {
    **dict.fromkeys(_UNARY, _unary),
    **dict.fromkeys(_BINARY, _binary),
    **dict.fromkeys(_CONVERSIONS, _convert),
    **dict.fromkeys(_SHIFTS, _shift),
    **dict.fromkeys(_DERIVATIVES, _derivative),
    spv.F_SUB: _float_binary,
    spv.F_MOD: _float_binary,
    spv.F_REM: _float_binary,
    spv.FMA: _fused_multiply_add,
    spv.F_ORD_NOT_EQUAL: _less_or_greater,
    spv.F_UNORD_EQUAL: _less_or_greater,
    spv.IS_NAN: _classify,
    spv.IS_INF: _classify,
    spv.ANY: _any_or_all,
    spv.ALL: _any_or_all,
    spv.U_CONVERT: _resize,
    spv.S_CONVERT: _resize,
    spv.F_CONVERT: _resize_float,
    spv.QUANTIZE_TO_F16: _quantize,
    spv.BITCAST: _bitcast,
}
