"""Turns 1-bit booleans into integers of all zeros or all ones, for targets that keep them in registers.

A comparison keeps its op and only changes size, so every later pass still knows it by its trait.
"""

from __future__ import annotations

from typing import Final, final

from tepui.ir.nodes import Block, If, Instr, Shader
from tepui.ir.ops import alu
from tepui.ir.ops.op import ALU
from tepui.opt.manager import Context, Pass
from tepui.opt.profile import OPERAND_SIZED


@final
class _BooleanLowerer:
    def __init__(self, shader: Shader, bits: int) -> None:
        self.shader = shader
        self.follows_operands = bits == OPERAND_SIZED
        self.bits = bits or 32
        self.is_boolean = [False] * shader.next_id

    def lower_block(self, block: Block) -> None:
        for phi in block.phis:
            if phi.bits == 1:
                phi.bits, self.is_boolean[phi.id] = self.bits, True
        instrs, block.instrs = block.instrs, []
        for instr in instrs:
            self._lower(instr, block)
            block.instrs.append(instr)
        branch = block.construct
        if isinstance(branch, If) and branch.condition.is_floating():
            branch.condition = self._sized(branch.condition, self.bits, block)

    def lower_edges(self, block: Block) -> None:
        for phi in block.phis:
            if self.is_boolean[phi.id]:
                phi.args = [
                    self._sized(arg, phi.bits, block.preds[edge]) for edge, arg in enumerate(phi.args)
                ]

    def _lower(self, instr: Instr, block: Block) -> None:
        op, args = instr.op, instr.args
        data_bits = 32
        if op.traits & ALU:
            data_bits = args[op.sized_by].bits if op.sized_by >= 0 else instr.bits
        bits = min(data_bits, 32) if self.follows_operands and data_bits > 1 else self.bits
        for position, arg in enumerate(args):
            if arg.bits == 1 or self.is_boolean[arg.id]:
                args[position] = self._sized(arg, bits, block)
        if instr.bits == 1:
            instr.bits, self.is_boolean[instr.id] = bits, True

    def _sized(self, value: Instr, bits: int, block: Block) -> Instr:
        if value.is_floating():
            value = self.shader.const(bits, -1 if value.imm else 0)
        elif value.bits != bits:
            line, value = value.line, self.shader.new(alu.B2B, bits, 1, [value], 0, block)
            value.line = line
            block.instrs.append(value)
        return value


def lower_booleans(context: Context, bits: int) -> bool:
    if bits == 1:
        return False
    lowerer = _BooleanLowerer(context.shader, bits)
    for block in context.blocks():
        lowerer.lower_block(block)
    for block in context.blocks():
        lowerer.lower_edges(block)
    context.shader.registers = [lowerer.bits if size == 1 else size for size in context.shader.registers]
    return True


LOWER_BOOLEANS: Final = Pass(
    "lower_booleans", lambda context: lower_booleans(context, context.profile.boolean_bits)
)
BOOLEANS_TO_8: Final = Pass("booleans_to_8", lambda context: lower_booleans(context, 8))
BOOLEANS_TO_16: Final = Pass("booleans_to_16", lambda context: lower_booleans(context, 16))
BOOLEANS_TO_32: Final = Pass("booleans_to_32", lambda context: lower_booleans(context, 32))
