"""Builds the calls of `convention.py`, and finds what to call in the shader binding table."""

from __future__ import annotations

from tepui.ir.nodes import NEVER, Instr
from tepui.ir.ops import alu, subgroup
from tepui.targets.amd import ops as amd
from tepui.targets.amd.rays.convention import CARRIED
from tepui.targets.amd.rays.payloads import Carried
from tepui.targets.amd.rays.words import joined, load_words, plus, pointed_at
from tepui.targets.amd.stages.hardware import Hardware


def record_at(hw: Hardware, table: int, index: Instr) -> Instr:
    """The address of a record, in one of `convention`'s tables."""
    b = hw.b
    low, high, stride = load_words(b, pointed_at(b, hw.scalar("tables")), table, 3)
    return plus(b, joined(b, [low, high]), b.alu(alu.IMUL, index, stride))


def call(
    hw: Hardware, target: Instr, carried: Carried, rest: Instr, arguments: list[Instr], results: int = 0
) -> list[Instr]:
    """All lanes have the same `target`. `rest` is the address of the words that are not `carried`."""
    count = len(CARRIED) + results if results else len(carried.ids + carried.registers)
    operands = [target, rest, *carried.words(), *arguments]
    words = hw.b.components(hw.b.emit(amd.CALL, 32, count, operands, count))
    carried.write(words)
    return words[len(CARRIED) :]


def call_each(
    hw: Hardware, target: Instr, carried: Carried, rest: Instr, arguments: list[Instr], results: list[int]
) -> None:
    """Calls each lane's `target` in turn, unless that is zero, and writes the variables in `results`."""
    b = hw.b
    b.begin_if(b.alu_with(alu.INE, target, 0), NEVER)
    b.begin_loop(NEVER)
    with_helpers = subgroup.WITH_HELPERS.of(1)  # as in a descriptor's loop
    first = b.emit(subgroup.READ_FIRST, 32, 1, [target], with_helpers)
    b.begin_if(b.alu(alu.IEQ, first, target), NEVER)
    for variable, value in zip(results, call(hw, first, carried, rest, arguments, len(results)), strict=True):
        b.write(variable, value)
    b.break_loop()
    b.end_if()
    b.end_loop()
    b.end_if()
