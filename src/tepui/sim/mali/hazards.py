"""The scoreboard and last-use rules, checked on every path through a program before it runs.

Each lane follows one path, and what is in flight along a path does not depend on any value. So one forward
data-flow analysis finds whatever poisoning the registers at run time would, on any input, at no cost a step.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Final

from tepui.sim.machine.code import Paths
from tepui.sim.mali.program import Block, Step, members
from tepui.targets.mali import abi
from tepui.targets.mali.abi import Launch
from tepui.targets.mali.statistics import UPPER_REGISTERS

_SLOTS: Final = 8
_ALL: Final = (1 << 64) - 1
_UPPER: Final = sum(1 << register for register in UPPER_REGISTERS)
DEPTH_SLOT: Final = 1 << 6
COLOUR_SLOT: Final = 1 << 7
GENERAL_SLOTS: Final = 0x3F
_AWAITED_AT_LAUNCH: Final = {abi.WAIT_6: DEPTH_SLOT, abi.WAIT_7: COLOUR_SLOT}
# By an instruction's family: what the driver must have said of a program that has it.
NEEDED_FLAGS: Final = {
    "BARRIER": abi.BARRIER,
    "DISCARD": abi.DISCARDS,
    "ZS_EMIT": abi.WRITES_DEPTH_STENCIL,
    "LD_TILE": abi.READS_TILE,
}


@dataclass
class _State:
    """`arriving` and `sending` hold a mask of 64 registers for each slot."""

    arriving: int = 0
    sending: int = 0
    busy: int = DEPTH_SLOT | COLOUR_SLOT  # earlier fragments hold these two
    lost: int = 0

    def merged(self, other: _State) -> _State:
        return _State(
            self.arriving | other.arriving,
            self.sending | other.sending,
            self.busy | other.busy,
            self.lost | other.lost,
        )

    def advance(self, step: Step) -> None:
        self.lost = (self.lost | step.loses) & ~step.writes & ~step.receives
        if step.slot >= 0:
            self.arriving |= step.receives << 64 * step.slot
            self.sending |= step.sends << 64 * step.slot
            self.busy |= 1 << step.slot
        for slot in members(step.waits & self.busy):
            self.arriving &= ~(_ALL << 64 * slot)
            self.sending &= ~(_ALL << 64 * slot)
        self.busy &= ~step.waits
        if step.staging_barrier:
            self.sending = 0


def _clash(by_slot: int, registers: int) -> tuple[int, int] | None:
    """The first slot that holds one of these registers, and the register."""
    for slot in range(_SLOTS if by_slot and registers else 0):
        if common := by_slot >> 64 * slot & registers:
            return slot, members(common)[0]
    return None


def _check(step: Step, state: _State, guards_staging: bool) -> None:
    used, written = step.reads | step.sends, step.writes | step.receives
    if used & state.lost:
        raise step.error(f"reads r{members(used & state.lost)[0]}, whose value was given up or clobbered")
    if clash := _clash(state.arriving, used | written):
        verb = "reads" if used >> clash[1] & 1 else "writes"
        raise step.error(f"{verb} r{clash[1]} before the message in slot {clash[0]} has been awaited")
    if guards_staging:
        if clash := _clash(state.sending, written):
            raise step.error(f"overwrites r{clash[1]}, which the message in slot {clash[0]} may still read")
    elif clash := _clash(state.sending, step.loses & step.reads):
        raise step.error(f"marks the last use of r{clash[1]}, which slot {clash[0]}'s message may still read")
    if step.needs_idle & state.busy:
        raise step.error(f"must come after a wait on slot {members(step.needs_idle & state.busy)[0]}")


def check_hazards(blocks: list[Block], launch: Launch, guards_staging: bool) -> None:
    """Raise SimulationError at the first broken rule. On Bifrost, software guards staging registers."""
    # Only Bifrost's launch can await slots.
    awaited = [slot for flag, slot in _AWAITED_AT_LAUNCH.items() if guards_staging and flag in launch.flags]
    paths = Paths(_State(busy=(DEPTH_SLOT | COLOUR_SLOT) & ~sum(awaited)), _State.merged)
    for index, entering in paths if blocks else ():
        state = replace(entering)
        for step in blocks[index].steps:
            outside = (step.reads | step.writes | step.sends | step.receives) & _UPPER
            if outside and launch.registers == 32:
                raise step.error(f"uses r{members(outside)[0]}, which a 32-register program does not have")
            if step.flag and step.flag not in launch.flags:
                raise step.error(f"needs the launch to set `{step.flag}`")
            _check(step, state, guards_staging)
            state.advance(step)
        for successor in blocks[index].successors():
            paths.reach(successor, state)
