"""Valhall's instructions: the one table behind the encoder, decoder, printer and statistics.

A row is `names | unit | operands and fields`. A name is followed by its opcode and, after `/`, its
secondary opcode, both in hexadecimal; `at:N` puts the secondary opcode at bit N rather than 16. Then:

    d  dd           a destination: one register or an aligned pair
    r  w  rw  x     staging registers: read, written, both, or both as an atomic has them
    $KIND           a source with that swizzle. `$` has none, and `T` is the one that suits the name's type.
                    After it, `-` allows abs and neg, `~` allows inversion, and `2` makes it a pair
    name            a modifier from `fields.CHOICES`
    name:BIT        a flag
    #name:BIT:SIZE  an immediate; `s` after the size makes it signed
"""

from __future__ import annotations

import re
from functools import cache
from typing import Final, final

from tepui.targets.mali.instruction import ABS, ACCESS_BITS, NEG, NOT
from tepui.targets.mali.instruction import swizzle as swizzle_bits
from tepui.targets.mali.valhall.isa.fields import CHOICES, OPCODE_SHIFT, SWIZZLES, Choice, Number

_TEXTURE: Final = "slot skip:39 type width mask dimension wide_indices:8"
_PLACE: Final = "array_enable:10 texel_offset:11"

_ROWS: Final = f"""
NOP 00 | cvt |
BRANCHZ 1f | cvt | $test conservative:35 eq:36 #offset:8:27s
BRANCHZI 2f | cvt | $test $ conservative:35 eq:36 absolute:40
DISCARD.f32 20 | cvt | cmp $f32- $f32-
BARRIER 45 | none | slot
MOV.i32 91/0 CLZ.u32 91/4 CLZ.v4u8 91/6 IABS.v4s8 91/a | cvt | d $
CLZ.v2u16 91/5 | cvt | d $f16
IABS.s32 91/8 IABS.v2s16 91/9 | cvt | d $T
POPCOUNT.i32 91/c BITREV.i32 91/d | sfu | d $
WMASK 95 | cvt | d $ subgroup
V2S16_TO_V2F16 90/7 V2U16_TO_V2F16 90/17 | cvt | d round $i16
S32_TO_F32 90/9 U32_TO_F32 90/19 | cvt | d round $i32
S16_TO_S32 90/4 S16_TO_F32 90/5 U16_TO_U32 90/14 U16_TO_F32 90/15 | cvt | d $f16
S8_TO_S32 90/0 S8_TO_F32 90/1 U8_TO_U32 90/10 U8_TO_F32 90/11 | cvt | d $byte
V2S8_TO_V2S16 90/2 V2S8_TO_V2F16 90/3 V2U8_TO_V2U16 90/12 V2U8_TO_V2F16 90/13 | cvt | d $bytes
F32_TO_S32 90/c F32_TO_U32 90/1c | cvt | d round $-
V2F16_TO_V2S16 90/e V2F16_TO_V2U16 90/1e F16_TO_S32 90/a F16_TO_U32 90/1a | cvt | d round $f16-
F16_TO_F32 90/b | cvt | d round $half-
V2F32_TO_V2F16 a5/4 | cvt | d clamp round $- $-
FROUND.f32 90/d FROUND.v2f16 90/f | cvt | d round $T-
FLUSH.f32 98/0 FLUSH.v2f16 98/1 | cvt | d nan ftz:10 flush_inf:11 $T-
FREXPM.f32 99/0 FREXPM.v2f16 99/1 FREXPE.f32 99/2 FREXPE.v2f16 99/3 | cvt | d sqrt:24 log:25 $T
FRCP.f32 9c/0 FRCP.f16 9c/1 FRSQ.f32 9c/2 FRSQ.f16 9c/3 FLOGD.f32 9c/8 | sfu | d $T-
FSIN_TABLE.u6 9c/4 FCOS_TABLE.u6 9c/5 | sfu | d $
FADD.f32 a4/0 FADD.v2f16 a5/0 | fma | d clamp $T- $T-
FMIN.f32 a4/2 FMIN.v2f16 a5/2 FMAX.f32 a4/3 FMAX.v2f16 a5/3 | cvt | d clamp $T- $T-
LDEXP.f32 a4/6 LDEXP.v2f16 a5/6 | fma | d round $T- $
FEXP.f32 a4/8 | sfu | d clamp $ $-
FADD_LSCALE.f32 a4/9 | fma | d clamp $- $-
FMA.f32 b2 FMA.v2f16 b3 | fma | d clamp $T- $T- $T-
FMA_RSCALE.f32 160 FMA_RSCALE_N.f32 161 FMA_RSCALE_LEFT.f32 162 | fma | d clamp $- $- $- $
FADD_IMM.f32 114 FADD_IMM.v2f16 115 | fma | d $ #constant:8:32
IADD_IMM.i32 110 IADD_IMM.v2i16 111 IADD_IMM.v4i8 112 | cvt | d $ #constant:8:32
IADD.u32 a0/0 IADD.v2u16 a1/0 IADD.v4u8 a2/0 | cvt | d saturate:30 $T $T
IADD.s32 a8/0 IADD.v2s16 a9/0 IADD.v4s8 aa/0 | cvt | d saturate:30 $T $T
ISUB.u32 a0/1 ISUB.v2u16 a1/1 ISUB.v4u8 a2/1 | cvt | d saturate:30 $T $T
ISUB.s32 a8/1 ISUB.v2s16 a9/1 ISUB.v4s8 aa/1 | cvt | d saturate:30 $T $T
IADD.u64 1a3/0 IADD.s64 1ab/0 ISUB.u64 1a3/1 ISUB.s64 1ab/1 | cvt | dd saturate:30 $T2 $T2
SHADDX.u64 1a3/7 SHADDX.s64 1ab/7 | cvt | dd $2 $T2 #shift:20:3
IMUL.i32 a0/a IMUL.v2i16 a1/a IMUL.v4i8 a2/a | sfu | d saturate:30 $T $T
IMULD.u64 1a3/a | sfu | dd saturate:30 $T2 $T2
HADD.u32 a0/b HADD.v2u16 a1/b HADD.v4u8 a2/b | cvt | d rhadd:30 $T $T
HADD.s32 a8/b HADD.v2s16 a9/b HADD.v4s8 aa/b | cvt | d rhadd:30 $T $T
IDP.v4s8 c2/0 IDP.v4u8 c2/1 | fma | at:24 d saturate:30 $ $ $
MKVEC.v2i16 a1/5 | cvt | d $f16 $f16
MKVEC.v2i8 bd | cvt | d $pick $pick $
CLPER.i32 a0/f | sfu | d subgroup lane_op inactive $ $shift
LSHIFT_AND.i32 b4/100 LSHIFT_OR.i32 b4/101 LSHIFT_XOR.i32 b4/102 | sfu | at:24 d not_result:30 $T $shift $~
LSHIFT_AND.v2i16 b5/100 LSHIFT_OR.v2i16 b5/101 LSHIFT_XOR.v2i16 b5/102 | sfu | ^
LSHIFT_AND.v4i8 b6/100 LSHIFT_OR.v4i8 b6/101 LSHIFT_XOR.v4i8 b6/102 | sfu | ^
RSHIFT_AND.i32 b4/0 RSHIFT_OR.i32 b4/1 RSHIFT_XOR.i32 b4/2 | sfu | signed:34 ^
RSHIFT_AND.v2i16 b5/0 RSHIFT_OR.v2i16 b5/1 RSHIFT_XOR.v2i16 b5/2 | sfu | ^
RSHIFT_AND.v4i8 b6/0 RSHIFT_OR.v4i8 b6/1 RSHIFT_XOR.v4i8 b6/2 | sfu | ^
MUX.i32 b8 MUX.v4i8 ba | sfu | d mux $ $ $
MUX.v2i16 b9 | sfu | d mux $f16 $f16 $f16
CSEL.u32 150 CSEL.v2u16 151 CSEL.f32 154 CSEL.v2f16 155 CSEL.s32 158 CSEL.v2s16 159 | cvt | d cmp $ $ $ $
ICMP_OR.u32 f0/0 ICMP_OR.v2u16 f1/0 ICMP_OR.v4u8 f2/0 | cvt | at:24 d cmp result $T $T $
ICMP_OR.s32 f8/0 ICMP_OR.v2s16 f9/0 ICMP_OR.v4s8 fa/0 | cvt | ^
ICMP_AND.u32 f0/1 ICMP_AND.v2u16 f1/1 ICMP_AND.v4u8 f2/1 | cvt | ^
ICMP_AND.s32 f8/1 ICMP_AND.v2s16 f9/1 ICMP_AND.v4s8 fa/1 | cvt | ^
ICMP_MULTI.u32 f0/2 ICMP_MULTI.s32 f8/2 | cvt | ^
FCMP_OR.f32 f4/0 FCMP_OR.v2f16 f5/0 FCMP_AND.f32 f4/1 FCMP_AND.v2f16 f5/1 | cvt | at:24 d cmp result $T- $T- $
CUBEFACE1 c0 CUBEFACE2_V9 c1 | sfu | d $- $- $-
CUBE_SSEL bc/0 CUBE_TSEL bc/1 | sfu | at:24 d $- $- $
LD_VAR_SPECIAL 56 | varying | w vecsize format sample update slot $ #index:12:4
LD_VAR_BUF_IMM.f32 5c LD_VAR_BUF_IMM.f16 5d | varying | w slot vecsize source sample update $ #index:16:8
LD_VAR_BUF.f32 6c LD_VAR_BUF.f16 6d | varying | w slot vecsize source sample update $ $
LD_ATTR_IMM 66/0 LD_TEX_IMM 66/1 | load_store | at:37 w vecsize format slot $ $ #index:20:4 #table:16:4
LD_ATTR 76/0 LD_TEX 76/1 | load_store | at:37 w vecsize format slot $ $ $
LEA_ATTR_IMM 67/0 LEA_TEX_IMM 67/1 | load_store | at:37 w slot $ $ #table:16:4 #index:20:4
LEA_ATTR 77/0 LEA_TEX 77/1 | load_store | at:37 w vecsize slot $ $ $
LEA_BUF_IMM 5e | load_store | w slot $ #table:8:4 #index:12:8
LEA_BUFFER 6b | load_store | w slot $ $
ST_CVT 71 | load_store | r slot cvt_access vecsize format $2 #offset:8:8 $
ATOM.i32 68/3 ATOM.i64 68/5 | load_store | at:27 r slot atom $2 #offset:8:8
ATOM1_RETURN.i32 69/3 ATOM1_RETURN.i64 69/5 | load_store | at:27 w slot atom1 $2 #offset:8:8
ATOM_RETURN.i32 120/3 ATOM_RETURN.i64 120/5 | load_store | at:27 x slot compare:26 atom $2 #offset:8:8
LD_TILE 78 | none | w vecsize format slot $ $ $
BLEND 7f | none | r slot vecsize format $2 #target:8:8 $
ATEST 7d | none | w $ $f32 $
ZS_EMIT 7e | none | w z:25 stencil:24 slot $ $ $
TEX_FETCH 125 | texture | rw {_TEXTURE} {_PLACE} $2
TEX_SINGLE 128 | texture | rw {_TEXTURE} {_PLACE} shadow:12 lod $2
TEX_GATHER 129 | texture | rw {_TEXTURE} {_PLACE} integer_coordinates:13 component shadow:12 $2
TEX_GRADIENT 12a | texture | rw {_TEXTURE} force_delta_enable:12 lod_bias_disable:13 lod_clamp_disable:14 \
    derivative_enable:15 $2
""" + "".join(
    f"""LOAD.i{bits} 60/{code} | load_store | at:27 w access lane{bits} unsigned:39 slot $2 #offset:8:16s
    LD_BUFFER.i{bits} 6a/{code} | load_store | at:27 w lane{bits} unsigned:39 slot $ $
    STORE.i{bits} 61/{code} | load_store | at:27 r access slot $2 #offset:8:16s
    """
    for code, bits in enumerate(ACCESS_BITS)
)

# The top two bits of the destination byte, for each way of using staging registers.
_STAGING_TAGS: Final = {"r": 0x40, "w": 0x80, "rw": 0x00, "x": 0xC0}
_NO_DEST: Final = 0xC0


@final
class SourceField:
    """Where one source and its modifiers are encoded."""

    def __init__(self, shift: int, kind: str, swizzle: Choice | None, marks: str) -> None:
        self.shift = shift
        self.kind = kind + marks
        self.swizzle = swizzle
        self.pair = "2" in marks
        self.flags: dict[int, int] = {}  # the instruction's bit for each of NEG, ABS and NOT
        if "-" in marks:
            self.flags = {NEG: 1 << (38 - shift // 4), ABS: 1 << (39 - shift // 4)}
        elif "~" in marks:
            self.flags = {NOT: 1 << 35}
        self.encodings = {0: 0}  # the instruction's bits for each set of modifiers that a source may have
        if swizzle is not None:
            self.encodings = {
                swizzle_bits(name): code << swizzle.shift
                for name, code in {"": min(swizzle.codes.values()), **swizzle.codes}.items()
                if name != "none"
            }
        for flag, bit in self.flags.items():
            self.encodings.update({given | flag: bits | bit for given, bits in self.encodings.items()})


@final
class Form:
    """One instruction's encoding."""

    def __init__(self, name: str, opcodes: str, unit: str, layout: list[str]) -> None:
        self.name = name
        self.unit = unit
        self.is_message = unit not in ("fma", "cvt", "sfu")
        self.dest_count = 0
        self.staging = ""
        self.sources: list[SourceField] = []
        self.modifiers: list[Choice] = []
        self.immediates: list[Number] = []
        self.has_slot = "slot" in layout
        self.encoded_modifiers: dict[str, int] = {}  # the encoder's memory
        self.secondary_shift = 16
        self._next_byte = 0
        for item in layout:
            self._add(item)
        primary, _, secondary = opcodes.partition("/")
        self.opcode = int(primary, 16)
        self.secondary = int(secondary or "0", 16) << self.secondary_shift
        tag = _STAGING_TAGS.get(self.staging, 0 if self.dest_count else _NO_DEST)
        self.fixed_bits = self.opcode << OPCODE_SHIFT | self.secondary | tag << 40

    def _add(self, item: str) -> None:
        key, _, place = item.partition(":")
        if item in ("d", "dd"):
            self.dest_count = len(item)
        elif item in _STAGING_TAGS:
            self.staging = item
        elif key == "at":
            self.secondary_shift = int(place)
        elif item.startswith("$"):
            self._add_source(item[1:])
        elif item.startswith("#"):
            shift, bits = place.rstrip("s").split(":")
            self.immediates.append(Number(key[1:], int(shift), int(bits), place.endswith("s")))
            if shift == "8":
                self._next_byte += 1
        elif place:
            self.modifiers.append(Choice(key, int(place), f"*no {key}"))
        else:
            self.modifiers.append(Choice(*CHOICES[item]))

    def _add_source(self, item: str) -> None:
        kind = item if item in SWIZZLES else item[:-1]
        marks = item[len(kind) :]
        if "T" in item:
            kind = re.sub(r"^(?:v\d)?(?:(f)|[ius])", lambda found: found[1] or "i", self.name.split(".")[1])
        marks = marks.lstrip("T")
        swizzle = None
        if kind:
            shifts, names = SWIZZLES[kind]
            swizzle = Choice("swizzle", shifts[self._next_byte], names)
        self.sources.append(SourceField(8 * self._next_byte, kind, swizzle, marks))
        self._next_byte += 1


@cache
def rows() -> dict[str, tuple[str, str, list[str]]]:
    """Each instruction's opcodes, unit and layout. `^` in a layout stands for the one above."""
    found = {}
    layout = ""
    for row in _ROWS.strip().splitlines():
        names, unit, own = row.split("|")
        layout = own.replace("^", layout)
        words = names.split()
        for name, opcodes in zip(words[::2], words[1::2], strict=True):
            found[name] = (opcodes, unit.strip(), layout.split())
    return found


_FORMS: Final[dict[str, Form]] = {}


def form_named(name: str) -> Form:
    """An instruction's encoding, built on first use."""
    form = _FORMS.get(name)
    if form is None:
        form = _FORMS[name] = Form(name, *rows()[name])
    return form
