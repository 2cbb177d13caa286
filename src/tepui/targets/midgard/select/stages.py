"""Selects what enters and leaves a shader: built-in values, attributes, varyings and colours."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from tepui.analysis.types import varying_at
from tepui.backend.mir import CONSTANT, KEEP, PINNED, Value
from tepui.backend.vector.packs import WORK
from tepui.errors import UnsupportedError
from tepui.ir import interface
from tepui.ir.nodes import Instr
from tepui.ir.ops import stage
from tepui.ir.ops.core import COMPONENT
from tepui.ir.ops.op import Op
from tepui.limits import COLOUR_TARGETS
from tepui.targets.midgard import abi
from tepui.targets.midgard.isa import instruction as isa
from tepui.targets.midgard.machine import ALIVE, WHOLE_ALIGN, Access, Exit, Writeout
from tepui.targets.midgard.select.accesses import load_words, spread
from tepui.targets.midgard.select.emitter import Emitter, Operand, form_of, without_not
from tepui.targets.midgard.words import TYPE_SUFFIXES, accessing, add_field, add_source

_IDS: Final = {stage.LOCAL_ID: isa.LOCAL_ID, stage.WORKGROUP_ID: isa.GROUP_ID, stage.GLOBAL_ID: isa.GLOBAL_ID}
_DRAW_WORDS: Final = ["first_vertex", "base_instance", "draw_index", "raw_vertex_offset"]
_DRAW_OPS: Final = [stage.BASE_VERTEX, stage.BASE_INSTANCE, stage.DRAW_INDEX]
_SECOND_COLOUR: Final = 2  # its register
_LARGEST_INVERSE_W: Final = 32768.0
_UNSUPPORTED_OUTPUTS: Final = {
    interface.LAYER: "Layer",
    interface.VIEWPORT_INDEX: "ViewportIndex",
    interface.SAMPLE_MASK: "SampleMask",
}


def _loaded(e: Emitter, name: str, offset: int, words: list[int], flags: int = -1) -> list[Value]:
    access = Access(name)
    access.offset, access.words, access.flags = offset, words, flags
    return list(load_words(e, access).results)


def _built_in_vector(e: Emitter, instr: Instr) -> None:
    """One load serves all the components that its block reads."""
    op = instr.op
    if instr.id in e.values:
        return
    readers = [each for each in e.survey.others if each.op is op and each.block is instr.block]
    words = sorted({each.get(COMPONENT) for each in readers})
    if op is stage.FRAG_COORD:
        results = _loaded(e, "ld_vary_f32", e.layout.varying(abi.FRAG_COORD), words)
    else:
        access = Access("mov")
        access.base, access.words = isa.word(_IDS[op]), words
        results = load_words(e, access).results
    for each in readers:
        e.define(each, results[words.index(each.get(COMPONENT))])


def _simple_value(e: Emitter, instr: Instr) -> None:
    op = instr.op
    if op is stage.NUM_WORKGROUPS:
        value = e.layout.vector("num_workgroups")[instr.get(COMPONENT)]
    elif op in _DRAW_OPS:
        value = e.layout.row(_DRAW_WORDS)[_DRAW_OPS.index(op)]
    elif op is stage.VERTEX_INDEX or op is stage.INSTANCE_INDEX:
        slot, base = (abi.VERTEX_ID, 3) if op is stage.VERTEX_INDEX else (abi.INSTANCE_ID, 1)
        value = e.op("iadd", _loaded(e, "ld_attr_i32", slot, [0])[0], e.layout.row(_DRAW_WORDS)[base])
    elif op is stage.FRONT_FACING:
        flags = isa.FLAT | isa.PERSPECTIVE | isa.PER_SAMPLE
        value = _loaded(e, "ld_vary_u32", e.layout.varying(abi.FRONT_FACING), [0], flags)[0]
    elif op is stage.SAMPLE_ID or op is stage.SAMPLE_MASK_IN:
        value = _loaded(
            e, "ld_special_u32", isa.SAMPLE_ID if op is stage.SAMPLE_ID else isa.SAMPLE_MASK, [0]
        )[0]
    elif op is stage.IS_HELPER:
        value = e.op("ieq", _loaded(e, "ld_special_u32", isa.SAMPLE_MASK, [0])[0], e.number(0))
    elif op is stage.TIMES_W:  # the vertex shader has multiplied it
        value = e.value(instr.args[0])
    else:  # there is one view, and a sample's position is still asked for only if it is the only sample
        value = e.real(0.5) if op is stage.SAMPLE_POSITION else e.number(0)
    e.define(instr, value)


def _input(e: Emitter, instr: Instr) -> None:
    location, first = instr.get(stage.LOCATION), instr.get(COMPONENT)
    declared = varying_at(e.shader.interface.inputs, location, first)
    kind = "float" if declared is None else declared.kind
    used = [part for part in range(instr.comps) if e.survey.used_components(instr) >> part & 1]
    words = [first + part for part in used]
    if e.shader.interface.stage == interface.VERTEX:
        results = _loaded(e, "ld_attr_" + TYPE_SUFFIXES[kind], e.layout.attribute(location), words)
    else:
        interpolation, sampling = instr.get(stage.INTERPOLATION), instr.get(stage.SAMPLING)
        flags = isa.PERSPECTIVE | (isa.FLAT if interpolation == stage.FLAT else 0)
        flags |= isa.CENTROID if sampling == stage.AT_CENTROID else 0
        flags |= isa.PER_SAMPLE if sampling == stage.AT_SAMPLE or e.shader.state.samples == 1 else 0
        if interpolation == stage.NOPERSPECTIVE:
            e.layout.note_noperspective(location)
        results = _loaded(e, "ld_vary_" + TYPE_SUFFIXES[kind], e.layout.varying(location), words, flags)
    if instr.bits == 16:
        results = [e.apply("fmov" if kind == "float" else "imov", [Operand(each)], 16) for each in results]
    e.values[instr.id] = spread(results, used, instr.comps)


def _note_output(e: Emitter, instr: Instr) -> None:
    location = instr.get(stage.LOCATION)
    if location in _UNSUPPORTED_OUTPUTS:
        raise UnsupportedError(f"mali-t860 has no {_UNSUPPORTED_OUTPUTS[location]} output")
    e.output_lines[location] = e.line
    for index, value in enumerate(instr.args):
        e.outputs[4 * location + instr.get(COMPONENT) + index] = value


def _discard(e: Emitter, instr: Instr) -> None:
    condition, inverted = without_not(instr.args[0])
    test = e.test(condition)
    payload = Exit("discard", isa.IF_FALSE if inverted else isa.IF_TRUE, form_of(test))
    made = e.instruction(payload, [], list(test.operands))
    made.flags, made.writes = KEEP, ALIVE
    e.layout.launch.set_flag(abi.DISCARDS)


def _output_kind(e: Emitter, location: int) -> str:
    return next(
        iter([each.kind for each in e.shader.interface.outputs if each.location == location]), "float"
    )


def _output_word(e: Emitter, value: Instr, kind: str) -> Value:
    if value.bits == 32:
        return e.value(value)
    if kind == "float":
        return e.apply("fmov", [e.float_of(value)])
    if value.is_floating():
        return e.number(value.signed() if kind == "int" else value.imm)
    return e.apply("imov", [Operand(e.value(value), isa.SIGN_EXTEND if kind == "int" else isa.ZERO_EXTEND)])


def _output(e: Emitter, location: int) -> list[Value]:
    """Four words. One that the shader does not write repeats another."""
    e.line, kind = e.output_lines.get(location, e.line), _output_kind(e, location)
    parts = [e.outputs.get(4 * location + part) for part in range(4)]
    words = [None if part is None else _output_word(e, part, kind) for part in parts]
    written = [word for word in words if word is not None] + [e.number(0)]
    return [word or written[0] for word in words]


def write_outputs(e: Emitter) -> None:
    if e.shader.interface.stage == interface.VERTEX:
        _write_vertex(e)
    elif e.shader.interface.stage == interface.FRAGMENT:
        _write_fragment(e)


def _inverse_w(e: Emitter) -> Value:
    if e.inverse_w is None:
        w = _output(e, interface.POSITION)[3]
        if w is not e.real(1.0):
            lowest = e.op("fmax", e.op("frcp", w), e.real(-_LARGEST_INVERSE_W))
            w = e.op("fmin", lowest, e.real(_LARGEST_INVERSE_W))
        e.inverse_w = w
    return e.inverse_w


def _screen_position(e: Emitter, clip: list[Value]) -> list[Value]:
    inverse, scale, offset = (
        _inverse_w(e),
        e.layout.vector("viewport_scale"),
        e.layout.vector("viewport_offset"),
    )
    divided = clip[:3] if inverse.bank == CONSTANT else [e.op("fmul", each, inverse) for each in clip[:3]]
    scaled = [e.op("fmul", each, scale[axis]) for axis, each in enumerate(divided)]
    return [*[e.op("fadd", each, offset[axis]) for axis, each in enumerate(scaled)], inverse]


def _write_vertex(e: Emitter) -> None:
    """Each output in the order that it is ready, so that it can leave early."""
    outputs = {location: _output(e, location) for location in e.output_lines}
    for location in sorted(outputs, key=lambda location: max([word.id for word in outputs[location]])):
        words, e.line = outputs[location], e.output_lines[location]
        declared = [each for each in e.shader.interface.outputs if each.location == location]
        if location == interface.POSITION:
            words = _screen_position(e, words)
        elif any([each.interpolation == "noperspective" for each in declared]):
            e.layout.note_noperspective(location)  # the hardware interpolates in perspective: this cancels it
            w = e.op("frcp", _inverse_w(e))
            products = {word: e.op("fmul", word, w) for word in dict.fromkeys(words)}
            words = [products[word] for word in words]
        access = Access("st_vary_" + TYPE_SUFFIXES[_output_kind(e, location)])
        access.offset, access.words = e.layout.varying(location), [0, 1, 2, 3]
        made = e.add(accessing(access, [], e.line))
        add_field(made, "data", words)
        made.flags = KEEP


def _write_fragment(e: Emitter) -> None:
    declared, launch = e.shader.interface, e.layout.launch
    tests = [at for at in (interface.DEPTH, interface.STENCIL) if at in e.output_lines]
    targets = sorted([location for location in e.output_lines if location < interface.FIRST_BUILT_IN])
    if targets and targets[-1] >= COLOUR_TARGETS:
        raise UnsupportedError(
            f"mali-t860 has {COLOUR_TARGETS} colour targets, and no location {targets[-1]}"
        )
    if declared.dual_source:
        targets = targets[:1]
    if declared.early_fragment_tests:
        tests = []
    for index, target in enumerate(targets or [abi.NO_COLOUR] * bool(tests)):
        if index:
            e.end_block()
        payload = Writeout(target << 8 if targets else target)
        sources = [_output(e, target)]
        for location in tests if not index else []:
            value = _output(e, location)[0]  # the colour may need all the bundle's constants
            sources.append([e.op("imov", value) if value.bank == CONSTANT else value])
            launch.set_flag(abi.WRITES_DEPTH if location == interface.DEPTH else abi.WRITES_STENCIL)
        payload.has_depth = not index and interface.DEPTH in tests
        payload.has_stencil = not index and interface.STENCIL in tests
        made = e.instruction(payload, [], [])
        for values in sources:
            add_source(made, values, WORK)
        if declared.dual_source:
            payload.second_colour = len(sources)
            add_source(made, _output(e, 1), WORK, WHOLE_ALIGN)
            made.groups[-1].fixed = _SECOND_COLOUR
        made.flags = KEEP | PINNED


SELECTORS: Final[dict[Op, Callable[[Emitter, Instr], None]]] = {
    **dict.fromkeys([*_IDS, stage.FRAG_COORD], _built_in_vector),
    **dict.fromkeys(
        [*_DRAW_OPS, stage.NUM_WORKGROUPS, stage.VERTEX_INDEX, stage.INSTANCE_INDEX], _simple_value
    ),
    **dict.fromkeys(
        [stage.FRONT_FACING, stage.SAMPLE_ID, stage.SAMPLE_MASK_IN, stage.IS_HELPER], _simple_value
    ),
    **dict.fromkeys([stage.TIMES_W, stage.SAMPLE_POSITION, stage.VIEW_INDEX], _simple_value),
    stage.LOAD_INPUT: _input,
    stage.LOAD_INPUT_AT_SAMPLE: _input,
    stage.STORE_OUTPUT: _note_output,
    stage.DISCARD: _discard,
    stage.TERMINATE: _discard,
}
