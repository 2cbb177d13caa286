"""System values, inputs, outputs, and the ways to end a fragment."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Final, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from tepui.analysis.types import varying_at
from tepui.errors import SimulationError
from tepui.ir import interface
from tepui.ir.nodes import Instr
from tepui.ir.ops import stage as ops
from tepui.ir.ops.core import COMPONENT
from tepui.ir.ops.op import Op
from tepui.sim import floats, samples
from tepui.sim.arrays import Array, Floats, as_floats, float_bits
from tepui.sim.attributes import in_formats
from tepui.sim.executable import QuadBatch, VertexBatch
from tepui.sim.interp.alu import FLOAT, UNSIGNED, boolean, is_true
from tepui.sim.interp.launch import EVERYWHERE, Groups, Handler, Launch, Result, either
from tepui.sim.interp.subgroup import any_of, broken_quads
from tepui.sim.machine.launch import index_in_quads
from tepui.sim.varyings import narrow, widen

_Work = TypeVar("_Work", Groups, VertexBatch, QuadBatch)


def _work(launch: Launch, kind: type[_Work]) -> _Work:
    if not isinstance(launch.work, kind):
        raise SimulationError(f"a {launch.shader.interface.stage} shader reads another stage's input")
    return launch.work


def padded(launch: Launch, value: ArrayLike) -> Array:
    """Values for the batch's lanes, and zeros for those that fill its last subgroup."""
    flat = np.asarray(value).reshape(-1)
    return np.concatenate([flat, np.zeros(launch.size - len(flat), flat.dtype)])


def _coordinate(index: Array, sizes: Array | list[int], axis: int) -> Array:
    return np.asarray(index // math.prod(sizes[:axis]) % sizes[axis])


def local_index(launch: Launch) -> Array:
    _work(launch, Groups)  # no other stage has one
    declared, place = launch.shader.interface, launch.layout.local_index
    return (
        index_in_quads(place, declared.workgroup_size[0]) if declared.derivative_group == "quads" else place
    )


def _local_id(launch: Launch, axis: int) -> Array:
    return _coordinate(local_index(launch), launch.shader.interface.workgroup_size, axis)


def _place(launch: Launch) -> tuple[Array, Array]:
    layout = launch.layout
    return _work(launch, Groups).place(layout.groups if len(layout.groups) == 1 else layout.workgroup)


def _workgroup_id(launch: Launch, axis: int) -> Array:
    return _coordinate(*_place(launch), axis)


def _draw_index(launch: Launch, _: int) -> int:
    return 0 if isinstance(launch.work, Groups) else _work(launch, VertexBatch).draw_index


def _global_id(launch: Launch, axis: int) -> Array:
    size = launch.shader.interface.workgroup_size[axis]
    return np.asarray(_workgroup_id(launch, axis) * size + _local_id(launch, axis))


def _frag_coord(launch: Launch, axis: int) -> Array:
    quads = _work(launch, QuadBatch)
    return float_bits(padded(launch, quads.position[..., axis] if axis < 3 else floats.rcp(quads.w)))


def _of_samples(launch: Launch, values: Callable[[QuadBatch, int], Array]) -> Array:
    return padded(launch, values(_work(launch, QuadBatch), launch.shader.state.samples))


def _fragment_rate(launch: Launch, _: int) -> ArrayLike:
    rates = _work(launch, QuadBatch).shading_rate
    return 0 if rates is None else padded(launch, rates.repeat(4))


def _clock(launch: Launch, instr: Instr) -> Result:
    """No two runs need agree on it."""
    words = np.array([launch.probe.tick()], np.uint64).view(np.uint32)[:, None]
    return launch.spoil(words, EVERYWHERE)


_SYSTEM_VALUES: Final[dict[Op, Callable[[Launch, int], ArrayLike]]] = {
    ops.LOCAL_ID: _local_id,
    ops.LOCAL_INDEX: lambda launch, _: local_index(launch),
    ops.GLOBAL_ID: _global_id,
    ops.WORKGROUP_ID: _workgroup_id,
    ops.NUM_WORKGROUPS: lambda launch, axis: _place(launch)[1][axis],
    ops.LANE_ID: lambda launch, _: launch.lane % launch.subgroup_size,
    ops.SUBGROUP_ID: lambda launch, _: launch.layout.local_index // launch.subgroup_size,
    ops.SUBGROUP_SIZE: lambda launch, _: launch.subgroup_size,
    ops.NUM_SUBGROUPS: lambda launch, _: launch.layout.waves_per_group,
    ops.VERTEX_INDEX: lambda launch, _: padded(launch, _work(launch, VertexBatch).vertex_index),
    ops.INSTANCE_INDEX: lambda launch, _: _work(launch, VertexBatch).instance_index,
    ops.BASE_VERTEX: lambda launch, _: _work(launch, VertexBatch).base_vertex,
    ops.BASE_INSTANCE: lambda launch, _: _work(launch, VertexBatch).base_instance,
    ops.DRAW_INDEX: _draw_index,
    ops.VIEW_INDEX: lambda launch, _: 0,
    ops.FRAG_COORD: _frag_coord,
    ops.FRONT_FACING: lambda launch, _: padded(launch, np.repeat(_work(launch, QuadBatch).front_facing, 4)),
    ops.SAMPLE_ID: lambda launch, _: _of_samples(launch, samples.sample_ids),
    ops.SAMPLE_POSITION: lambda launch, axis: float_bits(as_floats(_frag_coord(launch, axis)) % 1),
    ops.SAMPLE_MASK_IN: lambda launch, _: _of_samples(launch, samples.invocation_masks),
    ops.FRAGMENT_RATE: _fragment_rate,
    ops.IS_HELPER: lambda launch, _: launch.helpers,
}


def _system_value(launch: Launch, instr: Instr) -> Result:
    value = np.atleast_1d(_SYSTEM_VALUES[instr.op](launch, instr.get(COMPONENT)))
    return boolean(value, instr.bits) if instr.op.result_type == "b" else value.astype(np.uint32), None


def _from_words(words: list[Array], bits: int) -> list[Array]:
    if bits == 64:
        return [low | high.astype(np.uint64) << 32 for low, high in zip(words[::2], words[1::2], strict=True)]
    return [word.astype(UNSIGNED[bits]) for word in words]


def _corners(quads: QuadBatch, location: int, component: int) -> Array:
    """One component at each quad's three corners, shaped (quads, 3)."""
    for first, distances in (
        (interface.CLIP_DISTANCE, quads.clip_distances),
        (interface.CULL_DISTANCE, quads.cull_distances),
    ):
        index = 4 * (location - first) + component
        if distances is not None and 0 <= index < distances.shape[2]:
            return float_bits(distances[..., index])
    if location == interface.PRIMITIVE_ID and quads.primitive_id is not None:
        return np.repeat(quads.primitive_id[:, None], 3, axis=1)
    if location in quads.attributes:
        return quads.attributes[location][..., component]
    return np.zeros((len(quads.coverage), 3), np.uint32)


def _flat_word(launch: Launch, location: int, component: int, corner: int) -> Array:
    if isinstance(launch.work, QuadBatch):
        return padded(launch, np.repeat(_corners(launch.work, location, component)[:, corner], 4))
    attributes, shader = _work(launch, VertexBatch).attributes, launch.shader
    if shader.state.attribute_at(location):
        attributes = in_formats(attributes, shader.interface, shader.state)
    attribute = attributes.get(location)
    return padded(launch, np.zeros(0, np.uint32) if attribute is None else attribute[:, component])


def _as_loaded(launch: Launch, instr: Instr, component: int, words: Array) -> Array:
    """A target may load a 16-bit input in 32 bits."""
    declared = varying_at(launch.shader.interface.inputs, instr.get(ops.LOCATION), component)
    return widen(words, declared) if instr.bits == 32 else words


def _weights(launch: Launch, instr: Instr) -> list[Floats]:
    """The barycentrics i and j, shaped (quads, 4). A pixel's centroid is its centre."""
    quads = _work(launch, QuadBatch)
    both = quads.linear if instr.get(ops.INTERPOLATION) == ops.NOPERSPECTIVE else quads.perspective
    count = launch.shader.state.samples
    if instr.op is ops.LOAD_INPUT_AT_SAMPLE:
        both = samples.weights_at_sample(both, launch.operand(instr.args[0])[: quads.coverage.size], count)
    elif instr.op is ops.LOAD_INPUT and instr.get(ops.SAMPLING) == ops.AT_SAMPLE:
        both = samples.weights_at_sample(both, samples.sample_ids(quads, count), count)
    weights = [both[..., 0], both[..., 1]]
    if instr.op is ops.LOAD_INPUT_AT_OFFSET:
        x, y = (as_floats(launch.operand(arg))[: quads.coverage.size].reshape(-1, 4) for arg in instr.args)
        weights = [
            floats.fma(w[:, 2:3] - w[:, :1], y, floats.fma(w[:, 1:2] - w[:, :1], x, w)) for w in weights
        ]
    return weights


def _interpolated(launch: Launch, instr: Instr, component: int) -> Array:
    quads, location = _work(launch, QuadBatch), instr.get(ops.LOCATION)
    if location == interface.POINT_COORD and quads.point_coord is not None:
        value = quads.point_coord[..., component]
    elif location in interface.BARYCENTRICS:
        i, j = _weights(launch, instr)
        value = (1 - i - j, i, j)[component]
    else:
        words = _as_loaded(launch, instr, component, _corners(quads, location, component))
        declared = varying_at(launch.shader.interface.inputs, location, component)
        bits = 32 if declared is not None and declared.bits == 32 else instr.bits  # rounded only at the end
        corners = words.astype(UNSIGNED[bits]).view(FLOAT[bits])
        p0, p1, p2 = corners.astype(np.float32).T[..., None]
        value = floats.interpolate(p0, p1, p2, *_weights(launch, instr))
    return padded(launch, value).astype(FLOAT[instr.bits]).view(UNSIGNED[instr.bits])


def _load_input(launch: Launch, instr: Instr) -> Result:
    location, first = instr.get(ops.LOCATION), instr.get(COMPONENT)
    if instr.get(ops.INTERPOLATION) == ops.FLAT:
        words = [
            _as_loaded(launch, instr, n, _flat_word(launch, location + n // 4, n % 4, instr.get(ops.CORNER)))
            for n in range(first, first + instr.comps * max(instr.bits // 32, 1))
        ]
        parts = _from_words(words, instr.bits)
    else:
        parts = [_interpolated(launch, instr, first + n) for n in range(instr.comps)]
    broken = broken_quads(launch) if instr.op is ops.LOAD_INPUT_AT_OFFSET else None
    return np.array(parts) if instr.comps > 1 else parts[0], either(launch.poison_of(instr.args), broken)


def _times_w(launch: Launch, instr: Instr) -> Result:
    w = padded(launch, _work(launch, QuadBatch).w)
    return float_bits(as_floats(launch.operand(instr.args[0])) * w), launch.poison_of(instr.args)


def _store_output(launch: Launch, instr: Instr) -> None:
    word = 4 * instr.get(ops.LOCATION) + instr.get(COMPONENT)
    for arg in instr.args:
        value = launch.operand(arg)
        declared = varying_at(launch.shader.interface.outputs, word // 4, word % 4)
        if arg.bits == 32:  # a target may store a 16-bit output in 32 bits
            value = narrow(value, declared)
        elif arg.bits == 16 and declared is not None and declared.bits == 32:  # or a float the other way
            value = float_bits(value.view(np.float16).astype(np.float32))
        for part in (value, value >> 32) if arg.bits == 64 else (value,):
            launch.outputs[word // 4, word % 4] = part.astype(np.uint32), launch.poison.get(arg.id)
            word += 1


def _kill(launch: Launch, instr: Instr) -> None:
    poison = launch.poison_of(instr.args)
    if poison is not None and (poison & launch.active.mask).any():
        launch.lose(poison & launch.active.mask, instr.line)
    chosen = is_true(launch.values[instr.args[0].id]) & launch.active.mask
    if not chosen.any():
        return
    launch.killed |= chosen
    if instr.op is ops.DEMOTE:
        launch.helpers = launch.helpers | chosen
    else:  # after a `discard`, whatever needs the lane as a helper is undefined, so it may as well stop
        launch.active = launch.lanes(launch.active.mask & ~chosen)
    launch.active = launch.lanes(launch.active.mask & any_of(~launch.helpers & ~launch.killed, 4))


HANDLERS: Final[dict[Op, Handler]] = {
    **dict.fromkeys(_SYSTEM_VALUES, _system_value),
    **dict.fromkeys((ops.LOAD_INPUT, ops.LOAD_INPUT_AT_SAMPLE, ops.LOAD_INPUT_AT_OFFSET), _load_input),
    **dict.fromkeys((ops.TERMINATE, ops.DEMOTE, ops.DISCARD), _kill),
    ops.STORE_OUTPUT: _store_output,
    ops.TIMES_W: _times_w,
    ops.CLOCK: _clock,
}
