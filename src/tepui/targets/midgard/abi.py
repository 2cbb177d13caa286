"""What a Midgard program expects at launch: Panfrost's conventions, so one simulator runs both compilers.

No register is preloaded. A compute shader moves its ids from `LOCAL_ID`, `GROUP_ID` and `GLOBAL_ID`, and the
other stages find their built-in inputs among the attributes and varyings.

A vertex shader stores its position divided by w and through the viewport, with 1/w last.

A fragment shader ends with a `writeout` for each colour target, in rising order. That bundle must itself
write all of r0, the colour as four 32-bit numbers, and r1.w, a blend shader's way back: `iadd pc.x, #0`. Its
SADD moves the target << 8 to r1.z, unless that is zero. The first also writes the depth to r1.x and the
stencil to r1.y, where the shader has them. A writeout may fail, and then branches: to a bundle that moves r0
to r0, sets r1.z and r1.w, and tries again by branching to itself. Dual-source blending takes r2 as well.
"""

from __future__ import annotations

from typing import Final, final

from tepui.ir.state import NO_STATE

THREAD_STEP: Final = 64  # a core holds `threads` times this many. A workgroup that shares must fit in one

# Attribute slots. A vertex's id does not include `raw_vertex_offset`, nor an instance's `base_instance`.
VERTEX_ID: Final = 16
INSTANCE_ID: Final = 17
# Locations for `Launch.varyings`, beside those of `ir.interface`.
FRAG_COORD: Final = 96  # x, y, z and 1/w
FRONT_FACING: Final = 97  # flat, and all ones or zero

NO_COLOUR: Final = 0xFF  # in r1.z, for a writeout of only depth and stencil, or of nothing

# Names in `Launch.ubos`.
PUSH_CONSTANTS: Final = "push"
CONSTANT_DATA: Final = "constant_data"
TABLE: Final = "table"  # with a number: one of `Launch.tables`
UNUSED: Final = "unused"

# What the driver must tell the hardware about a program, by the names in `Launch.flags`.
BARRIER: Final = "barrier"  # a workgroup's threads wait for each other
HELPERS: Final = "helpers"  # uncovered pixels of a quad must run
DISCARDS: Final = "discards"
WRITES_DEPTH: Final = "writes_depth"
WRITES_STENCIL: Final = "writes_stencil"
WRITES_MEMORY: Final = "writes_memory"
READS_TILE: Final = "reads_tile"


def threads(work_registers: int) -> int:
    """In 64s, as Mesa counts them."""
    return 4 if work_registers <= 4 else 2 if work_registers <= 8 else 1


def uniform_registers(work_registers: int) -> int:
    return 24 - max(work_registers, 8)


@final
class Launch:
    """Everything but the code. A descriptor is named `set.binding[element]`, and a 32-bit word by one of:

    num_workgroups.x  workgroup_size.x  viewport_scale.x  viewport_offset.x  (also .y, .z)
    first_vertex  raw_vertex_offset  base_instance  draw_index  unused
    push+8            the push constant at that byte
    ubo:0.1[0]+16     a word of a uniform buffer
    halves:A,B        two such words, each a float, rounded to 16 bits. A is the low half
    const:0x3f00      a literal
    buffer:0.1[0].lo  a buffer's address (also .hi), or its .size in bytes
    image:0.1[0].x    an image's width (also .y, .z), or its .layers (a cube counts once), .levels or .samples
    """

    def __init__(self, stage: str) -> None:
        self.stage = stage
        self.workgroup_size: list[int] = [1, 1, 1]
        self.scratch_bytes = 0  # for each thread
        self.shared_bytes = 0
        self.registers = 16  # the work registers, from r0
        self.flags: list[str] = []
        self.uniforms: list[str] = []  # word 4i + c is component c of r(23 - i)
        self.tables: list[list[str]] = []  # uniform buffers that the driver fills with words
        self.constant_data = b""
        # Instructions index these lists of descriptors. A fetch names no sampler of them.
        self.ubos: list[str] = []
        self.textures: list[str] = []
        self.samplers: list[str] = []
        self.images: list[str] = []  # in the attributes' table, so a vertex shader's come after those
        # The location in each slot. Past the end of a list a slot is its location.
        self.attributes: list[int] = []
        self.varyings: list[int] = []
        # The locations that a vertex shader multiplies by w, and a fragment shader by FRAG_COORD's 1/w.
        self.noperspective: list[int] = []
        self.tiles: dict[int, str] = {}  # each target that `ld_tile` reads, and the input attachment it is
        self.low_addresses = False  # buffers must lie below 4 GiB, where Panfrost's kernel driver puts them
        self.state = NO_STATE

    def set_flag(self, flag: str) -> None:
        if flag not in self.flags:
            self.flags.append(flag)
