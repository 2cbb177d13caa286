"""Adreno's own operations in the IR."""

from typing import Final

from tepui.ir.nodes import Instr
from tepui.ir.ops import memory
from tepui.ir.ops.op import COMMUTATIVE, MODIFIER
from tepui.targets.registry import op_family

_OPS: Final = op_family("tepui.targets.adreno.ops")

# The product of the low halves.
MULTIPLY_LOW: Final = _OPS.alu(
    "adreno_multiply_low", "i32 i32 -> i32", COMMUTATIVE, "imul(iand(a, 0xffff), iand(b, 0xffff))"
)
# A sum of 33 bits, halved.
MEAN: Final = _OPS.alu("adreno_mean", "i32 i32 -> i32", COMMUTATIVE, "iadd(iand(a, b), ushr(ixor(a, b), 1))")
# `f2f` towards zero, as an instruction does it for nothing when its result is a half register.
_CLAMPED: Final = "fmin(fmax(a, -65504.0), 65504.0)"
_KEPT_BITS: Final = "bcsel(flt(fabs(a), 6.103515625e-05), 0x80000000, 0xffffe000)"
TRUNCATE: Final = _OPS.alu(
    "adreno_truncate",
    "f32 -> f16",
    0,
    f"f2f[16](bcsel(flt(fabs(a), inf), iand({_CLAMPED}, {_KEPT_BITS}), a))",
)
# A pixel's x or y as the hardware gives it.
SIXTEENTHS: Final = _OPS.alu("adreno_sixteenths", "f32 -> f32", 0, "fmul(a, 16.0)")
# The offset of an access, from the index of an element of 2^b bytes. The instruction takes the index itself.
ELEMENTS: Final = _OPS.alu("adreno_elements", "i32 i32 -> i32", MODIFIER, "ishl(a, b)")
# A value that the rules may not look into.
OPAQUE: Final = _OPS.alu("adreno_opaque", "i32 -> i32", MODIFIER, "ior(a, a)")


def byte_offset(access: Instr) -> int:
    """Of an access at a known place, or else -1."""
    offset = access.args[access.op.offset_operand]
    return offset.imm + access.get(memory.BASE) & 0xFFFFFFFF if offset.is_const() else -1
