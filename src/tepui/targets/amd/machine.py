"""What AMD's selection and emission agree on, beyond the shared machine IR.

A MACHINE instruction's payload is an `Inst` with no registers yet. Its operands fill `src0` onward,
a group counting as one; those past the opcode's sources are tied inputs, or an image's addresses.
With no payload it emits nothing, and only renames its tied registers. A block may end in a
conditional branch to its first linear successor; other jumps are implied by the edges.
"""

from __future__ import annotations

from typing import Final

from tepui.backend.mir import LINEAR, SCALAR, VECTOR, MachineInstr, RegisterFile
from tepui.targets.amd.isa.inst import Inst


def _register_files() -> list[RegisterFile]:
    vgprs = RegisterFile(VECTOR, "v", 256)
    vgprs.add_class("v", 32)
    sgprs = RegisterFile(SCALAR, "s", 108, edges=LINEAR)  # the last two are VCC
    sgprs.add_class("s", 32)
    for count in (2, 4, 8, 16):  # masks, addresses, descriptors and wide loads
        sgprs.add_class(f"s{count}", 32 * count, align=min(count, 4))
    return [vgprs, sgprs]


def _halved_vgprs() -> RegisterFile:
    vgprs = RegisterFile(VECTOR, "v", 512, unit_bits=16)
    vgprs.subdivision = 2
    vgprs.add_class("v", 32)
    vgprs.add_class("h", 16)
    return vgprs


REGISTER_FILES: Final = _register_files()
HALVED_FILES: Final = [_halved_vgprs(), REGISTER_FILES[SCALAR]]  # once `half_registers/` has narrowed a value

# State that orders instructions. The low bits are the IR's SPACE_ bits.
SCC_STATE: Final = 1 << 10
M0_STATE: Final = 1 << 11
WHOLE_WAVE_STATE: Final = 1 << 12  # the registers below
EXPORT_STATE: Final = 1 << 13

# PHYSICAL operands that get registers above the allocated ones. Lanes that are switched off keep
# values in ordinary VGPRs, so code that writes every lane needs VGPRs of its own.
WHOLE_WAVE: Final = 600  # and those after it
SPARE_SGPRS: Final = 800  # a pair, never live from one IR instruction to the next
SGPR_LIMIT: Final = 104

# Flags of an `Inst` that emission and the wait pass take out again.
EXACT_ONLY: Final = 1 << 28  # the last operand masks out helper lanes
FENCE: Final = 1 << 29  # an s_waitcnt for the accesses to the spaces in `control`
SENT_SUFFICES: Final = 1 << 15  # in a fence's `control`: LDS accesses need only have left the wave
LEAVING_MASK: Final = 1 << 30  # the exec write after an arm that every lane jumps out of

# A value's `number` says what is known of its bits.
UNIFORM_BOOLEAN: Final = 1  # all zeros or all ones
LANE_MASK: Final = 2  # a bit a lane; those of inactive lanes may hold anything
ZERO_EXTENDED: Final = 3  # a narrow value with zeros above it


def repeated_source(inst: Inst, position: int) -> int:
    """The earlier source that this one of a double's instruction is the same as, or -1.

    Until registers are given out, `control` says so, two bits a source, and the operand is a stand-in.
    """
    return (inst.control >> 2 * position & 3) - 1


def inst_of(instr: MachineInstr) -> Inst:
    inst = instr.payload
    assert isinstance(inst, Inst)
    return inst
