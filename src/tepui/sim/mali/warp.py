"""The instructions that read other lanes of a warp."""

from __future__ import annotations

from typing import Final

import numpy as np

from tepui.errors import UnsupportedError
from tepui.sim.arrays import Array
from tepui.sim.mali.lanes import Lanes
from tepui.sim.mali.operands import Type, reader
from tepui.sim.mali.program import Operation, Reader

# What CLPER gives for a lane that is not running.
_INACTIVE: Final = {
    "umax": 0xFFFFFFFF,
    "i1": 1,
    "v2i1": 0x00010001,
    "smin": 0x80000000,
    "smax": 0x7FFFFFFF,
    "v2smin": 0x80008000,
    "v2smax": 0x7FFF7FFF,
    "v4smin": 0x80808080,
    "v4smax": 0x7F7F7F7F,
    "f1": 0x3F800000,
    "v2f1": 0x3C003C00,
    "infn": 0xFF800000,
    "inf": 0x7F800000,
    "v2infn": 0xFC00FC00,
    "v2inf": 0x7C007C00,
}


def _subgroup_size(op: Operation) -> int:
    return int(op.choice("subgroup2", "subgroup4", "subgroup8").removeprefix("subgroup") or 16)


def permute(op: Operation) -> Reader:
    """CLPER."""
    if undocumented := op.choice("accumulate", "shift"):
        raise UnsupportedError(f"the simulator has no model of CLPER.{undocumented}")
    value, lane = reader(op.sources[0]), reader(op.sources[1], Type("u", 8))
    within, inactive = _subgroup_size(op) - 1, _INACTIVE.get(op.choice(*_INACTIVE), 0)
    kept = -1 if "xor" in op.words else ~within

    def run(lanes: Lanes) -> Array:
        chosen: Array = lanes.by_place(value(lanes), inactive)[lanes.places & kept ^ lane(lanes) & within]
        return chosen

    return run


def ballot(op: Operation) -> Reader:
    """WMASK."""
    value, size = reader(op.sources[0]), _subgroup_size(op)
    weights = 1 << np.arange(size)

    def run(lanes: Lanes) -> Array:
        masks = lanes.by_place(value(lanes) != 0).reshape(-1, size) @ weights
        chosen: Array = masks[lanes.places // size].astype(np.uint32)
        return chosen

    return run
