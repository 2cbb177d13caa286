"""An independent check of an allocation. It uses neither liveness nor the allocator's state.

It runs the program on names: each register and spill slot holds the set of values that it is known
to equal, and every operand must find its own name in its register, on every path.
"""

from __future__ import annotations

from typing import Final, final

from tepui.backend.mir import (
    BANKS,
    COPY,
    EARLY_CLOBBER,
    RELOAD,
    SPILL,
    UNDEFINED,
    VECTOR,
    Group,
    MachineBlock,
    MachineInstr,
    Move,
    Program,
    Value,
)
from tepui.errors import InternalError

Name = tuple[int, int]  # (value id, part), or (bank, number) for what is not allocated
State = dict[int, frozenset[Name]]  # by register; spill slot n is ~n

_NOTHING: Final[frozenset[Name]] = frozenset()


def check_allocation(program: Program, allowed: list[int]) -> None:
    _Checker(program, allowed).run()


def _name(value: Value, part: int) -> Name:
    return (value.id, part) if value.bank >= 0 else (value.bank, value.part(0, part))


def _apply(moves: list[Move], states: list[State]) -> None:
    for move in moves:
        state = states[move.bank]
        overwritten = state.get(move.target, _NOTHING)
        if move.source_bank >= 0:
            state[move.target] = states[move.source_bank].get(move.source, _NOTHING)
        else:
            state[move.target] = frozenset([(move.source_bank, move.source)])
        if move.swap:
            state[move.source] = overwritten


@final
class _Checker:
    def __init__(self, program: Program, allowed: list[int]) -> None:
        self.program = program
        self.allowed = list(allowed)
        self.entries: list[list[State | None]] = [[None, None] for _ in program.blocks]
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
        for bank in BANKS:
            for succ in block.succs(bank):
                moves = block.moves_to(succ, bank)
                if bank == VECTOR and moves and len(block.succs(bank)) > 1:
                    raise InternalError(
                        f"register allocation: block {block.index} has moves on a critical edge"
                    )
                self._follow_edge(block, succ, bank, moves, [dict(state) for state in states])

    def _follow_edge(
        self, block: MachineBlock, succ: MachineBlock, bank: int, moves: list[Move], states: list[State]
    ) -> None:
        _apply(moves, states)
        state, edge = states[bank], succ.preds(bank).index(block)
        phis = [phi for phi in succ.phis if phi.results[0].bank == bank and not phi.unused]
        for phi in phis:
            operand = phi.operands[edge]
            for part in range(0 if operand.bank == UNDEFINED else phi.results[0].size):
                if _name(operand, part) not in state.get(phi.result_registers[0] + part, _NOTHING):
                    raise _fault(phi, succ, f"does not get {operand!r} from block {block.index}")
        for phi in phis:
            self._define(phi, succ, 0, state)
        known = self.entries[succ.index][bank]
        met = state if known is None else {at: names & state.get(at, _NOTHING) for at, names in known.items()}
        if met != known:
            self.entries[succ.index][bank] = met
            self.stale[succ.index] = True

    def _run_instr(self, instr: MachineInstr, block: MachineBlock, states: list[State]) -> None:
        _apply(instr.moves, states)
        if instr.kind == COPY:
            self._run_copy(instr, block, states)
            return
        for position, value in enumerate(instr.operands):
            if value.bank >= 0:
                _expect(instr, block, value, states[value.bank], instr.operand_registers[position], 1)
        for group in instr.groups:
            self._check_group(instr, block, group)
        if instr.kind == SPILL:
            value = instr.operands[0]
            for part in range(value.size):
                states[value.bank][~(instr.slot + part)] = frozenset([_name(value, part)])
        elif instr.kind == RELOAD:
            _expect(instr, block, instr.results[0], states[instr.results[0].bank], ~instr.slot, -1)
        for position, value in enumerate(instr.results):
            if value.bank >= 0:
                self._define(instr, block, position, states[value.bank])

    def _run_copy(self, instr: MachineInstr, block: MachineBlock, states: list[State]) -> None:
        target, source = instr.results[0], instr.operands[0]
        state, register = states[target.bank], instr.result_registers[0]
        if source.bank != UNDEFINED:
            _expect(instr, block, source, state, register, 1)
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
        if mask & ~self.allowed[value.bank] or register % min(value.size, 4):
            raise _fault(instr, block, f"may not write register {register}")
        if instr.flags & EARLY_CLOBBER:
            for at, operand in enumerate(instr.operands):
                if (
                    operand.bank == value.bank
                    and ((1 << operand.size) - 1) << instr.operand_registers[at] & mask
                ):
                    raise _fault(instr, block, "overwrites an operand too early")
        for part in range(value.size):
            name = frozenset([_name(value, part)])
            if value.mutable and instr.kind != RELOAD:
                for place in state:
                    state[place] -= name
            state[register + part] = name


def _expect(
    instr: MachineInstr, block: MachineBlock, value: Value, state: State, place: int, step: int
) -> None:
    for part in range(value.size):
        if _name(value, part) not in state.get(place + step * part, _NOTHING):
            where = f"register {place}" if place >= 0 else f"slot {~place}"
            raise _fault(instr, block, f"does not find {value!r} in {where}")


def _fault(instr: MachineInstr, block: MachineBlock, problem: str) -> InternalError:
    return InternalError(f"register allocation: `{instr!r}` in block {block.index} {problem}")
