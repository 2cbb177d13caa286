"""What the driver would set up for a launch: uniforms, and buffers and images at addresses."""

from __future__ import annotations

import numpy as np

from tepui.ir.interface import Interface
from tepui.sim.arrays import Array
from tepui.sim.machine.fault import Fault
from tepui.sim.machine.regions import Regions
from tepui.sim.machine.uniforms import VIEWPORT, slot_named, word_named
from tepui.sim.resources import Image, Resources, Sampler
from tepui.targets.midgard import abi


def _entry(table: list[str], index: int, kind: str) -> str:
    if not 0 <= index < len(table) or table[index] == abi.UNUSED:
        raise Fault(f"the launch has no {kind} {index}")
    return table[index]


class Bindings:
    """`values` has the system values that vary with the launch, by their names in `Launch.uniforms`."""

    def __init__(
        self, launch: abi.Launch, interface: Interface, resources: Resources, values: dict[str, int]
    ) -> None:
        self.launch, self.interface, self.resources = launch, interface, resources
        self.regions = Regions(resources, launch.low_addresses)
        self._words = VIEWPORT | {abi.UNUSED: 0} | values
        self._addresses: dict[str, int] = {}

    def word(self, name: str) -> int:
        if name not in self._words:
            self._words[name] = word_named(name, self.resources, self._descriptor_word)
        return self._words[name]

    def _descriptor_word(self, name: str) -> int:
        kind, part = name.partition(":")[0], name.rpartition(".")[2]
        if kind == "buffer":
            address, size = self.regions.buffer(slot_named(name))
            return {"lo": address & 0xFFFFFFFF, "hi": address >> 32, "size": size}[part]
        if kind != "image":
            raise Fault(f"a {self.launch.stage} shader has no uniform called {name}")
        image = self.resources.images.get(slot_named(name))
        if image is None:  # a word may be pushed for an image that this launch never reaches
            return 0
        counts = {"layers": image.layers // (6 if image.dim == "cube" else 1), "levels": image.levels}
        return (dict(zip("xyz", image.sizes[0].tolist(), strict=True)) | counts).get(part, image.samples)

    def ubo_address(self, index: int) -> int:
        name = _entry(self.launch.ubos, index, "uniform buffer")
        if name not in self._addresses:
            self._addresses[name] = self.regions.map(*self._ubo(name))
        return self._addresses[name]

    def _ubo(self, name: str) -> tuple[Array, str]:
        if name == abi.PUSH_CONSTANTS:
            return self.resources.push_constants, "the push constants"
        if name == abi.CONSTANT_DATA:
            return np.frombuffer(self.launch.constant_data, np.uint8), "constant data"
        if name.startswith(abi.TABLE):
            words = self.launch.tables[int(name.removeprefix(abi.TABLE))]
            return np.array([self.word(each) for each in words], np.uint32), "the driver's uniforms"
        return self.resources.buffer(slot_named(name)).data, str(slot_named(name))

    def texture(self, index: int) -> tuple[Image, bool]:
        """The image, and whether its descriptor says that it is an array."""
        slot = slot_named(_entry(self.launch.textures, index, "texture"))
        declared = (each.image for each in self.interface.bindings if (each.set, each.binding) == slot[:2])
        return self.resources.image(slot), any(image.arrayed for image in declared if image)

    def sampler(self, index: int) -> Sampler:
        return self.resources.sampler(slot_named(_entry(self.launch.samplers, index, "sampler")))

    def storage_image(self, index: int) -> Image:
        return self.resources.image(slot_named(_entry(self.launch.images, index, "storage image")))

    def tile(self, target: int) -> Image:
        """What a colour target holds before the draw."""
        if target not in self.launch.tiles:
            raise Fault(f"colour target {target} is no input attachment")
        return self.resources.image(slot_named(self.launch.tiles[target]))
