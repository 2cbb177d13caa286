"""How a shader is launched: RADV's calling convention, so that one simulator runs its code and ours.

SGPR and VGPR arguments go by name. SGPRs, in order, each only if used:

    all       ring_offsets.0 .1 (always); in an RDNA 2 compute shader with scratch, the scratch base
    NGG       gs_tg_info, merged_wave_info, unused, attribute_offset, unused, unused (always)
    vertex    vertex_buffers, base_vertex, draw_id, base_instance
    all       setN, or set_table (a pointer to set pointers); push_constants; push_constant@BYTE
    compute   num_workgroups.0 .1 .2, workgroup_id.0 .1 .2, tg_size (bits 20-24: the wave's number)
    tess eval tess_layout, and always offchip_offset: with NGG in s4, and otherwise after an unused one
    fragment  ps_state, prim_mask (always), provoking_vertices (two bits a quad: where the first vertex is)
    RDNA 2    scratch_offset (always)

A task shader's are a compute shader's, with task_ring_offsets.0 .1 after ring_offsets, and with draw_id and
task_ring_entry after num_workgroups. A mesh shader has NGG's, and then those last three before its sets.
In it s4 is workgroup_xy, and the top half of attribute_offset is z. On RDNA 2, s5 is scratch_offset.
Control and geometry shaders have fixed arguments: see `patches.py`.

RDNA 4 passes the workgroup's ids in the trap handler's registers, which `system_values` enables: x in ttmp9,
y and z in the halves of ttmp7, and the wave's number in bits 25-29 of ttmp8.

Pointers are 32 bits, under ADDRESS32_HI. `merged_wave_info` has the vertex count in bits 0-7, the primitive
count in bits 8-15 and the wave's number in bits 24-27.
"""

from __future__ import annotations

from typing import Final, final

from tepui.backend.code.statistics import round_up
from tepui.backend.select.resources import Resources
from tepui.ir import interface as io
from tepui.ir.state import NO_STATE, PipelineState, stage_after
from tepui.targets.amd.isa.chip import Chip
from tepui.targets.amd.rings import ATTRIBUTE_SLOT, RING_BYTES, Ring

ADDRESS32_HI: Final = 0xFFFF8000

# The float mode: rounding in bits 0-3 (always to nearest even here), then which denormals are kept.
KEEP_DENORMALS_32: Final = 0x30
KEEP_DENORMALS_16: Final = 0xC0  # and those of doubles

# By generation: the last dword of a raw buffer descriptor. Its size in bytes (or texels) is dword 2.
BUFFER_WORD3: Final = [0x31016FAC, 0x30016FAC, 0x30016FAC]
_IMAGE_BYTES: Final = 32
_SAMPLER_BYTES: Final = 16
_BUFFER_BYTES: Final = 16
FMASK_OFFSET: Final = _IMAGE_BYTES  # an image that is not for storage is followed by its FMASK's descriptor
FMASK_IDENTITY: Final = 0x76543210  # four bits a sample: each has a colour of its own
TRUNCATE_COORDINATES: Final = 1 << 27  # in a sampler's first dword; RADV sets it if both filters are nearest
# Kinds of one class can share a descriptor. Samplers and the images that they read are class 0.
_LAYOUT_CLASSES: Final = {
    io.UNIFORM_BUFFER: 1,
    io.STORAGE_BUFFER: 1,
    io.UNIFORM_TEXEL_BUFFER: 2,
    io.STORAGE_TEXEL_BUFFER: 2,
    io.STORAGE_IMAGE: 3,
    io.ACCELERATION_STRUCTURE: 4,
}
UNSIZED_ARRAY: Final = 1024

# Fields of an image descriptor, by generation where they differ, as (dword, first bit, bits).
# Sizes are stored less one.
IMAGE_WIDTH_LOW: Final = (1, 30, 2)
IMAGE_WIDTH_HIGH: Final = (2, 0, 14)
IMAGE_HEIGHT: Final = [(2, 14, 14), (2, 14, 14), (2, 14, 16)]
IMAGE_BASE_LEVEL: Final = [(3, 12, 4), (3, 12, 4), (1, 25, 5)]
IMAGE_LAST_LEVEL: Final = [(3, 16, 4), (3, 16, 4), (3, 15, 5)]  # of a multisampled image: log2 of its samples
IMAGE_DEPTH: Final = [(4, 0, 13), (4, 0, 13), (4, 0, 14)]  # or its layers, of which a cube has six
IMAGE_BASE_LAYER: Final = [(4, 16, 13), (4, 16, 13), (4, 16, 14)]

VERTEX_ATTRIBUTE_BYTES: Final = 16  # location L lies at 16 L in the one vertex buffer, read with `idxen`
# NGG stores parameter N with `idxen` (the vertex's number in its group) at offset 16 N, plus the scalar
# offset (attribute_offset & 0x7fff) << 9, through the descriptor that lies here in the ring table. The code
# ORs the stride, 16 x parameters, into bits 16-29 of the descriptor's dword 1.
ATTRIBUTE_RING: Final[int] = ATTRIBUTE_SLOT * RING_BYTES
VERTEX_INDEX_BITS: Final = [10, 10, 9]  # by generation: in an exported primitive, from corner to corner

# In the second word of a mesh shader's primitive. The layer's place is by generation.
MESH_LAYER_AT: Final = [17, 0, 0]
MESH_VIEWPORT_AT: Final = 20
MESH_RATE_AT: Final = 26

PRIMITIVE_KIND_AT: Final = 22  # two bits of `ps_state`: how many vertices a primitive has, less one

_FRAGMENT_INPUTS: Final = [
    ("persp_sample", 2), ("persp_center", 2), ("persp_centroid", 2), ("pull_model", 3), ("linear_sample", 2),
    ("linear_center", 2), ("linear_centroid", 2), ("pos_x", 1), ("pos_y", 1), ("pos_z", 1), ("pos_w", 1),
    ("front_face", 1), ("ancillary", 1), ("sample_coverage", 1), ("pos_fixed", 1),
]  # fmt: skip
_NGG_SGPRS: Final = ["gs_tg_info", "merged_wave_info", "unused", "attribute_offset", "unused", "unused"]
_DRAW_SGPRS: Final = ["vertex_buffers", "base_vertex", "draw_id", "base_instance"]
_MESH_SGPRS: Final = [
    "unused scratch_offset",
    "workgroup_xy attribute_offset",
    "workgroup_xy attribute_offset",
]
_MESH_VGPRS: Final = ["unused unused unused unused unused vertex_id", "local_id_packed", "local_id_packed"]
# `primitive` is the primitive export's operand, ready-made.
_VERTEX_VGPRS: Final = [
    "vertex_id unused primitive_id instance_id",
    "primitive unused primitive_id unused unused vertex_id unused unused instance_id",
    "primitive primitive_id unused vertex_id instance_id",
]
_EVALUATION_VGPRS: Final = [
    "tess_coord.0 tess_coord.1 patch_in_group primitive_id",
    "primitive unused unused unused unused tess_coord.0 tess_coord.1 patch_in_group primitive_id",
    "primitive unused unused tess_coord.0 tess_coord.1 patch_in_group primitive_id",
]
_FEEDING_STAGES: Final = [io.VERTEX, io.TESS_EVALUATION, io.GEOMETRY]  # the last of them feeds the rasteriser
_SET_LIMIT: Final = 8  # more sets than this go through `set_table`
_INLINE_PUSH_LIMIT: Final = 8  # dwords, where the rest need a pointer anyway


def _descriptor_bytes(kind: str, has_fmask: bool) -> int:
    sampled = _IMAGE_BYTES * (2 if has_fmask else 1)
    if kind == io.COMBINED_IMAGE_SAMPLER:
        return sampled + 2 * _SAMPLER_BYTES  # padding keeps the next image aligned; the sampler is last
    if kind == io.SAMPLED_IMAGE or kind == io.INPUT_ATTACHMENT:
        return sampled
    return (
        _IMAGE_BYTES if kind == io.STORAGE_IMAGE else _SAMPLER_BYTES if kind == io.SAMPLER else _BUFFER_BYTES
    )


@final
class Descriptor:
    """Where one binding's descriptors lie in its set."""

    def __init__(
        self, set: int, binding: int, kind: str, count: int, has_fmask: bool, offset: int = 0
    ) -> None:
        self.set = set
        self.binding = binding
        self.kind = kind
        self.count = count
        self.offset = offset
        self.stride = _descriptor_bytes(kind, has_fmask)
        self.alignment = min(self.stride, 32)
        self.sampler_offset = self.stride - _SAMPLER_BYTES if kind == io.COMBINED_IMAGE_SAMPLER else 0


def lay_out_descriptors(bindings: list[io.Binding], chip: Chip) -> list[Descriptor]:
    """Each binding's descriptor, in step with `bindings`."""
    resources = Resources(bindings, UNSIZED_ARRAY, _LAYOUT_CLASSES)
    ordered = [Descriptor(at.set, at.binding, at.kind, at.count, chip.has_fmask) for at in resources.slots]
    ends: dict[int, int] = {}
    # Descriptors aligned like a set's last binding come last, since that one may have a variable count.
    last_alignment = {descriptor.set: descriptor.alignment for descriptor in ordered}
    for late in (False, True):
        for descriptor in ordered:
            if (descriptor.alignment == last_alignment[descriptor.set]) == late:
                descriptor.offset = round_up(ends.get(descriptor.set, 0), descriptor.alignment)
                ends[descriptor.set] = descriptor.offset + descriptor.stride * descriptor.count
    return [ordered[resources.slot_of(binding).index] for binding in bindings]


def float_mode(interface: io.Interface) -> int:
    flushed = interface.denormals_flushed
    flushes_16 = flushed & 16 or (flushed & 64 and not interface.denormals_kept & 16)
    return (KEEP_DENORMALS_32 if interface.denormals_kept & 32 else 0) | (
        0 if flushes_16 else KEEP_DENORMALS_16
    )


@final
class Launch:
    """All that the hardware and driver must know to run a binary. Locations are `ir.interface`'s."""

    def __init__(self, chip: Chip, stage: str) -> None:
        self.chip = chip
        self.stage = stage
        self.ngg = stage in _FEEDING_STAGES and chip.needs_ngg
        self.sgprs: list[str] = []
        self.vgprs: list[str] = []
        self.system_values: list[str] = []  # those that arrive in the trap handler's registers
        self.descriptors: list[Descriptor] = []
        self.float_mode = KEEP_DENORMALS_16
        self.workgroup_size: list[int] = [1, 1, 1]
        self.lds_bytes = 0  # for a workgroup
        self.push_bytes = 0  # the size of the push constants' block
        self.scratch_bytes = 0  # for a wave
        self.first_shared_vgpr = 256  # RDNA 2, wave64: from this VGPR on, lanes N and N + 32 are one
        self.params: list[int] = []  # vertex: the location of each parameter
        # Vertex: after the position come, in the next free targets, a vector if `exports_misc`, and then
        # the clip distances followed by the cull distances, four to a vector. The first has the point size
        # in x, the shading rate in bits 2-5 of y, and `layer | viewport << 16` in z.
        self.exports_misc = False
        self.clip_distances = 0
        self.cull_distances = 0
        self.attributes: list[int] = []  # fragment: the location of each attribute
        self.explicit: list[int] = []  # those of them whose terms are the vertices' values, not differences
        self.ids_in_quads = False  # the hardware gives each four lanes the local ids of a square
        # Fragment: the location of each mrt. mrtz has depth in x, stencil in y and the sample mask in z.
        self.colours: list[int] = []
        self.packings: dict[int, str] = {}  # by mrt, where two channels share a register: see `formats`
        self.state = NO_STATE
        # For `stages/`.
        self.named_arguments: list[str] = []  # those that its IR reads
        self.rings: dict[int, Ring] = {}  # by the binding that stands for each
        self.fixed_arguments = False  # `sgprs` and `vgprs` are the stage's, whatever the shader uses
        self.starts_whole = False  # every lane is active at first, and the code leaves out the idle ones
        self.entered_by_jump = False  # other code has run in the wave before it
        self.driver_sizes_lds = False  # it uses LDS, whose size is settled only at the draw
        self.next_stage = ""  # if it is the first half of a merged stage: the second
        self.output_lds_bytes = 0  # control: for a patch's outputs that are read back
        self.emitted_bytes = 0  # geometry, or a first half: for each vertex, in LDS or the ring
        # Geometry without NGG: the copy shader, where it starts in the code, and its `Binary.counts`.
        self.copy: Launch | None = None
        self.copy_start = 0
        self.wastes_halves = False  # more waves might fit if all 16-bit values shared VGPRs
        self.copy_counts: dict[str, int] = {}

    def starting_alike(self) -> Launch:
        """A copy of how its waves start, without its resources: for the whole of a linked ray pipeline."""
        other = Launch(self.chip, self.stage)
        other.sgprs, other.vgprs = list(self.sgprs), list(self.vgprs)
        other.system_values, other.named_arguments = list(self.system_values), list(self.named_arguments)
        other.workgroup_size, other.lds_bytes = list(self.workgroup_size), self.lds_bytes
        other.float_mode, other.state = self.float_mode, self.state
        other.first_shared_vgpr, other.fixed_arguments = self.first_shared_vgpr, self.fixed_arguments
        other.starts_whole, other.entered_by_jump = self.starts_whole, self.entered_by_jump
        return other

    @property
    def is_function(self) -> bool:
        """Whether other code calls it, by `rays/convention.py`."""
        return self.stage in io.RAY_STAGES and self.stage != io.RAY_GENERATION

    @property
    def is_dispatched(self) -> bool:
        """Whether the hardware runs it as a compute shader."""
        return self.stage == io.COMPUTE or self.stage == io.TASK

    @property
    def uses_lds(self) -> bool:
        return self.lds_bytes > 0 or self.driver_sizes_lds

    @property
    def wgp_mode(self) -> bool:
        """Whether a workgroup is spread over a workgroup processor's two compute units, as RADV decides.

        LDS is faster within one unit, and NGG on both can hang.
        """
        return not self.uses_lds and not self.ngg and self.stage != io.FRAGMENT

    def assign_arguments(self, used: set[str], push_offsets: list[int], indexes_push: bool) -> None:
        """Fills `sgprs` and `vgprs`.

        `used` has argument names; a vector goes by its stem ("num_workgroups", "persp_center"), but for
        "workgroup_id.N". `push_offsets` are the push-constant dwords read at constant byte offsets, sorted.
        Those that are not passed inline, and all if `indexes_push`, are read through "push_constants".
        """
        if self.fixed_arguments:
            return
        sgprs = ["ring_offsets.0", "ring_offsets.1"] + (_NGG_SGPRS if self.ngg else [])
        counts = [f"num_workgroups.{axis}" for axis in range(3)] if "num_workgroups" in used else []
        if self.stage in io.MESH_STAGES:
            counts += [name for name in ("draw_id", "task_ring_entry") if name in used]
        else:
            sgprs += [name for name in _DRAW_SGPRS if name in used]
        if self.stage == io.TASK:
            sgprs += ["task_ring_offsets.0", "task_ring_offsets.1"]
        elif self.stage == io.MESH:
            sgprs[4:6] = _MESH_SGPRS[self.chip.gen].split()
            sgprs, counts = sgprs + counts, []
        numbers = sorted({descriptor.set for descriptor in self.descriptors})
        sets = [f"set{number}" for number in numbers if f"set{number}" in used]
        sgprs += ["set_table"] if len(sets) > _SET_LIMIT else sets
        counts += ["tess_layout"] if "tess_layout" in used else []
        counts += ["ps_state"] if "ps_state" in used else []
        room = (16 if self.is_dispatched else 32) - len(sgprs) - len(counts)
        if indexes_push or len(push_offsets) > room:
            sgprs.append("push_constants")
            push_offsets = push_offsets[: min(room - 1, _INLINE_PUSH_LIMIT)]
        sgprs += [f"push_constant@{offset}" for offset in push_offsets] + counts
        ids: list[str] = [
            name for name in ("workgroup_id.0", "workgroup_id.1", "workgroup_id.2", "tg_size") if name in used
        ]
        if self.chip.has_ids_in_ttmps:
            self.system_values = ids
        else:
            sgprs += ids
        if self.stage == io.FRAGMENT:
            sgprs += ["prim_mask", "provoking_vertices"] if "provoking_vertices" in used else ["prim_mask"]
        elif self.stage == io.TESS_EVALUATION and self.ngg:
            sgprs[4] = "offchip_offset"
        elif self.stage == io.TESS_EVALUATION:
            sgprs += ["unused", "offchip_offset"]
        self.sgprs = (
            sgprs
            if self.chip.has_architected_scratch or self.stage == io.MESH
            else [*sgprs, "scratch_offset"]
        )
        self.vgprs = self._vector_arguments(used)

    def _vector_arguments(self, used: set[str]) -> list[str]:
        if self.stage == io.MESH:
            return _MESH_VGPRS[self.chip.gen].split()
        if self.is_dispatched:
            return (
                ["local_id_packed"]
                if self.chip.has_packed_local_id
                else ["local_id.0", "local_id.1", "local_id.2"]
            )
        if self.stage == io.VERTEX:
            return _VERTEX_VGPRS[self.chip.gen].split()
        if self.stage == io.TESS_EVALUATION:
            return _EVALUATION_VGPRS[self.chip.gen].split()
        inputs = [entry for entry in _FRAGMENT_INPUTS if entry[0] in used]
        # The hardware must interpolate something, and makes w only along with perspective weights.
        if not inputs or inputs[0][1] == 1 or ("pos_w" in used and inputs[0][0].startswith("linear")):
            inputs.insert(0, _FRAGMENT_INPUTS[1])
        names: list[str] = []
        for name, count in inputs:
            names += [name] if count == 1 else [f"{name}.{n}" for n in range(count)]
        return names


def _mesh_threads(interface: io.Interface, chip: Chip) -> int:
    """Of a group, in whole waves."""
    threads = interface.invocations()
    if not chip.exports_rows:
        threads = max(threads, interface.output_vertices, interface.output_primitives)
    return round_up(threads, chip.wave)


def launch_for(interface: io.Interface, chip: Chip, state: PipelineState = NO_STATE) -> Launch:
    """A launch with what the interface alone decides. `descriptors` is in step with its bindings."""
    launch = Launch(chip, interface.stage)
    launch.descriptors = lay_out_descriptors(interface.bindings, chip)
    launch.state = state
    launch.next_stage = stage_after(interface.stage, state)
    launch.ngg = launch.ngg and not launch.next_stage
    launch.float_mode = float_mode(interface)
    launch.workgroup_size = list(interface.workgroup_size)
    if interface.stage == io.MESH:
        launch.ngg, launch.workgroup_size = True, [_mesh_threads(interface, chip), 1, 1]
    launch.lds_bytes = interface.shared_bytes
    launch.push_bytes = interface.push_bytes
    launch.explicit = [each.location for each in interface.inputs if each.interpolation == "explicit"]
    launch.ids_in_quads = interface.derivative_group == "quads" and chip.gives_ids_in_quads
    return launch
