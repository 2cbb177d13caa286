"""How a clause's header, tuples and constants are spread over tagged 128-bit quadwords.

A quadword is an 8-bit tag and four parts of 60, 15, 30 and 15 bits. After the first, which has the header
and tuple 0, the tuples come in two groups that are laid out alike: 1-4 and 4-7.
"""

from __future__ import annotations

from typing import Final, final

from tepui.errors import TepuiError

_STOP: Final = 0x40
_BITS_15: Final = (1 << 15) - 1
_BITS_28: Final = (1 << 28) - 1
_BITS_30: Final = (1 << 30) - 1
_BITS_32: Final = (1 << 32) - 1

# The modifier that adds the clause's address to a constant's high word.
RELATIVE: Final = 4

# By number of tuples: the position code in the tag of each quadword of constants.
_POSITIONS: Final = [[], [0], [1], [3], [2, 5], [4, 8], [7, 11, 14], [6, 10, 13], [9, 12]]
_TUPLE_QUADWORDS: Final = [0, 1, 2, 3, 3, 4, 5, 5, 6]


def embedded_constants(tuples: int) -> int:
    """How many constants fit in the bits that this many tuples leave over."""
    return 1 if tuples in (3, 5, 6, 8) else 0


def size_in_bytes(tuples: int, constants: int) -> int:
    return 16 * (_TUPLE_QUADWORDS[tuples] + (max(constants - embedded_constants(tuples), 0) + 1) // 2)


@final
class PackedClause:
    """A clause as fields of bits. A 78-bit tuple is kept as 60 `low` and 18 `high` bits."""

    def __init__(self) -> None:
        self.header = 0
        self.low: list[int] = []
        self.high: list[int] = []
        self.constants: list[int] = []  # two 32-bit words each; the low word's four low bits are not stored
        self.embedded_modifier = 0

    def add_tuple(self, registers: int, fma: int, add: int) -> None:
        self.low.append(registers | fma << 35 | (add & 3) << 58)
        self.high.append(add >> 2)

    def registers(self, index: int) -> int:
        return self.low[index] & ((1 << 35) - 1)

    def fma(self, index: int) -> int:
        return self.low[index] >> 35 & ((1 << 23) - 1)

    def add(self, index: int) -> int:
        return self.low[index] >> 58 | self.high[index] << 2

    def modifier(self, constant: int) -> int:
        """A constant's modifier. A pair of constants spells it as the difference of their top four bits."""
        paired = constant - embedded_constants(len(self.low))
        if paired < 0:
            return self.embedded_modifier
        first = constant - paired % 2
        difference = (self.constants[2 * first + 1] >> 28) - (self.constants[2 * first + 3] >> 28) & 15
        return 0 if difference >= 8 or (difference == RELATIVE and constant != first) else difference

    def _constant(self, index: int) -> int:
        if 2 * index >= len(self.constants):
            return 0
        return self.constants[2 * index] >> 4 | self.constants[2 * index + 1] << 28

    def write(self, words: list[int]) -> None:
        """Append the clause to `words`, 32 bits each."""
        count = len(self.low)
        first = embedded_constants(count)
        pairs = (max(len(self.constants) // 2 - first, 0) + 1) // 2
        stop = 0 if pairs else _STOP
        tag = (stop | 0x08 if count == 1 else 0x28) | self.high[0] >> 15
        _emit(words, tag, self.low[0], self.high[0], self.header, self.header >> 30)
        if count == 2:
            _emit(words, stop | 0x03, self.low[1], self.high[1], 0, self.high[1] >> 15 << 12)
        if count > 2:
            self._write_group(words, 0, stop)
        if count > 5:
            self._write_group(words, 1, stop)
        for pair in range(pairs):
            second = self._constant(first + 2 * pair + 1)
            tag = (0x70 if pair == pairs - 1 else 0x30) | _POSITIONS[count][pair]
            _emit(words, tag, self._constant(first + 2 * pair), second, second >> 15, second >> 45)

    def _write_group(self, words: list[int], group: int, stop: int) -> None:
        low, high = self.low, self.high
        a = 1 + 3 * group
        b, c, d = a + 1, a + 2, a + 3
        left = len(low) - a
        constant = self._constant(0)
        _emit(words, 0x20 | group << 6 | high[a] >> 15, low[a], high[a], low[b], low[b] >> 30)
        rest, top = low[b] >> 45 | high[b] << 15, high[b] >> 15
        if left == 2:
            _emit(words, stop | 0x04 | group << 1, constant, self.embedded_modifier, rest, top << 12)
        elif left == 4:
            _emit(words, 0x80 | group << 6 | high[c] >> 15 << 3 | top, low[c], high[c], rest, constant)
            tag = stop | 0x10 | group << 3 | high[d] >> 15
            _emit(words, tag, low[d], high[d], constant >> 15, constant >> 45)
        else:
            tag = stop | 0x05 | group << 1 if left == 3 else 0x01
            _emit(words, tag, low[c], high[c], rest, top << 12 | high[c] >> 15 << 9)


def _emit(words: list[int], tag: int, first: int, second: int, third: int, fourth: int) -> None:
    """Append a quadword. The last three parts are cut to their widths."""
    words.append(tag | (first & 0xFFFFFF) << 8)
    words.append(first >> 24 & _BITS_32)
    words.append(first >> 56 | (second & _BITS_15) << 4 | (third & 0x1FFF) << 19)
    words.append((third & _BITS_30) >> 13 | (fourth & _BITS_15) << 17)


@final
class _Quadword:
    def __init__(self, code: bytes, address: int) -> None:
        if address + 16 > len(code):
            raise TepuiError("the code ends inside a clause", place=f"{address:#x}")
        bits = int.from_bytes(code[address : address + 16], "little")
        self.tag = bits & 0xFF
        self.first = bits >> 8 & ((1 << 60) - 1)
        self.second = bits >> 68 & _BITS_15
        self.third = bits >> 83 & _BITS_30
        self.fourth = bits >> 113


@final
class _Reader:
    def __init__(self, code: bytes, address: int) -> None:
        self.code = code
        self.address = address
        self.clause = PackedClause()
        self.tag = 0

    def next(self) -> _Quadword:
        quadword = _Quadword(self.code, self.address)
        self.address += 16
        self.tag = quadword.tag
        return quadword

    def expect(self, mask: int, tag: int) -> None:
        if self.tag & mask != tag:
            raise TepuiError(
                f"a quadword cannot have tag {self.tag:#04x} here", place=f"{self.address - 16:#x}"
            )

    def take_tuple(self, low: int, middle: int, top: int) -> None:
        self.clause.low.append(low)
        self.clause.high.append(middle | (top & 7) << 15)

    def take_constant(self, bits: int) -> None:
        self.clause.constants += [(bits & _BITS_28) << 4, bits >> 28]

    def read_tuples(self) -> None:
        start = self.next()
        self.clause.header = start.third | start.fourth << 30
        self.take_tuple(start.first, start.second, start.tag)
        if start.tag & 0xB8 == 0x08:
            return
        self.expect(0xF8, 0x28)
        following = self.next()
        if following.tag & ~_STOP == 0x03:
            self.take_tuple(following.first, following.second, following.fourth >> 12)
        elif self.read_group(0, following):
            self.read_group(1, self.next())

    def read_group(self, group: int, start: _Quadword) -> bool:
        """Whether another group follows."""
        self.expect(0xF8, 0x20 | group << 6)
        self.take_tuple(start.first, start.second, start.tag)
        middle = self.next()
        tag = middle.tag
        low = start.third | start.fourth << 30 | (middle.third & _BITS_15) << 45
        self.take_tuple(low, middle.third >> 15, tag if tag & 0x80 else middle.fourth >> 12)
        if tag & 0x80:
            self.expect(0xC0, 0x80 | group << 6)
            self.take_tuple(middle.first, middle.second, tag >> 3)
            end = self.next()
            self.expect(0xB8, 0x10 | group << 3)
            self.take_tuple(end.first, end.second, end.tag)
            self.take_constant(middle.fourth | end.third << 15 | end.fourth << 45)
        elif tag & ~_STOP == 0x04 | group << 1:
            self.take_constant(middle.first)
            self.clause.embedded_modifier = middle.second
        else:
            self.take_tuple(middle.first, middle.second, middle.fourth >> 9)
            if tag == 0x01 and group == 0:
                return True
            self.expect(0xBF, 0x05 | group << 1)
        return False

    def read_constants(self) -> None:
        for position in _POSITIONS[len(self.clause.low)]:
            if self.tag & _STOP:
                return
            pair = self.next()
            self.expect(0xBF, 0x30 | position)
            self.take_constant(pair.first)
            self.take_constant(pair.second | pair.third << 15 | pair.fourth << 45)
        self.expect(_STOP, _STOP)


def read_clause(code: bytes, address: int) -> PackedClause:
    reader = _Reader(code, address)
    reader.read_tuples()
    reader.read_constants()
    return reader.clause
