"""A module with cooperative matrices keeps its code, since only its driver knows how the lanes share them."""

from __future__ import annotations

from array import array

from tepui.frontend.spirv import enums
from tepui.frontend.spirv import opcodes as spv
from tepui.frontend.spirv.binary import HEADER_WORDS, is_specialized
from tepui.ir.original import Original
from tepui.targets.spirv.inherited import Inherited


def with_code_kept(originals: list[Original]) -> bytes:
    """The module with just these entry points, and with the specialization constants that were set."""
    inherited = Inherited(originals)
    cursor = inherited.cursor
    entries = [original.entry_at for original in originals]
    functions = [inherited.function_of(original) for original in originals]
    words, at = cursor.words[:HEADER_WORDS], HEADER_WORDS
    while at < len(cursor.words):
        opcode = cursor.seek(at)
        stays = True
        if opcode == spv.ENTRY_POINT:
            stays = at in entries
        elif opcode == spv.EXECUTION_MODE or opcode == spv.EXECUTION_MODE_ID:
            stays = cursor.word(1) in functions
        elif opcode == spv.DECORATE and cursor.word(2) == enums.SPEC_ID:
            stays = inherited.has(cursor.word(1), enums.SPEC_ID)
        if stays:
            words.extend(
                inherited.declaration(cursor.word(2)) if is_specialized(opcode) else cursor.words_from(0)
            )
        at += cursor.size
    return array("I", words).tobytes()
