"""The draw that is made up for one vertex, tessellation or geometry shader.

Its vertices, patches or primitives lie row by row on a square grid. A float input is (u, v, 0, 1) at its
place there, as a fragment shader's is, so that neighbours read neighbouring texels.
"""

from __future__ import annotations

import math
from typing import Final

import numpy as np

from tepui.ir import interface as io
from tepui.ir.nodes import Shader
from tepui.sim.arrays import Array, Floats, Words, float_bits
from tepui.sim.executable import VertexBatch
from tepui.sim.primitives import PrimitiveBatch, invocations_each
from tepui.sim.raster.tessellator import Mode, tessellate
from tepui.verify.primitive_inputs import least_size

LEVEL: Final = 8  # of tessellation, on every edge and inside
LEVELS: Final = (io.TESS_LEVEL_OUTER, io.TESS_LEVEL_INNER)
_RUNS: Final = 8  # of neighbours, in the sample
# By stage: what is drawn; how many by default, for about a million invocations; how many are in a run.
_DRAWN: Final = {
    io.VERTEX: ("vertices", 1 << 20, 128),
    io.TESS_CONTROL: ("patches", 1 << 18, 32),
    io.TESS_EVALUATION: ("patches", 1 << 14, 2),
    io.GEOMETRY: ("primitives", 1 << 20, 64),
}
STAGES: Final = tuple(_DRAWN)


class Draw:
    def __init__(self, shader: Shader, count: int | None) -> None:
        self._interface = interface = shader.interface
        self.what, usual, self._run = _DRAWN[interface.stage]
        self.count = count or usual
        self._size = 1 if interface.stage == io.VERTEX else least_size(shader)
        self._points: Floats = np.zeros((0, 2), np.float32)
        each = 1 if interface.stage == io.VERTEX else invocations_each(interface)
        if interface.stage == io.TESS_EVALUATION:
            mode = Mode(interface.domain or "quads", interface.spacing or "equal")
            self._points = tessellate(mode, [LEVEL] * 4, [LEVEL] * 2).coordinates
            each = len(self._points)
        self.invocations = self.count * each

    def descriptions(self) -> dict[str, str]:
        found = {"a patch": f"has {self._size} vertices"} if self.what == "patches" else {}
        if len(self._points):
            found["the tessellator"] = f"makes {len(self._points)} points of each, at levels of {LEVEL}"
        return found

    def sample(self, corners: dict[int, Words]) -> VertexBatch | PrimitiveBatch:
        """Runs from all over the grid, which are the same for every variant of a shader."""
        starts = np.arange(_RUNS) * self.count // _RUNS // self._run * self._run
        chosen = np.unique(starts[:, None] + np.arange(self._run))
        numbers = chosen[chosen < self.count].astype(np.uint32)
        side = math.isqrt(self.count - 1) + 1
        turns = 2 * np.pi * np.arange(self._size) / self._size  # the vertices go round their cell
        within = 0.5 + 0.5 * np.stack([np.cos(turns), np.sin(turns)], -1) * (self._size > 1)
        places = (np.stack([numbers % side, numbers // side], -1)[:, None] + within) / side
        inputs = self._inputs(corners, places)
        if self._interface.stage == io.VERTEX:
            return VertexBatch(numbers, {at: words[:, 0] for at, words in inputs.items()})
        return PrimitiveBatch(
            self._size,
            numbers,
            {at: words for at, words in inputs.items() if not io.is_per_patch(at)},
            {at: words[:, 0] for at, words in inputs.items() if io.is_per_patch(at)},
            np.repeat(np.arange(len(numbers)), len(self._points)),
            np.tile(self._points, (len(numbers), 1)),
        )

    def _inputs(self, corners: dict[int, Words], places: Array) -> dict[int, Words]:
        """`corners` has each location's words at (0, 0), (1, 0) and (0, 1), which are alike if given."""
        inputs = {at: np.tile(words[0], (*places.shape[:2], 1)) for at, words in corners.items()}
        for each in self._interface.inputs:
            words, (first, *others) = inputs[each.location], corners[each.location]
            if each.location in LEVELS:
                words[...] = float_bits(np.float32(LEVEL))
                continue
            for axis in range(min(each.count, 2)):
                if others[axis][each.component + axis] != first[each.component + axis]:
                    numbers = places[..., axis].astype(f"float{each.bits}")
                    words[..., each.component + axis] = numbers.view(f"uint{each.bits}")
        return inputs
