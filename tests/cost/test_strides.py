"""Bank conflicts, scattered accesses and crowded atomics, in the static cost and against the timing model."""

import pytest

import tepui
from tepui.report.measuring import cost_of


def kernel(body):
    return f"""#version 450
#extension GL_KHR_shader_subgroup_basic : enable
layout(local_size_x = 64) in;
layout(binding = 0) buffer Data {{ uint x[]; }};
layout(push_constant) uniform Push {{ uint width; }};
shared uint s[2200];
void main() {{ uint t = gl_LocalInvocationID.x; uvec3 g = gl_GlobalInvocationID;
{body}
}}
"""


def worst(body, target="gfx1030", **options):
    shader = tepui.compile(kernel(body), target, **options)
    strides = cost_of(shader._binary, shader._settings).programs[0].strides
    assert all(each.addresses for each in strides)
    return round(max([each.times for each in strides], default=1), 1)


@pytest.mark.parametrize(
    ("body", "times"),
    [
        ("x[g.x + 1] = s[t * 33] + s[t / 2] + s[width];", 1),
        ("x[g.x] = s[t * 32 + width];", 32),
        ("x[g.x] = s[t * width] + s[x[t]];", 1),  # nothing says that these conflict
        ("if (t < 4) x[g.x] = s[t * 32];", 4),
        ("for (uint i = 0; i < width; i++) x[min(g.x * 4, width) + i] = i;", 4),
        ("x[g.x * width] = 1;", 32),
        ("atomicExchange(x[width], t);", 32),
        ("atomicAdd(x[width], t);", 1),  # the wave's are merged
        ("if (subgroupElect()) atomicAdd(x[width], t);", 1),
    ],
)
def test_an_address_is_followed_lane_by_lane(body, times):
    assert worst(body) == times


def test_a_given_stride_is_used():
    assert worst("x[g.x * width] = 1;", set={"width": 2}) == 2


def test_a_doubling_stride_costs_the_same_rolled_and_unrolled():
    body = "for (uint d = 2; d < 64; d *= 2) { s[d * t] += 1; barrier(); } x[g.x] = s[t];"
    unrolled, rolled = (tepui.compile(kernel(body), "gfx1030", disable=off).stats for off in ((), "unroll"))
    assert rolled["limit"] == "lds" and rolled["cost"] == pytest.approx(unrolled["cost"], rel=0.1)


@pytest.mark.parametrize(("target", "unit"), [("gfx1100", "lds"), ("mali-g52", "load_store")])
def test_the_cost_agrees_with_the_profile(target, unit):
    for stride in (1, 32):
        source = kernel(
            f"s[t] = t; barrier(); for (uint i = 0; i < 64; i++) g.y += s[t * {stride} + 2 * i]; x[t] = g.y;"
        )
        shader = tepui.compile(source, target)
        static = cost_of(shader._binary, shader._settings).units[unit]
        timed = tepui.profile(source, target, groups=1)
        assert 64 * static == pytest.approx(timed.data["units"][unit], rel=0.4)


def test_explain_names_the_line_and_the_cause():
    findings = tepui.explain(kernel("x[g.x * 32] = s[t * 32];"), "gfx1030").findings["gfx1030"]
    for start in ("Bank conflicts at line 8", "Accesses at line 8 are scattered"):
        assert any(finding.startswith(start) for finding in findings)


def test_the_atomics_of_all_cores_take_turns_at_one_word():
    one, own = (
        tepui.profile(kernel(f"atomicExchange(x[{index}], t);"), "gfx1030", groups=1 << 14)
        for index in ("0", "g.x")
    )
    assert (one.limit, one.lines[0]["line"]) == ("atomics", 8)
    assert own.limit != "atomics" and one.cycles > max(1 << 20, 5 * own.cycles)
