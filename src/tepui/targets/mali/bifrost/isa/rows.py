"""The encodings of Bifrost's FMA and ADD instructions, one a line. `table.py` reads them.

A line is a name, its fixed bits, its sources and then its fields.

Sources are 3 bits each from bit 0 up, a letter each from `table.SOURCE_CODES`; `.` skips three bits.

    a|b|c@9     a field at bit 9 whose values 0, 1, 2 mean the modifiers a, b, c
    -  !  a+b   as a value: no modifier; reserved; two modifiers
    a/-         a value with two spellings, of which the decoder gives the first
    a:1         a modifier of source 1
    NAME@9      one of the `FIELDS`; NAME:1@9 applies it to source 1
    a           with no place: a modifier that this encoding always has
    #20@3       an immediate below 20, at bit 3
    < > <=      the encoding holds only if the codes of sources 0 and 1 compare so
    [kind,rw]   a message, and whether it reads and writes staging registers
    void last   it has no result; it must be in a clause's last tuple

A mnemonic in braces stands for several lines, whose fixed bits are given in the same order.

Left out are the instructions whose effect is undocumented, and the integer forms of the two-source BRANCH,
which Mesa's disassembler cannot tell apart and so cannot vouch for.
"""

from typing import Final

FIELDS: Final = {
    "NEG": "-|neg",
    "ABS": "-|abs",
    "HALF": "-/h0|h1",
    "BYTE": "-/b0|b1|b2|b3",
    "EVEN": "-/b0|b2",
    "WIDEN": "!|-|h0|h1",
    "HALVES": "h00|h10|-/h01|h11",
    "SWAP": "-/h01|h10",
    "BYTES": "b00|b10|b20|b30|b01/-|b11|b21|b31|b02|b12|b22|b32|b03|b13|b23|b33",
    "SPLAT2": "b00|b11|b22|b33",
    "PAIR": "!|b01|b23|b02/-",
    "SPLAT4": "b0000|b1111|b2222|b3333",
    "WIDEN_FMA": "-|h0:1|h1:1|h0:0+h0:1|h0:0+h1:1|h1:0+h1:1|h0:0|h1:0",
    "WIDEN_ADD": "-|h0:1|h1:1|h0:0+h0:1",
    "ABS_FIRST": "-|abs:0",
    "ABS_SECOND": "abs:0|abs:0+abs:1",
    "ROUND": "-|rtp|rtn|rtz",
    "CLAMP": "-|clamp_0_inf|clamp_m1_1|clamp_0_1",
    "FCOND": "eq|gt|ge|ne|lt|le|gtlt|total",
    "RESULT": "-/i1|f1|m1",
    "MASK": "-/i1|m1",
    "NAN": "-/nan_suppress|nan_propagate|c|inverse_c",
    "RSCALE": "-|clamp_0_inf|clamp_m1_1|clamp_0_1|n|n+rtz|scale16|left",
    "MUX": "neg|-/int_zero|fp_zero|bit",
    "ATOMIC": "!|!|aadd|!|!|!|!|!|asmin|asmax|aumin|aumax|aand|aor|axor",
    "ATOMIC1": "ainc|adec|aumax1|asmax1|aor1",
    "SEGMENT": "!|!|wls|!|!|!|!|tl",
    "LOAD_FROM": "!|-|wls|stream|ubo|!|!|tl",
    "STORE_TO": "!|-|wls|stream|pos|vary|!|tl",
    "VECTOR": "-|v2|v3|v4",
    "FORMAT": "f16|f32|s32|u32|s16|u16",
    "SAMPLE": "center+store|centroid+store|sample+store|explicit+store|retrieve|!|!|!"
    "|center+conditional|centroid+conditional|center+clobber|centroid+clobber|sample+clobber|explicit+clobber",
    "LOD": "computed_lod|-/zero_lod",
    "INACTIVE": "zero|umax|i1|v2i1|smin|smax|v2smin|v2smax|v4smin|v4smax|f1|v2f1|infn|inf|v2infn|v2inf",
}

FMA_ROWS: Final = """
NOP 701963 . void
MOV.i32 701968 p
FMA.f32 000000 ppa WIDEN_FMA@9 ABS:0@12 ROUND@13 CLAMP@15 NEG:1@17 NEG:2@18 ABS:1@19 ABS:2@20
FMA.v2f16 400000 ppa HALVES:0@9 HALVES:1@11 ROUND@13 CLAMP@15 NEG:1@17 NEG:2@18 HALVES:2@19
FMA_RSCALE.f32 280000 ppaa RSCALE@12 ABS:0@15 NEG:1@16 NEG:2@17
FADD.f32 2c0000 pp ABS:1@6 NEG:0@7 NEG:1@8 WIDEN_FMA@9 ABS:0@12 ROUND@13 CLAMP@15
FADD.v2f16 6c0000 pp <= ABS_FIRST@6 NEG:0@7 NEG:1@8 HALVES:0@9 HALVES:1@11 ROUND@13 CLAMP@15
FADD.v2f16 6c0000 pp > ABS_SECOND@6 NEG:0@7 NEG:1@8 HALVES:0@9 HALVES:1@11 ROUND@13 CLAMP@15
FADD_LSCALE.f32 70f400 pp ABS:0@6 NEG:0@7 ABS:1@8 NEG:1@9
FCMP.f32 240000 pp ABS:1@6 NEG:0@7 NEG:1@8 WIDEN_FMA@9 ABS:0@12 FCOND@13 RESULT@16
FCMP.v2f16 640000 pp <= ABS_FIRST@6 NEG:0@7 NEG:1@8 HALVES:0@9 HALVES:1@11 eq|gt|ge|ne|lt|le|gtlt@13 RESULT@16
FCMP.v2f16 640000 pp > ABS_SECOND@6 NEG:0@7 NEG:1@8 HALVES:0@9 HALVES:1@11 eq|gt|ge|ne|lt|le|gtlt@13 RESULT@16
FROUND.f32 70c020 p WIDEN:0@3 ABS:0@7 NEG:0@8 ROUND@9
FROUND.v2f16 70c000 p HALVES:0@3 ABS:0@7 NEG:0@8 ROUND@9
FREXPE.f32 701c20 p WIDEN:0@3 NEG:0@6 -|sqrt@8
FREXPE.f32 701e20 p WIDEN:0@3 log
FREXPE.v2f16 701c00 p HALVES:0@3 NEG:0@6 -|sqrt@8
FREXPM.f32 701b20 p WIDEN:0@3 ABS:0@6 -|sqrt@7
FREXPM.f32 701a20 p WIDEN:0@3 ABS:0@6 NEG:0@7 log
FREXPM.v2f16 701b00 p HALVES:0@3 ABS:0@6 -|sqrt@7
CSEL.{f32,v2f16} 2e0000,6e0000 ppaa eq|gt|ge@12
CSEL.{i32,v2i16} 2e3000,6e3000 ppaa eq
CSEL.{s32,u32,v2s16,v2u16} 2e4000,2e6000,6e4000,6e6000 ppaa gt|ge@12
F16_TO_F32 700d10 p HALF:0@3
V2F32_TO_V2F16 6e8000 pp -|abs:0+abs:1@6 -|neg:0+neg:1@7 CLAMP@8 ROUND@10
{S16_TO_S32,U16_TO_U32} 700cc0,700cc8 p HALF:0@4
{S8_TO_S32,U8_TO_U32} 700b40,700b48 p BYTE:0@4
MKVEC.v2i16 70f000 pp HALF:0@6 HALF:1@7
MKVEC.v4i8 710000 ppaa EVEN:0@12 EVEN:1@13 EVEN:2@14 EVEN:3@15
{IADDC,ISUBB}.i32 27fc00,27fe00 ppa
SHADDXL.i64 70e600 pp #8@6
SHADDXL.{u32,s32} 70e000,70e800 pp #8@6 h0:1|h1:1|-@9
IMUL.i32 73c0c0 pp
IMUL.i32 73c8c0 pp h0:1|h1:1@9 zext|sext@10
IMUL.i32 73b0c0 pp b0:1|b1:1|b2:1|b3:1@9 zext|sext@11
IMUL.v2i16 7240c0 pp HALVES:0@9 HALVES:1@11
IMUL.v4i8 73e0c0 pp
IMUL.v4i8 7380c0 pp SPLAT4:1@9
IDP.v4i8 73e8c0 pp zext0|sext0@9 zext1|sext1@10
BITREV.i32 701fc0 p
POPCOUNT.i32 73c6d8 p
CLZ.{u32,v4u8} 701fd0,701f90 p -|mask@3
CLZ.v2u16 701ec0 p -|mask@3 HALVES:0@4
{L,R}SHIFT_AND.i32 311000,301000 ppa BYTE:2@9 -|not:1@14 not|-@15
{L,R}SHIFT_AND.v2i16 310800,300800 ppa SPLAT2:2@9 -|not:1@14 not|-@15
{L,R}SHIFT_AND.v2i16 311800,301800 ppa PAIR:2@9 -|not:1@14 not|-@15
{L,R}SHIFT_AND.v4i8 310000,300000 ppa SPLAT4:2@9 -|not:1@14 not|-@15
{L,R}SHIFT_AND.v4i8 311800,301800 ppa -|not:1@14 not|-@15
{L,R}SHIFT_OR.i32 313000,303000 ppa BYTE:2@9 not:1|-@14 -|not@15
{L,R}SHIFT_OR.v2i16 312800,302800 ppa SPLAT2:2@9 not:1|-@14 -|not@15
{L,R}SHIFT_OR.v2i16 313800,303800 ppa PAIR:2@9 not:1|-@14 -|not@15
{L,R}SHIFT_OR.v4i8 312000,302000 ppa SPLAT4:2@9 not:1|-@14 -|not@15
{L,R}SHIFT_OR.v4i8 313800,303800 ppa not:1|-@14 -|not@15
{L,R}SHIFT_XOR.i32 325000,321000 ppa BYTE:2@9 -|not@13
{L,R}SHIFT_XOR.v2i16 324800,320800 ppa SPLAT2:2@9 -|not@13
{L,R}SHIFT_XOR.v2i16 325800,321800 ppa PAIR:2@9 -|not@13
{L,R}SHIFT_XOR.v4i8 324000,320000 ppa SPLAT4:2@9 -|not@13
{L,R}SHIFT_XOR.v4i8 325800,321800 ppa -|not@13
ARSHIFT.i32 335000 pza BYTE:2@9
ARSHIFT.v2i16 334800 pza SPLAT2:2@9
ARSHIFT.v2i16 335800 pza PAIR:2@9
ARSHIFT.v4i8 334000 pza SPLAT4:2@9
ARSHIFT.v4i8 335800 pza
CUBEFACE1 706800 ppa -|neg:0+neg:1+neg:2@9
DTSEL_IMM 70f3e0 p attribute_1|attribute_2|-|flat@3
SEG_ADD 701500 p SEGMENT@3 -|preserve_null@7
{ATOM_C,ATOM_C_RETURN}.i32 2f4000,2f6000 qqn ATOMIC@9 void
{ATOM_C1,ATOM_C1_RETURN}.i32 2f5e00,2f7e00 qq ATOMIC1@6 void
ATOM_POST.i32 6ee400 pp ATOMIC@6
"""

ADD_ROWS: Final = """
NOP 3d964 . void
MOV.i32 3d968 a
FADD.f32 20000 ss ABS:1@6 NEG:0@7 NEG:1@8 WIDEN_ADD@9 CLAMP@11 ROUND@13 ABS:0@15
FADD.v2f16 a0000 aa ABS:1@6 NEG:0@7 NEG:1@8 HALVES:0@9 HALVES:1@11 ROUND@13 ABS:0@15
FADD_RSCALE.f32 88000 aaa -|!|clamp_0_1@9 ABS:1@12 NEG:0@13 NEG:1@14 ABS:0@16
{FMAX,FMIN}.f32 00000,10000 aa ABS:1@6 NEG:0@7 NEG:1@8 CLAMP@11 NAN@13 ABS:0@15
{FMAX,FMIN}.v2f16 80000,90000 aa <= ABS_FIRST@6 NEG:0@7 NEG:1@8 HALVES:0@9 HALVES:1@11 NAN@13
{FMAX,FMIN}.v2f16 80000,90000 aa > ABS_SECOND@6 NEG:0@7 NEG:1@8 HALVES:0@9 HALVES:1@11 NAN@13
FCMP.f32 30000 ss FCOND@6 WIDEN_ADD@9 ABS:0@11 ABS:1@12 NEG:0@13 RESULT@14
FCMP.v2f16 b0000 aa FCOND@6 HALVES:0@9 HALVES:1@11 NEG:0@13 RESULT@14
FROUND.f32 3e820 s WIDEN:0@3 ABS:0@7 NEG:0@8 ROUND@9
FROUND.v2f16 3e800 a HALVES:0@3 ABS:0@7 NEG:0@8 ROUND@9
FREXPE.f32 3dc20 s WIDEN:0@3 NEG:0@6 -|sqrt@8
FREXPE.f32 3de20 s WIDEN:0@3 log
FREXPE.v2f16 3dc00 a HALVES:0@3 NEG:0@6 -|sqrt@8
FREXPM.f32 3db20 s WIDEN:0@3 ABS:0@6 -|sqrt@7
FREXPM.f32 3da20 s WIDEN:0@3 ABS:0@6 NEG:0@7 log
FREXPM.v2f16 3db00 a HALVES:0@3 ABS:0@6 -|sqrt@7
LDEXP.{f32,v2f16} 74c00,74e00 aa ROUND@6
{FRCP,FRSQ}.f32 66000,66100 n NEG:0@3 ABS:0@4
{FRCP,FRSQ}.f16 67080,67280 n NEG:0@3 ABS:0@4 HALF:0@8
FEXP.f32 66ac0 nn
FLOGD.f32 66340 n
{FSIN,FCOS}_TABLE.u6 67a80,67a88 n
F16_TO_F32 3cd10 s HALF:0@3
F16_TO_{S32,U32} 3c500,3c508 s ROUND@4 HALF:0@7
F32_TO_{S32,U32} 3c980,3c988 a ROUND@4
{S32,U32}_TO_F32 3cbc0,3cbc8 a ROUND@4
{S16_TO_F32,U16_TO_F32,S16_TO_S32,U16_TO_U32} 3cce0,3cce8,3ccc0,3ccc8 s HALF:0@4
{S8_TO_F32,U8_TO_F32,S8_TO_S32,U8_TO_U32} 3cb80,3cb88,3cb40,3cb48 s BYTE:0@4
V2F32_TO_V2F16 76000 aa -|abs:0+abs:1@6 -|neg:0+neg:1@7 CLAMP@8 ROUND@10
V2F16_TO_{V2S16,V2U16} 3c200,3c208 a ROUND@4 HALVES:0@6
{V2S16,V2U16}_TO_V2F16 3c600,3c608 a ROUND@4 HALVES:0@6
{V2S8_TO_V2F16,V2U8_TO_V2F16,V2S8_TO_V2S16,V2U8_TO_V2U16} 3c800,3c808,3c700,3c708 b BYTES:0@4
MKVEC.v2i16 75300 ss HALF:0@6 HALF:1@7
SWZ.v2i16 3d948 a h00:0|h10:0|!|h11:0@4
SWZ.v4i8 3df40 a b0000:0|b1111:0|b2222:0|b3333:0|b0011:0|b2233:0|b1032:0|b3210:0@3
{IADD,ISUB}.s32 bc600,bd600 as -|sat@8
{IADD,ISUB}.s32 bec00,bfc00 as -|sat@8 h0:1|h1:1@9
{IADD,ISUB}.s32 be000,bf000 as -|sat@8 b0:1|b1:1|b2:1|b3:1@9
{IADD,ISUB}.u32 bc600,bd600 as
{IADD,ISUB}.u32 bc780,bd780 as sat
{IADD,ISUB}.u32 bec80,bfc80 as -|sat@8 h0:1|h1:1@9
{IADD,ISUB}.u32 be080,bf080 as -|sat@8 b0:1|b1:1|b2:1|b3:1@9
{IADD,ISUB}.v2s16 bc800,bd800 av -|sat@8 SWAP:1@9 SWAP:0@10
{IADD,ISUB}.v2s16 bec40,bfc40 av -|sat@8 h00:1|h11:1@9
{IADD,ISUB}.v2s16 be800,bf800 av -|sat@8 b01:1|b23:1@9
{IADD,ISUB}.v2u16 bc800,bd800 av SWAP:1@9 SWAP:0@10
{IADD,ISUB}.v2u16 bec40,bfc40 av h00:1|h11:1@9
{IADD,ISUB}.v2u16 bc980,bd980 av sat SWAP:1@9 SWAP:0@10
{IADD,ISUB}.v2u16 bedc0,bfdc0 av sat h00:1|h11:1@9
{IADD,ISUB}.v2u16 be880,bf880 av -|sat@8 b01:1|b23:1@9
{IADD,ISUB}.v4s8 bc400,bd400 as -|sat@8
{IADD,ISUB}.v4s8 be040,bf040 as -|sat@8 SPLAT4:1@9
{IADD,ISUB}.v4s8 be840,bf840 as -|sat@8 b0101:1|b2323:1@9
{IADD,ISUB}.v4u8 bc400,bd400 as
{IADD,ISUB}.v4u8 be040,bf040 as SPLAT4:1@9
{IADD,ISUB}.v4u8 bc580,bd580 as sat
SHADDXH.i32 3f8c0 aa
HADD.{s32,u32} bc640,bc6c0 aa -/rtn|rtp@12
IABS.{s32,v4s8} 3dea0,3deb0 a
IABS.v2s16 3de88 a HALVES:0@4
ICMP.{i32,v4i8} 7b300,7b100 aa eq|ne@6 MASK@10
ICMP.{s32,u32,v4s8,v4u8} 7b200,7b280,7b000,7b080 aa gt|ge@6 MASK@10
ICMP.v2i16 7a000 aa HALVES:0@6 HALVES:1@8 MASK@10 eq|ne@11
ICMP.{v2s16,v2u16} 78000,78800 aa HALVES:0@6 HALVES:1@8 MASK@10 gt|ge@12
MUX.i32 74000 aaa MUX@9
MUX.v2i16 70000 aaa MUX@9 SWAP:2@11 SWAP:1@12 SWAP:0@13
MUX.v4i8 74800 aaa neg|-/int_zero@9
CLPER.i32 7c000 ra -|xor|accumulate|shift@6 subgroup2|subgroup4|subgroup8@8 INACTIVE@10
WMASK 3d700 a #2@3 subgroup2|subgroup4|subgroup8@4
CUBEFACE2 3de58 a
CUBE_{S,T}SEL 3e000,3e400 aaa -|neg:0+neg:1@9
SEG_ADD 3d500 a SEGMENT@3 -|preserve_null@7

JUMP 6fe34 ..n void last
BRANCHZ.i32 6f800 a.n ne|eq@3 void last
BRANCHZ.i16 6f800 a.n ne|eq@3 !|h1:0|h0:0@4 void last
BRANCHZ.{u32,s32} 6f000,6f008 a.n lt|le|ge|gt@9 void last
BRANCHZ.f32 6f000 a.n !|!|!|!|!|ne|ge|le@9 void last
BRANCHZ.f32 6f008 a.n !|!|!|!|!|eq|gt|lt@9 void last
BRANCH.f32 68000 aan < !|!|!|!|!|eq|gt|lt@9 void last
BRANCH.f32 68000 aan > !|!|!|!|!|ne|ge|le@9 void last
DISCARD.f32 c8c00 aa [none,] eq|ne|lt|le@6 void
DISCARD.f32 c8800 aa [none,] eq|ne|lt|le@6 h0:0|h1:0@8 h0:1|h1:1@9 void
BARRIER d7874 . [barrier,] void last

LOAD.i8 60000 aa [load,w] LOAD_FROM@6 -/b0|b1|b2|b3@9
LOAD.i8 63400 aa [load,w] LOAD_FROM@6 w0 sext|zext@9
LOAD.i16 60800 aa [load,w] LOAD_FROM@6 -/h0|h1@9
LOAD.i16 63000 aa [load,w] LOAD_FROM@6 w0 sext|zext@9
LOAD.{i24,i32,i48,i64,i96,i128} 65000,60c00,65200,60e00,65400,61000 aa [load,w] LOAD_FROM@6
STORE.{i8,i16,i24,i32} 62000,62800,65800,62c00 aa [store,r] STORE_TO@6 void
STORE.{i48,i64,i96,i128} 65a00,62e00,65c00,61200 aa [store,r] STORE_TO@6 void
{AXCHG,ACMPXCHG}.i32 640c0,644c0 aa [atomic,rw] -|wls@9
ATOM_CX d7400 aaa [atomic,rw]
LD_CVT c9000 aan [load,w] VECTOR@9
ST_CVT c9800 aan [store,r] VECTOR@9 void
LD_ATTR_IMM 40000 aa [attribute,w] #16@6 VECTOR@11 FORMAT@13
LD_ATTR_IMM c4000 aa [attribute,w] #16@6 VECTOR@11 auto
{LD_ATTR,LD_ATTR_TEX} 40400,40600 aaa [attribute,w] VECTOR@11 FORMAT@13
{LD_ATTR,LD_ATTR_TEX} c4400,c4600 aaa [attribute,w] VECTOR@11 auto
LEA_ATTR_IMM c0000 aa [attribute,w] #16@6 FORMAT@11
LEA_ATTR_IMM c8000 aa [attribute,w] #16@6 auto
{LEA_ATTR,LEA_ATTR_TEX} c0400,c0600 aaa [attribute,w] FORMAT@11
{LEA_ATTR,LEA_ATTR_TEX} c8400,c8600 aaa [attribute,w] auto
LD_VAR 500c0 aa [varying,w] VECTOR@8 SAMPLE@10 f32|f16@19
LD_VAR_SPECIAL 528a0 a [varying,w] point+v2|!|frag_w|frag_z@3 center+clobber|centroid+clobber@10 f32|f16@19
LD_VAR_IMM 50000 a [varying,w] #20@3 VECTOR@8 SAMPLE@10 f32|f16@19
LD_VAR_FLAT 538c3 .a [varying,w] VECTOR@8 f32|u32@10
LD_VAR_FLAT d38c3 .a [varying,w] VECTOR@8 f16|s32@10
LD_VAR_FLAT cf8c3 .a [varying,w] VECTOR@8 auto
LD_VAR_FLAT_IMM 53803 . [varying,w] #20@3 VECTOR@8 f32|u32@10
LD_VAR_FLAT_IMM d3803 . [varying,w] #20@3 VECTOR@8 f16|s32@10
LD_VAR_FLAT_IMM cf803 . [varying,w] #20@3 VECTOR@8 auto
TEXC d7000 aan [tex,rw] -|skip@9
TEXS_2D.{f32,f16} 58000,d8000 aa [tex,w] #8@6 #8@10 -|skip@9 LOD@13
TEXS_CUBE.{f32,f16} 5c000,dc000 aaa [tex,w] #4@10 #4@12 -|skip@9
VAR_TEX.{f32,f16} ca000,ca100 . [vartex,w] #8@0 #4@3 center+store|retrieve@5 -|skip@7 LOD@9
ATEST c8f00 cn [atest,w] WIDEN:1@6
ZS_EMIT d7800 aaa [z_stencil,w] !|stencil|z|stencil+z@9
LD_TILE cb000 aan [tile,w] VECTOR@9
BLEND ca800 ann [blend,r] last
"""
