"""The buffers and push constants that a script fills and probes."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from tepui import limits
from tepui.errors import LimitError, TepuiError
from tepui.script import commands as c
from tepui.script.outcome import ProbeError
from tepui.script.requirements import COMPARISONS
from tepui.sim.arrays import Array, Mask
from tepui.sim.resources import Buffer

PUSH = c.BufferName("push")


def create_buffers(commands: Iterable[c.Command]) -> dict[c.BufferName, Buffer]:
    """As in VkRunner, each buffer is as large from the start as any command needs."""
    sizes = {PUSH: limits.PUSH_CONSTANT_BYTES}
    for command in commands:
        if isinstance(command, c.SizeBuffer):
            name, size = command.buffer, command.size
        elif isinstance(command, c.WriteBuffer):
            name, size = command.values.buffer, command.values.end
        else:
            continue
        sizes[name] = max(sizes.get(name, 0), size)
        if sizes[PUSH] > limits.PUSH_CONSTANT_BYTES:
            raise LimitError(
                f"push constants end at byte {limits.PUSH_CONSTANT_BYTES}", place=str(command.line)
            )
        if sum(sizes.values()) > limits.SIMULATED_BYTES:
            message = f"the buffers are over the limit of {limits.SIMULATED_BYTES >> 20} MiB"
            raise LimitError(message, place=str(command.line))
    return {name: Buffer(size) for name, size in sizes.items()}


def write_values(buffers: dict[c.BufferName, Buffer], values: c.BufferValues) -> None:
    buffers[values.buffer].data[_byte_indices(values)] = np.frombuffer(values.data, np.uint8)


def probe_buffer(buffers: dict[c.BufferName, Buffer], probe: c.ProbeBuffer) -> None:
    values = probe.values
    if values.buffer not in buffers:
        raise TepuiError(f"the script never creates {values.buffer}")
    data = buffers[values.buffer].data
    if values.end > len(data):
        raise TepuiError(f"the probe ends at byte {values.end}, but {values.buffer} has only {len(data)}")
    actual = data[_byte_indices(values)].view(values.type.code)
    expected = np.frombuffer(values.data, values.type.code)
    if probe.comparison == "~=" and values.type.is_float:
        shape = (-1, values.type.rows)
        matches = within(actual.reshape(shape), expected.reshape(shape), probe.tolerance).reshape(-1)
    else:
        matches = COMPARISONS[probe.comparison.replace("~", "=")](actual, expected)
    if not matches.all():
        first = int(matches.argmin())
        first -= first % values.type.components
        shown = slice(first, first + values.type.components)
        relation = "" if probe.comparison == "==" else f"{probe.comparison} "
        raise ProbeError(
            f"{values.buffer} at byte {values.offsets[first]}: expected {relation}{spell(expected[shown])}, "
            f"actual {spell(actual[shown])} ({np.count_nonzero(~matches)} of {len(matches)} values differ)"
        )


def within(actual: Array, expected: Array, tolerance: c.Tolerance) -> Mask:
    """Compare vectors, whose components lie along the last axis."""
    allowed = np.array(tolerance.amounts[: actual.shape[-1]])
    with np.errstate(all="ignore"):
        expected = expected.astype(np.float64)
        if tolerance.percent:
            allowed = np.abs(expected * allowed / 100)
        close: Mask = (actual == expected) | ((np.abs(actual - expected) <= allowed) & np.isfinite(expected))
    return close


def spell(numbers: Iterable[object]) -> str:
    return " ".join(map(str, numbers))


def _byte_indices(values: c.BufferValues) -> Array:
    return np.add.outer(values.offsets, np.arange(values.type.scalar_size)).reshape(-1)
