"""From a file of any kind to machine code and its stats record."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

from tepui import files
from tepui.backend.mir import Program
from tepui.compiler import CollectorPaused, Compiler
from tepui.errors import TepuiError
from tepui.frontend.shader import OpenGLLinkage, Shader, SourceOptions, clean_text, stage_named
from tepui.frontend.source import SOURCE_SUFFIXES, shader_from_text
from tepui.ir import nodes
from tepui.ir.interface import FRAGMENT, VERTEX
from tepui.opt import manager
from tepui.opt.pipeline import find_pass
from tepui.report.records import FORMAT, Record
from tepui.targets.base import Binary, Options
from tepui.targets.registry import find_target

SUFFIXES = (*SOURCE_SUFFIXES, ".shader_test")  # of the files in a folder that are compiled
# Processor time, which other work on the machine hardly changes. Windows counts it too coarsely.
_CLOCK = time.perf_counter if os.name == "nt" else time.thread_time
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
    partner: Module | None = None  # the other stage of a vertex and fragment pair, to link with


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
        return _script_stages(text, file, options)
    language = suffix[1:] if suffix in (".hlsl", ".slang") else settings.language
    return [_module(shader_from_text(text, options, file=file, language=language), text)]


def _module(shader: Shader, text: str) -> Module:
    return Module(shader.file, shader.spirv, shader.stage, shader.entry, text, shader.opengl)


def _script_stages(text: str, file: str, options: SourceOptions) -> list[Module]:
    from tepui.script.reader import parse_script
    from tepui.script.shaders import script_shaders

    wanted = options.stage and stage_named(options.stage, file)
    shaders = script_shaders(parse_script(text, file), options)
    stages = {stage: _module(shader, text) for stage, shader in shaders.items()}
    if VERTEX in stages and FRAGMENT in stages:
        vertex, fragment = stages[VERTEX], stages[FRAGMENT]
        stages |= {VERTEX: vertex._replace(partner=fragment), FRAGMENT: fragment._replace(partner=vertex)}
    if modules := [module for stage, module in stages.items() if wanted in (None, stage)]:
        return modules
    raise TepuiError(f"the file has no {wanted + ' ' if wanted else ''}shader", file)


def target_options(settings: Settings) -> Options:
    return Options(0 if settings.wave == 32 else settings.wave, settings.mediump, settings.push_uniforms)


def pass_options(settings: Settings) -> manager.Options:
    options = manager.Options()
    for path in settings.plugins:
        from tepui.opt.extension import load_extension

        load_extension(path, options)
    options.disabled = [find_pass(name, options).name for name in settings.disabled]
    return options


def check_target(name: str, settings: Settings) -> None:
    """Raise UsageError before any work is done, if the target is unknown or cannot honour the settings."""
    find_target(name).check_options(target_options(settings))
    pass_options(settings)


def _read(module: Module, compiler: Compiler, settings: Settings) -> nodes.Shader:
    if isinstance(module.code, bytes):
        return compiler.read(module.code, module.entry or "", settings.spec, module.stage or "")
    from tepui.ir.parser import parse_shader

    shader = parse_shader(module.code, module.file)
    shader.flushed = compiler.target.profile(shader.interface, compiler.options).float_mode(shader.interface)
    return shader


def build(
    module: Module, target: str, settings: Settings, observe: Callable[[str, Program], None] | None = None
) -> Binary:
    compiler = Compiler(target, target_options(settings), pass_options(settings))
    compiler.options.observe_machine = observe
    try:
        shader = _read(module, compiler, settings)
        if module.partner:
            from tepui.opt.link import link_stages

            partner = _read(module.partner, compiler, settings)
            link_stages(*((shader, partner) if module.stage == VERTEX else (partner, shader)))
        return compiler.compile(shader)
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


def assumptions(module: Module, binary: Binary) -> str:
    partner = f"linked to its {module.partner.stage} shader" if module.partner else "compiled with no partner"
    graphics = f", {partner}" if binary.interface.stage in (VERTEX, FRAGMENT) else ""
    return f"Assumes: {find_target(binary.target).assumptions(binary.options).rstrip('.')}{graphics}."


def timed_build(module: Module, target: str, settings: Settings) -> tuple[Binary, float]:
    """The binary, and the milliseconds that it took. The cycle collector waits until it is there."""
    with CollectorPaused():
        start = _CLOCK()
        binary = build(module, target, settings)
        return binary, round(1000 * (_CLOCK() - start), 3)


def measure(module: Module, target: str, settings: Settings, repeat: int) -> Record:
    binary, best = timed_build(module, target, settings)
    for _ in range(repeat - 1):
        best = min(best, timed_build(module, target, settings)[1])
    return record_of(module, binary) | {"compile_ms": best}
