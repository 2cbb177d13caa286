"""Replaces each phi with a register, stored on every edge and loaded where they meet. `to_ssa` undoes it.

Every load of a block comes before any store, so phis that swap their values need no care.
"""

from __future__ import annotations

from typing import Final

from tepui.ir.ops.core import LOAD_REGISTER, STORE_REGISTER
from tepui.opt.manager import LAYOUT, Context, Pass


def from_ssa(context: Context) -> bool:
    shader = context.shader
    first = len(shader.registers)
    for block in context.blocks():
        scalars = [phi for phi in block.phis if phi.comps == 1]
        for phi in scalars:
            register = len(shader.registers)
            shader.registers.append(phi.bits)
            for edge, pred in enumerate(block.preds):
                pred.instrs.append(shader.new(STORE_REGISTER, 0, 0, [phi.args[edge]], register, pred))
            phi.op, phi.args, phi.imm = LOAD_REGISTER, [], register
        block.phis = [phi for phi in block.phis if phi.comps > 1]
        block.instrs = scalars + block.instrs
    return len(shader.registers) > first


FROM_SSA: Final = Pass("from_ssa", from_ssa, LAYOUT)
