"""Each file in files/ is the input of a few back-end passes, with what filecheck should find afterwards.

Its first line is `// RUN: -t TARGET --passes NAME,NAME=NUMBER...`, and its suffix says what form it is in.
"""

import re
from functools import partial
from pathlib import Path

import pytest
from filecheck.finput import FInput
from filecheck.matcher import Matcher
from filecheck.options import parse_argv_options
from filecheck.parser import Parser

from mali_listing import clause_lines
from tepui.backend.code.text import parse_code, print_code
from tepui.backend.dead_code import remove_dead_code
from tepui.backend.mir import VECTOR
from tepui.backend.mir.parser import parse_program
from tepui.backend.mir.printer import print_program
from tepui.backend.regalloc.allocate import allocate
from tepui.backend.regalloc.check import check_allocation
from tepui.backend.regalloc.constraints import isolate_groups
from tepui.backend.regalloc.fit import Budget, Fitter, Share, Step
from tepui.backend.regalloc.hoist_loads import hoist_loads
from tepui.backend.regalloc.liveness import analyse_liveness
from tepui.backend.regalloc.lower_pressure import lower_pressure
from tepui.backend.regalloc.spill import spill
from tepui.targets.adreno import branches as adreno_branches
from tepui.targets.adreno import hazards as adreno_hazards
from tepui.targets.adreno import text as adreno
from tepui.targets.adreno.architecture import ARCHITECTURES
from tepui.targets.adreno.helpers import retire_helpers
from tepui.targets.adreno.isa.printer import text_of
from tepui.targets.adreno.predication import predicate
from tepui.targets.adreno.schedule import Scheduler
from tepui.targets.adreno.words import pack
from tepui.targets.amd import branches as amd_branches
from tepui.targets.amd import dialect as amd
from tepui.targets.amd import text as amd_text
from tepui.targets.amd.clauses import mark_clauses
from tepui.targets.amd.delays import add_delays
from tepui.targets.amd.half_registers.narrow import narrow_values
from tepui.targets.amd.hazards import avoid_hazards
from tepui.targets.amd.interleave import interleave
from tepui.targets.amd.isa.chip import Chip
from tepui.targets.amd.timing import prices_of
from tepui.targets.amd.waits import insert_waits
from tepui.targets.apple import text as apple_text
from tepui.targets.apple.hints import add_hints
from tepui.targets.apple.nesting import lower_nesting
from tepui.targets.apple.waits import add_waits
from tepui.targets.mali import branches as mali_branches
from tepui.targets.mali import dialect as mali
from tepui.targets.mali import text as mali_text
from tepui.targets.mali.bifrost import finish as bifrost
from tepui.targets.mali.valhall import finish as valhall
from tepui.targets.mali.valhall.isa.printer import format_instruction

FILES = sorted((Path(__file__).parent / "files").iterdir())
PRICES = prices_of(Chip("gfx1030"))


def sizes(program, vector_units):
    """The other files are there in full."""
    return [vector_units, *(file.units for file in program.files[1:])]


def allocate_and_check(program, units):
    allowed = [(1 << size) - 1 for size in sizes(program, units)]
    assert allocate(program, allowed)
    check_allocation(program, allowed)


def fit(program, *steps):
    budget = Budget([Step(units) for units in steps], [Share(file.units) for file in program.files[1:]])
    Fitter(program, budget, verify=True).fit()


# A pass's numbers follow its name, as in `spill=8` or `fit=8:16`. They count VECTOR units.
MACHINE_IR_PASSES = {
    "dead_code": remove_dead_code,
    "isolate_groups": isolate_groups,
    "lower_pressure": lambda program, limit: lower_pressure(program, VECTOR, limit),
    "hoist_loads": lambda program, limit: hoist_loads(program, sizes(program, limit), 0, PRICES),
    "spill": lambda program, limit, bank=VECTOR: spill(program, bank, limit),
    "allocate": allocate_and_check,
    "fit": fit,
    "halves": lambda program, every=0: narrow_values(program, Chip("gfx1030"), bool(every)),
    "schedule": lambda program, limit: Scheduler(program, ARCHITECTURES["adreno-660"], limit, []).run(),
}


def run_machine_ir(path, target, passes, invented):
    dialect = {
        "gfx1030": amd.DIALECT,
        "mali-g610": mali.DIALECT,
        "adreno-660": adreno.DIALECT,
        "invented": invented,
    }[target]
    program = parse_program(path.read_text(), dialect, str(path))
    for name, numbers in passes:
        analyse_liveness(program)
        MACHINE_IR_PASSES[name](program, *numbers)
    return print_program(program, dialect)


def in_each_block(change):
    def run(blocks, chip):
        for block in blocks:
            block.insts = change(block.insts, chip)

    return run


AMD_PASSES = {
    "branches": amd_branches.tidy_branches,
    "interleave": partial(interleave, patience=4),
    "waits": insert_waits,
    "clauses": in_each_block(mark_clauses),
    "hazards": avoid_hazards,
    "delays": in_each_block(add_delays),
}


def run_amd_code(path, target, passes):
    """A pass's number is the wave size."""
    blocks = parse_code(path.read_text(), lambda line: amd_text.read(line, Chip(target)), str(path))
    for name, wave in passes:
        blocks = AMD_PASSES[name](blocks, Chip(target, *wave)) or blocks
    return print_code(blocks, lambda inst: amd_text.show(inst, Chip(target)))


def run_mali_code(path, target, passes):
    """After `finish`, which sets the scoreboard and on Bifrost makes clauses, the output is a listing."""
    blocks = parse_code(path.read_text(), mali_text.read, str(path))
    names = [name for name, _ in passes]
    assert names in (["branches"], ["finish"], ["branches", "finish"])
    if "branches" in names:
        blocks = mali_branches.tidy_branches(blocks)
    if "finish" not in names:
        return print_code(blocks, mali_text.show)
    if target == "mali-g52":
        return "\n".join(clause_lines(bifrost.finish(blocks, False)[0])) + "\n"
    return "".join(format_instruction(step.instruction) + "\n" for step in valhall.finish(blocks, False))


def run_adreno_code(path, target, passes):
    """The output is always a listing, with its waits and (jp) marks."""
    arch, names = ARCHITECTURES[target], [name for name, _ in passes]
    assert set(names) <= {"branches", "fill", "predicate", "waits", "helpers"}
    blocks = parse_code(path.read_text(), adreno.read_step, str(path))
    blocks = adreno_branches.tidy_branches(blocks) if "branches" in names else blocks
    if "fill" in names:
        adreno_hazards.fill_slots(blocks, arch, 0)
    blocks = predicate(blocks) if "predicate" in names else blocks
    adreno_hazards.add_waits(blocks, arch, 0)
    if "helpers" in names:
        retire_helpers(blocks)
    words = pack(blocks, adreno_branches.meeting_points(blocks))
    return "".join(text_of(word.instruction, arch.generation) + "\n" for word in words)


APPLE_PASSES = {"waits": add_waits, "hints": lambda blocks: add_hints(blocks, 0)}


def run_apple_code(path, passes):
    """The input has markers for its ifs and loops, so `nesting` always comes first."""
    assert passes[0] == ("nesting", [])
    blocks = lower_nesting(parse_code(path.read_text(), apple_text.read, str(path))[0].insts)
    for name, _ in passes[1:]:
        APPLE_PASSES[name](blocks)
    return print_code(blocks, apple_text.show)


def run_code(path, target, passes, invented):
    if target == "apple-m1":
        return run_apple_code(path, passes)
    if target in ARCHITECTURES:
        return run_adreno_code(path, target, passes)
    return (run_mali_code if target.startswith("mali") else run_amd_code)(path, target, passes)


FORMS = {".mir": run_machine_ir, ".code": run_code}


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_output(path, invented):
    target, listed = re.match(r"// RUN: -t (\S+) --passes (\S+)", path.read_text()).groups()
    words = [re.split("[=:]", each) for each in listed.split(",")]
    passes = [(name, [int(number) for number in numbers]) for name, *numbers in words]
    output = FORMS[path.suffix](path, target, passes, invented)
    options = parse_argv_options(["filecheck", str(path)])
    assert Matcher(options, FInput("output", output), Parser.from_opts(options)).run() == 0, output
