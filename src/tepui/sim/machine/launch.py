"""Cuts a launch into batches of waves, and says which invocation each lane of a batch is.

A lane's number in its batch is its wave x the wave size + its place in the wave. Each workgroup is padded
to whole waves. Vertices and pixels have no workgroups, so there each wave counts as one.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Final

import numpy as np

from tepui.errors import UsageError
from tepui.sim.arrays import Array, Mask

_BATCH_LANES: Final = 1 << 14  # enough to hide Python's overhead, few enough to stay in the cache
_BATCH_BYTES: Final = 64 << 20


@dataclass(eq=False)
class Layout:
    """The lanes of one batch."""

    wave_size: int
    group_size: int  # in invocations
    groups: Array  # each workgroup's flat number in the launch, rising
    total: int  # the invocations of the whole launch
    jobs: int = 0  # the shader's own invocations in a workgroup, where other threads serve beside them
    is_sequel: bool = False  # it is of a second program, whose waves take what the batch before has made

    def __post_init__(self) -> None:
        self.waves_per_group = -(-self.group_size // self.wave_size)
        self.lanes_per_group = self.waves_per_group * self.wave_size
        self.waves = len(self.groups) * self.waves_per_group
        self.lanes = self.waves * self.wave_size

    @cached_property
    def local_index(self) -> Array:
        """For each lane, its place in its workgroup."""
        return np.tile(np.arange(self.lanes_per_group), len(self.groups))

    @cached_property
    def workgroup(self) -> Array:
        """For each lane, its workgroup's flat number in the launch."""
        return self.groups.repeat(self.lanes_per_group)

    @cached_property
    def invocation(self) -> Array:
        """For each lane: workgroup x group size + local index, a vertex's row, or 4 x quad + pixel.

        It is -1 for a lane that only pads a wave.
        """
        return np.where(self.used, self.workgroup * self.group_size + self.local_index, -1)

    @cached_property
    def used(self) -> Mask:
        """The lanes that do not only pad a wave. The last wave of vertices or pixels may be short."""
        sizes = np.minimum(self.total - self.groups * self.group_size, self.group_size)
        used: Mask = np.arange(self.lanes_per_group) < sizes[:, None]
        return used.reshape(-1)


def coordinates(flat: Array, sizes: Sequence[int] | Array) -> list[Array]:
    """The x, y and z of flat numbers in a grid, where x counts fastest."""
    return [flat % sizes[0], flat // sizes[0] % sizes[1], flat // (sizes[0] * sizes[1])]


def point_name(flat: int, sizes: Sequence[int]) -> str:
    """A plain number, where the grid has one dimension."""
    x, y, z = (int(each) for each in coordinates(np.array(flat), sizes))
    return str(x) if sizes[1] == sizes[2] == 1 else f"({x}, {y})" if sizes[2] == 1 else f"({x}, {y}, {z})"


def index_in_quads(place: Array, width: int) -> Array:
    """The local index of the lane at each place in a workgroup, where each four lanes form a square."""
    row, column = np.divmod(place >> 2, width // 2)
    index: Array = (2 * row + (place >> 1 & 1)) * width + 2 * column + (place & 1)
    return index


def workgroup_batches(
    grid: Sequence[int],
    sample: Sequence[int] | None,
    group_size: int,
    wave_size: int,
    group_bytes: int,
    most_lanes: int = _BATCH_LANES,
    most_bytes: int = _BATCH_BYTES,
) -> Iterator[Layout]:
    """All of a dispatch's workgroups, or those numbered in `sample`. Each needs `group_bytes` of its own."""
    count = math.prod(grid)
    chosen = range(count) if sample is None else sorted(set(sample))
    if chosen and not 0 <= chosen[0] <= chosen[-1] < count:
        raise UsageError(f"the sample names a workgroup that a dispatch of {count:,} does not have")
    step = max(1, min(most_lanes // (group_size + -group_size % wave_size), most_bytes // (group_bytes + 1)))
    for first in range(0, len(chosen), step):
        yield Layout(wave_size, group_size, np.array(chosen[first : first + step]), count * group_size)


def one_batch(count: int, wave_size: int) -> Layout:
    """`count` vertices or pixels, all at once."""
    return Layout(wave_size, wave_size, np.arange(max(-(-count // wave_size), 1)), count)


def wave_batches(count: int, wave_size: int, wave_bytes: int) -> Iterator[tuple[slice, Layout]]:
    """`count` vertices or pixels in batches, each with the waves of the launch that it holds."""
    waves = -(-count // wave_size)
    step = max(1, min(_BATCH_LANES // wave_size, _BATCH_BYTES // (wave_bytes + 1)))
    for first in range(0, waves, step):
        end = min(first + step, waves)
        yield slice(first, end), Layout(wave_size, wave_size, np.arange(first, end), count)
