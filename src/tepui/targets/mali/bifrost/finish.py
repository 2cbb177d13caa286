"""The last steps for Bifrost: tuples, clauses, and what their headers wait for."""

from __future__ import annotations

from typing import Final

from tepui.backend.code.blocks import CodeBlock
from tepui.backend.code.effects import first_step_without_helpers, last_block_with_helpers, live_registers
from tepui.targets.mali import scoreboard
from tepui.targets.mali.bifrost.graph import Choice, build_graph
from tepui.targets.mali.bifrost.isa.clause import END, RECONVERGE, Clause, Tuple
from tepui.targets.mali.bifrost.isa.table import FMA
from tepui.targets.mali.bifrost.tuples import Pairing, schedule
from tepui.targets.mali.code import SAMPLE_POSITION, Step
from tepui.targets.mali.instruction import (
    BARRIER_SLOT,
    KIND_MASK,
    MODIFIER_MASK,
    NO_REGISTER,
    REGISTER,
    T0,
    T1,
    VALUE_SHIFT,
    Instruction,
    T,
    modified,
    target,
)

_SLOTS: Final = 6


def finish(blocks: list[CodeBlock[Step]], has_helpers: bool) -> tuple[list[Clause], list[list[int]]]:
    """The clauses, and for each the source lines of its slots: FMA then ADD for each tuple.

    Afterwards each block has one step for each of its clauses.
    """
    for block in blocks:
        _read_pairs_together(block.insts)
    live_out = live_registers(blocks)
    clauses: list[Clause] = []
    lines: list[list[int]] = []
    starts: list[int] = []
    for block in blocks:
        starts.append(len(clauses))
        if block.target is not None:
            block.insts[-1].instruction.sources.append(target(0))
        nodes = build_graph(block.insts, live_out[block.index], block.target is not None)
        block.insts = _make_clauses(schedule(nodes), clauses, lines)
        for node in nodes:
            node.dismantle()
    starts.append(len(clauses))
    _set_waits(blocks, clauses, starts)
    if has_helpers:
        _retire_helpers(blocks, clauses, starts)
    if clauses and clauses[-1].target() >= 0 and not clauses[-1].jumps():  # its lanes need a clause to end in
        clauses.append(Clause([Tuple(None, None)]))
        lines.append([0, 0])
    _set_flow(blocks, clauses, starts)
    return clauses, lines


def _read_pairs_together(steps: list[Step]) -> None:
    """The second of a pair reads old values, even of the register that the first writes."""
    for index, step in enumerate(steps):
        if step.leads:
            step.reads |= steps[index + 1].reads


def _make_clauses(pairings: list[Pairing], clauses: list[Clause], lines: list[list[int]]) -> list[Step]:
    """Appends a block's clauses and their lines. Returns the effects of each, for the scoreboard."""
    effects: list[Step] = []
    for position, pairing in enumerate(pairings):
        if pairing.starts_clause:
            clauses.append(Clause([]))
            lines.append([])
            effects.append(Step(Instruction("NOP", "", NO_REGISTER, []), 0))
        ends_clause = position + 1 == len(pairings) or pairings[position + 1].starts_clause
        reach = position if ends_clause else position + 1
        fma = _routed(pairing.fma, position, not pairing.starts_clause, reach, effects[-1])
        add = _routed(pairing.add, position, not pairing.starts_clause, reach, effects[-1])
        clauses[-1].tuples.append(Tuple(fma, add))
        lines[-1].append(0 if pairing.fma is None else pairing.fma.step.line)
        lines[-1].append(0 if pairing.add is None else pairing.add.step.line)
    return effects


def _routed(
    choice: Choice | None, position: int, bypassing: bool, reach: int, effect: Step
) -> Instruction | None:
    """The instruction with its bypasses, and with no write if no tuple past `reach` wants its result."""
    if choice is None:
        return None
    instruction, result = choice.instruction, choice.result
    for index, value in enumerate(choice.inputs):
        if value is not None and (
            value.position == position or (bypassing and value.position == position - 1)
        ):
            bypass = T if value.position == position else T0 if value.unit == FMA else T1
            instruction.sources[index] = modified(bypass, instruction.sources[index] & MODIFIER_MASK)
    if result is not None and not result.kept and result.last_use <= reach:
        instruction.dest = NO_REGISTER
    _add_effects(effect, instruction, choice.step)
    return instruction


def _add_effects(effect: Step, instruction: Instruction, step: Step) -> None:
    for source in instruction.sources:
        if source & KIND_MASK == REGISTER:
            effect.reads |= 1 << (source >> VALUE_SHIFT)
    if instruction.dest >= 0:
        effect.writes |= step.writes
    effect.loads |= step.loads
    effect.stores |= step.stores
    effect.needs_helpers = effect.needs_helpers or step.needs_helpers
    if step.is_message:
        effect.instruction, effect.is_message = instruction, True
        effect.staged, effect.results = step.staged, step.results
        effect.reads |= step.staged


def _set_waits(blocks: list[CodeBlock[Step]], clauses: list[Clause], starts: list[int]) -> None:
    """A header says what to await after its clause, so a clause's needs go to each clause before it."""
    scoreboard.set_waits(blocks, _SLOTS)
    for block in blocks:
        for index, effect in enumerate(block.insts):
            clause = clauses[starts[block.index] + index]
            clause.slot = max(effect.slot, 0)
            branches_after_varying = effect.loads & effect.stores & SAMPLE_POSITION
            if effect.slot == BARRIER_SLOT or branches_after_varying:
                clause.wait |= 1 << effect.slot
            if index:
                _await_after(clauses[starts[block.index] + index - 1], effect)
            else:
                for predecessor in block.predecessors:
                    _await_after(clauses[starts[predecessor.index + 1] - 1], effect)


def _await_after(clause: Clause, following: Step) -> None:
    clause.wait |= following.wait
    if following.in_flight & following.writes:
        clause.staging_barrier = True


def _retire_helpers(blocks: list[CodeBlock[Step]], clauses: list[Clause], starts: list[int]) -> None:
    last = last_block_with_helpers(blocks)
    for block in blocks:
        first = starts[block.index] + first_step_without_helpers(block, last)
        for clause in clauses[first : starts[block.index + 1]]:
            clause.terminate_discarded = True


def _set_flow(blocks: list[CodeBlock[Step]], clauses: list[Clause], starts: list[int]) -> None:
    for block in blocks:
        if not block.insts:
            continue
        clause = clauses[starts[block.index + 1] - 1]
        branch = clause.tuples[-1].add
        if block.target is not None and branch is not None:
            branch.sources[-1] = target(starts[block.target.index])
        if block.reconverges():
            clause.flow = RECONVERGE
    if clauses and not clauses[-1].jumps():
        clauses[-1].flow = END
