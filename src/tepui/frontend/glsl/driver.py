"""Tells GLSL for Vulkan from GLSL for OpenGL, and compiles the former."""

from __future__ import annotations

from collections.abc import Sequence

from tepui.frontend.glsl import glslang
from tepui.frontend.shader import Shader, Source, SourceOptions
from tepui.frontend.workspace import Workspace


def compile_glsl(source: Source, options: SourceOptions) -> Shader:
    return compile_vulkan([source], options)


def compile_vulkan(units: Sequence[Source], options: SourceOptions) -> Shader:
    """Compile and link the units of one stage."""
    file, stage = units[0].file, units[0].stage
    prepared = []
    for unit in units:
        unit = unit._replace(text=glslang.without_comments(unit.text))
        version = glslang.version_of(unit.text) or glslang.Version(450)
        prepared.append(unit._replace(text=glslang.numbered(unit, version)))
    with Workspace(file, options) as workspace:
        module = glslang.link(workspace, prepared, *workspace.define_flags)[stage]
    return Shader(bytes(module), file, stage, options.entry)
