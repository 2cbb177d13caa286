"""Which constants need a literal, and how many scalars and literals one vector instruction may read."""

from __future__ import annotations

from tepui.backend import mir
from tepui.backend.mir import CONSTANT, VECTOR, Value
from tepui.targets.amd import machine
from tepui.targets.amd.isa import opcode as o
from tepui.targets.amd.isa.opcode import Opcode
from tepui.targets.amd.isa.operands import LITERAL, constant_code


def is_literal(value: Value, bits: int, is_float: bool) -> bool:
    return value.bank == CONSTANT and source_code(value, bits, is_float) == LITERAL


def source_code(value: Value, bits: int, is_float: bool) -> int:
    """The operand code of a constant, as a source of this size."""
    return constant_code(value.number, 16 if bits == 16 else 32 * value.size, is_float)


def operand_bits(op: Opcode, position: int) -> int:
    """A packed operand's constant is one half, which serves as both."""
    packed = op.format == o.VOP3P and op.signature.src_types[position].endswith("x2")
    return 16 if packed else op.src_bits[position]


def has_literal(op: Opcode, operands: list[Value]) -> bool:
    for position, value in enumerate(operands):
        if value.bank == CONSTANT and is_literal(
            value, operand_bits(op, position), op.floats >> position & 1 != 0
        ):
            return True
    return False


def fits_bus(op: Opcode, operands: list[Value]) -> bool:
    return excess_scalar(op, operands) < 0


def excess_scalar(op: Opcode, operands: list[Value]) -> int:
    """An operand that must leave the bus, or -1. A lane mask, being last, always stays."""
    first: Value | None = None
    second: Value | None = None
    for position in range(len(operands) - 1, -1, -1):
        value = operands[position]
        if value.bank == VECTOR or value is first or value is second:
            continue
        if value.bank == CONSTANT:
            if not is_literal(value, operand_bits(op, position), op.floats >> position & 1 != 0):
                continue
            literal = first if first is not None and first.bank == CONSTANT else second
            if literal is not None and literal.bank == CONSTANT:
                if literal.number == value.number:
                    continue
                return position
        elif value.bank == mir.PHYSICAL and machine.WHOLE_WAVE <= value.number < machine.SPARE_SGPRS:
            continue
        if second is not None:
            return position
        second = first
        first = value
    return -1
