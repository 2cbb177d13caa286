"""Checking that a shader is compiled correctly, and shrinking a test that shows it is not."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable
from typing import Unpack

from tepui import files
from tepui.api.sources import Source, name_and_contents, only, settings_for
from tepui.driver.entries import Failure, lacked_by, leave_out, load_entries
from tepui.driver.file_kinds import SCRIPTS, suffix_of
from tepui.driver.modules import Module, load_modules
from tepui.driver.settings import CompileOptions, Settings, pass_options, target_options
from tepui.errors import TepuiError, UsageError, blaming
from tepui.frontend.shader import Shader
from tepui.script.reader import read_script
from tepui.script.sections import split_sections
from tepui.script.shaders import script_shaders
from tepui.sim.checks import Checks
from tepui.targets.registry import description_of
from tepui.targets.spirv.chips import INTERPRETER
from tepui.verify import check as engine
from tepui.verify.bindings import check_bindings
from tepui.verify.checker import Verdict
from tepui.verify.recording import record
from tepui.verify.reduce import Reducer
from tepui.verify.trials import Trial


def _pipeline(target: str, settings: Settings) -> engine.Pipeline:
    options = target_options(settings, description_of(target).compiled_by)
    return engine.Pipeline(target, options, pass_options(settings), settings.spec, settings.freeze_spec)


def pipeline_to_check(target: str, settings: Settings) -> engine.Pipeline:
    if description_of(target).on_driver:
        raise UsageError("a driver's floats cannot be checked bit for bit: use -t spirv")
    return _pipeline(target, settings)


def check(
    source: Source,
    target: str,
    *,
    inputs: files.AnyPath | None = None,
    seed: int = 0,
    effort: float = 1.0,
    allow_races: bool = False,
    allow_undefined: bool = False,
    find_nans: bool = False,
    mediump_error: float | None = None,
    **options: Unpack[CompileOptions],
) -> dict[str, Verdict]:
    """Run each stage of a shader after every pass and as machine code, and give a verdict for each.

    The keys are the stages. Where one has several entry points, they are such as `"compute blur"`.
    `inputs` is a `.shader_test` whose commands supply inputs; a `.shader_test` given as `source` supplies
    its own. More are generated until they are conclusive, for as long as `effort` allows. The
    shader's own bugs, which are as in `dispatch`, give a FAIL.
    """
    settings = settings_for(source, options)
    pipeline_to_check(target, settings)
    file, contents = name_and_contents(source)
    checks = Checks(allow_races, allow_undefined, find_nans, mediump_error)
    return check_entries(
        load_entries(file, settings, contents), target, settings, inputs, seed, effort, checks
    )


def check_entries(
    entries: list[Module | Failure],
    target: str,
    settings: Settings,
    inputs: files.AnyPath | None,
    seed: int,
    effort: float,
    checks: Checks,
    in_folder: bool = False,
) -> dict[str, Verdict]:
    """What the target lacks is refused only if it is all that a named file has."""
    pipeline = pipeline_to_check(target, settings)
    modules = []
    for entry in entries:
        if isinstance(entry, Failure):
            raise entry.error
        modules.append(entry)
    lacks = [lacked_by(target, module, module.file, settings) for module in modules]
    if in_folder or not all(lacks):
        for module, why in zip(modules, lacks, strict=True):
            if why:
                leave_out(f"{module.file} ({module.entry})" if module.entry else module.file, why)
        modules = [module for module, why in zip(modules, lacks, strict=True) if not why]
    stages = Counter(module.stage for module in modules)
    if inputs is not None and len(stages) < len(modules):
        raise UsageError("a stage has several entry points: choose the one for these inputs with --entry")
    given = _given_trials(modules, inputs, settings) if modules else {}
    verdicts = {}
    for module in modules:
        with blaming(module.file):
            shader = pipeline.read(module.code, module.entry, module.stage)
            check_bindings(shader)
        stage = shader.interface.stage
        name = stage if stages[module.stage] == 1 else f"{stage} {module.entry}"
        verdicts[name] = engine.check(pipeline, shader, given.get(stage, []), seed, effort, checks)
    return verdicts


def _given_trials(
    modules: list[Module], inputs: files.AnyPath | None, settings: Settings
) -> dict[str, list[Trial]]:
    file = modules[0].file
    if inputs is None and suffix_of(file) not in SCRIPTS:
        return {}
    script = read_script(file if inputs is None else inputs)
    if not script.commands and inputs is None:
        return {}
    shaders = script_shaders(script, settings.source, complete=True)
    for module in modules if inputs is not None else ():
        if isinstance(module.code, str):
            raise TepuiError("inputs can be given for source and SPIR-V, but not for IR text", module.file)
        stage = (
            module.stage or engine.Pipeline(INTERPRETER.name).read(module.code, module.entry).interface.stage
        )
        shaders[stage] = Shader(module.code, module.file, stage, module.entry, module.opengl)
    return record(script, shaders, settings.spec)


def reduce(
    path: files.AnyPath,
    target: str,
    *,
    progress: Callable[[str], object] | None = None,
    **options: Unpack[CompileOptions],
) -> str:
    """The text of a small `.shader_test` that `target` gets wrong in the same way as this one.

    `path` may also be GLSL, which gets generated inputs. `progress` is called with each smaller text.
    """
    settings, file = settings_for(path, options), os.fspath(path)
    reducer = Reducer(_pipeline(target, settings), file, settings.source)
    return reducer.reduce(_as_script(file, settings), progress)


def _as_script(file: str, settings: Settings) -> str:
    text = files.read_text(file)
    if split_sections(text):
        return text
    module = only(load_modules(file, settings))
    if "GLSL" not in module.front_end or "Shadertoy" in module.front_end:
        problem = "only GLSL with a `main` and .shader_test files can be reduced"
        raise TepuiError(f"{problem}; spirv-cross makes GLSL of SPIR-V", file)
    dialect = "[require]\nGLSL >= 1.10\n" if module.opengl else ""
    return f"{dialect}[{module.stage} shader]\n{text}"
