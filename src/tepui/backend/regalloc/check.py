"""An independent check of an allocation. It uses neither liveness nor the allocator's state.

It runs the program on names: each unit of a register or spill slot holds the set of values that it is
known to equal, and every operand must find its own name in its register, on every path.
"""

from __future__ import annotations

from typing import Final, final

from tepui.backend.mir import (
    CONSTANT,
    COPY,
    EARLY_CLOBBER,
    EDGES,
    LOGICAL,
    RELOAD,
    SPILL,
    UNDEFINED,
    Group,
    MachineBlock,
    MachineInstr,
    Move,
    Program,
    RegisterFile,
    Value,
)
from tepui.errors import InternalError

Name = tuple[int, int]  # (value id, which of its units), or (bank, number) for what is not allocated
State = dict[int, frozenset[Name]]  # of one file, by unit; unit n of the spill slots is ~n

_NOTHING: Final[frozenset[Name]] = frozenset()


def check_allocation(program: Program, allowed: list[int]) -> None:
    _Checker(program, allowed).run()


def _name(value: Value, part: int, unit_bits: int) -> Name:
    return (value.id, part) if value.bank >= 0 else _fixed_name(value.bank, value.number, part, unit_bits)


def _fixed_name(bank: int, number: int, part: int, unit_bits: int) -> Name:
    return (bank, number >> unit_bits * part & (1 << unit_bits) - 1 if bank == CONSTANT else number + part)


@final
class _Checker:
    def __init__(self, program: Program, allowed: list[int]) -> None:
        self.program = program
        self.allowed = list(allowed)
        # By block and bank, what holds on every edge followed so far.
        self.entries: list[list[State | None]] = [[None for _ in program.files] for _ in program.blocks]
        self.stale = [True] * len(program.blocks)

    def run(self) -> None:
        # Entry states only shrink, so a fault seen on the way is a fault at the fixed point too.
        while any(self.stale):
            for block in self.program.blocks:
                if self.stale[block.index]:
                    self.stale[block.index] = False
                    self._run_block(block)

    def _run_block(self, block: MachineBlock) -> None:
        states = [dict(entry or {}) for entry in self.entries[block.index]]
        for instr in block.instrs:
            self._run_instr(instr, block, states)
        for edges in EDGES:
            for succ in block.succs(edges):
                moves = block.moves_to(succ, edges)
                if edges == LOGICAL and moves and len(block.succs(edges)) > 1:
                    raise InternalError(
                        f"register allocation: block {block.index} has moves on a critical edge"
                    )
                after = [dict(state) for state in states]
                self._apply(moves, after)
                for file in self.program.files:
                    if file.edges == edges:
                        self._follow_edge(block, succ, file, after[file.bank])

    def _apply(self, moves: list[Move], states: list[State]) -> None:
        for move in moves:
            self._check_move(move)
            state, unit_bits = states[move.bank], self.program.files[move.bank].unit_bits
            for part in range(move.size):
                target, source = move.target + part, move.source + part
                overwritten = state.get(target, _NOTHING)
                if move.source_bank >= 0 and self.program.files[move.source_bank].unit_bits > unit_bits:
                    names = states[move.source_bank].get(move.source, _NOTHING)
                    state[target] = frozenset([(id, 2 * word + part) for id, word in names if id >= 0])
                elif move.source_bank >= 0:
                    state[target] = states[move.source_bank].get(source, _NOTHING)
                else:
                    state[target] = frozenset([_fixed_name(move.source_bank, move.source, part, unit_bits)])
                if move.swap:
                    state[source] = overwritten

    def _check_move(self, move: Move) -> None:
        """The hardware must be able to name both ends as registers of the move's width."""
        unit_bits = self.program.files[move.bank].unit_bits
        for bank, register in ((move.bank, move.target), (move.source_bank, move.source)):
            if bank >= 0:
                file = self.program.files[bank]
                if file.unit_bits == 2 * unit_bits:  # one of its units fills a half, or both
                    continue
                regclass = file.class_for(move.size * unit_bits)
                if file.unit_bits != unit_bits or register % move.size or register >= regclass.reach:
                    raise InternalError(
                        f"register allocation: no move of {move.size * unit_bits} bits "
                        f"can name {file.name}{register}"
                    )

    def _follow_edge(self, block: MachineBlock, succ: MachineBlock, file: RegisterFile, state: State) -> None:
        bank, edge = file.bank, succ.preds(file.edges).index(block)
        phis = [phi for phi in succ.phis if phi.results[0].bank == bank and not phi.unused]
        for phi in phis:
            operand = phi.operands[edge]
            if not _finds(operand, phi.results[0], state, phi.result_registers[0], 1):
                raise _fault(phi, succ, f"does not get {operand!r} from block {block.index}")
        for phi in phis:
            self._define(phi, succ, 0, state)
        known = self.entries[succ.index][bank]
        met = state if known is None else {at: names & state.get(at, _NOTHING) for at, names in known.items()}
        if met != known:
            self.entries[succ.index][bank] = met
            self.stale[succ.index] = True

    def _run_instr(self, instr: MachineInstr, block: MachineBlock, states: list[State]) -> None:
        self._apply(instr.moves, states)
        if instr.kind == COPY:
            self._run_copy(instr, block, states)
            return
        for position, value in enumerate(instr.operands):
            if value.bank >= 0:
                register = instr.operand_registers[position]
                _expect(instr, block, value, states[value.bank], register, 1)
                if not _can_name(value, register):
                    raise _fault(instr, block, f"may not read register {register}")
        for group in instr.groups:
            self._check_group(instr, block, group)
        if instr.kind == SPILL:
            value = instr.operands[0]
            if instr.slot % value.regclass.move_size:
                raise _fault(instr, block, f"may not use slot {instr.slot}")
            for part in range(value.size):
                states[value.bank][~(instr.slot + part)] = frozenset([(value.id, part)])
        elif instr.kind == RELOAD:
            _expect(instr, block, instr.results[0], states[instr.results[0].bank], ~instr.slot, -1)
        for position, value in enumerate(instr.results):
            if value.bank >= 0:
                self._define(instr, block, position, states[value.bank])

    def _run_copy(self, instr: MachineInstr, block: MachineBlock, states: list[State]) -> None:
        target, source = instr.results[0], instr.operands[0]
        state, register = states[target.bank], instr.result_registers[0]
        if not _finds(source, target, state, register, 1):
            raise _fault(instr, block, f"does not find {source!r} in register {register}")
        equals = [state.get(register + part, _NOTHING) for part in range(target.size)]
        self._define(instr, block, 0, state)
        for part, names in enumerate(equals):
            state[register + part] |= names

    def _check_group(self, instr: MachineInstr, block: MachineBlock, group: Group) -> None:
        registers = instr.result_registers if group.results else instr.operand_registers
        base = expected = registers[group.start]
        for position, value in enumerate(instr.members(group)):
            if registers[group.start + position] != expected or value.bank != group.bank:
                raise _fault(instr, block, "has a group that is not contiguous")
            if group.fixed >= 0:
                self.allowed[group.bank] |= ((1 << value.size) - 1) << expected
            expected += value.size
        tied = group.tied
        prescribed = group.fixed if tied is None else instr.operand_registers[tied.start]
        if base % group.align or (prescribed >= 0 and base != prescribed):
            raise _fault(instr, block, f"has a group that may not start at register {base}")

    def _define(self, instr: MachineInstr, block: MachineBlock, position: int, state: State) -> None:
        value, register = instr.results[position], instr.result_registers[position]
        mask = ((1 << value.size) - 1) << register
        if mask & ~self.allowed[value.bank] or not _can_name(value, register):
            raise _fault(instr, block, f"may not write register {register}")
        if instr.flags & EARLY_CLOBBER:
            for at, operand in enumerate(instr.operands):
                if (
                    operand.bank == value.bank
                    and ((1 << operand.size) - 1) << instr.operand_registers[at] & mask
                    and not _are_tied(instr, position, at)
                ):
                    raise _fault(instr, block, "overwrites an operand too early")
        for part in range(value.size):
            name = frozenset([(value.id, part)])
            if value.mutable and instr.kind != RELOAD:
                for place in state:
                    state[place] -= name
            state[register + part] = name


def _are_tied(instr: MachineInstr, result: int, operand: int) -> bool:
    for group in instr.groups:
        tied = group.tied
        if tied is not None and 0 <= result - group.start < group.count:
            return 0 <= operand - tied.start < tied.count
    return False


def _expect(
    instr: MachineInstr, block: MachineBlock, value: Value, state: State, place: int, step: int
) -> None:
    if not _finds(value, value, state, place, step):
        where = f"register {place}" if place >= 0 else f"slot {~place}"
        raise _fault(instr, block, f"does not find {value!r} in {where}")


def _finds(source: Value, holder: Value, state: State, place: int, step: int) -> bool:
    """Whether the units that `holder` has from `place` on are known to equal `source`."""
    for part in range(0 if source.bank == UNDEFINED else holder.size):
        if _name(source, part, holder.regclass.unit_bits) not in state.get(place + step * part, _NOTHING):
            return False
    return True


def _can_name(value: Value, register: int) -> bool:
    return register % value.regclass.align == 0 and register + value.size <= value.regclass.reach


def _fault(instr: MachineInstr, block: MachineBlock, problem: str) -> InternalError:
    return InternalError(f"register allocation: `{instr!r}` in block {block.index} {problem}")
