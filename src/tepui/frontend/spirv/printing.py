"""`debugPrintfEXT`, from NonSemantic.DebugPrintf."""

from __future__ import annotations

import re
from typing import Final

from tepui.frontend.spirv.context import Context
from tepui.frontend.spirv.types import memory_bits
from tepui.ir.interface import DataType, Format
from tepui.ir.nodes import Instr
from tepui.ir.ops import host

INSTRUCTION_SET: Final = "NonSemantic.DebugPrintf"
DEBUG_PRINTF: Final = 1
# C's flags, width and precision, then Vulkan's count of components, the size and the conversion.
CONVERSION: Final = r"%([-+ #0]*\d{0,3}(?:\.\d{0,3})?)(?:v[234])?(?:hh|ll|h|l)?(ul|[diuoxXfFeEgGaAcsp%])"


def _with_string(text: str, argument: int, string: str) -> str:
    """Slang's `%s` takes only a literal, which becomes part of the format."""
    conversions = [found for found in re.finditer(CONVERSION, text) if found[2] != "%"]
    if argument >= len(conversions):
        return text
    found = conversions[argument]
    return text[: found.start()] + (f"%{found[1]}s" % string).replace("%", "%%") + text[found.end() :]


def translate(context: Context) -> None:
    cursor, strings = context.cursor, context.module.strings
    if cursor.word(4) != DEBUG_PRINTF or not context.in_function:
        return
    if cursor.word(5) not in strings:
        raise cursor.invalid(f"%{cursor.word(5)} is not a string")
    format = Format(strings[cursor.word(5)])
    parts: list[Instr] = []
    for index in range(6, cursor.size):
        if cursor.word(index) in strings and context.original is None:
            format.text = _with_string(format.text, len(format.arguments), strings[cursor.word(index)])
            continue
        item = None if cursor.word(index) in strings else context.item(index)
        if item is None or not item.type.numeric:
            if context.original is None:
                return  # no machine code prints
            raise cursor.unsupported("a debugPrintf argument that is not a number or a vector")
        argument = DataType(item.type.scalar_name(), memory_bits(item.type.bits))
        if len(item.parts) > 1:
            argument = DataType("vector", 0, argument, len(item.parts))
            argument.stride = item.type.alignment
        format.arguments.append(argument)
        parts.extend(item.parts)
    formats = context.interface.formats
    number = context.format_numbers.setdefault(cursor.at, len(formats))  # inlining reads it again
    if number == len(formats):
        formats.append(format)
    context.builder.emit(host.PRINTF, 0, 1, parts, number)
