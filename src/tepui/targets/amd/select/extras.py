"""What few shaders use: barycentrics, shading rates, the clocks, and local ids that lie in quads."""

from __future__ import annotations

from typing import Final

from tepui.backend.mir import SCALAR, VECTOR, Value, constant
from tepui.ir.nodes import Instr
from tepui.ir.ops import alu, stage
from tepui.targets.amd.abi import PRIMITIVE_KIND_AT
from tepui.targets.amd.isa import fields as f
from tepui.targets.amd.isa.inst import Inst
from tepui.targets.amd.isa.table import opcode
from tepui.targets.amd.select.booleans import logic
from tepui.targets.amd.select.context import Selector
from tepui.targets.amd.select.emitter import FLOAT_ONE, ZERO
from tepui.targets.amd.select.integers import binary, scalar_field
from tepui.targets.amd.select.lanes import lane_id
from tepui.targets.amd.select.parts import define_dwords

_LINE: Final = 1
_TRIANGLE: Final = 2
_RECIPROCAL_BITS: Final = 17  # enough to divide numbers below 256 by those up to 512


def _choose(s: Selector, mask: Value, chosen: Value, other: Value) -> Value:
    return s.e.valu(opcode("v_cndmask_b32"), other, chosen, mask)


def _is_kind(s: Selector, kind: Value, wanted: int) -> Value:
    s.e.salu(opcode("s_cmp_eq_u32"), kind, constant(wanted))
    return logic(s, "s_cselect", s.masks.all_lanes, s.masks.no_lanes)


def vertex_weights(s: Selector, i: Value, j: Value) -> list[Value]:
    """From the hardware's two weights, those of the three vertices in the API's order.

    The hardware may have turned a triangle, and says for each quad where its first vertex went. Along a line
    the two weights sum to the second vertex's, and a point's mean nothing.
    """
    kind = scalar_field(s, s.argument("ps_state"), PRIMITIVE_KIND_AT, 2, False)
    along = _choose(s, _is_kind(s, kind, _LINE), s.e.valu(opcode("v_add_f32"), i, j), ZERO)
    is_triangle = _is_kind(s, kind, _TRIANGLE)
    turns = s.e.salu(opcode("s_cselect_b32"), s.argument("provoking_vertices"), ZERO)
    i, j = _choose(s, is_triangle, i, along), _choose(s, is_triangle, j, ZERO)
    weights = [s.e.valu(opcode("v_sub_f32"), s.e.valu(opcode("v_sub_f32"), FLOAT_ONE, i), j), i, j]
    place = binary(s, alu.ISHL, binary(s, alu.USHR, lane_id(s, ZERO), constant(2)), constant(1))
    first = s.e.valu(opcode("v_bfe_u32"), turns, place, constant(2))
    once, twice = [s.e.valu(opcode("v_cmp_eq_u32"), constant(steps), first) for steps in (1, 2)]
    return [
        _choose(s, twice, weights[(n + 2) % 3], _choose(s, once, weights[(n + 1) % 3], weights[n]))
        for n in range(3)
    ]


def fragment_rate(s: Selector) -> Value:
    """`ancillary` has log2 of the width in bits 2-3, and of the height in bits 4-5. Neither is above 1."""
    word = s.argument("ancillary", VECTOR)
    height = s.e.valu(opcode("v_bfe_u32"), word, constant(4), constant(1))
    return s.e.valu(opcode("v_and_or_b32"), word, constant(4), height)


def rate_to_export(s: Selector, rate: Value) -> Value:
    """In bits 2-5, with each side cut to the two pixels that the hardware has."""
    wide, tall = [
        binary(s, alu.UMIN, binary(s, alu.IAND, rate, constant(3 << shift)), constant(1 << shift))
        for shift in (2, 0)
    ]
    if s.chip.has_rate_width_above:
        return binary(s, alu.ISHL, binary(s, alu.IOR, wide, tall), constant(2))
    return binary(s, alu.IOR, binary(s, alu.ISHL, tall, constant(4)), wide)


def id_in_quads(s: Selector, x: Value, y: Value, axis: int) -> Value:
    """A local id's x or y where each four lanes must form a square, from those that the lane was given."""
    width = s.shader.interface.workgroup_size[0]
    place = s.known.named.recall("place") or s.known.named.remember(
        "place", s.e.valu(opcode("v_mad_u32_u24"), y, constant(width), x)
    )
    quad = binary(s, alu.USHR, place, constant(2))
    across = width // 2
    if across & across - 1:
        scaled = s.e.valu(opcode("v_mul_u32_u24"), constant(-(-(1 << _RECIPROCAL_BITS) // across)), quad)
        row = binary(s, alu.USHR, scaled, constant(_RECIPROCAL_BITS))
        own = row if axis else s.e.valu(opcode("v_mad_i32_i24"), row, constant(-across & 0xFFFFFFFF), quad)
    elif axis:
        own = binary(s, alu.USHR, quad, constant(across.bit_length() - 1))
    else:
        own = binary(s, alu.IAND, quad, constant(across - 1))
    within = s.e.valu(opcode("v_bfe_u32"), place, constant(axis), constant(1))
    return s.e.valu(opcode("v_lshl_or_b32"), own, constant(1), within)


def _hardware_register(s: Selector, field: int) -> Value:
    value = s.e.new(SCALAR)
    s.e.pinned(Inst(opcode("s_getreg_b32"), imm=field), [value], [])
    return value


def select_clock(s: Selector, instr: Instr) -> None:
    """Nothing is scheduled across a read, as it is there to time what lies around it."""
    if instr.get(stage.OF_DEVICE):
        time = s.e.new(SCALAR, 2)
        if s.chip.has_message_returns:
            s.e.pinned(Inst(opcode("s_sendmsg_rtn_b64")), [time], [constant(f.MSG_GET_REAL_TIME)])
        else:
            s.e.pinned(Inst(opcode("s_memrealtime")), [time], [])
        words = s.e.split(time)
    elif s.chip.has_long_cycle_counter:  # if the low word wraps between the reads, 0 lies between them
        before, low, high = [
            _hardware_register(s, f.hwreg(number))
            for number in (f.HWREG_CYCLES_HI, f.HWREG_CYCLES, f.HWREG_CYCLES_HI)
        ]
        s.e.salu(opcode("s_cmp_eq_u32"), before, high)
        words = [s.e.salu(opcode("s_cselect_b32"), low, ZERO), high]
    else:
        words = [_hardware_register(s, f.SHORT_CYCLE_COUNTER), ZERO]
    define_dwords(s, instr, words)
