"""Floats as the masked integers that constants hold."""

from __future__ import annotations

import math
from struct import Struct
from typing import Final

_FLOAT: Final = {16: Struct("<e"), 32: Struct("<f"), 64: Struct("<d")}
_WORD: Final = {16: Struct("<H"), 32: Struct("<I"), 64: Struct("<Q")}


def fraction_bits(bits: int) -> int:
    return 23 if bits == 32 else 10 if bits == 16 else 52


def sign_bit(bits: int) -> int:
    return 1 << (bits - 1)


def infinity(bits: int) -> int:
    return sign_bit(bits) - (1 << fraction_bits(bits))


def is_nan(word: int, bits: int) -> bool:
    return word & (sign_bit(bits) - 1) > infinity(bits)


def flushed(word: int, bits: int) -> int:
    """`word`, or a zero of its sign if it is denormal."""
    return word if word & infinity(bits) else word & sign_bit(bits)


def decode(word: int, bits: int) -> float:
    if bits == 32 and 0 < (exponent := word >> 23 & 255) < 255:  # the usual case, without making bytes
        size = (word & 0x7FFFFF | 0x800000) * math.pow(2.0, exponent - 150)
        return -size if word >> 31 else size
    number: float = _FLOAT[bits].unpack(_WORD[bits].pack(word))[0]
    return number


def fused(a: float, b: float, c: float) -> float:
    """a x b + c as a double, rounded once. No float is wide enough for the sum, so integers hold it."""
    if not math.isfinite(a) or not math.isfinite(b) or a == 0 or b == 0:
        return a * b + c
    if not math.isfinite(c):
        return c
    a_top, a_bottom = a.as_integer_ratio()
    b_top, b_bottom = b.as_integer_ratio()
    c_top, c_bottom = c.as_integer_ratio()
    top = a_top * b_top * c_bottom + c_top * a_bottom * b_bottom
    try:
        return top / (a_bottom * b_bottom * c_bottom)
    except OverflowError:
        return math.inf if top > 0 else -math.inf


def encode(number: float, bits: int) -> int:
    """The nearest float of this size, ties going to even. Every NaN becomes the quiet positive one."""
    if math.isnan(number):
        return infinity(bits) | 1 << (fraction_bits(bits) - 1)
    try:
        word: int = _WORD[bits].unpack(_FLOAT[bits].pack(number))[0]
    except OverflowError:
        return infinity(bits) | (sign_bit(bits) if number < 0 else 0)
    return word


def exact_half(single: int) -> int:
    """The 16-bit float that equals a 32-bit one, or -1 if none does but a denormal."""
    half = encode(decode(single, 32), 16)
    return half if encode(decode(half, 16), 32) == single and flushed(half, 16) == half else -1
