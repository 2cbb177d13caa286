"""Two faults that NIR once had: the feature, its regression test, and the fault planted and caught."""

import pytest

from tepui.ir.ops.op import COMPARISON
from tepui.ir.ops.subgroup import SHUFFLE
from tepui.ir.parser import parse_shader
from tepui.opt.manager import Options, Pass
from tepui.opt.pipeline import run_passes
from tepui.opt.profile import Profile
from tepui.opt.sink import sink
from tepui.opt.subgroups import simplify_subgroups
from tepui.verify.checker import Checker, MismatchError


def optimised(text, names, planted=None, checked=False):
    shader, options = parse_shader(text), Options()
    options.validate = True
    options.passes = [planted] if planted else []
    if checked:
        options.observer = Checker(32).observe
    run_passes(shader, Profile(), options, names)
    return shader


def instructions(shader):
    return [instr for block in shader.layout() for instr in block.instrs]


def select_of_shuffles(between="", after="", second="%x", extra="0"):
    """Even lanes read odd ones, which `between` may switch off."""
    return f"""tepui-ir 1
    shader stage="fragment"
    output location=0 count=1 kind="uint"
    %lane:32 = lane_id
    %x:32 = imul %lane, 7
    %y:32 = imul %lane, 9
    %i:32 = ixor %lane, 1
    %j:32 = iadd %i, 0
    %k:32 = ior %lane, 3
    %parity:32 = iand %lane, 1
    %odd:1 = ine %parity, 0
    %even:1 = inot %odd
    %one:32 = shuffle %x, %j
    %other:32 = shuffle {second}, %k
    %row:32 = iand %lane, 2
    %top:1 = ieq %row, 0
    {between}
    %chosen:32 = bcsel %top, %one, %other
    {after or "%r:32 = iadd %chosen, " + extra}
    store_output %r"""


ACROSS = {
    "a block": select_of_shuffles("if %even {", "}\n%r:32 = phi %chosen, 0"),
    "discard": select_of_shuffles("discard %odd"),
    "demote": select_of_shuffles("demote %odd"),
    "terminate": select_of_shuffles("terminate %odd"),
}
UNGUARDED = Pass("subgroups", lambda context: simplify_subgroups(context, lambda instr, crossed: True))


def shuffles(shader):
    return sum(instr.op is SHUFFLE for instr in instructions(shader))


def test_two_shuffles_of_one_value_become_one():
    assert shuffles(optimised(select_of_shuffles(), ["subgroups", "dead_code"], checked=True)) == 1


@pytest.mark.parametrize("text", [select_of_shuffles(second="%y"), select_of_shuffles(extra="%one")])
def test_shuffles_of_two_values_or_with_other_uses_stay(text):
    assert shuffles(optimised(text, ["subgroups", "dead_code"])) == 2


@pytest.mark.parametrize("what", ACROSS)
def test_shuffles_do_not_move_to_where_fewer_lanes_are_active(what):
    assert shuffles(optimised(ACROSS[what], ["subgroups", "dead_code"], checked=True)) == 2


@pytest.mark.parametrize("what", ACROSS)
def test_planted_move_of_shuffles_is_caught(what):
    with pytest.raises(MismatchError) as caught:
        optimised(ACROSS[what], ["subgroups"], UNGUARDED, checked=True)
    assert caught.value.stage == "subgroups"


TESTS = 24
FORMS = {
    "comparison": "%c{n}:1 = ult %a, %b{m}",
    "not": "%t{n}:1 = flt %a, %b{m}\n%c{n}:1 = inot %t{n}",
    "to boolean": "%t{n}:1 = ine %a, %b{m}\n%c{n}:1 = b2b %t{n}",
}
SIZES = {1: [], 8: ["booleans_to_8"], 16: ["booleans_to_16"], 32: ["booleans_to_32"]}
ONLY_ONE_BIT = Pass(
    "sink", lambda context: sink(context, lambda instr: instr.has(COMPARISON) and instr.bits == 1)
)


def comparisons_used_late(form):
    lines = ['tepui-ir 1\nshader stage="compute"\nbinding kind="storage_buffer"', "%a:32 = load_ssbo 0, 0"]
    lines += [f"%b{m}:32 = load_ssbo 0, {4 + 4 * m}" for m in range(3)]
    lines += [FORMS[form].format(n=n, m=n % 3) for n in range(TESTS)]
    lines += ["%s0:32 = load_ssbo 0, 16"]
    lines += [f"%s{n + 1}:32 = bcsel %c{n}, %s{n}, %b{n % 3}" for n in range(TESTS)]
    return "\n".join([*lines, f"store_ssbo 0, 0, %s{TESTS}, %a"])


def peak_pressure(shader):
    live, peak = set(), 0
    for instr in reversed(instructions(shader)):
        live = live - {instr.id} | {arg.id for arg in instr.args if not arg.is_floating()}
        peak = max(peak, len(live))
    return peak


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("bits", SIZES)
def test_comparisons_sink_at_every_boolean_size(form, bits):
    text = comparisons_used_late(form)
    assert peak_pressure(optimised(text, SIZES[bits])) > TESTS
    assert peak_pressure(optimised(text, [*SIZES[bits], "sink"], checked=True)) <= 6


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("bits", [8, 16, 32])
def test_planted_blindness_to_wide_comparisons_is_caught(form, bits):
    assert peak_pressure(optimised(comparisons_used_late(form), [*SIZES[bits], "sink"], ONLY_ONE_BIT)) > TESTS
