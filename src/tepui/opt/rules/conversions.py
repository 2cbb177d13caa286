"""Conversions between sizes and types, and the halves of wide values."""

from typing import Final

from tepui.opt.rule import Rule, exact, inexact

_RESIZES: Final = ("u2u", "i2i")
_NARROW: Final = ((8, "0xff"), (16, "0xffff"))

_INTEGERS: Final[list[Rule]] = exact(
    "u2u[a](a) -> a",
    "i2i[a](a) -> a",
    "b2b(a) -> a",
    *[f"i2i[{bits}](a) -> u2u(a) if ult({bits}, BITS[32])" for bits in (8, 16, 32)],
    "i2i(a) -> u2u(a) if ige(a, 0)",
    *[f"u2u[a]({op}[{bits}](a)) -> a if uge({bits}, BITS[32])" for op in _RESIZES for bits in (16, 32, 64)],
    *[f"u2u(u2u[{bits}](a)) -> u2u(a) if uge({bits}, BITS[32])" for bits in (16, 32, 64)],
    *[f"i2i(i2i[{bits}](a)) -> i2i(a) if uge({bits}, BITS[32])" for bits in (16, 32)],
    "u2u[8](u2u(a)) -> u2u(a)",
    "u2u[16](u2u[32](a)) -> u2u(a)",
    *[f"u2u[32](u2u[{bits}](a[32])) -> iand(a, {mask})" for bits, mask in _NARROW],
    *[f"i2i[32](u2u[{bits}](a[32])) -> ibfe(a, 0, {bits})" for bits, _ in _NARROW],
    *[f"u2u[{bits}](iand(a[32], B)) -> u2u(a) if ieq(iand(B, {mask}), {mask})" for bits, mask in _NARROW],
    *[f"u2u[{bits}](ibfe(a, 0, B)) -> u2u(a) if uge(B, {bits}) and ult(B, 32)" for bits, _ in _NARROW],
    "ibfe(ushr(a, B), 0, C) -> ibfe(a, B, C) if ult(ior(B, C), 32) and uge(32, iadd(B, C))",
    "u2u[16](u2u[8](a[32])) -> u2u(iand(a, 0xff))",
    "ior(once(u2u[16](a[32])), once(u2u(b[32]))) -> u2u(ior(a, b))",
    "u2u(b2i(a)) -> b2i(a)",
    *[
        f"u2u[32](once({op}(a[64], b))) -> {op}(u2u(a), u2u(b))"
        for op in ("iadd", "isub", "imul", "iand", "ior")
    ],
)

_HALVES: Final[list[Rule]] = exact(
    "u2u[32](pack_64(a, b)) -> a",
    "high_32(pack_64(a, b)) -> b",
    "pack_64(u2u(a), high_32(a)) -> a",
    "high_32(u2u(a[32])) -> 0",
    "u2u[32](ushr(a[64], 32)) -> high_32(a)",
    "u2u[16](pack_32(a, b)) -> a",
    "high_16(pack_32(a, b)) -> b",
    "pack_32(u2u(a), high_16(a)) -> a",
    "pack_32(a, 0) -> u2u(a)",
    "u2u[16](ushr(a[32], 16)) -> high_16(a)",
    "u2u[32](high_16(a)) -> ushr(a, 16)",
    "i2i[32](high_16(a)) -> ishr(a, 16)",
    "u2u[8](high_16(a)) -> u2u(ushr(a, 16))",
    "ushr(pack_32(a, b), 16) -> u2u(b)",
    "iand(pack_32(a, b), 0xffff) -> u2u(a)",
    "ior(u2u[32](a[16]), ishl(u2u(b[16]), 16)) -> pack_32(a, b)",
    "ior(u2u[64](a[32]), ishl(u2u(b[32]), 32)) -> pack_64(a, b)",
)

_FLOATS: Final[list[Rule]] = exact(
    "i2f(b2i(a)) -> b2f(a)",
    "u2f(b2i(a)) -> b2f(a)",
    "f2i(b2f(a)) -> b2i(a)",
    "f2u(b2f(a)) -> b2i(a)",
    "f2f(b2f(a)) -> b2f(a)",
    "i2f(a) -> u2f(a) if ige(a, 0)",
    "f2i(ftrunc(a)) -> f2i(a)",
    "f2u(ftrunc(a)) -> f2u(a)",
    "f2u(ffloor(a)) -> f2u(a)",
    "f2i[32](u2f[32](a[32])) -> a if ult(a, 0x1000000)",
    "f2u[32](u2f[32](a[32])) -> a if ult(a, 0x1000000)",
    *[f"{op}({convert}(a)) -> {convert}(a)" for op in ("ffloor", "ftrunc") for convert in ("i2f", "u2f")],
) + inexact(
    "f2f[a](a) -> a",
    "f2f[16](f2f[32](a[16])) -> a",
)

RULES: Final[list[Rule]] = _INTEGERS + _HALVES + _FLOATS
