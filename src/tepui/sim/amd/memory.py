"""Scalar, buffer, global, scratch and LDS accesses."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from tepui.sim.amd import driver, images
from tepui.sim.amd.atomics import Atomic
from tepui.sim.amd.batch import FLAT_SCRATCH, Batch
from tepui.sim.amd.lanes import LANES
from tepui.sim.amd.waves import Action, Waves, reader
from tepui.sim.arrays import Array, Bytes, Mask
from tepui.sim.attributes import unpacked
from tepui.sim.machine.access import stray_text
from tepui.sim.machine.fault import Fault
from tepui.sim.machine.memory import Window
from tepui.sim.machine.watch import Kind
from tepui.sim.memory import ADDRESS_MASK, AddressSpace
from tepui.targets.amd.formats import buffer_formats
from tepui.targets.amd.isa import fields as f
from tepui.targets.amd.isa import inst as i
from tepui.targets.amd.isa import opcode as o
from tepui.targets.amd.isa.inst import Inst
from tepui.targets.amd.isa.operands import NONE, VGPR


@dataclass
class _Places:
    """Where each active lane's access goes."""

    memory: AddressSpace | Window
    addresses: Array
    room: Array | None  # bytes from each address to the end of its range; None if only mapping limits it
    describe: Callable[[int], str]  # one of them, by its position
    dword_step: int = 4  # swizzled buffers keep a lane's dwords apart

    def _whole(self, size: int) -> bool:
        return self.dword_step == 4 and (self.room is None or self.room.min() >= size)

    def _bytes(self, size: int) -> tuple[Array, Mask]:
        """Each byte's address, and whether it is in range: that is decided dword by dword."""
        byte = np.arange(size)
        addresses = self.addresses[:, None] + byte // 4 * self.dword_step + byte % 4
        room = np.full(len(addresses), size) if self.room is None else self.room
        return addresses, room[:, None] >= np.minimum((byte | 3) + 1, size)

    def load(self, size: int) -> tuple[Bytes, Mask]:
        """The bytes, and which accesses were in range."""
        if self._whole(size):
            rows, mapped = self.memory.load(self.addresses, size)
            if mapped.all():
                return rows, mapped
        addresses, inside = self._bytes(size)
        rows = np.zeros(addresses.shape, np.uint8)
        loaded, mapped = self.memory.load(addresses[inside], 1)
        rows[inside] = loaded[:, 0]
        return rows, self._in_range(inside, mapped)

    def store(self, rows: Bytes) -> Mask:
        if self._whole(rows.shape[1]) and (mapped := self.memory.store(self.addresses, rows)).all():
            return mapped
        addresses, inside = self._bytes(rows.shape[1])
        return self._in_range(inside, self.memory.store(addresses[inside], rows[inside][:, None]))

    @staticmethod
    def _in_range(inside: Mask, mapped: Mask) -> Mask:
        """A dword counts if its first byte is there: descriptors round sizes up."""
        present = inside.copy()
        present[inside] = mapped
        return np.asarray(present[:, ::4].all(axis=1))


_Locator: TypeAlias = Callable[[Waves], _Places]


def _wide(words: Array) -> Array:
    return words.astype(np.int64)


def _address(waves: Waves, code: int) -> Array:
    return _wide(waves.pair(code) & ADDRESS_MASK)


def _pointer(waves: Waves, code: int) -> Array:
    """In a whole 64-bit address, the top 16 bits repeat bit 47."""
    if (
        code < VGPR
        and not waves.batch.generation.extends_program_counter
        and (waves[code + 1] >> 15 == 1).any()
    ):
        raise Fault("its address is not sign-extended from 48 bits, as that from s_getpc_b64 must be")
    return _address(waves, code)


def _describe_address(addresses: Array) -> Callable[[int], str]:
    return lambda n: f"address {addresses[n] & ADDRESS_MASK:#x}"


def _describe_in_buffer(waves: Waves, addresses: Array, offsets: Array) -> Callable[[int], str]:
    return lambda n: (
        f"offset {offsets[n]} of {waves.batch.memory.buffer_name(int(addresses[n] - offsets[n]))}"
    )


def _check_coherence(inst: Inst, batch: Batch, address: int) -> None:
    """A ring's other end may be on any compute unit, and its memory is used again and again."""
    ring, generation = batch.rings.get(address), batch.generation
    if ring is None or (inst.op.traits & o.ATOMIC and not generation.has_scopes):  # which is done in L2
        return
    needed = generation.coherent_store if inst.op.traits & o.STORE else generation.coherent_load
    if ring.for_hardware and generation.has_scopes:
        needed |= i.SCOPE_ENGINE  # the two together say SCOPE_SYS
    if inst.flags & needed != needed:
        raise Fault(f"an access to {ring.name} must pass the caches by")


def _buffer_places(inst: Inst, waves: Waves, scalar_offset: Array) -> _Places:
    base, high, records, word3 = _address(waves, inst.src2), *(waves[inst.src2 + n] for n in (1, 2, 3))
    if waves.batch.rings:
        _check_coherence(inst, waves.batch, int(base[0, 0]))
    indexed, check = bool(inst.flags & i.IDXEN), word3 >> driver.RANGE_CHECK_SHIFT & 3
    offset = _wide(waves[inst.src0 + indexed] + inst.imm if inst.flags & i.OFFEN else records * 0 + inst.imm)
    room, dword_step = records - offset - scalar_offset, 4
    if indexed or (high >> 16).any() or (check != driver.RAW).any():
        stride = _wide(high >> 16 & 0x3FFF)
        index = _wide(waves[inst.src0]) if indexed else 0
        index = index + LANES[: waves.width] * (word3 & driver.ADD_LANE != 0)
        structured = np.where(check == driver.STRUCTURED_WITH_OFFSET, stride - offset, 64) * (index < records)
        room = np.where(check == driver.RAW, room, np.where(check == driver.UNCHECKED, 64, structured))
        # Only with an index: in ACO's descriptor of its constants, the address's sign fills these bits.
        swizzle = int(high[0, 0] >> 30) if indexed or word3[0, 0] & driver.ADD_LANE else 0
        if swizzle == 3 and waves.batch.generation.has_scopes and not inst.flags & i.SCOPE_DEVICE:
            raise Fault("pixels may be shaded elsewhere, so the attribute ring needs scope:SCOPE_DEV")
        if swizzle:
            element = 16 if waves.batch.generation.swizzles_by_16_bytes and swizzle == 3 else 4
            group = 8 << (int(word3[0, 0]) >> driver.INDEX_STRIDE_SHIFT & 3)
            offset = (index // group * stride + offset // element * element) * group + offset % element
            offset, dword_step = offset + index % group * element, 4 * group if element == 4 else 4
        else:
            offset = offset + index * stride
    offsets = waves.of_active(offset + scalar_offset)
    addresses = waves.of_active(base) + offsets
    describe = _describe_in_buffer(waves, addresses, offsets)
    return _Places(waves.batch.space, addresses, waves.of_active(room), describe, dword_step)


def _global_places(inst: Inst, waves: Waves) -> _Places:
    base = _address(waves, inst.src0) if inst.src2 == NONE else _pointer(waves, inst.src2) + waves[inst.src0]
    addresses = waves.of_active(base + inst.imm)
    return _Places(waves.batch.space, addresses, None, _describe_address(addresses))


def _private_places(waves: Waves, window: Window, owners: Array, offset: Array) -> _Places:
    offsets = _wide(waves.of_active(offset))
    addresses = waves.of_active(owners * window.size) + offsets
    return _Places(window, addresses, window.size - offsets, lambda n: window.describe(offsets[n]))


def _scratch_places(inst: Inst, waves: Waves) -> _Places:
    batch, wave = waves.batch, waves.numbers[:, None]
    size = batch.launch.scratch_bytes
    if (
        not batch.generation.sets_scratch_base
        and (_address(waves, FLAT_SCRATCH) != batch.scratch_address + wave * size).any()
    ):
        raise Fault("FLAT_SCRATCH is not this wave's scratch base")
    # The sum does not wrap at 32 bits: no immediate brings a negative register back into range.
    offset = np.full((1, 1), inst.imm, np.int64)
    for code in (inst.src0, inst.src2):
        offset = offset if code == NONE else offset + _wide(waves[code])
    offset = np.where(offset < 0, offset & 0xFFFFFFFF, offset)
    owners = wave * waves.width + LANES[: waves.width]
    return _private_places(waves, batch.scratch, owners, offset)


def _lds_locator(inst: Inst, offset: int) -> _Locator:
    size, _ = _element(inst.op)
    alignment = 1 << (size - 1).bit_length()

    def locate(waves: Waves) -> _Places:
        batch = waves.batch
        owners = waves.numbers[:, None] // batch.layout.waves_per_group
        start = waves[inst.src0]
        if inst.op.traits & o.READS_M0:
            start = (start & 0xFFFF) + 4 * LANES[: waves.width].astype(np.uint32)
        places = _private_places(waves, batch.lds, owners, start + offset)
        must_align = inst.op.traits & o.ATOMIC or not batch.generation.allows_unaligned_lds
        if must_align and (places.addresses & alignment - 1).any():
            raise Fault(f"its address is not a multiple of {alignment}")
        if batch.handover:
            stores = bool(inst.op.traits & o.STORE)
            batch.handover.access(waves.of_active(waves.numbers[:, None]), places.addresses, size, stores)
        return places

    return locate


def _locator(inst: Inst) -> _Locator:
    if inst.op.format == o.DS:
        return _lds_locator(inst, inst.imm)
    if inst.op.format == o.GLOBAL:
        return lambda waves: _global_places(inst, waves)
    if inst.op.format == o.SCRATCH:
        return lambda waves: _scratch_places(inst, waves)
    scalar_offset = reader(inst, inst.src3)
    return lambda waves: _buffer_places(inst, waves, scalar_offset(waves))


def _report(inst: Inst, waves: Waves, places: _Places, in_range: Mask, kind: Kind, size: int) -> None:
    if not in_range.all():
        waves.batch.report(inst, stray_text(kind, size, places.describe(int(in_range.argmin()))))


def _note(inst: Inst, waves: Waves, places: _Places, in_range: Mask, kind: Kind, size: int) -> None:
    """Tells the probe of a vector access."""
    _report(inst, waves, places, in_range, kind, size)
    batch, probe, memory = waves.batch, waves.batch.probe, places.memory
    if not probe.watchers or not in_range.any():
        return
    lanes, addresses = waves.lane_numbers(waves.active)[in_range], places.addresses[in_range]
    if memory is batch.space and 0 <= addresses[0] - batch.scratch_address < len(batch.scratch.data):
        # Scratch memory as a swizzled buffer, in which the lanes of a wave take a dword each in turn.
        within = (addresses - batch.scratch_address) % batch.launch.scratch_bytes
        offsets = within // (4 * waves.width) * 4 + within % 4
        probe.private(batch.scratch.space, kind, batch.scratch.name, lanes, offsets, size)
    else:
        probe.reached(kind, memory, lanes, addresses, size)


def _element(op: o.Opcode) -> tuple[int, bool]:
    """How many bytes one address moves, and whether they are signed."""
    match = re.search(r"_([biu])(\d+)", op.name)
    return (int(match[2]) // 8, match[1] == "i") if match else (max(op.dst_bits, op.src_bits[1]) // 8, False)


def _data(waves: Waves, codes: range | list[int]) -> Array:
    return np.stack([waves.of_active(waves[code]) for code in codes], axis=1)


def _words(rows: Bytes, signed: bool) -> Array:
    size = rows.shape[1]
    return (
        rows.view(np.uint32) if size >= 4 else rows.view(f"{'i' if signed else 'u'}{size}").astype(np.uint32)
    )


def _fetch(inst: Inst, locate: _Locator, waves: Waves) -> Array:
    """Each active lane's words."""
    (size, signed), places = _element(inst.op), locate(waves)
    rows, in_range = places.load(size)
    _note(inst, waves, places, in_range, Kind.LOAD, size)
    return _words(rows, signed)


def _load(inst: Inst, locators: list[_Locator]) -> Action:
    def run(waves: Waves) -> None:
        words = [column for locate in locators for column in _fetch(inst, locate, waves).T]
        for code, row in enumerate(words, inst.dst):
            value = waves.spread(row)
            if inst.op.traits & o.HIGH_HALF:
                value = value << 16 | waves[code] & 0xFFFF
            elif inst.op.dst_bits == 16:
                value = value & 0xFFFF | waves[code] & 0xFFFF0000
            waves.set_vector(code, value)

    return run


def _store(inst: Inst, locators: list[_Locator]) -> Action:
    size, _ = _element(inst.op)
    first = 2 if inst.op.traits & o.HIGH_HALF else 0

    def run(waves: Waves) -> None:
        for locate, code in zip(locators, (inst.src1, inst.src2), strict=False):
            rows = _data(waves, range(code, code + (size + 3) // 4)).view(np.uint8)[:, first : first + size]
            places = locate(waves)
            _note(inst, waves, places, places.store(rows), Kind.STORE, size)

    return run


def _atomic(inst: Inst, locate: _Locator) -> Action:
    atomic = Atomic(inst.op)
    dwords = atomic.size // 4
    second = inst.src2 if inst.op.format == o.DS else inst.src1 + dwords
    codes = [first + n for first in (inst.src1, second)[: atomic.operands] for n in range(dwords)]

    def run(waves: Waves) -> None:
        places = locate(waves)
        before, in_range = places.load(atomic.size)
        _note(inst, waves, places, in_range, Kind.ATOMIC, atomic.size)
        keys = np.where(in_range, places.addresses, -1)
        found, left = atomic.apply(keys, before.view(np.uint32), _data(waves, codes))
        places.store(left.view(np.uint8))
        for n in range(dwords if inst.dst != NONE else 0):
            waves.set_vector(inst.dst + n, waves.spread(found[:, n] * in_range))

    return run


def _count_lanes(inst: Inst) -> Action:
    """`ds_append` and `ds_consume`."""
    sign = 1 if inst.op.name == "ds_append" else -1

    def run(waves: Waves) -> None:
        batch, found = waves.batch, np.zeros((len(waves.numbers), 1), np.uint32)
        if inst.imm % 4 or inst.imm >= batch.lds.size:
            raise Fault(f"there is no word at {batch.lds.describe(inst.imm)}")
        words = batch.lds.by_owner().view(np.uint32)[:, inst.imm // 4]
        for row, owner in enumerate(waves.numbers // batch.layout.waves_per_group):
            found[row] = words[owner]
            words[owner] = int(words[owner]) + sign * int(waves.active[row].sum()) & 0xFFFFFFFF
        waves.set_vector(inst.dst, found)

    return run


def _scalar_load(inst: Inst) -> Action:
    (size, signed), read_offset = _element(inst.op), reader(inst, inst.src1)
    unit, locate = min(size, 4), _address if inst.op.src_bits[0] == 128 else _pointer

    def run(waves: Waves) -> None:
        base, offset = locate(waves, inst.src0)[:, 0], _wide(read_offset(waves))[:, 0] + inst.imm
        addresses = base + offset & -unit
        if inst.op.src_bits[0] == 128:
            offsets = addresses - base
            room = waves[inst.src0 + 2][:, 0] - offsets
            places = _Places(
                waves.batch.space, addresses, room, _describe_in_buffer(waves, addresses, offsets)
            )
        else:
            waves.batch.memory.check_reach(addresses, size)
            places = _Places(waves.batch.space, addresses, None, _describe_address(addresses))
        rows, in_range = places.load(size)
        if not in_range.all():
            # A load may be rounded up where a range check, or its alignment, keeps it out of the next page.
            may_overreach = (addresses % size == 0) | (inst.op.src_bits[0] == 128)
            harmless = in_range | places.load(unit)[1] & may_overreach | ~waves.active.any(axis=1)
            _report(inst, waves, places, harmless, Kind.LOAD, size)
        if waves.batch.probe.watchers:
            lanes = waves.numbers * waves.width + waves.active.argmax(axis=1)
            waves.batch.probe.addressed(Kind.LOAD, waves.batch.space, lanes, addresses, size)
        for code, column in enumerate(np.ascontiguousarray(_words(rows, signed).T), inst.dst):
            waves.set_scalar(code, column[:, None])

    return run


def _load_narrow(inst: Inst, waves: Waves, sizes: tuple[int, ...], kind: str) -> None:
    """A typed load of a format whose channels are narrower than a register."""
    places, size, count = _locator(inst)(waves), sum(sizes) // 8, inst.op.dst_bits // 32
    if count > len(sizes):
        raise Fault("the simulator has no typed load of more channels than its format has")
    rows, in_range = places.load(size)
    _note(inst, waves, places, in_range, Kind.LOAD, size)
    stored = np.pad(rows, [(0, 0), (0, 8 - size)]).view(np.uint64)[:, 0]
    for code, channel in enumerate(unpacked(stored, sizes, kind)[:count], inst.dst):
        waves.set_vector(code, waves.spread(channel))


def _check_typed_format(inst: Inst, waves: Waves) -> None:
    channels = max(inst.op.dst_bits, inst.op.src_bits[1]) // 32
    if not any(
        0 <= inst.control - first < 3
        for first in f.FORMAT_32_UINT[waves.batch.launch.chip.gen][channels - 1 :]
    ):
        raise Fault("the simulator has only formats with a 32-bit channel for each register")


def _vector_access(inst: Inst) -> Action:
    op, locators = inst.op, [_locator(inst)]
    if op.traits & o.TWO_ADDRESSES:
        step = _element(op)[0] * (64 if "stride64" in op.name else 1)
        locators = [_lds_locator(inst, step * (inst.imm >> shift & 255)) for shift in (0, 8)]
    if op.traits & o.ATOMIC:
        return _atomic(inst, locators[0])
    return _load(inst, locators) if op.traits & o.LOAD else _store(inst, locators)


def action(inst: Inst) -> Action:
    op = inst.op
    if op.format == o.DS and not op.sources:
        return _count_lanes(inst)
    if not op.sources:
        return lambda _: None  # there are no caches to invalidate
    if op.format == o.SMEM:
        return _scalar_load(inst)
    plain = _vector_access(inst)
    may_be_texels = op.format == o.MUBUF and inst.flags & i.IDXEN

    def run(waves: Waves) -> None:
        if not waves.active.any():
            return
        if op.format == o.MTBUF:
            if op.traits & o.LOAD and (
                narrow := buffer_formats(waves.batch.launch.chip.gen).get(inst.control)
            ):
                return _load_narrow(inst, waves, *narrow)
            _check_typed_format(inst, waves)
        if may_be_texels and (
            "format" in op.name or driver.is_texel_buffer(images.descriptor(waves, inst.src2, 4))
        ):
            images.access_texel_buffer(inst, waves)
        else:
            plain(waves)

    return run
