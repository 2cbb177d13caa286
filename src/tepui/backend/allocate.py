"""Register allocation: one walk over the blocks, giving each value a register where it is defined.

Spilling has made sure that there is always room. A value may move (its live range is split) to make
way for a group. Instructions record their own registers, so nothing is renamed; at the end, each edge
gets a parallel copy for its phis and for the values that its two ends keep in different places.
"""

from __future__ import annotations

from typing import Final, final

from tepui.backend.affinity import Affinities
from tepui.backend.arrange import Arrangement
from tepui.backend.mir import (
    BANKS,
    COPY,
    EARLY_CLOBBER,
    NO_EDGE_MOVES,
    NO_MOVES,
    NO_REGISTERS,
    UNDEFINED,
    VECTOR,
    EdgeMoves,
    MachineBlock,
    MachineInstr,
    Move,
    Program,
    Value,
)
from tepui.backend.parallel_copy import sequence
from tepui.backend.registers import MOST_REGISTERS, RegisterFile, alignment, window

# `[register]` at index `1 + register`. Most instructions have one result, and share these lists.
_ALONE: Final = [[register] for register in range(-1, MOST_REGISTERS)]


def allocate(program: Program, allowed: list[int], rotate: bool = False) -> bool:
    """`allowed` has a mask of registers for each bank; fixed groups may lie outside it.

    `rotate` spreads VECTOR values over the bank, which leaves a later scheduler more freedom.
    Needs liveness and isolated groups. If the program doesn't fit, it can be tried again.
    """
    return _Allocator(program, allowed, rotate).run()


@final
class _Allocator:
    def __init__(self, program: Program, allowed: list[int], rotate: bool) -> None:
        self.rotate = rotate
        self.program = program
        self.where = [-1] * len(program.values)
        self.files = [RegisterFile(bank, allowed[bank], self.where) for bank in BANKS]
        self.affinities = Affinities(program)
        self.affinities.reserve_fixed(self.files)
        self.local = [True] * len(program.values)
        # By bank and block, in step with live_in and live_out.
        self.entry_registers: list[list[list[int]]] = [[], []]
        self.exit_registers: list[list[list[int]]] = [[], []]

    def run(self) -> bool:
        for block in self.program.blocks:
            for bank in BANKS:
                self.entry_registers[bank].append(self._enter(block, bank))
            if block.phis and not self._place_phis(block):
                return False
            for instr in block.instrs:
                if not self._place(instr):
                    return False
            for bank in BANKS:
                self.exit_registers[bank].append(self._registers(block.live_out(bank)))
        for block in self.program.blocks:
            self._add_edge_moves(block)
        self.program.registers_touched = [file.ever_used for file in self.files]
        return True

    def _registers(self, values: list[Value]) -> list[int]:
        if not values:
            return NO_REGISTERS
        where = self.where
        return [where[value.id] if value.bank >= 0 else -1 for value in values]

    def _recall(self, block: MachineBlock, bank: int) -> None:
        registers = self.exit_registers[bank][block.index]
        for position, value in enumerate(block.live_out(bank)):
            self.where[value.id] = registers[position]

    def _enter(self, block: MachineBlock, bank: int) -> list[int]:
        file = self.files[bank]
        file.used = 0
        if not block.live_in(bank):
            return NO_REGISTERS
        self._recall(_leading_pred(block, bank), bank)
        for value in block.live_in(bank):
            file.take(value, self.where[value.id])
            self.local[value.id] = False
        return self._registers(block.live_in(bank))

    def _place_phis(self, block: MachineBlock) -> bool:
        offers: list[list[int]] = [[] for _ in block.phis]
        for bank in BANKS:
            leader = _leading_pred(block, bank) if block.preds(bank) else None
            for edge, pred in enumerate(block.preds(bank)):
                if pred.index >= block.index:
                    continue
                self._recall(pred, bank)
                for position, phi in enumerate(block.phis):
                    if phi.results[0].bank == bank and phi.operands[edge].bank == bank:
                        rank = 0 if pred is leader else len(offers[position])
                        offers[position].insert(rank, self.where[phi.operands[edge].id])
            for position, value in enumerate(block.live_in(bank)):
                self.where[value.id] = self.entry_registers[bank][block.index][position]

        unplaced: list[Value] = []
        for position, phi in enumerate(block.phis):
            if not self._accept_offer(phi.results[0], offers[position]):
                unplaced.append(phi.results[0])
        for value in unplaced:
            register = self._choose(value, -1, self.files[value.bank].used)
            if register < 0:
                return False
            self.files[value.bank].take(value, register)
        for phi in block.phis:
            value = phi.results[0]
            phi.result_registers = [self.where[value.id]]
            self.affinities.defined(value, self.files[value.bank], True)
            self.local[value.id] = block.loop_end < 0
            if phi.unused:
                self.files[value.bank].release(value)
        return True

    def _accept_offer(self, value: Value, offers: list[int]) -> bool:
        file, home = self.files[value.bank], self.affinities.home(value)
        for register in [home, *offers] if home in offers else offers:
            if file.fits(register, value.size, alignment(value), file.used):
                file.take(value, register)
                return True
        return False

    def _choose(self, value: Value, hint: int, busy: int) -> int:
        file, size, align = self.files[value.bank], value.size, alignment(value)
        register = self.affinities.wish(value, file, busy)
        if register >= 0:
            return register
        if hint >= 0 and file.fits(hint, size, align, busy | file.reserved):
            return hint
        if value.preferred >= 0 and file.fits(value.preferred, size, align, busy):
            return value.preferred
        return file.find_next(busy) if self.rotate and value.bank == VECTOR else file.find(size, align, busy)

    def _place(self, instr: MachineInstr) -> bool:
        instr.moves = NO_MOVES
        instr.operand_registers = self._registers(instr.operands)
        simple = not instr.groups and len(instr.results) < 2 and not instr.flags & EARLY_CLOBBER
        if not (simple and self._place_simple(instr)) and not self._place_arranged(instr):
            return False
        for position, value in enumerate(instr.results):
            if value.bank >= 0:
                file = self.files[value.bank]
                file.take(value, instr.result_registers[position])
                self.affinities.defined(value, file, False)
                self.local[value.id] = not value.mutable
                if instr.unused >> position & 1:
                    file.release(value)
        if instr.latency and instr.unused and self.rotate:
            self._note_load(instr)
        if instr.kind == COPY:
            moves: list[Move] = []
            _add_moves(
                moves,
                instr.results[0],
                instr.result_registers[0],
                instr.operands[0],
                instr.operand_registers[0],
            )
            instr.moves = instr.moves + sequence(moves)
        return True

    def _note_load(self, instr: MachineInstr) -> None:
        masks = [0, 0]
        for position, value in enumerate(instr.results):
            masks[instr.unused >> position & 1] |= window(instr.result_registers[position], value.size)
        self.files[instr.results[0].bank].note_load(masks[0], masks[1])

    def _place_simple(self, instr: MachineInstr) -> bool:
        self._release_killed(instr)
        if not instr.results or instr.results[0].bank < 0:
            instr.result_registers = _ALONE[0] if instr.results else NO_REGISTERS
            return True
        value = instr.results[0]
        reused = 0 if instr.kind == COPY else instr.reuses
        hint = (
            instr.operand_registers[reused]
            if reused >= 0 and instr.operands[reused].bank == value.bank
            else -1
        )
        register = self._choose(value, hint, self.files[value.bank].used)
        instr.result_registers = _ALONE[1 + register]
        if register < 0:
            for position, operand in enumerate(instr.operands):
                if instr.kills >> position & 1:
                    self.files[operand.bank].take(operand, instr.operand_registers[position])
        return register >= 0

    def _release_killed(self, instr: MachineInstr) -> None:
        if instr.kills:
            for position, operand in enumerate(instr.operands):
                if instr.kills >> position & 1:
                    file = self.files[operand.bank]
                    file.release(operand)
                    if file.cooling:
                        file.note_arrival(self.where[operand.id])

    def _place_arranged(self, instr: MachineInstr) -> bool:
        arrangements: list[Arrangement] = []
        for file in self.files:
            if _needs_bank(instr, file.bank):
                arrangement = Arrangement(instr, file, self.affinities, self.local)
                if not arrangement.solve():
                    return False
                if arrangement.moved or arrangement.copies:
                    instr.moves = instr.moves + sequence(arrangement.moves())
                arrangements.append(arrangement)
        instr.operand_registers = self._registers(instr.operands)
        instr.result_registers = [-1] * len(instr.results)
        for arrangement in arrangements:
            for index, group in enumerate(arrangement.groups):
                registers = instr.result_registers if group.results else instr.operand_registers
                members, register = instr.members(group), arrangement.bases[index]
                for position, value in enumerate(members):
                    registers[group.start + position] = register
                    arrangement.file.ever_used |= window(register, value.size)
                    register += value.size
                if not group.results:
                    self.affinities.grouped(members, arrangement.file)
        self._release_killed(instr)
        return True

    def _add_edge_moves(self, block: MachineBlock) -> None:
        block.edge_moves = NO_EDGE_MOVES
        for bank in BANKS:
            self._recall(block, bank)
            for succ in block.succs(bank):
                if moves := self._moves_to(block, succ, bank):
                    block.edge_moves = [*block.edge_moves, EdgeMoves(bank, succ.index, sequence(moves))]

    def _moves_to(self, block: MachineBlock, succ: MachineBlock, bank: int) -> list[Move]:
        moves: list[Move] = []
        registers = self.entry_registers[bank][succ.index]
        for position, value in enumerate(succ.live_in(bank)):
            if registers[position] != self.where[value.id]:
                _add_moves(moves, value, registers[position], value, self.where[value.id])
        for phi in succ.phis:
            if phi.results[0].bank == bank and not phi.unused:
                source = block.operand_for(phi)
                register = self.where[source.id] if source.bank >= 0 else -1
                _add_moves(moves, phi.results[0], phi.result_registers[0], source, register)
        return moves


def _leading_pred(block: MachineBlock, bank: int) -> MachineBlock:
    """The predecessor whose registers a block keeps: an empty one, so that it stays empty."""
    for pred in block.preds(bank):
        if pred.index < block.index and (len(pred.succs(bank)) > 1 or pred.end_of_body() == 0):
            return pred
    return block.preds(bank)[0]


def _needs_bank(instr: MachineInstr, bank: int) -> bool:
    for group in instr.groups:
        if group.bank == bank:
            return True
    for value in instr.results:
        if value.bank == bank:
            return True
    return False


def _add_moves(moves: list[Move], target: Value, register: int, source: Value, source_register: int) -> None:
    if source.bank == UNDEFINED:
        return
    for part in range(target.size):
        moves.append(Move(target.bank, register + part, source.bank, source.part(source_register, part)))
