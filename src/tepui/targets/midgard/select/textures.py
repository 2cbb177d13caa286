"""Selects texture reads, derivatives, storage images and the queries about them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from tepui.backend.mir import Group, MachineInstr, Value
from tepui.errors import UnsupportedError
from tepui.ir import floats, interface
from tepui.ir.interface import Binding
from tepui.ir.nodes import Instr
from tepui.ir.ops import stage
from tepui.ir.ops import textures as tex
from tepui.ir.ops.op import Op
from tepui.ir.state import is_in_tile
from tepui.ir.texture_operands import TextureOperands, axis_count, texture_operands
from tepui.limits import COLOUR_TARGETS
from tepui.targets.midgard import abi
from tepui.targets.midgard.isa import instruction as isa
from tepui.targets.midgard.layout import descriptor
from tepui.targets.midgard.machine import (
    ALIVE,
    PAIR_ALIGN,
    TEXTURE_IN,
    TEXTURE_OUT,
    WHOLE_ALIGN,
    Access,
    Lookup,
)
from tepui.targets.midgard.select.accesses import atomic_at, described, load_words, ordered, spread
from tepui.targets.midgard.select.emitter import Emitter
from tepui.targets.midgard.words import TYPE_SUFFIXES, accessing, add_field, add_source

_TYPES: Final = {"float": isa.FLOAT, "uint": isa.UNSIGNED, "int": isa.SIGNED}
_GATHERED: Final = [2, 3, 1, 0]  # where the unit puts each of Vulkan's four texels
_SIZE_WORDS: Final = ["x", "y", "z", "layers"]
_COUNT_WORDS: Final = ["levels", "samples"]
_LOD_STEPS: Final = 256
_LARGEST_OFFSET: Final = 7
_PORT_WORDS: Final = 8
_PAIRING_REACH: Final = 8  # instructions that are searched for a derivative's partner


def _kind(binding: Binding) -> str:
    return "float" if binding.image is None else binding.image.sampled_type


def _used(e: Emitter, instr: Instr) -> list[int]:
    return [part for part in range(instr.comps) if e.survey.used_components(instr) >> part & 1]


def _look_up(e: Emitter, lookup: Lookup, sources: dict[str, list[Value]]) -> MachineInstr:
    made = e.instruction(lookup, [e.new() for _ in lookup.channels], [])
    for role, values in sources.items():
        lookup.roles.append(role)
        is_in_order = role == "coordinates" and lookup.word.dimensions == isa.CUBE
        add_source(made, values, TEXTURE_IN, WHOLE_ALIGN if is_in_order else 1)
    if len(made.operands) > _PORT_WORDS:
        raise UnsupportedError(f"a texture word of mali-t860 reads {_PORT_WORDS} values, and this needs more")
    made.add_group(Group(True, 0, len(made.results), WHOLE_ALIGN, TEXTURE_OUT))
    made.reads = ALIVE
    if lookup.needs_helpers():
        e.layout.launch.set_flag(abi.HELPERS)
    return made


def _coordinates(e: Emitter, instr: Instr, operands: TextureOperands, is_fetch: bool) -> list[Value]:
    """x and y, then z or a reference or a sample, and then a layer."""
    values = [e.value(each) for each in operands.coordinates]
    layer = [values.pop()] if instr.get(tex.ARRAYED) else []
    is_cube = instr.get(tex.DIM) == tex.DIM_CUBE
    if is_cube:  # it has no swizzle for its result, so that must be made in the port's x and y
        access = Access("cubemap")
        access.words = [0, 1]
        face = load_words(e, access)
        add_field(face, "base", values, WHOLE_ALIGN)
        values = list(face.results)
    for axis, offset in enumerate(operands.offset if is_fetch else []):
        values[axis] = e.op("iadd", values[axis], e.value(offset))
    idle, third = e.number(0) if is_fetch or is_cube else values[0], operands.compare or operands.sample
    if third is not None:
        values += [idle] * (2 - len(values)) + [e.value(third)]
    if layer or is_fetch:
        values += [idle] * (3 - len(values)) + (layer or [idle])
    return values


def _set_level(e: Emitter, lookup: Lookup, level: Instr, sources: dict[str, list[Value]]) -> None:
    is_fetch = lookup.word.op == "tex_fetch"
    steps = 0.5  # which is no whole number
    if level.is_floating():
        steps = float(level.imm) if is_fetch else floats.decode(level.imm, 32) * _LOD_STEPS
    if abs(steps) < (16 if is_fetch else 16 * _LOD_STEPS) and steps == int(steps):
        lookup.word.lod = int(steps)
    else:
        sources["lod"] = [e.value(level)]


def _read(e: Emitter, instr: Instr) -> None:
    op, operands, binding = instr.op, texture_operands(instr), e.binding(instr)
    is_fetch = op is tex.FETCH or op is tex.IMAGE_LOAD
    lookup = Lookup("tex_fetch" if is_fetch else "tex" if op is tex.SAMPLE else "tex_lod")
    word, used = lookup.word, _used(e, instr)
    word.dimensions = isa.CUBE if instr.get(tex.DIM) == tex.DIM_CUBE else axis_count(instr.imm)
    word.type, word.mode = _TYPES[_kind(binding)], isa.PLAIN if operands.compare is None else isa.SHADOW
    lookup.channels = used
    if op is tex.GATHER:
        word.mode = isa.GATHER + instr.get(tex.CHANNEL) if operands.compare is None else isa.GATHER_SHADOW
        lookup.channels = [_GATHERED[part] for part in used]
    sources = {"coordinates": _coordinates(e, instr, operands, is_fetch)}
    level = operands.lod or operands.bias
    if level is not None:
        _set_level(e, lookup, level, sources)
    if not is_fetch and all([each.is_const() and each.imm <= _LARGEST_OFFSET for each in operands.offset]):
        word.offsets = [each.imm for each in operands.offset] + [0] * (3 - len(operands.offset))
    elif not is_fetch:
        sources["offset"] = [e.value(each) for each in operands.offset]
    if operands.image_index.is_floating():
        word.texture = e.layout.texture(binding) + operands.image_index.imm
    else:
        sources["texture"] = [e.plus(e.value(operands.image_index), e.layout.texture(binding))]
    if not is_fetch:
        first = e.layout.sampler(e.shader.interface.bindings[instr.get(tex.SAMPLER)])
        if operands.sampler_index.is_floating():
            word.sampler = first + operands.sampler_index.imm
        else:
            sources["sampler"] = [e.plus(e.value(operands.sampler_index), first)]
    e.values[instr.id] = spread(_look_up(e, lookup, sources).results, used, instr.comps)


def _derivative(e: Emitter, instr: Instr) -> None:
    """The unit takes two at once, so it takes the next like it too if that one's operand is there."""
    if instr.id in e.values:
        return
    instrs, pair = instr.block.instrs, [instr]
    start = instrs.index(instr) + 1
    for other in instrs[start : start + _PAIRING_REACH]:
        if other.op is stage.TERMINATE or other.op is stage.DISCARD:
            break
        if (
            len(pair) < 2
            and other.op is instr.op
            and other.args[0].id in e.values
            and other.id not in e.values
        ):
            pair.append(other)
    lookup = Lookup("derivative")
    lookup.word.mode = isa.ALONG_X if instr.op is stage.DDX_FINE else isa.ALONG_Y
    lookup.channels = list(range(len(pair)))
    made = _look_up(e, lookup, {"coordinates": [e.value(each.args[0]) for each in pair]})
    for index, each in enumerate(pair):
        e.define(each, made.results[index])


# Storage images


def _texel(e: Emitter, instr: Instr, access: Access, results: list[Value]) -> MachineInstr:
    operands = texture_operands(instr)
    if operands.lod is not None and not (operands.lod.is_const() and operands.lod.imm == 0):
        raise UnsupportedError("mali-t860 cannot choose the level of a storage image")
    if operands.sample is not None:
        raise UnsupportedError("mali-t860 has no multisampled storage images")
    values = [e.value(each) for each in operands.coordinates]
    if axis_count(instr.imm) == 1:
        values.insert(1, e.number(0))
    access.wide, access.offset = len(values) > 2, e.layout.image(e.binding(instr))
    halves = [e.resized(value, 16) for value in values + [e.number(0)] * access.wide]
    made = e.add(accessing(access, results, e.line))
    add_field(made, "base", halves, PAIR_ALIGN)
    if operands.image_index.is_floating():
        access.offset += operands.image_index.imm
    else:
        add_field(made, "index", [e.value(operands.image_index)])
    return made


def _load_tile(e: Emitter, instr: Instr) -> None:
    """Framebuffer fetch."""
    binding, operands = e.binding(instr), texture_operands(instr)
    if not operands.image_index.is_const() or operands.sample is not None or _kind(binding) != "float":
        raise UnsupportedError("mali-t860 fetches only from a fixed colour target, of floats and one sample")
    target = binding.attachment + operands.image_index.imm
    if target >= COLOUR_TARGETS:
        raise UnsupportedError(f"input attachment {target} is none of the {COLOUR_TARGETS} colour targets")
    e.layout.launch.tiles[target] = descriptor(binding, operands.image_index.imm)
    e.layout.launch.set_flag(abi.READS_TILE)
    access = Access("ld_tile_f32")
    access.base, access.index, access.words = 0, target, _used(e, instr)
    e.values[instr.id] = spread(load_words(e, access).results, access.words, instr.comps)


def _load_image(e: Emitter, instr: Instr) -> None:
    binding = e.binding(instr)
    if binding.kind == interface.INPUT_ATTACHMENT:
        (_load_tile if is_in_tile(e.shader.state, binding) else _read)(e, instr)
        return
    access = Access("ld_image_" + TYPE_SUFFIXES[_kind(binding)])
    access.words = _used(e, instr)
    made = _texel(e, instr, access, [e.new() for _ in access.words])
    ordered(e, made, instr)
    e.values[instr.id] = spread(made.results, access.words, instr.comps)


def _store_image(e: Emitter, instr: Instr) -> None:
    access = Access("st_image_" + TYPE_SUFFIXES[_kind(e.binding(instr))])
    access.words = [0, 1, 2, 3]
    made = _texel(e, instr, access, [])
    add_field(made, "data", [e.value(each) for each in texture_operands(instr).data])
    ordered(e, made, instr)


def _image_atomic(e: Emitter, instr: Instr) -> None:
    access = Access("lea_image")
    access.words = [0, 1]
    address = _texel(e, instr, access, [e.new(), e.new()])
    address.reads = ALIVE
    atomic_at(e, instr, list(address.results), texture_operands(instr).data)


# Queries


def _size(e: Emitter, instr: Instr) -> None:
    axes, level = instr.comps - instr.get(tex.ARRAYED), texture_operands(instr).lod
    sizes = described(e, instr, "image", _SIZE_WORDS, [*range(axes), 3][: instr.comps])
    if level is not None and not (level.is_const() and level.imm == 0):
        sizes[:axes] = [
            e.op("umax", e.op("ilsr", size, e.value(level)), e.number(1)) for size in sizes[:axes]
        ]
    e.values[instr.id] = sizes


def _count(e: Emitter, instr: Instr) -> None:
    e.values[instr.id] = described(e, instr, "image", _COUNT_WORDS, [int(instr.op is tex.QUERY_SAMPLES)])


SELECTORS: Final[dict[Op, Callable[[Emitter, Instr], None]]] = {
    **dict.fromkeys([tex.SAMPLE, tex.SAMPLE_EXPLICIT, tex.GATHER, tex.FETCH], _read),
    stage.DDX_FINE: _derivative,
    stage.DDY_FINE: _derivative,
    tex.IMAGE_LOAD: _load_image,
    tex.IMAGE_STORE: _store_image,
    tex.IMAGE_ATOMIC: _image_atomic,
    tex.QUERY_SIZE: _size,
    tex.QUERY_LEVELS: _count,
    tex.QUERY_SAMPLES: _count,
}
