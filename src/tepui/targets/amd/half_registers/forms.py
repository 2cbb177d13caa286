"""Which instructions can read either half of a VGPR, or write either half and keep the other.

                          RDNA 2                              RDNA 3 and RDNA 4
    VOP1, VOP2, VOPC      SDWA, which has no literal          .l or .h; past v127, VOP3 with op_sel
    VOP3, VOP3P           op_sel                              op_sel
    and, or, xor, mul     SDWA on the 32-bit instruction      the 16-bit instruction
    v_cndmask             no: SDWA would need its mask in vcc v_cndmask_b16
    loads and stores      d16 and d16_hi                      d16 and d16_hi

From RDNA on, every instruction with a 16-bit result keeps the other half. Mesa and LLVM record that.
"""

from __future__ import annotations

from typing import Final

from tepui.backend.mir import CONSTANT, COPY, PHI, PHYSICAL, PROLOGUE, VECTOR, MachineInstr, Value, constant
from tepui.targets.amd.constant_bus import has_literal
from tepui.targets.amd.isa import opcode as o
from tepui.targets.amd.isa.chip import Chip
from tepui.targets.amd.isa.inst import CLAMP, Inst
from tepui.targets.amd.isa.opcode import Opcode
from tepui.targets.amd.isa.operands import FIRST_FLOAT, LITERAL, constant_code
from tepui.targets.amd.isa.table import opcode

# What an instruction reads of an operand.
LOW: Final = 0
HIGH: Final = 1
WHOLE: Final = 2

PERMUTE: Final = opcode("v_perm_b32")
PLAIN_PACK: Final = 0x05040100  # its selector for two low halves
SHIFT_DOWN: Final = opcode("v_lshrrev_b32")
_CHOOSE: Final = opcode("v_cndmask_b32")


def _by_index(pairs: list[tuple[str, str]]) -> dict[int, Opcode]:
    return {opcode(name).index: opcode(other) for name, other in pairs}


def _accesses(in_lds: list[tuple[str, str]], others: list[tuple[str, str]]) -> list[tuple[str, str]]:
    named = [(kind + a, kind + b) for kind in ("buffer_", "global_", "scratch_") for a, b in others]
    return named + [("ds_" + a, "ds_" + b) for a, b in in_lds]


# The low half of these results depends only on the operands' low halves.
_NARROWER: Final = _by_index([
    ("v_mov_b32", "v_mov_b16"), ("v_not_b32", "v_not_b16"), ("v_and_b32", "v_and_b16"),
    ("v_or_b32", "v_or_b16"), ("v_xor_b32", "v_xor_b16"), ("v_cndmask_b32", "v_cndmask_b16"),
    ("v_add_nc_u32", "v_add_nc_u16"), ("v_sub_nc_u32", "v_sub_nc_u16"), ("v_mul_u32_u24", "v_mul_lo_u16"),
])  # fmt: skip
LOAD_TO_LOW: Final = _by_index(_accesses(
    [("load_u16", "load_u16_d16"), ("load_u8", "load_u8_d16")],
    [("load_u16", "load_d16_b16"), ("load_u8", "load_d16_u8")],
))  # fmt: skip
_LOAD_TO_HIGH: Final = _accesses(
    [("load_u16_d16", "load_u16_d16_hi"), ("load_u8_d16", "load_u8_d16_hi")],
    [("load_d16_b16", "load_d16_hi_b16"), ("load_d16_u8", "load_d16_hi_u8")],
)
_STORES: Final = _accesses(
    [("store_b16", "store_b16_d16_hi"), ("store_b8", "store_b8_d16_hi")],
    [("store_b16", "store_d16_hi_b16"), ("store_b8", "store_d16_hi_b8")],
)
# Where the opcode says which half: the one for the high half.
FOR_HIGH_HALF: Final = _by_index(_LOAD_TO_HIGH + _STORES + [("v_fma_mixlo_f16", "v_fma_mixhi_f16")])
_STORE_FROM_LOW: Final = _by_index([(high, low) for low, high in _STORES])


def narrower(op: Opcode, chip: Chip) -> Opcode | None:
    """The 16-bit form that can name its halves. LLVM 19 gives RDNA 2's multiplication no op_sel."""
    found = _NARROWER[op.index]
    return found if chip.has_true16 or found.name.endswith("_nc_u16") else None


def _selects_halves(inst: Inst, operands: list[Value], chip: Chip) -> bool:
    """DPP and SDWA use the fields that would say which half."""
    op = inst.op
    if not op.is_valu or op.format > o.VOP3P or inst.flags & ~CLAMP or op.traits & (o.DOUBLE | o.MATRIX):
        return False
    return chip.has_true16 or op.format > o.VOPC or not (op.traits & o.NO_SDWA or has_literal(op, operands))


def shifts_high_half_down(instr: MachineInstr) -> bool:
    inst = instr.payload
    if not isinstance(inst, Inst) or inst.op is not SHIFT_DOWN or inst.flags:
        return False
    return (
        instr.operands[0].bank == CONSTANT
        and instr.operands[0].number == 16
        and instr.operands[1].bank == VECTOR
    )


def narrows_with_result(instr: MachineInstr, chip: Chip) -> bool:
    """Whether it reads halves once its result is one. Until then it reads whole registers."""
    if instr.kind == PHI or instr.kind == COPY:
        return not any([value.bank == PHYSICAL for value in instr.operands])
    inst = instr.payload
    if not isinstance(inst, Inst) or inst.op.index not in _NARROWER:
        return shifts_high_half_down(instr)
    if inst.flags | inst.neg | inst.abs | inst.omod or instr.groups:
        return False
    for value in instr.operands:  # such a constant would mean other bits to a 16-bit instruction
        if value.bank == CONSTANT and FIRST_FLOAT <= constant_code(value.number) < LITERAL:
            return False
    if narrower(inst.op, chip) is not None:
        return True
    return inst.op is not _CHOOSE and not has_literal(inst.op, instr.operands)


def writes_half(instr: MachineInstr, chip: Chip) -> bool:
    """Whether it computes 16 bits, and can put them in either half."""
    inst = instr.payload
    if not isinstance(inst, Inst) or inst.op.dst_bits != 16 or instr.groups:
        return False
    return _selects_halves(inst, instr.operands, chip)


def loads_half(instr: MachineInstr) -> bool:
    inst = instr.payload
    return isinstance(inst, Inst) and inst.op.index in LOAD_TO_LOW


def stored_position(instr: MachineInstr) -> int:
    """A store's data follows its address."""
    return instr.groups[0].count if instr.groups else 1


def half_read(instr: MachineInstr, position: int, chip: Chip) -> int:
    """LOW or HIGH only if it could just as well be told to read the other."""
    inst = instr.payload
    if not isinstance(inst, Inst) or instr.flags & PROLOGUE:
        return WHOLE
    op = inst.op
    if op.traits & o.STORE:
        is_narrow = op.index in FOR_HIGH_HALF or op.index in _STORE_FROM_LOW
        return int(op.index in _STORE_FROM_LOW) if is_narrow and position == stored_position(instr) else WHOLE
    if op is PERMUTE:
        return _half_permuted(instr, position)
    if position >= op.sources or not (op.halves & 7 or op.format == o.VOP3P):
        return WHOLE
    half, bit = inst.opsel >> position & 1, 1 << position
    if op.traits & o.MIX:
        is_half = inst.opsel_hi & bit != 0
    elif op.format == o.VOP3P:  # packed, with one half serving as both
        is_half = op.signature.dst_type.endswith("x2") and not (inst.opsel ^ inst.opsel_hi) & bit
    else:
        is_half = op.halves & bit != 0
    return half if is_half and _selects_halves(inst, instr.operands, chip) else WHOLE


def _half_permuted(instr: MachineInstr, position: int) -> int:
    """v_perm_b32 picks each byte by a number: 0 to 3 from its second source, and 4 to 7 from its first."""
    selector = instr.operands[2]
    if position == 2 or selector.bank != CONSTANT or selector.number & 0xF8F8F8F8:
        return WHOLE
    picks = [selector.number >> shift & 7 for shift in range(0, 32, 8)]
    halves = {pick >> 1 & 1 for pick in picks if pick >> 2 != position}
    is_literal = constant_code(with_half(selector.number, position, LOW)) == LITERAL
    return halves.pop() if len(halves) == 1 and is_literal else WHOLE


def with_half(selector: int, position: int, half: int) -> int:
    """The selector of v_perm_b32 that takes this source's bytes from this half."""
    for shift in range(0, 32, 8):
        if selector >> shift + 2 & 1 != position:
            selector = selector & ~(2 << shift) | half << shift + 1
    return selector


def is_pack(instr: MachineInstr) -> bool:
    """Whether it puts a half of its first operand above a half of its second."""
    inst = instr.payload
    if not isinstance(inst, Inst) or inst.op is not PERMUTE or instr.operands[2].bank != CONSTANT:
        return False
    return instr.operands[2].number in (PLAIN_PACK, 0x05040302, 0x07060100, 0x07060302)


def forget_half(instr: MachineInstr, position: int) -> None:
    """The operand has become a half itself, and its register will say which."""
    inst = instr.payload
    if not isinstance(inst, Inst):
        return
    if inst.op is PERMUTE:
        instr.operands[2] = constant(with_half(instr.operands[2].number, position, LOW))
    elif inst.op.traits & o.STORE:
        inst.op = _STORE_FROM_LOW.get(inst.op.index, inst.op)
    else:
        inst.opsel &= ~(1 << position)
        if not inst.op.traits & o.MIX:
            inst.opsel_hi &= ~(1 << position)
