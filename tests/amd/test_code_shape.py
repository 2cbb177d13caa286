"""What the AMD code should look like, and two of the faults that the design rules out."""

import numpy as np
import pytest

import tepui
from tepui.backend.mir import VECTOR
from tepui.compiler import Compiler
from tepui.errors import InternalError
from tepui.frontend.shader import SourceOptions
from tepui.frontend.source import shader_from_text
from tepui.script.backends import TargetBackend
from tepui.script.runner import run_file
from tepui.script.running import RunOptions
from tepui.targets.amd.machine import LANE_MASK, UNIFORM_BOOLEAN
from tepui.targets.amd.validate import check_booleans
from tepui.targets.base import Options

TEMPLATE = """#version 450
#extension GL_KHR_shader_subgroup_shuffle : require
#extension GL_EXT_nonuniform_qualifier : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x = 64) in;
layout(binding = 0) buffer Data { uint u[64]; float f[64]; };
layout(push_constant) uniform Push { uint a, b, c; };
layout(binding = 1) uniform sampler2D pictures[4];
layout(binding = 2) uniform usamplerBuffer ids;
shared uint tile[256];
void main() { uint i = gl_LocalInvocationIndex; BODY }
"""


def mnemonics(body, target="gfx1030", options=None, template=TEMPLATE):
    compiler = Compiler(target, options)
    stage = "comp" if template is TEMPLATE else "frag"
    source = shader_from_text(template.replace("BODY", body), SourceOptions(stage=stage))
    rows = compiler.target.listing(compiler.compile(compiler.read(source.spirv)))
    return " ".join(row.text.split()[0] for row in rows if row.unit)


@pytest.mark.parametrize(
    ("body", "present", "absent"),
    [
        ("if (a < b && c != 4) u[i] = 1;", "s_cbranch_scc", "v_cmp"),
        ("if (u[i] < a) u[i] = 1;", "v_cmpx", "s_cbranch"),
        ("u[i] = (a & 7) * 80 + i;", "s_mul", "v_m"),
        ("u[i] = bitfieldExtract(int(u[i]), 0, 8) * (int(i) - 32);", "v_mul_i32_i24", "v_mul_lo"),
        ("u[i] = u[i] * 17 + u[i + 1] * 7 ^ u[i + 2] * 24;", "v_lshl_add", "v_mul_lo"),
        ("tile[i] = a; barrier(); u[i] = tile[b];", "s_waitcnt_depctr s_barrier", "s_waitcnt s_barrier"),
        (
            "tile[i] = a; memoryBarrierShared(); barrier(); u[i] = tile[b];",
            "ds_write_b32 s_waitcnt_d",
            "s_waitcnt s_b",
        ),
        (
            "tile[i] = a; memoryBarrierShared(); u[i] = 1; barrier(); f[i] = tile[b];",
            "ds_write_b32",
            "depctr",
        ),
        ("f[i] = f[i] * 1.055 - 0.055;", "s_mov_b32", "v_mov_b32"),
        (
            "float t = f[i]; for (int n = 0; n < 30; n++) { float k = sqrt(n + 0.5);"
            "t = exp2(sin(t * k) * cos(t + k) + log2(t - k) * sin(t - 2 * k) + cos(t * 3 + k)); } f[i] = t;",
            "v_sin",
            "v_sqrt",
        ),
        ("f[i] = mod(f[i], 2.0);", "v_fract_f32", "v_floor"),
        ("float x = float(u[i]) + 0.25; f[i] = x - 4.0 * trunc(x / 4.0);", "v_fract_f32", "v_trunc"),
        ("float x = float(u[i]) - 0.25; f[i] = x - 4.0 * trunc(x / 4.0);", "v_trunc_f32", "v_fract"),
        ("u[i] = uint(uint64_t(u[i]) * 4 + pack64(uvec2(a, b)) >> 32);", "v_add_co_ci_u32", "v_cndmask"),
        ("u[i] = uint(int64_t(int(u[i])) * 16 >> 32);", "v_ashrrev_i32", "v_lshl_or"),
        ("u[i] = (u[i] << 3) + a;", "v_lshl_add_u32", "v_add_nc_u32"),
        ("f[i] = clamp(-abs(f[i]) * 3.0 + 1.0, 0.0, 1.0);", "v_fma_f32", "v_max"),
        ("f[i] = clamp(f[i], 2.0, 4.0);", "v_med3_f32", "v_min"),
        ("tile[i] = u[i]; barrier(); u[i] = tile[i + 5] ^ tile[i + 70];", "ds_read2_b32", "ds_read_b32"),
        ("uint n = 0; while (n * n < u[i]) n += a; u[i] = n;", "v_cmpx", "saveexec"),
    ],
)
def test_selection(body, present, absent):
    code = mnemonics(body)
    assert present in code
    assert absent not in code


def test_a_division_by_a_uniform_is_corrected_once_and_leaves_its_remainder():
    code = mnemonics("uint n = u[i], q = n / (a * b); u[i] = q ^ (n - q * a * b);")
    assert (code.count("v_mul_lo_u32"), code.count("v_cmp")) == (1, 1)


def test_a_large_array_in_registers_is_indexed_by_a_tree():
    code = mnemonics("uint r[16]; for (int n = 0; n < 16; n++) r[n] = u[i + n]; u[i] = r[u[i] & 15];")
    assert (code.count("v_cndmask"), code.count("v_cmp")) == (15, 4)


def test_loads_from_one_buffer_go_together():
    body = "u[i] = u[i] * texelFetch(ids, int(i)).x + u[i + 9] * texelFetch(ids, int(a + i)).x;"
    loads = [name for name in mnemonics(body).split() if name.startswith("buffer_load")]
    assert loads == sorted(loads)


FRAGMENT = """#version 450
layout(binding = 0) uniform sampler2D picture;
layout(location = 0) in vec2 at;
layout(location = 0) out vec4 colour;
void main() { BODY }
"""


def test_helpers_read_only_the_texels_that_a_derivative_needs():
    code = mnemonics("colour = texture(picture, texture(picture, at).xy);", template=FRAGMENT).split()
    first, second = (n for n, name in enumerate(code) if name == "image_sample")
    assert first < code.index("s_and_saveexec_b32") < second


def test_both_coarse_derivatives_start_from_one_corner():
    code = mnemonics("colour = vec4(dFdxCoarse(at.x), dFdyCoarse(at.x), 0, 0);", template=FRAGMENT)
    assert code.count("v_mov_b32_dpp") == 1


def test_a_late_discard_comes_before_the_textures_and_drops_dead_quads():
    body = "colour = texture(picture, texture(picture, at).xy); if (at.x < 0.5) discard;"
    before = mnemonics(body, template=FRAGMENT).partition("image_sample")[0]
    assert before.count("s_wqm") == 2
    assert "s_cbranch_scc0" in before


def test_a_combined_image_and_sampler_share_one_non_uniform_index():
    code = mnemonics("f[i] = textureLod(pictures[nonuniformEXT(u[i])], vec2(0.5), 0.0).x;")
    assert code.count("v_readfirstlane") == 1


def test_rdna3_shuffles_across_wave64_without_a_loop():
    code = mnemonics("u[i] = subgroupShuffle(i, u[i]);", "gfx1100", Options(64))
    assert "v_permlane64" in code
    assert "s_cbranch" not in code


@pytest.mark.parametrize("distance", [5, 37])
def test_rdna2_shuffles_within_and_across_the_halves_of_wave64(distance):
    source = TEMPLATE.replace("BODY", "u[i] = subgroupShuffle(3 * i, u[i]);")
    wanted = np.arange(128, dtype=np.uint32) ^ distance
    data = wanted.copy()
    tepui.compile(source, "gfx1030", stage="comp", wave=64).dispatch(1, Data=data.view(np.uint8))
    assert np.array_equal(data[:64], 3 * wanted[:64])
    assert "ds_bpermute" in mnemonics("u[i] = subgroupShuffle(i, u[i]);", "gfx1030", Options(64))


def test_rdna4_moves_a_uniform_float_for_a_chain_of_scalar_work():
    body = "float x = floor(sin(float(a)) * 43758.5); f[i] *= max(x * x, 3.0);"
    assert "v_readfirstlane_b32" in mnemonics(body, "gfx1201")
    assert "v_readfirstlane_b32" not in mnemonics("f[i] += sin(float(a)) * 3.0;", "gfx1201")


def test_rdna3_issues_independent_instructions_in_pairs():
    assert "v_dual_" in mnemonics(
        "vec4 v = vec4(f[i], f[i + 1], f[i + 2], f[i + 3]); v = v * v.yzwx + v * 3.0; f[i] = dot(v, v);",
        "gfx1100",
    )


def test_a_lane_mask_taken_for_a_uniform_boolean_is_caught():
    def plant(stage, program):
        if stage == "selected":
            check_booleans(program)
            logic = [
                i
                for block in program.blocks
                for i in block.instrs
                if str(getattr(i.payload, "op", "")) == "s_xor_b32"
            ]
            assert logic[0].results[0].number == LANE_MASK
            logic[0].results[0].number = UNIFORM_BOOLEAN
            check_booleans(program)

    options = Options()
    options.observe_machine = plant
    with pytest.raises(InternalError, match="takes a lane mask for a uniform boolean"):
        mnemonics("u[i] = (a < b) != (u[i] < c) ? 5 : i;", options=options)


@pytest.mark.parametrize("target", ["gfx1030", "mali-g52", "mali-g610"])
def test_phi_operands_matched_to_the_wrong_edges_are_caught(cases, target):
    def plant(stage, program):
        for block in program.blocks if stage == "scheduled" else []:
            phis = [phi for phi in block.phis if phi.results[0].bank == VECTOR]
            if block.loop_end >= 0 and len(phis) > 1:
                phis[0].operands[-1], phis[1].operands[-1] = phis[1].operands[-1], phis[0].operands[-1]

    options = Options()
    assert (
        run_file(str(cases["phi_back_edges"]), TargetBackend(target, options, {}), RunOptions()).status
        == "PASS"
    )
    options.observe_machine = plant
    assert (
        run_file(str(cases["phi_back_edges"]), TargetBackend(target, options, {}), RunOptions()).status
        == "FAIL"
    )


@pytest.mark.parametrize(("target", "wave"), [("gfx1030", 64), ("gfx1201", 32)])
def test_merged_atomics_give_each_lane_its_own_place(target, wave):
    body = "if (i % 3 > 0) f[i] = atomicAdd(u[0], 2); if (i % 3 < 1 || i > 99) f[i] = atomicAdd(u[1], i + 1);"
    assert mnemonics(body, target, Options(wave)).count("v_mbcnt_lo") >= 1
    data = np.zeros(128, np.uint32)
    shader = tepui.compile(TEMPLATE.replace("BODY", body), target, stage="comp", wave=wave)
    shader.dispatch(1, Data=data.view(np.uint8))
    lanes, places = np.arange(64), data[64:].view(np.float32)
    assert sorted(places[lanes % 3 != 0]) == list(range(0, data[0], 2)) and data[0] == 84
    starts, sizes = places[::3], lanes[::3] + 1
    assert sorted([0, *(starts + sizes)]) == sorted([*starts, data[1]]) and data[1] == sizes.sum()


def test_chains_that_cannot_pair_are_interleaved():
    source = """#version 450
        layout(binding = 0) uniform Matrices { mat4 a, b; };
        layout(binding = 1) buffer Data { mat4 product; };
        void main() { product = a * b; }"""
    assert tepui.compile(source, "gfx1100", stage="comp").assembly.count("s_delay_alu") < 10
