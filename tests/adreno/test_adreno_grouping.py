"""Work that is regrouped, shared or moved to the preamble, and that it still computes the same."""

import re

import numpy as np
import pytest

import tepui

NUMBERS = (
    "layout(binding = 0) buffer N { float numbers[]; }; layout(binding = 1) uniform U { float p, q, r; };"
)
WORDS = "layout(binding = 0) buffer W { uint words[]; }; layout(binding = 1) uniform U { uint divisor; };"
SHUFFLES = "#extension GL_KHR_shader_subgroup_shuffle : require\n"
LANES = np.arange(64)


def kernel(body, declarations, target="adreno-740"):
    main = f"void main() {{ uint i = gl_LocalInvocationID.x; {body} }}"
    source = f"#version 450\n{declarations}\nlayout(local_size_x = 64) in;\n{main}"
    return tepui.compile(source, target, stage="compute")


def fragment(body, declarations=""):
    source = f"#version 450\n{declarations}\nlayout(location = 0) out vec4 colour;\nvoid main() {{ {body} }}"
    return tepui.compile(source, "adreno-740", stage="fragment")


def count(shader, pattern):
    """Outside the preamble, with each repeat."""
    lines = [line for line in shader.assembly.rpartition("shpe")[2].splitlines() if re.search(pattern, line)]
    return sum(1 + int((re.findall(r"rpt(\d)", line) or [0])[0]) for line in lines)


@pytest.mark.parametrize(
    ("expression", "instructions"),
    [
        ("x + (p * q + r * 3.0)", 1),
        ("(x * p + q) * 3.0", 1),
        ("(x - p) * 2.0 + y * q", 2),
        ("(x * p + q) + (r - x * q + y * 0.5)", 2),
        ("(x * p) * q + y * ((x * p) * r)", 3),
        ("abs(x) * p + y * abs(x) + abs(x) * y * y", 5),
    ],
)
def test_uniform_terms_meet_in_the_preamble(expression, instructions):
    shader = kernel(f"float x = numbers[i], y = numbers[i + 64]; numbers[i] = {expression};", NUMBERS)
    assert count(shader, r"mad\.f|add\.f|mul\.f") <= instructions
    numbers = np.random.default_rng(0).uniform(-2, 2, 128).astype(np.float32)
    uniforms = {"p": 1.5, "q": -0.75, "r": 2.25}
    expected = eval(expression, {"x": numbers[:64].copy(), "y": numbers[64:].copy(), **uniforms})
    shader.dispatch(1, numbers=numbers, **uniforms)
    np.testing.assert_allclose(numbers[:64], expected, atol=1e-5)


def test_an_infinite_uniform_is_not_spread_over_a_sum():
    shader, numbers = kernel("numbers[i] = (numbers[i] * p + q) * r;", NUMBERS), np.ones(64, np.float32)
    shader.dispatch(1, numbers=numbers, p=2, q=-1, r=np.inf)
    assert (numbers == np.inf).all()


def test_a_float_sign_does_not_pass_through_an_integer_product():
    body = "words[i] = floatBitsToUint(-uintBitsToFloat(words[i] * divisor)) * (divisor + 1u);"
    words = np.full(64, 0x40000001, np.uint32)
    kernel(body, WORDS).dispatch(1, words=words, divisor=1)
    assert (words == 0x80000002).all()


def test_an_exact_difference_is_still_scaled_whole():
    shader = kernel("numbers[i] = floor((numbers[i] * 0.0625 - p) / 3.0);", NUMBERS)
    numbers = (16 * (3 * LANES + 1000.5)).astype(np.float32)
    shader.dispatch(1, numbers=numbers, p=1000.5, q=0, r=0)
    assert numbers.tolist() == LANES.tolist()


def test_a_pixels_place_is_scaled_once():
    shader = fragment(
        "colour.xy = gl_FragCoord.xy * scale;", "layout(binding = 0) uniform U { vec2 scale; };"
    )
    assert count(shader, r"mul\.f") == 2


def test_an_element_that_may_be_unbound_is_not_read_in_the_preamble():
    body = (
        "if (gl_FragCoord.x > 1.0) colour = textureSize(images[1], 0).x * texelFetch(images[1], ivec2(0), 0);"
    )
    shader = fragment(body, "layout(binding = 0) uniform sampler2D images[2];")
    assert (count(shader, "getsize"), count(shader, "isam")) == (1, 1)


def test_a_mediump_value_goes_round_a_loop_in_16_bits():
    head = (
        "precision mediump float; layout(location = 0) in float v; layout(binding = 0) uniform U { int n; };"
    )
    body = "mediump float x = v * v; for (int k = 0; k < n; k++) x = fract(x * 3.0); colour.x = x * v;"
    assert count(fragment(body, head), r"cov\.f") == 0


@pytest.mark.parametrize(
    ("index", "sources", "by"),
    [("i / 16 + 5", LANES // 16 + 5, "movs"), ("i % 32", LANES % 32, "shfl"), ("63 - i", 63 - LANES, "shfl")],
)
def test_a_vectors_shuffles_share_a_loop_over_lanes_or_distances(index, sources, by):
    body = f"""uvec2 pair = subgroupShuffle(uvec2(words[i], words[i + 64]), {index});
        words[i] = pair.x; words[i + 64] = pair.y;"""
    shader, words = kernel(body, SHUFFLES + WORDS), np.arange(128, dtype=np.uint32) * 7
    assert (shader.stats["loops"], count(shader, by)) == (1, 2)
    shader.dispatch(1, words=words)
    assert words.tolist() == (7 * np.concatenate([sources, sources + 64])).tolist()


def test_a_shuffle_of_a_shuffle_has_its_own_loop():
    body = "uint from = (i * 5 + 1) % 64; words[i] = subgroupShuffle(subgroupShuffle(words[i], from), from);"
    words = LANES.astype(np.uint32)
    kernel(body, SHUFFLES + WORDS).dispatch(1, words=words)
    assert words.tolist() == (((LANES * 5 + 1) * 5 + 1) % 64).tolist()


@pytest.mark.parametrize("target", ["adreno-740", "apple-m1"])
def test_a_uniform_divisor_needs_one_correction(target):
    shader = kernel("uint a = words[i]; words[i] = a / divisor; words[i + 64] = a % divisor;", WORDS, target)
    assert target == "apple-m1" or count(shader, r"min\.u") == 1
    rng, top = np.random.default_rng(0), (1 << 32) - 1
    for divisor in [1, 2, 3, 641, 65535, 65537, (1 << 24) + 1, (1 << 31) - 1, (1 << 31) + 1, top]:
        last = top - top % divisor
        given = np.array([0, top, last, last - 1, divisor, divisor - 1, *rng.integers(0, top, 58)], np.uint32)
        words = np.tile(given, 2)
        shader.dispatch(1, words=words, divisor=divisor)
        assert words.tolist() == [*(given // np.uint32(divisor)), *(given % np.uint32(divisor))]


@pytest.mark.parametrize("target", ["adreno-660", "apple-m1", "mali-g52", "mali-g610"])
def test_a_waves_atomics_at_one_word_are_merged(target):
    body = """uint x = words[i]; atomicAdd(words[64], x); atomicMax(words[65], x);
        if (x % 3 == 0) words[i] = atomicAdd(words[66], 2u);
        if (x % 5 == 0) atomicOr(words[67], x);"""
    words = np.array([*LANES, 0, 0, 0, 0], np.uint32)
    kernel(body, WORDS, target).dispatch(1, words=words, divisor=1)
    assert words[64:].tolist() == [LANES.sum(), 63, 44, 63]
    assert sorted(words[:64:3]) == list(range(0, 44, 2))
