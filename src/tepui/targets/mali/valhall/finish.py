"""The last steps for Valhall: slots, flow fields, last-use marks and branch offsets.

An instruction's flow field acts after it and holds one thing. Waits may move earlier, as far as the message
that they await, so a NOP is added only where no instruction in that range is free.
"""

from __future__ import annotations

from typing import Final

from tepui.backend.code.blocks import CodeBlock
from tepui.backend.code.effects import first_step_without_helpers, last_block_with_helpers, live_registers
from tepui.targets.mali import abi, scoreboard
from tepui.targets.mali.code import Step
from tepui.targets.mali.instruction import (
    BARRIER_SLOT,
    KIND_MASK,
    LAST_USE,
    NO_REGISTER,
    REGISTER,
    VALUE_SHIFT,
    ZERO,
    Instruction,
    high_word,
    modified,
    special,
)
from tepui.targets.mali.valhall.isa import fields
from tepui.targets.mali.valhall.isa.table import form_named

_SLOTS: Final = 3
_GENERAL_SLOTS: Final = (1 << _SLOTS) - 1


def finish(blocks: list[CodeBlock[Step]], has_helpers: bool) -> list[Step]:
    """The program's instructions in order, ready to encode."""
    busy_at_end = scoreboard.set_waits(blocks, _SLOTS)
    live_out = live_registers(blocks)
    for block in blocks:
        _mark_last_uses(block, live_out[block.index])
        _place_waits(block)
    for block in blocks:
        _await_on_entry(block, busy_at_end)
    for block in blocks:
        _end_block(block, fields.END if block is blocks[-1] else fields.RECONVERGE)
    if has_helpers:
        _retire_helpers(blocks)
        for block in blocks[-2:]:
            block.insts = _with_blend_calls(block.insts)
    return _laid_out(blocks)


def _mark_last_uses(block: CodeBlock[Step], live: int) -> None:
    for step in reversed(block.insts):
        dying = step.reads & ~(live & ~step.writes) & ~(step.in_flight | step.staged)
        live = live & ~step.writes | step.reads
        instruction = step.instruction
        if not dying or instruction.name == "BLEND":
            continue
        for index, field in enumerate(form_named(instruction.name).sources):
            source = instruction.sources[index]
            if source & KIND_MASK == REGISTER:
                registers = (3 if field.pair else 1) << (source >> VALUE_SHIFT)
                if dying & registers == registers:
                    instruction.sources[index] = modified(source, LAST_USE)


def _add_wait(instruction: Instruction, slots: int) -> None:
    if instruction.flow == fields.WAIT_ALL or slots & scoreboard.COLOUR_SLOT:
        instruction.flow = fields.WAIT_ALL
    elif instruction.flow == fields.WAIT_0126 or slots & scoreboard.DEPTH_SLOT:
        instruction.flow = fields.WAIT_0126
    else:
        instruction.flow |= slots


def _nop(line: int) -> Step:
    return Step(Instruction("NOP", "", NO_REGISTER, []), line)


def _place_waits(block: CodeBlock[Step]) -> None:
    """Put each wait but the first step's on the instruction before."""
    previous: Instruction | None = None
    for step in block.insts:
        if step.wait and previous is not None:
            _add_wait(previous, step.wait)
        previous = step.instruction
        if step.is_message:
            previous.slot = step.slot
            if step.slot == BARRIER_SLOT:
                previous.flow = fields.WAIT_ALL
            elif previous.name == "ATEST":
                _add_wait(previous, 1 << step.slot)


def _await_on_entry(block: CodeBlock[Step], busy_at_end: list[int]) -> None:
    """The first step's wait goes near the end of every predecessor if it can, and else on a NOP."""
    if not block.insts or not block.insts[0].wait:
        return
    wait = block.insts[0].wait
    busy = [before for before in block.predecessors if busy_at_end[before.index] & wait]
    if wait & ~_GENERAL_SLOTS or not all([_can_await_early(before, wait) for before in busy]):
        block.insts.insert(0, _nop(block.insts[0].line))
        _add_wait(block.insts[0].instruction, wait)
        return
    for before in busy:
        _add_wait(before.insts[-2].instruction, wait & busy_at_end[before.index])


def _can_await_early(block: CodeBlock[Step], wait: int) -> bool:
    last = block.insts[-1]
    return len(block.insts) > 1 and not (last.is_message and wait >> last.slot & 1)


def _end_block(block: CodeBlock[Step], flow: int) -> None:
    if flow == fields.RECONVERGE and not block.reconverges():
        return
    last = block.insts[-1].instruction if block.insts else None
    if last is None or last.flow or (last.name == "BLEND" and flow != fields.END):
        block.insts.append(_nop(block.insts[-1].line if block.insts else 0))
    block.insts[-1].instruction.flow = flow


def _retire_helpers(blocks: list[CodeBlock[Step]]) -> None:
    """Stop helper lanes at the first free flow field past their last use.

    That is worth a NOP only in a loop, which a discarded lane might never leave.
    """
    last = last_block_with_helpers(blocks)
    for block in blocks[max(last, 0) :]:
        if _retire_on(block.insts[first_step_without_helpers(block, last) :]):
            break
    discarded = False
    for block in blocks:
        repeats = any([before.index >= block.index for before in block.predecessors])
        if discarded and repeats and block.index > last and not _retire_on(block.insts):
            block.insts.insert(0, _nop(block.insts[0].line))
            block.insts[0].instruction.flow = fields.DISCARD
        discarded = discarded or any([step.instruction.name == "DISCARD.f32" for step in block.insts])


def _retire_on(steps: list[Step]) -> bool:
    for step in steps:
        if step.instruction.flow in (0, fields.DISCARD) and step.instruction.name != "BLEND":
            step.instruction.flow = fields.DISCARD
            return True
    return False


def _with_blend_calls(steps: list[Step]) -> list[Step]:
    """After each BLEND, the call of a blend shader, which fixed-function blending skips."""
    expanded: list[Step] = []
    for step in steps:
        expanded.append(step)
        blend = step.instruction
        if blend.name != "BLEND":
            continue
        if blend.flow == fields.END:
            link = Instruction("IADD_IMM.i32", "", abi.LINK_REGISTER, [ZERO], [0])
        else:
            blend.immediates = [2]
            link = Instruction("IADD_IMM.i32", "", abi.LINK_REGISTER, [special("program_counter")], [8])
        call = Instruction("BRANCHZI", "eq.absolute", NO_REGISTER, [ZERO, high_word(blend.sources[0])])
        expanded += [Step(link, step.line), Step(call, step.line)]
    return expanded


def _laid_out(blocks: list[CodeBlock[Step]]) -> list[Step]:
    steps: list[Step] = []
    starts: list[int] = []
    for block in blocks:
        starts.append(len(steps))
        steps += block.insts
    for block in blocks:
        if block.target is not None:
            end = starts[block.index] + len(block.insts)
            block.insts[-1].instruction.immediates = [starts[block.target.index] - end]
    return steps
