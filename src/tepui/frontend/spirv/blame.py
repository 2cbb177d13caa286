"""Errors about a size that specialization constants give, which name the constants to set."""

from __future__ import annotations

from tepui.errors import TepuiError
from tepui.frontend.spirv import enums, types
from tepui.frontend.spirv.binary import is_specialized, operand_ids
from tepui.frontend.spirv.context import Context
from tepui.frontend.spirv.module import Module
from tepui.ir import floats


def bad_size(context: Context, problem: str, ids: list[int]) -> TepuiError:
    """The module is at fault only if no specialization constant has a part in the constants `ids`."""
    behind = constants_behind(context, ids)
    if not behind:
        return context.cursor.invalid(problem)
    return TepuiError(f"{problem}{behind}; --spec sets other values", place=context.cursor.place())


def constants_behind(context: Context, ids: list[int]) -> str:
    """The end of a sentence that lists them with their values, or nothing if there are none."""
    module = Module(context.cursor.data)  # afresh, as folding an operation rewrites its words
    cursor = module.cursor
    wanted = set(ids)
    found: list[str] = []
    for at in reversed(module.declarations):
        if not is_specialized(cursor.seek(at)) or cursor.word(2) not in wanted:
            continue
        wanted.update(operand_ids(cursor.words_from(0)))
        if module.notes_of(cursor.word(2)).has(enums.SPEC_ID):
            notes = module.named_notes(cursor.word(2))
            label = f"id {notes.get(enums.SPEC_ID)}"
            label = f"{notes.name} ({label})" if notes.name else label
            found.append(f"{label} = {_value(context, cursor.word(2))}")
    if not found:
        return ""
    return f", given the specialization constant{'s' if len(found) > 1 else ''} {', '.join(found[::-1])}"


def _value(context: Context, number: int) -> str:
    item = context.items[number]
    if item is None or not item.parts:
        return "?"
    value = item.parts[0]
    if item.type.kind == types.BOOL:
        return "true" if value.imm else "false"
    if item.type.kind == types.FLOAT:
        return f"{floats.decode(value.imm, value.bits):g}"
    return str(value.signed() if item.type.signed else value.imm)
