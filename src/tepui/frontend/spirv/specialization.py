"""Specialization constants that stay *open*, for the application to set when it makes a pipeline.

Declarations are first read with the defaults, which gives each type a size. Then the open constants, and the
constants made from them, are read again as instructions. A use that needs a known value is refused by name.
"""

from __future__ import annotations

from collections.abc import Mapping

from tepui.frontend.spirv import composites, enums, instructions
from tepui.frontend.spirv import opcodes as spv
from tepui.frontend.spirv.binary import operand_ids
from tepui.frontend.spirv.context import Context
from tepui.frontend.spirv.module import Module
from tepui.ir.interface import WORKGROUP_STAGES, SpecConstant
from tepui.ir.ops import host


def spec_constants(data: bytes) -> set[tuple[int, str]]:
    """The id of each, and its name or ''."""
    module = Module(data)
    numbers = [number for number, notes in module.notes.items() if notes.has(enums.SPEC_ID)]
    return {(notes.get(enums.SPEC_ID), notes.name) for notes in map(module.named_notes, numbers)}


def note_constant(context: Context, at: int, words: list[int], given: Mapping[int, object]) -> None:
    """Says whether the constant just declared by these words is open or frozen."""
    number, original = words[2], context.original
    item, notes = context.items[number], context.module.named_notes(number)
    assert original is not None and item is not None
    names = [context.open[operand] for operand in operand_ids(words) if operand in context.open]
    spec_id = notes.get(enums.SPEC_ID, -1) if words[0] & 0xFFFF <= spv.SPEC_CONSTANT else -1
    if context.keeps_spec and spec_id >= 0 and spec_id not in given:
        names = [f"{notes.name} (id {spec_id})" if notes.name else str(spec_id)]
    if names:
        context.open[number] = names[0]
        context.open_declarations.append(at)
    elif item.type.numeric and len(item.parts) == 1:
        original.frozen[number] = item.parts[0].imm


def open_constants(context: Context, function: int) -> None:
    """Runs once the execution modes have been read with the defaults."""
    cursor = context.cursor
    for at in context.open_declarations:
        opcode = cursor.seek(at)
        if opcode == spv.SPEC_CONSTANT_OP:
            instructions.translate(context, cursor.seek(at + 1))  # as the first reading left it
        elif opcode == spv.SPEC_CONSTANT_COMPOSITE:
            composites.construct(context)
        elif opcode == spv.SPEC_CONSTANT_COMPOSITE_REPLICATE:
            composites.replicate(context)
        else:
            _open_scalar(context)
    for at in context.module.modes:
        cursor.seek(at)
        if cursor.word(1) == function and cursor.word(2) == enums.FP_FAST_MATH_DEFAULT:
            context.constant(4)
        elif cursor.word(1) == function and cursor.word(2) == enums.LOCAL_SIZE_ID:
            for axis in range(3):
                _open_axis(context, axis, cursor.word(3 + axis), 0)
    for number in context.open:
        if context.module.notes_of(number).get(enums.BUILT_IN) == enums.WORKGROUP_SIZE:
            for axis in range(3):
                _open_axis(context, axis, number, axis)


def _open_scalar(context: Context) -> None:
    number, original = context.cursor.id(2), context.original
    item, notes = context.item(2), context.module.named_notes(number)
    assert original is not None
    constant = SpecConstant(notes.get(enums.SPEC_ID), item.type.scalar_name(), item.type.bits, notes.name)
    constant.default_high, constant.default = divmod(item.parts[0].imm, 1 << 32)
    index = len(original.spec_constants)
    original.spec_constants.append(number)
    context.interface.spec_constants.append(constant)
    context.define(item.type, [context.builder.emit(host.SPEC_CONSTANT, constant.bits, 1, [], index)])


def _open_axis(context: Context, axis: int, number: int, part: int) -> None:
    item = context.items[number]
    if context.interface.stage not in WORKGROUP_STAGES or item is None or part >= len(item.parts):
        return
    if not item.parts[part].is_floating():
        context.interface.open_axes |= 1 << axis
        context.interface.open_size = context.open[number]
