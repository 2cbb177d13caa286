"""What Honeykrisp sets up for a launch: the root table, descriptor sets, uniforms and state registers."""

from __future__ import annotations

from dataclasses import replace
from typing import Final

import numpy as np

from tepui.errors import SimulationError
from tepui.ir import interface as io
from tepui.ir.state import sample_locations
from tepui.sim.apple.images import DESCRIPTOR_BYTES, Images
from tepui.sim.arrays import Array, Bytes
from tepui.sim.machine.regions import Regions, put
from tepui.sim.machine.registers import UNDEFINED
from tepui.sim.resources import Resources, Sampler, Slot
from tepui.targets.apple import abi
from tepui.targets.apple.abi import Descriptor, Launch
from tepui.targets.apple.isa.instruction import UNIFORM_UNITS

FIRST_SAMPLER: Final = 28  # of the global table. Lower numbers name the state registers
SAMPLER_MARK: Final = 0x5A3B1E << 32  # plus its number, what the simulator has for a sampler's eight bytes
_WRITABLE: Final = (io.STORAGE_IMAGE, io.STORAGE_TEXEL_BUFFER, io.UNIFORM_TEXEL_BUFFER)


class Driver:
    """`values` has the uniforms that only a stage knows, by their names in `Launch.uniforms`."""

    def __init__(
        self, launch: Launch, resources: Resources, values: dict[str, int], groups: tuple[int, ...] = ()
    ) -> None:
        self.launch, self.resources = launch, resources
        self.regions = Regions(resources)
        self.space = self.regions.space
        self.images = Images()
        self.samplers: list[Sampler] = []  # the global table
        self.texture_states: dict[int, bytes] = {}
        self.sampler_states: dict[int, Sampler] = {}
        self._uniforms = np.full(UNIFORM_UNITS // 2, UNDEFINED, np.uint32).view(np.uint8)
        self._read: dict[tuple[int, int], Array] = {}

        numbers = {descriptor.set for descriptor in launch.descriptors} | set(range(abi.ROOT_SETS))
        addresses = {
            f"set{n}": self.regions.map(self._set(n), f"set {n}'s descriptors") for n in sorted(numbers)
        }
        addresses["root"] = self._root(addresses, groups)
        addresses["constant_data"] = self.regions.constant_data(launch.constant_data)
        for name, unit in launch.uniforms.items():
            if name not in addresses and name not in values:
                raise SimulationError(f"a {launch.stage} shader has no uniform called {name}")
            size = 8 if name in addresses or name.startswith("attribute") else 2 if name == "draw_id" else 4
            put(self._uniforms, 2 * unit, size, (addresses | values)[name])
        self._uniforms[2 * launch.first_constant :][: len(launch.constants)] = list(launch.constants)

    def uniform(self, unit: int, bits: int) -> Array:
        if (unit, bits) not in self._read:
            value = self._uniforms[2 * unit :][: bits // 8].view(f"u{bits // 8}")
            self._read[unit, bits] = value.astype(np.uint64 if bits == 64 else np.uint32).reshape(1, 1)
        return self._read[unit, bits]

    def set_uniform(self, unit: int, bits: int, value: int) -> None:
        put(self._uniforms, 2 * unit, bits // 8, value)
        self._read.clear()

    def _root(self, sets: dict[str, int], groups: tuple[int, ...]) -> int:
        launch = self.launch
        root = np.concatenate([np.zeros(abi.ROOT_PUSH_CONSTANTS, np.uint8), self.resources.push_constants])
        address = self.regions.map(root, "the root table, which ends with the push constants")
        put(root, 0, 8, address)
        for number in range(abi.ROOT_SETS):
            put(root, abi.SETS + 8 * number, 8, sets[f"set{number}"])
        if launch.stage == io.COMPUTE:
            counts = self.regions.map(np.array(groups, np.uint32), "the workgroup counts")
            put(root, abi.ROOT_GROUP_COUNTS, 8, counts)
            return address
        for sample, (x, y) in enumerate(sample_locations(launch.state.samples)[:4]):
            root[abi.ROOT_SAMPLE_POSITIONS + sample] = x | y << 4
        put(root, abi.ROOT_NO_EPILOG_DISCARD, 2, 0 if launch.writes_depth or launch.writes_stencil else -1)
        put(root, abi.ROOT_API_SAMPLE_MASK, 2, -1)
        for output in launch.outputs:
            if output.slot >= 0:
                root[abi.ROOT_OUTPUT_WORDS + output.slot] = output.word
        return address

    def _set(self, number: int) -> Bytes:
        own = {each.offset: each for each in self.launch.descriptors if each.set == number}.values()
        table = np.zeros(max([each.offset + each.stride * each.count for each in own], default=0), np.uint8)
        bound = {*self.resources.buffers, *self.resources.images, *self.resources.samplers}
        for descriptor in own:
            rows = table[descriptor.offset :][: descriptor.stride * descriptor.count].reshape(
                descriptor.count, -1
            )
            slots = (Slot(number, descriptor.binding, element) for element in range(descriptor.count))
            if unbound := next((slot for slot in slots if slot not in bound), None):
                self._describe(rows[0], descriptor, unbound)  # it stands for them all, as arrays may be long
                rows[1:] = rows[0]
            for slot in sorted(bound):
                if slot[:2] == (number, descriptor.binding) and slot.element < descriptor.count:
                    self._describe(rows[slot.element], descriptor, slot)
        return table

    def _describe(self, row: Bytes, descriptor: Descriptor, slot: Slot) -> None:
        if descriptor.kind in (io.UNIFORM_BUFFER, io.STORAGE_BUFFER):
            address, size = self.regions.buffer(slot)
            put(row, 0, 8, address)
            put(row, abi.BUFFER_SIZE, 4, size)
            return
        image, writable = self.resources.images.get(slot), descriptor.kind in _WRITABLE
        row[:DESCRIPTOR_BYTES] = list(self.images.texture(image, str(slot), writable))
        if writable:
            row[abi.WRITE_DESCRIPTOR :] = list(self.images.write_descriptor(image, str(slot)))
            return
        sampler, number = self.resources.sampler(slot), FIRST_SAMPLER + len(self.samplers)
        self.samplers.append(replace(sampler, lod_bias=0.0))  # the hardware's samplers have none
        put(row, abi.SAMPLER_OFFSET, 8, SAMPLER_MARK + number)
        put(row, abi.SAMPLER_INDEX, 2, number)
        put(row, abi.SAMPLER_BORDER_INDEX, 2, -1)
        put(row, abi.SAMPLER_BIAS, 2, int(np.float16(sampler.lod_bias).view(np.uint16)))
