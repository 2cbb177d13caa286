"""A written function as a list of instructions that can be rewritten in place.

Only arithmetic is understood. Any word of another instruction is taken for an id that it may read, and a
result never changes its id, so no other instruction has to be edited.
"""

from __future__ import annotations

from typing import Final, final

from tepui.frontend.spirv import enums
from tepui.frontend.spirv import opcodes as spv
from tepui.targets.spirv.encoding import encode
from tepui.targets.spirv.module import Module

# These do the same to each component of a vector.
_RANGES: Final = [
    (spv.CONVERT_F_TO_U, spv.F_CONVERT),
    (spv.BITCAST, spv.BITCAST),
    (spv.S_NEGATE, spv.F_MOD),
    (spv.LOGICAL_EQUAL, spv.F_UNORD_GREATER_THAN_EQUAL),
    (spv.SHIFT_RIGHT_LOGICAL, spv.NOT),
    (spv.BIT_REVERSE, spv.BIT_COUNT),
]
_BY_COMPONENT: Final = frozenset([opcode for first, last in _RANGES for opcode in range(first, last + 1)])
_FUNCTION_NAMES: Final = (
    "FindILsb FindUMsb FindSMsb SAbs SSign SMin SMax UMin UMax FAbs Fma NMin NMax NClamp FSign Floor Ceil "
    "Trunc RoundEven Fract Ldexp InverseSqrt Sqrt Exp2 Log2 Sin Cos Pow FMix "
    "SmoothStep FClamp"
)
_FUNCTIONS: Final = frozenset([enums.GLSL_FUNCTIONS.index(name) for name in _FUNCTION_NAMES.split()])
_MOVES: Final = (spv.COMPOSITE_CONSTRUCT, spv.COMPOSITE_EXTRACT, spv.VECTOR_SHUFFLE, spv.COPY_OBJECT)
MANY_USERS: Final = 64  # a value with more stays where it is, which keeps the time linear

Notes = tuple[tuple[int, int], ...]  # decorations, each with its operand or -1


@final
class Node:
    """One instruction. `type` and `result` are 0 if it has none."""

    def __init__(self, opcode: int, type: int, result: int, operands: list[int], block: int) -> None:
        self.opcode = opcode
        self.type = type
        self.result = result
        self.function = 0  # its number in GLSL.std.450, if it works by component
        self.operands = operands
        self.block = block  # its label
        self.place = 0  # an index into `Code.places`
        self.line: list[int] = []  # the operands of its OpLine
        self.notes: Notes = ()

    def is_by_component(self) -> bool:
        return self.function != 0 or self.opcode in _BY_COMPONENT

    def is_pure(self) -> bool:
        is_product = spv.VECTOR_TIMES_SCALAR <= self.opcode <= spv.DOT
        return is_product or self.is_by_component() or self.opcode in _MOVES

    def reads(self) -> list[int]:
        if self.opcode == spv.COMPOSITE_EXTRACT:
            return self.operands[:1]
        return self.operands[:2] if self.opcode == spv.VECTOR_SHUFFLE else self.operands

    def size(self) -> int:
        """In words."""
        return len(self.operands) + (5 if self.function else 3)

    def become(self, opcode: int, operands: list[int]) -> None:
        self.opcode, self.operands, self.function, self.notes = opcode, operands, 0, ()


@final
class Code:
    def __init__(self, module: Module, words: list[int], notes: dict[int, Notes], uniform: set[int]) -> None:
        self.module = module
        self.uniform = uniform  # the results that a driver can compute once, in a preamble
        self.places: list[list[Node]] = []  # in order. Each starts out as one instruction
        self.nodes: dict[int, Node] = {}  # by result
        self._users: dict[int, list[Node]] = {}  # some may no longer be
        at = block = 0
        line: list[int] = []
        while at < len(words):
            opcode, operands = words[at] & 0xFFFF, words[at + 1 : at + (words[at] >> 16)]
            at += len(operands) + 1
            if opcode == spv.LABEL:
                block, line = operands[0], []
            elif opcode == spv.LINE:
                line = operands
                continue
            node = Node(opcode, 0, 0, operands, block)
            if len(operands) > 1 and module.type_of.get(operands[1]) == operands[0]:
                node.type, node.result, node.operands = operands[0], operands[1], operands[2:]
            if opcode == spv.EXT_INST and operands[2] == module.glsl and operands[3] in _FUNCTIONS:
                node.function, node.operands = operands[3], operands[4:]
            node.line, node.notes = line, notes.get(node.result, ())
            self.places.append([node])
            self._enter(node, len(self.places) - 1)
        for place in reversed(self.places):  # such as a negation that a subtraction has absorbed
            if place[0].result and place[0].is_pure() and not self.users(place[0].result):
                self.rewrite(place[0], spv.COPY_OBJECT, [])

    def _enter(self, node: Node, place: int) -> None:
        node.place = place
        if node.result:
            self.nodes[node.result] = node
        self.note_reads(node)

    def note_reads(self, node: Node) -> None:
        for number in dict.fromkeys(node.reads()):
            self._users.setdefault(number, []).append(node)

    def forget_reads(self, node: Node) -> None:
        for number in node.reads():
            users = self._users.get(number, [])
            if len(users) < MANY_USERS and node in users:
                users.remove(node)

    def users(self, number: int) -> list[Node]:
        return self._users.get(number, [])

    def add_before(self, later: Node, opcode: int, type: int, operands: list[int]) -> Node:
        node = Node(opcode, type, self.module.new_result(type), operands, later.block)
        node.line = [] if opcode == spv.PHI else later.line
        place = self.places[later.place]
        place.insert(place.index(later), node)
        self._enter(node, later.place)
        return node

    def construct_before(self, later: Node, parts: list[int]) -> Node:
        type = self.module.vector(self.module.type_of[parts[0]], len(parts))
        return self.add_before(later, spv.COMPOSITE_CONSTRUCT, type, parts.copy())

    def rewrite(self, node: Node, opcode: int, operands: list[int]) -> None:
        self.forget_reads(node)
        node.become(opcode, operands)
        self.note_reads(node)

    def move_to(self, node: Node, place: int) -> None:
        """To the end of that place."""
        self.places[node.place].remove(node)
        self.places[place].append(node)
        node.place = place

    def source(self, number: int) -> tuple[int, int]:
        """The vector or matrix that this was taken from, and where; or 0 and 0."""
        node = self.nodes.get(number)
        if node is None or node.opcode != spv.COMPOSITE_EXTRACT or len(node.operands) != 2:
            return 0, 0
        return (node.operands[0], node.operands[1]) if self.length(node.operands[0]) else (0, 0)

    def length(self, number: int) -> int:
        """Of a vector or matrix; else 0."""
        type = self.module.definitions.get(self.module.type_of.get(number, 0), (0,))
        return type[2] if type[0] == spv.TYPE_VECTOR or type[0] == spv.TYPE_MATRIX else 0

    def is_scalar(self, number: int) -> bool:
        type = self.module.definitions.get(self.module.type_of.get(number, 0), (0,))
        return spv.TYPE_BOOL <= type[0] <= spv.TYPE_FLOAT

    def is_constant(self, number: int) -> bool:
        opcode = self.module.definitions.get(number, (0,))[0]
        return spv.CONSTANT_TRUE <= opcode <= spv.CONSTANT

    def in_order(self) -> list[Node]:
        return [node for place in self.places for node in place]


def words_of(nodes: list[Node], module: Module) -> list[int]:
    """This also gives the module their decorations."""
    words: list[int] = []
    line: list[int] = []
    previous = 0
    for node in nodes:
        if node.opcode == spv.LABEL:
            line = []
        elif (
            node.line and node.line != line and previous != spv.SELECTION_MERGE and previous != spv.LOOP_MERGE
        ):
            line = node.line
            words.extend(encode(spv.LINE, line))
        head = [node.type, node.result] if node.result else []
        words.extend(
            encode(
                node.opcode, head + ([module.glsl, node.function] if node.function else []) + node.operands
            )
        )
        for decoration, operand in node.notes:
            module.decorate(node.result, decoration, operand)
        previous = node.opcode
    return words
