"""The watcher that notes what a sample of waves did: each instruction, and what its accesses asked for."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Final

import numpy as np

from tepui.cost.table import Table
from tepui.sim.arrays import Array
from tepui.sim.machine.launch import Layout
from tepui.sim.machine.watch import Access, Moment, Scope, Site, Watcher
from tepui.sim.timing.accesses import Demand, Pricer
from tepui.sim.timing.loops import Skipper

_BATCH_LANES: Final = 4096  # kept of one batch, unless its workgroups were chosen as a sample
_MOST_LANES: Final = 4 * _BATCH_LANES
# Waves' instructions and their cache lines. Past so many, an instruction that has been noted is only counted.
_ROOM: Final = 1_000_000


@dataclass(slots=True)
class Event:
    """One instruction, as some waves ran it together. Waves are numbered through the whole recording."""

    site: Site
    waves: Array
    lanes: int  # active, in all of them
    demand: Demand | None = None  # its `busy` is in step with `waves`
    is_barrier: bool = False


class Recording(Watcher):
    """Of one shader, over any number of launches. Past a sample of their waves, it only counts them."""

    def __init__(self, table: Table, trips: dict[int, int] | None = None) -> None:
        self.table = table
        self.skipper = Skipper(trips or {})
        self.events: list[Event] = []
        self.groups: list[int] = []  # the number of each kept workgroup in its launch
        self.stage = ""
        self.invocations = 0  # kept or not
        self.wave_size = self.group_size = self.waves_per_group = 1
        self.jobs = 1  # the shader's invocations in a workgroup
        self.keeps_all = False
        self.skips_last = (
            False  # of a sample's workgroups, which may be nearly empty and so stands for no other
        )
        self.of_sequel = False  # it takes only the batches that `Layout.is_sequel` marks, and not the others
        self.room = _ROOM
        self._unnoted: dict[Site, int] = {}  # for each that has been noted, its further runs by waves
        self._counted = False
        self._kept: dict[int, int] = {}  # this launch's workgroups, as indices into `groups`
        self._numbers: Array  # of the batch's waves, or -1 for those that are not kept
        self._keeps_batch = True
        self._pricer: Pricer
        self._accesses: list[Access] = []
        self._event: Event | None = None
        self._previous = -1  # address

    def begin_launch(self, stage: str) -> None:
        self.stage = stage
        self._counted, self._kept = False, {}

    def begin_batch(self, layout: Layout) -> bool:
        if layout.is_sequel != self.of_sequel:
            return False
        if layout.is_sequel:  # each is numbered and counted as a launch by itself
            self.begin_launch(self.stage)
        self.skipper.end_batch()
        self.jobs = layout.jobs or layout.group_size
        self.wave_size, self.group_size = layout.wave_size, layout.group_size
        self.waves_per_group = each = layout.waves_per_group
        self.invocations += 0 if self._counted else layout.total
        self._counted, self._previous = True, -1
        groups = layout.groups.tolist()
        # A vertex shader in two programs runs the same waves twice.
        if not any(group in self._kept for group in groups):
            last = (layout.total - 1) // layout.group_size if self.skips_last else -1
            offered = [group for group in groups if group != last or not group]
            for group in self._choose(offered, layout.lanes_per_group):
                self._kept[group] = len(self.groups)
                self.groups.append(group)
        places = np.array([self._kept.get(group, -1) for group in groups])[:, None]
        self._numbers = np.where(places < 0, -1, places * each + np.arange(each)).ravel()
        self._keeps_batch = bool((places >= 0).all())
        self._pricer = Pricer(self.table, layout.wave_size, layout.waves, each)
        return bool((places >= 0).any())

    def _choose(self, groups: list[int], lanes: int) -> list[int]:
        """Evenly spread pairs, as neighbours show what workgroups share."""
        if self.keeps_all:
            return groups
        if len(self.groups) * lanes >= _MOST_LANES or self.room <= 0:
            return []
        pairs = max(_BATCH_LANES // lanes // 2, 2)
        if len(groups) <= 2 * pairs:
            return groups
        firsts = [(2 * n + 1) * (len(groups) - 1) // (2 * pairs) for n in range(pairs)]
        return [groups[at] for at in sorted({*firsts, *(first + 1 for first in firsts)})]

    def before(self, moment: Moment) -> None:
        address = moment.site.address or 0
        if address in self.skipper.trips:
            self.skipper.at_head(moment, self._previous < address, len(self.events), self.room > 0)
        self._previous = address
        waves, lanes = self._numbers[moment.waves], len(moment.lanes)
        if not self._keeps_batch:
            waves, lanes = waves[waves >= 0], int(np.count_nonzero(self._are_kept(moment.lanes)))
        self._event = None
        if self.room <= 0 and moment.site in self._unnoted:
            self._unnoted[moment.site] += len(waves)
        elif len(waves):
            self._event = Event(moment.site, waves, lanes)
            self.events.append(self._event)
            self._unnoted.setdefault(moment.site, 0)
            self.room -= len(waves)

    def _are_kept(self, lanes: Array) -> Array:
        kept: Array = self._numbers[lanes // self.wave_size] >= 0
        return kept

    def access(self, moment: Moment, access: Access) -> None:
        if self._event is None:  # also for what a GPU fetches before the first instruction
            return
        kept = slice(None) if self._keeps_batch else self._are_kept(access.lanes)
        lanes, offsets = (each[kept].astype(np.int64) for each in (access.lanes, access.offsets))
        if len(lanes):
            self._accesses.append(replace(access, lanes=lanes, offsets=offsets))

    def after(self, moment: Moment) -> None:
        if self._event is not None and self._accesses:
            self._event.demand = demand = self._pricer.price(self._accesses, moment.site.whole_wave)
            if demand.busy is not None:
                demand.busy = demand.busy[moment.waves[self._numbers[moment.waves] >= 0]]
            if demand.updates is not None:
                demand.updates = self._numbers[demand.updates[0]], demand.updates[1]
            for touch in demand.touches:
                touch.waves = self._numbers[touch.waves]
                self.room -= len(touch.lines) // 2
            self._accesses = []

    def barrier(self, moment: Moment, scope: Scope) -> None:
        if self._event is not None:
            self._event.is_barrier = scope is Scope.WORKGROUP

    def end_launch(self) -> None:
        self._event = None
        self.skipper.end_batch()

    def weights(self) -> Array:
        """For each event, how many runs it stands for."""
        weights = np.ones(len(self.events))
        for skip in self.skipper.skips:
            weights[skip.first : skip.end] *= skip.weight
        if self.room <= 0:
            numbers = {site: number for number, site in enumerate(self._unnoted)}
            sites = np.array([numbers[event.site] for event in self.events])
            noted = np.bincount(sites, weights * [len(event.waves) for event in self.events])
            weights *= (1 + np.array(list(self._unnoted.values())) / noted)[sites]
        return weights
