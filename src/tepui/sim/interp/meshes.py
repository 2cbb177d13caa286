"""Task and mesh shaders. They run as compute shaders do, and their outputs are memory of the workgroup."""

from __future__ import annotations

from typing import Final

import numpy as np

from tepui.errors import SimulationError
from tepui.ir import interface as io
from tepui.ir.nodes import Instr
from tepui.ir.ops import meshes as ops
from tepui.ir.ops.op import Op
from tepui.sim.arrays import Array, Mask, Words
from tepui.sim.interp.launch import Groups, Handler, Launch, undefined_behaviour
from tepui.sim.interp.patches import DESTINATIONS, OutputLayout
from tepui.sim.interp.spaces import PAYLOAD, stride_of
from tepui.sim.meshes import GRIDS, PAYLOADS, MeshBatch, TaskResult, joined
from tepui.sim.primitives import PrimitiveResult, location_name
from tepui.sim.varyings import clamped_rate

_Stored = dict[int, tuple[Words, Mask]]
_DESTINATIONS: Final = DESTINATIONS | {io.LAYER: 8}  # the least that a device has for mesh shaders


class _MeshLayout(OutputLayout):
    def __init__(self, interface: io.Interface) -> None:
        self.per_primitive = {each.location for each in interface.outputs if each.per_primitive}
        self._primitives = interface.output_primitives
        super().__init__(interface.outputs, interface.output_vertices)

    def rows_of(self, location: int) -> int:
        return self._primitives if location in self.per_primitive else self.rows


class MeshWork(Groups):
    """One launch of a batch, and what it has put out so far."""

    def __init__(self, interface: io.Interface, batch: MeshBatch) -> None:
        super().__init__((batch.count(interface), 1, 1))
        self.interface, self.batch, self.layout = interface, batch, _MeshLayout(interface)
        self._counts: Words  # by workgroup: the grid, or the vertices and primitives
        self._doubts: Mask
        self._tasks: list[TaskResult] = []
        self._meshes: list[PrimitiveResult] = []

    def place(self, groups: Array) -> tuple[Array, Array]:
        launches, flat = self.batch.locate(groups)
        return flat, self.batch.grids[launches].T.astype(np.int64)

    def begin_batch(self, launch: Launch) -> None:
        layout, size = launch.layout, self.interface.payload_bytes
        self._counts = np.zeros((len(layout.groups), 3), np.uint32)
        self._doubts = np.zeros(len(layout.groups), np.bool_)
        if size and self.interface.stage == io.MESH:
            launch.spaces.give(PAYLOAD, self.batch.payloads_of(size)[self.batch.locate(layout.groups)[0]])

    def give_counts(self, launch: Launch, instr: Instr) -> None:
        firsts = slice(None, None, launch.layout.lanes_per_group)
        giving, poison = launch.active.mask[firsts], launch.poison_of(instr.args)
        for position, count in enumerate(instr.args):
            self._counts[giving, position] = launch.operand(count)[firsts][giving]
        if poison is not None and instr.op is ops.LAUNCH_MESHES and not launch.inspector:
            self._doubts = launch.full(poison)[firsts]
        else:
            deciding = launch.lanes(launch.active.mask & (launch.layout.local_index == 0))
            launch.require_defined(instr, poison, deciding, "a count")
        most = self.interface.output_vertices, self.interface.output_primitives
        if instr.op is ops.SET_MESH_OUTPUTS and (over := self._counts[:, :2] > most).any():
            group, which = np.argwhere(over)[0]
            name = ("vertices", "primitives")[which]
            what = f"a workgroup gives {self._counts[group, which]} {name}, and max_{name} is {most[which]}"
            raise undefined_behaviour(what, instr.line)

    def end_batch(self, launch: Launch) -> None:
        if self.interface.stage == io.MESH:
            self._meshes.append(self._mesh(launch))
            return
        size, groups = self.interface.payload_bytes, len(self._counts)
        held = launch.spaces.private(PAYLOAD, size, True)
        marks = np.zeros(len(held.data), np.bool_) if held.poison is None else held.poison
        payloads, poison = held.data.reshape(groups, -1)[:, :size], marks.reshape(groups, -1)[:, :size]
        self._tasks.append(TaskResult(grids=self._counts, payloads=payloads))
        doubts = self._doubts | launch.lost[:: launch.layout.lanes_per_group]
        self._tasks[-1].poison = {GRIDS: doubts[:, None].repeat(3, axis=1), PAYLOADS: poison.reshape(-1)}

    def result(self) -> PrimitiveResult:
        if self.interface.stage == io.MESH:
            return joined(self._meshes, io.MESH_CORNERS[self.interface.output_primitive])
        tasks, size = self._tasks, self.interface.payload_bytes
        whole = TaskResult(
            grids=np.concatenate([np.zeros((0, 3), np.uint32), *(part.grids for part in tasks)]),
            payloads=np.concatenate([np.zeros((0, size), np.uint8), *(part.payloads for part in tasks)]),
        )
        for name in (GRIDS, PAYLOADS) if tasks else ():
            whole.poison[name] = np.concatenate([part.poison[name] for part in tasks])
        return whole

    def _mesh(self, launch: Launch) -> PrimitiveResult:
        layout, interface = self.layout, self.interface
        if launch.lost.any():
            raise undefined_behaviour("control flow depends on an undefined value", 0)
        stored = layout.read(layout.memory(launch.spaces)) if layout.size else {}
        vertices, primitives = (self._counts[:, :2] * self._counts[:, :2].all(axis=1, keepdims=True)).T
        groups, rows = np.nonzero(np.arange(interface.output_primitives) < primitives[:, None])
        if io.CULL_PRIMITIVE in stored:
            culled, unknown = self._take(launch, stored, io.CULL_PRIMITIVE, groups, rows, 1)
            if unknown.any():
                raise undefined_behaviour("it is undefined whether a primitive is culled", 0)
            groups, rows = groups[culled[:, 0] == 0], rows[culled[:, 0] == 0]
        size = io.MESH_CORNERS[interface.output_primitive]
        indices, unknown = self._take(launch, stored, io.PRIMITIVE_INDICES, groups, rows, size)
        if (beyond := indices >= vertices[groups, None]).any() and not launch.audit:
            at = tuple(np.argwhere(beyond)[0])
            what = f"primitive {rows[at[0]]} names vertex {indices[at]} of {vertices[groups[at[0]]]}"
            launch.probe.stray(what, None, 0)
        indices = np.minimum(indices, vertices[groups, None] - 1).astype(np.int64)
        self._require_written(launch, io.POSITION, groups.repeat(size), indices.reshape(-1), 4)
        corners = groups[:, None] * interface.output_vertices + indices
        result = PrimitiveResult({}, {}, corners, launch.layout.groups[groups])
        for location in sorted(stored.keys() - {io.CULL_PRIMITIVE, io.PRIMITIVE_INDICES}):
            words, poison = stored[location]
            if location in layout.per_primitive:
                own = groups * interface.output_primitives + rows
                result.patch[location], result.poison[location_name(location)] = words[own], poison[own]
            else:
                result.vertices[location] = words
                result.poison[location_name(location)] = poison[corners] | (unknown | beyond)[..., None]
        _as_hardware_takes_them(result)
        return result

    def _take(
        self, launch: Launch, stored: _Stored, location: int, groups: Array, rows: Array, count: int
    ) -> tuple[Words, Mask]:
        """What decides which primitives there are."""
        self._require_written(launch, location, groups, rows, count)
        if location not in stored:
            return np.zeros((len(rows), count), np.uint32), np.ones((len(rows), count), np.bool_)
        words, poison = stored[location]
        own = groups * self.interface.output_primitives + rows
        return words[own, :count], poison[own, :count]

    def _require_written(self, launch: Launch, location: int, groups: Array, rows: Array, count: int) -> None:
        layout = self.layout
        if not launch.inspector or not len(rows):
            return

        def what(at: int) -> str:
            whose = f"{'primitive' if location in layout.per_primitive else 'vertex'} {rows[at]}"
            name = {io.CULL_PRIMITIVE: "cull flag", io.POSITION: "position"}.get(location, "list of indices")
            group = self.describe(int(launch.layout.groups[groups[at]]))
            return f"the {name} of {whose} of workgroup {group}"

        if layout.starts[location] < 0:
            launch.inspector.require_written(None, rows[:, None], what)
            return
        first = groups * stride_of(layout.size) + layout.starts[location] + rows * layout.slot_bytes
        launch.inspector.require_written(
            layout.memory(launch.spaces), first[:, None] + 4 * np.arange(count), what
        )


def _as_hardware_takes_them(result: PrimitiveResult) -> None:
    """The layer, viewport and shading rate share a word, so one out of range spoils them all."""
    patch, sharing = result.patch, [*_DESTINATIONS, io.SHADING_RATE]
    if io.SHADING_RATE in patch:
        patch[io.SHADING_RATE] = clamped_rate(patch[io.SHADING_RATE])
    marks = [result.poison[location_name(at)][:, 0] for at in sharing if at in patch]
    spoilt = [*marks, *(patch[at][:, 0] >= most for at, most in _DESTINATIONS.items() if at in patch)]
    for own in marks:
        own[:] = np.logical_or.reduce(spoilt)


def _give_counts(launch: Launch, instr: Instr) -> None:
    if not isinstance(launch.work, MeshWork):
        raise SimulationError(f"a {launch.shader.interface.stage} shader cannot be dispatched")
    launch.work.give_counts(launch, instr)


HANDLERS: Final[dict[Op, Handler]] = dict.fromkeys((ops.LAUNCH_MESHES, ops.SET_MESH_OUTPUTS), _give_counts)
