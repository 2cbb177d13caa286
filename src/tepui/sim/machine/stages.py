"""A stage's inputs and outputs by location, built-in ones included, whatever the hardware calls them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from tepui.ir import interface as io
from tepui.ir.state import PipelineState
from tepui.sim.arrays import Floats, Mask, Words, as_floats, float_bits
from tepui.sim.attributes import in_formats
from tepui.sim.executable import QuadBatch, QuadResult, VertexBatch, VertexResult
from tepui.sim.varyings import converted, distance_count, narrow, widen


def widened_quads(quads: QuadBatch, interface: io.Interface) -> QuadBatch:
    """As interpolators hold them: with every varying in 32 bits."""
    return replace(quads, attributes=converted(widen, quads.attributes, interface.inputs))


def fetched_attributes(
    vertices: VertexBatch, interface: io.Interface, state: PipelineState
) -> dict[int, Words]:
    """As they come out of their formats, in 32 bits."""
    return converted(widen, in_formats(vertices.attributes, interface, state), interface.inputs)


def corners(quads: QuadBatch, location: int) -> Words:
    """A fragment input, as (quads, 3 corners, 4 components). One that is absent is zero."""
    if location in quads.attributes:
        return quads.attributes[location]
    words = np.zeros((len(quads.coverage), 3, 4), np.uint32)
    if location == io.PRIMITIVE_ID and quads.primitive_id is not None:
        words[..., 0] = quads.primitive_id[:, None]
    for first, given in ((io.CLIP_DISTANCE, quads.clip_distances), (io.CULL_DISTANCE, quads.cull_distances)):
        if given is not None and location in (first, first + 1):
            part = given[..., 4 * (location - first) :][..., :4]
            words[..., : part.shape[2]] = float_bits(part)
    return words


def no_vertices() -> VertexResult:
    return VertexResult(np.zeros((0, 4), np.float32), {})


def vertex_result(written: Mapping[int, Words]) -> VertexResult:
    """From a row of words for each vertex. A scalar is first in its row; distances fill theirs."""

    def scalar(location: int) -> Words | None:
        return written[location][:, 0] if location in written else None

    def floats(words: Words | None) -> Floats | None:
        return None if words is None or not words.shape[-1] else as_floats(words)

    return VertexResult(
        as_floats(written[io.POSITION]),
        {location: words for location, words in written.items() if location < io.FIRST_BUILT_IN},
        point_size=floats(scalar(io.POINT_SIZE)),
        clip_distances=floats(written.get(io.CLIP_DISTANCE)),
        cull_distances=floats(written.get(io.CULL_DISTANCE)),
        layer=scalar(io.LAYER),
        viewport=scalar(io.VIEWPORT_INDEX),
        shading_rate=scalar(io.SHADING_RATE),
    )


def projected_result(
    stored: Callable[[int], Words], interface: io.Interface, times_w: Sequence[int]
) -> VertexResult:
    """Of a shader that divides by w itself, and stores a location as four 32-bit numbers."""
    outputs = interface.outputs
    locations = {each.location for each in outputs} | {io.POSITION}
    written = {at: stored(at) for at in sorted(locations) if at <= io.POINT_SIZE}
    for first in (io.CLIP_DISTANCE, io.CULL_DISTANCE):
        written[first] = np.hstack([stored(first), stored(first + 1)])[:, : distance_count(outputs, first)]
    result = vertex_result(written)
    result.projected, result.times_w = True, tuple(times_w)
    # Numbers of 16 bits are given as the shader had them.
    halves = {each.location for each in outputs if each.bits == 16}
    plain = {at: words for at, words in result.plain_varyings().items() if at in halves}
    result.varyings |= converted(narrow, plain, outputs)
    result.times_w = tuple(at for at in times_w if at not in halves)
    return result


def quad_result(written: Mapping[int, Words], alive: Mask) -> QuadResult:
    """From four words for each pixel at a colour's location, and one at a built-in one."""
    colours = {at: words.reshape(-1, 4, 4) for at, words in written.items() if at < io.FIRST_BUILT_IN}
    scalars = {at: words.reshape(-1, 4) for at, words in written.items() if at not in colours}
    depth = as_floats(scalars[io.DEPTH]) if io.DEPTH in scalars else None
    return QuadResult(
        colours, alive.reshape(-1, 4), depth, scalars.get(io.SAMPLE_MASK), scalars.get(io.STENCIL)
    )
