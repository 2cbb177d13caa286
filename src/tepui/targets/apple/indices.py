"""Puts byte offsets and shift counts in the forms that the hardware takes, without changing their values.

An access to device memory takes an index in elements, which it shifts in 64 bits. So `4 x` in 32 bits is the
index x only if x < 2^30. Where that is not known, x is masked, which is cheaper than to shift the offset
right. Doing it in the IR lets accesses share an index, and loops and the preamble take their parts of it.
"""

from __future__ import annotations

from typing import Final, final

from tepui.ir.builder import Builder
from tepui.ir.nodes import Instr
from tepui.ir.ops import alu, memory
from tepui.ir.ops.op import (
    READS_MEMORY,
    SHIFT,
    SPACE_CONSTANT,
    SPACE_PUSH,
    SPACE_SSBO,
    SPACE_UBO,
    WRITES_MEMORY,
)
from tepui.opt.addresses import element_bits
from tepui.opt.manager import Context, Pass
from tepui.targets.apple import abi

_INDEXED: Final = SPACE_SSBO | SPACE_UBO | SPACE_PUSH | SPACE_CONSTANT
_DEEPEST: Final = 5


def _twos(number: int) -> int:
    return (number & -number).bit_length() - 1 if number else 32


def _factor(value: Instr, depth: int) -> int:
    """The log2 of a power of two that can be divided out of it by changing only constants."""
    op, args = value.op, value.args
    if value.is_const():
        return _twos(value.imm)
    if depth == 0:
        return 0
    if op is alu.IADD or op is alu.ISUB:
        return min(_factor(args[0], depth - 1), _factor(args[1], depth - 1))
    if op is alu.ISHL and args[1].is_const():
        return args[1].imm % 32
    return _twos(args[1].imm) if op is alu.IMUL and args[1].is_const() else 0


def _divided(b: Builder, value: Instr, count: int) -> Instr:
    """Right but for its top `count` bits."""
    op, args = value.op, value.args
    if value.is_const():
        return b.u32(value.signed() >> count)
    if op is alu.IADD or op is alu.ISUB:
        return b.alu(op, _divided(b, args[0], count), _divided(b, args[1], count))
    if op is alu.IMUL:
        return b.alu_with(op, args[0], args[1].signed() >> count)
    return args[0] if args[1].imm % 32 == count else b.alu_with(op, args[0], args[1].imm % 32 - count)


def _plus(b: Builder, value: Instr, number: int) -> Instr:
    if number and value.op is alu.IADD and value.args[1].is_const():
        value, number = value.args[0], number + value.args[1].signed()
    return b.alu_with(alu.IADD, value, number) if number else value


@final
class _Indexer:
    def __init__(self, context: Context) -> None:
        self.ranges = context.ranges()
        self.changed = False
        self.least_bases: dict[int, int] = {}  # of the accesses that share an offset, by its id
        for block in context.blocks():
            for instr in block.instrs:
                if instr.op.offset_operand >= 0 and instr.op.space & _INDEXED:
                    key, base = instr.args[instr.op.offset_operand].id, instr.get(memory.BASE)
                    self.least_bases[key] = min(base, self.least_bases.get(key, base))

    def visit(self, b: Builder, instr: Instr) -> Instr | None:
        at = 1 if instr.has(SHIFT) else instr.op.offset_operand
        old = instr.args[at]
        if not old.is_floating():
            instr.args[at] = (
                self._count(b, old, instr.bits) if instr.has(SHIFT) else self._offset(b, instr, old)
            )
            self.changed = self.changed or instr.args[at] is not old
        return None

    def _count(self, b: Builder, count: Instr, bits: int) -> Instr:
        return count if self.ranges.of(count).high < bits else b.alu_with(alu.IAND, count, bits - 1)

    def _offset(self, b: Builder, access: Instr, offset: Instr) -> Instr:
        size = element_bits(access) // 8
        scale, factor = size.bit_length() - 1, _factor(offset, _DEEPEST)
        if not scale or access.get(memory.BASE) % size:
            return offset
        if factor < scale:
            return b.alu_with(alu.ISHL, b.alu_with(alu.USHR, offset, scale), scale)
        is_atomic = access.has(READS_MEMORY) and access.has(WRITES_MEMORY)
        count = min(factor, scale + (0 if is_atomic else abi.MOST_INDEX_SHIFT))
        index = _divided(b, offset, count)
        if self.ranges.of(index).high >> 32 - count:
            # Shaders do read element -1 of an array inside a buffer, which should not be 4 GiB away.
            least = self.least_bases.get(offset.id, 0) >> count
            access.imm = memory.BASE.replace(access.imm, access.get(memory.BASE) - (least << count))
            index = b.alu_with(alu.IAND, _plus(b, index, least), 0xFFFFFFFF >> count)
        return b.alu_with(alu.ISHL, index, count)


def _make_indices(context: Context) -> bool:
    census = context.census()
    ops = [op for op in census.accesses() if op.space & _INDEXED] + census.having(SHIFT)
    wanted = False
    for block in context.blocks() if ops else []:
        for instr in block.instrs:
            at = 1 if instr.op.traits & SHIFT else instr.op.offset_operand
            wanted = wanted or (at >= 0 and not instr.args[at].is_floating())
    if not wanted:
        return False
    indexer = _Indexer(context)
    return context.rewrite_only(indexer.visit, ops) or indexer.changed


MAKE_INDICES: Final = Pass("apple_indices", _make_indices)
