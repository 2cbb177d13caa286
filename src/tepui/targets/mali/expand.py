"""Turns allocated machine IR into real instructions on real registers."""

from __future__ import annotations

from typing import final

from tepui.backend import mir
from tepui.backend.code.blocks import CodeBlock
from tepui.backend.code.effects import run_of
from tepui.backend.code.expand import Expander
from tepui.backend.mir import LOGICAL, VECTOR, MachineBlock, MachineInstr, Move, Program
from tepui.targets.mali import abi
from tepui.targets.mali import operation as pseudo
from tepui.targets.mali.architecture import Architecture
from tepui.targets.mali.code import (
    GLOBAL_MEMORY,
    LOCAL_MEMORY,
    SAMPLE_POSITION,
    SHARED_MEMORY,
    Step,
)
from tepui.targets.mali.instruction import (
    MODIFIER_MASK,
    NO_REGISTER,
    THREAD_MEMORY,
    VALUE_SHIFT,
    ZERO,
    Instruction,
    Source,
    T,
    constant,
    modified,
    register,
)
from tepui.targets.mali.operation import Operation, in_register, operation_of
from tepui.targets.mali.valhall.isa.fields import CONSTANT_INDEX


def expand(program: Program, arch: Architecture, spill_offset: int) -> list[CodeBlock[Step]]:
    """`spill_offset` is the byte in thread storage where spill slots begin."""
    expander = _Expander(program, arch, spill_offset)
    blocks = expander.run()
    expander.end.index = len(blocks)
    return [*blocks, expander.end]


@final
class _Expander(Expander[Step]):
    def __init__(self, program: Program, arch: Architecture, spill_offset: int) -> None:
        super().__init__(program, inherits_lines=True)
        self.arch = arch
        self.spill_offset = spill_offset
        self.end: CodeBlock[Step] = CodeBlock()  # where lanes go that leave early

    def _emit(
        self, name: str, modifiers: str, dest: int, sources: list[Source], immediates: list[int] | None = None
    ) -> Step:
        return self._append(Instruction(name, modifiers, dest, sources, immediates))

    def _append(self, instruction: Instruction) -> Step:
        step = Step(instruction, self.line)
        self.block.insts.append(step)
        return step

    def _message(self, instruction: Instruction, staging: int, reads: int, writes: int) -> Step:
        instruction.staging, instruction.reads, instruction.writes = (
            staging if reads else NO_REGISTER,
            reads,
            writes,
        )
        step = self._append(instruction)
        step.is_message = True
        return step

    # Copies and spills

    def copy(self, move: Move) -> None:
        if move.source_bank == mir.CONSTANT:
            self._set(move.target, move.source)
        else:
            source = register(move.source) if move.source_bank == VECTOR else Source(move.source)
            self._emit("MOV.i32", "", move.target, [source])

    def _set(self, dest: int, bits: int) -> None:
        if self.arch.has_immediate_adds and bits not in CONSTANT_INDEX:
            self._emit("IADD_IMM.i32", "", dest, [ZERO], [bits])
        else:
            self._emit("MOV.i32", "", dest, [constant(bits)])

    def swap(self, move: Move) -> None:
        first, second = move.target, move.source
        a, b = register(first), register(second)
        if not self.arch.has_clauses:
            for name, dest in (("IADD.u32", first), ("ISUB.u32", second), ("ISUB.u32", first)):
                self._emit(name, "", dest, [a, b])
        else:  # both halves of a tuple read before either writes
            self._emit("MOV.i32", "", first, [b]).leads = True
            self._emit("MOV.i32", "", second, [a])

    def _spill_slot(self, name: str, dest: int, slot: int) -> Instruction:
        byte = self.spill_offset + 4 * slot
        if self.arch.has_access_offsets:
            return Instruction(
                name, "force" if dest == NO_REGISTER else "force.unsigned", dest, [THREAD_MEMORY], [byte]
            )
        return Instruction(name, "tl", dest, [constant(byte), ZERO])

    def spill(self, instr: MachineInstr) -> None:
        count = len(instr.operand_registers)
        store = self._spill_slot(f"STORE.i{32 * count}", NO_REGISTER, instr.slot)
        self._message(store, instr.operand_registers[0], count, 0).stores = LOCAL_MEMORY

    def reload(self, instr: MachineInstr) -> None:
        load = self._spill_slot("LOAD.i32", instr.result_registers[0], instr.slot)
        self._message(load, NO_REGISTER, 0, 1).loads = LOCAL_MEMORY

    # Instructions

    def instruction(self, instr: MachineInstr) -> None:
        operation = operation_of(instr)
        name, results = operation.name, instr.result_registers
        sources = _sources(instr, operation)
        dest = results[0] if results else NO_REGISTER
        if operation.is_message:
            step = self._send(
                instr, operation, Instruction(name, operation.modifiers, dest, sources, operation.immediates)
            )
        elif len(results) == 2:
            step = self._two_results(operation, sources, results)
        elif name == pseudo.EXIT_IF:
            step = self._emit(
                "BRANCHZ" if self.arch.has_valhall_forms else "BRANCHZ.i32",
                "" if self.arch.has_valhall_forms else "ne",
                dest,
                sources,
            )
            self.branch_to(self.end, False)
            self.split()
        else:
            step = self._emit(name, operation.modifiers, dest, sources, operation.immediates)
        step.crosses_lanes, step.needs_helpers = operation.crosses_lanes, operation.needs_helpers
        if operation.pairs:
            step.reads |= 2 << (sources[0] >> VALUE_SHIFT)

    def _send(self, instr: MachineInstr, operation: Operation, message: Instruction) -> Step:
        name, writes = message.name, len(instr.results)
        staging = instr.operand_registers[0] if operation.staged else NO_REGISTER
        if name == pseudo.ATOMIC:
            operand = [register(staging)] if operation.staged else []
            first = f"ATOM_C{'' if operand else '1'}{'_RETURN' if writes else ''}.i32"
            self._emit(first, message.modifiers, NO_REGISTER, message.sources + operand).leads = True
            message = Instruction(
                "ATOM_CX", "", message.dest, [*message.sources, (operand or message.sources)[0]]
            )
        elif name == "LEA_ATTR_TEX":  # images are in the first table of attributes
            self._emit("DTSEL_IMM", "attribute_1", NO_REGISTER, message.sources[:1]).leads = True
            message.sources[0] = T
        elif name == "BLEND":
            message.dest, writes = NO_REGISTER if self.arch.has_valhall_forms else abi.LINK_REGISTER, 0
        step = self._message(message, staging, operation.staged, writes)
        step.loads, step.stores = _memories(instr.reads), _memories(instr.writes)
        if name == "BLEND":
            step.writes |= run_of(0, abi.BLEND_SCRATCH) | 1 << abi.LINK_REGISTER
            for number in instr.operand_registers[operation.staged + 1 :]:  # a second source colour
                step.staged |= 1 << number
            step.reads |= step.staged
        elif name.startswith(("LD_VAR", "VAR_TEX")):
            step.stores = SAMPLE_POSITION
        return step

    def _two_results(self, operation: Operation, sources: list[Source], results: list[int]) -> Step:
        name, modifiers, (low, high) = operation.name, operation.modifiers, results
        if name == pseudo.DESCRIPTOR:
            return self._descriptor(sources, operation.immediates[0], low)
        if name == pseudo.ADDRESS:
            return self._address(modifiers, sources, operation.immediates[0], results)
        if name == pseudo.CUBEFACE:
            self._emit("CUBEFACE1", "", low, sources).leads = True
            return self._emit("CUBEFACE2", "", high, [T])
        if name == pseudo.SEGMENT:
            self._emit("SEG_ADD", modifiers, low, sources[:1]).leads = True
            return self._emit("SEG_ADD", modifiers, high, sources[1:])
        step = self._emit(name, modifiers, low, sources, operation.immediates)
        step.writes = run_of(low, 2)
        return step

    def _address(self, kind: str, sources: list[Source], shift: int, results: list[int]) -> Step:
        low, high, offset = sources
        self._emit("SHADDXL." + kind, "", results[0], [low, offset], [shift]).leads = True
        return self._emit("SHADDXH.i32", "", results[1], [high, high])

    def _descriptor(self, table: list[Source], place: int, dest: int) -> Step:
        """A buffer's address. Its own two registers hold what is needed on the way."""
        if self.arch.has_resource_tables:
            handle = constant(place)
            if place not in CONSTANT_INDEX:
                self._set(dest, place)
                handle = register(dest)
            return self._message(Instruction("LEA_BUFFER", "", dest, [ZERO, handle]), NO_REGISTER, 0, 2)
        if place:
            self._set(dest, place)
            self._address("u32", [*table, register(dest)], 0, [dest, dest + 1])
            table = [register(dest), register(dest + 1)]
        return self._message(Instruction("LOAD.i64", "", dest, table), NO_REGISTER, 0, 2)

    def leave(self, block: MachineBlock) -> None:
        if block.end_of_body() == len(block.instrs):
            return
        instr = block.instrs[block.end_of_body()]
        operation = operation_of(instr)
        self.moves(instr.moves)
        self.take_line(instr)
        jumps = operation.name == pseudo.JUMP
        if jumps and self.arch.has_valhall_forms:
            self._emit("BRANCHZ", "eq", NO_REGISTER, [ZERO])
        else:
            self._emit(operation.name, operation.modifiers, NO_REGISTER, _sources(instr, operation))
        self.branch_to(self.starts[block.succs(LOGICAL)[-1].index], jumps)


def _memories(state: int) -> int:
    return state & (GLOBAL_MEMORY | SHARED_MEMORY) | (LOCAL_MEMORY if state & pseudo.ANY_LOCAL else 0)


def _sources(instr: MachineInstr, operation: Operation) -> list[Source]:
    registers, position = instr.operand_registers, operation.staged
    sources = operation.sources.copy()
    for index in range(len(sources)):
        if in_register(sources[index]):
            sources[index] = modified(register(registers[position]), sources[index] & MODIFIER_MASK)
            position += 1 + (operation.pairs >> index & 1)
    return sources
