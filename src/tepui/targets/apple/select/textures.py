"""Selects samples, gathers and fetches.

A sampler has no bias of its own, so every sample passes on the one in its descriptor. The driver makes a 1D
image a 2D one, and so a texel buffer.
"""

from __future__ import annotations

from typing import Final

from tepui.backend.mir import MachineInstr
from tepui.errors import UnsupportedError
from tepui.ir.nodes import Instr
from tepui.ir.ops import alu, memory
from tepui.ir.ops import textures as tex
from tepui.ir.ops.op import Op
from tepui.ir.state import is_in_tile
from tepui.ir.texture_operands import TextureOperands, axis_count, texture_operands
from tepui.targets.apple import abi
from tepui.targets.apple.isa.instruction import (
    NONE,
    SAMPLER_STATE,
    UNIFORM,
    ZERO,
    Operand,
    kind_of,
    operand,
    value_of,
)
from tepui.targets.apple.isa.names import DIMENSIONS, GATHERS, LOD_MODES
from tepui.targets.apple.machine import DEVICE_MEMORY, constant, half_of
from tepui.targets.apple.select import conditions, tiles
from tepui.targets.apple.select.accesses import define_masked
from tepui.targets.apple.select.context import Selection, Selector
from tepui.targets.apple.select.descriptors import Place
from tepui.targets.apple.select.floats import real, resized, to_integer
from tepui.targets.apple.select.integers import add, extreme, field
from tepui.targets.apple.timing import TABLE

_FETCH_SAMPLER: Final = operand(SAMPLER_STATE, 0)
_ROW_BITS: Final = abi.TEXEL_BUFFER_WIDTH.bit_length() - 1


def image_place(s: Selection, instr: Instr) -> Place:
    return Place(s, instr.get(memory.BINDING), instr.args[0])


def dimension(instr: Instr, sampled: bool) -> int:
    dim, suffix = instr.get(tex.DIM), "_array" if instr.get(tex.ARRAYED) else ""
    if dim == tex.DIM_CUBE:
        return DIMENSIONS["cube" + suffix if sampled else "2d_array"]
    return DIMENSIONS[
        "3d" if dim == tex.DIM_3D else ("2d_ms" if instr.get(tex.HAS_SAMPLE) else "2d") + suffix
    ]


def word_of(s: Selection, value: Instr) -> Operand:
    """An integer operand, in 32 bits."""
    source = s.v.plain(value)
    return source if value.bits == 32 else s.e.op("mov", 32, [source])


def _single(s: Selection, value: Instr) -> Operand:
    return s.v.plain(value) if value.bits == 32 else resized(s.e, 32, s.v.real(value))


def _coordinates(s: Selection, instr: Instr, image: Place, values: list[Instr]) -> Operand:
    axes = axis_count(instr.imm)
    parts = [_single(s, value) for value in values[:axes]] + [real(0.5)] * int(axes == 1)
    if len(values) > axes:
        last = image.derived(s, "last layer", 2, lambda at: [image.field(at, abi.TEXTURE_DEPTH)])[0]
        parts.append(extreme(s.e, alu.UMIN, to_integer(s, values[axes], "f_to_u32", 32, True), last))
    elif instr.get(tex.ARRAYED):  # a query of the level
        parts.append(constant(0))
    return s.e.vector(parts)


def _biased(s: Selection, sampler: Place, level: Instr | None) -> Operand:
    """A level or a bias, plus the sampler's bias, in 16 bits."""
    if level is None or (level.is_floating() and not level.imm):
        return sampler.read(s, abi.SAMPLER_BIAS, 16)[0]
    source = s.v.real(level.args[0] if s.v.made_by(level, alu.F2F) else level)

    def add_bias(at: Selection) -> list[Operand]:
        return [at.e.op("fadd", 16, [source, sampler.read(at, abi.SAMPLER_BIAS, 16)[0]])]

    return (sampler.derived(s, f"bias {source}", 1, add_bias) if level.is_const() else add_bias(s))[0]


def _gradients(s: Selection, sampler: Place, values: list[Instr]) -> list[Operand]:
    """Scaled for the sampler's bias, and axis by axis."""
    scale = sampler.derived(
        s, "scale", 2, lambda at: [at.e.op("exp2", 32, sampler.read(at, abi.SAMPLER_BIAS, 16).copy())]
    )[0]
    axes = len(values) // 2
    ordered = [values[axis + along * axes] for axis in range(axes) for along in range(2)]
    return [s.e.op("fmul", 32, [s.v.real(value), scale]) for value in ordered] + [real(0.0)] * (
        2 if axes == 1 else 0
    )


def _level(s: Selection, instr: Instr, sampler: Place, operands: TextureOperands) -> tuple[str, Operand]:
    e, least = s.e, [] if operands.min_lod is None else [s.v.plain(operands.min_lod)]
    if instr.op is tex.GATHER:
        return "auto_lod", ZERO
    if operands.gradients:
        parts = _gradients(s, sampler, operands.gradients)
        return ("lod_grad_min", e.vector(parts + least, 16)) if least else ("lod_grad", e.vector(parts))
    explicit = instr.op is tex.SAMPLE_EXPLICIT
    source = _biased(s, sampler, operands.lod if explicit else operands.bias)
    if least and explicit:  # a cube's level, worked out from its gradients
        source = conditions.select(e, 16, conditions.reals("fgtn", source, least[0]), source, least[0])
    elif least:
        return "auto_lod_bias_min", e.vector([source, *least])
    mode = "lod_min" if explicit else "auto_lod_bias"
    if kind_of(source) == UNIFORM and value_of(source) < abi.BASE_UNIFORMS:
        return mode + "_uniform", source
    return mode, e.in_register(source)


def _packed_offsets(s: Selection, offsets: list[Instr]) -> Operand:
    """Four bits for each axis."""
    for each in offsets:
        if each.is_const() and not -8 <= each.signed() <= 7:
            raise UnsupportedError(f"an M1 takes texel offsets from -8 to 7, not {each.signed()}")
    packed = constant(
        sum([(each.imm & 15) << 4 * axis for axis, each in enumerate(offsets) if each.is_const()]), 16
    )
    for axis, each in enumerate(offsets):
        if not each.is_floating():
            packed = s.e.op("bfi", 16, [packed, s.v.unsigned(each), constant(4 * axis)], {"width": 4})
    return packed


def _reference(s: Selection, operands: TextureOperands) -> Operand:
    parts = [] if operands.compare is None else [_single(s, operands.compare)]
    parts += [_packed_offsets(s, operands.offset)] if operands.offset else []
    return s.e.vector(parts, 16) if parts else NONE


def _request(
    s: Selection, instr: Instr, name: str, sources: list[Operand], modifiers: dict[str, int]
) -> MachineInstr:
    mask = modifiers.setdefault("mask", s.survey.used_components(instr))
    made = s.e.emit(name, sources, modifiers, instr.bits, mask.bit_count())
    made.latency = int(TABLE["sample latency"])
    define_masked(s, instr, made, mask)
    return made


def _sample(s: Selection, instr: Instr) -> None:
    operands, image = texture_operands(instr), image_place(s, instr)
    sampler = Place(s, instr.get(tex.SAMPLER), operands.sampler_index)
    mode, level = _level(s, instr, sampler, operands)
    modifiers = {"dim": dimension(instr, True), "lod": LOD_MODES[mode], "shadow": instr.get(tex.HAS_COMPARE)}
    if instr.op is tex.GATHER:
        modifiers |= {"mask": 15, "gather": GATHERS["gather_" + "rgba"[instr.get(tex.CHANNEL)]]}
    elif instr.op is tex.QUERY_LOD:
        modifiers |= {"mask": 3, "query_lod": 1}
    sources = [*image.texture(s, 0), sampler.sampler(s), _coordinates(s, instr, image, operands.coordinates)]
    _request(s, instr, "smpf", [*sources, level, _reference(s, operands)], modifiers)


def as_rows(s: Selection, texel: Operand) -> list[Operand]:
    """The coordinates of a texel of a buffer."""
    return [field(s.e, texel, 0, _ROW_BITS), field(s.e, texel, _ROW_BITS, 32)]


def buffer_texel(s: Selection, image: Place, index: Instr, writes: bool) -> Operand:
    start, first = (abi.WRITE_DESCRIPTOR, abi.WRITE_BUFFER_START) if writes else (0, abi.TEXTURE_BUFFER_START)
    source = word_of(s, index)
    texel = add(s.e, source, image.field(s, first, start))
    inside = conditions.integers("ult", source, image.field(s, abi.TEXTURE_BUFFER_TEXELS))
    return conditions.select(
        s.e, 32, inside, texel, constant(-1)
    )  # the last row may be only partly the buffer's


def texel_coordinates(s: Selection, instr: Instr, operands: TextureOperands) -> list[Operand]:
    parts = [word_of(s, value) for value in operands.coordinates]
    for axis, offset in enumerate(operands.offset):
        parts[axis] = add(s.e, parts[axis], word_of(s, offset))
    if instr.get(tex.DIM) == tex.DIM_1D:
        parts.insert(1, constant(0))
    if operands.sample is not None:
        sample = word_of(s, operands.sample)
        parts[2:] = [s.e.joined(half_of(sample, 0), half_of(parts[2], 0)) if len(parts) > 2 else sample]
    return parts


def _fetch(s: Selection, instr: Instr) -> None:
    if is_in_tile(s.shader.state, s.interface.bindings[instr.get(memory.BINDING)]):
        tiles.load_tile(s, instr)
        return
    operands, image = texture_operands(instr), image_place(s, instr)
    if instr.get(tex.DIM) == tex.DIM_BUFFER:
        parts = as_rows(s, buffer_texel(s, image, operands.coordinates[0], False))
    else:
        parts = texel_coordinates(s, instr, operands)
    modifiers, level = {"dim": dimension(instr, False)}, ZERO
    if operands.lod is not None and not (operands.lod.is_floating() and operands.lod.imm == 0):
        modifiers["lod"], level = (
            LOD_MODES["lod_min"],
            s.e.in_register(half_of(s.v.unsigned(operands.lod), 0)),
        )
    is_storage = instr.op is tex.IMAGE_LOAD
    if is_storage:
        modifiers |= {"rw": 1, "coherent": instr.get(memory.COHERENT) | instr.get(memory.VOLATILE)}
    sources = [*image.texture(s, 0), _FETCH_SAMPLER, s.e.vector(parts), level, NONE]
    made = _request(s, instr, "smpi", sources, modifiers)
    if is_storage and not instr.get(memory.READONLY):
        made.reads = DEVICE_MEMORY
        made.writes = DEVICE_MEMORY if instr.get(memory.VOLATILE) else 0


SELECTORS: Final[dict[Op, Selector]] = {
    **dict.fromkeys([tex.SAMPLE, tex.SAMPLE_EXPLICIT, tex.GATHER, tex.QUERY_LOD], _sample),
    tex.FETCH: _fetch,
    tex.IMAGE_LOAD: _fetch,
}
