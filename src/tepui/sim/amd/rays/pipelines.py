"""Links a pipeline's stages into one program, lays out its shader binding table, and launches it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final

import numpy as np

from tepui.errors import UnsupportedError
from tepui.ir import interface as io
from tepui.ir.nodes import FILE_SHIFT
from tepui.ir.ops import rays as ops
from tepui.sim.amd import machine
from tepui.sim.amd.batch import Batch
from tepui.sim.amd.driver import DriverMemory
from tepui.sim.amd.program import Program
from tepui.sim.arrays import Array, Bytes, Mask
from tepui.sim.executable import Monitor, OutOfRange
from tepui.sim.machine.code import lines_of
from tepui.sim.machine.fault import Fault
from tepui.sim.machine.launch import Layout, coordinates, workgroup_batches
from tepui.sim.machine.probe import Probe, launching
from tepui.sim.machine.registers import Registers
from tepui.sim.memory import ADDRESS_MASK, AddressSpace, allocate
from tepui.sim.rays.pipeline import Record, Table
from tepui.sim.resources import Resources
from tepui.targets.amd.abi import ADDRESS32_HI, Launch
from tepui.targets.amd.rays import convention, linking
from tepui.targets.amd.rays.functions import attribute_words
from tepui.targets.amd.rays.payloads import carried_words
from tepui.targets.base import Binary

_ALIGNMENT: Final = 256  # of a function, before which lie the pointers to its sets
_BATCH_BYTES: Final = 256 << 20  # stacks are large, and small batches slow
_DEEPEST_CALLS: Final = 64  # of callable shaders, for which a pipeline states no limit
_TABLES_ADDRESS: Final = 0x7300 << 32
_TABLE_SPACING: Final = 1 << 34
_TABLE_NAMES: Final = ["ray generation", "miss", "hit", "callable"]
# Waves that are earliest in the code go first. With callees first, those that part at a call meet after it.
_ORDER: Final = [io.ANY_HIT, io.INTERSECTION, io.CALLABLE, io.MISS, io.CLOSEST_HIT]


def _launch(binary: Binary) -> Launch:
    assert isinstance(binary.abi, Launch)
    return binary.abi


def _frame_bytes(binaries: Sequence[Binary], *stages: str) -> int:
    launches = [_launch(binary) for binary in binaries]
    return max((each.scratch_bytes // each.chip.wave for each in launches if each.stage in stages), default=0)


def _makes(binaries: Sequence[Binary], call: object) -> bool:
    return any(
        instr.op is call for binary in binaries for block in binary.shader.layout() for instr in block.instrs
    )


def _stack_bytes(table: Table[Binary], traversal: Binary) -> int:
    """For a lane: enough for the deepest chain of calls that the pipeline could make."""
    stages = table.stages()
    callables = [binary for binary in stages if binary.interface.stage == io.CALLABLE]
    traces = table.recursion if _makes(stages[1:], ops.TRACE_RAY) else 1
    calls = _DEEPEST_CALLS if _makes(callables, ops.EXECUTE_CALLABLE) else 1
    return (
        _frame_bytes(stages, io.RAY_GENERATION)
        + traces * (_frame_bytes([traversal], io.CALLABLE) + _frame_bytes(stages, io.CLOSEST_HIT, io.MISS))
        + _frame_bytes(stages, io.INTERSECTION)
        + _frame_bytes(stages, io.ANY_HIT)
        + calls * _frame_bytes(stages, io.CALLABLE)
    )


def _with_any_hit_calls(table: Table[Binary]) -> Table[Binary]:
    callers: dict[Binary, Binary] = {}

    def linked(record: Record[Binary]) -> Record[Binary]:
        alone = record.intersection
        if alone is None or record.any_hit is None:
            return record
        if alone not in callers:
            callers[alone] = linking.calling_any_hit(alone, _launch(alone).chip)
        return Record(record.shader, record.any_hit, callers[alone], record.data)

    hits = [linked(record) for record in table.hits]
    return Table(table.generation, table.misses, hits, table.callables, table.recursion)


class RayPipeline:
    """The `LinkedPipeline` of AMD binaries."""

    def __init__(self, table: Table[Binary]) -> None:
        self.table = table = _with_any_hit_calls(table)
        first, *others = table.stages()
        self.launch = launch = _launch(first).starting_alike()
        self.tile = launch.workgroup_size
        if any(_launch(binary).float_mode != launch.float_mode for binary in others):
            raise UnsupportedError("the stages of a ray pipeline must all treat denormals alike")
        deciding = [binary for binary in others if binary.interface.stage in (io.ANY_HIT, io.INTERSECTION)]
        words = max((attribute_words(binary.interface) for binary in deciding), default=0)
        carried = max(carried_words(binary.interface) for binary in table.stages())
        self.traversal = linking.traversal(launch.chip, bool(deciding), words, carried, first)
        others.sort(key=lambda binary: _ORDER.index(binary.interface.stage))
        recursive = [binary for binary in others if _makes([binary], ops.TRACE_RAY)]
        order = [*(binary for binary in others if binary not in recursive), self.traversal, *recursive, first]
        self.offsets: dict[Binary, int] = {}
        data = b""
        lines: dict[int, int] = {}
        for binary in order:
            sets = 4 * max((descriptor.set + 1 for descriptor in _launch(binary).descriptors), default=0)
            data += bytes(sets + -(len(data) + sets) % _ALIGNMENT)
            self.offsets[binary] = len(data)
            lines |= {len(data) + at: line for at, line in lines_of(binary).items()}
            data += binary.code
        launch.scratch_bytes = _stack_bytes(table, self.traversal) * launch.chip.wave
        launch.push_bytes = max(_launch(binary).push_bytes for binary in order)
        self.program = Program(data, launch, lines, list(self.offsets.values()))

    def trace_rays(self, resources: Resources, size: tuple[int, int, int], monitor: Monitor) -> None:
        launch, wave = self.launch, self.launch.chip.wave
        memory = DriverMemory(self.program.data, launch, resources)
        for binary, offset in self.offsets.items():
            for number, pointer in memory.map_sets(_launch(binary).descriptors).items():
                memory.code[offset - 4 * number - 4 :][:4].view(np.uint32)[0] = pointer
        start = memory.code_address & 0xFFFFFFFF
        tables = _Tables(self.table, {binary: start + at for binary, at in self.offsets.items()}, memory)
        grid = [-(-side // tile) for side, tile in zip(size, self.tile, strict=True)]
        assert self.table.generation.shader is not None
        arguments: dict[str, int | Array] = {
            "set_table": start + self.offsets[self.table.generation.shader],
            "set_table.1": ADDRESS32_HI,
            "base": 0,
            "base.1": ADDRESS32_HI,
            "stack": 0,
            "tables": tables.pointer,
            "traversal": start + self.offsets[self.traversal],
            "tg_size": 0,
            **{f"launch_size.{axis}": side for axis, side in enumerate(size)},
        }
        strays = len(monitor.out_of_range)
        with launching(io.RAY_GENERATION, monitor, resources) as probe:
            for layout in workgroup_batches(
                grid, monitor.workgroups, wave, wave, launch.scratch_bytes, most_bytes=_BATCH_BYTES
            ):
                batch = _RayBatch(self, memory, probe, layout, tables)
                tiles = coordinates(layout.groups[:, None], grid)
                batch.pass_arguments(
                    arguments | {f"workgroup_id.{axis}": ids for axis, ids in enumerate(tiles)}
                )
                machine.run(self.program, batch)
        self._name_files(monitor.out_of_range[strays:])

    def _name_files(self, accesses: list[OutOfRange]) -> None:
        """Each stage numbers its own source files."""
        for access in accesses:
            stage = [binary for binary, at in self.offsets.items() if at <= int(access.place, 16)][-1]
            access.file = dict(enumerate(stage.shader.files)).get(access.line >> FILE_SHIFT, "")


class _Tables:
    """The shader binding table. Its four parts lie far apart, so that an index past one's end is seen."""

    def __init__(self, table: Table[Binary], addresses: dict[Binary, int], memory: DriverMemory) -> None:
        self.counts, self.strides = [], []
        described = np.zeros((4, 4), np.uint32)
        for part, records in enumerate([[table.generation], table.misses, table.hits, table.callables]):
            longest = max((len(record.data) for record in records), default=0)
            stride = convention.HANDLE_BYTES + longest + -longest % convention.HANDLE_BYTES
            rows = allocate(stride * len(records)).reshape(-1, stride)
            for row, record in zip(rows, records, strict=True):
                handle = (record.shader, record.any_hit, record.intersection)
                row[:12].view(np.uint32)[:] = [0 if code is None else addresses[code] for code in handle]
                row[convention.HANDLE_BYTES :][: len(record.data)] = np.frombuffer(record.data, np.uint8)
            address = memory.space.map(rows, _TABLES_ADDRESS + part * _TABLE_SPACING)
            described[part, :3] = address & 0xFFFFFFFF, address >> 32, stride
            self.counts.append(len(records))
            self.strides.append(stride)
        self.pointer = memory.table(described)

    def check(self, addresses: Array) -> None:
        """Of loads that found no memory: none may be of a handle."""
        for address in np.unique(addresses & ADDRESS_MASK).tolist():
            part, offset = divmod(address - _TABLES_ADDRESS, _TABLE_SPACING)
            if 0 < part < 4 and offset % self.strides[part] < convention.HANDLE_BYTES:
                index, name = offset // self.strides[part], _TABLE_NAMES[part]
                raise Fault(f"{name} record {index} is past the end of its table of {self.counts[part]}")


class _GuardedSpace(AddressSpace):
    tables: _Tables

    def load(self, addresses: Array, size: int) -> tuple[Bytes, Mask]:
        rows, mapped = super().load(addresses, size)
        if not mapped.all():
            self.tables.check(addresses[~mapped])
        return rows, mapped


class _RayBatch(Batch):
    """Follows each wave's calls, to refuse those that Vulkan forbids and a GPU would not survive."""

    def __init__(
        self, pipeline: RayPipeline, memory: DriverMemory, probe: Probe, layout: Layout, tables: _Tables
    ) -> None:
        super().__init__(pipeline.launch, memory, probe, layout, layout.used.reshape(-1, layout.wave_size))
        self.pipeline = pipeline
        guarded = _GuardedSpace()
        vars(guarded).update(vars(self.space), tables=tables)
        self.space = guarded
        self.frames = {at: _launch(code).scratch_bytes // self.width for code, at in pipeline.offsets.items()}
        self.traces = np.zeros(self.count, np.int64)  # under way in each wave

    def note_jump(self, waves: Registers, chosen: Mask, source: int, target: int) -> None:
        traversal, numbers = self.pipeline.traversal, waves.units[chosen]
        start, limit = self.pipeline.offsets[traversal], self.pipeline.table.recursion
        if target not in self.frames:
            self.traces[numbers] -= start <= source < start + len(traversal.code)
            return
        self.traces[numbers] += target == start
        if self.traces[numbers].max() > limit:
            raise Fault(f"rays are traced past the pipeline's recursion limit of {limit}")
        if int(waves[convention.STACK][chosen].max()) + self.frames[target] > self.scratch.size:
            raise Fault(f"callable shaders are nested over {_DEEPEST_CALLS} deep, and the stack is full")
