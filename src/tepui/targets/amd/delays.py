"""From RDNA 3, s_delay_alu tells the scheduler to run another wave while an ALU result is on its way.

Only speed depends on these hints. One is given where an instruction would stall, and one hint can
serve two instructions that lie close together.
"""

from __future__ import annotations

from typing import Final, final

from tepui.targets.amd.cost import TRANSCENDENTAL, result_latency, unit_of
from tepui.targets.amd.isa import fields as f
from tepui.targets.amd.isa import opcode as o
from tepui.targets.amd.isa.chip import Chip
from tepui.targets.amd.isa.inst import Inst, marker, registers_read, registers_written
from tepui.targets.amd.isa.operands import M0, VCC
from tepui.targets.amd.isa.table import opcode

_DELAY: Final = opcode("s_delay_alu")
_WAIT: Final = opcode("s_waitcnt_depctr")
_DRAINS: Final = [_WAIT, opcode("s_barrier"), opcode("s_barrier_wait")]
_FURTHEST_SECOND: Final = 5


@final
class _Result:
    def __init__(self, ready_at: int, kind: int, number: int) -> None:
        self.ready_at = ready_at
        self.kind = kind  # one of the DELAY_ bases
        self.number = number  # among the instructions of its kind


def add_delays(insts: list[Inst], chip: Chip) -> list[Inst]:
    out: list[Inst] = []
    pending: dict[int, _Result] = {}
    now = vectors = transcendentals = 0
    open_hint = -1  # the position of a hint whose second half is free
    for inst in insts:
        op = inst.op
        if op.is_valu or op.is_salu:
            latest = _latest(inst, pending, now, chip)
            dependency = 0 if latest is None else _dependency(latest, now, vectors, transcendentals)
            if latest is not None and op.is_salu and latest.kind != f.DELAY_SALU:
                now = latest.ready_at  # it is not issued before then in any case, as LLVM and Mesa both note
            elif latest is not None and dependency:
                now = latest.ready_at
                if open_hint >= 0 and len(out) - open_hint - 1 <= _FURTHEST_SECOND:
                    out[open_hint].imm = f.delay_alu(out[open_hint].imm, len(out) - open_hint - 1, dependency)
                    open_hint = -1
                else:
                    open_hint = len(out)
                    out.append(marker(_DELAY, dependency, inst.line))
            if unit_of(op) == TRANSCENDENTAL:
                transcendentals += 1
                result = _Result(now + result_latency(op, chip), f.DELAY_TRANS, transcendentals)
            else:
                result = _Result(
                    now + result_latency(op, chip), f.DELAY_VALU if op.is_valu else f.DELAY_SALU, vectors + 1
                )
            vectors += int(op.is_valu)
            for register in registers_written(inst, chip):
                pending[register] = result
        elif op is _WAIT and chip.has_sgpr_hazard:
            pending = {key: each for key, each in pending.items() if not _is_awaited(key, each, inst.imm)}
        elif op in _DRAINS or op.format >= o.DS:
            pending = {}
        out.append(inst)
        now += chip.mask_dwords if op.is_valu else 1
    return out


def _is_awaited(register: int, result: _Result, wait: int) -> bool:
    """RDNA 4's waits are for scalar registers only, and leave vector results on their way."""
    if result.kind == f.DELAY_SALU:
        return not wait & ~f.DEPCTR_SALU_RESULTS
    return register < M0 and not wait & ~(f.DEPCTR_VALU_VCC if register >= VCC else f.DEPCTR_VALU_SGPRS)


def _latest(inst: Inst, pending: dict[int, _Result], now: int, chip: Chip) -> _Result | None:
    latest: _Result | None = None
    for register in registers_read(inst, chip):
        result = pending.get(register)
        if result is not None and result.ready_at > (now if latest is None else latest.ready_at):
            latest = result
    return latest


def _dependency(result: _Result, now: int, vectors: int, transcendentals: int) -> int:
    """0 if it is too far back to name."""
    if result.kind == f.DELAY_SALU:
        return result.kind + result.ready_at - now
    distance = 1 + (transcendentals if result.kind == f.DELAY_TRANS else vectors) - result.number
    return result.kind + distance if distance <= (3 if result.kind == f.DELAY_TRANS else 4) else 0
