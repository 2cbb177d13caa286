"""Makes instructions name the halves that the allocator chose. Unit 2 N is vN's low half."""

from __future__ import annotations

from typing import Final

from tepui.backend.mir import CONSTANT, VECTOR, MachineInstr, Move, Value
from tepui.targets.amd.half_registers import forms
from tepui.targets.amd.isa import fields as f
from tepui.targets.amd.isa import inst as i
from tepui.targets.amd.isa import opcode as o
from tepui.targets.amd.isa.chip import Chip
from tepui.targets.amd.isa.inst import Inst
from tepui.targets.amd.isa.opcode import Opcode
from tepui.targets.amd.isa.operands import LITERAL, NONE, VGPR, ZERO, constant_code
from tepui.targets.amd.isa.table import opcode

_MOVE: Final = opcode("v_mov_b32")
_RESULT: Final = 8  # its bit in `opsel`
_SHORT_REACH: Final = 256  # in units: the halves that VOP1 can name


def _is_half(value: Value) -> bool:
    return value.bank == VECTOR and value.size == 1


def name_halves(inst: Inst, instr: MachineInstr, chip: Chip) -> None:
    """`inst` has its whole registers already."""
    op, high = inst.op, 0
    for position, value in enumerate(instr.operands):
        if _is_half(value):
            high |= (instr.operand_registers[position] & 1) << position
    writes_half = bool(instr.results) and _is_half(instr.results[0])
    if writes_half and instr.result_registers[0] & 1:
        high |= _RESULT
    if not op.is_valu:
        inst.op = access_for(op, high != 0) if writes_half or high else op
    elif op is forms.PERMUTE:
        for position in range(2):
            if high >> position & 1:
                inst.literal = forms.with_half(inst.literal, position, forms.HIGH)
    elif writes_half and op is forms.SHIFT_DOWN:
        inst.op, inst.src0, inst.src1 = _MOVE, inst.src1, NONE
        _narrow(inst, high & _RESULT | 1, chip)
    elif writes_half and op.dst_bits == 32:
        _narrow(inst, high, chip)
    elif op.traits & o.MIX:
        inst.op = forms.FOR_HIGH_HALF[op.index] if high & _RESULT else op
        inst.opsel |= high & ~_RESULT
    else:
        inst.opsel |= high
        inst.opsel_hi |= high if op.format == o.VOP3P else 0


def access_for(op: Opcode, high: bool) -> Opcode:
    """The load or store of 16 bits or fewer that touches only this half."""
    low = forms.LOAD_TO_LOW.get(op.index, op)
    return forms.FOR_HIGH_HALF[low.index] if high else low


def _narrow(inst: Inst, high: int, chip: Chip) -> Inst:
    """Turns a 32-bit instruction into one on halves. `high` is as `opsel`."""
    if LITERAL in (inst.src0, inst.src1):
        inst.literal &= 0xFFFF
        code = constant_code(inst.literal, 16)
        inst.src0 = code if inst.src0 == LITERAL else inst.src0
        inst.src1 = code if inst.src1 == LITERAL else inst.src1
    narrower = forms.narrower(inst.op, chip)
    if narrower is not None:
        inst.op, inst.opsel = narrower, high
    elif inst.src0 == LITERAL and inst.op is _MOVE:  # SDWA has no room for it
        inst.op, inst.src1, inst.opsel = opcode("v_add_nc_u16"), ZERO, high
    else:
        first, second = [f.WORD_1 if high >> n & 1 else f.DWORD for n in range(2)]
        inst.flags, inst.control = i.SDWA, f.sdwa(f.PRESERVE + f.WORD_0 + (high >> 3), first, second)
    return inst


def copy_half(move: Move, source: int, chip: Chip) -> Inst:
    """`source` is the operand that holds the half."""
    inst = Inst(_MOVE, VGPR + (move.target >> 1), source)
    inst.literal = move.source if source == LITERAL else 0
    return _narrow(
        inst, (move.target & 1) << 3 | (move.source & 1 if move.source_bank == VECTOR else 0), chip
    )


def as_one_move(first: Move, second: Move) -> Move | None:
    """The whole move that two successive moves of halves make up, if there is one."""
    if first.target ^ second.target != 1 or first.source_bank != second.source_bank:
        return None
    low, high = (first, second) if first.target < second.target else (second, first)
    if low.source_bank == CONSTANT:
        return Move(VECTOR, low.target, CONSTANT, low.source | high.source << 16, 2)
    if low.source_bank == VECTOR and low.source % 2 == 0 and high.source == low.source + 1:
        return Move(VECTOR, low.target, VECTOR, low.source, 2)
    return None


def swap_halves(move: Move, chip: Chip) -> list[Inst]:
    a, b = move.target, move.source
    if a >> 1 == b >> 1:
        register = VGPR + (a >> 1)
        return [Inst(opcode("v_alignbit_b32"), register, register, register, ZERO + 16)]
    if chip.has_true16 and max(a, b) < _SHORT_REACH:  # it has no longer encoding
        swap = Inst(opcode("v_swap_b16"), VGPR + (a >> 1), VGPR + (b >> 1))
        swap.opsel = (a & 1) << 3 | b & 1
        return [swap]
    return [_xor_into(a, b, chip), _xor_into(b, a, chip), _xor_into(a, b, chip)]


def _xor_into(target: int, source: int, chip: Chip) -> Inst:
    inst = Inst(opcode("v_xor_b32"), VGPR + (target >> 1), VGPR + (target >> 1), VGPR + (source >> 1))
    return _narrow(inst, (target & 1) * (_RESULT | 1) | (source & 1) << 1, chip)
