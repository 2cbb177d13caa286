"""Loads, stores, atomics and barriers on buffers, global, shared and scratch memory."""

from __future__ import annotations

from typing import Final

from tepui.backend import mir
from tepui.backend.mir import CONSTANT, SCALAR, UNDEF, VECTOR, Group, MachineInstr, Value, constant
from tepui.errors import UnsupportedError
from tepui.ir.nodes import Instr
from tepui.ir.ops import alu, memory
from tepui.ir.ops import op as spaces
from tepui.ir.ops.op import PURE
from tepui.targets.amd import machine
from tepui.targets.amd.isa import fields as f
from tepui.targets.amd.isa import inst as i
from tepui.targets.amd.isa import opcode as o
from tepui.targets.amd.isa.inst import Inst
from tepui.targets.amd.isa.table import opcode
from tepui.targets.amd.machine import inst_of
from tepui.targets.amd.select.arguments import PUSH_DWORD, pointer_base, scalar_load
from tepui.targets.amd.select.booleans import is_carry
from tepui.targets.amd.select.context import NAMED, PAIR, ZERO, Selector, tie
from tepui.targets.amd.select.descriptors import descriptor, load_words
from tepui.targets.amd.select.integers import binary
from tepui.targets.amd.select.parts import define_dwords, dwords_of, pack

VMEM_LATENCY: Final = 320
LDS_LATENCY: Final = 20
# In the order of the ATOMIC field.
_ATOMICS: Final = "add_u min_i min_u max_i max_u and_b or_b xor_b swap_b cmpswap_b add_f min_f max_f".split()
_LDS_ATOMICS: Final = {"swap_b": "storexchg_b", "cmpswap_b": "cmpstore_b"}
_BUFFERS: Final = spaces.SPACE_SSBO | spaces.SPACE_GLOBAL | spaces.SPACE_IMAGE  # these may alias
_ALL_WRITABLE: Final = _BUFFERS | spaces.SPACE_SHARED
_DATA_POINTER: Final = 0


def _state(instr: Instr) -> int:
    return _BUFFERS if instr.op.space & _BUFFERS else instr.op.space


def _is_readonly(instr: Instr) -> bool:
    return instr.has(PURE) or (instr.op.space & _BUFFERS != 0 and instr.get(memory.READONLY) != 0)


def _bypasses_caches(instr: Instr) -> bool:
    return not instr.has(PURE) and (instr.get(memory.COHERENT) | instr.get(memory.VOLATILE)) != 0


def finish_load(s: Selector, made: MachineInstr, instr: Instr) -> None:
    inst = inst_of(made)
    made.latency = LDS_LATENCY if inst.op.format == o.DS else VMEM_LATENCY
    if len(made.results) > 1:
        made.add_group(Group(True, 0, len(made.results)))
    if not _is_readonly(instr):
        made.reads |= _state(instr)
    if instr.op.space & _BUFFERS and _bypasses_caches(instr):
        inst.flags |= i.GLC if s.chip.gfx11 else i.GLC | i.DLC
        made.writes |= _state(instr)  # keeps it in order with others of its kind


def finish_store(s: Selector, made: MachineInstr, instr: Instr) -> None:
    """For atomics too."""
    inst = inst_of(made)
    made.flags |= mir.KEEP
    made.writes |= _state(instr)
    if inst.op.traits & o.ATOMIC:
        inst.flags |= i.GLC if made.results and inst.op.format != o.DS else 0
    elif instr.op.space & _BUFFERS and _bypasses_caches(instr) and not s.chip.gfx11:
        inst.flags |= i.GLC
    if s.helpers_active and instr.op.space & _BUFFERS:
        assert s.live_lanes is not None
        inst.flags |= machine.EXACT_ONLY
        made.operands.append(s.live_lanes)
        made.clobbers |= machine.SCC_STATE
        s.scc = None


def _add_constant(s: Selector, value: Value, amount: int) -> Value:
    if value.bank == CONSTANT:
        return constant((value.number + amount) & 0xFFFFFFFF)
    key = (value.id << 32 | amount) + 1
    known = s.recall(NAMED, key) if amount else value
    return known or s.remember(NAMED, key, binary(s, alu.IADD, value, constant(amount)))


def _split_offset(s: Selector, instr: Instr, extra: int, reach: int) -> tuple[Value, int]:
    """The access's offset as a value and an immediate below `reach`."""
    offset, total = s.value(instr.args[instr.op.offset_operand]), instr.get(memory.BASE) + extra
    if offset.bank == CONSTANT:
        offset, total = ZERO, (total + offset.number) & 0xFFFFFFFF
    return _add_constant(s, offset, total - total % reach), total % reach


def _base_pointer(s: Selector, instr: Instr) -> Value:
    if instr.op is memory.LOAD_PUSH:
        return pointer_base(s)
    known = s.recall(NAMED, _DATA_POINTER)
    if known is None:
        here = s.new(SCALAR, 2)
        s.pinned(Inst(opcode("s_getpc_b64")), [here], [])
        low, high = s.split(here)
        low = s.salu(opcode("s_add_u32"), low, mir.physical(255))
        inst_of(s.block.instrs[-1]).flags |= i.DATA_OFFSET
        known = s.remember(NAMED, _DATA_POINTER, s.join(low, s.salu(opcode("s_addc_u32"), high, ZERO)))
    return known


def array_start(sizes: list[int], index: int) -> int:
    return sum([(size + 15) & ~15 for size in sizes[:index]])


def _array_offset(s: Selector, instr: Instr) -> int:
    if instr.op.space == spaces.SPACE_CONSTANT:
        return array_start([len(data) for data in s.shader.constant_arrays], instr.get(memory.ARRAY))
    return (
        array_start(s.shader.local_arrays, instr.get(memory.ARRAY))
        if instr.op.space == spaces.SPACE_LOCAL
        else 0
    )


def _prefix(instr: Instr) -> str:
    space = instr.op.space
    if space & (spaces.SPACE_UBO | spaces.SPACE_SSBO):
        return "buffer_"
    return "ds_" if space == spaces.SPACE_SHARED else "scratch_" if space == spaces.SPACE_LOCAL else "global_"


def _access(
    s: Selector, instr: Instr, name: str, start: int, results: list[Value], data: list[Value], resource: Value
) -> MachineInstr:
    """One vector instruction, for the bytes from `start` on. Its data is the operands from the second."""
    inst, space = Inst(opcode(_prefix(instr) + name)), instr.op.space
    reach = 4096 if inst.op.format == o.MUBUF else 65536 if inst.op.format == o.DS else 2048 << s.chip.gen
    address: list[Value]
    if space == spaces.SPACE_GLOBAL:
        address, rest, inst.imm = _global_address(s, instr, start, reach)
    else:
        offset, inst.imm = _split_offset(s, instr, start + _array_offset(s, instr), reach)
        if inst.op.format == o.MUBUF:
            address, rest = _buffer_address(s, instr, inst, offset, resource)
        elif inst.op.format == o.SCRATCH and offset.bank != VECTOR:
            address, rest = [UNDEF], [UNDEF if offset is ZERO else _in_sgpr(s, offset)]
        elif instr.op is memory.LOAD_PUSH:
            address, rest = (
                [s.vgpr(binary(s, alu.IADD, s.argument("push_constants"), offset))],
                [pointer_base(s)],
            )
        else:
            address, rest = [s.vgpr(offset)], [_base_pointer(s, instr)] if inst.op.format == o.GLOBAL else []
    made = s.emit(inst, results, address + (s.vgprs(data) or [UNDEF]) + rest)
    if len(address) > 1:
        made.add_group(Group(False, 0, 2))
    if space == spaces.SPACE_SHARED and not inst.op.traits & o.ATOMIC and not instr.get(memory.VOLATILE):
        made.address, made.start = address[0], inst.imm
        made.end = inst.imm + 4 * max(len(results), len(data))
    return made


def _in_sgpr(s: Selector, value: Value) -> Value:
    return s.copy(SCALAR, value) if value.bank == CONSTANT else value


def _buffer_address(
    s: Selector, instr: Instr, inst: Inst, offset: Value, resource: Value
) -> tuple[list[Value], list[Value]]:
    may_wrap = offset.bank == SCALAR and inst.imm != 0 and instr.op.space == spaces.SPACE_SSBO
    if offset.bank != VECTOR and not may_wrap:  # only a vector offset wraps around with the immediate
        return [UNDEF], [resource, s.sgpr(offset)]
    inst.flags |= i.OFFEN
    return [s.vgpr(offset)], [resource, ZERO]


def _pair(s: Selector, low: Value, high: Value) -> Value:
    if low.bank < 0 or high.bank < 0:
        return s.join(low, high)
    key = low.id << 32 | high.id
    return s.recall(PAIR, key) or s.remember(PAIR, key, s.join(low, high))


def _base_and_offset(s: Selector, address: Instr) -> list[Instr]:
    """If `address` is a scalar base plus a 32-bit offset: the base's two words, and the offset."""
    if address.op is not alu.PACK_64:
        return []
    low, high = address.args
    if low.op is not alu.IADD or high.op is not alu.IADD:
        return []
    for side in range(2):
        carry = high.args[side]
        if carry.op is alu.B2I and is_carry(carry.args[0]) and carry.args[0].args[0] is low:
            offset, base = low.args if s.in_vgpr(low.args[0]) else low.args[::-1]
            if not s.in_vgpr(base) and not s.in_vgpr(high.args[1 - side]):
                return [base, high.args[1 - side], offset]
    return []


def _global_address(
    s: Selector, instr: Instr, start: int, reach: int
) -> tuple[list[Value], list[Value], int]:
    low, high = dwords_of(s, instr.args[0])
    total = instr.get(memory.BASE) + start
    beyond = constant(total - total % reach)
    if low.bank != VECTOR and high.bank != VECTOR:
        return [s.vgpr(beyond)], [_pair(s, low, high)], total % reach
    parts = _base_and_offset(s, instr.args[0])
    if parts and not beyond.number:
        return [s.vgpr(s.value(parts[2]))], [_pair(s, s.value(parts[0]), s.value(parts[1]))], total
    if beyond.number:
        carry, sum_low, sum_high = s.new_mask(), s.new(VECTOR), s.new(VECTOR)
        s.emit(Inst(opcode("v_add_co_u32")), [sum_low, carry], [low, beyond])
        s.emit(Inst(opcode("v_add_co_ci_u32")), [sum_high, s.null], [high, ZERO, carry])
        low, high = sum_low, sum_high
    return [low, high], [], total % reach


def _resource(s: Selector, instr: Instr) -> Value:
    return descriptor(s, instr) if instr.op.space & (spaces.SPACE_UBO | spaces.SPACE_SSBO) else UNDEF


def _piece(instr: Instr, start: int, size: int) -> int:
    """How many bytes from `start` one instruction takes. Only LDS insists on alignment."""
    left = size - start
    if instr.op.space != spaces.SPACE_SHARED:
        return min(left & ~3, 16) or min(left, 2)
    alignment = 1 << instr.get(memory.ALIGN) | start | 16
    alignment &= -alignment
    if left >= 16 and alignment >= 8:
        return 16
    if left >= 12 and alignment == 16:
        return 12
    return 8 if left >= 8 and alignment >= 4 else min(alignment, 4 if left >= 4 else min(left, 2))


def _pairs_up(instr: Instr, start: int, size: int) -> bool:
    """Whether this LDS access is aligned only to half its size, and so needs two addresses."""
    return (
        instr.op.space == spaces.SPACE_SHARED
        and size in (8, 16)
        and (1 << instr.get(memory.ALIGN) | start) % size != 0
    )


def _two_address_access(
    s: Selector, instr: Instr, verb: str, start: int, results: list[Value], data: list[Value]
) -> MachineInstr:
    half = 2 * max(len(results), len(data))
    offset, immediate = _split_offset(s, instr, start, 128 * half)
    if immediate % half:
        offset, immediate = _add_constant(s, offset, immediate % half), immediate - immediate % half
    inst = Inst(opcode(f"ds_{verb}_2addr_b{8 * half}"), imm=immediate // half | (immediate // half + 1) << 8)
    made = s.emit(inst, results, [s.vgpr(offset), *data])
    if not instr.get(memory.VOLATILE):
        made.address, made.start, made.end = made.operands[0], immediate, immediate + 2 * half
    for first in range(1, len(data) + 1, half // 4):
        made.add_group(Group(False, first, half // 4))
    return made


def select_load(s: Selector, instr: Instr) -> None:
    size, offset = instr.comps * instr.bits // 8, instr.args[instr.op.offset_operand]
    count = (size + 3) // 4
    dword_aligned = instr.get(memory.ALIGN) >= 2
    if instr.op is memory.LOAD_PUSH and offset.is_floating() and (dword_aligned or size <= 2):
        first = offset.imm + instr.get(memory.BASE)
        dwords = [s.argument(PUSH_DWORD + str((first & ~3) + 4 * n)) for n in range(count)]
        dwords[0] = binary(s, alu.USHR, dwords[0], constant(8 * (first & 3))) if first & 3 else dwords[0]
    elif s.uniform(instr) and _is_readonly(instr) and dword_aligned and not _bypasses_caches(instr):
        dwords = _load_scalars(s, instr, count)
    else:
        dwords = _load_vectors(s, instr, size)
    define_dwords(s, instr, dwords)


def _load_scalars(s: Selector, instr: Instr, count: int) -> list[Value]:
    dwords = [s.new(SCALAR) for _ in range(count)]
    start = instr.get(memory.BASE) + _array_offset(s, instr)
    if instr.op.space == spaces.SPACE_GLOBAL:
        low, high = [
            s.read_first(half) if half.bank == VECTOR else half for half in dwords_of(s, instr.args[0])
        ]
        base, offset = _pair(s, low, high), ZERO
    else:
        base = (
            _resource(s, instr)
            if instr.op.space & (spaces.SPACE_UBO | spaces.SPACE_SSBO)
            else _base_pointer(s, instr)
        )
        offset = s.scalar(instr.args[instr.op.offset_operand])
    if offset.bank == CONSTANT:
        offset, start = ZERO, (start + offset.number) & 0xFFFFFFFF
    # The hardware adds these two without wrapping, and ignores the low two bits of each.
    may_wrap = offset is not ZERO and instr.op.space & spaces.SPACE_SSBO != 0
    if start >= 1 << 19 or start & 3 or may_wrap:
        offset, start = _add_constant(s, offset, start), 0
    if instr.op is memory.LOAD_PUSH:
        offset = binary(s, alu.IADD, s.argument("push_constants"), offset)
    offset = UNDEF if offset is ZERO else _in_sgpr(s, offset)
    at = 0
    while at < count:
        # Only a descriptor's range check makes it safe to fetch more than is wanted.
        take = min(count - at, 16) if base.size == 4 else min(1 << (count - at).bit_length() - 1, 16)
        scalar_load(s, dwords[at : at + take], base, offset, start + 4 * at)
        at += take
    return dwords


def _load_vectors(s: Selector, instr: Instr, size: int) -> list[Value]:
    resource = _resource(s, instr)
    dwords: list[Value] = []
    start = 0
    while start < size:
        take = _piece(instr, start, size)
        results = [s.new(VECTOR) for _ in range((take + 3) // 4)]
        if _pairs_up(instr, start, take):
            made = _two_address_access(s, instr, "load", start, results, [])
        else:
            made = _access(
                s, instr, f"load_{'b' if take > 2 else 'u'}{8 * take}", start, list(results), [], resource
            )
        finish_load(s, made, instr)
        if start % 4:
            dwords[-1] = s.valu(opcode("v_lshl_or_b32"), results[0], constant(8 * (start % 4)), dwords[-1])
        else:
            results[0].number = machine.ZERO_EXTENDED if size <= 2 and instr.comps == 1 else 0
            dwords.extend(results)
        start += take
    return dwords


def select_store(s: Selector, instr: Instr) -> None:
    components = instr.args[instr.op.data_operand :]
    size, resource = len(components) * components[0].bits // 8, _resource(s, instr)
    if (
        len(components) == 1
        and s.offsets[components[0].id] == 2
        and s.holders[components[0].id].bank == VECTOR
    ):
        name = (
            f"store_b{8 * size}_d16_hi"
            if instr.op.space == spaces.SPACE_SHARED
            else f"store_d16_hi_b{8 * size}"
        )
        finish_store(s, _access(s, instr, name, 0, [], [s.holders[components[0].id]], resource), instr)
        return
    dwords = pack(s, components)
    start = 0
    while start < size:
        take = _piece(instr, start, size)
        data = dwords[start // 4 : (start + take + 3) // 4]
        if start % 4:
            data = [binary(s, alu.USHR, data[0], constant(8 * (start % 4)))]
        if _pairs_up(instr, start, take):
            made = _two_address_access(s, instr, "store", start, [], data)
        else:
            made = _access(s, instr, f"store_b{8 * take}", start, [], data, resource)
            group_data(made, len(data), 0)
        finish_store(s, made, instr)
        start += take


def group_data(made: MachineInstr, count: int, returned: int) -> None:
    """Group the data operands, which follow the address. An atomic's result may overwrite them."""
    first = made.groups[0].count if made.groups else 1
    if returned:
        tie(made, Group(True, 0, returned), Group(False, first, count))
    elif count > 1:
        made.add_group(Group(False, first, count))


def atomic_name(instr: Instr) -> str:
    return _ATOMICS[instr.get(memory.ATOMIC)]


def select_atomic(s: Selector, instr: Instr) -> None:
    name, width = atomic_name(instr), instr.bits // 32
    if instr.bits < 32 or (name.endswith("f") and width > 1):
        raise UnsupportedError(f"{instr.bits}-bit atomics of this kind are not supported on {s.chip.name}")
    data = [dword for arg in instr.args[instr.op.data_operand :] for dword in dwords_of(s, arg)]
    returns = instr.uses > 0 or name == "swap_b"
    results = [s.new(VECTOR) for _ in range(width if returns else 0)]
    shared = instr.op.space == spaces.SPACE_SHARED
    if shared:
        verb, _, kind = _LDS_ATOMICS.get(name, name).partition("_")
        name = f"{verb}{'_rtn' if returns else ''}_{kind}{instr.bits}"
    else:
        name = f"atomic_{name}{instr.bits}"
    made = _access(s, instr, name, 0, list(results), data, _resource(s, instr))
    if shared:
        for first in range(1, len(data) + 1, width):
            made.add_group(Group(False, first, width))
    else:
        group_data(made, len(data), len(results) if instr.op.space == spaces.SPACE_SSBO else 0)
    if len(results) > 1 and instr.op.space != spaces.SPACE_SSBO:
        made.add_group(Group(True, 0, width))
    finish_store(s, made, instr)
    if results:
        define_dwords(s, instr, results)


def select_size(s: Selector, instr: Instr) -> None:
    """Of a buffer: in bytes, or in texels."""
    size = s.new(SCALAR)
    load_words(s, instr, [size], 8)
    s.values[instr.id] = s.holders[instr.id] = size


def select_barrier(s: Selector, instr: Instr) -> None:
    """One wave's accesses stay in order, and a workgroup shares one cache: waiting is all it takes."""
    alone = s.shader.interface.invocations() <= s.chip.wave
    scope, ordered = instr.get(memory.MEMORY_SCOPE), instr.get(memory.SPACES)
    fence = Inst(opcode("s_waitcnt"), imm=f.waitcnt(s.chip))
    fence.flags = machine.FENCE
    if scope == memory.SCOPE_DEVICE or (scope == memory.SCOPE_WORKGROUP and not alone):
        fence.control = ordered & ~spaces.SPACE_SHARED if alone else ordered
    made = s.emit(fence, [], [])
    made.flags, made.writes = (
        mir.KEEP,
        (_BUFFERS if ordered & _BUFFERS else 0) | ordered | spaces.SPACE_SHARED,
    )
    if instr.get(memory.EXECUTION_SCOPE) >= memory.SCOPE_WORKGROUP and not alone:
        made = s.emit(Inst(opcode("s_barrier")), [], [])
        made.flags, made.writes = mir.KEEP, _ALL_WRITABLE
