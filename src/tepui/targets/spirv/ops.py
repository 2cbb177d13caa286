"""GLSL.std.450's conversions between floats and halves, which need no 16-bit type."""

from typing import Final

from tepui.targets.registry import op_family

_OPS: Final = op_family("tepui.targets.spirv.ops")

PACK_HALVES: Final = _OPS.alu("pack_halves", "f32 f32 -> i32", 0, "pack_32(f2f[16](a), f2f[16](b))")
UNPACK_LOW_HALF: Final = _OPS.alu("unpack_low_half", "i32 -> f32", 0, "f2f[32](u2u[16](a))")
UNPACK_HIGH_HALF: Final = _OPS.alu("unpack_high_half", "i32 -> f32", 0, "f2f[32](high_16(a))")
