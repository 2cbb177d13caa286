"""Tidies control flow once it is known which blocks are empty: jumps, skips and exec writes."""

from __future__ import annotations

from typing import Final

from tepui.backend.code.blocks import CodeBlock
from tepui.backend.code.jumps import drop_needless_branches, joined, thread_jumps
from tepui.targets.amd.emit import END
from tepui.targets.amd.isa import opcode as o
from tepui.targets.amd.isa.chip import Chip
from tepui.targets.amd.isa.inst import Inst
from tepui.targets.amd.isa.operands import EXEC, VCC, ZERO
from tepui.targets.amd.isa.table import opcode
from tepui.targets.amd.machine import FENCE, LEAVING_MASK
from tepui.targets.amd.timing import worth_a_skip

_IF_NO_LANES: Final = opcode("s_cbranch_execz")
_MOVES: Final = [opcode("s_mov_b32"), opcode("s_mov_b64")]
_ANDS: Final = [opcode("s_and_b32"), opcode("s_and_b64")]
_AND_NOTS: Final = [opcode("s_and_not1_b32"), opcode("s_and_not1_b64")]
_SAVING_ANDS: Final = [opcode("s_and_saveexec_b32"), opcode("s_and_saveexec_b64")]
_SAVING_AND_NOTS: Final = [opcode("s_and_not0_saveexec_b32"), opcode("s_and_not0_saveexec_b64")]
_MASK_TESTS: Final = [opcode("s_cmp_lg_u32"), opcode("s_cmp_lg_u64")]
_NEVER: Final = 1 << 20


def tidy_branches(blocks: list[CodeBlock[Inst]], chip: Chip) -> list[CodeBlock[Inst]]:
    """Gives fewer blocks, linked. Each step may empty some, which gives the next more to do."""
    size = chip.mask_dwords - 1
    if len(blocks) > 1:
        _simplify_jumps(blocks)
        _remove_short_skips(blocks, worth_a_skip(chip))
        _collapse_empty_exits(blocks, size)
        _simplify_jumps(blocks)
        blocks = joined(blocks, keeps_preheaders=True)
    _merge_exec_writes(blocks, size)
    if len(blocks) > 1:
        _simplify_jumps(blocks)
    blocks = joined(blocks, keeps_preheaders=True)  # waits go there
    for block in blocks:
        if block.target is not None:
            _branch_on_vcc(block.insts, size)
    return blocks


def _simplify_jumps(blocks: list[CodeBlock[Inst]]) -> None:
    thread_jumps(blocks, _passes)
    for block in blocks:
        target = block.target
        if block.jumps and target is not None and target.insts[0].op is END:
            block.insts[-1].op = END
            block.target, block.jumps, block.ends = None, False, True
    drop_needless_branches(blocks, _invert)


def _passes(block: CodeBlock[Inst], landing: CodeBlock[Inst]) -> bool:
    """The whole wave branches as one, so it may pass any jump. With no lanes, a second skip is taken too."""
    return landing.jumps or (landing.insts[0].op is _IF_NO_LANES and block.insts[-1].op is _IF_NO_LANES)


def _invert(branch: Inst) -> bool:
    if branch.op.inverse is None:
        return False
    branch.op = branch.op.inverse
    return True


def _idle_cost(inst: Inst) -> int:
    """The cycles that it takes with no lane active; too many if it must not run then."""
    op = inst.op
    if op.is_salu:
        return _NEVER if op.traits & o.JUMPS else 1
    if op.is_valu and not op.traits & (o.SCALAR_RESULT | o.DOUBLE | o.MATRIX):
        return 4 if op.traits & (o.TRANSCENDENTAL | o.QUARTER_RATE) else 1
    if op.traits & o.STORE:
        return 4
    return 0 if inst.flags & FENCE and not inst.control else _NEVER


def _remove_short_skips(blocks: list[CodeBlock[Inst]], short: int) -> None:
    """A skip lands where exec is set afresh, so running what it skips with no lanes changes nothing."""
    for block in reversed(blocks):
        target = block.target
        if target is None or block.insts[-1].op is not _IF_NO_LANES or target.index <= block.index:
            continue
        cost = 0
        for skipped in range(block.index + 1, target.index):
            for inst in blocks[skipped].insts[: short + 1]:
                cost += _idle_cost(inst)
            if cost > short:
                break
        if cost <= short:
            block.drop_branch()


def _collapse_empty_exits(blocks: list[CodeBlock[Inst]], size: int) -> None:
    """Where lanes leave through an arm with no code, switch them off at once."""
    previous: list[Inst] = []
    for block in blocks:
        insts = block.insts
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


def _merge_exec_writes(blocks: list[CodeBlock[Inst]], size: int) -> None:
    """Drop a write that the next instruction overwrites, or let that one read its source."""
    following: Inst | None = None
    for block in reversed(blocks):
        insts = block.insts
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
    if len(insts) < 2 or not insts[-1].op.traits & o.READS_SCC:
        return
    test = insts[-2]
    if test.op is _MASK_TESTS[size] and test.src0 == VCC and test.src1 == ZERO:
        insts[-1].op = opcode("s_cbranch_vccnz" if insts[-1].op.name.endswith("1") else "s_cbranch_vccz")
        del insts[-2]
