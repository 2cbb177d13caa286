"""Selects the inputs that messages fetch: vertex attributes and varyings."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from tepui.ir import interface
from tepui.ir.interface import Varying
from tepui.ir.nodes import Instr
from tepui.ir.ops import stage
from tepui.ir.ops.core import COMPONENT
from tepui.ir.ops.op import Op
from tepui.targets.mali import abi
from tepui.targets.mali.instruction import NO_SOURCE, ZERO, Source, constant, modified
from tepui.targets.mali.operation import NO_IMMEDIATES, Operation, vector_size
from tepui.targets.mali.select import idioms
from tepui.targets.mali.select.context import Selection
from tepui.targets.mali.select.emitter import results_of
from tepui.targets.mali.select.sources import H1, HALF, real
from tepui.targets.mali.select.system_values import based_instance

_SAMPLINGS: Final = ["center", "centroid", "sample"]
_SPECIAL_VARYINGS: Final = {"point": 0, "frag_w": 2, "frag_z": 3}
_IMMEDIATE_ATTRIBUTES: Final = 16
_IMMEDIATE_VARYINGS: Final = 20  # on Bifrost


def bifrost_vertex(s: Selection) -> list[Source]:
    """The sources that say which vertex an attribute or a varying belongs to."""
    return [s.e.preloaded(abi.BIFROST_VERTEX_ID), s.e.preloaded(abi.BIFROST_INSTANCE_ID)]


def _varying_message(s: Selection, operation: Operation, count: int) -> list[Source]:
    message = s.e.message(operation, [], count)
    message.latency = 0  # each awaits the one before, so nothing is gained by starting them together
    return results_of(message)


def _special_varying(s: Selection, name: str) -> list[Source]:
    count = 2 if name == "point" else 1
    modifiers = "f32.center.clobber" + vector_size(count)
    if s.e.arch.has_valhall_forms:
        operation = Operation(
            "LD_VAR_SPECIAL", modifiers, [s.e.preloaded(abi.SAMPLE)], [_SPECIAL_VARYINGS[name]]
        )
    else:
        operation = Operation("LD_VAR_SPECIAL", f"{name}.{modifiers}", [ZERO], NO_IMMEDIATES)
    return _varying_message(s, operation, count)


def _frag_coord(s: Selection, instr: Instr) -> None:
    e, axis = s.e, instr.get(COMPONENT)
    if axis >= 2:
        s.v.define(instr, _special_varying(s, "frag_z" if axis == 2 else "frag_w")[0])
    else:
        pixel = e.op(
            "U16_TO_F32", "", [idioms.low_lane(e, modified(e.preloaded(abi.PIXEL), H1 if axis else 0))]
        )
        s.v.define(instr, idioms.float_add(e, pixel, HALF))


def _attribute(s: Selection, location: int, count: int, kind: str) -> list[Source]:
    e = s.e
    sources = (
        [e.preloaded(abi.VALHALL_VERTEX_ID), based_instance(s)]
        if e.arch.has_resource_tables
        else bifrost_vertex(s)
    )
    modifiers = kind + vector_size(count)
    if location < _IMMEDIATE_ATTRIBUTES:
        operation = Operation(
            "LD_ATTR_IMM", modifiers, sources, [location, 0] if e.arch.has_resource_tables else [location]
        )
    else:
        operation = Operation("LD_ATTR", modifiers, [*sources, constant(location)], NO_IMMEDIATES)
    return results_of(e.message(operation, [], count))


def _position(s: Selection, instr: Instr) -> tuple[str, Source]:
    """Where in the pixel a varying is read: the modifier, and the source that may say more."""
    e, v = s.e, s.v
    if instr.op is stage.LOAD_INPUT_AT_SAMPLE:
        return "sample", idioms.pack_halves(e, ZERO, v.word(instr.args[0]))
    if instr.op is stage.LOAD_INPUT_AT_OFFSET:  # in 256ths from the pixel's corner
        x, y = [
            e.op("F32_TO_S32", "rtn", [e.op("FMA.f32", "", [a, real(256.0), real(128.0)])])
            for a in v.words(instr.args)
        ]
        return "explicit", idioms.pack_halves(e, x, y)
    sampling = instr.get(stage.SAMPLING)
    names_sample = e.arch.has_valhall_forms or sampling != stage.AT_CENTER
    return _SAMPLINGS[sampling], e.preloaded(abi.SAMPLE) if names_sample else ZERO


def _varying(s: Selection, instr: Instr, first: int, count: int, half: bool) -> list[Source]:
    """`count` components from `first` on. Only Valhall can start past component 0."""
    e, location, flat = s.e, instr.get(stage.LOCATION), instr.get(stage.INTERPOLATION) == stage.FLAT
    place, source = _position(s, instr)
    kind, size = "f16" if half else "f32", vector_size(count)
    if e.arch.has_varying_buffer:
        byte = abi.SLOT_BYTES * e.layout.sparse_slot(location) + 4 * first
        modifiers = f"{'src_flat32' if flat else 'src_f32'}.{place}.store{size}"
        if byte < 256:
            operation = Operation("LD_VAR_BUF_IMM." + kind, modifiers, [source], [byte])
        else:
            operation = Operation("LD_VAR_BUF." + kind, modifiers, [source, constant(byte)], NO_IMMEDIATES)
    else:
        slot = e.layout.packed_slot(location)
        name, sources = ("LD_VAR_FLAT", []) if flat else ("LD_VAR", [source])
        modifiers = "u32" + size if flat else f"{kind}.{place}.store{size}"
        if slot < _IMMEDIATE_VARYINGS:
            operation = Operation(name + "_IMM", modifiers, sources, [slot])
        else:
            operation = Operation(name, modifiers, [*sources, constant(slot)], NO_IMMEDIATES)
    return _varying_message(s, operation, (count + 1) // 2 if half else count)


def _load_input(s: Selection, instr: Instr) -> None:
    e, location, mode = s.e, instr.get(stage.LOCATION), instr.get(stage.INTERPOLATION)
    start = instr.get(COMPONENT)
    used = s.v.used_components(instr) << start
    first = (used & -used).bit_length() - 1 if e.arch.has_varying_buffer and instr.bits == 32 else 0
    end = used.bit_length()
    floats = is_float(s.interface.inputs, location)
    if location == interface.POINT_COORD:
        words = _special_varying(s, "point")
    elif instr.bits == 16 and mode == stage.SMOOTH and s.interface.stage == interface.FRAGMENT:
        halves = _varying(s, instr, 0, end, True)
        words = [modified(halves[at // 2], H1 if at & 1 else 0) for at in range(end)]
    else:
        if s.interface.stage == interface.VERTEX:
            words = _attribute(s, location, end, "f32" if floats else "auto")
        else:
            words = [NO_SOURCE] * first + _varying(s, instr, first, end - first, False)
            if mode == stage.NOPERSPECTIVE:
                words = _times_w(s, instr, words)
        if floats and instr.bits == 16:
            words = [e.op("V2F32_TO_V2F16", "", [word, word]) for word in words]
    s.v.define_components(instr, words[start:end][: instr.comps])


def is_float(varyings: list[Varying], location: int) -> bool:
    """Those of 16 bits are kept in 32 too."""
    return any([varying.location == location and varying.kind == "float" for varying in varyings])


def _times_w(s: Selection, instr: Instr, words: list[Source]) -> list[Source]:
    """A `noperspective` input comes multiplied by w. The IR undoes that, unless it has only 16 bits."""
    s.e.layout.note_noperspective(instr.get(stage.LOCATION))
    if instr.bits == 32:
        return words
    inverse_w = _special_varying(s, "frag_w")[0]
    return [idioms.multiply(s.e, word, inverse_w) for word in words]


def _as_loaded(s: Selection, instr: Instr) -> None:
    s.v.define(instr, s.v.source(instr.args[0]))


SELECTORS: Final[dict[Op, Callable[[Selection, Instr], None]]] = {
    stage.FRAG_COORD: _frag_coord,
    stage.TIMES_W: _as_loaded,
    stage.LOAD_INPUT: _load_input,
    stage.LOAD_INPUT_AT_SAMPLE: _load_input,
    stage.LOAD_INPUT_AT_OFFSET: _load_input,
}
