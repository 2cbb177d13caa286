"""Where values are live, and how many registers that takes.

Each value is walked back from its uses to its definitions, so the cost is the size of the answer.
"""

from __future__ import annotations

from typing import final

from tepui.backend.mir import BANKS, EARLY_CLOBBER, SCALAR, VECTOR, MachineBlock, MachineInstr, Program, Value
from tepui.errors import InternalError


@final
class Mentions:
    """The blocks that define each value, and those that need it from elsewhere."""

    def __init__(self, program: Program) -> None:
        count = len(program.values)
        self.defined_last_in = [-1] * count
        self.redefined_in: dict[int, list[int]] = {}  # the earlier blocks, if there are any
        # Blocks that a value is live into, as their index, or out of, as its complement.
        self.starts: list[list[int] | None] = [None] * count
        for block in program.blocks:
            self._add_block(block)

    def first_definition(self, value: Value) -> int:
        earlier = self.redefined_in.get(value.id)
        return self.defined_last_in[value.id] if earlier is None else earlier[0]

    def _add_block(self, block: MachineBlock) -> None:
        index = block.index
        for phi in block.phis:
            result = phi.results[0]
            self._add_definition(result, index)
            for position, operand in enumerate(phi.operands):
                if operand.bank >= 0:
                    self._add_start(operand, ~block.preds(result.bank)[position].index)
        for instr in block.instrs:
            for operand in instr.operands:
                if operand.bank >= 0 and self.defined_last_in[operand.id] != index:
                    self._add_start(operand, index)
            for result in instr.results:
                if result.bank >= 0:
                    self._add_definition(result, index)

    def _add_definition(self, value: Value, index: int) -> None:
        previous = self.defined_last_in[value.id]
        if previous >= 0 and previous != index:
            self.redefined_in.setdefault(value.id, []).append(previous)
        self.defined_last_in[value.id] = index

    def _add_start(self, value: Value, start: int) -> None:
        known = self.starts[value.id]
        if known is None:
            self.starts[value.id] = [start]
        elif known[-1] != start:
            known.append(start)


def analyse_liveness(program: Program) -> list[int]:
    """Fill in live sets and kill bits, and return the peak demand for registers by bank."""
    find_live_sets(program, Mentions(program))
    return mark_kills(program)


def find_live_sets(program: Program, mentions: Mentions) -> None:
    """It uses up `mentions`."""
    blocks, starts = program.blocks, mentions.starts
    defined_last_in, redefined_in = mentions.defined_last_in, mentions.redefined_in
    for block in blocks:
        block.clear_live_sets()
    defines, live_in, live_out = [-1] * len(blocks), [-1] * len(blocks), [-1] * len(blocks)
    for value in program.values:
        id, bank = value.id, value.bank
        pending = starts[id]
        if pending is None:
            continue
        if defined_last_in[id] >= 0:
            defines[defined_last_in[id]] = id
        if id in redefined_in:
            for index in redefined_in[id]:
                defines[index] = id
        while pending:
            index = pending.pop()
            if index < 0:
                index = ~index
                if live_out[index] == id:
                    continue
                live_out[index] = id
                blocks[index].add_live_out(value)
                if defines[index] == id:
                    continue
            if live_in[index] != id:
                live_in[index] = id
                block = blocks[index]
                block.add_live_in(value)
                if not block.preds(bank):
                    raise InternalError(f"machine value {value!r} is used where it may be undefined")
                for pred in block.preds(bank):
                    pending.append(~pred.index)


def mark_kills(program: Program) -> list[int]:
    """Redo only the kill bits and the peak, after changes that left the live sets as they were."""
    live = [-1] * len(program.values)
    for block in program.blocks:
        mark_block(block, live)
    return peak_demand(program)


def peak_demand(program: Program) -> list[int]:
    """By bank, once every block is marked."""
    vector = scalar = 0
    for block in program.blocks:
        vector, scalar = max(vector, block.vector_peak), max(scalar, block.scalar_peak)
    return [vector, scalar]


def block_demand(block: MachineBlock, live: list[int]) -> list[list[int]]:
    """As `mark_block`, and by bank the registers in demand at each instruction, and last at the phis."""
    vector, scalar = mark_block(block, live)
    vectors = [instr.vector_demand for instr in block.instrs]
    scalars = [instr.scalar_demand for instr in block.instrs]
    vectors.append(vector)
    scalars.append(scalar)
    return [vectors, scalars]


def mark_block(block: MachineBlock, live: list[int]) -> tuple[int, int]:
    """Set kill bits, demands and the block's peak, and return the demand at the phis.

    `live` is scratch space with an entry for each value, and may be reused for other blocks.
    """
    here = block.index
    vector = scalar = 0
    for value in block.live_out(VECTOR):
        live[value.id] = here
        vector += 1
    for value in block.live_out(SCALAR):
        live[value.id] = here
        scalar += value.size
    most_vectors = most_scalars = 0
    for instr in reversed(block.instrs):
        vector_results = scalar_results = 0
        instr.unused = 0
        for position, value in enumerate(instr.results):
            if value.bank == VECTOR:
                vector_results += 1
            elif value.bank == SCALAR:
                scalar_results += value.size
            else:
                continue
            if live[value.id] != here:
                instr.unused |= 1 << position
            elif value.bank == VECTOR:
                vector -= 1
            else:
                scalar -= value.size
            live[value.id] = -1
        vector_through, scalar_through = vector, scalar
        instr.kills = 0
        for position, value in enumerate(instr.operands):
            if value.bank >= 0 and live[value.id] != here:
                live[value.id] = here
                instr.kills |= 1 << position
                if value.bank == VECTOR:
                    vector += 1
                else:
                    scalar += value.size
        if instr.flags & EARLY_CLOBBER:
            vector_through, scalar_through = vector, scalar
        instr.vector_demand = max(vector, vector_through + vector_results)
        instr.scalar_demand = max(scalar, scalar_through + scalar_results)
        most_vectors = max(most_vectors, instr.vector_demand)
        most_scalars = max(most_scalars, instr.scalar_demand)
    for phi in block.phis:
        value = phi.results[0]
        phi.unused = int(live[value.id] != here)
        live[value.id] = -1
    for bank in BANKS:
        for value in block.live_in(bank):
            live[value.id] = -1
    block.vector_peak, block.scalar_peak = max(most_vectors, vector), max(most_scalars, scalar)
    return vector, scalar


def live_before(block: MachineBlock, instr: MachineInstr, bank: int) -> list[Value]:
    """For reports: slow."""
    live = {value.id: value for value in block.live_out(bank)}
    for other in reversed(block.instrs):
        for value in other.results:
            live.pop(value.id, None)
        live.update({value.id: value for value in other.operands if value.bank == bank})
        if other is instr:
            break
    return list(live.values())
