"""The backends that a script can run on."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Final

from tepui.errors import UsageError
from tepui.frontend.shader import Shader
from tepui.frontend.spirv import read_spirv
from tepui.ir import nodes
from tepui.ir.builder import Builder
from tepui.ir.interface import COMPUTE, Interface
from tepui.opt.link import link_stages
from tepui.opt.pipeline import optimise
from tepui.script.program import Backend, Stage
from tepui.sim.executable import Executable
from tepui.sim.load import DEFAULT_SUBGROUP_SIZE, load
from tepui.targets.base import Options, Target
from tepui.targets.registry import find_target, target_names

_FLUSHED_IN_OPENGL: Final = 32  # Its drivers flush denormals of this size, and piglit counts on that.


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
        if self.target == "ir":
            size = self.options.wave or DEFAULT_SUBGROUP_SIZE
            codes = [
                _read(shader, self.spec, size, _FLUSHED_IN_OPENGL if shader.opengl else 0)
                for shader in shaders
            ]
            return [Stage(load("ir", code, size), code.interface) for code in codes]
        target = self._compiler()
        profiles = [target.profile(Interface(shader.stage or COMPUTE), self.options) for shader in shaders]
        codes = [
            _read(shader, self.spec, profile.subgroup_size, profile.flushed)
            for shader, profile in zip(shaders, profiles, strict=True)
        ]
        if len(codes) == 2:
            link_stages(*codes)
        for code in codes:
            optimise(code, target.profile(code.interface, self.options))
        binaries = [target.generate(code, self.options) for code in codes]
        return [Stage(load(self.target, binary), binary.interface) for binary in binaries]


def each_stage(make: Callable[[Shader], Executable]) -> Backend:
    """A backend that leaves each stage to `make`, which may use another compiler."""
    return lambda shaders: [Stage(make(shader), _read(shader, {}, 0, 0).interface) for shader in shaders]


def _read(shader: Shader, spec: Mapping[int, str], subgroup_size: int, flushed: int) -> nodes.Shader:
    def prepare(builder: Builder) -> None:
        builder.shader.flushed |= flushed & ~builder.shader.interface.denormals_kept

    return read_spirv(
        shader.spirv,
        shader.entry or "",
        spec,
        stage=shader.stage or "",
        subgroup_size=subgroup_size,
        prepare=prepare,
    )
