"""A machine instruction on physical registers: what the decoder yields and the encoder takes.

Operands are codes (see `operands`), and name the first register of a tuple. ALU operands are always
explicit: a comparison's `dst` is its mask (EXEC for v_cmpx), v_cndmask's and a carry's `src2` is the mask
read, v_fmac's `src2` is its `dst`, and v_fmamk and v_fmaak are `src0 * src1 + src2` with a LITERAL.

    format           src0      src1     src2         src3      imm            control
    SOPK, SOPP       value                                     16 bits
    SMEM             base      offset                          byte offset
    DS               address   data     data                   offset (*)
    MUBUF, MTBUF     address   data     descriptor   offset    byte offset    MTBUF: format number
    GLOBAL, SCRATCH  address   data     scalar base            byte offset
    MIMG (**)                  data     descriptor   sampler                  dimension
    EXP (**)         x         y        z            w                        target
    VINTRP           i or j                                    mov: vertex    attribute * 4 + channel
    LDSDIR                                                     wait_vdst      attribute * 4 + channel
    VINTERP          a         b        c                      wait_exp

(*) With two addresses, `offset0 | offset1 << 8`. ds_cmpstore takes the new value in `src1` and the expected
one in `src2` on every chip. (**) `mask` enables channels. MIMG's `addresses` lists every address VGPR.

A buffer, global or image atomic returns its value if it has a `dst`, which but for global must be `src1`.
"""

from __future__ import annotations

from typing import Final, final

from tepui.targets.amd.isa import opcode as o
from tepui.targets.amd.isa.chip import Chip
from tepui.targets.amd.isa.opcode import Opcode
from tepui.targets.amd.isa.operands import EXEC, M0, NONE, NULL, SCC, VCC, VGPR, ZERO

# Flags.
CLAMP: Final = 1 << 0
LONG: Final = 1 << 1  # VOP3 although a shorter encoding might do
DPP16: Final = 1 << 2  # `control` is from `fields.dpp16`
DPP8: Final = 1 << 3  # `control` is eight 3-bit lane numbers
SDWA: Final = 1 << 4  # `control` is from `fields.sdwa`
BOUND_CTRL: Final = 1 << 5  # DPP16 and v_permlane16: a missing lane reads 0 and does not disable the write
FETCH_INACTIVE: Final = 1 << 6  # DPP and v_permlane16
GLC: Final = 1 << 7
SLC: Final = 1 << 8
DLC: Final = 1 << 9
OFFEN: Final = 1 << 10
IDXEN: Final = 1 << 11
UNORM: Final = 1 << 12
A16: Final = 1 << 13
D16: Final = 1 << 14
DONE: Final = 1 << 15
VALID_MASK: Final = 1 << 16  # RDNA 2 exports
COMPRESSED: Final = 1 << 17  # RDNA 2 exports: src0 and src1 each hold two halves
DATA_OFFSET: Final = 1 << 18  # `literal` is an offset in the constant data, to add to the last s_getpc_b64
# RDNA 4: who must see an access. Neither is its compute unit, and both are the whole system. There GLC, SLC
# and DLC stand for the three bits of the temporal hint.
SCOPE_ENGINE: Final = 1 << 19
SCOPE_DEVICE: Final = 1 << 20
AWAITS_SOURCES: Final = 1 << 21  # RDNA 4's parameter loads: memory accesses first finish reading their VGPRs
# An image load has one more register, which is written only if a texel is not resident. So `src1` is `dst`.
TFE: Final = 1 << 23
ROW: Final = 1 << 24  # a mesh shader's export is of the row in m0, and not of the wave's own
DPP: Final = DPP16 | DPP8

_NO_ADDRESSES: Final[list[int]] = []


@final
class Inst:
    def __init__(
        self, op: Opcode, dst: int = NONE, src0: int = NONE, src1: int = NONE, src2: int = NONE, imm: int = 0
    ) -> None:
        self.op = op
        self.dst = dst
        self.sdst = NONE  # the carry out
        self.src0 = src0
        self.src1 = src1
        self.src2 = src2
        self.src3 = NONE
        self.literal = 0
        self.imm = imm
        self.flags = 0
        self.neg = 0  # a bit a source; packed: of the low halves
        self.abs = 0  # a bit a source; packed: negates the high halves
        self.opsel = 0  # a bit a source, and bit 3 for `dst`: use the high half; packed: for the low result
        self.opsel_hi = 0  # packed: the same for the high result, so normally 7; mix: the source is 16-bit
        self.omod = 0  # 1, 2, 3: times 2, 4, 0.5
        self.control = 0
        self.mask = 0
        self.addresses = _NO_ADDRESSES
        self.pair: Inst | None = None  # VOPD: the second instruction
        self.target = NONE  # a branch's block, for `assemble`, which sets `imm` from it
        self.line = 0  # in the source
        self.origin = -1  # its machine block, unless it was added after blocks were joined
        self.address = 0  # in bytes, set by `assemble` and the decoder
        self.size = 0

    def source(self, n: int) -> int:
        return self.src0 if n == 0 else self.src1 if n == 1 else self.src2 if n == 2 else self.src3

    def branch_address(self) -> int:
        return self.address + 4 + 4 * ((self.imm ^ 0x8000) - 0x8000)


def marker(op: Opcode, imm: int, line: int) -> Inst:
    """A wait or a hint, which takes the line of the instruction that it serves."""
    inst = Inst(op, imm=imm)
    inst.line = line
    return inst


def _dwords(bits: int, chip: Chip) -> int:
    return chip.mask_dwords if bits == o.MASK_BITS else (bits + 31) >> 5


def _image_data_dwords(inst: Inst) -> int:
    mask = inst.mask
    channels = (
        4 if inst.op.traits & o.GATHER else (mask & 1) + (mask >> 1 & 1) + (mask >> 2 & 1) + (mask >> 3)
    )
    return ((channels + 1) >> 1 if inst.flags & D16 else channels) + int(inst.flags & TFE != 0)


def _matrix_dwords(op: Opcode, n: int, chip: Chip) -> int:
    """Of A, B or C. Where the factors are repeated, each element of C has a register to itself."""
    if not chip.repeats_factors:
        return op.src_bits[n] // chip.wave
    return op.src_bits[n] // 16 if n < 2 else 256 // chip.wave


def dst_dwords(inst: Inst, chip: Chip) -> int:
    """How many registers `dst` names."""
    if inst.op.traits & o.MATRIX:
        return _matrix_dwords(inst.op, 2, chip)
    is_masked = inst.op.format == o.MIMG and not inst.op.traits & o.RAY
    return _image_data_dwords(inst) if is_masked else _dwords(inst.op.dst_bits, chip)


def source_dwords(inst: Inst, n: int, chip: Chip) -> int:
    """How many registers source `n` names."""
    form = inst.op.format
    if inst.op.traits & o.MATRIX:
        return _matrix_dwords(inst.op, n, chip)
    if n == 0 and (form == o.MUBUF or form == o.MTBUF):
        return 2 if inst.flags & OFFEN and inst.flags & IDXEN else 1
    if n == 0 and form == o.GLOBAL:
        return 2 if inst.src2 == NONE else 1
    if n == 1 and form == o.MIMG:
        return _image_data_dwords(inst)
    return _dwords(inst.op.src_bits[n], chip)


def _append(registers: list[int], first: int, count: int) -> None:
    if first >= VGPR or (0 <= first < ZERO and first != NULL) or first == SCC:
        for n in range(count):
            registers.append(first + n)


def registers_read(inst: Inst, chip: Chip) -> list[int]:
    """Every register that is read, implicit ones and SCC included, but not EXEC as the mask of lanes."""
    registers: list[int] = []
    traits = inst.op.traits
    for n in range(inst.op.sources):
        _append(registers, inst.source(n), source_dwords(inst, n, chip))
    for code in inst.addresses:
        registers.append(code)
    if traits & o.TIED:
        _append(registers, inst.dst, dst_dwords(inst, chip))
    if traits & o.READS_SCC:
        registers.append(SCC)
    if traits & o.READS_M0 or inst.flags & ROW:
        registers.append(M0)
    if traits & o.READS_VCC:
        _append(registers, VCC, chip.mask_dwords)
    if traits & o.READS_EXEC:
        _append(registers, EXEC, chip.mask_dwords)
    if inst.pair is not None:
        registers.extend(registers_read(inst.pair, chip))
    return registers


def registers_written(inst: Inst, chip: Chip) -> list[int]:
    """Every register that is written in whole or in part, implicit ones and SCC included."""
    registers: list[int] = []
    op = inst.op
    _append(registers, inst.dst, dst_dwords(inst, chip))
    _append(registers, inst.sdst, chip.mask_dwords)
    if op.traits & o.WRITES_SCC:
        registers.append(SCC)
    if op.traits & o.WRITES_EXEC and op.is_salu:
        _append(registers, EXEC, op.dst_bits >> 5)
    if op.traits & o.SWAPS:
        registers.append(inst.src0)
    if op.traits & o.MOVES_RAY:
        registers.extend(inst.addresses[4:10])
    if inst.pair is not None:
        registers.append(inst.pair.dst)
    return registers
