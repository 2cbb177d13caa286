"""Source files and lines, from OpLine and from NonSemantic.Shader.DebugInfo.100."""

from __future__ import annotations

from typing import Final

from tepui.frontend.spirv.context import Context
from tepui.ir.nodes import FILE_SHIFT

_DEBUG_SET: Final = "NonSemantic.Shader.DebugInfo.100"
_DEBUG_SOURCE: Final = 35
_DEBUG_SOURCE_CONTINUED: Final = 102
_DEBUG_LINE: Final = 103
_MAX_FILES: Final = 4096

# For SPIR-V 1.0 glslang puts its options in front of the text, and ends them with this.
_OPTIONS_START: Final = "// OpModuleProcessed"
_OPTIONS_END: Final = "#line 1\n"


def is_debug_information(context: Context) -> bool:
    """Whether the extended instruction at the cursor has no effect on what the shader does."""
    name = context.module.instruction_sets.get(context.cursor.word(3), "")
    return name.startswith("NonSemantic.") or "DebugInfo" in name


def read_line(context: Context) -> None:
    _set_line(context, context.cursor.word(1), context.cursor.word(2))


def read_debug_information(context: Context) -> None:
    cursor, module = context.cursor, context.module
    if module.instruction_sets[cursor.word(3)] != _DEBUG_SET:
        return
    kind = cursor.word(4)
    if kind == _DEBUG_LINE:
        _set_line(context, cursor.word(5), context.constant(6))
    elif kind == _DEBUG_SOURCE:
        module.strings[cursor.id(2)] = module.strings.get(cursor.word(5), "")
        if cursor.size > 6:
            module.begin_source(cursor.id(2), module.strings.get(cursor.word(6), ""))
    elif kind == _DEBUG_SOURCE_CONTINUED:
        module.last_source.append(module.strings.pop(cursor.word(5), ""))


def _set_line(context: Context, file: int, line: int) -> None:
    number = context.file_numbers.get(file, -1)
    if number < 0:
        number = context.file_numbers[file] = _add_file(context, file)
    context.builder.line = number << FILE_SHIFT | line if 0 < line < 1 << FILE_SHIFT else 0


def _add_file(context: Context, file: int) -> int:
    shader = context.shader
    if len(context.file_numbers) >= _MAX_FILES:
        raise context.cursor.too_large(f"the module names more than {_MAX_FILES:,} source files")
    name = context.module.strings.get(file, "")
    if name not in shader.files:
        shader.files.append(name)
        shader.sources.append("")
    number = shader.files.index(name)
    if not shader.sources[number]:
        text = "".join(context.module.sources.get(file, []))
        shader.sources[number] = text.partition(_OPTIONS_END)[2] if text.startswith(_OPTIONS_START) else text
    return number
