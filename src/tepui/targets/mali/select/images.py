"""Selects storage image accesses, and the queries that are answered from an image's descriptor."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from tepui.backend.mir import MachineInstr
from tepui.errors import UnsupportedError
from tepui.ir import interface
from tepui.ir.interface import Binding
from tepui.ir.nodes import Instr
from tepui.ir.ops import alu
from tepui.ir.ops import textures as tex
from tepui.ir.ops.op import Op
from tepui.ir.state import is_in_tile
from tepui.ir.texture_operands import TextureOperands, axis_count, texture_operands
from tepui.targets.mali import abi
from tepui.targets.mali.instruction import ZERO, Source, constant, modified
from tepui.targets.mali.operation import NO_IMMEDIATES, TYPE_LETTERS, Operation, vector_size
from tepui.targets.mali.select import idioms
from tepui.targets.mali.select.accesses import atomic_at, ordered
from tepui.targets.mali.select.addresses import Address, narrow_handle
from tepui.targets.mali.select.context import Selection
from tepui.targets.mali.select.emitter import results_of
from tepui.targets.mali.select.integers import extreme
from tepui.targets.mali.select.sources import H1
from tepui.targets.mali.select.textures import read_texture, sampled_type
from tepui.targets.mali.select.tiles import load_tile

_IMMEDIATE_IMAGES: Final = 16
_FACES: Final = 6


def _is_storage(binding: Binding) -> bool:
    return binding.kind in (interface.STORAGE_IMAGE, interface.STORAGE_TEXEL_BUFFER)


def _texel(s: Selection, instr: Instr, operands: TextureOperands) -> list[Source]:
    """The two words of 16-bit coordinates that name a texel."""
    e, dim = s.e, instr.get(tex.DIM)
    if operands.lod is not None and s.v.source(operands.lod) != ZERO:
        raise UnsupportedError("Mali cannot choose the level of a storage image")
    words = s.v.words(operands.coordinates)
    planar = dim != tex.DIM_1D and dim != tex.DIM_BUFFER
    first = idioms.pack_halves(e, words[0], words[1]) if planar else words[0]
    third = ([*words, ZERO])[2 if planar else 1]
    sample = ZERO if operands.sample is None else s.v.word(operands.sample)
    if e.arch.has_resource_tables:
        return [
            first,
            idioms.pack_halves(e, third, ZERO) if dim == tex.DIM_3D else idioms.pack_halves(e, sample, third),
        ]
    if operands.sample is not None and third != ZERO:
        third = e.op("IMUL.i32", "", [third, _sample_count(s, instr)])
    return [first, idioms.add(e, third, sample)]


def _message(s: Selection, instr: Instr, operands: TextureOperands, verb: str, modifiers: str) -> Operation:
    """`verb` is LD to load a texel, or LEA for its address and its conversion."""
    binding, sources = s.addresses.binding(instr), _texel(s, instr, operands)
    if not s.e.arch.has_resource_tables:
        first = s.e.layout.tabled(s.e.layout.launch.images, binding, "")
        index = s.addresses.sum(s.v.word(operands.image_index), first)
        return Operation(verb + "_ATTR_TEX", modifiers or "auto", [*sources, index], NO_IMMEDIATES)
    handle = s.addresses.handle(binding, operands.image_index)
    narrow = narrow_handle(handle, _IMMEDIATE_IMAGES)
    if narrow:
        return Operation(verb + "_TEX_IMM", modifiers, sources, narrow[::-1] if verb == "LD" else narrow)
    return Operation(verb + "_TEX", modifiers, [*sources, handle], NO_IMMEDIATES)


def _load(s: Selection, instr: Instr) -> None:
    binding = s.addresses.binding(instr)
    if is_in_tile(s.shader.state, binding):
        load_tile(s, instr)
        return
    if not _is_storage(binding):
        read_texture(s, instr)
        return
    count = s.v.used_components(instr).bit_length()
    modifiers = f"{TYPE_LETTERS[sampled_type(binding)]}32{vector_size(count)}"
    operation = _message(s, instr, texture_operands(instr), "LD", modifiers)
    words = results_of(ordered(s, s.e.message(operation, [], count), instr, False))
    s.v.define_components(instr, words)


def _texel_address(s: Selection, instr: Instr, operands: TextureOperands) -> list[Source]:
    return results_of(s.e.message(_message(s, instr, operands, "LEA", ""), [], 3))


def store_converted(s: Selection, words: list[Source], address: list[Source]) -> MachineInstr:
    """The address's third word says what format to convert to."""
    size = vector_size(len(words))
    if s.e.arch.has_valhall_forms:
        return s.e.message(Operation("ST_CVT", "auto" + size, address[2:], [0]), words, 0, address[:2])
    return s.e.message(Operation("ST_CVT", size[1:], address, NO_IMMEDIATES), words, 0)


def _store(s: Selection, instr: Instr) -> None:
    operands = texture_operands(instr)
    words = s.v.words(operands.data)
    ordered(s, store_converted(s, words, _texel_address(s, instr, operands)), instr, True)


def _atomic(s: Selection, instr: Instr) -> None:
    operands = texture_operands(instr)
    low, high, _ = _texel_address(s, instr, operands)
    atomic_at(s, instr, Address(low, high), operands.data)


def _descriptor(s: Selection, instr: Instr, byte: int, bits: int) -> Source:
    return s.addresses.read_descriptor(s.addresses.binding(instr), instr.args[0], byte, bits)[0]


def _plus_one(s: Selection, half: Source) -> Source:
    return idioms.add(s.e, idioms.widen_half(s.e, half), constant(1))


def _sizes(s: Selection, instr: Instr) -> list[Source]:
    """Width, height, depth and layers at level 0."""
    binding = s.addresses.binding(instr)
    if s.e.arch.has_resource_tables or not _is_storage(binding):
        width = _descriptor(s, instr, abi.IMAGE_WIDTH, 32)
        height = modified(width, H1)
        depth, layers = (
            _descriptor(s, instr, abi.IMAGE_DEPTH, 16),
            _descriptor(s, instr, abi.IMAGE_LAYERS, 16),
        )
        counts = [_plus_one(s, depth), _plus_one(s, layers)]
    else:
        # The three halves start in the middle of a word, and a load must be aligned.
        low, high = s.addresses.read_descriptor(
            binding, instr.args[0], abi.BIFROST_STORAGE_IMAGE_SIZE - 2, 64
        )
        width, height = modified(low, H1), high
        counts = [_plus_one(s, modified(high, H1))] * 2
        if instr.get(tex.DIM) == tex.DIM_CUBE:
            sixths = s.e.op("IMUL.i32", "", [counts[1], constant(-(-(1 << 18) // _FACES))])
            counts[1] = idioms.bit_field(s.e, sixths, 18, 14)
    if instr.get(tex.DIM) == tex.DIM_BUFFER:
        whole = width if height == width | H1 else idioms.pack_halves(s.e, width, height)
        return [idioms.add(s.e, whole, constant(1))]
    return [_plus_one(s, width), _plus_one(s, height), *counts]


def _query_size(s: Selection, instr: Instr) -> None:
    sizes, level = _sizes(s, instr), texture_operands(instr).lod
    shown = sizes[: 2 if instr.get(tex.DIM) == tex.DIM_CUBE else axis_count(instr.imm)]
    if level is not None and s.v.source(level) != ZERO:
        shifted = [
            idioms.shift_logic(s.e, "RSHIFT_OR.i32", "", size, s.v.word(level), ZERO) for size in shown
        ]
        shown = [extreme(s.v, alu.UMAX, size, constant(1)) for size in shifted]
    s.v.define_components(instr, (shown + sizes[3:])[: instr.comps])


def _query_levels(s: Selection, instr: Instr) -> None:
    fewer = idioms.bit_field(s.e, _descriptor(s, instr, abi.IMAGE_LEVELS, 16), 0, 5)
    s.v.define(instr, idioms.add(s.e, fewer, constant(1)))


def _sample_count(s: Selection, instr: Instr) -> Source:
    logarithm = idioms.bit_field(s.e, _descriptor(s, instr, abi.IMAGE_SAMPLES, 16), 13, 3)
    return idioms.shift_logic(s.e, "LSHIFT_OR.i32", "", constant(1), logarithm, ZERO)


def _query_samples(s: Selection, instr: Instr) -> None:
    s.v.define(instr, _sample_count(s, instr))


SELECTORS: Final[dict[Op, Callable[[Selection, Instr], None]]] = {
    tex.IMAGE_LOAD: _load,
    tex.IMAGE_STORE: _store,
    tex.IMAGE_ATOMIC: _atomic,
    tex.QUERY_SIZE: _query_size,
    tex.QUERY_LEVELS: _query_levels,
    tex.QUERY_SAMPLES: _query_samples,
}
