"""Starts loads early and together, so that their latencies overlap.

The block keeps its order, which the optimiser chose for low pressure. At each step the next few
loads are pulled up to the current point, each with the arithmetic that it needs, for as long as the
demand for registers stays within the limits.
"""

from __future__ import annotations

from typing import Final, final

from tepui.backend.mir import (
    CALL,
    COPY,
    EDGES,
    KEEP,
    MACHINE,
    PHYSICAL,
    PROLOGUE,
    VECTOR,
    MachineBlock,
    MachineInstr,
    Program,
)
from tepui.backend.regalloc.constraints import is_overwritten
from tepui.backend.regalloc.liveness import block_demand, mark_block, peak_demand
from tepui.cost.prices import Prices

# These bound the time that it takes.
_WINDOW: Final = 384  # how many instructions a load may rise
_SLICE: Final = 48  # and how many it may bring along
_BATCH: Final = 32
_REFUSALS: Final = 6  # loads passed over before a batch is closed
_PASSED_WRITES: Final = 32
_RETRY: Final = 12  # instructions between attempts that come to nothing


def hoist_loads(
    program: Program, limits: list[int], slack: int, prices: Prices, local_state: int = 0
) -> list[int]:
    """Needs liveness, keeps it, and returns the peak demand by bank.

    Demand is only estimated while a block is reordered, so the block keeps its old order if the new one
    passes the VECTOR limit by more than `slack`. `local_state` is as for `remove_dead_code`.
    """
    scheduler = _Scheduler(program, limits, prices, local_state)
    for block in program.blocks:
        loads = [position for position, instr in enumerate(block.instrs) if instr.latency]
        if loads and loads[-1] > 0:
            before = block.instrs
            scheduler.schedule(block, loads)
            if block.instrs == before:
                continue
            most = max(limits[VECTOR] + slack, block.vector_peak)
            mark_block(block, scheduler.live)
            if block.vector_peak > most:
                block.instrs = before
                mark_block(block, scheduler.live)
    return peak_demand(program)


def _source(load: MachineInstr, short_wait: int) -> int:
    """The id of its descriptor, or -1. Loads from one resource share cache lines, so they go together."""
    for value in load.operands:
        if value.bank > VECTOR and value.size > 1 and load.latency > short_wait:
            return value.id
    return -1


def _ignores_lanes(load: MachineInstr) -> bool:
    """A scalar load of memory that nothing writes may pass a change in which lanes are active."""
    for value in load.operands + load.results:
        if value.bank == VECTOR or value.bank == PHYSICAL:
            return False
    return load.reads == 0


def _stops_scalar_loads(fixed: MachineInstr) -> bool:
    """One that makes a value does more than change the lanes. It may read a clock, or end a sequence that
    borrows the register through which a load's operands would be swapped.
    """
    if fixed.flags & (PROLOGUE | CALL) or fixed.kind != MACHINE:
        return True
    return any(value.bank >= 0 for value in fixed.results)


@final
class _Scheduler:
    def __init__(self, program: Program, limits: list[int], prices: Prices, local_state: int) -> None:
        self.short_wait = int(prices.load_latency) // 2  # a stall this short is worth starting a load early
        self.files = program.files
        self.limits = limits  # by bank
        self.local_state = local_state
        count = len(program.values)
        self.live = [-1] * count
        # By value id, and reset after each block.
        self.defined_at = [-1] * count
        self.uses_left = [0] * count
        # By position in the block's old order. These are lists of plain numbers and not a record for each
        # instruction, which would be made for all of them and read for few.
        self.instrs: list[MachineInstr] = []
        self.demand: list[list[int]] = []  # for each bank
        self.floors: list[int] = []  # the last instruction that it may not pass
        self.placed: list[bool] = []
        self.awaited: list[bool] = []  # a placed instruction reads its result
        self.last_slice: list[int] = []  # the latest slice that needed it
        self.slices = 0  # counts them
        self.cursor = 0
        self.order: list[MachineInstr] = []
        self.surplus: list[int] = []  # by bank: the batch's addresses are all live before its first load

    def schedule(self, block: MachineBlock, loads: list[int]) -> None:
        self._prepare(block)
        instrs = self.instrs
        next_load = retry_at = flag_live_until = 0
        for cursor in range(len(instrs)):
            self.cursor = cursor
            while next_load < len(loads) and self.placed[loads[next_load]]:
                next_load += 1
            due = cursor >= retry_at or instrs[cursor].latency > 0
            if next_load < len(loads) and due and cursor >= flag_live_until and not self.placed[cursor]:
                while self._hoist_batch(loads, next_load):
                    pass
                retry_at = cursor + _RETRY
            if not self.placed[cursor]:
                instr = instrs[cursor]
                self._count_uses(instr, -1)
                self._place(cursor)
                if instr.is_fixed() or instr.writes:
                    retry_at = cursor + 1
                if instr.writes & self.local_state:
                    flag_live_until = max(flag_live_until, self._last_flag_reader(cursor) + 1)
        block.instrs = self.order
        for instr in instrs:
            for value in instr.results:
                if value.bank >= 0:
                    self.defined_at[value.id] = -1
        for edges in EDGES:
            for value in block.live_out(edges):
                self.uses_left[value.id] = 0

    def _prepare(self, block: MachineBlock) -> None:
        instrs = self.instrs = block.instrs
        self.demand = [block_demand(block, file) for file in self.files]
        self.placed, self.awaited = [False] * len(instrs), [False] * len(instrs)
        self.order, self.floors, self.last_slice = [], [], [0] * len(instrs)
        for edges in EDGES:
            for value in block.live_out(edges):
                self.uses_left[value.id] = 1
        pinned = opening = -1
        writers: list[int] = []
        for position, instr in enumerate(instrs):
            self._count_uses(instr, 1)
            floor = max(pinned, self._last_conflict(instr, writers)) if instr.reads else pinned
            if pinned > opening and instr.latency and _ignores_lanes(instr):
                floor = opening
            for value in instr.operands:
                if value.mutable:
                    floor = max(floor, self.defined_at[value.id])
            stays = instr.writes != 0 or instr.reads & self.local_state != 0 or instr.flags & KEEP != 0
            for value in instr.results:
                if value.bank >= 0:
                    self.defined_at[value.id] = position
                    stays = stays or value.mutable
            if instr.is_fixed():
                pinned = position
                if position == 0 or _stops_scalar_loads(instr):
                    opening = position
            if instr.writes & ~self.local_state:
                writers.append(position)
            movable = not stays and pinned != position and (instr.kind == MACHINE or instr.kind == COPY)
            self.floors.append(floor if movable else position)

    def _last_conflict(self, reader: MachineInstr, writers: list[int]) -> int:
        for index in range(len(writers) - 1, -1, -1):
            writer = self.instrs[writers[index]]
            conflicts = writer.writes & reader.reads != 0 and not writer.is_apart_from(reader)
            if conflicts or len(writers) - index > _PASSED_WRITES:
                return writers[index]
        return -1

    def _last_flag_reader(self, writer: int) -> int:
        last = writer
        for position in range(writer + 1, len(self.instrs)):
            instr = self.instrs[position]
            if instr.reads & self.local_state:
                last = position
            if (instr.writes | instr.clobbers) & self.local_state:
                break
        return last

    def _count_uses(self, instr: MachineInstr, step: int) -> None:
        for value in instr.operands:
            if value.bank >= 0:
                self.uses_left[value.id] = self.uses_left[value.id] + step  # mypyc boxes for `+=`

    def _place(self, position: int) -> None:
        instr = self.instrs[position]
        self.placed[position] = True
        self.order.append(instr)
        for value in instr.operands:
            if value.bank >= 0 and self.defined_at[value.id] >= 0:
                self.awaited[self.defined_at[value.id]] = True

    def _hoist_batch(self, loads: list[int], first: int) -> bool:
        """Place what the loads need, then the loads themselves, quickest kind first."""
        batch: list[int] = []
        refusals = 0
        self.surplus = [0] * len(self.files)
        for index in range(first, min(len(loads), first + 4 * _BATCH)):
            load = loads[index]
            if load - self.cursor > _WINDOW or len(batch) == _BATCH or refusals == _REFUSALS:
                break
            if self.placed[load]:
                continue
            needed = self._slice(load)
            if needed and self._raise(needed):
                for position in needed[:-1]:
                    self._place(position)
                batch.append(load)
            else:
                refusals += 1
        if not batch:
            return False
        firsts: dict[int, int] = {}
        keys = [
            (self.instrs[at].latency, firsts.setdefault(_source(self.instrs[at], self.short_wait), at), at)
            for at in batch
        ]
        for _, _, load in sorted(keys):
            self._place(load)
        return True

    def _slice(self, load: int) -> list[int]:
        """The load and the unplaced instructions that it needs, in order; empty if it must wait."""
        needed = [load]
        self.slices += 1
        for position in needed:
            if self.floors[position] >= self.cursor or len(needed) > _SLICE:
                return []
            for value in self.instrs[position].operands:
                source = self.defined_at[value.id] if value.bank >= 0 and not value.mutable else -1
                if source < 0:
                    continue
                latency = self.instrs[source].latency
                if not self.placed[source]:
                    if latency:
                        return []
                    if self.last_slice[source] != self.slices:
                        self.last_slice[source] = self.slices
                        needed.append(source)
                elif latency > self.short_wait and not self.awaited[source]:
                    return []
        needed.sort()
        return needed

    def _raise(self, needed: list[int]) -> bool:
        """Account for moving these up to the cursor, unless that takes too many registers."""
        growth = [[0] * len(needed) for _ in self.files]  # by bank, what each adds to the demand
        legal = True
        for index, position in enumerate(needed):
            instr = self.instrs[position]
            for at, value in enumerate(instr.results):
                if value.bank >= 0 and not instr.unused >> at & 1:
                    growth[value.bank][index] += value.size
            for value in instr.operands:
                if value.bank >= 0:
                    self.uses_left[value.id] -= 1
                    if self.uses_left[value.id] == 0:
                        growth[value.bank][index] -= value.size
            legal = legal and self._overwrites_nothing_live(instr)
        for bank, steps in enumerate(growth):
            legal = legal and self._fits(bank, needed, steps)
        if legal:
            for bank, steps in enumerate(growth):
                self._grow(bank, needed, steps)
                self.surplus[bank] += max(0, -steps[-1])
            return True
        for position in needed:
            self._count_uses(self.instrs[position], 1)
        return False

    def _overwrites_nothing_live(self, instr: MachineInstr) -> bool:
        for group in instr.groups:
            if not group.results and is_overwritten(instr, group):
                for value in instr.members(group):
                    if self.uses_left[value.id]:
                        return False
        return True

    def _fits(self, bank: int, needed: list[int], growth: list[int]) -> bool:
        demand, limit = self.demand[bank], self.limits[bank]
        if needed[-1] - self.cursor < len(needed):  # nothing is overtaken
            return True
        extra = 0
        for step in growth:  # the slice's own temporaries, at the cursor
            extra += step
            if step > 0 and demand[self.cursor] + self.surplus[bank] + extra > limit:
                return False
        start = self.cursor
        for index, end in enumerate(needed):
            if extra > 0:
                for position in range(start, end):
                    if demand[position] + extra > limit:
                        return False
            extra -= growth[index]
            start = end
        return True

    def _grow(self, bank: int, needed: list[int], growth: list[int]) -> None:
        demand, extra = self.demand[bank], 0
        for index in range(len(needed) - 1, -1, -1):
            extra += growth[index]
            if extra:
                for position in range(needed[index - 1] if index else self.cursor, needed[index]):
                    demand[position] = demand[position] + extra
