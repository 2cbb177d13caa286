"""How many registers a shader may have, and the wave size that goes with them."""

from __future__ import annotations

import math
from typing import Final, final

from tepui.backend.mir import ENTRY, MOST_UNITS, VECTOR, Program, Value
from tepui.backend.regalloc.fit import Budget, Fitter, Share, Step
from tepui.backend.regalloc.liveness import peak_demand
from tepui.cost.prices import exposed
from tepui.cost.table import Table
from tepui.errors import UnsupportedError
from tepui.ir import interface as io
from tepui.targets.adreno.architecture import (
    MOST_REGISTERS,
    NARROW,
    WIDE,
    Architecture,
    waves_of_workgroup,
)
from tepui.targets.adreno.machine import REGISTER_FILES, UNITS_IN_VEC4, WORKGROUP_ID_UNITS
from tepui.targets.adreno.schedule import Scheduler
from tepui.targets.adreno.timing import TABLES
from tepui.targets.base import Options

_LEAST_WIDE_WAVES: Final = 8  # with fewer, Turnip found narrow waves faster
# These count units.
_SPILL_ADDRESS: Final = 2  # a register holds it
_MOST_ROOM_FOR_GROUPS: Final = 8
_TIGHT: Final = 2
_MOST_TRIES: Final = 4


@final
class Occupancy:
    def __init__(self, arch: Architecture, interface: io.Interface, wave: int, has_barrier: bool) -> None:
        """`wave` is 0 if either size will do."""
        self.arch = arch
        self.invocations = interface.invocations()
        self.shared_bytes = interface.shared_bytes
        self.has_barrier = has_barrier
        fills_no_more = interface.stage == io.COMPUTE and self.invocations <= NARROW
        self.given = wave or (NARROW if interface.stage == io.VERTEX or fills_no_more else 0)

    def wave(self, registers: int) -> int:
        if self.given:
            return self.given
        return WIDE if self.arch.waves(registers, WIDE, 0, 0) >= _LEAST_WIDE_WAVES else NARROW

    def lanes(self, registers: int) -> int:
        """That a core holds; 0 if that is too few for a workgroup to meet at a barrier."""
        wave = self.wave(registers)
        waves = self.arch.waves(registers, wave, self.invocations, self.shared_bytes)
        return 0 if self.has_barrier and waves < waves_of_workgroup(self.invocations, wave) else waves * wave

    def levels(self) -> list[Level]:
        """Each number of registers above which occupancy falls."""
        levels: list[Level] = []
        for count in range(MOST_REGISTERS, 0, -1):
            lanes = self.lanes(count)
            if lanes > (levels[-1].lanes if levels else 0):
                levels.append(Level(Step(UNITS_IN_VEC4 * count), lanes, self.wave(count), self.invocations))
        if not levels:
            raise UnsupportedError(f"a core of this Adreno cannot hold a workgroup of {self.invocations:,}")
        return levels[::-1]


def _spill_address(program: Program) -> int:
    return _SPILL_ADDRESS if program.spilled else 0


@final
class Level:
    """A step of occupancy, with the lanes that a core then holds, and those of a wave."""

    def __init__(self, step: Step, lanes: int, wave: int, invocations: int = 1) -> None:
        self.step = step
        self.invocations = invocations  # of a workgroup
        self.lanes = lanes
        self.wave = wave

    def cycles(self, table: Table, busy: int, idle: int, load_waits: int) -> float:
        """Of a core for each lane, as the timing model has it: issue, and what stays exposed of the waits."""
        issuing = busy * self.wave / NARROW
        demand = (issuing + idle * table["idle slot cycles"]) / table["schedulers"]
        alone = issuing + idle + load_waits * table["load latency"]
        waves = self.lanes / self.wave
        workgroups = max(waves / waves_of_workgroup(self.invocations, self.wave), 1.0)
        return (demand + exposed(alone - demand, workgroups) / waves) / self.wave


def _room_for_groups(program: Program) -> int:
    """What the scheduler leaves to the allocator, which needs free runs of registers to avoid moves."""
    widest = 0
    for block in program.blocks:
        for instr in block.instrs:
            for group in (
                instr.groups if instr.kind != ENTRY and instr is not program.blocks[-1].instrs[-1] else []
            ):
                widest = max(widest, instr.size_of(group))
    return min(widest, _MOST_ROOM_FOR_GROUPS)


def _schedule(
    program: Program, arch: Architecture, levels: list[Level], prefetched: list[Value], tries: int
) -> None:
    """In the first level that holds it, or in a later one if that is faster with its fewer waves."""
    peak, room = peak_demand(program)[VECTOR], _room_for_groups(program)
    possible = [level for level in levels if level.step.units >= peak + room // _TIGHT] or levels[-1:]
    original = [block.instrs for block in program.blocks]
    best, lowest, busy, table = original, math.inf, 0, TABLES[arch.generation]
    for level in possible[:tries]:
        if level.cycles(table, busy, 0, 0) >= lowest:
            break
        for block in program.blocks:
            block.instrs = original[block.index]
        scheduler = Scheduler(program, arch, level.step.units - room, prefetched)
        scheduler.run()
        busy = scheduler.busy
        cycles = level.cycles(table, busy, scheduler.idle, scheduler.load_waits)
        if cycles < lowest:
            best, lowest = [block.instrs for block in program.blocks], cycles
        if not scheduler.was_limited:
            break
    for block in program.blocks:
        block.instrs = best[block.index]


def fit_registers(
    program: Program,
    arch: Architecture,
    levels: list[Level],
    prefetched: list[Value],
    options: Options,
    tries: int = _MOST_TRIES,
) -> None:
    """`tries` is how many levels the scheduler may weigh."""
    shared, predicates = [Share(file.units) for file in REGISTER_FILES[1:]]
    shared.allowed &= -1 << WORKGROUP_ID_UNITS
    budget = Budget([level.step for level in levels], [shared, predicates])
    budget.reserved = _spill_address
    budget.after_scheduling = lambda ordered: _schedule(ordered, arch, levels, prefetched, tries)
    budget.hoist_when_full, budget.load_slack = False, MOST_UNITS  # `Scheduler` starts the loads
    Fitter(program, budget, options.verify, options.observe_machine).fit()


def vec4s_of(units: int) -> int:
    return -(-units // UNITS_IN_VEC4)
