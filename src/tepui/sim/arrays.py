"""Names for the NumPy arrays that the simulators pass around, and bit casts between them."""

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
