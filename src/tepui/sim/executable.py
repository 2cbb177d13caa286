"""What the interpreter and every machine simulator offer: run compute groups, vertices or pixel quads.

Attributes, varyings and colours are kept by location, as four 32-bit patterns; a narrower value sits in
the low bits of its word. Results may carry `poison`: a mask, for each array by name, of the undefined
elements. Only the interpreter fills it.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Final, Literal, Protocol

import numpy as np

from tepui import limits
from tepui.errors import LimitError
from tepui.ir.interface import Interface
from tepui.sim import floats
from tepui.sim.arrays import Array, Floats, Mask, Words, as_floats, float_bits
from tepui.sim.machine.trace import TraceStep as TraceStep
from tepui.sim.machine.trace import line_number
from tepui.sim.machine.watch import Watcher
from tepui.sim.resources import Resources

_REPORTS_KEPT: Final = 100
_LARGEST_INVERSE_W: Final = 32768  # a shader that divides by w clamps 1/w to this


class StepLimitError(LimitError):
    """A wave ran past the step limit, as an endless loop does."""


@dataclass
class OutOfRange:
    """An access outside its buffer or array. The load gave zero, or the store was dropped."""

    what: str  # such as "load of 4 bytes at offset 512 of set 0 binding 1 (512 bytes)"
    place: str = ""  # these three are as in `TraceStep`
    line: int = 0
    file: str = ""

    def where(self, shader_file: str) -> str:
        return f"{self.file or shader_file}:{line_number(self.line)}" if self.line else shader_file

    def __str__(self) -> str:
        return self.what + (f" (at {self.place})" if self.place else "")


@dataclass(frozen=True)
class Bug:
    """Something wrong with a shader as it was written, which a GPU may well hide."""

    kind: Literal["race", "barrier", "unwritten", "derivative", "nan", "mediump", "unchecked"]
    message: str  # with its files and lines
    harmless: bool = False  # with the resources that were bound
    # A race within a workgroup, at addresses that no input decides: other inputs would show it too.
    inherent: bool = False

    def __str__(self) -> str:
        return self.message


class Printed(str):
    """The text of one `printf` in one invocation."""

    file = ""
    line = 0
    invocation = ""  # in words

    def in_full(self) -> str:
        return (f"{self.file}:{self.line}: " if self.line else "") + f"{self.invocation}: {self}"


@dataclass
class Monitor:
    """How to run, who watches, and what was observed. One monitor may gather several launches."""

    step_limit: int = limits.SIMULATED_STEPS  # for one wave
    trace_lane: int | None = None  # the invocation to trace, as `Layout.invocation` counts
    executed: int = 0  # instructions, each counted once for every wave that ran it
    trace: list[TraceStep] = field(default_factory=list)
    out_of_range: list[OutOfRange] = field(default_factory=list)
    bugs: list[Bug] = field(default_factory=list)  # those that `sim.checks` found, and let pass
    printed: list[Printed] = field(default_factory=list)
    weighs: bool = True  # slow instructions count as several steps, so that the limit bounds the time
    watchers: list[Watcher] = field(default_factory=list)
    # The only workgroups of a dispatch to run, by flat number (x counts fastest). They keep their true ids.
    workgroups: Sequence[int] | None = None

    def steps_of(self, accesses_memory: bool, is_texture: bool) -> int:
        """What one instruction counts as."""
        steps = limits.TEXTURE_STEPS if is_texture else limits.ACCESS_STEPS if accesses_memory else 1
        return steps if self.weighs else 1

    def check_steps(self, steps: int) -> None:
        """Call with the number of steps that the busiest wave has taken."""
        if steps > self.step_limit:
            raise StepLimitError(f"stopped at the limit of {self.step_limit:,} steps: is a loop endless?")

    def report(self, access: OutOfRange) -> None:
        """Keep the first report for each instruction."""
        seen = any((old.place, old.line) == (access.place, access.line) for old in self.out_of_range)
        if not seen and len(self.out_of_range) < _REPORTS_KEPT:
            self.out_of_range.append(access)


@dataclass
class VertexBatch:
    """n vertices of one instance. An attribute that is absent reads as zero."""

    vertex_index: Words  # (n,), with the base vertex added
    attributes: dict[int, Words]  # location -> (n, 4)
    instance_index: int = 0  # with the base instance added
    base_vertex: int = 0
    base_instance: int = 0
    draw_index: int = 0


@dataclass
class VertexResult:
    position: Floats  # (n, 4)
    varyings: dict[int, Words]  # location -> (n, 4)
    point_size: Floats | None = None  # (n,)
    clip_distances: Floats | None = None  # (n, as many as the shader has)
    cull_distances: Floats | None = None
    layer: Words | None = None  # (n,)
    viewport: Words | None = None  # (n,)
    shading_rate: Words | None = None  # (n,), cut to two pixels each way
    projected: bool = False  # `position` is (x/w, y/w, z/w, 1/w): the shader did the division
    times_w: tuple[int, ...] = ()  # the locations that are then stored divided by that 1/w
    poison: dict[str, Mask] = field(default_factory=dict)

    def project(self, times_w: tuple[int, ...]) -> VertexResult:
        """These results as a shader stores them that divides by w itself, rounding and all."""
        with np.errstate(all="ignore"):
            inverse = floats.rcp(self.position[:, 3:])
            inverse = np.fmin(np.fmax(inverse, -_LARGEST_INVERSE_W), _LARGEST_INVERSE_W)
            position = np.hstack([self.position[:, :3] * inverse + 0, inverse])
            varyings = {
                at: float_bits(as_floats(words) * floats.rcp(inverse)) if at in times_w else words
                for at, words in self.varyings.items()
            }
        return replace(self, position=position, varyings=varyings, projected=True, times_w=times_w)

    def clip_position(self) -> Floats:
        """The position in clip space, however it was stored."""
        if not self.projected:
            return self.position
        position = self.position.copy()
        position[:, 3] = 1
        with np.errstate(all="ignore"):
            return position / self.position[:, 3:]

    def plain_varyings(self) -> dict[int, Words]:
        """The varyings as the shader wrote them, however they were stored."""
        inverse = self.position[:, 3:]
        with np.errstate(all="ignore"):
            return {
                at: float_bits(as_floats(words) * inverse) if at in self.times_w else words
                for at, words in self.varyings.items()
            }

    def arrays(self) -> dict[str, Array]:
        """Everything written, by the names that `poison` uses."""
        named: dict[str, Array | None] = {
            "position": self.position,
            "point size": self.point_size,
            "clip distances": self.clip_distances,
            "cull distances": self.cull_distances,
            "layer": self.layer,
            "viewport": self.viewport,
            "shading rate": self.shading_rate,
            **{f"location {location}": words for location, words in self.varyings.items()},
        }
        return {name: array for name, array in named.items() if array is not None}


@dataclass
class QuadBatch:
    """q quads of 2x2 pixels with one sample each. Lanes are (x, y), (x+1, y), (x, y+1), (x+1, y+1).

    Uncovered lanes are helpers, and need valid barycentrics too. A varying is
    `tepui.sim.floats.interpolate` of its three corners, or corner 0 if it is flat; an absent one reads zero.
    """

    attributes: dict[int, Words]  # location -> (q, 3 corners, 4); corner 0 is the provoking vertex
    perspective: Floats  # (q, 4, 2): the weights i and j of corners 1 and 2
    linear: Floats  # (q, 4, 2): the same without perspective correction
    coverage: Mask  # (q, 4)
    position: Floats  # (q, 4, 3): FragCoord's x and y (centres lie at .5) and z
    w: Floats  # (q, 4): clip w; FragCoord.w is 1 / w
    front_facing: Mask  # (q,)
    primitive_id: Words | None = None  # (q,); None reads zero, as below
    point_coord: Floats | None = None  # (q, 4, 2)
    clip_distances: Floats | None = None  # (q, 3 corners, as many as the vertex shader has)
    cull_distances: Floats | None = None
    shading_rate: Words | None = None  # (q,), as `interface.SHADING_RATE`, and at most two pixels each way
    vertices: int = 3  # of each primitive


@dataclass
class QuadResult:
    colours: dict[int, Words]  # location -> (q, 4 lanes, 4)
    alive: Mask  # (q, 4): covered and not discarded; other lanes' values mean nothing
    depth: Floats | None = None  # (q, 4), if the shader writes it
    sample_mask: Words | None = None  # (q, 4), likewise
    stencil: Words | None = None  # (q, 4), likewise: the stencil test's reference, in the low 8 bits
    poison: dict[str, Mask] = field(default_factory=dict)

    def arrays(self) -> dict[str, Array]:
        """Everything written, by the names that `poison` uses."""
        named: dict[str, Array | None] = {
            "alive": self.alive,
            "depth": self.depth,
            "sample mask": self.sample_mask,
            "stencil": self.stencil,
            **{f"location {location}": words for location, words in self.colours.items()},
        }
        return {name: array for name, array in named.items() if array is not None}


class Executable(Protocol):
    """One shader, ready to run. Only the method for its stage is called.

    Each raises `SimulationError` if the code breaks a rule of its machine, and `StepLimitError` past the
    monitor's step limit. A batch may be of any size.
    """

    def dispatch(self, resources: Resources, groups: tuple[int, int, int], monitor: Monitor) -> None: ...

    def shade_vertices(self, resources: Resources, batch: VertexBatch, monitor: Monitor) -> VertexResult: ...

    def shade_quads(self, resources: Resources, batch: QuadBatch, monitor: Monitor) -> QuadResult: ...


def count_invocations(interface: Interface, groups: tuple[int, int, int]) -> int:
    """Of a dispatch, which is refused past the limit."""
    count = math.prod(groups) * interface.invocations()
    if count > limits.DISPATCHED_INVOCATIONS:
        raise LimitError(f"the dispatch is over the limit of {limits.DISPATCHED_INVOCATIONS:,} invocations")
    return count
