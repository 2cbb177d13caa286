"""The rewrites that only this target makes."""

from typing import Final

from tepui.opt.rule import Rule, exact, inexact

# The reader has other formulas for these, so FMix would not read back as the same bits.
_SPECIAL_MIXES: Final[list[Rule]] = exact(
    "mix(a, b, T) -> fadd(fadd(a, fneg(fmul(a, T))), fmul(b, T))",
    "mix(A, B, t) -> fadd(fadd(A, fneg(fmul(A, t))), fmul(B, t))",
)

_FUNCTIONS: Final[list[Rule]] = exact("fclamp(a, 0.0, 1.0) -> fsat(a)") + inexact(
    "mix(a, b, T) -> fadd(fmul(a, fadd(fneg(T), 1.0)), fmul(b, T))",
    "mix(a, b, b2f(c)) -> bcsel(c, b, a)",
    "mix(a, a, t) -> a",
    "fmod(a, 1.0) -> ffract(a)",
)

_CONSTANTS: Final[list[Rule]] = inexact(
    # Drivers do this too, and the constant can then meet others.
    "fdiv(a[32], B) -> fmul(a, frcp(B)) if flt(fabs(B), 1e30) and flt(1e-30, fabs(B))",
    # One multiply-add. `B * C` must be exact, so that `a = -B` still gives zero.
    "fmul(once(fadd(a[32], B)), C) -> fadd(fmul(a, C), fmul(B, C))"
    " if fge(4.0, fabs(B)) and flt(fabs(C), 6e4) and feq(ffma(B, C, fneg(fmul(B, C))), 0.0)",
)

# What both arms of a flattened `if` do is done once.
_SELECTS: Final[list[Rule]] = exact(
    *[f"bcsel(c, once({op}(a)), once({op}(b))) -> {op}(bcsel(c, a, b))" for op in ("ffract", "fsqrt")],
    *[
        f"bcsel(c, once({op}(a, x)), once({op}(a, y))) -> {op}(a, bcsel(c, x, y))"
        for op in ("fmul", "fadd", "iadd", "imul")
    ],
) + inexact("fadd(once(bcsel(c, a, 0.0)), once(bcsel(c, b, 0.0))) -> bcsel(c, fadd(a, b), 0.0)")

# Where the halves of a word may come from, each with the word that holds it alone.
_LOW_HALVES: Final = {
    "f2f(a[32])": "pack_halves(a, 0.0)",
    "u2u(a[32])": "iand(a, 0xffff)",
    "high_16(a)": "ushr(a, 16)",
    "A": "u2u(A)",
}
_HIGH_HALVES: Final = {
    "f2f(b[32])": "pack_halves(0.0, b)",
    "u2u(b[32])": "ishl(b, 16)",
    "high_16(b)": "iand(b, 0xffff0000)",
    "B": "pack_32(0, B)",
}

# A shader that only packs halves must not come to need Float16 and Int16. A driver may also drop a pair of
# OpFConverts, and with it the rounding that the shader asked for.
_HALVES: Final[list[Rule]] = exact(
    "pack_32(f2f(a[32]), f2f(b[32])) -> pack_halves(a, b)",
    *[
        f"pack_32({low}, {high}) -> ior({low_word}, {high_word})"
        for low, low_word in _LOW_HALVES.items()
        for high, high_word in _HIGH_HALVES.items()
        if (low, high) not in (("A", "B"), ("f2f(a[32])", "f2f(b[32])"))
    ],
    "u2u[32](f2f[16](a[32])) -> pack_halves(a, 0.0)",
    "f2f[32](u2u[16](a[32])) -> unpack_low_half(a)",
    "f2f[32](high_16(a)) -> unpack_high_half(a)",
    "f2f[32](f2f[16](a[32])) -> unpack_low_half(pack_halves(a, 0.0))",
)

EARLY_RULES: Final[list[Rule]] = _FUNCTIONS + _SPECIAL_MIXES + _CONSTANTS + _SELECTS
LATE_RULES: Final[list[Rule]] = _HALVES + _SPECIAL_MIXES + _SELECTS
