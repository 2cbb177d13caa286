"""A flat 48-bit address space over NumPy arrays, for machine code and buffer device addresses."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Final

import numpy as np

from tepui import limits
from tepui.errors import LimitError, SimulationError
from tepui.sim.arrays import Array, Bytes, Mask

ADDRESS_MASK: Final = (1 << 48) - 1
# Regions lie so far apart that no 32-bit offset, signed or not, reaches from one into another.
_SPACING: Final = 1 << 34
_BYTE: Final = np.dtype(np.uint8)


def allocate(size: int) -> Bytes:
    """`size` zero bytes, refused past the limit on simulated memory."""
    if size > limits.SIMULATED_BYTES:
        raise LimitError(
            f"{size:,} bytes of simulated memory is past the limit of {limits.SIMULATED_BYTES:,}"
        )
    return np.zeros(size, np.uint8)


def gather(data: Bytes, offsets: Array, size: int) -> tuple[Bytes, Mask]:
    """The `size` bytes at each offset, one row each, and which rows lie in `data`. The others are zero."""
    inside = (offsets >= 0) & (offsets <= len(data) - size)
    if not inside.any():
        return np.zeros((len(offsets), size), np.uint8), inside
    rows: Bytes = windows(data, size)[np.where(inside, offsets, 0)]
    rows[~inside] = 0
    return rows, inside


def scatter(data: Bytes, offsets: Array, rows: Bytes) -> Mask:
    """Write each row of bytes at its offset; the last write wins. Returns which rows lie in `data`."""
    size = rows.shape[1]
    inside: Mask = (offsets >= 0) & (offsets <= len(data) - size)
    if inside.any():
        windows(data, size)[offsets[inside]] = rows[inside]
    return inside


def windows(data: Array, count: int, dtype: np.dtype[Any] = _BYTE) -> Array:
    """A view of an array of bytes with a row of `count` elements at every byte offset."""
    size = dtype.itemsize
    return np.ndarray((len(data) - count * size + 1, count), dtype, data, 0, (1, size))


class AddressSpace:
    """Regions alias the arrays that they were made from, so nothing is copied in or back."""

    def __init__(self) -> None:
        self._regions: dict[int, Bytes] = {}
        self._bases = np.zeros(0, np.int64)
        self._next = _SPACING

    def map(self, array: Array, at: int | None = None) -> int:
        """Give a contiguous array an address: `at`, or else a free one."""
        data = array.reshape(-1).view(np.uint8)
        if at is None:
            at, self._next = self._next, self._next + _SPACING
        base = at & ADDRESS_MASK
        for other, held in self._regions.items():
            if base < other + len(held) and other < base + len(data):
                raise SimulationError(f"memory at {base:#x} overlaps memory at {other:#x}")
        self._regions[base] = data
        self._bases = np.array(sorted(self._regions), np.int64)
        return at

    def fork(self) -> AddressSpace:
        """A space with the same regions, to which a simulator may add its own for one launch."""
        copy = AddressSpace()
        copy._regions, copy._bases, copy._next = dict(self._regions), self._bases, self._next
        return copy

    def split(self, addresses: Array) -> Iterator[tuple[int, Bytes, Array | slice, Array]]:
        """For each region addressed: its base, its bytes, which addresses fall to it, and their offsets."""
        if not len(addresses) or not self._regions:
            return
        flat = addresses.astype(np.int64) & ADDRESS_MASK
        slots = np.maximum(np.searchsorted(self._bases, flat, "right") - 1, 0)
        single = slots.min() == slots.max()
        for slot in slots[:1] if single else np.unique(slots):
            base = int(self._bases[slot])
            chosen: Array | slice = slice(None) if single else np.flatnonzero(slots == slot)
            yield base, self._regions[base], chosen, flat[chosen] - base

    def load(self, addresses: Array, size: int) -> tuple[Bytes, Mask]:
        """`size` bytes from each address, one row each, and which were mapped. The others read zero."""
        rows = np.zeros((len(addresses), size), np.uint8)
        mapped = np.zeros(len(addresses), np.bool_)
        for _, data, chosen, offsets in self.split(addresses):
            rows[chosen], mapped[chosen] = gather(data, offsets, size)
        return rows, mapped

    def store(self, addresses: Array, values: Array) -> Mask:
        """Write one row of `values` (of any dtype) at each address. Returns which were mapped."""
        mapped = np.zeros(len(addresses), np.bool_)
        if len(addresses):
            rows = np.ascontiguousarray(values).reshape(len(addresses), -1).view(np.uint8)
            for _, data, chosen, offsets in self.split(addresses):
                mapped[chosen] = scatter(data, offsets, rows[chosen])
        return mapped
