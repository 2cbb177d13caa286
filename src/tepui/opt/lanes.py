"""Subgroup operations for hardware that can only read one lane for all, or every lane from one distance.

What is left are `ballot`, `read_lane`, `shuffle_xor` by a uniform mask, and the shuffles that `rotation_of`
recognises. None of these can wake an inactive lane, so partial results are passed along only where every lane
is active. Elsewhere a loop takes the active lanes in turn, which adds floats in another order: so sums and
products of floats must be lowered among the float lowerings.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Final, final

from tepui.analysis.divergence import Divergence
from tepui.ir import floats
from tepui.ir.builder import Builder
from tepui.ir.interface import COMPUTE
from tepui.ir.nodes import NEVER, Block, Instr
from tepui.ir.ops import alu, stage, subgroup
from tepui.ir.ops.core import EXTRACT
from tepui.ir.ops.op import ALU, KILLS_LANES, Op
from tepui.opt.lower_sizes import combiner
from tepui.opt.manager import Context, Pass

_FEW_LANES: Final = 8  # if a wave of 64 names no more, it reads from at least as many distances
_DEEPEST: Final = 3
_LARGEST_BATCH: Final = 8  # each value and its result hold a register throughout
_COMBINING: Final = [subgroup.REDUCE, subgroup.INCLUSIVE_SCAN, subgroup.EXCLUSIVE_SCAN]
_OTHERS: Final = [subgroup.SHUFFLE, subgroup.SHUFFLE_XOR, subgroup.COUNT_BELOW]
_FLOAT_IDENTITIES: Final = {alu.FADD: -0.0, alu.FMUL: 1.0, alu.FMIN: math.inf, alu.FMAX: -math.inf}


def rotation_of(index: Instr, lanes: int) -> Instr | None:
    """The distance, if a shuffle's index is that far above the lane's own, with or without wrapping round."""
    if index.op is alu.IAND and index.args[1].is_const() and index.args[1].imm == lanes - 1:
        index = index.args[0]
    if index.op is alu.IADD:
        for position in range(2):
            if index.args[position].op is stage.LANE_ID:
                return index.args[1 - position]
    return None


def first_lane_where(index: Instr) -> Instr | None:
    """The ballot, if an index is the lowest of its lanes, for a target that can read that lane directly."""
    ballot, words, pending = None, 0, [index]
    while pending:
        part, first = pending.pop(), 0
        if part.op is alu.UMIN:
            pending += part.args
            continue
        if part.op is alu.IOR and part.args[1].is_const():
            part, first = part.args[0], part.args[1].imm
        word = part.args[0] if part.op is alu.FIND_LSB else part
        if word is part or word.op is not EXTRACT or first != 32 * word.imm:
            return None
        if word.args[0].op is not subgroup.BALLOT or (ballot is not None and word.args[0] is not ballot):
            return None
        ballot, words = word.args[0], words | 1 << word.imm
    return ballot if words & words + 1 == 0 else None


def _identity(b: Builder, op: Op, bits: int) -> Instr:
    if op in _FLOAT_IDENTITIES:
        return b.const(bits, floats.encode(_FLOAT_IDENTITIES[op], bits))
    if op is alu.IMIN or op is alu.IMAX:
        return b.const(bits, (1 << bits - 1) - int(op is alu.IMIN))
    return b.const(bits, -1 if op is alu.UMIN or op is alu.IAND else int(op is alu.IMUL))


def _batches(blocks: list[Block]) -> dict[int, list[Instr]]:
    """Shuffles that can share a loop, as a vector's components do, by the id of the first."""
    batches: dict[int, list[Instr]] = {}
    for block in blocks:
        latest: dict[int, list[Instr]] = {}  # by the id of their index
        places: dict[int, int] = {}  # by id
        for place, instr in enumerate(block.instrs):
            places[instr.id] = place
            if instr.has(KILLS_LANES):
                latest.clear()
            if instr.op is not subgroup.SHUFFLE:
                continue
            value, index = instr.args[0], instr.args[1]
            batch = latest.get(index.id, [])
            if 0 < len(batch) < _LARGEST_BATCH and places.get(value.id, -1) < places[batch[0].id]:
                batch.append(instr)
            else:
                latest[index.id] = batches[instr.id] = [instr]
    return batches


@final
class _Lowerer:
    def __init__(self, context: Context, wanted: Callable[[Instr], bool]) -> None:
        shader = context.shader
        self.wanted = wanted
        self.lanes = context.profile.subgroup_size
        invocations = shader.interface.invocations()
        is_compute = shader.interface.stage == COMPUTE
        # The lanes that a subgroup starts with: a power of two, and all of them if it is `whole`.
        self.width = min(self.lanes, 1 << (invocations - 1).bit_length()) if is_compute else self.lanes
        whole = is_compute and invocations % self.width == 0
        self.divergence = Divergence(shader, context.blocks())
        self.together: set[int] = set()  # the ids of reductions and scans that find all those lanes active
        for block in context.blocks() if whole else []:
            ids = [instr.id for instr in block.instrs if instr.op in _COMBINING]
            if ids and self.divergence.runs_together(block):
                self.together.update(ids)
        self.batches = _batches(context.blocks()) if context.census().count(subgroup.SHUFFLE) > 1 else {}
        self.shuffled: dict[int, Instr] = {}  # by id, the results of those whose batch has had its loop

    def visit(self, b: Builder, instr: Instr) -> Instr | None:
        if instr.op in _COMBINING:
            return self._combine(b, instr) if self.wanted(instr) else None
        return _count_below(b, instr.args) if instr.op is subgroup.COUNT_BELOW else self._shuffle(b, instr)

    def _is_uniform(self, value: Instr) -> bool:
        divergent = self.divergence.values
        return value.is_floating() or (value.id < len(divergent) and not divergent[value.id])

    def _ballot(self, b: Builder, condition: Instr) -> list[Instr]:
        words = b.components(b.emit(subgroup.BALLOT, 32, -(-self.lanes // 32), [condition], 0))
        return words[: -(-self.width // 32)]

    def _lowest(self, b: Builder, condition: Instr) -> Instr:
        """The first lane where it holds, or else all ones."""
        lowest = b.u32(-1)
        for number, word in enumerate(self._ballot(b, condition)):
            lowest = b.alu(alu.UMIN, lowest, b.alu_with(alu.IOR, b.alu(alu.FIND_LSB, word), 32 * number))
        return lowest

    def _rotated(self, b: Builder, value: Instr, distance: Instr) -> Instr:
        index = b.alu_with(alu.IAND, b.alu(alu.IADD, _lane(b), distance), self.lanes - 1)
        return b.emit(subgroup.SHUFFLE, value.bits, 1, [value, index], 0)

    def _shuffle(self, b: Builder, instr: Instr) -> Instr | None:
        if instr.id in self.shuffled:
            return self.shuffled[instr.id].resolved()
        value, index = instr.args[0], instr.args[1]
        if instr.op is subgroup.SHUFFLE_XOR:
            if self._is_uniform(index):
                return None
            index = b.alu(alu.IXOR, _lane(b), index)
        elif self._is_uniform(index):
            return _read_lane(b, value, index)
        distance = rotation_of(index, self.lanes)
        if distance is not None and self._is_uniform(distance):
            return self._rotated(b, value, distance)
        if index.op is alu.ISUB and index.args[0].op is stage.LANE_ID and self._is_uniform(index.args[1]):
            return self._rotated(b, value, b.alu(alu.INEG, index.args[1]))
        batch = self.batches.get(instr.id, [instr])
        results = self._in_a_loop(b, [each.args[0].resolved() for each in batch], index)
        self.shuffled.update(zip([each.id for each in batch], results, strict=True))
        return results[0]

    def _lanes_named(self, index: Instr, depth: int) -> int:
        """A guess at how many lanes a wave names, if what varies counts up as an invocation's id does."""
        if self._is_uniform(index):
            return 1
        if not depth or not index.has(ALU):
            return self.lanes
        last = index.args[-1]
        if index.op is alu.IAND and last.is_const():
            return 1 << (last.imm & self.lanes - 1).bit_count()
        if index.op is alu.USHR and last.is_const():
            return max(self.lanes >> last.imm, 1)
        return math.prod([self._lanes_named(arg, depth - 1) for arg in index.args])

    def _in_a_loop(self, b: Builder, values: list[Instr], index: Instr) -> list[Instr]:
        """A trip serves all the lanes that read from one distance, or else all that read one lane.

        Every lane stays in the loop, as others may yet read it.
        """
        by_lane = self._lanes_named(index, _DEEPEST) <= _FEW_LANES
        own = b.alu_with(alu.IAND, index if by_lane else b.alu(alu.ISUB, index, _lane(b)), self.lanes - 1)
        results, waiting = [b.variable(value.bits) for value in values], b.variable(1)
        for result, value in zip(results, values, strict=True):
            b.write(result, value)
        b.write(waiting, b.boolean(True))
        b.begin_loop(NEVER)
        chosen = _read_lane(b, own, self._lowest(b, b.read(waiting)))
        served = b.alu(alu.IEQ, own, chosen)
        for result, value in zip(results, values, strict=True):
            moved = _read_lane(b, value, chosen) if by_lane else self._rotated(b, value, chosen)
            b.write(result, b.alu(alu.BCSEL, served, moved, b.read(result)))
        b.write(waiting, b.alu(alu.IAND, b.read(waiting), b.alu(alu.INOT, served)))
        b.break_if(b.alu(alu.INOT, b.emit(subgroup.VOTE_ANY, 1, 1, [b.read(waiting)], 0)))
        b.end_loop()
        return [b.read(result) for result in results]

    def _combine(self, b: Builder, instr: Instr) -> Instr:
        b.exact, b.relaxed = True, False
        if instr.id in self.together:
            return self._in_steps(b, instr)
        active = b.u32(-1 if self.width >= 32 else (1 << self.width) - 1)
        common = active
        for word in self._ballot(b, b.boolean(True)):
            common = b.alu(alu.IAND, common, word)
        result = b.variable(instr.bits)
        b.begin_if(b.alu(alu.IEQ, common, active), NEVER)
        b.write(result, self._in_steps(b, instr))
        b.begin_else()
        b.write(result, self._in_turn(b, instr))
        b.end_if()
        return b.read(result)

    def _in_steps(self, b: Builder, instr: Instr) -> Instr:
        op, value = combiner(instr), instr.args[0]
        if instr.op is subgroup.REDUCE:
            size = min(instr.get(subgroup.CLUSTER) or self.width, self.width)
            for step in range(size.bit_length() - 1):
                partner = b.emit(subgroup.SHUFFLE_XOR, value.bits, 1, [value, b.u32(1 << step)], 0)
                value = b.alu(op, value, partner)
            return value
        for step in range(self.width.bit_length() - 1):
            value = b.alu(op, value, self._from_below(b, op, value, 1 << step))
        return value if instr.op is subgroup.INCLUSIVE_SCAN else self._from_below(b, op, value, 1)

    def _from_below(self, b: Builder, op: Op, value: Instr, distance: int) -> Instr:
        moved = self._rotated(b, value, b.u32(self.lanes - distance))
        return b.alu(alu.BCSEL, b.alu_with(alu.UGE, _lane(b), distance), moved, _identity(b, op, value.bits))

    def _in_turn(self, b: Builder, instr: Instr) -> Instr:
        op, value, lane = combiner(instr), instr.args[0], _lane(b)
        total, current = b.variable(value.bits), b.variable(32)
        b.write(total, _identity(b, op, value.bits))
        b.write(current, b.emit(subgroup.READ_FIRST, 32, 1, [lane], 0))
        b.begin_loop(NEVER)
        other = b.read(current)
        if instr.op is subgroup.REDUCE:
            cluster = instr.get(subgroup.CLUSTER)
            counts = (
                b.alu_with(alu.ULT, b.alu(alu.IXOR, other, lane), cluster) if cluster else b.boolean(True)
            )
        else:
            counts = (
                b.alu(alu.UGE, lane, other)
                if instr.op is subgroup.INCLUSIVE_SCAN
                else b.alu(alu.ULT, other, lane)
            )
        combined = b.alu(op, b.read(total), _read_lane(b, value, other))
        b.write(total, b.alu(alu.BCSEL, counts, combined, b.read(total)))
        b.write(current, self._lowest(b, b.alu(alu.ULT, other, lane)))
        b.break_if(b.alu_with(alu.ILT, b.read(current), 0))
        b.end_loop()
        return b.read(total)


def _lane(b: Builder) -> Instr:
    return b.emit(stage.LANE_ID, 32, 1, [], 0)


def _read_lane(b: Builder, value: Instr, lane: Instr) -> Instr:
    return b.emit(subgroup.READ_LANE, value.bits, 1, [value, lane], 0)


def _count_below(b: Builder, words: list[Instr]) -> Instr:
    lane, total = _lane(b), b.u32(0)
    partly = b.alu(alu.INOT, b.alu(alu.ISHL, b.u32(-1), lane))
    for number, word in enumerate(words):
        reached = b.alu(alu.BCSEL, b.alu_with(alu.UGE, lane, 32 * number), partly, b.u32(0))
        below = b.alu(alu.BCSEL, b.alu_with(alu.UGE, lane, 32 * number + 32), b.u32(-1), reached)
        total = b.alu(alu.IADD, total, b.alu(alu.BIT_COUNT, b.alu(alu.IAND, word, below)))
    return total


def _lower(context: Context, ops: list[Op], wanted: Callable[[Instr], bool]) -> bool:
    census = context.census()
    present = [op for op in ops if census.count(op)]
    return bool(present) and context.rewrite_only(_Lowerer(context, wanted).visit, present)


def combine_by_shuffles(context: Context, wanted: Callable[[Instr], bool]) -> bool:
    """Lowers only the reductions and scans that are `wanted`."""
    return _lower(context, _COMBINING, wanted)


def _rounds(instr: Instr) -> bool:
    return combiner(instr) is alu.FADD or combiner(instr) is alu.FMUL


def _lower_all(context: Context) -> bool:
    return _lower(context, _COMBINING + _OTHERS, lambda _: True)


COMBINE_FLOATS: Final = Pass("combine_floats", lambda context: combine_by_shuffles(context, _rounds))
LOWER_LANES: Final = Pass("lower_lanes", _lower_all)
