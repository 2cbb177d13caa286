"""Loads descriptors from their sets: neighbours together, and once for as long as there is room."""

from __future__ import annotations

from typing import Final

from tepui.backend.mir import CONSTANT, SCALAR, Value, constant
from tepui.ir.nodes import Block, Instr
from tepui.ir.ops import alu, memory, textures
from tepui.ir.ops.op import SPACE_SSBO, SPACE_UBO, TEXTURE
from tepui.ir.texture_operands import uses_sampler
from tepui.targets.amd.abi import Descriptor
from tepui.targets.amd.isa.table import opcode
from tepui.targets.amd.select.arguments import load_through
from tepui.targets.amd.select.context import Selector
from tepui.targets.amd.select.hardware import ring_of
from tepui.targets.amd.select.integers import binary

_WIDEST: Final = 64  # bytes in one scalar load
_LOOKAHEAD: Final = 6  # the coming uses whose descriptors a load may bring along
_HOISTED_SGPRS: Final = 48
_OFFSET_BITS: Final = 28
_SIZE_BITS: Final = 4


def _key(set_number: int, offset: int, dwords: int) -> int:
    """A descriptor at a constant place. Keys sort by set and then by offset, so neighbours come together."""
    return (set_number << _OFFSET_BITS | offset) << _SIZE_BITS | dwords


def _set(key: int) -> int:
    return key >> (_OFFSET_BITS + _SIZE_BITS)


def _offset(key: int) -> int:
    return key >> _SIZE_BITS & (1 << _OFFSET_BITS) - 1


def _size(key: int) -> int:
    """In dwords."""
    return key & (1 << _SIZE_BITS) - 1


def _end(key: int) -> int:
    return _offset(key) + 4 * _size(key)


def _layout(s: Selector, instr: Instr, sampler: bool) -> Descriptor:
    return s.launch.descriptors[instr.get(textures.SAMPLER if sampler else memory.BINDING)]


def _dwords(instr: Instr, sampler: bool) -> int:
    return 8 if instr.has(TEXTURE) and not sampler and instr.get(textures.DIM) != textures.DIM_BUFFER else 4


def _constant_key(s: Selector, instr: Instr, sampler: bool) -> int:
    """-1 if the descriptor's index is not a constant."""
    layout, index = _layout(s, instr, sampler), instr.args[int(sampler)]
    if not index.is_floating() or index.imm >= layout.count:
        return -1
    offset = layout.offset + index.imm * layout.stride + (layout.sampler_offset if sampler else 0)
    return _key(layout.set, offset, _dwords(instr, sampler))


def note_uses(s: Selector, instr: Instr, block: Block) -> None:
    if (instr.has(TEXTURE) or instr.op.space & (SPACE_UBO | SPACE_SSBO)) and ring_of(s, instr) is None:
        for sampler in range(1 + int(uses_sampler(instr.op))):
            key = _constant_key(s, instr, sampler == 1)
            if key >= 0:
                s.descriptors.by_block.setdefault(block.index, []).append(key)


def hoist_shared(s: Selector, blocks: list[Block], first_buffers: bool) -> None:
    """Load at the entry the descriptors that several blocks or a loop use, and their neighbours.

    With `first_buffers`, so are those of the first block's buffers.
    """
    weights: dict[int, int] = {}
    for index, keys in s.descriptors.by_block.items():
        for key in dict.fromkeys(keys):
            weights[key] = weights.get(key, 0) + (1 if blocks[index].loop is None else 4)
            weights[key] += int(first_buffers and index == 0 and _size(key) == 4)
    chosen: list[int] = []
    room = min(_HOISTED_SGPRS, s.descriptors.budget)
    for _, key in sorted([(-weight, key) for key, weight in weights.items()]):
        if (weights[key] > 1 or (_size(key) == 4 and _has_neighbour(key, weights))) and _size(key) <= room:
            chosen.append(key)
            room -= _size(key)
    s.descriptors.budget -= sum(_size(key) for key in chosen)
    for key in sorted(chosen):
        if s.known.descriptors.recall(key) is None:
            _load_with_neighbours(s, key, chosen)
    s.descriptors.recent = []


def _has_neighbour(key: int, keys: dict[int, int]) -> bool:
    step = _key(0, 16, 0)  # from one buffer's or sampler's descriptor to the next
    return key + step in keys or key - step in keys


def begin_block(s: Selector, block: Block) -> None:
    s.descriptors.upcoming = s.descriptors.by_block.get(block.index, [])[::-1]


def descriptor(s: Selector, instr: Instr, sampler: bool = False) -> Value:
    key, uses = _constant_key(s, instr, sampler), s.descriptors
    if key < 0:
        result = s.e.new(SCALAR, _dwords(instr, sampler))
        load_words(s, instr, [result], _layout(s, instr, sampler).sampler_offset if sampler else 0, sampler)
        return result
    if uses.upcoming:
        uses.upcoming.pop()
    if s.known.descriptors.recall(key) is None:
        _load_with_neighbours(s, key, uses.upcoming[-_LOOKAHEAD:] if uses.budget else [])
    found = s.known.descriptors.recall(key)
    assert found is not None
    if key in uses.recent:
        uses.recent.remove(key)
        uses.recent.append(key)
    while sum(_size(held) for held in uses.recent) > uses.budget:
        s.known.descriptors.forget(uses.recent.pop(0))
    return found


def load_words(s: Selector, instr: Instr, results: list[Value], start: int, sampler: bool = False) -> None:
    """Part of the descriptor that `instr` uses, from byte `start`."""
    layout, index = _layout(s, instr, sampler), s.v.scalar(instr.args[int(sampler)])
    pointer = s.argument(f"set{layout.set}")
    if index.bank == CONSTANT:
        start += min(index.number, layout.count - 1) * layout.stride
    elif layout.stride == 16:
        pointer = s.e.salu(opcode("s_lshl4_add_u32"), index, pointer)
    else:
        pointer = binary(s, alu.IADD, binary(s, alu.IMUL, index, constant(layout.stride)), pointer)
    load_through(s, results, pointer, layout.offset + start)


def _least_size(s: Selector, set_number: int) -> int:
    """An array that ends a set may have been allocated with fewer elements than it declares."""
    size = 0
    for layout in s.launch.descriptors:
        if layout.set == set_number:
            size = max(size, layout.offset + (layout.stride if layout.count == 1 else 0))
    return size


def _load_with_neighbours(s: Selector, key: int, wanted: list[int]) -> None:
    set_number = _set(key)
    run = [key]
    start, end = _offset(key), _end(key)
    for _, other in sorted([(abs(_offset(other) - start), other) for other in wanted if other != key]):
        if _set(other) != set_number or s.known.descriptors.recall(other) is not None:
            continue
        apart = all(_end(other) <= _offset(held) or _offset(other) >= _end(held) for held in run)
        if apart and max(end, _end(other)) - min(start, _offset(other)) <= _WIDEST:
            run.append(other)
            start, end = min(start, _offset(other)), max(end, _end(other))
    size = 1 << (end - start - 1).bit_length()
    start = min(start, max(end, _least_size(s, set_number)) - size)  # never past the end of the set
    if start < 0:
        _load_with_neighbours(s, key, [other for other in run if other != run[-1]])
        return
    results: list[Value] = []
    at = start
    for member in sorted(run):
        results.extend([s.e.new(SCALAR, 4) for _ in range(at, _offset(member), 16)])
        results.append(s.known.descriptors.remember(member, s.e.new(SCALAR, _size(member))))
        if member not in s.descriptors.recent:
            s.descriptors.recent.append(member)
        at = _end(member)
    results.extend([s.e.new(SCALAR, 4) for _ in range(at, start + size, 16)])
    load_through(s, results, s.argument(f"set{set_number}"), start)
