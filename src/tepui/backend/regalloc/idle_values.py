"""Spills, before liveness is worked out, the values that would make it quadratic.

Every pass after selection pays for each block that a value lives through. Where more values lie idle over
long stretches than there are registers, as in hundreds of nested loops, most must be spilled anyway. They
are all spilled here, and reloaded by each block that reads them, so that they live through no block at all.
"""

from __future__ import annotations

from typing import Final, NamedTuple

from tepui.backend.mir import LINEAR, LOGICAL, MachineBlock, MachineInstr, Program, Value
from tepui.backend.regalloc.liveness import Mentions, find_live_sets, mark_kills
from tepui.backend.regalloc.spill_code import SpillCode

_IDLE_BLOCKS: Final = 32  # that a value lives through, for each block that reads it
_AFFORDABLE: Final = 16  # blocks spanned by idle values, for each value in the program
_CROWD: Final = 128  # ubershaders have up to 100, of which `spill` stores far fewer


class _Span(NamedTuple):
    """An idle value, with the first and the last block where it may be live."""

    value: Value
    first: int
    last: int


def analyse_or_spill(program: Program, limits: list[int]) -> list[int]:
    """As `analyse_liveness`, for a program fresh from selection. `limits` has each file's units."""
    mentions = Mentions(program)
    if len(program.blocks) > _IDLE_BLOCKS:
        spans = _idle_spans(program, mentions)
        spilled = [_spill_if_crowded(program, bank, limit, spans) for bank, limit in enumerate(limits)]
        if any(spilled):
            mentions = Mentions(program)
    find_live_sets(program, mentions)
    return mark_kills(program)


def _idle_spans(program: Program, mentions: Mentions) -> list[_Span]:
    blocks = program.blocks
    headers = program.enclosing_headers()
    seen = [-1] * len(blocks)
    spans: list[_Span] = []
    for value in program.values:
        starts = mentions.starts[value.id]
        if starts is None:
            continue
        first, last = mentions.first_definition(value), 0
        for start in starts:
            last = max(last, start, ~start)
        header = last if blocks[last].loop_end >= 0 else headers[last]
        while header > first:
            last, header = blocks[header].loop_end, headers[header]
        if last - first > _IDLE_BLOCKS * len(starts) and _lives_long(value, first, starts, blocks, seen):
            spans.append(_Span(value, first, last))
    return spans


def _lives_long(
    value: Value, defined_in: int, starts: list[int], blocks: list[MachineBlock], seen: list[int]
) -> bool:
    """Its span is no proof: what only an else arm reads is not live in the then arm."""
    pending = [max(start, ~start) for start in starts]
    allowed = _IDLE_BLOCKS * len(starts)
    while pending and allowed:
        index = pending.pop()
        if index != defined_in and seen[index] != value.id:
            seen[index] = value.id
            allowed -= 1
            for pred in blocks[index].preds(value.regclass.edges):
                pending.append(pred.index)
    return allowed == 0


def _spill_if_crowded(program: Program, bank: int, limit: int, spans: list[_Span]) -> bool:
    spans = [span for span in spans if span.value.bank == bank]
    if sum(span.last - span.first for span in spans) <= _AFFORDABLE * len(program.values):
        return False
    crowd = max(limit, _CROWD * program.files[bank].word)
    if _most_at_once(spans, program) <= crowd:
        return False
    code = SpillCode(program, bank)
    if _most_at_once([span for span in spans if span.value.id not in code.recipes], program) <= crowd:
        spans = [span for span in spans if span.value.id in code.recipes]  # repeating these is enough
    idle = {span.value.id for span in spans}
    for block in program.blocks:
        _reload_in(block, idle, code)
    code.add_stores()
    return True


def _most_at_once(spans: list[_Span], program: Program) -> int:
    changes = [0] * len(program.blocks)
    for value, first, last in spans:
        changes[first] += value.size
        changes[last] -= value.size
    most = demand = 0
    for change in changes:
        demand += change
        most = max(most, demand)
    return most


def _reload_in(block: MachineBlock, idle: set[int], code: SpillCode) -> None:
    present = {phi.results[0].id for phi in block.phis}
    out: list[MachineInstr] = []
    end, line = block.end_of_body(), 0
    for position, instr in enumerate(block.instrs):
        line = instr.line
        out += [code.reload(value, line) for value in _missing(instr.operands, idle, present)]
        present.update([value.id for value in instr.results])
        if position < end:
            out.append(instr)
    outgoing = block.phi_operands(LOGICAL) + block.phi_operands(LINEAR)
    out += [code.reload(value, line) for value in _missing(outgoing, idle, present)]
    block.instrs = out + block.instrs[end:]


def _missing(values: list[Value], idle: set[int], present: set[int]) -> list[Value]:
    """These now count as present."""
    missing: list[Value] = []
    for value in values:
        if value.id in idle and value.id not in present:
            present.add(value.id)
            missing.append(value)
    return missing
