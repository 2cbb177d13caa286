"""The spiller and allocator on made-up machine programs, judged by the independent checker."""

import random

import pytest

from tepui.backend import mir
from tepui.backend.mir import VECTOR, Group, MachineBlock, MachineInstr, Program
from tepui.backend.regalloc.allocate import allocate
from tepui.backend.regalloc.check import check_allocation
from tepui.backend.regalloc.constraints import isolate_groups
from tepui.backend.regalloc.fit import Budget, Fitter, Step
from tepui.backend.regalloc.liveness import analyse_liveness
from tepui.backend.regalloc.spill import spill
from tepui.errors import InternalError

FILE = mir.RegisterFile(VECTOR, "r", 64)
WORD = FILE.add_class("r", 32)
WITH_A_HOLE = 0xFFFF | 0xFFFF << 48


def add(program, block, results, operands):
    instr = MachineInstr(mir.MACHINE, [program.new_value(WORD) for _ in range(results)], list(operands), 0)
    block.instrs.append(instr)
    return instr


def add_work(program, block, rng, values):
    for _ in range(rng.randrange(30)):
        instr = add(program, block, rng.choice([1, 1, 2, 4]), rng.choices(values, k=rng.randrange(1, 5)))
        results = instr.add_group(Group(True, 0, len(instr.results), rng.choice([1, 2])))
        if rng.random() < 0.4:
            operands = instr.add_group(Group(False, 0, len(instr.operands), results.align))
            if rng.random() < 0.3:
                results.tied = operands
            elif rng.random() < 0.2:
                operands.fixed = 0
        values.extend(instr.results)


def looping_program(seed, carried):
    """Work, a loop whose phis are shuffled on every trip, and more work."""
    rng, program = random.Random(seed), Program([FILE])
    entry, header, latch, after = (program.place(MachineBlock()) for _ in range(4))
    for source, target in ((entry, header), (header, latch), (header, after), (latch, header)):
        source.link(target, mir.LOGICAL)
    header.loop_end = latch.index
    values = [add(program, entry, 1, []).results[0]]
    add_work(program, entry, rng, values)
    for _ in range(carried):
        header.phis.append(MachineInstr(mir.PHI, [program.new_value(WORD)], [rng.choice(values)], 0))
    values += [phi.results[0] for phi in header.phis]
    add_work(program, header, rng, values)
    inside = list(values)
    add_work(program, latch, rng, inside)
    for phi in header.phis:
        phi.operands.append(rng.choice(inside))
        add(program, after, 0, phi.results)
    add_work(program, after, rng, values)
    return program


def with_exit_phis(program):
    header, after = program.blocks[1], program.blocks[-1]
    for phi in header.phis:
        inside, outside = phi.results[0], program.new_value(WORD)
        after.phis.append(MachineInstr(mir.PHI, [outside], [inside], 0))
        for instr in after.instrs:
            instr.operands = [outside if value is inside else value for value in instr.operands]
    after.instrs = after.instrs[len(after.phis) :] + after.instrs[: len(after.phis)]
    return program


def allocated(program, allowed):
    analyse_liveness(program)
    isolate_groups(program)
    analyse_liveness(program)
    assert spill(program, VECTOR, allowed.bit_count())[VECTOR] <= allowed.bit_count()
    assert allocate(program, [allowed])
    return program


@pytest.mark.parametrize("carried", [3, 18, 50])
def test_random_programs_fit_a_bank_with_a_hole(carried):
    programs = [allocated(looping_program(seed, carried), WITH_A_HOLE) for seed in range(25)]
    for program in programs:
        check_allocation(program, [WITH_A_HOLE])
    assert any(program.spilled for program in programs)


@pytest.mark.parametrize("closed", [False, True])
def test_spilling_again_keeps_the_values_of_the_phis_that_it_removes(closed):
    for seed in range(10):
        program = looping_program(seed, 50)
        allocated(with_exit_phis(program) if closed else program, (1 << 64) - 1)
        spill(program, VECTOR, 32)
        assert allocate(program, [WITH_A_HOLE])
        check_allocation(program, [WITH_A_HOLE])


def test_values_are_born_where_their_group_wants_them():
    program = Program([FILE])
    block = program.place(MachineBlock())
    values = [add(program, block, 1, []).results[0] for _ in range(6)]
    store = add(program, block, 0, [values[4], values[0], values[5], values[2]])
    store.add_group(Group(False, 0, 4, 2))
    add(program, block, 0, [values[1], values[3]])
    allocated(program, 0xFF)
    assert not any(instr.moves for instr in block.instrs)


def test_the_checker_catches_a_clobbered_register():
    program = allocated(looping_program(1, 3), WITH_A_HOLE)
    reader = program.blocks[-1].instrs[0]
    reader.operand_registers = [reader.operand_registers[0] ^ 1]
    with pytest.raises(InternalError, match="does not find"):
        check_allocation(program, [WITH_A_HOLE])


def test_the_checker_catches_a_missing_back_edge_copy():
    program = allocated(looping_program(1, 18), WITH_A_HOLE)
    program.blocks[2].edge_moves = []
    with pytest.raises(InternalError, match=r"does not (get|find)"):
        check_allocation(program, [WITH_A_HOLE])


def test_a_program_that_misses_its_step_gets_the_next_larger_one():
    """Two counts of waves may allow the same registers, and the second is then no more room."""
    program = Program([FILE])
    block = program.place(MachineBlock())
    values = [add(program, block, 1, []).results[0] for _ in range(3)]
    wide = add(program, block, 2, [])
    wide.add_group(Group(True, 0, 2)).lowest = 7
    for _ in range(40):
        values[0] = add(program, block, 1, values).results[0]
    add(program, block, 0, values + wide.results)
    budget = Budget([Step(8), Step(8), Step(16), Step(64)])
    budget.rotate = True
    Fitter(program, budget, verify=True).fit()
    assert 8 < program.registers_used[VECTOR] <= 16
