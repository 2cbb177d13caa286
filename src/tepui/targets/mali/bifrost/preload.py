"""Has Bifrost do a fragment shader's first reads for it.

A 2D texture read at an untouched varying is one message, VAR_TEX, and the hardware can send two such
messages or varying loads before the shader starts.
"""

from __future__ import annotations

from typing import Final

from tepui.backend.dead_code import remove_dead_code
from tepui.backend.mir import MachineInstr
from tepui.targets.mali.abi import Preload
from tepui.targets.mali.operation import Operation, operation_of
from tepui.targets.mali.select.emitter import Emitter

_PRELOADS: Final = 2
_PRELOAD_REGISTERS: Final = 4
_FUSED_VARYINGS: Final = 8
_FUSED_TEXTURES: Final = 4


def preload_messages(e: Emitter) -> None:
    """Dead code must be gone."""
    if _fuse_varyings_with_textures(e):
        remove_dead_code(e.program)
    entry, preloads = e.program.blocks[0], e.layout.launch.preloads
    candidates = [
        instr for instr in entry.instrs if _is_plain_varying(instr) or _name(instr).startswith("VAR_TEX")
    ]
    for instr in candidates[:_PRELOADS]:
        operation = operation_of(instr)
        preload = Preload(operation.immediates[0], len(instr.results))
        if operation.name.startswith("VAR_TEX"):
            preload.components, preload.half = 4, operation.name.endswith("f16")
            preload.texture, preload.zero_lod = operation.immediates[1], "zero_lod" in operation.modifiers
        e.preload(instr.results, _PRELOAD_REGISTERS * len(preloads))
        preloads.append(preload)
        entry.instrs.remove(instr)


def _name(instr: MachineInstr) -> str:
    return instr.payload.name if isinstance(instr.payload, Operation) else ""


def _is_plain_varying(instr: MachineInstr) -> bool:
    return _name(instr) == "LD_VAR_IMM" and operation_of(instr).modifiers.startswith("f32.center")


def _fuse_varyings_with_textures(e: Emitter) -> bool:
    varyings: dict[int, MachineInstr] = {}  # by the value of their first component
    fused = False
    for block in e.program.blocks:
        for instr in block.instrs:
            if _is_plain_varying(instr):
                varyings[instr.results[0].id] = instr
            elif (
                _name(instr).startswith("TEXS_2D")
                and len(instr.operands) == 2
                and instr.operands[0].id in varyings
            ):
                fused = _fuse(instr, varyings[instr.operands[0].id]) or fused
    return fused


def _fuse(read: MachineInstr, varying: MachineInstr) -> bool:
    operation, slot = operation_of(read), operation_of(varying).immediates[0]
    texture, sampler = operation.immediates
    if (
        read.operands != varying.results[:2]
        or texture != sampler
        or texture >= _FUSED_TEXTURES
        or slot >= _FUSED_VARYINGS
    ):
        return False
    operation.name = operation.name.replace("TEXS_2D", "VAR_TEX")
    operation.modifiers = "center.store." + operation.modifiers
    operation.sources, operation.immediates, read.operands = [], [slot, texture], []
    return True
