"""Primitive assembly."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Final

from tepui.errors import UnsupportedError

TOPOLOGIES: Final = (
    "POINT_LIST",
    "LINE_LIST",
    "LINE_STRIP",
    "LINE_LOOP",
    "TRIANGLE_LIST",
    "TRIANGLE_STRIP",
    "TRIANGLE_FAN",
)


def assemble(topology: str, vertices: Sequence[int], last_provokes: bool) -> Iterator[tuple[int, ...]]:
    """Each primitive's vertices, turned so that the provoking one is first and the winding is kept."""
    for primitive, last in _primitives(topology, len(vertices)):
        turn = primitive.index(last) if last_provokes else 0
        yield tuple(vertices[corner] for corner in primitive[turn:] + primitive[:turn])


def _primitives(topology: str, count: int) -> list[tuple[tuple[int, ...], int]]:
    """The corners in Vulkan's order, and the one that comes last in the vertex stream."""
    match topology:
        case "POINT_LIST":
            return [((i,), i) for i in range(count)]
        case "LINE_LIST" | "LINE_STRIP":
            return [((i, i + 1), i + 1) for i in range(0, count - 1, 2 if topology == "LINE_LIST" else 1)]
        case "LINE_LOOP":
            return [((i, (i + 1) % count), (i + 1) % count) for i in range(count if count > 1 else 0)]
        case "TRIANGLE_LIST":
            return [((i, i + 1, i + 2), i + 2) for i in range(0, count - 2, 3)]
        case "TRIANGLE_STRIP":
            return [((i, i + 1 + i % 2, i + 2 - i % 2), i + 2) for i in range(count - 2)]
        case "TRIANGLE_FAN":
            return [((i + 1, i + 2, 0), i + 2) for i in range(count - 2)]
    raise UnsupportedError(f"the topology {topology} is not supported")
