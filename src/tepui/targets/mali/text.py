"""A `Step` as one line of the text form in `backend/code/text.py`.

    r0 = FADD.f32{modifiers=clamp_0_1} r1.neg, u2
    r4 = LOAD.i64{immediates=8 writes=2 loads=1 is_message} u0
    STORE.i32{immediates=0 staging=4 reads=1 stores=1 is_message} u0

It holds what expansion makes. What the later steps add, such as slots and flow, is read from a listing.
"""

from __future__ import annotations

import re
from typing import Final

from tepui.backend.mir.dialect import split_fields, with_fields
from tepui.backend.mir.parser import Fields, integer
from tepui.targets.mali.code import Step
from tepui.targets.mali.dialect import read_source, show_source
from tepui.targets.mali.instruction import NO_REGISTER, REGISTER_COUNT, VALUE_SHIFT, Instruction
from tepui.targets.mali.operation import in_register

_FLAGS: Final = ["is_message", "crosses_lanes", "needs_helpers", "leads"]
# Masks that may hold more registers than the instruction names: a pair's second, or a blend shader's.
_MASKS: Final = ["reads", "writes", "staged"]


def show(step: Step) -> str:
    instruction = step.instruction
    implied = Step(instruction, 0)
    fields = [f"modifiers={instruction.modifiers}"] if instruction.modifiers else []
    if instruction.immediates:
        fields.append("immediates=" + ",".join([str(int(number)) for number in instruction.immediates]))
    if instruction.staging != NO_REGISTER:
        fields.append(f"staging={instruction.staging}")
    counts = {
        "reads": instruction.reads,
        "writes": instruction.writes,
        "loads": step.loads,
        "stores": step.stores,
    }
    fields += [f"{key}={count}" for key, count in counts.items() if count]
    for key in _MASKS:
        more = getattr(step, key) & ~getattr(implied, key)
        if more:
            fields.append(f"also_{key}={more:#x}")
    fields += [key for key in _FLAGS if getattr(step, key)]
    dest = "" if instruction.dest == NO_REGISTER else f"r{instruction.dest} = "
    sources = ", ".join([show_source(source, "r") for source in instruction.sources])
    return f"{dest}{with_fields(instruction.name, fields)} {sources}".rstrip()


def read(line: str) -> Step:
    found = re.fullmatch(r"(?:r(\d\d?) = )?([A-Z][\w.]*(?:\{[^{}]*\})?)(?: (.*))?", line)
    if found is None:
        raise ValueError(f"expected an instruction, not {line!r}")
    name, written = split_fields(found[2])
    fields = Fields(written)
    instruction = Instruction(
        name,
        fields.text("modifiers"),
        NO_REGISTER if found[1] is None else int(found[1]),
        [read_source(word, "r") for word in (found[3] or "").replace(",", " ").split()],
        [integer(item) for item in fields.items("immediates")],
    )
    instruction.staging = fields.number("staging", NO_REGISTER)
    instruction.reads, instruction.writes = fields.number("reads"), fields.number("writes")
    ends = [instruction.staging + instruction.reads, instruction.dest + max(instruction.writes, 1)]
    ends += [(source >> VALUE_SHIFT) + 1 for source in instruction.sources if in_register(source)]
    if max(ends) > REGISTER_COUNT:
        raise ValueError(f"there are only {REGISTER_COUNT} registers")
    step = Step(instruction, 0)
    step.loads, step.stores = fields.number("loads"), fields.number("stores")
    for key in _MASKS:
        setattr(step, key, getattr(step, key) | fields.number(f"also_{key}"))
    for key in _FLAGS:
        setattr(step, key, fields.flag(key))
    fields.finish()
    return step
