"""Bifrost programs as plain data: clauses of tuples of instructions."""

from __future__ import annotations

from typing import Final, final

from tepui.targets.mali.instruction import KIND_MASK, TARGET, VALUE_SHIFT, ZERO, Instruction

MAX_TUPLES: Final = 8

# What follows a clause. Of the header's eight values, the even ones above END reconverge.
END: Final = 0
RECONVERGE: Final = 2
CONTINUE: Final = 3


def slot_address(clause_address: int, slot: int) -> int:
    """Instructions have no addresses of their own, so listings and traces number them from their clause's."""
    return clause_address + slot


def is_branch(name: str) -> bool:
    """A branch's last source is where it goes."""
    return name == "JUMP" or name.startswith("BRANCH")


@final
class Tuple:
    """An FMA instruction and then an ADD instruction. None is a NOP."""

    def __init__(self, fma: Instruction | None, add: Instruction | None) -> None:
        self.fma = fma
        self.add = add
        # The encoder's choices. A decoded tuple keeps them, and so encodes to the same bits.
        self.ports: list[int] | None = None  # the registers read, in port order
        self.selector = 0  # of the FAU word; it counts only where the clause has its `constants`


@final
class Clause:
    """Up to eight tuples that run without a break, and the header that says what happens around them."""

    def __init__(self, tuples: list[Tuple]) -> None:
        self.tuples = tuples
        self.flow = CONTINUE
        self.slot = 0  # of its message on the scoreboard
        self.wait = 0  # mask of the slots awaited before the next clause
        self.staging_barrier = False  # the next clause waits until messages have read their registers
        self.terminate_discarded = False  # helper lanes end here: neither it nor a later clause needs them
        self.flush_to_zero = False
        self.address = 0  # in bytes; set by the encoder and by the decoder
        self.constants: list[int] | None = None  # as a decoded clause had them: two words each, low first

    def target(self) -> int:
        """The index of the clause that this one may branch to, or -1."""
        branch = self.tuples[-1].add
        if branch is not None and is_branch(branch.name) and branch.sources[-1] & KIND_MASK == TARGET:
            return branch.sources[-1] >> VALUE_SHIFT
        return -1

    def may_exit(self) -> bool:
        """Whether it has a branch to address zero, which ends the lanes that take it."""
        branch = self.tuples[-1].add
        return branch is not None and is_branch(branch.name) and branch.sources[-1] == ZERO

    def jumps(self) -> bool:
        """Whether it never falls into the next clause."""
        branch = self.tuples[-1].add
        return branch is not None and branch.name == "JUMP"
