"""Loads, stores, atomics, barriers and registers."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Final

import numpy as np

from tepui.ir.nodes import Instr
from tepui.ir.ops import alu, core
from tepui.ir.ops import memory as ops
from tepui.ir.ops.op import (
    OPS_BY_NAME,
    SPACE_CONSTANT,
    SPACE_GLOBAL,
    SPACE_IMAGE,
    SPACE_LOCAL,
    SPACE_OUTPUT,
    SPACE_PUSH,
    SPACE_RECORD,
    SPACE_SHARED,
    Op,
)
from tepui.ir.ops.rays import LOAD_RECORD
from tepui.sim.arrays import Array, Mask, in_turns
from tepui.sim.interp.alu import UNSIGNED, constant, kernel
from tepui.sim.interp.lanes import Lanes
from tepui.sim.interp.launch import (
    EVERYWHERE,
    Handler,
    Launch,
    Poison,
    Result,
    either,
    merged,
    stacked,
    undefined_behaviour,
)
from tepui.sim.interp.spaces import PAYLOAD, Memory
from tepui.sim.machine.watch import Kind, Space
from tepui.sim.memory import ADDRESS_MASK, allocate, windows
from tepui.sim.rays.batch import RayBatch

_ATOMIC_OPS: Final = {"add": "iadd", "and": "iand", "or": "ior", "xor": "ixor"}
_MOST_TERMS: Final = 16  # of an offset. An index into bytes has no product to end the walk at
_ORDER_MATTERS: Final = ("xchg", "cmpxchg", "fadd")


def descriptors(launch: Launch, instr: Instr, lanes: Lanes, operand: int = 0) -> Iterator[tuple[int, Lanes]]:
    """Each value that an access's index into an array of descriptors takes, and the lanes that have it."""
    index = instr.args[operand]
    if index.is_const():
        yield index.imm, lanes
        return
    launch.require_defined(index, launch.poison_of([index]), lanes, "a descriptor's index")
    elements = launch.operand(index)
    must_agree = launch.audit is not None and not instr.get(ops.NON_UNIFORM)
    for element in np.unique(lanes.pick(elements)).tolist():
        part = launch.lanes(lanes.mask & (elements == element))
        if must_agree and (part.waves & launch.lanes(lanes.mask & ~part.mask).waves).any():
            raise undefined_behaviour("a descriptor's index diverges without nonuniformEXT", instr.line)
        yield element, part


def _targets(launch: Launch, instr: Instr, lanes: Lanes) -> Iterator[tuple[Memory, Lanes, Array]]:
    """Each memory that the lanes address, which of them do, and every lane's offset."""
    spaces, space, shader = launch.spaces, instr.op.space, launch.shader
    offsets = (launch.values[instr.args[instr.op.offset_operand].id] + instr.get(ops.BASE)).astype(np.int64)
    array = instr.get(ops.ARRAY)
    if space == SPACE_SHARED and instr.get(ops.PAYLOAD):
        yield spaces.private(PAYLOAD, shader.interface.payload_bytes, True), lanes, offsets
    elif space == SPACE_SHARED:
        yield spaces.private("shared memory", shader.interface.shared_bytes, True), lanes, offsets
    elif space == SPACE_LOCAL:
        yield (
            spaces.private(f"local array {array}", shader.local_arrays[array], False),
            lanes,
            offsets,
        )
    elif space == SPACE_PUSH:
        yield spaces.fixed("the push constants", lambda: launch.resources.push_constants), lanes, offsets
    elif space == SPACE_RECORD:
        assert isinstance(launch.work, RayBatch)
        record = launch.work.record
        yield spaces.fixed("the shader's record", lambda: np.frombuffer(record, np.uint8)), lanes, offsets
    elif space == SPACE_CONSTANT:
        contents = shader.constant_arrays[array]
        yield (
            spaces.fixed(f"constant array {array}", lambda: np.frombuffer(contents, np.uint8)),
            lanes,
            offsets,
        )
    elif space == SPACE_GLOBAL:
        promised = max(min((instr.bits or instr.args[-1].bits) // 8, 4), 1 << instr.get(ops.ALIGN))
        if launch.audit and not launch.inspector and (lanes.pick(offsets) % promised).any():
            raise undefined_behaviour("an address is misaligned", instr.line)  # some GPUs round it down
        yield from _addressed(launch, lanes, offsets & ADDRESS_MASK)
    else:
        for element, part in descriptors(launch, instr, lanes):
            yield spaces.bound(instr, element), part, offsets


def _addressed(launch: Launch, lanes: Lanes, addresses: Array) -> Iterator[tuple[Memory, Lanes, Array]]:
    if not launch.resources.addressed:
        yield launch.spaces.fixed("unmapped memory", lambda: allocate(0)), lanes, addresses
    for base, _, chosen, _ in launch.spaces.addresses.split(lanes.pick(addresses)):
        mask = np.zeros(launch.size, np.bool_)
        mask[lanes.index[chosen]] = True
        yield launch.spaces.addressed(base), launch.lanes(mask), addresses - base


def _bounded(
    launch: Launch, instr: Instr, memory: Memory, lanes: Lanes, offsets: Array, size: int
) -> tuple[Array, Lanes, Mask | None]:
    """Places in `memory.data`, the lanes that are in range, and the others if there are any."""
    outside: Mask | None = None
    beyond = offsets.view(np.uint64) >= max(memory.size - size + 1, 0)
    if beyond.any():
        if (beyond & lanes.mask).any():
            outside = beyond & lanes.mask
            _report(launch, instr, memory, launch.full(offsets)[outside], size)
            lanes = launch.lanes(lanes.mask & ~beyond)
        offsets = np.where(beyond, 0, offsets)
    if launch.audit and launch.audit.as_written:
        _refuse_wrapped_indices(launch, instr, lanes)
    return offsets if memory.starts is None else offsets + memory.starts, lanes, outside


def _refuse_wrapped_indices(launch: Launch, instr: Instr, lanes: Lanes) -> None:
    """An index so wild that its offset wraps back into range. A GPU that counts elements does not wrap it."""
    terms = [instr.args[instr.op.offset_operand]]
    for term in terms:
        if term.op is alu.IADD and len(terms) < _MOST_TERMS:
            terms += term.args
        elif term.op is alu.IMUL and term.bits == 32 and term.args[1].is_const():
            index = launch.values[term.args[0].id].view(np.int32).astype(np.int64)
            wraps, poison = np.abs(index * term.args[1].signed()) >> 31 != 0, launch.poison_of([term])
            if (wraps & lanes.mask & (True if poison is None else ~poison)).any():
                raise undefined_behaviour("an index is out of range by 2 GiB or more", instr.line)


def _report(launch: Launch, instr: Instr, memory: Memory, offsets: Array, size: int) -> None:
    kind = instr.op.name.partition("_")[0]
    what = f"{kind} of {size} bytes at offset {offsets[0]} of {memory.name} ({memory.size} bytes)"
    launch.probe.stray(what, None, instr.line)
    if launch.audit:
        if memory.slot is not None:
            overruns = launch.audit.overruns
            overruns[memory.slot] = max(overruns.get(memory.slot, 0), int(offsets.max()) + size)
        if instr.op.data_operand >= 0:
            raise undefined_behaviour(what, instr.line)


def _tell(
    launch: Launch, instr: Instr, kind: Kind, memory: Memory, lanes: Lanes, offsets: Array, size: int
) -> None:
    if memory.starts is None:
        launch.probe.within(kind, memory.data, lanes.index, lanes.pick(offsets), size)
    elif instr.op.space != SPACE_OUTPUT:  # to a watcher, outputs are no memory
        space = Space.SCRATCH if instr.op.space == SPACE_LOCAL else Space.SHARED
        launch.probe.private(space, kind, memory.name, lanes.index, lanes.pick(offsets), size)


def _cells(launch: Launch, lanes: Lanes, places: Array, size: int) -> Array:
    width = launch.spaces.cell_bytes
    cells: Array = lanes.pick(places) // width + np.arange(size // width)[:, None]
    return cells


def _address_poison(launch: Launch, instr: Instr) -> Poison:
    return launch.poison.get(instr.args[instr.op.offset_operand].id)


def _load(launch: Launch, instr: Instr) -> Result:
    result: Result | None = None
    for memory, lanes, offsets in _targets(launch, instr, launch.active):
        result = merged(lanes, load_from(launch, instr, memory, lanes, offsets, instr.comps), result)
    assert result is not None
    value, poison = result[0], either(result[1], _address_poison(launch, instr))
    if instr.comps > 1:
        return value, poison
    return value[0], None if poison is None else poison.reshape(-1)


def load_from(
    launch: Launch, instr: Instr, memory: Memory, wanted: Lanes, offsets: Array, count: int
) -> Result:
    """`count` components. Those out of range are zero, and poison."""
    dtype = UNSIGNED[instr.bits]
    size = dtype.itemsize * count
    places, lanes, outside = _bounded(launch, instr, memory, wanted, offsets, size)
    if outside is not None and count > 1:
        starts = range(0, size, dtype.itemsize)
        return stacked(launch, [load_from(launch, instr, memory, wanted, offsets + at, 1) for at in starts])
    if not lanes.count:
        return np.zeros((count, 1), dtype), EVERYWHERE if launch.audit else None
    if launch.probe.watchers:
        _tell(launch, instr, Kind.LOAD, memory, lanes, offsets, size)
    value = windows(memory.data, count, dtype)[places].T
    if outside is not None:
        value = value * ~outside
    if launch.inspector and (memory.writable or memory.starts is not None) and not memory.given:
        return value, launch.inspector.load(instr, memory, lanes, lanes.pick(places), size)
    if not launch.audit or memory.poison is None:
        return value, outside if launch.audit else None
    spoilt = (windows(memory.poison, count, dtype)[places].T != 0) & lanes.mask
    racy = launch.spaces.access(memory, lanes, lambda: (_cells(launch, lanes, places, size), None), False)
    return value, either(spoilt if spoilt.any() else None, outside, racy)


def _writing_lanes(launch: Launch, instr: Instr) -> Lanes:
    lanes = launch.active if instr.op.space == SPACE_LOCAL else launch.writers()
    launch.require_defined(instr, _address_poison(launch, instr), lanes, "a store's address")
    return lanes


def _store(launch: Launch, instr: Instr) -> None:
    data = instr.args[instr.op.data_operand :]
    store_to(launch, instr, data, _targets(launch, instr, _writing_lanes(launch, instr)))


def store_to(
    launch: Launch, instr: Instr, data: list[Instr], targets: Iterable[tuple[Memory, Lanes, Array]]
) -> None:
    dtype = UNSIGNED[data[0].bits]
    rows = np.empty((launch.size, len(data)), dtype)
    for component, value in enumerate(data):
        rows[:, component] = launch.values[value.id]
    for memory, lanes, offsets in targets:
        places, lanes, _ = _bounded(launch, instr, memory, lanes, offsets, rows[0].nbytes)
        if lanes.count:
            if launch.probe.watchers:
                _tell(launch, instr, Kind.STORE, memory, lanes, offsets, rows[0].nbytes)
            _write(launch, instr, memory, lanes, lanes.pick(places), rows[lanes.index])
            _store_poison(launch, data, memory, lanes, places, rows)


def _write(launch: Launch, instr: Instr, memory: Memory, lanes: Lanes, places: Array, rows: Array) -> None:
    held = windows(memory.data, rows.shape[1], rows.dtype)
    if launch.inspector:
        launch.inspector.store(instr, memory, lanes, places, rows[0].nbytes, lambda: (held[places], rows))
    held[places] = rows


def _store_poison(
    launch: Launch, data: list[Instr], memory: Memory, lanes: Lanes, places: Array, rows: Array
) -> None:
    if not launch.audit or memory.poison is None:
        return
    size, cell = rows[0].nbytes, UNSIGNED[8 * launch.spaces.cell_bytes]
    racy = launch.spaces.access(
        memory,
        lanes,
        lambda: (_cells(launch, lanes, places, size), rows[lanes.index].view(cell).T),
        True,
    )
    spoilt = np.zeros((launch.size, len(data), rows.itemsize), np.bool_)
    for component, value in enumerate(data):
        poison = either(launch.poison.get(value.id), racy)
        if poison is not None:
            spoilt[:, component] = poison[:, None]
    windows(memory.poison, size, UNSIGNED[1])[lanes.pick(places)] = spoilt[lanes.index].reshape(-1, size)


def _atomic(launch: Launch, instr: Instr) -> Result:
    dtype = UNSIGNED[instr.bits]
    result: Result = np.zeros(launch.size, dtype), None
    for memory, lanes, offsets in _targets(launch, instr, _writing_lanes(launch, instr)):
        places, lanes, _ = _bounded(launch, instr, memory, lanes, offsets, dtype.itemsize)
        if lanes.count:
            if launch.probe.watchers:
                _tell(launch, instr, Kind.ATOMIC, memory, lanes, offsets, dtype.itemsize)
            values = windows(memory.data, 1, dtype)[:, 0]
            poison = None if memory.poison is None else windows(memory.poison, dtype.itemsize, UNSIGNED[1])
            cells = _cells(launch, lanes, places, dtype.itemsize)
            data = instr.args[instr.op.data_operand :]
            update = AtomicUpdate(launch, instr, data, lanes, lanes.pick(places))
            result = merged(lanes, (update.apply(values), update.poison(memory, poison, cells)), result)
    return result[0], either(result[1], launch.helpers if launch.audit and launch.helpers.any() else None)


class AtomicUpdate:
    """One atomic instruction on one memory, `places` holding an index for each of `lanes`."""

    def __init__(self, launch: Launch, instr: Instr, data: list[Instr], lanes: Lanes, places: Array) -> None:
        self.launch, self.instr, self.data, self.lanes, self.places = launch, instr, data, lanes, places
        self.kind = ops.ATOMIC.names[instr.get(ops.ATOMIC)]
        self._changed = np.zeros(0, np.bool_)  # like `places`, for an inspector

    def apply(self, values: Array) -> Array:
        """Update `values` in the order of the lanes, and give what each lane found."""
        operands = [self.lanes.pick(self.launch.values[value.id]) for value in self.data]
        found = np.zeros(self.launch.size, values.dtype)
        if self.kind == "add":
            found[self.lanes.index] = _add_in_turn(values, self.places, operands[0])
        else:
            for turn in in_turns(self.places):
                old = found[self.lanes.index[turn]] = values[self.places[turn]]
                values[self.places[turn]] = self._combined(old, *[operand[turn] for operand in operands])
        if self.launch.inspector:
            before = found[self.lanes.index]
            self._changed = self._combined(before, *operands) != before
        return found

    def _combined(self, old: Array, new: Array, expected: Array | None = None) -> Array:
        if self.kind in ("xchg", "cmpxchg"):
            return new if expected is None else np.where(old == expected, new, old)
        op, bits = OPS_BY_NAME[_ATOMIC_OPS.get(self.kind, self.kind)], self.instr.bits
        return kernel(op, bits, (bits, bits), self.launch.shader.flushed)(old, new)

    def poison(self, memory: Memory, poison: Mask | None, cells: Array) -> Poison:
        """Update `poison`, which has a row for each place, and give that of the values found."""
        launch, lanes = self.launch, self.lanes
        if launch.inspector:
            size = 1 if self.instr.op.space == SPACE_IMAGE else self.instr.bits // 8
            return launch.inspector.atomic(self.instr, memory, lanes, self.places, size, self._changed)
        if poison is None or not launch.audit:
            return None
        # To the race finder, atomics that commute all write one value, and others each write their own.
        mark = (
            lanes.index + launch.spaces.lanes.start
            if self.kind in _ORDER_MATTERS
            else self.instr.get(ops.ATOMIC)
        )
        marks = np.broadcast_to(~np.asarray(mark) << 32, cells.shape)
        read = launch.spaces.access(memory, lanes, lambda: (cells, None), False)
        written = either(
            launch.spaces.access(memory, lanes, lambda: (cells, marks), True),
            launch.poison_of(self.data),
        )
        found = np.zeros(launch.size, np.bool_)
        found[lanes.index] = poison[self.places].any(axis=1)
        if written is not None:
            poison[self.places[lanes.pick(written)]] = True
        return either(found, read)


def _add_in_turn(values: Array, places: Array, addends: Array) -> Array:
    """What each finds. A running sum is much faster than turns where every pixel counts in one place."""
    order = np.argsort(places, kind="stable")
    places, addends = places[order], addends[order]
    before = np.cumsum(addends, dtype=values.dtype) - addends
    found = np.empty(len(places), values.dtype)
    old = found[order] = values[places] + before - before[np.searchsorted(places, places)]
    values[places] = old + addends  # the last of each place stays
    return found


def _barrier(launch: Launch, instr: Instr) -> None:
    """All lanes run in step, so it has nothing to wait for."""
    launch.spaces.synchronise(launch.active, instr)
    if launch.inspector:
        launch.inspector.barrier(instr)


def _buffer_size(launch: Launch, instr: Instr) -> Result:
    result: Result | None = None
    for element, lanes in descriptors(launch, instr, launch.active):
        result = merged(lanes, (constant(32, launch.spaces.bound(instr, element).size), None), result)
    assert result is not None
    return result


def _register(launch: Launch, number: int) -> Result:
    if number not in launch.registers:
        return launch.spoil(constant(launch.shader.registers[number], 0), EVERYWHERE)
    return launch.registers[number]


def _store_register(launch: Launch, instr: Instr) -> None:
    number, value = instr.get(core.REGISTER), instr.args[0].id
    new = launch.values[value], launch.poison.get(value)
    launch.registers[number] = merged(launch.active, new, _register(launch, number))


HANDLERS: Final[dict[Op, Handler]] = {
    **dict.fromkeys((ops.LOAD_UBO, ops.LOAD_PUSH, ops.LOAD_CONSTANT, LOAD_RECORD), _load),
    **dict.fromkeys((ops.LOAD_SSBO, ops.LOAD_GLOBAL, ops.LOAD_SHARED, ops.LOAD_LOCAL), _load),
    **dict.fromkeys((ops.STORE_SSBO, ops.STORE_GLOBAL, ops.STORE_SHARED, ops.STORE_LOCAL), _store),
    **dict.fromkeys((ops.ATOMIC_SSBO, ops.ATOMIC_GLOBAL, ops.ATOMIC_SHARED), _atomic),
    ops.SSBO_SIZE: _buffer_size,
    ops.SYNC: _barrier,
    core.LOAD_REGISTER: lambda launch, instr: _register(launch, instr.get(core.REGISTER)),
    core.STORE_REGISTER: _store_register,
}
