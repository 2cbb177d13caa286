"""Rules that make the target's compound ops, once the algebra that they would hide is done."""

from typing import Final

from tepui.opt.rule import Rule, exact, inexact

_IS_LOW_MASK: Final = "ieq(iand(C, iadd(C, 1)), 0) and ine(C, -1)"

_FIELDS: Final[list[Rule]] = exact(
    f"iand(once(ushr(a[32], b)), C) -> ubfe(a, b, bit_count(C)) if {_IS_LOW_MASK}",
    f"iand(once(ishr(a[32], B)), C) -> ubfe(a, B, bit_count(C)) if {_IS_LOW_MASK} and uge(ushr(-1, B), C)",
    "ushr(once(iand(a[32], C)), B) -> ubfe(a, B, bit_count(ushr(C, B)))"
    " if ieq(iand(ushr(C, B), iadd(ushr(C, B), 1)), 0) and ine(ushr(C, B), -1)",
    "ushr(once(ishl(a[32], B)), C) -> ubfe(a, isub(C, B), isub(32, C)) if ult(B, C) and ult(C, 32)",
    "ishr(once(ishl(a[32], B)), C) -> ibfe(a, isub(C, B), isub(32, C))"
    " if uge(C, B) and ult(C, 32) and ine(C, 0)",
    "iand(a[32], once(iadd(once(ishl(1, b)), -1))) -> ubfe(a, 0, b)",
    "iadd(once(ishl(1, a)), -1) -> bit_mask(a, 0)",
    "ior(once(iand(a, b)), once(iand(inot(a), c))) -> bit_select(a, b, c)",
    "ior(once(iand(a, B)), once(iand(c, D))) -> bit_select(B, a, c) if ieq(B, inot(D))",
    "ixor(once(iand(once(ixor(b, c)), a)), c) -> bit_select(a, b, c)",
)

_INTEGERS: Final[list[Rule]] = exact(
    "imul(a[32], b) -> umul24(a, b) if ult(a, 0x1000000) and ult(b, 0x1000000)",
    "imul(a[32], B) -> imul24(a, B) if ult(a, 0x800000) and ult(iadd(B, 0x800000), 0x1000000)",
    "imul(ibfe(a, b, C), ibfe(d, e, C)) -> imul24(ibfe(a, b, C), ibfe(d, e, C)) if ult(C, 25)",
    "bcsel(once(ult(a, b)), 0, once(isub(a, b))) -> usub_sat(a, b)",
)

# A sum that ends in a lone product takes one more addend for nothing.
_SUMS: Final[list[Rule]] = inexact(
    "fadd(once(ffma(a, b, once(fmul(c, d)))), z) -> ffma(a, b, ffma(c, d, z))",
    "fadd(once(ffma(a, b, once(ffma(c, d, once(fmul(e, f)))))), z) -> ffma(a, b, ffma(c, d, ffma(e, f, z)))",
    "fadd(once(ffma(a, b, once(ffma(c, d, once(ffma(e, f, once(fmul(g, h)))))))), z)"
    " -> ffma(a, b, ffma(c, d, ffma(e, f, ffma(g, h, z))))",
    "fadd(once(fneg(once(ffma(a, b, once(fmul(c, d)))))), z) -> ffma(fneg(a), b, ffma(fneg(c), d, z))",
    "fadd(once(fneg(once(ffma(a, b, once(ffma(c, d, once(fmul(e, f)))))))), z)"
    " -> ffma(fneg(a), b, ffma(fneg(c), d, ffma(fneg(e), f, z)))",
) + exact("fneg(fneg(a)) -> a")

# For a target whose `ffma` is fused and takes two constants. With a power of two their product is exact, so
# this rounds once where the original did twice.
_IS_POWER: Final = "(feq(fabs({0}), 0.5) or feq(fabs({0}), 1.0) or feq(fabs({0}), 2.0))"  # the common ones
SCALED_SUMS: Final[list[Rule]] = inexact(
    "fmul(once(fadd(a[32], B)), C) -> ffma(a, C, fmul(B, C)) if flt(fabs(B), 1024.0) and flt(fabs(C), 1e30)"
    f" and ({_IS_POWER.format('B')} or {_IS_POWER.format('C')})"
)

RULES: Final[list[Rule]] = _FIELDS + _INTEGERS + _SUMS
