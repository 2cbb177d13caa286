"""Selects built-in inputs, vertex attributes and varyings."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from tepui.analysis.types import varying_at
from tepui.ir import floats
from tepui.ir import interface as io
from tepui.ir.nodes import Instr
from tepui.ir.ops import stage
from tepui.ir.ops.core import COMPONENT
from tepui.ir.ops.op import Op
from tepui.targets.adreno import abi
from tepui.targets.adreno.isa import instruction as isa
from tepui.targets.adreno.machine import FULL, HALF, PAIR, Operation, fixed, immediate
from tepui.targets.adreno.select.conditions import compare
from tepui.targets.adreno.select.context import Selection
from tepui.targets.adreno.select.emitter import Source, in_file, number, results_of

_IN_REGISTERS: Final = {
    stage.LOCAL_ID: abi.LOCAL_ID,
    stage.VERTEX_INDEX: abi.VERTEX_ID,
    stage.INSTANCE_INDEX: abi.INSTANCE_ID,
    stage.SAMPLE_MASK_IN: abi.SAMPLE_MASK_IN,
}
_PERSPECTIVE: Final = [abi.PERSP_PIXEL, abi.PERSP_CENTROID, abi.PERSP_SAMPLE]  # by SAMPLING
_LINEAR: Final = [abi.LINEAR_PIXEL, abi.LINEAR_CENTROID, abi.LINEAR_SAMPLE]


def _real(value: float) -> Source:
    return number(floats.encode(value, 32))


def _in_register(s: Selection, instr: Instr) -> None:
    s.define(instr, Source(s.preloads.input(_IN_REGISTERS[instr.op], FULL, instr.get(COMPONENT))))


def _parameter(s: Selection, instr: Instr) -> None:
    s.define(instr, in_file(s.layout.parameter(instr)))


def _workgroup_id(s: Selection, instr: Instr) -> None:
    axis = instr.get(COMPONENT)
    s.layout.launch.inputs.setdefault(abi.WORKGROUP_ID, abi.Place(isa.FIRST_SHARED, 0)).mask |= 1 << axis
    s.define(instr, Source(fixed(isa.FIRST_SHARED + axis)))  # `expand.py` adds the base


def _settled(s: Selection, instr: Instr) -> None:
    """There is one view, and a sample's position is still asked for only if it is the only sample."""
    op = instr.op
    s.define(
        instr,
        _real(0.5) if op is stage.SAMPLE_POSITION else number(s.lanes if op is stage.SUBGROUP_SIZE else 0),
    )


def _frag_coord(s: Selection, instr: Instr) -> None:
    e, axis = s.e, instr.get(COMPONENT)
    given = Source(s.preloads.input(abi.FRAG_COORD, FULL, axis))
    if axis >= 2:
        s.define(instr, given)
    else:
        s.sixteenths[instr.id] = e.convert(given, isa.U32, isa.F32)
        s.define_made(instr, e.alu("mul.f", [s.sixteenths[instr.id], _real(1 / 16)]))


def _front_facing(s: Selection, instr: Instr) -> None:
    back = Source(s.preloads.input(abi.FRONT_FACE, HALF))
    s.define_made(instr, compare(s.e, "cmps.s", "eq", [back, number(0, True)], FULL))


def _sample_id(s: Selection, instr: Instr) -> None:
    s.define(instr, s.e.convert(Source(s.preloads.input(abi.SAMPLE_ID, HALF)), isa.U16, isa.U32))


def _is_helper(s: Selection, instr: Instr) -> None:
    coverage = Source(s.preloads.input(abi.SAMPLE_MASK_IN, FULL))
    uncovered = compare(s.e, "cmps.s", "eq", [coverage, number(0)], FULL)
    s.define(instr, uncovered if s.demoted is None else s.e.alu("or.b", [uncovered, Source(s.demoted)]))


def weights_name(instr: Instr) -> str:
    """With one sample, that is at the centre."""
    sampling = instr.get(stage.SAMPLING) if instr.op is stage.LOAD_INPUT else stage.AT_CENTER
    names = _LINEAR if instr.get(stage.INTERPOLATION) == stage.NOPERSPECTIVE else _PERSPECTIVE
    return names[sampling]


def _word(s: Selection, location: int, component: int) -> Source:
    """An attribute or a flat varying, in 32 bits."""
    if s.interface.stage == io.VERTEX:
        return Source(s.preloads.attribute(location, FULL, component))
    at = immediate(s.layout.varying(location, component, True))
    return results_of(s.e.append(Operation("flat.b"), [s.e.new_value(FULL)], [at, at]))[0]


def _load_input(s: Selection, instr: Instr) -> None:
    e, location, first = s.e, instr.get(stage.LOCATION), instr.get(COMPONENT)
    is_flat = s.interface.stage == io.VERTEX or instr.get(stage.INTERPOLATION) == stage.FLAT
    weights, used = (
        [] if is_flat else [s.preloads.input(weights_name(instr), PAIR)],
        s.survey.used_components(instr),
    )
    components: list[Source] = []
    for component in range(first, first + instr.comps):
        if not used >> component - first & 1:
            value = number(0)
        elif not is_flat:
            at = immediate(s.layout.varying(location, component, False))
            value = results_of(e.message(Operation("bary.f"), [[at], weights], 1))[0]
            s.interpolations[value.value.id] = [[at], weights]
            value = e.convert(value, isa.F32, isa.F16, True) if instr.bits == 16 else value
        else:
            value = _word(s, location, component)
            if instr.bits == 16:
                declared = varying_at(s.interface.inputs, location, component)
                is_float = declared is not None and declared.kind == "float"
                value = (
                    e.convert(value, isa.F32, isa.F16, True)
                    if is_float
                    else e.convert(value, isa.U32, isa.U16)
                )
        components.append(value)
    s.define_components(instr, components)


SELECTORS: Final[dict[Op, Callable[[Selection, Instr], None]]] = {
    **{op: _in_register for op in _IN_REGISTERS},
    stage.WORKGROUP_ID: _workgroup_id,
    stage.NUM_WORKGROUPS: _parameter,
    stage.BASE_VERTEX: _parameter,
    stage.BASE_INSTANCE: _parameter,
    stage.DRAW_INDEX: _parameter,
    stage.VIEW_INDEX: _settled,
    stage.SUBGROUP_SIZE: _settled,
    stage.SAMPLE_POSITION: _settled,
    stage.FRAG_COORD: _frag_coord,
    stage.FRONT_FACING: _front_facing,
    stage.SAMPLE_ID: _sample_id,
    stage.IS_HELPER: _is_helper,
    stage.LOAD_INPUT: _load_input,
    stage.LOAD_INPUT_AT_SAMPLE: _load_input,
}
