"""Rewrites an instruction, once its registers are known, to the equivalent with the shortest encoding."""

from __future__ import annotations

from typing import Final

from tepui.targets.amd.isa import fields as f
from tepui.targets.amd.isa import inst as i
from tepui.targets.amd.isa import opcode as o
from tepui.targets.amd.isa.chip import Chip
from tepui.targets.amd.isa.inst import Inst
from tepui.targets.amd.isa.operands import LITERAL, NONE, VGPR, ZERO, constant_code
from tepui.targets.amd.isa.table import opcode

_S_MOV: Final = opcode("s_mov_b32")
_V_MOV: Final = opcode("v_mov_b32")
_S_BREV: Final = opcode("s_brev_b32")
_V_BFREV: Final = opcode("v_bfrev_b32")
_S_BFM: Final = opcode("s_bfm_b32")
# By opcode index: the forms that accumulate, that multiply by a literal, and that add one.
_FMA_FORMS: Final = {
    opcode("v_fma_f32").index: [opcode("v_fmac_f32"), opcode("v_fmamk_f32"), opcode("v_fmaak_f32")],
    opcode("v_fma_f16").index: [opcode("v_fmac_f16"), opcode("v_fmamk_f16"), opcode("v_fmaak_f16")],
    opcode("v_fma_dx9_zero_f32").index: [opcode("v_fmac_dx9_zero_f32")],
    opcode("v_pk_fma_f16").index: [opcode("v_pk_fmac_f16")],
    opcode("v_dot2_f32_f16").index: [opcode("v_dot2acc_f32_f16")],
    opcode("v_dot4_i32_i8").index: [opcode("v_dot4c_i32_i8")],
}


def _swap_low_bits(bits: int) -> int:
    return bits & ~3 | (bits & 1) << 1 | (bits >> 1) & 1


def swap_sources(inst: Inst) -> bool:
    """Exchanges `src0` and `src1` if some opcode then gives the same result."""
    swapped = inst.op.swapped
    if swapped is None or inst.flags & (i.DPP | i.SDWA):
        return False
    inst.op = swapped
    inst.src0, inst.src1 = inst.src1, inst.src0
    inst.neg, inst.abs = _swap_low_bits(inst.neg), _swap_low_bits(inst.abs)
    inst.opsel, inst.opsel_hi = _swap_low_bits(inst.opsel), _swap_low_bits(inst.opsel_hi)
    return True


def _shorten_fma(inst: Inst, forms: list[o.Opcode], chip: Chip) -> None:
    if inst.neg | inst.abs | inst.omod | inst.flags or forms[0].codes[chip.gen] < 0:
        return
    if inst.opsel:
        _accumulate_in_half(inst, forms[0], chip)
        return
    if inst.op.format == o.VOP3P and (inst.opsel_hi != 7 or ZERO <= min(inst.src0, inst.src1) < LITERAL):
        return
    if inst.op.halves and max(inst.dst, inst.src0, inst.src1, inst.src2) >= VGPR + 128:
        return
    if inst.src1 < VGPR and (inst.src0 >= VGPR or inst.src1 == LITERAL):
        swap_sources(inst)
    if inst.src1 >= VGPR and inst.src2 == inst.dst:
        inst.op, inst.opsel_hi = forms[0], 0
    elif len(forms) > 1 and inst.src1 >= VGPR and inst.src2 == LITERAL:
        inst.op = forms[2]
    elif len(forms) > 1 and inst.src0 == LITERAL and inst.src2 >= VGPR:
        inst.op, inst.src0, inst.src1 = forms[1], inst.src1, LITERAL


def _accumulate_in_half(inst: Inst, accumulating: o.Opcode, chip: Chip) -> None:
    """v_fmac_f16 can name high halves from RDNA 3 on, and its result's bit then serves for the addend."""
    in_place = inst.src2 == inst.dst and inst.opsel >> 2 in (0, 3)
    in_reach = min(inst.src0, inst.src1) >= VGPR and max(inst.dst, inst.src0, inst.src1) < VGPR + 128
    if chip.has_true16 and inst.op.halves and in_place and in_reach:
        inst.op, inst.opsel = accumulating, inst.opsel & ~4


def _select_halves_by_sdwa(inst: Inst) -> None:
    """RDNA 2 has no opsel for VOP1, VOP2 and VOPC opcodes."""
    halves, opsel = inst.op.halves, inst.opsel
    inst.control = f.sdwa(
        f.PRESERVE + f.WORD_0 + (opsel >> 3) if halves & 8 else f.DWORD,
        f.WORD_1 if opsel & 1 else f.DWORD,
        f.WORD_1 if opsel & 2 else f.DWORD,
    )
    inst.flags |= i.SDWA
    inst.opsel = 0


def _reversed_inline(value: int) -> int:
    """The inline constant whose bits, reversed, are `value`; else LITERAL."""
    low = value & 0x1FFFFFF
    return LITERAL if low and low != 0x1FFFFFF else constant_code(int(f"{value:032b}"[::-1], 2))


def _shorten_constant(inst: Inst) -> None:
    value, scalar = inst.literal, inst.op is _S_MOV
    code, lowest = _reversed_inline(value), value & -value
    if code != LITERAL:
        inst.op, inst.src0 = _S_BREV if scalar else _V_BFREV, code
    elif scalar and value and (value + lowest) & value == 0 and value != 0xFFFFFFFF:
        shift = lowest.bit_length() - 1
        inst.op, inst.src0, inst.src1 = _S_BFM, ZERO + value.bit_length() - shift, ZERO + shift


def _shorten_scalar(inst: Inst, chip: Chip) -> None:
    if inst.op.sources == 2 and inst.src0 == LITERAL:
        swap_sources(inst)
    op, value = inst.op, inst.literal
    short = op.immediate_form
    if short is None or short.codes[chip.gen] < 0 or inst.source(op.sources - 1) != LITERAL:
        return
    if op.sources == 2 and (inst.src0 >= ZERO or (op.format == o.SOP2 and inst.src0 != inst.dst)):
        return
    if short.signature.src_types[0] == "u32":
        if value > 0xFFFF:
            return
    elif 0x8000 <= value < 0xFFFF8000:
        return
    inst.op, inst.imm, inst.src1 = short, value & 0xFFFF, NONE
    if op.format != o.SOPC:
        inst.src0 = NONE


def shorten(inst: Inst, chip: Chip) -> None:
    """Swaps sources, and turns to fmac, fmaak, fmamk, SOPK and the like. On RDNA 2, opsel may become SDWA.

    Which registers are read and written stays the same. `assemble` calls it; call it earlier to pair VOPD.
    """
    op = inst.op
    if op.is_salu:
        if (inst.src0 == LITERAL or inst.src1 == LITERAL) and not inst.flags & i.DATA_OFFSET:
            _shorten_scalar(inst, chip)
            if inst.op is _S_MOV:
                _shorten_constant(inst)
    elif o.VOP1 <= op.format <= o.VOPC:
        if inst.src1 < VGPR <= inst.src0:
            swap_sources(inst)
        if inst.opsel and chip.has_sdwa:
            _select_halves_by_sdwa(inst)
        elif op is _V_MOV and inst.src0 == LITERAL and not inst.neg | inst.abs:
            _shorten_constant(inst)
    elif op.sources == 3:
        forms = _FMA_FORMS.get(op.index)
        if forms is not None:
            _shorten_fma(inst, forms, chip)
