"""Bytes to instructions."""

from __future__ import annotations

import struct
from typing import Final, final

from tepui.errors import TepuiError
from tepui.targets.amd.isa import fields as f
from tepui.targets.amd.isa import inst as i
from tepui.targets.amd.isa import opcode as o
from tepui.targets.amd.isa.assemble import CODE_END
from tepui.targets.amd.isa.chip import Chip
from tepui.targets.amd.isa.inst import Inst
from tepui.targets.amd.isa.opcode import Opcode
from tepui.targets.amd.isa.operands import (
    EXEC,
    EXEC_HI,
    LITERAL,
    M0,
    NONE,
    NULL,
    SCC,
    VCC,
    VCC_HI,
    VGPR,
    is_inline,
)
from tepui.targets.amd.isa.rules import has_literal, has_short_form
from tepui.targets.amd.isa.table import OPCODES

_DUAL: Final = o.FORMATS
_TABLES: Final[dict[int, dict[int, Opcode]]] = {}


def _table(gen: int) -> dict[int, Opcode]:
    """Opcodes by `format << 10 | number`."""
    if gen not in _TABLES:
        table: dict[int, Opcode] = {}
        for op in OPCODES:
            code = op.codes[gen]
            if code >= 0:
                table[op.format << 10 | code] = op
                if op.format in f.VOP3_BASE and not op.traits & o.NO_VOP3:
                    table[o.VOP3 << 10 | code + f.VOP3_BASE[op.format]] = op
                if f.vop2_code(op, gen) >= 0:
                    table[o.VOP2 << 10 | f.vop2_code(op, gen)] = op
            if op.dual_code >= 0:
                table[_DUAL << 10 | op.dual_code] = op
        _TABLES[gen] = table
    return _TABLES[gen]


def _signed(value: int, bits: int) -> int:
    sign = 1 << (bits - 1)
    return (value & (2 * sign - 1) ^ sign) - sign


def _vgpr(field: int) -> int:
    return VGPR + (field & 255)


@final
class _Decoder:
    def __init__(self, data: bytes, chip: Chip) -> None:
        self.words: list[int] = list(struct.unpack_from(f"<{len(data) // 4}I", data))
        self.chip = chip
        self.table = _table(chip.gen)
        self.start = 0
        self.at = 0

    def error(self, what: str) -> TepuiError:
        return TepuiError(f"not {self.chip.name} code that Tepui knows: {what}", place=f"{4 * self.start:#x}")

    def take(self) -> int:
        if self.at == len(self.words):
            raise self.error("the last instruction is cut short")
        self.at += 1
        return self.words[self.at - 1]

    def begin(self, form: int, number: int) -> Inst:
        op = self.table.get(form << 10 | number)
        if op is None:
            raise self.error(f"instruction {self.words[self.start]:08x}")
        return Inst(op)

    def operand(self, code: int) -> int:
        if code == M0 or code == NULL:
            return code ^ 1 if self.chip.swaps_m0_and_null else code
        if code < M0 and self.chip.has_ids_in_ttmps:
            return code
        if code <= VCC_HI or code >= LITERAL or code in (EXEC, EXEC_HI, SCC) or is_inline(code):
            return code
        raise self.error(f"operand {code}")

    def scalar(self, word: int) -> Inst:
        top, dst = word >> 23, word >> 16 & 127
        if top == 0x17F:
            inst = self.begin(o.SOPP, dst)
        elif top == 0x17E:
            inst = self.begin(o.SOPC, dst)
        elif top == 0x17D:
            inst = self.begin(o.SOP1, word >> 8 & 255)
        else:
            inst = self.begin(o.SOPK, top & 31) if word >> 28 == 11 else self.begin(o.SOP2, top & 127)
        op = inst.op
        if op.dst_bits:
            inst.dst = self.operand(dst)
        if op.format == o.SOPP or op.format == o.SOPK:
            inst.imm = word & 0xFFFF
        if op.sources:
            inst.src0 = self.operand(dst if op.format == o.SOPK else word & 255)
        if op.sources > 1:
            inst.src1 = self.operand(word >> 8 & 255)
        if op.is_fmamk:
            inst.src1, inst.src2 = LITERAL, inst.src1
        elif op.sources == 3:
            inst.src2 = inst.dst if op.traits & o.ACCUMULATES else LITERAL
        return inst

    def first_source(self, inst: Inst, field: int, short: bool) -> None:
        if field == f.SDWA_MARK and short and self.chip.has_sdwa:
            self.sdwa(inst, self.take())
        elif field == f.DPP16_MARK:
            word = self.take()
            inst.src0, inst.control = _vgpr(word), word & f.DPP16_CONTROL_BITS
            inst.flags |= i.DPP16 | (word >> 18 & 1) * i.FETCH_INACTIVE | (word >> 19 & 1) * i.BOUND_CTRL
            if short:
                inst.neg, inst.abs = word >> 20 & 1 | word >> 21 & 2, word >> 21 & 1 | word >> 22 & 2
        elif field == f.DPP8_MARK or field == f.DPP8_FETCH_INACTIVE_MARK:
            word = self.take()
            inst.src0, inst.control = _vgpr(word), word >> 8
            inst.flags |= i.DPP8 if field == f.DPP8_MARK else i.DPP8 | i.FETCH_INACTIVE
        else:
            inst.src0 = self.operand(field)

    def sdwa(self, inst: Inst, word: int) -> None:
        inst.flags |= i.SDWA
        inst.control = word & f.SDWA_CONTROL_BITS
        inst.src0 = self.operand(word & 255) if word >> 23 & 1 else _vgpr(word)
        if word >> 31 and inst.src1 >= VGPR:
            inst.src1 = self.operand(inst.src1 - VGPR)
        inst.neg, inst.abs = word >> 20 & 1 | word >> 27 & 2, word >> 21 & 1 | word >> 28 & 2
        if inst.op.format == o.VOPC:
            inst.control = inst.control & ~0xFF00 | f.DWORD << 8
            if word & 0x8000 and inst.dst != EXEC:
                inst.dst = self.operand(word >> 8 & 127)
        else:
            inst.flags |= (word >> 13 & 1) * i.CLAMP
            inst.omod = word >> 14 & 3
        if any(inst.control >> shift & 7 == 7 for shift in (8, 16, 24)) or inst.control >> 11 & 3 == 3:
            raise self.error("an SDWA selection")

    def two_sources(self, inst: Inst, field: int) -> None:
        """Sets `src1`, and what VOP2 and VOPD imply, once `dst` is known."""
        op = inst.op
        if op.is_fmamk:
            inst.src1, inst.src2 = LITERAL, _vgpr(field)
        elif op.sources > 1:
            inst.src1 = _vgpr(field)
            if op.sources == 3:
                implied = VCC if op.src_bits[2] == o.MASK_BITS else LITERAL
                inst.src2 = inst.dst if op.traits & o.ACCUMULATES else implied
        if op.traits & o.CARRY_OUT:
            inst.sdst = VCC

    def short(self, word: int) -> Inst:
        top, dst = word >> 25, word >> 17 & 255
        if top == 0x3E:
            inst = self.begin(o.VOPC, dst)
            inst.dst = EXEC if inst.op.traits & o.WRITES_EXEC else VCC
        else:
            inst = self.begin(o.VOP1, word >> 9 & 255) if top == 0x3F else self.begin(o.VOP2, top)
            if not inst.op.sources:
                return inst
            inst.dst = self.operand(dst & 127) if inst.op.traits & o.SCALAR_RESULT else VGPR + dst
        self.two_sources(inst, word >> 9)
        self.first_source(inst, word & 511, True)
        if self.chip.has_true16 and inst.op.halves:
            inst.src0, inst.src1 = _half(inst, 0, inst.src0), _half(inst, 1, inst.src1)
            inst.src2, inst.dst = _half(inst, 2, inst.src2), _half(inst, 3, inst.dst)
        return inst

    def long(self, inst: Inst, low: int) -> Inst:
        op, high = inst.op, self.take()
        if op.traits & o.WRITES_EXEC:
            inst.dst = EXEC
        elif op.format == o.VOPC or op.traits & o.SCALAR_RESULT:
            inst.dst = self.operand(low & 127)
        elif op.dst_bits:
            inst.dst = _vgpr(low)
        present = (1 << op.sources) - 1
        inst.flags = (low >> 15 & 1) * i.CLAMP | (i.LONG if has_short_form(op, self.chip) else 0)
        inst.neg = high >> 29 & present
        if op.format == o.VOP3P:
            inst.abs, inst.opsel = low >> 8 & present, low >> 11 & present
            inst.opsel_hi = high >> 27 & 3 | low >> 12 & 4 | 7 & ~present
        elif op.format == o.VINTERP:
            inst.imm, inst.opsel = low >> 8 & 7, low >> 11 & 15
        elif op.traits & o.CARRY_OUT:
            inst.sdst = self.operand(low >> 8 & 127)
        elif op.traits & o.CROSS_LANE:
            inst.flags |= (low >> 11 & 1) * i.FETCH_INACTIVE | (low >> 12 & 1) * i.BOUND_CTRL
        else:
            inst.abs, inst.opsel, inst.omod = low >> 8 & present, low >> 11 & 15, high >> 27 & 3
        if op.sources > 1:
            inst.src1 = self.operand(high >> 9 & 511)
        if op.sources > 2:
            inst.src2 = inst.dst if op.traits & o.ACCUMULATES else self.operand(high >> 18 & 511)
        if op.sources:
            self.first_source(inst, high & 511, False)
        return inst

    def dual(self, low: int) -> Inst:
        high = self.take()
        x, y = self.begin(_DUAL, low >> 22 & 15), self.begin(_DUAL, low >> 17 & 31)
        x.dst, y.dst = _vgpr(high >> 24), _vgpr(high >> 16 & 254 | ~high >> 24 & 1)
        x.src0, y.src0 = self.operand(low & 511), self.operand(high & 511)
        self.two_sources(x, low >> 9)
        self.two_sources(y, high >> 9)
        x.pair = y
        return x

    def with_flags(self, form: int, number: int, low: int) -> Inst:
        inst, high = self.begin(form, number), self.take()
        for flag, bit in f.FLAG_BITS[self.chip.gen][form]:
            if (low >> bit if bit < 32 else high >> (bit - 32)) & 1:
                inst.flags |= flag
        return inst

    def data(self, inst: Inst, dst_field: int, data_field: int) -> None:
        op = inst.op
        if op.dst_bits and (inst.flags & i.GLC or not op.traits & o.ATOMIC or op.format == o.DS):
            inst.dst = _vgpr(dst_field)
        if op.src_bits[1] or inst.flags & i.TFE:
            inst.src1 = _vgpr(data_field)

    def scalar_memory(self, low: int) -> Inst:
        inst = self.with_flags(o.SMEM, low >> f.SMEM_OPCODE_AT[self.chip.gen] & 255, low)
        high = self.words[self.at - 1]
        if inst.op.dst_bits:
            inst.dst = self.operand(low >> 6 & 127)
        if inst.op.sources:
            offset, inst.src0 = self.operand(high >> 25), self.operand(2 * (low & 63))
            inst.src1, inst.imm = (
                NONE if offset == NULL else offset,
                _signed(high, self.chip.scalar_offset_bits),
            )
        return inst

    def lds(self, low: int) -> Inst:
        if low >> 17 & 1:
            raise self.error("GDS")
        inst, high = self.begin(o.DS, low >> 18 & 255), self.take()
        inst.imm, inst.src0 = low & 0xFFFF, M0 if inst.op.traits & o.READS_M0 else _vgpr(high)
        inst.src0 = inst.src0 if inst.op.sources else NONE
        self.data(inst, high >> 24, high >> 8)
        if inst.op.sources == 3:
            inst.src2 = _vgpr(high >> 16)
            if inst.op.traits & o.ATOMIC and self.chip.compares_first_in_lds:
                inst.src1, inst.src2 = inst.src2, inst.src1
        return inst

    def buffer(self, low: int, typed: bool) -> Inst:
        if typed:
            inst = self.with_flags(o.MTBUF, (low & 0x7FFFF) >> f.MTBUF_OPCODE_AT[self.chip.gen], low)
            inst.control = low >> 19 & 127
        else:
            inst = self.with_flags(o.MUBUF, low >> 18 & 255, low)
        high = self.words[self.at - 1]
        if inst.op.sources:
            inst.imm, inst.src2 = low & 4095, self.operand(4 * (high >> 16 & 31))
            inst.src0, inst.src3 = (
                _vgpr(high) if inst.flags & (i.OFFEN | i.IDXEN) else NONE,
                self.operand(high >> 24),
            )
            self.data(inst, high >> 8, high >> 8)
        return inst

    def flat(self, low: int) -> Inst:
        segment = low >> f.FLAT_SEGMENT_AT[self.chip.gen] & 3
        if segment != 1 and segment != 2:
            raise self.error("flat addressing")
        inst = self.with_flags(o.SCRATCH if segment == 1 else o.GLOBAL, low >> 18 & 127, low)
        high = self.words[self.at - 1]
        base = self.operand(high >> 16 & 127)
        inst.imm = _signed(low, self.chip.flat_offset_bits)
        inst.src2 = NONE if base == NULL or base == EXEC_HI else base
        if segment == 2 or (high >> 23 & 1 == 1 if self.chip.has_scratch_vgpr_bit else base == NULL):
            inst.src0 = _vgpr(high)
        self.data(inst, high >> 24, high >> 8)
        return inst

    def image(self, low: int) -> Inst:
        gen = self.chip.gen
        inst = self.with_flags(o.MIMG, low >> 18 & 127 | (low >> f.MIMG_OPCODE_TOP_AT[gen] & 1) << 7, low)
        high = self.words[self.at - 1]
        if (high << 32 | low) >> f.MIMG_LOD_WARNING_AT[gen] & 1:
            raise self.error("a warning of the level of detail")
        inst.mask, inst.control = low >> 8 & 15, low >> f.MIMG_DIM_AT[gen] & 7
        inst.src2 = self.operand(4 * (high >> 16 & 31))
        if inst.op.traits & o.SAMPLER:
            inst.src3 = self.operand(4 * (high >> (f.MIMG_SAMPLER_AT[gen] - 32) & 31))
        self.data(inst, high >> 8, high >> 8)
        addresses = [_vgpr(high)]
        for _ in range(low >> f.MIMG_NSA_AT[gen] & f.MIMG_NSA_MASK[gen]):
            word = self.take()
            addresses += [_vgpr(word >> shift) for shift in range(0, 32, 8)]
        return self.with_addresses(inst, addresses, low)

    def with_addresses(self, inst: Inst, named: list[int], low: int) -> Inst:
        """Those that the encoding does not name follow the last that it does."""
        count = f.image_address_count(inst)
        if inst.op.traits & o.RAY:
            if not low >> f.MIMG_SHORT_DESCRIPTOR_AT[self.chip.gen] & 1 or inst.flags & i.A16:
                raise self.error("a ray instruction with a16, or without r128")
            if len(named) > 1 and self.chip.has_partial_nsa:
                named = f.from_run_starts(inst.op, named, self.chip)
        while len(named) < count:
            named.append(named[-1] + 1)
        inst.addresses = named[:count]
        return inst

    def wide_buffer(self, low: int) -> Inst:
        number = low >> 14 & 255
        inst = self.with_flags(o.MTBUF if number & f.WIDE_TYPED else o.MUBUF, number & ~f.WIDE_TYPED, low)
        high, last = self.words[self.at - 1], self.take()
        if low >> 22 & 1:
            raise self.error("sparse residency")
        inst.control = high >> 23 & 127 if number & f.WIDE_TYPED else 0
        inst.src0 = _vgpr(last) if inst.flags & (i.OFFEN | i.IDXEN) else NONE
        inst.src2, inst.src3, inst.imm = self.operand(high >> 9 & 127), self.operand(low & 127), last >> 8
        self.data(inst, high, high)
        return inst

    def wide_flat(self, low: int) -> Inst:
        segment = low >> 24 & 3
        if segment != 1 and segment != 2:
            raise self.error("flat addressing")
        inst = self.with_flags(o.SCRATCH if segment == 1 else o.GLOBAL, low >> 14 & 255, low)
        high, last = self.words[self.at - 1], self.take()
        if inst.op.sources:
            base = self.operand(low & 127)
            inst.src0 = _vgpr(last) if segment == 2 or high >> 17 & 1 else NONE
            inst.src2, inst.imm = NONE if base == NULL else base, _signed(last >> 8, 24)
            self.data(inst, high, high >> 23)
        return inst

    def wide_image(self, low: int, sampled: bool) -> Inst:
        inst = self.with_flags(o.MIMG, low >> 14 & 255, low)
        high, last = self.words[self.at - 1], self.take()
        if sampled != (inst.op.traits & o.SAMPLER != 0):
            raise self.error(f"instruction {low:08x}")
        if sampled and high >> 8 & 1:
            raise self.error("a warning of the level of detail")
        if (low >> f.WIDE_SAMPLE_TFE_AT if sampled else high >> f.WIDE_IMAGE_TFE_AT) & 1:
            inst.flags |= i.TFE
        inst.mask, inst.control, inst.src2 = low >> 22 & 15, low & 7, self.operand(high >> 9 & 127)
        self.data(inst, high, high)
        addresses = [_vgpr(last >> shift) for shift in range(0, 32, 8)]
        if sampled:
            inst.src3 = self.operand(high >> 23 & 127)
        else:
            addresses.append(_vgpr(high >> 24))
        return self.with_addresses(inst, addresses, low)

    def vector_memory(self, word: int) -> Inst:
        kind = word >> 26
        if self.chip.has_wide_accesses:
            if kind == f.WIDE_BUFFER:
                return self.wide_buffer(word)
            if kind == f.WIDE_FLAT:
                return self.wide_flat(word)
            if kind == f.WIDE_IMAGE or kind == f.WIDE_SAMPLE:
                return self.wide_image(word, kind == f.WIDE_SAMPLE)
        elif kind == 0x37:
            return self.flat(word)
        elif kind == 0x38 or kind == 0x3A:
            return self.buffer(word, kind == 0x3A)
        elif kind == 0x3C:
            return self.image(word)
        raise self.error(f"instruction {word:08x}")

    def export(self, low: int) -> Inst:
        inst, high = self.with_flags(o.EXP, 0, low), self.words[self.at - 1]
        inst.mask, inst.control = low & 15, low >> 4 & 63
        used = inst.mask & 1 | inst.mask >> 1 & 2 if inst.flags & i.COMPRESSED else inst.mask
        sources = [_vgpr(high >> 8 * n) if used >> n & 1 else NONE for n in range(4)]
        inst.src0, inst.src1, inst.src2, inst.src3 = sources[0], sources[1], sources[2], sources[3]
        return inst

    def parameter(self, word: int) -> Inst:
        if self.chip.has_parameter_loads:
            inst = self.begin(o.LDSDIR, word >> 20 & 3)
            inst.dst, inst.imm = _vgpr(word), word >> 16 & 15
            if self.chip.has_wide_accesses and not word >> 23 & 1:
                inst.flags = i.AWAITS_SOURCES
        else:
            inst = self.begin(o.VINTRP, word >> 16 & 3)
            inst.dst = _vgpr(word >> 18)
            if inst.op.sources:
                inst.src0 = _vgpr(word)
            elif word & 255 > f.INTERP_P0:
                raise self.error("an interpolation parameter")
            else:
                inst.imm = word & 3
        inst.control = word >> 8 & 255
        return inst

    def by_format(self, word: int) -> Inst:
        kind = word >> 26
        if kind < 0x20:
            return self.short(word)
        if kind < 0x30:
            return self.scalar(word)
        if kind == 0x35:
            return self.long(self.begin(o.VOP3, word >> 16 & 1023), word)
        if kind == 0x32:
            return self.dual(word) if self.chip.has_dual_issue else self.parameter(word)
        if word >> 24 == 0xCC or (word >> 24 == 0xCD and self.chip.has_parameter_loads):
            return self.long(self.begin(o.VINTERP if word >> 24 & 1 else o.VOP3P, word >> 16 & 127), word)
        if word >> 24 == 0xCE and self.chip.has_parameter_loads:
            return self.parameter(word)
        if kind == 0x36:
            return self.lds(word)
        if kind == 0x3D:
            return self.scalar_memory(word)
        if kind == 0x3E:
            return self.export(word)
        return self.vector_memory(word)

    def instruction(self) -> Inst:
        self.start = self.at
        inst = self.by_format(self.take())
        pair = inst.pair
        if has_literal(inst) or (pair is not None and has_literal(pair)):
            inst.literal = self.take()
        inst.address, inst.size = 4 * self.start, 4 * (self.at - self.start)
        if pair is not None:
            pair.literal, pair.address = inst.literal, inst.address
        return inst


def _half(inst: Inst, n: int, code: int) -> int:
    """In short encodings with true16, the top bit of a 16-bit operand's VGPR selects the high half."""
    if inst.op.halves >> n & 1 and code >= VGPR + 128:
        inst.opsel |= 1 << n
        return code - 128
    return code


def decode(data: bytes, chip: Chip) -> list[Inst]:
    """The instructions up to the end of `data` or the first `s_code_end`, after which constants may lie."""
    decoder = _Decoder(data, chip)
    code: list[Inst] = []
    while decoder.at < len(decoder.words) and decoder.words[decoder.at] != CODE_END:
        code.append(decoder.instruction())
    if decoder.at == len(decoder.words) and len(data) % 4:
        decoder.start = decoder.at
        raise decoder.error("the last instruction is cut short")
    return code
