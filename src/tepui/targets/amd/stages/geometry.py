"""Geometry shaders. Their inputs are in LDS, and there are two ways out.

With NGG, each invocation writes its vertices to LDS. After a barrier each thread of the group exports one
of them, with the primitive that ends at it. Without NGG the vertices go to a ring, messages tell the
hardware of each one and of each cut, and a *copy shader* later exports them.
"""

from __future__ import annotations

from typing import Final, final

from tepui.backend.code.statistics import round_up
from tepui.errors import UnsupportedError
from tepui.ir import interface as io
from tepui.ir.builder import Builder
from tepui.ir.nodes import If, Instr, Shader
from tepui.ir.ops import alu, core, memory, stage
from tepui.ir.ops import primitives as ops
from tepui.ir.ops.op import SPACE_SSBO, Op
from tepui.targets.amd import patches, rings
from tepui.targets.amd.abi import VERTEX_INDEX_BITS, Launch
from tepui.targets.amd.isa import fields as f
from tepui.targets.amd.stages.halves import await_inputs, instrs_of, load_input, second_half
from tepui.targets.amd.stages.hardware import NULL_PRIMITIVE, Hardware
from tepui.targets.base import Binary

_REPLACED: Final[list[Op]] = [
    ops.LOAD_PER_VERTEX_INPUT, ops.PRIMITIVE_ID, ops.INVOCATION_ID, stage.STORE_OUTPUT, ops.EMIT_VERTEX,
    ops.END_PRIMITIVE,
]  # fmt: skip
_RING_LANES: Final = 16  # the ring keeps a word of this many invocations side by side


def _first_word(store: Instr) -> int:
    return 4 * store.get(stage.LOCATION) + store.get(core.COMPONENT)


@final
class _Vertex:
    """The words of an emitted vertex, each as 4 x location + component. A constant one need not travel."""

    def __init__(self, shader: Shader) -> None:
        values: dict[int, set[int]] = {}  # -1 stands for any that is not a constant
        for store in instrs_of(shader, [stage.STORE_OUTPUT]):
            for word, value in enumerate(store.args, _first_word(store)):
                if value.op is not core.UNDEF:
                    values.setdefault(word, set()).add(value.imm if value.is_const() else -1)
        self.constants = {
            word: min(seen) for word, seen in values.items() if len(seen) == 1 and -1 not in seen
        }
        self.words = sorted([word for word in values if word not in self.constants])

    def export(self, hw: Hardware, values: list[Instr]) -> None:
        for word, value in zip(self.words, values, strict=True):
            hw.store_output(word, value)
        for word, number in self.constants.items():
            hw.store_output(word, hw.b.u32(number))
        hw.export_vertex()


@final
class _Geometry:
    def __init__(self, shader: Shader, launch: Launch) -> None:
        self.shader = shader
        self.hw = hw = second_half(shader, launch)
        self.ngg = launch.ngg
        self.max_vertices = shader.interface.output_vertices
        self.vertex = _Vertex(shader)
        self.stored: dict[int, Instr] = {}  # since the last emit
        self.added: set[int] = set()  # the ids of the stores that export, which are not the shader's own
        self.emitted = hw.register(hw.b.u32(0))
        self.in_strip = hw.register(hw.b.u32(0))
        # With NGG a vertex's last word says how long its strip is by then. An odd size suits LDS's banks.
        self.length_at = 4 * len(self.vertex.words)
        self.vertex_bytes = self.length_at + 4 | 4 if self.ngg else self.length_at
        launch.emitted_bytes = self.vertex_bytes
        self.ring = 0 if self.ngg else hw.ring(rings.geometry_ring(self.max_vertices * self.vertex_bytes))
        self.inputs = [
            self._input_start(n) for n in range(io.INPUT_VERTICES[shader.interface.input_primitive])
        ]
        self.outputs = self._in_lds(self.max_vertices * self.vertex_bytes) if self.ngg else hw.b.u32(0)

    def _input_start(self, corner: int) -> Instr:
        hw, gen = self.hw, self.hw.chip.gen
        number, place = divmod(corner, patches.CORNERS_PER_VGPR[gen])
        bits = patches.CORNER_BITS[gen]
        index = hw.bits(hw.vector(f"corners.{number}"), place * bits, bits & ~1)
        return hw.b.alu(alu.UMUL24, index, hw.b.alu_with(alu.IMUL, hw.scalar("vertex_words"), 4))

    def _in_lds(self, bytes_a_thread: int) -> Instr:
        hw = self.hw
        return hw.multiply_add(
            hw.thread_index(), hw.b.u32(bytes_a_thread), hw.bits(hw.scalar("output_base"), 0, 16)
        )

    def lower(self) -> Shader:
        if self.ngg:
            self._around_ngg()
        else:
            self._around_ring()
        return self.hw.finish(self._visit, _REPLACED)

    def _around_ring(self) -> None:
        hw = self.hw
        await_inputs(hw, self.shader)
        hw.begin_lanes(hw.in_second_half())
        hw.run_shader()
        hw.b.emit(
            memory.SYNC, 0, 0, [], memory.MEMORY_SCOPE.of(memory.SCOPE_DEVICE) | memory.SPACES.of(SPACE_SSBO)
        )
        self._send(f.MSG_GS_DONE)
        hw.b.end_if()

    def _send(self, message: int) -> None:
        self.hw.send(message, self.hw.bits(self.hw.scalar("merged_wave_info"), 16, 8))

    def _around_ngg(self) -> None:
        """Room is asked for every vertex that could be emitted. No primitive names one that was not."""
        hw, b = self.hw, self.hw.b
        count = hw.bits(hw.scalar("gs_tg_info"), 12, 9)
        exports, own = b.alu(alu.ULT, hw.thread_index(), count), self._in_lds(self.vertex_bytes)
        certain = [emit for emit in instrs_of(self.shader, [ops.EMIT_VERTEX]) if emit.block.parent is None]
        if len(certain) < self.max_vertices:  # a vertex that is not emitted must read as ending no strip
            hw.begin_lanes(exports)
            hw.store_shared([b.u32(0)], own, self.length_at)
            b.end_if()
            hw.barrier()
        else:
            await_inputs(hw, self.shader)
        hw.begin_lanes(hw.in_second_half())
        hw.run_shader()
        b.end_if()
        hw.barrier()
        hw.allocate(hw.wave_index(), count, count)
        hw.begin_lanes(exports)
        values = [hw.load_shared(1, own, 4 * n) for n in range(len(self.vertex.words) + 1)]
        hw.export_primitive([self._primitive(values.pop())])
        self.vertex.export(hw, values)
        self.added = {instr.id for instr in b.block.instrs}
        b.end_if()

    def _primitive(self, length: Instr) -> Instr:
        """The one that ends at this thread's vertex. Every other triangle of a strip swaps its last two."""
        hw, b = self.hw, self.hw.b
        corners = io.OUTPUT_CORNERS[self.shader.interface.output_primitive]
        places = [1 << VERTEX_INDEX_BITS[hw.chip.gen] * n for n in range(corners)]
        behind = sum([place * (corners - 1 - n) for n, place in enumerate(places)])
        word = b.alu(alu.UMUL24, hw.thread_index(), b.u32(sum(places)))
        if corners == 3:
            swap = places[2] - places[1]
            word = hw.multiply_add(b.alu_with(alu.IAND, length, 1), b.u32(swap), word)
            behind += swap
        word = b.alu_with(alu.IADD, word, -behind)
        return b.alu(alu.BCSEL, b.alu_with(alu.ULT, length, corners), b.u32(NULL_PRIMITIVE), word)

    def _visit(self, b: Builder, instr: Instr) -> Instr | None:
        hw, op = self.hw, instr.op
        if op is ops.PRIMITIVE_ID:
            return hw.vector("primitive_id")
        if op is ops.INVOCATION_ID:
            if "invocation_id" in hw.launch.vgprs:
                return hw.bits(hw.vector("invocation_id"), 0, 5)
            return b.alu_with(alu.USHR, hw.vector("corners.0"), 27)  # RDNA 4 packs it above three corners
        if op is ops.LOAD_PER_VERTEX_INPUT:
            start = self.inputs[0]
            for corner in range(1, len(self.inputs)):
                start = b.alu(
                    alu.BCSEL, b.alu_with(alu.IEQ, instr.args[0], corner), self.inputs[corner], start
                )
            return load_input(hw, instr, start, 0)
        if instr.id in self.added:
            return None
        if op is stage.STORE_OUTPUT:
            for word, value in enumerate(instr.args, _first_word(instr)):
                self.stored[word] = value
        elif op is ops.EMIT_VERTEX:
            self._emit()
        elif self.ngg:  # from here on it is END_PRIMITIVE
            hw.write(self.in_strip, b.u32(0))
        elif self.shader.interface.output_primitive != "points":
            self._send(f.MSG_GS_CUT)
        return b.u32(0)

    def _emit(self) -> None:
        """A vertex past the stated number is dropped, or it would overwrite another invocation's."""
        hw, b = self.hw, self.hw.b
        number = hw.read(self.emitted)
        hw.begin_lanes(b.alu_with(alu.ULT, number, self.max_vertices))
        start = hw.multiply_add(number, b.u32(self.vertex_bytes if self.ngg else 4), self.outputs)
        for position, word in enumerate(self.vertex.words):
            value = self.stored.get(word)
            if value is None or value.op is core.UNDEF:
                continue
            if self.ngg:
                hw.store_shared([value], start, 4 * position)
            else:
                hw.store_ring(self.ring, [value], start, 4 * position * self.max_vertices)
        if self.ngg:
            length = b.alu_with(alu.IADD, hw.read(self.in_strip), 1)
            hw.write(self.in_strip, length)
            hw.store_shared([length], start, self.length_at)
        else:
            self._send(f.MSG_GS_EMIT)
        hw.write(self.emitted, b.alu_with(alu.IADD, number, 1))
        b.end_if()
        self.stored = {}


def lower_geometry(shader: Shader, launch: Launch) -> Shader:
    interface = shader.interface
    words = interface.output_vertices * len(_Vertex(shader).words)
    for count, most, what in (
        (interface.output_vertices, patches.GROUP_THREADS, "output vertices"),
        (interface.instances, patches.MOST_INSTANCES, "invocations"),
        (words, patches.MOST_EMITTED_WORDS, "output components in all"),
    ):
        if count > most:
            raise UnsupportedError(
                f"a geometry shader may have {most:,} {what} on {launch.chip.name}, not {count:,}"
            )
    return _Geometry(shader, launch).lower()


def copy_shader(shader: Shader, launch: Launch) -> Shader:
    """For a geometry shader without NGG. `vertex_id` is where in the ring a vertex starts, in words."""
    launch.sgprs, launch.vgprs = ["ring_offsets.0", "ring_offsets.1", "scratch_offset"], ["vertex_id"]
    launch.fixed_arguments = True
    hw, vertex = Hardware(Shader(shader.interface), launch), _Vertex(shader)
    ring, start = hw.ring(rings.copied_ring()), hw.b.alu_with(alu.IMUL, hw.vector("vertex_id"), 4)
    step = 4 * _RING_LANES * shader.interface.output_vertices
    vertex.export(hw, [hw.load_ring(ring, 1, start, step * n) for n in range(len(vertex.words))])
    return hw.b.finish()


def count_lanes(binary: Binary, launch: Launch) -> None:
    """For the cost of an invocation: each vertex that it may emit takes a lane to export.

    With NGG that also leaves a group room for few invocations, so the waves that run them may be part idle.
    """
    origin, most, wave = binary.origins[-1], max(binary.interface.output_vertices, 1), launch.chip.wave
    blocks = origin.shader.layout()
    if not launch.ngg:
        origin.lanes = [float(most)] * len(blocks)
        return
    instances = binary.interface.instances
    invocations = max(patches.GROUP_THREADS // most // instances * instances, 1)
    origin.lanes = [round_up(invocations * most, wave) / invocations] * len(blocks)
    for block in blocks:
        branch = block.construct
        if block.parent is None and isinstance(branch, If) and branch.condition.args[0].op is stage.LANE_ID:
            for index in range(block.index + 1, branch.after.index):
                origin.lanes[index] = round_up(invocations, wave) / invocations
