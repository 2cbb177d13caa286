"""The geometry of the page's two pictures: register pressure and the control-flow graph."""

from __future__ import annotations

from typing import NamedTuple

from tepui.report.analysis import Analysis
from tepui.report.pressure import Node, Point

PLOT_COLUMNS = 500
_BOX_WIDTH, _BOX_HEIGHT, _PITCH, _INDENT, _MARGIN = 150, 20, 32, 10, 46


class Plot(NamedTuple):
    """In a box one unit wide for each column and `top` registers high, with y running down."""

    columns: list[Point]
    top: int
    steps: list[tuple[int, float]]
    vector_path: str
    scalar_path: str


class Box(NamedTuple):
    node: Node
    x: int
    y: int
    label: str


class Graph(NamedTuple):
    boxes: list[Box]
    edges: list[tuple[str, bool]]  # a path, and whether it goes back
    height: int
    box_width: int = _BOX_WIDTH
    box_height: int = _BOX_HEIGHT


def _stairs(heights: list[int], top: int) -> str:
    return f"M0,{top}" + "".join(f"V{max(top - height, 0)}h1" for height in heights) + f"V{top}"


def plot(analysis: Analysis) -> Plot:
    """Each column shows the highest demand among the instructions that it stands for."""
    points = [point for part in analysis.parts for point in part.points] or [Point(0, 0, 0)]
    width = -(-len(points) // PLOT_COLUMNS)
    groups = [points[start : start + width] for start in range(0, len(points), width)]
    columns = [max(group, key=lambda point: point.vector) for group in groups]
    scalars = [max(point.scalar for point in group) for group in groups]
    peak = analysis.peak.registers
    next_step = next((limit for limit, _ in analysis.steps if limit >= peak), peak)
    top = round(1.15 * max(next_step, *scalars)) + 1
    steps: list[tuple[int, float]] = []
    for limit, share in analysis.steps:
        if limit < top and (not steps or limit - steps[-1][0] >= top / 9):  # closer labels would overlap
            steps.append((limit, share))
    vector_path = _stairs([column.vector for column in columns], top)
    return Plot(columns, top, steps, vector_path, _stairs(scalars, top) if any(scalars) else "")


def _edge(source: Box, target: Box) -> tuple[str, bool]:
    middle, rows = _BOX_HEIGHT // 2, abs(target.y - source.y) // _PITCH
    if target.y - source.y == _PITCH:
        return f"M{max(source.x, target.x) + _BOX_WIDTH // 2},{source.y + _BOX_HEIGHT}V{target.y}", False
    back = target.y <= source.y
    side, bulge = (0, -1) if back else (_BOX_WIDTH, 1)
    reach = bulge * min(14 + 6 * rows, 56)
    x0, y0, x1, y1 = source.x + side, source.y + middle + 3, target.x + side, target.y + middle - 3
    return f"M{x0},{y0}C{x0 + reach},{y0} {x1 + reach},{y1} {x1},{y1}", back


def graph(analysis: Analysis) -> Graph:
    """Blocks down the page in program order, indented by loop depth; back edges pass on the left."""
    boxes: list[Box] = []
    edges = []
    for part in analysis.parts:
        placed = {}
        for node in part.nodes:
            x, y = _MARGIN + _INDENT * min(node.loop_depth, 4), 8 + _PITCH * len(boxes)
            placed[node.number] = Box(node, x, y, analysis.span(node.lines))
            boxes.append(placed[node.number])
        edges += [_edge(box, placed[index]) for box in placed.values() for index in box.node.successors]
    return Graph(boxes, edges, 8 + _PITCH * len(boxes))
