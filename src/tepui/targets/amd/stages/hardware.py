"""Builds, in IR, the program that the hardware runs around a shader.

The shader is copied first, so the one that was optimised keeps its meaning for the interpreter. In the
copy, a stage's inputs and outputs become plain accesses to LDS and to rings, which the optimiser merges as
it does any others.
"""

from __future__ import annotations

from typing import Final, final

from tepui.ir import interface as io
from tepui.ir.builder import Builder
from tepui.ir.clone import clone
from tepui.ir.nodes import ENTERED, Instr, Loop, Shader
from tepui.ir.ops import alu, core, memory, stage
from tepui.ir.ops.op import SPACE_SHARED, Op
from tepui.ir.rewrite import Visit, rewrite_only
from tepui.targets.amd import ops
from tepui.targets.amd.abi import VERTEX_INDEX_BITS, Launch
from tepui.targets.amd.isa import fields as f
from tepui.targets.amd.rings import Ring

NULL_PRIMITIVE: Final = 1 << 31  # in a primitive's export: the rasteriser skips it


def _working_interface(original: io.Interface, threads: int) -> io.Interface:
    """What the passes and selection ask of an interface, in a form that rings can be added to."""
    interface = io.Interface(original.stage, original.entry)
    interface.bindings, interface.outputs = list(original.bindings), original.outputs
    interface.push_bytes, interface.shared_bytes = original.push_bytes, original.shared_bytes
    interface.workgroup_size = [threads, 1, 1] if threads else original.workgroup_size
    interface.derivative_group = original.derivative_group
    interface.denormals_kept, interface.denormals_flushed = (
        original.denormals_kept,
        original.denormals_flushed,
    )
    return interface


@final
class Hardware:
    """Build what comes before the shader with `b`, then `run_shader`, then what follows, then `finish`.

    `threads` is the most that a group has, or 0 if that is the shader's own workgroup.
    """

    def __init__(self, shader: Shader, launch: Launch, threads: int = 0) -> None:
        self.launch = launch
        self.chip = launch.chip
        self.shader = clone(shader)
        self.shader.interface = _working_interface(shader.interface, threads)
        self._body = self.shader.entry
        self.shader.restart()
        self.b = Builder(self.shader)

    # Structure

    def run_shader(self) -> None:
        """Place the shader's own code here."""
        b, body = self.b, self._body
        here, construct = b.block, body.construct
        for instr in body.instrs:
            instr.block = here
        here.instrs.extend(body.instrs)
        if construct is None:
            return
        here.construct, construct.before = construct, here
        if isinstance(construct, Loop):
            here.succ, here.edge, construct.header.preds[0] = construct.header, 0, here
        last = here.last_in_region()
        b.enter(last)
        b.reachable = bool(last.preds)

    def begin_lanes(self, condition: Instr) -> None:
        """An `if` that only leaves out the lanes with no work. End it with `b.end_if`."""
        self.b.begin_if(condition, ENTERED)

    def finish(self, visit: Visit, replaced: list[Op]) -> Shader:
        """`visit` replaces the stage's own ops, as in `rewrite`. It may use this object to build."""
        self.b.finish()
        self.b = Builder(self.shader)
        rewrite_only(self.b, self.shader.layout(), visit, replaced)
        return self.b.finish()

    def register(self, value: Instr | None = None) -> int:
        """A 32-bit variable that lasts from the code around the shader into what `visit` builds."""
        self.shader.registers.append(32)
        if value is not None:
            self.write(len(self.shader.registers) - 1, value)
        return len(self.shader.registers) - 1

    def read(self, register: int) -> Instr:
        return self.b.emit(core.LOAD_REGISTER, 32, 1, [], register)

    def write(self, register: int, value: Instr) -> None:
        self.b.emit(core.STORE_REGISTER, 0, 0, [value], register)

    # Arguments

    def _argument(self, op: Op, name: str) -> Instr:
        names = self.launch.named_arguments
        if name not in names:
            names.append(name)
        return self.b.emit(op, 32, 1, [], names.index(name))

    def scalar(self, name: str) -> Instr:
        return self._argument(ops.SCALAR_ARGUMENT, name)

    def vector(self, name: str) -> Instr:
        return self._argument(ops.VECTOR_ARGUMENT, name)

    def bits(self, value: Instr, first: int, count: int) -> Instr:
        b = self.b
        return b.alu_with(alu.IAND, b.alu_with(alu.USHR, value, first) if first else value, (1 << count) - 1)

    def multiply_add(self, a: Instr, factor: Instr, addend: Instr) -> Instr:
        """For a lane's own address, whose factors are below 2 ** 24."""
        if a.is_floating() and not factor.is_floating():
            a, factor = factor, a
        is_simple = factor.is_floating() and factor.imm < 2  # no rule folds a `umul24`
        return self.b.alu(alu.IADD, self.b.alu(alu.IMUL if is_simple else alu.UMUL24, a, factor), addend)

    def lane(self) -> Instr:
        return self.b.emit(stage.LANE_ID, 32, 1, [], 0)

    def wave_index(self) -> Instr:
        """In a group of NGG or of geometry shaders."""
        return self.bits(self.scalar("merged_wave_info"), 24, 4)

    def thread_index(self) -> Instr:
        b = self.b
        return b.alu(alu.IADD, b.alu_with(alu.IMUL, self.wave_index(), self.chip.wave), self.lane())

    def in_second_half(self) -> Instr:
        """Whether this lane runs the second of two merged stages."""
        return self.b.alu(alu.ULT, self.lane(), self.bits(self.scalar("merged_wave_info"), 8, 8))

    # Memory. An access is to dwords, from `offset + base` on, which is a multiple of 2 ** `align`.

    def load_shared(self, count: int, offset: Instr, base: int, align: int = 2) -> Instr:
        return self.b.emit(memory.LOAD_SHARED, 32, count, [offset], _place(base, align))

    def store_shared(self, values: list[Instr], offset: Instr, base: int, align: int = 2) -> None:
        self.b.emit(memory.STORE_SHARED, 0, 0, [offset, *values], _place(base, align))

    def ring(self, ring: Ring) -> int:
        """The fields of a buffer access to it. Another compute unit has the other end, so it is coherent."""
        bindings = self.shader.interface.bindings
        self.launch.rings[len(bindings)] = ring
        bindings.append(io.Binding(-1, ring.slot, io.STORAGE_BUFFER, 1, ring.name))
        bindings[-1].restrict = True
        return memory.BINDING.of(len(bindings) - 1) | memory.COHERENT.of(1)

    def load_ring(self, ring: int, count: int, offset: Instr, base: int) -> Instr:
        fields = ring | memory.READONLY.of(1) | _place(base, 2)
        return self.b.emit(memory.LOAD_SSBO, 32, count, [self.b.u32(0), offset], fields)

    def store_ring(self, ring: int, values: list[Instr], offset: Instr, base: int) -> None:
        self.b.emit(memory.STORE_SSBO, 0, 0, [self.b.u32(0), offset, *values], ring | _place(base, 2))

    def barrier(self, spaces: int = SPACE_SHARED, scope: int = memory.SCOPE_WORKGROUP) -> None:
        group = memory.SCOPE_WORKGROUP
        fields = memory.EXECUTION_SCOPE.of(group) | memory.MEMORY_SCOPE.of(scope) | memory.SPACES.of(spaces)
        self.b.emit(memory.SYNC, 0, 0, [], fields)

    # Messages and exports

    def send(self, message: int, payload: Instr) -> None:
        self.b.emit(ops.SEND_MESSAGE, 0, 0, [payload], message)

    def allocate(self, wave: Instr, vertices: Instr, primitives: Instr) -> None:
        """The group's first wave asks for room, which NGG needs before any export. Threads 0 to
        `vertices` - 1 must then each export a vertex, and likewise for primitives.
        """
        b = self.b
        b.begin_if(b.alu_with(alu.IEQ, wave, 0))
        self.send(f.MSG_GS_ALLOC_REQ, b.alu(alu.IOR, b.alu_with(alu.ISHL, primitives, 12), vertices))
        b.end_if()

    def primitive_word(self, corners: list[Instr]) -> Instr:
        """Each corner is the thread that exports that vertex."""
        b, word = self.b, corners[0]
        for position in range(1, len(corners)):
            shift = position * VERTEX_INDEX_BITS[self.chip.gen]
            word = b.alu(alu.IOR, b.alu_with(alu.ISHL, corners[position], shift), word)
        return word

    def export_primitive(self, words: list[Instr]) -> None:
        self.b.emit(ops.EXPORT_PRIMITIVE, 0, 0, words, 0)

    def store_output(self, slot: int, value: Instr) -> None:
        """A slot is 4 x location + component."""
        fields = stage.LOCATION.of(slot >> 2) | core.COMPONENT.of(slot & 3)
        self.b.emit(stage.STORE_OUTPUT, 0, 1, [value], fields)

    def export_vertex(self) -> None:
        """Of what `store_output` has been given in this block."""
        self.b.emit(ops.EXPORT_VERTEX, 0, 0, [], 0)


def _place(base: int, align: int) -> int:
    return memory.BASE.of(base) | memory.ALIGN.of(align)
