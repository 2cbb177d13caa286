"""Joins products with one factor in common, once the code is tidy.

vec2(dot(v, a), dot(v, b))  ->  v * mat2(a, b)
mat2(m * a, m * b)          ->  m * mat2(a, b)
"""

from __future__ import annotations

from collections import Counter
from typing import final

from tepui.frontend.spirv import opcodes as spv
from tepui.targets.spirv.vectors.code import Code, Node


def with_products_joined(code: Code, nodes: list[Node]) -> list[Node]:
    """The separate products are left, unused."""
    joiner = _Joiner(code, nodes)
    for node in nodes:
        joiner.add(node)
    return joiner.nodes


@final
class _Joiner:
    def __init__(self, code: Code, nodes: list[Node]) -> None:
        self.code = code
        self.nodes: list[Node] = []
        self._uses = Counter([number for node in nodes for number in node.reads()])
        self._matrices: dict[tuple[int, ...], int] = {}  # by their block and columns

    def add(self, node: Node) -> None:
        products = self._like_parts(node) if node.opcode == spv.COMPOSITE_CONSTRUCT else []
        opcode = products[0].opcode if products else spv.NOP
        if opcode == spv.DOT or (opcode == spv.MATRIX_TIMES_VECTOR and self._is_matrix(node.type)):
            shared = [each for each in products[0].operands if all([each in p.operands for p in products])]
            if shared and (opcode == spv.DOT or shared[0] == products[0].operands[0]):
                columns = [product.operands[int(product.operands[0] == shared[0])] for product in products]
                whole = spv.VECTOR_TIMES_MATRIX if opcode == spv.DOT else spv.MATRIX_TIMES_MATRIX
                node.become(whole, [shared[0], self._matrix(node, columns)])
                node.notes = products[0].notes
        self.nodes.append(node)

    def _is_matrix(self, type: int) -> bool:
        return self.code.module.definitions[type][0] == spv.TYPE_MATRIX

    def _like_parts(self, construct: Node) -> list[Node]:
        """All of its parts, if they are like instructions of its block that have no other use."""
        parts = [self.code.nodes[part] for part in construct.operands if part in self.code.nodes]
        kinds = {(part.opcode, part.notes, part.block, self._uses[part.result]) for part in parts}
        if len(parts) != len(construct.operands) or len(kinds) != 1:
            return []
        return parts if parts[0].block == construct.block and self._uses[parts[0].result] == 1 else []

    def _matrix(self, user: Node, columns: list[int]) -> int:
        code, key = self.code, (user.block, *columns)
        sources = [code.source(column) for column in columns]
        whole = sources[0][0]
        if whole and sources == [(whole, index) for index in range(code.length(whole))]:
            return whole
        if key not in self._matrices:
            type = code.module.type(spv.TYPE_MATRIX, [code.module.type_of[columns[0]], len(columns)])
            matrix = code.add_before(user, spv.COMPOSITE_CONSTRUCT, type, columns)
            self._matrices[key] = matrix.result
            self.add(matrix)
        return self._matrices[key]
