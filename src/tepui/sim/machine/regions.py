"""What a driver lays out in memory for one launch, on GPUs whose code computes whole addresses."""

from __future__ import annotations

from collections import defaultdict
from typing import Final

import numpy as np

from tepui.sim.arrays import Array, Bytes
from tepui.sim.resources import Buffer, Resources, Slot

# Regions start just below a multiple of 4 GiB, so that an address addition that drops its carry goes wrong.
_FIRST_REGION: Final = (1 << 46) - 64
_REGION_SPACING: Final = 1 << 34
_LOW_SPACING: Final = 1 << 26  # for code that counts on its driver to keep everything below 4 GiB


class Regions:
    """Gives arrays addresses, and keeps their names for the report of an access that is out of range."""

    def __init__(self, resources: Resources, low: bool = False) -> None:
        self._first, self._spacing = (_LOW_SPACING, _LOW_SPACING) if low else (_FIRST_REGION, _REGION_SPACING)
        self.space = resources.address_space()
        self._resources = resources
        self._addresses: dict[int, int] = {}  # by the identity of the array
        self._unbound: dict[Slot, Buffer] = defaultdict(lambda: Buffer(0))
        self._regions: dict[int, tuple[str, Array]] = {
            at: ("a buffer", buffer.data) for at, buffer in resources.addressed.items()
        }

    def map(self, array: Array, what: str) -> int:
        if id(array) not in self._addresses:
            address = self.space.map(array, self._first + self._spacing * len(self._addresses))
            self._addresses[id(array)] = address
            self._regions[address] = (what, array)
        return self._addresses[id(array)]

    def buffer(self, slot: Slot) -> tuple[int, int]:
        """Its address and size. A slot with nothing bound gets an empty one, as it may never be reached."""
        if slot not in self._resources.buffers:
            return self.map(self._unbound[slot].data, f"{slot}, where no buffer is bound"), 0
        data = self._resources.buffers[slot].data
        return self.map(data, str(slot)), len(data)

    def constant_data(self, data: bytes) -> int:
        return self.map(np.frombuffer(data, np.uint8), "constant data")

    def describe(self, address: int) -> str:
        """Where an address that is out of range seems to point."""
        base = min(self._regions, key=lambda at: abs(at - address), default=None)
        if base is None or abs(address - base) >= self._spacing // 2:
            return f"address {address:#x}"
        what, array = self._regions[base]
        return f"offset {address - base} of {what} ({array.nbytes} bytes)"


def put(table: Bytes, offset: int, size: int, value: int) -> None:
    """Writes a field of `size` bytes. A negative value wraps."""
    table[offset : offset + size] = list((value % (1 << 8 * size)).to_bytes(size, "little"))
