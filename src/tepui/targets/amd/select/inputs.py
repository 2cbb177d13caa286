"""System values, vertex attributes and interpolated varyings."""

from __future__ import annotations

from typing import Final

from tepui.backend import mir
from tepui.backend.mir import UNDEF, VECTOR, Group, Value, constant
from tepui.ir.interface import BARYCENTRICS, VERTEX
from tepui.ir.nodes import Instr
from tepui.ir.ops import alu, core, stage
from tepui.ir.ops.op import Op
from tepui.targets.amd import machine
from tepui.targets.amd.abi import VERTEX_ATTRIBUTE_BYTES
from tepui.targets.amd.formats import fetches
from tepui.targets.amd.isa import fields as f
from tepui.targets.amd.isa import inst as i
from tepui.targets.amd.isa.inst import Inst
from tepui.targets.amd.isa.operands import TTMP
from tepui.targets.amd.isa.table import opcode
from tepui.targets.amd.select import extras
from tepui.targets.amd.select.arguments import load_through
from tepui.targets.amd.select.context import Selector
from tepui.targets.amd.select.emitter import ZERO, tie
from tepui.targets.amd.select.integers import binary, scalar_field
from tepui.targets.amd.select.lanes import difference, lane_id
from tepui.targets.amd.select.parts import define_dwords
from tepui.targets.amd.timing import LDS_LATENCY, VMEM_LATENCY

_SCALAR_ARGUMENTS: Final = {
    stage.WORKGROUP_ID.id: "workgroup_id.{}",
    stage.NUM_WORKGROUPS.id: "num_workgroups.{}",
    stage.BASE_VERTEX.id: "base_vertex",
    stage.BASE_INSTANCE.id: "base_instance",
    stage.DRAW_INDEX.id: "draw_id",
}
SYSTEM_VALUES: Final[list[Op]] = [
    stage.WORKGROUP_ID, stage.NUM_WORKGROUPS, stage.BASE_VERTEX, stage.BASE_INSTANCE, stage.DRAW_INDEX,
    stage.LOCAL_ID, stage.LANE_ID, stage.SUBGROUP_ID, stage.VERTEX_INDEX, stage.INSTANCE_INDEX,
    stage.VIEW_INDEX, stage.FRAG_COORD, stage.FRONT_FACING, stage.SAMPLE_ID, stage.SAMPLE_POSITION,
    stage.SAMPLE_MASK_IN, stage.FRAGMENT_RATE,
]  # fmt: skip
_VERTEX_INDEX: Final = "vertex index"
_VERTEX_BUFFER: Final = "vertex buffer"
_SAMPLINGS: Final = ["center", "centroid", "sample"]


def select_system_value(s: Selector, instr: Instr) -> None:
    if s.chip.has_ids_in_ttmps and (instr.op is stage.WORKGROUP_ID or instr.op is stage.SUBGROUP_ID):
        s.v.define(
            instr, _id_in_ttmp(s, "tg_size" if instr.op is stage.SUBGROUP_ID else f"workgroup_id.{instr.imm}")
        )
    elif instr.op.id in _SCALAR_ARGUMENTS:
        s.v.define(instr, s.argument(_SCALAR_ARGUMENTS[instr.op.id].format(instr.imm)))
    else:
        s.v.define(instr, _system_value(s, instr.op, instr.imm))


def _id_in_ttmp(s: Selector, name: str) -> Value:
    """`abi` says where each lies."""
    if name == "tg_size":  # the wave's number is always there
        return scalar_field(s, mir.physical(TTMP + 8), 25, 5, False)
    if name not in s.system_values:
        s.system_values.append(name)
    if name == "workgroup_id.0":
        return s.e.salu(opcode("s_mov_b32"), mir.physical(TTMP + 9))
    if name == "workgroup_id.1":
        return s.e.salu(opcode("s_and_b32"), mir.physical(TTMP + 7), constant(0xFFFF))
    return s.e.salu(opcode("s_lshr_b32"), mir.physical(TTMP + 7), constant(16))


def _field(s: Selector, name: str, offset: int, width: int) -> Value:
    return s.e.valu(opcode("v_bfe_u32"), s.argument(name, VECTOR), constant(offset), constant(width))


def _given_id(s: Selector, axis: int) -> Value:
    if not s.chip.has_packed_local_id:
        return s.argument(f"local_id.{axis}", VECTOR)
    if axis == 0 and s.shader.interface.invocations() == s.shader.interface.workgroup_size[0]:
        return s.argument("local_id_packed", VECTOR)
    return _field(s, "local_id_packed", 10 * axis, 10)


def _system_value(s: Selector, op: Op, axis: int) -> Value:
    if op is stage.LOCAL_ID:
        if s.shader.interface.derivative_group == "quads" and not s.launch.ids_in_quads and axis < 2:
            return extras.id_in_quads(s, _given_id(s, 0), _given_id(s, 1), axis)
        return _given_id(s, axis)
    if op is stage.FRAGMENT_RATE:
        return extras.fragment_rate(s)
    if op is stage.LANE_ID:
        return lane_id(s, ZERO)
    if op is stage.SUBGROUP_ID:
        return scalar_field(s, s.argument("tg_size"), 20, 5, False)
    if op is stage.VERTEX_INDEX:
        return _vertex_index(s)
    if op is stage.INSTANCE_INDEX:
        return binary(s, alu.IADD, s.argument("instance_id", VECTOR), s.argument("base_instance"))
    if op is stage.FRAG_COORD:
        position = s.argument("pos_" + "xyzw"[axis], VECTOR)
        return s.e.valu(opcode("v_rcp_f32"), position) if axis == 3 else position
    if op is stage.SAMPLE_POSITION:
        return s.e.valu(opcode("v_fract_f32"), s.argument("pos_" + "xy"[axis], VECTOR))
    if op is stage.FRONT_FACING:
        return s.e.valu(opcode("v_cmp_lt_f32"), ZERO, s.argument("front_face", VECTOR))
    if op is stage.SAMPLE_ID:
        return _field(s, "ancillary", 8, 4)
    return s.argument("sample_coverage", VECTOR) if op is stage.SAMPLE_MASK_IN else ZERO  # there is one view


def _vertex_index(s: Selector) -> Value:
    known = s.known.named.recall(_VERTEX_INDEX)
    return known or s.known.named.remember(
        _VERTEX_INDEX, binary(s, alu.IADD, s.argument("vertex_id", VECTOR), s.argument("base_vertex"))
    )


def select_input(s: Selector, instr: Instr) -> None:
    count = instr.comps * instr.bits // 32
    first = 4 * instr.get(stage.LOCATION) + instr.get(core.COMPONENT)
    if s.launch.stage == VERTEX:
        define_dwords(s, instr, _fetch_attribute(s, first, count))
        return
    weights = [] if instr.get(stage.INTERPOLATION) == stage.FLAT else _barycentrics(s, instr)
    if instr.get(stage.LOCATION) in BARYCENTRICS:
        define_dwords(s, instr, extras.vertex_weights(s, weights[0], weights[1])[first % 4 :][:count])
        return
    corner = instr.get(stage.CORNER)
    channels = [4 * s.launch.attributes.index((first + n) >> 2) + (first + n) % 4 for n in range(count)]
    interpolate = _interpolate_from_quad if s.chip.has_parameter_loads else _interpolate_from_lds
    define_dwords(s, instr, [interpolate(s, channel, weights, corner) for channel in channels])


def vertex_buffer(s: Selector) -> Value:
    buffer = s.known.named.recall(_VERTEX_BUFFER)
    if buffer is None:
        buffer = s.known.named.remember(_VERTEX_BUFFER, s.e.new(mir.SCALAR, 4))
        load_through(s, [buffer], s.argument("vertex_buffers"), 0)
    return buffer


def _fetch_attribute(s: Selector, first: int, count: int) -> list[Value]:
    buffer = vertex_buffer(s)
    attribute = s.launch.state.attribute_at(first // 4)
    if attribute is not None and attribute.bits[0] < 32:
        places = [attribute.order.index(channel) for channel in range(first % 4, first % 4 + count)]
        stored = [s.e.new(VECTOR) for _ in range(max(places) + 1)]
        for fetch in fetches(attribute, len(stored), s.chip.gen):
            inst = Inst(opcode("tbuffer_load_format_" + "xyzw"[: fetch.channels]))
            inst.imm, inst.control = first // 4 * VERTEX_ATTRIBUTE_BYTES + fetch.byte, fetch.format
            _load_attribute(s, inst, stored[fetch.first : fetch.first + fetch.channels], buffer)
        return [stored[place] for place in places]
    dwords = [s.e.new(VECTOR) for _ in range(count)]
    for start in range(0, count, 4):
        results = dwords[start : start + 4]
        inst = Inst(
            opcode(f"buffer_load_b{32 * len(results)}"), imm=(first + start) * VERTEX_ATTRIBUTE_BYTES // 4
        )
        _load_attribute(s, inst, results, buffer)
    return dwords


def _load_attribute(s: Selector, inst: Inst, results: list[Value], buffer: Value) -> None:
    inst.flags = i.IDXEN
    made = s.e.emit(inst, results, [_vertex_index(s), UNDEF, buffer, ZERO])
    made.latency = VMEM_LATENCY
    made.add_group(Group(True, 0, len(results)))


def point_at_attributes(s: Selector) -> None:
    s.e.set_m0(s.argument("prim_mask"))


def _barycentrics(s: Selector, instr: Instr) -> list[Value]:
    """A `load_input_at_sample` is left only if there is one sample, which lies at the centre."""
    kind = "persp" if instr.get(stage.INTERPOLATION) == stage.SMOOTH else "linear"
    sampling = instr.get(stage.SAMPLING) if instr.op is stage.LOAD_INPUT else stage.AT_CENTER
    weights = [s.argument(f"{kind}_{_SAMPLINGS[sampling]}.{n}", VECTOR) for n in range(2)]
    if instr.op is stage.LOAD_INPUT_AT_OFFSET:
        for n, centre in enumerate(weights):
            for axis, offset in enumerate(instr.args):
                slope = difference(s, centre, 32, 1 + axis, False)
                weights[n] = s.e.valu(opcode("v_fma_f32"), slope, s.v.value(offset), weights[n])
    return weights


def _interpolate_from_lds(s: Selector, channel: int, weights: list[Value], corner: int) -> Value:
    value, term = s.e.new(VECTOR), 0 if weights else (f.INTERP_P0 + corner) % 3
    inst = Inst(opcode("v_interp_p1_f32" if weights else "v_interp_mov_f32"), imm=term)
    inst.control = channel
    s.e.emit(inst, [value], weights[:1])
    if not weights:
        return value
    inst, result = Inst(opcode("v_interp_p2_f32")), s.e.new(VECTOR)
    inst.control = channel
    tie(s.e.emit(inst, [result], [weights[1], value]), Group(True, 0, 1), Group(False, 1, 1))
    return result


def _interpolate_from_quad(s: Selector, channel: int, weights: list[Value], corner: int) -> Value:
    """The load writes whole quads, so under divergent control it needs a register of its own."""
    shared = s.masks.divergent_depth > 0
    terms = s.e.whole_wave(0) if shared else s.e.new(VECTOR)
    inst = Inst(opcode("lds_param_load"))
    inst.control = channel
    first = len(s.e.block.instrs)
    s.e.emit(inst, [terms], []).latency = 0 if shared else LDS_LATENCY
    result = s.e.new(VECTOR)
    if weights:
        partial = s.e.new(VECTOR)
        s.e.emit(Inst(opcode("v_interp_p10_f32"), imm=f.MAX_EXP), [partial], [terms, weights[0], terms])
        s.e.emit(Inst(opcode("v_interp_p2_f32_inreg"), imm=f.MAX_EXP), [result], [terms, weights[1], partial])
    else:
        inst = Inst(opcode("v_mov_b32"))
        inst.flags = i.DPP16 | i.FETCH_INACTIVE | i.BOUND_CTRL
        inst.control = f.dpp16(f.quad_perm(corner, corner, corner, corner))
        s.e.emit(inst, [result], [terms])
    for made in s.e.block.instrs[first:] if shared else []:
        made.writes |= machine.WHOLE_WAVE_STATE
    return result
