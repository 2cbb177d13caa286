"""Sums of products that one instruction can spell: a dot product, or a product of a matrix and a vector.

These leave the order of the sum to the driver, so `precise` code is never written with them.
"""

from __future__ import annotations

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
    if opcode == spv.F_ADD and number in code.uniform and total.result not in code.uniform:
        return None  # in the driver's order, it might no longer be computed apart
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
        if _place(code, first) < _place(code, second):  # of two sums, the earlier is more often a lone addend
            first, second = second, first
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


def combination(code: Code, sums: list[Node]) -> tuple[list[int], list[list[int]]]:
    """The vector and the columns whose product these sums are, where no matrix holds those columns yet.

    Both are empty if they are none. Only the last term may be no product, as in `matrix * vec4(point, 1)`.
    """
    rows = [terms(code, total) for total in sums]
    factors: list[int] = []
    columns: list[list[int]] = []
    if len(rows[0]) < 3 or any([len(row) != len(rows[0]) for row in rows]):
        return [], []
    for index in range(len(rows[0])):
        column = [row[index] for row in rows]
        if index == len(rows[0]) - 1 and all([len(term) == 1 for term in column]):
            factors.append(one(code, sums[0].type))
            columns.append([term[0] for term in column])
            continue
        common = [each for each in column[0] if all([len(term) == 2 and each in term for term in column])]
        if not common or not all([code.is_scalar(each) for term in column for each in term]):
            return [], []
        factors.append(common[0])
        columns.append([term[int(term[0] == common[0])] for term in column])
    return factors, columns
