"""Appends machine instructions, keeping each within the constant bus and its one literal."""

from __future__ import annotations

from typing import Final, final

from tepui.backend import mir
from tepui.backend.mir import (
    CONSTANT,
    SCALAR,
    UNDEF,
    VECTOR,
    Group,
    MachineBlock,
    MachineInstr,
    Value,
)
from tepui.backend.select.cursor import Cursor, ScopedCache
from tepui.ir.nodes import Instr
from tepui.targets.amd import machine
from tepui.targets.amd.constant_bus import excess_scalar, is_literal
from tepui.targets.amd.isa import opcode as o
from tepui.targets.amd.isa.chip import Chip
from tepui.targets.amd.isa.inst import Inst
from tepui.targets.amd.isa.opcode import Opcode
from tepui.targets.amd.isa.operands import M0, VCC
from tepui.targets.amd.isa.table import opcode
from tepui.targets.amd.machine import REGISTER_FILES
from tepui.targets.amd.select.masks import Masks

ZERO: Final = mir.constant(0)
FLOAT_ONE: Final = mir.constant(0x3F800000)
_FMA: Final = opcode("v_fma_f32")
_ANY_SGPR: Final = mir.physical(0)
_NEARBY: Final = 12
_READ_FIRST: Final = opcode("v_readfirstlane_b32")


@final
class Emitter(Cursor):
    def __init__(self, chip: Chip) -> None:
        super().__init__(REGISTER_FILES)
        self._pairs = chip.has_dual_issue and chip.wave == 32
        self.masks = Masks(chip)
        self.whole_wave_vgprs = 0
        self.scc: Instr | None = None  # the boolean that SCC holds
        self.scc_inverted = False
        self._constants: ScopedCache[int, Value] = ScopedCache(self.scope)  # in SGPRs
        self._scalar_copies: dict[int, Value] = {}  # likewise, but made again in each block
        # A copy to a VGPR fills only the active lanes, so these two last until the block or exec changes.
        self._vector_copies: dict[int, Value] = {}
        self._vector_groups: dict[str, list[Value]] = {}
        self.quad_corners: dict[int, Value] = {}  # likewise: by a value's id, that of each quad's first lane

    def start(self, block: MachineBlock) -> None:
        super().start(block)
        self.scc = None
        self._vector_copies, self._vector_groups, self._scalar_copies = {}, {}, {}
        self.quad_corners = {}

    def exec_changed(self, copy: Value | None = None) -> None:
        self.masks.exec_copy = copy
        self.masks.clean = set()
        self._vector_copies, self._vector_groups, self.quad_corners = {}, {}, {}

    def forget_constants(self) -> None:
        self._constants.clear()

    # Values

    def new(self, bank: int, size: int = 1) -> Value:
        return self.program.new_value(REGISTER_FILES[bank].class_for(32 * size), self.line)

    def new_mask(self, form: int = machine.LANE_MASK) -> Value:
        mask = self.new(SCALAR, self.masks.size)
        mask.number = form
        return mask

    def read_first(self, value: Value) -> Value:
        result = self.new(SCALAR)
        self.emit(Inst(_READ_FIRST), [result], [value])
        return result

    def vgpr(self, value: Value) -> Value:
        if value.bank == VECTOR:
            return value
        if value.mutable or value.bank == mir.PHYSICAL:
            return self.copy(VECTOR, value)
        key = ~value.number if value.bank < 0 else value.id
        if key not in self._vector_copies:
            self._vector_copies[key] = self.copy(VECTOR, value)
        return self._vector_copies[key]

    def vgprs(self, values: list[Value]) -> list[Value]:
        """For a group. One with no VGPR in it is copied once for all its uses in the block."""
        if len(values) == 1:
            return [self.vgpr(values[0])]
        if any(value.bank == VECTOR or value.mutable for value in values):
            return values
        key = repr(values)
        if key not in self._vector_groups:
            self._vector_groups[key] = [self.copy(VECTOR, value) for value in values]
        return self._vector_groups[key]

    def sgpr(self, value: Value) -> Value:
        """A constant goes to an SGPR, unless it is inline."""
        if not is_literal(value, 32, False):
            return value
        known = self._constants.recall(value.number)
        return known or self._constants.remember(value.number, self.copy(SCALAR, value))

    def _scalar_copy(self, value: Value) -> Value:
        key = ~value.number
        if key not in self._scalar_copies:
            self._scalar_copies[key] = self.copy(SCALAR, value)
        return self._scalar_copies[key]

    def copy(self, bank: int, value: Value) -> Value:
        result = self.new(bank, value.size)
        self.block.instrs.append(mir.copy(result, value, self.line))
        return result

    # Instructions

    def emit(self, inst: Inst, results: list[Value], operands: list[Value]) -> MachineInstr:
        instr = MachineInstr(mir.MACHINE, results, operands, self.line)
        instr.payload = inst
        traits = inst.op.traits
        if traits & o.WRITES_SCC:
            instr.writes = machine.SCC_STATE
            self.scc = None
        if traits & o.READS_SCC:
            instr.reads = machine.SCC_STATE
        if traits & o.READS_M0:
            instr.reads = machine.M0_STATE
        self.block.instrs.append(instr)
        return instr

    def pinned(self, inst: Inst, results: list[Value], operands: list[Value]) -> MachineInstr:
        instr = self.emit(inst, results, operands)
        instr.flags |= mir.KEEP | mir.PINNED
        return instr

    def set_m0(self, value: Value) -> None:
        self.emit(Inst(opcode("s_mov_b32")), [mir.physical(M0)], [value]).writes = machine.M0_STATE

    def salu(self, op: Opcode, a: Value, b: Value | None = None) -> Value:
        operands = [a] if b is None else [a, b]
        if b is not None and a.bank == CONSTANT and b.bank == CONSTANT and a.number != b.number:
            operands[0] = self.sgpr(a) if is_literal(b, op.src_bits[1], False) else a
        results = [self.new(SCALAR, op.dst_bits >> 5)] if op.dst_bits else []
        self.emit(Inst(op), results, operands)
        return results[0] if results else UNDEF

    def valu(self, op: Opcode, a: Value, b: Value | None = None, c: Value | None = None) -> Value:
        return self.vector(Inst(op), [a] if b is None else [a, b] if c is None else [a, b, c])

    def vector(self, inst: Inst, operands: list[Value]) -> Value:
        op = inst.op
        self.legalise(op, operands)
        if op.format == o.VOPC:
            result = self.new_mask()
            result.preferred = VCC
            self.masks.clean.add(result.id)
        else:
            result = self.new(SCALAR if op.traits & o.SCALAR_RESULT else VECTOR)
        made = self.emit(inst, [result], operands)
        if self._pairs and (op.dual_code >= 0 or op is _FMA):  # which may become v_fmac_f32
            made.flags |= mir.PAIRS
        return result

    def legalise(self, op: Opcode, operands: list[Value]) -> None:
        """Copy operands to VGPRs until the rest fit the constant bus, with one literal at most."""
        position = excess_scalar(op, operands)
        while position >= 0:
            value = operands[position]
            if value.bank == CONSTANT and op.src_bits[position] == 32 and op.format != o.VOP3P:
                operands[position] = _ANY_SGPR  # the scalar unit has time to spare for a second literal
                if excess_scalar(op, operands) < 0:
                    operands[position] = self._scalar_copy(value)
                    return
            operands[position] = self.vgpr(value)
            position = excess_scalar(op, operands)

    def join(self, low: Value, high: Value) -> Value:
        """Two scalars as one aligned pair."""
        pair = self.new(SCALAR, 2)
        instr = MachineInstr(mir.MACHINE, [pair], [low, high], self.line)
        tie(instr, Group(True, 0, 1, 2, SCALAR), Group(False, 0, 2, 2, SCALAR))
        self.block.instrs.append(instr)
        return pair

    def split(self, pair: Value) -> list[Value]:
        halves = [self.new(SCALAR), self.new(SCALAR)]
        instr = MachineInstr(mir.MACHINE, list(halves), [pair], self.line)
        tie(instr, Group(True, 0, 2, 2, SCALAR), Group(False, 0, 1, 2, SCALAR))
        self.block.instrs.append(instr)
        return halves

    def whole_wave(self, index: int) -> Value:
        self.whole_wave_vgprs = max(self.whole_wave_vgprs, index + 1)
        return mir.physical(machine.WHOLE_WAVE + index)

    def since_exec_changed(self, made: MachineInstr) -> bool:
        """Whether this is one of the last few instructions, and ran with the lanes that are active now."""
        instrs = self.block.instrs
        for position in range(len(instrs) - 1, max(len(instrs) - _NEARBY, 0) - 1, -1):
            if instrs[position] is made or instrs[position].flags & mir.PINNED:
                return instrs[position] is made
        return False


def tie(instr: MachineInstr, results: Group, operands: Group) -> None:
    instr.add_group(results).tied = instr.add_group(operands)
