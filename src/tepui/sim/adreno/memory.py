"""Category 6: loads, stores and atomics, and the preamble's writes to the constant file."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from typing import Final, Protocol, TypeAlias

import numpy as np

from tepui.errors import SimulationError
from tepui.ir import interface as io
from tepui.sim import texture
from tepui.sim.adreno.bindings import BufferView
from tepui.sim.adreno.lanes import Lanes, Reader
from tepui.sim.adreno.step import Step
from tepui.sim.adreno.texels import from_registers, to_registers
from tepui.sim.arrays import Array, Bytes, Mask
from tepui.sim.machine.access import stray_text
from tepui.sim.machine.lanes import word
from tepui.sim.machine.memory import Window, in_lane_order
from tepui.sim.machine.watch import Kind
from tepui.sim.memory import gather, scatter
from tepui.sim.resources import Image
from tepui.targets.adreno.isa import instruction as isa
from tepui.targets.adreno.isa.instruction import Operand

_STORAGE_IMAGES: Final = (io.STORAGE_IMAGE, io.STORAGE_TEXEL_BUFFER)
_WORD: Final = 0xFFFFFFFF
_SIGN: Final = 1 << 31
_ATOMICS: Final[dict[str, Callable[..., int]]] = {
    "add": lambda old, value: old + value & _WORD,
    "sub": lambda old, value: old - value & _WORD,
    "xchg": lambda _, value: value,
    "cmpxchg": lambda old, value, expected: value if old == expected else old,
    "min": min,
    "max": max,
    "signed min": lambda old, value: min(old ^ _SIGN, value ^ _SIGN) ^ _SIGN,
    "signed max": lambda old, value: max(old ^ _SIGN, value ^ _SIGN) ^ _SIGN,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
}


class Target(Protocol):
    """Where some of the running lanes reach: a row of `count` elements each."""

    chosen: Mask
    places: Array  # of the chosen lanes. Those that meet have the same

    def load(self, kind: Kind, count: int) -> Array: ...

    def store(self, kind: Kind, rows: Array) -> None: ...


Finder: TypeAlias = Callable[[Lanes, Mask], Iterator[Target]]


class _Bytes:
    """Elements of `size` bytes. Each is in range or not on its own; one that is not reads zero."""

    def __init__(self, lanes: Lanes, chosen: Mask, places: Array, size: int) -> None:
        self.lanes, self.chosen, self.size = lanes, chosen, size
        self.places = lanes.spread(places)[chosen]

    def _gather(self, places: Array, size: int) -> tuple[Bytes, Mask]:
        raise NotImplementedError

    def _scatter(self, places: Array, rows: Bytes) -> Mask:
        raise NotImplementedError

    def _tell(self, kind: Kind, lanes: Array, size: int) -> None:
        raise NotImplementedError

    def _describe(self, place: int) -> str:
        raise NotImplementedError

    def _elements(self, kind: Kind, count: int, inside: Mask) -> Array:
        """Reports the first lane that strayed, and gives the places of all those lanes' elements."""
        stray = self.places[~inside]
        self.lanes.report(stray_text(kind, count * self.size, self._describe(int(stray[0]))))
        elements: Array = (stray[:, None] + self.size * np.arange(count)).reshape(-1)
        return elements

    def load(self, kind: Kind, count: int) -> Array:
        if self.lanes.batch.probe.watchers:
            self._tell(kind, self.lanes.places[self.chosen], count * self.size)
        rows, inside = self._gather(self.places, count * self.size)
        if not inside.all():
            each = self._gather(self._elements(kind, count, inside), self.size)[0]
            rows[~inside] = each.reshape(-1, count * self.size)
        return rows.view(f"u{self.size}")

    def store(self, kind: Kind, rows: Array) -> None:
        data = np.ascontiguousarray(rows.astype(f"u{self.size}")).view(np.uint8)
        if self.lanes.batch.probe.watchers and kind == Kind.STORE:
            self._tell(kind, self.lanes.places[self.chosen], data.shape[1])
        inside = self._scatter(self.places, data)
        if not inside.all():
            self._scatter(self._elements(kind, rows.shape[1], inside), data[~inside].reshape(-1, self.size))


class InBuffer(_Bytes):
    def __init__(self, lanes: Lanes, chosen: Mask, view: BufferView, offsets: Array, size: int) -> None:
        super().__init__(lanes, chosen, offsets, size)
        self.view = view

    def _gather(self, places: Array, size: int) -> tuple[Bytes, Mask]:
        return gather(self.view.data, places, size)

    def _scatter(self, places: Array, rows: Bytes) -> Mask:
        return scatter(self.view.data, places, rows)

    def _tell(self, kind: Kind, lanes: Array, size: int) -> None:
        self.lanes.batch.probe.within(kind, self.view.data, lanes, self.places, size)

    def _describe(self, place: int) -> str:
        return f"offset {place} of {self.view.name} ({len(self.view.data)} bytes)"


class _InUniformBuffer(InBuffer):
    def _elements(self, kind: Kind, count: int, inside: Mask) -> Array:
        """The last vec4 of a buffer may be short, and code may still load all of it."""
        if (self.places[~inside] < len(self.view.data)).all():
            return np.asarray(self.places[~inside, None] + self.size * np.arange(count)).reshape(-1)
        return super()._elements(kind, count, inside)


class _Addressed(_Bytes):
    def _gather(self, places: Array, size: int) -> tuple[Bytes, Mask]:
        return self.lanes.bindings.space.load(places, size)

    def _scatter(self, places: Array, rows: Bytes) -> Mask:
        return self.lanes.bindings.space.store(places, rows)

    def _tell(self, kind: Kind, lanes: Array, size: int) -> None:
        self.lanes.batch.probe.addressed(kind, self.lanes.bindings.space, lanes, self.places, size)

    def _describe(self, place: int) -> str:
        return f"address {place:#x}"


class _InWindow(_Bytes):
    """A place is the owner above bit 33, and the offset below."""

    def __init__(
        self, lanes: Lanes, chosen: Mask, window: Window, owners: Array, offsets: Array, size: int
    ) -> None:
        super().__init__(lanes, chosen, owners << 33 | offsets, size)
        self.window = window

    def _flat(self, places: Array, size: int) -> Array:
        owners, offsets = places >> 33, places & (1 << 33) - 1
        return np.where(offsets + size <= self.window.size, owners * self.window.size + offsets, -1)

    def _gather(self, places: Array, size: int) -> tuple[Bytes, Mask]:
        return self.window.load(self._flat(places, size), size)

    def _scatter(self, places: Array, rows: Bytes) -> Mask:
        return self.window.store(self._flat(places, rows.shape[1]), rows)

    def _tell(self, kind: Kind, lanes: Array, size: int) -> None:
        self.lanes.batch.probe.reached(kind, self.window, lanes, self._flat(self.places, size), size)

    def _describe(self, place: int) -> str:
        return self.window.describe(place & _WORD)


class _InImage:
    def __init__(self, lanes: Lanes, chosen: Mask, image: Image, coords: list[Array], type: int) -> None:
        axes = image.axes
        given = [lanes.spread(each)[chosen].view(np.int32).astype(np.int64) for each in coords]
        if len(given) < axes:
            raise SimulationError(f"it gives {len(given)} coordinates for an image of {axes} dimensions")
        self.lanes, self.chosen, self.image, self.type = lanes, chosen, image, type
        rows, self.exists = texture.locate(image, given[:axes], given[axes] if len(given) > axes else 0)
        self.rows, self.places = rows, np.where(self.exists, rows, -1 - np.arange(len(rows)))

    def _tell(self, kind: Kind) -> None:
        if self.lanes.batch.probe.watchers:
            self.lanes.batch.probe.texels(
                kind, self.image, self.lanes.places[self.chosen], self.rows, self.exists
            )

    def load(self, kind: Kind, count: int) -> Array:
        self._tell(kind)
        return to_registers(texture.fetch(self.image, self.rows, self.exists)[:, :count], self.type)

    def store(self, kind: Kind, rows: Array) -> None:
        if kind == Kind.STORE:
            self._tell(kind)
        texels = np.zeros((len(rows), 4), np.uint32)
        texels[:, : rows.shape[1]] = from_registers(rows, self.type)
        texture.store(self.image, self.rows, self.exists, texels)


def element_bytes(type: int) -> int:
    return 1 if type >= isa.U8 else 2 if isa.is_half_type(type) else 4


def _wrapped(values: Array, offset: int) -> Array:
    return values.astype(np.int64) + offset & _WORD


def _in_window(step: Step, address: Operand) -> Finder:
    read, offset, size = step.reader(address), step.field("offset"), element_bytes(step.field("type"))

    def find(lanes: Lanes, chosen: Mask) -> Iterator[Target]:
        batch, is_private = lanes.batch, step.name in ("ldp", "stp")
        owners = lanes.places if is_private else lanes.places // batch.layout.lanes_per_group
        window = batch.private if is_private else batch.shared
        yield _InWindow(lanes, chosen, window, owners, _wrapped(read(lanes), offset), size)

    return find


def _addressed(step: Step, address: Operand, index: Operand | None) -> Finder:
    low, high = step.run_reader(address, 2)
    extra, size = None if index is None else step.reader(index), element_bytes(step.field("type"))
    scale = size if index is not None and step.generation.scales_global_offsets else 1

    def find(lanes: Lanes, chosen: Mask) -> Iterator[Target]:
        offset = step.field("offset") + (
            0 if extra is None else extra(lanes).astype(np.int64) << step.field("shift")
        )
        yield _Addressed(
            lanes, chosen, (high(lanes).astype(np.int64) << 32 | low(lanes)) + offset * scale, size
        )

    return find


def _descriptor(step: Step, operand: Operand) -> Reader:
    read, mode = step.reader(operand), step.field("mode")
    if not (step.field("bindless") or step.name.startswith("ldc")):
        raise step.error("must name a descriptor of a set")

    def checked(lanes: Lanes) -> Array:
        index = read(lanes)
        if mode == isa.BY_UNIFORM:
            lanes.require_uniform(index, "the descriptor")
        return index

    return checked


def _in_storage(step: Step) -> Finder:
    position, descriptor = step.instruction.srcs[:2]
    coords, index = step.run_reader(position, step.field("dimensions")), _descriptor(step, descriptor)
    type, typed, base = step.field("type"), step.field("typed"), step.field("base")

    def find(lanes: Lanes, wanted: Mask) -> Iterator[Target]:
        given = [read(lanes) for read in coords]
        for view, same in lanes.each(lambda at: lanes.bindings.storage(base, at), index(lanes)):
            if bool(typed) != (isinstance(view, Image) or view.element == 1):
                raise SimulationError("images and views of bytes are `typed`, and other buffers `untyped`")
            if isinstance(view, Image):
                yield _InImage(lanes, same & wanted, view, given, type)
            else:
                size = 1 if typed else element_bytes(type)
                target = _OneByte if typed else InBuffer
                yield target(
                    lanes, same & wanted, view, _wrapped(given[0], step.field("offset")) * size, size
                )

    return find


class _OneByte(InBuffer):
    """A view of bytes is a texel buffer with one channel."""

    def load(self, kind: Kind, count: int) -> Array:
        return np.pad(super().load(kind, 1), ((0, 0), (0, count - 1)))

    def store(self, kind: Kind, rows: Array) -> None:
        super().store(kind, np.minimum(rows[:, :1], 0xFF))


def _uniform_view(step: Step) -> Callable[[Lanes], Iterator[tuple[BufferView, Mask]]]:
    index, base = _descriptor(step, step.instruction.srcs[1]), step.field("base")
    if step.field("bindless"):
        return lambda lanes: lanes.each(lambda at: lanes.bindings.uniform_buffer(base, at), index(lanes))
    return lambda lanes: lanes.each(lanes.bindings.constant_data, index(lanes))


def _in_uniform_buffer(step: Step) -> Finder:
    row, views = step.reader(step.instruction.srcs[0]), _uniform_view(step)

    def find(lanes: Lanes, wanted: Mask) -> Iterator[Target]:
        offsets = 16 * row(lanes).astype(np.int64) + 4 * step.field("component")
        for view, same in views(lanes):
            yield _InUniformBuffer(lanes, same & wanted, view, offsets, 4)

    return find


def _finder(step: Step) -> Finder:
    name, sources = step.name, step.instruction.srcs
    if name == "ldc":
        return _in_uniform_buffer(step)
    if name in ("ldib.b", "stib.b") or name.startswith("atomic.b"):
        return _in_storage(step)
    if name.startswith(("ldg", "stg", "atomic.g")):
        return _addressed(step, sources[0], sources[-1] if name.endswith(".a") else None)
    return _in_window(step, sources[0])


def _count(step: Step) -> int:
    if not 1 <= step.field("count") <= 4 - step.field("component"):
        raise step.error("must move one to four components, and `ldc` only from one vec4")
    return step.field("count")


def _rows(lanes: Lanes, readers: list[Reader]) -> Array:
    return np.stack([lanes.spread(read(lanes)) for read in readers], axis=1)


def load(step: Step) -> None:
    (result,), find, count = step.instruction.dsts, _finder(step), _count(step)
    writers = step.run_writer(result, count)

    def run(lanes: Lanes) -> None:
        rows = np.zeros((count, lanes.count), np.uint32)
        wanted = np.ones(lanes.count, np.bool_)
        if result.is_shared():  # one load serves the wave
            wanted = np.isin(np.arange(lanes.count), lanes.firsts)
        for target in find(lanes, wanted):
            rows[:, target.chosen] = target.load(Kind.LOAD, count).T
        for write, values in zip(writers, rows, strict=True):
            write(lanes, values)

    step.actions.append(run)
    step.awaited_by = isa.SS if step.name == "ldl" else isa.SY


def store(step: Step) -> None:
    find, data = _finder(step), step.instruction.srcs[2 if step.name == "stib.b" else 1]
    # Mesa stores a byte with a count of four, and only one register.
    is_byte = step.name == "stib.b" and step.field("typed") and _names_byte_view(step)
    readers = step.run_reader(data, 1 if is_byte else _count(step))

    def run(lanes: Lanes) -> None:
        rows = _rows(lanes, readers)
        for target in find(lanes, np.ones(lanes.count, np.bool_) if step.name == "stp" else lanes.writers()):
            target.store(Kind.STORE, rows[target.chosen])

    step.actions.append(run)


def _names_byte_view(step: Step) -> bool:
    """As far as can be told before it runs: whether no image could be its descriptor."""
    index, base = step.instruction.srcs[1], step.field("base")
    if step.field("type") != isa.U16 or step.field("dimensions") > 1:
        return False
    images = [each for each in step.launch.descriptors if each.set == base and each.kind in _STORAGE_IMAGES]
    if index.kind != isa.IMMEDIATE:
        return not images
    return not any(0 <= index.value - each.index < each.count for each in images)


def atomic(step: Step) -> None:
    """`cmpxchg` takes the new value, then the expected one. In `atomic.b` they follow the result."""
    (result,), find, name = step.instruction.dsts, _finder(step), step.name.rpartition(".")[2]
    if step.field("type") not in (isa.U32, isa.S32):
        raise step.error("is not on 32-bit integers, which are all that the simulator has")
    update = _ATOMICS.get(f"signed {name}" if step.field("type") == isa.S32 else name, _ATOMICS[name])
    data, start = (result, 1) if step.name.startswith("atomic.b") else (step.instruction.srcs[1], 0)
    readers, write = step.run_reader(data, 2 if name == "cmpxchg" else 1, start), step.writer(result)

    def run(lanes: Lanes) -> None:
        rows, old = _rows(lanes, readers), np.zeros(lanes.count, np.uint32)
        for target in find(lanes, lanes.writers()):
            before = target.load(Kind.ATOMIC, 1)[:, 0].tolist()
            found, left = in_lane_order(target.places, before, rows[target.chosen].tolist(), update)
            target.store(Kind.ATOMIC, np.array(left, np.uint32).reshape(-1, 1))
            old[target.chosen] = found
        write(lanes, old)

    step.actions.append(run)
    step.awaited_by = isa.SY if step.name.startswith(("atomic.b", "atomic.g")) else isa.SS


def resource_size(step: Step) -> None:
    """It always writes three registers: the sizes that the resource has, and then its layers."""
    (result,), (descriptor,) = step.instruction.dsts, step.instruction.srcs
    if result.value == isa.NOWHERE:
        return
    index, writers, base = _descriptor(step, descriptor), step.run_writer(result, 3), step.field("base")

    def run(lanes: Lanes) -> None:
        sizes = np.ones((3, lanes.count), np.uint32)
        for view, chosen in lanes.each(lambda at: lanes.bindings.storage(base, at), index(lanes)):
            if isinstance(view, Image):
                found = [*view.sizes[0][: view.axes], view.layers][:3]
            else:
                found = [-(-len(view.data) // view.element)]
            sizes[: len(found), chosen] = word(found)[:, None]
        for write, values in zip(writers, sizes, strict=True):
            write(lanes, values)

    step.actions.append(run)
    step.awaited_by = isa.SS


def _fetched_for_constants(step: Step) -> tuple[int, Reader]:
    """How many words it copies, and those words."""
    name, count, sources = step.name, step.field("count"), step.instruction.srcs
    if name == "stsc":
        first = step.field("first")
        return count, lambda lanes: lanes.bindings.push_words[first : first + count]
    if name == "stc":
        if sources[0].half:
            raise step.error("stores halves, which no binary of Mesa's does")
        readers = step.run_reader(sources[0], _count(step))
        return count, lambda lanes: _rows(lanes, readers)[0]
    if name == "ldg.k":
        find = _addressed(step, sources[0], None)
        return 4 * count, lambda lanes: next(find(lanes, word(np.arange(lanes.count)) == 0)).load(
            Kind.LOAD, 4 * count
        )[0]
    row, views = step.reader(sources[0]), _uniform_view(step)

    def copy(lanes: Lanes) -> Array:
        """Whole vec4s are copied, so it is no fault of the shader's if they pass the buffer's end."""
        view, start = next(views(lanes))[0], 16 * int(row(lanes)[0])
        if lanes.batch.probe.watchers:
            lanes.batch.probe.within(Kind.LOAD, view.data, lanes.places[:1], np.array([start]), 16 * count)
        return gather(view.data, start + 4 * np.arange(4 * count), 4)[0].view(np.uint32)[:, 0]

    return 4 * count, copy


def to_constants(step: Step, known_a1: int | None) -> None:
    """`known_a1` is what the code just before gave a1.x, if that was an immediate."""
    count, fetch = _fetched_for_constants(step)
    by_a1 = step.name == "ldc.k" or step.field("by_a1")
    a1 = step.address_reader(isa.A1) if by_a1 else None
    first = 0 if by_a1 and step.name == "ldg.k" else step.field("to")
    if not by_a1 or known_a1 is not None:
        step.constants_written = (1 << count) - 1 << first + (known_a1 or 0) * bool(by_a1)

    def run(lanes: Lanes) -> None:
        start = first + (0 if a1 is None else int(a1(lanes)[0]))
        if step.name == "ldc.k" and start % 4:
            raise SimulationError("a1.x is not at the start of a vec4")
        lanes.bindings.set_constants(start, fetch(lanes))

    step.actions.append(run)
    step.awaited_by = isa.SY if step.name.endswith(".k") else isa.SS
