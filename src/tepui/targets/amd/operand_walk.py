"""Visits the registers that an instruction reads, then those that it writes."""

from __future__ import annotations

from typing import Final

from tepui.targets.amd.isa import opcode as o
from tepui.targets.amd.isa.chip import Chip
from tepui.targets.amd.isa.inst import Inst, registers_read, registers_written
from tepui.targets.amd.isa.operands import NULL, SCC, VGPR, ZERO

_HIDDEN_OPERANDS: Final = (
    o.READS_M0 | o.READS_VCC | o.READS_EXEC | o.TIED | o.SWAPS | o.CARRY_OUT | o.WRITES_EXEC
)


def _is_register(code: int) -> bool:
    return code >= VGPR or (0 <= code < ZERO and code != NULL)


def _has_single_registers(op: o.Opcode, chip: Chip) -> bool:
    sizes = op.dst_bits | op.src_bits[0] | op.src_bits[1] | op.src_bits[2]
    return (op.is_valu or op.is_salu) and sizes < 64 and (chip.wave == 32 or not sizes & o.MASK_BITS)


class OperandWalk:
    def __init__(self, chip: Chip) -> None:
        self.chip = chip

    def read(self, register: int) -> None:
        raise NotImplementedError

    def write(self, register: int) -> None:
        raise NotImplementedError

    def walk(self, inst: Inst) -> None:
        op = inst.op
        if op.traits & _HIDDEN_OPERANDS or inst.pair is not None or not _has_single_registers(op, self.chip):
            for register in registers_read(inst, self.chip):
                self.read(register)
            for register in registers_written(inst, self.chip):
                self.write(register)
            return
        # Most instructions are ALU ones on single registers, and need no list.
        if _is_register(inst.src0):
            self.read(inst.src0)
        if _is_register(inst.src1):
            self.read(inst.src1)
        if _is_register(inst.src2):
            self.read(inst.src2)
        if op.traits & o.READS_SCC:
            self.read(SCC)
        if _is_register(inst.dst):
            self.write(inst.dst)
        if op.traits & o.WRITES_SCC:
            self.write(SCC)
