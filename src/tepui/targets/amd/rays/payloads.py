"""What goes from stage to stage and back in VGPRs: the launch id, and the first words of a payload."""

from __future__ import annotations

from typing import final

from tepui.ir import interface as io
from tepui.ir.nodes import Instr
from tepui.ir.ops import alu
from tepui.targets.amd.rays.convention import CARRIED_WORDS, WORDS
from tepui.targets.amd.rays.words import halves, joined
from tepui.targets.amd.stages.hardware import Hardware


def carried_words(interface: io.Interface) -> int:
    """Of its largest payload."""
    kinds = (io.PAYLOAD, io.INCOMING_PAYLOAD)
    sizes = [data.bytes // 4 for data in interface.ray_data if data.kind in kinds]
    return min(max(sizes, default=0), CARRIED_WORDS)


@final
class Carried:
    """The words start as the function's arguments if they are `incoming`, and otherwise undefined.

    `ids` are the registers of the launch id, which all of a function's payloads share.
    """

    def __init__(self, hw: Hardware, ids: list[int], words: int, incoming: bool) -> None:
        self.hw = hw
        self.ids = ids
        self.registers = [hw.register(hw.vector(name) if incoming else None) for name in WORDS[:words]]

    def words(self) -> list[Instr]:
        """One for each of the convention's registers."""
        hw, spare = self.hw, CARRIED_WORDS - len(self.registers)
        return [hw.read(register) for register in self.ids + self.registers] + [hw.shader.undef(32)] * spare

    def write(self, words: list[Instr]) -> None:
        for number, register in enumerate(self.ids + self.registers):
            self.hw.write(register, words[number])

    def load(self, at: int, bits: int) -> Instr:
        hw, b = self.hw, self.hw.b
        word = hw.read(self.registers[at // 4])
        if bits == 64:
            return joined(b, [word, hw.read(self.registers[at // 4 + 1])])
        return word if bits == 32 else b.convert(alu.U2U, bits, b.alu_with(alu.USHR, word, at % 4 * 8))

    def store(self, at: int, value: Instr) -> None:
        hw, b, register = self.hw, self.hw.b, self.registers[at // 4]
        if value.bits == 64:
            value, high = halves(b, value)
            hw.write(self.registers[at // 4 + 1], high)
        elif value.bits < 32:
            shift = at % 4 * 8
            others = b.alu_with(alu.IAND, hw.read(register), 0xFFFFFFFF ^ ((1 << value.bits) - 1 << shift))
            value = b.alu(alu.IOR, b.alu_with(alu.ISHL, b.convert(alu.U2U, 32, value), shift), others)
        hw.write(register, value)
