"""Finds like operations whose results make up a vector, and does them as one.

    x = a.x * s             p = vec2(a.x, a.y) * s
    y = a.y * s      ->     x = p.x;  y = p.y
    v = vec2(x, y)          v = vec2(x, y)

The main sweep goes backwards. Each OpCompositeConstruct asks for its parts, and is answered where the last of
them is computed, since by then their users have moved as far down as they will. The answer builds its
operands with more constructs, which ask in turn. `tidying` then removes what has become needless.

That misses vectors which end in single numbers, so `spread` first goes forwards from those that exist.
"""

from __future__ import annotations

from typing import Final, final

from tepui.frontend.spirv import opcodes as spv
from tepui.targets.spirv.vectors.code import MANY_USERS, Code, Node
from tepui.targets.spirv.vectors.products import combination, inner_sum, matrix_product, one, terms

_COMMUTATIVE: Final = (
    spv.F_ADD,
    spv.F_MUL,
    spv.I_ADD,
    spv.I_MUL,
    spv.BITWISE_AND,
    spv.BITWISE_OR,
    spv.BITWISE_XOR,
)
_FARTHEST: Final = 160  # instructions. A part that moves down keeps its operands in registers
_FIRST_USERS: Final = 8  # of a component: those that `spread` tries
_LOOK_AHEAD: Final = 4  # levels of operands
# In words.
_EXTRACT: Final = 5
_HEAD: Final = 3  # of a construct, before its parts


@final
class Packer:
    def __init__(self, code: Code) -> None:
        self.code = code
        self.unanswered = False  # a loop's phi has asked for what the sweep had passed
        self._asked: dict[int, list[list[int]]] = {}  # by place
        self._place = len(code.places)
        self._savings: dict[tuple[int, tuple[int, ...]], int] = {}
        self._ends: dict[int, Node] = {}  # by label: the block's merge instruction, or else its branch
        for node in code.in_order():
            if spv.LOOP_MERGE <= node.opcode <= spv.BRANCH_CONDITIONAL and node.opcode != spv.LABEL:
                self._ends.setdefault(node.block, node)

    def spread(self) -> None:
        """Packs like operations on a vector's components where that pays at once, then on the result's."""
        code = self.code
        extracts: dict[int, list[Node]] = {}
        for node in code.in_order():
            vector = code.source(node.result)[0] if code.is_scalar(node.result) else 0
            if vector and not code.source(vector)[0]:  # a matrix's column is left for a matrix product
                extracts.setdefault(vector, []).append(node)
        pending = [sorted(parts, key=_component_of) for parts in reversed(extracts.values())]
        while pending:
            users = [code.users(part.result)[:_FIRST_USERS] for part in pending.pop()]
            for index, firsts in enumerate(users):
                for first in firsts:
                    group = self._with_siblings(first, users[index + 1 : index + 4])
                    if len(group) > 1 and self._can_meet(group) and self._pays_alone(group):
                        self._pack(group)
                        pending.append(group)

    def _with_siblings(self, first: Node, choices: list[list[Node]]) -> list[Node]:
        """It, and from each list the operation that is most like it."""
        group = [first]
        for users in choices if first.is_by_component() else []:
            alike = [
                user for user in users if user not in group and self._groups([first.result, user.result])
            ]
            scores = [self._likeness_of_operands(first, user) for user in alike]
            if alike:
                group.append(alike[scores.index(max(scores))])
        return sorted(group, key=_place_of)  # as the source had them, if it had a vector

    def _likeness_of_operands(self, one: Node, other: Node) -> int:
        pairs = zip(sorted(one.operands), sorted(other.operands), strict=True)
        return sum([self._likeness(left, right, 1) for left, right in pairs])

    def _pays_alone(self, group: list[Node]) -> bool:
        """Even if each result is then taken out of the vector again."""
        self._savings = {}  # they hold only while the sweep goes backwards
        extracts = [
            _EXTRACT if self._is_only_in_vectors(node) else _EXTRACT - _EXTRACT // 2 for node in group
        ]
        return self._saved_by_group(group, 0) > sum(extracts)

    def run(self) -> None:
        code = self.code
        for node in code.in_order():
            if node.opcode == spv.COMPOSITE_CONSTRUCT:
                self._ask(node)
        while self._place:
            self._place -= 1
            asked = self._asked.get(self._place, [])
            while asked:
                asked.sort(key=len)
                self._answer(asked.pop())
            for node in code.places[self._place].copy():
                if node.opcode == spv.F_ADD and self._is_live(node):
                    self._shorten_sum(node)

    def _shorten_sum(self, total: Node) -> None:
        if matrix_product(self.code, [total]) is not None:
            self._pack([total])  # the other components are often there too, and then share the product
            return
        inner = inner_sum(self.code, total)
        rival = 0 if inner is None else self._saved_by_dot(inner, _LOOK_AHEAD)  # as in `dot(a, b) + c`
        if self._saved_by_dot(total, _LOOK_AHEAD) > max(rival, 0):
            self._write_dot(total)

    def _is_live(self, node: Node) -> bool:
        return bool(self.code.users(node.result))

    def _ask(self, construct: Node) -> None:
        for group in self._groups(construct.operands):
            place = max([node.place for node in group])
            self._asked.setdefault(place, []).append([node.result for node in group])
            self.unanswered = self.unanswered or place > self._place

    def _groups(self, parts: list[int]) -> list[list[Node]]:
        """Those of them that could be one instruction."""
        code = self.code
        alike: dict[tuple[object, ...], list[Node]] = {}
        for part in dict.fromkeys(parts):
            node = code.nodes.get(part)
            if node is None or not (node.is_by_component() or node.opcode == spv.PHI):
                continue
            values = _values(node)
            if code.is_scalar(part) and len(values) < 16 and all([code.is_scalar(value) for value in values]):
                types = tuple([code.module.type_of[value] for value in values])
                key = (node.opcode, node.function, node.type, node.block, node.notes, types)
                alike.setdefault(key, []).append(node)
        return [group for group in alike.values() if len(group) > 1]

    # What pays

    def _operands(self, group: list[Node]) -> list[list[int]]:
        """Each operand's parts."""
        rows = [_values(node) for node in group]
        if group[0].opcode in _COMMUTATIVE:
            self._align(rows)
        return [[row[index] for row in rows] for index in range(len(rows[0]))]

    def _align(self, pairs: list[list[int]]) -> None:
        """Turns each pair the way round in which it is most like the one before."""
        for index in range(1, len(pairs)):
            (left, right), (first, second) = pairs[index - 1], pairs[index]
            turned = self._likeness(left, second, 1) + self._likeness(right, first, 1)
            if turned > self._likeness(left, first, 1) + self._likeness(right, second, 1):
                pairs[index] = [second, first]

    def _likeness(self, one: int, other: int, depth: int) -> int:
        code = self.code
        if one == other:
            return 8
        first, second = code.nodes.get(one), code.nodes.get(other)
        if first is None or second is None:
            return 4 if first is second else 0
        if first.opcode != second.opcode or first.function != second.function:
            return 0
        if first.opcode == spv.COMPOSITE_EXTRACT:
            return 8 if first.operands[0] == second.operands[0] else 1
        if not depth or not first.is_by_component():
            return 2
        return 2 + max([self._likeness(a, b, 0) for a in first.operands for b in second.operands]) // 2

    def _cost(self, parts: list[int], depth: int) -> int:
        """The words that having these as a vector adds. It is negative if that shortens the code."""
        key = (depth, tuple(parts))
        if key not in self._savings:
            self._savings[key] = self._saved_in_parts(parts, depth)
        return _HEAD + len(parts) - self._savings[key]

    def _saved_in_parts(self, parts: list[int], depth: int) -> int:
        code, construct = self.code, _HEAD + len(parts)
        if all([code.is_constant(part) for part in parts]):
            return construct // 2  # it is often shared, but the scalars stay
        sources = [code.source(part) for part in parts]
        vectors = {vector for vector, _ in sources}
        if 0 not in vectors and len(vectors) <= 2:
            freed = sum([_EXTRACT // max(len(code.users(part)), 1) for part in dict.fromkeys(parts)])
            whole = sources == [(sources[0][0], index) for index in range(code.length(sources[0][0]))]
            return freed + construct if whole else max(freed - 2, 0)
        saved = 0
        for group in self._groups(parts):
            whole = len(group) == len(parts)
            saved += max(
                0, (self._saved_by_group(group, depth - 1) if depth else 0) + (construct if whole else 0)
            )
        return saved

    def _saved_by_group(self, group: list[Node], depth: int) -> int:
        """Beyond what its members would save as dot products."""
        first = group[0]
        if first.opcode == spv.F_ADD and matrix_product(self.code, group) is not None:
            return 10 * len(group) * len(group)
        factors, columns = combination(self.code, group)
        if factors:
            steps = 2 * len(factors) - 1
            saved = (len(group) * steps - 1) * first.size() - _HEAD - len(columns)
            saved -= sum([self._cost(parts, depth) for parts in [factors, *columns]])
        else:
            saved = (len(group) - 1) * first.size()
            operands = self._operands(group)
            scalar = _common_factor(first, operands)
            for index, parts in enumerate(operands):
                saved -= 0 if index == scalar else self._cost(parts, depth)
        for node in group:
            saved -= 0 if self._is_only_in_vectors(node) else _EXTRACT // 2
            saved -= max(0, self._saved_by_dot(node, min(depth, 1))) if node.opcode == spv.F_ADD else 0
        return saved

    def _is_only_in_vectors(self, node: Node) -> bool:
        users = self.code.users(node.result)
        return len(users) < 2 or all([user.opcode == spv.COMPOSITE_CONSTRUCT for user in users[:MANY_USERS]])

    def _dot_operands(self, total: Node) -> list[list[int]]:
        """A term that is no product gets the factor 1, as in `dot(plane, vec4(point, 1))`."""
        code, pairs = self.code, terms(self.code, total)
        products = [pair for pair in pairs if len(pair) == 2]
        if len(products) < 2 or not all([code.is_scalar(factor) for pair in pairs for factor in pair]):
            return []
        pairs = [pair if len(pair) == 2 else [pair[0], one(code, total.type)] for pair in pairs]
        self._align(pairs)
        return [[pair[side] for pair in pairs] for side in range(2)]

    def _saved_by_dot(self, total: Node, depth: int) -> int:
        operands = self._dot_operands(total)
        if not operands:
            return 0
        distinct = operands[:1] if operands[0] == operands[1] else operands
        steps = sum([len(term) for term in terms(self.code, total)]) - 1  # the products and sums
        return (steps - 1) * total.size() - sum([self._cost(parts, depth) for parts in distinct])

    # Rewriting

    def _answer(self, parts: list[int]) -> None:
        for group in self._groups(parts):
            if self._can_meet(group) and self._saved_by_group(group, _LOOK_AHEAD) + _HEAD + len(group) > 0:
                self._pack(group)

    def _can_meet(self, group: list[Node]) -> bool:
        """Where the last is computed. A phi reads its operands at the end of their blocks, or later."""
        last = max([node.place for node in group])
        for node in group if group[0].opcode != spv.PHI else []:
            users = self.code.users(node.result)
            if last - node.place > _FARTHEST or len(users) >= MANY_USERS:
                return False
            if any([user.place <= last and user.opcode != spv.PHI for user in users]):
                return False
        return True

    def _pack(self, group: list[Node]) -> None:
        code, last = self.code, max(group, key=_place_of)
        product = matrix_product(code, group) if last.opcode == spv.F_ADD else None
        place, components = last.place, list(range(len(group)))
        if product is not None:
            vector, components = product.write_before(code, last), product.components
            self._ask(code.nodes[vector.operands[int(vector.opcode == spv.MATRIX_TIMES_VECTOR)]])
        elif last.opcode == spv.PHI:
            vector = self._write_phi(group, last)
            while code.places[place + 1] == [] or code.places[place + 1][0].opcode == spv.PHI:
                place += 1
        else:
            vector = self._write_operation(group, last)
        vector.function, vector.notes = last.function, last.notes
        for index, node in enumerate(group):
            self._replace(node, spv.COMPOSITE_EXTRACT, [vector.result, components[index]])
            code.move_to(node, place)

    def _write_operation(self, group: list[Node], last: Node) -> Node:
        code, operands = self.code, self._operands(group)
        scalar, type = _common_factor(last, operands), code.module.vector(last.type, len(group))
        weights, columns = combination(code, group)
        if weights:
            vectors = [self._gather(last, column) for column in columns]
            shape = code.module.type(spv.TYPE_MATRIX, [type, len(columns)])
            matrix = code.add_before(last, spv.COMPOSITE_CONSTRUCT, shape, vectors).result
            return code.add_before(last, spv.MATRIX_TIMES_VECTOR, type, [matrix, self._gather(last, weights)])
        if scalar < 0:
            return self.code.add_before(
                last, last.opcode, type, [self._gather(last, each) for each in operands]
            )
        factors = [self._gather(last, operands[1 - scalar]), operands[scalar][0]]
        return self.code.add_before(last, spv.VECTOR_TIMES_SCALAR, type, factors)

    def _write_phi(self, group: list[Node], last: Node) -> Node:
        operands: list[int] = []
        for index, parts in enumerate(self._operands(group)):
            label = last.operands[2 * index + 1]
            operands.extend([self._gather(self._ends[label], parts), label])
        return self.code.add_before(last, spv.PHI, self.code.module.vector(last.type, len(group)), operands)

    def _write_dot(self, total: Node) -> None:
        notes = total.notes
        self._replace(total, spv.DOT, [self._gather(total, parts) for parts in self._dot_operands(total)])
        total.notes = notes

    def _gather(self, later: Node, parts: list[int]) -> int:
        construct = self.code.construct_before(later, parts)
        self._ask(construct)
        return construct.result

    def _replace(self, node: Node, opcode: int, operands: list[int]) -> None:
        """What only the old instruction read stops counting as a user in turn."""
        code, pending = self.code, node.reads().copy()
        code.rewrite(node, opcode, operands)
        while pending:
            unused = code.nodes.get(pending.pop())
            if unused is not None and unused.is_by_component() and not self._is_live(unused):
                pending.extend(unused.reads())
                code.rewrite(unused, spv.COPY_OBJECT, [])


def _place_of(node: Node) -> int:
    return node.place


def _component_of(extract: Node) -> int:
    return extract.operands[1]


def _values(node: Node) -> list[int]:
    return node.operands[::2] if node.opcode == spv.PHI else node.operands


def _common_factor(node: Node, operands: list[list[int]]) -> int:
    """Which operand of a float product is the same in every component, or -1."""
    for index in (1, 0) if node.opcode == spv.F_MUL else ():
        if len(set(operands[index])) == 1:
            return index
    return -1
