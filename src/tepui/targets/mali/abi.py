"""What a Mali program expects at launch: PanVK's conventions, so that one simulator runs both compilers."""

from __future__ import annotations

from typing import Final, final

from tepui.ir.state import NO_STATE

# Registers preloaded for a compute shader. The local id is x | y << 16, then z.
LOCAL_ID: Final = 55
WORKGROUP_ID: Final = 57
GLOBAL_ID: Final = 60
# For a fragment shader.
BACK_FACING: Final = 58  # zero if front-facing
PIXEL: Final = 59  # x | y << 16
COVERAGE: Final = 60
SAMPLE: Final = 61  # mask | id << 16
# For a vertex shader. Neither chip's instance id includes `base_instance`.
BIFROST_POSITION_ADDRESS: Final = 58  # and the next
BIFROST_VERTEX_ID: Final = 61  # add `raw_vertex_offset`
BIFROST_INSTANCE_ID: Final = 62
VALHALL_OUTPUT_INDEX: Final = 59  # for LEA_BUF_IMM; add POINT_SIZE_INDEX to reach the 16-bit point size
VALHALL_VERTEX_ID: Final = 60
VALHALL_INSTANCE_ID: Final = 61  # add `base_instance` for LD_ATTR too
POINT_SIZE_INDEX: Final = 4
VALHALL_VERTEX_SAMPLER: Final = 16  # in table 0, after the attributes: see `Launch.fetch_sampler`
VALHALL_FIRST_OUTPUT: Final = 64  # in table 0: the descriptor of a whole shader's first slot

# A workgroup's threads are all on one core. These are the registers that a core has for them: 768 threads of
# 32 on the G52 (Mesa's `panfrost_kmod.c`), and 2,048 on the G610 (its `drm-shim`, dumped from one).
BIFROST_CORE_REGISTERS: Final = 768 * 32
VALHALL_CORE_REGISTERS: Final = 2048 * 32

HALVES: Final = "halves:"
USER_VARYINGS: Final = 32
UNIFORM_WORDS: Final = 128  # the most that `Launch.fau` may have
SLOT_BYTES: Final = 16  # of one varying location

# A BLEND takes its colour from r0, and may call a blend shader.
SECOND_COLOUR: Final = 4  # the first register of dual-source blending's other colour
BLEND_SCRATCH: Final = 16  # the blend shader may overwrite this many registers from r0...
LINK_REGISTER: Final = 48  # ...and returns through this one

TILE_CONVERSION: Final = "tile_conversion"  # with `.N`, the uniform that tells LD_TILE the format of target N

# Byte offsets in a descriptor.
DESCRIPTOR_BYTES: Final = 32
BIFROST_BUFFER_ADDRESS: Final = 0
BIFROST_BUFFER_SIZE: Final = 8
VALHALL_BUFFER_SIZE: Final = 4
VALHALL_BUFFER_ADDRESS: Final = 8
# An image's sizes are stored less one, in 16 bits. A texel buffer's width takes the height's bits too.
IMAGE_WIDTH: Final = 4
IMAGE_HEIGHT: Final = 6
IMAGE_LEVELS: Final = 10
IMAGE_SAMPLES: Final = 12  # their logarithm, in bits 13-15
IMAGE_LAYERS: Final = 24  # a cube counts once
IMAGE_DEPTH: Final = 28
SAMPLER_MODES: Final = 0  # a word whose top two bits are 0 for the nearest level, 1 for none, 3 to blend two
BIFROST_STORAGE_IMAGE_SIZE: Final = 18  # width, height, and depth or layers (a cube counts six times)

# A Valhall handle is table << 24 | index, where table n + 1 is set n. In this table, index n + 1 is the
# buffer of set n's descriptors.
DESCRIPTOR_TABLE: Final = 62
TABLE_SHIFT: Final = 24


# What the driver must tell the hardware about a program, by the names in `Launch.flags`.
WAIT_6: Final = "wait_6"  # Bifrost: await the pixel's earlier depth tests before the first clause
WAIT_7: Final = "wait_7"  # likewise, its earlier blending
BARRIER: Final = "barrier"  # a workgroup's warps wait for each other
HELPERS: Final = "helpers"  # uncovered lanes of a quad must run
# These three limit early depth tests, and the killing of fragments that later ones hide.
DISCARDS: Final = "discards"
WRITES_DEPTH_STENCIL: Final = "writes_depth_stencil"
WRITES_MEMORY: Final = "writes_memory"
READS_TILE: Final = "reads_tile"  # the colours under a fragment are needed, even if it hides them
FLAGS: Final = [READS_TILE, WAIT_6, WAIT_7, BARRIER, HELPERS, DISCARDS, WRITES_DEPTH_STENCIL, WRITES_MEMORY]


def descriptor_name(set: int, binding: int, element: int, part: str = "") -> str:
    """`part` is "texture" or "sampler" for the halves of a combined image and sampler."""
    return f"{set}.{binding}[{element}]" + (f".{part}" if part else "")


@final
class Preload:
    """A varying, or a 2D texture read at one, that Bifrost puts in r0-r3 or r4-r7 before a shader starts."""

    def __init__(self, varying: int, components: int, half: bool = False) -> None:
        self.varying = varying  # an index into `Launch.varyings`
        self.components = components
        self.half = half
        self.texture = -1  # the index of both texture and sampler
        self.zero_lod = False


@final
class Launch:
    """Everything but the code. `fau` names each 32-bit uniform, with one of:

    base_workgroup.x  num_workgroups.x  workgroup_size.x  viewport_scale.x  viewport_offset.x  (also .y, .z)
    first_vertex  raw_vertex_offset  base_instance  draw_index  layer  noperspective_varyings
    blend_constant.r (to .a)  unused
    set0.lo  push_constants_address.lo  constant_data.lo  (also .hi: the halves of an address)
    push+8           the push constant at that byte
    ubo:0.1[0]+16    a word of a uniform buffer
    halves:A,B       two such words, each a float, rounded to 16 bits. A is the low half
    const:0x3f00     a literal
    """

    def __init__(self, stage: str) -> None:
        self.stage = stage
        self.workgroup_size: list[int] = [1, 1, 1]
        self.scratch_bytes = 0  # for each lane
        self.shared_bytes = 0
        self.registers = 64  # or 32, which are r0-r15 and r48-r63
        self.flags: list[str] = []  # those of FLAGS that are set
        self.preloaded: list[int] = []  # of the registers above, those that the hardware is asked to fill
        # Valhall: a texel fetch samples nothing, but must name a sampler. This one is in table 0.
        self.fetch_sampler = VALHALL_VERTEX_SAMPLER if stage == "vertex" else 0
        self.fau: list[str] = []
        self.constant_data = b""
        self.sets: list[list[str]] = []  # each set's descriptors in order, by `descriptor_name`
        # The location of each varying slot, built-in ones included; Valhall's slot n is at byte 16 n.
        # Past the end of the list a slot is its location.
        self.varyings: list[int] = []
        # The locations that a vertex shader multiplies by w, and a fragment shader by `frag_w`.
        self.noperspective: list[int] = []
        # A vertex shader may be two programs: the position's at byte 0, and the varyings' at this byte.
        self.varying_program = 0
        self.whole = False  # or one, which stores even its position through the descriptor of a slot
        # Bifrost's instructions index these tables of descriptors.
        self.ubos: list[str] = []
        self.images: list[str] = []
        self.textures: list[str] = []
        self.samplers: list[str] = []
        self.preloads: list[Preload] = []
        self.state = NO_STATE
        self.tiles: dict[int, str] = {}  # each target that LD_TILE reads, and the input attachment that it is
        self.half_targets: list[int] = []  # those whose BLEND reads four 16-bit values from two registers

    def set_flag(self, flag: str) -> None:
        if flag not in self.flags:
            self.flags.append(flag)

    def programs(self, code: bytes) -> list[bytes]:
        split = self.varying_program
        return [code[:split], code[split:]] if split else [code]
