"""What passes between a shader and the application outside its resources.

Also the ops that are kept for a Vulkan driver's sake. `opt/settle.py` removes them all.
"""

from typing import Final

from tepui.ir.ops.op import PURE, SIDE_EFFECT, UNIFORM, Field, alu, define

CONSTANT: Final = Field("constant", 0, 32)  # an index into Interface.spec_constants
FORMAT: Final = Field("format", 0, 32)  # an index into Interface.formats

SPEC_CONSTANT: Final = define("spec_constant", "-> x", PURE | UNIFORM, "", [CONSTANT])
# Its operands are the components of the format's arguments, in order. They may differ in size.
PRINTF: Final = define("printf", "x* ->", SIDE_EFFECT, "", [FORMAT])
# Tells a debugger what the source does here. It is only ever interpreted: see `ir/symbols.py`.
NOTE: Final = define("note", "x* ->", SIDE_EFFECT, "", [Field("note", 0, 32)])

# An offset, an index and a stride. No rule looks into it, so the constant part of an address goes on naming
# the member of the block that the application declared, and the index can be written as an index again.
ELEMENT_OFFSET: Final = alu("element_offset", "i32 i32 i32 -> i32", 0, "iadd(a, imul(b, c))")

# Functions that a drop-in keeps whole, as each driver has its own best form of them, and they are shorter.
# Each means what the reader otherwise makes of it. SPIR-V leaves some operands undefined, such as a clamp's
# bounds in the wrong order, so only `mix` is ever made from other arithmetic.
_RAMP: Final = "fsat(fdiv(fadd(c, fneg(a)), fadd(b, fneg(a))))"
MIX: Final = alu("mix", "f f f -> f", 0, "fadd(fadd(a, fneg(fmul(a, c))), fmul(b, c))")
SMOOTH_STEP: Final = alu(
    "smooth_step", "f f f -> f", 0, f"fmul(fmul({_RAMP}, {_RAMP}), fadd(fmul({_RAMP}, -2.0), 3.0))"
)
FCLAMP: Final = alu("fclamp", "f f f -> f", 0, "fmin(fmax(a, b), c)")
FMOD: Final = alu("fmod", "f f -> f", 0, "fadd(a, fneg(fmul(b, ffloor(fdiv(a, b)))))")

SPELT_OUT: Final = (ELEMENT_OFFSET, MIX, SMOOTH_STEP, FCLAMP, FMOD)  # for any target but `spirv`
