"""From files of any kind to modules: one stage each, as SPIR-V or IR text."""

from __future__ import annotations

import os
from typing import NamedTuple

from tepui import files
from tepui.driver.settings import Settings
from tepui.errors import TepuiError
from tepui.frontend.shader import OpenGLLinkage, Shader, SourceOptions, clean_text, stage_named
from tepui.frontend.source import shader_from_text
from tepui.ir.interface import FRAGMENT, PRIMITIVE_STAGES, VERTEX

_SPIRV_MAGIC = (b"\x03\x02\x23\x07", b"\x07\x23\x02\x03")


class Module(NamedTuple):
    """One stage, as SPIR-V or as IR text. `text` is the source that it was made from, if any."""

    file: str
    code: bytes | str
    stage: str | None = None
    entry: str | None = None
    text: str = ""
    opengl: OpenGLLinkage | None = None
    partner: Module | None = None  # the other stage of a vertex and fragment pair, to link with
    front_end: str = ""  # the tool and dialect that read the source
    headers: tuple[str, ...] = ()  # the files that the source included


def load_modules(file: str, settings: Settings, contents: bytes | None = None) -> list[Module]:
    """Every stage in a file, or only the one that the settings name."""
    data = files.read_bytes(file) if contents is None else files.within_limit(contents, file)
    options, suffix = settings.source, os.path.splitext(file)[1].lower()
    if suffix == ".spv" or data.startswith(_SPIRV_MAGIC):
        return [Module(file, data, options.stage and stage_named(options.stage, file), options.entry)]

    from tepui.ir.parser import is_ir_text

    text = clean_text(data.decode(errors="replace"), file)
    if suffix == ".tir" or is_ir_text(data):
        return [Module(file, text)]
    if suffix == ".amber":
        raise TepuiError("AmberScript can only be run: use `tepui run`, or give the shader's own file", file)
    if suffix == ".shader_test":
        return _script_stages(text, file, options)
    with files.recording() as ledger:
        shader = shader_from_text(text, options, file=file, language=settings.language)
    return [module_of(shader, text)._replace(headers=tuple(ledger.read))]


def module_of(shader: Shader, text: str) -> Module:
    return Module(
        shader.file, shader.spirv, shader.stage, shader.entry, text, shader.opengl, front_end=shader.front_end
    )


def _script_stages(text: str, file: str, options: SourceOptions) -> list[Module]:
    from tepui.script.reader import parse_script
    from tepui.script.shaders import script_shaders

    wanted = options.stage and stage_named(options.stage, file)
    shaders = script_shaders(parse_script(text, file), options)
    stages = {stage: module_of(shader, text) for stage, shader in shaders.items()}
    if VERTEX in stages and FRAGMENT in stages and stages.keys().isdisjoint(PRIMITIVE_STAGES):
        vertex, fragment = stages[VERTEX], stages[FRAGMENT]
        stages |= {VERTEX: vertex._replace(partner=fragment), FRAGMENT: fragment._replace(partner=vertex)}
    if modules := [module for stage, module in stages.items() if wanted in (None, stage)]:
        return modules
    raise TepuiError(f"the file has no {wanted + ' ' if wanted else ''}shader", file)
