"""Where each IR value is, as selection goes.

Nearly every IR value is selected where it stands. A user that folds an operand into itself just
reads the operand's own inputs, and dead-code removal takes away what is left unused.
"""

from __future__ import annotations

from typing import final

from tepui.analysis.divergence import Divergence
from tepui.backend import mir
from tepui.backend.mir import UNDEF, VECTOR, MachineInstr, Value
from tepui.backend.select.cursor import ScopedCache
from tepui.ir.nodes import Instr, Shader
from tepui.ir.ops import core
from tepui.targets.amd.select.emitter import ZERO, Emitter


@final
class Values:
    def __init__(self, shader: Shader, emitter: Emitter, divergence: Divergence) -> None:
        self.e = emitter
        self.divergent = divergence.values
        # By IR id. A narrow value has garbage above it; `holders` and `offsets` say where it can
        # be read without being shifted down. A boolean's offset is 1 if its value is inverted.
        self.values = [UNDEF] * shader.next_id
        self.holders = [UNDEF] * shader.next_id
        self.offsets = [0] * shader.next_id
        self.producers: list[MachineInstr | None] = [None] * shader.next_id
        self.dwords: dict[int, list[Value]] = {}  # of vectors and 64-bit values
        self._last_defined = UNDEF
        self._in_sgprs: ScopedCache[int, Value] = ScopedCache(emitter.scope)  # uniform values made in VGPRs

    def alias(self, instr: Instr, value: Value) -> None:
        """As `define`, where no user may change the instruction that makes the value."""
        self.values[instr.id] = self.holders[instr.id] = value

    def define(self, instr: Instr, value: Value) -> None:
        """If the last instruction made it, that becomes its producer, which a user may fold into."""
        self.alias(instr, value)
        instrs = self.e.block.instrs
        # A later alias of the value has no say in how it is made.
        if (
            value is not self._last_defined
            and instrs
            and instrs[-1].results
            and instrs[-1].results[0] is value
        ):
            self.producers[instr.id] = instrs[-1]
            self._last_defined = value

    def value(self, instr: Instr) -> Value:
        if instr.op is core.CONST:
            return mir.constant(instr.imm)
        value = self.values[instr.id]
        return ZERO if value is UNDEF else value

    def uniform(self, instr: Instr) -> bool:
        return not self.divergent[instr.id]

    def in_vgpr(self, instr: Instr) -> bool:
        return self.values[instr.id].bank == VECTOR

    def scalar(self, instr: Instr) -> Value:
        """The value of the first active lane, as a constant or in an SGPR."""
        value = self.value(instr)
        if value.bank != VECTOR:
            return value
        if not self.uniform(instr):
            return self.e.read_first(value)
        return self._in_sgprs.recall(instr.id) or self._in_sgprs.remember(instr.id, self.e.read_first(value))

    def folds(self, user: Instr, inner: Instr) -> bool:
        """Whether doing `inner` as part of `user` saves an instruction."""
        return inner.uses == 1 and inner.block is user.block
