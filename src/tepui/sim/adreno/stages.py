"""What the hardware does around a vertex or fragment shader: its inputs, varyings and outputs."""

from __future__ import annotations

import numpy as np

from tepui.analysis.types import varying_at
from tepui.errors import SimulationError
from tepui.ir import interface as io
from tepui.ir.interface import Interface, Varying
from tepui.sim import floats, samples
from tepui.sim.adreno import textures
from tepui.sim.adreno.lanes import Batch, Lanes, home
from tepui.sim.adreno.texels import to_registers
from tepui.sim.arrays import Array, Floats, Words, as_floats, float_bits
from tepui.sim.attributes import in_formats
from tepui.sim.executable import QuadBatch, QuadResult, VertexBatch, VertexResult
from tepui.sim.machine.lanes import word
from tepui.sim.machine.stages import corners, quad_result, vertex_result, widened_quads
from tepui.sim.resources import Image
from tepui.sim.varyings import narrow, widen
from tepui.targets.adreno import abi
from tepui.targets.adreno.isa import instruction as isa


def _resized(words: Words, declared: Varying | None, from_half: bool, to_half: bool) -> Words:
    if from_half == to_half:
        return words
    as_halves = Varying(0, 0, 1, declared.kind if declared else "float", 16)
    return (narrow if to_half else widen)(np.ascontiguousarray(words), as_halves)


def _outputs(batch: Batch, interface: Interface) -> dict[int, Words]:
    """Four words for each lane, by location."""
    written, aliases = {}, batch.bindings.colour_aliases
    for location, place in batch.bindings.launch.outputs.items():
        written[location] = words = np.zeros((batch.count, 4), np.uint32)
        for component in range(4):
            if location < io.FIRST_BUILT_IN and 4 * location + component in aliases:
                value: Array = aliases[4 * location + component]
            elif place.mask >> component & 1:
                key, shift = home(place.register + component, place.half)
                if key >= isa.REGISTERS:
                    raise SimulationError(f"output {location} is not in ordinary registers")
                value = batch.registers.copy(key) >> shift & (0xFFFF if place.half else 0xFFFFFFFF)
            else:
                continue
            declared = varying_at(interface.outputs, location, component)
            is_narrow = declared is not None and declared.bits == 16
            words[:, component] = _resized(value.astype(np.uint32), declared, place.half, is_narrow)
    return written


def start_vertices(batch: Batch, vertices: VertexBatch, interface: Interface) -> None:
    launch = batch.bindings.launch
    batch.preload(launch.inputs.get(abi.VERTEX_ID), vertices.vertex_index)
    batch.preload(launch.inputs.get(abi.INSTANCE_ID), vertices.instance_index)
    batch.preload(launch.inputs.get(abi.VIEW_INDEX), 0)
    fetched = in_formats(vertices.attributes, interface, launch.state)  # by fixed-function hardware
    for location, place in launch.attributes.items():
        words = fetched.get(location, np.zeros((1, 4), np.uint32))
        values = []
        for component in range(4):
            declared = varying_at(interface.inputs, location, component)
            is_narrow = declared is not None and declared.bits == 16
            values.append(_resized(words[:, component], declared, is_narrow, place.half))
        batch.preload(place, *values)


def finish_vertices(batch: Batch, interface: Interface) -> VertexResult:
    launch, written = batch.bindings.launch, _outputs(batch, interface)
    nothing = np.zeros((batch.count, 4), np.uint32)
    distances = np.hstack([written.pop(io.CLIP_DISTANCE + part, nothing) for part in range(2)])
    clip, cull = launch.clip_distances, launch.cull_distances
    written[io.CLIP_DISTANCE], written[io.CULL_DISTANCE] = (
        distances[:, :clip],
        distances[:, clip : clip + cull],
    )
    return vertex_result({io.POSITION: nothing} | written)


class Fragments:
    """Four lanes make a quad. Uncovered and killed lanes run on as helpers."""

    def __init__(self, batch: Batch, quads: QuadBatch, interface: Interface) -> None:
        self.batch, self.interface, self.launch = batch, interface, batch.bindings.launch
        self.quads = widened_quads(quads, interface)
        self.components = {
            varying.at + component: (varying, component)
            for varying in self.launch.varyings
            for component in range(4)
            if varying.mask >> component & 1
        }
        batch.helpers, batch.interpolator = ~quads.coverage.reshape(-1), self
        count = self.launch.state.samples
        self.ids = samples.sample_ids(quads, count).reshape(-1)
        x, y, z = quads.position.reshape(-1, 3).T
        inverse_w = float_bits(floats.rcp(quads.w).reshape(-1))
        given: dict[str, list[Array]] = {
            abi.FRAG_COORD: [(16 * x).astype(np.int64), (16 * y).astype(np.int64), float_bits(z), inverse_w],
            abi.FRONT_FACE: [np.repeat(np.where(quads.front_facing, 0, -1), 4)],
            abi.SAMPLE_ID: [self.ids],
            abi.SAMPLE_MASK_IN: [samples.pixel_masks(quads, count).reshape(-1)],
            abi.CENTER_RHW: [inverse_w],
            abi.VIEW_INDEX: [word(0)],
        }
        for name, place in self.launch.inputs.items():
            batch.preload(place, *(given.get(name) or map(float_bits, self._weights(name))))

    def _weights(self, name: str) -> list[Floats]:
        if not name.startswith("barycentric"):
            raise SimulationError(f"a fragment shader has no input {name}")
        both = self.quads.linear if "linear" in name else self.quads.perspective
        if name.endswith("sample"):
            both = samples.weights_at_sample(both, self.ids, self.launch.state.samples)
        return [both[..., axis].reshape(-1) for axis in (0, 1)]

    def varying(self, lanes: Lanes, index: int, weights: list[Array] | None) -> Words:
        if index not in self.components:
            raise SimulationError(f"the launch has no varying component {index}")
        (varying, component), quads = self.components[index], self.quads
        if varying.location == io.POINT_COORD:
            given = quads.point_coord
            return (
                word(0) if given is None else float_bits(given[..., component % 2].reshape(-1)[lanes.index])
            )
        words: Words = corners(quads, varying.location)[lanes.index // 4, :, component].T
        if weights is None or varying.flat:
            return np.ascontiguousarray(words[0])
        p0, p1, p2 = as_floats(words)
        return float_bits(floats.interpolate(p0, p1, p2, *weights))

    def prefetch(self) -> None:
        lanes, bindings = self.batch.everyone(), self.batch.bindings
        if len(self.launch.prefetches) > abi.MOST_PREFETCHES:
            raise SimulationError(f"a launch has at most {abi.MOST_PREFETCHES} prefetches")
        for each in self.launch.prefetches:
            weights: list[Array] = list(self._weights(each.weights))
            coords = [
                lanes.spread(self.varying(lanes, each.coordinates_at + axis, weights)) for axis in (0, 1)
            ]
            image, sampler = bindings.texture(*each.texture), bindings.sampler(*each.sampler)
            if not isinstance(image, Image) or image.dim != "2d":
                raise SimulationError("only a two-dimensional texture can be prefetched")
            request = textures.Request("sam", coords)
            texels = textures.sample(
                lanes, request, textures.Quads(lanes, request), image, sampler, lanes.writers()
            )
            half = isa.U16 if image.format.is_integer else isa.F16
            self.batch.preload(each.place, *to_registers(texels, half if each.place.half else isa.U32).T)

    def result(self) -> QuadResult:
        written = _outputs(self.batch, self.interface)
        shaped = {
            at: words if at < io.FIRST_BUILT_IN else words[:, 0].copy() for at, words in written.items()
        }
        return quad_result(shaped, ~self.batch.helpers)
