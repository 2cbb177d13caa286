"""Inserts waits before whatever touches a register that a memory access has yet to finish with.

Each queue finishes in order, so it is enough to know how many accesses were issued after the one
that matters. Scalar loads are the exception: they finish in any order, and need a count of zero.
"""

from __future__ import annotations

from typing import Final, final

from tepui.backend.code.blocks import CodeBlock
from tepui.backend.code.flow import Ages, rewrite_by_ages
from tepui.backend.code.scoreboard import Queue, Scoreboard
from tepui.ir.ops.op import SPACE_SHARED
from tepui.targets.amd.isa import fields as f
from tepui.targets.amd.isa import opcode as o
from tepui.targets.amd.isa.chip import Chip
from tepui.targets.amd.isa.inst import Inst, marker, registers_read, registers_written
from tepui.targets.amd.isa.operands import EXEC, NULL, REGISTER_CODES
from tepui.targets.amd.isa.table import opcode
from tepui.targets.amd.machine import FENCE, SENT_SUFFICES
from tepui.targets.amd.operand_walk import OperandWalk
from tepui.targets.amd.timing import prices_of

# Indexes of `_QUEUES`.
_VM: Final = 0
_LDS: Final = 1
_SMEM: Final = 2
_PARAMETERS: Final = 3
_EXPORTS: Final = 4  # these hold their sources, and may finish in any order
_STORES: Final = 5
_SAMPLES: Final = 6  # where they have a counter of their own
_RAYS: Final = 7  # likewise
_QUEUES: Final = [
    Queue(f.MAX_VM, in_order=True),
    Queue(f.MAX_LGKM, in_order=True),
    Queue(f.MAX_LGKM, in_order=False),
    Queue(f.MAX_EXP, in_order=True),
    Queue(f.MAX_EXP, in_order=False),
    Queue(f.MAX_VS, in_order=True),
    Queue(f.MAX_VM, in_order=True),
    Queue(f.MAX_BVH, in_order=True),
]
_NOT_NEEDED: Final = 1 << 20  # above every count
_PATHS: Final = o.SAMPLER | o.RAY  # loads that differ in these may write their registers out of order
_ALL_QUEUES: Final = (1 << len(_QUEUES)) - 1
_QUICK_QUEUES: Final = 1 << _LDS | 1 << _SMEM | 1 << _PARAMETERS
_LOOP_BLOCKS: Final = 64  # of a loop, searched for waits to take before it. This bounds the time
_TO_BARRIER: Final = 32  # instructions after a fence, likewise
_BARRIERS: Final = (opcode("s_barrier"), opcode("s_barrier_wait"), opcode("s_barrier_signal"))
_WAIT: Final = opcode("s_waitcnt")
_WAIT_SOURCES: Final = opcode("s_waitcnt_depctr")
_WAIT_STORES: Final = opcode("s_waitcnt_vscnt")
_WAITS_WITH_LDS: Final = [(_VM, opcode("s_wait_loadcnt_dscnt")), (_STORES, opcode("s_wait_storecnt_dscnt"))]
_SPLIT_WAITS: Final = [
    (queue, opcode(f"s_wait_{name}cnt"))
    for queue, name in [
        (_SMEM, "km"), (_EXPORTS, "exp"), (_LDS, "ds"), (_VM, "load"), (_SAMPLES, "sample"),
        (_RAYS, "bvh"), (_STORES, "store"),
    ]
]  # fmt: skip


def insert_waits(blocks: list[CodeBlock[Inst]], chip: Chip) -> None:
    rewrite_by_ages(blocks, _Waits(blocks, chip).run_block)


def _barrier_is_next(insts: list[Inst], position: int) -> bool:
    """Whether only arithmetic and fences lie before one. Nothing says that LDS keeps order with buffers."""
    for inst in insts[position + 1 : position + _TO_BARRIER]:
        if inst.op in _BARRIERS:
            return True
        if not (inst.flags & FENCE or inst.op.is_valu or inst.op.is_salu):
            break
    return False


def _queue(inst: Inst, chip: Chip) -> int:
    op = inst.op
    if chip.has_split_counters and op.traits & _PATHS:
        return _SAMPLES if op.traits & o.SAMPLER else _RAYS
    if op.is_vmem and op.sources:
        return _VM if inst.dst >= 0 else _STORES
    if op.format == o.SMEM or op.is_salu:
        return _SMEM
    if op.format == o.DS:
        return _LDS
    return _PARAMETERS if op.format == o.LDSDIR else _EXPORTS if op.format == o.EXP else -1


@final
class _Waits(OperandWalk):
    def __init__(self, blocks: list[CodeBlock[Inst]], chip: Chip) -> None:
        self.blocks = blocks
        # A wait holds no unit, so one that is saved is worth only its own issue. To take it early delays
        # the instructions between, which must be no more than that.
        self.lookahead = int(prices_of(chip).issue) + 1
        super().__init__(chip)
        self.user = Inst(_WAIT)  # the instruction being walked, the queues that count, and whether any did
        self.queues = 0
        self.found = False
        self.loop_ends: dict[int, int] = {}  # by the block that a loop starts with
        for block in blocks:
            if block.target is not None and block.target.index <= block.index:
                self.loop_ends[block.target.index] = block.index
        self.board = Scoreboard(_QUEUES, REGISTER_CODES)
        self.holders = self.board.holders
        self.needed = [_NOT_NEEDED] * len(_QUEUES)  # the counts that the next wait must reach
        self.sampled: dict[int, int] = {}  # of this block's loads, by register: their `_PATHS`
        self.filled: dict[int, int] = {}  # likewise, the half that a d16 load fills, if it is the only one

    def run_block(self, block: CodeBlock[Inst], ages: Ages) -> tuple[list[Inst], Ages]:
        insts, board = block.insts, self.board
        enters_loop = block.target is None and block.index + 1 in self.loop_ends
        if not insts and not enters_loop:
            return insts, ages
        board.enter(ages)
        self.sampled, self.filled = {}, {}
        out: list[Inst] = []
        for position, inst in enumerate(insts):
            if inst.flags & FENCE:
                self._fence(
                    inst, out, inst.control & SENT_SUFFICES != 0 and _barrier_is_next(insts, position)
                )
                continue
            if board.busy and inst.op.traits & o.JUMPS:  # the code there takes every register to be ready
                for register in range(REGISTER_CODES):
                    self._need(register, _ALL_QUEUES)
                self._wait(inst, out)
            if board.busy and self._need_registers(inst, _ALL_QUEUES):
                self._look_ahead(insts, position)
                self._wait(inst, out)
            out.append(inst)
            if inst.op.traits & o.LOAD if inst.op.is_salu else not inst.op.is_valu:
                self._issue(inst)
        if board.busy and enters_loop:
            self._wait_before_loop(block.index + 1, out)
        return out, board.leave()

    def _issue(self, inst: Inst) -> None:
        queue = _queue(inst, self.chip)
        if queue < 0:
            return
        held = (
            [EXEC, *registers_read(inst, self.chip)]
            if queue == _EXPORTS
            else registers_written(inst, self.chip)
        )
        if queue == _VM and inst.op.dst_bits == 16 and not self.holders[inst.dst]:
            self.filled[inst.dst] = inst.op.traits & o.HIGH_HALF
        elif self.filled:
            for register in held:
                self.filled.pop(register, 0)
        self.board.issue(queue, held)
        if queue == _VM:
            for register in held:
                self.sampled[register] = inst.op.traits & _PATHS

    def _need(self, register: int, queues: int) -> None:
        """Have the next wait free a register from these queues."""
        queues &= self.holders[register]
        for queue in range(len(_QUEUES) if queues else 0):
            if queues >> queue & 1:
                self.needed[queue] = min(self.needed[queue], self.board.count_for(queue, register))
                self.found = True
        # Exports share the parameter loads' counter, and are in no order with them.
        if queues >> _PARAMETERS & 1 and self.board.held[_EXPORTS]:
            self.needed[_PARAMETERS] = 0

    def _fence(self, fence: Inst, out: list[Inst], sent_suffices: bool) -> None:
        spaces, board = fence.control & ~SENT_SUFFICES, self.board
        if spaces & SPACE_SHARED and not sent_suffices:
            self._need(board.any_access, 1 << _LDS)
        if spaces & ~SPACE_SHARED:
            self._need(board.any_access, 1 << _VM | 1 << _SAMPLES | 1 << _STORES)
        self._wait(fence, out)
        if sent_suffices and board.held[_LDS]:
            if not out or out[-1].op is not _WAIT_SOURCES:  # fences often come in twos
                out.append(Inst(_WAIT_SOURCES, imm=f.DEPCTR_VMEM_SOURCES))
                out[-1].line = fence.line

    def _need_registers(self, inst: Inst, queues: int) -> bool:
        self.user, self.queues, self.found = inst, queues, False
        self.walk(inst)
        return self.found

    def read(self, register: int) -> None:
        if self.holders[register]:
            self._need(register, self.queues & ~(1 << _EXPORTS))

    def write(self, register: int) -> None:
        """A load may overwrite the result of an earlier one of its own kind, where those write in order."""
        if self.holders[register]:
            op = self.user.op
            in_order = op.is_vmem and self.sampled.get(register, -1) == op.traits & _PATHS
            in_order = in_order and (self.chip.loads_write_in_order or self._fills_other_half(register))
            self._need(
                register, self.queues & ~(1 << _LDS if op.format == o.DS else 1 << _VM if in_order else 0)
            )

    def _fills_other_half(self, register: int) -> bool:
        half = self.user.op.traits & o.HIGH_HALF
        return self.user.op.dst_bits == 16 and self.filled.get(register, half) != half

    def _look_ahead(self, insts: list[Inst], position: int) -> None:
        """Take now the waits that are about to follow, unless they are for a slower queue."""
        queues = _QUICK_QUEUES | (0 if self.needed[_VM] == _NOT_NEEDED else 1 << _VM)
        if self.chip.has_split_counters:
            queues = self._queues_awaited()
        for index in range(position + 1, min(position + 1 + self.lookahead, len(insts))):
            inst = insts[index]
            if (inst.op.is_vmem and inst.dst >= 0) or not self._would_leave_any(queues):
                break
            self._need_registers(inst, queues)

    def _queues_awaited(self) -> int:
        """Those that cost no further instruction: with a counter each, only LDS can join the loads' wait."""
        queues = 0
        for queue, count in enumerate(self.needed):
            if count != _NOT_NEEDED and queue != _EXPORTS and queue != _STORES:
                queues |= 1 << queue
        return queues | 1 << _LDS if queues >> _VM & 1 else queues

    def _would_leave_any(self, queues: int) -> bool:
        for queue in range(len(_QUEUES)):
            if queues >> queue & 1 and self.needed[queue] and len(self.board.held[queue]) > 1:
                return True
        return False

    def _wait_before_loop(self, header: int, out: list[Inst]) -> None:
        """Otherwise the wait would be made on every trip."""
        for index in range(header, min(self.loop_ends[header] + 1, header + _LOOP_BLOCKS)):
            for inst in self.blocks[index].insts:
                self._need_registers(inst, _QUICK_QUEUES | 1 << _VM | 1 << _SAMPLES)
        self._wait(self.blocks[self.loop_ends[header]].insts[-1], out)

    def _wait(self, user: Inst, out: list[Inst]) -> None:
        if self.chip.has_split_counters:
            self._wait_on_each(user, out)
            return
        needed = self.needed
        lgkm, exp = min(needed[_LDS], needed[_SMEM]), min(needed[_PARAMETERS], needed[_EXPORTS])
        counts = [needed[_VM], lgkm, lgkm, exp, exp, needed[_STORES], _NOT_NEEDED, _NOT_NEEDED]
        if user.op.format == o.VINTERP and exp != _NOT_NEEDED:
            user.imm, exp = min(user.imm, exp), _NOT_NEEDED  # it has a field for this
        if counts[_VM] != _NOT_NEEDED or lgkm != _NOT_NEEDED or exp != _NOT_NEEDED:
            encoded = f.waitcnt(
                self.chip, min(counts[_VM], f.MAX_VM), min(exp, f.MAX_EXP), min(lgkm, f.MAX_LGKM)
            )
            out.append(marker(_WAIT, encoded, user.line))
        if counts[_STORES] != _NOT_NEEDED:
            out.append(Inst(_WAIT_STORES, src0=NULL))
            out[-1].line = user.line
        self._waited(counts)

    def _wait_on_each(self, user: Inst, out: list[Inst]) -> None:
        counts = list(self.needed)
        counts[_PARAMETERS] = counts[_EXPORTS] = min(counts[_PARAMETERS], counts[_EXPORTS])
        self._waited(counts)
        if user.op.format == o.VINTERP and counts[_EXPORTS] != _NOT_NEEDED:
            user.imm, counts[_EXPORTS] = min(user.imm, counts[_EXPORTS]), _NOT_NEEDED
        for queue, op in _WAITS_WITH_LDS:
            if counts[queue] != _NOT_NEEDED and counts[_LDS] != _NOT_NEEDED:
                out.append(marker(op, counts[queue] << 8 | counts[_LDS], user.line))
                counts[queue] = counts[_LDS] = _NOT_NEEDED
        for queue, op in _SPLIT_WAITS:
            if counts[queue] != _NOT_NEEDED:
                out.append(marker(op, counts[queue], user.line))

    def _waited(self, counts: list[int]) -> None:
        """They are below `needed` where queues share a counter."""
        for queue, count in enumerate(counts):
            if count != _NOT_NEEDED:
                self.needed[queue] = _NOT_NEEDED
                self.board.waited(queue, count)
