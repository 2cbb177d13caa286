"""From optimised IR to Adreno machine code: the preamble, if there is one, and then the shader itself."""

from __future__ import annotations

from typing import final

from tepui.analysis.uses import count_uses
from tepui.backend.code.blocks import CodeBlock, dismantle
from tepui.backend.code.statistics import Spills, count_loops
from tepui.backend.dead_code import remove_dead_code
from tepui.backend.mir import MACHINE, Program
from tepui.backend.regalloc import fit
from tepui.backend.select.survey import Survey
from tepui.errors import LimitError, UnsupportedError
from tepui.ir import interface as io
from tepui.ir.nodes import Shader
from tepui.opt.preamble import Preamble, make_preamble
from tepui.targets.adreno.architecture import NARROW, Architecture, waves_of_workgroup
from tepui.targets.adreno.branches import meeting_points, tidy_branches
from tepui.targets.adreno.chips import PREAMBLE, PREDICATE
from tepui.targets.adreno.code import Step, units_of
from tepui.targets.adreno.expand import Expansion
from tepui.targets.adreno.hazards import add_waits, fill_slots
from tepui.targets.adreno.helpers import retire_helpers
from tepui.targets.adreno.isa import instruction as isa
from tepui.targets.adreno.isa.encoder import encode
from tepui.targets.adreno.isa.instruction import Instruction
from tepui.targets.adreno.layout import Layout
from tepui.targets.adreno.machine import FULL, UNITS_IN_VEC4, operation_of
from tepui.targets.adreno.predication import predicate
from tepui.targets.adreno.registers import Level, Occupancy, fit_registers, vec4s_of
from tepui.targets.adreno.select.context import Selection
from tepui.targets.adreno.select.loops import hoist_loop_tests
from tepui.targets.adreno.select.preamble import cost_in_shader, read_results, select_preamble
from tepui.targets.adreno.select.program import select, uses_subgroups
from tepui.targets.adreno.select.relative import fold_relative_reads
from tepui.targets.adreno.statistics import branch_stack, resident_waves
from tepui.targets.adreno.words import Word, pack
from tepui.targets.base import Binary, Options, Origin


def generate(target: str, arch: Architecture, lanes: int, shader: Shader, options: Options) -> Binary:
    return _Generator(target, arch, lanes, shader, options).run()


@final
class _Generator:
    def __init__(self, target: str, arch: Architecture, lanes: int, shader: Shader, options: Options) -> None:
        self.arch = arch
        self.lanes = lanes
        self.shader = shader
        self.options = options
        self.blocks = shader.layout()
        count_uses(self.blocks)
        self.survey = Survey(shader, self.blocks)
        self.layout = Layout(shader, self.survey, arch)
        self.launch = self.layout.launch
        self.binary = Binary(target, options, shader, b"")
        self.binary.abi = self.launch
        self.units = 0  # of each lane's registers, so far

    def run(self) -> Binary:
        layout, launch = self.layout, self.launch
        room = layout.room_for_results() if self.options.on(PREAMBLE) else 0
        preamble = make_preamble(self.shader, self.blocks, lambda instr: cost_in_shader(layout, instr), room)
        layout.place_results(len(preamble.stored))
        s = Selection(self.shader, self.blocks, self.survey, layout, self.lanes)
        read_results(s, preamble)
        program = select(s)
        if s.e.reads_relative:
            fold_relative_reads(program)
        remove_dead_code(program)
        hoist_loop_tests(s.e)
        occupancy = Occupancy(self.arch, self.shader.interface, self._fixed_wave(), _has(program, "bar"))
        levels = occupancy.levels()
        fit_registers(program, self.arch, levels, s.preloads.prefetched, self.options)
        self._count(program)
        words = self._main_words(program, s.preloads.units)
        if preamble.stored or layout.copies or launch.push_by_preamble:
            words[0].instruction.flags |= isa.JP
            words = self._preamble_words(preamble, levels, s.preloads.units) + words
        layout.finish()
        launch.registers = max(vec4s_of(self.units), 1)
        launch.wave = occupancy.wave(launch.registers)
        if occupancy.has_barrier:
            self._check_branch_stack(words)
        self._encode(words)
        return self.binary

    def _check_branch_stack(self, words: list[Word]) -> None:
        """The waves of a workgroup can meet at a barrier only if the stack has room for them all."""
        depth, invocations = (
            branch_stack([word.instruction for word in words]),
            self.shader.interface.invocations(),
        )
        if resident_waves(self.launch, depth) < waves_of_workgroup(invocations, self.launch.wave):
            raise LimitError(
                f"with branches {depth} deep, an Adreno core cannot hold a workgroup of {invocations:,}"
            )

    def _is_collective(self) -> bool:
        return any([uses_subgroups(instr) for instr in self.survey.others])

    def _fixed_wave(self) -> int:
        """The size that was asked for, or that subgroup operations were compiled for; else 0."""
        collective = self._is_collective()
        if self.shader.interface.stage != io.VERTEX:
            return self.lanes if collective or self.options.wave else 0
        if collective and self.lanes != NARROW:
            raise UnsupportedError(
                f"Adreno's vertex shaders have subgroups of {NARROW} lanes, not {self.lanes}"
            )
        return NARROW

    def _count(self, program: Program) -> None:
        counts = self.binary.counts
        counts["spills"] = Spills(program).stores
        counts["loops"] = count_loops(self.blocks)
        self.binary.origins.append(Origin(self.shader, program))

    def _main_words(self, program: Program, preloaded: int) -> list[Word]:
        reads_varyings = _release_varyings(program)
        blocks, prefetched = self._expanded(program, preloaded, True), 0
        for prefetch in self.launch.prefetches:
            place = prefetch.place
            prefetched |= units_of(isa.register(place.register, place.half), place.mask.bit_length())
        if prefetched and not reads_varyings:
            sources = [
                isa.immediate(0),
                isa.register(self.launch.inputs[self.launch.prefetches[0].weights].register),
            ]
            release = Instruction("bary.f", [isa.register(isa.NOWHERE)], sources, flags=isa.EI)
            blocks[0].insts.insert(0, Step(release, 0, [1, 2], 1))
        # Subgroup operations count helper lanes, so there they stay.
        has_helpers = self.launch.stage == io.FRAGMENT and not self._is_collective()
        return self._finished(blocks, prefetched, has_helpers)

    def _preamble_words(self, preamble: Preamble, levels: list[Level], preloaded: int) -> list[Word]:
        """One lane of the first wave runs it, and that lane's inputs must survive."""
        blocks = preamble.shader.layout()
        s = Selection(preamble.shader, blocks, Survey(preamble.shader, blocks), self.layout, self.lanes)
        program = select_preamble(s, preamble)
        remove_dead_code(program)
        preloaded += preloaded & 1
        least = max(self.units, preloaded + UNITS_IN_VEC4)
        roomy = [level.step.units for level in levels if level.step.units >= least] or [levels[-1].step.units]
        roomy[-1] -= FULL.size  # for the address of spills
        above = [
            Level(fit.Step(units - preloaded, (1 << units) - (1 << preloaded)), NARROW, NARROW)
            for units in roomy
        ]
        options = Options()
        options.verify = self.options.verify
        fit_registers(program, self.arch, above, [], options, 1)
        words = self._finished(self._expanded(program, preloaded, False), 0, False)
        for word in words:
            word.origin = -1
        opening = [
            Instruction("shps", fields={"target": len(words) + 2}),
            Instruction("getone", fields={"target": len(words) + 1}),
        ]
        return [Word(instruction, 0, 0, -1) for instruction in opening] + words

    def _expanded(self, program: Program, preloaded: int, is_main: bool) -> list[CodeBlock[Step]]:
        expansion = Expansion(program, self.layout, preloaded, is_main)
        blocks = tidy_branches(expansion.expanded())
        self.units = max(self.units, expansion.units)
        private = self.layout.arrays.end_of_locals + expansion.spill_bytes
        self.launch.private_bytes = max(self.launch.private_bytes, private + -private % 4)
        program.dismantle()
        return blocks

    def _finished(self, blocks: list[CodeBlock[Step]], prefetched: int, has_helpers: bool) -> list[Word]:
        fill_slots(blocks, self.arch, prefetched)
        if self.options.on(PREDICATE):
            blocks = predicate(blocks)
        add_waits(blocks, self.arch, prefetched)
        if has_helpers:
            retire_helpers(blocks)
        words = pack(blocks, meeting_points(blocks))
        dismantle(blocks)
        return words

    def _encode(self, words: list[Word]) -> None:
        binary = self.binary
        binary.code = encode([word.instruction for word in words], self.arch.generation)
        binary.addresses = list(range(0, len(binary.code), isa.WORD_BYTES))
        binary.lines, binary.blocks = [word.line for word in words], [word.origin for word in words]


def _has(program: Program, name: str) -> bool:
    for block in program.blocks:
        for instr in block.instrs:
            if instr.kind == MACHINE and operation_of(instr).name == name:
                return True
    return False


def _release_varyings(program: Program) -> bool:
    """Marks the last read of a varying with (ei), if every lane makes it once. Else `end` releases them.

    Says whether there is any such read.
    """
    for block in reversed(program.blocks):
        for instr in reversed(block.instrs):
            if instr.kind == MACHINE and operation_of(instr).name in ("bary.f", "flat.b"):
                if block.source is not None and block.source.parent is None:
                    operation_of(instr).flags |= isa.EI
                return True
    return False
