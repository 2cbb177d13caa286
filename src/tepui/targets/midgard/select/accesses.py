"""Selects loads, stores and atomics. A buffer that is written is reached by its address."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from tepui.analysis.motion import is_readonly, is_volatile
from tepui.backend.mir import KEEP, PINNED, MachineInstr, Value
from tepui.backend.select.addresses import split_offset
from tepui.errors import UnsupportedError
from tepui.ir.interface import COMPUTE
from tepui.ir.nodes import Instr
from tepui.ir.ops import alu, memory
from tepui.ir.ops import op as spaces
from tepui.ir.ops.op import Op
from tepui.targets.midgard import abi
from tepui.targets.midgard.isa import instruction as isa
from tepui.targets.midgard.layout import ROW_BYTES, WORDS, descriptor, elements
from tepui.targets.midgard.machine import ALIVE, ARRAYS, BUFFERS, PAIR_ALIGN, SHARED, Access, Lookup
from tepui.targets.midgard.select.emitter import Emitter
from tepui.targets.midgard.words import MEMORY_REACH, UBO_REACH, accessing, add_field, sized

_LARGEST_SHIFT: Final = 7
_BUFFER_WORDS: Final = ["lo", "hi", "size"]
_READ_ONLY: Final = spaces.SPACE_UBO | spaces.SPACE_PUSH | spaces.SPACE_CONSTANT


def load_words(e: Emitter, access: Access) -> MachineInstr:
    return e.add(accessing(access, [e.new() for _ in access.words], e.line))


def described(e: Emitter, instr: Instr, kind: str, fields: list[str], wanted: list[int]) -> list[Value]:
    """Some of up to four words that the driver supplies about the descriptor that `instr` uses."""
    binding, index = e.binding(instr), instr.args[0]
    if index.is_floating():
        row = e.layout.row([f"{kind}:{descriptor(binding, index.imm)}.{field}" for field in fields])
        return [row[word] for word in wanted]
    names: list[str] = []
    for element in range(elements(binding)):
        names += [f"{kind}:{descriptor(binding, element)}.{field}" for field in fields]
        names += [abi.UNUSED] * (4 - len(fields))
    access = sized("ld_ubo", wanted)
    access.buffer = e.layout.buffer(WORDS)
    far, access.offset = split_offset(access.offset + e.layout.table_offset(names), UBO_REACH)
    access.shift, row_number = 4, e.plus(e.value(index), far // ROW_BYTES)
    load = load_words(e, access)
    add_field(load, "index", [row_number])
    load.reads = ALIVE
    return list(load.results)


def _shifts_safely(e: Emitter, offset: Instr) -> bool:
    """A word shifts its index in 64 bits, where the source's arithmetic wraps at 32."""
    count = offset.args[1].imm
    return count <= _LARGEST_SHIFT and not e.ranges.of(offset.args[0]).high >> 31 - count


def _index(e: Emitter, instr: Instr, access: Access, reach: int) -> Value | None:
    """Puts what it can of the offset in `access`, and gives the rest."""
    offset = instr.args[instr.op.offset_operand]
    base = e.layout.arrays.base_of(instr) + access.offset
    if instr.op.space == spaces.SPACE_GLOBAL or offset.is_floating():
        far, access.offset = split_offset(base + offset.imm * (offset.bits == 32) & 0xFFFFFFFF, reach)
        return e.number(far) if far else None
    far, access.offset = split_offset(base, reach)
    if not far and offset.op is alu.ISHL and offset.args[1].is_const() and _shifts_safely(e, offset):
        access.shift, offset = offset.args[1].imm, offset.args[0]
    return e.plus(e.value(offset), far)


def _base(e: Emitter, instr: Instr, access: Access) -> list[Value]:
    space = instr.op.space
    if space == spaces.SPACE_GLOBAL:
        return e.words(instr.args[0])
    if space == spaces.SPACE_SHARED or space == spaces.SPACE_LOCAL:
        access.base = isa.SHARED_STORAGE if space == spaces.SPACE_SHARED else isa.THREAD_STORAGE
        return []
    return described(e, instr, "buffer", _BUFFER_WORDS, [0, 1])


def _addressed(e: Emitter, instr: Instr, access: Access, results: list[Value]) -> MachineInstr:
    is_ubo = access.buffer >= 0
    base = [] if is_ubo else _base(e, instr, access)
    index = _index(e, instr, access, UBO_REACH if is_ubo else MEMORY_REACH)
    made = e.add(accessing(access, results, e.line))
    if base:
        add_field(made, "base", base, PAIR_ALIGN)
    if index is not None:
        add_field(made, "index", [index])
    return made


def ordered(e: Emitter, made: MachineInstr, instr: Instr) -> None:
    """Give it the state that keeps it in order with other accesses, and behind a discard."""
    space = instr.op.space
    state = SHARED if space == spaces.SPACE_SHARED else ARRAYS if space == spaces.SPACE_LOCAL else BUFFERS
    made.reads = ALIVE
    if instr.has(spaces.WRITES_MEMORY) or is_volatile(instr):
        made.writes, made.flags = state, made.flags | KEEP
    elif not space & _READ_ONLY and not is_readonly(instr):
        made.reads |= state
    if instr.has(spaces.WRITES_MEMORY) and state == BUFFERS:
        e.layout.launch.set_flag(abi.WRITES_MEMORY)


def _uniform_buffer(e: Emitter, instr: Instr) -> str:
    """Its name, or "" if it must be reached by its address."""
    if instr.op is memory.LOAD_UBO and instr.args[0].is_floating():
        return descriptor(e.binding(instr), instr.args[0].imm)
    is_push = instr.op is memory.LOAD_PUSH
    return abi.PUSH_CONSTANTS if is_push else abi.CONSTANT_DATA if instr.op is memory.LOAD_CONSTANT else ""


def _known_word(e: Emitter, buffer: str, byte: int) -> Value:
    start = byte - byte % ROW_BYTES
    name = "push" if buffer == abi.PUSH_CONSTANTS else "ubo:" + buffer
    return e.layout.row([f"{name}+{start + 4 * word}" for word in range(4)], buffer, start)[
        byte % ROW_BYTES // 4
    ]


def _load(e: Emitter, instr: Instr) -> None:
    buffer, offset, each = _uniform_buffer(e, instr), instr.args[instr.op.offset_operand], instr.bits // 32
    count = instr.comps * each
    if buffer and buffer != abi.CONSTANT_DATA and offset.is_floating() and each:
        byte = offset.imm + instr.get(memory.BASE) & 0xFFFFFFFF
        if not byte % 4:
            e.values[instr.id] = [_known_word(e, buffer, byte + 4 * word) for word in range(count)]
            return
    prefix, used = "ld_ubo" if buffer else "ld", e.survey.used_components(instr)
    words = [word for word in range(count) if used >> word // each & 1] or [0]
    access = sized(prefix, words) if each else Access(f"{prefix}_u{instr.bits}")
    access.buffer = e.layout.buffer(buffer) if buffer else -1
    made = _addressed(e, instr, access, [e.new() for _ in words])
    ordered(e, made, instr)
    e.values[instr.id] = (
        spread(made.results, words, count) if each else [e.resized(made.results[0], instr.bits)]
    )


def spread(results: list[Value], places: list[int], count: int) -> list[Value]:
    """A value for each of `count` components. Those that nothing reads are given any."""
    return [results[places.index(place) if place in places else 0] for place in range(count)]


def _store(e: Emitter, instr: Instr) -> None:
    args = instr.args[instr.op.data_operand :]
    data = [e.resized(word, 32) for arg in args for word in e.words(arg)]
    access = Access(f"st_u{args[0].bits}") if args[0].bits < 32 else sized("st", list(range(len(data))))
    made = _addressed(e, instr, access, [])
    add_field(made, "data", data)
    ordered(e, made, instr)


def atomic_access(instr: Instr) -> Access:
    name = memory.ATOMIC.names[instr.get(memory.ATOMIC)]
    if instr.bits != 32 or name[0] == "f":
        raise UnsupportedError("mali-t860 has atomics only on 32-bit integers")
    return Access("atomic_" + name)


def atomic_at(e: Emitter, instr: Instr, address: list[Value], data: list[Instr]) -> None:
    made = load_words(e, atomic_access(instr))
    add_field(made, "base", address, PAIR_ALIGN)
    _finish_atomic(e, instr, made, data)


def _finish_atomic(e: Emitter, instr: Instr, made: MachineInstr, data: list[Instr]) -> None:
    add_field(made, "data", [e.value(data[0])])
    if len(data) > 1:
        add_field(made, "expected", [e.value(data[1])])
    ordered(e, made, instr)
    e.define(instr, made.results[0])


def _atomic(e: Emitter, instr: Instr) -> None:
    access, data = atomic_access(instr), instr.args[instr.op.data_operand :]
    if len(data) == 1:
        _finish_atomic(e, instr, _addressed(e, instr, access, [e.new()]), data)
        return
    access = Access("lea")  # what is expected takes the index's field
    access.words = [0, 1]
    atomic_at(e, instr, list(_addressed(e, instr, access, [e.new(), e.new()]).results), data)


def _size(e: Emitter, instr: Instr) -> None:
    e.values[instr.id] = described(e, instr, "buffer", _BUFFER_WORDS, [2])


def _barrier(e: Emitter, instr: Instr) -> None:
    """Memory needs no fence: it is enough that no access moves across."""
    if instr.get(memory.EXECUTION_SCOPE) >= memory.SCOPE_WORKGROUP and e.shader.interface.stage == COMPUTE:
        e.instruction(Lookup("barrier"), [], []).flags |= KEEP | PINNED
        e.layout.launch.set_flag(abi.BARRIER)
    e.end_block()


SELECTORS: Final[dict[Op, Callable[[Emitter, Instr], None]]] = {
    **dict.fromkeys([memory.LOAD_UBO, memory.LOAD_PUSH, memory.LOAD_CONSTANT, memory.LOAD_SSBO], _load),
    **dict.fromkeys([memory.LOAD_GLOBAL, memory.LOAD_SHARED, memory.LOAD_LOCAL], _load),
    **dict.fromkeys(
        [memory.STORE_SSBO, memory.STORE_GLOBAL, memory.STORE_SHARED, memory.STORE_LOCAL], _store
    ),
    **dict.fromkeys([memory.ATOMIC_SSBO, memory.ATOMIC_GLOBAL, memory.ATOMIC_SHARED], _atomic),
    memory.SSBO_SIZE: _size,
    memory.SYNC: _barrier,
}
