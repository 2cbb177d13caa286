"""Choosing each tuple's FAU word: a uniform pair, a special value, or one of the clause's constants.

A tuple reads one 64-bit word, so its two constants must be stored together. The selector supplies the low
word's four low bits, so low words that differ only there share a place.
"""

from __future__ import annotations

from typing import Final, final

from tepui.errors import InternalError
from tepui.targets.mali.bifrost.isa.clause import Tuple
from tepui.targets.mali.bifrost.isa.quadwords import RELATIVE, embedded_constants
from tepui.targets.mali.bifrost.isa.table import FMA, STAGE, placement
from tepui.targets.mali.instruction import (
    CONSTANT,
    KIND_MASK,
    SPECIAL,
    SPECIALS,
    TARGET,
    UNIFORM,
    VALUE_SHIFT,
    Instruction,
)

UNIFORM_SELECTOR: Final = 0x80
UNIFORM_WORDS: Final = 256
CONSTANT_SELECTORS: Final = [0x40, 0x50, 0x60, 0x70, 0x20, 0x30]
SPECIAL_SELECTORS: Final = [
    *"zero lane_id warp_id core_id framebuffer_size atest_datum sample reserved".split(),
    *[f"blend_descriptor_{target}" for target in range(8)],
]
ATEST_SELECTOR: Final = 5  # ATEST reads this word without naming it
TUPLES_AND_CONSTANTS: Final = 13

_FREE: Final = -1
BRANCH_OFFSET: Final = -2  # stands for a word that is known once every clause has its address


@final
class FauUse:
    """What some instructions read through FAU: one selected word, or up to two constants."""

    def __init__(self) -> None:
        self.selector = _FREE
        self.first = _FREE
        self.second = _FREE
        self.overflows = False
        self.place = _FREE  # in a pool

    def include(self, instruction: Instruction, on_fma: bool) -> None:
        for index, source in enumerate(instruction.sources):
            kind, value = source & KIND_MASK, source >> VALUE_SHIFT
            if kind == CONSTANT:
                if not (value == 0 and on_fma and _reads_zero(instruction, index)):
                    self._add(value)
            elif kind == TARGET:
                self._add(BRANCH_OFFSET)
            elif kind == UNIFORM:
                if value >= UNIFORM_WORDS:
                    raise InternalError(f"there is no uniform word {value}")
                self._select(UNIFORM_SELECTOR | value >> 1)
            elif kind == SPECIAL:
                self._select(SPECIAL_SELECTORS.index(SPECIALS[value >> 1]))
        if instruction.name == "ATEST":
            self._select(ATEST_SELECTOR)

    def _select(self, selector: int) -> None:
        self.overflows = self.overflows or (self.selector != _FREE and self.selector != selector)
        self.selector = selector

    def _add(self, value: int) -> None:
        if self.first == _FREE or self.first == value:
            self.first = value
        elif self.second == _FREE or self.second == value:
            self.second = value
        else:
            self.overflows = True

    def is_legal(self) -> bool:
        return not self.overflows and (self.first == _FREE or self.selector == _FREE)

    def constants(self) -> int:
        return int(self.first != _FREE) + int(self.second != _FREE)

    def constants_with(self, other: FauUse) -> int:
        """How many the two have between them, or more than two if they cannot share a tuple."""
        if self.selector != _FREE:
            return 0 if other.first == _FREE and other.selector in (_FREE, self.selector) else 3
        if other.selector != _FREE:
            return 0 if self.first == _FREE else 3
        return self.constants() + self._lacks(other.first) + self._lacks(other.second)

    def _lacks(self, value: int) -> int:
        return int(value != _FREE and value != self.first and value != self.second)


def _use_of(pair: Tuple) -> FauUse:
    use = FauUse()
    if pair.fma is not None:
        use.include(pair.fma, True)
    if pair.add is not None:
        use.include(pair.add, False)
    if use.first == 0 and use.second == _FREE and use.selector <= 0:  # selector 0 reads zeros
        use.first, use.selector = _FREE, 0
    if not use.is_legal():
        raise InternalError("a tuple reads more than one FAU word")
    return use


def _reads_zero(instruction: Instruction, index: int) -> bool:
    placed = placement(FMA, instruction)
    return placed is not None and placed.accepts(index, STAGE)


def _same_but_for_selector(stored: int, value: int) -> bool:
    return stored >= 0 and value >= 0 and stored >> 4 == value >> 4


@final
class ConstantPool:
    """The constants of one clause."""

    def __init__(self, tuples: list[Tuple]) -> None:
        self.needs = [_use_of(pair) for pair in tuples]
        self.low: list[int] = []
        self.high: list[int] = []
        for needs in self.needs:
            if needs.second != _FREE:
                self._place_pair(needs)
        for needs in self.needs:
            if needs.first != _FREE and needs.second == _FREE:
                self._place_single(needs)

    def fits(self) -> bool:
        return len(self.low) + len(self.needs) <= TUPLES_AND_CONSTANTS

    def _append(self, needs: FauUse, low: int, high: int) -> None:
        needs.place = len(self.low)
        self.low.append(low)
        self.high.append(high)

    def _place_pair(self, needs: FauUse) -> None:
        """Leaves the low word in `needs.first`."""
        if needs.second != BRANCH_OFFSET and (needs.first == BRANCH_OFFSET or needs.first > needs.second):
            needs.first, needs.second = needs.second, needs.first
        for place in range(len(self.low)):
            if self.high[place] == needs.second and _same_but_for_selector(self.low[place], needs.first):
                needs.place = place
                return
        self._append(needs, needs.first, needs.second)

    def _place_single(self, needs: FauUse) -> None:
        value = needs.first
        for place in range(len(self.low)):
            if self.high[place] == value or _same_but_for_selector(self.low[place], value):
                needs.place = place
                return
        if not self.low or (self.low[-1] != _FREE and self.high[-1] != _FREE):
            self._append(needs, _FREE, _FREE)
        needs.place = len(self.low) - 1
        if value != BRANCH_OFFSET and self.low[-1] == _FREE:
            self.low[-1] = value
        else:
            self.high[-1] = value

    def lay_out(self, selectors: list[int]) -> list[int]:
        """The stored words, low first for each constant. Appends each tuple's selector to `selectors`."""
        order = self._order()
        for needs in self.needs:
            if needs.place == _FREE:
                selectors.append(max(needs.selector, 0))
            else:
                low = needs.first if _same_but_for_selector(self.low[needs.place], needs.first) else 0
                selectors.append(CONSTANT_SELECTORS[order.index(needs.place)] | low & 15)
        words: list[int] = []
        for place in order:
            high = 0 if place == _FREE else self.high[place]
            words.append(0 if place == _FREE else max(self.low[place], 0) & ~15)
            words.append(0 if high == _FREE else high)
        if order and order[-1] == _FREE:
            words[-1] = max(words[-3], 0)  # a filler with its partner's top bits modifies nothing
        return words

    def _order(self) -> list[int]:
        """An order in which the pairs spell no modifier, except the branch offset's."""
        order = list(range(len(self.low)))
        tuples = len(self.needs)
        embedded = embedded_constants(tuples)
        if order and self.high[0] == BRANCH_OFFSET and tuples in (5, 8):  # no room for the modifier there
            order.insert(0, order.pop() if len(order) > 1 else _FREE)
        if len(order) > embedded and (len(order) - embedded) % 2:
            order.append(_FREE)
        for index in range(embedded, len(order), 2):
            if order[index + 1] != _FREE and self._must_swap(order[index], order[index + 1]):
                order[index], order[index + 1] = order[index + 1], order[index]
        return order

    def _must_swap(self, first: int, second: int) -> bool:
        if self.high[first] == BRANCH_OFFSET or self.high[second] == BRANCH_OFFSET:
            return self.high[second] == BRANCH_OFFSET
        return 0 < (max(self.high[first], 0) >> 28) - (max(self.high[second], 0) >> 28) & 15 < 8


def set_branch_offset(words: list[int], index: int, tuples: int, offset: int) -> int:
    """Store `offset` in `words[index]` and mark it as relative. Returns the embedded constant's modifier."""
    words[index] = offset & 0xFFFFFFF
    if index // 2 < embedded_constants(tuples):
        return RELATIVE
    words[index] |= ((words[index + 2] >> 28) + RELATIVE & 15) << 28
    return 0
