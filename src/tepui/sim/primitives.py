"""How the runner calls a tessellation or geometry shader, on the interpreter or on a simulator.

Everything is kept by location, as in `executable.py`, and here the built-ins are too: a scalar is first in
its four words, and clip and cull distances take up to two locations each. An absent input reads as zero.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Final, Protocol, cast

import numpy as np

from tepui.ir import interface as io
from tepui.sim.arrays import Array, Floats, Mask, Words, float_bits
from tepui.sim.executable import Executable, Monitor, VertexResult
from tepui.sim.machine.stages import vertex_result
from tepui.sim.resources import Resources
from tepui.sim.varyings import distance_count

_NAMES: Final = {
    io.POSITION: "position",
    io.POINT_SIZE: "point size",
    io.CLIP_DISTANCE: "clip distances",
    io.CLIP_DISTANCE + 1: "clip distances from 4",
    io.CULL_DISTANCE: "cull distances",
    io.CULL_DISTANCE + 1: "cull distances from 4",
    io.LAYER: "layer",
    io.VIEWPORT_INDEX: "viewport",
    io.PRIMITIVE_ID: "primitive id",
    io.SHADING_RATE: "shading rate",
    io.PRIMITIVE_INDICES: "indices",
    io.CULL_PRIMITIVE: "cull flag",
    io.TESS_LEVEL_OUTER: "outer levels",
    io.TESS_LEVEL_INNER: "inner levels",
}


@dataclass
class PrimitiveBatch:
    """p patches, or input primitives of a geometry shader, each of `size` vertices."""

    size: int
    primitive_id: Words  # (p,)
    vertices: dict[int, Words]  # location -> (p, size, 4)
    # The rest is for an evaluation shader, which runs for m points.
    patch: dict[int, Words] = field(default_factory=dict)  # location -> (p, 4)
    rows: Array = field(default_factory=lambda: np.zeros(0, np.int64))  # (m,): each one's patch, rising
    coordinates: Floats = field(default_factory=lambda: np.zeros((0, 2), np.float32))  # (m, 2): u and v

    def invocations(self, interface: io.Interface) -> int:
        if interface.stage == io.TESS_EVALUATION:
            return len(self.rows)
        return len(self.primitive_id) * invocations_each(interface)

    def first(self, count: int) -> PrimitiveBatch:
        """Just so many patches or primitives."""
        vertices, patch = (
            {at: words[:count] for at, words in each.items()} for each in (self.vertices, self.patch)
        )
        points = self.rows < count
        return PrimitiveBatch(
            self.size, self.primitive_id[:count], vertices, patch, self.rows[points], self.coordinates[points]
        )


def invocations_each(interface: io.Interface) -> int:
    """Of a control shader for a patch, or of a geometry shader for a primitive."""
    return interface.instances if interface.stage == io.GEOMETRY else interface.output_vertices


@dataclass
class PrimitiveResult:
    # Location -> (rows, 4). A control shader's row is patch x `output_vertices` + vertex, and an evaluation
    # shader's is the point. A geometry shader's rise in the order of emission, and some may be unused.
    vertices: dict[int, Words]
    patch: dict[int, Words] = field(default_factory=dict)  # of a control shader: location -> (p, 4)
    # Of a geometry shader: (m, 1 to 3) rows, by input primitive, then instance, then emission. Triangle i
    # of a strip is (i, i + 1, i + 2), or (i, i + 2, i + 1) if i is odd. A strip too short for one gives none.
    primitives: Array | None = None
    sources: Array | None = None  # (m,): the input primitive of each
    poison: dict[str, Mask] = field(default_factory=dict)  # shaped as `arrays` are

    def arrays(self) -> dict[str, Array]:
        """Everything that the next stage gets. A geometry shader's vertices are (m, corners, 4)."""
        rows = slice(None) if self.primitives is None else self.primitives
        named: dict[str, Array] = (
            {} if self.sources is None else {"primitives": self.sources.astype(np.uint32)}
        )
        named |= {location_name(at): words[rows] for at, words in self.vertices.items()}
        return named | {location_name(at): words for at, words in self.patch.items()}


class PrimitiveExecutable(Protocol):
    """What the `Executable` of a target that takes these stages also has."""

    def shade_primitives(
        self, resources: Resources, batch: PrimitiveBatch, monitor: Monitor
    ) -> PrimitiveResult: ...


def shade_primitives(
    executable: Executable, resources: Resources, batch: PrimitiveBatch, monitor: Monitor
) -> PrimitiveResult:
    return cast(PrimitiveExecutable, executable).shade_primitives(resources, batch, monitor)


def location_name(location: int) -> str:
    if location >= io.FIRST_PATCH:
        return f"patch location {location - io.FIRST_PATCH}"
    return _NAMES.get(location, f"location {location}")


def by_location(vertices: VertexResult) -> dict[int, Words]:
    """All that a stage wrote, in rows of four words."""
    located = vertices.plain_varyings() | {io.POSITION: float_bits(vertices.clip_position())}
    for location, values in (
        (io.POINT_SIZE, vertices.point_size),
        (io.CLIP_DISTANCE, vertices.clip_distances),
        (io.CULL_DISTANCE, vertices.cull_distances),
        (io.LAYER, vertices.layer),
        (io.VIEWPORT_INDEX, vertices.viewport),
        (io.SHADING_RATE, vertices.shading_rate),
    ):
        if values is not None:
            words = (values[:, None] if values.ndim == 1 else values).view(np.uint32)
            words = np.pad(words, ((0, 0), (0, -words.shape[1] % 4)))
            located |= {location + at // 4: words[:, at : at + 4] for at in range(0, words.shape[1], 4)}
    return located


def as_vertices(located: dict[int, Words], count: int, declared: list[io.Varying]) -> VertexResult:
    """The other way, for the rasteriser. `declared` says how many distances there are."""
    nothing = np.zeros((count, 4), np.uint32)
    written = {io.POSITION: nothing} | located
    for first in (io.CLIP_DISTANCE, io.CULL_DISTANCE):
        both = np.hstack([located.get(first, nothing), located.get(first + 1, nothing)])
        written[first] = both[:, : distance_count(declared, first)]
    return vertex_result(written)
