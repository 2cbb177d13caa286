"""Register allocation: one walk over the blocks, giving each value a register where it is defined.

Spilling has made sure that there is always room. A value may move (its live range is split) to make
way for a group. Instructions record their own registers, so nothing is renamed; at the end, each edge
gets a parallel copy for its phis and for the values that its two ends keep in different places.

This is the tree scan of Colombet and others, "Graph-coloring and treescan register allocation using
repairing" (2011), with blocks in structured order standing for the dominator tree.
"""

from __future__ import annotations

from typing import Final, final

from tepui.backend.mir import (
    CALL,
    COPY,
    EARLY_CLOBBER,
    EDGES,
    MOST_UNITS,
    NO_EDGE_MOVES,
    NO_MOVES,
    NO_REGISTERS,
    PAIRS,
    VECTOR,
    EdgeMoves,
    MachineBlock,
    MachineInstr,
    Move,
    Program,
    Value,
)
from tepui.backend.regalloc.affinity import Affinities
from tepui.backend.regalloc.arrange import Arrangement, in_packing_order
from tepui.backend.regalloc.file_state import FileState, window
from tepui.backend.regalloc.parallel_copy import add_moves, sequence

# `[register]` at index `1 + register`. Most instructions have one result, and share these lists.
_EVEN: Final = int("01" * (MOST_UNITS // 2), 2)
_PARITIES: Final = [_EVEN, _EVEN << 1]
_ALONE: Final = [[register] for register in range(-1, MOST_UNITS)]


def allocate(program: Program, allowed: list[int], rotate: bool = False) -> bool:
    """`allowed` has a mask of units for each file; fixed groups may lie outside it.

    `rotate` spreads values over their file, which leaves a later scheduler more freedom.
    Needs liveness and isolated groups. If the program doesn't fit, it can be tried again.
    """
    return _Allocator(program, allowed, rotate).run()


@final
class _Allocator:
    def __init__(self, program: Program, allowed: list[int], rotate: bool) -> None:
        self.rotate = rotate
        self.program = program
        self.where = [-1] * len(program.values)
        self.files = [FileState(file, allowed[file.bank], self.where) for file in program.files]
        self.last_paired = 1  # the register that the latest instruction which PAIRS wrote
        self.affinities = Affinities(program)
        self.affinities.reserve_fixed(self.files)
        self.local = [True] * len(program.values)  # by id: no edge expects it in a certain register
        # By kind of edge and block, in step with live_in and live_out.
        self.entry_registers: list[list[list[int]]] = [[], []]
        self.exit_registers: list[list[list[int]]] = [[], []]

    def run(self) -> bool:
        for block in self.program.blocks:
            for file in self.files:
                file.used = 0
            for edges in EDGES:
                self.entry_registers[edges].append(self._enter(block, edges))
            if block.phis and not self._place_phis(block):
                return False
            for instr in block.instrs:
                if not self._place(instr):
                    return False
            for edges in EDGES:
                self.exit_registers[edges].append(self._registers(block.live_out(edges)))
        for block in self.program.blocks:
            self._add_edge_moves(block)
        self.program.registers_touched = [file.ever_used for file in self.files]
        return True

    def _registers(self, values: list[Value]) -> list[int]:
        if not values:
            return NO_REGISTERS
        where = self.where
        return [where[value.id] if value.bank >= 0 else -1 for value in values]

    def _recall(self, block: MachineBlock, edges: int) -> None:
        """Set `where` to how this block ended."""
        registers = self.exit_registers[edges][block.index]
        for position, value in enumerate(block.live_out(edges)):
            self.where[value.id] = registers[position]

    def _enter(self, block: MachineBlock, edges: int) -> list[int]:
        if not block.live_in(edges):
            return NO_REGISTERS
        self._recall(_leading_pred(block, edges), edges)
        for value in block.live_in(edges):
            self.files[value.bank].take(value, self.where[value.id])
            self.local[value.id] = False
        return self._registers(block.live_in(edges))

    def _offers(self, block: MachineBlock) -> list[list[int]]:
        """For each phi, the registers that its operands arrive in, the leading predecessor's first."""
        offers: list[list[int]] = [[] for _ in block.phis]
        for edges in EDGES:
            leader = _leading_pred(block, edges) if block.preds(edges) else None
            for edge, pred in enumerate(block.preds(edges)):
                if pred.index >= block.index:
                    continue
                self._recall(pred, edges)
                for position, phi in enumerate(block.phis):
                    result = phi.results[0]
                    if result.regclass.edges == edges and phi.operands[edge].bank == result.bank:
                        rank = 0 if pred is leader else len(offers[position])
                        offers[position].insert(rank, self.where[phi.operands[edge].id])
            for position, value in enumerate(block.live_in(edges)):
                self.where[value.id] = self.entry_registers[edges][block.index][position]
        return offers

    def _place_phis(self, block: MachineBlock) -> bool:
        offers = self._offers(block)
        unplaced: list[MachineInstr] = []
        for position, phi in enumerate(block.phis):
            if not self._accept_offer(phi.results[0], offers[position]):
                unplaced.append(phi)
        for phi in unplaced:
            value = phi.results[0]
            if (not phi.unused or phi in block.phis) and not self._take_any(value):
                self._drop_unused_phis(block)
                if not (phi.unused or self._take_any(value)):
                    if not self._repack_entry(block, self.files[value.bank]):
                        return False
        for phi in block.phis:
            value = phi.results[0]
            phi.result_registers = [self.where[value.id]]
            self.affinities.defined(value, self.files[value.bank], True)
            self.local[value.id] = block.loop_end < 0
            if phi.unused:
                self.files[value.bank].release(value)
        return True

    def _take_any(self, value: Value) -> bool:
        file = self.files[value.bank]
        if not file.holds(value):  # as it does once the file has been packed afresh
            register = self._choose(value, -1, file.used)
            if register < 0:
                return False
            file.take(value, register)
        return True

    def _drop_unused_phis(self, block: MachineBlock) -> None:
        """They count for nothing in the demand, so the spiller has left them no room."""
        for phi in block.phis:
            file = self.files[phi.results[0].bank]
            if phi.unused and file.holds(phi.results[0]):
                file.release(phi.results[0])
        block.phis = [phi for phi in block.phis if not phi.unused]

    def _repack_entry(self, block: MachineBlock, file: FileState) -> bool:
        """Where scattered halves leave no whole register for a phi, all that enters is packed afresh.

        The moves on the incoming edges make it so, which a critical edge has no place for.
        """
        if file.word == 1 or len(block.preds(file.edges)[0].succs(file.edges)) > 1:
            return False
        entering = block.live_in(file.edges) + [phi.results[0] for phi in block.phis]
        reserved = file.reserved
        file.used = file.reserved = 0
        for values in in_packing_order([value for value in entering if value.bank == file.bank]):
            for value in values:
                register = file.find_for(value, file.used)
                if register < 0:
                    return False
                file.take(value, register)
        file.reserved = reserved
        self.entry_registers[file.edges][block.index] = self._registers(block.live_in(file.edges))
        return True

    def _accept_offer(self, value: Value, offers: list[int]) -> bool:
        file, home = self.files[value.bank], self.affinities.home(value)
        for register in [home, *offers] if home in offers else offers:
            if file.suits(value, register, file.used):
                file.take(value, register)
                return True
        return False

    def _choose(self, value: Value, hint: int, busy: int, pairs: bool = False) -> int:
        file = self.files[value.bank]
        register = self.affinities.wish(value, file, busy)
        if register >= 0:
            return register
        if hint >= 0 and file.suits(value, hint, busy | file.reserved):
            return hint
        if value.preferred >= 0 and file.suits(value, value.preferred, busy):
            return value.preferred
        if pairs:
            register = file.find_next(value, busy | _PARITIES[self.last_paired & 1] & file.allowed)
            if register >= 0:
                return register
        if self.rotate and value.bank == VECTOR:
            return file.find_next(value, busy)
        if self.rotate and value.size == 1:  # the upper half of the file stays whole, for wide values
            register = file.find_next(value, busy, self.program.files[value.bank].units // 2)
            if register >= 0:
                return register
        return file.find_for(value, busy)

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
            add_moves(
                moves,
                instr.results[0],
                instr.result_registers[0],
                instr.operands[0],
                instr.operand_registers[0],
            )
            instr.moves = instr.moves + sequence(moves)
        return True

    def _note_load(self, instr: MachineInstr) -> None:
        used = unused = 0
        for position, value in enumerate(instr.results):
            if instr.unused >> position & 1:
                unused |= window(instr.result_registers[position], value.size)
            else:
                used |= window(instr.result_registers[position], value.size)
        self.files[instr.results[0].bank].note_load(used, unused)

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
        file = self.files[value.bank]
        pairs = instr.flags & PAIRS != 0 and file.word == 1
        register = self._choose(value, hint, file.used, pairs)
        if pairs:
            self.last_paired = register
        instr.result_registers = _ALONE[1 + register]
        if register < 0:  # put things back as they were, for `_place_arranged`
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
        if instr.flags & CALL:  # its arguments are in groups, so it always comes this way
            instr.surviving = [file.used for file in self.files]
        return True

    def _add_edge_moves(self, block: MachineBlock) -> None:
        block.edge_moves = NO_EDGE_MOVES
        for edges in EDGES:
            self._recall(block, edges)
            for succ in block.succs(edges):
                if moves := self._moves_to(block, succ, edges):
                    ordered: list[Move] = []
                    for file in self.files:  # VECTOR first, as its phis may read the others
                        ordered += sequence([move for move in moves if move.bank == file.bank])
                    if ordered:
                        block.edge_moves = [*block.edge_moves, EdgeMoves(edges, succ.index, ordered)]

    def _moves_to(self, block: MachineBlock, succ: MachineBlock, edges: int) -> list[Move]:
        moves: list[Move] = []
        registers = self.entry_registers[edges][succ.index]
        for position, value in enumerate(succ.live_in(edges)):
            if registers[position] != self.where[value.id]:
                add_moves(moves, value, registers[position], value, self.where[value.id])
        for phi in succ.phis:
            if phi.results[0].regclass.edges == edges and not phi.unused:
                source = block.operand_for(phi)
                register = self.where[source.id] if source.bank >= 0 else -1
                add_moves(moves, phi.results[0], phi.result_registers[0], source, register)
        return moves


def _leading_pred(block: MachineBlock, edges: int) -> MachineBlock:
    """The predecessor whose registers a block keeps: one that branches, as moves have no place on its
    edge, or an empty one, so that it stays empty.
    """
    for pred in block.preds(edges):
        if pred.index < block.index and (len(pred.succs(edges)) > 1 or pred.end_of_body() == 0):
            return pred
    return block.preds(edges)[0]


def _needs_bank(instr: MachineInstr, bank: int) -> bool:
    for group in instr.groups:
        if group.bank == bank:
            return True
    for value in instr.results:
        if value.bank == bank:
            return True
    return False
