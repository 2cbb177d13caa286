"""The backends that a script can run on."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from tepui.errors import UsageError
from tepui.frontend.shader import Shader
from tepui.frontend.spirv import read_spirv
from tepui.ir import nodes
from tepui.opt.pipeline import optimise
from tepui.script.program import Backend, Stage
from tepui.sim.executable import Executable
from tepui.sim.load import DEFAULT_SUBGROUP_SIZE, load
from tepui.targets.base import Options, Target
from tepui.targets.registry import find_target, target_names


def runnable_targets() -> list[str]:
    return ["ir", *target_names(), "vulkan"]


@dataclass
class TargetBackend:
    """Compiles for one of `runnable_targets`. `ir` interprets the shader as read, before any pass."""

    target: str
    options: Options = field(default_factory=Options)
    spec: Mapping[int, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.target not in runnable_targets():
            raise UsageError(f"unknown target {self.target!r}: choose from {', '.join(runnable_targets())}")
        if self.target != "ir":
            self._compiler().check_options(self.options)

    def _compiler(self) -> Target:
        return find_target("spirv" if self.target == "vulkan" else self.target)

    def __call__(self, shaders: Sequence[Shader]) -> list[Stage]:
        stages = []
        for shader in shaders:
            if self.target == "ir":
                size = self.options.wave or DEFAULT_SUBGROUP_SIZE
                code = _read(shader, self.spec, size)
                stages.append(Stage(load("ir", code, size), code.interface))
            else:
                code = _read(shader, self.spec, 0)
                target = self._compiler()
                optimise(code, target.profile(code.interface, self.options))
                binary = target.generate(code, self.options)
                stages.append(Stage(load(self.target, binary), binary.interface))
        return stages


def each_stage(make: Callable[[Shader], Executable]) -> Backend:
    """A backend that leaves each stage to `make`, which may use another compiler."""
    return lambda shaders: [Stage(make(shader), _read(shader, {}, 0).interface) for shader in shaders]


def _read(shader: Shader, spec: Mapping[int, str], subgroup_size: int) -> nodes.Shader:
    return read_spirv(
        shader.spirv, shader.entry or "", spec, stage=shader.stage or "", subgroup_size=subgroup_size
    )
