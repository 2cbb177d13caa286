"""The steps from a direction to a place on a cube map, for targets that take them in the shader."""

from typing import Final

from tepui.ir.ops.op import Op, alu


def _by_face(name: str, on_x: str, on_y: str, on_z: str) -> Op:
    z_leads = "iand(fge(fabs(c), fabs(a)), fge(fabs(c), fabs(b)))"
    meaning = f"bcsel({z_leads}, {on_z}, bcsel(fge(fabs(b), fabs(a)), {on_y}, {on_x}))"
    return alu(name, "f32 f32 f32 -> f32", 0, meaning)


# From a direction: the cube face as a float, the coordinates along it, and twice the major axis.
CUBE_FACE: Final = _by_face(
    "cube_face",
    "bcsel(flt(a, 0.0), 1.0, 0.0)",
    "bcsel(flt(b, 0.0), 3.0, 2.0)",
    "bcsel(flt(c, 0.0), 5.0, 4.0)",
)
CUBE_S: Final = _by_face("cube_s", "bcsel(flt(a, 0.0), c, fneg(c))", "a", "bcsel(flt(c, 0.0), fneg(a), a)")
CUBE_T: Final = _by_face("cube_t", "fneg(b)", "bcsel(flt(b, 0.0), fneg(c), c)", "fneg(b)")
CUBE_MAJOR: Final = _by_face("cube_major", "fadd(a, a)", "fadd(b, b)", "fadd(c, c)")
