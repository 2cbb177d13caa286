"""Runs an AmberScript on a backend and says how it ended."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Final

from tepui.errors import TepuiError, UsageError
from tepui.frontend.shader import Shader
from tepui.frontend.spirv import read_spirv
from tepui.ir.interface import FRAGMENT
from tepui.opt.state import shades_each_sample
from tepui.script.amber.machine import Machine
from tepui.script.amber.parser import parse_amber
from tepui.script.amber.script import Attached, Pipeline, Repeat, Script, TraceRays
from tepui.script.amber.shaders import Shaders
from tepui.script.backends import TargetBackend, device_of
from tepui.script.outcome import Outcome, SkipError
from tepui.script.program import Backend, Stage
from tepui.script.running import RunOptions, running
from tepui.script.sections import at_line
from tepui.sim.rays.pipeline import RayExecutable
from tepui.targets.registry import description_of

_INTERPRETED_SIZES: Final = (8, 16, 32, 64)


class AmberTest:
    """One script, for any number of backends: it is read, and its shaders become SPIR-V, only once."""

    def __init__(self, text: str, file: str, options: RunOptions) -> None:
        self._text = text
        self._file = file
        self._options = options
        self._loaded: tuple[Script, Shaders] | None = None

    def run(self, backend: Backend) -> Outcome:
        with running(self._file, self._options) as outcome:
            self._run(backend, outcome)
        return outcome

    def _run(self, backend: Backend, outcome: Outcome) -> None:
        options = self._options
        if self._loaded is None:
            script = parse_amber(self._text, self._file)
            self._loaded = script, Shaders(script, options.source)
        script, shaders = self._loaded
        _check_supported(script, backend)
        programs, rays = _programs(script, shaders, backend), _ray_pipelines(script, shaders, backend)
        machine = Machine(script, programs, outcome.monitor, options.traced_pixel, rays)
        try:
            machine.run(script.commands)
        finally:
            if options.picture:
                outcome.picture = machine.picture()


def _check_supported(script: Script, backend: Backend) -> None:
    """Skip before anything runs, so that a script never half passes."""
    device = device_of(backend)
    if unmet := [name for name in dict.fromkeys(script.requirements) if not device.has(name)]:
        raise SkipError(f"requires {', '.join(unmet)}")
    for what, line in script.lacking:
        raise SkipError(what, place=str(line))
    if not script.shaders and not script.commands:
        raise TepuiError("the script has no shader and no command")


def _programs(script: Script, shaders: Shaders, backend: Backend) -> dict[Pipeline, Sequence[Stage]]:
    """As in Amber, every shader and pipeline must compile, whether or not a command uses it."""
    compiled: dict[tuple[object, ...], Sequence[Stage]] = {}
    programs = {}
    for pipeline in (each for each in script.pipelines.values() if not each.traces_rays):
        with at_line(pipeline.line, script.file):
            stages = shaders.of(pipeline)
            sizes = frozenset(each.subgroup_size for each in pipeline.shaders.values() if each.subgroup_size)
            key = (sizes, pipeline.samples, *((each.spirv, each.entry) for each in stages))
            if key not in compiled:
                own = _with_samples(_with_subgroup_size(backend, sizes), pipeline.samples, stages)
                compiled[key] = own(stages)
        programs[pipeline] = compiled[key]
    shaders.compile_unattached()
    return programs


def _ray_pipelines(script: Script, shaders: Shaders, backend: Backend) -> dict[int, RayExecutable]:
    """By the line of each command that runs one."""
    commands = [
        inner for each in script.commands for inner in (each.commands if isinstance(each, Repeat) else [each])
    ]
    pipelines = {}
    for command in (each for each in commands if isinstance(each, TraceRays)):
        if not isinstance(backend, TargetBackend):
            raise SkipError("ray pipelines run only on Tepui's own targets")
        with at_line(command.line, script.file):
            pipelines[command.line] = backend.ray_pipeline(
                command.table.map(lambda text: shaders.attached(Attached(text, text.stage)))
            )
    return pipelines


def _with_samples(backend: Backend, samples: int, stages: Sequence[Shader]) -> Backend:
    if samples == 1:
        return backend
    if (
        not isinstance(backend, TargetBackend)
        or backend.chip.on_driver
        or "samples" not in description_of(backend.chip.compiled_by).state
        or samples > 16
    ):
        raise SkipError(f"drawing into an image of {samples} samples is not supported on this target")
    for shader in stages:
        if shader.stage == FRAGMENT and not shades_each_sample(
            read_spirv(shader.spirv, shader.entry or "", stage=FRAGMENT)
        ):
            raise SkipError("drawing into a multisampled image is supported only if each sample is shaded")
    options = backend.options.at_wave(backend.options.wave)
    options.state = backend.options.state._replace(samples=samples)
    return replace(backend, options=options)


def _with_subgroup_size(backend: Backend, wanted: frozenset[int | str]) -> Backend:
    if not wanted:
        return backend
    offered: dict[int | str, Backend] = {}
    if isinstance(backend, TargetBackend) and backend.device.subgroup_size:
        for size in sorted(backend.chip.waves or _INTERPRETED_SIZES):
            with suppress(UsageError):
                offered[size] = replace(backend, options=backend.options.at_wave(size))
    if by_size := list(offered.values()):
        offered |= {"MIN": by_size[0], "MAX": by_size[-1]}
    chosen = [offered.get(size) for size in wanted]
    if chosen[0] is None or any(each is not chosen[0] for each in chosen):
        raise SkipError(f"requires a subgroup size of {' and '.join(sorted(map(str, wanted)))}")
    return chosen[0]
