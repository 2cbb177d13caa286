"""What a variant writes, and whether two variants agree.

A large launch is run only at its first and last corners. Workgroups of any shape overlap there.
"""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from typing import Final, NamedTuple

import numpy as np

from tepui.ir.interface import DataType, Interface
from tepui.profiling.launches import Launch
from tepui.profiling.made_up import name_of
from tepui.profiling.noise import scalar_kinds
from tepui.sim.arrays import Array, Bytes, as_floats
from tepui.sim.executable import QuadResult
from tepui.sim.machine.watch import Access, Kind, Moment, Space, Watcher
from tepui.sim.resources import Resources, Slot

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


def results_of(launch: Launch) -> Results:
    with np.errstate(invalid="ignore"):  # memory that was never written holds signalling NaNs
        return launch.made_up.run(lambda resources, reads: _run(launch, resources, reads), every_value=True)


def _run(launch: Launch, resources: Resources, reads: Watcher) -> Results:
    executable, interface = launch.program.executable, launch.program.binary.interface
    monitor = launch.monitor(reads, writes := _Writes())
    written: dict[str, Written] = {}
    whole = not launch.has_groups or math.prod(launch.extents) <= _RUN_WHOLE
    totals: dict[str, float] = {}
    if not launch.has_groups:  # every variant shades the same pixels
        written = _colours(executable.shade_quads(resources, launch.sampled_quads(), monitor), interface)
    elif whole:
        executable.dispatch(resources, launch.groups, monitor)
    else:
        first, last = _corners(launch)
        monitor.workgroups = first
        executable.dispatch(resources, launch.groups, monitor)
        scale = math.prod(launch.groups) / len(first)  # the last corner may hang over the edge
        totals = {name: scale * each.total for name, each in _in_memory(launch, resources, writes).items()}
        monitor.workgroups = last
        executable.dispatch(resources, launch.groups, monitor)
    names = _names(launch)
    unchecked = [] if whole else sorted(names.get(name, name) for name in writes.atomic)
    for name, found in _in_memory(launch, resources, writes).items():
        if name not in unchecked:
            written[name] = found._replace(whole=whole, total=totals.get(name, found.total))
    return Results(written, unchecked, launch.strays(monitor))


def _colours(result: QuadResult, interface: Interface) -> dict[str, Written]:
    """The outputs of the pixels that were not discarded."""
    pixels, written = np.flatnonzero(result.alive), {}
    for each in interface.outputs:
        words = result.depth if each.name == "gl_FragDepth" else result.colours.get(each.location)
        if words is not None:
            rows = words.view(np.uint32).reshape(result.alive.size, -1)[pixels]
            chosen = rows[:, each.component : each.component + each.count]
            values = chosen.astype(f"uint{each.bits}").view(f"{each.kind}{each.bits}").astype(np.float64)
            places = (4 * pixels[:, None] + np.arange(chosen.shape[1])).ravel()
            slack = np.full(len(places), _COARSE * (each.kind == "float"))
            name = each.name or f"output {each.location}"
            written[name] = Written("sampled channel", places, values.ravel(), slack, True, len(places))
    return written


def _names(launch: Launch) -> dict[str, str]:
    return {
        str(Slot(each.set, each.binding)): name_of(each) for each in launch.program.binary.interface.bindings
    }


def _in_memory(launch: Launch, resources: Resources, writes: _Writes) -> dict[str, Written]:
    offsets: dict[str, list[Array]] = defaultdict(list)
    for (name, size), starts in writes.starts.items():
        offsets[name].append((np.unique(np.concatenate(starts))[:, None] + np.arange(size)).ravel())
    layouts = {(each.set, each.binding): each.layout for each in launch.program.binary.interface.bindings}
    buffers = {str(slot): (each.data, layouts.get(slot[:2])) for slot, each in resources.buffers.items()}
    buffers |= {f"the buffer at {at:#x}": (each.data, None) for at, each in resources.addressed.items()}
    images = {str(slot): image for slot, image in resources.images.items()}
    names, found = _names(launch), {}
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
