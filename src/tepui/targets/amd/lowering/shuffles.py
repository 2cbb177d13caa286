"""RDNA 2's wave64: ds_bpermute stays within a lane's half of the wave, and crossing takes a visit to each."""

from __future__ import annotations

from tepui.ir.builder import Builder
from tepui.ir.nodes import NEVER, Instr
from tepui.ir.ops import alu, stage, subgroup
from tepui.ir.rewrite import rewrite
from tepui.opt.manager import Context


def lower_wide_shuffles(context: Context) -> bool:
    census = context.census()
    if not census.count(subgroup.SHUFFLE) + census.count(subgroup.SHUFFLE_XOR):
        return False
    return rewrite(Builder(context.shader), _shuffle_lane_by_lane)


def _shuffle_lane_by_lane(b: Builder, instr: Instr) -> Instr | None:
    if instr.op is not subgroup.SHUFFLE and instr.op is not subgroup.SHUFFLE_XOR:
        return None
    value, wanted = instr.args
    own = b.emit(stage.LANE_ID, 32, 1, [], 0)
    if instr.op is subgroup.SHUFFLE_XOR:
        if wanted.is_const() and wanted.imm < 32:
            return None
        wanted = b.alu(alu.IXOR, own, wanted)
    elif wanted.is_const():
        return None
    result, counter = b.variable(instr.bits), b.variable(32)
    in_own_half = b.alu(alu.BIT_SELECT, b.u32(31), wanted, own)
    b.write(result, b.emit(subgroup.SHUFFLE, instr.bits, 1, [value, in_own_half], 0))
    crosses = b.alu_with(alu.UGE, b.alu(alu.IXOR, own, wanted), 32)
    b.begin_if(b.emit(subgroup.VOTE_ANY, 1, 1, [crosses], 0), NEVER)
    b.write(counter, b.u32(0))
    b.begin_loop(NEVER)
    lane = b.read(counter)
    offered = b.emit(subgroup.READ_LANE, instr.bits, 1, [value, lane], 0)
    b.write(result, b.alu(alu.BCSEL, b.alu(alu.IEQ, wanted, lane), offered, b.read(result)))
    b.write(counter, b.alu(alu.IADD, lane, b.u32(1)))
    b.begin_if(b.alu(alu.IEQ, b.read(counter), b.u32(64)))
    b.break_loop()
    b.end_if()
    b.end_loop()
    b.end_if()
    return b.read(result)
