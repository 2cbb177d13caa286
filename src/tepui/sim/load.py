"""From a target's name and what was compiled for it, to something that runs."""

from __future__ import annotations

from dataclasses import dataclass
from importlib import import_module
from typing import Final

from tepui.errors import UsageError
from tepui.ir.nodes import FILE_SHIFT, Shader
from tepui.sim.executable import Executable, Monitor, OutOfRange, TraceStep
from tepui.sim.interp import Interpreter
from tepui.sim.resources import Resources
from tepui.sim.work import Outputs, Work, Wrapper, launch
from tepui.targets.base import Binary
from tepui.targets.registry import description_of, find_target

DEFAULT_SUBGROUP_SIZE: Final = 32


def load(target: str, program: Binary | Shader, subgroup_size: int = DEFAULT_SUBGROUP_SIZE) -> Executable:
    """IR runs in the interpreter, at `subgroup_size`; a binary runs on its target's simulator or driver."""
    shader = program if isinstance(program, Shader) else program.shader
    chip = description_of(target)
    if isinstance(program, Shader) or not (chip.simulator or chip.is_machine):
        return _NamingFiles(Interpreter(shader, subgroup_size), shader.files)
    if not chip.simulator:
        raise UsageError(f"nothing can run code for the target {target!r}")
    return _NamingFiles(import_module(chip.simulator).load(program), shader.files)


def driver_subgroup_size(target: str) -> int:
    return int(import_module(description_of(target).simulator).subgroup_size())


def subgroup_size_of(target: str, binary: Binary) -> int:
    """That at which `load` runs it."""
    chip = description_of(target)
    if chip.on_driver:
        return driver_subgroup_size(target)
    profile = find_target(chip.compiled_by).profile(binary.interface, binary.options)
    return (chip.is_machine and profile.subgroup_size) or DEFAULT_SUBGROUP_SIZE


@dataclass
class _NamingFiles(Wrapper):
    """Adds the names of a shader's source files to what its runs tell a monitor."""

    executable: Executable
    files: list[str]

    def _run(self, resources: Resources, work: Work, monitor: Monitor) -> Outputs | None:
        steps, strays = len(monitor.trace), len(monitor.out_of_range)
        try:
            return launch(self.executable, resources, work, monitor)
        finally:
            names = dict(enumerate(self.files))
            events: list[TraceStep | OutOfRange] = [*monitor.trace[steps:], *monitor.out_of_range[strays:]]
            for event in events:
                event.file = names.get(event.line >> FILE_SHIFT, "")
