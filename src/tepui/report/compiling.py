"""From a file of any kind to machine code and its stats record."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

from tepui import files
from tepui.backend.mir import Program
from tepui.errors import TepuiError
from tepui.frontend.shader import OpenGLLinkage, Shader, SourceOptions, clean_text, stage_named
from tepui.frontend.source import SOURCE_SUFFIXES, shader_from_text
from tepui.report.records import FORMAT, Record
from tepui.targets.base import Binary, Options
from tepui.targets.registry import find_target

SUFFIXES = (*SOURCE_SUFFIXES, ".shader_test")  # of the files in a folder that are compiled
_SPIRV_MAGIC = (b"\x03\x02\x23\x07", b"\x07\x23\x02\x03")


class Settings(NamedTuple):
    source: SourceOptions
    language: str  # of text whose name doesn't say
    spec: Mapping[int, str]
    wave: int
    mediump: bool
    push_uniforms: bool
    disabled: tuple[str, ...]
    plugins: tuple[str, ...]


class Module(NamedTuple):
    """One stage, as SPIR-V or as IR text. `text` is the source that it was made from, if any."""

    file: str
    code: bytes | str
    stage: str | None = None
    entry: str | None = None
    text: str = ""
    opengl: OpenGLLinkage | None = None


def load_modules(file: str, settings: Settings, contents: bytes | None = None) -> list[Module]:
    """Every stage in a file, or only the one that the settings name."""
    data = files.read_bytes(file) if contents is None else contents
    options, suffix = settings.source, os.path.splitext(file)[1].lower()
    if suffix == ".spv" or data.startswith(_SPIRV_MAGIC):
        return [Module(file, data, options.stage and stage_named(options.stage, file), options.entry)]

    from tepui.ir.parser import is_ir_text

    text = clean_text(data.decode(errors="replace"), file)
    if is_ir_text(data):
        return [Module(file, text)]
    if suffix == ".shader_test":
        shaders = _script_stages(text, file, options)
    else:
        language = suffix[1:] if suffix in (".hlsl", ".slang") else settings.language
        shaders = [shader_from_text(text, options, file=file, language=language)]
    return [Module(file, each.spirv, each.stage, each.entry, text, each.opengl) for each in shaders]


def _script_stages(text: str, file: str, options: SourceOptions) -> list[Shader]:
    from tepui.script.reader import parse_script
    from tepui.script.shaders import script_shaders

    wanted = options.stage and stage_named(options.stage, file)
    stages = script_shaders(parse_script(text, file), options)
    if shaders := [shader for stage, shader in stages.items() if wanted in (None, stage)]:
        return shaders
    raise TepuiError(f"the file has no {wanted + ' ' if wanted else ''}shader", file)


def target_options(settings: Settings) -> Options:
    return Options(0 if settings.wave == 32 else settings.wave, settings.mediump, settings.push_uniforms)


def check_target(name: str, settings: Settings) -> None:
    """Raise UsageError before any work is done, if the target is unknown or cannot honour the settings."""
    find_target(name).check_options(target_options(settings))


def build(
    module: Module, target: str, settings: Settings, observe: Callable[[str, Program], None] | None = None
) -> Binary:
    from tepui.frontend.spirv import read_spirv
    from tepui.ir.parser import parse_shader
    from tepui.opt import manager
    from tepui.opt.pipeline import optimise

    options, passes = target_options(settings), manager.Options()
    options.observe_machine = observe
    passes.disabled = list(settings.disabled)
    machine = find_target(target)
    try:
        if isinstance(module.code, str):
            shader = parse_shader(module.code, module.file)
        else:
            shader = read_spirv(module.code, module.entry or "", settings.spec, stage=module.stage or "")
        optimise(shader, machine.profile(shader.interface, options), passes)
        return machine.generate(shader, options)
    except TepuiError as error:
        error.file = error.file or module.file
        raise


def record_of(module: Module, binary: Binary) -> Record:
    identity = {
        "format": FORMAT,
        "file": module.file,
        "stage": binary.interface.stage,
        "target": binary.target,
    }
    return identity | find_target(binary.target).statistics(binary)


def timed_build(module: Module, target: str, settings: Settings) -> tuple[Binary, float]:
    """The binary, and the milliseconds that it took."""
    start = time.perf_counter()
    binary = build(module, target, settings)
    return binary, round(1000 * (time.perf_counter() - start), 3)


def measure(module: Module, target: str, settings: Settings, repeat: int) -> Record:
    binary, best = timed_build(module, target, settings)
    for _ in range(repeat - 1):
        best = min(best, timed_build(module, target, settings)[1])
    return record_of(module, binary) | {"compile_ms": best}
