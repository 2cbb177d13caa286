"""Bit operations that scalar and vector instructions share. They take arrays of any integer type."""

from __future__ import annotations

from typing import Final

import numpy as np

from tepui.sim.arrays import Array

_REVERSED_BYTES: Final = np.array([int(f"{n:08b}"[::-1], 2) for n in range(256)], np.uint8)


def size(a: Array) -> int:
    return 8 * a.dtype.itemsize


def unsigned(a: Array) -> Array:
    return a.view(f"u{a.dtype.itemsize}")


def count_for(a: Array, count: Array) -> Array:
    """A shift count for `a`: modulo its size, and of its type."""
    return (count & size(a) - 1).astype(a.dtype)


def sign_extended(a: Array, bits: int) -> Array:
    result: Array = (a & (1 << bits) - 1 ^ 1 << bits - 1) - (1 << bits - 1)
    return result


def low_bits(like: Array, count: Array) -> Array:
    """`count` ones, of the type of `like`. Past its size, all ones."""
    result: Array = (like.dtype.type(1) << count.astype(like.dtype)) - like.dtype.type(1)
    return result


def field(a: Array, offset: Array, width: Array) -> Array:
    """A bit field, sign-extended if `a` is signed."""
    value = a >> count_for(a, offset)
    if a.dtype.kind == "u":
        result: Array = value & low_bits(a, width)
        return result
    spare = (size(a) - np.minimum(width, size(a))).astype(a.dtype)
    return np.where(width == 0, 0, value << spare >> spare)


def ones(a: Array) -> Array:
    counts: Array = np.bitwise_count(unsigned(a)).astype(np.uint32)
    return counts


def reverse(a: Array) -> Array:
    return _REVERSED_BYTES[np.ascontiguousarray(a).view(np.uint8)].view(a.dtype).byteswap()


def trailing_zeros(a: Array) -> Array:
    """All ones for zero, as below."""
    return np.where(a == 0, np.uint32(0xFFFFFFFF), ones(~a & a - 1))


def leading_zeros(a: Array) -> Array:
    return trailing_zeros(reverse(a))


def leading_signs(a: Array) -> Array:
    return leading_zeros(a ^ a >> size(a) - 1)


def high_product(a: Array, b: Array) -> Array:
    wide = np.int64 if a.dtype.kind == "i" else np.uint64
    result: Array = (a.astype(wide) * b.astype(wide) >> 32).astype(a.dtype)
    return result
