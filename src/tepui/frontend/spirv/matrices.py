"""Linear algebra. A matrix's parts are its columns, one after another."""

from __future__ import annotations

from typing import Final

from tepui.frontend.spirv import maths, types
from tepui.frontend.spirv import opcodes as spv
from tepui.frontend.spirv.context import Context, Handler
from tepui.frontend.spirv.types import FLOAT, Type
from tepui.ir.builder import Builder
from tepui.ir.nodes import Instr
from tepui.ir.ops import alu


def _rows(context: Context, index: int, type: Type) -> int:
    """Of a matrix, or of a vector taken as a column."""
    if type.kind != types.MATRIX and type.numeric != FLOAT:
        raise context.mismatch(index)
    return type.element.count if type.kind == types.MATRIX else type.count


def _times_scalar(context: Context) -> None:
    result = context.result_type()
    _rows(context, 1, result)
    factor = context.numbers(4, FLOAT, 1, result.bits)[0]
    context.define(result, [context.builder.alu(alu.FMUL, x, factor) for x in context.parts(3, result)])


def _product(context: Context) -> None:
    opcode = context.cursor.opcode
    result = context.result_type()
    left, right = context.item(3), context.item(4)
    _rows(context, 1, result)
    rows, inner = _rows(context, 3, left.type), _rows(context, 4, right.type)
    if opcode == spv.DOT or opcode == spv.VECTOR_TIMES_MATRIX:
        rows = 1
    elif opcode == spv.OUTER_PRODUCT:
        inner = 1
    if left.type.count != rows * inner or left.type.bits != right.type.bits:
        raise context.mismatch(4)
    parts: list[Instr] = []
    for first in range(0, right.type.count, inner):
        column = right.parts[first : first + inner]
        for row in range(rows):
            parts.append(maths.dot(context.builder, left.parts[row::rows], column))
    context.define(result, parts)


def _transpose(context: Context) -> None:
    result = context.result_type()
    source = context.item(3)
    rows = _rows(context, 3, source.type)
    if result.kind != types.MATRIX or result.length != rows:
        raise context.mismatch(1)
    context.define(result, [part for row in range(rows) for part in source.parts[row::rows]])


def determinant(b: Builder, parts: list[Instr], size: int) -> Instr:
    """By expansion along the first column. Value numbering shares the minors."""
    if size == 1:
        return parts[0]
    return maths.dot(b, parts[:size], [_cofactor(b, parts, size, 0, row) for row in range(size)])


def _cofactor(b: Builder, parts: list[Instr], size: int, column: int, row: int) -> Instr:
    minor = [parts[index] for index in range(len(parts)) if index // size != column and index % size != row]
    value = determinant(b, minor, size - 1)
    return b.alu(alu.FNEG, value) if (column + row) % 2 else value


def inverse(b: Builder, parts: list[Instr], size: int) -> list[Instr]:
    scale = b.alu(alu.FRCP, determinant(b, parts, size))
    cofactors = [_cofactor(b, parts, size, index % size, index // size) for index in range(len(parts))]
    return [b.alu(alu.FMUL, cofactor, scale) for cofactor in cofactors]


HANDLERS: Final[dict[int, Handler]] = {
    spv.VECTOR_TIMES_SCALAR: _times_scalar,
    spv.MATRIX_TIMES_SCALAR: _times_scalar,
    spv.VECTOR_TIMES_MATRIX: _product,
    spv.MATRIX_TIMES_VECTOR: _product,
    spv.MATRIX_TIMES_MATRIX: _product,
    spv.OUTER_PRODUCT: _product,
    spv.DOT: _product,
    spv.TRANSPOSE: _transpose,
}
