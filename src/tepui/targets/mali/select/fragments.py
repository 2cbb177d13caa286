"""Selects the ways that a fragment ends: by a discard, or by ATEST, perhaps ZS_EMIT, and the BLENDs."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from tepui.backend.mir import KEEP, PINNED, Group, copy
from tepui.ir import interface
from tepui.ir.nodes import Instr
from tepui.ir.ops import stage
from tepui.ir.ops.op import Op
from tepui.limits import COLOUR_TARGETS
from tepui.targets.mali import abi
from tepui.targets.mali.instruction import ZERO, Source, high_word, register, special
from tepui.targets.mali.operation import (
    EXIT_IF,
    LIVE_LANES,
    NO_IMMEDIATES,
    TYPE_LETTERS,
    Operation,
    in_register,
)
from tepui.targets.mali.select import conditions, idioms
from tepui.targets.mali.select.accesses import pack_words
from tepui.targets.mali.select.context import Selection
from tepui.targets.mali.select.emitter import results_of
from tepui.targets.mali.select.sources import ONE

_SAFE_REGISTERS: Final = (*range(49, 60), 62, 63, 61)


def _kill(s: Selection, instr: Instr) -> None:
    """DISCARD leaves a lane running as a helper. One that must really stop then branches to the end."""
    e, condition = s.e, instr.args[0]
    operation = conditions.discard_if(s.v, condition)
    operation.is_message = e.arch.has_clauses  # it takes a Bifrost clause's one message
    discard = e.append(operation, [], [])
    discard.flags, discard.writes = KEEP, LIVE_LANES
    if instr.id in s.stopping_kills or (s.votes and instr.op is not stage.DEMOTE):
        leave = Operation(EXIT_IF, "", [e.in_register(s.v.word(condition))], NO_IMMEDIATES)
        e.append(leave, [], []).flags = KEEP | PINNED
    elif s.demoted is not None:
        either = idioms.bit_or(e, s.v.word(condition), register(s.demoted.id))
        e.block.instrs.append(copy(s.demoted, e.operand(either), e.line))


def _update_coverage(s: Selection, operation: Operation, position: int) -> Source:
    """The hardware wants the coverage, a source of this message, in one register throughout."""
    message = s.e.message(operation, [], 1)
    before = [source for source in operation.sources[:position] if in_register(source)]
    message.groups[0].fixed = abi.COVERAGE
    message.add_group(Group(False, len(before), 1)).fixed = abi.COVERAGE
    message.flags, message.latency = KEEP, 0
    return results_of(message)[0]


def _narrow_alpha(s: Selection) -> Source:
    """For alpha-to-coverage, where target 0 is not four 32-bit floats."""
    alpha = s.outputs.get(3)
    return ONE if alpha is None or _format(s, 0) != "f16" else s.e.op("F16_TO_F32", "", [s.v.source(alpha)])


def _format(s: Selection, location: int) -> str:
    for output in s.interface.outputs:
        if output.location == location:
            stored = [value.bits for value in s.output_components(location) if value is not None]
            return f"{TYPE_LETTERS[output.kind]}{max(min([output.bits, *stored]), 16)}"
    return "f32"


def _colour(s: Selection, target: int) -> list[Source]:
    kind = _format(s, target)
    bits = int(kind[1:])
    one = 1 if kind[0] != "f" else 0x3C00 if bits == 16 else 0x3F800000
    defaults = [s.shader.const(bits, one if component == 3 else 0) for component in range(4)]
    halves = s.e.layout.launch.half_targets
    if bits == 16 and target not in halves:
        halves.append(target)
    return pack_words(s.v, [value or defaults[at] for at, value in enumerate(s.output_components(target))])


def _blend(s: Selection, target: int, colour: list[Source], coverage: Source, last: bool) -> Source:
    """Gives the coverage, which outlives the call of a blend shader."""
    e, descriptor = s.e, special(f"blend_descriptor_{target}")
    second = [e.operand(word) for word in _colour(s, 1)] if s.interface.dual_source else []
    if e.arch.has_valhall_forms:
        operation = Operation("BLEND", "v4." + _format(s, target), [descriptor, coverage], [0])
    else:
        operation = Operation("BLEND", "", [coverage, descriptor, high_word(descriptor)], NO_IMMEDIATES)
    blend = e.message(operation, colour, 0)
    blend.flags = KEEP
    blend.groups[0].fixed = 0
    blend.add_group(Group(False, operation.staged, 1)).fixed = abi.COVERAGE
    if second:  # only a blend shader reads it
        blend.add_group(Group(False, len(blend.operands), len(second))).fixed = abi.SECOND_COLOUR
        blend.operands += second
    if last:
        return coverage
    for first, count in ((0, abi.BLEND_SCRATCH), (abi.LINK_REGISTER, 1), (abi.COVERAGE, 1)):
        blend.add_group(Group(True, len(blend.results), count)).fixed = first
        blend.results += [e.new_value() for _ in range(count)]
    return results_of(blend)[-1]


def _copied(s: Selection, word: Source) -> Source:
    if not in_register(word):
        s.e.block.instrs.append(copy(s.e.new_value(), s.e.operand(word), s.e.line))
        return results_of(s.e.block.instrs[-1])[0]
    return s.e.op("MOV.i32", "", [word])


def _first_colour(s: Selection, words: list[Source]) -> list[Source]:
    """Its registers are filled before ATEST, whose wait can then ride on one of those instructions."""
    return [
        word if in_register(word) and word not in words[:at] else _copied(s, word)
        for at, word in enumerate(words)
    ]


def _keep_clear_of_blending(s: Selection, colours: list[list[Source]]) -> None:
    """Later targets' colours must wait in registers that a blend shader leaves alone."""
    waiting = dict.fromkeys([word for colour in colours for word in colour if in_register(word)])
    for word, number in zip(waiting, _SAFE_REGISTERS, strict=False):
        s.e.operand(word).preferred = number


def write_colours(s: Selection) -> None:
    e = s.e
    s.begin_output(0)
    limit = 1 if s.interface.dual_source else COLOUR_TARGETS
    targets = sorted([location for location in s.output_locations() if location < limit])
    colours = [_colour(s, target) for target in targets]
    if colours:
        colours[0] = _first_colour(s, colours[0])
        _keep_clear_of_blending(s, colours[1:])
    alpha = colours[0][3] if targets[:1] == [0] and _format(s, 0) == "f32" else _narrow_alpha(s)
    coverage = e.preloaded(abi.COVERAGE)
    mask = s.outputs.get(4 * interface.SAMPLE_MASK)
    if mask is not None:
        coverage = idioms.bit_and(e, coverage, s.v.word(mask))
    if e.arch.has_valhall_forms:
        test = Operation("ATEST", "", [coverage, alpha, special("atest_datum")], NO_IMMEDIATES)
    else:  # the datum takes the tuple's uniform word
        test = Operation("ATEST", "", [coverage, e.in_register(alpha)], NO_IMMEDIATES)
    coverage = _update_coverage(s, test, 0)
    depth, stencil = s.outputs.get(4 * interface.DEPTH), s.outputs.get(4 * interface.STENCIL)
    if depth is not None or stencil is not None:
        s.begin_output(interface.STENCIL if depth is None else interface.DEPTH)
        written = [name for name, value in (("z", depth), ("stencil", stencil)) if value is not None]
        sources = [ZERO if value is None else s.v.word(value) for value in (depth, stencil)]
        coverage = _update_coverage(
            s, Operation("ZS_EMIT", ".".join(written), [*sources, coverage], NO_IMMEDIATES), 2
        )
    for index, target in enumerate(targets):
        s.begin_output(target)
        colour = [_copied(s, word) for word in colours[index]] if index else colours[0]
        coverage = _blend(s, target, colour, coverage, target == targets[-1])


SELECTORS: Final[dict[Op, Callable[[Selection, Instr], None]]] = {
    stage.TERMINATE: _kill,
    stage.DEMOTE: _kill,
    stage.DISCARD: _kill,
}
