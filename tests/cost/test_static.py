"""The static model, and how it is shown and gated."""

import json
import re
from functools import cache

import pytest

import tepui
from tepui.frontend.source import shader_from_text
from tepui.report.measuring import cost_of
from tepui.report.records import worst_first
from tepui.targets.registry import descriptions

MACHINES = [name for name, chip in descriptions().items() if chip.is_machine]
# The Mali-T860 has so little arithmetic that a loop of taps is limited by that.
TEXTURE_BOUND = [name for name in MACHINES if name != "mali-t860"]
GATE = ("--fail-on", "cost=5%")


TAPS = r"for (int i = 0; i < \1; i++) sum += textureLod(tex, uv + vec2(i, \1) * 0.001, 0.0);"


def fragment(body):
    body = re.sub(r"TAPS\((.*?)\)", TAPS, body)  # a macro would start glslang twice
    return f"""#version 450
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 colour;
layout(binding = 0) uniform sampler2D tex;
layout(binding = 1) uniform Params {{ int count; bool fancy; ivec2 sizes[2]; }} params;

void main() {{ vec4 sum = vec4(0);
{body}
colour = sum; }}
"""


@cache
def module_of(body):
    return shader_from_text(fragment(body), file="a.frag").spirv


def stats(body, target="mali-g610", **options):
    return tepui.compile(module_of(body), target, **options).stats


@pytest.mark.parametrize("target", TEXTURE_BOUND)
def test_cost_follows_the_taps(target):
    few, many = (stats(f"TAPS({taps})", target) for taps in (16, 1024))
    assert many["cost"] == pytest.approx(64 * few["cost"], rel=0.1)
    assert few["limit"] == many["limit"] == "texture"
    assert many["cost_min"] == many["cost"] == many["cost_max"]


@pytest.mark.parametrize("target", ["gfx1030", "mali-g610"])
@pytest.mark.parametrize(
    "body",
    [
        "TAPS(12)",
        "for (int i = 0; i < 6; i++) { if (i >= params.count) break; sum += texture(tex, uv * i); }",
        "for (int i = 0; i < 6; i++) if ((i & 2) == 0) { vec2 uv = uv + i; TAPS(4) }",
        "sum = texture(tex, uv); for (int i = 0; i < 4; i++) sum = sin(sum.yzwx) * exp2(sum) + sqrt(sum);",
    ],
)
def test_unrolling_alone_hardly_moves_the_cost(body, target):
    unrolled, rolled = stats(body, target), stats(body, target, disable="unroll")
    assert unrolled["instructions"] != rolled["instructions"]
    assert rolled["cost"] == pytest.approx(unrolled["cost"], rel=0.2)


@pytest.mark.parametrize("target", ["gfx1100", "mali-g52"])
def test_lanes_that_part_pay_for_both_arms_and_a_wave_for_the_dearer(target):
    tap = stats("TAPS(1000)", target)["cost"] / 1000
    arms = "{ TAPS(300) } else { TAPS(700) }"

    def taps(condition, **options):
        record = stats(f"if ({condition}) {arms}", target, **options)
        return [round(record[key] / tap, -1) for key in ("cost_min", "cost", "cost_max")]

    assert taps("uv.x > 0.5") == [300, 1000, 1000]
    assert taps("params.fancy") == [300, 700, 700]
    assert taps("params.fancy", set={"fancy": True}) == [300, 300, 300]


def test_an_arm_that_no_branch_skips_is_still_counted_as_its_own_block():
    source = """#version 450
    layout(local_size_x = 64) in;
    layout(binding = 0) buffer Data { uint d[]; };
    void main() { uint i = gl_LocalInvocationIndex; if (i < 3) d[i] = 1; d[i + 100] = 2; }"""
    shader = tepui.compile(shader_from_text(source, file="a.comp").spirv, "gfx1030")
    blocks = [row.block for row in shader._target.listing(shader._binary) if "buffer_store" in row.text]
    assert "s_cbranch" not in shader.assembly
    assert 0 < blocks[0] < blocks[1]


def test_latency_counts_when_few_waves_hide_it():
    def chase(words):
        return tepui.compile(
            f"""#version 450
            layout(local_size_x = 64) in;
            layout(binding = 0) buffer Data {{ uint x[]; }};
            shared uint s[{words}];
            void main() {{
                uint t = gl_LocalInvocationID.x, a = t;
                s[t] = t; barrier();
                for (int i = 0; i < 500; i++) a = x[a];
                x[t] = s[a % {words}];
            }}""",
            "gfx1030",
        ).stats

    roomy, crowded = chase(64), chase(16000)
    assert crowded["limit"] == "latency"
    assert crowded["cost"] > 4 * roomy["cost"]


@pytest.mark.parametrize("target", MACHINES)
def test_the_instructions_shares_add_up_to_the_cost(target):
    shader = tepui.compile(module_of("TAPS(100)\nTAPS(300)"), target)
    assert sum(cost_of(shader._binary, shader._settings).shares().values()) == pytest.approx(
        shader.stats["cost"]
    )
    findings = tepui.explain(module_of("TAPS(100)\nTAPS(300)"), target).findings[target]
    assert findings[0].endswith("Most cycles go to line 9 (75%), line 8 (25%).")
    assert findings[1].startswith("The texture unit is the limit") == (target in TEXTURE_BOUND)


@pytest.mark.parametrize(
    "values",
    [
        {"sizes[1].y": 90},
        {"params.sizes[1]": (1, 90)},
        {"Params.sizes": [[0, 0], [0, 90]]},
        {"sizes[1][1]": "0x5a"},
    ],
)
def test_a_member_is_named_as_in_the_source(values):
    record = stats("TAPS(params.sizes[1].y)", set=values)
    assert record["cost"] == stats("TAPS(90)")["cost"]
    assert list(record["variant"]["set"]) == list(values)


@pytest.mark.parametrize(
    ("option", "complaint"),
    [
        ("--set=cuont=3", "no uniform or push constant of that name"),
        ("--set=sizes[2]=1,2", "no uniform or push constant of that name"),
        ("--set=count=1.5", "takes a whole number"),
        ("--set=count=4000000000", "does not fit a 32-bit int"),
        ("--set=sizes[0]=1", "too few numbers"),
        ("--set=count=1,2", "too many numbers"),
        ("--set=count", "is not NAME=VALUE"),
        ("--trips=8=-1", "--trips takes"),
    ],
)
def test_a_wrong_value_is_refused(cli, tmp_path, option, complaint):
    (tmp_path / "a.spv").write_bytes(module_of("TAPS(params.count)"))
    result = cli("compile", tmp_path / "a.spv", "-t", "gfx1030", option)
    assert result.exit_code == 2
    assert complaint in result.stderr


@pytest.mark.parametrize("option", ["--set=m=1,0,0,1", "--set=s=1,2"])
def test_a_matrix_or_a_whole_struct_is_refused_as_such(cli, tmp_path, option):
    (tmp_path / "a.comp").write_text("""#version 450
    struct S { int n; float k; };
    layout(push_constant) uniform P { mat2 m; S s; };
    layout(binding = 0) buffer A { vec2 a; };
    void main() { a *= m * s.k; }""")
    result = cli("compile", tmp_path / "a.comp", "-t", "gfx1030", option)
    assert "no matrix, and a struct's members one at a time" in result.stderr


def test_trips_for_a_line_with_no_loop_are_not_passed_over_in_silence():
    with pytest.warns(UserWarning, match="no loop at that line"):
        assert stats("TAPS(params.count)", trips={3: 50})["guessed_loops"] == 1


def record_folder(cli, folder, *options, **bodies):
    folder.mkdir()
    for name, body in bodies.items():
        (folder / f"{name}.spv").write_bytes(module_of(body))
    result = cli("stats", folder, "-t", "mali-g610", "-j1", "-o", folder / "stats.jsonl", *options)
    assert result.exit_code == 0, result.output
    return folder / "stats.jsonl"


def test_the_gate_holds_each_shader_where_the_totals_are_equal(cli, tmp_path):
    old = record_folder(cli, tmp_path / "old", a="TAPS(4)", b="TAPS(16)")
    new = record_folder(cli, tmp_path / "new", a="TAPS(16)", b="TAPS(4)")
    result = cli("diff", old, new, *GATE)
    assert result.exit_code == 1
    assert "a.spv: cost went from" in result.stderr
    assert "b.spv" not in result.stderr
    assert result.stdout.splitlines()[2].startswith("total cost in")
    assert cli("diff", old, new, "--fail-on", "instructions=1%").exit_code == 0
    assert cli("diff", old, new, "--fail-on", "each:instructions=1%").exit_code == 1


def test_a_bound_that_becomes_a_uniform_does_not_pass_for_a_saving(cli, tmp_path):
    old = record_folder(cli, tmp_path / "old", a="TAPS(1024)")
    new = record_folder(cli, tmp_path / "new", a="TAPS(params.count)")
    result = cli("diff", old, new, *GATE)
    assert (result.exit_code, "new guessed loop" in result.stderr, "GUESSED" in result.stdout) == (
        1,
        True,
        True,
    )
    assert cli("diff", old, new, "--fail-on", "cost_max=5%").exit_code == 1
    assert cli("stats", new.parent, "-t", "mali-g610", "--max", "cost_max=1000").exit_code == 1
    assert "~" in cli("stats", new.parent, "-t", "mali-g610").stdout.splitlines()[1]
    given = record_folder(cli, tmp_path / "given", "--set", "count=1024", a="TAPS(params.count)")
    assert cli("diff", old, given, *GATE).exit_code == 0


def test_records_with_no_cost_compare_but_pass_no_gate_on_it(cli, tmp_path):
    new = record_folder(cli, tmp_path / "new", a="TAPS(4)")
    record = json.loads(new.read_text())
    old = tmp_path / "old.jsonl"
    old.write_text(
        json.dumps({key: record[key] for key in ("format", "file", "stage", "target", "instructions")})
    )
    assert cli("diff", old, new, "--fail-on", "instructions=0").exit_code == 0
    result = cli("diff", old, new, *GATE)
    assert (result.exit_code, "only one file has" in result.stderr) == (2, True)


def test_an_unset_workgroup_size_is_named():
    source = "#version 450\nlayout(local_size_x_id = 4, local_size_y = 1) in;\nvoid main() {}"
    with pytest.warns(UserWarning, match=r"unset specialization constant \(id 4\)"):
        assert tepui.compile(source, "gfx1030").stats["workgroup_unset"] == [4]
    assert "--spec 4=N" in tepui.explain(source, "gfx1030").findings["gfx1030"][0]
    assert "workgroup_unset" not in tepui.compile(source, "gfx1030", spec={4: 1}).stats


def test_the_gate_sees_the_arm_that_the_cost_leaves_out(cli, tmp_path):
    body = "if (params.fancy) {{ TAPS(700) }} else if (params.count > 0) {{ TAPS({}) }}"
    old, new = (record_folder(cli, tmp_path / str(taps), a=body.format(taps)) for taps in (100, 600))
    result = cli("diff", old, new, *GATE)
    assert (result.exit_code, "a.spv: the cheaper arm" in result.stderr) == (1, True)
    assert cli("diff", old, new, *GATE, "--fail-on", "cost_all_arms=100%").exit_code == 0
    assert cli("diff", new, old, *GATE).exit_code == 0


def test_sorting_by_cost_puts_a_target_with_none_last():
    records = [
        {"target": "spirv", "words": 9},
        {"target": "gfx1030", "cost": 1},
        {"target": "gfx1030", "cost": 2},
    ]
    assert worst_first(records, "cost") == records[::-1]
    with pytest.raises(tepui.UsageError, match="no statistic"):
        worst_first(records, "cots")
