"""Whole shaders through the M1's back end and its simulator, against the interpreter."""

from pathlib import Path

import numpy as np
import pytest

import tepui
from tepui.errors import TepuiError

M1 = "apple-m1"
SHADERS = Path(__file__).parent / "shaders"
FROM_MALI = ["divergent_buffers.comp", "halves.frag", "halves.vert", "narrow.comp", "textures.frag"]
CHECKED = sorted(SHADERS.iterdir()) + [
    SHADERS.parent.parent / "mali" / "shaders" / name for name in FROM_MALI
]
FRAGMENT = """#version 450
    layout(binding = 0) uniform Constants { vec4 tint; float gain; };
    layout(location = 0) in vec4 shade;
    layout(location = 0) out vec4 colour;
    void main() { %s }"""


def main_program(source, stage="fragment", **options):
    shader = tepui.compile(source, M1, stage=stage, **options)
    return shader.assembly.partition("the preamble")[0], shader.stats


def test_case_passes(cli, case):
    result = cli("run", case, "-t", M1, "-j1")
    assert result.stdout.startswith("PASS"), result.stdout


@pytest.mark.parametrize("shader", CHECKED, ids=lambda path: path.name)
def test_machine_code_gives_the_interpreters_bits(shader):
    (verdict,) = tepui.check(shader, M1, effort=0.3).values()
    assert verdict.status == "PASS", verdict.why


@pytest.mark.parametrize(
    "given",
    [
        "rgba8",
        "bgra8",
        "rg16f",
        "r8g8b8a8_snorm",
        "r16g16_sscaled",
        "a2r10g10b10_unorm",
        "a2b10g10r10_sscaled",
        "r11f_g11f_b10f",
    ],
)
def test_the_prolog_converts_attributes(tmp_path, given):
    shader = tmp_path / "fetch.vert"
    shader.write_text("""#version 450
        layout(location = 0) in vec4 position;
        layout(location = 1) in ivec4 whole;
        layout(location = 0) flat out ivec4 passed;
        void main() { gl_Position = position; passed = whole; }""")
    (verdict,) = tepui.check(shader, M1, effort=0.3, vertex_formats={0: given, 1: "rgba8i"}).values()
    assert verdict.status == "PASS", verdict.why


@pytest.mark.parametrize("name", ["early_tests.frag", "kill_in_loop.frag"])
def test_shading_each_sample(tmp_path, name):
    shader = tmp_path / name
    shader.write_text(
        (SHADERS / name)
        .read_text()
        .replace("colour = ", "gl_SampleMask[0] = 6; colour = gl_SamplePosition.x + ")
    )
    (verdict,) = tepui.check(shader, M1, effort=0.3, samples=4, color_formats={0: "rgba16f"}).values()
    assert verdict.status == "PASS", verdict.why


def test_robust_loads_stay_inside_a_uniform_buffer():
    source = """#version 450
        layout(local_size_x = 4) in;
        layout(binding = 0) uniform Given { vec4 given[2]; };
        layout(binding = 1) buffer Seen { float seen[]; };
        void main() { seen[gl_LocalInvocationIndex] = given[gl_LocalInvocationIndex].y; }"""
    seen = np.ones(4, np.float32)
    shader = tepui.compile(source, M1, stage="compute", robust_buffer_access=True)
    run = shader.dispatch(1, {0: np.arange(8, dtype=np.float32), 1: seen})
    assert seen.tolist() == [1, 5, 0, 0] and not run.out_of_range


def test_the_element_before_an_array_is_its_neighbour_in_the_buffer():
    source = """#version 450
        layout(binding = 0) uniform Given { vec4 before, given[2]; };
        layout(binding = 1) buffer Seen { float seen[]; };
        void main() { seen[0] = given[int(seen[1]) - 1].y; }"""
    seen = np.zeros(2, np.float32)
    shader = tepui.compile(source, M1, stage="compute")
    shader.dispatch(1, {0: np.arange(12, dtype=np.float32), 1: seen}, allow_undefined=True)
    assert seen[0] == 1


def test_a_loop_that_loads_is_skipped_if_no_lane_enters_it():
    body = "colour = shade; for (int i = 0; i < int(gain); i++) colour += rows[i];"
    source = FRAGMENT.replace("float gain;", "float gain; vec4 rows[64];") % body
    assert "jmp_none" in main_program(source)[0].partition("jmp_any")[0]


def test_the_four_reads_of_a_shuffle_clear_their_index_once():
    source = """#version 450
        #extension GL_KHR_shader_subgroup_shuffle : require
        layout(local_size_x = 32) in; layout(binding = 0) buffer Words { uint words[]; };
        void main() {
            uint i = gl_LocalInvocationIndex;
            if (i % 3 != 0) words[i] = subgroupShuffle(i + 100, words[i]);
        }"""
    shader, lanes = tepui.compile(source, M1, stage="compute"), np.arange(32)
    assert shader.assembly.count("shuffle") == 4 and shader.assembly.count("r0h, 0\n") <= 2
    sources = (lanes * 7 % 10 * 3 + 1 + lanes % 2).astype(np.uint32)
    words = sources.copy()
    shader.dispatch(1, words=words)
    assert words.tolist() == (sources + 100 * (lanes % 3 != 0)).tolist()


def test_uniform_work_is_done_once():
    code, stats = main_program(FRAGMENT % "colour = shade * normalize(tint) * exp(gain);")
    assert "load" not in code and "exp2" not in code
    assert (stats["instructions"], stats["epilog_instructions"]) == (5, 3) and stats[
        "preamble_instructions"
    ] > 10


def test_grouping_uniform_terms_keeps_a_rounding_trick():
    source = FRAGMENT % "colour = vec4((shade.x + 12582912.0) - 12582912.0, gain - (shade.y + tint.y), 0, 1);"
    assert main_program(source)[0].count("fadd") == 3


def test_comparisons_modifiers_and_clamps_take_no_instruction():
    body = """colour = vec4(shade.x < -shade.y && shade.z > 0.5 ? shade.w : gain,
                            clamp(abs(shade.x) * shade.y, 0, 1), 0, 1);"""
    code, stats = main_program(FRAGMENT % body)
    assert code.count("csel") == 2 and stats["instructions"] == 5


def test_a_large_workgroup_gives_up_registers_to_fit_on_a_core():
    source = """#version 450
        layout(local_size_x = %d) in;
        layout(binding = 0) buffer Data { vec4 data[]; };
        void main() {
            vec4 held[20];
            uint t = gl_LocalInvocationIndex * 20;
            for (int i = 0; i < 20; i++) held[i] = data[t + i];
            barrier();
            for (int i = 0; i < 20; i++) data[t + i] = held[19 - i];
        }"""
    small, large = [main_program(source % size, "compute")[1] for size in (64, 1024)]
    assert small["spills"] == 0 and small["threads"] < 1024
    assert large["spills"] > 0 and large["threads"] == 1024


@pytest.mark.parametrize(
    ("source", "options", "words"),
    [
        (FRAGMENT % "colour = shade;", {"samples": 8}, "at most 4 samples"),
        (
            FRAGMENT.replace("vec4 colour", "vec4 colour[5]")
            % "for (int i = 0; i < 5; i++) colour[i] = shade;",
            {},
            "tile has 64",
        ),
    ],
    ids=["samples", "tile"],
)
def test_what_the_hardware_lacks_is_refused(source, options, words):
    with pytest.raises(TepuiError, match=words):
        main_program(source, **options)
