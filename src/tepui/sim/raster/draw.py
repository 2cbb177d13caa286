"""One draw call, from vertex attributes to the framebuffer."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from tepui.ir.interface import Varying
from tepui.sim.arrays import Array, Floats, Mask, Words
from tepui.sim.executable import Executable, Monitor, QuadBatch, QuadResult, VertexBatch, VertexResult
from tepui.sim.raster.output import Framebuffer
from tepui.sim.raster.primitives import assemble
from tepui.sim.raster.scan import QUADS_AT_ONCE, Quads, Scanner
from tepui.sim.raster.state import State
from tepui.sim.resources import Resources
from tepui.sim.varyings import converted, narrow, widen


@dataclass
class Geometry:
    topology: str
    strips: Sequence[Sequence[int]]  # vertex indices; several runs where primitives restart
    # By location: (vertices, 4), or (4,) for a value that every vertex shares.
    attributes: dict[int, Words] = field(default_factory=dict)
    instances: int = 1
    base_vertex: int = 0


@dataclass
class Draw:
    vertex: Executable
    fragment: Executable | None
    resources: Resources
    framebuffer: Framebuffer
    state: State = field(default_factory=State)
    early_tests: bool = False  # the fragment shader asks for depth and stencil tests before it runs
    traced_pixel: tuple[int, int] | None = None
    # The vertex shader's inputs and the fragment shader's outputs, of which some may have 16 bits.
    inputs: Sequence[Varying] = ()
    outputs: Sequence[Varying] = ()


def draw(call: Draw, geometry: Geometry, monitor: Monitor) -> None:
    """Draw the geometry. The monitor's `trace_lane` picks a vertex, unless the call names a pixel."""
    indices = sorted({index for strip in geometry.strips for index in strip})
    if not indices:
        return
    rows = {index: row for row, index in enumerate(indices)}
    primitives = [
        primitive
        for strip in geometry.strips
        for primitive in assemble(geometry.topology, [rows[index] for index in strip], call.state.opengl)
    ]
    attributes = {
        location: words[indices] if words.ndim == 2 else np.tile(words, (len(indices), 1))
        for location, words in converted(narrow, geometry.attributes, call.inputs).items()
    }
    for instance in range(geometry.instances):
        batch = VertexBatch(np.array(indices, np.uint32), attributes, instance, geometry.base_vertex)
        vertices = call.vertex.shade_vertices(call.resources, batch, monitor)
        if not call.state.rasterizer_discard_enable:
            with np.errstate(all="ignore"):
                for scanned in _scan(call, vertices, primitives):
                    _shade_and_merge(call, vertices, scanned, monitor)


def _scan(call: Draw, vertices: VertexResult, primitives: list[tuple[int, ...]]) -> Iterator[list[Quads]]:
    """The quads of consecutive primitives, as many as are worth shading at once."""
    scanner = Scanner(vertices, call.state, call.framebuffer.width, call.framebuffer.height)
    scanned: list[Quads] = []
    count = 0
    for number, primitive in enumerate(primitives):
        for quads in scanner.scan(primitive):
            quads.primitive_id = number
            scanned.append(quads)
            count += len(quads.x)
            if count >= QUADS_AT_ONCE:
                yield scanned
                scanned, count = [], 0
    if scanned:
        yield scanned


def _shade_and_merge(call: Draw, vertices: VertexResult, scanned: list[Quads], monitor: Monitor) -> None:
    if call.early_tests:
        for quads in scanned:
            quads.coverage = _tested(call, quads, quads.coverage, quads.z)
    result = _shade(call, _batch(vertices, scanned), monitor)
    result.colours = converted(widen, result.colours, call.outputs)
    start = 0
    for quads in scanned:
        own = slice(start, start := start + len(quads.x))
        alive = result.alive[own]
        if result.sample_mask is not None:
            alive = alive & (result.sample_mask[own] & 1 == 1)
        if not call.early_tests:
            alive = _tested(call, quads, alive, quads.z if result.depth is None else result.depth[own])
        lanes = np.flatnonzero(alive)
        x, y = quads.x.reshape(-1)[lanes], quads.y.reshape(-1)[lanes]
        for location, colours in result.colours.items():
            if location < len(call.framebuffer.colours):
                call.framebuffer.write(call.state, location, x, y, colours[own].reshape(-1, 4)[lanes])


def _tested(call: Draw, quads: Quads, alive: Mask, z: Floats) -> Mask:
    if not call.framebuffer.depth_stencil:
        return alive
    passed = np.zeros(alive.shape, bool)
    passed[alive] = call.framebuffer.test(
        call.state, quads.x[alive], quads.y[alive], z[alive], quads.front_facing
    )
    return passed


def _shade(call: Draw, batch: QuadBatch, monitor: Monitor) -> QuadResult:
    if call.fragment is None:
        return QuadResult({}, batch.coverage)
    traced_vertex, monitor.trace_lane = monitor.trace_lane, None
    if call.traced_pixel:
        at_pixel = (batch.position[..., :2].astype(int) == call.traced_pixel).all(axis=-1)
        monitor.trace_lane = next(map(int, np.flatnonzero(at_pixel & batch.coverage)), None)
    try:
        return call.fragment.shade_quads(call.resources, batch, monitor)
    finally:
        monitor.trace_lane = traced_vertex


def _batch(vertices: VertexResult, parts: list[Quads]) -> QuadBatch:
    counts = [len(quads.x) for quads in parts]
    corners = np.array([quads.corners for quads in parts])

    def joined(name: str) -> Array:
        return np.concatenate([getattr(quads, name) for quads in parts])

    def at_corners(values: Array) -> Array:
        return np.repeat(values[corners], counts, axis=0)

    return QuadBatch(
        attributes={location: at_corners(words) for location, words in vertices.plain_varyings().items()},
        perspective=joined("perspective"),
        linear=joined("linear"),
        coverage=joined("coverage"),
        position=np.stack([joined("x") + 0.5, joined("y") + 0.5, joined("z")], axis=-1, dtype=np.float32),
        w=joined("w"),
        front_facing=np.repeat([quads.front_facing for quads in parts], counts),
        primitive_id=np.repeat(np.array([quads.primitive_id for quads in parts], np.uint32), counts),
        point_coord=joined("point_coord"),
        clip_distances=None if vertices.clip_distances is None else at_corners(vertices.clip_distances),
        cull_distances=None if vertices.cull_distances is None else at_corners(vertices.cull_distances),
    )
