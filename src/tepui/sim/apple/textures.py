"""Samples, image reads and writes, and the loading of state registers, put to the shared texture unit."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Final

import numpy as np

from tepui.sim import cubes, texture
from tepui.sim.apple.alu import Builder
from tepui.sim.apple.driver import FIRST_SAMPLER, SAMPLER_MARK
from tepui.sim.apple.images import DESCRIPTOR_BYTES, Placed
from tepui.sim.apple.waves import Action, Waves, as_float, float_as_bits, signed
from tepui.sim.arrays import Array, Floats, Mask, Words, as_floats, float_bits
from tepui.sim.machine.fault import Fault
from tepui.sim.machine.memory import by_descriptor
from tepui.sim.machine.registers import UNDEFINED
from tepui.sim.machine.watch import Kind
from tepui.sim.resources import Image, Sampler
from tepui.targets.apple import abi
from tepui.targets.apple.isa import instruction as isa
from tepui.targets.apple.isa import names
from tepui.targets.apple.isa.instruction import Instruction, Operand, bits_of, kind_of, value_of

_AXES: Final = {"1d": 1, "2d": 2, "3d": 3, "cube": 3}


def _descriptor_at(waves: Waves, base: Operand, offset: int, size: int) -> bytes:
    address = int(waves.source(base)[0, 0]) + offset
    rows, mapped = waves.driver.space.load(np.array([address]), size)
    if not mapped.all():
        raise Fault(f"there is no descriptor at {waves.driver.regions.describe(address)}")
    return rows.tobytes()


def _image(waves: Waves, heap: Operand, number: int, writes: bool) -> Placed:
    driver = waves.driver
    if heap != isa.NONE:
        return driver.images.find(_descriptor_at(waves, heap, number, DESCRIPTOR_BYTES), writes)
    if number not in driver.texture_states:
        raise Fault(f"ts{number} has not been loaded")
    return driver.images.find(driver.texture_states[number], writes)


def _sampler(waves: Waves, number: int) -> Sampler:
    driver = waves.driver
    if 0 <= number - FIRST_SAMPLER < len(driver.samplers):
        return driver.samplers[number - FIRST_SAMPLER]
    if number not in driver.sampler_states:
        raise Fault(f"there is no sampler {number}" if number else "ss0 is only for texel fetches")
    return driver.sampler_states[number]


def _load_state(instruction: Instruction) -> Action:
    (base, offset), number = instruction.sources, value_of(instruction.dest)

    def run(waves: Waves) -> None:
        if not waves.active[0, 0]:
            return
        driver, at = waves.driver, int(waves.source(offset)[0, 0])
        if instruction.name == "load_texture":
            driver.texture_states[number] = _descriptor_at(waves, base, at, DESCRIPTOR_BYTES)
            return
        index = int.from_bytes(_descriptor_at(waves, base, at, 8), "little") - SAMPLER_MARK - FIRST_SAMPLER
        if not 0 <= index < len(driver.samplers):
            raise Fault("what it names is no sampler")
        driver.sampler_states[number] = driver.samplers[index]

    return run


def _each_resource(waves: Waves, chosen: Mask, items: list[Operand]) -> Iterator[tuple[list[int], Mask]]:
    """Each combination of these operands' values, with the lanes that have it."""
    if not chosen.any():
        return
    if all(kind_of(item) != isa.REGISTER for item in items):
        yield [value_of(item) for item in items], chosen
        return
    columns = np.stack([waves.spread(waves.source(item)).reshape(-1) for item in items], axis=1)
    for row, same in by_descriptor(columns, chosen.reshape(-1)):
        yield row, same.reshape(waves.shape) & chosen


class _Request:
    """The operands of some lanes, which have one image."""

    def __init__(self, waves: Waves, instruction: Instruction, chosen: Mask, placed: Placed) -> None:
        self.waves, self.instruction, self.chosen = waves, instruction, chosen
        self.placed, self.image = placed, placed.image
        self.dimension = names.name_of(names.DIMENSIONS, instruction.get("dim"))
        self.axes = _AXES[self.dimension.partition("_")[0]]
        item = instruction.sources[3]
        self.bits, values = bits_of(item), self.vector(item)
        self.coordinates, extra = (
            values[: self.axes],
            [value.astype(np.int64) for value in values[self.axes :]],
        )
        # A sample's number and then the layer follow, in 16 bits each.
        halves = [
            half
            for value in extra
            for half in ([value] if self.bits == 16 else [value & 0xFFFF, value >> 16])
        ]
        self.sample = halves.pop(0) if "ms" in self.dimension else 0
        self.layer = halves[0] if "array" in self.dimension else None

    def vector(self, item: Operand) -> list[Array]:
        return [self.waves.spread(value)[self.chosen] for value in self.waves.read_vector(item)]

    def locate(self, level: Array | int, offsets: list[Array], writes: bool) -> tuple[Array, Mask]:
        """A read clamps its level and layer, so that a program which wants zero must see to it."""
        image = self.image
        place = [
            (value if self.bits == 16 else signed(value, 32)).astype(np.int64) for value in self.coordinates
        ]
        for axis, offset in enumerate(offsets):
            place[axis] = place[axis] + offset
        if image.dim == "buffer" or (writes and image.samples > 1 and self.dimension == "2d"):
            x, y = [*place, 0 * place[0]][:2]
            rows, exists = self.placed.texel_rows(x + y * abi.TEXEL_BUFFER_WIDTH)
            return rows, exists & (x >= 0) & (x < abi.TEXEL_BUFFER_WIDTH)
        layer = 0 if self.layer is None else self.layer
        if not writes:
            layer, level = np.minimum(layer, image.layers - 1), np.minimum(level, image.levels - 1)
        return texture.locate(image, place, layer, level, self.sample if image.samples > 1 else 0)

    def reference_and_offsets(self) -> tuple[Floats | None, list[Array]]:
        item = self.instruction.sources[5]
        if item == isa.NONE:
            return None, []
        values = self.vector(item)
        if bits_of(item) == 32:
            return as_floats(values[0]), []
        nibbles = [(values[-1].astype(np.int64) >> 4 * axis & 15 ^ 8) - 8 for axis in range(self.axes)]
        return as_floats(values[0] | values[1] << 16) if len(values) > 1 else None, nibbles

    def fetch(self) -> Words:
        rows, exists = self.locate(
            self.vector(self.instruction.sources[4])[0].astype(np.int64),
            self.reference_and_offsets()[1],
            False,
        )
        if self.waves.batch.probe.watchers:
            self.waves.batch.probe.texels(Kind.LOAD, self.image, self.waves.lanes(self.chosen), rows, exists)
        return texture.fetch(self.image, rows, exists)

    def lookup(self) -> texture.Lookup:
        coordinates, layer = [as_float(value, self.bits) for value in self.coordinates], self.layer
        if self.dimension.startswith("cube"):
            face, *coordinates = cubes.project(coordinates)
            layer = face if layer is None else 6 * layer + face
        axes, (reference, offsets) = self.image.axes, self.reference_and_offsets()
        coordinates, offsets = (
            [*given, *[np.zeros_like(given[0])] * 2][:axes] if given else []
            for given in (coordinates, offsets)
        )
        return texture.Lookup(coordinates, layer, offsets, reference, self.waves.batch.probe.taps())

    def level(self, lookup: texture.Lookup) -> tuple[Floats, Floats | None]:
        """The level of detail, and the least that it may be."""
        mode, item = names.name_of(names.LOD_MODES, self.instruction.get("lod")), self.instruction.sources[4]
        values = self.vector(item)
        least = as_float(values.pop(), 16) if "_min" in mode.removeprefix("lod_min") else None
        if mode.startswith("lod_min"):
            return as_float(values[0], 16), None
        if mode.startswith("lod_grad"):
            if bits_of(item) == 16:
                values = [low | high << 16 for low, high in zip(values[::2], values[1::2], strict=True)]
            ddx, ddy = ([as_floats(value) for value in values[axis::2]] for axis in (0, 1))
            if self.dimension.startswith("cube"):
                direction = [as_float(value, self.bits) for value in self.coordinates]
                ddx, ddy = cubes.project_gradient(direction, ddx), cubes.project_gradient(direction, ddy)
            axes = len(lookup.coords)
            return texture.gradient_lod(self.image, ddx[:axes], ddy[:axes]), least
        bias = as_float(values[0], 16)  # with none, the operand is an immediate zero
        return (
            bias if self.waves.batch.stage.live is None else texture.implicit_lod(self.image, lookup) + bias
        ), least

    def filter(self, sampler: Sampler, wanted: Mask) -> Words:
        image, lookup, gather = self.image, self.lookup(), self.instruction.get("gather")
        if gather:
            texels = texture.gather(image, sampler, lookup, gather >> 1)
        elif self.instruction.get("query_lod"):
            both = texture.query_lod(image, sampler, self.level(lookup)[0])
            return float_bits(np.column_stack([*both, *both]))
        else:
            texels = texture.sample(image, sampler, lookup, *self.level(lookup))
        if lookup.taps:
            self.waves.batch.probe.sampled(image, self.waves.lanes(self.chosen), lookup.taps, wanted)
        if lookup.layer is not None:  # the program must clamp it
            texels[lookup.layer >= image.layers] = UNDEFINED
        return texels


def _sized(texels: Words, is_integer: bool, bits: int) -> Array:
    return texels if is_integer or bits == 32 else float_as_bits(as_floats(texels), 16)


def _sample(instruction: Instruction) -> Action:
    heap, image, sampler = instruction.sources[:3]
    fetches, bits = instruction.name == "smpi", bits_of(instruction.dest)
    components = [n for n in range(4) if instruction.get("mask") >> n & 1]
    if instruction.get("gather") and len(components) < 4:
        raise Fault("a gather does not obey its mask")

    def run(waves: Waves) -> list[Array]:
        result = np.zeros((*waves.shape, 4), np.uint32)
        for (number, sampler_number), chosen in _each_resource(waves, waves.active, [image, sampler]):
            placed = _image(waves, heap, number, False)
            if fetches:
                texels = _Request(waves, instruction, chosen, placed).fetch()
            else:  # a level of detail comes from the whole quad, whether or not it is active
                quads = chosen.reshape(-1, 4).any(axis=1).repeat(4).reshape(waves.shape)
                request = _Request(waves, instruction, quads, placed)
                texels = request.filter(_sampler(waves, sampler_number), chosen[quads])[chosen[quads]]
            is_integer = placed.image.format.is_integer and not instruction.get("query_lod")
            result[chosen] = _sized(texels, is_integer, bits)
        return [result[..., n].copy() for n in components]

    return run


def _widened(value: Array, image: Image) -> Array:
    if not image.format.is_integer:
        return float_bits(as_float(value, 16))
    return signed(value, 16).view(np.uint32) if image.format.kind == "sint" else value


def _write(instruction: Instruction) -> Action:
    data, heap, image, _, level = instruction.sources

    def run(waves: Waves) -> None:
        for (number,), chosen in _each_resource(waves, waves.writers(), [image]):
            request = _Request(waves, instruction, chosen, _image(waves, heap, number, True))
            rows, exists = request.locate(request.vector(level)[0].astype(np.int64), [], True)
            texels = np.stack(request.vector(data), axis=1)
            if waves.batch.probe.watchers:
                waves.batch.probe.texels(Kind.STORE, request.image, waves.lanes(chosen), rows, exists)
            texture.store(
                request.image,
                rows,
                exists,
                texels if bits_of(data) == 32 else _widened(texels, request.image),
            )

    return run


BUILDERS: Final[dict[str, Builder]] = {
    **dict.fromkeys(("smpf", "smpi"), _sample),
    **dict.fromkeys(("load_texture", "load_sampler"), _load_state),
    "imgw": _write,
}
