"""Launches control and evaluation shaders, playing the driver, the tessellator and the other stage."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Final

import numpy as np

from tepui.errors import SimulationError, UnsupportedError
from tepui.ir import interface as io
from tepui.sim.amd import halves, machine
from tepui.sim.amd.batch import Batch
from tepui.sim.amd.driver import DriverMemory
from tepui.sim.amd.outputs import Exports, lanes_at_start, run_vertices
from tepui.sim.amd.program import Program
from tepui.sim.arrays import Array, Words, float_bits
from tepui.sim.machine.launch import wave_batches
from tepui.sim.machine.probe import Probe
from tepui.sim.machine.registers import UNDEFINED
from tepui.sim.primitives import PrimitiveBatch, PrimitiveResult, by_location
from tepui.sim.varyings import converted, narrow
from tepui.targets.amd import patches, rings
from tepui.targets.amd.patches import RING_UNIT, SLOT_BYTES, slot_of

_MOST_PATCHES: Final = 64  # in a group
_LEVEL_SLOTS: Final = 2


@dataclass
class _OffChip:
    """The off-chip ring, for groups of `patches` patches that have `vertices` vertices each."""

    patches: int
    vertices: int
    varyings: list[io.Varying]

    def __post_init__(self) -> None:
        self.slots = patches.slot_count(self.varyings)
        self.patch_slots = max(patches.slot_count(self.varyings, per_patch=True), _LEVEL_SLOTS)
        self.stride = -(-self.patches * self.vertices * SLOT_BYTES // RING_UNIT) * RING_UNIT
        self.patch_stride = -(-self.patches * SLOT_BYTES // RING_UNIT) * RING_UNIT
        self.group_bytes = self.slots * self.stride + self.patch_slots * self.patch_stride

    def layout(self, input_vertices: int, domain: str) -> int:
        """`tess_layout`, less what concerns the vertex shader."""
        return (
            patches.PATCHES.of(self.patches)
            | patches.INPUT_VERTICES.of(input_vertices - 1)
            | patches.SLOT_STRIDE.of(self.stride // RING_UNIT)
            | patches.OUTPUT_SLOTS.of(self.slots)
            | patches.DOMAIN.of(patches.DOMAIN.names.index(domain))
        )

    def allocate(self, groups: int) -> Words:
        return np.full(groups * self.group_bytes // 4, UNDEFINED, np.uint32)

    def words(self, location: int, count: int) -> Array:
        """Where a location's words lie for the first `count` patches: (count, 4), or (count, vertices, 4)."""
        group, patch = np.divmod(np.arange(count), self.patches)
        start = group * self.group_bytes
        if io.is_per_patch(location):
            start += self.slots * self.stride + slot_of(location) * self.patch_stride + patch * SLOT_BYTES
        else:
            start += slot_of(location) * self.stride + patch * self.vertices * SLOT_BYTES
            start = start[:, None] + np.arange(self.vertices) * SLOT_BYTES
        places: Array = start[..., None] // 4 + np.arange(4)
        return places


def _check_size(size: int) -> None:
    if not 1 <= size <= patches.MOST_PATCH_VERTICES:
        raise UnsupportedError(f"a patch has 1 to {patches.MOST_PATCH_VERTICES} vertices, not {size}")


def run_control(
    program: Program, interface: io.Interface, memory: DriverMemory, probe: Probe, given: PrimitiveBatch
) -> PrimitiveResult:
    launch, count, vertices = program.launch, len(given.primitive_id), interface.output_vertices
    _check_size(given.size)
    slots, domain = patches.slot_count(interface.inputs), interface.domain or "quads"
    inputs = halves.lds_vertices(given.vertices, (count, given.size), slots)
    patch_lds = inputs[:1].nbytes + launch.output_lds_bytes
    each = min(
        count,
        _MOST_PATCHES,
        patches.GROUP_THREADS // max(given.size, vertices),
        (halves.LDS_BYTES - patches.FIRST_INPUT_BYTE) // max(patch_lds, 1),
    )
    groups, lds_bytes = -(-count // each), patches.FIRST_INPUT_BYTE + each * patch_lds
    off_chip, factors = _OffChip(each, vertices, interface.outputs), patches.FACTORS[domain]
    outputs, levels = off_chip.allocate(groups), np.full((groups, each, len(factors)), UNDEFINED, np.uint32)
    state = off_chip.layout(given.size, domain) | patches.INPUT_SLOTS.of(slots) | patches.READS_LEVELS.of(1)
    threads = each * max(given.size, vertices)
    for layout in halves.group_batches(launch, groups, threads, each * vertices, lds_bytes):
        batch = Batch(
            launch, memory, probe, layout, np.ones((layout.waves, layout.wave_size), bool), lds_bytes
        )
        rows = np.minimum(layout.groups[:, None] * each + np.arange(each), count - 1)
        halves.fill_lds(batch, patches.FIRST_INPUT_BYTE, inputs[rows])
        batch.map_ring(rings.off_chip_ring(), outputs)
        batch.map_ring(rings.factor_ring(), levels)
        present = np.minimum(count - layout.groups * each, each)
        group, wave = halves.wave_places(layout)
        patch, vertex = np.divmod(layout.local_index.reshape(layout.waves, -1), vertices)
        first, second = (halves.in_each_wave(layout, present * size) for size in (given.size, vertices))
        own: dict[str, int | Array] = {
            "merged_wave_info": first | second << 8,
            "control_wave": wave,
            "offchip_offset": layout.groups[group] * off_chip.group_bytes,
            "factor_offset": layout.groups[group] * levels[0].nbytes,
            "tess_layout": state,
            "control_ids": patch & 0xFF | vertex << 8,
            "primitive_id": given.primitive_id[rows[group, np.minimum(patch, each - 1)]],
        }
        batch.pass_arguments(halves.UNREAD_ARGUMENTS | own)
        machine.run(program, batch)
        for message in batch.messages:
            levels[layout.groups[message.waves // layout.waves_per_group]] = float_bits(
                (message.payloads & 1)[:, None, None]
            )
    result = _control_result(interface, off_chip, outputs, count)
    _as_tessellator_reads(result, levels.reshape(-1, len(factors))[:count], factors)
    result.vertices = converted(narrow, result.vertices, interface.outputs)
    result.patch = converted(narrow, result.patch, interface.outputs)
    return result


def _control_result(
    interface: io.Interface, off_chip: _OffChip, outputs: Words, count: int
) -> PrimitiveResult:
    result = PrimitiveResult({})
    for location in {each.location for each in interface.outputs}:
        located = result.patch if io.is_per_patch(location) else result.vertices
        located[location] = outputs[off_chip.words(location, count)].reshape(-1, 4)
    return result


def _as_tessellator_reads(result: PrimitiveResult, levels: Words, factors: list[int]) -> None:
    """Those of the domain come from their own ring, and the others from the evaluation shader's copy."""
    for number, words in zip(factors, levels.T, strict=True):
        if (location := io.TESS_LEVEL_OUTER + number // 4) in result.patch:
            result.patch[location][:, number % 4] = words


def run_evaluation(
    program: Program, interface: io.Interface, memory: DriverMemory, probe: Probe, given: PrimitiveBatch
) -> PrimitiveResult:
    launch, count, width = program.launch, len(given.primitive_id), program.launch.chip.wave
    _check_size(given.size)
    off_chip = _OffChip(
        min(count, _MOST_PATCHES, patches.GROUP_THREADS // given.size), given.size, interface.inputs
    )
    inputs = off_chip.allocate(-(-count // off_chip.patches))
    for location in {each.location for each in interface.inputs}:
        inputs[off_chip.words(location, count)] = (given.vertices | given.patch).get(location, 0)
    groups, in_group = np.divmod(given.rows, off_chip.patches)
    lanes = _in_whole_waves(groups, width)
    waves = int(lanes[-1]) // width + 1

    def spread(values: Array) -> Array:
        words = np.zeros(waves * width, np.uint32)
        words[lanes] = values
        return words.reshape(waves, width)

    used = spread(np.ones(len(lanes))) > 0
    for_lanes = {
        "tess_coord.0": spread(float_bits(given.coordinates[:, 0])),
        "tess_coord.1": spread(float_bits(given.coordinates[:, 1])),
        "patch_in_group": spread(in_group),
        "primitive_id": spread(given.primitive_id[given.rows]),
        "offchip_offset": spread(groups * off_chip.group_bytes)[:, :1],
    }
    state: dict[str, int | Array] = {"tess_layout": off_chip.layout(given.size, interface.domain or "quads")}
    exports = Exports(used.shape)
    for chunk, layout in wave_batches(waves * width, width, launch.scratch_bytes):
        batch = Batch(launch, memory, probe, layout, lanes_at_start(launch, used[chunk]))
        batch.map_ring(rings.off_chip_ring(), inputs)
        run_vertices(program, batch, used[chunk], state | {name: a[chunk] for name, a in for_lanes.items()})
        exports.add(batch, chunk)
    located = by_location(exports.vertices(launch, interface, waves * width))
    return PrimitiveResult({location: words[lanes] for location, words in located.items()})


def _in_whole_waves(groups: Array, width: int) -> Array:
    """A lane for each point. A wave has one offset in the ring, so it takes the points of just one group."""
    if (np.diff(groups) < 0).any():
        raise SimulationError("the points must come patch by patch")
    counts = np.bincount(groups)
    padding = -counts % width
    lanes: Array = np.arange(len(groups)) + (np.cumsum(padding) - padding)[groups]
    return lanes
