"""Integer arithmetic. `ige(a, 0)` in a guard asks the range analysis whether `a` is a natural number."""

from typing import Final

from tepui.opt.rule import Rule, exact

_SUMS: Final[list[Rule]] = exact(
    "iadd(a, 0) -> a",
    "isub(a, A) -> iadd(a, ineg(A))",
    "isub(0, a) -> ineg(a)",
    "isub(a, a) -> 0",
    "ineg(ineg(a)) -> a",
    "ineg(once(isub(a, b))) -> isub(b, a)",
    "ineg(once(imul(a, B))) -> imul(a, ineg(B))",
    "iadd(a, ineg(b)) -> isub(a, b)",
    "isub(a, ineg(b)) -> iadd(a, b)",
    "iadd(isub(a, b), b) -> a",
    "isub(iadd(a, b), a) -> b",
    "isub(iadd(a, B), a) -> B",
    "isub(a, iadd(a, b)) -> ineg(b)",
    "isub(a, isub(a, b)) -> b",
    "isub(isub(a, b), a) -> ineg(b)",
    "isub(iadd(a, b), iadd(a, c)) -> isub(b, c)",
    "iadd(inot(a), B) -> isub(isub(B, 1), a)",
    # Constants gather on the outside, where they meet each other and an address can take them.
    "iadd(iadd(a, B), C) -> iadd(a, iadd(B, C))",
    "iadd(isub(A, b), C) -> isub(iadd(A, C), b)",
    "isub(A, iadd(b, C)) -> isub(isub(A, C), b)",
    "isub(A, isub(B, c)) -> iadd(c, isub(A, B))",
    "iadd(once(iadd(a, B)), c) -> iadd(iadd(a, c), B)",
    # That rule must not hide a carry, which compares a sum with one of its own operands.
    "ult(iadd(iadd(a, c), B), shared(iadd(a, B))) -> ult(iadd(iadd(a, B), c), iadd(a, B))",
    "isub(once(iadd(a, B)), c) -> iadd(isub(a, c), B)",
    "isub(a, once(iadd(b, C))) -> isub(isub(a, b), C)",
)

_PRODUCTS: Final[list[Rule]] = exact(
    "imul(a, 0) -> 0",
    "imul(a, 1) -> a",
    "imul(a, -1) -> ineg(a)",
    "imul(imul(a, B), C) -> imul(a, imul(B, C))",
    "imul(ishl(a, B), C) -> imul(a, ishl(C, B))",
    "imul(ineg(a), B) -> imul(a, ineg(B))",
    "imul(a, B) -> ishl(a, find_lsb(B)) if ieq(bit_count(B), 1)",
    "imul(a, B) -> ineg(ishl(a, find_lsb(B))) if ieq(bit_count(ineg(B)), 1)",
    "imul(once(iadd(a, B)), C) -> iadd(imul(a, C), imul(B, C))",
    "imul(a, once(ishl(1, b))) -> ishl(a, b)",
    "imul(a, b2i(b)) -> bcsel(b, a, 0)",
    "ishl(imul(a, B), C) -> imul(a, ishl(B, C))",
    "ishl(once(iadd(a, B)), C) -> iadd(ishl(a, C), ishl(B, C))",
    "iadd(once(imul(a, b)), once(imul(a, c))) -> imul(a, iadd(b, c))",
    "iadd(once(imul(a, B)), once(imul(c, B))) -> imul(iadd(a, c), B)",
    "iadd(once(ishl(a, B)), once(ishl(c, B))) -> ishl(iadd(a, c), B)",
    "iadd(once(imul(a, B)), a) -> imul(a, iadd(B, 1))",
    "umul_high(a, 0) -> 0",
    "umul_high(a, 1) -> 0",
    "umul_high(a[32], B) -> ushr(a, isub(32, find_lsb(B))) if ieq(bit_count(B), 1) and ine(B, 1)",
    "umul_high(a[32], b) -> 0 if ult(a, 0x10000) and ult(b, 0x10000)",
)

_QUOTIENTS: Final[list[Rule]] = exact(
    "udiv(a, B) -> ushr(a, find_lsb(B)) if ieq(bit_count(B), 1)",
    "umod(a, B) -> iand(a, isub(B, 1)) if ieq(bit_count(B), 1)",
    "udiv(a, ishl(1, b)) -> ushr(a, b)",
    "umod(a, ishl(1, b)) -> iand(a, isub(ishl(1, b), 1))",
    "umod(a, b) -> a if ult(a, b)",
    "idiv(a, 1) -> a",
    "idiv(a, -1) -> ineg(a)",
    "idiv(a, b) -> udiv(a, b) if ige(a, 0) and ige(b, 0)",
    "irem(a, b) -> umod(a, b) if ige(a, 0) and ige(b, 0)",
    "imod(a, b) -> umod(a, b) if ige(a, 0) and ige(b, 0)",
    "imod(a, B) -> iand(a, isub(B, 1)) if ieq(bit_count(B), 1) and ige(B, 0)",
    "iadd(ishl(ushr(a, B), B), iand(a, C)) -> a if ieq(C, inot(ishl(-1, B)))",
    "iadd(iand(a, B), iand(a, C)) -> iand(a, ior(B, C)) if ieq(iand(B, C), 0)",
    "isub(a, iand(a, B)) -> iand(a, inot(B))",
)

_EXTREMES: Final[list[Rule]] = exact(
    *[f"{op}(a, a) -> a" for op in ("imin", "imax", "umin", "umax")],
    *[f"{op}({op}(a, B), C) -> {op}(a, {op}(B, C))" for op in ("imin", "imax", "umin", "umax")],
    *[f"{op}({op}(a, b), b) -> {op}(a, b)" for op in ("imin", "imax", "umin", "umax")],
    "imin(a, b) -> a if ige(b, a)",
    "imax(a, b) -> a if ige(a, b)",
    "umin(a, b) -> a if uge(b, a)",
    "umax(a, b) -> a if uge(a, b)",
    "imin(a, B) -> B if ige(a, B)",
    "imax(a, B) -> B if ige(B, a)",
    "umin(a, B) -> B if uge(a, B)",
    "umax(a, B) -> B if uge(B, a)",
    "iabs(a) -> a if ige(a, 0)",
    "iabs(ineg(a)) -> iabs(a)",
    "iabs(iabs(a)) -> iabs(a)",
    "bcsel(ilt(a, b), a, b) -> imin(a, b)",
    "bcsel(ilt(a, b), b, a) -> imax(a, b)",
    "bcsel(ige(a, b), b, a) -> imin(a, b)",
    "bcsel(ige(a, b), a, b) -> imax(a, b)",
    "bcsel(ult(a, b), a, b) -> umin(a, b)",
    "bcsel(ult(a, b), b, a) -> umax(a, b)",
    "bcsel(uge(a, b), b, a) -> umin(a, b)",
    "bcsel(uge(a, b), a, b) -> umax(a, b)",
    "bcsel(ilt(a, 0), ineg(a), a) -> iabs(a)",
)

RULES: Final[list[Rule]] = _SUMS + _PRODUCTS + _QUOTIENTS + _EXTREMES
