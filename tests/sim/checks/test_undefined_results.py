"""Divergent barriers and derivatives, memory never written, NaNs and `mediump`."""

import numpy as np
import pytest

import tepui
from tepui.errors import SimulationError

COMPUTE = """#version 450
#extension GL_KHR_shader_subgroup_arithmetic : require
layout(local_size_x = 48) in;
layout(binding = 0) buffer Data { float x[]; };
shared float tile[48], other[48];
shared uint count;
void main() { uint t = gl_LocalInvocationIndex;
"""
FRAGMENT = """#version 450
layout(binding = 0) uniform sampler2D picture;
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 colour;
void main() { colour = vec4(0);
"""
HALF_FILLED = "if (t < 16) tile[t] = 1; barrier();\n"


def dispatch(body, target="ir", **options):
    x = np.arange(48, dtype=np.float32)
    return tepui.compile(f"{COMPUTE}{body}\n}}\n", target).dispatch(1, x=x, **options)


def render(body, **options):
    shader = tepui.compile(f"{FRAGMENT}{body}\n}}\n", "gfx1030", stage="fragment")
    return shader.render(6, 6, picture=np.ones((2, 2, 4), np.float32), **options)


@pytest.mark.parametrize("target", ["ir", "gfx1030", "mali-g610"])
@pytest.mark.parametrize("body", ["if (t < 40) barrier();", "if (t >= 40) return; barrier();"])
def test_a_barrier_that_some_invocations_miss(body, target):
    message = r"barrier at \S*8 is in divergent control flow: invocation 0 .* invocation 40 .* does not"
    with pytest.raises(SimulationError, match=message):
        dispatch(body + " x[t] = 1;", target)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (
            HALF_FILLED + "float ignored = other[t];\nfloat a = tile[t];\nx[t] = a + 1;",
            r"invocation 16 .* `x\[16\]` at \S*11 .* never written: shared `tile`, read at \S*10",
        ),
        (HALF_FILLED + "other[t] = tile[t]; barrier();\nx[t] = other[47 - t];", r"`tile`, read at \S*9"),
        (HALF_FILLED + "if (tile[t] > 0) x[t] = 1;", "a branch at .* never written"),
        (HALF_FILLED + "x[t] = subgroupAdd(tile[t]);", "invocation 0 .* never written"),
        ("atomicAdd(count, 1); barrier(); x[t] = count;", "never written: shared `count`"),
        ("float a[4]; a[t & 1] = 1; x[t] = a[t & 3];", "invocation 2 .* never written: a local array"),
        (
            "float sum; for (uint n = 0; n < t; n++) sum += 1;\nx[t] = sum;",
            "a variable that was never written",
        ),
    ],
)
def test_a_result_that_depends_on_what_was_never_written(body, message):
    with pytest.raises(SimulationError, match=message) as caught:
        dispatch(body)
    assert dispatch(body, allow_undefined=True).bugs == [caught.value.message]


@pytest.mark.parametrize(
    "body",
    [
        HALF_FILLED + "float a = tile[t]; x[t] = t < 16 ? a : 0;",
        HALF_FILLED + "float a = subgroupInclusiveAdd(tile[t]); if (t < 16) x[t] = a;",
        "float a; if (t > 3) a = x[t]; if (t > 5) x[t] = a;",
        "if (x[0] < 0) barrier();",
    ],
)
def test_what_reaches_no_result_is_no_bug(body):
    assert dispatch(body).bugs == []


def test_a_derivative_is_a_bug_only_where_a_quad_parts():
    render("if (gl_FragCoord.x < 2) colour = vec4(dFdx(uv.x));")
    body = "if (gl_FragCoord.x < 3) colour = vec4(dFdx(uv.x));"
    message = r"pixel \(2, 0\), the output `colour` depends on a derivative in divergent control flow at \S*6"
    with pytest.raises(SimulationError, match=message):
        render(body)
    assert render(body, allow_undefined=True).shape == (6, 6, 4)


def test_a_texture_with_one_level_gets_only_a_warning():
    with pytest.warns(UserWarning, match="implicit derivatives in divergent control flow"):
        assert render("if (gl_FragCoord.x < 3) colour = texture(picture, uv);")[0, 2, 0] == 1


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (
            "float a = x[t] - 3;\nfloat b = sqrt(a);\nx[t] = b + 1;",
            r"9 makes a NaN in invocation 0 .*sqrt\(-3\)",
        ),
        ("x[t] = exp2(x[t] * 3);", "8 makes an infinity in invocation 43"),
    ],
)
def test_the_first_nan_or_infinity_is_found_on_request(body, message):
    dispatch(body)
    with pytest.raises(SimulationError, match=message):
        dispatch(body, find_nans=True)


def test_an_infinity_that_is_only_handed_on_is_not_blamed():
    assert (
        dispatch("x[t] = exp(max(uintBitsToFloat(0xFF800000u) * (x[t] + 1), 0));", find_nans=True).bugs == []
    )


def test_an_infinity_inside_a_built_in_function_is_not_blamed():
    assert dispatch("x[t] = pow(x[t], 2) + atan(1, x[t]);", find_nans=True).bugs == []


def test_what_only_dead_code_reads_need_not_be_bound():
    text = COMPUTE.replace("shared uint count;", "layout(binding = 1) uniform sampler2D spare;")
    text = text.replace("shared float", "layout(binding = 2) buffer More { float more; }; shared float")
    x = np.zeros(48, np.float32)
    tepui.compile(text + "float a = more + texture(spare, vec2(0)).x; x[t] = 1; }\n", "ir").dispatch(1, x=x)
    assert x.all()


def test_mediump_is_blamed_on_the_line_that_loses_most():
    body = "mediump float a = x[t];\nmediump float b = a * 0.5;\nmediump float c = b + 2048.0;\nx[t] = c;"
    dispatch(body, mediump_error=1)
    with pytest.raises(
        SimulationError, match=r"changes `x\[\d+\]` by 1, from .*:10 alone changes a result by 1"
    ):
        dispatch(body, mediump_error=0.9)
    with pytest.raises(SimulationError, match=r"changes the output `colour` of pixel"):
        render("mediump vec2 a = uv; colour.xy = a * a;", mediump_error=1e-6)
    with pytest.raises(SimulationError, match=r"changes the depth of pixel"):
        render("mediump vec2 a = uv; gl_FragDepth = a.x * a.y;", mediump_error=1e-6)
