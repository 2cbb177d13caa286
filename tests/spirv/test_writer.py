"""What `-t spirv` writes: a valid module with the same interface and the same results."""

import numpy as np
import pytest

from tepui.analysis.types import infer_types
from tepui.frontend.spirv import read_spirv
from tepui.ir.declarations import format_declarations
from tepui.ir.interface import FIRST_BUILT_IN
from tepui.opt.pipeline import optimise
from tepui.opt.profile import Profile
from tepui.script.reader import read_script
from tepui.script.shaders import script_shaders
from tepui.sim.interp import Interpreter
from tepui.targets.spirv.listing import disassemble
from tepui.targets.spirv.writer import write_spirv
from tepui.verify import trials
from tepui.verify.steering import Search

VERTEX = """#version 460
layout(location = 0) in vec3 position;
layout(location = 1) in mat2 turn;
layout(location = 3) in ivec2 bones;
layout(location = 0) out Block { vec2 at; flat int which[2]; } block;
layout(location = 3, component = 2) noperspective centroid out vec2 late;
layout(set = 1, binding = 2) uniform Scene { mat4 views[4]; layout(row_major) mat3x2 skew; } scene;
layout(push_constant) uniform Push { int first; float size; };
invariant gl_Position;
out float gl_ClipDistance[5];
void main() {
    gl_Position = scene.views[bones.x & 3] * vec4(position, 1);
    gl_PointSize = size;
    for (int n = 0; n < 5; n++) gl_ClipDistance[n] = position[n % 3];
    block.at = turn * (scene.skew * position);
    block.which[0] = block.which[1] = 0;
    block.which[bones.y & 1] = gl_VertexIndex + gl_InstanceIndex * gl_BaseVertex + first;
    late = turn[bones.y & 1];
}"""

FRAGMENT = """#version 450
#extension GL_EXT_demote_to_helper_invocation : require
layout(location = 0) in vec4 at;
layout(location = 1) flat in uint which;
layout(location = 2) sample in vec2 fine;
layout(location = 0) out vec4 colour;
layout(location = 1) out ivec2 counts;
layout(depth_less) out float gl_FragDepth;
layout(binding = 0) uniform sampler2DArrayShadow shadows;
layout(binding = 1) uniform samplerCube sky;
layout(binding = 2) uniform isampler2DMS marks;
layout(binding = 3, input_attachment_index = 1) uniform subpassInput below;
layout(binding = 4) uniform sampler3D fog[2];
void main() {
    colour = texture(sky, at.xyz - 0.5, 0.5) * texture(shadows, at) + subpassLoad(below);
    colour += textureGradOffset(fog[1], at.wzy, dFdxFine(at.xyz), fwidth(at.xyz), ivec3(1, -1, 0));
    colour.xy += textureQueryLod(sky, at.xyz) + interpolateAtOffset(at, vec2(0.25)).zw + fine;
    colour.z += interpolateAtCentroid(at.x) + textureGather(shadows, at.xyz, at.w).y;
    if (at.x > 0.8) demote;
    if (at.y > 0.8) discard;
    counts = texelFetch(marks, ivec2(which & 1), gl_SampleID).xy + textureSamples(marks);
    counts.x += int(helperInvocationEXT());
    gl_FragDepth = gl_FrontFacing ? gl_FragCoord.z : 0.5;
    gl_SampleMask[0] = gl_SampleMaskIn[0];
}"""

DUAL_SOURCE = """#version 450
layout(early_fragment_tests) in;
layout(location = 0, index = 0) out vec4 colour;
layout(location = 0, index = 1) out vec4 weights;
void main() { colour = vec4(0.5); weights = gl_FragCoord; }"""

SHADERS = [(VERTEX, "vertex"), (FRAGMENT, "fragment"), (DUAL_SOURCE, "fragment")]
IDS = ["vertex", "fragment", "dual source"]


def interface_of(data):
    shader = read_spirv(data)
    for varying in shader.interface.inputs + shader.interface.outputs:
        if varying.location >= FIRST_BUILT_IN:
            varying.name = ""
    for binding in shader.interface.bindings:
        binding.aliased = False  # a buffer becomes so when it gets a view
    return {line for line in format_declarations(shader, False) if not line.startswith("file")}


@pytest.mark.parametrize(("text", "stage"), SHADERS, ids=IDS)
def test_the_interface_is_kept(text, stage, glsl, rewritten):
    data = glsl(text, stage)
    before, after = interface_of(data), interface_of(rewritten(data))
    assert before <= after
    assert all(line.startswith("binding") for line in after - before)  # views of the same buffers


@pytest.mark.parametrize(("text", "stage"), SHADERS, ids=IDS)
def test_the_results_are_kept(text, stage, glsl, rewritten):
    data = glsl(text, stage)
    evidence = Search(Interpreter(read_spirv(data), 32), 0, 0.2).run()
    assert evidence
    for found in evidence:
        after = trials.run(Interpreter(read_spirv(rewritten(data)), 32), found.trial).arrays
        for name, before in found.results.arrays.items():
            defined = ~found.results.poison.get(name, np.zeros(before.shape, bool))
            is_float = before.dtype == np.uint32 and name != "location 1"
            views = [
                array[defined].view(np.float32) if is_float else array[defined]
                for array in (after[name], before)
            ]
            np.testing.assert_allclose(*views, 1e-4, 1e-5 * is_float)


def test_only_what_an_invariant_output_needs_is_exact(glsl):
    data = glsl(
        """#version 450
        layout(location = 0) in float x; layout(location = 0) out float loose; invariant gl_Position;
        void main() { gl_Position = vec4(x * 3.0); loose = x + 1.0; }""",
        "vertex",
    )
    exact = {instr.op.name: instr.exact for instr in read_spirv(data).entry.instrs}
    assert (exact["fmul"], exact["fadd"]) == (True, False)


def test_a_composite_varying_that_has_lost_a_part_is_split(glsl):
    shader = read_spirv(glsl(VERTEX.replace("turn * ", "").replace("turn[bones.y & 1]", "turn[0]"), "vertex"))
    optimise(shader, Profile())
    del shader.interface.inputs[[varying.name for varying in shader.interface.inputs].index("turn[1]")]
    inputs = read_spirv(write_spirv(shader, infer_types(shader))).interface.inputs
    assert {(varying.name, varying.location) for varying in inputs} == {
        ("position", 0),
        ("turn[0]", 1),
        ("bones", 3),
    }


def test_interpolating_a_half_names_its_extension(glsl):
    """Debian 12's spirv-val refuses this even with the extension."""
    data = glsl(
        """#version 450
        #extension GL_AMD_gpu_shader_half_float : require
        layout(location = 0) in float16_t x; layout(location = 0) out float y;
        void main() { y = float(interpolateAtCentroid(x)); }""",
        "fragment",
    )
    shader = read_spirv(data)
    optimise(shader, Profile())
    assert b"SPV_AMD_gpu_shader_half_float" in write_spirv(shader, infer_types(shader))


def test_every_case_is_valid(case, rewritten, spirv_val):
    module = script_shaders(read_script(case))["compute"].spirv
    assert read_spirv(rewritten(module)).interface.stage == "compute"


def test_the_cases_pass_on_a_vulkan_driver(cases, cli, lavapipe):
    result = cli("run", *cases.values(), "-t", "vulkan")
    assert result.stdout.endswith(f"{len(cases)} passed, 0 failed, 0 skipped\n")


def test_floats_that_only_move_need_no_bitcast(glsl, rewritten):
    data = glsl("""#version 450
        layout(local_size_x = 8) in;
        layout(binding = 0) buffer Data { float values[]; };
        shared float tile[8];
        void main() {
            uint i = gl_LocalInvocationIndex;
            float a = values[i], b = 1.0;
            tile[i] = values[i + 8];
            barrier();
            for (uint n = 0; n < i; n++) { float old = a; a = b; b = n > 3 ? old : tile[n]; }
            values[i] = a * b;
        }""")
    assert not [row.text for row in disassemble(rewritten(data)) if "OpBitcast" in row.text]


@pytest.mark.parametrize(("text", "stage"), SHADERS[:2], ids=IDS[:2])
def test_a_listing_assembles_to_the_same_words(text, stage, glsl, rewritten, assemble):
    code = rewritten(glsl(text, stage))
    listing = "\n".join(row.text for row in disassemble(code))
    assert assemble(listing, "--preserve-numeric-ids")[20:] == code[20:]


def test_workers_can_use_the_driver_after_their_parent_has(cli, cases, lavapipe):
    first, second = cases["prefix_sum"], cases["signed_division"]
    assert cli("run", first, "-t", "vulkan").exit_code == 0
    assert cli("run", first, second, "-t", "vulkan", "-j", "2").exit_code == 0


def test_packing_halves_rounds_and_needs_no_narrow_type(glsl, rewritten, agreed):
    data = glsl("""#version 450
        layout(binding = 0) buffer Data { uint words[]; };
        void main() {
            vec2 wide = uintBitsToFloat(uvec2(words[0], words[1])), narrow = unpackHalf2x16(words[2]);
            words[0] = floatBitsToUint(unpackHalf2x16(packHalf2x16(wide)).x);
            words[1] = packHalf2x16(narrow.yx);
            words[2] = packHalf2x16(vec2(wide.y, 0)) | packHalf2x16(vec2(wide.y, 1)) << 16;
            words[3] = packHalf2x16(vec2(1, wide.y));
        }""")
    assert [row.text for row in disassemble(rewritten(data)) if "OpCapability" in row.text] == [
        "OpCapability Shader"
    ]
    just_over_one, two, one = 0x3F800001, 0x40000000, 0x3F800000
    assert agreed(data, [just_over_one, two, 0x3C004400, 0]) == [one, 0x44003C00, 0x40004000, 0x40003C00]


@pytest.mark.parametrize(
    "body",
    [
        "mediump float y = d[0] * 0.001; d[1] = y * 3.0;",
        "mediump float y = d[0] - 1000.0; d[1] = y + 1.0;",
        "float c = d[2]; mediump float y = d[0] * c, z = d[1] * c; d[1] = y + z;",
        "float c = d[2]; mediump float y = d[0] * c, z = d[1] * c, k = d[3]; d[4] = y * k; d[5] = z * k;",
        "mediump float y = d[0] - p, k = q; d[1] = y + k; d[2] = d[3] + p;",
        "mediump float y = d[0] * p, k = q; d[1] = y * k;",
        "mediump float y = d[0] * p + q; d[1] = y * 3.0; d[2] = d[3] + p;",
        "mediump float y = d[0] * p + q, z = d[0] * q + p; d[1] = y + z;",
        "mediump float y = d[0] * d[1] + d[2] * d[3], k = sin(d[4]); d[1] = y + k;",
    ],
    ids=["product", "sum", "factored", "regrouped", "offset", "scale", "rescaled", "collected", "chained"],
)
def test_a_highp_step_is_not_relaxed_by_joining_a_mediump_one(body, glsl, rewritten):
    assert relaxed_steps(body, glsl, rewritten) == {False}


def test_constants_that_meet_beyond_16_bits_are_not_relaxed(glsl, rewritten):
    assert relaxed_steps("mediump float y = d[0]; d[1] = y * 300.0 * 300.0;", glsl, rewritten) == {False}


def relaxed_steps(body, glsl, rewritten):
    blocks = "layout(binding = 0) buffer Data { float d[]; }; layout(binding = 1) uniform U { float p, q; };"
    shader = read_spirv(rewritten(glsl(f"#version 450\n{blocks} void main() {{ {body} }}")))
    return {instr.relaxed for instr in shader.entry.instrs if instr.op.name in ("fadd", "fmul")}


def test_aliased_buffers_stay_aliased(kernel, rewritten):
    data = kernel(
        """%other_own = OpAccessChain %to_word %other %u0 %i
        OpStore %other_own %u1
        %again = OpLoad %uint %own
        %sum = OpIAdd %uint %x %again
        OpStore %other_own %sum""",
        notes="""OpDecorate %data Aliased
        OpDecorate %other Aliased
        OpDecorate %other DescriptorSet 0
        OpDecorate %other Binding 1""",
        declarations="%other = OpVariable %to_data StorageBuffer",
    )
    assert [binding.aliased for binding in read_spirv(rewritten(data)).interface.bindings] == [True, True]
