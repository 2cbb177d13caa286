"""Stepping through a shader's source from Python. `tepui debug` is a prompt over this."""

from __future__ import annotations

import operator
import os
import queue
import threading
import weakref
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Unpack

import numpy as np

from tepui import files, limits
from tepui.api.debug_runs import ShaderSubject, Subject, script_subject
from tepui.api.profiling import is_script, refuse_launch_options
from tepui.api.sources import Source, modules_from, name_and_contents, only, settings_for
from tepui.api.testing import with_symbols
from tepui.driver.settings import CompileOptions, check_target
from tepui.errors import TepuiError, UsageError
from tepui.ir import symbols
from tepui.ir.nodes import Shader
from tepui.ir.ops import host
from tepui.profiling.given import with_files_read
from tepui.sim.arrays import Array
from tepui.sim.executable import Printed
from tepui.sim.source.expressions import parse
from tepui.sim.source.places import Place, Sources, who
from tepui.sim.source.stepper import Batch, Breakpoint, Frame, Goal, Lane, Stepper
from tepui.sim.source.values import MOST, Value, as_python
from tepui.targets.registry import description_of


@dataclass(frozen=True)
class Stop:
    """Where a debugger is. The line has yet to run, unless the reason is that its function returns."""

    file: str
    line: int
    function: str
    text: str
    lane: Lane
    reason: str = ""

    def __str__(self) -> str:
        return f"{self.file}({self.line}){self.function}()"


class _Abandoned(BaseException):
    """Unwinds a run that nobody will go on with."""


@dataclass
class _Channel:
    """The run has its own thread, so that it can wait anywhere. Only one side runs at a time."""

    stops: queue.SimpleQueue[tuple[bool, str] | Exception] = field(default_factory=queue.SimpleQueue)
    orders: queue.SimpleQueue[bool] = field(default_factory=queue.SimpleQueue)

    def pause(self, reason: str) -> None:
        self.stops.put((False, reason))
        if not self.orders.get():
            raise _Abandoned

    def run(self, subject: Subject, stepper: Stepper) -> None:
        try:
            self.stops.put((True, subject.run(stepper)))
        except _Abandoned:
            pass
        except Exception as error:
            self.stops.put(error)


def _lines_of(shader: Shader) -> list[tuple[Place, int]]:
    """Each line that has code, with the call that it is in."""
    sources, notes = Sources(shader), shader.symbols.notes if shader.symbols else []
    found = [instr for block in shader.layout() for instr in block.instrs if instr.op is host.NOTE]
    return [
        (sources.place(each.line), notes[each.imm].call)
        for each in found
        if notes[each.imm].kind == symbols.LINE
    ]


class Debugger:
    """A run, stopped at its first line. Going on returns the next `Stop`, or None at the end."""

    def __init__(self, subject: Subject, target: str, lane: Lane | None) -> None:
        self._subject, self._lane, self.target = subject, lane, target
        self.made_up = subject.made_up
        self.breakpoints: list[Breakpoint] = []
        self._numbered = 0
        self._start()
        if self.stop is None:
            problem = "no line of a shader ran" if lane is None else f"lane {lane} never ran"
            raise TepuiError(problem + (f": {self.outcome}" if self.outcome else ""))

    def _start(self) -> None:
        self._channel = channel = _Channel()
        self._stepper = Stepper(self._lane, channel.pause)
        self._stepper.breakpoints = self.breakpoints
        self._abandon = weakref.finalize(self, channel.orders.put, False)
        self.stop: Stop | None = None
        self.outcome = ""
        self.warnings: list[str] = []
        self._up = 0
        threading.Thread(target=channel.run, args=(self._subject, self._stepper), daemon=True).start()
        self._wait()

    def _wait(self) -> Stop | None:
        self.stop, self._is_running = None, True
        event = self._channel.stops.get()
        self._is_running = False
        if isinstance(event, Exception):
            raise event
        (has_ended, text), stepper = event, self._stepper
        self.warnings += stepper.remarks()
        stepper.interrupted, self._up = False, 0
        if has_ended:
            self.outcome = text
        else:
            self._describe(text)
        return self.stop

    def _describe(self, reason: str = "") -> Stop:
        batch, lane = self._stepper.batch, self._stepper.lane
        assert batch and lane is not None
        function, place, _ = batch.stack(lane)[-1 - self._up]
        self.stop = Stop(place.file, place.line, function, place.text, batch.name(lane), reason)
        return self.stop

    def _here(self) -> tuple[Batch, int, Frame]:
        batch, lane = self._stepper.batch, self._stepper.lane
        if self.stop is None or batch is None or lane is None:
            raise UsageError("the run has ended: restart it")
        return batch, lane, batch.stack(lane)[-1 - self._up]

    def _go(self, goal: Goal) -> Stop | None:
        self._here()
        self._stepper.goal = goal
        self._channel.orders.put(True)
        return self._wait()

    # Running

    def step(self) -> Stop | None:
        """To the next line, in a called function if there is one."""
        return self._go(Goal(True, True))

    def next(self) -> Stop | None:
        """To the next line of this function."""
        return self.until(0)

    def until(self, line: int | None = None) -> Stop | None:
        """To a line of this function from `line` on; by default, to any past this one."""
        batch, _, frame = self._here()
        past = frame.place.line if line is None else line - 1
        return self._go(Goal(True, True, len(batch.lines.stack(frame.call)), past))

    def finish(self) -> Stop | None:
        """To where this function returns."""
        return self.until(1 << 30)

    def resume(self) -> Stop | None:
        """To a breakpoint."""
        return self._go(Goal())

    def interrupt(self) -> Stop | None:
        """After a `KeyboardInterrupt` has left the run going: stop it at its next line."""
        self._stepper.interrupted = self._is_running
        return self._wait() if self._is_running else self.stop

    def restart(self) -> Stop | None:
        """From the start, with the same breakpoints and data."""
        self.close()
        self._start()
        return self.stop

    def close(self) -> None:
        self._stepper.interrupted = True
        self._abandon()
        self.stop = None

    def __enter__(self) -> Debugger:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def printed(self) -> list[Printed]:
        return self._stepper.printed

    @property
    def differences(self) -> list[str]:
        """How the target's results differ from the source's, in the first launch where they do."""
        return self._stepper.differences

    # Breakpoints

    def break_at(self, where: int | str, condition: str = "", *, temporary: bool = False) -> Breakpoint:
        """`where` is a line, "FILE:LINE" or a function. A line with no code stands for the next."""
        tree, place = parse(condition) if condition else None, self._line_named(str(where).strip())
        self._numbered += 1
        self.breakpoints.append(
            Breakpoint(self._numbered, place.file, place.line, condition, tree, temporary)
        )
        return self.breakpoints[-1]

    def _line_named(self, where: str) -> Place:
        shaders = self._subject.shaders()
        name, _, number = where.rpartition(":")
        if not (number.isascii() and number.isdecimal() and len(number) < 10):
            for shader in shaders:
                for place, call in _lines_of(shader):
                    if shader.calls[call].function.lstrip("@") == where:
                        return place
            raise UsageError(f"{where!r} is neither a line nor a function that the shader calls")
        places = [place for shader in shaders for place, _ in _lines_of(shader)]
        name = name or (self.stop.file if self.stop else places[0].file)
        named = {each for each in {place.file for place in places} if _is_named(each, name)}
        if len(named) != 1:
            raise UsageError(f"{name} is not one of: {', '.join(sorted({place.file for place in places}))}")
        later = [place for place in places if place.file in named and place.line >= int(number)]
        if not later:
            raise UsageError(f"no code runs at line {number} of {name}, or after it")
        return min(later)

    # Looking

    @property
    def stack(self) -> list[Stop]:
        """The calls that led here, from the entry point on."""
        batch, lane, _ = self._here()
        return [
            Stop(place.file, place.line, name, place.text, batch.name(lane))
            for name, place, _ in batch.stack(lane)
        ]

    def up(self, count: int = 1) -> Stop:
        """Look at the caller."""
        deepest = len(self.stack) - 1
        if count and self._up == (deepest if count > 0 else 0):
            raise UsageError("Oldest frame" if count > 0 else "Newest frame")
        self._up = max(0, min(self._up + count, deepest))
        return self._describe()

    def down(self, count: int = 1) -> Stop:
        return self.up(-count)

    def follow(self, lane: Lane) -> Stop:
        """Look at, and step, another invocation of those that are running together."""
        batch, found = self._here()[0], self._here()[0].find(_checked_lane(lane))
        if found is None:
            raise UsageError(f"lane {lane} is not among those that are running: start with it as --lane")
        self._stepper.follow(found)
        self._up = 0
        return self._describe(batch.state(found))

    def _lines_here(self) -> list[int]:
        batch, _, frame = self._here()
        places = [place for place, call in _lines_of(batch.launch.shader) if call == frame.call]
        return [place.line for place in places if place.file == frame.place.file] or [1]

    def _evaluate(self, expression: str, lanes: Array | None = None) -> Value:
        batch, lane, frame = self._here()
        scope = batch.scope(frame.call, lane, np.array([lane]) if lanes is None else lanes)
        scope.is_strict = lanes is None
        return scope.evaluate(parse(expression))

    def _across(self, expression: str) -> tuple[dict[Lane, int], Value]:
        batch, lane, _ = self._here()
        lanes = batch.group(lane)
        rows = {batch.name(each): row for row, each in enumerate(lanes.tolist())}
        return rows, self._evaluate(expression, lanes)

    def _locals(self, only_parameters: bool = False) -> dict[str, Value]:
        batch, lane, frame = self._here()
        found = batch.variables.locals(frame.call, int(batch.lines.note[frame.call][lane]))
        chosen = {name: each for name, each in found.items() if each.is_parameter or not only_parameters}
        return {name: batch.variables.value(each, np.array([lane])) for name, each in chosen.items()}

    def _globals(self) -> dict[str, Value]:
        batch, lane, _ = self._here()
        return batch.variables.globals(np.array([lane]))

    @property
    def invocation(self) -> str:
        batch, lane, _ = self._here()
        return who(batch.launch, lane)

    def value(self, expression: str) -> Any:
        """A number, a list for a vector, matrix or array, or a dict for a structure. None is undefined."""
        return as_python(self._evaluate(expression))

    __getitem__ = value

    def values(self, expression: str) -> dict[Lane, Any]:
        """Its value in each invocation of this workgroup, or each pixel of this quad."""
        rows, value = self._across(expression)
        return {lane: as_python(value, row, MOST // len(rows)) for lane, row in rows.items()}

    @property
    def locals(self) -> dict[str, Any]:
        return {name: as_python(value) for name, value in self._locals().items()}


def _is_named(file: str, name: str) -> bool:
    return file == name or os.path.basename(file) == name or files.same_file(file, name)


def _checked_lane(lane: Lane) -> Lane:
    parts = [operator.index(each) for each in (lane if isinstance(lane, Iterable) else [lane])]
    if not 1 <= len(parts) <= 2 or min(parts) < 0:
        raise UsageError(f"a lane is an invocation's number or a pixel's (x, y), not {lane}")
    return (parts[0], parts[1]) if len(parts) == 2 else parts[0]


def debug(
    source: Source,
    target: str,
    *,
    lane: Lane | None = None,
    groups: int | Iterable[int] | None = None,
    size: Iterable[int] | None = None,
    step_limit: int = limits.SIMULATED_STEPS,
    **options: Unpack[CompileOptions],
) -> Debugger:
    """Step through the source of a shader or a test script, at the target's subgroup size and float mode.

    With `lane`, only that invocation, vertex or pixel stops at breakpoints. `set` is as for `profile`.
    """
    file, contents = name_and_contents(source)
    lane = None if lane is None else _checked_lane(lane)
    settings = settings_for(source, {name: value for name, value in options.items() if name != "set"})
    settings = with_symbols(settings)._replace(freeze_spec=True)
    check_target(description_of(target).compiled_by, settings)
    if is_script(file, contents, settings):
        refuse_launch_options(file, options.get("set") or None, groups, size)
        return Debugger(script_subject(file, target, settings, step_limit), target, lane)
    module, given = only(modules_from(source, settings)), with_files_read(options.get("set"))
    alone = ShaderSubject(
        module._replace(partner=None), target, settings, lane, groups, size, given, step_limit
    )
    return Debugger(alone.subject, target, alone.lane)
