"""GLSL.std.450 against NumPy in 64 bits, within the errors that Vulkan allows."""

import numpy as np
import pytest

from tepui.compiler import Compiler
from tepui.sim.load import load

COUNT = 512
ULP = 2.0**-23
INVERSE_TRIGONOMETRY = 4096 * ULP / 2

# Each has the range of its arguments, the true function, and the relative and absolute errors allowed.
FUNCTIONS = {
    "asin(x)": (-1, 1, lambda x, y, z: np.arcsin(x), INVERSE_TRIGONOMETRY, 0),
    "asin(x * 1e-6)": (-1, 1, lambda x, y, z: np.arcsin(x * 1e-6), INVERSE_TRIGONOMETRY, 0),
    "acos(x)": (-1, 1, lambda x, y, z: np.arccos(x), INVERSE_TRIGONOMETRY, 0),
    "atan(x)": (-4, 4, lambda x, y, z: np.arctan(x), INVERSE_TRIGONOMETRY, 0),
    "atan(x * 1e30)": (-4, 4, lambda x, y, z: np.arctan(x * 1e30), INVERSE_TRIGONOMETRY, 0),
    "atan(y, x)": (-4, 4, lambda x, y, z: np.arctan2(y, x), INVERSE_TRIGONOMETRY, 0),
    "tan(x)": (-1.5, 1.5, lambda x, y, z: np.tan(x), 1e-5, 0),
    "exp(x)": (-20, 20, lambda x, y, z: np.exp(x), 43 * ULP, 0),
    "log(x)": (0.01, 100, lambda x, y, z: np.log(x), 3 * ULP, 2.0**-21),
    "sinh(x)": (-10, 10, lambda x, y, z: np.sinh(x), 23 * ULP, 3 * ULP),
    "cosh(x)": (-10, 10, lambda x, y, z: np.cosh(x), 23 * ULP, 0),
    "tanh(x)": (-3, 3, lambda x, y, z: np.tanh(x), 10 * ULP, 3 * ULP),
    "tanh(x * 100.0)": (-3, 3, lambda x, y, z: np.tanh(x * 100), 10 * ULP, 3 * ULP),
    "asinh(x)": (-50, 50, lambda x, y, z: np.arcsinh(x), 5 * ULP, 2.0**-21),
    "acosh(x)": (1, 50, lambda x, y, z: np.arccosh(x), 1e-5, 2.0**-21),
    "atanh(x)": (-0.99, 0.99, lambda x, y, z: np.arctanh(x), 5 * ULP, 2.0**-21),
    "radians(x)": (-360, 360, lambda x, y, z: np.radians(x), ULP, 0),
    "degrees(x)": (-7, 7, lambda x, y, z: np.degrees(x), ULP, 0),
    "mod(x, 0.75)": (-7, 7, lambda x, y, z: np.mod(x, 0.75), 0, 8 * ULP),
    "mix(x, y, z)": (0, 1, lambda x, y, z: x * (1 - z) + y * z, 0, 2 * ULP),
    "mix(x * 1e30, y, sign(z))": (0.1, 1, lambda x, y, z: y, 0, 0),
    "mix(1e30, 0.5, sign(z))": (0.1, 1, lambda x, y, z: 0.5 + 0 * y, 0, 0),
    "step(x, y)": (-1, 1, lambda x, y, z: 1.0 * (y >= x), 0, 0),
    "smoothstep(0.0, 2.0, x)": (0, 2, lambda x, y, z: x * x / 4 * (3 - x), 5 * ULP, 0),
    "distance(vec2(x, y), vec2(z))": (-9, 9, lambda x, y, z: np.hypot(x - z, y - z), 4 * ULP, 0),
    "normalize(vec2(x, y)).y": (-9, 9, lambda x, y, z: y / np.hypot(x, y), 4 * ULP, 0),
    "cross(vec3(x, y, z), vec3(1, 2, 4)).y": (-1, 1, lambda x, y, z: z - 4 * x, 0, 4 * ULP),
    "reflect(vec2(x, y), vec2(0, 1)).y": (-1, 1, lambda x, y, z: -y, 0, 2 * ULP),
    "refract(vec2(0.6, -0.8), vec2(0, 1), x).x": (0.1, 3, lambda x, y, z: 0.6 * x * (x < 5 / 3), 2 * ULP, 0),
    "faceforward(x, y, z)": (-1, 1, lambda x, y, z: np.where(y * z < 0, x, -x), 0, 0),
    "determinant(mat3(x, y, 1, z, 2, 3, 0, 1, 5))": (
        -1,
        1,
        lambda x, y, z: 7 * x - 5 * y * z + z,
        0,
        16 * ULP,
    ),
}


@pytest.fixture(scope="module")
def results(glsl, interpret):
    lines = [
        f"at = {n * COUNT} + i; x = data[at].x; y = data[at].y; z = data[at].z; data[at].w = {call};"
        for n, call in enumerate(FUNCTIONS)
    ]
    data = glsl(f"""#version 450
        layout(local_size_x = {COUNT}) in;
        layout(binding = 0) buffer Data {{ vec4 data[]; }};
        void main() {{ uint i = gl_LocalInvocationIndex, at; float x, y, z; {"".join(lines)} }}""")
    rng = np.random.default_rng(1)
    arguments = np.array(
        [rng.uniform(low, high, (COUNT, 4)) for low, high, *_ in FUNCTIONS.values()], np.float32
    )
    arguments[:, :2, 0] = [row[:2] for row in FUNCTIONS.values()]
    return dict(zip(FUNCTIONS, interpret(data, arguments).astype(np.float64), strict=True))


@pytest.mark.parametrize("call", FUNCTIONS)
def test_a_function_is_as_precise_as_vulkan_asks(call, results):
    *_, function, relative, absolute = FUNCTIONS[call]
    x, y, z, found = results[call].T
    np.testing.assert_allclose(found, function(x, y, z), relative, absolute)


@pytest.mark.parametrize("size", [2, 3, 4])
def test_inverse_products_and_transpose(size, glsl, every_way):
    data = glsl(f"""#version 450
        layout(binding = 0, std140) buffer Data {{ mat{size} a, b; layout(row_major) mat{size} c; }};
        void main() {{ a = inverse(a) * transpose(b) + outerProduct(c[0] * b, b * c[1]); }}""")
    memory = np.random.default_rng(size).uniform(-1, 1, (3, size, 4)).astype(np.float32)
    a, b, c = memory[0, :, :size].T, memory[1, :, :size].T, memory[2, :, :size]
    expected = np.linalg.inv(a) @ b.T + np.outer(c[:, 0] @ b, b @ c[:, 1])
    for result in every_way(data, memory).values():
        np.testing.assert_allclose(result[0, :, :size].T, expected, 1e-4, 1e-5)


def test_narrowing_follows_its_rounding_mode(kernel, interpret):
    values = np.array([1.0007, -1.0007, 1.0002, -1.0002, 70000, -1e-9, 2.5, np.inf], np.float32)
    above = 1 + 2.0**-10
    for mode, expected in {
        "RTZ": [1, -1, 1, -1, 65504, 0, 2.5, np.inf],
        "RTP": [above, -1, above, -1, np.inf, 0, 2.5, np.inf],
        "RTN": [1, -above, 1, -above, 65504, -(2.0**-24), 2.5, np.inf],
    }.items():
        data = kernel(
            """%f = OpBitcast %float %x
            %h = OpFConvert %half %f
            %g = OpFConvert %float %h
            %r = OpBitcast %uint %g
            OpStore %own %r""",
            head="OpCapability Float16",
            notes=f"OpDecorate %h FPRoundingMode {mode}",
            declarations="%half = OpTypeFloat 16",
        )
        assert interpret(data, values).tolist() == expected


def test_comparisons_know_nan(kernel, agreed):
    names = [
        f"OpF{order}{test}"
        for order in ("Ord", "Unord")
        for test in ("Equal", "NotEqual", "LessThan", "GreaterThanEqual", "GreaterThan", "LessThanEqual")
    ]
    body = "%f = OpBitcast %float %x\n%r0 = OpCopyObject %uint %u0\n"
    for n, name in enumerate(names):
        body += f"""%c{n} = {name} %bool %f %one
        %bit{n} = OpSelect %uint %c{n} %u1 %u0
        %twice{n} = OpIMul %uint %r{n} %u2
        %r{n + 1} = OpIAdd %uint %twice{n} %bit{n}\n"""
    data = kernel(body + "OpStore %own %r12", declarations="%one = OpConstant %float 1")
    values = np.array([0, 1, 2, np.nan] * 2, np.float32).view(np.uint32)
    assert agreed(data, values) == [0b011001_011001, 0b100101_100101, 0b010110_010110, 0b000000_111111] * 2


@pytest.mark.parametrize("target", ["gfx1030", "mali-g52", "mali-g610"])
@pytest.mark.parametrize("bits", [16, 32])
@pytest.mark.parametrize(
    "asking", ["OpExecutionMode %main SignedZeroInfNanPreserve {}", "OpDecorate %y FPFastMathMode None"]
)
@pytest.mark.parametrize(
    ("call", "function"),
    [
        ("Sin %f", np.sin),
        ("Cos %f", np.cos),
        ("Tan %f", np.tan),
        ("Atan2 %f %one", lambda x: np.arctan2(x, 1)),
        ("Atan2 %one %f", lambda x: np.arctan2(1, x)),
        ("Normalize %f", np.sign),
    ],
)
def test_a_function_gives_nan_where_the_shader_asks(kernel, interpret, target, bits, asking, call, function):
    convert, real = ("OpFConvert", "%half") if bits == 16 else ("OpCopyObject", "%float")
    data = kernel(
        f"""%wide = OpBitcast %float %x
        %f = {convert} {real} %wide
        %y = OpExtInst {real} %glsl {call}
        %z = {convert} %float %y
        %r = OpBitcast %uint %z
        OpStore %own %r""",
        head="OpCapability Float16\nOpCapability SignedZeroInfNanPreserve",
        notes=asking.format(bits),
        declarations=f"%half = OpTypeFloat 16\n%one = OpConstant {real} 1",
    )
    values = np.array([np.nan, -np.nan, np.inf, -np.inf, 0.5, -1, 2, -3], np.float32)
    compiler = Compiler(target)
    found = interpret(data, values, executable=load(target, compiler.compile(compiler.read(data))))
    with np.errstate(invalid="ignore"):
        np.testing.assert_allclose(found, function(values), 2e-3, 1e-3, equal_nan=True)


def test_unpacking_reaches_the_ends_of_its_range_and_divides_constants_exactly(glsl, interpret):
    data = glsl("""#version 450
        layout(binding = 0) buffer Data { vec4 ends; vec2 halves[2]; float third; uint ones, extremes; };
        void main() {
            ends = vec4(unpackUnorm4x8(ones).w, unpackSnorm4x8(extremes).xyw);
            halves = vec2[](unpackUnorm2x16(ones), unpackSnorm2x16(extremes ^ 0x7F00u | 0xFFu));
            uint three = 3u;
            third = unpackUnorm4x8(three).x;
        }""")
    result = interpret(data, [0] * 9 + [0xFFFFFFFF, 0x8000007F]).view(np.float32)
    assert result[:9].tolist() == [1, 1, 0, -1, 1, 1, 1, -1, np.float32(3 / 255)]
