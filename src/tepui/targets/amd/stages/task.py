"""A task shader is a compute shader that fills an entry in each of two rings: the payload, and a draw.

The command processor launches the mesh workgroups once the draw's last byte says that it is ready. That byte
flips on each pass through the ring. The rings have as many entries each, a power of two.
"""

from __future__ import annotations

from typing import Final, final

from tepui.ir.builder import Builder
from tepui.ir.nodes import Instr, Shader
from tepui.ir.ops import alu, memory, meshes, stage
from tepui.ir.ops.op import SPACE_SHARED, SPACE_SSBO, Op
from tepui.targets.amd import ops, rings
from tepui.targets.amd.abi import Launch
from tepui.targets.amd.stages.hardware import Hardware

SHARED_ACCESSES: Final[list[Op]] = [memory.LOAD_SHARED, memory.STORE_SHARED, memory.ATOMIC_SHARED]
_IN_BUFFER: Final[list[Op]] = [memory.LOAD_SSBO, memory.STORE_SSBO, memory.ATOMIC_SSBO]
_READY_AT: Final = 12


def lower_task(shader: Shader, launch: Launch) -> Shader:
    return _Task(shader, launch).run()


def uses_payload(shader: Shader) -> bool:
    for block in shader.layout() if shader.interface.payload_bytes else []:
        for instr in block.instrs:
            if instr.op.space == SPACE_SHARED and instr.get(memory.PAYLOAD):
                return True
    return False


def ring_entries(b: Builder) -> Instr:
    return b.alu_with(alu.UDIV, b.emit(ops.RING_SIZE, 32, 1, [], rings.DRAW_SLOT), rings.DRAW_BYTES)


def open_payload(hw: Hardware, turn: Instr) -> int:
    """The fields of an access to the payload of the entry that `turn` counts to."""
    b, fields = hw.b, hw.ring(rings.payload_ring())
    entries = ring_entries(b)
    stride = b.alu(
        alu.USHR, b.emit(ops.RING_SIZE, 32, 1, [], rings.PAYLOAD_SLOT), b.alu(alu.FIND_LSB, entries)
    )
    entry = b.alu(alu.IAND, turn, b.alu_with(alu.IADD, entries, -1))
    b.emit(ops.OPEN_RING, 0, 0, [b.alu(alu.IMUL, entry, stride)], memory.BINDING.get(fields))
    return fields


def in_ring(b: Builder, access: Instr, ring: int) -> Instr | None:
    """An access to the payload as one to its ring. Any other stays."""
    if not access.get(memory.PAYLOAD):
        return None
    op, fields = _IN_BUFFER[SHARED_ACCESSES.index(access.op)], memory.PAYLOAD.replace(access.imm, 0) | ring
    return b.emit(op, access.bits, access.comps, [b.u32(0), *access.args], fields)


@final
class _Task:
    def __init__(self, shader: Shader, launch: Launch) -> None:
        self.size = shader.interface.workgroup_size
        self.has_payload = uses_payload(shader)
        self.hw = Hardware(shader, launch)
        self.payload = 0

    def run(self) -> Shader:
        hw = self.hw
        if self.has_payload:
            self.payload = open_payload(hw, self._turn())
        hw.run_shader()
        return hw.finish(self._visit, [*SHARED_ACCESSES, memory.SYNC, meshes.LAUNCH_MESHES])

    def _turn(self) -> Instr:
        """The entry's number, before it wraps round the ring."""
        b = self.hw.b
        flat = b.emit(stage.WORKGROUP_ID, 32, 1, [], 2)
        for axis in (1, 0):
            flat = b.alu(alu.IMUL, flat, b.emit(stage.NUM_WORKGROUPS, 32, 1, [], axis))
            flat = b.alu(alu.IADD, flat, b.emit(stage.WORKGROUP_ID, 32, 1, [], axis))
        return b.alu(alu.IADD, self.hw.scalar("task_ring_entry"), flat)

    def _visit(self, b: Builder, instr: Instr) -> Instr | None:
        if instr.op is meshes.LAUNCH_MESHES:
            self._launch(b, instr.args)
            return instr.args[0]
        if instr.op is not memory.SYNC:
            return in_ring(b, instr, self.payload)
        if not self.has_payload or not instr.get(memory.SPACES) & SPACE_SHARED:
            return None
        return b.emit(instr.op, 0, 1, [], instr.imm | memory.SPACES.of(SPACE_SSBO))

    def _launch(self, b: Builder, grid: list[Instr]) -> None:
        """The mesh shaders may start at once, so every wave's stores must first have landed."""
        hw = self.hw
        hw.barrier(SPACE_SSBO, memory.SCOPE_DEVICE)
        ids = b.u32(0)
        for axis in range(3):
            if self.size[axis] > 1:
                ids = b.alu(alu.IOR, ids, b.emit(stage.LOCAL_ID, 32, 1, [], axis))
        hw.begin_lanes(b.alu_with(alu.IEQ, ids, 0))
        entries, turn = ring_entries(b), self._turn()
        offset = b.alu_with(
            alu.IMUL, b.alu(alu.IAND, turn, b.alu_with(alu.IADD, entries, -1)), rings.DRAW_BYTES
        )
        draws = hw.ring(rings.draw_ring()) | memory.VOLATILE.of(1)  # which keeps the two stores apart
        b.emit(ops.OPEN_RING, 0, 0, [offset], memory.BINDING.get(draws))
        hw.store_ring(draws, grid, b.u32(0), 0)
        is_odd_pass = b.alu_with(alu.INE, b.alu(alu.IAND, turn, entries), 0)
        hw.store_ring(
            draws, [b.convert(alu.U2U, 8, b.convert(alu.B2I, 32, is_odd_pass))], b.u32(0), _READY_AT
        )
        b.end_if()
