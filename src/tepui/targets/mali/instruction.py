"""A Mali instruction with its registers assigned: what both encoders take and both decoders give.

A `Source` is one integer, so that building and comparing sources allocates nothing. It has a type of its own
so that mypy tells it from a register's number or a constant's bits:

    bits 0-2 kind | 3 NEG | 4 ABS | 5 NOT | 6 LAST_USE | 7-12 swizzle | 13- value
"""

from __future__ import annotations

from typing import Final, NewType, final

Source = NewType("Source", int)

REGISTER: Final = 0
UNIFORM: Final = 1  # the value is the index of a 32-bit word of uniform memory
CONSTANT: Final = 2  # the value is the constant's 32 bits, wherever the encoding keeps them
SPECIAL: Final = 3  # the value is 2 * (index in SPECIALS) + word
BYPASS: Final = 4  # Bifrost: T, T0 or T1
TARGET: Final = 5  # Bifrost: the value is the index of a clause
KIND_MASK: Final = 7

NEG: Final = 1 << 3
ABS: Final = 1 << 4
NOT: Final = 1 << 5
LAST_USE: Final = 1 << 6
SWIZZLE_SHIFT: Final = 7
SWIZZLE_MASK: Final = 63 << SWIZZLE_SHIFT
MODIFIER_MASK: Final = NEG | ABS | NOT | SWIZZLE_MASK
VALUE_SHIFT: Final = 13
FLAGS_BY_NAME: Final = {"abs": ABS, "neg": NEG, "not": NOT}

# Lanes are named lowest first. No swizzle leaves a source as it is, and where an operand is narrower
# than a register takes the lowest lanes.
SWIZZLES: Final = (
    "",
    *"h0 h1 h00 h10 h01 h11 b0 b1 b2 b3".split(),
    *"b00 b10 b20 b30 b01 b11 b21 b31 b02 b12 b22 b32 b03 b13 b23 b33".split(),
    *"b0123 b3210 b0101 b2323 b0000 b1111 b2222 b3333 b2301 b1032 b0011 b2233 w0 and lowbits".split(),
)
SPECIALS: Final = (
    *"lane_id warp_id core_id framebuffer_size atest_datum sample".split(),
    *"thread_local_pointer workgroup_local_pointer resource_table_pointer program_counter".split(),
    *[f"blend_descriptor_{target}" for target in range(8)],
    "zero",
)

ACCESS_BITS: Final = (8, 16, 24, 32, 48, 64, 96, 128)  # of a load or a store

REGISTER_COUNT: Final = 64
NO_REGISTER: Final = -1
BARRIER_SLOT: Final = 7  # of the scoreboard
LOW_HALF: Final = 1
HIGH_HALF: Final = 2
BOTH_HALVES: Final = 3
HALVES_SUFFIXES: Final = ("", ".h0", ".h1", "")

T: Final = Source(BYPASS)  # this tuple's FMA result
T0: Final = Source(BYPASS | 1 << VALUE_SHIFT)  # the previous tuple's FMA result
T1: Final = Source(BYPASS | 2 << VALUE_SHIFT)  # the previous tuple's ADD result
ZERO: Final = Source(CONSTANT)
MINUS_ZERO: Final = Source(ZERO | NEG)
TRUE: Final = Source(CONSTANT | 0xFFFFFFFF << VALUE_SHIFT)
NO_SOURCE: Final = Source(-1)

_COMPONENTS: Final = {"v2": 2, "v3": 3, "v4": 4}


def register(number: int) -> Source:
    return Source(number << VALUE_SHIFT)


def uniform(word: int) -> Source:
    return Source(UNIFORM | word << VALUE_SHIFT)


def constant(bits: int) -> Source:
    return Source(CONSTANT | bits << VALUE_SHIFT)


def special(name: str, word: int = 0) -> Source:
    return Source(SPECIAL | (2 * SPECIALS.index(name) + word) << VALUE_SHIFT)


THREAD_MEMORY: Final = special("thread_local_pointer")


def high_word(source: Source) -> Source:
    """The other half of a 64-bit uniform or special value."""
    return Source(source + (1 << VALUE_SHIFT))


def target(clause: int) -> Source:
    return Source(TARGET | clause << VALUE_SHIFT)


def modified(source: Source, modifiers: int) -> Source:
    return Source(source | modifiers)


def negated(source: Source) -> Source:
    return Source(source ^ NEG)


def swizzled(source: Source, lanes: int) -> Source:
    """With this swizzle in place of its own."""
    return Source(source & ~SWIZZLE_MASK | lanes)


def swizzle(name: str) -> int:
    """The bits for `modified` or `swizzled`."""
    return SWIZZLES.index(name) << SWIZZLE_SHIFT


def swizzle_name(source: int) -> str:
    return SWIZZLES[(source & SWIZZLE_MASK) >> SWIZZLE_SHIFT]


def modifier_suffix(source: Source) -> str:
    """A source's modifiers as assembly, such as `.abs.neg.h1`."""
    words = [word for word, flag in FLAGS_BY_NAME.items() if source & flag]
    if source & SWIZZLE_MASK:
        words.append(swizzle_name(source))
    return "".join(["." + word for word in words])


@final
class Instruction:
    """One operation.

    `name` is the mnemonic with its type (`FCMP.f32`). `modifiers` holds those that belong to no source,
    joined by dots in any order, defaults left out (`gt.m1`). A message moves its data through consecutive
    staging registers: it reads from `staging` on and writes from `dest` on.
    """

    def __init__(
        self, name: str, modifiers: str, dest: int, sources: list[Source], immediates: list[int] | None = None
    ) -> None:
        self.name = name
        self.modifiers = modifiers
        self.dest = dest
        self.sources = sources
        self.immediates: list[int] = [] if immediates is None else immediates
        self.halves = BOTH_HALVES  # of `dest`
        self.staging = NO_REGISTER
        # Valhall keeps these in the instruction. On Bifrost the clause and the operation imply them.
        self.reads = 0  # staging registers read
        self.writes = 0  # staging registers written
        self.slot = 0
        self.flow = 0

    def components(self) -> int:
        """How many a message moves."""
        return max([_COMPONENTS.get(word, 1) for word in self.modifiers.split(".")])

    def has_halves(self) -> bool:
        """Whether a message's components have 16 bits each."""
        return any([word in ("f16", "s16", "u16") for word in f"{self.name}.{self.modifiers}".split(".")])
