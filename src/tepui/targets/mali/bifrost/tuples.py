"""Packs a block's instructions into tuples, and cuts those into clauses.

This is list scheduling, forwards and by the longest path. Going forwards, the results of the previous tuple
are known, and reading them costs no port. A result that only the next tuple reads is never written.

A clause's last tuple can write one register, and no bypass crosses a cut. Rather than plan for that, each
tuple notes whether a clause could start with it, and a cut is made there, in hindsight, when one is needed.
"""

from __future__ import annotations

from typing import Final, final

from tepui.errors import InternalError
from tepui.targets.mali.bifrost.graph import LATER_CLAUSE, LONG_AGO, SAME_TUPLE, Choice, Node, Value
from tepui.targets.mali.bifrost.isa.clause import MAX_TUPLES
from tepui.targets.mali.bifrost.isa.constants import TUPLES_AND_CONSTANTS
from tepui.targets.mali.bifrost.isa.table import ADD, FMA, PREVIOUS_FMA, STAGE

_WINDOW: Final = 8  # of the ready nodes, this many are tried as the leader's partner
_BOTTLENECK_BONUS: Final = 5  # in half tuples of height
_MOST_CONSTANTS: Final = 5  # a sixth fits, but with six tuples it overruns a table in Mesa's disassembler
_READ_PORTS: Final = 3
_PORTS: Final = 4
_FULL: Final = 1 << 20  # a pairing's score, above any sum of heights
_NO_CUT: Final = -1


@final
class Pairing:
    """The choices for one tuple."""

    def __init__(self, fma: Choice | None, add: Choice | None, score: int) -> None:
        self.fma = fma
        self.add = add
        self.score = score
        self.starts_clause = False
        self.could_start_clause = False

    def constants(self) -> int:
        if self.fma is not None and self.add is not None:
            return self.fma.fau.constants_with(self.add.fau)
        either = self.add if self.fma is None else self.fma
        return 0 if either is None else either.fau.constants()


def _needs_write(choice: Choice | None, fma: Choice | None, add: Choice | None) -> int:
    """Whether the choice's result is still wanted once these two have read it."""
    if choice is None:
        return 0
    value = choice.result
    if value is None:
        return int(choice.placed.encoding.writes_port and choice.instruction.dest >= 0)
    left = value.users_left
    if fma is not None and value in fma.node.operands:
        left -= 1
    if add is not None and (fma is None or fma.node is not add.node) and value in add.node.operands:
        left -= 1
    return int(value.kept or left > 0)


@final
class _Scheduler:
    def __init__(self, nodes: list[Node]) -> None:
        self.tuples: list[Pairing] = []
        self.ready: list[Node] = []  # highest first
        self.start = 0  # the position of the open clause
        self.message = LONG_AGO  # and that of the latest message
        self.imbalance = 0  # of the nodes left: those for the FMA unit only, less those for the ADD unit
        # What the tuple being chosen may assume.
        self.bypassing = False
        self.ended_before = 0  # clauses can be made to end before this position
        self.most_writes = 2
        self.reads: list[Value] = []
        for node in nodes:
            self.imbalance += int(node.add is None) - int(node.fma is None)
            if not node.waiting:
                self._make_ready(node)

    def _make_ready(self, node: Node) -> None:
        index = len(self.ready)
        while index and self.ready[index - 1].height < node.height:
            index -= 1
        self.ready.insert(index, node)

    def run(self) -> list[Pairing]:
        while self.ready:
            self._next_tuple()
        if not self._can_end_now():
            self._make_room()
            self._end_clause()
        return self.tuples

    # Clauses

    def _has_room(self, more_tuples: int) -> bool:
        """For another tuple after this many more, whatever constants they have."""
        count = len(self.tuples) - self.start + more_tuples + 1
        if count <= _MOST_CONSTANTS:
            return True
        pairs, singles = more_tuples + 1, 0
        for pairing in self.tuples[self.start :]:
            constants = pairing.constants()
            pairs += constants >> 1
            singles += constants & 1
        room = min(_MOST_CONSTANTS, TUPLES_AND_CONSTANTS - count)
        return count <= MAX_TUPLES and pairs + (singles + 1) // 2 <= room

    def _can_end_now(self) -> bool:
        if self.start == len(self.tuples):
            return True
        last = self.tuples[-1]
        return _needs_write(last.fma, None, None) + _needs_write(last.add, None, None) <= 1

    def _latest_cut(self, after: int) -> int:
        """The last tuple past position `after` that could start a clause."""
        for position in range(len(self.tuples) - 1, after, -1):
            if self.tuples[position].could_start_clause:
                return position
        return _NO_CUT

    def _cut(self, position: int) -> None:
        self.start = position
        if position < len(self.tuples):
            self.tuples[position].starts_clause = True

    def _end_clause(self) -> None:
        if not self._can_end_now():
            self._commit(Pairing(None, None, 0))
        self._cut(len(self.tuples))

    def _make_room(self) -> None:
        """A cut in hindsight may leave no room for constants, but always leaves it for an empty tuple."""
        if not self._has_room(0):
            self._cut(max(self._latest_cut(self.start), self.start))
        if not self._has_room(0):
            self._end_clause()

    def _next_tuple(self) -> None:
        self._make_room()
        now = len(self.tuples)
        cut = self._latest_cut(self.message) if self.message >= self.start else _NO_CUT
        cornered = not self._has_room(1) and self._latest_cut(self.start) == _NO_CUT
        best = self._choose(self.start < now, max(self.start, cut), 1 if cornered else 2)
        if best.score < _FULL and self.start < now and self._can_end_now():
            fresh = self._choose(False, now, 2)
            if fresh.score > best.score:
                best = fresh
                self._cut(now)
        if not best.score and self._can_end_now():
            raise InternalError("no tuple can hold any of the instructions that are ready")
        if max(_after_clause(best.fma), _after_clause(best.add)) >= self.start:
            self._cut(cut)
        self._commit(best)

    # Choosing

    def _choose(self, bypassing: bool, ended_before: int, most_writes: int) -> Pairing:
        self.bypassing, self.ended_before, self.most_writes = bypassing, ended_before, most_writes
        best = Pairing(None, None, 0)
        for node in self.ready:
            if node.after_clause >= ended_before:
                continue
            if node.paired:
                self._consider(best, node.fma, node.add)
            else:
                self._lead(best, node)
            if best.score:
                break
        return best

    def _lead(self, best: Pairing, node: Node) -> None:
        """Try the node on each of its units, alone and with every partner."""
        if node.fma is not None:
            self._consider(best, node.fma, None)
        if node.add is not None:
            self._consider(best, None, node.add)
        for other in self.ready[:_WINDOW]:
            if other is not node:
                self._pair(best, node, other)
        if node.is_message:
            return
        for index, follower in enumerate(node.followers):
            if follower.waiting == 1 and node.distances[index] == SAME_TUPLE:
                self._pair(best, node, follower)

    def _pair(self, best: Pairing, node: Node, other: Node) -> None:
        if other.paired or other.after_clause >= self.ended_before:
            return
        if node.fma is not None and other.add is not None:
            self._consider(best, node.fma, other.add)
        if node.add is not None and other.fma is not None:
            self._consider(best, other.fma, node.add)

    def _consider(self, best: Pairing, fma: Choice | None, add: Choice | None) -> None:
        score = self._worth(fma, FMA) + self._worth(add, ADD) + (0 if fma is None or add is None else _FULL)
        if score > best.score and self._fits(fma, add):
            best.fma, best.add, best.score = fma, add, score

    def _worth(self, choice: Choice | None, unit: int) -> int:
        """Urgent nodes are worth most, and then those that only the busier unit can run."""
        if choice is None:
            return 0
        node = choice.node
        bottleneck = (
            self.imbalance > 0 and node.add is None
            if unit == FMA
            else self.imbalance < 0 and node.fma is None
        )
        return 1 + node.height + (_BOTTLENECK_BONUS if bottleneck else 0)

    def _fits(self, fma: Choice | None, add: Choice | None) -> bool:
        if fma is not None and add is not None and fma.fau.constants_with(add.fau) > 2:
            return False
        reads = self._count_reads(fma, add, self.bypassing)
        if reads > _READ_PORTS:
            return False
        if reads == _READ_PORTS and self.bypassing:
            previous = self.tuples[-1]
            if reads + _needs_write(previous.fma, fma, add) + _needs_write(previous.add, fma, add) > _PORTS:
                return False
        if add is not None and (add.placed.last or self.most_writes == 1):
            return _needs_write(fma, None, add) + _needs_write(add, None, None) <= 1
        return True

    def _count_reads(self, fma: Choice | None, add: Choice | None, bypassing: bool) -> int:
        """The ports that the two need, or too many if a source cannot come from where its value is."""
        self.reads.clear()
        if fma is not None and not self._route(fma, None, add, bypassing):
            return _PORTS
        if add is not None and not self._route(add, fma, None, bypassing):
            return _PORTS
        return len(self.reads)

    def _route(self, choice: Choice, before: Choice | None, after: Choice | None, bypassing: bool) -> bool:
        previous = len(self.tuples) - 1 if bypassing else LONG_AGO - 1
        for index, value in enumerate(choice.inputs):
            if value is None:
                continue
            if before is not None and value is before.result:
                if not choice.placed.accepts(index, STAGE):
                    return False
            elif after is not None and value is after.result:
                return False
            elif value.position == previous:
                if not choice.placed.accepts(index, PREVIOUS_FMA):
                    return False
            elif value not in self.reads:
                self.reads.append(value)
        return True

    # Placing

    def _commit(self, pairing: Pairing) -> None:
        fma, add, now = pairing.fma, pairing.add, len(self.tuples)
        pairing.starts_clause = self.start == now
        pairing.could_start_clause = self._can_end_now() and self._count_reads(fma, add, False) <= _READ_PORTS
        self.tuples.append(pairing)
        first, second = fma, add
        if add is not None and fma is not None and fma.node.waiting:  # it follows the ADD instruction
            first, second = add, fma
        if first is not None:
            self._place(first.node, now)
        if second is not None and not second.node.paired:
            self._place(second.node, now)
        if fma is not None and fma.result is not None:
            fma.result.position = now
        if add is not None and add.result is not None:
            add.result.position, add.result.unit = now, ADD
        if add is not None and add.placed.last:
            self._cut(now + 1)

    def _place(self, node: Node, now: int) -> None:
        self.ready.remove(node)
        self.imbalance -= int(node.add is None) - int(node.fma is None)
        if node.is_message:
            self.message = now
        for value in node.operands:
            value.users_left -= 1
            value.last_use = now
        for index, follower in enumerate(node.followers):
            if node.distances[index] == LATER_CLAUSE:
                follower.after_clause = now
            follower.waiting -= 1
            if not follower.waiting:
                self._make_ready(follower)


def _after_clause(choice: Choice | None) -> int:
    return LONG_AGO if choice is None else choice.node.after_clause


def schedule(nodes: list[Node]) -> list[Pairing]:
    return _Scheduler(nodes).run()
