"""HLSL and Slang, through their own compilers."""

from __future__ import annotations

import os
import re
import shutil
from typing import Final

from tepui.errors import TepuiError
from tepui.frontend.bindings import separate_registers
from tepui.frontend.glsl.glslang import TARGET_ENVIRONMENT, find_glslang, without_comments
from tepui.frontend.shader import SUFFIXES, Shader, Source, SourceOptions
from tepui.frontend.workspace import Workspace, find_tool

_PROFILES: Final = {"vertex": "vs_6_6", "fragment": "ps_6_6", "compute": "cs_6_6"}
_OUTPUT: Final = "out.spv"
_VULKAN_BINDING: Final = re.compile(r"\bvk(::|_)binding\b|\blayout\s*\([^()]{0,200}\bbinding\b")


def compile_hlsl(source: Source, options: SourceOptions) -> Shader:
    """Use DXC, or glslang's older HLSL mode where there is no DXC."""
    entry = options.entry or "main"
    if dxc := shutil.which("dxc"):
        command = [os.path.abspath(dxc), "-spirv", "-T", _PROFILES[source.stage], "-E", entry]
        command += [f"-fspv-target-env={TARGET_ENVIRONMENT}", "-fspv-debug=line", "-Fo", _OUTPUT]
    else:
        command = [find_glslang(source.file), "-D", "-S", SUFFIXES[source.stage], "-e", entry, "-g"]
        command += ["--target-env", TARGET_ENVIRONMENT, "--auto-map-bindings", "-o", _OUTPUT]
    with Workspace(source.file, options) as workspace:
        name = workspace.add(source.text, source.file, "hlsl")
        if "Entry point not found" in workspace.run(*command, *workspace.define_flags, name):
            raise TepuiError(f"there is no function named {entry}: name one with --entry", source.file)
        return Shader(_output(workspace), source.file, source.stage, entry)


def compile_slang(source: Source, options: SourceOptions) -> Shader:
    """With no entry point or stage given, Slang compiles every function marked `[shader(...)]`."""
    slangc = find_tool(["slangc"], "install Slang, which the Vulkan SDK includes", source.file)
    with Workspace(source.file, options) as workspace:
        command = [slangc, workspace.add(source.text, source.file, "slang"), *workspace.define_flags]
        command += [f"-I{os.path.abspath(folder)}" for folder in workspace.search_path(source.file)]
        if options.entry or "[shader(" not in source.text:
            command += ["-entry", options.entry or "main"]
            command += ["-stage", source.stage] if source.stage else []
        workspace.run(*command, "-target", "spirv", "-fvk-use-entrypoint-name", "-g1", "-O0", "-o", _OUTPUT)
        return Shader(_output(workspace), source.file, source.stage or None, options.entry)


def _output(workspace: Workspace) -> bytes:
    """Source that gives Vulkan's bindings itself may share one on purpose."""
    module = workspace.module(_OUTPUT)
    if not any(_VULKAN_BINDING.search(without_comments(text)) for text in workspace.texts):
        separate_registers(module)
    return bytes(module)
