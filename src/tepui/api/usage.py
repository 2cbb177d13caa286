"""What a compiled shader does with its resources, and so what the caller must give and gets back."""

from __future__ import annotations

from tepui.ir import interface as ir
from tepui.ir.nodes import Shader
from tepui.ir.ops.memory import BASE, BINDING, LOAD_PUSH, LOAD_UBO
from tepui.ir.ops.op import WRITES_MEMORY
from tepui.ir.ops.textures import SAMPLER
from tepui.ir.texture_operands import uses_sampler
from tepui.opt.shrink import used_components

PUSH = -1  # stands for the push constants among binding indices


def used_offsets(shader: Shader) -> dict[int, set[int]]:
    """The bindings that the code uses, by index, with the offsets of the uniforms it is known to read."""
    used: dict[int, set[int]] = {}
    blocks = shader.layout()
    components = used_components(blocks, shader.next_id)
    for instr in (instr for block in blocks for instr in block.instrs):
        if instr.op is LOAD_PUSH or BINDING in instr.op.fields:
            offsets = used.setdefault(PUSH if instr.op is LOAD_PUSH else instr.get(BINDING), set())
            if instr.op in (LOAD_PUSH, LOAD_UBO):
                index = instr.args[-1]
                start = instr.get(BASE) + (index.imm if index.is_const() else 0)  # or in the indexed array
                read = components[instr.id] if instr.comps > 1 else 1  # a merged load has gaps
                offsets.update(start + n * instr.bits // 8 for n in range(instr.comps) if read >> n & 1)
    return used


def written_bindings(shader: Shader) -> set[ir.Binding]:
    return {
        shader.interface.bindings[instr.get(BINDING)]
        for block in shader.layout()
        for instr in block.instrs
        if instr.has(WRITES_MEMORY) and BINDING in instr.op.fields
    }


def sampled_with(shader: Shader) -> dict[ir.Binding, set[ir.Binding]]:
    """For each sampler that stands alone, the textures that the code samples with it."""
    found: dict[ir.Binding, set[ir.Binding]] = {}
    bindings = shader.interface.bindings
    for instr in (instr for block in shader.layout() for instr in block.instrs):
        if uses_sampler(instr.op) and (sampler := bindings[instr.get(SAMPLER)]).kind == ir.SAMPLER:
            found.setdefault(sampler, set()).add(bindings[instr.get(BINDING)])
    return found
