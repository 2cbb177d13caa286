"""Selects loads, stores, atomics and barriers.

Device memory is reached at base + (index << shift) x the element's size, in 64 bits. The IR has a byte
offset that wraps at 32, which `indices.py` has put in a form from which the index can be taken.
"""

from __future__ import annotations

from typing import Final, final

from tepui.analysis.motion import is_volatile
from tepui.backend.mir import KEEP, PINNED, MachineInstr
from tepui.errors import UnsupportedError
from tepui.ir.nodes import Instr
from tepui.ir.ops import alu, memory
from tepui.ir.ops.op import (
    READS_MEMORY,
    SPACE_CONSTANT,
    SPACE_GLOBAL,
    SPACE_IMAGE,
    SPACE_LOCAL,
    SPACE_PUSH,
    SPACE_SHARED,
    SPACE_SSBO,
    Op,
)
from tepui.opt.addresses import element_bits
from tepui.targets.apple import abi
from tepui.targets.apple.isa.instruction import NONE, ZERO, Operand, immediate, uniform
from tepui.targets.apple.isa.names import ATOMICS, COHERENCIES
from tepui.targets.apple.layout import STACK_REACH
from tepui.targets.apple.machine import (
    DEVICE_MEMORY,
    FENCE,
    NO_MODIFIERS,
    SHARED_MEMORY,
    STACK_MEMORY,
    constant,
    half_of,
    is_constant,
    register_bits,
)
from tepui.targets.apple.select.context import Selection, Selector
from tepui.targets.apple.select.descriptors import (
    ELEMENT_FORMATS,
    LARGEST_INDEX,
    LOAD_LATENCY,
    Place,
    base_of,
    fixed_index,
    load,
)
from tepui.targets.apple.select.emitter import results_of
from tepui.targets.apple.select.integers import add

IMAGE_BARRIERS: Final = ["image_barrier_1", "image_barrier_2", "image_barrier_3", "image_barrier_4"]
# What Mesa has found to make writes visible between workgroups.
_DEVICE_BARRIERS: Final = [
    *["unknown_barrier_1", "memory_barrier_2", "device_barrier_2"],
    *["unknown_barrier_2", "memory_barrier_3", "device_barrier_1"],
]


@final
class _Address:
    def __init__(self, base: Operand, index: Operand, shift: int = 0) -> None:
        self.base = base
        self.index = index
        self.shift = shift


def _shift_of(s: Selection, offset: Instr) -> int:
    """By how much the offset is another value shifted left, or 0."""
    is_shift = s.v.made_by(offset, alu.ISHL) and offset.args[1].is_const()
    return offset.args[1].imm % 32 if is_shift else 0


def _start(s: Selection, place: Place | None, name: str, byte: int) -> list[Operand]:
    """The address of this byte of a buffer, or of what a driver's uniform points to."""
    if place is None:
        first = s.launch.uniforms[name]
        words = [uniform(first), uniform(first + 2)]
    else:
        words = place.read(s, 0, 32, 2)
    if not byte:
        return words
    return results_of(s.e.emit("iadd", [s.e.vector(words, 64), constant(byte)], NO_MODIFIERS, 64, 1))


def _device_address(s: Selection, instr: Instr, shifts: bool) -> _Address:
    e, space, offset = s.e, instr.op.space, instr.args[instr.op.offset_operand]
    size = element_bits(instr) // 8
    byte = s.arrays.base_of(instr) + (abi.ROOT_PUSH_CONSTANTS if space == SPACE_PUSH else 0)
    if space == SPACE_GLOBAL:
        words = s.v.parts(offset)
        if byte % size:
            words = results_of(e.emit("iadd", [e.vector(words, 64), constant(byte)], NO_MODIFIERS, 64, 1))
        return _Address(base_of(e, words), fixed_index(e, 0 if byte % size else byte // size))
    name = "root" if space == SPACE_PUSH else "constant_data"
    place = (
        None if space & (SPACE_PUSH | SPACE_CONSTANT) else Place(s, instr.get(memory.BINDING), instr.args[0])
    )
    if offset.is_floating():
        index = fixed_index(e, (byte + offset.imm & 0xFFFFFFFF) // size)
        return _Address(base_of(e, _start(s, place, name, 0)), index)
    # The constant goes into the base while there are uniforms for that, and then into the index.
    key = f"start {byte} {name if place is None else place.key}"
    if byte and not byte % size and (place is None or place.is_fixed) and s.can_store(key, 4):
        words, rest = s.once(key, 4, lambda at: _start(at, place, name, byte)), 0
    else:
        words, rest = _start(s, place, name, 0), byte
    index, shift = _index(s, offset, rest, size.bit_length() - 1, abi.MOST_INDEX_SHIFT if shifts else 0)
    return _Address(base_of(e, words), e.in_register(index), shift)


def _index(s: Selection, offset: Instr, byte: int, scale: int, most_shift: int) -> tuple[Operand, int]:
    """The index and shift that reach `offset + byte`, for elements of 2^scale bytes."""
    e, count = s.e, _shift_of(s, offset)
    if (
        count >= scale
        and count
        and not s.range_of(offset.args[0]).high >> 32 - count
        and not byte % (1 << scale)
    ):
        index, shift = s.v.plain(offset.args[0]), count - scale
        if shift <= most_shift and not byte % (1 << count):
            return add(e, index, constant(byte >> count)), shift
        if shift <= 4:
            return e.op("iadd", 32, [constant(byte >> scale), index], {"shift": shift}), 0
    source = s.v.plain(offset)
    if not scale or byte % (1 << scale):
        source, byte = add(e, source, constant(byte)), 0
    return add(e, _elements(s, source, scale), constant(byte >> scale)), 0


def _elements(s: Selection, offset: Operand, scale: int) -> Operand:
    if not scale:
        return offset
    return s.cached(f"elements {offset} {scale}", lambda at: [at.e.op("shr", 32, [offset, constant(scale)])])[
        0
    ]


def _shared_address(s: Selection, instr: Instr, indexes: bool, further: int = 0) -> list[Operand]:
    """A 16-bit base in bytes, and an index in elements."""
    offset, byte, size = instr.args[0], instr.get(memory.BASE) + further, element_bits(instr) // 8
    if offset.is_floating():
        byte = byte + offset.imm & 0xFFFF
        if (indexes and byte <= LARGEST_INDEX) or not byte:
            return [NONE, immediate(byte // size)]
        return [s.e.in_register(constant(byte, 16)), ZERO]
    if indexes and not byte and size > 1 and 1 << _shift_of(s, offset) == size:
        return [NONE, s.e.in_register(half_of(s.v.unsigned(offset.args[0]), 0))]
    base = half_of(s.v.unsigned(offset), 0)
    if not indexes or byte % size or byte > LARGEST_INDEX:
        base, byte = add(s.e, base, constant(byte, 16), 16), 0
    return [s.e.in_register(base) if is_constant(base) else base, immediate(byte // size)]


def _stack_offset(s: Selection, instr: Instr) -> Operand:
    offset, byte = instr.args[0], s.arrays.base_of(instr)
    if offset.is_floating() and byte + offset.imm < STACK_REACH:
        return immediate(byte + offset.imm)
    return s.e.in_register(add(s.e, s.v.plain(offset), constant(byte)))


def _coherency(instr: Instr) -> int:
    is_device = instr.op.space & (SPACE_SSBO | SPACE_GLOBAL)
    return (
        COHERENCIES["coherent"]
        if is_device and (instr.get(memory.COHERENT) or instr.get(memory.VOLATILE))
        else 0
    )


def _order(made: MachineInstr, instr: Instr, writes: bool) -> None:
    space = instr.op.space
    state = (
        SHARED_MEMORY if space == SPACE_SHARED else STACK_MEMORY if space == SPACE_LOCAL else DEVICE_MEMORY
    )
    if writes or is_volatile(instr):
        made.flags |= KEEP
        made.reads = made.writes = state
    elif instr.has(READS_MEMORY) and not (state == DEVICE_MEMORY and instr.get(memory.READONLY)):
        made.reads = state


def define_masked(s: Selection, instr: Instr, made: MachineInstr, mask: int) -> None:
    results = results_of(made)
    s.v.define_parts(
        instr,
        [results.pop(0) if mask >> at & 1 else NONE for at in range(max(instr.comps, mask.bit_length()))],
    )


def _load_piecemeal(s: Selection, instr: Instr) -> None:
    """From shared memory, a word at a time, so that each can wait until it is needed."""
    bits, parts = instr.bits, []
    for first in range(0, instr.comps, 32 // bits):
        count = min(32 // bits, instr.comps - first)
        modifiers = {"format": ELEMENT_FORMATS[bits], "mask": (1 << count) - 1}
        where = _shared_address(s, instr, True, first * bits // 8)
        made = s.e.emit("lload", where, modifiers, register_bits(bits), count)
        _order(made, instr, False)
        parts += results_of(made)
    s.v.define_parts(instr, parts)


def _load(s: Selection, instr: Instr) -> None:
    if instr.op is memory.LOAD_SHARED and instr.comps * instr.bits > 32:
        s.layout.could_be_frugal = True
        if s.layout.frugal:
            _load_piecemeal(s, instr)
            return
    e, space, bits, mask = s.e, instr.op.space, instr.bits, s.survey.used_components(instr)
    if space & (SPACE_SHARED | SPACE_LOCAL):
        count = mask.bit_length()
        mask = (1 << count) - 1
        modifiers = {"format": ELEMENT_FORMATS[bits], "mask": mask}
        if space == SPACE_SHARED:
            made = e.emit("lload", _shared_address(s, instr, True), modifiers, register_bits(bits), count)
        else:
            made = e.emit("stack_load", [_stack_offset(s, instr)], modifiers, register_bits(bits), count)
            made.latency = LOAD_LATENCY
    else:
        at = _device_address(s, instr, True)
        made = load(e, at.base, at.index, bits, mask, {"shift": at.shift, "coherency": _coherency(instr)})
    _order(made, instr, False)
    define_masked(s, instr, made, mask)


def _store(s: Selection, instr: Instr) -> None:
    e, space, data = s.e, instr.op.space, instr.args[instr.op.data_operand :]
    modifiers = {"format": ELEMENT_FORMATS[data[0].bits], "mask": (1 << len(data)) - 1}
    if space == SPACE_SHARED:
        name, where = "lstore", _shared_address(s, instr, True)
    elif space == SPACE_LOCAL:
        name, where = "stack_store", [_stack_offset(s, instr)]
    else:
        at = _device_address(s, instr, True)
        name, where = "store", [at.base, at.index]
        modifiers |= {"shift": at.shift, "coherency": _coherency(instr)}
    _order(e.effect(name, [e.vector(s.v.plains(data)), *where], modifiers), instr, True)


def atomic(s: Selection, instr: Instr, data: list[Instr], where: list[Operand]) -> None:
    if data[0].bits != 32:
        raise UnsupportedError(f"an M1 has no {data[0].bits}-bit atomics")
    modifiers = {"op": ATOMICS[memory.ATOMIC.names[instr.get(memory.ATOMIC)]]}
    name = "latomic" if instr.op.space == SPACE_SHARED else "atomic"
    if name == "atomic":
        modifiers["coherency"] = COHERENCIES["coherent1"]
    made = s.e.emit(name, [s.e.vector(s.v.plains(data)), *where], modifiers, 32, int(instr.uses > 0))
    _order(made, instr, True)
    if instr.uses:
        s.v.define(instr, results_of(made)[0])


def _atomic(s: Selection, instr: Instr) -> None:
    if instr.op.space == SPACE_SHARED:
        where = _shared_address(s, instr, False)
        where[0] = where[0] if where[0] == NONE else s.e.in_register(where[0])
    else:
        at = _device_address(s, instr, False)
        where = [at.base, at.index]
    atomic(s, instr, instr.args[instr.op.data_operand :], where)


def _buffer_size(s: Selection, instr: Instr) -> None:
    s.v.define(instr, Place(s, instr.get(memory.BINDING), instr.args[0]).read(s, abi.BUFFER_SIZE, 32)[0])


def fence(s: Selection, names: list[str]) -> None:
    for name in names:
        s.e.effect(name, [], flags=KEEP | PINNED)


def _barrier(s: Selection, instr: Instr) -> None:
    """Shared memory needs no barrier of its own, and a SIMD-group runs in step."""
    scope = instr.get(memory.MEMORY_SCOPE)
    spaces = instr.get(memory.SPACES) if scope else 0
    names = ["memory_barrier"] if spaces & (SPACE_SSBO | SPACE_GLOBAL | SPACE_IMAGE) else []
    names += _DEVICE_BARRIERS if names and scope == memory.SCOPE_DEVICE else []
    names += IMAGE_BARRIERS[:2] if spaces & SPACE_IMAGE else []
    names += ["barrier"] if instr.get(memory.EXECUTION_SCOPE) >= memory.SCOPE_WORKGROUP else []
    names += IMAGE_BARRIERS[2:] if spaces & SPACE_IMAGE else []
    fence(s, names or [FENCE])


LOADS: Final = [
    *[memory.LOAD_UBO, memory.LOAD_PUSH, memory.LOAD_CONSTANT, memory.LOAD_SSBO],
    *[memory.LOAD_GLOBAL, memory.LOAD_SHARED, memory.LOAD_LOCAL],
]
SELECTORS: Final[dict[Op, Selector]] = {
    **dict.fromkeys(LOADS, _load),
    **dict.fromkeys(
        [memory.STORE_SSBO, memory.STORE_GLOBAL, memory.STORE_SHARED, memory.STORE_LOCAL], _store
    ),
    **dict.fromkeys([memory.ATOMIC_SSBO, memory.ATOMIC_GLOBAL, memory.ATOMIC_SHARED], _atomic),
    memory.SSBO_SIZE: _buffer_size,
    memory.SYNC: _barrier,
}
