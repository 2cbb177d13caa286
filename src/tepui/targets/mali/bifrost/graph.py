"""A block's steps as a dependence graph, with the units that each can run on."""

from __future__ import annotations

from typing import Final, final

from tepui.backend.code.effects import append_bits
from tepui.errors import InternalError
from tepui.targets.mali.bifrost import alternates
from tepui.targets.mali.bifrost.isa.constants import FauUse
from tepui.targets.mali.bifrost.isa.table import ADD, FMA, NO_MESSAGE, Placement, placement
from tepui.targets.mali.code import Step
from tepui.targets.mali.instruction import (
    KIND_MASK,
    MODIFIER_MASK,
    REGISTER,
    REGISTER_COUNT,
    VALUE_SHIFT,
    Instruction,
)

# How soon a node may follow one that it depends on.
SAME_TUPLE: Final = 0
LATER_TUPLE: Final = 1
LATER_CLAUSE: Final = 2

LONG_AGO: Final = -2  # as a tuple's position: out of reach of any bypass


@final
class Value:
    """What a register holds from one write to the next."""

    def __init__(self, node: Node | None) -> None:
        self.node = node
        self.users: list[Node] = []
        self.users_left = 0
        self.kept = False  # it must reach its register: a message or a later block reads it there
        self.position = LONG_AGO  # of the tuple that makes it
        self.unit = FMA
        self.last_use = LONG_AGO


@final
class Choice:
    """An instruction on one unit."""

    def __init__(
        self, node: Node, step: Step, instruction: Instruction, placed: Placement, fau: FauUse
    ) -> None:
        self.node = node
        self.step = step
        self.instruction = instruction
        self.placed = placed
        self.fau = fau
        self.inputs: list[Value | None] = []  # for each source that is a register
        self.result: Value | None = None  # unless it has none, or a message delivers it


@final
class Node:
    """A step, which takes either of its choices, or two steps that are `paired` in one tuple."""

    def __init__(self) -> None:
        self.fma: Choice | None = None
        self.add: Choice | None = None
        self.paired = False
        self.is_message = False
        self.operands: list[Value] = []
        self.followers: list[Node] = []
        self.distances: list[int] = []  # for each follower
        self.waiting = 0  # for this many nodes to be placed
        self.height = 0  # of the longest path from it
        self.after_clause = LONG_AGO  # the position of a tuple whose clause must have ended

    def dismantle(self) -> None:
        """Break its cycles, so that it is freed at once and not by a collection."""
        self.fma = self.add = None
        self.operands, self.followers = [], []

    def precede(self, follower: Node, distance: int) -> None:
        if follower is self:
            return
        if self.followers and self.followers[-1] is follower:
            self.distances[-1] = max(self.distances[-1], distance)
        else:
            self.followers.append(follower)
            self.distances.append(distance)
            follower.waiting += 1


@final
class _Builder:
    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.values: list[Value | None] = [None] * REGISTER_COUNT
        self.staged_by: list[Node | None] = [None] * REGISTER_COUNT
        self.message: Node | None = None
        self.discard: Node | None = None
        self.crossing: list[Node] = []  # since the last discard

    def add(self, leader: Step | None, step: Step) -> None:
        node = Node()
        self.nodes.append(node)
        node.paired = leader is not None
        node.fma = self._choice(node, step if leader is None else leader, FMA)
        node.add = self._choice(node, step, ADD)
        fma, add = node.fma, node.add
        if (fma is None or add is None) if node.paired else (fma is None and add is None):
            raise InternalError(f"no unit can run {step.instruction.name} with these sources")
        node.is_message = add is not None and add.placed.message != NO_MESSAGE
        if leader is not None and fma is not None:
            fma.result = self._write(node, leader.instruction.dest)
        if node.is_message:
            self._send(node, step)
        else:
            result = self._write(node, step.instruction.dest)
            if add is not None:
                add.result = result
            if fma is not None and leader is None:
                fma.result = result
        if step.crosses_lanes:
            self.crossing.append(node)
            if self.discard is not None:
                self.discard.precede(node, LATER_TUPLE)

    def _choice(self, node: Node, step: Step, unit: int) -> Choice | None:
        instruction: Instruction | None = step.instruction
        placed = placement(unit, step.instruction)
        if placed is None and not node.paired:
            instruction = (
                alternates.on_fma(step.instruction) if unit == FMA else alternates.on_add(step.instruction)
            )
            placed = None if instruction is None else placement(unit, instruction)
        if placed is None or instruction is None:
            return None
        sources, fau = instruction.sources, FauUse()
        fau.include(instruction, unit == FMA)
        if not fau.is_legal() or (placed.distinct and (sources[0] ^ sources[1]) & ~MODIFIER_MASK == 0):
            return None
        choice = Choice(node, step, instruction, placed, fau)
        for source in sources:
            is_register = source & KIND_MASK == REGISTER
            choice.inputs.append(self._read(node, source >> VALUE_SHIFT, SAME_TUPLE) if is_register else None)
        return choice

    def _read(self, node: Node, register: int, distance: int) -> Value:
        value = self.values[register]
        if value is None:
            value = self.values[register] = Value(None)
        if not value.users or value.users[-1] is not node:
            value.users.append(node)
            value.users_left += 1
            node.operands.append(value)
        self._follow(value, node, distance)
        return value

    def _follow(self, value: Value, node: Node, distance: int) -> None:
        if value.node is not None:
            value.node.precede(node, LATER_CLAUSE if value.node.is_message else distance)

    def _write(self, node: Node, register: int) -> Value | None:
        """A tuple reads before it writes, so a write may share one with the last reads of the old value."""
        if register < 0:
            return None
        old, sender = self.values[register], self.staged_by[register]
        if old is not None:
            self._follow(old, node, SAME_TUPLE)
            for user in old.users:
                user.precede(node, SAME_TUPLE)
        if sender is not None:
            sender.precede(node, LATER_CLAUSE)
            self.staged_by[register] = None
        value = self.values[register] = Value(node)
        return value

    def _send(self, node: Node, step: Step) -> None:
        for register in append_bits([], step.staged):
            self._read(node, register, LATER_TUPLE).kept = True
            self.staged_by[register] = node
        for register in append_bits([], step.writes):
            self._write(node, register)
        if self.message is not None:
            self.message.precede(node, LATER_CLAUSE)
        self.message = node
        if step.instruction.name == "DISCARD.f32":
            for crossing in self.crossing:
                crossing.precede(node, LATER_TUPLE)
            self.discard, self.crossing = node, []


def build_graph(steps: list[Step], live_out: int, ends_in_branch: bool) -> list[Node]:
    """The nodes in program order."""
    builder = _Builder()
    leader: Step | None = None
    for step in steps:
        if not step.leads:
            builder.add(leader, step)
        leader = step if step.leads else None
    for register in append_bits([], live_out):
        value = builder.values[register]
        if value is not None:
            value.kept = True
    nodes = builder.nodes
    for node in reversed(nodes):
        if ends_in_branch and not node.followers:
            node.precede(nodes[-1], SAME_TUPLE)
        node.height = _height(node)
    return nodes


def _height(node: Node) -> int:
    """In half tuples: the ADD unit can take the FMA unit's result at once."""
    height = 0
    for index, follower in enumerate(node.followers):
        delay = 0
        if node.distances[index] != SAME_TUPLE:
            delay = 2
        elif _feeds(node, follower):
            delay = 1 if node.fma is not None and follower.add is not None else 2
        height = max(height, follower.height + delay)
    return height


def _feeds(node: Node, follower: Node) -> bool:
    for value in follower.operands:
        if value.node is node:
            return True
    return False
