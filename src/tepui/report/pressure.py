"""What the back end saw as it compiled: the demand for registers, the blocks, and what it spilled."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from tepui.backend.mir import COPY, LOGICAL, RELOAD, SPILL, VECTOR, MachineBlock, Program
from tepui.backend.regalloc.liveness import analyse_liveness, block_demand, live_before
from tepui.ir.nodes import LINE_AND_FILE, If
from tepui.report import marks


class Point(NamedTuple):
    """The registers in demand at one instruction, before any spilling."""

    line: int
    vector: int
    scalar: int
    step: int = 0  # as in `marks.Trace`


class Node(NamedTuple):
    """A machine block."""

    loop_depth: int
    divergent_line: int  # -1 unless it ends in a branch that may diverge
    loop_line: int  # of the innermost loop around it; -1 if there is none
    branch_line: int  # of the innermost `if` around it, likewise


class Peak(NamedTuple):
    """The instruction that needs most vector registers. A value is given as its maker's whole position."""

    registers: int
    line: int
    live: list[int]
    loop_lines: list[int]  # of the innermost loop around it; empty if there is none
    across_loop: list[int]  # the values that are live all the way round that loop
    step: int = 0


@dataclass
class Part:
    """One machine program. A target may split a shader into several."""

    origins: dict[int, int] = field(default_factory=dict)
    points: list[Point] = field(default_factory=list)
    peak: Peak = field(default_factory=lambda: Peak(0, 0, [], [], []))
    nodes: list[Node] = field(default_factory=list)
    spilled: list[int] = field(default_factory=list)
    reloads_in_loops: int = 0
    registers: int = 0


class Observer:
    """Give its `see` to the back end; `parts` then has each program that was allocated."""

    def __init__(self, units: int) -> None:
        """`units` is `Description.register_units`."""
        self._units = units
        self.parts: list[Part] = []
        self._current = Part()
        self._steps = 0

    def see(self, stage: str, program: Program) -> None:
        if stage == "allocated":
            _note_allocation(self._current, program, self._units)
            self.parts.append(self._current)
        else:
            self._steps = marks.number_steps(program, self._steps)
            self._current = _demand(program, self._units)


def _lines(block: MachineBlock) -> list[int]:
    return [instr.line & LINE_AND_FILE for instr in block.instrs]


def _demand(program: Program, units: int) -> Part:
    analyse_liveness(program)
    part, vector_units = Part(_origins(program)), units * program.files[VECTOR].subdivision
    # Of equal peaks, the one deepest in loops explains most.
    highest, where = (0, 0), None
    for block in program.blocks:
        vectors, *others = (block_demand(block, file) for file in program.files)
        scalars = others[0] if others else [0] * len(vectors)
        for position, instr in enumerate(block.instrs):
            trace = marks.trace(instr.line)
            part.points.append(
                Point(
                    trace.line,
                    -(-vectors[position] // vector_units),
                    -(-scalars[position] // units),
                    trace.step,
                )
            )
            if (vectors[position], block.loop_depth) > highest:
                highest, where = (vectors[position], block.loop_depth), (block, position)
    if where:
        part.peak = _peak(program, *where, -(-highest[0] // vector_units), part.origins)
    return part


def _origins(program: Program) -> dict[int, int]:
    """By value id, the position that makes it. For a phi that is its last operand's: what a loop updates."""
    origins = {value.id: value.line for value in program.values}
    for block in program.blocks * 2:  # the second pass sees what comes round back edges
        for phi in block.phis:
            made = [origins[operand.id] for operand in reversed(phi.operands) if operand.id >= 0]
            traces = {position: marks.trace(position) for position in [*made, phi.line]}
            origins[phi.results[0].id] = max(
                traces, key=lambda at: (traces[at].name > 0, traces[at].line > 0)
            )
        for instr in block.instrs:
            if instr.kind == COPY and instr.operands[0].id >= 0 and instr.results[0].id >= 0:
                origins[instr.results[0].id] = origins[instr.operands[0].id]
    return origins


def _peak(
    program: Program, block: MachineBlock, position: int, registers: int, origins: dict[int, int]
) -> Peak:
    live = live_before(block, block.instrs[position], program.files[VECTOR])
    line = next(filter(None, _lines(block)[position::-1] + _lines(block)), 0)
    step = marks.trace(block.instrs[position].line).step
    before = reversed(program.blocks[: block.index + 1])
    header = next((each for each in before if each.loop_end >= block.index), None)
    if header is None:
        return Peak(registers, line, [origins[value.id] for value in live], [], [], step)
    loop = program.blocks[header.index : header.loop_end + 1]
    carried = [phi.results[0] for phi in header.phis if phi.results[0].bank == VECTOR]
    entering = [value for value in header.live_in(LOGICAL) if value.bank == VECTOR]
    return Peak(
        registers,
        line,
        [origins[value.id] for value in live],
        [position for each in loop for position in _lines(each)],
        [origins[value.id] for value in entering + carried],
        step,
    )


def _note_allocation(part: Part, program: Program, units: int) -> None:
    part.registers = -(-program.registers_used[VECTOR] // (units * program.files[VECTOR].subdivision))
    spilled = [value for value in program.spilled if value.bank == VECTOR]
    part.spilled = [part.origins.get(value.id, value.line) for value in spilled]
    for block in program.blocks:
        part.nodes.append(_node(block))
        for instr in block.instrs:
            moved = instr.results if instr.kind == RELOAD else instr.operands if instr.kind == SPILL else []
            if moved and moved[0].bank == VECTOR:
                instr.line |= marks.SPILL_CODE
                part.reloads_in_loops += instr.kind == RELOAD and block.loop_depth > 0


def _node(block: MachineBlock) -> Node:
    loop = block.source.loop if block.source else None
    branch = block.source.parent if block.source else None
    while branch is not None and not isinstance(branch, If):
        branch = branch.before.parent
    return Node(
        block.loop_depth,
        block.divergent_line & LINE_AND_FILE if block.divergent_line >= 0 else -1,
        loop.line & LINE_AND_FILE if loop else -1,
        branch.line & LINE_AND_FILE if branch else -1,
    )
