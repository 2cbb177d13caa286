"""Names for the NumPy arrays that the simulators pass around, and small operations on them."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array: TypeAlias = NDArray[Any]
Bytes: TypeAlias = NDArray[np.uint8]
Words: TypeAlias = NDArray[np.uint32]  # 32-bit patterns, whatever their type
Floats: TypeAlias = NDArray[np.float32]
Mask: TypeAlias = NDArray[np.bool_]


def float_bits(values: ArrayLike) -> Words:
    """The bit patterns of `values` as 32-bit floats."""
    return np.asarray(values, np.float32).view(np.uint32)


def as_floats(words: Array) -> Floats:
    return words.view(np.float32)


def in_turns(places: Array) -> list[Array]:
    """Positions in `places`, in groups within which no place repeats; earlier positions come first."""
    order = np.argsort(places, kind="stable")
    turn = np.arange(len(places)) - np.searchsorted(places[order], places[order])
    return np.split(order[np.argsort(turn, kind="stable")], np.cumsum(np.bincount(turn))[:-1])
