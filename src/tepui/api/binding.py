"""Binding NumPy arrays and numbers to a shader's resources."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, cast, get_args

import numpy as np
from numpy.typing import ArrayLike

from tepui.api.addresses import Addresses, holds_addresses
from tepui.api.buffers import check_buffer
from tepui.api.images import ArrayImage, mark_absent
from tepui.api.layouts import as_array, lone_member, pack
from tepui.api.usage import PUSH, sampled_with, used_offsets, written_bindings
from tepui.errors import UsageError
from tepui.frontend.spirv.types import extent
from tepui.ir import interface as ir
from tepui.ir.extras import RESIDENCY
from tepui.ir.nodes import Shader
from tepui.script.uniforms import scalars, size_of
from tepui.sim.arrays import Array, Bytes
from tepui.sim.rays.scene import Scene
from tepui.sim.resources import Buffer, Filter, Resources, Sampler, Slot, Wrap

_BUFFERS = (ir.UNIFORM_BUFFER, ir.STORAGE_BUFFER)


@dataclass(frozen=True)
class Texture:
    """An image and how to sample it. A bare array is sampled with these defaults."""

    texels: ArrayLike
    filter: Literal["linear", "nearest"] = "linear"
    wrap: Literal["clamp_to_edge", "repeat", "mirrored_repeat", "clamp_to_border"] = "clamp_to_edge"
    mipmaps: bool | Sequence[ArrayLike] = False  # the levels after the first, or True to have them made

    def __post_init__(self) -> None:
        for value, choices in ((self.filter, get_args(Filter)), (self.wrap, get_args(Wrap))):
            if value not in choices:
                raise UsageError(f"{value!r} is not one of: {', '.join(choices)}")


def _keys(binding: ir.Binding) -> list[object]:
    lone = lone_member(binding)
    names = [lone and lone.name, binding.name, binding.layout and binding.layout.name]
    if binding.name and lone and lone.name in ir.HLSL_ELEMENTS:  # the other two are its compiler's
        names = [binding.name]
    numbers = [binding.binding] if binding.set == 0 else []
    return [*filter(None, names), *numbers, (binding.set, binding.binding)]


class Binder:
    """Fills `resources` from what the caller gave. The `others` of a ray pipeline share them."""

    def __init__(
        self,
        shader: Shader,
        given: Mapping[Any, object],
        initial: Mapping[str, Sequence[int]],
        others: Sequence[Shader] = (),
    ):
        self.resources = Resources()
        self._given = given
        self._reads_residency = RESIDENCY in shader.interface.needs
        self._values = {key: value for key, value in given.items() if value is not None}
        self._taken: set[object] = set()
        self._beaten: dict[object, object] = {}  # keys that lost to another for the same thing, to that one
        self._initial = initial  # the words of each uniform that has an initializer
        self._known: list[object] = []
        self._missing: list[object] = []
        self._write_backs: list[Callable[[], None]] = []
        self._buffers: dict[int, Buffer] = {}  # by the id of the array, which several bindings may share
        self._addresses = Addresses(self.resources, self._pointed_at)
        self._named: dict[object, Slot] = {}
        self._unbound: dict[Slot, object] = {}
        self._claims: dict[Slot, tuple[ir.Binding, object]] = {}
        self._samplers: dict[ir.Binding, list[Sampler]] = {}  # as given with each texture or sampler
        self._written = written_bindings(shader).union(*map(written_bindings, others))
        self._variables: dict[tuple[int, ...], list[ir.Binding]] = {}  # by set and binding
        for binding in (binding for each in (shader, *others) for binding in each.interface.bindings):
            self._variables.setdefault((binding.set, binding.binding), []).append(binding)
        for each in (shader, *others):
            self._bind_all(each)

    def _bind_all(self, shader: Shader) -> None:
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
        found = [key for key in keys if key in self._values]
        if not found:
            return None
        value = self._values[found[0]]
        self._taken.update(key for key in found if _is_same(self._values[key], value))
        self._beaten |= dict.fromkeys(found[1:], found[0])
        return value

    def given_for(self, binding: ir.Binding) -> object:
        return next((self._values[key] for key in _keys(binding) if key in self._values), None)

    def check_names(self, *others: Binder) -> None:
        """`others` are those of the other stages of a draw."""
        known = [key for binder in (self, *others) for key in binder._known]
        for key in self._given:
            if key not in known:
                names = ", ".join(dict.fromkeys(each for each in known if isinstance(each, str)))
                raise UsageError(f"the shader has nothing called {key!r}; it has {names or 'no names'}")
            if key in self._beaten and key not in self._taken:
                raise UsageError(
                    f"{self._beaten[key]!r} and {key!r} are one resource, and are given different data"
                )

    def check_complete(self, *others: Binder) -> None:
        self.check_names(*others)
        bound = self.resources.buffers.keys() | self.resources.images.keys()  # perhaps through an alias
        bound |= self.resources.scenes.keys()
        if missing := self._missing + [name for slot, name in self._unbound.items() if slot not in bound]:
            raise UsageError(f"{missing[0]!r} was not given, and the shader uses it")

    def write_back(self) -> None:
        for step in self._write_backs:
            step()

    def shader_record(self, shaders: Sequence[Shader], given: object) -> bytes:
        """Its bytes, which are given as they are or by the members that these shaders declare."""
        if isinstance(given, bytes | np.ndarray):
            return given if isinstance(given, bytes) else given.tobytes()
        if not isinstance(given, Mapping):
            raise UsageError(f"a record's data is bytes, an array or a mapping, not a {type(given).__name__}")
        layouts = [each.interface.record_layout for each in shaders if each.interface.record_layout]
        members = [member for layout in layouts for member in layout.members]
        for name in sorted(given.keys() ^ {member.name for member in members}, key=str):
            raise UsageError(
                f"the record has no member {name!r}"
                if name in given
                else f"the record's {name!r} was not given"
            )
        data = np.zeros(max(map(size_of, layouts), default=0), np.uint8)
        for member in members:
            pack(member, self._addresses.resolved(member, given[member.name]), data)
        return data.tobytes()

    def _bind_push_constants(self, layout: ir.DataType, read: set[int]) -> None:
        size = 0
        if (raw := self.take("push_constants")) is not None:
            array = (
                np.frombuffer(raw, np.uint8) if isinstance(raw, bytes) else as_array("push_constants", raw)
            )
            size = array.nbytes
            if size > len(self.resources.push_constants):
                raise UsageError(f"push constants hold at most {len(self.resources.push_constants)} bytes")
            check_buffer("push_constants", [layout], array)
            self.resources.push_constants[:size] = np.frombuffer(array.tobytes(), np.uint8)
        self._fill_members(layout, self.resources.push_constants, read, size)

    def _fill_members(self, layout: ir.DataType, data: Bytes, read: set[int], filled: int = 0) -> None:
        """`read` has the offsets that must have a value. The first `filled` bytes have one already."""
        for member in layout.members:
            offsets = [offset for offset, _ in scalars(member.data_type, member.offset)]
            if member.name and (value := self.take(member.name)) is not None:
                pack(member, self._addresses.resolved(member, value), data)
            elif member.offset + extent(member.data_type) <= filled:
                continue
            elif member.name in self._initial:
                for offset, word in zip(offsets, self._initial[member.name], strict=False):
                    data[offset : offset + 4].view(np.uint32)[0] = word
            elif not read.isdisjoint(offsets):
                self._missing.append(member.name or f"the uniform at byte {member.offset}")

    def _bind(self, binding: ir.Binding, read: set[int] | None) -> None:
        slot = Slot(binding.set, binding.binding)
        value = self._take_resource(binding, slot)
        if value is None and binding.kind == ir.UNIFORM_BUFFER and binding.layout and binding.count == 1:
            if any(member.name in self._values for member in binding.layout.members):
                self._claim(binding, slot, None)
            size = max(size_of(each.layout) for each in self._variables[slot[:2]] if each.layout)
            buffer = self.resources.buffers.setdefault(slot, Buffer(size))
            self._fill_members(binding.layout, buffer.data, read or set())
        elif value is None and read is not None and binding.kind != ir.SAMPLER:
            self._unbound[slot] = _keys(binding)[0]
        for slot, element in _elements(binding, value):
            if binding.kind != ir.SAMPLER:
                self._claim(binding, slot, element)
            if binding.kind in _BUFFERS:
                self._bind_buffer(binding, slot, element)
                size = len(self.resources.buffers[slot].data)
                if binding.count == 1 and read and max(read) >= size:
                    name = _keys(binding)[0]
                    raise UsageError(
                        f"the shader reads byte {max(read)} of {name!r}, and the array has {size}"
                    )
            elif binding.kind == ir.ACCELERATION_STRUCTURE:
                if not isinstance(element, Scene):
                    raise UsageError(
                        f"{_keys(binding)[0]!r} is an acceleration structure, and takes a tepui.Scene"
                    )
                self.resources.scenes[slot] = element
            elif isinstance(element, Texture):
                self._bind_image(binding, slot, element)
            else:
                self._bind_image(binding, slot, Texture(cast(ArrayLike, element)))

    def _take_resource(self, binding: ir.Binding, slot: Slot) -> object:
        """Blocks may call their arrays alike, so a block's own name or number comes first."""
        keys = _keys(binding)
        if (lone := lone_member(binding)) and keys[0] == lone.name:
            keys = [*keys[1:], keys[0]]
        key = next((key for key in keys if key in self._values), None)
        if key is not None and self._named.setdefault(key, slot) != slot:
            raise UsageError(f"{key!r} names two resources: give each by its block's name or its binding")
        return self.take(*keys)

    def _claim(self, binding: ir.Binding, slot: Slot, value: object) -> None:
        """Variables may share a slot, but it holds only one thing."""
        other, held = self._claims.setdefault(slot, (binding, value))
        if not _is_same(held, value):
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

    def _bind_buffer(self, binding: ir.Binding, slot: Slot, given: object) -> None:
        name = _keys(binding)[0]
        if holds_addresses(given):  # a table of pointers
            table = np.array(self._addresses.numbers(str(name), given), np.uint64)
            self.resources.buffers[slot] = Buffer(table)
            return
        if not isinstance(given, np.ndarray):
            raise UsageError(f"{name!r} is a buffer, and takes a NumPy array")
        array = np.asarray(given)
        # An array given by a variable's name is meant for that one; by number, for any at the binding.
        is_named = any(isinstance(key, str) and key in self._values for key in _keys(binding))
        variables = self._variables[slot[:2]]
        if is_named:  # Slang makes a variable of a ByteAddressBuffer for each type that is read from it.
            variables = [binding, *(each for each in variables if _keys(each) == _keys(binding))]
        check_buffer(name, [each.layout for each in variables if each.layout], array)
        self._check_writable(binding, array)
        self.resources.buffers[slot] = self._buffer_of(binding, given)

    def _pointed_at(self, name: str, array: Array) -> Buffer:
        return self._buffer_of(ir.Binding(0, 0, ir.STORAGE_BUFFER, name=name), array)

    def _buffer_of(self, binding: ir.Binding, given: Array) -> Buffer:
        if id(given) not in self._buffers:
            array = np.asarray(given)
            in_place = array.flags.c_contiguous and array.flags.writeable
            self._buffers[id(given)] = Buffer(array) if in_place else self._copied(binding, array)
        return self._buffers[id(given)]

    def _writer(self, binding: ir.Binding) -> ir.Binding | None:
        """A variable through which the shader writes this binding."""
        variables = [binding, *self._variables[binding.set, binding.binding]]
        return next((each for each in variables if each in self._written), None)

    def _check_writable(self, binding: ir.Binding, array: Array) -> None:
        """Which elements of an array of resources are written shows only once the shader has run."""
        if binding.count == 1 and self._writer(binding):
            _require_writable(binding, array)

    def _copied(self, binding: ir.Binding, array: Array) -> Buffer:
        copy = np.array(array, order="C")
        self._write_back_later(binding, array, _element_bytes(copy), lambda: copy)
        return Buffer(copy)

    def _write_back_later(
        self, binding: ir.Binding, array: Array, before: Bytes, result: Callable[[], Array]
    ) -> None:
        """Only what has changed: the shader may write the rest of the array through another binding."""

        def write_back() -> None:
            after = result()
            changed = (_element_bytes(after) != before).any(-1)
            if changed.any():
                _require_writable(binding, array)
                np.copyto(array, after, where=changed)

        self._write_backs.append(write_back)

    def _bind_image(self, binding: ir.Binding, slot: Slot, texture: Texture) -> None:
        wrap = texture.wrap
        sampler = Sampler(texture.filter, texture.filter, texture.filter, wrap=(wrap, wrap, wrap))
        self._samplers.setdefault(binding, []).append(sampler)
        if binding.kind in (ir.SAMPLER, ir.COMBINED_IMAGE_SAMPLER):
            self.resources.samplers[slot] = sampler
        if binding.image is None or slot in self.resources.images:  # through another variable
            return
        name, writer = _keys(binding)[0], self._writer(binding)
        array = as_array(name, texture.texels)
        if writer and not np.may_share_memory(array, np.asarray(texture.texels)) and array.size:
            kind = type(texture.texels).__name__
            raise UsageError(f"the shader writes {name!r}, so it takes a NumPy array and not a {kind}")
        self._check_writable(binding, array)
        texels = ArrayImage(
            name, (writer and writer.image) or binding.image, array, writer is not None, texture.mipmaps
        )
        if self._reads_residency:
            mark_absent(
                texels.image,
                [texture.texels, *([] if isinstance(texture.mipmaps, bool) else texture.mipmaps)],
            )
        self.resources.images[slot] = texels.image
        if writer:
            self._write_back_later(binding, array, _element_bytes(array), texels.result)


def _require_writable(binding: ir.Binding, array: Array) -> None:
    if _overlaps_itself(array) and array.flags.writeable:
        raise UsageError(f"the shader writes {_keys(binding)[0]!r}, and the array's elements share memory")
    if not array.flags.writeable:
        raise UsageError(f"the shader writes {_keys(binding)[0]!r}, and the array is read-only")


def _overlaps_itself(array: Array) -> bool:
    """As a broadcast array or a sliding window does: a step along one axis lands within the others."""
    span = array.itemsize
    for stride, length in sorted(zip(map(abs, array.strides), array.shape, strict=True)):
        if length > 1 and stride < span and array.size:
            return True
        span += stride * max(length - 1, 0)
    return False


def _is_same(one: object, other: object) -> bool:
    if one is other or not isinstance(one, np.ndarray) or not isinstance(other, np.ndarray):
        return one is other
    contiguous = one.flags.c_contiguous and other.flags.c_contiguous
    return contiguous and (one.ctypes.data, one.nbytes) == (other.ctypes.data, other.nbytes)


def _element_bytes(array: Array) -> Bytes:
    return np.frombuffer(array.tobytes(), np.uint8).reshape(*array.shape, array.itemsize)


def _elements(binding: ir.Binding, value: object) -> Iterator[tuple[Slot, object]]:
    if value is None:
        return
    if binding.count != 1 and not isinstance(value, list | tuple):
        raise UsageError(f"{_keys(binding)[0]!r} is an array of resources, and takes a list")
    elements = cast(list[object], value) if binding.count != 1 else [value]
    if 0 < binding.count < len(elements):
        raise UsageError(f"{_keys(binding)[0]!r} has {binding.count} elements, not {len(elements)}")
    for index, element in enumerate(elements):
        yield Slot(binding.set, binding.binding, index), element
