"""Sums of products that one instruction can spell: a dot product, or a product of a matrix and a vector.

These leave the order of the sum to the driver, so `precise` code is never written with them.
"""

from __future__ import annotations

from collections import Counter
from typing import final

from tepui.frontend.spirv import enums
from tepui.frontend.spirv import opcodes as spv
from tepui.ir import floats
from tepui.targets.spirv.vectors.code import Code, Node


def _is_inexact(node: Node) -> bool:
    return all([decoration == enums.RELAXED_PRECISION for decoration, _ in node.notes])


def _inner(code: Code, number: int, opcode: int, total: Node) -> Node | None:
    node = code.nodes.get(number)
    if node is None or node.opcode != opcode or node.block != total.block or node.notes != total.notes:
        return None
    return node if len(code.users(number)) == 1 else None


def inner_sum(code: Code, total: Node) -> Node | None:
    """An operand that is a sum with no other use."""
    first, second = total.operands
    return _inner(code, first, spv.F_ADD, total) or _inner(code, second, spv.F_ADD, total)


def terms(code: Code, total: Node) -> list[list[int]]:
    """Of `((a * b + c * d) + e * f) + g`, the factors of each, from the first to be added. At most four."""
    found: list[list[int]] = []
    if total.opcode != spv.F_ADD or not _is_inexact(total) or not code.is_scalar(total.result):
        return found
    node = total
    while node.operands[0] != node.operands[1]:
        first, second = node.operands
        inner = _inner(code, first, spv.F_ADD, total)
        if inner is None:
            inner, first, second = _inner(code, second, spv.F_ADD, total), second, first
        if inner is None or len(found) == 2:
            pair = sorted([(_place(code, number), number) for number in node.operands])
            return [_factors(code, number, total) for _, number in pair] + found
        found.insert(0, _factors(code, second, total))
        node = inner
    return []


def _place(code: Code, number: int) -> int:
    return code.nodes[number].place if number in code.nodes else 0


def _factors(code: Code, number: int, total: Node) -> list[int]:
    product = _inner(code, number, spv.F_MUL, total)
    return [number] if product is None else product.operands.copy()


def one(code: Code, type: int) -> int:
    bits = code.module.definitions[type][1]
    return code.module.constant(True, bits, floats.encode(1.0, bits))


@final
class MatrixProduct:
    """Some components of `matrix * vector`, or of `vector * matrix`."""

    def __init__(self, opcode: int) -> None:
        self.opcode = opcode
        self.matrix = 0
        self.factors: list[int] = []  # the vector. 0 stands for 1.0
        self.components: list[int] = []

    def add(self, code: Code, total: Node) -> bool:
        """Whether this sum is one more component."""
        factors: dict[int, int] = {}
        components: set[int] = set()
        found = terms(code, total)
        for term in found:
            for side, element in enumerate(term):
                column_id, row = code.source(element)
                matrix, column = code.source(column_id)
                if matrix and self.matrix in (0, matrix):
                    by_columns = self.opcode == spv.MATRIX_TIMES_VECTOR
                    self.matrix = matrix
                    factors[column if by_columns else row] = term[1 - side] if len(term) == 2 else 0
                    components.add(row if by_columns else column)
                    break
        if len(components) != 1 or not len(factors) == len(found) == self._lengths(code)[0]:
            return False
        if list(factors)[2:] != list(range(2, len(factors))):  # or else the module reads back as another sum
            return False
        vector = [factors[index] for index in range(len(factors))]
        element_type = code.module.type_of[total.result]
        if any([factor and code.module.type_of.get(factor) != element_type for factor in vector]):
            return False
        self.factors = self.factors or vector
        self.components.extend(components)
        return vector == self.factors

    def _lengths(self, code: Code) -> tuple[int, int]:
        """Of the vector, and of the result."""
        _, column_type, columns = code.module.definitions[code.module.type_of[self.matrix]]
        rows = code.module.definitions[column_type][2]
        return (columns, rows) if self.opcode == spv.MATRIX_TIMES_VECTOR else (rows, columns)

    def write_before(self, code: Code, later: Node) -> Node:
        module = code.module
        parts = [factor or one(code, later.type) for factor in self.factors]
        operands = [self.matrix, code.construct_before(later, parts).result]
        if self.opcode == spv.VECTOR_TIMES_MATRIX:
            operands.reverse()
        return code.add_before(
            later, self.opcode, module.vector(later.type, self._lengths(code)[1]), operands
        )


def matrix_product(code: Code, sums: list[Node]) -> MatrixProduct | None:
    for opcode in (spv.MATRIX_TIMES_VECTOR, spv.VECTOR_TIMES_MATRIX):
        product = MatrixProduct(opcode)
        if all([product.add(code, total) for total in sums]):
            return product
    return None


def with_dots_joined(code: Code, nodes: list[Node]) -> list[Node]:
    """`vec2(dot(v, a), dot(v, b))` becomes `v * mat2(a, b)`. The dot products are left, unused."""
    uses = Counter([number for node in nodes for number in node.reads()])
    matrices: dict[tuple[int, ...], int] = {}  # by their block and columns
    joined: list[Node] = []
    for node in nodes:
        parts = node.operands if node.opcode == spv.COMPOSITE_CONSTRUCT else []
        dots = [code.nodes[part] for part in parts if part in code.nodes and uses[part] == 1]
        vector = _shared_factor(dots, node.block) if dots and len(dots) == len(parts) else 0
        if vector:
            columns = [dot.operands[int(dot.operands[0] == vector)] for dot in dots]
            key = (node.block, *columns)
            if key not in matrices:
                type = code.module.type(spv.TYPE_MATRIX, [code.module.type_of[vector], len(columns)])
                joined.append(code.add_before(node, spv.COMPOSITE_CONSTRUCT, type, columns))
                matrices[key] = joined[-1].result
            node.become(spv.VECTOR_TIMES_MATRIX, [vector, matrices[key]])
            node.notes = dots[0].notes
        joined.append(node)
    return joined


def _shared_factor(dots: list[Node], block: int) -> int:
    """The vector in all of them, if they are like dot products of this block; else 0."""
    if any([dot.opcode != spv.DOT or dot.block != block or dot.notes != dots[0].notes for dot in dots]):
        return 0
    shared = [vector for vector in dots[0].operands if all([vector in dot.operands for dot in dots])]
    return shared[0] if shared else 0
