"""The bit fields that Valhall instructions are made of."""

from __future__ import annotations

from typing import Final, final

from tepui.targets.mali.instruction import special

DEST_SHIFT: Final = 40
OPCODE_SHIFT: Final = 48
PAGE_SHIFT: Final = 57
FLOW_SHIFT: Final = 59
SLOT_SHIFT: Final = 30
READ_COUNT_SHIFT: Final = 33
WRITE_COUNT_SHIFT: Final = 36
SEPARATE_WRITE_SHIFT: Final = 16

# The top two bits of a source byte.
LAST_USE_TAG: Final = 0x40
UNIFORM_TAG: Final = 0x80
CONSTANT_TAG: Final = 0xC0
SPECIAL_TAG: Final = 0xE0

# The constants that any source can name, in encoding order.
# fmt: off
CONSTANTS: Final = (
    0x00000000, 0xFFFFFFFF, 0x7FFFFFFF, 0xFAFCFDFE, 0x01000000, 0x80002000, 0x70605030, 0xC0B0A090,
    0x03020100, 0x07060504, 0x0B0A0908, 0x0F0E0D0C, 0x13121110, 0x17161514, 0x1B1A1918, 0x1F1E1D1C,
    0x3F800000, 0x3DCCCCCD, 0x3EA2F983, 0x3F317218, 0x40490FDB, 0x00000000, 0x477FFF00, 0x5C005BF8,
    0x2E660000, 0x34000000, 0x38000000, 0x3C000000, 0x40000000, 0x44000000, 0x48000000, 0x42480000,
)
# fmt: on
CONSTANT_INDEX: Final = {bits: CONSTANTS.index(bits) for bits in CONSTANTS}

# Where each special source is: 32 x its FAU page, plus its place in the page.
SPECIAL_PLACES: Final = {
    special(name, word): 32 * page + 2 * pair + word
    for name, page, pair in (
        ("warp_id", 0, 2),
        ("framebuffer_size", 0, 4),
        ("atest_datum", 0, 5),
        ("sample", 0, 6),
        *[(f"blend_descriptor_{target}", 0, 8 + target) for target in range(8)],
        ("thread_local_pointer", 1, 1),
        ("workgroup_local_pointer", 1, 3),
        ("resource_table_pointer", 1, 7),
        ("lane_id", 3, 1),
        ("core_id", 3, 3),
        ("program_counter", 3, 15),
    )
    for word in (0, 1)
}


@final
class Choice:
    """A field that picks one of a list of names. `*` marks the default, and `-` a reserved code."""

    def __init__(self, key: str, shift: int, names: str) -> None:
        spelled = names.split()
        self.key = key
        self.shift = shift
        self.mask = (1 << (len(spelled) - 1).bit_length()) - 1
        self.names = ["" if name.startswith("*") else name for name in spelled]
        self.codes = {name: code for code, name in enumerate(self.names) if name != "-"}
        self.codes.update({name[1:]: code for code, name in enumerate(spelled) if name.startswith("*")})
        self.default = self.codes.get("", 0)


@final
class Number:
    """A field that holds an immediate."""

    def __init__(self, key: str, shift: int, bits: int, signed: bool) -> None:
        self.key = key
        self.shift = shift
        self.mask = (1 << bits) - 1
        self.lowest = -(1 << (bits - 1)) if signed else 0


# The flow field. Codes 1 to 7 are masks of the slots to wait for.
FLOW_NAMES: Final = [
    "",
    *"wait0 wait1 wait01 wait2 wait02 wait12 wait012 wait0126 wait reconverge - - discard - end".split(),
]
WAIT_0126: Final = 8
WAIT_ALL: Final = 9
RECONVERGE: Final = 10
DISCARD: Final = 13
END: Final = 15

# Modifiers, by their name in the instruction table: key, first bit and values.
CHOICES: Final = {
    "slot": ("slot", 30, "slot0 slot1 slot2 - - - - slot7"),
    "cmp": ("cmpf", 32, "eq gt ge ne lt le gtlt total"),
    "result": ("result_type", 30, "i1 f1 m1 u1"),
    "round": ("round", 30, "*rte rtp rtn rtz"),
    "clamp": ("clamp", 32, "*none clamp_0_inf clamp_m1_1 clamp_0_1"),
    "mux": ("mux", 32, "neg *int_zero fp_zero bit"),
    "nan": ("nan_mode", 8, "*none flush_nan quiet_nan"),
    "subgroup": ("subgroup", 36, "subgroup2 subgroup4 subgroup8 *subgroup16"),
    "lane_op": ("lane_op", 32, "*none xor accumulate shift"),
    "inactive": (
        "inactive_result",
        22,
        "*zero umax i1 v2i1 smin smax v2smin v2smax v4smin v4smax f1 v2f1 infn inf v2infn v2inf",
    ),
    "vecsize": ("vecsize", 28, "*none v2 v3 v4"),
    "format": ("register_format", 24, "auto - f32 f16 s32 s16 u32 u16"),
    "source": ("source_format", 24, "src_flat32 src_flat16 src_f32 src_f16"),
    "sample": ("sample", 38, "center centroid sample explicit"),
    "update": ("update", 36, "store retrieve - clobber"),
    "access": ("memory_access", 24, "*none istream estream force"),
    "cvt_access": ("memory_access", 37, "*none istream estream force"),
    "atom": ("atom_opc", 22, "- - aadd - - - - - asmin asmax aumin aumax aand aor axor axchg"),
    "atom1": ("atom_opc", 22, "ainc adec aumax1 asmax1 aor1"),
    "lane8": ("lane_dest", 36, "*b0 b1 b2 b3 h0 h1 w0 d0"),
    "lane16": ("lane_dest", 36, "*h0 h1 w0 d0"),
    "lane24": ("lane_dest", 36, "*identity -"),
    "lane32": ("lane_dest", 36, "*w0 d0"),
    "lane48": ("lane_dest", 36, "- - - - *identity"),
    "lane64": ("lane_dest", 36, "- - - - - - - *identity"),
    "lane96": ("lane_dest", 36, "- - - - - - *identity"),
    "lane128": ("lane_dest", 36, "- - - - - - - *identity"),
    "type": ("register_type", 26, "reserved f u s"),  # Mesa 25.0 leaves it at 0
    "width": ("register_width", 46, "16 32"),
    "mask": ("write_mask", 22, "- r g rg b rb gb rgb a ra ga rga ba rba gba *rgba"),
    "dimension": ("dimension", 28, "1d 2d 3d cube"),
    "lod": ("lod_mode", 13, "zero computed - - explicit computed_bias grdesc"),
    "component": ("fetch_component", 14, "gather4_r gather4_g gather4_b gather4_a"),
}

# Source swizzles, by their name in the instruction table: first bit for each source, and values.
SWIZZLES: Final = {
    "f32": ((28, 26, 24), "*none h0 h1"),
    "f16": ((28, 26, 24), "h00 h10 *h01 h11"),
    "i8": ((36, 26), "*b0123 b3210 b0101 b2323 b0000 b1111 b2222 b3333 b2301 b1032 b0011 b2233"),
    "i16": ((36, 26), "h00 h10 *h01 h11 b00 b20 b02 b22 b11 b31 b13 b33 b01 b23"),
    "i32": ((36, 26), "*none - h0 h1 b0 b1 b2 b3"),
    "i64": ((36, 26), "*none - h0 h1 b0 b1 b2 b3 w0"),
    "shift": ((0, 26), "- - - - b00 b11 b22 b33 - - b01 b23"),
    "bytes": ((36,), "b00 b10 b20 b30 b01 b11 b21 b31 b02 b12 b22 b32 b03 b13 b23 b33"),
    "byte": ((28,), "b0 b1 b2 b3"),
    "half": ((28,), "h0 h1"),
    "pick": ((38, 36), "b0 b1 b2 b3"),
    "test": ((37,), "*none h0 h1 and lowbits"),
}
