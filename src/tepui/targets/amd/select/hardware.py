"""The ops with which `stages/` talks to the hardware: arguments, rings and messages."""

from __future__ import annotations

from typing import Final

from tepui.backend import mir
from tepui.backend.mir import SCALAR, UNDEF, VECTOR, Value, constant
from tepui.ir.nodes import Instr
from tepui.ir.ops import alu, memory
from tepui.ir.ops.op import SPACE_SSBO
from tepui.targets.amd import machine, ops
from tepui.targets.amd.abi import ADDRESS32_HI
from tepui.targets.amd.isa.inst import Inst
from tepui.targets.amd.isa.table import opcode
from tepui.targets.amd.patches import is_kept
from tepui.targets.amd.rings import ATTRIBUTE_SLOT, RING_BYTES, Ring
from tepui.targets.amd.select.arguments import ring_table, scalar_load
from tepui.targets.amd.select.context import Selector
from tepui.targets.amd.select.emitter import tie
from tepui.targets.amd.select.integers import binary

_STRIDE_SHIFT: Final = 16  # in a descriptor's second word


def select_argument(s: Selector, instr: Instr) -> None:
    value = s.argument(
        s.launch.named_arguments[instr.imm], SCALAR if instr.op is ops.SCALAR_ARGUMENT else VECTOR
    )
    s.v.alias(instr, value)


def select_message(s: Selector, instr: Instr) -> None:
    payload = s.v.scalar(instr.args[0])
    if s.message_payload is not payload or s.message_block is not s.e.block:
        s.e.set_m0(payload)
        s.message_payload, s.message_block = payload, s.e.block
    made = s.e.emit(Inst(opcode("s_sendmsg"), imm=instr.imm), [], [])
    made.flags, made.reads, made.writes = mir.KEEP, machine.M0_STATE, machine.EXPORT_STATE | SPACE_SSBO


def ring_of(s: Selector, instr: Instr) -> Ring | None:
    """The one that a buffer access is to, if any."""
    rings = s.launch.rings
    return rings.get(instr.get(memory.BINDING)) if rings and instr.op.space == SPACE_SSBO else None


def ring_descriptor(s: Selector, ring: Ring) -> Value:
    key = f"ring {ring.slot}"
    known = s.known.named.recall(key)
    if known is not None:
        return known
    descriptor = s.known.named.remember(key, s.e.new(SCALAR, 4))
    if not ring.stride:
        scalar_load(s, [descriptor], ring_table(s), UNDEF, RING_BYTES * ring.slot)
        return descriptor
    words = [s.e.new(SCALAR) for _ in range(4)]
    scalar_load(s, words, ring_table(s), UNDEF, RING_BYTES * ring.slot)
    with_stride = binary(s, alu.IOR, words[1], constant(ring.stride << _STRIDE_SHIFT))
    lanes = words[2] if ring.slot == ATTRIBUTE_SLOT else s.e.copy(SCALAR, constant(s.chip.wave))
    joined = mir.MachineInstr(mir.MACHINE, [descriptor], [words[0], with_stride, lanes, words[3]], s.e.line)
    tie(joined, mir.Group(True, 0, 1, 4, SCALAR), mir.Group(False, 0, 4, 4, SCALAR))
    s.e.block.instrs.append(joined)
    return descriptor


def jump_to_second_half(s: Selector) -> None:
    """It finds its arguments where the wave was launched with them."""
    address = s.e.join(s.argument("next_half"), constant(ADDRESS32_HI))
    jump = s.e.pinned(Inst(opcode("s_setpc_b64")), [], [address])
    for bank, names in ((SCALAR, s.launch.sgprs), (VECTOR, s.launch.vgprs)):
        for register, name in enumerate(names):
            if is_kept(name, bank == VECTOR):
                jump.add_group(mir.Group(False, len(jump.operands), 1, 1, bank)).fixed = register
                jump.operands.append(s.argument(name, bank))
