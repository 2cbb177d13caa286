"""Constants, phis, vectors and registers."""

from typing import Final

from tepui.ir.ops.op import PURE, READS_MEMORY, SIDE_EFFECT, SPACE_REGISTER, WRITES_MEMORY, Field, define

COMPONENT: Final = Field("component", 0, 4)
REGISTER: Final = Field("register", 0, 32)

# These two belong to no block. A constant's immediate is its masked value.
CONST: Final = define("const", "-> x", PURE)
UNDEF: Final = define("undef", "-> x", PURE)

PHI: Final = define("phi", "x* -> x", 0)  # one operand for each of the block's predecessors
EXTRACT: Final = define("extract", "x -> x", PURE, fields=[COMPONENT])
VEC: Final = define("vec", "x* -> x", PURE)  # makes the operand of a packed ALU op

LOAD_REGISTER: Final = define("load_register", "-> x", READS_MEMORY, fields=[REGISTER])
STORE_REGISTER: Final = define("store_register", "x ->", WRITES_MEMORY | SIDE_EFFECT, fields=[REGISTER])
LOAD_REGISTER.space = STORE_REGISTER.space = SPACE_REGISTER
