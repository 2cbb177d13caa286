"""A script's shaders, compiled and ready to run."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from tepui.frontend.shader import Shader
from tepui.ir.interface import Interface
from tepui.script.bindings import Bindings, Objects
from tepui.sim.executable import Executable


class Stage(NamedTuple):
    executable: Executable
    interface: Interface


# Compiles a compute shader, or a vertex shader with perhaps a fragment shader, which it may link.
Backend = Callable[[Sequence[Shader]], Sequence[Stage]]


class Program:
    def __init__(self, shaders: Sequence[Shader], backend: Backend, objects: Objects) -> None:
        self.shaders = shaders
        self.stages = backend(shaders)
        interfaces = [stage.interface for stage in self.stages]
        self.bindings = Bindings(objects, list(zip(shaders, interfaces, strict=True)))
