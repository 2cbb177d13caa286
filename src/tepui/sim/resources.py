"""What a shader reads and writes: buffers, images, samplers and push constants, by set and binding.

Runs change buffers and images in place. The interpreter also marks `poison`: the bytes or texels whose
value the specification leaves undefined. Machine simulators ignore it.
"""

from __future__ import annotations

import copy
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Final, Literal, NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike

from tepui.errors import SimulationError
from tepui.ir.interface import ImageType
from tepui.limits import PUSH_CONSTANT_BYTES
from tepui.sim.arrays import Array, Bytes, Mask, Words, as_floats, float_bits
from tepui.sim.formats import format_named
from tepui.sim.memory import AddressSpace, allocate
from tepui.sim.rays.scene import Scene

Dim = Literal["1d", "2d", "3d", "cube", "buffer"]
Filter = Literal["nearest", "linear"]
Wrap = Literal["repeat", "mirrored_repeat", "clamp_to_edge", "clamp_to_border", "mirror_clamp_to_edge"]
Compare = Literal["never", "less", "equal", "lequal", "greater", "notequal", "gequal", "always"]

# Scenes' addresses lie above all that an `AddressSpace` picks, so a simulator can map its structures there.
_FIRST_SCENE: Final = 1 << 46
_SCENE_SPACING: Final = 1 << 34


class Buffer:
    """A uniform or storage buffer, of a given size or over (not a copy of) a contiguous array."""

    def __init__(self, contents: int | Array) -> None:
        self.data: Bytes = (
            allocate(contents) if isinstance(contents, int) else contents.reshape(-1).view(np.uint8)
        )
        self.poison: Mask | None = None  # one for each byte


class Image:
    """A texture, storage image, texel buffer or input attachment.

    `texels` has one row of four words for each texel (floats, or integers if the format is), ordered by
    level, layer, z, y, x and sample. A cube's faces are layers: +x, -x, +y, -y, +z, -z.
    """

    def __init__(
        self,
        dim: Dim,
        width: int,
        height: int = 1,
        depth: int = 1,
        *,
        layers: int = 1,
        levels: int = 1,
        samples: int = 1,
        format: str = "rgba32f",
        storage: Callable[[int], Words] | None = None,  # gives so many words, in place of blank texels
    ) -> None:
        self.dim = dim
        self.axes = {"1d": 1, "buffer": 1, "3d": 3}.get(dim, 2)  # of a layer, which a cube's face is
        self.layers = layers
        self.levels = levels
        self.samples = samples
        self.format = format_named(format)
        # Where a sampled result's channels come from: 0 to 3, or 4 for zero and 5 for one.
        self.swizzle: tuple[int, ...] = (0, 1, 2, 3)
        sizes = [[max(1, side >> level) for side in (width, height, depth)] for level in range(levels)]
        counts = [w * h * d * layers * samples for w, h, d in sizes]
        words = storage(4 * sum(counts)) if storage else allocate(16 * sum(counts)).view(np.uint32)
        self.texels: Words = words.reshape(-1, 4)
        if storage is None:
            self.texels[:] = self.format.quantise(np.zeros(4, np.uint32))
        self.sizes = np.array(sizes, np.int64)  # width, height and depth of each level
        self.starts = np.cumsum([0, *counts])  # each level's first row in `texels`
        self.poison: Mask | None = None  # one for each texel
        self.absent: Mask | None = None  # of a sparse image: the texels with no memory, which hold zeros

    def level(self, level: int = 0) -> Array:
        """A view of one level as numbers, shaped (layers x depth, height, width x samples, 4)."""
        width, height, _ = self.sizes[level]
        words = self.texels[self.starts[level] : self.starts[level + 1]]
        words = words.reshape(-1, height, width * self.samples, 4)
        if self.format.is_integer:
            return words.view(np.int32) if self.format.kind == "sint" else words
        return as_floats(words)

    def set_level(self, level: int, values: ArrayLike) -> None:
        """Store numbers that broadcast to the shape of `level(level)`, rounding them to the format."""
        target = self.level(level).view(np.uint32)
        words = np.asarray(values).astype(np.uint32) if self.format.is_integer else float_bits(values)
        target[...] = self.format.quantise(np.broadcast_to(words, target.shape))


def dim_and_format(declared: ImageType) -> tuple[Dim, str]:
    """Of an image that suits a shader's declaration: the widest format, where that names none."""
    widest = {"float": "rgba32f", "int": "rgba32i", "uint": "rgba32ui"}[declared.sampled_type]
    return cast(Dim, "2d" if declared.dim == "subpass" else declared.dim), declared.format or widest


def blank_image(declared: ImageType) -> Image:
    """A stand-in, of one texel, for an image that is declared but not bound."""
    dim, format = dim_and_format(declared)
    return Image(dim, 1, layers=6 if dim == "cube" else 1, format=format)


@dataclass
class Sampler:
    mag_filter: Filter = "nearest"
    min_filter: Filter = "nearest"
    mip_filter: Filter | None = "nearest"  # None reads only the first level
    wrap: tuple[Wrap, Wrap, Wrap] = ("repeat", "repeat", "repeat")
    compare: Compare = "lequal"  # used by shadow reads: reference OP texel
    border: tuple[float, float, float, float] = (0, 0, 0, 0)
    lod_bias: float = 0.0
    min_lod: float = -1000.0
    max_lod: float = 1000.0
    unnormalized: bool = False  # coordinates count texels


class Slot(NamedTuple):
    set: int
    binding: int
    element: int = 0

    def __str__(self) -> str:
        return f"set {self.set} binding {self.binding}" + (f"[{self.element}]" if self.element else "")


@dataclass
class Resources:
    """Everything bound for a launch. A combined image and sampler is one of each in the same slot."""

    buffers: dict[Slot, Buffer] = field(default_factory=dict)
    images: dict[Slot, Image] = field(default_factory=dict)
    samplers: dict[Slot, Sampler] = field(default_factory=dict)
    push_constants: Bytes = field(default_factory=lambda: allocate(PUSH_CONSTANT_BYTES))
    # Buffers that a shader reaches by address; `address_of` adds to it.
    addressed: dict[int, Buffer] = field(default_factory=dict)
    scenes: dict[Slot, Scene] = field(default_factory=dict)
    addressed_scenes: dict[int, Scene] = field(default_factory=dict)  # `scene_address` adds to it

    def scene(self, slot: Slot) -> Scene:
        if slot not in self.scenes:
            raise SimulationError(f"no acceleration structure is bound at {slot}")
        return self.scenes[slot]

    def scene_address(self, scene: Scene) -> int:
        """What a shader knows the scene by, through a descriptor or not."""
        for address, known in self.addressed_scenes.items():
            if known is scene:
                return address
        address = _FIRST_SCENE + len(self.addressed_scenes) * _SCENE_SPACING
        self.addressed_scenes[address] = scene
        return address

    def buffer(self, slot: Slot) -> Buffer:
        if slot not in self.buffers:
            raise SimulationError(f"no buffer is bound at {slot}")
        return self.buffers[slot]

    def image(self, slot: Slot) -> Image:
        if slot not in self.images:
            raise SimulationError(f"no image is bound at {slot}")
        return self.images[slot]

    def sampler(self, slot: Slot) -> Sampler:
        return self.samplers.get(slot) or Sampler()

    def address_of(self, buffer: Buffer) -> int:
        """The buffer's device address, which stays the same from launch to launch."""
        for address, known in self.addressed.items():
            if known is buffer:
                return address
        address = self.address_space().map(buffer.data)
        self.addressed[address] = buffer
        return address

    def address_space(self) -> AddressSpace:
        """A new space holding every buffer that has an address. A simulator may map more into it."""
        space = AddressSpace()
        for buffer in self.addressed.values():
            space.map(buffer.data)
        return space

    def clone(self) -> Resources:
        """A copy that shares no memory with this one, and has the same device addresses."""
        return copy.deepcopy(self)
