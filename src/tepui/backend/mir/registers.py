"""How a target describes its registers: files, and the classes of value that live in them.

A *file* is a row of *units*, the smallest pieces that are allocated. Every register number, size and
alignment in the back end counts units. Classes of one file overlap, which is how halves alias whole
registers. Adreno's main file, for example:

    lanes = RegisterFile(VECTOR, "r", units=384, unit_bits=16)
    FULL = lanes.add_class("r", 32)                 unit   0    1    2    3   ...  191  192 ... 383
    HALF = lanes.add_class("h", 16, reach=192)      FULL |  r0.x   |  r0.y   | ...  ...  |  ...  ... |
                                                    HALF |h0.x|h0.y|h0.z|h0.w| ...  ...  |
"""

from __future__ import annotations

from typing import Final, final

from tepui.errors import InternalError

# Kinds of edge. Where lanes part, a lane takes one arm of a branch and the wave takes both in turn. So a
# lane's own registers are live along one graph, and those that the wave shares along another.
LOGICAL: Final = 0  # what a lane follows
LINEAR: Final = 1  # what the wave follows
EDGES: Final = [LOGICAL, LINEAR]  # not a tuple, which mypyc would build for each loop over it

# Banks. An allocated value's bank is the position of its file in the target's list.
VECTOR: Final = 0  # the first file has each lane's registers, whose number sets the occupancy
SCALAR: Final = 1  # the second, if there is one, is by custom the one that the wave shares
CONSTANT: Final = -1  # the value's `number` is its bits
PHYSICAL: Final = -2  # the value's `number` names a register or other operand that is not allocated
UNDEFINED: Final = -3

MOST_UNITS: Final = 512  # in a file
MOST_ALIGNMENT: Final = 32


@final
class RegisterClass:
    """The values of one width in one file. `RegisterFile.add_class` makes them."""

    def __init__(self, name: str, bank: int, bits: int, unit_bits: int) -> None:
        self.name = name  # in the text form
        self.bank = bank
        self.bits = bits
        self.unit_bits = unit_bits
        self.size = -(-bits // unit_bits)
        self.move_size = min(self.size, units_in_word(unit_bits))  # wider values move a word at a time
        self.align = 1
        self.reach = MOST_UNITS  # its values lie below this unit
        self.edges = LOGICAL


@final
class RegisterFile:
    """`unit_bits` is 32, 16, or 1 for predicates. A COPY joins files whose units are alike, or
    takes one 32-bit unit to a file of halves.
    """

    def __init__(self, bank: int, name: str, units: int, unit_bits: int = 32, edges: int = LOGICAL) -> None:
        if units > MOST_UNITS or unit_bits not in (1, 16, 32) or (bank == VECTOR and edges != LOGICAL):
            raise InternalError(f"the back end cannot allocate register file {name}")
        self.bank = bank
        self.name = name
        self.units = units
        self.unit_bits = unit_bits
        self.word = units_in_word(unit_bits)
        self.edges = edges  # the kind that its values are live along
        self.subdivision = 1  # its units in one of the target's usual file, if it stands in for that
        self.classes: list[RegisterClass] = []

    def add_class(self, name: str, bits: int, align: int = 0, reach: int = MOST_UNITS) -> RegisterClass:
        """Values are aligned to their size, a power of two, unless `align` asks for less."""
        added = RegisterClass(name, self.bank, bits, self.unit_bits)
        added.align, added.reach, added.edges = align or added.size, reach, self.edges
        if added.size.bit_count() != 1 or added.align % added.move_size or reach % self.word:
            raise InternalError(f"the back end cannot allocate register class {name}")
        self.classes.append(added)
        return added

    def class_for(self, bits: int) -> RegisterClass:
        """The narrowest class that holds so many bits, or else the widest."""
        best = self.classes[0]
        for other in self.classes:
            if bits <= other.bits < best.bits or best.bits < min(bits, other.bits):
                best = other
        return best

    def short_reaches(self) -> list[int]:
        """The reaches of the classes that cannot use the whole file, shortest first."""
        return sorted({each.reach for each in self.classes if each.reach < self.units})


def units_in_word(unit_bits: int) -> int:
    """How many units the widest move carries."""
    return 2 if unit_bits == 16 else 1
