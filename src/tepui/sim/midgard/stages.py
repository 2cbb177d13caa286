"""A vertex shader's attributes and outputs, and a fragment shader's varyings and results."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from tepui.ir import interface as io
from tepui.limits import COLOUR_TARGETS
from tepui.sim import floats, samples, texture
from tepui.sim.arrays import Array, Floats, Words, as_floats, float_bits
from tepui.sim.executable import QuadBatch, QuadResult, VertexBatch, VertexResult
from tepui.sim.machine.fault import Fault
from tepui.sim.machine.lanes import word
from tepui.sim.machine.stages import corners, fetched_attributes, projected_result, quad_result, widened_quads
from tepui.sim.midgard.lanes import Batch, Lanes
from tepui.sim.varyings import narrow
from tepui.targets.midgard import abi
from tepui.targets.midgard.isa import instruction as isa


def _location(locations: list[int], slot: int) -> int:
    return locations[slot] if slot < len(locations) else slot


def _by_slot(lanes: Lanes, slots: Array, rows_of: Callable[[int], Words]) -> list[Words]:
    """The four words of each lane's slot."""
    values = np.zeros((lanes.count, 4), np.uint32)
    for slot in np.unique(slots).tolist():
        np.copyto(values, rows_of(slot), where=(slots == slot)[:, None])
    return list(np.ascontiguousarray(values.T))


class Vertices:
    def __init__(self, batch: Batch, given: VertexBatch) -> None:
        self.batch, self.launch, self.interface = batch, batch.launch, batch.bindings.interface
        self.attributes = fetched_attributes(given, self.interface, self.launch.state)
        self.ids = {
            abi.VERTEX_ID: given.vertex_index - word(given.base_vertex),
            abi.INSTANCE_ID: word(given.instance_index - given.base_instance),
        }
        self.written: dict[int, Words] = {}  # by location

    def attribute(self, lanes: Lanes, slots: Array) -> list[Words]:
        def rows(slot: int) -> Words:
            if slot in self.ids:
                return lanes.pick(self.ids[slot])[:, None]
            absent = np.zeros((1, 4), np.uint32)
            return lanes.pick(self.attributes.get(_location(self.launch.attributes, slot), absent))

        return _by_slot(lanes, slots, rows)

    def _output(self, location: int) -> Words:
        return self.written.setdefault(location, np.zeros((self.batch.count, 4), np.uint32))

    def store(self, lanes: Lanes, slots: Array, words: list[Words]) -> None:
        rows = np.column_stack([lanes.spread(each) for each in words])
        for slot in np.unique(slots).tolist():
            chosen = lanes.spread(slots == slot)
            self._output(_location(self.launch.varyings, slot))[lanes.index[chosen]] = rows[chosen]

    def result(self) -> VertexResult:
        return projected_result(self._output, self.interface, self.launch.noperspective)


class Fragments:
    """Four lanes make a quad. Those that are not covered run as helpers, if the launch asks for them."""

    def __init__(self, batch: Batch, quads: QuadBatch) -> None:
        self.batch, self.launch, self.interface = batch, batch.launch, batch.bindings.interface
        self.quads = widened_quads(quads, self.interface)
        batch.helpers = ~quads.coverage.reshape(-1)
        self.alive = ~batch.helpers
        self.samples = self.launch.state.samples
        self.written: dict[int, Words] = {}  # by location
        self.targets = np.zeros(batch.count, np.int64)  # for each lane, a mask of those written out
        self.waited = np.zeros(batch.count, np.bool_)  # for the tile

    def _own(self, lanes: Lanes, by_quad: Array) -> Array:
        return lanes.pick(by_quad.reshape(-1, *by_quad.shape[2:]))

    def _weights(self, flags: int, linear: bool) -> Floats:
        both = self.quads.linear if linear else self.quads.perspective
        if flags & isa.PER_SAMPLE and self.samples > 1:
            ids = samples.sample_ids(self.quads, self.samples)
            on_sample = (self.quads.position[..., :2] % 1 != 0.5).any(axis=-1, keepdims=True)
            return np.where(on_sample, samples.weights_at_sample(both, ids, self.samples), both)
        return both

    def _rows(self, lanes: Lanes, location: int, flags: int) -> Words:
        quads = self.quads
        if location == abi.FRAG_COORD:
            return float_bits(self._own(lanes, np.dstack([quads.position, floats.rcp(quads.w)])))
        if location == abi.FRONT_FACING:
            return -word(quads.front_facing[lanes.index // 4, None])
        if location == io.POINT_COORD:
            given = np.zeros((*quads.w.shape, 2)) if quads.point_coord is None else quads.point_coord
            return float_bits(np.pad(self._own(lanes, given), ((0, 0), (0, 2))))
        words: Words = corners(quads, location)[lanes.index // 4]
        if flags & isa.FLAT:
            return words[:, 0]
        times_w = location in self.launch.noperspective
        weights = self._own(lanes, self._weights(flags, times_w or not flags & isa.PERSPECTIVE))
        p0, p1, p2 = as_floats(words).swapaxes(0, 1)
        values = floats.interpolate(p0, p1, p2, weights[:, :1], weights[:, 1:])
        return float_bits(values * self._own(lanes, quads.w)[:, None] if times_w else values)

    def varying(self, lanes: Lanes, slots: Array, flags: int) -> list[Words]:
        return _by_slot(
            lanes, slots, lambda slot: self._rows(lanes, _location(self.launch.varyings, slot), flags)
        )

    def special(self, lanes: Lanes, selector: int) -> Words:
        if selector not in (isa.SAMPLE_MASK, isa.SAMPLE_ID):
            raise Fault(f"there is no special value {selector}")
        find = samples.pixel_masks if selector == isa.SAMPLE_MASK else samples.sample_ids
        return self._own(lanes, find(self.quads, self.samples))

    def tile(self, lanes: Lanes, target: int, sample: Array) -> list[Words]:
        if not self.waited[lanes.index].all():
            raise Fault("the tile is read before a `wait_tile`")
        if (self.targets[lanes.index] >> target & 1).any():
            raise Fault(f"colour target {target} is read after its writeout")
        image = lanes.bindings.tile(target)
        x, y, _ = np.floor(self._own(lanes, self.quads.position)).astype(np.int64).T
        place = texture.locate(image, [x, y], 0, 0, sample if image.samples > 1 else 0)
        return list(np.ascontiguousarray(texture.fetch(image, *place).T))

    def write_out(self, lanes: Lanes, target: int, values: dict[int, list[Words]]) -> None:
        """`values` has colours, the depth and the stencil, by location."""
        bit = 1 << min(target, COLOUR_TARGETS)
        if (self.targets[lanes.index] & bit).any():
            raise Fault(f"target {target} is written out twice")
        self.targets[lanes.index] |= bit
        for location, words in values.items():
            rows = self.written.setdefault(location, np.zeros((self.batch.count, len(words)), np.uint32))
            rows[lanes.index] = np.column_stack([lanes.spread(each) for each in words])

    def result(self) -> QuadResult:
        written = {at: rows for at, rows in self.written.items() if at >= io.FIRST_BUILT_IN}
        for output in self.interface.outputs:  # a channel that the shader lacks may hold anything
            if output.location < io.FIRST_BUILT_IN:
                own, zeros = slice(output.component, output.component + output.count), (self.batch.count, 4)
                colour = written.setdefault(output.location, np.zeros(zeros, np.uint32))
                colour[:, own] = narrow(self.written.get(output.location, colour)[:, own], output)
        return quad_result(written, self.alive)


def vertices_of(lanes: Lanes) -> Vertices:
    assert isinstance(lanes.batch.stage, Vertices)  # `rules.py` keeps each word to its stage
    return lanes.batch.stage


def fragments_of(lanes: Lanes) -> Fragments:
    assert isinstance(lanes.batch.stage, Fragments)
    return lanes.batch.stage
