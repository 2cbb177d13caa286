"""An executable whose source is interpreted, and watched, just before each launch of it."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from tepui.frontend.numbering import follow_line_directives
from tepui.frontend.spirv import printing, read_spirv
from tepui.frontend.spirv.declarations import SpecValue
from tepui.ir import interface
from tepui.ir.builder import Builder
from tepui.ir.nodes import Shader
from tepui.sim.checks import MORE_STEPS, Examiner, numbers
from tepui.sim.executable import Executable, Monitor, StepLimitError
from tepui.sim.interp import Interpreter
from tepui.sim.machine.watch import Watcher
from tepui.sim.resources import Resources
from tepui.sim.source.printing import Printer
from tepui.sim.source.tracing import SourceTracer
from tepui.sim.work import Outputs, Work, Wrapper, launch


class Guest(Protocol):
    """A debugger."""

    def watcher(self, shader: Shader, work: Work, monitor: Monitor, real: Monitor) -> Watcher:
        """For one launch. `monitor` is that of the source's run, and `real` that of the target's."""

    def inside_call(self) -> contextlib.AbstractContextManager[None]:
        """Surrounds the launch of a ray-tracing stage that another calls."""

    def compare(self, shader: Shader, work: Work, source: numbers.Outcome, real: numbers.Outcome) -> None: ...


@dataclass(frozen=True)
class Looking:
    """What is wanted of a run's source, beyond what it prints."""

    traces: bool = False  # `Monitor.trace_lane` is followed by lines, and not by instructions
    guest: Guest | None = None

    @property
    def needs_symbols(self) -> bool:
        return self.traces or self.guest is not None

    def looks_at(self, code: bytes | str) -> bool:
        if isinstance(code, str):
            return "printf" in code
        return self.needs_symbols or printing.INSTRUCTION_SET.encode() in code


def read_again(
    spirv: bytes,
    spec: Mapping[int, SpecValue],
    size: int,
    like: Shader,
    texts: Mapping[str, str],
    symbols: bool,
) -> Shader:
    """The module as written, with the entry point and float mode of `like`. `texts` are by file."""

    def prepare(builder: Builder) -> None:
        builder.shader.flushed, builder.shader.state = like.flushed, like.state

    entry, stage = like.interface.entry, like.interface.stage
    shader = read_spirv(
        spirv,
        entry,
        spec,
        stage=stage,
        subgroup_size=size,
        prepare=prepare,
        symbols=symbols,
        spread=like.spread,
    )
    shader.interface.domain = like.interface.domain  # the other tessellation stage may have given these
    shader.interface.output_vertices = like.interface.output_vertices
    shader.sources = [
        texts.get(name) or text for name, text in zip(shader.files, shader.sources, strict=True)
    ]
    if symbols:
        follow_line_directives(shader, read_here=any(texts.values()))
    return shader


class Beside(Wrapper):
    """`read` gives the shader as it was written, with its symbols if `looking` needs them."""

    def __init__(
        self, executable: Executable, read: Callable[[], Shader], size: int, looking: Looking
    ) -> None:
        self._executable, self._read, self._size, self._looking = executable, read, size, looking

    @cached_property
    def _source(self) -> tuple[Interpreter, Examiner]:
        shader = self._read()
        return Interpreter(shader, self._size), Examiner(shader, self._size)

    def _run(self, resources: Resources, work: Work, monitor: Monitor) -> Outputs | None:
        (interpreter, examiner), guest, lane = self._source, self._looking.guest, monitor.trace_lane
        shader = interpreter.shader
        own = Monitor(MORE_STEPS * monitor.step_limit, workgroups=monitor.workgroups)
        if shader.interface.formats:
            own.watchers.append(Printer(shader, monitor.printed))
        # With no lines to follow, the target's instructions are traced after all.
        if lane is not None and self._looking.traces and shader.symbols and shader.files:
            own.watchers.append(SourceTracer(shader, lane, monitor.trace))
            monitor.trace_lane = None
        if guest:
            own.watchers.append(guest.watcher(shader, work, own, monitor))
        try:
            source = None
            if own.watchers:
                with contextlib.suppress(StepLimitError):  # the real run will say so
                    copied = examiner.snapshot(resources)
                    source = numbers.Outcome(copied, launch(interpreter, copied, work, own))
            outputs = launch(self._executable, resources, work, monitor)
        finally:
            monitor.trace_lane = lane
        if guest and source:
            guest.compare(shader, work, source, numbers.Outcome(resources, outputs))
        return outputs


def beside(
    executable: Executable, stage: str, read: Callable[[], Shader], size: int, looking: Looking
) -> Executable:
    if stage in interface.RAY_STAGES:
        return executable
    return Beside(executable, read, size, looking)
