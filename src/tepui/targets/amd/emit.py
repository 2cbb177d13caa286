"""Allocated machine IR to blocks of instructions on physical registers."""

from __future__ import annotations

from typing import Final, final

from tepui.backend.code.blocks import CodeBlock
from tepui.backend.code.expand import Expander
from tepui.backend.mir import (
    CONSTANT,
    LINEAR,
    PHYSICAL,
    SCALAR,
    VECTOR,
    MachineBlock,
    MachineInstr,
    Move,
    Value,
)
from tepui.backend.regalloc.spill_slots import spilled_value
from tepui.ir.interface import RAY_STAGES
from tepui.targets.amd import machine
from tepui.targets.amd.constant_bus import operand_bits, source_code
from tepui.targets.amd.frames import Frame, vgprs_for_calls
from tepui.targets.amd.half_registers import encode as halves
from tepui.targets.amd.isa import fields as f
from tepui.targets.amd.isa import opcode as o
from tepui.targets.amd.isa.inst import Inst, registers_written
from tepui.targets.amd.isa.operands import EXEC, LITERAL, NONE, NULL, VGPR, ZERO, constant_code, is_inline
from tepui.targets.amd.isa.table import opcode
from tepui.targets.amd.rays.convention import PAYLOAD
from tepui.targets.amd.select.context import Selector

_S_MOV: Final = opcode("s_mov_b32")
_S_MOV_PAIR: Final = opcode("s_mov_b64")
_V_MOV: Final = opcode("v_mov_b32")
_V_SWAP: Final = opcode("v_swap_b32")
_V_MOV_PAIR: Final = opcode("v_lshrrev_b64")
_SPILL: Final = opcode("scratch_store_b32")
_RELOAD: Final = opcode("scratch_load_b32")
_SPILL_HALF: Final = opcode("scratch_store_b16")
_RELOAD_HALF: Final = opcode("scratch_load_u16")
_BARRIER_WAIT: Final = opcode("s_barrier_wait")
_WITHOUT_FLAGS: Final = 0x7FFF0000  # added to a descriptor's second word, it leaves a plain address
JUMP: Final = opcode("s_branch")
_RETURN: Final = opcode("s_setpc_b64")
END: Final = opcode("s_endpgm")


@final
class Emitter(Expander[Inst]):
    def __init__(self, s: Selector, scratch_start: int) -> None:
        super().__init__(s.program, inherits_lines=False)
        self.s = s
        self.copies = 0
        self.scratch_start = scratch_start  # of the spill slots, in a lane's scratch memory
        used = s.program.registers_touched
        self.word = s.program.files[VECTOR].word  # units in a VGPR: 2 where halves are allocated
        self.whole_wave = VGPR + max(-(-used[VECTOR].bit_length() // self.word), vgprs_for_calls(s))
        self.spill_lanes = self.whole_wave + s.e.whole_wave_vgprs
        self.spare = ((used[SCALAR] & (1 << machine.SGPR_LIMIT) - 1).bit_length() + 1) & ~1
        self.frame: Frame | None = None
        if s.launch.stage in RAY_STAGES:
            self.spare = max(self.spare, PAYLOAD + 2)
            end = self.spill_lanes + -(-s.program.spill_slots[SCALAR] // s.chip.wave)
            whole_wave = list(range(self.whole_wave - VGPR, end - VGPR))
            start = scratch_start + 4 * s.program.spill_slots[VECTOR]
            self.frame = Frame(s, self._add, self.spare, whole_wave, start)
        self.branch: Inst | None = None  # this block's, set aside until the copies are made
        self.last_move: Inst | None = None  # one that a second register could still join
        self.last_half: tuple[Inst, Move] | None = None  # likewise, one that the other half could
        self.last_widening: Inst | None = None  # the write to exec that brought helper lanes back
        self.scratch_base = 0  # what the spare SGPR is known to hold, if not 0

    def begin(self, block: CodeBlock[Inst]) -> None:
        super().begin(block)
        self.scratch_base = 0
        if block is not self.starts[0]:
            return
        if self.frame is not None and self.s.launch.is_function:
            self.frame.enter()
        elif (self.s.launch.scratch_bytes or self.s.makes_calls) and not self.s.chip.has_architected_scratch:
            self._set_up_scratch()

    def _set_up_scratch(self) -> None:
        """RDNA 2 leaves it to the shader to point FLAT_SCRATCH at the wave's own memory.

        It comes first, while the arguments are where they arrived. Only `stages/` need s0 and s1 later.
        """
        launch = self.s.launch
        base = (
            len(launch.sgprs) + 1 & ~1
            if (launch.rings or launch.next_stage) and not launch.is_dispatched
            else 0
        )
        if not launch.is_dispatched:  # they point at a table, whose first entry is the base
            self._add(Inst(opcode("s_load_b64"), base, 0, NULL))
        self._add(Inst(opcode("s_add_u32"), base, base, launch.sgprs.index("scratch_offset")))
        self._add(Inst(opcode("s_addc_u32"), base + 1, base + 1, LITERAL)).literal = _WITHOUT_FLAGS
        for half, register in enumerate((f.HWREG_FLAT_SCR_LO, f.HWREG_FLAT_SCR_HI)):
            self._add(Inst(opcode("s_setreg_b32"), NONE, base + half, imm=f.hwreg(register)))

    def _add(self, inst: Inst) -> Inst:
        inst.line, inst.origin = self.line, self.block.origin
        if self.scratch_base and self.spare in registers_written(inst, self.s.chip):
            self.scratch_base = 0
        self.block.insts.append(inst)
        self.block.ends = inst.op is END or inst.op is _RETURN
        return inst

    def body(self, block: MachineBlock) -> list[MachineInstr]:
        return block.instrs

    def leave(self, block: MachineBlock) -> None:
        """The wave follows the linear edges, each with the copies of its scalar registers."""
        succs, branch = block.succs(LINEAR), self.branch
        if branch is not None:
            self.branch = None
            other_edge: CodeBlock[Inst] = CodeBlock(block.index)
            moves = block.moves_to(succs[0], LINEAR)
            if moves:  # they get a block of their own, which the other edge jumps over
                assert branch.op.inverse is not None
                self._branch(Inst(branch.op.inverse), other_edge)
                self.split()
                self.moves(moves)
                branch = Inst(JUMP)
            self._branch(branch, self.starts[succs[0].index])
            self.begin(other_edge)
        if succs:
            self.moves(block.moves_to(succs[-1], LINEAR))
            if succs[-1].index != block.index + 1:
                self._branch(Inst(JUMP), self.starts[succs[-1].index])

    def _branch(self, inst: Inst, target: CodeBlock[Inst]) -> None:
        self._add(inst)
        self.branch_to(target, inst.op is JUMP)

    def _physical(self, number: int) -> int:
        if number < machine.WHOLE_WAVE:
            return number
        return self.spare if number == machine.SPARE_SGPRS else self.whole_wave + number - machine.WHOLE_WAVE

    def _vgpr(self, unit: int) -> int:
        return VGPR + (unit >> self.word - 1)

    def _register(self, value: Value, register: int) -> int:
        if value.bank == VECTOR:
            return self._vgpr(register)
        return (
            register
            if value.bank == SCALAR
            else self._physical(value.number)
            if value.bank == PHYSICAL
            else NONE
        )

    def instruction(self, instr: MachineInstr) -> None:
        inst = machine.inst_of(instr)
        op = inst.op
        if op.traits & o.BRANCH:
            self.branch = inst
            return
        if op.traits & o.JUMPS and self.frame is not None:
            if op is not _RETURN:
                self.frame.call(instr, inst)
                return
            self.frame.leave()
        if op is _BARRIER_WAIT:  # selection keeps the two halves as one, so that no access gets between
            self._add(Inst(opcode("s_barrier_signal"), NONE, constant_code(0xFFFFFFFF)))
        if instr.results:
            inst.dst = self._register(instr.results[0], instr.result_registers[0])
            if op.traits & o.CARRY_OUT:
                inst.sdst = self._register(instr.results[-1], instr.result_registers[-1])
        count = len(instr.operands) - int(inst.flags & machine.EXACT_ONLY != 0)
        position = 0
        for source in range(4 if op.format == o.MIMG else op.sources):
            if position < count:
                self._set_source(inst, source, instr.operands[position], instr.operand_registers[position])
                position += _group_length(instr, position) if instr.groups else 1
        if op.traits & o.DOUBLE and inst.control:
            second, third = machine.repeated_source(inst, 1), machine.repeated_source(inst, 2)
            inst.src1 = inst.src1 if second < 0 else inst.source(second)
            inst.src2 = inst.src2 if third < 0 else inst.source(third)
            inst.control = 0
        if self.word > 1:
            halves.name_halves(inst, instr, self.s.chip)
        if op.format == o.MIMG:
            inst.addresses = [self._vgpr(register) for register in instr.operand_registers[position:count]]
        elif op.format == o.SMEM and inst.src1 == NONE and op.sources:
            inst.src1 = NULL
        if inst.flags & machine.EXACT_ONLY:
            inst.flags &= ~machine.EXACT_ONLY
            self._without_helpers(inst, instr.operand_registers[count])
        else:
            self._add(inst)

    def _without_helpers(self, inst: Inst, live_lanes: int) -> None:
        """A run of such accesses shares one change of exec."""
        insts = self.block.insts
        if insts and insts[-1] is self.last_widening:
            insts.pop()
        else:
            self._add(Inst(self.s.masks.op("s_and_saveexec"), self.spare, live_lanes))
        self._add(inst)
        self.last_widening = self._add(Inst(self.s.masks.op("s_mov"), EXEC, self.spare))

    def _set_source(self, inst: Inst, source: int, value: Value, register: int) -> None:
        if value.bank == CONSTANT:
            code = source_code(value, operand_bits(inst.op, source), inst.op.floats >> source & 1 != 0)
            if code == LITERAL:
                is_double = value.size == 2 and inst.op.traits & o.DOUBLE
                inst.literal = value.number >> 32 if is_double else value.number
        else:
            code = self._register(value, register)
        if source == 0:
            inst.src0 = code
        elif source == 1:
            inst.src1 = code
        elif source == 2:
            inst.src2 = code
        else:
            inst.src3 = code

    def _source_of(self, move: Move) -> int:
        if move.source_bank == CONSTANT:
            return constant_code(move.source)
        if move.source_bank == PHYSICAL:
            return self._physical(move.source)
        return self._vgpr(move.source) if move.source_bank == VECTOR else move.source

    def _target_of(self, move: Move) -> int:
        return self._vgpr(move.target) if move.bank == VECTOR else move.target

    def copy(self, move: Move) -> None:
        if move.size < self.word and move.bank == VECTOR:
            self._copy_half(move)
            return
        target, source = self._target_of(move), self._source_of(move)
        insts = self.block.insts
        if insts and insts[-1] is self.last_move and self._widen(insts[-1], target, source):
            self.last_move = None
            return
        inst = self._add(Inst(_V_MOV if move.bank == VECTOR else _S_MOV, target, source))
        inst.literal = move.source if source == LITERAL else 0
        self.last_move = inst
        self.copies += 1

    def _copy_half(self, move: Move) -> None:
        insts, last = self.block.insts, self.last_half
        whole = halves.as_one_move(last[1], move) if last and insts and insts[-1] is last[0] else None
        if whole is None:
            self.last_half = self._add(halves.copy_half(move, self._source_of(move), self.s.chip)), move
            self.copies += 1
        else:
            insts.pop()
            self.copies -= 1
            self.copy(whole)

    def swap(self, move: Move) -> None:
        a, b = self._target_of(move), self._source_of(move)
        self.copies += 1
        if a >= VGPR and move.size < self.word:
            for inst in halves.swap_halves(move, self.s.chip):
                self._add(inst)
        elif a >= VGPR:
            self._add(Inst(_V_SWAP, a, b))
        else:  # three XORs would clobber SCC
            for target, source in ((self.spare, a), (a, b), (b, self.spare)):
                self._add(Inst(_S_MOV, target, source))

    def _widen(self, first: Inst, target: int, source: int) -> bool:
        """Let one instruction move two neighbouring registers."""
        if abs(target - first.dst) != 1 or source == first.dst or source == LITERAL:
            return False
        low, high = (first.src0, source) if target > first.dst else (source, first.src0)
        base = min(target, first.dst)
        if is_inline(low):
            fits = (low <= ZERO + 64 and high == ZERO) or (low == ZERO + 65 and high == low)
        else:
            fits = low != LITERAL and high == low + 1 and (low >= VGPR or low % 2 == 0)
        if not fits or (base < VGPR and base % 2) or (base >= VGPR and not self.s.chip.moves_pairs_by_shift):
            return False
        first.dst = base
        if base < VGPR:
            first.op, first.src0 = _S_MOV_PAIR, low
        else:
            first.op, first.src0, first.src1 = _V_MOV_PAIR, ZERO, low
        return True

    def spill(self, instr: MachineInstr) -> None:
        self._spill_code(instr, instr.operand_registers[0], True)

    def reload(self, instr: MachineInstr) -> None:
        self._spill_code(instr, instr.result_registers[0], False)

    def _spill_code(self, instr: MachineInstr, register: int, stores: bool) -> None:
        """A VGPR goes to scratch memory, and an SGPR to a lane of a VGPR."""
        value = spilled_value(instr)
        if value.bank == VECTOR:
            offset = self.scratch_start + 4 * instr.slot // self.word
            op = _SPILL if stores else _RELOAD
            if value.size < self.word:
                op = halves.access_for(_SPILL_HALF if stores else _RELOAD_HALF, register & 1 != 0)
            self._scratch_access(op, self._vgpr(register), offset)
            return
        for part in range(value.size):
            holder, lane = divmod(instr.slot + part, self.s.chip.wave)
            if stores:
                self._add(
                    Inst(opcode("v_writelane_b32"), self.spill_lanes + holder, register + part, ZERO + lane)
                )
            else:
                self._add(
                    Inst(opcode("v_readlane_b32"), register + part, self.spill_lanes + holder, ZERO + lane)
                )

    def _scratch_access(self, op: o.Opcode, register: int, offset: int) -> None:
        stores = op.traits & o.STORE != 0
        if self.frame is not None:
            self.frame.access(register, 1, offset, stores)
            return
        reach = self.s.chip.flat_reach
        start = offset - offset % reach
        base = self.spare if start else NONE
        if start and start != self.scratch_base:
            self._add(Inst(_S_MOV, base, LITERAL)).literal = start
            self.scratch_base = start
        if stores:
            self._add(Inst(op, NONE, NONE, register, base, offset % reach))
        else:
            self._add(Inst(op, register, NONE, NONE, base, offset % reach))


def _group_length(instr: MachineInstr, position: int) -> int:
    for group in instr.groups:
        if not group.results and group.start == position:
            return group.count
    return 1
