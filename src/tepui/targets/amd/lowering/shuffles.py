"""RDNA 2's wave64: ds_bpermute stays within a lane's half of the wave, and crossing takes a visit to each."""

from __future__ import annotations

from tepui.ir.builder import Builder
from tepui.ir.interface import WORKGROUP_STAGES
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
    result = b.variable(instr.bits)
    in_own_half = b.alu(alu.BIT_SELECT, b.u32(31), wanted, own)
    b.write(result, b.emit(subgroup.SHUFFLE, instr.bits, 1, [value, in_own_half], 0))
    crosses = b.alu_with(alu.UGE, b.alu(alu.IXOR, own, wanted), 32)
    # With an exclusive or, all lanes cross or none. Helper lanes are in no ballot, yet may need a value.
    if instr.op is subgroup.SHUFFLE and b.shader.interface.stage in WORKGROUP_STAGES:
        _visit_wanted(b, value, wanted, crosses, result)
    else:
        _visit_all(b, value, wanted, crosses, result)
    return b.read(result)


def _offer(b: Builder, value: Instr, wanted: Instr, lane: Instr, result: int) -> Instr:
    """Gives one lane's value to those that want it, and says which they are."""
    offered, takes = b.emit(subgroup.READ_LANE, value.bits, 1, [value, lane], 0), b.alu(alu.IEQ, wanted, lane)
    b.write(result, b.alu(alu.BCSEL, takes, offered, b.read(result)))
    return takes


def _visit_all(b: Builder, value: Instr, wanted: Instr, crosses: Instr, result: int) -> None:
    counter = b.variable(32)
    b.begin_if(b.emit(subgroup.VOTE_ANY, 1, 1, [crosses], 0), NEVER)
    b.write(counter, b.u32(0))
    b.begin_loop(NEVER)
    _offer(b, value, wanted, b.read(counter), result)
    b.write(counter, b.alu_with(alu.IADD, b.read(counter), 1))
    _leave_if(b, b.alu_with(alu.IEQ, b.read(counter), 64))
    b.end_loop()
    b.end_if()


def _visit_wanted(b: Builder, value: Instr, wanted: Instr, crosses: Instr, result: int) -> None:
    """A trip for each lane that is wanted across the middle: few, in a scan or a broadcast."""
    wanted = b.alu_with(alu.IAND, wanted, 63)
    low, high = b.variable(32), b.variable(32)  # a mask of the lanes that still wait
    waiting = b.emit(subgroup.BALLOT, 32, 2, [crosses], 0)
    b.write(low, b.extract(waiting, 0))
    b.write(high, b.extract(waiting, 1))
    b.begin_loop(NEVER)
    _leave_if(b, b.alu_with(alu.IEQ, b.alu(alu.IOR, b.read(low), b.read(high)), 0))
    # An empty word has its first bit at -1, which is the greater.
    in_high = b.alu_with(alu.IOR, b.alu(alu.FIND_LSB, b.read(high)), 32)
    first = b.alu(alu.UMIN, b.alu(alu.FIND_LSB, b.read(low)), in_high)
    takes = _offer(b, value, wanted, b.emit(subgroup.READ_LANE, 32, 1, [wanted, first], 0), result)
    served = b.emit(subgroup.BALLOT, 32, 2, [takes], 0)
    for index, word in enumerate([low, high]):
        b.write(word, b.alu(alu.IAND, b.read(word), b.alu(alu.INOT, b.extract(served, index))))
    b.end_loop()


def _leave_if(b: Builder, condition: Instr) -> None:
    b.begin_if(condition)
    b.break_loop()
    b.end_if()
