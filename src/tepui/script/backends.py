"""The backends that a script can run on."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial

from tepui.compiler import Compiler
from tepui.driver.building import compiler_for
from tepui.files import read_text
from tepui.frontend.shader import Shader
from tepui.frontend.spirv import read_spirv
from tepui.ir import nodes
from tepui.ir.builder import Builder
from tepui.ir.interface import COMPUTE, Interface
from tepui.ir.state import NEXT_STAGES
from tepui.opt import manager
from tepui.opt.link_pipeline import link_pipeline, share_modes
from tepui.script.device import Device
from tepui.script.program import Backend, Stage
from tepui.sim.checks import Checks, with_checks
from tepui.sim.load import DEFAULT_SUBGROUP_SIZE, load, subgroup_size_of
from tepui.sim.rays.loading import interpreted, load_rays
from tepui.sim.rays.pipeline import RayExecutable, Table
from tepui.sim.source.beside import Looking, beside, read_again
from tepui.sim.source.rays import ExaminedPipeline
from tepui.sim.vulkan import GraphicsStage
from tepui.targets.base import Binary, Options
from tepui.targets.registry import description_of, descriptions


def runnable_targets() -> list[str]:
    return sorted(descriptions(), key=lambda name: not description_of(name).interprets)


@dataclass
class TargetBackend:
    """Compiles for one of `runnable_targets`. `ir` interprets each shader as read, before any pass."""

    target: str
    options: Options = field(default_factory=Options)
    spec: Mapping[int, str] = field(default_factory=dict)
    passes: manager.Options = field(default_factory=manager.Options)
    # For a profiler: it gets each binary, with its calls kept, and says what runs in its place.
    stage_of: Callable[[Shader, Binary], Stage] | None = None
    rays_of: Callable[[Table[tuple[Shader, Binary]]], RayExecutable] | None = None  # likewise
    checks: Checks = field(default_factory=Checks)
    looking: Looking = field(default_factory=Looking)
    # For a debugger: it gets each shader that may be stepped through.
    announce: Callable[[nodes.Shader], None] | None = None

    def __post_init__(self) -> None:
        self.chip = description_of(self.target)
        self._compiler = (
            None if self.chip.interprets else compiler_for(self.target, self.options, self.passes)
        )

    @property
    def device(self) -> Device:
        profile = self._compiler and self._compiler.target.profile(Interface(COMPUTE), self.options)
        size = profile.subgroup_size if profile else 0
        interpreted = self.options.wave or DEFAULT_SUBGROUP_SIZE
        return Device(
            self.chip.features, size or (0 if self.chip.on_driver else interpreted), self.chip.lacks
        )

    def __call__(self, shaders: Sequence[Shader]) -> list[Stage]:
        if self._compiler is None:
            stages = [self._interpreted(shader) for shader in shaders]
            share_modes([each.interface for each in stages])
            return stages
        codes = self._read(shaders)
        binaries = [each.compile(code) for each, code in zip(self._compilers(shaders), codes, strict=True)]
        if self.stage_of:
            return list(map(self.stage_of, shaders, binaries))
        if self.chip.on_driver and codes[0].interface.stage != COMPUTE:
            return [Stage(GraphicsStage(binary), binary.interface) for binary in binaries]
        as_written = cache(partial(self._read, shaders))  # again, as compiling has changed the first copies

        def stage(index: int, binary: Binary) -> Stage:
            compiled = Stage(load(self.target, binary), binary.interface)
            size = subgroup_size_of(self.target, binary)
            checked = self._checked(compiled, lambda: as_written()[index], size)
            return self._watched(checked, shaders[index], lambda: as_written()[index], size)

        return [stage(index, binary) for index, binary in enumerate(binaries)]

    def ray_pipeline(self, table: Table[Shader]) -> RayExecutable:
        compiler = self._compiler
        if compiler and self.rays_of:
            return self.rays_of(table.map(lambda shader: (shader, compiler.compile(self._read([shader])[0]))))
        if compiler is None:
            size = self.options.wave or DEFAULT_SUBGROUP_SIZE
            executable = interpreted(table.map(self._as_read), size)
        else:
            binaries = table.map(lambda shader: compiler.compile(self._read([shader])[0]))
            executable = load_rays(self.target, binaries)
            size = subgroup_size_of(self.target, binaries.stages()[0])

        def source(shader: Shader) -> nodes.Shader:
            code = self._read([shader])[0] if compiler else self._as_read(shader)
            return self._source(shader, code, size) if self.looking.looks_at(shader.spirv) else code

        sources = table.map(source)
        if self.announce:
            for shader in sources.stages():
                self.announce(shader)
        return ExaminedPipeline(executable, lambda: sources, size, self.checks, self.looking.guest)

    def _source(self, shader: Shader, as_written: nodes.Shader, size: int) -> nodes.Shader:
        texts = {shader.file: read_text(shader.file)} if os.path.isfile(shader.file) else {}
        return read_again(shader.spirv, self.spec, size, as_written, texts, self.looking.needs_symbols)

    def _compilers(self, shaders: Sequence[Shader]) -> Iterator[Compiler]:
        """One for each. A GPU may run a shader otherwise if a control or geometry shader follows it."""
        assert self._compiler
        for following in [*(each.stage for each in shaders[1:]), ""]:
            compiler = self._compiler
            if following in NEXT_STAGES and self.chip.is_machine and "next_stage" in self.chip.state:
                options = self.options.at_wave(self.options.wave)
                options.state = self.options.state._replace(next_stage=following)
                compiler = compiler_for(self.target, options, self.passes)
            compiler.keeps_calls = self.stage_of is not None
            yield compiler

    def _read(self, shaders: Sequence[Shader]) -> list[nodes.Shader]:
        codes = [
            compiler.read(each.spirv, each.entry or "", self.spec, each.stage or "")
            for compiler, each in zip(self._compilers(shaders), shaders, strict=True)
        ]
        share_modes([code.interface for code in codes])
        # Linking drops the varyings that only the source reads.
        if not any(self.looking.looks_at(each.spirv) for each in shaders):
            link_pipeline(codes)
        return codes

    def _checked(self, stage: Stage, as_written: Callable[[], nodes.Shader], subgroup_size: int) -> Stage:
        """A script may well draw undefined pixels that it never probes, so there only a race fails it."""
        name = stage.interface.stage
        checks = replace(self.checks, allow_undefined=True) if name != COMPUTE else self.checks
        return stage._replace(
            executable=with_checks(stage.executable, name, as_written, subgroup_size, checks)
        )

    def _watched(
        self, stage: Stage, shader: Shader, as_written: Callable[[], nodes.Shader], size: int
    ) -> Stage:
        if not self.looking.looks_at(shader.spirv):
            return stage

        read = cache(lambda: self._source(shader, as_written(), size))
        if self.announce:
            self.announce(read())
        return stage._replace(
            executable=beside(stage.executable, stage.interface.stage, read, size, self.looking)
        )

    def _as_read(self, shader: Shader) -> nodes.Shader:
        size = self.options.wave or DEFAULT_SUBGROUP_SIZE
        prepare = _flush_denormals if shader.opengl else None
        return read_spirv(
            shader.spirv,
            shader.entry or "",
            self.spec,
            stage=shader.stage or "",
            subgroup_size=size,
            prepare=prepare,
            check_stage=self.chip.check_stage,
        )

    def _interpreted(self, shader: Shader) -> Stage:
        size, code = self.options.wave or DEFAULT_SUBGROUP_SIZE, self._as_read(shader)
        code.state = code.state._replace(samples=self.options.state.samples)
        checked = self._checked(Stage(load(self.target, code, size), code.interface), lambda: code, size)
        return self._watched(checked, shader, lambda: code, size)


def device_of(backend: Backend) -> Device:
    """Another compiler's backend is taken to have all that the interpreter has."""
    return backend.device if isinstance(backend, TargetBackend) else Device()


def _flush_denormals(builder: Builder) -> None:
    """OpenGL's drivers flush 32-bit denormals, and piglit's tests count on that."""
    builder.shader.flushed |= 32
