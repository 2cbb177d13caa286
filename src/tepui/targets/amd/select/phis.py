"""Phis: made when their construct opens, and given an operand as each edge is reached.

Most become machine phis. A boolean phi where lanes arrive at different times cannot, as its lanes
share one register: it becomes a mutable mask, to which each edge adds its own lanes.
"""

from __future__ import annotations

from typing import final

from tepui.backend import mir
from tepui.backend.mir import CONSTANT, LOGICAL, SCALAR, UNDEF, VECTOR, MachineBlock, MachineInstr, Value
from tepui.ir.doubles import works_on_doubles
from tepui.ir.nodes import Block, Instr
from tepui.ir.ops import alu, core
from tepui.ir.ops.op import SPACE_SHARED, TEXTURE
from tepui.targets.amd.isa.inst import Inst
from tepui.targets.amd.machine import LANE_MASK, UNIFORM_BOOLEAN
from tepui.targets.amd.select import booleans
from tepui.targets.amd.select.context import Selector
from tepui.targets.amd.select.scalar_floats import has_scalar_form


@final
class Gathered:
    """A mask that collects one boolean phi."""

    def __init__(self, phi: Instr, mask: Value) -> None:
        self.phi = phi
        self.mask = mask
        self.preset: Value | None = None  # what the lanes that have yet to arrive hold, if a constant
        self.alone = False  # only one edge writes it, once


@final
class Join:
    """A block where edges meet."""

    def __init__(self, s: Selector, source: Block, staggered: bool) -> None:
        self.s = s
        self.block = MachineBlock()
        self.phis: list[Instr] = []  # in step with block.phis
        self.gathered: list[Gathered] = []
        self.settled: Block | None = None  # an empty arm, whose operands were made ahead
        self.ahead: list[Value] = []
        for phi in source.phis:
            if phi.bits == 1:
                value = s.e.new_mask(UNIFORM_BOOLEAN if s.v.uniform(phi) else LANE_MASK)
            else:
                value = s.e.new(SCALAR if s.v.uniform(phi) and not _lives_in_vgprs(s, phi, 3) else VECTOR)
            value.line = phi.args[-1].line or value.line
            s.v.alias(phi, value)
            if phi.bits == 1 and staggered:
                value.mutable = True
                self.gathered.append(Gathered(phi, value))
            else:
                self.phis.append(phi)
                self.block.phis.append(MachineInstr(mir.PHI, [value], [], phi.line))

    @staticmethod
    def forward(s: Selector, source: Block) -> None:
        """The phis of a block with one predecessor are its operands."""
        for phi in source.phis:
            arg = phi.args[0]
            s.v.alias(phi, booleans.mask(s, arg) if phi.bits == 1 else s.v.value(arg))

    def prepare(self, empty_arm: Block | None) -> None:
        """Before the construct: start the masks, and do an empty arm's work so that it stays empty."""
        s = self.s
        self.settled = empty_arm
        edge = -1 if empty_arm is None else empty_arm.edge
        for gathered in self.gathered:
            start = s.masks.no_lanes if edge < 0 else booleans.mask(s, gathered.phi.args[edge])
            self._preset(gathered, start)
            gathered.alone = edge >= 0
        for position, phi in enumerate(self.phis if edge >= 0 else []):
            result = self.block.phis[position].results[0]
            operand = self._operand(phi, result.bank, edge)
            if operand.bank != result.bank and operand is not UNDEF:
                operand = s.e.copy(result.bank, operand)
                operand.number = result.number
            self.ahead.append(operand)

    def enter_loop(self, before: Block) -> None:
        for gathered in self.gathered:
            gathered.mask = self.s.e.new_mask()  # this one gathers the next trip's values
            gathered.mask.mutable = True
            self._preset(gathered, booleans.mask(self.s, gathered.phi.args[0]))
        self._fill_phis(before)

    def begin_trip(self) -> None:
        s = self.s
        for gathered in self.gathered:
            s.e.block.instrs.append(mir.copy(s.v.values[gathered.phi.id], gathered.mask, s.e.line))
            self._preset(gathered, s.masks.no_lanes)

    def arrive(self, pred: Block) -> None:
        """The current block is a logical predecessor."""
        if pred is not self.settled:
            for gathered in self.gathered:
                self._gather(gathered, gathered.phi.args[pred.edge])
        self._fill_phis(pred)

    def _fill_phis(self, pred: Block) -> None:
        for position, phi in enumerate(self.phis):
            made = self.block.phis[position]
            ahead = pred is self.settled
            made.operands.append(
                self.ahead[position] if ahead else self._operand(phi, made.results[0].bank, pred.edge)
            )
        self.s.e.block.link(self.block, LOGICAL)

    def _operand(self, phi: Instr, bank: int, edge: int) -> Value:
        s, arg = self.s, phi.args[edge]
        if arg.op is core.UNDEF and phi.bits != 1:
            return UNDEF
        if phi.bits == 1:
            return booleans.uniform_boolean(s, arg) if s.v.uniform(phi) else booleans.mask(s, arg)
        if phi.comps == 2 and arg.is_const():
            return mir.constant(arg.imm * 0x10001)
        return s.v.scalar(arg) if bank == SCALAR else s.v.value(arg)

    def _preset(self, gathered: Gathered, value: Value) -> None:
        self.s.e.block.instrs.append(mir.copy(gathered.mask, value, self.s.e.line))
        gathered.preset = value if value.bank == CONSTANT else None

    def _gather(self, gathered: Gathered, arg: Instr) -> None:
        s, mask, preset = self.s, gathered.mask, gathered.preset
        if arg.is_floating():
            if arg.op is not core.UNDEF and preset is not (
                s.masks.all_lanes if arg.imm else s.masks.no_lanes
            ):
                self._update(mask, "s_or" if arg.imm else "s_and_not1", mask, s.masks.exec)
        elif preset is s.masks.all_lanes:
            self._update(mask, "s_and_not1", mask, booleans.active_lanes(s, arg, True))
        else:
            lanes = booleans.active_lanes(s, arg)
            if preset is None:
                self._update(mask, "s_and_not1", mask, s.masks.exec)
            if preset is not None and gathered.alone:
                s.e.block.instrs.append(mir.copy(mask, lanes, s.e.line))
            else:
                self._update(mask, "s_or", mask, lanes)

    def _update(self, mask: Value, stem: str, a: Value, b: Value) -> None:
        self.s.e.emit(Inst(self.s.masks.op(stem)), [mask], [a, b])


def _lives_in_vgprs(s: Selector, value: Instr, depth: int) -> bool:
    """A guess, made before its operands are selected, at whether a uniform value is the vector unit's."""
    op = value.op
    if s.v.values[value.id] is not UNDEF:
        return s.v.in_vgpr(value)
    if (op is alu.U2U or op is alu.HIGH_32) and works_on_doubles(value.args[0]):
        return True
    if op is core.PHI or op is alu.BCSEL or op is core.EXTRACT or op is alu.FNEG or has_scalar_form(s, value):
        for arg in value.args:
            if depth and arg.bits != 1 and _lives_in_vgprs(s, arg, depth - 1):
                return True
        return False
    return (op.result_type == "f" and op is not alu.B2F) or value.has(TEXTURE) or op.space == SPACE_SHARED
