"""Times one shader by itself: over a grid of workgroups, a whole picture, or a made-up draw."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Final

import numpy as np

from tepui import limits
from tepui.api.launch import input_corners, quad_batch
from tepui.cost.given import Given
from tepui.cost.table import Gpu
from tepui.errors import LimitError, UsageError, blaming
from tepui.ir.interface import COMPUTE, MESH, MESH_STAGES, WORKGROUP_STAGES
from tepui.ir.ops import stage
from tepui.ir.ops.core import COMPONENT
from tepui.profiling import vertices
from tepui.profiling.influence import TRIPS
from tepui.profiling.made_up import Choices, Guess, MadeUp, Result
from tepui.profiling.programs import Program
from tepui.sim.arrays import Array
from tepui.sim.executable import Monitor, StepLimitError
from tepui.sim.machine.watch import Moment, Watcher
from tepui.sim.meshes import MeshBatch
from tepui.sim.primitives import PrimitiveBatch
from tepui.sim.resources import Resources
from tepui.sim.timing import Model, Timing
from tepui.sim.work import Outputs, Work
from tepui.sim.work import launch as launch_work

Progress = Callable[[int, int], None]  # told how much is done, and of how much

_PICTURE: Final = (1920, 1080)
_INVOCATIONS: Final = 1 << 20  # of a dispatch whose size is not given
_MOST_GROUPS: Final = (1 << 31) - 1
_LONGEST_SIDE: Final = 16384
_TILE: Final = 8  # quads along a side
_TILES: Final = 4  # along each side of the picture
_STEPS_A_REPORT: Final = 256


@dataclass
class Timed:
    """One launch and its time."""

    program: Program
    shape: dict[str, Any]  # its invocations, and its groups or size
    timing: Timing
    made_up: dict[str, str] = field(default_factory=dict)
    guesses: list[Guess] = field(default_factory=list)
    strays: list[str] = field(default_factory=list)  # accesses out of range


class Steps(Watcher):
    """Reports progress. The total is a guess, so the count only nears it."""

    def __init__(self, progress: Progress | None, expected: int) -> None:
        self._progress, self._expected, self._done = progress, max(expected, 1), 0

    def before(self, moment: Moment) -> None:
        self._done += 1
        if self._progress and not self._done % _STEPS_A_REPORT:
            self._progress(self._done, max(self._expected, self._done * 9 // 8))


def counts(given: int | Iterable[int], what: str, fewest: int, most: int, largest: int) -> list[int]:
    found = [operator.index(each) for each in (given if isinstance(given, Iterable) else [given])]
    if not fewest <= len(found) <= most or min(found) < 1:
        raise UsageError(f"{what} above zero, not {','.join(map(str, found))}")
    if max(found) > largest or math.prod(found) > _MOST_GROUPS:
        raise LimitError(f"{what} of at most {largest:,}, and {_MOST_GROUPS:,} in all")
    return found


class Launch:
    def __init__(
        self,
        program: Program,
        groups: int | Iterable[int] | None,
        size: Iterable[int] | None,
        given: Mapping[Any, object],
        step_limit: int = limits.SIMULATED_STEPS,
        like: Choices | None = None,
    ) -> None:
        self.program, self._step_limit = program, step_limit
        interface, module = program.binary.interface, program.module
        self.has_groups = interface.stage in WORKGROUP_STAGES
        takes_groups = self.has_groups or interface.stage in vertices.STAGES
        if (size if takes_groups else groups) is not None:
            wanted, wrong = ("--groups", "--size") if takes_groups else ("--size", "--groups")
            raise UsageError(f"a {interface.stage} shader takes {wanted}, not {wrong}", module.file)
        self._draw: vertices.Draw | None = None
        self.shape: dict[str, Any]
        self._chosen: dict[str, str] = {}
        if self.has_groups:
            found = self._default_groups() if groups is None else groups
            x, y, z = (*counts(found, "--groups takes one to three counts", 1, 3, _MOST_GROUPS), 1, 1)[:3]
            self.groups = x, y, z
            x, y, z = map(operator.mul, self.groups, interface.workgroup_size)
            self.shape = {"groups": list(self.groups), "workgroup": list(interface.workgroup_size)}
            self._chosen = {"--groups": ",".join(map(str, self.groups))} if groups is None else {}
        elif takes_groups:
            rule = f"for a {interface.stage} shader, --groups takes one count"
            count = None if groups is None else counts(groups, rule, 1, 1, _MOST_GROUPS)[0]
            self._draw = draw = vertices.Draw(program.binary.shader, count)
            x, y, z = self.groups = draw.count, 1, 1
            self.shape = {"groups": [x], "drawn": draw.what}
            self._chosen = ({"--groups": f"{x} {draw.what}"} if groups is None else {}) | draw.descriptions()
        else:
            x, y, z = (
                *counts(_PICTURE if size is None else size, "--size takes two sides", 2, 2, _LONGEST_SIDE),
                1,
            )
            self.shape = {"size": [x, y]}
            self._chosen = {"--size": f"{x}x{y}"} if size is None else {}
        if interface.stage == MESH and interface.payload_bytes:
            self._chosen["the task shader"] = "launches each workgroup alone, with a payload of zeros"
        self.extents = x, y, z
        self.invocations = self._draw.invocations if self._draw else x * y * z
        initial = module.opengl.initial_values if module.opengl else {}
        with blaming(module.file):
            self.made_up = MadeUp(program.binary.shader, given, initial, *(like or (self.extents, {})))

    def _default_groups(self) -> list[int]:
        """About a million invocations, over as many axes as the shader looks at."""
        binary = self.program.binary
        if binary.interface.stage != COMPUTE:
            return [min(_INVOCATIONS // binary.interface.invocations(), limits.MESH_GRID)]
        ids = (stage.GLOBAL_ID, stage.WORKGROUP_ID)
        axes = {
            each.get(COMPONENT) for block in binary.shader.layout() for each in block.instrs if each.op in ids
        }
        x, y, z = binary.interface.workgroup_size
        if 1 not in axes:
            return [-(-_INVOCATIONS // (x * y * z))]
        return [-(-math.isqrt(_INVOCATIONS) // side) for side in (x, y)]

    def monitor(self, *watchers: Watcher) -> Monitor:
        return Monitor(self._step_limit, watchers=list(watchers))

    def work(self) -> Work:
        """All the workgroups, of which a monitor may choose some, or else a sample of the launch."""
        interface = self.program.binary.interface
        if interface.stage == MESH and interface.payload_bytes:  # which its ids may index
            count = MeshBatch(grids=np.array([self.groups])).count(interface)
            return MeshBatch(grids=np.ones((count, 3), np.int64))
        if self.has_groups:
            return MeshBatch(grids=np.array([self.groups])) if interface.stage in MESH_STAGES else self.groups
        corners = input_corners(interface, self.made_up.binder)
        if self._draw:
            return self._draw.sample(corners)
        width, height, _ = self.extents
        return quad_batch(_spread_tiles((width + 1) // 2, (height + 1) // 2), width, height, corners)

    def shade(self, resources: Resources, monitor: Monitor) -> Outputs | None:
        return launch_work(self.program.executable, resources, self.work(), monitor)

    def dispatch(self, resources: Resources, groups: tuple[int, int, int], monitor: Monitor) -> None:
        """For the timing model, to which task and mesh shaders are as compute shaders."""
        self.shade(resources, monitor)

    def strays(self, monitor: Monitor) -> list[str]:
        return [f"{access.where(self.program.module.file)}: {access.what}" for access in monitor.out_of_range]

    def time(self, gpu: Gpu, progress: Progress | None = None) -> Timed:
        program, invocations = self.program, self.invocations
        model = Model.of(program.binary, gpu, Given(self.made_up.known_values()))

        def run(resources: Resources, reads: Watcher) -> tuple[Timing, Monitor]:
            monitor = self.monitor(reads, Steps(progress, model.expected_steps))
            if self.has_groups:
                return model.dispatch(self, resources, self.groups, monitor), monitor
            work = self.work()
            sampled = work.invocations(program.binary.interface) if isinstance(work, PrimitiveBatch) else 0
            shade = partial(launch_work, program.executable, resources, work)
            return model.time_sample(shade, monitor, invocations, sampled), monitor

        timing, monitor = self.run(run)
        return self.with_doubts(Timed(program, self.shape | {"invocations": invocations}, timing), monitor)

    def run(self, launch: Callable[[Resources, Watcher], Result]) -> Result:
        with blaming(self.program.module.file):
            try:
                return self.made_up.run(launch)
            except StepLimitError as error:
                names = [guess.name for guess in self.made_up.guesses() if guess.kind == TRIPS]
                error.message += f" Its trips rest on made-up values of {', '.join(names)}." if names else ""
                raise

    def with_doubts(self, timed: Timed, monitor: Monitor) -> Timed:
        made_up = self._chosen | timed.made_up | self.made_up.descriptions
        return replace(timed, made_up=made_up, guesses=self.made_up.guesses(), strays=self.strays(monitor))


def _spread_tiles(across: int, down: int) -> Array:
    """The quads of square tiles from all over a picture. No two share a row or a column of a finer grid."""
    columns, rows = -(-across // _TILE), -(-down // _TILE)
    count = _TILES * _TILES
    tiles = np.arange(columns * rows)
    if len(tiles) > count:
        major, minor = np.divmod(np.arange(count), _TILES)
        column = (2 * (minor * _TILES + major) + 1) * columns // (2 * count)
        row = (2 * (major * _TILES + _TILES - 1 - minor) + 1) * rows // (2 * count)
        tiles = np.unique(row * columns + column)
    # Z order, so that the quads of a wave lie together as a rasteriser's do.
    order = np.arange(_TILE * _TILE)
    x, y = (sum((order >> 2 * bit + axis & 1) << bit for bit in range(3)) for axis in (0, 1))
    x, y = tiles[:, None] % columns * _TILE + x, tiles[:, None] // columns * _TILE + y
    quads: Array = (y * across + x)[(x < across) & (y < down)]
    return quads
