"""An invariant output must come out the same in every shader that computes it in the same way."""

from __future__ import annotations

from tepui.ir.nodes import If, Instr, Shader
from tepui.ir.ops.memory import STORE_LOCAL


def make_exact(shader: Shader, outputs: list[Instr]) -> None:
    """Marks what the outputs are computed from. Any branch or private array may have a hand in that."""
    pending = outputs.copy()
    for block in shader.layout():
        pending.extend([instr for instr in block.instrs if instr.op is STORE_LOCAL])
        construct = block.construct
        if isinstance(construct, If):
            pending.append(construct.condition)
    seen = [False] * shader.next_id
    while pending:
        value = pending.pop().resolved()
        if not seen[value.id] and not value.is_floating():
            seen[value.id] = value.exact = True
            pending.extend(value.args)
