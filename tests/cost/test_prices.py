"""The compiler's choices follow a chip's timing table: change a fact, and the choice changes."""

import pytest

from tepui.backend.mir.parser import parse_program
from tepui.backend.regalloc.fit import Budget, Fitter, Share, Step
from tepui.cost.prices import STEERING, Prices
from tepui.cost.table import GUESS, Fact
from tepui.ir.parser import parse_shader
from tepui.ir.text import format_shader
from tepui.opt.manager import Options
from tepui.opt.pipeline import run_passes
from tepui.opt.profile import Profile
from tepui.targets.amd.dialect import DIALECT
from tepui.targets.amd.timing import TABLES

HEAD = """tepui-ir 1
shader stage="compute" workgroup_size=[32,1,1]
binding kind="storage_buffer"
%id:32 = local_id
%group:32 = workgroup_id
%v0:32 = u2f %id
"""


def prices_with(facts):
    return Prices(TABLES["gfx1030"].but({name: Fact(value, GUESS) for name, value in facts.items()}), 32)


def after(name, body, facts):
    shader, profile = parse_shader(HEAD + body), Profile()
    profile.prices = prices_with(facts)
    run_passes(shader, profile, Options(), [name])
    return format_shader(shader)


def chain(op, count):
    return "".join(f"%v{n + 1}:32 = {op} %v{n}\n" for n in range(count))


def branch(subject, op, count):
    arm = f"%test:1 = ult {subject}, 5\nif %test {{\n{chain(op, count)}}}\n"
    return f"{arm}%result:32 = phi %v{count}, %v0\nstore_ssbo 0, 0, %result\n"


def loop(trips, body, result):
    start = f"loop {{\n%i:32 = phi 0, %next\n%done:1 = uge %i, {trips}\nif %done {{\nbreak\n}}\n"
    return f"{start}{body}store_ssbo 0, 0, {result}\n%next:32 = iadd %i, 1\n}}\n"


def test_a_table_has_what_steering_needs():
    assert STEERING.keys() <= TABLES["gfx1030"].facts.keys()


@pytest.mark.parametrize(
    ("body", "facts"),
    [
        (branch("%id", "fsqrt", 8), {"special lanes": 64}),
        (branch("%id", "ffloor", 24), {"divergent branch": 4}),
        (branch("%group", "ffloor", 8), {"uniform branch": 6}),
    ],
)
def test_an_if_is_flattened_once_its_branch_is_dear_beside_its_work(body, facts):
    assert "bcsel" not in after("flatten", body, {})
    assert "bcsel" in after("flatten", body, facts)


def test_a_loop_is_unrolled_once_its_branch_is_a_large_share_of_its_time():
    body = loop(16, chain("fsqrt", 60).replace("fsqrt %v0", "fadd %v0, %last"), "%v60")
    body = body.replace("%done:1", "%last:32 = phi %v0, %v60\n%done:1")
    assert "loop" in after("unroll", body, {})
    assert "loop" not in after("unroll", body, {"uniform branch": 100})


def test_past_the_spare_registers_a_value_is_hoisted_if_it_is_dearer_than_a_reload():
    values = "".join(f"%p{n}:32 = fmul %v0, {n + 2}.5\nstore_ssbo 0, {4 * n}, %p{n}\n" for n in range(24))
    body = loop("%group", values, "%i")

    def hoisted(facts):
        return after("hoist", body, facts).partition("loop")[0].count("fmul")

    assert [hoisted({}), hoisted({"register words": 32 << 10}), hoisted({"arithmetic lanes": 8})] == [
        16,
        8,
        24,
    ]


def test_a_value_leaves_uniform_arms_only_if_it_then_runs_no_more_often():
    def copies(subject):
        arm = "%{0}:32 = fsqrt %v0\nstore_ssbo 0, 0, %{0}\n".format
        tests = f"%one:1 = ult {subject}, 5\n%two:1 = ult {subject}, 9\n"
        body = f"{tests}if %one {{\n{arm('a')}}} else {{\nif %two {{\n{arm('b')}}}\n}}\n"
        return after("algebra", body, {}).count("fsqrt")

    assert (copies("%id"), copies("%group")) == (1, 2)


@pytest.mark.parametrize(("waves", "units"), [(8, 8), (30, 32)])
def test_waves_are_given_up_if_the_loads_that_then_overlap_hide_more(waves, units):
    loads = "".join(
        f"%{n}:v = ds_load_b32 %0 | latency=160\nds_store_b32 %0, %{n} | keep\n" for n in range(1, 25)
    )
    program = parse_program(f"block 0\n%0:v = entry | results[0:1]{{fixed=0}}\n{loads}", DIALECT)
    budget = Budget([Step(8, waves=32), Step(32, waves=waves)], [Share(104)])
    budget.prices = prices_with({})
    assert budget.steps[Fitter(program, budget).cheapest_step(0)].units == units
