"""Selects the built-in inputs that arrive in registers and uniforms."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from tepui.ir.nodes import Instr
from tepui.ir.ops import stage
from tepui.ir.ops.core import COMPONENT
from tepui.ir.ops.op import Op
from tepui.targets.mali import abi
from tepui.targets.mali.instruction import ZERO, Source, constant, modified, register
from tepui.targets.mali.select import idioms
from tepui.targets.mali.select.context import Selection
from tepui.targets.mali.select.sources import H0, H1, HALF
from tepui.targets.mali.select.subgroups import LANE
from tepui.targets.mali.select.values import ZERO_EXTENDED

_UNIFORM_VALUES: Final = {
    stage.BASE_VERTEX.id: "first_vertex",
    stage.BASE_INSTANCE.id: "base_instance",
    stage.DRAW_INDEX.id: "draw_index",
}


def _define_half(s: Selection, instr: Instr, number: int, high: bool) -> None:
    word = s.e.preloaded(number)
    s.v.define_view(
        instr,
        ZERO_EXTENDED,
        modified(word, H1 if high else H0),
        idioms.widen_half(s.e, modified(word, H1 if high else 0)),
    )


def _axis_uniform(s: Selection, name: str, instr: Instr) -> Source:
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
    elif op is stage.LANE_ID:  # on Valhall, Mesa's disassembler takes no special value as a float source
        source = s.e.in_register(LANE) if not s.e.arch.has_clauses else LANE
    else:  # there is one view, and a sample's position is still asked for only if it is the only sample
        source = HALF if op is stage.SAMPLE_POSITION else ZERO
    s.v.define(instr, source)


def _vertex_index(s: Selection, instr: Instr) -> None:
    e = s.e
    index = e.preloaded(e.arch.vertex_id)
    s.v.define(
        instr,
        index if e.arch.has_based_vertex_id else idioms.add(e, index, e.layout.word("raw_vertex_offset")),
    )


def based_instance(s: Selection) -> Source:
    own = s.e.preloaded(s.e.arch.instance_id)
    key, base = "instance", s.e.layout.word("base_instance")
    return (s.e.recall(key) or s.e.remember(key, [idioms.add(s.e, own, base)]))[0]


def _instance_index(s: Selection, instr: Instr) -> None:
    s.v.define(instr, based_instance(s))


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
        uncovered = idioms.bit_or(e, uncovered, register(s.demoted.id))
    s.v.define(instr, uncovered)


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
    stage.FRONT_FACING: _front_facing,
    stage.SAMPLE_ID: _sample_id,
    stage.SAMPLE_MASK_IN: _sample_mask,
    stage.IS_HELPER: _is_helper,
}
