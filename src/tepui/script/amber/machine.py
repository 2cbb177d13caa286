"""Carries out an AmberScript's commands, one after another."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from tepui.errors import TepuiError
from tepui.script.amber import expectations, geometry
from tepui.script.amber import script as s
from tepui.script.amber.memory import Bound, Memory
from tepui.script.canvas import as_picture
from tepui.script.program import Stage, draw, draw_call
from tepui.script.sections import at_line
from tepui.sim.arrays import Bytes, float_bits
from tepui.sim.executable import Monitor, count_invocations
from tepui.sim.rays.pipeline import RayExecutable, count_rays

_CLEAR_VALUES = {"COLOR": (0.0, 0.0, 0.0, 0.0), "DEPTH": (1.0,), "STENCIL": (0.0,)}


class Machine:
    def __init__(
        self,
        script: s.Script,
        programs: Mapping[s.Pipeline, Sequence[Stage]],
        monitor: Monitor,
        traced_pixel: tuple[int, int] | None = None,
        ray_pipelines: Mapping[int, RayExecutable] | None = None,
    ) -> None:
        self._ray_pipelines = ray_pipelines or {}
        self._script = script
        self._programs = programs
        self._monitor = monitor
        self._traced_pixel = traced_pixel
        self._memory = Memory(script.buffers.values())
        self._clear_values: dict[s.Pipeline, dict[str, tuple[float, ...]]] = {}
        self._last_drawn: s.Pipeline | None = None

    def run(self, commands: Sequence[s.Command], expect: bool = True) -> None:
        for command in commands:
            if isinstance(command, s.Repeat):
                for _ in range(command.count):
                    self.run(command.commands, expect)
            elif expect or not isinstance(command, s.Expect):
                with at_line(command.line, self._script.file), np.errstate(all="ignore"):
                    self._execute(command)

    def picture(self) -> Bytes | None:
        """The first colour attachment of the pipeline that drew or cleared last."""
        if self._last_drawn is None:
            return None
        colours = Bound(self._memory, self._last_drawn).framebuffer().colours
        return as_picture(colours[min(self._last_drawn.colours)])

    def _execute(self, command: s.Command) -> None:
        memory = self._memory
        match command:
            case s.Dispatch():
                self._dispatch(command)
            case s.TraceRays() if count_rays(command.size):
                bound = Bound(memory, command.pipeline)
                self._ray_pipelines[command.line].trace_rays(bound.resources(), command.size, self._monitor)
                bound.store()
            case s.DrawRect() | s.DrawArrays():
                self._draw(command)
            case s.SetClearValue():
                self._clear_values.setdefault(command.pipeline, {})[command.aspect] = command.value
            case s.Clear():
                self._clear(command.pipeline)
            case s.Copy():
                source, destination = (
                    memory.first_level(command.source),
                    memory.first_level(command.destination),
                )
                if len(source) != len(destination):
                    raise TepuiError(f"cannot copy {len(source)} bytes to a buffer of {len(destination)}")
                destination[:] = source
            case s.ExpectValues():
                expectations.check_values(memory, command)
            case s.ExpectPixels():
                expectations.check_pixels(memory, command)
            case s.ExpectBuffer():
                expectations.check_buffers(memory, command)

    def _dispatch(self, command: s.Dispatch) -> None:
        executable, interface = self._programs[command.pipeline][0]
        if count_invocations(interface, command.groups):
            bound = Bound(self._memory, command.pipeline)
            executable.dispatch(bound.resources(), command.groups, self._monitor)
            bound.store()

    def _clear(self, pipeline: s.Pipeline) -> None:
        values = _CLEAR_VALUES | self._clear_values.get(pipeline, {})
        bound = Bound(self._memory, pipeline)
        framebuffer = bound.framebuffer()
        framebuffer.clear(values["COLOR"], values["DEPTH"][0], int(values["STENCIL"][0]))
        for image in framebuffer.colours:
            # Amber passes floats whatever the format, and Vulkan takes their bits.
            if image.format.is_integer:
                image.texels[:] = image.format.quantise(float_bits(values["COLOR"]))
        bound.resolve(framebuffer)
        bound.store()
        self._last_drawn = pipeline

    def _draw(self, command: s.DrawRect | s.DrawArrays) -> None:
        pipeline = command.pipeline
        shapes = (
            geometry.rectangle(command)
            if isinstance(command, s.DrawRect)
            else geometry.arrays(command, self._memory)
        )
        unrestricted = "VK_EXT_depth_range_unrestricted" in self._script.requirements
        state = replace(pipeline.state, depth_range_unrestricted=unrestricted)
        if pipeline.depth_stencil:  # A test of an aspect that the format lacks always passes.
            kinds = [channel.kind for channel in pipeline.depth_stencil.texel.channels]
            state.depth_test_enable &= kinds[0] != "UINT"
            state.stencil_test_enable &= kinds[-1] == "UINT"
        bound = Bound(self._memory, pipeline)
        call = draw_call(self._programs[pipeline], bound.resources(), bound.framebuffer(), state)
        call.traced_pixel = self._traced_pixel
        draw(self._programs[pipeline], call, shapes, self._monitor)
        bound.resolve(call.framebuffer)
        bound.store()
        self._last_drawn = pipeline
