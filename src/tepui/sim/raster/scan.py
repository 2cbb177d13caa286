"""Finds the quads that a primitive covers, and each pixel's weights for its corners.

Nothing is clipped as geometry. Edges are tested in homogeneous coordinates, which is right for corners
behind the eye too, and depth and clip distances are tested pixel by pixel. So the weights always refer
to the vertices that the shader wrote.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Final

import numpy as np

from tepui.sim.arrays import Array, Floats, Mask
from tepui.sim.executable import VertexResult
from tepui.sim.raster.state import State

QUADS_AT_ONCE: Final = 1 << 15
_SUBPIXELS: Final = 256
_LARGEST_POINT: Final = 1024.0
_LANE_X: Final = np.array([0, 1, 0, 1])
_LANE_Y: Final = np.array([0, 0, 1, 1])


@dataclass
class Quads:
    """q quads of one primitive."""

    corners: list[int]  # three vertices: a point or a line repeats its last
    front_facing: bool
    x: Array  # (q, 4) pixels
    y: Array
    coverage: Mask  # (q, 4)
    perspective: Floats  # (q, 4, 2): the weights of corners 1 and 2
    linear: Floats
    z: Floats  # (q, 4)
    w: Floats
    point_coord: Floats  # (q, 4, 2)
    primitive_id: int = 0


class Scanner:
    """Scans primitives made of one batch of shaded vertices."""

    def __init__(self, vertices: VertexResult, state: State, width: int, height: int) -> None:
        self._vertices = vertices
        self._state = state
        self._size = np.array([width, height])
        self._band = 0, height  # the rows being scanned
        clip = vertices.clip_position().astype(np.float64)
        self._w = clip[:, 3]
        self._z = (clip[:, 2] + self._w) / 2 if state.opengl else clip[:, 2]
        # Window (x, y, 1), snapped to the subpixel grid, so that edge functions are exact and shared edges
        # watertight. A vertex behind the eye stays (x w, y w, w). `_scale` is what each was divided by.
        self._scale = np.where(self._w > 0, self._w, 1)
        window = np.column_stack([(clip[:, :2] + clip[:, 3:]) * self._size / 2, self._w])
        window /= self._scale[:, None]
        snapped = np.rint(window * _SUBPIXELS) / _SUBPIXELS
        self._window = np.where(self._w[:, None] > 0, snapped, window)

    def scan(self, primitive: tuple[int, ...]) -> Iterator[Quads]:
        """A band of rows at a time, so that a large picture needs little memory beside its own."""
        corners = [*primitive, primitive[-1], primitive[-1]][:3]
        culls = self._vertices.cull_distances
        if culls is not None and (culls[corners] < 0).all(axis=0).any():
            return
        if not np.isfinite(self._window[corners]).all() or (self._w[corners] <= 0).all():
            return
        width, height = self._size.tolist()
        rows = 2 * max(2 * QUADS_AT_ONCE // width, 1)
        for top in range(0, height, rows):
            self._band = top, top + rows
            if quads := (self._point, self._line, self._triangle)[len(primitive) - 1](corners):
                yield quads

    def _triangle(self, corners: list[int]) -> Quads | None:
        points = self._window[corners]
        after, before = points[[1, 2, 0]], points[[2, 0, 1]]
        edges = after[:, [1, 2, 0]] * before[:, [2, 0, 1]] - after[:, [2, 0, 1]] * before[:, [1, 2, 0]]
        area = float(edges[0] @ points[0])
        state = self._state
        front = ((area > 0) == state.opengl) == (state.front_face == "COUNTER_CLOCKWISE")
        if area == 0 or ("FRONT" if front else "BACK") in state.cull_mode:
            return None
        edges *= np.sign(area)
        x, y = self._quads_around(corners, 0)
        coverage = np.ones(x.shape, bool)
        distances = []
        for a, b, c in edges:
            distance = a * x + b * y + (c + (a + b) / 2)
            owns_ties = a > 0 or (a == 0 and b > 0)  # a left or top edge
            coverage &= distance >= 0 if owns_ties else distance > 0
            distances.append(distance)
        return self._finish(corners, front, x, y, coverage, distances)

    def _line(self, corners: list[int]) -> Quads | None:
        """A parallelogram, `line_width` pixels across along the minor axis."""
        start, end = self._window[corners[:2]]
        a, b, c = np.cross(start, end)
        if a == b == 0:
            return None
        half = self._state.line_width / 2
        x, y = self._quads_around(corners, half + 1)
        major = 0 if abs(b) >= abs(a) else 1
        along = (x, y)[major] + 0.5
        across = (a * (x + 0.5) + b * (y + 0.5) + c) / (b, a)[major]
        direction = np.sign(end[major] * start[2] - start[major] * end[2])
        to_end = (end[major] - along * end[2]) * direction
        from_start = (along * start[2] - start[major]) * direction
        # The pixel at the line's last vertex is left for the next line of a strip.
        first, last = (to_end, from_start) if self._state.opengl else (from_start, to_end)
        coverage = (first >= 0) & (last > 0) & (-half <= across) & (across < half)
        return self._finish(corners, True, x, y, coverage, [to_end, from_start, np.zeros(x.shape)])

    def _point(self, corners: list[int]) -> Quads | None:
        sizes = self._vertices.point_size if self._state.program_point_size else None
        size = 1.0 if sizes is None else float(np.fmin(np.fmax(sizes[corners[0]], 1), _LARGEST_POINT))
        centre = self._window[corners[0], :2]
        if (centre < 0).any() or (centre > self._size).any():
            return None
        x, y = self._quads_around(corners, size / 2)
        s, t = 0.5 + (x + 0.5 - centre[0]) / size, 0.5 + (y + 0.5 - centre[1]) / size
        coverage = (s >= 0) & (s < 1) & (t >= 0) & (t < 1)
        point_coord = np.stack([s, 1 - t if self._state.opengl else t], axis=-1)
        distances = [np.ones(x.shape), np.zeros(x.shape), np.zeros(x.shape)]
        return self._finish(corners, True, x, y, coverage, distances, point_coord)

    def _quads_around(self, corners: list[int], margin: float) -> tuple[Array, Array]:
        """The pixels of the band's quads in the corners' bounding box, or all if that is unbounded."""
        low, high = np.zeros(2, int), self._size
        if (self._w[corners] > 0).all():
            points = self._window[corners, :2]
            low = np.clip(np.floor(points.min(axis=0) - margin), 0, self._size).astype(int)
            high = np.clip(np.ceil(points.max(axis=0) + margin), 0, self._size).astype(int)
        columns = np.arange(low[0] & ~1, high[0], 2)
        rows = np.arange(max(low[1] & ~1, self._band[0]), min(high[1], self._band[1]), 2)
        x = np.tile(columns, len(rows))[:, None] + _LANE_X
        return x, np.repeat(rows, len(columns))[:, None] + _LANE_Y

    def _finish(
        self,
        corners: list[int],
        front: bool,
        x: Array,
        y: Array,
        coverage: Mask,
        distances: list[Array],
        point_coord: Array | None = None,
    ) -> Quads | None:
        """Clip and interpolate. `distances` are proportional to the weights of the corners in `_window`."""
        coverage &= (x < self._size[0]) & (y < self._size[1])
        touched = np.flatnonzero(_any_lane(coverage))
        weights = [each[touched] / scale for each, scale in zip(distances, self._scale[corners], strict=True)]
        total = weights[0] + weights[1] + weights[2]
        i, j = weights[1] / total, weights[2] / total

        def interpolated(values: Array) -> Array:
            first, second, third = values[corners]
            result: Array = first + i * (second - first) + j * (third - first)
            return result

        w = interpolated(self._w)
        z = (interpolated(self._z) / w).astype(np.float32)
        coverage = coverage[touched]
        if self._state.depth_clamp_enable:
            z = np.clip(z, 0, 1)
        coverage &= (z >= 0) & (z <= 1)
        if self._vertices.clip_distances is not None:
            for number, plane in enumerate(self._vertices.clip_distances.T):
                if self._state.clip_planes >> number & 1:
                    coverage &= interpolated(plane) >= 0
        kept = np.flatnonzero(_any_lane(coverage))
        if not len(kept):
            return None
        rows = touched[kept]
        _, second_w, third_w = self._w[corners]
        return Quads(
            corners,
            front,
            x[rows],
            y[rows],
            coverage[kept],
            np.stack([i, j], axis=-1, dtype=np.float32)[kept],
            np.stack([i * second_w / w, j * third_w / w], axis=-1, dtype=np.float32)[kept],
            z[kept],
            w[kept].astype(np.float32),
            np.zeros((len(rows), 4, 2), np.float32)
            if point_coord is None
            else point_coord[rows].astype(np.float32),
        )


def _any_lane(coverage: Mask) -> Array:
    """Not zero for each quad that has a lane covered; much faster than `any` along so short an axis."""
    return np.ascontiguousarray(coverage).view(np.uint32)[:, 0]
