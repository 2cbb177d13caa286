"""EXT_shader_framebuffer_fetch, which glslang lacks, as Vulkan has it: target N is input attachment N."""

from __future__ import annotations

from typing import Final

from tepui.errors import UnsupportedError
from tepui.frontend.glsl.declarations import Declaration
from tepui.frontend.glsl.tokens import PREFIX, erase, joined
from tepui.frontend.opengl.unit import Unit
from tepui.ir.state import LAST_COLOUR
from tepui.limits import COLOUR_TARGETS

EXTENSION: Final = "GL_EXT_shader_framebuffer_fetch"


def _read(unit: Unit, target: int, type_name: str) -> str:
    kind, name = type_name[0] if type_name[0] in "iu" else "", f"{PREFIX}{LAST_COLOUR}{target}"
    unit.declare(f"layout(input_attachment_index = {target}) uniform highp {kind}subpassInput {name};")
    return f"{type_name}(subpassLoad({name}))"


def _number(unit: Unit, declaration: Declaration, text: str) -> int:
    digits = text.strip("[] u")
    if digits not in map(str, range(COLOUR_TARGETS + 1)):
        message = f"an inout's location and length must be plain numbers up to {COLOUR_TARGETS}"
        raise UnsupportedError(message, unit.source.file, str(declaration.tokens[0].line))
    return int(digits)


def _fill_outputs(unit: Unit) -> list[str]:
    """Each `inout` becomes an output that starts as its target's colour."""
    outputs = [each for each in unit.declarations if each.qualifiers & {"out", "inout"}]
    statements = []
    for each in [each for each in outputs if "inout" in each.qualifiers]:
        next(token for token in each.tokens if token.word == "inout").text = "out"
        only = "0" if len(outputs) == 1 else ""
        target = _number(unit, each, joined(each.layout.get("location", ())[2:]) or only)
        for declarator in each.declarators:
            places = [declarator.name.text]
            for brackets in declarator.dimensions:
                length = _number(unit, each, joined(brackets))
                places = [f"{place}[{at}]" for place in places for at in range(length)][:COLOUR_TARGETS]
            for place in places:
                statements.append(f"{place} = {_read(unit, target, each.type_name)};")
                target += 1
    return statements


def _fill_last_colours(unit: Unit) -> list[str]:
    """Before there were outputs of the shader's own, the colours were in `gl_LastFragData`."""
    for each in unit.declarations:
        if each.names == [LAST_COLOUR]:  # to give it a precision
            erase(each.tokens)
    uses = [token for token in unit.each(LAST_COLOUR) if token.text]
    indices = {unit.word(token.index + 2) if unit.word(token.index + 3) == "]" else "" for token in uses}
    targets = [
        at for at in range(COLOUR_TARGETS) if str(at) in indices or not all(map(str.isdecimal, indices))
    ]
    for token in uses:
        token.text = PREFIX + LAST_COLOUR
        unit.declare(f"mediump vec4 {token.text}[{COLOUR_TARGETS}];")
    return [f"{PREFIX}{LAST_COLOUR}[{at}] = {_read(unit, at, 'vec4')};" for at in targets]


def rewrite_framebuffer_fetch(unit: Unit) -> None:
    if unit.stage != "fragment" or EXTENSION not in unit.extensions:
        return
    statements = _fill_outputs(unit) + _fill_last_colours(unit)
    mains = [each for each in unit.declarations if each.names == ["main"] and each.tokens[-1].word == "}"]
    if statements and not mains:
        raise UnsupportedError(f"{EXTENSION} is supported only in the file that has main", unit.source.file)
    for main in mains:
        next(token for token in main.tokens if token.word == "{").text += " ".join(statements)
