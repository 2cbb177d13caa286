"""Loads, stores, atomics and barriers on buffers, global, shared and scratch memory."""

from __future__ import annotations

from typing import Final

from tepui.backend import mir
from tepui.backend.mir import CONSTANT, SCALAR, UNDEF, VECTOR, Group, MachineInstr, Value, constant
from tepui.errors import UnsupportedError
from tepui.ir.interface import COMPUTE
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
from tepui.targets.amd.select.addressing import (
    add_constant,
    base_pointer,
    emit_access,
    emit_two_address_access,
    in_sgpr,
    pair_of,
    resource_of,
)
from tepui.targets.amd.select.arguments import PUSH_DWORD, scalar_load
from tepui.targets.amd.select.context import Selector
from tepui.targets.amd.select.descriptors import load_words
from tepui.targets.amd.select.emitter import ZERO, tie
from tepui.targets.amd.select.hardware import ring_of
from tepui.targets.amd.select.integers import binary
from tepui.targets.amd.select.parts import define_dwords, dwords_of, pack
from tepui.targets.amd.timing import LDS_LATENCY, VMEM_LATENCY

# In the order of the ATOMIC field.
_ATOMICS: Final = "add_u min_i min_u max_i max_u and_b or_b xor_b swap_b cmpswap_b add_f min_f max_f".split()
_LDS_ATOMICS: Final = {"swap_b": "storexchg_b", "cmpswap_b": "cmpstore_b"}
BUFFERS: Final = spaces.SPACE_SSBO | spaces.SPACE_GLOBAL | spaces.SPACE_IMAGE  # these may alias
_ALL_WRITABLE: Final = BUFFERS | spaces.SPACE_SHARED


def _state(instr: Instr) -> int:
    return BUFFERS if instr.op.space & BUFFERS else instr.op.space


def _is_readonly(instr: Instr) -> bool:
    return instr.has(PURE) or (instr.op.space & BUFFERS != 0 and instr.get(memory.READONLY) != 0)


def _bypasses_caches(instr: Instr) -> bool:
    return not instr.has(PURE) and (instr.get(memory.COHERENT) | instr.get(memory.VOLATILE)) != 0


def finish_load(s: Selector, made: MachineInstr, instr: Instr) -> None:
    inst = inst_of(made)
    made.latency = LDS_LATENCY if inst.op.format == o.DS else VMEM_LATENCY
    if len(made.results) > 1 and not inst.flags & i.TFE:
        made.add_group(Group(True, 0, len(made.results)))
    if not _is_readonly(instr):
        made.reads |= _state(instr)
    if instr.op.space & BUFFERS and _bypasses_caches(instr):
        inst.flags |= (
            i.SCOPE_DEVICE if s.chip.has_scopes else i.GLC | i.DLC if s.chip.bypasses_each_cache else i.GLC
        )
        if not (_is_readonly(instr) and ring_of(s, instr)):
            made.writes |= _state(instr)  # keeps it in order with others of its kind
    if instr.id in s.without_helpers:
        _skip_helpers(s, made)


def finish_store(s: Selector, made: MachineInstr, instr: Instr) -> None:
    """For atomics too."""
    inst = inst_of(made)
    made.flags |= mir.KEEP
    made.writes |= _state(instr)
    if (
        s.chip.has_scopes
        and instr.op.space & BUFFERS
        and (inst.op.traits & o.ATOMIC or _bypasses_caches(instr))
    ):
        ring = ring_of(s, instr)
        inst.flags |= i.SCOPE_DEVICE | (i.SCOPE_ENGINE if ring is not None and ring.for_hardware else 0)
    if inst.op.traits & o.ATOMIC:
        inst.flags |= i.GLC if made.results and inst.op.format != o.DS else 0
    elif instr.op.space & BUFFERS and _bypasses_caches(instr) and s.chip.bypasses_each_cache:
        inst.flags |= i.GLC
    if instr.op.space & BUFFERS:
        _skip_helpers(s, made)


def _skip_helpers(s: Selector, made: MachineInstr) -> None:
    if s.masks.helpers_active:
        assert s.masks.live_lanes is not None
        inst_of(made).flags |= machine.EXACT_ONLY
        made.operands.append(s.masks.live_lanes)
        made.clobbers |= machine.SCC_STATE
        s.e.scc = None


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


def select_load(s: Selector, instr: Instr) -> None:
    size, offset = instr.comps * instr.bits // 8, instr.args[instr.op.offset_operand]
    count = (size + 3) // 4
    dword_aligned = instr.get(memory.ALIGN) >= 2
    if instr.op is memory.LOAD_PUSH and offset.is_floating() and (dword_aligned or size <= 2):
        first = offset.imm + instr.get(memory.BASE)
        dwords = [s.argument(PUSH_DWORD + str((first & ~3) + 4 * n)) for n in range(count)]
        dwords[0] = binary(s, alu.USHR, dwords[0], constant(8 * (first & 3))) if first & 3 else dwords[0]
    elif s.v.uniform(instr) and _is_readonly(instr) and dword_aligned and not _bypasses_caches(instr):
        dwords = _load_scalars(s, instr, count)
    else:
        dwords = _load_vectors(s, instr, size)
    define_dwords(s, instr, dwords)


def _load_scalars(s: Selector, instr: Instr, count: int) -> list[Value]:
    dwords = [s.e.new(SCALAR) for _ in range(count)]
    start = s.arrays.base_of(instr)
    if instr.op.space == spaces.SPACE_GLOBAL:
        low, high = [
            s.e.read_first(half) if half.bank == VECTOR else half for half in dwords_of(s, instr.args[0])
        ]
        base, offset = pair_of(s, low, high), ZERO
    else:
        base = (
            resource_of(s, instr)
            if instr.op.space & (spaces.SPACE_UBO | spaces.SPACE_SSBO)
            else base_pointer(s, instr)
        )
        offset = s.v.scalar(instr.args[instr.op.offset_operand])
    if offset.bank == CONSTANT:
        offset, start = ZERO, (start + offset.number) & 0xFFFFFFFF
    # The hardware adds these two without wrapping, and ignores the low two bits of each.
    may_wrap = offset is not ZERO and instr.op.space & spaces.SPACE_SSBO != 0
    if start >= 1 << 19 or start & 3 or may_wrap:
        offset, start = add_constant(s, offset, start), 0
    if instr.op is memory.LOAD_PUSH:
        offset = binary(s, alu.IADD, s.argument("push_constants"), offset)
    offset = UNDEF if offset is ZERO else in_sgpr(s, offset)
    at = 0
    while at < count:
        # Only a descriptor's range check makes it safe to fetch more than is wanted.
        take = min(count - at, 16) if base.size == 4 else min(1 << (count - at).bit_length() - 1, 16)
        scalar_load(s, dwords[at : at + take], base, offset, start + 4 * at)
        at += take
    return dwords


def _load_vectors(s: Selector, instr: Instr, size: int) -> list[Value]:
    resource = resource_of(s, instr)
    dwords: list[Value] = []
    start = 0
    while start < size:
        take = _piece(instr, start, size)
        results = [s.e.new(VECTOR) for _ in range((take + 3) // 4)]
        if _pairs_up(instr, start, take):
            made = emit_two_address_access(s, instr, "load", start, results, [])
        else:
            made = emit_access(
                s, instr, f"load_{'b' if take > 2 else 'u'}{8 * take}", start, list(results), [], resource
            )
        finish_load(s, made, instr)
        if start % 4:
            dwords[-1] = s.e.valu(opcode("v_lshl_or_b32"), results[0], constant(8 * (start % 4)), dwords[-1])
        else:
            results[0].number = machine.ZERO_EXTENDED if size <= 2 and instr.comps == 1 else 0
            dwords.extend(results)
        start += take
    return dwords


def select_store(s: Selector, instr: Instr) -> None:
    components = instr.args[instr.op.data_operand :]
    size, resource = len(components) * components[0].bits // 8, resource_of(s, instr)
    if (
        len(components) == 1
        and s.v.offsets[components[0].id] == 2
        and s.v.holders[components[0].id].bank == VECTOR
    ):
        name = (
            f"store_b{8 * size}_d16_hi"
            if instr.op.space == spaces.SPACE_SHARED
            else f"store_d16_hi_b{8 * size}"
        )
        finish_store(s, emit_access(s, instr, name, 0, [], [s.v.holders[components[0].id]], resource), instr)
        return
    dwords = pack(s, components)
    start = 0
    while start < size:
        take = _piece(instr, start, size)
        data = dwords[start // 4 : (start + take + 3) // 4]
        if start % 4:
            data = [binary(s, alu.USHR, data[0], constant(8 * (start % 4)))]
        if _pairs_up(instr, start, take):
            made = emit_two_address_access(s, instr, "store", start, [], data)
        else:
            made = emit_access(s, instr, f"store_b{8 * take}", start, [], data, resource)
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
    results = [s.e.new(VECTOR) for _ in range(width if returns else 0)]
    shared = instr.op.space == spaces.SPACE_SHARED
    if shared:
        verb, _, kind = _LDS_ATOMICS.get(name, name).partition("_")
        name = f"{verb}{'_rtn' if returns else ''}_{kind}{instr.bits}"
    else:
        name = f"atomic_{name}{instr.bits}"
    made = emit_access(s, instr, name, 0, list(results), data, resource_of(s, instr))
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
    size = s.e.new(SCALAR)
    load_words(s, instr, [size], 8)
    s.v.alias(instr, size)


def select_barrier(s: Selector, instr: Instr) -> None:
    """One wave's accesses stay in order, and those of several need a wait.

    Coherent accesses pass the caches by. So that a workgroup also sees its own plain stores, as HLSL
    expects, one that is spread over two compute units drops what each unit's first cache holds.
    """
    alone = s.shader.interface.invocations() <= s.chip.wave
    scope, ordered = instr.get(memory.MEMORY_SCOPE), instr.get(memory.SPACES)
    fence = Inst(opcode("s_waitcnt"), imm=f.waitcnt(s.chip))
    fence.flags = machine.FENCE
    if scope == memory.SCOPE_DEVICE or (scope == memory.SCOPE_WORKGROUP and not alone):
        fence.control = ordered & ~spaces.SPACE_SHARED if alone else ordered
    if fence.control & spaces.SPACE_SHARED and s.launch.stage == COMPUTE and not s.launch.wgp_mode:
        fence.control |= machine.SENT_SUFFICES  # on one compute unit, LDS keeps all waves' accesses in order
    made = s.e.emit(fence, [], [])
    made.flags = mir.KEEP
    made.writes = (BUFFERS if ordered & BUFFERS else 0) | ordered | spaces.SPACE_SHARED
    if instr.get(memory.EXECUTION_SCOPE) >= memory.SCOPE_WORKGROUP and not alone:
        if s.chip.has_split_barrier:
            _in_order(s, Inst(opcode("s_barrier_wait"), imm=f.WORKGROUP_BARRIER))
        else:
            _in_order(s, Inst(opcode("s_barrier")))
        if s.launch.wgp_mode:  # it has no LDS, so the barrier is for buffers and images
            drop = Inst(opcode("global_inv" if s.chip.has_scopes else "buffer_gl0_inv"))
            drop.flags = i.SCOPE_ENGINE if s.chip.has_scopes else 0
            _in_order(s, drop)


def _in_order(s: Selector, inst: Inst) -> None:
    made = s.e.emit(inst, [], [])
    made.flags, made.writes = mir.KEEP, _ALL_WRITABLE
