"""From a target's name and what was compiled for it, to something that runs."""

from __future__ import annotations

from importlib import import_module
from typing import Final

from tepui.errors import UsageError
from tepui.ir.nodes import Shader
from tepui.sim.executable import Executable
from tepui.sim.interp import Interpreter
from tepui.targets.base import Binary

DEFAULT_SUBGROUP_SIZE: Final = 32
# By the start of a target's name. Each module has `load(binary) -> Executable`.
_SIMULATORS: Final = {"gfx": "tepui.sim.amd", "mali-": "tepui.sim.mali", "vulkan": "tepui.sim.vulkan"}


def load(target: str, program: Binary | Shader, subgroup_size: int = DEFAULT_SUBGROUP_SIZE) -> Executable:
    """IR runs in the interpreter, at `subgroup_size`; a binary runs on its target's simulator or driver."""
    if isinstance(program, Shader):
        return Interpreter(program, subgroup_size)
    if target in ("ir", "spirv"):
        return Interpreter(program.shader, subgroup_size)
    for prefix, module in _SIMULATORS.items():
        if target.startswith(prefix):
            executable: Executable = import_module(module).load(program)
            return executable
    raise UsageError(f"nothing can run code for the target {target!r}")
