"""The debugger from Python."""

import random
from pathlib import Path

import numpy as np
import pytest

import tepui

HERE = Path(__file__).parent
KERNEL = """#version 450
#extension GL_EXT_buffer_reference : require
layout(local_size_x = 4) in;
struct Light { vec3 colour; bool on; float taps[2]; };
layout(buffer_reference) buffer Ints { int v[]; };
layout(binding = 0) uniform U { layout(row_major) mat2x3 m; Ints far; } u;
layout(binding = 1) buffer B { uint count; float x[]; };
layout(constant_id = 0) const int TRIPS = 3;
shared ivec2 tile[4];
float halve(float v, out int sign) {
    sign = v < 0.0 ? -1 : 1;
    if (v < 0.0) return 0.0;
    return v / 2.0;
}
void main() {
    uint me = gl_LocalInvocationIndex;
    Light light = Light(vec3(1, 2, 3), true, float[](4.0, 5.0));
    light.taps[me & 1u] = 9.0;
    float some[3]; vec3 part;
    some[me % 3u] = u.m[1][2]; part.y = 7.0;
    int i = 100, sign;
    for (int i = 0; i < TRIPS; i++) {
        x[me] += halve(float(i) - 1.0, sign);
    }
    if (me == 1u) {
        tile[me] = ivec2(i, u.far.v[2]);
    }
    for (int k = 0; k < 2; k++) x[me] += some[me % 3u];
    x[me] += light.taps[0] + part.y;
}
"""


def start(target="gfx1030", **more):
    given = {
        "m": np.arange(6).reshape(2, 3),
        "far": np.array([5, 6, -7], np.int32),
        1: np.zeros(36, np.uint8),
    }
    return tepui.debug(KERNEL, target, stage="compute", set=given, **more)


def lines_of(go):
    return [stop.line if not stop.reason else stop.reason for stop in iter(go, None)]


@pytest.mark.parametrize("target", [name for name in tepui.list_targets() if name != "vulkan"])
def test_variables_have_their_source_names_and_shapes(target):
    with start(target, lane=1) as run:
        run.break_at(29)
        assert run.resume().line == 29
        assert run.locals == {
            "me": 1,
            "light": {"colour": [1, 2, 3], "on": True, "taps": [4, 9]},
            "some": [None, 5, None],
            "part": [None, 7, None],
            "i": 100,
            "sign": 1,
            "k": 2,
        }
        assert run["tile"] == [[None, None], [100, -7], [None, None], [None, None]]
        assert (run["u.m"], run["u.far.v"], run["TRIPS"]) == ([[0, 1, 2], [3, 4, 5]], [5, 6, -7], 3)
        assert (run["x.length()"], run["x[me]"], run["count"]) == (8, 10.5, 0)
        assert run.values("light.taps[0]") == {0: 9, 1: 4, 2: 9, 3: 4}
        assert run.resume() is None
        assert not run.differences and not run.outcome


def test_stepping_follows_the_lines():
    trip = [23, 22]
    assert lines_of(start(lane=1).next) == [17, 18, 20, 21, 22, *trip * 3, 25, 26, 28, 28, 28, 29, "returns"]
    steps = lines_of(start(lane=0).step)
    assert steps[5:10] == [23, 11, 12, "returns 0.0", 22] and "returns 0.5" in steps and 26 not in steps
    run = start()
    assert [run.until(23).line, run.until().line, run.finish().reason] == [23, 25, "returns"]


def test_lines_are_quoted_as_a_line_directive_numbers_them():
    source = """#version 450
    layout(local_size_x = 1) in; layout(binding = 0) buffer X { float x[]; };
    #line 1
    float twice(float a) {
        return a * float(__LINE__);
    }
    #line 1
    void main() {
        // the same number as the return
        x[0] = 1.0;
        x[1] = twice(x[0]);
    }"""
    stops = iter(tepui.debug(source, "ir", stage="compute").step, None)
    quoted = {(stop.line, stop.text) for stop in stops}
    assert {(4, "x[1] = twice(x[0]);"), (2, "return a * float(__LINE__);")} <= quoted


def test_frames_and_other_invocations():
    run = start()
    run.break_at("halve", "v > 0", temporary=True)
    assert run.resume().function == "halve"
    assert run.locals == {"v": 1, "sign": 1}
    assert [(each.function, each.line) for each in run.stack] == [("main", 23), ("halve", 11)]
    assert (run.up().line, run["i"]) == (23, 2)
    assert run.next().line == 22 and not run.breakpoints
    run.break_at(26)
    assert run.resume().lane == 1
    assert (run.follow(3).line, run["me"]) == (25, 3) and "waiting" in run.stop.reason
    assert run.next().line == 28 and run.stop.lane == 3
    assert run.restart().line == 16


def test_hlsl_through_glslang_keeps_its_calls_and_hides_the_wrapper(monkeypatch):
    monkeypatch.setattr("tepui.frontend.hlsl.driver.find_slang", lambda: None)
    monkeypatch.setattr("tepui.frontend.hlsl.driver.find_dxc", lambda: None)
    run = tepui.debug(HERE / "transpose.hlsl", "ir", lane=2)
    assert lines_of(run.next) == [15, 16, 17, 18, "returns"]
    run.restart(), run.break_at("slot"), run.resume()
    assert [each.line for each in run.stack] == [17, 9] and run.locals == {"row": 2, "column": 0}


def test_a_lane_of_a_later_batch_and_bad_requests():
    source = "#version 450\nlayout(local_size_x = 64) in; buffer B { uint x[]; };\nvoid main() {\n"
    source += "x[gl_GlobalInvocationID.x] += 1u; }\n"
    run = tepui.debug(source, "ir", stage="compute", lane=20_000)
    assert run["gl_WorkGroupID"] == [312, 0, 0] and "x" in run.made_up
    for bad in (lambda: run.follow(0), lambda: run.break_at(99), lambda: run.break_at("nothing"), run.up):
        with pytest.raises(tepui.UsageError):
            bad()
    with pytest.raises(tepui.UsageError, match="none is number 64"):
        tepui.debug(source, "ir", stage="compute", lane=64, groups=1)


def test_a_pixel_and_what_the_target_does_differently():
    source = """#version 450
layout(location = 0) in vec2 uv; layout(location = 0) out vec4 colour;
void main() {
    if (uv.x > 0.75) discard;
    mediump float third = uv.y; mediump float y = third * 0.333;
    colour = vec4(uv, y, 1);
}
"""
    run = tepui.debug(source, "mali-g610", stage="fragment", size=(4, 4), lane=(2, 1))
    assert run.values("uv.x") == {(2, 0): 0.625, (3, 0): 0.875, (2, 1): 0.625, (3, 1): 0.875}
    assert run["colour"] == [None] * 4 and run.finish() and run["colour.xy"] == [0.625, 0.375]
    assert run.resume() is None and "`colour`" in run.differences[0]
    run = tepui.debug(source, "ir", stage="fragment", size=(4, 4), lane=3)
    assert run.next() is None and run.warnings == ["pixel (3, 0) was discarded"]


def test_every_case_can_be_stepped_through(case):
    with tepui.debug(case, "ir") as run:
        for _ in range(10):
            assert run.stop.text and run.locals is not None
            if not run.step():
                break
        assert not run.stop or not run.resume()
        assert run.outcome.startswith("PASS") and not run.differences


@pytest.fixture(scope="module")
def stopped():
    with start(lane=1) as run:
        run.until(29)
        yield run


@pytest.mark.parametrize(
    ("expression", "value"),
    {
        "1 + 2 * 3 << 1": 14,
        "-7 / 2": -3,
        "me - 2": 2**32 - 1,
        "6 & 3 == 3": 0,
        "me > 0 ? light.colour.zx * 0.5 : 1.0": [1.5, 0.5],
        "not light.on or me == 1": True,
        "some[0] + 1": None,
        "me == 0 && some[0] > 0": False,
        "1 / 0": None,
        "max(sum(u.m), 0x10u)": 16,
        "any(isnan(x[2:4] / 0.0 * 0))": True,
    }.items(),
)
def test_expressions_mean_what_they_do_in_a_shader(stopped, expression, value):
    assert stopped[expression] == value


def test_no_expression_gives_a_traceback(stopped):
    words = (
        "me light light.taps some tile x u u.m u.far .v .xy .on ( ) [ ] : ? , + - * / % ! ~ << && == & 0 1 -1"
    )
    words = [
        *words.split(),
        "4294967296",
        "1e99",
        "0x",
        "1.5u",
        "é",
        "true",
        "len(",
        "any(",
        "min(",
        "dot(",
        "int(",
    ]
    chance, computed = random.Random(1), 0

    def expression(depth):
        forms = ["{}{}", "{}[{}]", "{}[{}:{}]", "{} ? {} : {}", "(~{})", "dot({},{})", "sum({})", "{}.x"]
        form = chance.choice([*forms, *(f"{{}} {sign} {{}}" for sign in ("+", "/", "*", ">>", "|", "||"))])
        return (
            form.format(*(expression(depth - 1) for _ in range(3)))
            if depth
            else chance.choice(words[:9] + words[-14:-5])
        )

    texts = [" ".join(chance.choices(words, k=chance.randint(0, 6))) for _ in range(700)]
    for text in [
        *texts,
        *(expression(chance.randint(1, 2)) for _ in range(700)),
        "(" * 199,
        "-" * 198 + "1",
        "(" * 9999,
    ]:
        try:
            stopped.value(text), stopped.values(text)
            computed += 1
        except tepui.UsageError:
            pass
    assert computed > 25


def test_what_a_control_shader_never_writes_is_no_difference():
    source = """#version 450
    layout(vertices = 3) out;
    layout(location = 0) out vec2 uv[];
    void main() {
        uv[gl_InvocationID] = vec2(1);
        gl_TessLevelOuter[gl_InvocationID] = 2;
    }"""
    with tepui.debug(source, "gfx1100", stage="tessellation_control") as run:
        run.resume()
        assert not run.differences


@pytest.mark.parametrize("target", ["mali-g610", "mali-t860"])
def test_a_vertex_that_the_target_divides_by_w_is_no_difference(target):
    source = """#version 450
    layout(location = 0) in vec4 p;
    layout(location = 0) noperspective out vec2 uv;
    void main() { uv = p.xy + 0.7; gl_Position = vec4(p.xyz + 0.7, 3); }"""
    with tepui.debug(source, target, stage="vertex") as run:
        run.resume()
        assert not run.differences


def test_a_script_need_not_bind_what_only_dead_code_reads(tmp_path):
    (tmp_path / "a.shader_test").write_text("""[compute shader]
#version 450
layout(binding = 0) buffer A { float a; };
layout(binding = 1) buffer B { float b; };
layout(binding = 2, rgba8) uniform image2D picture;
void main() { float unused = b + imageLoad(picture, ivec2(0)).x; a = 1; }

[test]
ssbo 0 4
compute 1 1 1
""")
    with tepui.debug(tmp_path / "a.shader_test", "gfx1030") as run:
        run.resume()
        assert not run.differences


def test_local_ids_follow_the_quads_of_a_derivative_group():
    source = """#version 450
    #extension GL_NV_compute_shader_derivatives : require
    layout(local_size_x = 4, local_size_y = 2) in;
    layout(derivative_group_quadsNV) in;
    layout(binding = 0) buffer B { uint x[]; };
    void main() {
        uint me = gl_GlobalInvocationID.x + 4 * gl_GlobalInvocationID.y;
        x[me] = gl_LocalInvocationIndex;
    }"""
    with tepui.debug(source, "ir", stage="compute", set={"x": np.zeros(8, np.uint32)}) as run:
        run.next()
        assert run.values("gl_LocalInvocationIndex") == run.values("me")
