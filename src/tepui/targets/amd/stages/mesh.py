"""A mesh shader is an NGG group that runs the workgroup, asks for room, and exports what it wrote.

RDNA 2 has a thread for each vertex and each primitive, so its group may be larger than the workgroup. Later
chips launch just the workgroup, whose waves then export one row of vertices or primitives after another.
"""

from __future__ import annotations

from typing import Final, final

from tepui.analysis.motion import is_readonly
from tepui.errors import UnsupportedError
from tepui.ir import interface as io
from tepui.ir.builder import Builder
from tepui.ir.nodes import NEVER, If, Instr, Shader
from tepui.ir.ops import alu, core, memory, meshes, primitives, stage, subgroup
from tepui.ir.ops.op import (
    DIVERGENT,
    PURE,
    SPACE_GLOBAL,
    SPACE_IMAGE,
    SPACE_SHARED,
    SPACE_SSBO,
    WRITES_MEMORY,
)
from tepui.targets.amd import ops
from tepui.targets.amd.abi import MESH_LAYER_AT, MESH_RATE_AT, MESH_VIEWPORT_AT, Launch
from tepui.targets.amd.isa import fields as f
from tepui.targets.amd.patches import GROUP_THREADS
from tepui.targets.amd.stages.hardware import Hardware
from tepui.targets.amd.stages.mesh_outputs import MeshOutputs
from tepui.targets.amd.stages.task import in_ring, open_payload, uses_payload
from tepui.targets.base import Binary

_MOST_LDS: Final = 32 << 10  # that NGG can address
_BUFFERS: Final = SPACE_SSBO | SPACE_GLOBAL | SPACE_IMAGE
_IDS: Final = [stage.LOCAL_ID, stage.WORKGROUP_ID, stage.SUBGROUP_ID]


def lower_mesh(shader: Shader, launch: Launch) -> Shader:
    return _Mesh(shader, launch).run()


def _is_same_for_all(count: Instr) -> bool:
    """Whether every invocation of a workgroup runs this `set_mesh_outputs` alike."""
    pending, seen, block = list(count.args), {count.id}, count.block
    while block.parent is not None:
        if not isinstance(block.parent, If):
            return False
        pending.append(block.parent.condition)
        block = block.parent.before
    while pending:
        value = pending.pop()
        if value.id not in seen:
            seen.add(value.id)
            is_given = is_readonly(value) or (
                value.op is memory.LOAD_SHARED and value.get(memory.PAYLOAD) != 0
            )
            if not (value.has(PURE) or is_given) or value.has(DIVERGENT) or value.op is stage.SUBGROUP_ID:
                return False
            pending += value.args
    return True


def count_mesh_lanes(binary: Binary, launch: Launch) -> None:
    """For the cost of an invocation: the group is whole waves, of which some may only export."""
    origin, each = binary.origins[0], launch.chip.wave / binary.interface.invocations()
    blocks, waves = origin.shader.layout(), launch.workgroup_size[0] // launch.chip.wave
    origin.lanes = [waves * each] * len(blocks)
    for block in blocks:
        branch = block.construct
        if block.parent is None and isinstance(branch, If):
            running = min(_first_waves(branch.condition) or waves, waves)
            for index in range(block.index + 1, branch.after.index):
                origin.lanes[index] = running * each


def _first_waves(test: Instr) -> int:
    """How many waves pass, if it compares `Hardware.wave_index` with a constant. Otherwise 0."""
    if test.op is not alu.IEQ and test.op is not alu.ULT:
        return 0
    index, bound = test.args[0], test.args[1]
    if index.op is not alu.UBFE or index.args[0].op is not ops.SCALAR_ARGUMENT or not bound.is_const():
        return 0
    return 1 if test.op is alu.IEQ else bound.imm


@final
class _Mesh:
    def __init__(self, shader: Shader, launch: Launch) -> None:
        self.interface = interface = shader.interface
        self.chip = chip = launch.chip
        self.invocations = interface.invocations()
        self.threads = launch.workgroup_size[0]
        if self.threads > GROUP_THREADS:
            raise UnsupportedError(f"a mesh workgroup has {GROUP_THREADS} invocations at most on {chip.name}")
        self.own_waves = -(-self.invocations // chip.wave)  # those that run the shader
        self.waves = self.threads // chip.wave
        self.instrs = [instr for block in shader.layout() for instr in block.instrs]
        launch.starts_whole = True
        self.hw = hw = Hardware(shader, launch, self.threads)
        self.payload = open_payload(hw, hw.scalar("task_ring_entry")) if uses_payload(shader) else 0
        stores = [instr for instr in self.instrs if instr.op is primitives.STORE_PER_VERTEX_OUTPUT]
        self.outputs = MeshOutputs(hw, interface, stores, interface.shared_bytes)
        self.lds_end = self.outputs.lds_end
        self.counts = [hw.register(hw.b.u32(0)) for _ in range(2)]
        self.workgroup: list[Instr] = []
        # Waves with no invocation must meet every barrier too, so the others count theirs in this register.
        has_barriers = any([_waits_for_all(instr) for instr in self.instrs])
        has_idle_waves = 1 < self.own_waves < self.waves
        self.barriers = hw.register(hw.b.u32(1)) if has_barriers and has_idle_waves else -1

    def run(self) -> Shader:
        hw, b = self.hw, self.hw.b
        if any([instr.op is stage.WORKGROUP_ID for instr in self.instrs]):
            self.workgroup = self._workgroup_id()
        last_barrier = self._lds_words(1) if self.barriers >= 0 else -1
        self._from_first_thread([b.u32(0)], last_barrier)
        self._run_invocations()
        vertices, count = self._meet(last_barrier)
        hw.allocate(self._wave(), vertices, count)
        self._export_each(vertices, self.interface.output_vertices, None)
        self._export_each(count, self.interface.output_primitives, vertices)
        if self.lds_end > _MOST_LDS:
            raise UnsupportedError(
                f"shared memory and outputs take {self.lds_end:,} bytes of LDS, "
                f"and a mesh shader has {_MOST_LDS:,} on {self.chip.name}"
            )
        hw.launch.lds_bytes = hw.shader.interface.shared_bytes = self.lds_end
        own = [memory.LOAD_SHARED, memory.SYNC, primitives.STORE_PER_VERTEX_OUTPUT, meshes.SET_MESH_OUTPUTS]
        return hw.finish(self._visit, own + _IDS)

    # Who is who

    def _wave(self) -> Instr:
        return self.hw.b.u32(0) if self.waves == 1 else self.hw.wave_index()

    def _thread(self) -> Instr:
        hw = self.hw
        if self.chip.exports_rows and self.interface.workgroup_size[0] == self.threads:
            return hw.vector("local_id_packed")
        return hw.lane() if self.waves == 1 else hw.thread_index()

    def _local_id(self, axis: int) -> Instr:
        hw, b, size = self.hw, self.hw.b, self.interface.workgroup_size
        index = self._thread()
        if size[axis] == self.invocations:
            return index
        if self.interface.derivative_group == "quads":
            quad = b.alu_with(alu.USHR, index, 2)
            if axis == 0:
                return hw.multiply_add(
                    b.alu_with(alu.UMOD, quad, size[0] // 2), b.u32(2), hw.bits(index, 0, 1)
                )
            line = hw.multiply_add(b.alu_with(alu.UDIV, quad, size[0] // 2), b.u32(2), hw.bits(index, 1, 1))
            return b.alu_with(alu.UMOD if axis == 1 else alu.UDIV, line, size[1])
        if self.chip.exports_rows:
            return hw.bits(hw.vector("local_id_packed"), 10 * axis, 10)
        before = [1, size[0], size[0] * size[1]][axis]
        index = b.alu_with(alu.UDIV, index, before)
        return index if before * size[axis] == self.invocations else b.alu_with(alu.UMOD, index, size[axis])

    def _workgroup_id(self) -> list[Instr]:
        """RDNA 2 gives only the flat number, and only to the first thread."""
        hw, b = self.hw, self.hw.b
        if self.chip.exports_rows:
            both = hw.scalar("workgroup_xy")
            return [
                hw.bits(both, 0, 16),
                hw.bits(both, 16, 16),
                hw.bits(hw.scalar("attribute_offset"), 16, 16),
            ]
        flat = hw.vector("vertex_id")
        if self.own_waves > 1:
            place = self._lds_words(1)
            self._from_first_thread([flat], place)
            self._barrier(SPACE_SHARED)
            flat = hw.load_shared(1, b.u32(0), place)
        ids = [b.variable(32) for _ in range(3)]
        for variable, value in zip(ids, [_first(b, flat), b.u32(0), b.u32(0)], strict=True):
            b.write(variable, value)
        grid = [b.emit(stage.NUM_WORKGROUPS, 32, 1, [], axis) for axis in range(3)]
        b.begin_if(b.alu_with(alu.INE, b.alu(alu.IOR, grid[1], grid[2]), 1), NEVER)  # dividing is dear
        for axis in range(2):
            whole = b.read(ids[axis])
            b.write(ids[axis + 1], b.alu(alu.UDIV, whole, grid[axis]))
            b.write(ids[axis], b.alu(alu.ISUB, whole, b.alu(alu.IMUL, b.read(ids[axis + 1]), grid[axis])))
        b.end_if()
        return [b.read(variable) for variable in ids]

    # The workgroup

    def _lds_words(self, count: int) -> int:
        start = self.lds_end + -self.lds_end % 8
        self.lds_end = start + 4 * count
        return start

    def _from_first_thread(self, values: list[Instr], place: int) -> None:
        hw, b = self.hw, self.hw.b
        if place >= 0:
            hw.begin_lanes(b.alu_with(alu.IEQ, self._thread(), 0))
            hw.store_shared(values, b.u32(0), place, 3)
            b.end_if()

    def _barrier(self, spaces: int) -> None:
        """The group's own, which `_visit` tells from the shader's by their scope of execution."""
        scope = memory.SCOPE_DEVICE if spaces & SPACE_SSBO else memory.SCOPE_WORKGROUP
        fields = memory.MEMORY_SCOPE.of(scope) | memory.SPACES.of(spaces)
        self.hw.b.emit(memory.SYNC, 0, 0, [], fields | memory.EXECUTION_SCOPE.of(memory.SCOPE_DEVICE))

    def _run_invocations(self) -> None:
        hw, b = self.hw, self.hw.b
        tests: list[Instr] = []
        if self.own_waves < self.waves:
            tests.append(b.alu_with(alu.ULT, self._wave(), self.own_waves))
        if self.invocations % self.chip.wave:
            tests.append(b.alu_with(alu.ULT, self._thread(), self.invocations))
        for test in tests:
            hw.begin_lanes(test)
        hw.run_shader()
        for _ in tests:
            b.end_if()

    def _meet(self, last_barrier: int) -> tuple[Instr, Instr]:
        """Waits until the outputs are complete. Gives the counts of vertices and of primitives."""
        hw, b = self.hw, self.hw.b
        given = [instr for instr in self.instrs if instr.op is meshes.SET_MESH_OUTPUTS]
        fixed = not given or (given[-1].block.parent is None and all([a.is_const() for a in given[-1].args]))
        if fixed:
            counts = [b.u32(given[-1].args[at].imm if given else 0) for at in range(2)]
        else:
            counts = [hw.read(register) for register in self.counts]
        known = self.own_waves == self.waves and all([_is_same_for_all(instr) for instr in given])
        place = -1 if fixed or known or self.waves == 1 else self._lds_words(2)
        self._from_first_thread(counts, place)
        spaces = SPACE_SHARED if place >= 0 or self.outputs.uses_lds or last_barrier >= 0 else 0
        spaces |= SPACE_SSBO if self._must_await_stores() else 0
        if last_barrier >= 0:
            self._meet_idle_waves(last_barrier, spaces)
        elif spaces:
            self._barrier(spaces)
        if place >= 0:
            counts = b.components(hw.load_shared(2, b.u32(0), place, 3))
        vertices, count = _first(b, counts[0]), _first(b, counts[1])
        is_empty = b.alu_with(alu.IEQ, b.alu(alu.UMIN, vertices, count), 0)  # the hardware needs both 0
        return b.alu(alu.BCSEL, is_empty, b.u32(0), vertices), b.alu(alu.BCSEL, is_empty, b.u32(0), count)

    def _must_await_stores(self) -> bool:
        """Pixels may be shaded once the positions are out, unless the hardware still waits for parameters."""
        if self.hw.launch.params:
            return self.chip.needs_ngg and not self.chip.awaits_attribute_stores
        return any([instr.has(WRITES_MEMORY) and instr.op.space & _BUFFERS != 0 for instr in self.instrs])

    def _meet_idle_waves(self, place: int, spaces: int) -> None:
        """The first thread says which barrier is the last, just before it. Idle waves look after each."""
        hw, b = self.hw, self.hw.b
        b.begin_if(b.alu_with(alu.ULT, self._wave(), self.own_waves), NEVER)
        self._from_first_thread([hw.read(self.barriers)], place)
        self._barrier(spaces)
        b.begin_else()
        met = b.variable(32)
        b.write(met, b.u32(0))
        b.begin_loop(NEVER)
        self._barrier(SPACE_SHARED)
        b.write(met, b.alu_with(alu.IADD, b.read(met), 1))
        b.break_if(b.alu(alu.IEQ, _first(b, hw.load_shared(1, b.u32(0), place)), b.read(met)))
        b.end_loop()
        b.end_if()

    def _visit(self, b: Builder, instr: Instr) -> Instr | None:
        hw, op = self.hw, instr.op
        if op is memory.LOAD_SHARED:
            return in_ring(b, instr, self.payload | memory.READONLY.of(1))
        if op is memory.SYNC:
            return self._shaders_barrier(b, instr)
        if op is primitives.STORE_PER_VERTEX_OUTPUT:
            self.outputs.store(b, instr)
        elif op is meshes.SET_MESH_OUTPUTS:
            hw.write(self.counts[0], instr.args[0])
            hw.write(self.counts[1], instr.args[1])
        elif op is stage.WORKGROUP_ID:
            return self.workgroup[instr.imm].resolved()
        else:
            return self._local_id(instr.imm) if op is stage.LOCAL_ID else self._wave()
        return instr.args[0]

    def _shaders_barrier(self, b: Builder, instr: Instr) -> Instr | None:
        if not _waits_for_all(instr):
            return None
        if self.barriers >= 0:
            self.hw.write(self.barriers, b.alu_with(alu.IADD, self.hw.read(self.barriers), 1))
        if self.own_waves > 1:
            return None
        fields = memory.EXECUTION_SCOPE.replace(instr.imm, memory.SCOPE_SUBGROUP)
        if instr.get(memory.MEMORY_SCOPE) == memory.SCOPE_WORKGROUP:
            fields = memory.MEMORY_SCOPE.replace(fields, memory.SCOPE_SUBGROUP)
        return b.emit(instr.op, 0, 1, [], fields)

    # Exports

    def _export_each(self, count: Instr, most: int, vertices: Instr | None) -> None:
        """Of the vertices, or, given how many of those there are, of the primitives."""
        hw, b = self.hw, self.hw.b
        if (count.imm if count.is_const() else most) <= self.threads:
            is_all = count.is_const() and count.imm == self.threads
            hw.begin_lanes(b.boolean(True) if is_all else b.alu(alu.ULT, self._thread(), count))
            self._export(self._thread(), self._wave(), vertices)
            b.end_if()
            return
        element, row = b.variable(32), b.variable(32)
        b.write(element, self._thread())
        b.write(row, self._wave())
        b.begin_loop(NEVER)
        b.break_if(b.alu(alu.UGE, b.read(element), count))
        self._export(b.read(element), b.read(row), vertices)
        b.write(element, b.alu_with(alu.IADD, b.read(element), self.threads))
        b.write(row, b.alu_with(alu.IADD, b.read(row), self.waves))
        b.end_loop()

    def _export(self, element: Instr, row: Instr, vertices: Instr | None) -> None:
        b = self.hw.b
        locations = self.outputs.exported_parameters(vertices is not None)
        parameters = [word for at in locations for word in self.outputs.load(at, element)]
        if vertices is None:
            b.emit(ops.EXPORT_ROW, 0, 0, [row, *self._positions(element)], f.EXP_POS0)
        else:
            b.emit(ops.EXPORT_ROW, 0, 0, [row, *self._primitive(element, vertices)], f.EXP_PRIM)
        if locations:
            first = f.EXP_PARAM0 + self.hw.launch.params.index(locations[0])
            b.emit(ops.EXPORT_ROW, 0, 0, [row, *parameters], first)

    def _positions(self, vertex: Instr) -> list[Instr]:
        """As `abi.Launch` describes them."""
        b, launch, outputs = self.hw.b, self.hw.launch, self.outputs
        words = _defined(b, outputs.load(io.POSITION, vertex))
        launch.exports_misc = outputs.has(io.POINT_SIZE)
        words += outputs.load(io.POINT_SIZE, vertex) if launch.exports_misc else []
        launch.clip_distances = self.interface.distances(io.CLIP_DISTANCE)
        launch.cull_distances = self.interface.distances(io.CULL_DISTANCE)
        for first, count in (
            (io.CLIP_DISTANCE, launch.clip_distances),
            (io.CULL_DISTANCE, launch.cull_distances),
        ):
            words += _defined(b, (outputs.load(first, vertex) + outputs.load(first + 1, vertex))[:count])
        return words

    def _primitive(self, primitive: Instr, vertices: Instr) -> list[Instr]:
        """An index past the vertices could hang the GPU, so it is clamped."""
        hw, b, outputs = self.hw, self.hw.b, self.outputs
        indices = _defined(b, outputs.load(io.PRIMITIVE_INDICES, primitive))
        last, corners = b.alu_with(alu.IADD, vertices, -1), io.MESH_CORNERS[self.interface.output_primitive]
        word = hw.primitive_word([b.alu(alu.UMIN, index, last) for index in indices[:corners]])
        if outputs.has(io.CULL_PRIMITIVE):
            word = b.alu(
                alu.IOR, b.alu_with(alu.ISHL, outputs.load(io.CULL_PRIMITIVE, primitive)[0], 31), word
            )
        second: Instr | None = None
        shifts = [MESH_LAYER_AT[self.chip.gen], MESH_VIEWPORT_AT, MESH_RATE_AT]
        for location, shift in zip([io.LAYER, io.VIEWPORT_INDEX, io.SHADING_RATE], shifts, strict=True):
            if outputs.has(location):
                value = outputs.load(location, primitive)[0]
                if location == io.SHADING_RATE:
                    value = b.emit(ops.RATE_TO_EXPORT, 32, 1, [value], 0)
                value = b.alu_with(alu.ISHL, value, shift)
                second = value if second is None else b.alu(alu.IOR, value, second)
        return [word] if second is None else [word, second]


def _waits_for_all(instr: Instr) -> bool:
    return instr.op is memory.SYNC and instr.get(memory.EXECUTION_SCOPE) == memory.SCOPE_WORKGROUP


def _first(b: Builder, value: Instr) -> Instr:
    return value if value.is_const() else b.emit(subgroup.READ_FIRST, 32, 1, [value], 0)


def _defined(b: Builder, words: list[Instr]) -> list[Instr]:
    return [b.u32(0) if word.op is core.UNDEF else word for word in words]
