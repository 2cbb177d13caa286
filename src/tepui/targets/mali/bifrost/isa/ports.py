"""A tuple's 35-bit register block: its own reads, the previous tuple's writes, and its FAU selector.

Ports 0 and 1 read, port 2 reads or writes the FMA result, and port 3 writes. A five-bit mode says what
ports 2 and 3 do, but only four bits are stored: the fifth is whether the two name the same register.
"""

from __future__ import annotations

from typing import Final, final

from tepui.errors import TepuiError
from tepui.targets.mali.instruction import NO_REGISTER

# By mode: whether port 2 reads, the halves written of the FMA's result, and those of the ADD's.
_MODES: Final = (
    "--- r10 r20 r30 r01 r02 r03 -11 -12 -13 -21 -22 -23 -31 -32 -33 "
    "-00 -30 -10 -20 r00 -03 -01 -02 -12 --- -21 -00 --- --- --- ---"
).split()
_FIRST_IDLE: Final = 16
_IDLE: Final = 27


def _modes_by_use() -> list[int]:
    modes = [-1] * 32
    for mode in range(24):
        text = _MODES[mode]
        if text != "---":
            modes[(16 if text[0] == "r" else 0) | int(text[1]) << 2 | int(text[2])] = mode
    return modes


_MODE_OF_USE: Final = _modes_by_use()


@final
class RegisterBlock:
    def __init__(self, reads: list[int], selector: int) -> None:
        self.reads = reads  # by port, NO_REGISTER where idle; port 0's is below port 1's
        self.selector = selector
        self.fma_register = NO_REGISTER
        self.fma_halves = 0
        self.add_register = NO_REGISTER
        self.add_halves = 0

    def pack(self, first: bool) -> int:
        """The block's bits, or -1 if the ports cannot do all this. The first has the last tuple's write."""
        read = self.reads[2]
        mode = _MODE_OF_USE[(16 if read >= 0 else 0) | self.fma_halves << 2 | self.add_halves]
        port_3 = self.add_register if self.add_halves else self.fma_register
        port_2 = self.fma_register if self.add_halves and self.fma_halves else read
        if mode < 0 or (first and port_2 >= 0 and read < 0):
            return -1
        if mode >= 16:
            port_2 = port_3 = max(port_2, port_3, 0)
        elif port_2 == port_3 and not first:
            if mode not in (8, 10):  # the two units may write different halves of one register
                return -1
            mode += 16
        if mode == _FIRST_IDLE and not first:
            mode = _IDLE
        control = mode & 7 | mode >> 4 << 3 if first else mode & 15
        return self.selector | port_3 << 8 | port_2 << 14 | self._pack_reads(control) << 20

    def _pack_reads(self, control: int) -> int:
        low, high = self.reads[0], self.reads[1]
        if high < 0:
            return (control << 2 | 2) << 5 if low < 0 else low | control << 7
        if low > 31:  # port 0 has five bits; stored in falling order, the two are complements
            low, high = 63 - low, 63 - high
        return low | high << 5 | control << 11


def unpack_block(bits: int, first: bool) -> RegisterBlock:
    port_3, port_2 = bits >> 8 & 63, bits >> 14 & 63
    low, high, control = bits >> 20 & 31, bits >> 25 & 63, bits >> 31
    if control == 0:
        control = high >> 2
        low, high = NO_REGISTER if high & 2 else low | (high & 1) << 5, NO_REGISTER
    elif low > high:
        low, high = 63 - low, 63 - high
    mode = _MODES[control & 7 | control >> 3 << 4 if first else control + (16 if port_2 == port_3 else 0)]
    if mode == "---":
        raise TepuiError("the register ports have a reserved mode")
    block = RegisterBlock([low, high, port_2 if mode[0] == "r" else NO_REGISTER], bits & 0xFF)
    block.fma_halves, block.add_halves = int(mode[1]), int(mode[2])
    if block.add_halves:
        block.add_register = port_3
    if block.fma_halves:
        block.fma_register = port_2 if block.add_halves else port_3
    return block
