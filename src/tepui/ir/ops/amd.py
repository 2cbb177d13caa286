"""Arithmetic that only AMD's chips have."""

from typing import Final

from tepui.ir.ops.op import alu

# Multiplies by 2, 4 or 0.5 as an output modifier does: a zero loses its sign.
FSCALE: Final = alu("fscale", "f32 f32 -> f32", 0, "fadd(fmul(a, b), 0.0)")
