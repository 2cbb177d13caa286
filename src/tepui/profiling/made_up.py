"""Binds what the user gave, makes up the rest, and says what rests on the made-up part."""

from __future__ import annotations

import contextlib
import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Final, NamedTuple, TypeVar

import numpy as np

from tepui.api.binding import Binder
from tepui.api.layouts import dtype_of, lone_member
from tepui.api.usage import PUSH, used_offsets, written_bindings
from tepui.cost.given import Uniforms
from tepui.errors import LimitError, UsageError
from tepui.frontend.spirv.types import extent
from tepui.ir import interface as ir
from tepui.ir.nodes import Instr, Shader
from tepui.profiling import influence, noise, vertices
from tepui.profiling.given import numbers_of, sort_values, taken_from
from tepui.profiling.influence import Influence, Input, place_at
from tepui.profiling.scenery import SCATTERED, scattered_triangles
from tepui.script.uniforms import scalars
from tepui.sim.arrays import Bytes, Words
from tepui.sim.formats import format_named
from tepui.sim.machine.watch import Access, Kind, Moment, Space, Watcher
from tepui.sim.primitives import location_name
from tepui.sim.resources import Buffer, Image, Resources, Sampler, Slot, dim_and_format
from tepui.wording import count as counted

Result = TypeVar("Result")

_TRIPS: Final = 32  # for a number that ends a loop
_BUFFER_BYTES: Final = 1 << 30  # of an unsized array
_TEXELS: Final = 1 << 26
_LONGEST_SIDE: Final = 16384
_DESCRIPTORS: Final = 64  # of an unsized array; more than any made-up index
_FILLED_PAGES: Final = 1 << 15  # 512 MB
_ROUNDS: Final = 4  # of reads whose addresses were themselves read
_RECORD_TAIL: Final = 1 << 10  # bytes, for an unsized array
_POINTED_AT: Final = "memory reached by address"
_FLOATS: Final = ir.DataType("float", 32)


class Guess(NamedTuple):
    """A made-up value that decides something at some source positions."""

    kind: str  # influence.TRIPS, SEARCH, BRANCH or ADDRESS
    name: str
    lines: list[int]


def name_of(binding: ir.Binding) -> str:
    """The name by which `--set` gives it."""
    lone = lone_member(binding)
    block = binding.layout.name if binding.layout else ""
    is_named = lone is not None and lone.name[:1].isalpha()  # HLSL's compilers make one up
    return (lone.name if lone and is_named else "") or binding.name or block or str(binding.binding)


class Choices(NamedTuple):
    """What was made up for one launch, so that others can do the same job."""

    extents: tuple[int, int, int]
    numbers: Mapping[tuple[str, int], float]


class MadeUp:
    """`extents` counts the launch's invocations along each axis. `numbers` fixes uniforms and sizes."""

    def __init__(
        self,
        shader: Shader,
        given: Mapping[Any, object],
        initial: Mapping[str, Sequence[int]],
        extents: tuple[int, int, int],
        numbers: Mapping[tuple[str, int], float] | None = None,
    ) -> None:
        self._shader, self._initial, self._extents = shader, initial, extents
        self._ray_members = _ray_members(shader.interface)
        members = {each.name: each for members in self._ray_members.values() for each in members}
        self._given_to_rays = {name: value for name, value in given.items() if name in members}
        uniforms = {
            name for name, _ in taken_from([(name, "0") for name in members], shader.interface).items()
        }
        others = {name: value for name, value in given.items() if name not in members or name in uniforms}
        self.given = sort_values(others, shader.interface)
        self._set_bytes = Uniforms(shader.interface, self.given.texts).bytes
        self._influence = Influence(shader)
        self._used = used_offsets(shader)
        for owner, offset in self._influence.read:
            if owner <= influence.RECORD:
                self._used.setdefault(owner, set()).add(offset)
        self._ends_loops = {
            each
            for found in self._influence.decisions
            if found.kind == influence.TRIPS
            for each in found.inputs
        }
        self._filled: dict[str, set[int]] = defaultdict(lambda: {0})  # pages, by the memory's name in a run
        self._noises: dict[str, noise.Noise] = {}
        self._names: dict[Input, str] = {}
        self.numbers = dict(numbers or {})  # by a member's name and the place among its scalars
        self.descriptions: dict[str, str] = {}  # of all that is made up, by name
        self.ray_blocks: dict[int, Bytes] = {}  # a ray stage's record, payloads and attributes, by owner
        for name, value in self._given_to_rays.items():
            wanted, found = len(list(scalars(members[name].data_type, 0))), numbers_of(name, value)
            if len(found) != wanted:
                raise UsageError(f"--set {name} takes {counted(wanted, 'number')}, not {len(found)}")
            self.numbers |= {(name, index): number for index, number in enumerate(found)}
        self.binder = self._bind()

    def guesses(self) -> list[Guess]:
        lines: dict[tuple[str, str], set[int]] = defaultdict(set)
        for kind, line, inputs in self._influence.decisions:
            for each in inputs:
                name = self._names.get(each)
                if name is None and each.part >= 0 and self._is_noise(each.owner):
                    name = self._names.get(each._replace(part=influence.CONTENTS))
                # That a full-screen pass reads its textures at its own place is no guess.
                is_own_place = (kind, each.owner) == (influence.ADDRESS, influence.VARYING)
                if name and not (is_own_place and self._shader.interface.stage == ir.FRAGMENT):
                    lines[kind, name].add(line)
        order = [influence.TRIPS, influence.SEARCH, influence.BRANCH, influence.ADDRESS]
        guesses = [Guess(kind, name, sorted(found - {0})) for (kind, name), found in lines.items()]
        return sorted(guesses, key=lambda guess: (order.index(guess.kind), guess.lines))

    def run(self, launch: Callable[[Resources, Watcher], Result], every_value: bool = False) -> Result:
        """Launch on fresh resources, and again while it reads pages that matter and were not yet filled.

        Unless `every_value` matters, that is only where the contents decide something.
        """
        deciding = {guess.name for guess in self.guesses()}
        memories = {name for each, name in self._names.items() if each.part == influence.CONTENTS}
        matters = every_value or bool(deciding & memories)
        for left in reversed(range(_ROUNDS)):
            self.binder = self._bind()
            reads = _Reads(self._noises if matters else {}, self.binder.resources)
            reads.gives_up = left > 0 and not every_value
            with contextlib.suppress(_EmptyPagesError):
                result = launch(self.binder.resources, reads)
            if not reads.found_empty:
                break
            if sum(map(len, self._filled.values())) > _FILLED_PAGES:
                raise LimitError("the launch reads too much made-up memory: give its buffers with --set")
        return result

    def _bind(self) -> Binder:
        interface = self._shader.interface
        given = {key: _copied(value) for key, value in self.given.bound.items()}
        binder = Binder(self._shader, given, self._initial)
        for location, name in {each.location: each.name for each in interface.inputs}.items():
            made = Input(influence.VARYING, location)
            is_own = location < ir.FIRST_BUILT_IN
            label = name or (f"input {location}" if is_own else f"the {location_name(location)}")
            if location in vertices.LEVELS:
                self._note(made, label, str(vertices.LEVEL))
            elif (is_own or interface.stage in ir.PRIMITIVE_STAGES) and (
                not name or binder.take(name) is None
            ):
                self._note(made, label, self._varying(location))
        binder.check_names()
        resources = binder.resources = _Remade(**vars(binder.resources))
        resources.remake, self._noises = lambda: self._bind().resources, {}
        if interface.push_layout and "push_constants" not in given:
            self._fill(PUSH, interface.push_layout.members, resources.push_constants, resources)
        written = written_bindings(self._shader)
        for index, binding in enumerate(interface.bindings):
            slots = [Slot(binding.set, binding.binding, n) for n in range(binding.count or _DESCRIPTORS)]
            if binding.kind == ir.SAMPLER:
                resources.samplers = dict.fromkeys(slots, Sampler("linear", "linear")) | resources.samplers
            elif binding.kind == ir.ACCELERATION_STRUCTURE:
                if index in self._used and slots[0] not in resources.scenes:
                    resources.scenes |= dict.fromkeys(slots, scattered_triangles())
                    self._note(Input(index, influence.CONTENTS), name_of(binding), SCATTERED)
            elif index in self._used and binding.image:
                self._bind_image(index, slots, resources)
                if binding not in written and not binding.image.format:
                    _store_as_given(resources.images[slots[0]], binder.given_for(binding))
            elif index in self._used and binding.layout:
                self._bind_buffer(index, slots, resources, binder.given_for(binding) is not None)
        for owner, values in self._set_bytes.items():
            self._write_given(owner, values, resources)
        if interface.stage in ir.RAY_STAGES:
            self._fill_ray_blocks(resources)
        return binder

    def _fill_ray_blocks(self, resources: Resources) -> None:
        interface, record = self._shader.interface, self._shader.interface.record_layout
        sizes = {influence.ray_data_owner(n): data.bytes for n, data in enumerate(interface.ray_data)}
        sizes[influence.RECORD] = extent(record) + _RECORD_TAIL if record else 0
        for owner, size in sizes.items():
            self.ray_blocks[owner] = np.zeros(size, np.uint8)
            self._fill(owner, self._ray_members.get(owner, []), self.ray_blocks[owner], resources)
        self._names[Input(influence.RAYS, influence.CONTENTS)] = influence.RAYS_NAME
        for made, name in self._names.items():
            if name in self._given_to_rays:
                self._names[made] = ""
                self.descriptions.pop(name, None)

    def _write_given(self, owner: int, values: dict[int, int], resources: Resources) -> None:
        data = resources.push_constants
        if owner != PUSH:
            binding = self._shader.interface.bindings[owner]
            data = resources.buffers.get(Slot(binding.set, binding.binding), Buffer(0)).data
        for offset, value in values.items():
            data[offset : offset + 1] = value
            self._names[Input(owner, offset)] = ""  # no guess, whatever lies around it

    def known_values(self) -> dict[str, str]:
        """The uniforms that are one whole number, given or not. They may tell how long the loops are."""
        chosen = {name: self.descriptions.get(name, "") for name, index in self.numbers if not index}
        plain = {name: text for name, text in chosen.items() if text.isdecimal() and name.isidentifier()}
        return {
            name: text for name, text in plain.items() if (name, 1) not in self.numbers
        } | self.given.texts

    def _is_noise(self, owner: int) -> bool:
        return Input(owner, influence.SIZE) in self._names

    def _note(self, made: Input, name: str, description: str) -> None:
        self._names[made] = name
        self.descriptions[name] = description

    def _varying(self, location: int) -> str:
        floats = any(
            each.kind == "float" for each in self._shader.interface.inputs if each.location == location
        )
        whole = "picture" if self._shader.interface.stage == ir.FRAGMENT else "draw"
        return f"(u, v, 0, 1) across the {whole}" if floats else "0"

    def _noise(self, names: list[str], count: int, page: Callable[[int], Words]) -> Words:
        made = noise.Noise(count, page, self._filled[names[0]])
        self._noises |= dict.fromkeys(names, made)
        return made.words

    def _note_memory(self, index: int, description: str) -> None:
        name = name_of(self._shader.interface.bindings[index])
        self._note(Input(index, influence.CONTENTS), name, description)
        self._names[Input(index, influence.SIZE)] = f"the size of {name}"

    def _bind_buffer(self, index: int, slots: list[Slot], resources: Resources, is_given: bool) -> None:
        binding = self._shader.interface.bindings[index]
        layout = binding.layout
        assert layout is not None
        if is_given:
            return
        if binding.kind == ir.UNIFORM_BUFFER:
            buffer = resources.buffers.get(slots[0]) or Buffer(extent(layout) + 16)
            self._fill(index, layout.members, buffer.data, resources)
        elif slots[0] in resources.buffers:  # through another variable at the same binding
            if str(slots[0]) in self._noises:
                self._note_memory(index, "random numbers")
            return
        else:
            tail = (
                max(layout.members, key=lambda member: member.offset).data_type if layout.members else layout
            )
            size, description = extent(layout), "random numbers"
            if tail.kind == "array" and not tail.length:
                count = max((self._bound(*each) for each in self._size_bounds(index)), default=0)
                (count,) = self._settled(binding, [count or math.prod(self._extents)])
                size = size + count * tail.stride if index in self._influence.sized else _BUFFER_BYTES
                description = f"{count:,} random elements" if index in self._influence.sized else description
            pages = noise.buffer_pages(layout, binding.set << 20 | binding.binding)
            buffer = Buffer(self._noise(list(map(str, slots)), min(-(-size // 4), _BUFFER_BYTES), pages))
            if len(_header(binding)) < len(layout.members):
                self._note_memory(index, "room for the results" if binding.writeonly else description)
            self._fill(index, _header(binding), buffer.data, resources)
        resources.buffers = dict.fromkeys(slots, buffer) | resources.buffers

    def _bind_image(self, index: int, slots: list[Slot], resources: Resources) -> None:
        binding = self._shader.interface.bindings[index]
        kind = binding.image
        assert kind is not None
        if slots[0] in resources.images:
            if str(slots[0]) in self._noises:
                self._note_memory(index, "random texels")
            return
        dim, format = dim_and_format(kind)
        format = kind.format or format.replace("32f", "8").replace("32", "8")
        sampled = index in self._influence.sampled
        sides = self._image_size(index, dim, sampled or index in self._influence.sized)
        width, height, depth = self._settled(binding, sides)
        pages = noise.image_pages(format_named(format), binding.set << 20 | binding.binding)
        image = Image(
            dim,
            width,
            height,
            depth,
            layers=(6 if dim == "cube" else 1) * (noise.LARGEST_INTEGER + 1 if kind.arrayed else 1),
            levels=max(width, height, depth).bit_length() if sampled and not kind.multisampled else 1,
            samples=4 if kind.multisampled else 1,
            format=format,
            storage=lambda count: self._noise(list(map(str, slots)), count, pages),
        )
        resources.images = dict.fromkeys(slots, image) | resources.images
        if binding.kind == ir.COMBINED_IMAGE_SAMPLER:
            sampler = Sampler() if image.format.is_integer else Sampler("linear", "linear")
            resources.samplers = dict.fromkeys(slots, sampler) | resources.samplers
        size = "x".join(str(side) for side in (width, height, depth) if side > 1) or "1"
        self._note_memory(index, f"{size} random {format} texels")

    def _settled(self, binding: ir.Binding, sizes: Sequence[int]) -> list[int]:
        """These, unless `numbers` has others."""
        name = str(Slot(binding.set, binding.binding))
        return [int(self.numbers.setdefault((name, axis), size)) for axis, size in enumerate(sizes)]

    def _size_bounds(self, index: int) -> list[tuple[Instr, set[int]]]:
        return self._influence.bounds.get(Input(index, influence.SIZE), [])

    def _image_size(self, index: int, dim: str, matches_launch: bool) -> tuple[int, int, int]:
        """An image that is reached only by whole coordinates has room for a tile at each invocation."""
        bounds = self._size_bounds(index)
        x, y, z = (
            max([side, *(self._bound(place, axes) for place, axes in bounds if axes == {axis})])
            for axis, side in enumerate(self._extents)
        )
        if dim == "buffer":
            return min(x * y * z * (1 if matches_launch else 16), _TEXELS), 1, 1
        if dim == "cube":
            return 256, 256, 1
        if dim == "3d":
            return (min(x, 512), min(y, 512), min(z, 256)) if z > 1 else (64, 64, 64)
        if y == 1 and dim == "2d":
            x = y = max(math.isqrt(x - 1) + 1, min(x, 1024))
        scale = next((each for each in (4, 2) if not matches_launch and x * y * each**2 <= _TEXELS), 1)
        return min(x * scale, _LONGEST_SIDE), 1 if dim == "1d" else min(y * scale, _LONGEST_SIDE), 1

    def _fill(self, owner: int, members: list[ir.Member], data: Bytes, resources: Resources) -> None:
        """Gives a value to each of a block's members that has none."""
        for member in members:
            if member.name in self.given.bound or member.name in self._initial:
                continue
            name = member.name or f"the uniform at byte {member.offset}"
            places = list(scalars(member.data_type, member.offset))
            values = []
            for index, (offset, scalar) in enumerate(places):
                made = Input(owner, offset)
                if offset in self._set_bytes.get(owner, ()):
                    continue
                if is_pointer := scalar.bits == 64 and self._is_pointer(made):
                    value: float = self._pointer(resources)
                else:
                    value = self.numbers.setdefault((name, index), self._number(made, member, index, scalar))
                number = np.array([value]).astype(dtype_of(scalar))
                data[offset : offset + number.itemsize] = number.view(np.uint8)
                values.append(number[0])
                self._names[made] = "" if is_pointer else name
            if not values:
                continue
            if member.data_type.element or member.data_type.members:  # it may be indexed
                self._names.setdefault(Input(owner, influence.CONTENTS), name)
            in_storage = owner >= 0 and self._shader.interface.bindings[owner].kind == ir.STORAGE_BUFFER
            if in_storage or any(offset in self._used.get(owner, ()) for offset, _ in places):
                rest = " for the part not given" if len(values) < len(places) else ""
                self.descriptions[name] = _described(member, values) + rest

    def _is_pointer(self, made: Input) -> bool:
        return not self._influence.pointers.isdisjoint([made, made._replace(part=made.part + 4)])

    def _pointer(self, resources: Resources) -> int:
        address = resources.address_space().map(np.zeros(1, np.uint8))  # the next one to be given
        pages = noise.buffer_pages(_FLOATS, len(resources.addressed))
        words = self._noise([f"the buffer at {address:#x}"], _BUFFER_BYTES // 4, pages)
        self._note(Input(influence.POINTED_AT, influence.CONTENTS), _POINTED_AT, "random floats")
        return resources.address_of(Buffer(words))

    def _bound(self, place: Instr, axes: set[int]) -> int:
        """A number above every invocation's place. Where each takes a tile, that is past the launch's end."""
        size = self._shader.interface.workgroup_size
        start = place_at(place, 0, 0, 0)
        ends = [
            place_at(place, axis, self._extents[axis], self._extents[axis] // size[axis]) for axis in axes
        ]
        is_known = 0 <= start < min(ends) and max(ends) < 1 << 31
        return max(ends) - start if is_known else math.prod(self._extents[axis] for axis in axes)

    def _number(self, made: Input, member: ir.Member, index: int, scalar: ir.DataType) -> float:
        """Chosen by its part in the shader, so that every invocation does its work."""
        held = member.data_type
        while held.kind == "array" and held.element:
            held = held.element
        if held.kind == "matrix" and held.element:
            column, row = divmod(index % (held.length * held.element.length), held.element.length)
            return float(column == row)
        if bounds := self._influence.bounds.get(made):
            return max(self._bound(place, axes) for place, axes in bounds)
        if "resolution" in member.name.lower() and held.kind == "vector" and index < 2:
            return self._extents[index]
        if scalar.kind in ("float", "bool"):
            return 1
        if made in self._ends_loops:
            return _TRIPS
        return self._extents[0] if made in self._influence.strides else 1


class _Remade(Resources):
    """A true copy would fill all of the made-up memory. Before a run, binding it again gives the same."""

    remake: Callable[[], Resources]

    def clone(self) -> Resources:
        return self.remake()


class _EmptyPagesError(Exception):
    """The launch will be run again, so it is not worth timing."""


class _Reads(Watcher):
    """Notes the pages of made-up memory that are read, to be filled for the next run."""

    def __init__(self, noises: Mapping[str, noise.Noise], resources: Resources) -> None:
        self._noises = noises
        self._texel_bytes = {
            str(at): -(-sum(image.format.bits) // 8) for at, image in resources.images.items()
        }
        self.found_empty = False
        self.gives_up = False

    def end_launch(self) -> None:
        if self.found_empty and self.gives_up:
            raise _EmptyPagesError

    def access(self, moment: Moment, access: Access) -> None:
        made = self._noises.get(access.name)
        if made is None or access.kind == Kind.STORE:
            return
        if access.space == Space.BUFFER:
            words = np.concatenate([access.offsets, access.offsets + access.size - 1]) // 4
        else:
            words = access.offsets // self._texel_bytes[access.name] * 4
        pages = set(np.unique(words // noise.PAGE_WORDS).tolist())
        self.found_empty |= not pages <= made.filled
        made.filled |= pages


def _header(binding: ir.Binding) -> list[ir.Member]:
    """The members of a storage buffer that are not arrays, and so are as uniforms are."""
    if binding.kind != ir.STORAGE_BUFFER or not binding.layout or lone_member(binding):
        return []
    return [each for each in binding.layout.members if each.data_type.kind not in ("array", "struct")]


def _ray_members(interface: ir.Interface) -> dict[int, list[ir.Member]]:
    """Of a stage's record, payloads and attributes, by owner. One that is no struct is its own member."""
    found = {influence.RECORD: interface.record_layout.members} if interface.record_layout else {}
    for number, data in enumerate(interface.ray_data):
        if data.kind == ir.HIT_ATTRIBUTES and not influence.meets_boxes(interface):
            continue
        layout = data.layout or ir.DataType("array", 0, _FLOATS, data.bytes // 4)
        layout.stride = layout.stride if data.layout else 4
        whole = ir.Member(data.name or data.kind, 0, layout)
        found[influence.ray_data_owner(number)] = layout.members or [whole]
    return found


def _copied(value: object) -> object:
    """A sample of a launch would leave the caller's arrays half written."""
    if isinstance(value, list | tuple):
        return [_copied(each) for each in value]
    return value.copy() if isinstance(value, np.ndarray) else value


def _store_as_given(image: Image, given: object) -> None:
    """A texture's traffic is that of the array's own type, though it is simulated as four floats."""
    array = np.asarray(getattr(given, "texels", given) if not isinstance(given, list) else None)
    suffix = {"uint8": "8", "float16": "16f"}.get(array.dtype.name)
    if suffix and not image.format.is_integer:
        image.format = format_named(f"rgba{suffix}")


def _described(member: ir.Member, values: list[Any]) -> str:
    if member.data_type.kind == "matrix":
        return "the identity"
    if values and values[0].itemsize == 8 and values[0] >= 1 << 32:
        return "a made-up buffer's address"
    numbers = [f"{value:g}" if value.dtype.kind == "f" else str(value) for value in values]
    return ",".join(numbers) if len(numbers) <= 4 else f"{len(numbers)} numbers"
