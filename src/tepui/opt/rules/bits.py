"""Bitwise logic, which booleans share, shifts and bit fields."""

from typing import Final

from tepui.opt.rule import Rule, exact

_SHIFTS: Final = ("ishl", "ishr", "ushr")

_LOGIC: Final[list[Rule]] = exact(
    "iand(a, a) -> a",
    "iand(a, 0) -> 0",
    "iand(a, B) -> a if ieq(iand(a, inot(B)), 0)",
    "ior(a, a) -> a",
    "ior(a, 0) -> a",
    "ior(a, -1) -> -1",
    "ixor(a, a) -> 0",
    "ixor(a, 0) -> a",
    "ixor(a, -1) -> inot(a)",
    "inot(inot(a)) -> a",
    "iand(a, inot(a)) -> 0",
    "ior(a, inot(a)) -> -1",
    *[f"{op}({op}(a, B), C) -> {op}(a, {op}(B, C))" for op in ("iand", "ior", "ixor")],
    "iand(iand(a, b), a) -> iand(a, b)",
    "ior(ior(a, b), a) -> ior(a, b)",
    "ixor(ixor(a, b), a) -> b",
    "iand(ior(a, b), a) -> a",
    "ior(iand(a, b), a) -> a",
    "ior(iand(inot(a), b), a) -> ior(a, b)",
    "iand(ior(inot(a), b), a) -> iand(a, b)",
    "iand(once(inot(a)), once(inot(b))) -> inot(ior(a, b))",
    "ior(once(inot(a)), once(inot(b))) -> inot(iand(a, b))",
    "ixor(inot(a), inot(b)) -> ixor(a, b)",
    "inot(once(iand(inot(a), b))) -> ior(a, inot(b))",
    "inot(once(ior(inot(a), b))) -> iand(a, inot(b))",
    "ior(once(iand(a, b)), once(iand(a, c))) -> iand(a, ior(b, c))",
    "iand(once(ior(a, b)), once(ior(a, c))) -> ior(a, iand(b, c))",
    # A mask that takes nothing from one side.
    "iand(ior(a, b), C) -> iand(a, C) if ieq(iand(b, C), 0)",
    "iand(ior(A, b), C) -> iand(A, C) if ieq(iand(b, C), 0)",
    "iand(iadd(a, b), C) -> iand(a, C) if ieq(iand(C, iadd(C, 1)), 0) and ieq(iand(b, C), 0)",
)

_SHIFTING: Final[list[Rule]] = exact(
    *[f"{op}(a, B) -> a if ieq(iand(B, isub(BITS, 1)), 0)" for op in _SHIFTS],
    *[f"{op}(a, B) -> {op}(a, iand(B, isub(BITS, 1))) if uge(B, BITS)" for op in _SHIFTS],
    *[f"{op}(0, b) -> 0" for op in _SHIFTS],
    *[f"{op}(a, iand(b, C)) -> {op}(a, b) if ieq(iand(inot(C), isub(BITS, 1)), 0)" for op in _SHIFTS],
    *[
        f"{op}({op}(a, B), C) -> {op}(a, iadd(B, C)) if ult(ior(B, C), BITS) and ult(iadd(B, C), BITS)"
        for op in _SHIFTS
    ],
    "ishr(a, b) -> ushr(a, b) if ige(a, 0)",
    "ishl(ushr(a, B), B) -> iand(a, ishl(-1, B))",
    "ishl(ishr(a, B), B) -> iand(a, ishl(-1, B))",
    "ushr(ishl(a, B), B) -> iand(a, ushr(-1, B))",
    # Shifts that lose no bits, as index arithmetic is full of.
    "ushr(ishl(a, B), C) -> ishl(a, isub(B, C)) if ult(C, B) and ult(B, BITS) and uge(ushr(-1, B), a)",
    "ushr(ishl(a, B), C) -> ushr(a, isub(C, B)) if ult(B, C) and ult(C, BITS) and uge(ushr(-1, B), a)",
    "ishl(ushr(a, B), C) -> ishl(a, isub(C, B))"
    " if ult(B, C) and ult(C, BITS) and ieq(iand(a, inot(ishl(-1, B))), 0)",
    "ushr(iadd(a[32], B), C) -> iadd(ushr(a, C), ushr(B, C))"
    " if ieq(iand(B, inot(ishl(-1, C))), 0) and uge(inot(B), a)",
    "ushr(iand(a, B), C) -> ushr(a, C) if ieq(ushr(inot(B), C), 0)",
    "ishl(iand(a, B), C) -> ishl(a, C) if ieq(ishl(inot(B), C), 0)",
    "ishl(once(iand(ushr(a, B), C)), B) -> iand(a, ishl(C, B))",
    "ushr(once(ior(a, b)), C) -> ushr(a, C) if ieq(ushr(b, C), 0)",
    # The high word of a signed index, widened to 64 bits and scaled.
    "ior(ishl(ishr(a[32], 31), B), ushr(a, C)) -> ishr(a, C) if ult(ior(B, C), 32) and ieq(iadd(B, C), 32)",
)

_FIELDS: Final[list[Rule]] = exact(
    "ubfe(a, B, C) -> iand(ushr(a, B), bit_mask(C, 0))",  # the late rules make it again
    "ibfe(a, B, C) -> ishr(a, B) if ult(B, 32) and ult(0, B) and ieq(iadd(B, C), 32)",
    "ibfe(a, b, 0) -> 0",
    *[f"{op}(a, iand(b, 31), c) -> {op}(a, b, c)" for op in ("ubfe", "ibfe")],
    *[f"{op}(a, b, iand(c, 31)) -> {op}(a, b, c)" for op in ("ubfe", "ibfe")],
    "bit_select(0, b, c) -> c",
    "bit_select(-1, b, c) -> b",
    "bit_select(a, b, 0) -> iand(a, b)",
    "bit_select(A, 0, c) -> iand(c, inot(A))",
    "bit_reverse(bit_reverse(a)) -> a",
    "ifind_msb(a) -> ufind_msb(a) if ige(a, 0)",
)

RULES: Final[list[Rule]] = _LOGIC + _SHIFTING + _FIELDS
