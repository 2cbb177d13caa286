"""Binding NumPy arrays and numbers to a shader's resources."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, cast, get_args

import numpy as np
from numpy.typing import ArrayLike

from tepui.api.layouts import check_dtype, check_width, lone_member, pack
from tepui.api.usage import PUSH, sampled_with, used_offsets, written_bindings
from tepui.errors import UsageError
from tepui.ir import interface as ir
from tepui.ir.nodes import Shader
from tepui.script.uniforms import scalars, size_of
from tepui.sim.arrays import Array, Bytes
from tepui.sim.resources import Buffer, Filter, Image, Resources, Sampler, Slot, Wrap, dim_and_format

_BUFFERS = (ir.UNIFORM_BUFFER, ir.STORAGE_BUFFER)
_AXES = {"1d": 1, "buffer": 1, "2d": 2, "3d": 3, "cube": 2}


@dataclass(frozen=True)
class Texture:
    """An image and how to sample it. A bare array is sampled with these defaults."""

    texels: ArrayLike
    filter: Literal["linear", "nearest"] = "linear"
    wrap: Literal["clamp_to_edge", "repeat", "mirrored_repeat", "clamp_to_border"] = "clamp_to_edge"

    def __post_init__(self) -> None:
        for value, choices in ((self.filter, get_args(Filter)), (self.wrap, get_args(Wrap))):
            if value not in choices:
                raise UsageError(f"{value!r} is not one of: {', '.join(choices)}")


def _keys(binding: ir.Binding) -> list[object]:
    lone = lone_member(binding)
    names = (lone and lone.name, binding.name, binding.layout and binding.layout.name)
    numbers = [binding.binding] if binding.set == 0 else []
    return [*filter(None, names), *numbers, (binding.set, binding.binding)]


class Binder:
    """Fills `resources` from what the caller gave."""

    def __init__(self, shader: Shader, given: Mapping[Any, object], initial: Mapping[str, Sequence[int]]):
        self.resources = Resources()
        self._given = given
        self._initial = initial  # the words of each uniform that has an initializer
        self._known: list[object] = []
        self._missing: list[object] = []
        self._write_backs: list[Callable[[], None]] = []
        self._buffers: dict[int, Buffer] = {}  # by the id of the array, which several bindings may share
        self._named: dict[object, Slot] = {}
        self._unbound: dict[Slot, object] = {}
        self._claims: dict[Slot, tuple[ir.Binding, object]] = {}
        self._samplers: dict[ir.Binding, list[Sampler]] = {}  # as given with each texture or sampler
        self._written = written_bindings(shader)
        used = used_offsets(shader)
        if shader.interface.push_layout:
            self._bind_push_constants(shader.interface.push_layout, used.get(PUSH, set()))
        for index, binding in enumerate(shader.interface.bindings):
            self._bind(binding, used.get(index))
        for sampler, textures in sampled_with(shader).items():
            if sampler not in self._samplers:
                self._infer_sampler(sampler, textures)

    def take(self, *keys: object) -> object:
        """What was given under any of these keys, or None."""
        self._known += keys
        return next((self._given[key] for key in keys if key in self._given), None)

    def check_complete(self) -> None:
        for key in self._given:
            if key not in self._known:
                names = ", ".join(dict.fromkeys(each for each in self._known if isinstance(each, str)))
                raise UsageError(f"the shader has nothing called {key!r}; it has {names or 'no names'}")
        bound = self.resources.buffers.keys() | self.resources.images.keys()  # perhaps through an alias
        if missing := self._missing + [name for slot, name in self._unbound.items() if slot not in bound]:
            raise UsageError(f"{missing[0]!r} was not given, and the shader uses it")

    def write_back(self) -> None:
        for step in self._write_backs:
            step()

    def _bind_push_constants(self, layout: ir.DataType, read: set[int]) -> None:
        if (raw := self.take("push_constants")) is not None:
            array = np.frombuffer(raw, np.uint8) if isinstance(raw, bytes) else np.asarray(raw)
            check_width("push_constants", layout, array)
            data = np.frombuffer(array.tobytes(), np.uint8)
            if len(data) > len(self.resources.push_constants):
                raise UsageError(f"push constants hold at most {len(self.resources.push_constants)} bytes")
            self.resources.push_constants[: len(data)] = data
            read = {offset for offset in read if offset >= len(data)}
        self._fill_members(layout, self.resources.push_constants, read)

    def _fill_members(self, layout: ir.DataType, data: Bytes, read: set[int]) -> None:
        """`read` has the offsets that must be given a value."""
        for member in layout.members:
            offsets = [offset for offset, _ in scalars(member.data_type, member.offset)]
            if member.name and (value := self.take(member.name)) is not None:
                pack(member, value, data)
            elif member.name in self._initial:
                for offset, word in zip(offsets, self._initial[member.name], strict=False):
                    data[offset : offset + 4].view(np.uint32)[0] = word
            elif not read.isdisjoint(offsets):
                self._missing.append(member.name or f"the uniform at byte {member.offset}")

    def _bind(self, binding: ir.Binding, read: set[int] | None) -> None:
        slot = Slot(binding.set, binding.binding)
        value = self._take_resource(binding, slot)
        if value is None and binding.kind == ir.UNIFORM_BUFFER and binding.layout and binding.count == 1:
            if any(member.name in self._given for member in binding.layout.members):
                self._claim(binding, slot, None)
            buffer = self.resources.buffers.setdefault(slot, Buffer(size_of(binding.layout)))
            self._fill_members(binding.layout, buffer.data, read or set())
        elif value is None and read is not None and binding.kind != ir.SAMPLER:
            self._unbound[slot] = _keys(binding)[0]
        for slot, element in _elements(binding, value):
            if binding.kind != ir.SAMPLER:
                self._claim(binding, slot, element)
            if binding.kind in _BUFFERS:
                self._bind_buffer(binding, slot, element)
            elif isinstance(element, Texture):
                self._bind_image(binding, slot, element)
            else:
                self._bind_image(binding, slot, Texture(np.asarray(element)))

    def _take_resource(self, binding: ir.Binding, slot: Slot) -> object:
        """Blocks may call their arrays alike, so a block's own name or number comes first."""
        keys = _keys(binding)
        if lone_member(binding):
            keys = [*keys[1:], keys[0]]
        key = next((key for key in keys if key in self._given), None)
        if key is not None and self._named.setdefault(key, slot) != slot:
            raise UsageError(f"{key!r} names two resources: give each by its block's name or its binding")
        return self.take(*keys)

    def _claim(self, binding: ir.Binding, slot: Slot, value: object) -> None:
        """Variables may share a slot, but it holds only one thing."""
        other, held = self._claims.setdefault(slot, (binding, value))
        if held is not value and not _same_memory(held, value):
            names = f"{_keys(other)[0]!r} and {_keys(binding)[0]!r}"
            raise UsageError(f"{names} are both at {slot}, so they cannot be given different data")

    def _infer_sampler(self, binding: ir.Binding, textures: set[ir.Binding]) -> None:
        wanted = [sampler for texture in textures for sampler in self._samplers.get(texture, [])]
        if not binding.count:
            self._missing.append(_keys(binding)[0])
        elif any(sampler != wanted[0] for sampler in wanted):
            raise UsageError(
                f"{_keys(binding)[0]!r} was not given, and its textures ask for different samplers"
            )
        elif wanted:
            slots = [Slot(binding.set, binding.binding, index) for index in range(binding.count)]
            self.resources.samplers.update(dict.fromkeys(slots, wanted[0]))

    def _bind_buffer(self, binding: ir.Binding, slot: Slot, array: object) -> None:
        if not isinstance(array, np.ndarray):
            raise UsageError(f"{_keys(binding)[0]!r} is a buffer, and takes a NumPy array")
        check_dtype(_keys(binding)[0], binding, array)
        check_width(_keys(binding)[0], binding.layout, array)
        if id(array) not in self._buffers:
            in_place = array.flags.c_contiguous and array.flags.writeable
            self._buffers[id(array)] = Buffer(array) if in_place else self._copied(binding, array)
        self.resources.buffers[slot] = self._buffers[id(array)]

    def _copied(self, binding: ir.Binding, array: Array) -> Buffer:
        copy = np.array(array, order="C")
        self._write_back_later(binding, array, lambda: copy)
        return Buffer(copy)

    def _write_back_later(self, binding: ir.Binding, array: Array, result: Callable[[], Array]) -> None:
        """Only what has changed: the shader may write the rest of the array through another binding."""
        before = _element_bytes(array)

        def write_back() -> None:
            after = result()
            changed = (_element_bytes(after) != before).any(-1)
            if array.flags.writeable:
                np.copyto(array, after, where=changed)
            elif changed.any():
                raise UsageError(f"the shader writes {_keys(binding)[0]!r}, and the array is read-only")

        self._write_backs.append(write_back)

    def _bind_image(self, binding: ir.Binding, slot: Slot, texture: Texture) -> None:
        wrap = texture.wrap
        sampler = Sampler(texture.filter, texture.filter, wrap=(wrap, wrap, wrap))
        self._samplers.setdefault(binding, []).append(sampler)
        if binding.kind in (ir.SAMPLER, ir.COMBINED_IMAGE_SAMPLER):
            self.resources.samplers[slot] = sampler
        if binding.image is None:
            return
        array = np.asarray(texture.texels)
        image, texels = _image_for(binding, binding.image, array)
        scale = 255 if array.dtype == np.uint8 and not image.format.is_integer else 1
        channels = texels.shape[-1]
        padded = np.zeros(image.level().shape, image.level().dtype) + np.array([0, 0, 0, 1], np.uint8)
        padded[..., :channels] = texels / scale if scale > 1 else texels
        image.set_level(0, padded)
        self.resources.images[slot] = image

        def result() -> Array:
            values = image.level()[..., :channels].reshape(array.shape)
            return (np.rint(np.clip(values, 0, 1) * scale) if scale > 1 else values).astype(array.dtype)

        if binding in self._written:
            self._write_back_later(binding, array, result)


def _same_memory(one: object, other: object) -> bool:
    if not isinstance(one, np.ndarray) or not isinstance(other, np.ndarray):
        return False
    contiguous = one.flags.c_contiguous and other.flags.c_contiguous
    return contiguous and (one.ctypes.data, one.nbytes) == (other.ctypes.data, other.nbytes)


def _element_bytes(array: Array) -> Bytes:
    return np.frombuffer(array.tobytes(), np.uint8).reshape(*array.shape, array.itemsize)


def _elements(binding: ir.Binding, value: object) -> Iterator[tuple[Slot, object]]:
    if value is None:
        return
    if binding.count != 1 and not isinstance(value, list | tuple):
        raise UsageError(f"{_keys(binding)[0]!r} is an array of resources, and takes a list")
    for index, element in enumerate(cast(list[object], value) if binding.count != 1 else [value]):
        yield Slot(binding.set, binding.binding, index), element


def _image_for(binding: ir.Binding, kind: ir.ImageType, array: Array) -> tuple[Image, Array]:
    """An empty image of the array's size, and the array shaped as the image's first level is."""
    dim, format = dim_and_format(kind)
    layered = kind.arrayed or dim == "cube"
    axes = _AXES[dim] + layered
    texels = array[..., None] if array.ndim == axes else array
    if texels.ndim != axes + 1 or texels.shape[-1] > 4 or not texels.size or kind.multisampled:
        wanted = f"{axes} axes and then up to 4 channels, with one sample"
        raise UsageError(f"{_keys(binding)[0]!r} takes {wanted}; the array's shape is {array.shape}")
    width, height, depth = (*reversed(texels.shape[layered:-1]), 1, 1)[:3]
    if dim == "cube" and (width != height or (len(texels) % 6 if kind.arrayed else len(texels) != 6)):
        wanted = "six square faces for each cube"
        raise UsageError(f"{_keys(binding)[0]!r} takes {wanted}; the array's shape is {array.shape}")
    image = Image(dim, width, height, depth, layers=texels.shape[0] if layered else 1, format=format)
    return image, texels.reshape(-1, height, width, texels.shape[-1])
