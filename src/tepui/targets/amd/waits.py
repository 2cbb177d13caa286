"""Inserts s_waitcnt before whatever touches a register that a memory access has yet to finish with.

Each queue finishes in order, so it is enough to know how many accesses were issued after the one
that matters. Scalar loads are the exception: they finish in any order, and need a count of zero.
"""

from __future__ import annotations

from typing import Final, final

from tepui.ir.ops.op import SPACE_SHARED
from tepui.targets.amd.flow import Tracker, run_over_paths
from tepui.targets.amd.isa import fields as f
from tepui.targets.amd.isa import opcode as o
from tepui.targets.amd.isa.chip import Chip
from tepui.targets.amd.isa.inst import Inst, registers_read, registers_written
from tepui.targets.amd.isa.operands import EXEC, NULL, REGISTER_CODES
from tepui.targets.amd.isa.table import opcode
from tepui.targets.amd.machine import FENCE

# Queues.
_VM: Final = 0
_LDS: Final = 1
_SMEM: Final = 2
_PARAMETERS: Final = 3
_EXPORTS: Final = 4  # these hold their sources, and may finish in any order
_STORES: Final = 5
_QUEUES: Final = 6
_LIMITS: Final = [f.MAX_VM, f.MAX_LGKM, f.MAX_LGKM, f.MAX_EXP, f.MAX_EXP, f.MAX_VS]
_ANY_ACCESS: Final = REGISTER_CODES  # a stand-in register that every access of a queue holds
_NOT_NEEDED: Final = 99
_LOOKAHEAD: Final = 24  # instructions whose waits may be taken early, to save one
_WAIT: Final = opcode("s_waitcnt")
_WAIT_STORES: Final = opcode("s_waitcnt_vscnt")


def insert_waits(blocks: list[list[Inst]], chip: Chip) -> None:
    run_over_paths(blocks, _Waits(chip))


def _queue(inst: Inst) -> int:
    op = inst.op
    if op.is_vmem:
        return _VM if inst.dst >= 0 else _STORES
    if op.format == o.SMEM:
        return _SMEM
    if op.format == o.DS:
        return _LDS
    return _PARAMETERS if op.format == o.LDSDIR else _EXPORTS if op.format == o.EXP else -1


@final
class _Waits(Tracker):
    def __init__(self, chip: Chip) -> None:
        self.chip = chip
        # By queue: each held register's access, numbered in order of issue.
        self.held: list[dict[int, int]] = []
        self.issued = [0] * _QUEUES
        self.busy = 0  # a bit for each queue that holds a real register
        self.needed = [_NOT_NEEDED] * _QUEUES

    def run_block(self, insts: list[Inst], state: dict[int, int]) -> tuple[list[Inst], dict[int, int]]:
        self.held, self.issued, self.busy = [{} for _ in range(_QUEUES)], [0] * _QUEUES, 0
        for key, age in state.items():
            self.held[key & 7][key >> 3] = -age
            self.busy |= int(key >> 3 != _ANY_ACCESS) << (key & 7)
        out: list[Inst] = []
        for position, inst in enumerate(insts):
            if inst.flags & FENCE:
                self._need_fence(inst.control)
                self._wait(inst, out)
                continue
            if self.busy and self._need_registers(inst, _QUEUES):
                self._look_ahead(insts, position)
                self._wait(inst, out)
            out.append(inst)
            if not inst.op.is_valu and not inst.op.is_salu:
                self._issue(inst)
        left: dict[int, int] = {}
        for queue, held in enumerate(self.held):
            for register, number in held.items():
                left[register << 3 | queue] = min(self.issued[queue] - number, _LIMITS[queue] - 1)
        return out, left

    def _issue(self, inst: Inst) -> None:
        queue = _queue(inst)
        if queue < 0:
            return
        self.issued[queue] += 1
        held, number = self.held[queue], self.issued[queue]
        held[_ANY_ACCESS] = number
        for register in (
            [EXEC, *registers_read(inst, self.chip)]
            if queue == _EXPORTS
            else registers_written(inst, self.chip)
        ):
            held[register] = number
            self.busy |= 1 << queue

    def _need(self, queue: int, register: int) -> bool:
        held = self.held[queue]
        if register not in held:
            return False
        unordered = (
            queue == _SMEM or queue == _EXPORTS or (queue == _PARAMETERS and len(self.held[_EXPORTS]) > 0)
        )
        later = 0 if unordered else min(self.issued[queue] - held[register], _LIMITS[queue] - 1)
        self.needed[queue] = min(self.needed[queue], later)
        return True

    def _need_fence(self, spaces: int) -> None:
        if spaces & SPACE_SHARED:
            self._need(_LDS, _ANY_ACCESS)
        if spaces & ~SPACE_SHARED:
            self._need(_VM, _ANY_ACCESS)
            self._need(_STORES, _ANY_ACCESS)

    def _need_registers(self, inst: Inst, queues: int) -> bool:
        read, written = registers_read(inst, self.chip), registers_written(inst, self.chip)
        found = False
        for queue in range(queues):
            if not self.busy >> queue & 1:
                continue
            if queue != _EXPORTS:
                for register in read:
                    found = self._need(queue, register) or found
            if queue != _LDS or inst.op.format != o.DS:
                for register in written:
                    found = self._need(queue, register) or found
        return found

    def _look_ahead(self, insts: list[Inst], position: int) -> None:
        """Take now the waits that are about to follow, unless they are for a slower queue."""
        slow = self.needed[_VM] != _NOT_NEEDED
        for inst in insts[position + 1 : position + _LOOKAHEAD]:
            if inst.op.is_vmem and inst.dst >= 0:
                break
            before = self.needed[_VM]
            self._need_registers(inst, _EXPORTS)
            if not slow:
                self.needed[_VM] = before

    def _wait(self, user: Inst, out: list[Inst]) -> None:
        needed = self.needed
        lgkm, exp = min(needed[_LDS], needed[_SMEM]), min(needed[_PARAMETERS], needed[_EXPORTS])
        counts = [needed[_VM], lgkm, lgkm, exp, exp, needed[_STORES]]
        self.needed = [_NOT_NEEDED] * _QUEUES
        if user.op.format == o.VINTERP and exp != _NOT_NEEDED:
            user.imm, exp = min(user.imm, exp), _NOT_NEEDED  # it has a field for this
        if min(counts[_VM], lgkm, exp) != _NOT_NEEDED:
            encoded = f.waitcnt(
                self.chip, min(counts[_VM], f.MAX_VM), min(exp, f.MAX_EXP), min(lgkm, f.MAX_LGKM)
            )
            out.append(Inst(_WAIT, imm=encoded))
            out[-1].line = user.line
        if counts[_STORES] != _NOT_NEEDED:
            out.append(Inst(_WAIT_STORES, src0=NULL))
            out[-1].line = user.line
        for queue, count in enumerate(counts):
            if count != _NOT_NEEDED and (count == 0 or (queue != _SMEM and queue != _EXPORTS)):
                finished = self.issued[queue] - count
                self.held[queue] = {
                    register: at for register, at in self.held[queue].items() if at > finished
                }
                if len(self.held[queue]) < 2:
                    self.busy &= ~(1 << queue)
