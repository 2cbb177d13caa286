"""What an encoding can hold: the limits that a back end must keep and the simulator enforces."""

from __future__ import annotations

from tepui.targets.amd.isa import fields as f
from tepui.targets.amd.isa import inst as i
from tepui.targets.amd.isa import opcode as o
from tepui.targets.amd.isa.chip import Chip
from tepui.targets.amd.isa.inst import Inst, dst_dwords, source_dwords
from tepui.targets.amd.isa.operands import (
    EXEC,
    LITERAL,
    M0,
    NONE,
    NULL,
    REGISTER_CODES,
    TTMP,
    VCC,
    VGPR,
    ZERO,
    is_inline,
)


def has_literal(inst: Inst) -> bool:
    return inst.src0 == LITERAL or inst.src1 == LITERAL or inst.src2 == LITERAL


def has_short_form(op: o.Opcode, chip: Chip) -> bool:
    return op.format <= o.VOPC or f.vop2_code(op, chip.gen) >= 0


def _halves_fit_short(inst: Inst) -> bool:
    """RDNA 3's short encodings name the halves of v0 to v127 only."""
    halves = inst.op.halves
    for n in range(4):
        if halves >> n & 1:
            code = inst.dst if n == 3 else inst.source(n)
            if code >= VGPR + 128 or (code < VGPR and inst.opsel >> n & 1):
                return False
    return True


def fits_short(inst: Inst, chip: Chip) -> bool:
    """Whether VOP1, VOP2 or VOPC (with DPP, if it has that) can hold the operands as they stand."""
    op = inst.op
    if not has_short_form(op, chip) or inst.omod or inst.flags & (i.CLAMP | i.LONG):
        return False
    if inst.neg | inst.abs and (not inst.flags & i.DPP16 or (inst.neg | inst.abs) & 4):
        return False
    if op.halves and not (_halves_fit_short(inst) if chip.has_true16 else inst.opsel == 0):
        return False
    if op.format == o.VOP1:
        return True
    if op.format == o.VOPC:
        return inst.src1 >= VGPR and (inst.dst == VCC or op.traits & o.WRITES_EXEC != 0)
    if op.src_bits[2] == o.MASK_BITS:
        return inst.src1 >= VGPR and inst.src2 == VCC and (inst.sdst == NONE or inst.sdst == VCC)
    return (inst.src2 if op.is_fmamk else inst.src1) >= VGPR


def _add_scalar_sources(inst: Inst, found: list[int]) -> None:
    for n in range(inst.op.sources):
        code = inst.source(n)
        if code < VGPR and code != NULL and not is_inline(code) and code not in found:
            found.append(code)


def _packs(inst: Inst) -> bool:
    return inst.op.signature.src_types[0] == "f16x2"


def dual_violation(x: Inst, y: Inst, chip: Chip) -> str:
    """Why these cannot be one VOPD with `x` first, or "". Both read before either writes.

    RDNA 4's guide lets both read one VGPR, and ACO does so too. LLVM 22 reads such a pair, but will not
    assemble it.
    """
    if not chip.has_dual_issue or chip.wave != 32:
        return "VOPD needs wave32, on RDNA 3 or later"
    if not 0 <= x.op.dual_code < 16 or y.op.dual_code < 0:
        return "VOPD has no such opcode in that slot"
    if x.flags or y.flags or not fits_short(x, chip) or not fits_short(y, chip):
        return "VOPD takes only what plain VOP2 does"
    if (x.dst ^ y.dst) & 1 == 0:
        return "VOPD needs one even and one odd destination"
    shares = chip.pairs_share_sources
    if shares and (x.dst == y.src0 or x.dst == y.src1 or x.dst == y.src2):
        return "VOPD's first half overwrites a source of its second"
    # Of two moves, the second reads through the port of `src2`, which is free.
    for n in range(0 if shares and x.op is y.op and x.op.sources == 1 else 3):
        a, b = x.source(n), y.source(n)
        if shares and n < 2 and a == b and _packs(x) == _packs(y):
            continue
        if a >= VGPR and b >= VGPR and (a ^ b) & (1 if n == 2 else 3) == 0:
            return "VOPD reads one register bank twice"
    if has_literal(x) and has_literal(y) and x.literal != y.literal:
        return "VOPD has room for one literal"
    scalars: list[int] = []
    _add_scalar_sources(x, scalars)
    _add_scalar_sources(y, scalars)
    return "VOPD reads more than two scalar values" if len(scalars) > 2 else ""


def _extension_violation(inst: Inst, chip: Chip) -> str:
    op = inst.op
    if has_literal(inst):
        return "DPP and SDWA have no room for a literal"
    if inst.flags & i.SDWA:
        if not chip.has_sdwa or op.format > o.VOPC or op.traits & o.NO_SDWA:
            return "it has no SDWA form"
        if op.src_bits[2] == o.MASK_BITS and (inst.src2 != VCC or inst.sdst not in (NONE, VCC)):
            return "SDWA keeps its mask in vcc"
        return ""
    if op.traits & o.NO_DPP or not (chip.has_long_dpp or fits_short(inst, chip)):
        return "it has no DPP form with these operands"
    if "rev_" in op.name and op.sources > 1 and not op.floats:
        return "DPP would move the second source of a reversed integer instruction"
    if not chip.has_packed_fmac_dpp and op.name == "v_pk_fmac_f16":
        return "DPP does not work on it"
    scalar_second = op.sources > 1 and inst.src1 < VGPR and not chip.has_scalars_with_dpp
    return "DPP reads VGPRs" if inst.src0 < VGPR or scalar_second else ""


def _cross_lane_violation(inst: Inst) -> str:
    op = inst.op
    if op.format == o.VINTERP:
        return "it reads VGPRs" if min(inst.src0, inst.src1, inst.src2) < VGPR else ""
    if (inst.src0 >= VGPR) == (op.name == "v_writelane_b32"):
        return "its first source is in the wrong register file"
    return "lanes are chosen by scalars" if inst.src1 >= VGPR or inst.src2 >= VGPR else ""


def _matrix_violation(inst: Inst, chip: Chip) -> str:
    if min(inst.dst, inst.src0, inst.src1) < VGPR or not (inst.src2 >= VGPR or is_inline(inst.src2)):
        return "its operands are VGPRs, though the last may be an inline constant"
    end = inst.dst + dst_dwords(inst, chip)
    for n in range(2 if inst.src2 == inst.dst else 3):
        if inst.dst - source_dwords(inst, n, chip) < inst.source(n) < end and inst.source(n) >= VGPR:
            return "its result may share registers only with C, and then all of them"
    return "it has no DPP form" if inst.flags & (i.DPP | i.SDWA) else ""


def _valu_violation(inst: Inst, chip: Chip) -> str:
    op = inst.op
    scalars: list[int] = []
    _add_scalar_sources(inst, scalars)
    is_wide_shift = op.dst_bits == 64 and op.sources == 2 and not op.floats
    if len(scalars) > (1 if is_wide_shift else 2):
        return "it reads too many scalar values"
    if op.dst_bits and (inst.dst < VGPR) != (op.format == o.VOPC or op.traits & o.SCALAR_RESULT != 0):
        return "its destination is in the wrong register file"
    if op.traits & o.SCALAR_RESULT and op.traits & o.TRANSCENDENTAL and (inst.src0 >= VGPR or inst.opsel):
        return "it reads a whole scalar"
    if op.traits & o.WRITES_EXEC and inst.dst != EXEC:
        return "v_cmpx writes exec"
    if op.traits & o.CARRY_OUT and not 0 <= inst.sdst < ZERO:
        return "it needs a scalar register (or null) for its carry"
    if op.src_bits[2] == o.MASK_BITS and inst.src2 >= VGPR:
        return "a lane mask is scalar"
    if op.traits & o.ACCUMULATES and (inst.src2 != inst.dst or (inst.neg | inst.abs) & 4):
        return "it accumulates in its destination"
    if op.traits & o.NO_VOP3 and not fits_short(inst, chip):
        return "it has no VOP3 form"
    if op.format != o.VOP3P:
        if inst.opsel & ~op.halves or (inst.opsel and not chip.has_true16 and op.format != o.VOP3):
            return "it cannot select that half"
        if (inst.neg | inst.abs) & ~op.floats and op.name != "v_mov_b32" and op.name != "v_mov_b16":
            return "only float sources take neg and abs"
    if inst.flags & (i.DPP | i.SDWA):
        return _extension_violation(inst, chip)
    return _cross_lane_violation(inst) if op.traits & o.CROSS_LANE else ""


def _scalar_violation(inst: Inst) -> str:
    if inst.op.traits & o.ACCUMULATES and inst.src2 != inst.dst:
        return "it accumulates in its destination"
    if TTMP <= inst.dst < M0:
        return "only a trap handler may write its registers"
    if inst.op.traits & o.JUMPS and inst.src0 >= ZERO:
        return "its address is in registers"
    return (
        "a scalar instruction names a VGPR" if max(inst.dst, inst.src0, inst.src1, inst.src2) >= VGPR else ""
    )


def _offset_fits(inst: Inst, chip: Chip) -> bool:
    form = inst.op.format
    if form == o.SMEM:
        reach = 1 << chip.scalar_offset_bits - 1
        return (0 if inst.op.src_bits[0] == 128 else -reach) <= inst.imm < reach
    if form == o.GLOBAL or form == o.SCRATCH:
        reach = chip.flat_reach
        return -reach <= inst.imm < reach
    return 0 <= inst.imm < (chip.buffer_reach if form == o.MUBUF or form == o.MTBUF else 65536)


def _ray_violation(inst: Inst, chip: Chip) -> str:
    if inst.addresses != f.from_run_starts(inst.op, f.run_starts(inst, chip), chip):
        return "each of its vectors must be in consecutive registers"
    if inst.mask != 15 or inst.control or inst.flags != (0 if chip.has_wide_accesses else i.UNORM):
        return "a ray instruction has dmask 0xf, dimension 0 and, before RDNA 4, unorm"
    if min(inst.addresses) < VGPR or max(inst.addresses) >= REGISTER_CODES:
        return "addresses are VGPRs"
    return ""


def _image_violation(inst: Inst, chip: Chip) -> str:
    addresses = inst.addresses
    if len(addresses) != f.image_address_count(inst):
        return f"it takes {f.image_address_count(inst)} addresses"
    if inst.op.traits & o.RAY:
        return _ray_violation(inst, chip)
    for n in range(f.scattered_addresses(inst.op, chip), len(addresses)):
        if addresses[n] != addresses[n - 1] + 1:
            return "its last addresses must be consecutive"
    if inst.mask == 0 or (inst.op.traits & o.GATHER and inst.mask & (inst.mask - 1)):
        return "its dmask selects the wrong number of channels"
    return "addresses are VGPRs" if min(addresses) < VGPR else ""


def _memory_violation(inst: Inst, chip: Chip) -> str:
    op = inst.op
    vectors = 4 if op.format == o.EXP or op.format == o.DS else 2
    address_in_m0 = op.format == o.DS and op.traits & o.READS_M0
    if address_in_m0 and inst.src0 != M0:
        return "its address is in m0"
    for n in range(1 if address_in_m0 else 0, op.sources):
        code = inst.source(n)
        if code != NONE and ((code >= VGPR) != (n < vectors) or code == LITERAL):
            return f"source {n} is in the wrong register file"
    if NONE < inst.dst < VGPR:
        return "its destination is in the wrong register file"
    if (
        op.traits & o.ATOMIC
        and op.format != o.DS
        and op.format != o.GLOBAL
        and inst.dst not in (NONE, inst.src1)
    ):
        return "it returns its result in its data registers"
    if inst.flags & i.DLC and op.traits & (o.STORE | o.ATOMIC) and chip.hangs_on_dlc_store:
        return "dlc on a store or an atomic can hang RDNA 2"
    if inst.src3 > ZERO and op.is_vmem and not chip.has_constant_buffer_offset:
        return "its scalar offset is a register or null"
    if op.format == o.SCRATCH and not chip.has_scratch_sum and inst.src0 != NONE and inst.src2 != NONE:
        return "RDNA 2 takes a vector or a scalar address, not both"
    if (op.format == o.MUBUF or op.format == o.MTBUF) and (inst.src0 == NONE) == bool(
        inst.flags & (i.OFFEN | i.IDXEN)
    ):
        return "an address goes with offen or idxen"
    return _image_violation(inst, chip) if op.format == o.MIMG else ""


def _misplaced(code: int, count: int) -> bool:
    if code >= VGPR:
        return code + count > REGISTER_CODES
    if not 0 <= code < ZERO or code == NULL or count < 2:
        return False
    return code & (1 if count == 2 else 3) != 0 or code + count > (ZERO if code == EXEC else VCC + 2)


def violation(inst: Inst, chip: Chip) -> str:
    """Why the chip cannot run this instruction, or ""."""
    op = inst.op
    if op.codes[chip.gen] < 0 and inst.pair is None:
        return f"{chip.name} has no such instruction"
    if _misplaced(inst.dst, dst_dwords(inst, chip)) or _misplaced(inst.sdst, chip.mask_dwords):
        return "its destination is misaligned or out of range"
    for n in range(op.sources):
        if _misplaced(inst.source(n), source_dwords(inst, n, chip)):
            return f"source {n} is misaligned or out of range"
    if not _offset_fits(inst, chip):
        return "its immediate is out of range"
    if inst.pair is not None:
        pair = inst.pair
        return dual_violation(inst, pair, chip) or _valu_violation(inst, chip) or _valu_violation(pair, chip)
    if op.is_valu:
        return _matrix_violation(inst, chip) if op.traits & o.MATRIX else _valu_violation(inst, chip)
    if op.format <= o.SMEM:
        return _scalar_violation(inst)
    return _memory_violation(inst, chip)
