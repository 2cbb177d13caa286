"""Apple's side of `opt/preamble.py`: what each instruction is worth there, and where results go."""

from __future__ import annotations

from typing import Final

from tepui.ir.nodes import Instr
from tepui.ir.ops import alu, core
from tepui.ir.ops import textures as tex
from tepui.ir.ops.memory import BINDING
from tepui.ir.ops.op import ALU, COMPARISON, SYSTEM_VALUE, TEXTURE, TRANSCENDENTAL
from tepui.ir.state import is_in_tile
from tepui.opt.preamble import FREE, STAYS, Preamble, make_preamble
from tepui.targets.apple.isa.instruction import Operand, uniform
from tepui.targets.apple.machine import register_bits
from tepui.targets.apple.select.context import Selection, Selector

_PARTS: Final = [alu.HIGH_16, alu.HIGH_32, core.VEC]
_COMPLEX: Final = [alu.IMUL, alu.UMUL_HIGH, alu.IMUL_HIGH, alu.ISHR, alu.USHR, alu.UBFE, alu.FFLOOR]
_COMPLEX_CYCLES: Final = 4
_LOAD: Final = 3


def _cost(instr: Instr) -> int:
    op = instr.op
    if op.traits & TEXTURE:
        return STAYS if op is tex.IMAGE_LOAD else _LOAD
    if (
        op.traits & (SYSTEM_VALUE | COMPARISON)
        or op in _PARTS
        or (op is alu.U2U and instr.bits < instr.args[0].bits)
    ):
        return FREE
    if not op.traits & ALU:
        return _LOAD
    return _COMPLEX_CYCLES if op.traits & TRANSCENDENTAL or op in _COMPLEX else 1


def _units(value: Instr) -> int:
    return max(value.bits // 16, 1)


def plan_preamble(s: Selection) -> Preamble:
    def cost(instr: Instr) -> int:
        reads_tile = instr.op is tex.FETCH and is_in_tile(
            s.shader.state, s.interface.bindings[instr.get(BINDING)]
        )
        return STAYS if reads_tile else _cost(instr)

    units = s.layout.units_for_values()
    plan = make_preamble(s.shader, s.blocks, cost, units // 2)
    if sum([_units(value) for value in plan.stored]) > units:  # there are many addresses among them
        plan = make_preamble(s.shader, s.blocks, cost, units // 4)
    return plan


def store_results(s: Selection, preamble: Selection, plan: Preamble, select: Selector) -> None:
    """Selects the preamble, and tells the main program where its results are."""
    s.v.moved = plan.moved
    firsts: dict[int, int] = {}
    for value, result in zip(plan.stored, plan.results, strict=True):
        first = firsts[result.id] = s.layout.take_for_value(_units(value))
        assert first >= 0
        if value.bits == 64:
            s.v.define_parts(value, [uniform(first), uniform(first + 2)])
        else:
            s.v.define(value, uniform(first, register_bits(value.bits)))
    waiting: list[Operand] = []  # neighbours from one load, which one instruction can store
    start, last = 0, None
    for instr in plan.shader.entry.instrs:
        select(preamble, instr)
        if instr.id not in firsts:
            continue
        if not (
            len(waiting) == 1 and last is not None and _follows(instr, last) and firsts[instr.id] == start + 2
        ):
            if waiting:
                preamble.store(start, waiting)
            start, waiting = firsts[instr.id], []
        waiting += preamble.v.parts(instr) if instr.bits == 64 else [preamble.v.plain(instr)]
        last = instr
    if waiting:
        preamble.store(start, waiting)


def _follows(instr: Instr, last: Instr) -> bool:
    are_parts = instr.op is core.EXTRACT and last.op is core.EXTRACT and instr.bits == 32
    return are_parts and instr.args[0] is last.args[0] and instr.imm == last.imm + 1
