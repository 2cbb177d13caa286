"""Value numbering: finds an earlier instruction that does the same to the same operands.

The table is our own because a dict would need an int object made, hashed and freed for each key.
"""

from __future__ import annotations

from typing import Final, final

from tepui.ir.nodes import Instr

_HASH_MASK: Final = (1 << 29) - 1  # mypyc multiplies larger numbers slowly
_FIRST_SLOTS: Final = 64


@final
class ValueTable:
    def __init__(self, expected: int = 0) -> None:
        self._slots: list[Instr | None] = [None] * max(_FIRST_SLOTS, 2 << expected.bit_length())
        self._count = 0
        self._found_at = 0

    def find_or_add(self, instr: Instr) -> Instr | None:
        """The twin of `instr`. If it has none, it is added."""
        slots, mask = self._slots, len(self._slots) - 1
        instr.hash = _hash_of(instr)
        at = instr.hash & mask
        while (held := slots[at]) is not None:
            if held.hash == instr.hash and _same_operation(held, instr):
                self._found_at = at
                return held
            at = (at + 1) & mask
        slots[at] = instr
        self._count += 1
        if 2 * self._count > mask:
            self._grow()
        return None

    def replace_found(self, instr: Instr) -> None:
        """The twin that was just found is of no use here, so `instr` takes its place."""
        self._slots[self._found_at] = instr

    def _grow(self) -> None:
        slots: list[Instr | None] = [None] * (4 * len(self._slots))
        mask = len(slots) - 1
        for held in self._slots:
            if held is not None:
                at = held.hash & mask
                while slots[at] is not None:
                    at = (at + 1) & mask
                slots[at] = held
        self._slots = slots


def _hash_of(instr: Instr) -> int:
    key = _mixed(instr.op.id << 7 ^ instr.bits + instr.comps, instr.imm ^ instr.imm >> 28)
    for arg in instr.args:
        key = _mixed(key, arg.id)
    return _mixed(key, 0)


def _mixed(key: int, number: int) -> int:
    product = key * 0x2545F491
    return (product ^ product >> 29 ^ number) & _HASH_MASK


def _same_operation(a: Instr, b: Instr) -> bool:
    if a.op is not b.op or a.bits != b.bits or a.comps != b.comps or a.imm != b.imm:
        return False
    if len(a.args) != len(b.args):
        return False
    for position, arg in enumerate(a.args):
        if arg is not b.args[position]:
            return False
    return True
