"""What the timing model says of a launch. Counts are scaled up to all of it, and cycles are the GPU's."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Final

from tepui.cost.table import Gpu

# What may limit a launch, beside the units of a core and the levels of memory.
LATENCY: Final = "latency"  # no unit is near its rate: too few waves hide too many waits
ATOMICS: Final = "atomics"  # those of all the cores take turns at one word
LAUNCH: Final = "launch"  # starting the waves, or the launch itself


@dataclass
class InstructionTime:
    address: int
    line: int  # a source position, as `Instr.line`; 0 if unknown
    text: str
    unit: str  # empty if it loads none
    executions: float = 0.0  # once for each wave that issues it
    active_lanes: float = 0.0  # in the mean execution
    # Its share of `Timing.cycles`, which is first of all its hold on the limiting unit.
    cycles: float = 0.0
    stalls: float = 0.0  # the part of `cycles` in which waves were waiting, not issuing
    busy: float = 0.0  # for how long it holds its unit, on each core
    bank_conflicts: float = 0.0  # passes through shared memory beyond the fewest that its words need
    conflict_ways: int = 0  # the most times the fewest passes that an execution took; 0 without banks
    bytes_wanted: float = 0.0  # through a cache; lanes of a wave that want the same bytes count once
    wasted_bytes: float = 0.0  # in cache lines beyond the fewest that would hold those
    memories: list[str] = field(default_factory=list)  # what it reaches, as `Access.name`


@dataclass
class Timing:
    gpu: Gpu
    cycles: float
    # What the work would take with every core full from start to end. It compares code whatever the launch.
    steady_cycles: float
    limit: str  # a key of `units`, LATENCY or LAUNCH
    units: dict[str, float]  # the cycles for which each unit, and each level of memory, is busy
    traffic: dict[str, float]  # the bytes asked of each level
    wave_size: int
    waves: int
    resident_waves: int  # that a core can hold at once, in whole workgroups
    sampled_waves: int
    skipped_trips: int  # of long loops, which were scaled up and not simulated
    instructions: list[InstructionTime]  # those that ran, by address

    @property
    def milliseconds(self) -> float:
        return self.cycles / self.gpu.megahertz / 1000

    def followed_by(self, other: Timing) -> Timing:
        units, limit = _sums(self.units, other.units), max(self, other, key=lambda each: each.cycles).limit
        return replace(
            self,
            cycles=self.cycles + other.cycles,
            steady_cycles=self.steady_cycles + other.steady_cycles,
            limit=limit if limit in (LATENCY, LAUNCH) else max(units, key=units.__getitem__),
            units=units,
            traffic=_sums(self.traffic, other.traffic),
            waves=self.waves + other.waves,
            sampled_waves=self.sampled_waves + other.sampled_waves,
            instructions=self.instructions + other.instructions,
        )


def _sums(one: dict[str, float], other: dict[str, float]) -> dict[str, float]:
    return {name: one.get(name, 0.0) + other.get(name, 0.0) for name in one | other}
