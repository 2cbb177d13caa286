"""What the table says about an opcode."""

from __future__ import annotations

from typing import Final, final

# Formats. An opcode's format is its shortest; VOP1, VOP2 and VOPC opcodes also have a VOP3 form.
SOP1: Final = 0
SOP2: Final = 1
SOPK: Final = 2
SOPC: Final = 3
SOPP: Final = 4
SMEM: Final = 5
VOP1: Final = 6
VOP2: Final = 7
VOPC: Final = 8
VOP3: Final = 9
VOP3P: Final = 10
VINTERP: Final = 11  # from RDNA 3
VINTRP: Final = 12  # RDNA 2
LDSDIR: Final = 13
DS: Final = 14
EXP: Final = 15
MUBUF: Final = 16
MTBUF: Final = 17
GLOBAL: Final = 18
SCRATCH: Final = 19
MIMG: Final = 20
FORMATS: Final = 21

# Traits.
WRITES_SCC: Final = 1 << 0
READS_SCC: Final = 1 << 1
WRITES_EXEC: Final = 1 << 2
READS_EXEC: Final = 1 << 3  # as a value: every vector instruction is also masked by it
READS_VCC: Final = 1 << 4  # without naming it as an operand
READS_M0: Final = 1 << 5
CARRY_OUT: Final = 1 << 6  # writes a lane mask to `sdst`
TIED: Final = 1 << 7  # reads `dst` too, beyond keeping the other half of a 16-bit result
ACCUMULATES: Final = 1 << 8  # `src2` must be `dst`
BRANCH: Final = 1 << 9
NO_VOP3: Final = 1 << 10
NO_SDWA: Final = 1 << 11
NO_DPP: Final = 1 << 12
TRANSCENDENTAL: Final = 1 << 13
QUARTER_RATE: Final = 1 << 14
HALF_RATE: Final = 1 << 15
SCALAR_RESULT: Final = 1 << 16  # a vector instruction whose `dst` is an SGPR
CROSS_LANE: Final = 1 << 17
MIX: Final = 1 << 18  # `opsel_hi` says which sources are 16-bit, and `abs` is what it says
LOAD: Final = 1 << 19
STORE: Final = 1 << 20
ATOMIC: Final = 1 << 21
HIGH_HALF: Final = 1 << 22  # a d16_hi load or store
TWO_ADDRESSES: Final = 1 << 23
SAMPLER: Final = 1 << 24
GATHER: Final = 1 << 25
# An image instruction's extra addresses, in the order that they come before and after the coordinates.
TEXEL_OFFSET: Final = 1 << 26
BIAS: Final = 1 << 27
DEPTH_COMPARE: Final = 1 << 28
GRADIENTS: Final = 1 << 29
LEVEL: Final = 1 << 30
LEVEL_CLAMP: Final = 1 << 31
NEEDS_QUAD: Final = 1 << 32  # takes derivatives across the quad

SWAPS: Final = 1 << 33  # writes `src0` too
DOUBLE: Final = 1 << 38  # runs on the narrow unit for 64-bit floats
MATRIX: Final = 1 << 36  # WMMA. Its signature has the operands' sizes on RDNA 4 in wave32
RAY: Final = 1 << 44  # tests rays against one node of a bounding volume hierarchy
MOVES_RAY: Final = 1 << 45  # and at an instance, overwrites the origin and direction among its addresses
JUMPS: Final = 1 << 46  # to the address in `src0`: a call if it has a `dst`, and otherwise a return

MASK_BITS: Final = 1  # the size of a lane mask, whatever the wave size


def _bits(type_name: str) -> int:
    if type_name == "-":
        return 0
    if type_name == "mask":
        return MASK_BITS
    return 32 if type_name.endswith("x2") else int(type_name[1:])


@final
class Signature:
    """Operand types, written "f32 = f32 i32": u, i or f with a size, "f16x2", "mask", or "-" for none."""

    def __init__(self, text: str) -> None:
        names = text.split()
        self.dst_type = names[0]
        self.src_types = names[2:] + ["-"] * (6 - len(names))
        self.sources = len(names) - 2
        self.dst_bits = _bits(self.dst_type)
        self.src_bits = [_bits(name) for name in self.src_types]
        self.floats = 0
        self.halves = 8 if self.dst_bits == 16 else 0
        for n, name in enumerate(self.src_types):
            if name[0] == "f":
                self.floats |= 1 << n
            if self.src_bits[n] == 16:
                self.halves |= 1 << n
        if self.dst_type[0] == "f":
            self.floats |= 8


@final
class Opcode:
    """One instruction of any generation. `name` is RDNA 3's spelling; lists are indexed by `Chip.gen`."""

    def __init__(
        self, index: int, names: list[str], codes: list[int], form: int, signature: Signature, traits: int
    ) -> None:
        self.index = index
        self.name = names[1]
        self.names = names
        self.codes = codes  # -1 where a generation lacks it
        self.format = form
        self.signature = signature
        self.traits = traits
        self.sources = signature.sources
        self.dst_bits = signature.dst_bits
        self.src_bits = signature.src_bits  # always four; 0 for an absent source
        self.floats = signature.floats  # bits 0 to 2: sources that take neg and abs; bit 3: a float result
        self.halves = signature.halves  # the same bits, for 16-bit operands: those that take opsel
        self.is_salu = form <= SOPC
        self.is_valu = VOP1 <= form <= VINTRP
        self.is_vmem = form >= MUBUF
        # Its literal is a factor, so that the second field of VOP2 or SOP2 holds `src2`.
        self.is_fmamk = self.sources == 3 and self.name[1:].startswith("_fmamk")
        self.swapped: Opcode | None = None  # the same with src0 and src1 exchanged: itself, if commutative
        self.inverse: Opcode | None = None  # the opposite comparison or branch
        self.exec_form: Opcode | None = None  # a comparison's v_cmpx
        self.immediate_form: Opcode | None = None  # a scalar instruction's SOPK form
        self.dual_code = -1  # its VOPD opcode; those from 16 go only in the second slot

    def __repr__(self) -> str:
        return self.name
