"""From optimised IR to Mali machine code: select, allocate, expand, finish and encode each program."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final, final

from tepui.analysis.uses import count_uses
from tepui.backend.code.blocks import CodeBlock, dismantle
from tepui.backend.code.statistics import Spills, count_loops
from tepui.backend.dead_code import remove_dead_code
from tepui.backend.mir import VECTOR, Program
from tepui.errors import UnsupportedError
from tepui.ir import interface
from tepui.ir.nodes import Shader
from tepui.targets.base import Binary, Options, Origin
from tepui.targets.mali import split
from tepui.targets.mali.architecture import Architecture
from tepui.targets.mali.bifrost import finish as bifrost_finish
from tepui.targets.mali.bifrost.isa.clause import slot_address
from tepui.targets.mali.bifrost.isa.encoder import encode as encode_clauses
from tepui.targets.mali.bifrost.preload import preload_messages
from tepui.targets.mali.branches import tidy_branches
from tepui.targets.mali.code import Step
from tepui.targets.mali.expand import expand
from tepui.targets.mali.flags import note_first_waits, note_flags
from tepui.targets.mali.layout import Layout
from tepui.targets.mali.registers import FEW, MANY, fit_registers
from tepui.targets.mali.select import fragments, vertices
from tepui.targets.mali.select.context import Selection
from tepui.targets.mali.select.emitter import Emitter
from tepui.targets.mali.select.program import select
from tepui.targets.mali.spills import merge_spills
from tepui.targets.mali.valhall import finish as valhall_finish
from tepui.targets.mali.valhall.isa.encoder import encode as encode_instructions

PARTS: Final = ["position", "varying"]


def generate(target: str, arch: Architecture, lanes: int, shader: Shader, options: Options) -> Binary:
    return _Generator(target, arch, lanes, shader, options).run()


@final
class _Generator:
    def __init__(self, target: str, arch: Architecture, lanes: int, shader: Shader, options: Options) -> None:
        self.arch = arch
        self.lanes = lanes
        self.options = options
        self.layout = Layout(shader)
        self.binary = Binary(target, options, shader, b"")
        self.binary.abi = self.layout.launch
        self.layout.launch.registers = FEW
        # The program being made.
        self.shader = shader
        self.write_outputs: Callable[[Selection], None] | None = None

    def run(self) -> Binary:
        shader = self.shader
        if shader.flushed:
            raise UnsupportedError("the Mali targets keep denormals, and this shader asks to flush them")
        if shader.interface.stage == interface.VERTEX:
            self._add_vertex_programs()
        else:
            self._add(shader, fragments.write_colours if self._has_helpers() else None, "")
        return self.binary

    def _add_vertex_programs(self) -> None:
        # Mali has one viewport. A layer takes a driver's help: on Bifrost, a draw for each layer.
        for output in self.shader.interface.outputs:
            if output.location == interface.LAYER or output.location == interface.VIEWPORT_INDEX:
                name = "Layer" if output.location == interface.LAYER else "ViewportIndex"
                raise UnsupportedError(f"the Mali targets do not support a vertex shader's {name} output")
        shader, launch = self.shader, self.layout.launch
        if split.must_stay_whole(shader, self.arch):
            launch.whole = True
            self._add(shader, vertices.write_everything, "")
        elif not split.has_varyings(shader):
            self._add(shader, vertices.write_position, "")
        else:
            self._add(split.position_part(shader), vertices.write_position, PARTS[0])
            launch.varying_program = len(self.binary.code)
            self._add(split.varying_part(shader), vertices.write_varyings, PARTS[1])

    def _add(self, shader: Shader, write_outputs: Callable[[Selection], None] | None, part: str) -> None:
        self.shader, self.write_outputs = shader, write_outputs
        launch = self.layout.launch
        ir_blocks = shader.layout()
        count_uses(ir_blocks)
        loops = count_loops(ir_blocks)
        program, registers = fit_registers(
            self._select, self._most_registers(), self.options, self.arch, shader.interface.invocations()
        )
        if program.spilled:
            merge_spills(program, self.arch.pair_alignment)
        launch.registers = max(launch.registers, registers)
        launch.scratch_bytes = max(
            launch.scratch_bytes, self.layout.scratch_bytes(program.spill_slots[VECTOR])
        )
        self.binary.origins.append(Origin(shader, program))
        spills = Spills(program)
        for name, count in (("loops", loops), ("spills", spills.stores), ("fills", spills.loads)):
            self.binary.counts[f"{part}.{name}"] = count
        blocks = tidy_branches(expand(program, self.arch, self.layout.spill_offset))
        note_flags(launch, blocks)
        finish = self._finish_bifrost if self.arch.has_clauses else self._finish_valhall
        self.binary.code += finish(blocks)
        dismantle(blocks)
        if self.options.observe_machine is None:
            program.dismantle()

    def _most_registers(self) -> int:
        """For each thread, such that a whole workgroup can start."""
        threads, registers = self.shader.interface.invocations(), self.arch.core_registers
        if threads * FEW > registers:
            raise UnsupportedError(
                f"a core of {self.binary.target} holds {registers // FEW} threads, "
                f"so a workgroup of {threads:,} cannot start"
            )
        return MANY if threads * MANY <= registers else FEW

    def _select(self, frugal: bool) -> Program:
        emitter = Emitter(self.arch, self.layout, frugal)
        program = select(Selection(self.shader, emitter, self.lanes, self.options), self.write_outputs)
        remove_dead_code(program)
        if self.arch.has_message_preloads and self._has_helpers():
            self.layout.launch.preloads = []
            preload_messages(emitter)
        return program

    def _has_helpers(self) -> bool:
        return self.shader.interface.stage == interface.FRAGMENT

    def _note(self, address: int, line: int, origin: int) -> None:
        self.binary.addresses.append(len(self.binary.code) + address)
        self.binary.lines.append(line)
        self.binary.blocks.append(origin)

    def _finish_valhall(self, blocks: list[CodeBlock[Step]]) -> bytes:
        steps = valhall_finish.finish(blocks, self._has_helpers())
        for index, origin in enumerate(_origins(blocks)):
            self._note(8 * index, steps[index].line, origin)
        return encode_instructions([step.instruction for step in steps])

    def _finish_bifrost(self, blocks: list[CodeBlock[Step]]) -> bytes:
        clauses, lines = bifrost_finish.finish(blocks, self._has_helpers())
        note_first_waits(self.layout.launch, blocks)
        code = encode_clauses(clauses)
        origins = [*_origins(blocks), -1]  # a last clause may have been added to end in
        for index, clause in enumerate(clauses):
            for slot, line in enumerate(lines[index]):
                self._note(slot_address(clause.address, slot), line, origins[index])
        return code


def _origins(blocks: list[CodeBlock[Step]]) -> list[int]:
    """For each step of finished blocks: a Valhall instruction, or a Bifrost clause."""
    return [block.origin for block in blocks for _ in block.insts]
