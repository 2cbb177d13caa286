"""Selects system values, vertex attributes, varyings and the ways to end a fragment."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from tepui.backend import mir
from tepui.backend.mir import KEEP, PINNED
from tepui.ir import interface
from tepui.ir.nodes import Instr
from tepui.ir.ops import mali, stage
from tepui.ir.ops.core import COMPONENT
from tepui.ir.ops.op import Op
from tepui.targets.mali import abi
from tepui.targets.mali.instruction import ZERO, constant, register
from tepui.targets.mali.operation import EXIT_IF, LIVE_LANES, NO_IMMEDIATES, Operation
from tepui.targets.mali.select import conditions, idioms
from tepui.targets.mali.select.context import Selection
from tepui.targets.mali.select.emitter import NO_SOURCE, results_of
from tepui.targets.mali.select.sources import H0, H1, HALF, real
from tepui.targets.mali.select.subgroups import LANE
from tepui.targets.mali.select.values import ZERO_EXTENDED

SLOT_BYTES: Final = 16

_SAMPLINGS: Final = ["center", "centroid", "sample"]
_SPECIAL_VARYINGS: Final = {"point": 0, "frag_w": 2, "frag_z": 3}
_UNIFORM_VALUES: Final = {
    stage.BASE_VERTEX.id: "first_vertex",
    stage.BASE_INSTANCE.id: "base_instance",
    stage.DRAW_INDEX.id: "draw_index",
}
_IMMEDIATE_ATTRIBUTES: Final = 16
_IMMEDIATE_VARYINGS: Final = 20  # on Bifrost


def vector_size(count: int) -> str:
    """The modifier, with the dot before it."""
    return f".v{count}" if count > 1 else ""


def _define_half(s: Selection, instr: Instr, number: int, high: bool) -> None:
    word = s.e.preloaded(number)
    s.v.define_view(
        instr, ZERO_EXTENDED, word | (H1 if high else H0), idioms.widen_half(s.e, word | (H1 if high else 0))
    )


def _axis_uniform(s: Selection, name: str, instr: Instr) -> int:
    return s.e.layout.word(f"{name}.{'xyz'[instr.get(COMPONENT)]}")


def _local_id(s: Selection, instr: Instr) -> None:
    axis = instr.get(COMPONENT)
    _define_half(s, instr, abi.LOCAL_ID + axis // 2, axis == 1)


def _workgroup_id(s: Selection, instr: Instr) -> None:
    own = s.e.preloaded(abi.WORKGROUP_ID + instr.get(COMPONENT))
    s.v.define(instr, idioms.add(s.e, own, _axis_uniform(s, "base_workgroup", instr)))


def _global_id(s: Selection, instr: Instr) -> None:
    axis = instr.get(COMPONENT)
    base = idioms.scale(s.e, _axis_uniform(s, "base_workgroup", instr), s.interface.workgroup_size[axis])
    s.v.define(instr, idioms.add(s.e, s.e.preloaded(abi.GLOBAL_ID + axis), base))


def _simple_value(s: Selection, instr: Instr) -> None:
    op = instr.op
    if op is stage.NUM_WORKGROUPS:
        source = _axis_uniform(s, "num_workgroups", instr)
    elif op.id in _UNIFORM_VALUES:
        source = s.e.layout.word(_UNIFORM_VALUES[op.id])
    elif op is stage.SUBGROUP_SIZE or op is stage.NUM_SUBGROUPS:
        source = constant(s.lanes if op is stage.SUBGROUP_SIZE else -(-s.interface.invocations() // s.lanes))
    else:  # with one view and one sample, the rest are known
        source = LANE if op is stage.LANE_ID else HALF if op is stage.SAMPLE_POSITION else ZERO
    s.v.define(instr, source)


def _vertex_index(s: Selection, instr: Instr) -> None:
    e = s.e
    index = e.preloaded(abi.VALHALL_VERTEX_ID if e.valhall else abi.BIFROST_VERTEX_ID)
    s.v.define(instr, index if e.valhall else idioms.add(e, index, e.layout.word("raw_vertex_offset")))


def _based_instance(s: Selection) -> int:
    own = s.e.preloaded(abi.VALHALL_INSTANCE_ID if s.e.valhall else abi.BIFROST_INSTANCE_ID)
    key, base = "instance", s.e.layout.word("base_instance")
    return (s.e.recall(key) or s.e.remember(key, [idioms.add(s.e, own, base)]))[0]


def _instance_index(s: Selection, instr: Instr) -> None:
    s.v.define(instr, _based_instance(s))


def bifrost_vertex(s: Selection) -> list[int]:
    """The sources that say which vertex an attribute or a varying belongs to."""
    return [s.e.preloaded(abi.BIFROST_VERTEX_ID), s.e.preloaded(abi.BIFROST_INSTANCE_ID)]


def _varying_message(s: Selection, operation: Operation, count: int) -> list[int]:
    message = s.e.message(operation, [], count)
    message.latency = 0  # each awaits the one before, so nothing is gained by starting them together
    return results_of(message)


def _special_varying(s: Selection, name: str) -> list[int]:
    count = 2 if name == "point" else 1
    modifiers = "f32.center.clobber" + vector_size(count)
    if s.e.valhall:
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
        pixel = e.op("U16_TO_F32", "", [idioms.low_lane(e, e.preloaded(abi.PIXEL) | (H1 if axis else 0))])
        s.v.define(instr, idioms.float_add(e, pixel, HALF))


def _front_facing(s: Selection, instr: Instr) -> None:
    s.v.define(instr, idioms.compare(s.e, "u32", "eq", s.e.preloaded(abi.BACK_FACING), ZERO))


def _sample_id(s: Selection, instr: Instr) -> None:
    s.v.define(instr, idioms.bit_field(s.e, s.e.preloaded(abi.SAMPLE), 16, 5))


def _sample_mask(s: Selection, instr: Instr) -> None:
    _define_half(s, instr, abi.SAMPLE, False)


def _is_helper(s: Selection, instr: Instr) -> None:
    e = s.e
    uncovered = idioms.compare(e, "u32", "eq", idioms.widen_half(e, e.preloaded(abi.SAMPLE)), ZERO)
    if s.demoted is not None:
        uncovered = idioms.shift_logic(e, "LSHIFT_OR.i32", "", uncovered, ZERO, register(s.demoted.id))
    s.v.define(instr, uncovered)


def _attribute(s: Selection, location: int, count: int, kind: str) -> list[int]:
    e = s.e
    sources = [e.preloaded(abi.VALHALL_VERTEX_ID), _based_instance(s)] if e.valhall else bifrost_vertex(s)
    modifiers = kind + vector_size(count)
    if location < _IMMEDIATE_ATTRIBUTES:
        operation = Operation("LD_ATTR_IMM", modifiers, sources, [location, 0] if e.valhall else [location])
    else:
        operation = Operation("LD_ATTR", modifiers, [*sources, constant(location)], NO_IMMEDIATES)
    return results_of(e.message(operation, [], count))


def _position(s: Selection, instr: Instr) -> tuple[str, int]:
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
    return _SAMPLINGS[sampling], e.preloaded(abi.SAMPLE) if e.valhall or sampling != stage.AT_CENTER else ZERO


def _varying(s: Selection, instr: Instr, first: int, count: int, half: bool) -> list[int]:
    """`count` components from `first` on. Only Valhall can start past component 0."""
    e, location, flat = s.e, instr.get(stage.LOCATION), instr.get(stage.INTERPOLATION) == stage.FLAT
    place, source = _position(s, instr)
    kind, size = "f16" if half else "f32", vector_size(count)
    if e.valhall:
        byte = SLOT_BYTES * e.layout.sparse_slot(location) + 4 * first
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
    first = (used & -used).bit_length() - 1 if e.valhall and instr.bits == 32 else 0
    end = used.bit_length()
    if s.interface.stage == interface.VERTEX:
        words = _attribute(s, location, end, "f32" if _is_float(s, location, instr.bits) else "auto")
    elif location == interface.POINT_COORD:
        words = _special_varying(s, "point")
    elif instr.bits == 16 and mode == stage.SMOOTH:
        halves = _varying(s, instr, 0, end, True)
        words = [halves[at // 2] | (H1 if at & 1 else 0) for at in range(end)]
    else:
        words = [NO_SOURCE] * first + _varying(s, instr, first, end - first, False)
        if mode == stage.NOPERSPECTIVE:
            words = _times_w(s, instr, words)
    s.v.define_components(instr, (words[start:end] + [NO_SOURCE] * instr.comps)[: instr.comps])


def _is_float(s: Selection, location: int, bits: int) -> bool:
    return bits == 32 and any(
        [var.location == location and var.kind == "float" for var in s.interface.inputs]
    )


def _times_w(s: Selection, instr: Instr, words: list[int]) -> list[int]:
    """A `noperspective` input comes multiplied by w. The IR undoes that, unless it has only 16 bits."""
    listed = s.e.layout.launch.noperspective
    if instr.get(stage.LOCATION) not in listed:
        listed.append(instr.get(stage.LOCATION))
    if instr.bits == 32:
        return words
    inverse_w = _special_varying(s, "frag_w")[0]
    products = [idioms.multiply(s.e, word, inverse_w) for word in words]
    return [s.e.op("V2F32_TO_V2F16", "", [product, product]) for product in products]


def _as_loaded(s: Selection, instr: Instr) -> None:
    s.v.define(instr, s.v.source(instr.args[0]))


def _kill(s: Selection, instr: Instr) -> None:
    """DISCARD leaves a lane running as a helper. One that must really stop then branches to the end."""
    e, condition = s.e, instr.args[0]
    operation = conditions.discard_if(s.v, condition)
    operation.is_message = not e.valhall  # it takes a Bifrost clause's one message
    discard = e.append(operation, [], [])
    discard.flags, discard.writes = KEEP, LIVE_LANES
    if instr.op is not stage.DEMOTE and (instr.block.loop is not None or s.votes):
        leave = Operation(EXIT_IF, "", [e.in_register(s.v.word(condition))], NO_IMMEDIATES)
        e.append(leave, [], []).flags = KEEP | PINNED
    elif s.demoted is not None:
        either = idioms.shift_logic(e, "LSHIFT_OR.i32", "", s.v.word(condition), ZERO, register(s.demoted.id))
        e.block.instrs.append(mir.copy(s.demoted, e.operand(either), e.line))


SELECTORS: Final[dict[Op, Callable[[Selection, Instr], None]]] = {
    stage.LOCAL_ID: _local_id,
    stage.GLOBAL_ID: _global_id,
    stage.WORKGROUP_ID: _workgroup_id,
    stage.NUM_WORKGROUPS: _simple_value,
    stage.LANE_ID: _simple_value,
    stage.SUBGROUP_SIZE: _simple_value,
    stage.NUM_SUBGROUPS: _simple_value,
    stage.BASE_VERTEX: _simple_value,
    stage.BASE_INSTANCE: _simple_value,
    stage.DRAW_INDEX: _simple_value,
    stage.VIEW_INDEX: _simple_value,
    stage.SAMPLE_POSITION: _simple_value,
    stage.VERTEX_INDEX: _vertex_index,
    stage.INSTANCE_INDEX: _instance_index,
    stage.FRAG_COORD: _frag_coord,
    stage.FRONT_FACING: _front_facing,
    stage.SAMPLE_ID: _sample_id,
    stage.SAMPLE_MASK_IN: _sample_mask,
    stage.IS_HELPER: _is_helper,
    mali.TIMES_W: _as_loaded,
    stage.LOAD_INPUT: _load_input,
    stage.LOAD_INPUT_AT_SAMPLE: _load_input,
    stage.LOAD_INPUT_AT_OFFSET: _load_input,
    stage.TERMINATE: _kill,
    stage.DEMOTE: _kill,
    stage.DISCARD: _kill,
}
