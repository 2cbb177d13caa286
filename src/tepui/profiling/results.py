"""What a variant writes, and whether two variants agree.

A large launch is run only at its first and last corners. Workgroups of any shape overlap there.
Of a picture, a draw or a launch of rays, every variant runs the same sample.
"""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial
from typing import Final, NamedTuple, cast

import numpy as np

from tepui.driver.settings import Settings
from tepui.ir import interface as io
from tepui.ir.interface import DataType, Interface, Varying
from tepui.profiling.launches import Launch
from tepui.profiling.made_up import name_of
from tepui.profiling.noise import scalar_kinds
from tepui.profiling.rays import pipeline_around, tiles_of
from tepui.profiling.stand_ins import Log, StandIns
from tepui.sim.arrays import Array, Bytes, Words, as_floats
from tepui.sim.executable import QuadResult, VertexResult
from tepui.sim.machine.watch import Access, Kind, Moment, Space, Watcher
from tepui.sim.meshes import GRIDS, PAYLOADS, TaskResult
from tepui.sim.primitives import PrimitiveResult, by_location, location_name
from tepui.sim.rays.loading import load_rays
from tepui.sim.rays.pipeline import LinkedPipeline
from tepui.sim.resources import Resources, Slot
from tepui.sim.timing.model import sample_of
from tepui.sim.work import Outputs

_RUN_WHOLE: Final = 1 << 14  # invocations
_CORNER: Final = 1024  # invocations, at least
_COARSE: Final = 40  # times the tolerance, for colours and 16-bit floats
_MOST_UNEVEN: Final = 1.6  # between two guesses at how much a whole launch writes
_FLOATS: Final = DataType("float", 32)


class Written(NamedTuple):
    """The numbers that went to one buffer, image or output."""

    unit: str  # what `places` count
    places: Array  # rising
    values: Array
    slack: Array  # each one's multiple of the tolerance; 0 for an integer
    whole: bool  # the launch was run whole
    total: float  # how many numbers the whole launch writes, or a guess
    per: int = 0  # if it is one result for a workgroup: that one's invocations. Other sizes do not compare


class Results(NamedTuple):
    written: dict[str, Written]
    unchecked: list[str]  # sums of the whole launch, of which a sample has only a part
    strays: list[str]


class _Writes(Watcher):
    def __init__(self) -> None:
        self.starts: dict[tuple[str, int], list[Array]] = defaultdict(list)  # by memory and size
        self.atomic: set[str] = set()

    def access(self, moment: Moment, access: Access) -> None:
        if access.kind == Kind.LOAD or access.space not in (Space.BUFFER, Space.IMAGE):
            return
        self.starts[access.name, access.size].append(access.offsets)
        if access.kind == Kind.ATOMIC:
            self.atomic.add(access.name)


def _corners(launch: Launch) -> tuple[list[int], list[int]]:
    """The workgroups at a dispatch's two ends."""
    groups, size = launch.groups, launch.program.binary.interface.workgroup_size
    long_axes = sum(count > 1 for count in groups) or 1
    sides = [
        min(count, math.ceil(_CORNER ** (1 / long_axes) / each))
        for count, each in zip(groups, size, strict=True)
    ]
    first = [x + groups[0] * (y + groups[1] * z) for x, y, z in itertools.product(*map(range, sides))]
    return first, sorted({math.prod(groups) - 1 - each for each in first} - set(first))


def results_of(launch: Launch, settings: Settings) -> Results:
    is_called = launch.program.binary.interface.stage in io.RAY_STAGES
    run = _tracer(launch, settings) if is_called else partial(_run, launch)
    with np.errstate(invalid="ignore"):  # memory that was never written holds signalling NaNs
        return launch.made_up.run(run, every_value=True)


def _tracer(launch: Launch, settings: Settings) -> Callable[[Resources, Watcher], Results]:
    program = launch.program
    stand_ins = StandIns(program.binary.shader, launch.made_up, logged=launch.invocations)
    binaries = pipeline_around(program, stand_ins, settings).map(lambda each: each.binary)
    pipeline = cast(LinkedPipeline, load_rays(program.binary.target, binaries))

    def run(resources: Resources, reads: Watcher) -> Results:
        stand_ins.bind(resources)
        monitor = launch.monitor(reads, writes := _Writes())
        monitor.workgroups = sample_of(tiles_of(pipeline, launch.extents), math.prod(pipeline.tile))
        pipeline.trace_rays(resources, launch.extents, monitor)
        return Results(_in_memory(launch, resources, writes, stand_ins.logs), [], launch.strays(monitor))

    return run


def _run(launch: Launch, resources: Resources, reads: Watcher) -> Results:
    monitor = launch.monitor(reads, writes := _Writes())
    if not launch.has_groups or launch.invocations <= _RUN_WHOLE:
        written = _outputs(launch, launch.shade(resources, monitor)) | _in_memory(launch, resources, writes)
        return Results(written, [], launch.strays(monitor))
    first, last = _corners(launch)
    monitor.workgroups = first
    written = _outputs(launch, launch.shade(resources, monitor))
    scale = math.prod(launch.groups) / len(first)  # the last corner may hang over the edge
    totals = {
        name: scale * each.total for name, each in (written | _in_memory(launch, resources, writes)).items()
    }
    if last:
        monitor.workgroups = last
        launch.shade(resources, monitor)
    names = _names(launch)
    unchecked = sorted(names.get(name, name) for name in writes.atomic)
    written = {
        name: found._replace(whole=False, total=totals.get(name, found.total))
        for name, found in (written | _in_memory(launch, resources, writes)).items()
        if name not in unchecked
    }
    return Results(written, unchecked, launch.strays(monitor))


def _outputs(launch: Launch, result: Outputs | None) -> dict[str, Written]:
    """What the next stage gets."""
    interface = launch.program.binary.interface
    if result is None:
        return {}
    if isinstance(result, QuadResult):
        return _colours(result, interface)
    if isinstance(result, TaskResult):
        return _tasks(result, launch)
    if isinstance(result, VertexResult):
        result = PrimitiveResult(by_location(result))
    rows = slice(None) if result.primitives is None else result.primitives.ravel()
    written = {}
    for each in interface.outputs:
        words = result.patch.get(each.location)
        if words is None and each.location in result.vertices:
            words = result.vertices[each.location][rows]
        if words is not None and len(words):
            name = f"{each.name or 'the output'} at {location_name(each.location)}"
            name = f"the {location_name(each.location)}" if each.name.startswith("gl_") else name
            written[f"{name}, from component {each.component}" if each.component else name] = _channels(
                each, words, np.arange(len(words)), _COARSE if each.bits == 16 else 1
            )
    return written


def _channels(output: Varying, words: Words, rows: Array, slack: int) -> Written:
    """Its components in those `rows` of the words."""
    chosen = words[rows, output.component : output.component + output.count]
    values = chosen.astype(f"uint{output.bits}").view(f"{output.kind}{output.bits}").astype(np.float64)
    places = (4 * rows[:, None] + np.arange(chosen.shape[1])).ravel()
    slacks = np.full(len(places), slack * (output.kind == "float"))
    return Written("sampled channel", places, values.ravel(), slacks, True, len(places))


def _colours(result: QuadResult, interface: Interface) -> dict[str, Written]:
    """The outputs of the pixels that were not discarded."""
    pixels, written = np.flatnonzero(result.alive), {}
    for each in interface.outputs:
        words = result.depth if each.name == "gl_FragDepth" else result.colours.get(each.location)
        if words is not None:
            rows = words.view(np.uint32).reshape(result.alive.size, -1)
            written[each.name or f"output {each.location}"] = _channels(each, rows, pixels, _COARSE)
    return written


def _tasks(result: TaskResult, launch: Launch) -> dict[str, Written]:
    shader = launch.program.binary.shader
    grids, payloads = result.grids.ravel().view(np.uint8), result.payloads.ravel()
    layout = DataType("array", 0, shader.payload.data_type if shader.payload else _FLOATS)
    layout.stride = result.payloads.shape[1]
    found = {
        f"the counts of {GRIDS}": _in_buffer(grids, DataType("uint", 32), np.arange(len(grids))),
        PAYLOADS: _in_buffer(payloads, layout, np.arange(len(payloads))),
    }
    return {name: each._replace(per=shader.interface.invocations()) for name, each in found.items()}


def _names(launch: Launch) -> dict[str, str]:
    return {
        str(Slot(each.set, each.binding)): name_of(each) for each in launch.program.binary.interface.bindings
    }


def _in_memory(
    launch: Launch, resources: Resources, writes: _Writes, logs: Mapping[Slot, Log] = {}
) -> dict[str, Written]:
    offsets: dict[str, list[Array]] = defaultdict(list)
    for (name, size), starts in writes.starts.items():
        offsets[name].append((np.unique(np.concatenate(starts))[:, None] + np.arange(size)).ravel())
    layouts = {(each.set, each.binding): each.layout for each in launch.program.binary.interface.bindings}
    layouts |= {slot[:2]: log.layout for slot, log in logs.items()}
    buffers = {str(slot): (each.data, layouts.get(slot[:2])) for slot, each in resources.buffers.items()}
    buffers |= {f"the buffer at {at:#x}": (each.data, None) for at, each in resources.addressed.items()}
    images = {str(slot): image for slot, image in resources.images.items()}
    names, found = _names(launch) | {str(slot): log.name for slot, log in logs.items()}, {}
    for name, parts in offsets.items():
        reached = np.unique(np.concatenate(parts))
        if name in images:
            format = images[name].format
            rows = np.unique(reached // -(-sum(format.bits) // 8))
            words = images[name].texels[rows].ravel()
            places, values = (
                (4 * rows[:, None] + np.arange(4)).ravel(),
                words if format.is_integer else as_floats(words),
            )
            slack = np.full(len(places), 0 if format.is_integer else 1 if format.bits[0] == 32 else _COARSE)
            each = Written("channel", places, values.astype(np.float64), slack, True, len(places))
        else:
            data, layout = buffers[name]
            each = _in_buffer(data, layout or _FLOATS, reached[reached < len(data)])
        found[names.get(name, name)] = each
    return found


def _in_buffer(data: Bytes, layout: DataType, offsets: Array) -> Written:
    kinds = scalar_kinds(layout, offsets)
    sizes = np.abs(kinds) // 8
    starts = (offsets % sizes == 0) & (offsets + sizes <= len(data))
    places, kinds = offsets[starts], kinds[starts]
    values = np.zeros(len(places))
    for kind in np.unique(kinds):
        chosen, dtype = kinds == kind, np.dtype(f"float{kind}" if kind > 0 else f"int{-kind}")
        values[chosen] = data[places[chosen, None] + np.arange(dtype.itemsize)].view(dtype)[:, 0]
    slack = np.where(kinds < 0, 0, np.where(kinds == 16, _COARSE, 1))
    return Written("byte", places, values, slack, True, len(places))


def compare(reference: Results, other: Results, tolerance: float) -> tuple[str, int]:
    """How `other` differs, or "" if it does not; and how many numbers were compared."""
    compared = 0
    for name in dict.fromkeys([*reference.written, *other.written]):
        if name in reference.unchecked or name in other.unchecked:
            continue
        ours, theirs = reference.written.get(name), other.written.get(name)
        if ours is None or theirs is None:
            return f"it {'writes' if ours is None else 'does not write'} {name}", compared
        if ours.per != theirs.per:
            continue
        _, here, there = np.intersect1d(ours.places, theirs.places, assume_unique=True, return_indices=True)
        wanted, found = ours.values[here], theirs.values[there]
        finite = np.abs(wanted[np.isfinite(wanted) & (ours.slack[here] > 0)])
        typical = np.median(finite) if len(finite) else 0  # a sum that cancels is as wrong as its terms
        with np.errstate(all="ignore"):
            close = np.abs(found - wanted) <= tolerance * ours.slack[here] * (np.abs(wanted) + typical)
        wrong = np.flatnonzero(~(close | (found == wanted) | (np.isnan(found) & np.isnan(wanted))))
        if len(wrong):
            at = wrong[0]
            place = f"{ours.unit} {ours.places[here[at]]:,} of {name}"
            return f"{place} is {found[at]:.7g}, not {wanted[at]:.7g}", compared
        if ours.whole and theirs.whole:
            if not len(here) == len(ours.places) == len(theirs.places):
                return (
                    f"it writes {len(theirs.places):,} numbers of {name}, not the same {len(ours.places):,}",
                    compared,
                )
        elif max(ours.total, theirs.total) > _MOST_UNEVEN * min(ours.total, theirs.total):
            return f"it writes about {theirs.total:,.0f} numbers of {name}, not {ours.total:,.0f}", compared
        compared += len(here)
    return "", compared
