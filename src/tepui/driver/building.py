"""From a module to machine code."""

from __future__ import annotations

import gc
import os
import time
import warnings
from collections.abc import Callable

from tepui.backend.mir import Program
from tepui.compiler import CollectorPaused, Compiler
from tepui.driver.modules import Module
from tepui.driver.settings import Settings, pass_options, target_options
from tepui.errors import UnsupportedError, blaming
from tepui.ir import nodes, spread
from tepui.ir.interface import FIRST_BUILT_IN, VERTEX, Interface
from tepui.opt import manager
from tepui.opt.pipeline import optimise
from tepui.opt.profile import Profile
from tepui.opt.settle import freeze
from tepui.printable import one_line
from tepui.targets.base import Binary, Options
from tepui.targets.features import MATRICES
from tepui.targets.registry import description_of

# Processor time, which other work on the machine hardly changes. Windows counts it too coarsely.
_CLOCK = time.perf_counter if os.name == "nt" else time.thread_time


def read_module(module: Module, compiler: Compiler, settings: Settings) -> nodes.Shader:
    if isinstance(module.code, bytes):
        return compiler.read(module.code, module.entry or "", settings.spec, module.stage or "")
    from tepui.ir_text import read_ir

    def profile_of(interface: Interface) -> Profile:
        compiler.check_stage(interface.stage)
        return compiler.target.profile(interface, compiler.options)

    shader = read_ir(module.code, profile_of)
    if compiler.spread == spread.REFUSED and spread.has_products(shader):
        raise UnsupportedError(spread.NO_MATRICES_HERE)
    if shader.interface.spec_constants and not compiler.keeps_spec:
        freeze(shader)
    return shader


def compiler_for(
    target: str, options: Options, passes: manager.Options, freeze_spec: bool = True
) -> Compiler:
    """A target that only runs gets its compiler's output, with the specialization constants' defaults."""
    chip = description_of(target)
    compiler = Compiler(chip.compiled_by, options, passes)
    compiler.drop_in = compiler.drop_in and not chip.interprets
    compiler.spread = compiler.spread if MATRICES <= chip.features else spread.REFUSED
    compiler.check_stage = chip.check_stage if chip.interprets else compiler.check_stage
    compiler.keeps_spec = chip.portable and not freeze_spec
    return compiler


def configured_compiler(target: str, settings: Settings) -> Compiler:
    options = target_options(settings, description_of(target).compiled_by)
    return compiler_for(target, options, pass_options(settings), settings.freeze_spec)


def build(
    module: Module,
    target: str,
    settings: Settings,
    observe: Callable[[str, Program], None] | None = None,
    keep_calls: bool = False,
    before_selection: Callable[[nodes.Shader], None] | None = None,
) -> Binary:
    compiler = configured_compiler(target, settings)
    compiler.options.observe_machine, compiler.keeps_calls = observe, keep_calls
    compiler.before_selection = before_selection
    with blaming(module.file):
        if description_of(target).portable and isinstance(module.code, bytes) and not module.entry:
            from tepui.targets.spirv.entry_points import entry_points_to_keep

            entries = entry_points_to_keep(module.code, module.stage or "")
            if len(entries) > 1:
                parts = [module._replace(entry=entry.name, stage=entry.stage) for entry in entries]
                return _build_together(parts, compiler, settings)
        shader = read_module(module, compiler, settings)
        if module.partner:
            from tepui.opt.link import link_stages

            partner = read_module(module.partner, compiler, settings)
            _mention_unwritten(*((shader, partner) if module.stage == VERTEX else (partner, shader)), module)
            link_stages(*((shader, partner) if module.stage == VERTEX else (partner, shader)))
        return compiler.compile(shader)


def _mention_unwritten(vertex: nodes.Shader, fragment: nodes.Shader, module: Module) -> None:
    """Two files that do not belong together would otherwise look like a cheap pair."""
    written = {each.location for each in vertex.interface.outputs}
    for each in fragment.interface.inputs if module.partner and module.partner.file != module.file else ():
        if each.location < FIRST_BUILT_IN and each.location not in written:
            what = f"the fragment shader's input `{each.name}` at location {each.location}"
            warnings.warn(f"{one_line(module.file)}: no vertex output feeds {what}, so it is 0", stacklevel=1)


def _build_together(parts: list[Module], compiler: Compiler, settings: Settings) -> Binary:
    """One SPIR-V module of several entry points. Its IR and interface are those of `main`, or the first."""
    from tepui.analysis.types import infer_types
    from tepui.targets.spirv.writer import write_entry_points

    shaders = [read_module(part, compiler, settings) for part in parts]
    for shader in shaders:
        optimise(shader, compiler.target.profile(shader.interface, compiler.options), compiler.passes)
    code = write_entry_points(shaders, [infer_types(shader) for shader in shaders])
    main = next((shader for shader in shaders if shader.interface.entry == "main"), shaders[0])
    return Binary(compiler.target.name, compiler.options, main, code)


def timed_build(
    module: Module, target: str, settings: Settings, collect: bool = False
) -> tuple[Binary, float]:
    """The binary, and the milliseconds that it took. The cycle collector waits until it is there.

    A compile frees nearly all its garbage itself. `collect` also times the collector's search for the rest.
    """
    with CollectorPaused():
        start = _CLOCK()
        binary = build(module, target, settings)
        if collect:
            gc.collect(0)
        return binary, round(1000 * (_CLOCK() - start), 3)
