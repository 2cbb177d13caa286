"""Values that are parts of registers, or take several: components, halves and changes of size."""

from __future__ import annotations

from tepui.backend.mir import CONSTANT, UNDEF, VECTOR, Value, constant
from tepui.ir.nodes import Instr
from tepui.ir.ops import alu, core
from tepui.targets.amd.isa.table import opcode
from tepui.targets.amd.machine import ZERO_EXTENDED
from tepui.targets.amd.select.context import Selector
from tepui.targets.amd.select.floats import mix_into_high_half, narrowed_multiply_add
from tepui.targets.amd.select.integers import binary, scalar_field


def dwords_of(s: Selector, value: Instr) -> list[Value]:
    if value.bits == 64 and value.is_floating():
        return [constant(value.imm & 0xFFFFFFFF), constant(value.imm >> 32)]
    return s.v.dwords.get(value.id) or [s.v.value(value)]


def define_dwords(s: Selector, instr: Instr, dwords: list[Value]) -> None:
    if len(dwords) > 1:
        s.v.dwords[instr.id] = dwords
    s.v.alias(instr, dwords[0])


def _define_part(s: Selector, instr: Instr, holder: Value, offset: int) -> None:
    if holder.bank == CONSTANT:
        s.v.alias(instr, constant(holder.number >> 8 * offset & (1 << instr.bits) - 1))
        return
    shifted = binary(s, alu.USHR, holder, constant(8 * offset)) if offset else holder
    s.v.values[instr.id], s.v.holders[instr.id], s.v.offsets[instr.id] = shifted, holder, offset


def select_extract(s: Selector, instr: Instr) -> None:
    dwords, byte = dwords_of(s, instr.args[0]), instr.imm * instr.bits // 8
    if instr.bits >= 32:
        define_dwords(s, instr, dwords[byte // 4 : byte // 4 + instr.bits // 32])
    else:
        _define_part(s, instr, dwords[byte // 4], byte % 4)


def select_high_half(s: Selector, instr: Instr) -> None:
    if instr.op is alu.HIGH_32:
        define_dwords(s, instr, dwords_of(s, instr.args[0])[1:])
    else:
        _define_part(s, instr, s.v.value(instr.args[0]), 2)


def select_resize(s: Selector, instr: Instr) -> None:
    source = instr.args[0]
    if instr.bits <= source.bits:
        shift = source.args[1].imm if source.op is alu.USHR and source.args[1].is_const() else 0
        if source.bits == 32 and shift and shift % instr.bits == 0 and shift < 32:
            _define_part(s, instr, s.v.value(source.args[0]), shift // 8)
        elif s.v.offsets[source.id]:
            _define_part(s, instr, s.v.holders[source.id], s.v.offsets[source.id])
        else:
            _define_part(s, instr, s.v.value(source), 0)
    else:
        s.v.define(instr, _extended(s, source, instr.op is alu.I2I))


def _extended(s: Selector, source: Instr, signed: bool) -> Value:
    holder, shift, bits = s.v.holders[source.id], 8 * s.v.offsets[source.id], source.bits
    if holder.bank < 0:
        holder = s.v.value(source)
    elif not signed and holder.number == ZERO_EXTENDED and source.op.space:
        return holder
    if shift + bits == 32:
        return binary(s, alu.ISHR if signed else alu.USHR, holder, constant(shift))
    if shift == 0 and not signed:
        return binary(s, alu.IAND, holder, constant((1 << bits) - 1))
    if holder.bank != VECTOR:
        return scalar_field(s, holder, shift, bits, signed)
    return s.e.valu(opcode("v_bfe_i32" if signed else "v_bfe_u32"), holder, constant(shift), constant(bits))


def select_pack(s: Selector, instr: Instr) -> None:
    dwords = pack(s, instr.args)
    define_dwords(s, instr, dwords)
    if instr.op is core.VEC and instr.bits == 16 and instr.comps == 2 and _are_fresh_floats(s, instr):
        # Later users find them here. So they die in the pack, and `half_registers/` can make them in place.
        _define_part(s, instr.args[0], dwords[0], 0)
        _define_part(s, instr.args[1], dwords[0], 2)


def _are_fresh_floats(s: Selector, pair: Instr) -> bool:
    """Two that are not yet packed. They must be of this block, so that every later user follows the pack."""
    for part in pair.args:
        made = s.v.producers[part.id]
        if part.op.result_type != "f" or part.block is not pair.block or not s.v.in_vgpr(part):
            return False
        if made is None or made.results[0] is not s.v.holders[part.id]:
            return False
    return pair.args[0] is not pair.args[1]


def pack(s: Selector, components: list[Instr]) -> list[Value]:
    """The components laid end to end, as they would be in memory."""
    bits = components[0].bits
    if bits >= 32:
        return [dword for part in components for dword in ([UNDEF] if _is_gap(part) else dwords_of(s, part))]
    step = 32 // bits
    return [_pack_dword(s, components[at : at + step]) for at in range(0, len(components), step)]


def _is_gap(component: Instr) -> bool:
    return component.op is core.UNDEF and component.bits == 32


def _pack_dword(s: Selector, parts: list[Instr]) -> Value:
    size = parts[0].bits // 8
    if len(parts) == 1:
        return s.v.value(parts[0])
    if all([part.is_floating() for part in parts]):
        return constant(sum([part.imm << 8 * size * at for at, part in enumerate(parts)]))
    holder = s.v.holders[parts[0].id]
    if holder.bank >= 0 and all(
        [s.v.holders[p.id] is holder and s.v.offsets[p.id] == size * at for at, p in enumerate(parts)]
    ):
        return holder
    if size == 1:
        low = _permute(s, parts[0], parts[1], 1)
        if len(parts) == 2:
            return low
        high = s.v.value(parts[2]) if len(parts) == 3 else _permute(s, parts[2], parts[3], 1)
        return s.e.valu(opcode("v_perm_b32"), high, low, constant(0x05040100))
    first, second = parts
    wide = narrowed_multiply_add(s, second)
    if wide is not None and second.uses == 1 and first.uses == 1 and not s.v.offsets[first.id]:
        return mix_into_high_half(s, wide, s.v.value(first))
    if not s.v.in_vgpr(first) and not s.v.in_vgpr(second):
        return s.e.salu(opcode("s_pack_ll_b32_b16"), s.v.value(first), s.v.value(second))
    return _permute(s, first, second, 2)


def _permute(s: Selector, low: Instr, high: Instr, size: int) -> Value:
    """Two parts of `size` bytes, side by side at the bottom of a register."""
    selector = 0
    for byte in range(size):
        selector |= (s.v.offsets[low.id] + byte) << 8 * byte
        selector |= (4 + s.v.offsets[high.id] + byte) << 8 * (size + byte)  # 4 to 7 name the first source's
    return s.e.valu(opcode("v_perm_b32"), _holder(s, high), _holder(s, low), constant(selector))


def _holder(s: Selector, part: Instr) -> Value:
    return s.v.holders[part.id] if s.v.offsets[part.id] else s.v.value(part)
