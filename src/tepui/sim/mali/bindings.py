"""What the driver would set up for a launch: uniforms, descriptors, and buffers at addresses."""

from __future__ import annotations

from typing import Final

import numpy as np

from tepui.errors import SimulationError
from tepui.sim.arrays import Bytes
from tepui.sim.machine.regions import Regions, put
from tepui.sim.machine.uniforms import VIEWPORT, slot_named, word_named
from tepui.sim.mali.generations import Generation
from tepui.sim.resources import Image, Resources, Sampler, Slot
from tepui.targets.mali import abi
from tepui.targets.mali.abi import Launch

_MIP_MODES: Final = {"nearest": 0, None: 1, "linear": 3}
TILE_CONVERSION: Final = 0x711E00  # plus the target. Any value would do: the shader only hands it on
_FIXED_VALUES: Final = {
    **{f"{abi.TILE_CONVERSION}.{target}": TILE_CONVERSION + target for target in range(8)},
    **VIEWPORT,
    **{f"base_workgroup.{axis}": 0 for axis in "xyz"},
    **{f"blend_constant.{channel}": 0 for channel in "rgba"},
    **dict.fromkeys(("unused", "layer", "noperspective_varyings"), 0),
}


class Bindings:
    """`values` has the system values that vary with the launch, by their names in `Launch.fau`."""

    def __init__(
        self, launch: Launch, generation: Generation, resources: Resources, values: dict[str, int]
    ) -> None:
        self.launch = launch
        self.generation = generation
        self.resources = resources
        self.regions = Regions(resources)
        self.space = self.regions.space
        self._values = _FIXED_VALUES | values
        self._named: dict[str, int] = {}

    def uniform(self, index: int) -> int:
        if index >= len(self.launch.fau):
            raise SimulationError(f"uniform word {index} is past the {len(self.launch.fau)} that are set")
        return word_named(self.launch.fau[index], self.resources, self._system_value)

    def _system_value(self, name: str) -> int:
        if name in self._values:
            return self._values[name]
        if name.endswith((".lo", ".hi")):
            return self.address_named(name[:-3]) >> (32 if name.endswith(".hi") else 0) & 0xFFFFFFFF
        raise SimulationError(f"a {self.launch.stage} shader has no uniform called {name}")

    def address_named(self, name: str) -> int:
        """That of `push_constants_address`, `constant_data` or a set of descriptors such as `set0`."""
        if name not in self._named:
            if name == "push_constants_address":
                self._named[name] = self.regions.map(self.resources.push_constants, "the push constants")
            elif name == "constant_data":
                self._named[name] = self.regions.constant_data(self.launch.constant_data)
            else:
                self._named[name] = self.regions.map(
                    self._descriptors(int(name[3:])), f"set {name[3:]}'s descriptors"
                )
        return self._named[name]

    def _descriptors(self, index: int) -> Bytes:
        names = self.launch.sets[index] if index < len(self.launch.sets) else []
        table = np.zeros((len(names), abi.DESCRIPTOR_BYTES), np.uint8)
        for descriptor, name in zip(table, names, strict=True):
            slot = slot_named(name)
            if name.endswith(".sampler") or (
                slot in self.resources.samplers and slot not in self.resources.images
            ):
                mode = _MIP_MODES[self.resources.sampler(slot).mip_filter]
                put(descriptor, abi.SAMPLER_MODES, 4, mode << 30)
            elif slot in self.resources.images:
                self._describe_image(descriptor, self.resources.images[slot])
            else:
                self._describe_buffer(descriptor, slot)
        return table

    def _describe_buffer(self, descriptor: Bytes, slot: Slot) -> None:
        address, size = self.regions.buffer(slot)
        put(descriptor, self.generation.buffer_address_at, 8, address)
        put(descriptor, self.generation.buffer_size_at, 4, size)

    def _describe_image(self, descriptor: Bytes, image: Image) -> None:
        width, height, depth = map(int, image.sizes[0])
        put(descriptor, abi.IMAGE_WIDTH, 4, width - 1 | height - 1 << 16)
        put(descriptor, abi.IMAGE_LEVELS, 2, image.levels - 1)
        put(descriptor, abi.IMAGE_SAMPLES, 2, image.samples.bit_length() - 1 << 13)
        put(descriptor, abi.IMAGE_LAYERS, 2, image.layers // (6 if image.dim == "cube" else 1) - 1)
        put(descriptor, abi.IMAGE_DEPTH, 2, depth - 1)
        if (at := self.generation.storage_image_size_at) is not None:
            put(descriptor, at, 4, width - 1 | height - 1 << 16)
            put(descriptor, at + 4, 2, depth * image.layers - 1)

    def _lookup(self, table: list[str], kind: str, handle: int) -> Slot:
        index = handle
        if self.generation.handles_name_sets:
            number, index = (handle >> 24) - 1, handle & 0xFFFFFF
            table = self.launch.sets[number] if 0 <= number < len(self.launch.sets) else []
        if index >= len(table):
            raise SimulationError(f"there is no {kind} descriptor {handle:#x}")
        if table[index].endswith(".texture" if kind == "sampler" else ".sampler"):
            raise SimulationError(f"descriptor {table[index]} is not a {kind}")
        return slot_named(table[index])

    def buffer_address(self, handle: int) -> int:
        if self.generation.handles_name_sets and handle >> 24 == abi.DESCRIPTOR_TABLE:
            return self.address_named(f"set{(handle & 0xFFFFFF) - 1}")
        slot = self._lookup(self.launch.ubos, "buffer", handle)
        return self.regions.map(self.resources.buffer(slot).data, str(slot))

    def texture(self, handle: int) -> Image:
        return self.resources.image(self._lookup(self.launch.textures, "texture", handle))

    def tile(self, target: int) -> Image:
        """What a colour target holds before the draw."""
        if target not in self.launch.tiles:
            raise SimulationError(f"colour target {target} is no input attachment")
        return self.resources.image(slot_named(self.launch.tiles[target]))

    def sampler(self, handle: int) -> Sampler:
        return self.resources.sampler(self._lookup(self.launch.samplers, "sampler", handle))

    def storage_image(self, handle: int) -> Image:
        return self.resources.image(self._lookup(self.launch.images, "storage image", handle))

    def image_address(self, image: Image) -> int:
        """Where its texels are, 16 bytes each."""
        return self.regions.map(image.texels, "an image")
