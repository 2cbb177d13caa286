"""The timing model's entry: samples a launch, plays the sample on one core, and scales up."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Final, Protocol

from tepui.cost.given import Given
from tepui.cost.prices import exposed
from tepui.cost.replay import Core
from tepui.cost.static import Cost
from tepui.cost.table import Gpu
from tepui.cost.trips import COUNTED
from tepui.cost.work import NO_UNIT, Workload
from tepui.errors import SimulationError, UsageError
from tepui.sim.executable import Monitor
from tepui.sim.resources import Resources
from tepui.sim.timing.atomics import busiest_word
from tepui.sim.timing.caches import Misses, find_misses
from tepui.sim.timing.loops import MisjudgedLoopError
from tepui.sim.timing.recording import Recording
from tepui.sim.timing.result import ATOMICS, LATENCY, LAUNCH, InstructionTime, Timing
from tepui.sim.timing.steps import Share, Steps
from tepui.targets.base import Binary
from tepui.targets.registry import find_target

_SAMPLE_LANES: Final = 2048
_MOST_SAMPLED: Final = 16  # workgroups
_LONG_LOOP: Final = 16  # trips
_EXACT_STEPS: Final = 8000  # a wave that runs no more instructions than this runs them all
_PLAYED_WAVES: Final = 32
_PLAYED_GROUPS: Final = 4
_BOTTLENECK: Final = 0.7  # a unit that is busy for this share of the time is the limit

Grid = tuple[int, int, int]


class Dispatchable(Protocol):
    """An executable, or any other launch in workgroups. It runs those that `Monitor.workgroups` names."""

    def dispatch(self, resources: Resources, groups: Grid, monitor: Monitor) -> None: ...


@dataclass
class Model:
    """One binary on one GPU. Any compiler's binary will do, given its `workloads`."""

    workloads: list[Workload]
    gpu: Gpu
    group_size: int = 1  # in invocations; fewer large workgroups are sampled
    trips: dict[int, int] = field(default_factory=dict)  # of loops to fast-forward, by their first address
    expected_steps: int = 0  # a guess at how many instructions a wave of the sample will run

    @staticmethod
    def of(binary: Binary, gpu: Gpu, given: Given | None = None) -> Model:
        """`given` should have the values that the launch will, as they may tell how long its loops are."""
        target = find_target(binary.target)
        cost = target.cost(binary, given or Given())
        if cost is None or gpu.target != binary.target:
            raise UsageError(f"code for {binary.target} cannot be timed on the GPU {gpu.name}")
        steps = round(sum(cost.runs().values()))
        trips = _counted_loops(cost) if steps > _EXACT_STEPS else {}
        steps = min(steps, _EXACT_STEPS) if trips else steps
        return Model(target.workloads(binary), gpu, binary.interface.invocations(), trips, steps)

    def recording(self) -> Recording:
        """A watcher for launches of any stage, which are then given to `time`. It changes no result."""
        return Recording(self.gpu.table)

    def dispatch(
        self, executable: Dispatchable, resources: Resources, groups: Grid, monitor: Monitor | None = None
    ) -> Timing:
        """Runs a sample of the workgroups. What they write may or may not be left in `resources`."""
        monitor = monitor or Monitor()
        sample = sample_of(groups, self.group_size)

        def record(trips: dict[int, int], bound: Resources) -> Recording:
            recording = Recording(self.gpu.table, trips)
            recording.keeps_all = True
            watched = replace(monitor, workgroups=sample, watchers=[*monitor.watchers, recording])
            executable.dispatch(bound, groups, watched)
            return recording

        if self.trips:
            strays = len(monitor.out_of_range)
            try:  # skipped trips leave wrong results behind, so they get a copy
                return self.time(record(self.trips, resources.clone()), grid=groups)
            except (MisjudgedLoopError, SimulationError):
                del monitor.out_of_range[strays:]
        return self.time(record({}, resources), grid=groups)

    def already_started(self) -> Model:
        """For a later part of a launch, which does not pay for its start again."""
        return replace(self, gpu=self.gpu._replace(launch_microseconds=0))

    def time_sample(
        self,
        run: Callable[[Monitor], object],
        monitor: Monitor,
        invocations: int,
        sampled: int = 0,
        grid: Grid | None = None,
    ) -> Timing:
        """`run` launches some of the `invocations`. Of patches or primitives, say how many: `sampled`."""
        first, sequel = self.recording(), self.recording()
        first.skips_last, sequel.of_sequel = 0 < sampled < invocations and grid is None, True
        monitor.watchers += [first, sequel]
        run(monitor)
        if not sequel.events:
            return self.time(first, invocations, grid)
        own, later = (replace(self, workloads=[each]) for each in self.workloads)
        made = -(-sequel.invocations * invocations // sampled)
        return own.time(first, invocations, grid).followed_by(later.already_started().time(sequel, made))

    def time(self, recording: Recording, invocations: int = 0, grid: Grid | None = None) -> Timing:
        """Give the launch's `invocations` if only a part of it ran, or for a dispatch its `grid`."""
        if not recording.events:
            raise UsageError("the launch runs nothing, so there is nothing to time")
        gpu, each, sampled = self.gpu, recording.waves_per_group, len(recording.groups)
        count, size = (
            (invocations, recording.jobs) if invocations else (recording.invocations, recording.group_size)
        )
        shape = grid or (-(-count // size),)
        groups = math.prod(shape)
        resident = max(int(min(workload.waves for workload in self.workloads) // each), 1)
        misses = find_misses(recording, gpu, shape, min(resident, -(-groups // gpu.cores)))
        steps = Steps(recording, self.workloads, gpu, misses, min(groups, gpu.cores))
        demand = [cycles / sampled for cycles in steps.demand]  # of a workgroup

        # A core that holds many waves is played with fewer, each standing for several.
        played = min(resident, max(_PLAYED_WAVES // each, _PLAYED_GROUPS))
        alone = self._core(steps, 1.0).lifetime(1, 0.0, 0, sampled)
        shares, per_core = steps.shares(), -(-groups // gpu.cores)
        crowded = alone
        if resident > 1:
            spacing = max(alone, max(demand) * resident) / played
            measured = -(-played // sampled) * sampled
            crowded = self._core(steps, resident / played).lifetime(played, spacing, played, measured)
        # The replay's waves take turns more neatly than real ones.
        crowded = max(crowded, max(demand) * resident + exposed(max(alone - max(demand), 0.0), resident))
        if per_core > 1 and resident > 1:
            shares = _since(shares, steps.shares())

        # Full rounds, and then a tail in which the core is partly empty.
        rounds, tail = divmod(per_core, resident)
        working = rounds * crowded + (max(alone, crowded * tail / resident) if tail else 0.0)
        overhead = gpu.launch_microseconds * gpu.megahertz
        units = {name: cycles * per_core for name, cycles in zip(steps.units, demand, strict=True)}
        turns = {at: n * gpu.table["atomic cycles"] for at, n in busiest_word(recording, groups).items()}
        if turns:
            units[ATOMICS] = sum(turns.values())
            working = max(working, units[ATOMICS])
        busiest = max(units, key=units.__getitem__)
        limit = busiest if units[busiest] >= _BOTTLENECK * working else LATENCY
        instructions = _instructions(recording, steps, groups / sampled, per_core / sampled)
        holders = turns if limit == ATOMICS else _holders(steps, limit, per_core / sampled)
        _share_out(instructions, shares, holders, working + overhead)
        return Timing(
            gpu=gpu,
            cycles=working + overhead,
            steady_cycles=max(crowded / resident * groups / gpu.cores, units.get(ATOMICS, 0.0)),
            limit=LAUNCH if overhead > working else limit,
            units=units,
            traffic=_traffic(recording, gpu, misses, groups / sampled),
            wave_size=recording.wave_size,
            waves=groups * each,
            resident_waves=resident * each,
            sampled_waves=sampled * each,
            skipped_trips=sum(skip.trips for skip in recording.skipper.skips),
            instructions=instructions,
        )

    def _core(self, steps: Steps, crowd: float) -> Core:
        return Core(steps.groups, len(steps.units), self.gpu.table["barrier latency"], crowd)


def sample_of(grid: Grid, group_size: int) -> list[int]:
    """The middle workgroup and its neighbour along each axis, to see what they share, and others all over."""
    count, wanted = math.prod(grid), min(max(_SAMPLE_LANES // group_size, 5), _MOST_SAMPLED)
    if count <= wanted:
        return list(range(count))
    strides = [math.prod(grid[:axis]) for axis in range(3)]
    middle = sum((size - 1) // 2 * stride for size, stride in zip(grid, strides, strict=True))
    chosen = {middle, *(middle + stride for size, stride in zip(grid, strides, strict=True) if size > 1)}
    others = max(wanted - len(chosen), 2)
    golden = (math.sqrt(5) - 1) / 2  # places each within its stretch, so that they form no column
    return sorted(chosen | {int((n + (n + 0.5) * golden % 1) * count / others) for n in range(others)})


def _counted_loops(cost: Cost) -> dict[int, int]:
    """The long loops whose trips are certain: by the address at which each begins, how often that runs."""
    trips: dict[int, int] = {}
    for program in cost.programs:
        usual = program.flow.usual
        starts: dict[int, int] = {}  # by block: the address of its first instruction
        for block, work in zip(program.blocks, program.workload.code, strict=True):
            if not work.is_filler:
                starts.setdefault(block, work.address)
        for header in (loop.header for loop in program.flow.loops if loop.kind == COUNTED):
            # A loop that is tested at its end has no code in its header, and begins with its body.
            first = next((block for block in range(header, len(usual)) if block in starts), header)
            entries = usual[header - 1]
            runs = round(usual[first] / entries) if entries and first in starts else 0
            if runs >= _LONG_LOOP and round(usual[header] / entries) - runs in (0, 1):
                trips[starts[first]] = runs
    return trips


def _since(before: dict[int, Share], after: dict[int, Share]) -> dict[int, Share]:
    return {
        at: Share(new.issue - before[at].issue, new.stalls - before[at].stalls) for at, new in after.items()
    }


def _instructions(
    recording: Recording, steps: Steps, scale: float, core_scale: float
) -> list[InstructionTime]:
    """The scales take the sample to the launch, and to one core's part of it."""
    found: dict[int, InstructionTime] = {}
    for event, weight in zip(recording.events, (recording.weights() * scale).tolist(), strict=True):
        site, demand = event.site, event.demand
        address = site.address or 0
        if address not in found:
            unit = steps.works[address][-1].unit
            name = "" if unit == NO_UNIT else steps.units[unit]
            found[address] = InstructionTime(address, site.line, site.text().strip(), name)
            found[address].busy = steps.busy[address, unit] * core_scale
        entry = found[address]
        entry.executions += len(event.waves) * weight
        entry.active_lanes += event.lanes * weight
        if demand is not None:
            entry.bank_conflicts += demand.conflicts * weight
            entry.conflict_ways = max(entry.conflict_ways, demand.ways)
            entry.bytes_wanted += demand.wanted * weight
            entry.wasted_bytes += demand.wasted * weight
            entry.memories = list(dict.fromkeys([*entry.memories, *demand.names]))
    for entry in found.values():
        entry.active_lanes /= entry.executions
    return [found[address] for address in sorted(found)]


def _holders(steps: Steps, unit: str, core_scale: float) -> dict[int, float]:
    """By address, the cycles for which each instruction holds the unit."""
    return {at: busy * core_scale for (at, held), busy in steps.busy.items() if steps.units[held] == unit}


def _share_out(
    instructions: list[InstructionTime], shares: dict[int, Share], holders: dict[int, float], cycles: float
) -> None:
    """A bottleneck's time goes to what holds it, not to what queues there; the rest, by waves' lives."""
    lives = sum(share.issue + share.stalls for share in shares.values()) or 1.0
    rest = max(cycles - sum(holders.values()), 0.0)
    for entry in instructions:
        share = shares[entry.address]
        life = share.issue + share.stalls
        entry.cycles = holders.get(entry.address, 0.0) + rest * life / lives
        entry.stalls = max(entry.cycles - cycles * share.issue / lives, 0.0)


def _traffic(recording: Recording, gpu: Gpu, misses: Misses | None, scale: float) -> dict[str, float]:
    totals = (
        [0.0] * len(gpu.levels) if misses is None else recording.weights()[misses.events] @ misses.traffic
    )
    return {level.name: float(total) * scale for level, total in zip(gpu.levels, totals, strict=True)}
