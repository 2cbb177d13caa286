"""A fragment shader's varyings, discards and results."""

from __future__ import annotations

import numpy as np

from tepui.errors import SimulationError
from tepui.ir import interface as io
from tepui.ir.interface import Interface
from tepui.sim import floats, samples, texture
from tepui.sim.arrays import Array, Floats, Mask, Words, as_floats, float_bits
from tepui.sim.executable import QuadBatch, QuadResult
from tepui.sim.machine.lanes import word
from tepui.sim.machine.stages import corners, quad_result, widened_quads
from tepui.sim.mali.bindings import TILE_CONVERSION
from tepui.sim.mali.lanes import Batch, Lanes
from tepui.sim.mali.operands import unpack_halves, widen_halves
from tepui.targets.mali import abi


def fragments_of(lanes: Lanes) -> Fragments:
    if not isinstance(lanes.batch.stage, Fragments):
        raise SimulationError("only a fragment shader may do this")
    return lanes.batch.stage


class Fragments:
    """Four lanes make a quad. Uncovered and discarded lanes run on as helpers."""

    def __init__(self, batch: Batch, quads: QuadBatch, interface: Interface) -> None:
        self.batch, self.interface = batch, interface
        self.launch = batch.bindings.launch
        self.quads = widened_quads(quads, interface)
        covered = quads.coverage.reshape(-1)
        batch.helpers = ~covered
        self.samples = self.launch.state.samples
        masks = samples.pixel_masks(quads, self.samples).reshape(-1)
        self.coverage = masks.copy()  # as the shader last gave it
        self.written: dict[int, Words] = {}  # by location
        self.interpolating = np.zeros(len(quads.coverage), np.int64)  # for each quad, a mask of slots
        x, y = (np.floor(quads.position[..., axis]).reshape(-1).astype(np.int64) & 0xFFFF for axis in (0, 1))
        self.pixels, ids = (x, y), samples.sample_ids(quads, self.samples).reshape(-1)
        batch.preload(
            abi.BACK_FACING, np.repeat(~quads.front_facing, 4), x | y << 16, masks, masks | ids << 16
        )

    def sample_offset(self, ids: Array) -> Words | None:
        """From the pixel's corner, as an explicit offset is given."""
        x, y = (256 * samples.locations(self.samples)[ids % self.samples]).astype(np.uint32).T
        return None if self.samples == 1 else x | y << 16

    def tile(self, lanes: Lanes, place: Words, conversion: Words) -> list[Words]:
        """LD_TILE. The place's bytes are the sample, the target, x and y, where 255 is the lane's own."""
        target = int(place[0]) >> 8 & 0xFF
        if (place >> 8 != 0xFF0000 | target).any():
            raise SimulationError("the simulator reads only one target, at each lane's own pixel")
        if (conversion != TILE_CONVERSION + target).any():
            raise SimulationError(f"the conversion is not that of colour target {target}")
        if target in self.written:
            raise SimulationError(f"colour target {target} is read after it was blended into")
        image = lanes.bindings.tile(target)
        pixel = [lanes.spread(axis[lanes.index]) for axis in self.pixels]
        sample = lanes.spread(place & 0xFF).astype(np.int64) if image.samples > 1 else 0
        return list(np.ascontiguousarray(texture.fetch(image, *texture.locate(image, pixel, 0, 0, sample)).T))

    def _location(self, slot: int) -> int:
        return self.launch.varyings[slot] if slot < len(self.launch.varyings) else slot

    def _weights(self, lanes: Lanes, both: Floats, offset: Words | None) -> list[Floats]:
        """i and j. An offset is x and y from the pixel's corner, in 8.8 fixed point."""
        weights = [lanes.pick(both[..., axis].reshape(-1)) for axis in (0, 1)]
        if offset is not None:
            x, y = ((half.astype(np.int16) / np.float32(256) - 0.5) for half in unpack_halves([offset], 2))
            for axis in (0, 1):
                quad = both[lanes.index // 4, :, axis]
                along_x = floats.fma(quad[:, 1] - quad[:, 0], x, weights[axis])
                weights[axis] = floats.fma(quad[:, 2] - quad[:, 0], y, along_x)
        return weights

    def _interpolated(self, lanes: Lanes, location: int, count: int, offset: Words | None) -> list[Words]:
        if location == io.POINT_COORD:
            return [*self.special(lanes, "point"), word(0), word(0)][:count]
        linear = location in self.launch.noperspective
        weights = self._weights(lanes, self.quads.linear if linear else self.quads.perspective, offset)
        words = corners(self.quads, location)[lanes.index // 4]
        values = []
        for component in range(count):
            p0, p1, p2 = as_floats(words[..., component]).T
            value = floats.interpolate(p0, p1, p2, *weights)
            values.append(float_bits(value * lanes.pick(self.quads.w.reshape(-1)) if linear else value))
        return values

    def varying(
        self, lanes: Lanes, slots: Words, count: int, flat: bool, offset: Words | None
    ) -> list[Words]:
        values = np.zeros((count, lanes.count), np.uint32)
        for slot in np.unique(slots).tolist():
            location = self._location(slot)
            if flat:
                found: Array = corners(self.quads, location)[lanes.index // 4, 0, :count].T
            else:
                found = np.array(
                    [lanes.spread(one) for one in self._interpolated(lanes, location, count, offset)]
                )
            np.copyto(values, found, where=slots == slot)
        return list(values)

    def take_sample_position(self, lanes: Lanes) -> None:
        """A varying load keeps its position in a hidden register, of which a quad has one."""
        quads = lanes.index // 4
        if self.interpolating[quads].any():
            raise SimulationError("an earlier varying load of the same quad has not been awaited")
        self.interpolating[quads] = 1 << lanes.step.slot

    def awaited(self, lanes: Lanes, slots: int) -> None:
        """The scoreboard is the warp's, so a wait also covers its lanes that are not running."""
        self.interpolating[np.isin(self.batch.waves[::4], lanes.waves, kind="table")] &= ~slots

    def special(self, lanes: Lanes, name: str) -> list[Words]:
        quads = self.quads
        if name == "point":
            given = (
                np.zeros((*quads.w.shape, 2), np.float32) if quads.point_coord is None else quads.point_coord
            )
            values = [given[..., 0], given[..., 1]]
        else:
            values = [quads.position[..., 2] if name == "frag_z" else floats.rcp(quads.w)]
        return [float_bits(value.reshape(-1)[lanes.index]) for value in values]

    def discard(self, lanes: Lanes, chosen: Mask) -> None:
        self.batch.helpers[lanes.index] |= chosen

    def test_coverage(self, lanes: Lanes, coverage: Words) -> Words:
        """ATEST and ZS_EMIT: alpha-to-coverage is off, and the depth test comes later."""
        self.coverage[lanes.index] = coverage
        return coverage

    def set_built_in(self, lanes: Lanes, location: int, value: Words) -> None:
        self.written.setdefault(location, np.zeros(self.batch.count, np.uint32))[lanes.index] = value

    def blend(self, lanes: Lanes, target: int, coverage: Words, words: list[Words], half: bool) -> None:
        self.test_coverage(lanes, coverage)
        colour = self.written.setdefault(target, np.zeros((self.batch.count, 4), np.uint32))
        values = unpack_halves(words, 2 * len(words)) if half else words
        for output in self.interface.outputs:
            if output.location == target:
                for component in range(output.component, min(output.component + output.count, len(values))):
                    value = values[component]
                    if half and output.bits == 32:
                        (value,) = widen_halves([value], output.kind[0])
                    colour[lanes.index, component] = value & 0xFFFF if output.bits == 16 else value

    def result(self) -> QuadResult:
        if any(output.location == io.SAMPLE_MASK for output in self.interface.outputs):
            return quad_result(self.written | {io.SAMPLE_MASK: self.coverage}, ~self.batch.helpers)
        return quad_result(self.written, ~self.batch.helpers & (self.coverage & 1 != 0))
