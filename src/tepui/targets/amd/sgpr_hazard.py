"""RDNA 4's VALUReadSGPRHazard.

Once the vector unit has read either SGPR of an aligned pair, it may keep a stale copy of the pair for good.
So a later write to one must land before an ALU instruction reads it. Many instructions wait for that by their
nature, and the other readers get an s_wait_alu.
"""

from __future__ import annotations

from typing import Final, final

from tepui.backend.code.blocks import CodeBlock
from tepui.backend.code.flow import Ages, rewrite_by_ages
from tepui.targets.amd.isa import fields as f
from tepui.targets.amd.isa import opcode as o
from tepui.targets.amd.isa.chip import Chip
from tepui.targets.amd.isa.inst import Inst, marker
from tepui.targets.amd.isa.operands import TTMP, VCC
from tepui.targets.amd.isa.table import opcode
from tepui.targets.amd.operand_walk import OperandWalk
from tepui.targets.amd.rays.convention import RETURN_ADDRESS

_WAIT: Final = opcode("s_wait_alu")
_NO_WAIT: Final = 0xFFFF
# A scalar write has landed once this many scalar instructions have followed it.
_BEFORE_SCALAR_READ: Final = 10
_BEFORE_VECTOR_READ: Final = 11
# In `Ages`, a key is one of these plus an SGPR. Only scalar writes have an age.
_SCALAR_WRITE: Final = 0
_VECTOR_WRITE: Final = 128
_MARKED: Final = 256


def separate_sgpr_reads(blocks: list[CodeBlock[Inst]], chip: Chip, all_marked: bool = False) -> None:
    """Code that another program jumps to must take every pair to have been read."""
    rewrite_by_ages(blocks, _Separator(chip, all_marked).run_block)


@final
class _Separator(OperandWalk):
    def __init__(self, chip: Chip, all_marked: bool) -> None:
        super().__init__(chip)
        self.all_marked = all_marked
        self.reads: list[int] = []  # of the instruction being walked
        self.writes: list[int] = []
        self.marked: set[int] = set()  # pairs, by their first register
        self.vector_writes: set[int] = set()  # that may not have landed
        self.scalar_writes: dict[int, int] = {}  # the same, each with the `clock` after it
        self.clock = 0  # counts scalar instructions

    def read(self, register: int) -> None:
        if register < TTMP:
            self.reads.append(register)

    def write(self, register: int) -> None:
        if register < TTMP:
            self.writes.append(register)

    def run_block(self, block: CodeBlock[Inst], ages: Ages) -> tuple[list[Inst], Ages]:
        self.marked = {key - _MARKED for key in ages if key >= _MARKED}
        self.vector_writes = {key - _VECTOR_WRITE for key in ages if _VECTOR_WRITE <= key < _MARKED}
        self.scalar_writes = {key: self.clock - age for key, age in ages.items() if key < _VECTOR_WRITE}
        if self.all_marked and block.index == 0:  # a call has just written its return address
            self.scalar_writes.update({RETURN_ADDRESS: self.clock, RETURN_ADDRESS + 1: self.clock})
        out: list[Inst] = []
        for inst in block.insts:
            op = inst.op
            if op.is_valu or op.is_salu or op.traits & o.READS_VCC:
                self._arithmetic(inst, out)
            elif op.is_vmem or op.format == o.SMEM:
                self._landed(0)
            elif op is _WAIT:
                self._landed(inst.imm)
            elif op.traits & o.READS_SCC:
                self._landed(f.DEPCTR_SALU_RESULTS)
            out.append(inst)
        ages = {_MARKED + pair: 0 for pair in self.marked}
        for register in self.vector_writes:
            ages[_VECTOR_WRITE + register] = 0
        for register, time in self.scalar_writes.items():
            if self.clock - time < _BEFORE_VECTOR_READ:
                ages[_SCALAR_WRITE + register] = self.clock - time
        return out, ages

    def _landed(self, wait: int) -> None:
        if self.scalar_writes and not wait & ~f.DEPCTR_SALU_RESULTS:
            self.scalar_writes = {}
        if self.vector_writes:
            self.vector_writes = {register for register in self.vector_writes if wait & ~_wait_for(register)}

    def _arithmetic(self, inst: Inst, out: list[Inst]) -> None:
        vector, wait = inst.op.is_valu, _NO_WAIT
        self.reads, self.writes = [], []
        self.walk(inst)
        soonest = self.clock - (_BEFORE_VECTOR_READ if vector else _BEFORE_SCALAR_READ)
        for register in self.reads:
            if self.scalar_writes.get(register, soonest) > soonest:
                wait &= f.DEPCTR_SALU_RESULTS
            if vector:
                self.marked.add(register & ~1)
                if register in self.vector_writes:
                    wait &= _wait_for(register)
        if inst.op.traits & o.JUMPS:  # the code there knows of no write
            for register in self.vector_writes:
                wait &= _wait_for(register)
            if max(self.scalar_writes.values(), default=soonest - 1) >= soonest:
                wait &= f.DEPCTR_SALU_RESULTS
        if wait != _NO_WAIT:
            wait &= f.DEPCTR_SALU_RESULTS  # which is quick, and may save a later wait
            out.append(marker(_WAIT, wait, inst.line))
        if not vector:  # it waits by itself for vector writes to registers like those that it names
            for register in self.reads + self.writes:
                wait &= _wait_for(register)
        elif self.writes:  # and this one for the scalar unit's
            wait &= f.DEPCTR_SALU_RESULTS
        if wait != _NO_WAIT:
            self._landed(wait)
        self.clock += int(inst.op.is_salu)
        for register in self.writes:
            if register & ~1 not in self.marked and not self.all_marked:
                continue
            if vector:
                self.vector_writes.add(register)
            else:
                self.scalar_writes[register] = self.clock


def _wait_for(register: int) -> int:
    """The wait for a vector instruction's write to it."""
    return f.DEPCTR_VALU_VCC if register >= VCC else f.DEPCTR_VALU_SGPRS
