"""Delays and flags. Nothing is interlocked, so these are checked on every path, before anything runs.

A flag waits for everything of its kind, so what is outstanding is a few sets of registers, and paths merge by
union. An ALU's result needs no flag, only slots between its write and a read.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Final

from tepui.sim.adreno.step import ORDINARY, SHARED, SPECIAL, Step, Touch, bits_of, full_registers, name_of
from tepui.sim.machine.code import Paths
from tepui.targets.adreno.isa import instruction as isa

_UNCOUNTED: Final = ("jump", "br", "braa", "brao")
_STORES: Final = ("stg", "stg.a", "stl", "stp", "stib.b", "stc")
_BARRIERS: Final = ("bar", "fence", "ccinv", "lock", "unlock")
_VARYINGS: Final = ("bary.f", "flat.b", "ldlv")

# What may be outstanding, with the flags that each settle it.
_SY_RESULTS: Final = "sy results"
_SS_RESULTS: Final = "ss results"
_SCALAR_FULL: Final = "full results of the scalar unit"
_SCALAR_HALF: Final = "half results of the scalar unit"
_SS_SOURCES: Final = "sources of an instruction with no (sy) result"
_SY_SOURCES: Final = "sources of an instruction with one"
_SCALAR_SOURCES: Final = "sources of the scalar unit"
_SS_CONSTANTS: Final = "constants stored"
_SY_CONSTANTS: Final = "constants loaded"
_SS_BARRIER: Final = "a barrier's (ss)"
_SY_BARRIER: Final = "a barrier's (sy)"
_RELEASED: Final = "the varyings are released"
_SETTLED_BY: Final = {
    _SY_RESULTS: isa.SY, _SS_RESULTS: isa.SS, _SCALAR_FULL: isa.SS, _SCALAR_HALF: isa.SS, _SS_SOURCES: isa.SS,
    _SY_SOURCES: isa.SS | isa.SY, _SCALAR_SOURCES: isa.SS, _SS_CONSTANTS: isa.SS, _SY_CONSTANTS: isa.SY,
    _SS_BARRIER: isa.SS, _SY_BARRIER: isa.SY, _RELEASED: 0,
}  # fmt: skip
_OF_LANES: Final = (_SY_RESULTS, _SS_RESULTS, _SS_SOURCES, _SY_SOURCES)


def _union(one: dict[str, int], other: dict[str, int]) -> dict[str, int]:
    return {kind: one.get(kind, 0) | other.get(kind, 0) for kind in one.keys() | other.keys()}


@dataclass
class _State:
    outstanding: dict[str, int] = field(default_factory=dict)
    # Recent writes by the ALU. Each one's `slot` counts from now, so it is negative.
    recent: frozenset[Touch] = frozenset()
    # Under predication: what this arm started, and what the other did. Lanes of one cannot harm the other's.
    this_arm: dict[str, int] = field(default_factory=dict)
    other_arm: dict[str, int] = field(default_factory=dict)
    predicated: bool = False

    def merged(self, other: _State) -> _State:
        return _State(_union(self.outstanding, other.outstanding), self.recent | other.recent)

    def get(self, kind: str) -> int:
        return self.outstanding.get(kind, 0) | self.this_arm.get(kind, 0)

    def add(self, kind: str, mask: int) -> None:
        own = mask & ~SHARED if self.predicated and kind in _OF_LANES else 0
        if own:
            self.this_arm = _union(self.this_arm, {kind: own})
        if mask & ~own:
            self.outstanding = _union(self.outstanding, {kind: mask & ~own})

    def wait(self, flags: int) -> None:
        self.outstanding, self.this_arm, self.other_arm = (
            {kind: mask for kind, mask in each.items() if not _SETTLED_BY[kind] & flags}
            for each in (self.outstanding, self.this_arm, self.other_arm)
        )

    def change_arm(self, closes: bool) -> None:
        self.other_arm, self.this_arm, self.predicated = _union(self.other_arm, self.this_arm), {}, not closes
        if closes:
            self.outstanding, self.other_arm = _union(self.outstanding, self.other_arm), {}


def _mask(touches: list[Touch], half: bool | None = None) -> int:
    mask = 0
    for touch in touches:
        if half is None or touch.half == half:
            mask |= touch.mask
    return mask


def _named(mask: int) -> str:
    return name_of(full_registers(mask)[0])


def _check_flags(step: Step, state: _State) -> None:
    touches = step.reads + step.writes
    touched, written = _mask(touches), _mask(step.writes)
    # The scalar unit forwards its results to itself, at the same size.
    halves, fulls = (_mask(touches, True), _mask(touches, False)) if step.scalar else (touched, touched)
    for kind, mask, problem in (
        (_SY_RESULTS, touched, "needs (sy): {} is still being loaded"),
        (_SS_RESULTS, touched, "needs (ss): {} is still being written"),
        (_SCALAR_FULL, halves, "needs (ss): the scalar unit is still writing {}"),
        (_SCALAR_HALF, fulls, "needs (ss): the scalar unit is still writing {}"),
        (_SS_SOURCES, written, "needs (ss): {} is still to be read"),
        (_SY_SOURCES, written, "needs (ss) or (sy): {} is still to be read"),
        (_SCALAR_SOURCES, 0 if step.scalar else written, "needs (ss): the scalar unit is still to read {}"),
    ):
        if state.get(kind) & mask:
            raise step.error(problem.format(_named(state.get(kind) & mask)))
    for kind, flag in ((_SS_CONSTANTS, "(ss)"), (_SY_CONSTANTS, "(sy)")):
        if state.get(kind) & step.constants_read:
            raise step.error(f"needs {flag}: a constant that it reads is still being written")
    if (state.get(_SS_BARRIER) or state.get(_SY_BARRIER)) and step.name != "nop":
        raise step.error("follows a barrier or fence, so it needs both (sy) and (ss)")
    if state.get(_RELEASED) and step.name in _VARYINGS:
        raise step.error("reads a varying after (ei) released them")


def _is_vector_alu(step: Step) -> bool:
    return 1 <= step.category <= 3 and not step.scalar


def _delay(step: Step, write: Touch, read: Touch) -> int:
    is_quick = 1 <= step.category <= 3 and write.half == read.half and not write.mask & SPECIAL
    return step.generation.alu_delay if is_quick else step.generation.other_delay


def _check_delays(step: Step, state: _State) -> None:
    # A repeat also follows the earlier ones of its own instruction. `swz` and its kin read everything first.
    own = step.writes if step.instruction.repeat and _is_vector_alu(step) else []
    for read in step.reads if step.name != "end" else ():
        for write in (*state.recent, *own):
            if write.mask & read.mask & ~SHARED and (write.slot < 0 or write.slot < _repeat_of(step, read)):
                between, needed = read.slot - write.slot - 1, _delay(step, write, read)
                if between < needed:
                    name = _named(write.mask)
                    raise step.error(f"reads {name} too soon after its write: {needed - between} more slots")


def _repeat_of(step: Step, read: Touch) -> int:
    return step.reads.index(read) * (step.instruction.repeat + 1) // len(step.reads)


def _pass_slots(step: Step, state: _State) -> None:
    counts = _is_vector_alu(step) or (step.category == 0 and step.name not in _UNCOUNTED)
    slots = step.slots if counts else step.instruction.nop
    recent = list(state.recent)
    if _is_vector_alu(step) and not step.awaited_by:
        recent += step.writes
    elif step.writes:  # what a flag awaits comes after any earlier write
        recent = [write._replace(mask=write.mask & ~step.written()) for write in recent]
    oldest = slots - step.generation.other_delay
    state.recent = frozenset(
        Touch(mask, half, slot - slots) for mask, half, slot in recent if slot >= oldest and mask
    )


def _start_results(step: Step, state: _State) -> None:
    read, written = _mask(step.reads), _mask(step.writes)
    if step.scalar:
        state.add(_SCALAR_FULL, _mask(step.writes, False) & SHARED)
        state.add(_SCALAR_HALF, _mask(step.writes, True) & SHARED)
        state.add(_SS_RESULTS, written & SPECIAL)
        state.add(_SCALAR_SOURCES, read)
        return
    # A move to a shared register goes through a unit of its own.
    flag = step.awaited_by or (isa.SS if written & SHARED else 0)
    if flag:
        state.add(_SY_RESULTS if flag == isa.SY else _SS_RESULTS, written)
        state.add(_SY_CONSTANTS if flag == isa.SY else _SS_CONSTANTS, step.constants_written)
    if flag or step.category in (5, 6):
        # Mesa lets (sy) serve for an atomic on shared memory, and for `resinfo`.
        either = flag == isa.SY or step.name.startswith(("atomic", "resinfo"))
        state.add(_SY_SOURCES if either and step.name not in _STORES else _SS_SOURCES, read)


def _advance(step: Step, state: _State, barrier_flags: bool) -> None:
    if step.flags & (isa.SS | isa.SY):
        state.wait(step.flags)
    if state.outstanding or state.this_arm:
        _check_flags(step, state)
    _check_delays(step, state)
    if step.is_relative:
        step.unsettled |= (state.get(_SY_RESULTS) | state.get(_SS_RESULTS)) & ORDINARY
    _pass_slots(step, state)
    _start_results(step, state)
    if step.name in _BARRIERS and barrier_flags:
        state.add(_SS_BARRIER, 1)
        state.add(_SY_BARRIER, 1)
    elif step.name in _VARYINGS and step.flags & isa.EI:
        state.add(_RELEASED, 1)
    elif step.name.startswith("pred"):
        state.change_arm(step.name == "prede")


def _of_the_wave(state: _State) -> _State:
    """What still matters when the wave turns to its other lanes: the shared registers."""
    kinds = (_SS_RESULTS, _SCALAR_FULL, _SCALAR_HALF, _SCALAR_SOURCES)
    return _State({kind: state.get(kind) & SHARED for kind in kinds if state.get(kind) & SHARED})


def check_hazards(steps: list[Step], targets: set[int], barrier_flags: bool) -> None:
    pending = 0
    for prefetch in steps[0].launch.prefetches:
        place = prefetch.place
        pending |= sum(bits_of(place.register + at, place.half) for at in range(4) if place.mask >> at & 1)
    paths = Paths(_State({_SY_RESULTS: pending} if pending else {}), _State.merged)
    for index, entering in paths:
        state = replace(entering)
        while True:
            step = steps[index]
            _advance(step, state, barrier_flags)
            if step.name == "end":
                break
            if step.condition is not None:
                paths.reach(index + step.field("target"), state)
            index += 1
            if step.name == "jump":
                if index < len(steps) and steps[index].flags & isa.JP and index in targets:
                    paths.reach(index, _of_the_wave(state))
                break
            if index == len(steps):
                raise step.error("is the last instruction, and the code has not reached `end`")
            if index in targets:
                paths.reach(index, state)
                break
