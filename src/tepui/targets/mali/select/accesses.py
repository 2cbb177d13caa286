"""Selects loads, stores, atomics and barriers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from tepui.backend.mir import KEEP, PINNED, MachineInstr
from tepui.errors import UnsupportedError
from tepui.ir.nodes import Instr
from tepui.ir.ops import memory
from tepui.ir.ops.core import CONST
from tepui.ir.ops.op import PURE, SPACE_LOCAL, SPACE_SHARED, SPACE_SSBO, SPACE_UBO, Op
from tepui.targets.mali import abi
from tepui.targets.mali.chips import PUSH_UNIFORMS
from tepui.targets.mali.code import GLOBAL_MEMORY, SHARED_MEMORY
from tepui.targets.mali.instruction import ACCESS_BITS, NO_SOURCE, TRUE, ZERO, Source, constant, register
from tepui.targets.mali.operation import (
    ANY_LOCAL,
    ATOMIC,
    FIRST_LOCAL_BIT,
    LIVE_LANES,
    LOCAL_BITS,
    NO_IMMEDIATES,
    SEGMENT,
    Operation,
)
from tepui.targets.mali.select import idioms
from tepui.targets.mali.select.addresses import LARGEST_ATOMIC_OFFSET, LARGEST_OFFSET, Address
from tepui.targets.mali.select.context import Selection
from tepui.targets.mali.select.emitter import results_of
from tepui.targets.mali.select.sizes import pack_word
from tepui.targets.mali.select.values import Values, part_of, split_words

_ATOMICS: Final = {
    "add": "aadd",
    "imin": "asmin",
    "umin": "aumin",
    "imax": "asmax",
    "umax": "aumax",
    "and": "aand",
    "or": "aor",
    "xor": "axor",
}
_WITH_ONE: Final = {"aadd": "ainc", "asmax": "asmax1", "aumax": "aumax1", "aor": "aor1"}


def _order(message: MachineInstr, loads: int, stores: int) -> MachineInstr:
    """A store counts only in lanes that are alive."""
    message.reads, message.writes = loads | LIVE_LANES if stores else loads, stores
    if stores:
        message.flags |= KEEP
        message.latency = 0
    return message


def ordered(s: Selection, message: MachineInstr, instr: Instr, writes: bool) -> MachineInstr:
    """Keep an access in order with those that it may conflict with."""
    op = instr.op
    if op.traits & PURE or (memory.READONLY in op.fields and instr.get(memory.READONLY)):
        return message
    if op.space == SPACE_LOCAL:
        touched = _local_bits(s, instr)
        return _order(message, 0 if writes else touched, touched if writes else 0)
    own = SHARED_MEMORY if op.space == SPACE_SHARED else GLOBAL_MEMORY
    spaces = GLOBAL_MEMORY | SHARED_MEMORY if s.fenced else own
    if writes or instr.get(memory.VOLATILE) or (s.fenced and instr.get(memory.COHERENT)):
        return _order(message, 0, spaces)
    return _order(message, spaces, 0)


def _local_bits(s: Selection, instr: Instr) -> int:
    """A state bit for each 16 bytes that an access to thread storage may touch."""
    start = _constant_offset(instr)
    if start < 0:
        return ANY_LOCAL
    start += s.e.layout.arrays.start_of(instr)
    size = instr.comps * instr.bits // 8 if instr.bits else (len(instr.args) - 1) * instr.args[1].bits // 8
    first, last = start // 16 % LOCAL_BITS, (start + size - 1) // 16 % LOCAL_BITS
    return (1 << first | 1 << last) << FIRST_LOCAL_BIT


def _segment(instr: Instr) -> str:
    """Bifrost's name for a memory that an offset alone addresses."""
    space = instr.op.space
    return "wls" if space == SPACE_SHARED else "tl" if space == SPACE_LOCAL else ""


def _transfer(
    s: Selection, instr: Instr, name: str, modifiers: str, staged: list[Source], count: int
) -> MachineInstr:
    """A LOAD or STORE at the instruction's address."""
    if s.e.arch.has_access_offsets:
        address = s.addresses.of(instr, LARGEST_OFFSET)
        if instr.op.space == SPACE_LOCAL:  # helper lanes have arrays too
            modifiers = f"force.{modifiers}"
        return s.e.message(
            Operation(name, modifiers, [], [address.offset]), staged, count, [address.low, address.high]
        )
    segment = _segment(instr)
    address = Address(s.addresses.offset(instr), ZERO) if segment else s.addresses.of(instr, 0)
    return s.e.message(Operation(name, segment, [address.low, address.high], NO_IMMEDIATES), staged, count)


def _loaded_count(v: Values, instr: Instr) -> int:
    """The components up to the last that is used, or as few more as one instruction can load."""
    count = v.used_components(instr).bit_length()
    while count * instr.bits not in ACCESS_BITS:
        count += 1
    return count


def _load(s: Selection, instr: Instr) -> None:
    e, op, places = s.e, instr.op, s.addresses
    if op.space == SPACE_UBO and s.options.on(PUSH_UNIFORMS) and _load_pushed_uniforms(s, instr):
        return
    count = _loaded_count(s.v, instr)
    bits, words = count * instr.bits, (count * instr.bits + 31) // 32
    if (
        e.arch.has_resource_tables
        and op.space & (SPACE_UBO | SPACE_SSBO)
        and not places.prefers_pointer(instr)
    ):
        sources = [places.offset(instr), places.handle(places.binding(instr), instr.args[0])]
        message = e.message(Operation(f"LD_BUFFER.i{bits}", "unsigned", sources, NO_IMMEDIATES), [], words)
    elif op.space == SPACE_UBO and not e.arch.has_resource_tables:
        index = places.sum(
            s.v.word(instr.args[0]), e.layout.tabled(e.layout.launch.ubos, places.binding(instr), "")
        )
        message = e.message(
            Operation(f"LOAD.i{bits}", "ubo", [places.offset(instr), index], NO_IMMEDIATES), [], words
        )
    else:
        message = _transfer(s, instr, f"LOAD.i{bits}", "unsigned", [], words)
    ordered(s, message, instr, False)
    s.v.define_components(instr, split_words(results_of(message), instr.bits, count))


def _constant_offset(instr: Instr) -> int:
    """The offset of an access that stays within words at a known place, or -1."""
    offset = instr.args[instr.op.offset_operand]
    start = offset.imm + instr.get(memory.BASE) & 0xFFFFFFFF
    return start if offset.op is CONST and start % max(instr.bits // 8, 1) == 0 else -1


def _define_from_uniforms(s: Selection, instr: Instr, prefix: str, start: int) -> None:
    used, size = s.v.used_components(instr), instr.bits // 8
    parts: list[Source] = []
    for byte in range(start, start + instr.comps * size, size):
        word = s.e.layout.word(f"{prefix}+{byte & ~3}") if used >> len(parts) & 1 else NO_SOURCE
        parts.append(word if word == NO_SOURCE else part_of(word, byte & 3, instr.bits))
    s.v.define_components(instr, parts)


def _load_push(s: Selection, instr: Instr) -> None:
    start = _constant_offset(instr)
    if start >= 0 and s.e.layout.has_room_for(instr.comps):
        _define_from_uniforms(s, instr, "push", start)
    else:
        _load(s, instr)


def _load_pushed_uniforms(s: Selection, instr: Instr) -> bool:
    start, element, binding = _constant_offset(instr), instr.args[0], s.addresses.binding(instr)
    spare = instr.comps + s.interface.push_bytes // 4
    if start < 0 or element.op is not CONST or not s.e.layout.has_room_for(spare):
        return False
    _define_from_uniforms(
        s, instr, "ubo:" + abi.descriptor_name(binding.set, binding.binding, element.imm), start
    )
    return True


def pack_words(v: Values, data: list[Instr]) -> list[Source]:
    """Components of one size, packed into words."""
    bits = data[0].bits
    if bits == 32:
        return v.words(data)
    words: list[Source] = []
    for start in range(0, len(data), 32 // bits):
        parts = data[start : start + 32 // bits]
        if len(parts) == 1:
            words.append(v.word(parts[0]))
        elif bits == 16:
            words.append(pack_word(v, parts[0], parts[1]))
        else:
            words.append(idioms.pack_bytes(v.e, [v.source(part) for part in parts]))
    return words


def _store(s: Selection, instr: Instr) -> None:
    data = instr.args[instr.op.data_operand :]
    name = f"STORE.i{len(data) * data[0].bits}"
    ordered(s, _transfer(s, instr, name, "", pack_words(s.v, data), 0), instr, True)


def atomic_at(s: Selection, instr: Instr, address: Address, data: list[Instr], segment: str = "") -> None:
    """On Bifrost, a `segment` makes the address an offset in that memory."""
    kind = memory.ATOMIC.names[instr.get(memory.ATOMIC)]
    if instr.bits != 32 or kind.startswith("f"):
        raise UnsupportedError(f"Mali has no {instr.bits}-bit atomic {kind}")
    operands = s.v.words(data)
    name = _ATOMICS.get(kind, "")
    if name in _WITH_ONE and operands[0] == constant(1):
        name, operands = _WITH_ONE[name], []
    elif name == "aadd" and operands[0] == TRUE:
        name, operands = "adec", []
    if s.e.arch.has_whole_atomics:
        _valhall_atomic(s, instr, address, name or ("axchg" if kind == "xchg" else "compare.axchg"), operands)
    elif name:
        _bifrost_atomic(s, instr, _in_segment(s, address, segment), name, operands, _ATOMICS[kind])
    else:
        name = "AXCHG.i32" if kind == "xchg" else "ACMPXCHG.i32"
        message = s.e.message(
            Operation(name, segment, [address.low, address.high], NO_IMMEDIATES), operands, 1
        )
        s.v.define(instr, results_of(ordered(s, message, instr, True))[0])


def _valhall_atomic(
    s: Selection, instr: Instr, address: Address, modifiers: str, operands: list[Source]
) -> None:
    returns = instr.uses > 0 or modifiers.endswith("axchg")
    name = "ATOM1_RETURN.i32" if not operands else "ATOM_RETURN.i32" if returns else "ATOM.i32"
    operation = Operation(name, modifiers, [], [address.offset])
    message = ordered(
        s, s.e.message(operation, operands, int(returns), [address.low, address.high]), instr, True
    )
    if returns:
        s.v.define(instr, results_of(message)[0])


def _in_segment(s: Selection, address: Address, segment: str) -> Address:
    if not segment:
        return address
    low, high = s.e.new_value(), s.e.new_value()
    s.e.append(Operation(SEGMENT, segment, [address.low, ZERO], NO_IMMEDIATES), [low, high], [])
    return Address(register(low.id), register(high.id))


def _bifrost_atomic(
    s: Selection, instr: Instr, address: Address, name: str, operands: list[Source], after: str
) -> None:
    """The lanes' operands are combined into one access, and ATOM_POST recovers what each would have seen."""
    e = s.e
    sources = [e.in_register(source) for source in [address.low, address.high, *operands]]
    message = e.message(
        Operation(ATOMIC, name, sources[:2], NO_IMMEDIATES), sources[2:], 2 if instr.uses else 0
    )
    ordered(s, message, instr, True)
    if instr.uses:
        s.v.define(instr, e.op("ATOM_POST.i32", after, results_of(message)))


def _atomic(s: Selection, instr: Instr) -> None:
    segment = _segment(instr) if s.e.arch.has_segments else ""
    address = (
        Address(s.addresses.offset(instr), ZERO) if segment else s.addresses.of(instr, LARGEST_ATOMIC_OFFSET)
    )
    atomic_at(s, instr, address, instr.args[instr.op.data_operand :], segment)


def _buffer_size(s: Selection, instr: Instr) -> None:
    byte = s.e.arch.buffer_size_byte
    s.v.define(instr, s.addresses.read_descriptor(s.addresses.binding(instr), instr.args[0], byte, 32)[0])


def needs_barrier(s: Selection, instr: Instr) -> bool:
    """The lanes of one warp are in step anyway."""
    return instr.get(memory.EXECUTION_SCOPE) >= memory.SCOPE_WORKGROUP and s.interface.invocations() > s.lanes


def _barrier(s: Selection, instr: Instr) -> None:
    if needs_barrier(s, instr):
        s.e.message(Operation("BARRIER", "", [], NO_IMMEDIATES), [], 0).flags |= KEEP | PINNED


SELECTORS: Final[dict[Op, Callable[[Selection, Instr], None]]] = {
    memory.LOAD_UBO: _load,
    memory.LOAD_PUSH: _load_push,
    memory.LOAD_CONSTANT: _load,
    memory.LOAD_SSBO: _load,
    memory.LOAD_GLOBAL: _load,
    memory.LOAD_SHARED: _load,
    memory.LOAD_LOCAL: _load,
    memory.STORE_SSBO: _store,
    memory.STORE_GLOBAL: _store,
    memory.STORE_SHARED: _store,
    memory.STORE_LOCAL: _store,
    memory.ATOMIC_SSBO: _atomic,
    memory.ATOMIC_GLOBAL: _atomic,
    memory.ATOMIC_SHARED: _atomic,
    memory.SSBO_SIZE: _buffer_size,
    memory.SYNC: _barrier,
}
