"""A fragment shader's varyings, sample masks and colours.

Colours are reported as the program gives them to the tile, before the hardware converts them to its format.
"""

from __future__ import annotations

from typing import Final

import numpy as np

from tepui.analysis.types import varying_at
from tepui.ir import interface as io
from tepui.ir.interface import Interface, Varying
from tepui.sim import floats, samples, texture
from tepui.sim.apple.alu import Builder
from tepui.sim.apple.waves import POISON, Action, Batch, Stage, Waves, float_as_bits
from tepui.sim.arrays import Array, Floats, Words, as_floats, float_bits
from tepui.sim.executable import QuadBatch, QuadResult
from tepui.sim.machine.fault import Fault
from tepui.sim.machine.stages import corners, quad_result, widened_quads
from tepui.sim.resources import Slot
from tepui.sim.varyings import narrow, widen
from tepui.targets.apple import abi
from tepui.targets.apple.abi import Coefficient, Colour
from tepui.targets.apple.isa import instruction as isa
from tepui.targets.apple.isa import names
from tepui.targets.apple.isa.instruction import Instruction, Operand, bits_of, count_of, kind_of, value_of

_TILE_SIDE: Final = 32


class Fragments(Stage):
    """Four lanes make a quad. A lane with no live sample runs on as a helper."""

    def __init__(self, batch: Batch, quads: QuadBatch, interface: Interface, tests_itself: bool) -> None:
        self.batch, self.interface, self.launch = batch, interface, batch.driver.launch
        self.quads = widened_quads(quads, interface)
        self.samples, self.tests_itself = self.launch.state.samples, tests_itself
        self.sample_ids = samples.sample_ids(quads, self.samples)
        self.live: Array = batch.by_wave(samples.invocation_masks(quads, self.samples)).copy()
        self.tested = np.zeros_like(self.live)  # the samples whose depth test has run
        self.written: dict[int, Words] = {}  # by location, for every lane
        self.pixel = [np.floor(quads.position[..., axis]).astype(np.int64) for axis in (0, 1)]
        batch.special = {
            "thread_in_grid_x": lambda: self.pixel[0],
            "thread_in_grid_y": lambda: self.pixel[1],
            "threadgroup_in_grid_z": lambda: np.array(0),  # the layer
            "samples_log2": lambda: np.array(self.samples.bit_length() - 1),
            "backfacing": lambda: np.repeat(~quads.front_facing, 4),
            "input_sample_mask": lambda: samples.pixel_masks(quads, self.samples),
            "internal_coverage_mask": lambda: self.live.copy(),
            "is_active_thread": lambda: self.live != 0,
        }
        if self.launch.per_sample:
            undefined = POISON[0, 0] & 0xFFFF0000
            batch.preload(abi.NESTING, np.full(quads.coverage.size, undefined))
            batch.preload(abi.SAMPLE_BIT, 1 << self.sample_ids | undefined)

    def coefficient(self, number: int) -> Coefficient:
        if number >= len(self.launch.coefficients):
            raise Fault(f"there are only {len(self.launch.coefficients)} coefficient registers")
        return self.launch.coefficients[number]

    def flat(self, coefficient: Coefficient) -> Words:
        return corners(self.quads, coefficient.location)[:, 0, coefficient.component].repeat(4).reshape(-1, 4)

    def value(self, coefficient: Coefficient, projected: bool, sample: Array | None = None) -> Floats:
        """At every pixel's centre, or at these samples."""
        quads, location = self.quads, coefficient.location
        if coefficient.mode == abi.FLAT:
            value = as_floats(self.flat(coefficient))
        elif location == io.POSITION:
            value = quads.position[..., 2] if coefficient.component == 2 else floats.rcp(quads.w)
        elif location == io.POINT_COORD and quads.point_coord is not None:
            return quads.point_coord[..., coefficient.component]
        else:
            both = quads.linear if coefficient.mode == abi.LINEAR else quads.perspective
            if sample is not None:
                both = samples.weights_at_sample(both, sample, self.samples)
            p0, p1, p2 = as_floats(corners(quads, location)[..., coefficient.component]).T[..., None]
            value = floats.interpolate(p0, p1, p2, both[..., 0], both[..., 1])
        if projected == (coefficient.mode == abi.PERSPECTIVE):
            return value
        return value * quads.w if projected else value / quads.w

    def plane(self, coefficient: Coefficient) -> list[Array]:
        """A, B and C, through the first three pixels of each quad. A flat input is its C."""
        if coefficient.mode == abi.FLAT:
            return [*[np.full(self.quads.w.shape, POISON[0, 0])] * 2, self.flat(coefficient)]
        value = self.value(coefficient, False).astype(np.float64)
        a, b = value[:, 1] - value[:, 0], value[:, 2] - value[:, 0]
        x, y = (axis[:, 0] % _TILE_SIDE + 0.5 for axis in self.pixel)
        return [float_bits(part).repeat(4) for part in (a, b, value[:, 0] - a * x - b * y)]

    def test(self, waves: Waves, targets: Array, kept: Array) -> None:
        """Kills the targets that are not kept, and tests the others."""
        rows = waves.units
        targets = targets * waves.active & self.live[rows]
        if (targets & self.tested[rows]).any():
            raise Fault("a sample is killed or tested after its depth test has run")
        self.live[rows] &= ~(targets & ~kept)
        self.tested[rows] |= targets & kept

    def require_tested(self, waves: Waves, lanes: Array, when: str) -> None:
        if self.tests_itself and ((self.live & ~self.tested)[waves.units] * lanes).any():
            raise Fault(f"a sample has been neither killed nor tested {when}")

    def set_built_in(self, waves: Waves, location: int, value: Array, chosen: Array) -> None:
        words = self.written.setdefault(location, np.zeros(self.batch.layout.lanes, np.uint32))
        words[waves.lanes(chosen)] = waves.spread(value)[chosen]

    def set_colour(
        self, waves: Waves, location: int, component: int, value: Array, bits: int, chosen: Array
    ) -> None:
        colour = self.written.setdefault(location, np.zeros((self.batch.layout.lanes, 4), np.uint32))
        if (output := varying_at(self.interface.outputs, location, component)) is not None:
            words = waves.spread(value)[chosen]
            if bits != output.bits:
                words = (
                    narrow(words, output) if bits == 32 else widen(words, Varying(0, 0, 1, output.kind, 16))
                )
            colour[waves.lanes(chosen), component] = words

    def target_at(self, instruction: Instruction) -> Colour:
        offset, form = instruction.get("offset"), names.name_of(names.FORMATS, instruction.get("format"))
        colour = next((each for each in self.launch.colours if each.offset == offset), None)
        if colour is None or offset >= abi.TILE_BYTES:
            raise Fault(f"no colour target begins at byte {offset} of the tile")
        if form != colour.format or instruction.get("mask") >> colour.channels:
            raise Fault(f"colour target {colour.location} has {colour.channels} channels of {colour.format}")
        if kind_of(instruction.sources[-2]) == isa.REGISTER:
            raise Fault("the simulator reaches only each lane's own pixel")
        return colour

    def run_epilog(self, waves: Waves) -> None:
        """What Honeykrisp would add to a program that has none."""
        launch, lanes = self.launch, waves.own(self.batch.present)
        if launch.per_sample:
            own = waves.own(self.batch.by_wave(1 << self.sample_ids))
            if ((waves.read(abi.NESTING, 16) != 0) | (waves.read(abi.SAMPLE_BIT, 16) != own))[lanes].any():
                raise Fault("r0l and r1l are not as the program found them")
        if launch.writes_depth:
            self.set_built_in(waves, io.DEPTH, waves.read(abi.DEPTH, 32), lanes)
        if launch.writes_stencil:
            self.set_built_in(waves, io.STENCIL, waves.read(abi.STENCIL, 16), lanes)
        if not (launch.writes_depth or launch.writes_stencil):
            self.require_tested(waves, lanes, "when the program ends")
        if launch.masks_samples:
            self.live[waves.units] &= waves.read(abi.KEPT_SAMPLES, 16)
        for colour in launch.colours:
            given = isa.register(abi.FIRST_COLOUR + 8 * colour.location, colour.bits, 4)
            values = waves.read_vector(given)
            if colour.location == 0 and launch.alpha0_is_one:
                values[3] = float_as_bits(np.ones((1, 1)), colour.bits).astype(np.uint32)
            for component, value in enumerate(values):
                self.set_colour(waves, colour.location, component, value, colour.bits, lanes)

    def finish(self, waves: Waves) -> None:
        self.require_tested(waves, waves.own(self.batch.present), "when the program ends")

    def result(self) -> QuadResult:
        count, declared = self.quads.coverage.size, {output.location for output in self.interface.outputs}
        written = {at: words[:count] for at, words in self.written.items() if at in declared}
        live = self.live.reshape(-1)[:count]
        return quad_result(
            written | ({io.SAMPLE_MASK: live} if io.SAMPLE_MASK in declared else {}), live != 0
        )


def _fragments(waves: Waves) -> Fragments:
    assert isinstance(waves.batch.stage, Fragments)
    return waves.batch.stage


def _by_coefficient(waves: Waves, item: Operand) -> list[tuple[int, Array]]:
    """Each coefficient register that the operand names, with the lanes in which it does."""
    numbers = waves.source(item)
    return [(number, numbers == number) for number in np.unique(waves.spread(numbers)[waves.active]).tolist()]


def _interpolate(instruction: Instruction) -> Action:
    projected, count = instruction.name == "iterproj", count_of(instruction.dest)
    if instruction.get("kill") or instruction.get("elide") or instruction.get("fwd"):
        raise Fault("what its flags do is not known")

    def run(waves: Waves) -> list[Array]:
        fragments, batch, sample = _fragments(waves), waves.batch, None
        if projected:
            divisor = fragments.coefficient(value_of(instruction.sources[1]))
            if (divisor.location, divisor.component) != (io.POSITION, 3):
                raise Fault("the divisor is not the plane of 1 / w")
        if instruction.name != "ldcf" and instruction.sources[-1] != isa.NONE:
            sample = np.zeros(batch.present.shape, np.uint32)
            sample[waves.units] = waves.source(instruction.sources[-1])
            sample = sample.reshape(-1)[: fragments.quads.coverage.size]
        results = [POISON] * count
        for first, chosen in _by_coefficient(waves, instruction.sources[0]):
            if instruction.name == "ldcf":
                values = fragments.plane(fragments.coefficient(first))
            else:
                found = (
                    fragments.value(fragments.coefficient(first + n), projected, sample) for n in range(count)
                )
                values = [float_as_bits(value, bits_of(instruction.dest)) for value in found]
            results = [
                np.where(chosen, waves.own(batch.by_wave(new)), old)
                for new, old in zip(values, results, strict=True)
            ]
        return results

    return run


def _sample_mask(instruction: Instruction) -> Action:
    return lambda waves: _fragments(waves).test(waves, *map(waves.source, instruction.sources))


def _emit_depth(instruction: Instruction) -> Action:
    targets, given = instruction.sources

    def run(waves: Waves) -> None:
        fragments, first = _fragments(waves), value_of(given)
        if isa.units_of(given) > 1:
            depth = waves.read(first, 16) | waves.read(first + 1, 16) << 16
            fragments.set_built_in(waves, io.DEPTH, depth, waves.active)
        if isa.units_of(given) != 2:
            fragments.set_built_in(
                waves, io.STENCIL, waves.read(first + isa.units_of(given) - 1, 16), waves.active
            )
        fragments.test(waves, waves.source(targets), np.full((1, 1), 0xFF, np.uint32))

    return run


def _components(instruction: Instruction) -> list[int]:
    return [n for n in range(4) if instruction.get("mask") >> n & 1]


def _store_tile(instruction: Instruction) -> Action:
    data, _, wanted = instruction.sources

    def run(waves: Waves) -> None:
        fragments = _fragments(waves)
        colour = fragments.target_at(instruction)
        fragments.require_tested(waves, waves.active, "before a store to the tile")
        # With early tests, a sample that the program discards is only left out of the store.
        fragments.live[waves.units] &= np.where(waves.active, waves.source(wanted), 0xFF).astype(np.uint32)
        for component, value in zip(_components(instruction), waves.read_vector(data), strict=True):
            fragments.set_colour(waves, colour.location, component, value, bits_of(data), waves.active)

    return run


def _load_tile(instruction: Instruction) -> Action:
    def run(waves: Waves) -> list[Array]:
        fragments = _fragments(waves)
        colour = fragments.target_at(instruction)
        if not colour.attachment:
            raise Fault(f"colour target {colour.location} is no input attachment")
        if colour.location in fragments.written:
            raise Fault(f"colour target {colour.location} is read after it was stored")
        image = waves.driver.resources.image(Slot(*map(int, colour.attachment.split("."))))
        pixel = [waves.own(waves.batch.by_wave(axis)).reshape(-1) for axis in fragments.pixel]
        wanted = waves.spread(waves.source(instruction.sources[1])).reshape(-1).astype(np.int64)
        sample = np.frexp(wanted & -wanted)[1] - 1 if image.samples > 1 else 0
        texels = texture.fetch(image, *texture.locate(image, pixel, 0, 0, sample))
        if bits_of(instruction.dest) == 16 and not image.format.is_integer:
            texels = float_as_bits(as_floats(texels), 16)
        return [texels[:, n].reshape(waves.shape).copy() for n in _components(instruction)]

    return run


BUILDERS: Final[dict[str, Builder]] = {
    **dict.fromkeys(("iter", "iterproj", "ldcf"), _interpolate),
    "sample_mask": _sample_mask,
    "zs_emit": _emit_depth,
    "st_tile": _store_tile,
    "ld_tile": _load_tile,
}
