"""Tells GLSL for Vulkan from GLSL for OpenGL, and compiles either."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Final

from tepui.errors import LimitError, TepuiError
from tepui.frontend.bindings import kinds_collide
from tepui.frontend.glsl import glslang
from tepui.frontend.shader import Shader, Source, SourceOptions
from tepui.frontend.words import Module
from tepui.frontend.workspace import MissingToolError, Workspace

_VULKAN_ONLY: Final = re.compile(
    r"\blayout\s*\([^()]{0,200}\b(set\s*=|push_constant|constant_id|local_size_._id|input_attachment_index)"
    r"|\bgl_(Vertex|Instance)Index\b|\buniform\s+(sampler|[iu]?texture\w+)\s"
)
_BINDLESS: Final = "GL_EXT_nonuniform_qualifier"  # such shaders give one binding several kinds on purpose


def compile_glsl(source: Source, options: SourceOptions) -> Shader:
    """A shader that could be for either API is tried as Vulkan's, whose GLSL is the stricter."""
    text = glslang.without_comments(source.text)
    if _VULKAN_ONLY.search(text):
        return compile_vulkan([source], options)
    version = glslang.version_of(text)
    if version and version.number >= (310 if version.es else 330) and version.profile != "compatibility":
        try:
            shader = compile_vulkan([source], options)
            if _BINDLESS in text or not kinds_collide(Module(shader.spirv)):
                return shader
        except (LimitError, MissingToolError):
            raise
        except TepuiError:
            pass
    from tepui.frontend.opengl import compile_opengl

    is_es = re.search(r"\bprecision\s", text)
    default = 430 if source.stage == "compute" else 100 if is_es else 110
    return compile_opengl([source], options, glslang.Version(default))[source.stage]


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
