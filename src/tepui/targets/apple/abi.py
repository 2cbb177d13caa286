"""What a program expects at launch: Honeykrisp's conventions, so that one simulator runs its code and ours.

Registers and uniforms are numbered in 16-bit units. A binary holds, in this order:

    prolog     a vertex shader's attribute fetch. It runs into the main program
    main       which ends in `stop`, but for a fragment shader's, which runs into its
    epilog     the stores to the tile, and `stop`
    preamble   run first, once, in one lane. It leaves uniforms and texture state for the others

Any but the main program may be empty, and `trap`s may follow a `stop`. Honeykrisp adds its prolog and epilog
only when it draws, so for its binaries the simulator does their work.
"""

from __future__ import annotations

from typing import Final, final

from tepui.backend.select.resources import Resources
from tepui.ir import interface as io
from tepui.ir.state import NO_STATE, PipelineState

SIMD_LANES: Final = 32
SHARED_BYTES: Final = 32 << 10
TEXTURE_STATES: Final = 32
SAMPLER_STATES: Final = 16  # the first is fixed, for texel fetches
BASE_UNIFORMS: Final = 256  # a load's base, or a texture's level, must be a uniform below this
MOST_INDEX_SHIFT: Final = 2  # by which an access to device memory can scale its index
GROUP_DEPTH: Final = 8  # operations outstanding in one wait group
MOST_SAMPLES: Final = 4
TILE_BYTES: Final = 64  # for each sample
STACK_MARGIN: Final = 10  # the words that `stack_adjust` asks for beyond those that are used
# The most registers that allow so many threads on a core. A workgroup must fit on one.
OCCUPANCY: Final = [
    (104, 1024), (112, 896), (128, 832), (136, 768), (144, 704),
    (160, 640), (184, 576), (208, 512), (232, 448), (256, 384),
]  # fmt: skip

# Registers with a meaning.
NESTING: Final = 0  # r0l, which the program must zero before it changes the mask
VERTEX_INDEX: Final = 10  # with the base vertex
INSTANCE_ID: Final = 12  # without the base instance
FIRST_ATTRIBUTE: Final = 16  # the prolog leaves `Launch.attributes[n]` in the eight units from this + 8 n
SAMPLE_BIT: Final = 2  # with `per_sample`, the sample that is shaded. r0l is then zero; both must be kept
DEPTH: Final = 4  # what the epilog takes, as `Launch.writes_depth` and the others say
STENCIL: Final = 6
KEPT_SAMPLES: Final = 7  # where tests are early, the samples that were not discarded
FIRST_COLOUR: Final = 8  # + 8 x the location

ATTRIBUTE_STRIDE: Final = 16  # for a prolog: a vertex's attribute is at its address + this x the vertex index

# Byte offsets in the root table, which begins with its own address.
SETS: Final = 8  # as many as it has room for
ROOT_SETS: Final = 8
ROOT_GROUP_COUNTS: Final = 72  # the address of three 32-bit counts
ROOT_BASE_WORKGROUP: Final = 80
ROOT_VIEW_INDEX: Final = 72
ROOT_SAMPLE_POSITIONS: Final = 76  # a byte for each sample: x, then y, in sixteenths
ROOT_NO_EPILOG_DISCARD: Final = 396  # this and the next two have 16 bits
ROOT_API_SAMPLE_MASK: Final = 400
ROOT_PROVOKING_VERTEX: Final = 408
ROOT_OUTPUT_WORDS: Final = 420  # a byte for each varying's slot: its first word
ROOT_PUSH_CONSTANTS: Final = 488
FIRST_USER_SLOT: Final = 32

# Byte offsets in a descriptor. A buffer's has a 64-bit address and 32-bit size. Others begin with a texture.
BUFFER_SIZE: Final = 8
SAMPLER_OFFSET: Final = 24
SAMPLER_INDEX: Final = 32  # 16 bits: its number in the global table
SAMPLER_BORDER_INDEX: Final = 34  # negative, unless the border's colour is emulated
SAMPLER_BIAS: Final = 36  # a 16-bit float, which the program must pass on. The least level follows it
WRITE_DESCRIPTOR: Final = 24  # of a storage image or texel buffer, for `imgw` and atomics
UNSIZED_ARRAY: Final = 1024
TEXEL_BUFFER_WIDTH: Final = 1 << 14  # a texel buffer is a 2D image of this width

# Fields of a texture, as (first bit, bits). Sizes are stored less one.
TEXTURE_WIDTH: Final = (28, 14)
TEXTURE_HEIGHT: Final = (42, 14)
TEXTURE_FIRST_LEVEL: Final = (56, 4)
TEXTURE_LAST_LEVEL: Final = (60, 4)
TEXTURE_FOUR_SAMPLES: Final = (64, 1)  # of a multisampled image, which otherwise has two
TEXTURE_ADDRESS: Final = (66, 36)  # in units of 16 bytes
TEXTURE_DEPTH: Final = (110, 14)  # or its layers, where a cube counts once
TEXTURE_BUFFER_TEXELS: Final = (128, 32)
TEXTURE_BUFFER_START: Final = (160, 32)  # in texels: add it to the coordinate
# Fields of a write descriptor. An atomic finds its texel with them: tiles lie in rows, and the texels of one
# in Morton order.
WRITE_WIDTH: Final = (24, 14)  # less one
WRITE_HEIGHT: Final = (38, 14)  # likewise
WRITE_ADDRESS: Final = (64, 36)  # in units of 16 bytes
WRITE_LEVEL: Final = (100, 4)
WRITE_LEVEL_OFFSET: Final = (128, 27)  # in units of 128 bytes
WRITE_BUFFER_START: Final = (128, 32)  # a texel buffer's, in place of that
WRITE_ALIGNED_WIDTH: Final = (128, 15)  # a multisampled image's, in place of that
WRITE_SAMPLES_LOG2: Final = (143, 2)
WRITE_TILE_WIDTH_LOG2: Final = (155, 4)
WRITE_TILE_HEIGHT_LOG2: Final = (159, 4)
WRITE_LAYER_STRIDE: Final = (163, 27)  # in units of 128 bytes

# What `pixwait` waits for: the earlier depth tests, stores and loads of this pixel.
BEFORE_TEST: Final = 1
BEFORE_TILE_STORE: Final = 4
BEFORE_TILE_LOAD: Final = 8

# How a coefficient register is interpolated.
FLAT: Final = "flat"
LINEAR: Final = "linear"
PERSPECTIVE: Final = "perspective"  # its plane is of value / w: `iterproj` divides by that of 1 / w

# Kinds of one class can share a descriptor, and so have one size and alignment.
_CLASSES: Final = {
    io.UNIFORM_BUFFER: 1,
    io.STORAGE_BUFFER: 1,
    io.UNIFORM_TEXEL_BUFFER: 2,
    io.STORAGE_TEXEL_BUFFER: 2,
    io.STORAGE_IMAGE: 3,
}
_STRIDES: Final = (64, 16, 48, 48)
_ALIGNMENTS: Final = (64, 16, 8, 8)


def threads_with(registers: int) -> int:
    return next(threads for most, threads in OCCUPANCY if registers <= most)


@final
class Descriptor:
    """Where one binding's descriptors lie in its set."""

    def __init__(self, set: int, binding: int, kind: str, count: int, offset: int) -> None:
        self.set = set
        self.binding = binding
        self.kind = kind
        self.count = count
        self.offset = offset
        self.stride = _STRIDES[_CLASSES.get(kind, 0)]


def lay_out_descriptors(bindings: list[io.Binding]) -> list[Descriptor]:
    """Each binding's descriptor, in step with `bindings`."""
    resources = Resources(bindings, UNSIZED_ARRAY, _CLASSES)
    ends: dict[int, int] = {}
    ordered = []
    for slot in resources.slots:
        end = ends.get(slot.set, 0)
        offset = end + -end % _ALIGNMENTS[_CLASSES.get(slot.kind, 0)]
        ordered.append(Descriptor(slot.set, slot.binding, slot.kind, slot.count, offset))
        ends[slot.set] = offset + ordered[-1].stride * slot.count
    return [ordered[resources.slot_of(binding).index] for binding in bindings]


@final
class Output:
    """The first `count` components of a vertex shader's location are the words from `word` on.

    A user's varying also has its `word` in the root table. LAYER is the word that has the layer in its
    low half and the viewport in its high half. CLIP_DISTANCE and CULL_DISTANCE have up to eight words.
    """

    def __init__(self, location: int, word: int, count: int, slot: int = -1) -> None:
        self.location = location
        self.word = word
        self.count = count
        self.slot = FIRST_USER_SLOT + location if location < io.FIRST_BUILT_IN else slot


@final
class Coefficient:
    """What one coefficient register holds. Of POSITION, component 2 is the depth and 3 is 1 / w."""

    def __init__(self, location: int, component: int, mode: str) -> None:
        self.location = location
        self.component = component
        self.mode = mode


@final
class Colour:
    """A colour target. Dual-source blending's second colour is location 1."""

    def __init__(self, location: int, bits: int = 32) -> None:
        self.location = location
        self.bits = bits  # of each register that the main program leaves
        # For an epilog: where it lies in the tile, and its format there, from `isa.names.FORMATS`.
        self.offset = 0
        self.format = "i32"
        self.channels = 4
        self.attachment = ""  # with framebuffer fetch, its input attachment, as "set.binding"


@final
class Launch:
    """Everything but the code. `uniforms` gives the first unit of each value that the driver fills in:

    root  set0 ... set7  constant_data  attribute0 ...     64-bit addresses
    first_vertex  base_instance                            32 bits
    draw_id                                                16 bits
    """

    def __init__(self, stage: str) -> None:
        self.stage = stage
        self.prolog_bytes = 0
        self.main_bytes = 0
        self.epilog_bytes = 0
        self.preamble_start = 0  # 0 if there is none
        self.registers = 0  # the highest that the prolog, main program or epilog uses, plus one
        self.preamble_registers = 0
        self.uniform_count = 0  # likewise
        self.uniforms: dict[str, int] = {}
        self.first_constant = 0  # the uniform at which the driver puts `constants`
        self.constants = b""
        self.constant_data = b""
        self.descriptors: list[Descriptor] = []
        self.workgroup_size: list[int] = [1, 1, 1]
        self.shared_bytes = 0
        self.scratch_bytes = 0  # for each thread
        self.soft_faults = False  # a load may stray outside its buffer, and is then not reported
        self.state = NO_STATE

        self.attributes: list[int] = []  # the locations that are read
        self.outputs: list[Output] = []

        self.coefficients: list[Coefficient] = []  # by register
        self.colours: list[Colour] = []
        self.per_sample = False
        self.early_tests = False
        self.masks_samples = False  # the main program leaves KEPT_SAMPLES
        self.alpha0_is_one = False  # the main program leaves no alpha for location 0
        self.writes_depth = False
        self.writes_stencil = False

    @property
    def main_end(self) -> int:
        return self.prolog_bytes + self.main_bytes


def launch_for(interface: io.Interface, state: PipelineState = NO_STATE) -> Launch:
    """A launch with what the interface alone decides. `descriptors` is in step with its bindings."""
    launch = Launch(interface.stage)
    launch.descriptors = lay_out_descriptors(interface.bindings)
    launch.state = state
    launch.workgroup_size = list(interface.workgroup_size)
    launch.shared_bytes = interface.shared_bytes
    return launch
