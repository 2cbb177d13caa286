"""Turns byte offsets into what the instructions take: the index of an element, and a small constant.

An offset is mostly `index << k`, and the shift should cancel. But the optimiser works modulo 2^32, so from
`(i & 0x3fffffff) << 2` it makes `i << 2`, where `i` is not the index. `GUARD_INDICES` therefore runs first,
and hides from the rules whatever could set or clear the top bits of an index. After that, an offset that is
in range is also the true sum of its terms, and each term can be divided alone.
"""

from __future__ import annotations

from typing import Final, final

from tepui.analysis.intervals import alignment
from tepui.ir.builder import Builder
from tepui.ir.nodes import Instr
from tepui.ir.ops import alu, memory
from tepui.ir.ops.core import EXTRACT, PHI
from tepui.ir.ops.op import (
    MODULAR,
    SPACE_CONSTANT,
    SPACE_GLOBAL,
    SPACE_LOCAL,
    SPACE_PUSH,
    SPACE_SHARED,
    SPACE_SSBO,
    SPACE_UBO,
    WRITES_MEMORY,
)
from tepui.opt.addresses import element_bits
from tepui.opt.manager import Context, Pass
from tepui.targets.adreno.ops import ELEMENTS, OPAQUE

BYTE_REACH: Final = 1 << 12  # of the offset in `ldl`, `ldp`, `ldg` and their stores
ELEMENT_REACH: Final = 1 << 7  # in `ldib` and `stib`
_BY_ELEMENTS: Final = SPACE_SSBO | SPACE_UBO | SPACE_CONSTANT | SPACE_PUSH
_LARGE: Final = 1 << 20  # times any sensible stride, a smaller constant keeps its top bits
_DEEPEST: Final = 6


def _may_touch_top_bits(instr: Instr) -> bool:
    op = instr.op
    if op is PHI or op is alu.BCSEL or instr.bits != 32:
        return False
    last = instr.args[-1]
    if op is alu.ISHL:
        return last.is_const() and 1 << (last.imm & 31) >= _LARGE
    if op is alu.IAND and not last.is_const():
        return True  # unrolling may yet make it a constant
    return any([arg.is_const() and abs(arg.signed()) >= _LARGE for arg in instr.args])


def _guard_indices(context: Context) -> bool:
    pending: list[Instr] = []
    stored: dict[int, list[Instr]] = {}  # by address space: a load may be replaced by any of these
    for block in context.blocks():
        for instr in block.instrs:
            op = instr.op
            if op.offset_operand >= 0 and op.space & _BY_ELEMENTS:
                pending.append(instr.args[op.offset_operand])
            if op.offset_operand >= 0 and op.traits & WRITES_MEMORY:
                stored.setdefault(op.space, []).extend(instr.args[op.data_operand :])
    seen: set[int] = set()
    guarded: dict[int, Instr] = {}
    while pending:
        value = pending.pop()
        if value.id in seen or value.is_floating():
            continue
        seen.add(value.id)
        if value.op.offset_operand >= 0:
            pending += stored.pop(value.op.space, [])
        elif value.op is EXTRACT or value.op is PHI or value.op.traits & MODULAR:
            if value.op is not EXTRACT and _may_touch_top_bits(value):
                guarded[value.id] = value
            else:
                pending += value.args

    def visit(b: Builder, instr: Instr) -> Instr | None:
        return b.alu(OPAQUE, b.emit(instr.op, 32, 1, instr.args, 0)) if instr.id in guarded else None

    return bool(guarded) and context.rewrite_only(visit, [value.op for value in guarded.values()])


@final
class _Lowerer:
    def __init__(self, context: Context) -> None:
        self.ranges = context.ranges()

    def visit(self, b: Builder, access: Instr) -> Instr | None:
        op = access.op
        offset, base = access.args[op.offset_operand], access.get(memory.BASE)
        is_atomic = memory.ATOMIC in op.fields
        if op.space & (SPACE_SHARED | SPACE_LOCAL | SPACE_GLOBAL):
            near = 0 if is_atomic else base % BYTE_REACH
            return None if near == base else _at(b, access, b.alu_with(alu.IADD, offset, base - near), near)
        if offset.is_const():
            return None
        if op.space == SPACE_SSBO:
            size = element_bits(access) // 8
            return self._by_elements(b, access, size, size if is_atomic else size * ELEMENT_REACH)
        if op.space == SPACE_UBO:
            return self._by_elements(b, access, 16, 16)
        return self._by_elements(b, access, 4, BYTE_REACH // 4 if op.space == SPACE_PUSH else 4)

    def _by_elements(self, b: Builder, access: Instr, size: int, reach: int) -> Instr | None:
        """It is left as it is where its place within an element is not known."""
        offset, base = access.args[access.op.offset_operand], access.get(memory.BASE)
        shift = size.bit_length() - 1
        if self._alignment(offset) < size and not (base % size == 0 and self._is_aligned(access, size)):
            if not self._is_aligned(access, size):
                return None
            offset, base = b.alu_with(alu.IADD, offset, base), 0
        index, far = self._divided(b, offset, shift, _DEEPEST), base - base % reach
        if far:
            index = b.alu_with(alu.IADD, index, (far ^ 1 << 31) - (1 << 31) >> shift)
        return _at(b, access, b.alu_with(ELEMENTS, index, shift), base - far)

    def _is_aligned(self, access: Instr, size: int) -> bool:
        return max(1 << access.get(memory.ALIGN), element_bits(access) // 8) >= size

    def _alignment(self, value: Instr) -> int:
        return alignment(self.ranges.of(value))

    def _divided(self, b: Builder, offset: Instr, shift: int, depth: int) -> Instr:
        """`offset` is a multiple of 2^shift. A term may be negative, though the sum is not."""
        op, args = offset.op, offset.args
        if shift == 0:
            return offset
        if op is alu.ISHL and args[1].is_const():
            left = (args[1].imm & 31) - shift
            if left < 0:
                return self._divided(b, args[0], -left, depth)
            return b.alu_with(alu.ISHL, args[0], left) if left else args[0]
        if op is alu.IMUL and args[1].is_const() and args[1].imm % (1 << shift) == 0:
            return b.alu_with(alu.IMUL, args[0], args[1].signed() >> shift)
        if (op is alu.IADD or op is alu.ISUB) and depth and self._splits(offset, shift):
            return b.alu(
                op, self._divided(b, args[0], shift, depth - 1), self._divided(b, args[1], shift, depth - 1)
            )
        is_natural = depth == _DEEPEST or self.ranges.of(offset).high < 1 << 31
        return b.alu_with(alu.USHR if is_natural else alu.ISHR, offset, shift)

    def _splits(self, total: Instr, shift: int) -> bool:
        """Whether both terms divide, and at least one of them for nothing."""
        free = [arg.is_const() or arg.op in (alu.ISHL, alu.IMUL, alu.IADD) for arg in total.args]
        return any(free) and all([self._alignment(arg) >> shift for arg in total.args])


def _at(b: Builder, access: Instr, offset: Instr, base: int) -> Instr:
    args = access.args.copy()
    args[access.op.offset_operand] = offset
    return b.emit(access.op, access.bits, access.comps, args, memory.BASE.replace(access.imm, base))


def _lower_addresses(context: Context) -> bool:
    ops = context.census().accesses()
    return bool(ops) and context.rewrite_only(_Lowerer(context).visit, ops)


GUARD_INDICES: Final = Pass("adreno_guard_indices", _guard_indices)
LOWER_ADDRESSES: Final = Pass("adreno_addresses", _lower_addresses)
