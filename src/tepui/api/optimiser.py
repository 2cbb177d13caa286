"""Running passes on their own, and proving rules."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Unpack

from tepui import files
from tepui.analysis.types import infer_types
from tepui.api.sources import Source, modules_from, only, settings_for
from tepui.driver.building import configured_compiler, read_module
from tepui.driver.modules import Module
from tepui.driver.settings import (
    CompileOptions,
    Settings,
    check_target,
    pass_options,
)
from tepui.errors import blaming
from tepui.frontend.spirv import read_spirv
from tepui.ir import nodes
from tepui.ir.builder import Builder
from tepui.ir.text import format_shader
from tepui.ir_text import parse_ir
from tepui.opt import manager, pipeline
from tepui.opt.profile import Profile
from tepui.targets.spirv.chips import INTERPRETER

if TYPE_CHECKING:
    from tepui.verify.prove.proof import Proof


def optimise(
    source: Source,
    target: str | None = None,
    *,
    passes: Sequence[str] | None = None,
    check: bool = False,
    **options: Unpack[CompileOptions],
) -> str:
    """The IR text of a shader after the named passes, or after the whole pipeline.

    With `check`, the shader is run after each pass, and one that changes a result raises a TepuiError
    that names it. Inexact rewrites are then left out.
    """
    settings = settings_for(source, options)
    return optimise_module(only(modules_from(source, settings)), target, passes, check, settings)[0]


def optimise_module(
    module: Module, target: str | None, passes: Sequence[str] | None, check: bool, settings: Settings
) -> tuple[str, str]:
    """The IR text, and what the check showed."""
    options = pass_options(settings)
    options.validate = True
    with blaming(module.file):
        shader, profile = _read(module, target, settings)
        verdict = _run(shader, profile, options, passes, check)
    return format_shader(shader, infer_types(shader).is_float), verdict


def _read(module: Module, target: str | None, settings: Settings) -> tuple[nodes.Shader, Profile]:
    if target:
        check_target(target, settings)
        compiler = configured_compiler(target, settings)
        shader = read_module(module, compiler, settings)
        compiler.tune(shader)
        return shader, compiler.target.profile(shader.interface, compiler.options)
    if isinstance(module.code, str):
        return parse_ir(module.code), Profile()
    shader = read_spirv(
        module.code,
        module.entry or "",
        settings.spec,
        stage=module.stage or "",
        prepare=_set_float_mode,
        check_stage=INTERPRETER.check_stage,
    )
    return shader, Profile()


def _set_float_mode(builder: Builder) -> None:
    builder.shader.flushed = Profile().float_mode(builder.shader.interface)


def _run(
    shader: nodes.Shader,
    profile: Profile,
    options: manager.Options,
    passes: Sequence[str] | None,
    check: bool,
) -> str:
    checker = None
    if check:
        from tepui.verify.checker import Checker

        checker = Checker(profile.subgroup_size)
        options.inexact, options.observer = False, checker.observe
    if passes is None:
        pipeline.optimise(shader, profile, options)
    else:
        pipeline.run_passes(shader, profile, options, [passes] if isinstance(passes, str) else list(passes))
    return "" if checker is None else f"{checker.verdict().status}: {checker.verdict().why}"


def prove(rules: files.AnyPath | None = None, *, jobs: int | None = None, effort: float = 1.0) -> list[Proof]:
    """What can be shown of each rule in a file's `RULES`, or of each built-in one."""
    from tepui.verify.prove.suite import built_in_rules, prove_all, rules_in

    return list(prove_all(built_in_rules() if rules is None else rules_in(os.fspath(rules)), jobs, effort))
