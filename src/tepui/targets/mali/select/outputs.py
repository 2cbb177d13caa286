"""Writes what a vertex or fragment shader leaves in its outputs."""

from __future__ import annotations

from typing import Final

from tepui.backend.mir import KEEP, Group, copy
from tepui.ir import interface
from tepui.ir.nodes import Instr
from tepui.ir.ops.core import CONST
from tepui.targets.mali import abi
from tepui.targets.mali.instruction import NEG, ZERO, constant, special
from tepui.targets.mali.operation import NO_IMMEDIATES, Operation, in_register
from tepui.targets.mali.select import idioms
from tepui.targets.mali.select.accesses import pack_words
from tepui.targets.mali.select.context import Selection
from tepui.targets.mali.select.emitter import results_of
from tepui.targets.mali.select.inputs import SLOT_BYTES, bifrost_vertex, vector_size
from tepui.targets.mali.select.sources import ONE, high_word, real

_LARGEST_INVERSE_W: Final = 32768.0
_POSITION_FORMAT: Final = constant(0x0105E000)  # for ST_CVT: four 32-bit floats, snapped to the subpixel grid
_OUTPUT_TABLE: Final = 0xD
_IMMEDIATE_SLOTS: Final = 16
_COLOUR_TARGETS: Final = 8
_SECOND_COLOUR: Final = 4  # its first register, with dual-source blending
_BLEND_SCRATCH: Final = 16  # a blend shader may overwrite this many registers from r0...
_LINK_REGISTER: Final = 48  # ...and returns through this one
_SAFE_REGISTERS: Final = (*range(49, 60), 62, 63, 61)
_FORMATS: Final = {"float": "f", "int": "s", "uint": "u"}


def _components(s: Selection, location: int) -> list[Instr | None]:
    return [s.outputs.get(4 * location + component) for component in range(4)]


def _locations(s: Selection) -> list[int]:
    """In the order that they were written."""
    return list(dict.fromkeys([word // 4 for word in s.outputs]))


def _words(s: Selection, location: int) -> list[int]:
    """A word for each component, up to the last that is written."""
    values = _components(s, location)
    while values[-1] is None:
        values.pop()
    return [ZERO if value is None else _zero_extended(s, value) for value in values]


def _zero_extended(s: Selection, value: Instr) -> int:
    if value.bits == 32 or value.op is CONST:
        return s.v.word(value) if value.bits == 32 else constant(value.imm)
    return s.e.op(f"U{value.bits}_TO_U32", "", [idioms.low_lane(s.e, s.v.source(value))])


# Vertex shaders


def _screen_position(s: Selection) -> list[int]:
    e = s.e
    x, y, z, w = [ZERO if value is None else s.v.word(value) for value in _components(s, interface.POSITION)]
    inverse = ONE
    if w != ONE:
        limit = real(_LARGEST_INVERSE_W)
        inverse = e.op(
            "FMAX.f32",
            "",
            [e.op("FRCP.f32", "", [w]), e.in_register(limit) | NEG if e.valhall else limit | NEG],
        )
        inverse = e.op("FMIN.f32", "", [inverse, limit])
    screen: list[int] = []
    for axis, value in (("x", x), ("y", y), ("z", z)):
        scale = e.layout.pair("viewport_scale." + axis, "viewport_offset." + axis)
        divided = value if w == ONE else idioms.multiply(e, value, inverse)
        screen.append(e.op("FMA.f32", "", [divided, scale, high_word(scale)]))
    return [*screen, inverse]


def _valhall_output_address(s: Selection, index: int) -> list[int]:
    source = idioms.add(s.e, s.e.preloaded(abi.VALHALL_OUTPUT_INDEX), constant(index))
    return results_of(s.e.message(Operation("LEA_BUF_IMM", "", [source], [_OUTPUT_TABLE, 0]), [], 2))


def _valhall_store(
    s: Selection, words: list[int], bits: int, stream: str, address: list[int], byte: int
) -> None:
    s.e.message(Operation(f"STORE.i{bits}", stream, [], [byte]), words, 0, address).flags |= KEEP


def _bifrost_store(s: Selection, words: list[int], address: list[int]) -> None:
    operation = Operation("ST_CVT", vector_size(len(words))[1:], address, NO_IMMEDIATES)
    s.e.message(operation, words, 0).flags |= KEEP


def _bifrost_varying(s: Selection, location: int, words: list[int]) -> None:
    slot = s.e.layout.packed_slot(location)
    if slot < _IMMEDIATE_SLOTS:
        operation = Operation("LEA_ATTR_IMM", "auto", bifrost_vertex(s), [slot])
    else:
        operation = Operation("LEA_ATTR", "auto", [*bifrost_vertex(s), constant(slot)], NO_IMMEDIATES)
    _bifrost_store(s, words, results_of(s.e.message(operation, [], 3)))


def write_position(s: Selection) -> None:
    """The end of the program that runs before a vertex is culled."""
    e = s.e
    if not e.valhall:
        address = [e.preloaded(abi.BIFROST_POSITION_ADDRESS), e.preloaded(abi.BIFROST_POSITION_ADDRESS + 1)]
        _bifrost_store(s, _screen_position(s), [*address, _POSITION_FORMAT])
        return
    _valhall_store(s, _screen_position(s), 128, "istream", _valhall_output_address(s, 0), 0)
    size = s.outputs.get(4 * interface.POINT_SIZE)
    if size is not None:
        half = e.op("V2F32_TO_V2F16", "", s.v.words([size, size]))
        _valhall_store(s, [half], 16, "istream", _valhall_output_address(s, abi.POINT_SIZE_INDEX), 0)


def write_varyings(s: Selection) -> None:
    """On Bifrost, these include the position if the shader is not split."""
    address = _valhall_output_address(s, 0) if s.e.valhall else []
    for location in _locations(s):
        words = _screen_position(s) if location == interface.POSITION else _words(s, location)
        if s.e.valhall:
            _valhall_store(
                s, words, 32 * len(words), "estream", address, SLOT_BYTES * s.e.layout.sparse_slot(location)
            )
        else:
            _bifrost_varying(s, location, words)


# Fragment shaders


def _update_coverage(s: Selection, operation: Operation, position: int) -> int:
    """The hardware wants the coverage, a source of this message, in one register throughout."""
    message = s.e.message(operation, [], 1)
    before = [source for source in operation.sources[:position] if in_register(source)]
    message.groups[0].fixed = abi.COVERAGE
    message.add_group(Group(False, len(before), 1)).fixed = abi.COVERAGE
    message.flags, message.latency = KEEP, 0
    return results_of(message)[0]


def _narrow_alpha(s: Selection) -> int:
    """For alpha-to-coverage, where target 0 is not four 32-bit floats."""
    alpha = s.outputs.get(3)
    return ONE if alpha is None or _format(s, 0) != "f16" else s.e.op("F16_TO_F32", "", [s.v.source(alpha)])


def _format(s: Selection, location: int) -> str:
    for output in s.interface.outputs:
        if output.location == location:
            return f"{_FORMATS[output.kind]}{max(output.bits, 16)}"
    return "f32"


def _colour(s: Selection, target: int) -> list[int]:
    kind = _format(s, target)
    bits = int(kind[1:])
    one = 1 if kind[0] != "f" else 0x3C00 if bits == 16 else 0x3F800000
    defaults = [s.shader.const(bits, one if component == 3 else 0) for component in range(4)]
    halves = s.e.layout.launch.half_targets
    if bits == 16 and target not in halves:
        halves.append(target)
    return pack_words(s.v, [value or defaults[at] for at, value in enumerate(_components(s, target))])


def _blend(s: Selection, target: int, colour: list[int], coverage: int, last: bool) -> int:
    """Gives the coverage, which outlives the call of a blend shader."""
    e, descriptor = s.e, special(f"blend_descriptor_{target}")
    second = [e.operand(word) for word in _colour(s, 1)] if s.interface.dual_source else []
    if e.valhall:
        operation = Operation("BLEND", "v4." + _format(s, target), [descriptor, coverage], [0])
    else:
        operation = Operation("BLEND", "", [coverage, descriptor, high_word(descriptor)], NO_IMMEDIATES)
    blend = e.message(operation, colour, 0)
    blend.flags = KEEP
    blend.groups[0].fixed = 0
    blend.add_group(Group(False, operation.staged, 1)).fixed = abi.COVERAGE
    if second:  # only a blend shader reads it
        blend.add_group(Group(False, len(blend.operands), len(second))).fixed = _SECOND_COLOUR
        blend.operands += second
    if last:
        return coverage
    for first, count in ((0, _BLEND_SCRATCH), (_LINK_REGISTER, 1), (abi.COVERAGE, 1)):
        blend.add_group(Group(True, len(blend.results), count)).fixed = first
        blend.results += [e.new_value() for _ in range(count)]
    return results_of(blend)[-1]


def _copied(s: Selection, word: int) -> int:
    if not in_register(word):
        s.e.block.instrs.append(copy(s.e.new_value(), s.e.operand(word), s.e.line))
        return results_of(s.e.block.instrs[-1])[0]
    return s.e.op("MOV.i32", "", [word])


def _first_colour(s: Selection, words: list[int]) -> list[int]:
    """Its registers are filled before ATEST, whose wait can then ride on one of those instructions."""
    return [
        word if in_register(word) and word not in words[:at] else _copied(s, word)
        for at, word in enumerate(words)
    ]


def _keep_clear_of_blending(s: Selection, colours: list[list[int]]) -> None:
    """Later targets' colours must wait in registers that a blend shader leaves alone."""
    waiting = dict.fromkeys([word for colour in colours for word in colour if in_register(word)])
    for word, number in zip(waiting, _SAFE_REGISTERS, strict=False):
        s.e.operand(word).preferred = number


def write_fragment(s: Selection) -> None:
    e = s.e
    limit = 1 if s.interface.dual_source else _COLOUR_TARGETS
    targets = sorted([location for location in _locations(s) if location < limit])
    colours = [_colour(s, target) for target in targets]
    if colours:
        colours[0] = _first_colour(s, colours[0])
        _keep_clear_of_blending(s, colours[1:])
    alpha = colours[0][3] if targets[:1] == [0] and _format(s, 0) == "f32" else _narrow_alpha(s)
    coverage = e.preloaded(abi.COVERAGE)
    mask = s.outputs.get(4 * interface.SAMPLE_MASK)
    if mask is not None:
        coverage = idioms.bit_and(e, coverage, s.v.word(mask))
    if e.valhall:
        test = Operation("ATEST", "", [coverage, alpha, special("atest_datum")], NO_IMMEDIATES)
    else:  # the datum takes the tuple's uniform word
        test = Operation("ATEST", "", [coverage, e.in_register(alpha)], NO_IMMEDIATES)
    coverage = _update_coverage(s, test, 0)
    depth, stencil = s.outputs.get(4 * interface.DEPTH), s.outputs.get(4 * interface.STENCIL)
    if depth is not None or stencil is not None:
        written = [name for name, value in (("z", depth), ("stencil", stencil)) if value is not None]
        sources = [ZERO if value is None else s.v.word(value) for value in (depth, stencil)]
        coverage = _update_coverage(
            s, Operation("ZS_EMIT", ".".join(written), [*sources, coverage], NO_IMMEDIATES), 2
        )
    for index, target in enumerate(targets):
        colour = [_copied(s, word) for word in colours[index]] if index else colours[0]
        coverage = _blend(s, target, colour, coverage, target == targets[-1])
