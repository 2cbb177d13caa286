"""Selects texture reads. A `Lookup` has what both architectures need; each packs it in its own way."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final, final

from tepui.errors import UnsupportedError
from tepui.ir.interface import FRAGMENT, Binding
from tepui.ir.nodes import Instr
from tepui.ir.ops import textures as tex
from tepui.ir.ops.op import NEEDS_HELPERS, Op
from tepui.ir.texture_operands import TextureOperands, axis_count, texture_operands, uses_sampler
from tepui.targets.mali import abi
from tepui.targets.mali.bifrost.isa import staging as texc
from tepui.targets.mali.instruction import NO_SOURCE, VALUE_SHIFT, ZERO, Source, constant
from tepui.targets.mali.operation import LIVE_LANES, NO_IMMEDIATES, TYPE_LETTERS, Operation
from tepui.targets.mali.select import idioms
from tepui.targets.mali.select.addresses import narrow_handle
from tepui.targets.mali.select.context import Selection
from tepui.targets.mali.select.cubes import FACE_SHIFT, face_of
from tepui.targets.mali.select.emitter import results_of
from tepui.targets.mali.select.floats import level_as_fixed_point
from tepui.targets.mali.select.sources import real
from tepui.targets.mali.select.values import split_words
from tepui.targets.mali.timing import BIFROST

_DIMENSIONS: Final = ["1d", "2d", "3d", "cube", "1d"]
_BIFROST_DIMENSIONS: Final = [1, 2, 3, texc.CUBE, 1]
_BIFROST_FORMATS: Final = {"float16": 0, "float32": 4, "uint32": 14, "int32": 15}
_BIFROST_LEVELS: Final = {
    "computed": texc.LOD_COMPUTED,
    "zero": texc.LOD_ZERO,
    "explicit": texc.LOD_EXPLICIT,
    "computed_bias": texc.LOD_BIASED,
    "grdesc": texc.LOD_FROM_GRADIENT,
}
_BELOW_FACE: Final = constant((1 << FACE_SHIFT) - 1)  # a cube's face takes the top bits of s
_NARROW_INDICES: Final = 1 << 10


def sampled_type(binding: Binding) -> str:
    return "float" if binding.image is None else binding.image.sampled_type


@final
class Lookup:
    """The sources of one texture instruction."""

    def __init__(self, s: Selection, instr: Instr) -> None:
        self.instr = instr
        self.operands: TextureOperands = texture_operands(instr)
        self.image = s.addresses.binding(instr)
        self.sampler = s.interface.bindings[instr.get(tex.SAMPLER)] if uses_sampler(instr.op) else None
        self.kind = sampled_type(self.image)
        self.bits = instr.bits  # of each channel that it gives
        self.dim = instr.get(tex.DIM)
        axes = axis_count(instr.imm)
        self.coordinates = s.v.words(self.operands.coordinates[:axes])
        self.layer = s.v.words(self.operands.coordinates[axes:])
        self.reference = [] if self.operands.compare is None else [s.v.word(self.operands.compare)]
        self.level_mode = "computed" if instr.op.traits & NEEDS_HELPERS else "zero"
        self.level: list[Source] = []
        self.skip = ".skip" if s.interface.stage == FRAGMENT and not s.helpers_need(instr) else ""
        self.face = NO_SOURCE
        if self.operands.min_lod is not None and instr.op is not tex.SAMPLE:
            raise UnsupportedError("Mali cannot clamp the level of detail (MinLod) of a read with gradients")
        if self.dim == tex.DIM_CUBE:
            self.coordinates, self.face = self.coordinates[:2], face_of(s.v, self.operands.coordinates[2])

    def packed_coordinates(self, s: Selection) -> list[Source]:
        if self.face == NO_SOURCE:
            return self.coordinates
        return [s.e.op("MUX.i32", "bit", [self.coordinates[0], self.face, _BELOW_FACE]), self.coordinates[1]]

    def choose_level(self, s: Selection) -> None:
        """For a filtered read."""
        operands = self.operands
        given = operands.lod if operands.bias is None else operands.bias
        if operands.gradients:
            self.level_mode, self.level = "grdesc", _gradient(s, self, s.v.words(operands.gradients), False)
            return
        fixed = ZERO if given is None else level_as_fixed_point(s.v, given)
        if operands.min_lod is not None:  # a bias has a lower bound in its high half
            fixed = idioms.pack_halves(s.e, fixed, level_as_fixed_point(s.v, operands.min_lod))
        if fixed != ZERO:
            self.level_mode, self.level = "computed_bias" if operands.lod is None else "explicit", [fixed]

    def offsets(self, s: Selection, third: Instr | None, fourth: Instr | None) -> list[Source]:
        """A word of the texel offsets and these two bytes, unless it is zero."""
        parts = (s.v.words(self.operands.offset) + [ZERO] * 4)[:4]
        for index, value in ((2, third), (3, fourth)):
            if value is not None:
                parts[index] = s.v.word(value)
        if parts[:3] == [ZERO] * 3 and not idioms.is_constant(parts[3]):
            return [idioms.shift_left(s.e, parts[3], 24)]
        word = idioms.pack_bytes(s.e, parts)
        return [] if word == ZERO else [word]


def _send(
    s: Selection,
    lookup: Lookup,
    operation: Operation,
    staged: list[Source],
    count: int,
    pair: list[Source] | None,
) -> list[Source]:
    """Gives `count` channels."""
    message = s.e.message(operation, staged, (count * lookup.bits + 31) // 32, pair)
    message.latency = int(BIFROST["sample latency"])
    if lookup.instr.op.traits & NEEDS_HELPERS:
        operation.needs_helpers = True
        message.reads = LIVE_LANES
    return split_words(results_of(message), lookup.bits, count)


def _channels(instr: Instr) -> list[int]:
    """Which of the hardware's channels each component is. It gathers texels row by row, unlike Vulkan."""
    return ([2, 3, 1, 0] if instr.op is tex.GATHER else [0, 1, 2, 3])[: instr.comps]


# Valhall


def _valhall_handles(s: Selection, lookup: Lookup) -> tuple[list[Source], str]:
    """The two words that name the sampler and the texture, and the modifier that says how."""
    e, operands = s.e, lookup.operands
    texture = s.addresses.handle(lookup.image, operands.image_index)
    sampler = (
        constant(e.layout.launch.fetch_sampler)
        if lookup.sampler is None
        else s.addresses.handle(lookup.sampler, operands.sampler_index, True)
    )
    narrow = 0
    for handle in (texture, sampler):
        fields = narrow_handle(handle, _NARROW_INDICES)
        if not fields:
            return [sampler, texture], ".wide_indices"
        narrow = narrow << 16 | fields[0] << 11 | fields[1]
    return [e.private_copy(f"handle {narrow}", constant(narrow)), e.private_copy(f"above {narrow}", ZERO)], ""


def _valhall(
    s: Selection, lookup: Lookup, name: str, modifiers: str, staged: list[Source], mask: int
) -> list[Source]:
    """Gives the channels in `mask`, packed."""
    handles, width = _valhall_handles(s, lookup)
    channels = "".join([channel for bit, channel in enumerate("rgba") if mask >> bit & 1])
    modifiers = (
        f"{TYPE_LETTERS[lookup.kind]}.{lookup.bits}.{channels}.{_DIMENSIONS[lookup.dim]}{width}{modifiers}"
    )
    return _send(s, lookup, Operation(name, modifiers, [], NO_IMMEDIATES), staged, len(channels), handles)


def _valhall_read(s: Selection, lookup: Lookup) -> list[Source]:
    instr, operands = lookup.instr, lookup.operands
    if instr.op is tex.GATHER:
        name, modifiers = "TEX_GATHER", ".gather4_" + "rgba"[instr.get(tex.CHANNEL)]
    elif lookup.sampler is None:
        name, modifiers = "TEX_FETCH", ""
    else:
        lookup.choose_level(s)
        name, modifiers = "TEX_SINGLE", "." + lookup.level_mode
    offsets = lookup.offsets(s, operands.sample, operands.lod if lookup.sampler is None else None)
    for flag, present in (
        (".array_enable", lookup.layer),
        (".shadow", lookup.reference),
        (".texel_offset", offsets),
    ):
        modifiers += flag if present else ""
    staged = lookup.packed_coordinates(s) + lookup.layer + lookup.reference + offsets + lookup.level
    used = s.v.used_components(instr)
    if lookup.bits == 16:  # with no gaps, neighbours share a word
        used = (1 << used.bit_length()) - 1
    mask = sum([1 << channel for at, channel in enumerate(_channels(instr)) if used >> at & 1])
    packed = _valhall(s, lookup, name, modifiers + lookup.skip, staged, mask)
    return [packed[(mask & (1 << at) - 1).bit_count()] if mask >> at & 1 else NO_SOURCE for at in range(4)]


# Bifrost


def _bifrost_indices(s: Selection, lookup: Lookup) -> tuple[Source, Source]:
    """The texture's and the sampler's. A fetch, which samples nothing, names sampler 0."""
    layout, operands = s.e.layout, lookup.operands
    texture = s.addresses.sum(
        s.v.word(operands.image_index), layout.tabled(layout.launch.textures, lookup.image, "texture")
    )
    if lookup.sampler is None:
        return texture, ZERO
    first = layout.tabled(layout.launch.samplers, lookup.sampler, "sampler")
    return texture, s.addresses.sum(s.v.word(operands.sampler_index), first)


def _is_below(index: Source, limit: int) -> bool:
    return idioms.is_constant(index) and index >> VALUE_SHIFT < limit


def _doing(operation: int, mode: int = 0) -> int:
    return operation << texc.OPERATION_AT | mode << texc.MODE_AT


def _bifrost(
    s: Selection, lookup: Lookup, fields: int, sources: list[Source], staged: list[Source], count: int
) -> list[Source]:
    """TEXC, given the fields of its operation word that say what to do."""
    texture, sampler = _bifrost_indices(s, lookup)
    result = _BIFROST_FORMATS[f"{lookup.kind}{lookup.bits}"]
    word = fields | _BIFROST_DIMENSIONS[lookup.dim] << texc.DIMENSIONS_AT
    word |= result << texc.FORMAT_AT | 0xF << texc.MASK_AT
    if _is_below(texture, 128) and _is_below(sampler, 16):
        word |= 1 << texc.BOTH_INDICES_AT | (texture >> VALUE_SHIFT) << texc.INDEX_AT | sampler >> VALUE_SHIFT
    else:
        word, staged = word | 0xF, [*staged, sampler, texture]
    operation = Operation(
        "TEXC",
        lookup.skip[1:],
        [sources[0], sources[min(1, len(sources) - 1)], constant(word)],
        NO_IMMEDIATES,
    )
    return _send(s, lookup, operation, sources[2:] + staged, count, None)


def _bifrost_simple_read(s: Selection, lookup: Lookup) -> list[Source]:
    """TEXS needs no staging registers to be filled. Gives nothing if it cannot do this read."""
    if lookup.layer or lookup.reference or lookup.level or lookup.operands.offset or lookup.kind != "float":
        return []
    texture, sampler = _bifrost_indices(s, lookup)
    indices = [texture >> VALUE_SHIFT, sampler >> VALUE_SHIFT]
    if lookup.dim == tex.DIM_2D and _is_below(texture, 8) and _is_below(sampler, 8):
        operation = Operation(
            f"TEXS_2D.f{lookup.bits}", f"{lookup.level_mode}_lod{lookup.skip}", lookup.coordinates, indices
        )
    elif (
        lookup.face != NO_SOURCE
        and lookup.level_mode == "computed"
        and _is_below(texture, 4)
        and _is_below(sampler, 4)
    ):
        operation = Operation(
            f"TEXS_CUBE.f{lookup.bits}", lookup.skip[1:], [*lookup.coordinates, lookup.face], indices[::-1]
        )
    else:
        return []
    return _send(s, lookup, operation, [], 4, None)


def _bifrost_read(s: Selection, lookup: Lookup) -> list[Source]:
    instr, operands = lookup.instr, lookup.operands
    layer = lookup.layer
    if lookup.sampler is not None:
        layer = [s.e.op("F32_TO_U32", "", [number]) for number in layer]
    if instr.op is tex.GATHER:
        fields, level = _doing(texc.FETCH, texc.GATHER + instr.get(tex.CHANNEL)), [ZERO]
    elif lookup.sampler is None:
        fields = _doing(texc.FETCH, texc.ONE_TEXEL)
        level = [ZERO if operands.lod is None else idioms.scale(s.e, s.v.word(operands.lod), 256)]
    else:
        lookup.choose_level(s)
        simple = _bifrost_simple_read(s, lookup)
        if simple:
            return simple
        fields, level = _doing(texc.FILTER, _BIFROST_LEVELS[lookup.level_mode]), lookup.level
    offsets = lookup.offsets(s, None, operands.sample)
    fields |= len(offsets) << texc.OFFSETS_AT | len(lookup.reference) << texc.SHADOW_AT
    fields |= len(layer) << texc.ARRAY_AT
    return _bifrost(
        s, lookup, fields, lookup.packed_coordinates(s), level + lookup.reference + layer + offsets, 4
    )


# Both


def _gradient(s: Selection, lookup: Lookup, derivatives: list[Source], clamped: bool) -> list[Source]:
    """The two words that describe a gradient, the first starting with its level of detail.

    Without `derivatives`, they are taken across the quad.
    """
    sources = derivatives or lookup.packed_coordinates(s)
    if s.e.arch.has_texture_instructions:
        modifiers = ".lod_bias_disable.derivative_enable" if derivatives else ""
        if len(derivatives) == 4:  # both derivatives of s, then both of t
            sources = [derivatives[0], derivatives[2], derivatives[1], derivatives[3]]
        return _valhall(
            s, lookup, "TEX_GRADIENT", modifiers + ("" if clamped else ".lod_clamp_disable"), sources, 3
        )
    axes = len(derivatives) // 2 or len(sources)
    operation = texc.GRADIENT_FROM_DERIVATIVES if derivatives else texc.GRADIENT_FROM_QUAD
    flags = int(bool(derivatives)) << texc.NO_BIAS_AT | int(not clamped) << texc.NO_CLAMP_AT
    return _bifrost(s, lookup, _doing(operation) | flags, sources[:axes], sources[axes:], 2)


def read_texture(s: Selection, instr: Instr) -> None:
    lookup = Lookup(s, instr)
    words = _valhall_read(s, lookup) if s.e.arch.has_texture_instructions else _bifrost_read(s, lookup)
    s.v.define_components(instr, [words[channel] for channel in _channels(instr)])


def _query_lod(s: Selection, instr: Instr) -> None:
    e, lookup = s.e, Lookup(s, instr)
    levels: list[Source] = []
    for clamped in (True, False):
        fixed = _gradient(s, lookup, [], clamped)[0]
        levels.append(idioms.multiply(e, e.op("S16_TO_F32", "", [fixed]), real(1 / 256)))
    s.v.define_components(instr, [_level_read(s, lookup, levels[0]), levels[1]])


def _level_read(s: Selection, lookup: Lookup, level: Source) -> Source:
    """The clamped level, made whole unless the sampler blends two. A tie goes to the lower."""
    assert lookup.sampler is not None
    e, index = s.e, lookup.operands.sampler_index
    modes = s.addresses.read_descriptor(lookup.sampler, index, abi.SAMPLER_MODES, 32, True)[0]
    above = e.op("FROUND.f32", "rtp", [e.op("FADD.f32", "", [level, real(0.5)])])
    return e.op("MUX.i32", "neg", [level, e.op("FADD.f32", "", [above, real(-1.0)]), modes])


SELECTORS: Final[dict[Op, Callable[[Selection, Instr], None]]] = {
    tex.SAMPLE: read_texture,
    tex.SAMPLE_EXPLICIT: read_texture,
    tex.GATHER: read_texture,
    tex.FETCH: read_texture,
    tex.QUERY_LOD: _query_lod,
}
