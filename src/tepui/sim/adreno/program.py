"""From bytes to blocks of steps, with every rule checked that no value bears on."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Final

import numpy as np

from tepui.errors import SimulationError
from tepui.sim.adreno import alu, conversions, crossing, memory, rules, textures
from tepui.sim.adreno.hazards import check_hazards
from tepui.sim.adreno.lanes import Lanes
from tepui.sim.adreno.step import ORDINARY, Step, Touch, bits_of, poisoning
from tepui.sim.machine.code import line_finder
from tepui.targets.adreno.abi import Launch
from tepui.targets.adreno.isa import instruction as isa
from tepui.targets.adreno.isa.decoder import decode


@dataclass
class Block:
    """Steps that the same lanes run. Only the last may branch, wait at a barrier or retire helpers."""

    steps: list[Step] = field(default_factory=list)
    target: int = -1  # the block for lanes that branch; the others go on to the next
    predicate: bool | None = None  # under predication, the value of p0.x in the lanes that it runs for


def _nothing(step: Step) -> None:
    pass


def _latch(step: Step) -> None:
    step.reader(isa.register(isa.P0))


def _end(step: Step) -> None:
    for place in step.launch.outputs.values():
        numbers = [place.register + at for at in range(4) if place.mask >> at & 1]
        step.reads += [Touch(bits_of(number, place.half), place.half, 0) for number in numbers]


def _flat_varyings(step: Step) -> None:
    (result,), first = step.instruction.dsts, step.field("offset")
    writers = step.run_writer(result, step.field("count"))

    def run(lanes: Lanes) -> None:
        for index, write in enumerate(writers, first):
            write(lanes, lanes.batch.interpolator.varying(lanes, index, None))

    step.actions.append(run)
    step.awaited_by = isa.SS


def _colour_alias(step: Step) -> None:
    (result,), (source,) = step.instruction.dsts, step.instruction.srcs
    if source.kind == isa.REGISTER:
        raise step.error("may stand only for a constant or an immediate")
    read = step.reader(source)
    step.actions.append(
        lambda lanes: lanes.bindings.colour_aliases.update({result.value: np.array(read(lanes))})
    )


_BUILDERS: Final[dict[str, Callable[[Step], None]]] = {
    name: builder
    for names, builder in (
        ("nop shpe prede bar fence ccinv alias.tex", _nothing),
        ("predt predf", _latch),
        ("end", _end),
        ("kill", crossing.kill),
        ("jump br bany ball brao braa getone getlast shps", crossing.branch),
        ("mov", conversions.move),
        ("swz gat sct", conversions.parallel_moves),
        ("movs movs.a0", crossing.broadcast),
        ("movmsk", crossing.active_mask),
        ("bary.f flat.b", alu.varyings),
        ("ldlv", _flat_varyings),
        ("dsx dsy dsxpp.1 dsypp.1", crossing.derivative),
        ("brcst.active", crossing.broadcast_in_clusters),
        ("quad_shuffle.brcst quad_shuffle.horiz quad_shuffle.vert quad_shuffle.diag", crossing.quad_shuffle),
        ("isam isaml isamm sam samb saml samgq getlod getsize getbuf getinfo", textures.texture_instruction),
        ("gather4r gather4g gather4b gather4a", textures.texture_instruction),
        ("rgetpos", textures.sample_position),
        ("shfl", crossing.shuffle),
        ("getfiberid getwid getspid", crossing.identity),
        ("ldg ldg.a ldl ldp ldc ldib.b", memory.load),
        ("stg stg.a stl stp stib.b", memory.store),
        ("resinfo.b", memory.resource_size),
        ("alias.rt", _colour_alias),
    )
    for name in names.split()
}


def _build(step: Step, known_a1: int | None) -> None:
    name = step.name
    step.scalar = rules.runs_on_scalar_unit(step)
    rules.check_form(step)
    if name in _BUILDERS:
        _BUILDERS[name](step)
    elif 2 <= step.category <= 4:
        alu.arithmetic(step)
    elif name.startswith("atomic"):
        memory.atomic(step)
    elif name in ("stc", "stsc", "ldc.k", "ldg.k"):
        memory.to_constants(step, known_a1)
    else:
        raise step.error("has no known meaning")
    if step.category == 5:
        step.awaited_by = isa.SY
    rules.check_reach(step)
    dead = bits_of(isa.A0) if step.flags & isa.UL else 0
    for source in step.instruction.srcs:
        if source.modifiers & isa.LAST:
            count = step.instruction.repeat + 1 if source.modifiers & isa.STEP else 1
            dead |= sum(bits_of(source.value + at, source.half) for at in range(count)) & ORDINARY
    if dead & ~step.written():
        step.actions.append(poisoning(dead & ~step.written()))


def _steps(code: bytes, launch: Launch, lines: Mapping[int, int]) -> list[Step]:
    steps: list[Step] = []
    line_at, in_preamble = line_finder(lines), False
    for index, instruction in enumerate(decode(code, launch.generation)):
        address = index * isa.WORD_BYTES
        steps.append(step := Step(address, instruction, launch, line_at(address)))
        step.in_preamble = in_preamble or step.name == "shps"
        in_preamble = step.in_preamble and step.name != "shpe"
    if not steps or in_preamble:
        raise SimulationError("the code ends inside its preamble" if steps else "there is no code")
    rules.resolve_aliases(steps)
    known_a1, by_preamble = None, 0
    for step in steps:
        _build(step, known_a1)
        if step.written() & bits_of(isa.A1):
            source = step.instruction.srcs[0]
            known_a1 = source.value if source.kind == isa.IMMEDIATE else None
        by_preamble |= step.written() if step.in_preamble else 0
        if step.name == "shpe":  # other waves never run it, so its results leave only as constants
            step.actions.append(poisoning(by_preamble))
    return steps


def _targets(steps: list[Step]) -> dict[int, int]:
    """By the index of each branch, that of the instruction which it goes to."""
    targets = {}
    for index, step in enumerate(steps):
        if step.condition is not None:
            targets[index] = index + step.field("target")
            if not 0 <= targets[index] < len(steps):
                raise step.error("leaves the code")
    return targets


def build(code: bytes, launch: Launch, lines: Mapping[int, int], barrier_flags: bool) -> list[Block]:
    steps = _steps(code, launch, lines)
    targets = _targets(steps)
    entries = set(targets.values())
    rules.check_predication(steps, entries)
    rules.check_pairs(steps)
    check_hazards(steps, entries, barrier_flags)
    blocks: list[Block] = []
    numbers: dict[int, int] = {}
    predicate, ended = None, True
    for index, step in enumerate(steps):
        # A (jp) latches the predicate again, which a new block does.
        if ended or index in entries or step.flags & isa.JP:
            numbers[index] = len(blocks)
            blocks.append(Block(predicate=predicate))
        blocks[-1].steps.append(step)
        if step.name.startswith("pred"):
            predicate = None if step.name == "prede" else step.name == "predt"
        ends = step.name in ("end", "bar", "shpe") or step.name.startswith("pred")
        ended = ends or index in targets or (step.category == 0 and bool(step.flags & isa.EQ))
    for block in blocks:
        block.target = numbers.get(targets.get(block.steps[-1].address // isa.WORD_BYTES, -1), -1)
    return blocks
