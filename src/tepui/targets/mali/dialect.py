"""Mali's operations in the text form of machine IR: `FADD.f32{sources=%3.neg,u2}`, as in `Operation`."""

from __future__ import annotations

import re
from typing import Final

from tepui.backend.mir.dialect import Dialect, split_fields, with_fields
from tepui.backend.mir.parser import Fields, integer
from tepui.targets.mali import instruction as isa
from tepui.targets.mali.instruction import Source
from tepui.targets.mali.operation import REGISTER_FILES, Operation

_KINDS: Final = ["u", "#", "special"]  # by a source's kind, after REGISTER
_NUMBERS: Final = ["staged", "pairs"]
_FLAGS: Final = ["is_message", "crosses_lanes", "needs_helpers"]


def show_source(source: Source, register: str = "%") -> str:
    """`register` is what precedes the number of a value or, after allocation, of a register."""
    kind, value = source & isa.KIND_MASK, source >> isa.VALUE_SHIFT
    number = hex(value) if kind == isa.CONSTANT else str(value)
    return [register, *_KINDS][kind] + number + isa.modifier_suffix(source)


def read_source(text: str, register: str = "%") -> isa.Source:
    found = re.fullmatch(rf"({register}|u|#|special)(\w+)((?:\.\w+)*)", text)
    if found is None:
        raise ValueError(f"expected a source, not {text!r}")
    source = [register, *_KINDS].index(found[1]) | integer(found[2]) << isa.VALUE_SHIFT
    for word in found[3].split(".")[1:]:
        if word not in isa.FLAGS_BY_NAME and (word not in isa.SWIZZLES or source & isa.SWIZZLE_MASK):
            raise ValueError(f"{text} cannot take {word!r}")
        source |= isa.FLAGS_BY_NAME[word] if word in isa.FLAGS_BY_NAME else isa.swizzle(word)
    return isa.Source(source)


def _show(operation: object) -> str:
    assert isinstance(operation, Operation)
    fields: list[str] = []
    if operation.sources:
        fields.append("sources=" + ",".join([show_source(source) for source in operation.sources]))
    if operation.immediates:
        fields.append("immediates=" + ",".join([str(int(number)) for number in operation.immediates]))
    fields += [f"{key}={getattr(operation, key)}" for key in _NUMBERS if getattr(operation, key)]
    fields += [key for key in _FLAGS if getattr(operation, key)]
    if operation.modifiers:  # apart from the name, which has dots of its own
        fields.insert(0, f"modifiers={operation.modifiers}")
    return with_fields(operation.name, fields)


def _read(word: str) -> object:
    name, written = split_fields(word)
    if not re.fullmatch(r"[A-Z][\w.]*", name):
        raise ValueError(f"there is no instruction {name!r}")
    fields = Fields(written)
    sources = [read_source(item) for item in fields.items("sources")]
    immediates = [integer(item) for item in fields.items("immediates")]
    operation = Operation(name, fields.text("modifiers"), sources, immediates)
    for key in _NUMBERS:
        setattr(operation, key, fields.number(key))
    for key in _FLAGS:
        setattr(operation, key, fields.flag(key))
    fields.finish()
    return operation


DIALECT: Final = Dialect(REGISTER_FILES, _show, _read)
