"""Control and evaluation shaders, and the off-chip ring between them. `patches.py` has the layouts.

A control shader stores each output straight to the ring, and also to LDS if it reads that output back. Its
levels go out at the end, from each patch's first invocation.
"""

from __future__ import annotations

from typing import Final, final

from tepui.errors import UnsupportedError
from tepui.ir import interface as io
from tepui.ir.builder import Builder
from tepui.ir.nodes import Block, If, Instr, Shader
from tepui.ir.ops import alu, core, memory, stage
from tepui.ir.ops import primitives as ops
from tepui.ir.ops.op import SPACE_SHARED, SPACE_SSBO, Field, Op
from tepui.ir.varyings import data_of, offset_of
from tepui.targets.amd import patches, rings
from tepui.targets.amd.abi import Launch
from tepui.targets.amd.patches import SLOT_BYTES, slot_of
from tepui.targets.amd.stages.halves import (
    await_inputs,
    finish_first_half,
    first_half,
    in_slots,
    instrs_of,
    load_input,
    second_half,
)
from tepui.targets.amd.stages.hardware import Hardware

_LOADS: Final[list[Op]] = [ops.LOAD_PER_VERTEX_OUTPUT, ops.LOAD_PATCH_OUTPUT]
_STORES: Final[list[Op]] = [ops.STORE_PER_VERTEX_OUTPUT, ops.STORE_PATCH_OUTPUT]
_READ_BY_BOTH: Final[list[Op]] = [ops.LOAD_PER_VERTEX_INPUT, ops.PATCH_VERTICES, ops.PRIMITIVE_ID]
_LEVELS: Final[list[int]] = [io.TESS_LEVEL_OUTER, io.TESS_LEVEL_INNER]
_LEVEL_COUNT: Final = 6  # four outer, and then two inner


def _field(hw: Hardware, field: Field) -> Instr:
    return hw.bits(hw.scalar("tess_layout"), field.shift, field.mask.bit_length())


def _input_vertices(hw: Hardware) -> Instr:
    return hw.b.alu_with(alu.IADD, _field(hw, patches.INPUT_VERTICES), 1)


def _is_domain(hw: Hardware, domain: str, known: str) -> Instr:
    if known:
        return hw.b.boolean(domain == known)
    return hw.b.alu_with(alu.IEQ, _field(hw, patches.DOMAIN), patches.DOMAIN.names.index(domain))


@final
class _OffChip:
    """Offsets in the ring, for the patch at this place in its group."""

    def __init__(self, hw: Hardware, patch: Instr, vertices: Instr) -> None:
        b = hw.b
        self.hw = hw
        self.ring = hw.ring(rings.off_chip_ring())
        self._vertices = b.alu(alu.UMUL24, patch, b.alu_with(alu.IMUL, vertices, SLOT_BYTES))
        self._stride = b.alu_with(alu.IMUL, _field(hw, patches.SLOT_STRIDE), patches.RING_UNIT)
        patch_bytes = b.alu_with(alu.IMUL, _field(hw, patches.PATCHES), SLOT_BYTES)
        self._patch_stride = b.alu_with(
            alu.IAND, b.alu_with(alu.IADD, patch_bytes, patches.RING_UNIT - 1), -patches.RING_UNIT
        )
        past_vertices = b.alu(alu.IMUL, _field(hw, patches.OUTPUT_SLOTS), self._stride)
        self._patch = b.alu(alu.IADD, b.alu_with(alu.IMUL, patch, SLOT_BYTES), past_vertices)

    def of_patch(self, slot: Instr) -> Instr:
        return self.hw.multiply_add(self._patch_stride, slot, self._patch)

    def place(self, access: Instr) -> tuple[Instr, int]:
        """Its offset and base."""
        b, location = self.hw.b, access.get(stage.LOCATION)
        slot = b.alu_with(alu.IADD, offset_of(access), slot_of(location))
        base = 4 * access.get(core.COMPONENT)
        if io.is_per_patch(location):
            return self.of_patch(slot), base
        vertex, start = access.args[0], self._vertices
        if vertex.is_floating() and vertex.imm < patches.MOST_PATCH_VERTICES:
            base += vertex.imm * SLOT_BYTES
        else:
            start = b.alu(alu.IADD, b.alu_with(alu.IMUL, vertex, SLOT_BYTES), start)
        return self.hw.multiply_add(self._stride, slot, start), base


def lower_evaluation(shader: Shader, launch: Launch) -> Shader:
    hw = first_half(shader, launch) if launch.next_stage else Hardware(shader, launch)
    off_chip = _OffChip(hw, hw.vector("patch_in_group"), _input_vertices(hw))

    def visit(b: Builder, instr: Instr) -> Instr:
        if instr.op is ops.PATCH_VERTICES:
            return _input_vertices(hw)
        if instr.op is ops.PRIMITIVE_ID:
            return hw.vector("primitive_id")
        if instr.op is ops.TESS_COORD:
            return _coordinate(hw, instr.imm, shader.interface.domain)
        offset, base = off_chip.place(instr)
        return hw.load_ring(off_chip.ring, instr.comps, offset, base)

    replaced = [*_READ_BY_BOTH, ops.LOAD_PATCH_INPUT, ops.TESS_COORD]
    if launch.next_stage:
        return finish_first_half(hw, visit, replaced)
    hw.run_shader()
    return hw.finish(visit, replaced)


def _coordinate(hw: Hardware, axis: int, domain: str) -> Instr:
    if axis < 2:
        return hw.vector(f"tess_coord.{axis}")
    b = hw.b
    both = b.alu(alu.FADD, hw.vector("tess_coord.0"), hw.vector("tess_coord.1"))
    rest = b.alu(alu.FADD, b.alu(alu.FNEG, both), b.real(32, 1.0))
    return b.alu(alu.BCSEL, _is_domain(hw, "triangles", domain), rest, b.u32(0))


def _locations(access: Instr) -> set[int]:
    first = access.get(stage.LOCATION)
    return set(range(first, first + access.get(ops.REACH) + 1))


def _means_first(condition: Instr, truth: bool) -> bool:
    """Whether only invocation 0 can find the condition so."""
    op, args = condition.op, condition.args
    if op is alu.INOT:
        return _means_first(args[0], not truth)
    if op is (alu.IAND if truth else alu.IOR):
        return any([arg.op is not op and _means_first(arg, truth) for arg in args])
    if op is not (alu.IEQ if truth else alu.INE):
        return False
    return args[0].op is ops.INVOCATION_ID and args[1].is_const() and args[1].imm == 0


def _only_first(block: Block) -> bool:
    while block.parent is not None:
        parent = block.parent
        if isinstance(parent, If) and _means_first(parent.condition, block.index < parent.else_block.index):
            return True
        block = parent.before
    return False


def _first_knows_levels(accesses: list[Instr]) -> bool:
    """Whether registers can hold the levels: invocation 0 makes every store, and no other needs its own."""
    stores = [access for access in accesses if access.op in _STORES]
    if all([store.block.parent is None for store in stores]):
        return True
    return all(
        [_only_first(each.block) or (each.block.parent is None and each.op in _STORES) for each in accesses]
    )


def _kept_in_lds(accesses: list[Instr], kept: set[int]) -> list[int]:
    """The locations that are read back, with all of any array that one of them lies in."""
    for access in accesses:
        if access.op in _LOADS:
            kept |= _locations(access)
    arrays = [_locations(access) for access in accesses if access.get(ops.REACH)]
    count = 0
    while count != len(kept):
        count = len(kept)
        for array in arrays:
            if array & kept:
                kept |= array
    return sorted(kept)


def _first_level(access: Instr) -> int:
    return 4 * _LEVELS.index(access.get(stage.LOCATION)) + access.get(core.COMPONENT)


@final
class _Control:
    def __init__(self, shader: Shader, launch: Launch) -> None:
        self.interface = shader.interface
        self.hw = hw = second_half(shader, launch)
        self.vertices = shader.interface.output_vertices
        self.in_one_wave = launch.chip.wave % self.vertices == 0
        accesses = instrs_of(shader, _LOADS + _STORES)
        levels = [access for access in accesses if access.get(stage.LOCATION) in _LEVELS]
        self.levels_in_lds = self.vertices > 1 and not _first_knows_levels(levels)
        self.levels = [hw.register() for _ in range(_LEVEL_COUNT)]
        self.levels_written = {
            _first_level(store) + n
            for store in levels
            if store.op in _STORES
            for n in range(len(data_of(store)))
        }
        others = [access for access in accesses if access.get(stage.LOCATION) not in _LEVELS]
        self.stores_for_patch = any([access.op is ops.STORE_PATCH_OUTPUT for access in others])
        kept = _kept_in_lds(others, set(_LEVELS) if self.levels_in_lds else set())
        self.of_vertex = [location for location in kept if not io.is_per_patch(location)]
        self.of_patch = [location for location in kept if io.is_per_patch(location)]

        b = hw.b
        reads_inputs = await_inputs(hw, shader)
        self.first_barrier = b.block.instrs[-1] if reads_inputs else None  # among all the patches
        hw.begin_lanes(hw.in_second_half())
        self.patch = hw.bits(hw.vector("control_ids"), 0, 8)
        self.invocation = hw.bits(hw.vector("control_ids"), 8, 5)
        slots = _field(hw, patches.INPUT_SLOTS)
        # A word of padding spreads vertices over LDS's banks. One with no slots has none.
        padding = b.u32(4) if reads_inputs else b.alu_with(alu.IMUL, b.alu_with(alu.UMIN, slots, 1), 4)
        self.input_stride = b.alu(alu.IADD, b.alu_with(alu.IMUL, slots, SLOT_BYTES), padding)
        patch_bytes = b.alu(alu.IMUL, _input_vertices(hw), self.input_stride)
        self.inputs = b.alu(alu.UMUL24, self.patch, patch_bytes)
        # Outputs follow the inputs of all the patches.
        launch.output_lds_bytes = (self.vertices * len(self.of_vertex) + len(self.of_patch)) * SLOT_BYTES
        launch.output_lds_bytes += 4 * bool(kept)
        all_inputs = b.alu(alu.IMUL, _field(hw, patches.PATCHES), patch_bytes)
        first_output = b.alu_with(alu.IADD, all_inputs, patches.FIRST_INPUT_BYTE)
        self.outputs = hw.multiply_add(self.patch, b.u32(launch.output_lds_bytes), first_output)
        self.off_chip = _OffChip(hw, self.patch, b.u32(self.vertices))

    def lower(self) -> Shader:
        hw = self.hw
        hw.run_shader()
        if self.levels_in_lds:
            hw.barrier()
        hw.begin_lanes(
            hw.b.alu_with(alu.IEQ, self.invocation, 0) if self.vertices > 1 else hw.b.boolean(True)
        )
        self._give_levels()
        hw.b.end_if()
        hw.b.end_if()
        return hw.finish(self._visit, [*_READ_BY_BOTH, *_LOADS, *_STORES, ops.INVOCATION_ID, memory.SYNC])

    def _level(self, number: int) -> Instr:
        if number not in self.levels_written:
            return self.hw.b.u32(0)
        if not self.levels_in_lds:
            return self.hw.read(self.levels[number])
        slot = self.vertices * len(self.of_vertex)
        return self.hw.load_shared(1, self.outputs, slot * SLOT_BYTES + 4 * number)

    def _give_levels(self) -> None:
        hw, b = self.hw, self.hw.b
        levels = [self._level(number) for number in range(_LEVEL_COUNT)]
        ring, known = hw.ring(rings.factor_ring()), self.interface.domain
        domains = [known] if known else list(patches.FACTORS)
        for domain in domains:
            b.begin_if(b.boolean(True) if domain == domains[-1] else _is_domain(hw, domain, ""))
            factors = [levels[number] for number in patches.FACTORS[domain]]
            hw.store_ring(ring, factors, b.alu_with(alu.UMUL24, self.patch, 4 * len(factors)), 0)
            b.begin_else()
        for _ in domains:
            b.end_if()
        b.begin_if(b.alu_with(alu.ILT, hw.scalar("tess_layout"), 0))  # its top bit is `patches.READS_LEVELS`
        for location, words in zip(_LEVELS, (levels[:4], levels[4:]), strict=True):
            hw.store_ring(self.off_chip.ring, words, self.off_chip.of_patch(b.u32(slot_of(location))), 0)
        b.end_if()

    def _visit(self, b: Builder, instr: Instr) -> Instr | None:
        hw, op = self.hw, instr.op
        if op is ops.INVOCATION_ID:
            return self.invocation
        if op is ops.PRIMITIVE_ID:
            return hw.vector("primitive_id")
        if op is ops.PATCH_VERTICES:
            return _input_vertices(hw)
        if op is memory.SYNC:
            return None if instr is self.first_barrier else self._barrier(instr)
        if op is ops.LOAD_PER_VERTEX_INPUT:
            start = hw.multiply_add(self.input_stride, instr.args[0], self.inputs)
            return load_input(hw, instr, start, patches.FIRST_INPUT_BYTE)
        location = instr.get(stage.LOCATION)
        if location in _LEVELS and not self.levels_in_lds:
            return self._access_levels(instr)
        if op in _LOADS:
            offset, base = self._in_lds(instr)
            return hw.load_shared(instr.comps, offset, base)
        if location in self.of_vertex or location in self.of_patch:
            offset, base = self._in_lds(instr)
            hw.store_shared(data_of(instr), offset, base)
        if location not in _LEVELS:
            offset, base = self.off_chip.place(instr)
            hw.store_ring(self.off_chip.ring, data_of(instr), offset, base)
        return b.u32(0)

    def _access_levels(self, access: Instr) -> Instr:
        registers = self.levels[_first_level(access) :]
        if access.op in _LOADS:
            return self.hw.b.vector([self.hw.read(register) for register in registers[: access.comps]])
        for register, value in zip(registers, data_of(access), strict=False):
            self.hw.write(register, value)
        return self.hw.b.u32(0)

    def _in_lds(self, access: Instr) -> tuple[Instr, int]:
        location, each = access.get(stage.LOCATION), len(self.of_vertex)
        if io.is_per_patch(location):
            return in_slots(
                self.hw, access, self.outputs, self.vertices * each + self.of_patch.index(location)
            )
        vertex, slot = access.args[0], self.of_vertex.index(location)
        if vertex.is_floating() and vertex.imm < self.vertices:
            return in_slots(self.hw, access, self.outputs, vertex.imm * each + slot)
        start = self.hw.multiply_add(vertex, self.hw.b.u32(each * SLOT_BYTES), self.outputs)
        return in_slots(self.hw, access, start, slot)

    def _barrier(self, instr: Instr) -> Instr:
        """It is among a patch's invocations, and orders their outputs: in LDS, and a patch's in the ring."""
        fields = instr.imm | memory.SPACES.of(SPACE_SHARED | (SPACE_SSBO if self.stores_for_patch else 0))
        fields = memory.MEMORY_SCOPE.replace(
            fields, max(instr.get(memory.MEMORY_SCOPE), memory.SCOPE_WORKGROUP)
        )
        for scope in (memory.EXECUTION_SCOPE, memory.MEMORY_SCOPE):
            if self.in_one_wave and scope.get(fields) == memory.SCOPE_WORKGROUP:
                fields = scope.replace(fields, memory.SCOPE_SUBGROUP)
        self.hw.b.emit(memory.SYNC, 0, 0, [], fields)
        return self.hw.b.u32(0)


def lower_control(shader: Shader, launch: Launch) -> Shader:
    if not 1 <= shader.interface.output_vertices <= patches.MOST_PATCH_VERTICES:
        raise UnsupportedError(
            f"a control shader must give 1 to {patches.MOST_PATCH_VERTICES} vertices a patch"
        )
    return _Control(shader, launch).lower()
