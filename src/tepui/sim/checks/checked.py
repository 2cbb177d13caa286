"""An executable that is checked each time it runs.

The optimiser may drop a load that races, and a target a barrier that it does not need. So the checks never
look at the real run: the interpreter runs the shader as it was read, on a copy of the same resources. That
also makes them the same on every target, but for the size of a subgroup.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Final

import numpy as np

from tepui.errors import SimulationError, UsageError
from tepui.ir import interface
from tepui.ir.nodes import Shader
from tepui.ir.ops.memory import BINDING
from tepui.ir.ops.op import BARRIER, KILLS_LANES, NEEDS_HELPERS, SPACE_OUTPUT, SPACE_SHARED, WRITES_MEMORY
from tepui.sim.checks import naming, numbers
from tepui.sim.checks.inspection import Inspection
from tepui.sim.executable import Bug, Executable, Monitor, StepLimitError
from tepui.sim.interp import Interpreter
from tepui.sim.rays.scene import Scene
from tepui.sim.resources import Buffer, Resources, Slot, blank_image
from tepui.sim.work import Outputs, Work, Wrapper, launch

# Code that nothing has optimised takes more steps than the real run, so its limit is so many times that.
MORE_STEPS: Final = 8
_MOST_UNUSED: Final = 64  # elements of an array of descriptors that are made up


@dataclass(frozen=True)
class Checks:
    """A bug that is allowed goes to `Monitor.bugs`. Any other raises `SimulationError`."""

    allow_races: bool = False
    allow_undefined: bool = False  # divergent barriers and derivatives, and memory never written
    find_nans: bool = False
    mediump_error: float | None = None  # the most that `mediump` may change a result by

    def __post_init__(self) -> None:
        if self.mediump_error is not None and not self.mediump_error >= 0:
            raise UsageError(f"the error that mediump may make cannot be {self.mediump_error}")

    @property
    def wanted(self) -> bool:
        """If every bug is allowed, none is looked for."""
        asked = self.find_nans or self.mediump_error is not None
        return asked or not (self.allow_races and self.allow_undefined)

    def allows(self, bug: Bug) -> bool:
        if bug.harmless or bug.kind in ("nan", "mediump"):
            return bug.harmless
        return self.allow_races if bug.kind == "race" else self.allow_undefined

    def judge(self, bugs: Collection[Bug], monitor: Monitor) -> None:
        """Raises for those that are refused. The monitor keeps the first of each other kind."""
        if refused := [bug.message for bug in bugs if not self.allows(bug)]:
            raise SimulationError("\n".join(refused))
        monitor.bugs += [bug for bug in bugs if all(bug.kind != known.kind for known in monitor.bugs)]


UNCHECKED: Final = Checks(allow_races=True, allow_undefined=True)


class Examiner:
    """Finds the bugs of one shader, which nothing has optimised, launch by launch."""

    def __init__(self, shader: Shader, subgroup_size: int) -> None:
        self._shader = shader
        self._interpreter = Interpreter(shader, subgroup_size)

    @cached_property
    def _can_go_wrong(self) -> bool:
        """Most vertex and fragment shaders cannot, and so cost nothing."""
        program = self._interpreter.program
        effects = program.effects
        kills = any(instr.has(KILLS_LANES) for instr in effects)
        return (
            any(not literal.is_const() for literal in program.literals.values())
            or bool(self._shader.local_arrays)
            or any(instr.has(BARRIER) or (instr.has(WRITES_MEMORY) and instr.op.space) for instr in effects)
            or any(instr.op.space & (SPACE_SHARED | SPACE_OUTPUT) for instr in effects)
            or any(instr.has(NEEDS_HELPERS) and (kills or instr.block.parent) for instr in effects)
        )

    def wanted(self, checks: Checks) -> bool:
        return checks.wanted and (self._can_go_wrong or checks.find_nans or checks.mediump_error is not None)

    def snapshot(self, resources: Resources) -> Resources:
        """A copy of all that a run may change. Buffers over the same bytes become one."""
        writable = self._interpreter.writable(resources)
        buffers = [*resources.buffers.values(), *resources.addressed.values()]
        written = [buffer.data for buffer in buffers if id(buffer) in writable]
        copies: dict[tuple[int, int], Buffer] = {}

        def own(buffer: Buffer) -> Buffer:
            if id(buffer) not in writable and not any(np.may_share_memory(buffer.data, w) for w in written):
                return buffer
            key = buffer.data.ctypes.data, len(buffer.data)
            if key not in copies:
                copies[key] = Buffer(buffer.data.copy())
            return copies[key]

        images = {
            id(image): copy.deepcopy(image) for image in resources.images.values() if id(image) in writable
        }
        copied = replace(
            resources,
            buffers={slot: own(buffer) for slot, buffer in resources.buffers.items()},
            addressed={at: own(buffer) for at, buffer in resources.addressed.items()},
            addressed_scenes=dict(resources.addressed_scenes),
            images={slot: images.get(id(image), image) for slot, image in resources.images.items()},
        )
        self._bind_the_unused(copied)
        return copied

    def _bind_the_unused(self, resources: Resources) -> None:
        """What only dead code reads need not be bound, but here that code runs."""
        for binding, elements in self._used.items():
            for slot in (Slot(binding.set, binding.binding, element) for element in elements):
                if binding.image and slot not in resources.images:
                    resources.images[slot] = blank_image(binding.image)
                elif binding.layout and slot not in resources.buffers:
                    resources.buffers[slot] = Buffer(0)
                elif binding.kind == interface.ACCELERATION_STRUCTURE and slot not in resources.scenes:
                    resources.scenes = {**resources.scenes, slot: Scene([])}

    @cached_property
    def _used(self) -> dict[interface.Binding, set[int]]:
        """The elements of each binding that the shader may reach."""
        used: dict[interface.Binding, set[int]] = {}
        for instr in self._interpreter.program.effects:
            if BINDING in instr.op.fields:
                binding, index = self._shader.interface.bindings[instr.get(BINDING)], instr.args[0]
                elements = [index.imm] if index.is_const() else range(min(binding.count or 1, _MOST_UNUSED))
                used.setdefault(binding, set()).update(elements)
        return used

    def bugs(self, before: Resources, work: Work, step_limit: int, checks: Checks) -> list[Bug]:
        """`before` is left as it is."""

        def run(interpreter: Interpreter, monitor: Monitor | None = None) -> numbers.Outcome:
            resources = self.snapshot(before)
            return numbers.Outcome(
                resources, launch(interpreter, resources, work, monitor or Monitor(step_limit))
            )

        def inspect(only: Sequence[int] | None = None, monitor: Monitor | None = None) -> Inspection:
            self._interpreter.inspector = inspection = Inspection(self._interpreter.program, only)
            try:
                run(self._interpreter, monitor)
            except StepLimitError:
                inspection.finished = False
            finally:
                self._interpreter.inspector = None
            return inspection

        nans = numbers.NanWatcher(self._shader) if checks.find_nans else None
        first = inspect(None, Monitor(step_limit, watchers=[nans] if nans else []))
        found = [first.race] if first.race else []
        found += first.bugs
        if first.result and not first.race:  # a race is the likelier cause of a read that comes too early
            source = first.sources[_culprit(list(first.sources), lambda some: bool(inspect(some).result))]
            found.append(Bug(source.kind, f"{first.result} depends on {source.message}"))
        if not first.finished:
            found.append(Bug("unchecked", "the launch is too long to be checked to its end for races", True))
        found += [nans.bug] if nans and nans.bug else []
        if checks.mediump_error is not None:
            found += self._mediump(run, work, checks.mediump_error)
        return found

    def _mediump(self, run: Callable[[Interpreter], numbers.Outcome], work: Work, most: float) -> list[Bug]:
        shader, lines = self._shader, numbers.mediump_lines(self._shader)
        if not lines:
            return []
        exact = run(self._interpreter)

        def change(some: Sequence[int]) -> numbers.Change:
            narrow = Interpreter(numbers.narrowed(shader, set(some)), self._interpreter.subgroup_size)
            return numbers.largest_change(shader, work, exact, run(narrow))

        worst = change(lines)
        if worst.amount <= most:
            return []
        while len(lines) > 1:
            halves = lines[: len(lines) // 2], lines[len(lines) // 2 :]
            lines = max(halves, key=lambda half: change(half).amount)
        message = (
            f"mediump changes {worst.what} by {worst.amount:.3g}, "
            f"from {worst.exact:.7g} to {worst.narrow:.7g}; "
            f"{naming.line(shader, lines[0])} alone changes a result by {change(lines).amount:.3g}"
        )
        return [Bug("mediump", message)]


def _culprit(sources: list[int], reaches_a_result: Callable[[list[int]], bool]) -> int:
    """Poison does not say where it came from, so the run is repeated with half of the sources."""
    while len(sources) > 1:
        half = sources[: len(sources) // 2]
        sources = half if reaches_a_result(half) else sources[len(half) :]
    return sources[0]


class Checked(Wrapper):
    """`read` gives the shader as it was written. It is called at the first launch."""

    def __init__(
        self, executable: Executable, read: Callable[[], Shader], subgroup_size: int, checks: Checks
    ) -> None:
        self._executable, self._read = executable, read
        self._subgroup_size, self._checks = subgroup_size, checks

    @cached_property
    def _examiner(self) -> Examiner:
        return Examiner(self._read(), self._subgroup_size)

    def _run(self, resources: Resources, work: Work, monitor: Monitor) -> Outputs | None:
        if not self._examiner.wanted(self._checks):
            return launch(self._executable, resources, work, monitor)
        before = self._examiner.snapshot(resources)
        try:
            outputs = launch(self._executable, resources, work, monitor)
        except SimulationError:  # the shader's own bug, if it has one, says more than the rule that it broke
            self._check(before, work, monitor)
            raise
        self._check(before, work, monitor)
        return outputs

    def _check(self, before: Resources, work: Work, monitor: Monitor) -> None:
        bugs = self._examiner.bugs(before, work, MORE_STEPS * monitor.step_limit, self._checks)
        self._checks.judge(bugs, monitor)


def with_checks(
    executable: Executable, stage: str, read: Callable[[], Shader], subgroup_size: int, checks: Checks
) -> Executable:
    if not checks.wanted or stage in interface.RAY_STAGES:
        return executable
    return Checked(executable, read, subgroup_size, checks)
