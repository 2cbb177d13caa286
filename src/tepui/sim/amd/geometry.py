"""Launches a geometry shader, and assembles the primitives that it exports or sends messages about."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Final, NamedTuple

import numpy as np

from tepui.errors import SimulationError
from tepui.ir import interface as io
from tepui.sim.amd import driver, halves, machine, ngg
from tepui.sim.amd.batch import Batch
from tepui.sim.amd.driver import DriverMemory
from tepui.sim.amd.outputs import Exports, in_waves, run_vertices
from tepui.sim.amd.program import Program
from tepui.sim.arrays import Array, Words
from tepui.sim.machine.launch import Layout, one_batch
from tepui.sim.machine.probe import Probe
from tepui.sim.machine.registers import UNDEFINED
from tepui.sim.primitives import PrimitiveBatch, PrimitiveResult, by_location
from tepui.targets.amd import patches, rings
from tepui.targets.amd.isa import fields as f

_RING_LANES: Final = 16  # the geometry ring keeps a word of this many lanes side by side
_RING_GROUP: Final = 64  # the invocations of a group without NGG
_SPARE_BYTES: Final = 16  # of LDS, which RADV's code uses to count vertices


class _Emitted(NamedTuple):
    """By one batch."""

    vertices: dict[int, Words]
    primitives: Array  # rows of those
    lanes: Array  # whose invocation made each primitive


@dataclass
class Geometry:
    """One launch. A *job* is an invocation: an input primitive x the instances + its instance."""

    program: Program
    copy: Program | None
    interface: io.Interface
    memory: DriverMemory
    probe: Probe
    given: PrimitiveBatch

    def __post_init__(self) -> None:
        launch, interface, given = self.program.launch, self.interface, self.given
        self.launch, self.most = launch, interface.output_vertices
        self.corners = io.OUTPUT_CORNERS[interface.output_primitive]
        shape = len(given.primitive_id), given.size
        self.inputs = halves.lds_vertices(given.vertices, shape, patches.slot_count(interface.inputs))
        self.jobs = shape[0] * interface.instances
        job_bytes = self.most * launch.emitted_bytes * launch.ngg
        room = patches.GROUP_THREADS // max(self.most, 1) if launch.ngg else _RING_GROUP
        whole = min(
            shape[0],
            room // interface.instances,
            patches.GROUP_THREADS // given.size,
            (halves.LDS_BYTES - _SPARE_BYTES)
            // max(self.inputs[0].nbytes + interface.instances * job_bytes, 1),
        )
        # Where a primitive's instances do not all fit in one group, each has a group of its own.
        self.primitives, self.each = max(whole, 1), max(whole * interface.instances, 1)
        self.output_base = self.primitives * self.inputs[0].nbytes
        self.lds_bytes = self.output_base + self.each * job_bytes + _SPARE_BYTES

    def run(self) -> PrimitiveResult:
        launch, parts = self.launch, list[_Emitted]()
        threads = max(self.primitives * self.given.size, self.each * max(self.most * launch.ngg, 1))
        group_bytes = self.lds_bytes + threads * self.most * launch.emitted_bytes * (not launch.ngg)
        sources, rows = list[Array](), 0
        groups = -(-self.jobs // self.each)
        for layout in halves.group_batches(launch, groups, threads, self.each, group_bytes):
            everyone = np.ones((layout.waves, layout.wave_size), bool)
            batch = Batch(launch, self.memory, self.probe, layout, everyone, self.lds_bytes)
            part = (self._export if launch.ngg else self._copy)(batch, self._start(batch))
            jobs = layout.workgroup[part.lanes] * self.each + layout.local_index[part.lanes]
            sources.append(jobs // self.interface.instances)
            parts.append(part._replace(primitives=part.primitives + rows))
            rows += len(part.vertices[io.POSITION])
        return PrimitiveResult(
            {at: self._joined(parts, at) for at in {at for part in parts for at in part.vertices}},
            primitives=np.concatenate([part.primitives for part in parts]),
            sources=np.concatenate(sources),
        )

    @staticmethod
    def _joined(parts: list[_Emitted], location: int) -> Words:
        """A batch that exports nothing has no layer, say."""
        return np.concatenate([part.vertices.get(location, part.vertices[io.POSITION] * 0) for part in parts])

    def _start(self, batch: Batch) -> dict[str, int | Array]:
        """Fills LDS, and returns the arguments. The vertices lie in reverse, as no order is promised."""
        layout, size, instances = batch.layout, self.given.size, self.interface.instances
        first_job, last = layout.groups * self.each, len(self.inputs) - 1
        rows = np.minimum(first_job[:, None] // instances + np.arange(self.primitives), last)
        halves.fill_lds(batch, 0, self.inputs[rows][:, :, ::-1])
        jobs = np.minimum(self.jobs - first_job, self.each)
        group, wave = halves.wave_places(layout)
        thread = np.minimum(layout.local_index.reshape(layout.waves, -1), self.each - 1)
        primitive, instance = thread // instances, (first_job[group] + thread) % instances
        first, second = (halves.in_each_wave(layout, n) for n in (-(-jobs // instances) * size, jobs))
        wave_info = first | second << 8 | _wave_ids(layout) << 16 | wave << 24 | layout.waves_per_group << 28
        arguments: dict[str, int | Array] = {
            "merged_wave_info": wave_info,
            "gs_tg_info": (jobs * self.most << 12 | jobs * self.most << 22)[group],
            "vertex_words": self.inputs.shape[-1],
            "output_base": self.output_base,
            "primitive_id": self.given.primitive_id[rows[group, primitive]],
            "invocation_id": instance,
            "offchip_offset": 0,
            "tess_layout": 0,
        }
        each, bits = batch.generation.corners_per_vgpr, batch.generation.corner_bits
        for number in range(3):
            corners = range(number * each, min(size, (number + 1) * each))
            arguments[f"corners.{number}"] = sum(
                primitive * size + size - 1 - corner << bits * (corner % each) for corner in corners
            )
        if "invocation_id" not in self.launch.vgprs:
            arguments["corners.0"] |= instance << 27
        return halves.UNREAD_ARGUMENTS | arguments

    def _located(self, batch: Batch, count: int) -> dict[int, Words]:
        exports = Exports((batch.count, batch.width))
        exports.add(batch, slice(None))
        located = by_location(exports.vertices(batch.launch, self.interface, count))
        if io.PRIMITIVE_ID in batch.launch.params:
            located[io.PRIMITIVE_ID] = exports.rows(
                f.EXP_PARAM0 + batch.launch.params.index(io.PRIMITIVE_ID), count
            )
        return located

    def _export(self, batch: Batch, arguments: dict[str, int | Array]) -> _Emitted:
        ring = ngg.AttributeRing(batch, len(self.launch.params))
        batch.pass_arguments(arguments | {"attribute_offset": ring.offsets})
        machine.run(self.program, batch)
        ring.add_to_exports()
        lanes, primitives = ngg.exported_primitives(batch, self.corners)
        threads = batch.layout.local_index[lanes]
        makers = lanes - threads + threads // max(self.most, 1)
        return _Emitted(self._located(batch, batch.layout.lanes), primitives, makers)

    def _copy(self, batch: Batch, arguments: dict[str, int | Array]) -> _Emitted:
        assert self.copy is not None
        stride = self.most * self.launch.emitted_bytes
        ring = np.full(batch.layout.lanes * stride // 4 + 1, UNDEFINED, np.uint32)
        descriptor = batch.map_ring(rings.geometry_ring(0), ring)
        descriptor[1] |= 1 << 31  # swizzled
        descriptor[3] = (
            driver.UNCHECKED << driver.RANGE_CHECK_SHIFT | 1 << driver.INDEX_STRIDE_SHIFT | driver.ADD_LANE
        )
        batch.pass_arguments(
            arguments | {"geometry_offset": np.arange(batch.count)[:, None] * batch.width * stride}
        )
        machine.run(self.program, batch)
        lengths = self._strip_lengths(batch, np.asarray(arguments["merged_wave_info"])[:, 0] >> 8 & 0xFF)
        lanes, numbers = np.nonzero(lengths)
        if not len(lanes):
            nothing = np.zeros((0, 4), np.uint32)
            return _Emitted({io.POSITION: nothing}, np.zeros((0, self.corners), np.int64), lanes)
        starts = (lanes // _RING_LANES * stride // 4 + numbers) * _RING_LANES + lanes % _RING_LANES
        used = in_waves(np.ones(len(starts), bool), batch.width)
        layout = replace(one_batch(len(starts), batch.width), is_sequel=True)
        copying = Batch(self.copy.launch, self.memory, self.probe, layout, used)
        copying.map_ring(rings.copied_ring(), ring)
        run_vertices(self.copy, copying, used, {"vertex_id": in_waves(starts, batch.width)})
        length = lengths[lanes, numbers]
        ends = np.flatnonzero(length >= self.corners)
        primitives = ends[:, None] + np.arange(1 - self.corners, 1)
        if self.corners == 3:
            primitives = np.where(length[ends, None] % 2, primitives, primitives[:, [0, 2, 1]])
        return _Emitted(self._located(copying, len(starts)), primitives, lanes[ends])

    def _strip_lengths(self, batch: Batch, jobs: Array) -> Array:
        """For each lane and vertex: how long its strip is by then, or 0 if it was not emitted."""
        shape = (batch.count, batch.width)
        lengths = np.zeros((*shape, self.most), np.int64)
        emitted, in_strip, done = (
            np.zeros(shape, np.int64),
            np.zeros(shape, np.int64),
            np.zeros(shape[0], bool),
        )
        for message in batch.messages:
            if (
                done[message.waves].any()
                or (message.payloads != _wave_ids(batch.layout)[message.waves, 0]).any()
            ):
                raise SimulationError(
                    "a geometry message needs the wave's id in m0, and MSG_GS_DONE is the last"
                )
            rows, lanes = np.nonzero(message.lanes)
            at = message.waves[rows], lanes
            done[message.waves] = message.number == f.MSG_GS_DONE
            in_strip[at] = in_strip[at] + 1 if message.number == f.MSG_GS_EMIT else 0
            if message.number == f.MSG_GS_EMIT:
                if (emitted[at] >= self.most).any():
                    raise SimulationError("the shader emits more vertices than its ring has room for")
                lengths[(*at, emitted[at])] = in_strip[at]
                emitted[at] += 1
        if (jobs > 0)[~done].any():
            raise SimulationError("a wave of the geometry shader ended without MSG_GS_DONE")
        return lengths.reshape(batch.layout.lanes, self.most)


def _wave_ids(layout: Layout) -> Array:
    return (np.arange(layout.waves)[:, None] + 1) % 0x100
