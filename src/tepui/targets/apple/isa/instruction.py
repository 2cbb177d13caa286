"""An instruction with its registers assigned: what the encoder takes and the decoder gives.

Registers and uniforms are numbered in 16-bit units, so r3 is `register(6, 32)` and r3h is `register(7, 16)`.
An `Operand` is one integer, so that building and comparing operands allocates nothing:

    bits 0-2 kind | 3-4 log2(bits / 16) | 5-8 count - 1 | 9 NEG | 10 ABS | 11 SIGNED | 12 CACHE | 13 DISCARD
    14- the number or value
"""

from __future__ import annotations

from typing import Final, NewType, final

Operand = NewType("Operand", int)

ABSENT: Final = 0
REGISTER: Final = 1
UNIFORM: Final = 2
IMMEDIATE: Final = 3  # never negative. For a float source it is an 8-bit float: see `small_float`
COEFFICIENT: Final = 4
TEXTURE_STATE: Final = 5
SAMPLER_STATE: Final = 6
KIND_MASK: Final = 7

_SIZE_SHIFT: Final = 3
_COUNT_SHIFT: Final = 5
TYPE_MASK: Final = (1 << _COUNT_SHIFT) - 1  # the kind and the size

NEG: Final = 1 << 9
ABS: Final = 1 << 10
SIGNED: Final = 1 << 11  # `.sx`: sign-extended where it is widened
CACHE: Final = 1 << 12  # `$`: keep it in the register cache
DISCARD: Final = 1 << 13  # `^`: the last read
FLAG_MASK: Final = NEG | ABS | SIGNED | CACHE | DISCARD
VALUE_SHIFT: Final = 14
BELOW_VALUE: Final = (1 << VALUE_SHIFT) - 1

NONE: Final = Operand(ABSENT)
ZERO: Final = Operand(IMMEDIATE)

REGISTER_UNITS: Final = 256
UNIFORM_UNITS: Final = 512


def operand(kind: int, value: int, bits: int = 16, count: int = 1) -> Operand:
    return Operand(kind | bits >> 5 << _SIZE_SHIFT | count - 1 << _COUNT_SHIFT | value << VALUE_SHIFT)


def register(unit: int, bits: int = 32, count: int = 1) -> Operand:
    """`count` neighbours of `bits` each."""
    return operand(REGISTER, unit, bits, count)


def uniform(unit: int, bits: int = 32, count: int = 1) -> Operand:
    return operand(UNIFORM, unit, bits, count)


def immediate(value: int) -> Operand:
    return Operand(IMMEDIATE | value << VALUE_SHIFT)


def flagged(plain: Operand, flags: int) -> Operand:
    return Operand(plain | flags)


def kind_of(item: Operand) -> int:
    return item & KIND_MASK


def value_of(item: Operand) -> int:
    return item >> VALUE_SHIFT


def bits_of(item: Operand) -> int:
    return 16 << (item >> _SIZE_SHIFT & 3)


def count_of(item: Operand) -> int:
    return (item >> _COUNT_SHIFT & 15) + 1


def units_of(item: Operand) -> int:
    """How many 16-bit units it covers."""
    return count_of(item) << (item >> _SIZE_SHIFT & 3)


def small_float(code: int) -> float:
    """What a float immediate means: a sign, three bits of exponent and four of fraction."""
    exponent, fraction = code >> 4 & 7, code & 15
    magnitude = ((16 + fraction) << exponent) / 128 if exponent else fraction / 64
    return -magnitude if code & 0x80 else magnitude


@final
class Instruction:
    """`name` is a row of `table.OPERATIONS`, which also names its sources and modifiers.

    A modifier that is left out is zero. Those that take names have them in `names.py`.
    """

    def __init__(
        self, name: str, dest: Operand, sources: list[Operand], modifiers: dict[str, int] | None = None
    ) -> None:
        self.name = name
        self.dest = dest
        self.sources = sources
        self.modifiers: dict[str, int] = {} if modifiers is None else modifiers
        self.long = False  # takes the long form even if the short one would do
        self.address = 0  # the decoder fills in these two
        self.size = 0

    def get(self, modifier: str) -> int:
        return self.modifiers.get(modifier, 0)
