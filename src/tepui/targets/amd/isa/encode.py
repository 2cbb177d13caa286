"""Instructions to dwords. Nothing is checked here: `rules.violation` says what can be encoded."""

from __future__ import annotations

from tepui.errors import InternalError
from tepui.targets.amd.isa import fields as f
from tepui.targets.amd.isa import inst as i
from tepui.targets.amd.isa import opcode as o
from tepui.targets.amd.isa.chip import Chip
from tepui.targets.amd.isa.inst import Inst
from tepui.targets.amd.isa.operands import EXEC_HI, M0, NONE, NULL, VCC, VGPR, ZERO
from tepui.targets.amd.isa.rules import fits_short, has_literal


def _field(code: int, chip: Chip) -> int:
    if code == NONE:
        return 0
    return code ^ 1 if chip.swaps_m0_and_null and (code == M0 or code == NULL) else code


def _byte(code: int) -> int:
    return 0 if code == NONE else code & 255


def _scalar(inst: Inst, code: int, chip: Chip) -> int:
    form = inst.op.format
    if form == o.SOPP:
        return 0xBF800000 | code << 16 | inst.imm
    dst, src0 = _field(inst.dst, chip), _field(inst.src0, chip)
    if form == o.SOP2:
        src1 = _field(inst.src2 if inst.op.is_fmamk else inst.src1, chip)
        return 0x80000000 | code << 23 | dst << 16 | src1 << 8 | src0
    if form == o.SOP1:
        return 0xBE800000 | dst << 16 | code << 8 | src0
    if form == o.SOPC:
        return 0xBF000000 | code << 16 | _field(inst.src1, chip) << 8 | src0
    return 0xB0000000 | code << 23 | (dst | src0) << 16 | inst.imm


def _first_source(inst: Inst, src0: int) -> int:
    flags = inst.flags
    if flags & i.DPP8:
        return f.DPP8_FETCH_INACTIVE_MARK if flags & i.FETCH_INACTIVE else f.DPP8_MARK
    return f.DPP16_MARK if flags & i.DPP16 else f.SDWA_MARK if flags & i.SDWA else src0


def _dpp(inst: Inst, src0: int, short: bool) -> int:
    if inst.flags & i.DPP8:
        return src0 & 255 | inst.control << 8
    word = src0 & 255 | inst.control
    word |= (1 << 18 if inst.flags & i.FETCH_INACTIVE else 0) | (1 << 19 if inst.flags & i.BOUND_CTRL else 0)
    if short:
        word |= (inst.neg & 1) << 20 | (inst.abs & 1) << 21 | (inst.neg & 2) << 21 | (inst.abs & 2) << 22
    return word


def _sdwa(inst: Inst) -> int:
    word = inst.src0 & 255 | inst.control | (1 << 23 if inst.src0 < VGPR else 0)
    word |= (inst.neg & 1) << 20 | (inst.abs & 1) << 21 | (inst.neg & 2) << 27 | (inst.abs & 2) << 28
    if inst.op.format == o.VOP1:
        word &= 0xFFFFFF
    elif inst.src1 < VGPR:
        word |= 1 << 31
    if inst.op.format != o.VOPC:
        return word | (inst.flags & i.CLAMP) << 13 | inst.omod << 14
    word &= ~0xFF00
    return word if inst.dst == VCC or inst.op.traits & o.WRITES_EXEC else word | 0x8000 | inst.dst << 8


def _short(inst: Inst, code: int, chip: Chip, words: list[int]) -> None:
    form, opsel = inst.op.format, inst.opsel
    code = f.vop2_code(inst.op, chip.gen) if form == o.VOP3 else code
    src0 = _field(inst.src0, chip) | (opsel & 1) << 7
    dst = _byte(inst.dst if form == o.VOPC else _field(inst.dst, chip)) | (opsel & 8) << 4
    first = _first_source(inst, src0)
    if form == o.VOP1:
        words.append(0x7E000000 | dst << 17 | code << 9 | first)
    else:
        src1 = inst.src2 & 255 | (opsel & 4) << 5 if inst.op.is_fmamk else inst.src1 & 255 | (opsel & 2) << 6
        head = 0x7C000000 | code << 17 if form == o.VOPC else code << 25 | dst << 17
        words.append(head | src1 << 9 | first)
    if inst.flags & i.DPP:
        words.append(_dpp(inst, src0, True))
    elif inst.flags & i.SDWA:
        words.append(_sdwa(inst))


def _long(inst: Inst, code: int, chip: Chip, words: list[int]) -> None:
    op = inst.op
    low = (inst.flags & i.CLAMP) << 15 | _field(inst.dst, chip) & 255
    high = inst.neg << 29 | _field(inst.src1, chip) << 9 | _first_source(inst, _field(inst.src0, chip))
    if not op.traits & o.ACCUMULATES:
        high |= _field(inst.src2, chip) << 18
    if op.format == o.VOP3P:
        opsel_hi = inst.opsel_hi | (4 if op.sources == 2 else 0)
        low |= 0xCC000000 | code << 16 | (opsel_hi & 4) << 12 | inst.opsel << 11 | inst.abs << 8
        high |= (opsel_hi & 3) << 27
    elif op.format == o.VINTERP:
        low |= 0xCD000000 | code << 16 | inst.opsel << 11 | inst.imm << 8
    else:
        low |= 0xD4000000 | (code + f.VOP3_BASE[op.format]) << 16
        low |= _field(inst.sdst, chip) << 8 if op.traits & o.CARRY_OUT else inst.opsel << 11 | inst.abs << 8
        if op.traits & o.CROSS_LANE:
            low |= (1 << 11 if inst.flags & i.FETCH_INACTIVE else 0) | (
                1 << 12 if inst.flags & i.BOUND_CTRL else 0
            )
        high |= inst.omod << 27
    words.append(low)
    words.append(high)
    if inst.flags & i.DPP:
        words.append(_dpp(inst, inst.src0, False))


def _dual_sources(inst: Inst, chip: Chip) -> int:
    return _byte(inst.src2 if inst.op.is_fmamk else inst.src1) << 9 | _field(inst.src0, chip)


def _dual(x: Inst, y: Inst, chip: Chip, words: list[int]) -> None:
    words.append(0xC8000000 | x.op.dual_code << 22 | y.op.dual_code << 17 | _dual_sources(x, chip))
    words.append((x.dst & 255) << 24 | (y.dst & 254) << 16 | _dual_sources(y, chip))
    if has_literal(x) or has_literal(y):
        words.append(x.literal if has_literal(x) else y.literal)


def _with_flags(inst: Inst, low: int, high: int, chip: Chip, words: list[int]) -> None:
    flags = inst.flags
    if inst.op.traits & o.ATOMIC:
        flags = flags & ~i.GLC if inst.dst == NONE else flags | i.GLC
    if flags:
        for flag, bit in f.FLAG_BITS[chip.gen][inst.op.format]:
            if flags & flag and bit < 32:
                low |= 1 << bit
            elif flags & flag:
                high |= 1 << (bit - 32)
    words.append(low)
    words.append(high)


def _lds(inst: Inst, code: int, chip: Chip, words: list[int]) -> None:
    data0, data1 = _byte(inst.src1), _byte(inst.src2)
    if inst.op.traits & o.ATOMIC and inst.op.sources == 3 and chip.compares_first_in_lds:
        data0, data1 = data1, data0
    words.append(0xD8000000 | code << 18 | inst.imm)
    address = 0 if inst.op.traits & o.READS_M0 else _byte(inst.src0)
    words.append(_byte(inst.dst) << 24 | data1 << 16 | data0 << 8 | address)


def _vector_and_descriptor(inst: Inst) -> int:
    return (_byte(inst.src2) >> 2) << 16 | _byte(inst.dst if inst.src1 == NONE else inst.src1) << 8


def _buffer(inst: Inst, code: int, chip: Chip, words: list[int]) -> None:
    if inst.op.format == o.MUBUF:
        low = 0xE0000000 | code << 18
    else:
        low = 0xE8000000 | inst.control << 19 | code << f.MTBUF_OPCODE_AT[chip.gen]
    offset = ZERO if inst.src3 == NONE and inst.op.sources else _field(inst.src3, chip)
    _with_flags(
        inst, low | inst.imm, offset << 24 | _vector_and_descriptor(inst) | _byte(inst.src0), chip, words
    )


def _flat(inst: Inst, code: int, chip: Chip, words: list[int]) -> None:
    scratch = inst.op.format == o.SCRATCH
    low = 0xDC000000 | code << 18 | (1 if scratch else 2) << f.FLAT_SEGMENT_AT[chip.gen]
    low |= inst.imm & ((1 << chip.flat_offset_bits) - 1)
    base = _field(NULL if inst.src2 == NONE else inst.src2, chip)
    if scratch and chip.has_scratch_vgpr_bit and inst.src0 != NONE:
        base |= 128
    elif scratch and not chip.has_scratch_vgpr_bit and inst.src0 == NONE and inst.src2 == NONE:
        base = EXEC_HI
    _with_flags(
        inst, low, _byte(inst.dst) << 24 | base << 16 | _byte(inst.src1) << 8 | _byte(inst.src0), chip, words
    )


def _short_descriptor(inst: Inst, chip: Chip) -> int:
    return 1 << f.MIMG_SHORT_DESCRIPTOR_AT[chip.gen] if inst.op.traits & o.RAY else 0


def _image(inst: Inst, code: int, chip: Chip, words: list[int]) -> None:
    addresses, scattered = inst.addresses, 1
    for n in range(1, len(addresses)):
        if addresses[n] != addresses[0] + n:
            scattered = min(len(addresses), f.scattered_addresses(inst.op, chip))
    extra, addresses = (scattered + 2) >> 2, f.run_starts(inst, chip)
    low = 0xF0000000 | (code & 127) << 18 | code >> 7 << f.MIMG_OPCODE_TOP_AT[chip.gen] | inst.mask << 8
    low |= _short_descriptor(inst, chip)
    low |= inst.control << f.MIMG_DIM_AT[chip.gen] | extra << f.MIMG_NSA_AT[chip.gen]
    high = (_byte(inst.src3) >> 2) << (f.MIMG_SAMPLER_AT[chip.gen] - 32) | _vector_and_descriptor(inst)
    _with_flags(inst, low, high | addresses[0] & 255, chip, words)
    for n in range(scattered - 1):
        if n & 3 == 0:
            words.append(0)
        words[-1] |= (addresses[n + 1] & 255) << 8 * (n & 3)


def _wide_buffer(inst: Inst, code: int, chip: Chip, words: list[int]) -> None:
    typed = inst.op.format == o.MTBUF
    offset = _field(NULL if inst.src3 == NONE or inst.src3 == ZERO else inst.src3, chip)
    low = f.WIDE_BUFFER << 26 | (code | f.WIDE_TYPED if typed else code) << 14 | offset
    high = (inst.control if typed else 1) << 23 | inst.src2 << 9
    _with_flags(inst, low, high | _byte(inst.dst if inst.src1 == NONE else inst.src1), chip, words)
    words.append(inst.imm << 8 | _byte(inst.src0))


def _wide_flat(inst: Inst, code: int, chip: Chip, words: list[int]) -> None:
    scratch = inst.op.format == o.SCRATCH
    base = _field(NULL if inst.src2 == NONE else inst.src2, chip)
    low = f.WIDE_FLAT << 26 | (1 if scratch else 2) << 24 | code << 14 | base
    high = _byte(inst.src1) << 23 | (1 << 17 if scratch and inst.src0 != NONE else 0) | _byte(inst.dst)
    _with_flags(inst, low, high, chip, words)
    words.append((inst.imm & 0xFFFFFF) << 8 | _byte(inst.src0))


def _wide_image(inst: Inst, code: int, chip: Chip, words: list[int]) -> None:
    """Four addresses fill the last dword. With no sampler, there is room for a fifth."""
    addresses = [address & 255 for address in f.run_starts(inst, chip)] + [0] * 4
    sampled = inst.op.traits & o.SAMPLER != 0
    low = (f.WIDE_SAMPLE if sampled else f.WIDE_IMAGE) << 26 | inst.mask << 22 | code << 14 | inst.control
    low |= _short_descriptor(inst, chip)
    high = (inst.src3 << 23 if sampled else addresses[4] << 24) | inst.src2 << 9
    if inst.flags & i.TFE:
        low |= 1 << f.WIDE_SAMPLE_TFE_AT if sampled else 0
        high |= 0 if sampled else 1 << f.WIDE_IMAGE_TFE_AT
    _with_flags(inst, low, high | _byte(inst.dst if inst.src1 == NONE else inst.src1), chip, words)
    words.append(addresses[3] << 24 | addresses[2] << 16 | addresses[1] << 8 | addresses[0])


def _wide_access(inst: Inst, code: int, chip: Chip, words: list[int]) -> None:
    form = inst.op.format
    if form == o.MIMG:
        _wide_image(inst, code, chip, words)
    elif form == o.MUBUF or form == o.MTBUF:
        _wide_buffer(inst, code, chip, words)
    else:
        _wide_flat(inst, code, chip, words)


def _other(inst: Inst, code: int, chip: Chip, words: list[int]) -> None:
    form = inst.op.format
    if form == o.SMEM:
        offset = _field(NULL if inst.src1 == NONE and inst.op.sources else inst.src1, chip)
        low = (
            0xF4000000
            | code << f.SMEM_OPCODE_AT[chip.gen]
            | _field(inst.dst, chip) << 6
            | _byte(inst.src0) >> 1
        )
        _with_flags(inst, low, offset << 25 | inst.imm & (1 << chip.scalar_offset_bits) - 1, chip, words)
    elif inst.op.is_vmem and chip.has_wide_accesses:
        _wide_access(inst, code, chip, words)
    elif form == o.DS:
        _lds(inst, code, chip, words)
    elif form == o.MUBUF or form == o.MTBUF:
        _buffer(inst, code, chip, words)
    elif form == o.MIMG:
        _image(inst, code, chip, words)
    elif form == o.VINTRP:
        source = inst.imm if inst.src0 == NONE else inst.src0 & 255
        words.append(0xC8000000 | (inst.dst & 255) << 18 | code << 16 | inst.control << 8 | source)
    elif form == o.LDSDIR:
        head = 0xCE800000 if chip.has_wide_accesses and not inst.flags & i.AWAITS_SOURCES else 0xCE000000
        words.append(head | code << 20 | inst.imm << 16 | inst.control << 8 | inst.dst & 255)
    elif form == o.EXP:
        high = _byte(inst.src3) << 24 | _byte(inst.src2) << 16 | _byte(inst.src1) << 8 | _byte(inst.src0)
        _with_flags(inst, 0xF8000000 | inst.control << 4 | inst.mask, high, chip, words)
    else:
        _flat(inst, code, chip, words)


def encode(inst: Inst, chip: Chip, words: list[int]) -> None:
    """Appends the shortest encoding of the instruction as it stands."""
    form, code = inst.op.format, inst.op.codes[chip.gen]
    if inst.pair is not None:
        _dual(inst, inst.pair, chip, words)
        return
    if code < 0:
        raise InternalError(f"{chip.name} has no {inst.op.name}")
    if form <= o.SOPP:
        words.append(_scalar(inst, code, chip))
    elif form == o.SMEM or form > o.VINTERP:
        _other(inst, code, chip, words)
    elif inst.flags & i.SDWA or fits_short(inst, chip):
        _short(inst, code, chip, words)
    else:
        _long(inst, code, chip, words)
    if has_literal(inst):
        words.append(inst.literal)
