"""Makes SSA loop-closed: a value leaves a loop only through a phi in the block after it.

A value can be uniform inside a loop and divergent after it, since lanes leave on different trips.
The phi gives each of those two facts a value of its own.
"""

from __future__ import annotations

from tepui.analysis.divergence import contains
from tepui.ir.nodes import Block, If, Instr, Shader
from tepui.ir.ops.alu import HIGH_32, PACK_64, U2U
from tepui.ir.ops.core import PHI
from tepui.ir.ops.op import PURE


def close_loops(shader: Shader, blocks: list[Block]) -> bool:
    """`blocks` is the shader's layout, which stays as it is."""
    first_new = shader.next_id
    exit_phis: dict[int, Instr] = {}
    halves: dict[int, list[Instr]] = {}
    if not any(block.loop is not None for block in blocks):
        return False
    for block in blocks:
        _keep_wide_values_inside(shader, block, halves)
    for block in blocks:
        for phi in block.phis:
            for position, arg in enumerate(phi.args):
                if arg.block.loop is not None:
                    phi.args[position] = _closed(shader, arg, block.preds[position], exit_phis)
        for instr in block.instrs:
            for position, arg in enumerate(instr.args):
                if arg.block.loop is not None and arg.block is not block:
                    instr.args[position] = _closed(shader, arg, block, exit_phis)
        construct = block.construct
        if isinstance(construct, If):
            construct.condition = _closed(shader, construct.condition, block, exit_phis)
    return shader.next_id != first_new


def _keep_wide_values_inside(shader: Shader, block: Block, halves: dict[int, list[Instr]]) -> None:
    """Back ends have no phi for a vector or a pair, so only its parts may leave a loop."""
    instrs: list[Instr] = []
    for instr in block.instrs:
        for position, arg in enumerate(instr.args):
            loop = arg.block.loop
            if loop is None or arg.bits * arg.comps <= 32 or contains(loop, block):
                continue
            takes_a_half = instr.op is U2U or instr.op is HIGH_32
            if arg.op is PACK_64 or (arg.comps == 1 and not takes_a_half):
                instr.args[position] = shader.new(PACK_64, 64, 1, _halves(shader, arg, halves), 0, block)
                instrs.append(instr.args[position])
            elif len(instr.args) == 1 and instr.bits and instr.has(PURE):
                instr.block = arg.block
        (instrs if instr.block is block else instr.block.instrs).append(instr)
    block.instrs = instrs


def _halves(shader: Shader, pair: Instr, known: dict[int, list[Instr]]) -> list[Instr]:
    if pair.op is PACK_64:
        return list(pair.args)
    if pair.id not in known:
        known[pair.id] = [shader.new(op, 32, 1, [pair], 0, pair.block) for op in (U2U, HIGH_32)]
        pair.block.instrs.extend(known[pair.id])
    return list(known[pair.id])


def _closed(shader: Shader, value: Instr, used_in: Block, exit_phis: dict[int, Instr]) -> Instr:
    loop = value.block.loop
    while loop is not None and not contains(loop, used_in):
        phi = exit_phis.get(value.id)
        if phi is None:
            after = loop.after
            phi = exit_phis[value.id] = shader.new(
                PHI, value.bits, value.comps, [value] * len(after.preds), 0, after
            )
            phi.line = value.line
            after.phis.append(phi)
        value = phi
        loop = value.block.loop
    return value
