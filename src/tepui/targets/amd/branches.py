"""Tidies control flow once it is known which blocks are empty: jumps, skips and exec writes."""

from __future__ import annotations

from typing import Final

from tepui.targets.amd.emit import JUMP
from tepui.targets.amd.isa import opcode as o
from tepui.targets.amd.isa.inst import Inst
from tepui.targets.amd.isa.operands import EXEC, NONE, VCC, ZERO
from tepui.targets.amd.isa.table import opcode
from tepui.targets.amd.machine import FENCE, LEAVING_MASK

END: Final = opcode("s_endpgm")
_IF_NO_LANES: Final = opcode("s_cbranch_execz")
_MOVES: Final = [opcode("s_mov_b32"), opcode("s_mov_b64")]
_ANDS: Final = [opcode("s_and_b32"), opcode("s_and_b64")]
_AND_NOTS: Final = [opcode("s_and_not1_b32"), opcode("s_and_not1_b64")]
_SAVING_ANDS: Final = [opcode("s_and_saveexec_b32"), opcode("s_and_saveexec_b64")]
_SAVING_AND_NOTS: Final = [opcode("s_and_not0_saveexec_b32"), opcode("s_and_not0_saveexec_b64")]
_MASK_TESTS: Final = [opcode("s_cmp_lg_u32"), opcode("s_cmp_lg_u64")]
_SHORT: Final = 12  # issue cycles that cost less to run with no lanes than a branch does


def successors(blocks: list[list[Inst]], index: int) -> list[int]:
    insts = blocks[index]
    following = [index + 1] if index + 1 < len(blocks) else []
    if not insts:
        return following
    last = insts[-1]
    if last.op is END:
        return []
    return (
        following if last.target == NONE else [last.target] if last.op is JUMP else [last.target, *following]
    )


def tidy_branches(blocks: list[list[Inst]], mask_size: int) -> None:
    size = mask_size - 1
    if len(blocks) > 1:
        _simplify_jumps(blocks)
        _remove_short_skips(blocks)
        _collapse_empty_exits(blocks, size)
        _simplify_jumps(blocks)
    _merge_exec_writes(blocks, size)
    if len(blocks) > 1:
        _simplify_jumps(blocks)
    for insts in blocks:
        _branch_on_vcc(insts, size)


def _first_nonempty(blocks: list[list[Inst]]) -> list[int]:
    found = [len(blocks)] * (len(blocks) + 1)
    for index in range(len(blocks) - 1, -1, -1):
        found[index] = index if blocks[index] else found[index + 1]
    return found


def _simplify_jumps(blocks: list[list[Inst]]) -> None:
    filled = _first_nonempty(blocks)
    for insts in blocks:
        if insts and insts[-1].target != NONE:
            branch = insts[-1]
            for _ in range(4):  # an endless loop may be nothing but jumps
                branch.target = min(filled[branch.target], len(blocks) - 1)
                landing = blocks[branch.target][0]
                if landing.op is not JUMP and not (landing.op is _IF_NO_LANES and branch.op is _IF_NO_LANES):
                    break
                branch.target = landing.target
            if branch.op is JUMP and landing.op is END:
                branch.op, branch.target = END, NONE
    entered = _drop_unreachable(blocks)
    following = [len(blocks)] * (len(blocks) + 1)
    for index in range(len(blocks) - 1, -1, -1):
        insts, after = blocks[index], following[index + 1]
        if insts and index < insts[-1].target <= after:
            insts.pop()
        elif insts and insts[-1].target != NONE and after < len(blocks):
            branch, jump = insts[-1], blocks[after][0]
            if (
                jump.op is JUMP
                and branch.op.inverse is not None
                and after < branch.target <= following[after + 1]
            ):
                if not any(entered[index + 1 : after + 1]):
                    branch.op, branch.target = branch.op.inverse, jump.target
                    blocks[after].clear()
                    after = following[after + 1]
        following[index] = index if insts else after


def _drop_unreachable(blocks: list[list[Inst]]) -> list[bool]:
    """Also says which blocks a branch lands in."""
    reached, entered = [False] * len(blocks), [False] * len(blocks)
    pending = [0]
    while pending:
        index = pending.pop()
        if not reached[index]:
            reached[index] = True
            pending.extend(successors(blocks, index))
            if blocks[index] and blocks[index][-1].target != NONE:
                entered[blocks[index][-1].target] = True
    for index, insts in enumerate(blocks):
        if not reached[index]:
            insts.clear()
    return entered


def _idle_cost(inst: Inst) -> int:
    """The cycles that it takes with no lane active; too many if it must not run then."""
    op = inst.op
    if op.is_salu:
        return 1
    if op.is_valu and not op.traits & o.SCALAR_RESULT:
        return 4 if op.traits & (o.TRANSCENDENTAL | o.QUARTER_RATE) else 1
    if op.traits & o.STORE:
        return 2
    return 0 if inst.flags & FENCE and not inst.control else _SHORT + 1


def _remove_short_skips(blocks: list[list[Inst]]) -> None:
    """A skip lands where exec is set afresh, so running what it skips with no lanes changes nothing."""
    for index in range(len(blocks) - 1, -1, -1):
        insts = blocks[index]
        if not insts or insts[-1].op is not _IF_NO_LANES or insts[-1].target <= index:
            continue
        cost = 0
        for skipped in range(index + 1, insts[-1].target):
            for inst in blocks[skipped][: _SHORT + 1]:
                cost += _idle_cost(inst)
            if cost > _SHORT:
                break
        if cost <= _SHORT:
            insts.pop()


def _collapse_empty_exits(blocks: list[list[Inst]], size: int) -> None:
    """Where lanes leave through an arm with no code, switch them off at once."""
    previous: list[Inst] = []
    for insts in blocks:
        if insts and insts[0].flags & LEAVING_MASK:
            insts[0].flags &= ~LEAVING_MASK
            if previous and _invert_narrowing(previous, insts[0].src0, size):
                del insts[0]
        previous = insts or previous


def _invert_narrowing(insts: list[Inst], saved: int, size: int) -> bool:
    last = insts[-1]
    if last.dst == saved and (last.op is _SAVING_ANDS[size] or last.op is _SAVING_AND_NOTS[size]):
        last.op = _AND_NOTS[size] if last.op is _SAVING_ANDS[size] else _ANDS[size]
        last.dst, last.src0, last.src1 = EXEC, EXEC, last.src0
        return True
    if len(insts) < 2 or last.op.format != o.VOPC or last.dst != EXEC or last.op.inverse is None:
        return False
    save = insts[-2]
    if save.op is not _MOVES[size] or save.dst != saved or save.src0 != EXEC:
        return False
    last.op = last.op.inverse
    del insts[-2]
    return True


def _writes_only_exec(inst: Inst, size: int) -> bool:
    return inst.dst == EXEC and (
        inst.op is _MOVES[size] or inst.op is _ANDS[size] or inst.op is _AND_NOTS[size]
    )


def _merge_exec_writes(blocks: list[list[Inst]], size: int) -> None:
    """Drop a write that the next instruction overwrites, or let that one read its source."""
    following: Inst | None = None
    for insts in reversed(blocks):
        for position in range(len(insts) - 1, -1, -1):
            inst = insts[position]
            if following is not None and _writes_only_exec(inst, size):
                overwrites = _writes_only_exec(following, size)
                if following.op is END or (overwrites and following.src0 != EXEC and following.src1 != EXEC):
                    del insts[position]
                    continue
                if (
                    overwrites
                    and inst.op is _MOVES[size]
                    and position + 1 < len(insts)
                    and following.src1 != EXEC
                ):
                    following.src0 = inst.src0
                    del insts[position]
                    continue
            following = inst


def _branch_on_vcc(insts: list[Inst], size: int) -> None:
    if len(insts) < 2 or not insts[-1].op.traits & o.READS_SCC or insts[-1].target == NONE:
        return
    test = insts[-2]
    if test.op is _MASK_TESTS[size] and test.src0 == VCC and test.src1 == ZERO:
        insts[-1].op = opcode("s_cbranch_vccnz" if insts[-1].op.name.endswith("1") else "s_cbranch_vccz")
        del insts[-2]
