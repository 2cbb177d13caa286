"""A float atomic as a loop round an integer compare-exchange, for memory that has only those."""

from __future__ import annotations

from typing import Final

from tepui.ir.builder import Builder
from tepui.ir.nodes import Instr
from tepui.ir.ops import alu, memory

_FLOAT_ADD: Final = memory.ATOMIC.names.index("fadd")
_COMPARE_EXCHANGE: Final = memory.ATOMIC.names.index("cmpxchg")


def is_float_atomic(instr: Instr) -> bool:
    return memory.ATOMIC in instr.op.fields and instr.get(memory.ATOMIC) >= _FLOAT_ADD


def by_compare_exchange(b: Builder, instr: Instr, args: list[Instr], imm: int) -> Instr:
    combine = [alu.FADD, alu.FMIN, alu.FMAX][instr.get(memory.ATOMIC) - _FLOAT_ADD]
    guess = b.variable(instr.bits)
    b.write(guess, b.const(instr.bits, 0))
    b.begin_loop(-1)
    expected = b.read(guess)
    operands = [*args[:-1], b.alu(combine, expected, args[-1]), expected]
    found = b.emit(instr.op, instr.bits, 1, operands, memory.ATOMIC.replace(imm, _COMPARE_EXCHANGE))
    b.write(guess, found)
    b.begin_if(b.alu(alu.IEQ, found, expected))
    b.break_loop()
    b.end_if()
    b.end_loop()
    return b.read(guess)
