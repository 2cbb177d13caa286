"""From allocated machine IR to a list of instructions, in which markers still stand for ifs and loops."""

from __future__ import annotations

from typing import final

from tepui.backend import mir
from tepui.backend.code.expand import Expander
from tepui.backend.mir import MachineBlock, MachineInstr, Move, Program
from tepui.targets.apple import machine
from tepui.targets.apple.code import Step, registers_of
from tepui.targets.apple.isa.instruction import (
    BELOW_VALUE,
    KIND_MASK,
    NONE,
    REGISTER,
    VALUE_SHIFT,
    Instruction,
    Operand,
    immediate,
    register,
    uniform,
)
from tepui.targets.apple.isa.names import FORMATS
from tepui.targets.apple.machine import FIXED, NO_MODIFIERS
from tepui.targets.apple.select.emitter import operation_of


def expand(program: Program, first_spill: int) -> list[Step]:
    """`first_spill` is a byte of the stack."""
    return [step for block in _Expander(program, first_spill).run() for step in block.insts]


def load_constant(dest: Operand, bits: int, value: int) -> Instruction:
    return Instruction(f"ldimm{bits}", dest, [], {"value": value})


@final
class _Expander(Expander[Step]):
    def __init__(self, program: Program, first_spill: int) -> None:
        super().__init__(program, True)
        self.first_spill = first_spill

    def _add(
        self, name: str, dest: Operand, sources: list[Operand], modifiers: dict[str, int] = NO_MODIFIERS
    ) -> Step:
        step = Step(Instruction(name, dest, sources, modifiers), self.line, self.block.origin)
        self.block.insts.append(step)
        return step

    def leave(self, block: MachineBlock) -> None:
        for instr in block.instrs[block.end_of_body() :]:
            self.take_line(instr)
            self.moves(instr.moves)
            self.instruction(instr)
            if operation_of(instr).sources:
                self.block.insts[-1].divergent = block.divergent_line >= 0

    def instruction(self, instr: MachineInstr) -> None:
        operation, registers = operation_of(instr), instr.operand_registers
        name, dest = operation.name, operation.dest
        if name == machine.JOIN or name == machine.FENCE:
            return
        sources = operation.sources.copy()
        for index, source in enumerate(sources):
            if source & KIND_MASK == REGISTER:
                number = source >> VALUE_SHIFT
                unit = number if source & FIXED else registers[number >> 1] + (number & 1)
                sources[index] = Operand(source & BELOW_VALUE & ~FIXED | unit << VALUE_SHIFT)
        dest = Operand(dest | instr.result_registers[0] << VALUE_SHIFT if instr.results else dest & ~FIXED)
        if name == "mov" and sources[0] == dest:
            return
        step = self._add(name, dest, sources, operation.modifiers)
        if name == machine.EXPORT:
            for unit, value in zip(registers, instr.operands, strict=True):
                step.reads |= registers_of(register(unit, value.regclass.bits))
        elif operation.halts:
            self._add(machine.HALT, NONE, [])
            self._add(machine.END_IF, NONE, [])

    def copy(self, move: Move) -> None:
        bits = 16 * move.size
        dest = register(move.target, bits)
        if move.source_bank == mir.CONSTANT:
            self._add(f"ldimm{bits}", dest, [], {"value": move.source})
        else:
            source = (
                uniform(move.source, bits)
                if move.source_bank == mir.PHYSICAL
                else register(move.source, bits)
            )
            self._add("mov", dest, [source])

    def swap(self, move: Move) -> None:
        one, other = register(move.target, 16 * move.size), register(move.source, 16 * move.size)
        for dest in (one, other, one):
            self._add("xor", dest, [one, other])

    def _stack(self, instr: MachineInstr, bits: int) -> tuple[Operand, dict[str, int]]:
        return immediate(self.first_spill + 2 * instr.slot), {"format": FORMATS[f"i{bits}"], "mask": 1}

    def spill(self, instr: MachineInstr) -> None:
        bits = instr.operands[0].regclass.bits
        offset, modifiers = self._stack(instr, bits)
        self._add("stack_store", NONE, [register(instr.operand_registers[0], bits), offset], modifiers)

    def reload(self, instr: MachineInstr) -> None:
        bits = instr.results[0].regclass.bits
        offset, modifiers = self._stack(instr, bits)
        self._add("stack_load", register(instr.result_registers[0], bits), [offset], modifiers)
