"""Spells each vector in the fewest words, and removes the arithmetic that is repeated or not used."""

from __future__ import annotations

from typing import Final, final

from tepui.frontend.spirv import enums
from tepui.frontend.spirv import opcodes as spv
from tepui.targets.spirv.vectors.code import Code, Node
from tepui.targets.spirv.vectors.matrices import with_products_joined

_SQRT: Final[int] = enums.GLSL_FUNCTIONS.index("Sqrt")
_INVERSE_SQRT: Final[int] = enums.GLSL_FUNCTIONS.index("InverseSqrt")
_LENGTH: Final[int] = enums.GLSL_FUNCTIONS.index("Length")
_NORMALIZE: Final[int] = enums.GLSL_FUNCTIONS.index("Normalize")


def tidy(code: Code) -> list[Node]:
    nodes = _used(code, code.in_order())
    tidier = _Tidier(code)
    for node in nodes:
        tidier.rename(node)
        tidier.visit(node)
    for node in nodes:
        if node.opcode == spv.PHI:
            tidier.rename(node)
    return _used(code, with_products_joined(code, _used(code, nodes)))


def _used(code: Code, nodes: list[Node]) -> list[Node]:
    pending = [node for node in nodes if not (node.result and (node.is_pure() or node.opcode == spv.PHI))]
    used = {node.result for node in pending} | {0}
    while pending:
        for number in pending.pop().reads():
            if number not in used and number in code.nodes:
                used.add(number)
                pending.append(code.nodes[number])
    return [node for node in nodes if node.result in used]


def _known_ids(node: Node) -> int:
    """How many of its first operands are surely ids."""
    if node.is_pure() or node.opcode == spv.PHI or node.opcode == spv.ACCESS_CHAIN:
        return len(node.reads())
    if node.opcode == spv.STORE or spv.IMAGE_SAMPLE_IMPLICIT_LOD <= node.opcode <= spv.IMAGE_READ:
        return 2
    return 3 if node.opcode == spv.IMAGE_WRITE else int(node.opcode == spv.BRANCH_CONDITIONAL)


@final
class _Tidier:
    def __init__(self, code: Code) -> None:
        self.code = code
        self._same: dict[int, int] = {}  # the earlier value that each one equals
        self._computed: dict[tuple[object, ...], int] = {}  # in this block

    def rename(self, node: Node) -> None:
        for index in range(_known_ids(node)):
            node.operands[index] = self._same.get(node.operands[index], node.operands[index])

    def visit(self, node: Node) -> None:
        if node.opcode == spv.LABEL:
            self._computed = {}
        if not node.result or not node.is_pure():
            return
        same = self._simplify_construct(node) if node.opcode == spv.COMPOSITE_CONSTRUCT else 0
        self._shorten(node)
        key = (node.opcode, node.function, node.type, node.notes, tuple(node.operands))
        same = same or self._computed.setdefault(key, node.result)
        if same != node.result:
            self._same[node.result] = same
            node.become(spv.COPY_OBJECT, [same])  # for any user that cannot be renamed

    def _shorten(self, node: Node) -> None:
        """Lengths and unit vectors, but not `mediump` ones, whose squares would gain precision."""
        if node.function == _SQRT and not node.notes and self._squared(node.operands[0]):
            node.function, node.operands = _LENGTH, [self._squared(node.operands[0])]
        elif node.opcode == spv.VECTOR_TIMES_SCALAR and not node.notes:
            factor = self.code.nodes.get(node.operands[1])
            if factor is not None and factor.function == _INVERSE_SQRT and not factor.notes:
                if (
                    self._squared(factor.operands[0]) == node.operands[0]
                    and len(self.code.users(factor.result)) == 1
                ):
                    node.become(spv.EXT_INST, node.operands[:1])
                    node.function = _NORMALIZE

    def _squared(self, number: int) -> int:
        """The vector of which this is the dot product with itself, or 0."""
        dot = self.code.nodes.get(number)
        if dot is None or dot.opcode != spv.DOT or dot.notes or dot.operands[0] != dot.operands[1]:
            return 0
        return dot.operands[0]

    def _simplify_construct(self, node: Node) -> int:
        """Returns the value that it equals, or 0."""
        code, parts = self.code, node.operands
        if all([code.is_constant(part) for part in parts]):
            return code.module.value(spv.CONSTANT_COMPOSITE, node.type, parts)
        joined = self._with_whole_vectors(parts)
        if len(joined) == 1:
            return joined[0]
        sources = [code.source(part) for part in parts]
        vectors = list(dict.fromkeys([vector for vector, _ in sources]))
        if (
            0 in vectors
            or len(vectors) > 2
            or not all(map(code.is_scalar, parts))
            or len(joined) == len(vectors) < len(parts) - 1
        ):
            node.operands = joined
        elif any([self._is_only_in_vectors(part) for part in parts]):
            picks = [
                index + (0 if vector == vectors[0] else code.length(vectors[0])) for vector, index in sources
            ]
            node.become(spv.VECTOR_SHUFFLE, [vectors[0], vectors[-1], *picks])
        return 0

    def _is_only_in_vectors(self, part: int) -> bool:
        users = self.code.users(part)
        return len(users) < 8 and all(
            [user.opcode in (spv.COMPOSITE_CONSTRUCT, spv.VECTOR_SHUFFLE, spv.COPY_OBJECT) for user in users]
        )

    def _with_whole_vectors(self, parts: list[int]) -> list[int]:
        code, at = self.code, 0
        joined: list[int] = []
        while at < len(parts):
            vector = code.source(parts[at])[0] if code.is_scalar(parts[at]) else 0
            length = code.length(vector)
            found = [code.source(part) for part in parts[at : at + length]]
            is_whole = length > 0 and found == [(vector, index) for index in range(length)]
            joined.append(vector if is_whole else parts[at])
            at += length if is_whole else 1
        return joined
