"""Which registers the accesses in flight still hold, and what must be awaited before one is touched.

Each access joins a queue. One that finishes in order is awaited by a count: how many later ones may remain.
Any other is drained whole, and a *slot* is such a queue. Whatever else an access holds, such as its place in
the order of memory, is a stand-in register.

AMD works the `Scoreboard` itself. `find_waits` does so for instructions that have `Effects`.
"""

from __future__ import annotations

from typing import Final, final

from tepui.backend.code.blocks import CodeBlock
from tepui.backend.code.effects import NO_SLOT, Effects, StepT, append_bits
from tepui.backend.code.flow import Ages, keep_youngest, run_forward

_QUEUE_BITS: Final = 4  # a key of `Ages` is `register << _QUEUE_BITS | queue`


@final
class Queue:
    def __init__(self, limit: int, in_order: bool) -> None:
        self.limit = limit  # the count that does not wait
        self.in_order = in_order  # else only a count of zero says that an access has finished


@final
class Scoreboard:
    """What each queue holds at one point of a block. A set of queues is a mask of their indexes."""

    def __init__(self, queues: list[Queue], registers: int) -> None:
        assert len(queues) <= 1 << _QUEUE_BITS
        self.queues = queues
        self.any_access = registers  # a stand-in that every access holds, for fences
        self.holders = [0] * (registers + 1)  # by register, the queues that hold it
        self.held: list[list[int]] = [[] for _ in queues]  # by queue, the registers that it holds
        # By queue, if it is in order, and by register: the access that holds it, numbered in order of issue.
        self._accesses: list[list[int]] = [[] for _ in queues]
        self._issued = [0] * len(queues)
        self.busy = 0  # how many registers are held, apart from `any_access`

    def enter(self, ages: Ages) -> None:
        """Start a block, with what `leave` gave for those before it."""
        for key, age in ages.items():
            self._hold(key & (1 << _QUEUE_BITS) - 1, key >> _QUEUE_BITS, age)

    def leave(self) -> Ages:
        ages: Ages = {}
        for queue, held in enumerate(self.held):
            if held:
                for register in held:
                    ages[register << _QUEUE_BITS | queue] = self.count_for(queue, register)
                self.waited(queue, 0)
        return ages

    def issue(self, queue: int, registers: list[int]) -> None:
        self._issued[queue] += 1
        for register in registers:
            self._hold(queue, register, 0)
        self._hold(queue, self.any_access, 0)

    def count_for(self, queue: int, register: int) -> int:
        """The highest count that frees a register which the queue holds."""
        kind = self.queues[queue]
        later = self._issued[queue] - self._accesses[queue][register] if kind.in_order else 0
        return min(later, kind.limit - 1)

    def waited(self, queue: int, count: int) -> None:
        """No more than `count` of its accesses remain."""
        if count and not self.queues[queue].in_order:
            return
        still_held: list[int] = []
        for register in self.held[queue]:
            if count and self._issued[queue] - self._accesses[queue][register] < count:
                still_held.append(register)
            else:
                self.holders[register] = self.holders[register] & ~(1 << queue)
                self.busy -= int(register != self.any_access)
        self.held[queue] = still_held

    def _hold(self, queue: int, register: int, age: int) -> None:
        if self.queues[queue].in_order:
            if not self._accesses[queue]:
                self._accesses[queue] = [0] * len(self.holders)
            self._accesses[queue][register] = self._issued[queue] - age
        if not self.holders[register] >> queue & 1:
            self.held[queue].append(register)
            self.holders[register] = self.holders[register] | 1 << queue  # mypyc boxes for `|=`
            self.busy += int(register != self.any_access)


# Besides its results, a message holds stand-ins that are numbered from these.
_STAGED: Final = 256  # for each register that it has yet to read
_LOADED: Final = 512  # for each kind of memory
_STORED: Final = 520
_PLACES: Final = 528  # the first free place in its slot


def find_waits(blocks: list[CodeBlock[StepT]], slots: int, depth: int = 0) -> list[int]:
    """Set each step's `wait` and `in_flight`. Returns the slots that may be busy at each block's end.

    The target has chosen each message's `slot`. Those from `slots` on are its own affair, and are not
    tracked. If a slot can hold only so many messages, that is its `depth`.
    """
    board = Scoreboard([Queue(1, in_order=False)] * slots, _PLACES + depth)
    busy_at_end = [0] * len(blocks)

    def visit(block: CodeBlock[StepT], ages: Ages) -> Ages:
        board.enter(ages)
        unsettled = -1 if ages else 0  # the registers that may be held, so that most steps look up none
        for step in block.insts:
            touched = (step.reads | step.writes) & unsettled
            is_message = NO_SLOT < step.slot < slots
            if is_message and depth:
                step.wait |= board.holders[_PLACES + depth - 1] & 1 << step.slot
            if touched or step.wait or step.drains or step.loads or step.stores:
                _await(board, step, touched)
                unsettled = unsettled ^ touched | step.in_flight
            if is_message:
                _send(board, step, depth)
                unsettled |= step.results | step.staged
        busy_at_end[block.index] |= board.holders[board.any_access]
        return board.leave()

    entries: list[Ages] = [{} for _ in blocks]
    run_forward(blocks, entries, visit, keep_youngest, inner_loops_first=True)
    return busy_at_end


def _await(board: Scoreboard, step: Effects, touched: int) -> None:
    holders, wait = board.holders, step.wait
    if not holders[board.any_access]:
        return
    needed = [board.any_access] if step.drains else []
    if step.loads or step.stores:
        append_bits(needed, step.loads | step.stores, _STORED)
        append_bits(needed, step.stores, _LOADED)
    append_bits(needed, touched)
    for register in needed:
        wait |= holders[register]
    for register in needed:
        if register < _STAGED and holders[_STAGED + register] & ~wait:
            step.in_flight |= 1 << register
    step.wait = wait
    for slot in range(wait.bit_length()):
        if (wait & holders[board.any_access]) >> slot & 1:
            board.waited(slot, 0)


def _send(board: Scoreboard, step: Effects, depth: int) -> None:
    held = append_bits([], step.results)
    append_bits(held, step.staged, _STAGED)
    append_bits(held, step.loads, _LOADED)
    append_bits(held, step.stores, _STORED)
    for place in range(_PLACES, _PLACES + depth):
        if not board.holders[place] >> step.slot & 1:
            held.append(place)
            break
    board.issue(step.slot, held)
