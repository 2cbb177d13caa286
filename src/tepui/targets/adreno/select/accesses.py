"""Selects loads, stores, atomics and barriers on memory that a shader can write."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from tepui.analysis.motion import is_coherent, is_readonly, is_volatile
from tepui.backend import mir
from tepui.backend.mir import KEEP, Group, MachineInstr, Value
from tepui.backend.select.addresses import split_offset
from tepui.errors import UnsupportedError
from tepui.ir.nodes import Instr
from tepui.ir.ops import alu, memory
from tepui.ir.ops.op import (
    SPACE_GLOBAL,
    SPACE_IMAGE,
    SPACE_LOCAL,
    SPACE_SHARED,
    WRITES_MEMORY,
    Op,
)
from tepui.opt.addresses import element_bits
from tepui.targets.adreno.architecture import NARROW
from tepui.targets.adreno.isa import instruction as isa
from tepui.targets.adreno.lowering.addresses import BYTE_REACH, ELEMENT_REACH
from tepui.targets.adreno.machine import (
    GLOBAL_MEMORY,
    HALF,
    LIVE_LANES,
    PRIVATE_MEMORY,
    SHARED_MEMORY,
    Operation,
)
from tepui.targets.adreno.ops import ELEMENTS, byte_offset
from tepui.targets.adreno.select.context import Selection
from tepui.targets.adreno.select.descriptors import DIRECT_TEXTURES, descriptor_index, view
from tepui.targets.adreno.select.emitter import Source, number, results_of
from tepui.targets.adreno.select.sizes import low_half

_TYPES: Final = {8: isa.U8, 16: isa.U16, 32: isa.U32}
_SUFFIXES: Final = {SPACE_SHARED: "l", SPACE_LOCAL: "p", SPACE_GLOBAL: "g"}
_STATES: Final = {SPACE_SHARED: SHARED_MEMORY, SPACE_LOCAL: PRIVATE_MEMORY}


def ordered(message: MachineInstr, access: Instr) -> MachineInstr:
    """Keep an access in order with those that it may conflict with. A killed lane stores nothing."""
    state = _STATES.get(access.op.space, GLOBAL_MEMORY)
    if access.op.traits & WRITES_MEMORY or is_volatile(access):
        message.reads |= LIVE_LANES
        message.writes |= state
        message.flags |= KEEP
    elif not is_readonly(access):
        message.reads |= state
    return message


def _data(s: Selection, values: list[Instr]) -> list[Value]:
    return s.e.run([low_half(s, value) if value.bits == 8 else s.source(value) for value in values])


def _address(s: Selection, access: Instr, reach: int = BYTE_REACH) -> tuple[list[Value], int]:
    """In bytes: the run of registers, and the instruction's offset."""
    e, offset = s.e, access.args[0]
    if access.op.space == SPACE_GLOBAL:
        halves = offset.args if offset.op is alu.PACK_64 else []
        words = s.all_bits(halves) if halves else [number(offset.imm), number(offset.imm >> 32)]
        return e.run(words), access.get(memory.BASE)
    base = s.layout.arrays.base_of(access)
    far, near = split_offset(base + offset.imm & 0xFFFFFFFF if offset.is_const() else base, reach)
    if offset.is_floating():
        return e.run([number(far)]), near
    return e.run([e.alu("add.u", [s.bits(offset), number(far)]) if far else s.bits(offset)]), near


def _load_by_address(s: Selection, instr: Instr) -> None:
    count, (address, offset) = s.used_count(instr), _address(s, instr)
    fields = {"type": _TYPES[instr.bits], "offset": offset, "count": count}
    load = s.e.message(Operation("ld" + _SUFFIXES[instr.op.space], fields), [address], count, instr.bits < 32)
    s.define_components(instr, results_of(ordered(load, instr)))


def _store_by_address(s: Selection, instr: Instr) -> None:
    values, (address, offset) = instr.args[1:], _address(s, instr)
    fields = {"type": _TYPES[values[0].bits], "offset": offset, "count": len(values)}
    ordered(
        s.e.message(Operation("st" + _SUFFIXES[instr.op.space], fields), [address, _data(s, values)]), instr
    )


def _element(s: Selection, access: Instr, reach: int) -> tuple[Source, int]:
    """In a storage buffer: the index, and the part of it that goes in the instruction."""
    size, offset = element_bits(access) // 8, access.args[1]
    if offset.op is ELEMENTS:
        return s.bits(offset.args[0]), access.get(memory.BASE) // size
    far, near = split_offset(max(byte_offset(access), 0) // size, reach)
    return number(far), near


def _buffer_fields(bits: int, count: int, offset: int) -> dict[str, int]:
    fields = {
        "dimensions": 1,
        "count": count,
        "type": isa.U32 if bits == 32 else isa.U16,
        "typed": int(bits == 8),
    }
    return {**fields, "has_offset": 1, "offset": offset} if offset else fields


def _load_buffer(s: Selection, instr: Instr) -> None:
    e, count, bits = s.e, s.used_count(instr), instr.bits
    index, offset = _element(s, instr, ELEMENT_REACH)
    byte: Source | None = None
    if bits == 8 and not s.arch.has_byte_views:  # read the half that holds it
        byte = e.alu("add.u", [index, number(offset)]) if offset else index
        index, offset, bits = e.alu("shr.b", [byte, number(1)]), 0, 16
    descriptor = descriptor_index(s, s.layout.descriptor(instr), instr.args[0], int(bits == 8))
    is_cached = is_readonly(instr) and not is_coherent(instr) and not is_volatile(instr) and bits > 8
    if is_cached and descriptor.is_number() and descriptor.value.number < DIRECT_TEXTURES:
        fields = {"mask": (1 << count) - 1, "type": _TYPES[bits], "not_1d": 1, "vector": 1, "indexed": 1}
        fields.update(mode=isa.DIRECT, base=s.layout.descriptor(instr).set, texture=descriptor.value.number)
        if offset:
            fields.update(has_element=1, element=offset)
        load = e.message(Operation("isam", fields), [e.run([index])], count, bits < 32)
    else:
        fields = _buffer_fields(bits, count, offset)
        runs = [e.run([index]), view(s, instr, descriptor, fields)]
        load = e.message(Operation("ldib.b", fields), runs, count, bits < 32)
    values = results_of(ordered(load, instr))
    if byte is not None:
        values = [e.alu("shr.b", [values[0], e.alu("shlm", [number(3), byte, number(8)], HALF)])]
    s.define_components(instr, values)


def _store_buffer(s: Selection, instr: Instr) -> None:
    e, values = s.e, instr.args[2:]
    bits, (index, offset) = values[0].bits, _element(s, instr, ELEMENT_REACH)
    if bits == 8:
        if not s.arch.has_byte_views:
            raise UnsupportedError(
                "this Adreno has no 8-bit stores to storage buffers (storageBuffer8BitAccess)"
            )
        # It is a texel of one channel, and a value that does not fit would be clamped.
        byte = s.bits(values[0])
        data = e.run([e.alu("and.b", [byte, number(0xFF, byte.is_half())], HALF)])
    else:
        data = _data(s, values)
    fields = _buffer_fields(bits, len(values), offset)
    descriptor = descriptor_index(s, s.layout.descriptor(instr), instr.args[0], int(bits == 8))
    runs = [e.run([index]), view(s, instr, descriptor, fields), data]
    ordered(e.message(Operation("stib.b", fields), runs), instr)


def _atomic_operation(instr: Instr, prefix: str, fields: dict[str, int]) -> Operation:
    kind = memory.ATOMIC.names[instr.get(memory.ATOMIC)]
    if instr.bits != 32 or kind.startswith("f"):
        raise UnsupportedError(f"the Adreno targets have no {instr.bits}-bit atomic {kind}")
    fields.update(count=1, type=isa.S32 if kind in ("imin", "imax") else isa.U32)
    return Operation(prefix + (kind[1:] if kind.endswith(("min", "max")) else kind), fields)


def atomic_on_view(s: Selection, instr: Instr, place: list[Source], data: list[Instr]) -> None:
    """Its result is the first register of a run, and its operands are the rest."""
    e = s.e
    fields = {"dimensions": len(place), "typed": int(instr.op.space == SPACE_IMAGE)}
    descriptor = view(s, instr, descriptor_index(s, s.layout.descriptor(instr), instr.args[0]), fields)
    operation = _atomic_operation(instr, "atomic.b.", fields)
    run = [mir.UNDEF, *[s.bits(value).value for value in data]]
    atomic = ordered(e.message(operation, [e.run(place), descriptor, run], len(run)), instr)
    groups: list[Group] = atomic.groups
    groups[-1].tied = groups[-2]
    s.define(instr, results_of(atomic)[0])


def _atomic_on_buffer(s: Selection, instr: Instr) -> None:
    atomic_on_view(s, instr, [_element(s, instr, 1)[0]], instr.args[2:])


def _atomic_by_address(s: Selection, instr: Instr) -> None:
    prefix = "atomic." if instr.op.space == SPACE_SHARED else "atomic.g."
    operation = _atomic_operation(instr, prefix, {"dimensions": 1})
    atomic = s.e.message(operation, [_address(s, instr, 1)[0], _data(s, instr.args[1:])], 1)
    s.define(instr, results_of(ordered(atomic, instr))[0])


def _buffer_size(s: Selection, instr: Instr) -> None:
    """`resinfo` always writes three registers, and counts the 16-bit elements of a buffer's first view."""
    in_bytes = s.arch.has_byte_views
    fields = {"dimensions": 1, "count": 1, "type": isa.U32}
    descriptor = descriptor_index(s, s.layout.descriptor(instr), instr.args[0], int(in_bytes))
    size = results_of(s.e.message(Operation("resinfo.b", fields), [view(s, instr, descriptor, fields)], 3))[0]
    s.define(instr, size if in_bytes else s.e.alu("shl.b", [size, number(1)]))


def _barrier(s: Selection, instr: Instr) -> None:
    spaces, scope = instr.get(memory.SPACES), instr.get(memory.MEMORY_SCOPE)
    steps: list[Operation] = []
    if spaces and scope:
        device = int(spaces & ~SPACE_SHARED != 0)
        steps.append(Operation("fence", {"read": 1, "write": 1, "global": device, "local": device}))
        if device and scope == memory.SCOPE_DEVICE and s.arch.has_incoherent_cache:
            steps.append(Operation("ccinv"))
    if instr.get(memory.EXECUTION_SCOPE) >= memory.SCOPE_WORKGROUP and s.interface.invocations() > NARROW:
        steps.append(Operation("bar", {"global": 1}))
    for step in steps:
        barrier = s.e.append(step, [], [])
        barrier.flags, barrier.writes = KEEP, GLOBAL_MEMORY | SHARED_MEMORY


SELECTORS: Final[dict[Op, Callable[[Selection, Instr], None]]] = {
    memory.LOAD_SSBO: _load_buffer,
    memory.STORE_SSBO: _store_buffer,
    memory.ATOMIC_SSBO: _atomic_on_buffer,
    memory.SSBO_SIZE: _buffer_size,
    memory.LOAD_GLOBAL: _load_by_address,
    memory.LOAD_SHARED: _load_by_address,
    memory.LOAD_LOCAL: _load_by_address,
    memory.STORE_GLOBAL: _store_by_address,
    memory.STORE_SHARED: _store_by_address,
    memory.STORE_LOCAL: _store_by_address,
    memory.ATOMIC_GLOBAL: _atomic_by_address,
    memory.ATOMIC_SHARED: _atomic_by_address,
    memory.SYNC: _barrier,
}
