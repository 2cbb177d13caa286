"""Operations across lanes: votes, shuffles, reductions, scans and derivatives."""

from __future__ import annotations

from typing import Final

from tepui.backend import mir
from tepui.backend.mir import CONSTANT, SCALAR, VECTOR, Value, constant
from tepui.ir.floats import encode
from tepui.ir.nodes import Instr
from tepui.ir.ops import alu, stage, subgroup
from tepui.targets.amd import machine
from tepui.targets.amd.isa import fields as f
from tepui.targets.amd.isa import inst as i
from tepui.targets.amd.isa import opcode as o
from tepui.targets.amd.isa.inst import Inst
from tepui.targets.amd.isa.opcode import Opcode
from tepui.targets.amd.isa.table import opcode
from tepui.targets.amd.select import booleans
from tepui.targets.amd.select.context import Selector
from tepui.targets.amd.select.emitter import ZERO
from tepui.targets.amd.select.integers import binary, count_below
from tepui.targets.amd.select.parts import define_dwords
from tepui.targets.amd.timing import LDS_LATENCY

_MOV: Final = opcode("v_mov_b32")
_READ_LANE: Final = opcode("v_readlane_b32")
_OTHER_ROW: Final = opcode("v_permlanex16_b32")
_GATHER: Final = opcode("ds_bpermute_b32")
_ALL_ONES: Final = 0xFFFFFFFF
# In the order of the REDUCTION field: the opcode at 32 and at 16 bits.
_COMBINERS: Final = [
    ("add_nc_u32", "add_nc_u32"), ("mul_lo_u32", "mul_u32_u24"), ("min_i32", "min_i16"),
    ("min_u32", "min_u16"), ("max_i32", "max_i16"), ("max_u32", "max_u16"), ("and_b32", "and_b32"),
    ("or_b32", "or_b32"), ("xor_b32", "xor_b32"), ("add_f32", "add_f16"), ("mul_f32", "mul_f16"),
    ("min_f32", "min_f16"), ("max_f32", "max_f16"),
]  # fmt: skip


def identity(instr: Instr) -> Value:
    bits, kind = instr.bits, instr.get(subgroup.REDUCTION)
    sign, ones = 1 << (bits - 1), (1 << bits) - 1
    floats = [sign] + [encode(value, bits) for value in (1.0, float("inf"), float("-inf"))]
    return constant([0, 1, sign - 1, ones, sign, 0, ones, 0, 0, *floats][kind])


def dpp(op: Opcode, pattern: int, row_mask: int = 15) -> Inst:
    inst = Inst(op)
    inst.flags, inst.control = i.DPP16 | i.FETCH_INACTIVE, f.dpp16(pattern, row_mask)
    return inst


def _permuted(s: Selector, value: Value, pattern: int) -> Value:
    inst = dpp(_MOV, pattern)
    inst.flags |= i.BOUND_CTRL
    return s.e.vector(inst, [s.e.vgpr(value)])


def _from_other_row(s: Selector, value: Value, flip: int) -> Value:
    """From lane ^ 16 ^ flip, or with a negative `flip`, from any lane of that row."""
    lanes = 0 if flip < 0 else sum([(lane ^ flip) << 4 * lane for lane in range(16)])
    inst = Inst(_OTHER_ROW)
    inst.flags = i.FETCH_INACTIVE | i.BOUND_CTRL
    result = s.e.new(VECTOR)
    s.e.emit(
        inst,
        [result],
        [s.e.vgpr(value), s.e.sgpr(constant(lanes & _ALL_ONES)), s.e.sgpr(constant(lanes >> 32))],
    )
    return result


def select_elect(s: Selector, instr: Instr) -> None:
    one = constant(1, s.masks.size)
    if s.masks.exec_copy is s.masks.all_lanes:
        result = s.e.copy(SCALAR, one)
    else:
        first = s.e.salu(opcode("s_ctz_i32_b32" if s.masks.size == 1 else "s_ctz_i32_b64"), s.masks.exec)
        result = s.e.salu(s.masks.op("s_lshl"), one, first)
    result.number = machine.LANE_MASK
    booleans.define_boolean(s, instr, result)


def select_vote(s: Selector, instr: Instr) -> None:
    negate = instr.op is subgroup.VOTE_ALL
    booleans.test_any(s, booleans.active_lanes(s, instr.args[0], negate))
    booleans.define_from_scc(s, instr, negate)


def select_ballot(s: Selector, instr: Instr) -> None:
    lanes = booleans.active_lanes(s, instr.args[0])
    lanes = s.e.copy(SCALAR, lanes) if lanes.bank == CONSTANT or lanes.mutable else lanes
    define_dwords(
        s, instr, ([lanes] if s.masks.size == 1 else s.e.split(lanes)) + [ZERO] * (4 - s.masks.size)
    )


def lane_id(s: Selector, start: Value) -> Value:
    return count_below(s, [constant(_ALL_ONES), constant(_ALL_ONES)], start)


def select_count_below(s: Selector, instr: Instr) -> None:
    s.v.define(instr, count_below(s, [s.v.value(word) for word in instr.args], ZERO))


def select_shuffle(s: Selector, instr: Instr) -> None:
    op, value = instr.op, s.v.value(instr.args[0])
    if value.bank != VECTOR:
        result = value
    elif op is subgroup.READ_FIRST or s.v.uniform(instr.args[0]):
        result = s.v.scalar(instr.args[0])
    elif op is subgroup.READ_LANE or (op is subgroup.SHUFFLE and s.v.uniform(instr.args[1])):
        result = s.e.valu(_READ_LANE, value, s.e.sgpr(s.v.scalar(instr.args[1])))
    else:
        result = _shuffled(s, instr, value, s.v.value(instr.args[1]))
    s.v.define(instr, result)


def _shuffled(s: Selector, instr: Instr, value: Value, lane: Value) -> Value:
    flips = instr.op is subgroup.SHUFFLE_XOR or instr.op is subgroup.QUAD_SWAP
    if lane.bank == CONSTANT and instr.op is subgroup.QUAD_BROADCAST:
        return _permuted(s, value, (lane.number & 3) * 0b01010101)
    if lane.bank == CONSTANT and flips and lane.number < 16:
        return _permuted(s, value, f.ROW_XMASK + lane.number)
    if lane.bank == CONSTANT and flips and lane.number < 32:
        return _from_other_row(s, value, lane.number & 15)
    if flips:
        lane = binary(s, alu.IXOR, lane_id(s, ZERO), lane)
    elif instr.op is subgroup.QUAD_BROADCAST:
        lane = s.e.valu(opcode("v_bfi_b32"), constant(3), lane, lane_id(s, ZERO))
    result, address = s.e.new(VECTOR), _address_of(s, lane)
    s.e.emit(Inst(_GATHER), [result], [address, value]).latency = LDS_LATENCY
    if s.chip.wave == 32 or s.chip.permutes_whole_wave or instr.op is subgroup.QUAD_BROADCAST:
        return result
    if not s.chip.has_permlane64:  # `lowering/shuffles.py` has kept it within its half
        return result
    apart = binary(s, alu.IXOR, lane_id(s, ZERO), lane)
    crosses = s.e.valu(opcode("v_cmp_lt_u32"), constant(31), apart)
    return s.e.valu(opcode("v_cndmask_b32"), result, _from_other_half(s, value, address), crosses)


def _address_of(s: Selector, lane: Value) -> Value:
    """Several values are often fetched from one lane."""
    is_kept = lane.bank == VECTOR and not lane.mutable
    address = s.known.lane_addresses.recall(lane.id) if is_kept else None
    if address is None:
        address = s.e.vgpr(binary(s, alu.ISHL, lane, constant(2)))
        if is_kept:
            s.known.lane_addresses.remember(lane.id, address)
    return address


def _from_other_half(s: Selector, value: Value, address: Value) -> Value:
    """ds_bpermute stays within a half of the wave. RDNA 3 can swap the halves first, in every lane."""
    swapped, wanted, saved = s.e.whole_wave(0), s.e.whole_wave(1), mir.physical(machine.SPARE_SGPRS, 2)
    whole_wave(s, Inst(_MOV), swapped, [value])
    whole_wave(s, Inst(_MOV), wanted, [address])
    whole_wave(s, Inst(s.masks.op("s_or_saveexec")), saved, [s.masks.all_lanes])
    whole_wave(s, Inst(opcode("v_permlane64_b32")), swapped, [swapped])
    whole_wave(s, Inst(_GATHER), swapped, [wanted, swapped])
    leave_whole_wave(s, saved)
    result = s.e.new(VECTOR)
    whole_wave(s, Inst(_MOV), result, [swapped])
    return result


def _combiner(instr: Instr) -> Opcode:
    return opcode("v_" + _COMBINERS[instr.get(subgroup.REDUCTION)][int(instr.bits == 16)])


def cluster_size(s: Selector, instr: Instr) -> int:
    return min(instr.get(subgroup.CLUSTER) or 64, s.chip.wave)


def select_reduce(s: Selector, instr: Instr) -> None:
    if s.masks.exec_copy is not s.masks.all_lanes:
        _reduce_some_lanes(s, instr)
        return
    op, value, distance = _combiner(instr), s.e.vgpr(s.v.value(instr.args[0])), 1
    while distance < min(cluster_size(s, instr), 16):
        if op.format == o.VOP2:
            inst = dpp(op, f.ROW_XMASK + distance)
            inst.flags |= i.BOUND_CTRL
            value = s.e.vector(inst, [value, value])
        else:
            value = s.e.valu(op, _permuted(s, value, f.ROW_XMASK + distance), value)
        distance *= 2
    if cluster_size(s, instr) >= 32:
        value = s.e.valu(op, _from_other_row(s, value, -1), value)
    if cluster_size(s, instr) == 64:
        value = s.e.valu(op, s.e.valu(_READ_LANE, value, constant(32)), s.e.valu(_READ_LANE, value, ZERO))
    s.v.alias(instr, value)


def whole_wave(s: Selector, inst: Inst, result: Value, operands: list[Value]) -> None:
    """A step of a sequence that works on the reserved VGPRs. Nothing is scheduled into it."""
    s.e.pinned(inst, [result], operands)


def _enter_whole_wave(s: Selector, instr: Instr) -> tuple[Value, Value, Value]:
    """Switch on every lane, the inactive ones holding the identity. Until `leave_whole_wave`, no
    allocated VGPR may be named: a reload or move of one would overwrite the lanes that were off.
    """
    total, spare, saved = (
        s.e.whole_wave(0),
        s.e.whole_wave(1),
        mir.physical(machine.SPARE_SGPRS, s.masks.size),
    )
    whole_wave(s, Inst(_MOV), total, [s.v.value(instr.args[0])])
    whole_wave(s, Inst(s.masks.op("s_or_saveexec")), saved, [s.masks.all_lanes])
    if s.masks.exec_copy is not s.masks.all_lanes:
        whole_wave(s, Inst(opcode("v_cndmask_b32")), total, [identity(instr), total, saved])
    return total, spare, saved


def leave_whole_wave(s: Selector, saved: Value) -> None:
    whole_wave(s, Inst(s.masks.op("s_mov")), s.masks.exec, [saved])


def _combine_in_row(s: Selector, instr: Instr, total: Value, spare: Value, pattern: int) -> None:
    """A lane whose partner is outside its row keeps its value."""
    op = _combiner(instr)
    if op.format == o.VOP2:
        whole_wave(s, dpp(op, pattern), total, [total, total])
    else:
        whole_wave(s, Inst(_MOV), spare, [identity(instr)])
        whole_wave(s, dpp(_MOV, pattern), spare, [total])
        whole_wave(s, Inst(op), total, [spare, total])


def fetch_other_rows_end(s: Selector, total: Value, spare: Value) -> None:
    inst = Inst(_OTHER_ROW)
    inst.flags = i.FETCH_INACTIVE | i.BOUND_CTRL
    whole_wave(s, inst, spare, [total, constant(_ALL_ONES), constant(_ALL_ONES)])


def _reduce_some_lanes(s: Selector, instr: Instr) -> None:
    op, cluster, distance = _combiner(instr), cluster_size(s, instr), 1
    total, spare, saved = _enter_whole_wave(s, instr)
    while distance < min(cluster, 16):
        _combine_in_row(s, instr, total, spare, f.ROW_XMASK + distance)
        distance *= 2
    if cluster >= 32:
        fetch_other_rows_end(s, total, spare)
        whole_wave(s, Inst(op), total, [spare, total])
    leave_whole_wave(s, saved)
    results = [s.e.new(SCALAR), s.e.new(SCALAR)] if cluster == 64 else [s.e.new(VECTOR)]
    for half, result in enumerate(results):
        if cluster == 64:
            whole_wave(s, Inst(_READ_LANE), result, [total, constant(32 * half)])
        else:
            whole_wave(s, Inst(_MOV), result, [total])
    s.v.alias(instr, s.e.valu(op, results[1], results[0]) if cluster == 64 else results[0])


def only_lanes(s: Selector, low: int, high: int) -> None:
    for half in range(s.masks.size):
        whole_wave(
            s,
            Inst(opcode("s_mov_b32")),
            mir.physical(s.masks.exec.number + half),
            [constant(high if half else low)],
        )


def move_up_a_lane(s: Selector, total: Value, moved: Value, first: Value, carried: Value) -> None:
    """DPP stays within a row, so the SGPR `carried` takes each row's last lane to the next."""
    whole_wave(s, Inst(_MOV), moved, [first])
    whole_wave(s, dpp(_MOV, f.ROW_SHR + 1), moved, [total])
    for row_start in range(16, s.chip.wave, 16):
        whole_wave(s, Inst(_READ_LANE), carried, [total, constant(row_start - 1)])
        whole_wave(s, Inst(opcode("v_writelane_b32")), moved, [carried, constant(row_start)])


def select_scan(s: Selector, instr: Instr) -> None:
    op = _combiner(instr)
    total, spare, saved = _enter_whole_wave(s, instr)
    carried = s.e.new(SCALAR)
    carried.mutable = True
    for distance in (1, 2, 4, 8):
        _combine_in_row(s, instr, total, spare, f.ROW_SHR + distance)
    fetch_other_rows_end(s, total, spare)
    only_lanes(s, 0xFFFF0000, 0xFFFF0000)
    whole_wave(s, Inst(op), total, [spare, total])
    if s.chip.wave == 64:
        only_lanes(s, 0, _ALL_ONES)
        whole_wave(s, Inst(_READ_LANE), carried, [total, constant(31)])
        whole_wave(s, Inst(op), total, [carried, total])
    if instr.op is subgroup.EXCLUSIVE_SCAN:
        only_lanes(s, _ALL_ONES, _ALL_ONES)
        move_up_a_lane(s, total, spare, identity(instr), carried)
        total = spare
    leave_whole_wave(s, saved)
    result = s.e.new(VECTOR)
    s.v.alias(instr, result)
    whole_wave(s, Inst(_MOV), result, [total])


def difference(s: Selector, value: Value, bits: int, step: int, fine: bool) -> Value:
    """Between lanes `step` apart in a quad: 1 is along x and 2 along y."""
    first = [lane & ~step if fine else 0 for lane in range(4)]
    value = s.e.vgpr(value)
    near = None if fine else s.e.quad_corners.get(value.id)
    if near is None:
        near = _permuted(s, value, f.quad_perm(first[0], first[1], first[2], first[3]))
        if not fine:
            s.e.quad_corners[value.id] = near
    inst = dpp(
        opcode(f"v_sub_f{bits}"), f.quad_perm(first[0], first[1], first[2], first[3]) + step * 0b01010101
    )
    inst.flags |= i.BOUND_CTRL
    return s.e.vector(inst, [value, near])


def select_derivative(s: Selector, instr: Instr) -> None:
    step = 1 if instr.op is stage.DDX or instr.op is stage.DDX_FINE else 2
    fine = instr.op is stage.DDX_FINE or instr.op is stage.DDY_FINE
    s.v.define(instr, difference(s, s.v.value(instr.args[0]), instr.bits, step, fine))
