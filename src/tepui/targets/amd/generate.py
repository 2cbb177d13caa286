"""The AMD back end, in order: select, schedule, allocate, emit, wait, assemble."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from tepui.backend.code.blocks import CodeBlock, dismantle
from tepui.backend.code.statistics import Spills, round_up
from tepui.backend.mir import SCALAR, VECTOR
from tepui.backend.regalloc.fit import Fitter
from tepui.backend.select.addresses import constant_data
from tepui.errors import InternalError, UnsupportedError
from tepui.ir.interface import BASIC_STAGES, GEOMETRY, MESH, RAY_STAGES, TESS_CONTROL
from tepui.ir.nodes import Shader
from tepui.ir.ops.op import SPACE_LOCAL
from tepui.ir.tuning import ALL_HALVES
from tepui.opt.close_loops import close_loops
from tepui.targets.amd.abi import Launch, launch_for
from tepui.targets.amd.branches import tidy_branches
from tepui.targets.amd.clauses import mark_clauses
from tepui.targets.amd.delays import add_delays
from tepui.targets.amd.emit import Emitter
from tepui.targets.amd.hazards import avoid_hazards
from tepui.targets.amd.interleave import interleave
from tepui.targets.amd.isa.assemble import Assembled, assemble
from tepui.targets.amd.isa.chip import Chip
from tepui.targets.amd.isa.inst import Inst
from tepui.targets.amd.isa.table import opcode
from tepui.targets.amd.occupancy import waves_for_lds, waves_for_vgprs
from tepui.targets.amd.registers import budget_for, vgpr_steps
from tepui.targets.amd.select.context import Selector
from tepui.targets.amd.select.shader import select
from tepui.targets.amd.timing import SIMDS, prices_of
from tepui.targets.amd.validate import check_booleans
from tepui.targets.amd.waits import insert_waits
from tepui.targets.base import Binary, Options, Origin

if TYPE_CHECKING:
    from tepui.targets.amd.half_registers.uses import Uses

_PROGRAM_ALIGNMENT: Final = 256
_DESCRIPTOR_SGPRS: Final = 64
_MOST_SCRATCH_BYTES: Final = 8191 * 1024  # what the driver's register for a wave's share can hold


def generate(shader: Shader, chip: Chip, options: Options) -> Binary:
    launch = launch_for(shader.interface, chip, options.state)
    lowered = without_queries(shader, launch, options)
    if launch.stage in BASIC_STAGES and not launch.next_stage:
        return generate_lowered(shader, lowered, launch, options)
    if launch.stage in RAY_STAGES:
        from tepui.targets.amd.rays.functions import lower_function

        return generate_lowered(shader, lower_function(lowered, launch, options), launch, options)
    from tepui.targets.amd.stages.geometry import count_lanes
    from tepui.targets.amd.stages.lower import lower_copy, lower_stage
    from tepui.targets.amd.stages.mesh import count_mesh_lanes

    binary = generate_lowered(shader, lower_stage(lowered, launch, options), launch, options)
    if launch.stage == GEOMETRY:
        if not launch.ngg:
            copy = launch.copy = Launch(chip, GEOMETRY)
            _append_copy(
                binary, launch, generate_lowered(shader, lower_copy(lowered, copy, options), copy, options)
            )
        count_lanes(binary, launch)
    elif launch.stage == MESH:
        count_mesh_lanes(binary, launch)
    return binary


def without_queries(shader: Shader, launch: Launch, options: Options) -> Shader:
    if not shader.interface.ray_queries:
        return shader
    from tepui.targets.amd.rays.queries import lower_queries

    return lower_queries(shader, launch, options)


def _append_copy(binary: Binary, launch: Launch, copy: Binary) -> None:
    start = launch.copy_start = round_up(len(binary.code), _PROGRAM_ALIGNMENT)
    launch.copy_counts = copy.counts
    binary.code = binary.code.ljust(start, b"\0") + copy.code
    binary.addresses += [start + address for address in copy.addresses]
    binary.lines += copy.lines
    binary.blocks += copy.blocks
    binary.origins += copy.origins


def generate_lowered(shader: Shader, lowered: Shader, launch: Launch, options: Options) -> Binary:
    chip = launch.chip
    binary = Binary(chip.name, options, shader, b"")
    blocks, waves = _generate_code(lowered, launch, binary)
    blocks = tidy_branches(blocks, chip)
    if launch.stage == TESS_CONTROL or launch.stage == GEOMETRY:
        _set_float_mode(blocks, launch)
    patience = prices_of(chip).worth_waiting(SIMDS * waves, lowered.interface.invocations())
    _finish(blocks, chip, launch.entered_by_jump, patience)
    constants = constant_data(lowered)
    assembled = assemble(_with_targets(blocks), chip, constants)
    if options.verify:
        _check_encodings(assembled, chip)
    binary.code = assembled.data
    binary.counts["code_bytes"] = assembled.code_bytes
    _record_origins(binary, blocks)
    dismantle(blocks)
    return binary


def _generate_code(shader: Shader, launch: Launch, binary: Binary) -> tuple[list[CodeBlock[Inst]], int]:
    """With the waves that fit a SIMD. The machine IR ends here, so that the later steps reuse its memory."""
    s, fitter = _select(shader, launch, binary.options)
    program, word = s.program, s.program.files[VECTOR].word
    waves = min(waves_for_vgprs(s.chip, fitter.fit().units // word), waves_for_lds(launch))
    local_bytes = s.arrays.end_of_locals if s.makes_calls or _uses_locals(s.shader) else 0
    s.launch.scratch_bytes = (local_bytes + 4 * -(-program.spill_slots[VECTOR] // word)) * s.chip.wave
    if s.launch.scratch_bytes > _MOST_SCRATCH_BYTES:
        raise UnsupportedError(
            f"{s.launch.scratch_bytes:,} bytes of private memory a wave are more than {s.chip.name} can give"
        )
    emitter, spills = Emitter(s, local_bytes), Spills(program)
    blocks = emitter.run()
    if emitter.frame is not None:
        launch.scratch_bytes = emitter.frame.size * s.chip.wave
    binary.abi = s.launch
    binary.origins.append(Origin(s.shader, program))
    binary.counts = {
        "presched_vgprs": -(-fitter.selected_peak[VECTOR] // word),
        "presched_sgprs": fitter.selected_peak[SCALAR],
        "spilled_vgprs": spills.values[VECTOR],
        "spilled_sgprs": spills.values[SCALAR],
        "copies": emitter.copies,
    }
    if binary.options.observe_machine is None:
        program.dismantle()
    return blocks, waves


def _set_float_mode(blocks: list[CodeBlock[Inst]], launch: Launch) -> None:
    """A second half finds the mode of the first, which may treat denormals otherwise."""
    if any([inst.op.floats for block in blocks for inst in block.insts]):
        blocks[0].insts.insert(0, Inst(opcode("s_denorm_mode"), imm=launch.float_mode >> 4))


def _finish(blocks: list[CodeBlock[Inst]], chip: Chip, entered_by_jump: bool, patience: int) -> None:
    """Each step adds instructions that those after it must count, and none moves any after the first.

    A wave may stall for `patience` cycles to save an instruction.
    """
    interleave(blocks, chip, patience)
    insert_waits(blocks, chip)
    for block in blocks:
        block.insts = mark_clauses(block.insts, chip)
    avoid_hazards(blocks, chip, entered_by_jump)
    if chip.has_delay_alu:
        for block in blocks:
            block.insts = add_delays(block.insts, chip)


def _with_targets(blocks: list[CodeBlock[Inst]]) -> list[list[Inst]]:
    for block in blocks:
        if block.target is not None:
            block.insts[-1].target = block.target.index
    return [block.insts for block in blocks]


def _uses_locals(shader: Shader) -> bool:
    for block in shader.layout() if shader.local_arrays else []:
        for instr in block.instrs:
            if instr.op.space == SPACE_LOCAL:
                return True
    return False


def _select(shader: Shader, launch: Launch, options: Options) -> tuple[Selector, Fitter]:
    """Selection is done again, holding fewer descriptors, if they crowd out other scalars."""
    blocks = shader.layout()
    close_loops(shader, blocks)
    descriptor_sgprs = _DESCRIPTOR_SGPRS
    while True:
        s = select(shader, blocks, launch, descriptor_sgprs)
        if options.verify:
            check_booleans(s.program)
        halves = _narrow(s) if s.has_halves and launch.stage not in RAY_STAGES else None
        budget = budget_for(s)
        fitter = Fitter(s.program, budget, options.verify, options.observe_machine)
        crowded = fitter.peak[SCALAR] > budget.shares[0].limit
        if not (crowded and descriptor_sgprs and s.descriptors.are_many()):
            if halves is not None and shader.tuning.halves != ALL_HALVES:
                needed = -(-fitter.peak[VECTOR] // s.program.files[VECTOR].word)
                launch.wastes_halves = halves.may_gain_by_sharing(needed, vgpr_steps(s))
            return s, fitter
        descriptor_sgprs = 16 if descriptor_sgprs > 16 else 0


def _narrow(s: Selector) -> Uses:
    """Not for the ray-tracing stages, whose frames count whole VGPRs."""
    from tepui.targets.amd.half_registers.narrow import narrow_values

    return narrow_values(s.program, s.chip, s.shader.tuning.halves == ALL_HALVES)


def _check_encodings(assembled: Assembled, chip: Chip) -> None:
    from tepui.targets.amd.isa.rules import violation

    for inst in assembled.code:
        problem = violation(inst, chip)
        if problem:
            raise InternalError(f"{inst.op.name} at {inst.address:#x} cannot be encoded: {problem}")


def _record_origins(binary: Binary, blocks: list[CodeBlock[Inst]]) -> None:
    """Code whose skip was dropped shares a block with code that runs more often, so each instruction says
    where it is from. A wait or a hint counts with the instruction after it.
    """
    for block in blocks:
        for inst in block.insts:
            binary.addresses.append(inst.address)
            binary.lines.append(inst.line)
            while inst.origin >= 0 and len(binary.blocks) < len(binary.lines):
                binary.blocks.append(inst.origin)
        binary.blocks += [block.origin] * (len(binary.lines) - len(binary.blocks))
