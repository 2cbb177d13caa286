"""Which loops to dissolve into straight code and ifs. `rebuild` does the copying.

A loop that never goes round, as early returns and switches leave, always goes. One with a known
number of trips goes if its author asked, if that frees a local array from memory, or if the share of its
time that the cost model expects to save is worth the longer code.
"""

from __future__ import annotations

from typing import Final, final

from tepui import limits
from tepui.analysis.divergence import contains
from tepui.analysis.loops import Exit, exits, step_of, trips
from tepui.analysis.motion import WRITTEN, may_move
from tepui.analysis.ranges import Ranges
from tepui.cost.prices import size
from tepui.ir.nodes import BREAK, FALL, Block, If, Instr, Loop
from tepui.ir.ops import alu, memory
from tepui.ir.ops.core import CONST, PHI
from tepui.ir.ops.op import ALU, PURE, SPACE_GLOBAL, SPACE_IMAGE, SPACE_LOCAL, SPACE_SSBO
from tepui.opt.manager import Context

# The model knows no instruction cache, so by it a copy never costs time. These bound code and compile time.
_MOST_TRIPS: Final = 32
_MOST_LOADING_TRIPS: Final = 128  # for a loop whose copies could load together
_MOST_NEEDED_TRIPS: Final = 256  # for a loop that is hinted or indexes an array
_LARGEST_NEEDED: Final = 16_000
_GROWTH_A_PERCENT: Final = 80  # instructions that may be added for each hundredth of a loop's time saved
_FOLDING: Final = 2  # copies that would be this many times too long may yet fit, once they have folded
_DEEPEST_INDEX: Final = 8


@final
class Unrolling:
    """The loop becomes `trips` copies of its body, and one more as far as `way_out`."""

    def __init__(self, trips: int, way_out: Exit | None, certain: bool) -> None:
        self.trips = trips
        self.way_out = way_out  # None for a loop that never goes round
        self.certain = certain  # else `way_out` may be taken sooner


@final
class Unroller:
    """Looks at the shader before it is rebuilt. Its lists are indexed by block."""

    def __init__(self, context: Context, ranges: Ranges, enabled: bool) -> None:
        blocks = self._blocks = context.blocks()
        self._eagerness = context.shader.tuning.unrolling
        self._limit = context.profile.unrolled_size * self._eagerness
        prices = self._prices = context.profile.prices
        self._wait = prices.stall(prices.sample_latency, prices.waves, context.shader.interface.invocations())
        self._is_drop_in = context.shader.original is not None
        self._flush = context.shader.flushed
        self._ranges = ranges
        self._enabled = enabled
        self._fits_registers = [
            size <= context.profile.register_array_bytes for size in context.shader.local_arrays
        ]
        self._budget = limits.INSTRUCTIONS // 8 - context.shader.next_id  # for all the copies together
        self.splits = [False] * len(blocks)  # the `if` after this block holds a break of a dissolvable loop
        # For each loop's header.
        self._dissolvable = [False] * len(blocks)
        self._own_size = [0] * len(blocks)
        self._size = [0] * len(blocks)  # with inner loops as they will be
        self._holds_loop = [False] * len(blocks)
        self._indexes_array = [False] * len(blocks)
        self._indexes_memory = [False] * len(blocks)  # an array too large for registers
        self._waits = [False] * len(blocks)  # every trip reads memory that copies could read together
        self._planned: list[Unrolling | None] = [None] * len(blocks)
        for index in range(len(blocks) - 1, -1, -1):
            loop = blocks[index].loop
            if loop is not None:
                self._measure(blocks[index], loop)

    def has_plans(self) -> bool:
        return any([unrolling is not None for unrolling in self._planned])

    def plan(self, loop: Loop, depth: int) -> Unrolling | None:
        """Asked on reaching the loop, when its bounds may have become constants."""
        header = loop.header.index
        unrolling = self._planned[header] or self._decide(loop)
        if (
            unrolling is None
            or depth + (unrolling.trips + 1) * (len(loop.after.preds) - 1) > limits.NESTING // 2
        ):
            return None
        growth = unrolling.trips * self._own_size[header]
        if growth and growth > self._budget:
            return None
        self._budget -= growth
        return unrolling

    def _measure(self, block: Block, loop: Loop) -> None:
        header = loop.header.index
        if self._enabled:
            for instr in block.instrs:
                self._size[header] += size(instr)
                if block.parent is loop and _is_slow_load(instr):
                    self._waits[header] = True
                if instr.op.space == SPACE_LOCAL and instr.args[0].op is not CONST:
                    self._note_counters(instr.args[0], self._fits_registers[instr.get(memory.ARRAY)])
            self._own_size[header] += len(block.instrs) + 1
        if block is not loop.header:
            return
        self._dissolvable[header] = self._mark_splits(loop)
        unrolling = self._planned[header] = self._decide(loop)
        outer = loop.before.loop
        if outer is not None:
            copies = 1 if unrolling is None else max(unrolling.trips, 1)
            self._size[outer.header.index] += copies * self._size[header]
            self._own_size[outer.header.index] += self._own_size[header]
            if unrolling is None or self._holds_loop[header]:
                self._holds_loop[outer.header.index] = True

    def _note_counters(self, index: Instr, fits: bool) -> None:
        """If `index` is made of nothing but loop counters, mark their loops."""
        counters: list[Instr] = []
        if _made_of_counters(index, _DEEPEST_INDEX, counters):
            for counter in counters:
                (self._indexes_array if fits else self._indexes_memory)[counter.block.index] = True

    def _mark_splits(self, loop: Loop) -> bool:
        """Whether every break can become the end of an arm, with the rest of the loop in the other."""
        for pred in loop.after.preds:
            branch = pred.parent
            while isinstance(branch, If) and not self.splits[branch.before.index]:
                if len(branch.after.preds) > 1 and not _only_breaks(branch.after):
                    return False
                self.splits[branch.before.index] = True
                branch = branch.before.parent
        return bool(loop.after.preds)

    def _decide(self, loop: Loop) -> Unrolling | None:
        header = loop.header.index
        if not self._dissolvable[header]:
            return None
        if len(loop.header.preds) == 1:
            return Unrolling(0, None, True)
        if not self._enabled:
            return None
        best: Unrolling | None = None
        is_needed = self._is_needed(loop)
        most = self._most_trips(loop, is_needed)
        for way_out in exits(loop):
            count = trips(loop, way_out, most, self._flush)
            if count > 1 and not is_needed and not self._pays(loop, count):
                count = -1
            certain = count >= 0
            if not certain:
                count = self._bounded_trips(loop, way_out, min(most, 1))
            if count >= 0:
                best, most = Unrolling(count, way_out, certain), count - 1
        return best

    def _is_needed(self, loop: Loop) -> bool:
        header = loop.header.index
        hinted = loop.unroll > 0 and not self._holds_loop[header]
        if self._indexes_memory[header]:
            return False
        if self._is_drop_in:  # the driver unrolls too, and is told the hint
            return hinted and self._indexes_array[header]
        return hinted or (loop.unroll >= 0 and self._indexes_array[header])

    def _most_trips(self, loop: Loop, is_needed: bool) -> int:
        header = loop.header.index
        each = max(self._size[header], 1)
        if is_needed:
            return max(1, min(_MOST_NEEDED_TRIPS, _LARGEST_NEEDED // each))
        if loop.unroll < 0 or self._holds_loop[header]:
            return 1
        most = _MOST_LOADING_TRIPS if self._overlaps(loop) else _MOST_TRIPS * self._eagerness
        return max(1, min(most, _FOLDING * self._limit // each))

    def _overlaps(self, loop: Loop) -> bool:
        """Whether its copies' loads could be in flight together, and a wait costs enough to matter."""
        has_one_exit = len(loop.after.preds) == 1  # no load rises above another
        return self._waits[loop.header.index] and has_one_exit and self._wait >= self._prices.arithmetic

    def _pays(self, loop: Loop, count: int) -> bool:
        """The copies lose the branch, the work on nothing but counters, and all but one wait for loads.

        What does not change from trip to trip could be hoisted, so it adds neither time nor code. Where a
        counter chooses between values or arms, each copy keeps one, which is taken to halve the rest. So is
        a twin, with whose copies they may merge.
        """
        prices, header = self._prices, loop.header.index
        saved = prices.branch + (self._wait if self._overlaps(loop) else 0.0)
        kept, growth, chooses = 0.0, self._size[header], False
        known: set[int] = set()
        invariant: set[int] = set()
        for block in self._blocks[header : loop.after.index]:
            if block.is_header:
                known.update([phi.id for phi in block.phis if _is_sequence(phi)])
            copies = self._copies(block, loop)
            for instr in block.instrs:
                if instr.has(ALU) and all([arg.id in known or arg.op is CONST for arg in instr.args]):
                    known.add(instr.id)
                    saved += copies * prices.of(instr)
                    growth -= copies * size(instr)
                elif instr.has(PURE) and all(
                    [arg.id in invariant or not contains(loop, arg.block) for arg in instr.args]
                ):
                    invariant.add(instr.id)
                    growth -= copies * size(instr)
                else:
                    kept += copies * prices.of(instr)
                    chooses = chooses or (instr.op is alu.BCSEL and instr.args[0].id in known)
            branch = block.construct
            if isinstance(branch, If) and len(branch.after.preds) == 2:
                chooses = chooses or branch.condition.id in known
        if chooses or self._has_twin(loop):
            saved, kept = saved + kept / 2, kept / 2
        worth = 100 * saved / (saved + kept) * _GROWTH_A_PERCENT * self._eagerness if kept else self._limit
        return growth * (count - 1) <= worth and growth * count <= self._limit

    def _has_twin(self, loop: Loop) -> bool:
        """Whether the next loop or the last looks like this one, as when a function is called twice alike."""
        following, earlier = loop.after.construct, self._blocks[max(loop.before.index - 1, 0)].loop
        return any(
            [
                isinstance(other, Loop) and other is not loop and self._outline(other) == self._outline(loop)
                for other in (following, earlier)
            ]
        )

    def _outline(self, loop: Loop) -> list[int]:
        """The values that it starts from, and the lengths of its blocks."""
        lengths = [len(block.instrs) for block in self._blocks[loop.header.index : loop.after.index]]
        return [phi.args[0].id for phi in loop.header.phis] + lengths

    def _copies(self, block: Block, loop: Loop) -> int:
        """How many a trip of `loop` will have, once the loops inside it are unrolled."""
        copies, inner = 1, block.loop
        while inner is not None and inner is not loop:
            unrolling = self._planned[inner.header.index]
            copies *= 1 if unrolling is None else max(unrolling.trips, 1)
            inner = inner.before.loop
        return copies

    def _bounded_trips(self, loop: Loop, way_out: Exit, most: int) -> int:
        """The most trips that `for (i = start; i < limit; i += STEP)` makes for any values in range."""
        test = way_out.condition
        if test.op not in (alu.ULT, alu.UGE, alu.ILT, alu.IGE) or not contains(loop, test.block):
            return -1
        counter = test.args[0]
        step = step_of(counter) if counter.block is loop.header else 0
        if step == 0 or way_out.taken_if != (test.op is alu.UGE or test.op is alu.IGE):
            return -1
        if contains(loop, test.args[1].block):
            return -1
        start, limit = self._ranges.of(counter.args[0]), self._ranges.of(test.args[1])
        count = max(0, (limit.high - start.low + step - 1) // step)
        overflows = max(limit.high, start.high + count * step) >> (counter.bits - 1) != 0
        return -1 if overflows or count > most else count


def _is_slow_load(instr: Instr) -> bool:
    if not instr.op.space & (SPACE_IMAGE | SPACE_SSBO | SPACE_GLOBAL):
        return False
    return may_move(instr, WRITTEN)


def _is_sequence(phi: Instr) -> bool:
    """Whether it is a constant on every trip."""
    counters: list[Instr] = []
    if phi.args[0].resolved().op is not CONST or not _made_of_counters(phi.args[1], _DEEPEST_INDEX, counters):
        return False
    return all([counter is phi for counter in counters])


def _made_of_counters(value: Instr, depth: int, counters: list[Instr]) -> bool:
    if value.op is PHI and value.block.is_header:
        counters.append(value)
        return True
    if value.op is CONST:
        return True
    return (
        depth > 0
        and value.has(ALU)
        and all([_made_of_counters(arg, depth - 1, counters) for arg in value.args])
    )


def _only_breaks(block: Block) -> bool:
    """Whether nothing happens between the start of `block` and a break."""
    while not block.instrs and block.construct is None:
        if block.jump != FALL or not isinstance(block.parent, If):
            return block.jump == BREAK
        block = block.parent.after
    return False
