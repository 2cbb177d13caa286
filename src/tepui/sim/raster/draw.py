"""One draw call, from vertex attributes to the framebuffer."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np

from tepui import limits
from tepui.ir.interface import LAYER, PRIMITIVE_ID, VIEWPORT_INDEX, Varying
from tepui.sim.arrays import Array, Floats, Mask, Words, in_turns
from tepui.sim.executable import Executable, Monitor, QuadBatch, QuadResult, VertexBatch, VertexResult
from tepui.sim.primitives import as_vertices, by_location
from tepui.sim.raster.amplify import Amplifier, Primitives, Stage, check_topology
from tepui.sim.raster.output import Framebuffer
from tepui.sim.raster.primitives import assemble, assemble_inputs, last_first
from tepui.sim.raster.scan import QUADS_AT_ONCE, Quads, Scanner
from tepui.sim.raster.state import State
from tepui.sim.resources import Resources
from tepui.sim.samples import locations
from tepui.sim.varyings import converted, narrow, widen


@dataclass
class Geometry:
    topology: str
    strips: Sequence[Sequence[int] | Array]  # vertex indices; several runs where primitives restart
    # By location: (vertices, 4), or (4,) for a value that every vertex shares.
    attributes: dict[int, Words] = field(default_factory=dict)
    instances: int = 1
    base_vertex: int = 0
    base_instance: int = 0
    per_instance: dict[int, Words] = field(default_factory=dict)  # by location: (instances, 4)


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
    middle: Sequence[Stage] = ()  # the tessellation and geometry shaders, in order


def draw(call: Draw, geometry: Geometry, monitor: Monitor) -> None:
    """Draw the geometry. The monitor's `trace_lane` picks a vertex, unless the call names a pixel.

    In a framebuffer of several samples, the fragment shader runs for each, and must be compiled for that.
    """
    strips = [np.asarray(strip, np.int64) for strip in geometry.strips if len(strip)]
    if not strips:
        return
    indices = np.unique(np.concatenate(strips))
    primitives = _assembled(call, geometry.topology, [np.searchsorted(indices, strip) for strip in strips])
    amplifier = Amplifier(call.middle, call.resources, call.state, monitor)
    for instance in range(geometry.instances):
        given = geometry.attributes | {at: words[instance] for at, words in geometry.per_instance.items()}
        attributes = {
            location: words[indices] if words.ndim == 2 else np.tile(words, (len(indices), 1))
            for location, words in converted(narrow, given, call.inputs).items()
        }
        first = geometry.base_instance
        batch = VertexBatch(
            indices.astype(np.uint32), attributes, first + instance, geometry.base_vertex, first
        )
        vertices = call.vertex.shade_vertices(call.resources, batch, monitor)
        if not call.middle:
            rasterise(call, vertices, primitives, {}, monitor)
            continue
        ids = np.arange(len(primitives), dtype=np.uint32)
        for made in amplifier.run(Primitives(by_location(vertices), primitives, ids)):
            _rasterise_made(call, made, monitor)


def _assembled(call: Draw, topology: str, strips: list[Array]) -> Array:
    state = call.state
    if not call.middle and topology != "PATCH_LIST":
        return np.concatenate([assemble(topology, strip, state.opengl) for strip in strips])
    size = state.patch_control_points
    primitives = np.concatenate([assemble_inputs(topology, strip, size, state.opengl) for strip in strips])
    check_topology(call.middle, topology, primitives.shape[1])
    return primitives


def _rasterise_made(call: Draw, made: Primitives, monitor: Monitor) -> None:
    """A fragment's primitive id is its patch's, or what a geometry shader wrote."""
    corners = last_first(made.corners) if call.state.opengl else made.corners
    ids = made.vertices[PRIMITIVE_ID][corners[:, 0], 0] if PRIMITIVE_ID in made.vertices else made.ids
    count = max([int(corners.max()) + 1, *map(len, made.vertices.values())])
    vertices = as_vertices(made.vertices, count, call.middle[-1].interface.outputs)
    rasterise(call, vertices, corners, {PRIMITIVE_ID: np.pad(ids[:, None], ((0, 0), (0, 3)))}, monitor)


def rasterise(
    call: Draw, vertices: VertexResult, primitives: Array, per_primitive: dict[int, Words], monitor: Monitor
) -> None:
    """`primitives` has rows of vertices, the provoking one first. `per_primitive` has four words for each."""
    if call.state.rasterizer_discard_enable:
        return
    flat = dict(per_primitive)
    for location, index in ((LAYER, vertices.layer), (VIEWPORT_INDEX, vertices.viewport)):
        if index is not None:
            flat[location] = np.pad(index[primitives[:, :1]], ((0, 0), (0, 3)))
    target = call.framebuffer
    with np.errstate(all="ignore"):
        for sample, offset in enumerate(locations(target.samples) - np.float32(0.5)):
            for quads in _joined(_scan(call, vertices, primitives, flat.get(VIEWPORT_INDEX), offset)):
                batch = _batch(vertices, quads, flat)
                batch.vertices = primitives.shape[1]
                if target.samples > 1:
                    _move_to_sample(batch, offset)
                    quads.x = quads.x * target.samples + sample
                if target.layered and LAYER in flat:
                    layer = flat[LAYER][quads.primitive_id, :1].astype(np.int64)
                    quads.y = quads.y + layer * target.height
                    quads.coverage &= layer < target.layers
                _shade_and_merge(call, batch, quads, sample, monitor)


def _move_to_sample(batch: QuadBatch, offset: Floats) -> None:
    """A batch's positions are its sample's, but its weights are the centres': see `sim/samples.py`."""
    batch.position[..., :2] += offset
    for weights in (batch.perspective, batch.linear):
        across, down = weights[:, 1:2] - weights[:, :1], weights[:, 2:3] - weights[:, :1]
        weights -= across * offset[0] + down * offset[1]


def _scan(
    call: Draw, vertices: VertexResult, primitives: Array, viewports: Words | None, offset: Floats
) -> Iterator[Quads]:
    state, target = call.state, call.framebuffer

    @cache
    def scanner(index: int) -> Scanner:
        own = replace(state, viewport=state.viewports.get(index, state.viewport))
        return Scanner(vertices, own, target.width, target.height, target.depth_bits, offset)

    if viewports is None or not state.viewports:
        yield from scanner(0).scan(primitives)
        return
    first = 0
    for index, run in itertools.groupby(np.minimum(viewports[:, 0], limits.VIEWPORTS).tolist()):
        end = first + len(list(run))
        for quads in scanner(index).scan(primitives[first:end]):
            yield replace(quads, primitive_id=quads.primitive_id + first)
        first = end


def _joined(parts: Iterator[Quads]) -> Iterator[Quads]:
    """The quads of consecutive primitives, as many as are worth shading at once."""
    scanned: list[Quads] = []
    count = 0
    for quads in parts:
        scanned.append(quads)
        count += len(quads.x)
        if count >= QUADS_AT_ONCE:
            yield Quads.joined(scanned)
            scanned, count = [], 0
    if scanned:
        yield Quads.joined(scanned)


def _shade_and_merge(call: Draw, batch: QuadBatch, quads: Quads, sample: int, monitor: Monitor) -> None:
    rounds = in_turns(quads.y[:, 0] << 32 | quads.x[:, 0])  # quads at one place merge one after another
    if call.early_tests:
        batch.coverage = _tested(call, quads, rounds, quads.coverage, quads.z)
    result = _shade(call, batch, monitor)
    colours = {
        at: words.reshape(-1, 4) for at, words in converted(widen, result.colours, call.outputs).items()
    }
    alive = result.alive
    if result.sample_mask is not None:
        alive = alive & (result.sample_mask >> sample & 1 == 1)
    if not call.early_tests:
        z = quads.z if result.depth is None else result.depth
        alive = _tested(call, quads, rounds, alive, z, result.stencil)
    for apart in rounds:
        lanes = _lanes(apart, alive)
        x, y = quads.x.reshape(-1)[lanes], quads.y.reshape(-1)[lanes]
        second = colours[1][lanes] if call.state.blend_enable and 1 in colours else None
        for location, words in colours.items():
            if location < len(call.framebuffer.colours):
                call.framebuffer.write(call.state, location, x, y, words[lanes], second)


def _lanes(quads: Array, alive: Mask) -> Array:
    """The living lanes of some quads, each numbered 4 x quad + lane."""
    lanes: Array = (4 * quads[:, None] + np.arange(4))[alive[quads]]
    return lanes


def _tested(
    call: Draw, quads: Quads, rounds: list[Array], alive: Mask, z: Floats, stencil: Words | None = None
) -> Mask:
    if not call.framebuffer.depth_stencil:
        return alive
    passed = np.zeros(alive.size, bool)
    x, y, z = quads.x.reshape(-1), quads.y.reshape(-1), z.reshape(-1)
    for apart in rounds:
        for front in (True, False):
            lanes = _lanes(apart[quads.front_facing[apart] == front], alive)
            reference = None if stencil is None else stencil.reshape(-1)[lanes]
            passed[lanes] = call.framebuffer.test(call.state, x[lanes], y[lanes], z[lanes], front, reference)
    return passed.reshape(alive.shape)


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


def _batch(vertices: VertexResult, quads: Quads, per_primitive: dict[int, Words]) -> QuadBatch:
    corners, rows = quads.corners, quads.primitive_id
    attributes = {location: words[corners] for location, words in vertices.plain_varyings().items()}
    attributes |= {location: words[rows, None].repeat(3, axis=1) for location, words in per_primitive.items()}
    ids = attributes.pop(PRIMITIVE_ID)[:, 0, 0] if PRIMITIVE_ID in attributes else rows.astype(np.uint32)
    return QuadBatch(
        attributes=attributes,
        perspective=quads.perspective,
        linear=quads.linear,
        coverage=quads.coverage,
        position=np.stack([quads.x + 0.5, quads.y + 0.5, quads.z], axis=-1, dtype=np.float32),
        w=quads.w,
        front_facing=quads.front_facing,
        primitive_id=ids,
        point_coord=quads.point_coord,
        clip_distances=None if vertices.clip_distances is None else vertices.clip_distances[corners],
        cull_distances=None if vertices.cull_distances is None else vertices.cull_distances[corners],
    )
