"""What a machine IR instruction carries on Mali."""

from __future__ import annotations

from typing import Final, final

from tepui.backend.mir import VECTOR, MachineInstr, RegisterFile
from tepui.targets.mali.instruction import KIND_MASK, MODIFIER_MASK, REGISTER, REGISTER_COUNT, Source

REGISTER_FILES: Final = [RegisterFile(VECTOR, "r", REGISTER_COUNT)]
WORD: Final = REGISTER_FILES[VECTOR].add_class("r", 32)

# A state bit for scheduling, beside the memories in `code`: which lanes are alive.
LIVE_LANES: Final = 16
# Thread storage has many, so that accesses at different constant offsets can pass each other.
FIRST_LOCAL_BIT: Final = 5
LOCAL_BITS: Final = 24
ANY_LOCAL: Final = (1 << LOCAL_BITS) - 1 << FIRST_LOCAL_BIT

NO_IMMEDIATES: Final[list[int]] = []
TYPE_LETTERS: Final = {"float": "f", "int": "s", "uint": "u"}

# Operations that become several instructions once registers are known.
JUMP: Final = "JUMP"
EXIT_IF: Final = "EXIT_IF"  # to the end of the shader, if the source is nonzero
ADDRESS: Final = "ADDRESS"  # Bifrost: low word, high word, offset
DESCRIPTOR: Final = "DESCRIPTOR"  # Bifrost: loads from a set's address plus an immediate
CUBEFACE: Final = "CUBEFACE"  # Bifrost: gives the major axis and the face
SEGMENT: Final = "SEGMENT"  # Bifrost: the address of an offset in shared memory
ATOMIC: Final = "ATOMIC"  # Bifrost: low word, high word and, unless the modifier implies it, the operand


@final
class Operation:
    """Sources are as in `instruction`, but a register source names a value rather than a register.

    The instruction's operands are its `staged` values and then those of its register sources. A source
    in `pairs`, a bit set, takes two.
    """

    def __init__(self, name: str, modifiers: str, sources: list[Source], immediates: list[int]) -> None:
        self.name = name
        self.modifiers = modifiers
        self.sources = sources
        self.immediates = immediates
        self.staged = 0
        self.pairs = 0
        self.is_message = False
        self.crosses_lanes = False
        self.needs_helpers = False

    def __repr__(self) -> str:
        return f"{self.name}.{self.modifiers}" if self.modifiers else self.name


def operation_of(instr: MachineInstr) -> Operation:
    operation = instr.payload
    assert isinstance(operation, Operation)
    return operation


def in_register(source: Source) -> bool:
    return source & KIND_MASK == REGISTER


def bare(source: Source) -> Source:
    """The 32-bit word that a source reads."""
    return Source(source & ~MODIFIER_MASK)


def vector_size(count: int) -> str:
    """The modifier, with the dot before it."""
    return f".v{count}" if count > 1 else ""
