"""Takes a selected program to an allocated one, at the occupancy that the cost model finds cheapest.

A GPU keeps more threads in flight the fewer VECTOR registers each takes, and that falls in steps. So only
the step matters: the program is reordered to reach as good a one as it can, the cost model chooses that or
a roomier one, and whatever the step leaves over is spent on starting loads early and on avoiding moves.
Memory is used only when the last step is too small.

    fitter = Fitter(program, Budget([Step(104), Step(128), Step(256)]))
    fitter.fit()

Every number here counts units of its file.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Final, final

from tepui.backend.mir import MOST_UNITS, VECTOR, Program, RegisterFile
from tepui.backend.regalloc.allocate import allocate
from tepui.backend.regalloc.check import check_allocation
from tepui.backend.regalloc.constraints import isolate_groups
from tepui.backend.regalloc.hoist_loads import hoist_loads
from tepui.backend.regalloc.idle_values import analyse_or_spill
from tepui.backend.regalloc.liveness import mark_kills, peak_demand, peak_within
from tepui.backend.regalloc.lower_pressure import lower_pressure
from tepui.backend.regalloc.occupancy import Outline, most_wanted
from tepui.backend.regalloc.spill import peak_without_remat, spill
from tepui.cost.prices import Prices
from tepui.errors import InternalError

# Sees the program, with its liveness, as "selected", "scheduled" and "allocated".
Observer = Callable[[str, Program], None]

_ATTEMPTS: Final = 12  # at allocation, each with more spilled than the last
# These count 32-bit registers.
_LARGEST_GROUP: Final = 12
_NEARLY_FULL: Final = 16  # with more than this free, a failure to allocate is another file's
_REMAT_MARGIN: Final = 4  # `peak_without_remat` is an estimate, and missing a step would cost memory
_NO_TABLE: Final = Prices()


@final
class Step:
    """A number of VECTOR units above which occupancy falls. `allowed` says which, if not the lowest.

    A core holds `waves` at this step. Where a target does not say, it gets the best step that it can reach.
    """

    def __init__(self, units: int, allowed: int = 0, waves: int = 0) -> None:
        self.waves = waves
        self.units = units
        self.allowed = allowed


@final
class Share:
    """What a program may have of a file that has no bearing on occupancy."""

    def __init__(self, units: int, slack: int = 0) -> None:
        self.units = units
        self.allowed = (1 << units) - 1
        self.limit = units - slack  # spilling leaves the slack free, so that aligned runs can be found
        self.load_limit = self.limit  # for starting loads early


@final
class Budget:
    """`steps` has the best occupancy first. `shares` is for the other files, in order, from bank 1."""

    def __init__(self, steps: list[Step], shares: list[Share] | None = None) -> None:
        self.steps = steps
        self.shares = shares or []
        self.prices = _NO_TABLE
        self.invocations = 1  # in a workgroup, whose waves start and end together
        # Counts the VECTOR units that the target keeps above the allocated ones, which spills may add to.
        self.reserved: Callable[[Program], int] | None = None
        # If the hardware hands out registers in blocks finer than the steps, their size. The allocator is
        # then first offered only a little more than the peak, and never less than `fewest`.
        self.granule = 0
        self.fewest = 0
        self.rotate = False  # as for `allocate`
        self.local_state = 0  # as for `remove_dead_code`
        # Early loads aim to leave `load_slack` of the step free, and a block keeps its old order if they
        # leave less than `least_load_slack`. They take the demand no higher than `load_limit`.
        self.load_slack = 2
        self.least_load_slack = 0
        self.load_limit = MOST_UNITS
        self.hoist_when_full = True  # whether other blocks are scheduled when one has used up the slack
        self.after_scheduling: Callable[[Program], object] | None = None  # must leave the live sets true


@final
class Fitter:
    """Making one only measures the program, so a target can look at `peak` and select again instead."""

    def __init__(
        self, program: Program, budget: Budget, verify: bool = False, observe: Observer | None = None
    ) -> None:
        self.program = program
        self.budget = budget
        self._verify = verify
        self._observer = observe
        self._steps = budget.steps
        self._word = program.files[VECTOR].word
        self._reordered = False
        limits = [self._steps[-1].units] + [share.units for share in budget.shares]
        self.peak = analyse_or_spill(program, limits)  # by bank
        if isolate_groups(program):
            # Far below the best step the new copies decide nothing.
            roomy = self.peak[VECTOR] + _LARGEST_GROUP * self._word <= self._room(0)
            if not (roomy and budget.hoist_when_full):
                self.peak = peak_demand(program)
        self.selected_peak = self.peak

    def needed(self) -> int:
        """The VECTOR units that it needs with no memory: an estimate, unless it fits the best step."""
        self._reorder()
        peak = self.peak[VECTOR]
        return peak if peak <= self._room(0) else peak_without_remat(self.program, VECTOR)

    def fit(self) -> Step:
        """Allocates it, and gives the best step that holds the registers it took."""
        self._reorder()
        self._choose_step()
        self._schedule()
        if not self._assign(True):
            raise InternalError("register allocation found no room")
        self._steps = self.budget.steps
        return self._steps[self._step_for(self.program.registers_touched[VECTOR].bit_count())]

    def fit_into(self, step: Step, may_store: bool) -> bool:
        """Allocates it in this step. If that needs memory and it may not have any, the program is spoilt."""
        self._reorder()
        self._steps = [step]
        self._schedule()
        return self._assign(may_store)

    def _observe(self, stage: str) -> None:
        if self._observer is not None:
            self._observer(stage, self.program)

    def _reserved(self) -> int:
        reserved = self.budget.reserved
        return 0 if reserved is None else reserved(self.program)

    def _room(self, step: int) -> int:
        return self._steps[step].units - self._reserved()

    def _step_for(self, demand: int) -> int:
        """The index of the first step that holds it, or of the last."""
        units = min(demand + self._reserved(), self.program.files[VECTOR].units)
        for index, step in enumerate(self._steps):
            if units <= step.units:
                return index
        return len(self._steps) - 1

    def _reorder(self) -> None:
        if self._reordered:
            return
        self._reordered = True
        self._observe("selected")
        if self.peak[VECTOR] > self._room(0):
            lower_pressure(self.program, VECTOR, self._room(0), self.budget.local_state)
            self.peak = mark_kills(self.program)

    def _choose_step(self) -> None:
        """Drops the steps before the cheapest, and makes constants again where they are used to reach it."""
        peak = self.peak[VECTOR]
        if peak > self._steps[-1].units:
            return
        current = first = self._step_for(peak)
        if current > 0:
            least = peak_without_remat(self.program, VECTOR) + _REMAT_MARGIN * self._word
            first = min(current, self._step_for(least))
        chosen = self.cheapest_step(first)
        if chosen < current:
            self.peak = spill(self.program, VECTOR, self._room(chosen))
        self._steps = self._steps[chosen:]

    def cheapest_step(self, first: int) -> int:
        """The index of that step, from `first` on, at which the cost model expects it to be fastest."""
        steps, budget = self._steps, self.budget
        if not steps[first].waves or first == len(steps) - 1:
            return first
        last = self._step_for(min(most_wanted(self.program), max(self.peak[VECTOR], budget.load_limit)))
        if last <= first:
            return first
        outline = Outline(self.program, budget.prices, budget.invocations)
        prices = [outline.price(self._room(index), steps[index].waves) for index in range(first, last + 1)]
        return first + prices.index(min(prices))

    def _schedule(self) -> None:
        budget, peak = self.budget, self.peak[VECTOR]
        room = self._room(self._step_for(peak))
        if budget.hoist_when_full or peak < room - budget.load_slack:
            limit = min(room - budget.load_slack, max(peak, budget.load_limit))
            limits = [limit] + [share.load_limit for share in budget.shares]
            slack = room - budget.least_load_slack - limit
            self.peak = hoist_loads(self.program, limits, slack, budget.prices, budget.local_state)
        if budget.after_scheduling is not None:
            budget.after_scheduling(self.program)
            self.peak = mark_kills(self.program)
        self._observe("scheduled")

    def _assign(self, may_store: bool) -> bool:
        program, shares = self.program, self.budget.shares
        limits = [self._steps[-1].units] + [share.limit for share in shares]
        stored = len(program.spilled)
        for attempt in range(_ATTEMPTS):
            for file in reversed(program.files):  # VECTOR last, as the others may be spilled into it
                reserved = self._reserved() if file.bank == VECTOR else 0
                self._spill(file, limits[file.bank] - reserved, attempt)
            if len(program.spilled) > stored and not may_store:
                return False
            for vectors in self._offers():
                allowed = [vectors] + [share.allowed for share in shares]
                if allocate(program, allowed, self.budget.rotate):
                    if self._verify:
                        check_allocation(program, allowed)
                    self._observe("allocated")
                    return True
            self._tighten(limits)
        return False

    def _spill(self, file: RegisterFile, limit: int, attempt: int) -> None:
        for reach in file.short_reaches():
            near_limit = reach - min(attempt * file.word, reach // 2)
            if self.peak[file.bank] > near_limit and peak_within(self.program, file, reach) > near_limit:
                self.peak = spill(self.program, file.bank, near_limit, reach)
        if self.peak[file.bank] > limit:
            self.peak = spill(self.program, file.bank, limit)

    def _tighten(self, limits: list[int]) -> None:
        """Wide groups found no room, though the count fitted. Any file that is crowded may be to blame."""
        taken, pair = self.peak[VECTOR] + self._reserved(), 2 * self._word
        if taken + _NEARLY_FULL * self._word > self._steps[-1].units:
            limits[VECTOR] = (taken - 1) // pair * pair
        for index, share in enumerate(self.budget.shares):
            peak = self.peak[index + 1]
            if peak > share.units // 2:
                limits[index + 1] = peak - min(4 * self.program.files[index + 1].word, share.units // 8)

    def _offers(self) -> list[int]:
        """Masks of VECTOR units to try: its own step, the next and the last."""
        budget, peak, reserved = self.budget, self.peak[VECTOR], self._reserved()
        own, last = self._step_for(peak), len(self._steps) - 1
        offers: list[int] = []
        offered = 0
        if budget.granule:
            wanted = max(peak + peak // 8 + 4 * self._word, budget.fewest) + reserved  # room to avoid moves
            offered = min(wanted + -wanted % budget.granule, self._steps[own].units)
            offers.append((1 << offered - reserved) - 1)
        following = self._step_for(self._room(own) + 1)  # neighbouring steps may be of one size
        for index in (own, following, last):
            step = self._steps[index]
            if step.units > offered:
                offered = step.units
                offers.append(step.allowed or (1 << offered - reserved) - 1)
        return offers
