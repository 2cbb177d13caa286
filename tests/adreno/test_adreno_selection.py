"""What the Adreno code looks like, what it computes, and what is refused."""

import re

import numpy as np
import pytest

import tepui
from tepui.backend.regalloc.fit import Step
from tepui.errors import TepuiError
from tepui.targets.adreno.isa.table import A7XX
from tepui.targets.adreno.registers import Level
from tepui.targets.adreno.timing import TABLES

TARGETS = ("adreno-660", "adreno-740")
VARYINGS = "layout(location = 0) in vec4 v; layout(location = 0) out vec4 colour;"
WORDS = "layout(binding = 0) buffer Words { uint words[]; };"
IMAGE = "layout(binding = 0) uniform sampler2D image;"
SUBGROUPS = "".join(
    f"#extension GL_KHR_shader_subgroup_{name} : require\n"
    for name in ("arithmetic", "ballot", "clustered", "shuffle", "shuffle_relative", "vote")
)


def fragment(target, body, declarations="", **options):
    source = f"#version 450\n{declarations}\n{VARYINGS}\nvoid main() {{ {body} }}\n"
    return tepui.compile(source, target, stage="fragment", **options)


def compute(target, body, declarations="", size=64, **options):
    head = f"#version 450\n{declarations}\nlayout(local_size_x = {size}) in; {WORDS}"
    source = f"{head}\nvoid main() {{ uint i = gl_GlobalInvocationID.x; {body} }}\n"
    return tepui.compile(source, target, stage="compute", **options)


def main_part(shader):
    return shader.assembly.rpartition("shpe")[2]


def count(shader, pattern):
    return len(re.findall(pattern, main_part(shader)))


def run(shader, words, **given):
    array = np.array(words, np.uint32)
    shader.dispatch(1, words=array, **given)
    return array.tolist()


def test_signs_and_clamps_fold_into_the_arithmetic():
    shader = fragment("adreno-660", "colour.x = clamp(-v.x * v.y + v.w, 0.0, 1.0);")
    assert count(shader, r"mad\.f32 \(sat\).*\(neg\)") == 1
    assert count(shader, r"add\.f|mul\.f|min\.f|max\.f|xor") == 0


def test_a_sum_of_products_is_all_mads():
    shader = fragment("adreno-660", "colour.x = dot(v.xyz, vec3(3, 5, 7)) + v.w;")
    assert (count(shader, r"mad\.f32"), count(shader, r"add\.f|mul\.f")) == (3, 0)


@pytest.mark.parametrize("target", TARGETS)
def test_uniform_work_goes_to_the_preamble(target):
    body, block = "colour = v * sin(a) * sqrt(b);", "layout(binding = 0) uniform U { float a, b; };"
    shader = fragment(target, body, block)
    assert count(shader, "sin|sqrt|ldc") == 0
    assert shader.stats["categories"][2] == 8  # four varyings, and four products
    assert count(fragment(target, body, block, preamble=False), "sin|sqrt") == 2


def test_a_load_that_may_not_happen_stays_out_of_the_preamble():
    block = "layout(binding = 1) readonly buffer Table { uint n; uint table[]; };"
    shader = compute("adreno-660", "if (words[i] != 0) words[i] = table[n];", block)
    assert count(shader, "isam") == 2
    assert count(compute("adreno-660", "words[i] = table[n];", block), "isam") == 0


def test_an_element_that_may_be_unbound_is_not_queried_in_the_preamble():
    maps, query = "layout(binding = 0) uniform sampler2D maps[64];", "colour.xy = textureSize(maps[63], 0);"
    assert count(fragment("adreno-740", f"colour = v; if (v.x > 0) {query}", maps), "getsize") == 1
    assert count(fragment("adreno-740", f"colour = v; {query}", maps), "getsize") == 0


def test_a_texture_read_at_a_varying_is_done_before_the_shader_starts():
    shader = fragment("adreno-660", "colour = texture(image, v.xy);", IMAGE)
    assert (shader.stats["prefetches"], count(shader, "sam")) == (1, 0)


def test_mediump_is_done_in_half_registers():
    source = (
        "#version 310 es\nprecision mediump float; layout(location = 0) in vec4 v;"
        "layout(location = 0) out vec4 colour; void main() { colour = v * v.x + v.y; }"
    )
    shader = tepui.compile(source, "adreno-740", stage="fragment")
    assert count(shader, r"mad\.f16") and not count(shader, r"cov|mad\.f32")
    assert not count(tepui.compile(source, "adreno-740", stage="fragment", mediump=False), "hr")


def test_the_wave_is_wide_unless_that_cannot_help_or_subgroups_would_see_it():
    assert compute("adreno-660", "words[i] = 1;", size=256).stats["wave"] == 128
    assert compute("adreno-660", "words[i] = 1;", size=64).stats["wave"] == 64
    assert compute("adreno-660", "words[i] = subgroupAdd(i);", SUBGROUPS, 256).stats["wave"] == 64


def test_a_workgroup_that_meets_at_a_barrier_gets_few_enough_registers():
    body = "uint a[40]; for (int k = 0; k < 40; k++) a[k] = words[i + 1024 * k]; barrier();"
    shader = compute(
        "adreno-660", body + "for (int k = 0; k < 40; k++) words[i + 1024 * k] = a[39 - k];", size=1024
    )
    assert shader.stats["lanes"] >= 1024 and shader.stats["spills"]
    words = np.arange(40 * 1024).reshape(40, 1024)
    assert run(shader, words.ravel()) == words[::-1].ravel().tolist()


@pytest.mark.parametrize("index", ["words[i] & 0x3fffffffu", "words[i] - 0xc0000000u"])
def test_flags_in_the_top_bits_of_an_index_do_not_reach_the_address(index):
    shader = compute("adreno-660", f"words[i] = words[{index}];", size=1)
    assert run(shader, [0xC0000001, 7]) == [7, 7]


@pytest.mark.parametrize("wave", [64, 128])
@pytest.mark.parametrize("condition", ["true", "i % 3 != 1"])
def test_subgroups(wave, condition):
    body = f"""if ({condition}) {{
        uint x = words[i];
        words[i] = subgroupAdd(x); words[128 + i] = subgroupExclusiveAdd(x);
        words[256 + i] = subgroupShuffle(x, 3 * (i % 5) + 2); words[384 + i] = subgroupClusteredMax(x, 4);
        words[512 + i] = subgroupBallotExclusiveBitCount(subgroupBallot(x > 9));
    }}"""
    x = np.arange(128) * 7 % 31
    found = run(compute("adreno-740", body, SUBGROUPS, 128, wave=wave), [*x, *[0] * 512])
    active = [i for i in range(128) if condition == "true" or i % 3 != 1]
    for i in active:
        peers = [k for k in active if k // wave == i // wave]
        assert found[i::128] == [
            sum(x[peers]),
            sum(x[k] for k in peers if k < i),
            x[i - i % wave + 3 * (i % 5) + 2],
            max(x[k] for k in peers if k // 4 == i // 4),
            sum(x[k] > 9 for k in peers if k < i),
        ]


@pytest.mark.parametrize(("target", "robust"), [*zip(TARGETS, (False, True), strict=True)])
def test_uniforms_at_places_that_only_a_lane_knows(target, robust):
    blocks = """#extension GL_EXT_scalar_block_layout : require
        layout(binding = 1, scalar) uniform U { uint packed[7]; uvec3 triples[3]; };
        layout(push_constant) uniform P { uint pushed[5]; };
        const uint table[11] = uint[](2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31);"""
    body = "words[i] = packed[i % 7] + 10 * triples[i % 3].y + 1000 * pushed[i % 5] + 10000 * table[i % 11];"
    given = {"packed": np.arange(7), "triples": np.arange(9).reshape(3, 3), "pushed": np.arange(5)}
    primes = [2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31]
    expected = [i % 7 + 10 * (3 * (i % 3) + 1) + 1000 * (i % 5) + 10000 * primes[i % 11] for i in range(64)]
    shader = compute(target, body, blocks, robust_buffer_access=robust)
    assert bool(count(shader, "ldc")) == robust
    assert run(shader, [0] * 64, **given) == expected


@pytest.mark.parametrize(("rows", "in_file"), [(300, True), (400, False)])
def test_an_indexed_uniform_buffer_is_read_from_the_constant_file_if_it_fits(rows, in_file):
    table = ", ".join(str(3 * n) for n in range(rows // 3))
    declarations = (
        f"layout(binding = 1) uniform U {{ vec4 bones[{rows}]; }}; const uint table[] = {{{table}}};"
    )
    body = """uint at = words[i]; vec4 a = bones[at - 1], b = bones[at + 127], c = bones[i];
        float sum = float(i) * a.y - float(at) * b.w + float(i) * c.x;
        for (uint n = 0; n < 99 && float(at) < bones[n].z; n++) sum += 1.0;
        words[i] = uint(int(sum)) + table[i];"""
    shader = compute("adreno-740", body, declarations)
    assert bool(count(shader, "ldc")) != in_file and bool(count(shader, r"(mul|mad).*c<a0")) == in_file
    bones, i = np.arange(4 * rows).reshape(rows, 4), np.arange(64)
    at = 1 + i * 37 % 170
    sums = i * bones[at - 1, 1] - at * bones[at + 127, 3] + i * bones[i, 0] + np.where(at < 2, 99, 0)
    assert run(shader, at, bones=bones) == ((sums + 3 * i) % 2**32).tolist()


def test_halves_are_compared_and_selected_as_halves():
    source = """#version 310 es
        precision mediump float; layout(location = 0) in vec4 v; layout(location = 0) out vec4 colour;
        void main() {
            vec4 w = v * v.x + v.y;
            bool low = w.x < w.z, high = w.y >= w.w;
            colour = vec4(mix(w.w, -w.z, w.x < w.y), float(w.y < 0.5), float(low && !high), w.x) * w.y;
        }"""
    shader = tepui.compile(source, "adreno-740", stage="fragment")
    assert count(shader, r"sel\.b16 .*\(neg\)") and not count(shader, r"cov\.f|sel\.b32")
    assert tepui.check(source, "adreno-740", stage="fragment", effort=0.1)["fragment"].status == "PASS"


def test_predication_gives_the_same_results():
    body = "if (words[i] % 2 == 0) words[64 + i] = 1; else atomicAdd(words[128 + i], 2);"
    shader = compute("adreno-660", body, predicate=True)
    assert count(shader, "pred[tfe]") == 3 and not count(shader, r"br |jump")
    words = [*range(64), *[0] * 128]
    assert run(shader, words) == run(compute("adreno-660", body), words)


def test_a_branch_on_three_way_logic_compares_its_result():
    body = """uint w = words[i]; bool chosen = (w > 5 && w < 40) || w == 50; words[i + 64] = chosen ? i : 7;
        if (chosen) { words[i] = words[w + 128] + 100; }"""
    shader = compute("adreno-740", body)
    assert count(shader, "andg r")
    words = run(shader, [*range(64), *[0] * 128])
    assert words[:64] == [100 if 5 < w < 40 or w == 50 else w for w in range(64)]


@pytest.mark.parametrize(
    ("declarations", "body", "message"),
    [
        ("layout(set = 4, binding = 0) buffer B { uint b; };", "b = i;", "4 descriptor sets"),
        ("shared uint big[9000];", "big[i] = i; barrier(); words[i] = big[words[i]];", "shared memory"),
        (
            "#extension GL_EXT_shader_8bit_storage : require\nlayout(binding = 1) buffer B { uint8_t b[]; };",
            "b[i] = uint8_t(i);",
            "8-bit stores",
        ),
        (
            "layout(binding = 1, rgba8) uniform image2DMS many;",
            "imageStore(many, ivec2(i), 0, vec4(1));",
            "multisampled storage images",
        ),
    ],
)
def test_what_the_chip_lacks_is_refused_by_name(declarations, body, message):
    with pytest.raises(TepuiError, match=message):
        compute("adreno-660", body, declarations)


def test_waves_are_given_up_to_save_waits_for_loads_but_not_a_few_idle_slots():
    table = TABLES[A7XX]
    full, fewer = (Level(Step(units), lanes, 128) for units, lanes in ((48, 2048), (64, 1536)))
    assert full.cycles(table, 400, 8, 4) < fewer.cycles(table, 400, 0, 4)
    assert full.cycles(table, 400, 0, 12) > fewer.cycles(table, 400, 0, 2)


@pytest.mark.parametrize(("tested", "branches"), [("mode", 1), ("v.w", 0)])
def test_a_short_arm_is_branched_over_only_if_the_whole_wave_would_skip_it(tested, branches):
    body = f"colour = v; if ({tested} > 0.0) colour = v * v.x + v.wzyx * v.y;"
    shader = fragment("adreno-740", body, "layout(binding = 0) uniform U { float mode; };")
    assert count(shader, r"\bbr ") == branches
