"""AmberScript: what passes, what fails and what is skipped."""

import random
import re
from pathlib import Path

import pytest
from PIL import Image

import tepui
from damage import damaged_text
from tepui.api.testing import backend_for
from tepui.driver.settings import settings_from
from tepui.errors import TepuiError, is_bug
from tepui.script.amber.parser import parse_amber
from tepui.script.amber.runner import AmberTest, _with_subgroup_size
from tepui.script.backends import TargetBackend, runnable_targets
from tepui.script.running import RunOptions

SAMPLE = Path(__file__).parent.parent / "samples/every_command.amber"
NUMBERS = "BUFFER b DATA_TYPE float DATA 1 2 END\n"
PIXELS = "IMAGE i FORMAT B8G8R8A8_UNORM DIM_2D WIDTH 2 HEIGHT 1 DATA 0 0 255 255  255 0 0 255 END\n"
WIDTH = """SHADER compute s GLSL
#version 450
#extension GL_KHR_shader_subgroup_basic : require
layout(local_size_x = 64) in;
layout(binding = 0) buffer B { uint size; };
void main() { if (gl_LocalInvocationIndex == 0) size = gl_SubgroupSize; }
END
BUFFER b DATA_TYPE uint32 DATA 0 END
PIPELINE compute p
  ATTACH s
  BIND BUFFER b AS storage DESCRIPTOR_SET 0 BINDING 0
  SUBGROUP s
    REQUIRED_SIZE %s
  END
END
RUN p 1 1 1
EXPECT b IDX 0 EQ %s
"""


def run(text, target="ir", file="test.amber"):
    outcome = AmberTest(f"#!amber\n{text}", file, RunOptions()).run(TargetBackend(target))
    return f"{outcome.status} {outcome.why}".strip()


@pytest.fixture(scope="module")
def sample():
    return AmberTest(SAMPLE.read_text(), str(SAMPLE), RunOptions())


@pytest.mark.parametrize("target", [each for each in runnable_targets() if each != "vulkan"])
def test_compute_and_graphics_pass_on_every_target(sample, target):
    outcome = sample.run(TargetBackend(target))
    assert (outcome.status, outcome.why) == ("PASS", "")


def test_the_api_runs_a_script_as_windows_saves_it(tmp_path):
    path = tmp_path / "café.amber"
    path.write_text(SAMPLE.read_text(), "utf-8-sig", newline="\r\n")
    outcome = tepui.run_test(path, "ir")
    assert outcome, outcome.why
    assert outcome.picture[:, 3].tolist() == [[255, 0, 255, 255]] * 2 + [[0, 0, 255, 255]] * 2


def test_a_folder_stands_for_scripts_in_both_languages(cli, tmp_path):
    (tmp_path / "a.amber").write_text(f"#!amber\n{NUMBERS}EXPECT b IDX 4 EQ 2")
    (tmp_path / "b.amber").write_text(f"#!amber\n{NUMBERS}EXPECT b IDX 4 EQ 3")
    (tmp_path / "c.amber").write_text("[require]\nsparseBinding\n[test]\n")
    (tmp_path / "d.amber").write_text(NUMBERS)
    result = cli("run", tmp_path, "-j1")
    assert result.exit_code == 1
    assert result.stdout.replace(f"{tmp_path}/", "").splitlines() == [
        "PASS a.amber",
        "FAIL b.amber: line 3: b at byte 4: expected 3.0, actual 2.0 (1 of 1 values differ)",
        "SKIP c.amber: requires sparseBinding",
        "FAIL d.amber: not a shader test: it has no section such as [test], and does not start with #!amber",
        "1 passed, 2 failed, 1 skipped",
    ]


def test_spec_wins_over_specialize_and_must_name_a_constant(cli):
    assert "expected 6.25, actual 2.5" in cli("run", SAMPLE, "--spec", "3=1.0").stdout
    assert "no specialization constant with id 4; the ids are 3" in cli("run", SAMPLE, "--spec", "4=1").stderr


def test_other_commands_refuse_it_by_name():
    with pytest.raises(TepuiError, match="AmberScript can only be run"):
        tepui.compile(SAMPLE, "gfx1030")


@pytest.mark.parametrize(
    ("holds", "fails"),
    [
        ("b IDX 0 EQ 1 2", "b IDX 0 EQ 1 2.001"),
        ("b IDX 0 NE 2 1", "b IDX 0 NE 2 2"),
        ("b IDX 4 LE 2", "b IDX 4 LT 2"),
        ("b IDX 4 GE 2", "b IDX 4 GT 2"),
        ("b IDX 4 TOLERANCE 0.5 EQ 2.4", "b IDX 4 TOLERANCE 0.5% EQ 2.4"),
        ("b IDX 4 EQ 2", "b IDX 4 EQ 2 0"),
        ("b EQ_BUFFER b", "b EQ_BUFFER c"),
        ("b RMSE_BUFFER c TOLERANCE 1.42", "b RMSE_BUFFER c TOLERANCE 1.41"),
        ("i IDX 0 0 SIZE 1 1 EQ_RGB 255 0 0", "i IDX 0 0 SIZE 2 1 EQ_RGB 255 0 0"),
        ("i IDX 1 0 SIZE 1 1 EQ_RGBA 0 0 255 255", "i IDX 1 0 SIZE 1 1 EQ_RGBA 0 0 255 254"),
        ("i EQ_HISTOGRAM_EMD_BUFFER j TOLERANCE 0", "i EQ_HISTOGRAM_EMD_BUFFER k TOLERANCE 0.4"),
    ],
)
def test_expectations(holds, fails):
    declared = (
        f"{NUMBERS}{PIXELS}BUFFER c DATA_TYPE float DATA 1 4 END\n"
        "IMAGE j FORMAT B8G8R8A8_UNORM DIM_2D WIDTH 2 HEIGHT 1 DATA 255 0 0 255  0 0 255 255 END\n"
        "IMAGE k FORMAT B8G8R8A8_UNORM DIM_2D WIDTH 2 HEIGHT 1 FILL 0\n"
    )
    assert run(f"{declared}EXPECT {holds}") == "PASS"
    assert run(f"{declared}EXPECT {fails}").startswith("FAIL line 7: ")


@pytest.mark.parametrize(
    ("declared", "words"),
    [
        ("vec3<int32> DATA 1 2 3 4 5 -1 END", [1, 2, 3, 0, 4, 5, 0xFFFFFFFF, 0]),
        ("int32[] STD140 DATA 1 2 END", [1, 0, 0, 0, 2, 0, 0, 0]),
        ("mat2x2<uint32> STD140 DATA 1 2 3 4 END", [1, 2, 0, 0, 3, 4, 0, 0]),
        ("mat2x2<uint32> DATA 1 2 3 4 END", [1, 2, 3, 4]),
        ("uint8 SIZE 4 SERIES_FROM 254 INC_BY 1", [0x0100FFFE]),
        ("vec2<int16> SIZE 1 FILL -2.0", [0xFFFEFFFE]),
        ("uint8 DATA 272 -1 0 0 END", [0xFF10]),
        ("float16 DATA 1 -2 END", [0xC0003C00]),
        ("uint64 DATA 0x100000002 END", [2, 1]),
    ],
)
def test_layouts(declared, words):
    assert parse_amber(f"BUFFER b DATA_TYPE {declared}").buffers["b"].initial.view("u4").tolist() == words


def test_files_are_found_beside_the_script(tmp_path):
    (tmp_path / "numbers.txt").write_text("1 2\n3")
    (tmp_path / "bytes.bin").write_bytes(b"\x05\x06")
    Image.new("RGBA", (1, 1), (9, 8, 7, 6)).save(tmp_path / "dot.png")
    script = """BUFFER t DATA_TYPE int32 SIZE 3 FILE TEXT numbers.txt
        BUFFER b DATA_TYPE uint8 SIZE 2 FILE BINARY bytes.bin
        BUFFER p FORMAT R8G8B8A8_UNORM FILE PNG dot.png
        EXPECT t IDX 0 EQ 1 2 3
        EXPECT b IDX 0 EQ 5 6
        EXPECT p IDX 0 0 SIZE 1 1 EQ_RGBA 9 8 7 6"""
    assert run(script, file=str(tmp_path / "test.amber")) == "PASS"


def test_images_and_texel_buffers_read_three_channels_alike():
    """Amber stores 1 2 3 0 4 5 6 0, and Vulkan reads that three bytes at a time."""
    script = """SHADER compute s GLSL
        #version 450
        layout(binding = 0) uniform usampler2D image;
        layout(binding = 1) uniform usamplerBuffer texels;
        layout(binding = 2) buffer B { uvec4 found[]; };
        void main() { found[0] = texelFetch(image, ivec2(1, 0), 0); found[1] = texelFetch(texels, 1); }
        END
        IMAGE i FORMAT R8G8B8_UINT DIM_2D WIDTH 2 HEIGHT 1 DATA 1 2 3  4 5 6 END
        BUFFER b DATA_TYPE uint32 SIZE 8 FILL 9
        SAMPLER sampler
        PIPELINE compute p
          ATTACH s
          BIND BUFFER i AS combined_image_sampler SAMPLER sampler DESCRIPTOR_SET 0 BINDING 0
          BIND BUFFER i AS uniform_texel_buffer DESCRIPTOR_SET 0 BINDING 1
          BIND BUFFER b AS storage DESCRIPTOR_SET 0 BINDING 2
        END
        RUN p 1 1 1
        EXPECT b IDX 0 EQ 0 4 5 1  0 4 5 1"""
    assert run(script) == "PASS"


def test_a_required_subgroup_size_is_met_or_skipped():
    assert run(WIDTH % (64, 64), "gfx1030") == "PASS"
    assert run(WIDTH % ("MIN", 32), "gfx1030") == "PASS"
    assert run(WIDTH % (64, 64), "mali-g52") == "SKIP line 10: requires a subgroup size of 64"


def test_target_env_wins_over_the_version_comment(tool):
    """OpCopyLogical is new in SPIR-V 1.4, and Amber never reads the comment."""
    tool("spirv-as")
    script = """SHADER compute s SPIRV-ASM TARGET_ENV spv1.4
; Version: 1.0
        OpCapability Shader
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main "main"
        OpExecutionMode %main LocalSize 1 1 1
        %void = OpTypeVoid
        %int = OpTypeInt 32 1
        %one = OpTypeStruct %int
        %other = OpTypeStruct %int
        %zero = OpConstantNull %one
        %function = OpTypeFunction %void
        %main = OpFunction %void None %function
        %start = OpLabel
        %copy = OpCopyLogical %other %zero
        OpReturn
        OpFunctionEnd
        END"""
    assert run(script) == "PASS"


@pytest.mark.parametrize(("depth", "shaded"), [("", 0), ("gl_FragDepth = 0.25;", 1)])
def test_early_and_late_tests_are_early_unless_the_shader_writes_depth(depth, shaded):
    script = f"""DEVICE_EXTENSION VK_AMD_shader_early_and_late_fragment_tests
        SHADER vertex v PASSTHROUGH
        SHADER fragment f GLSL
        #version 450
        #extension GL_AMD_shader_early_and_late_fragment_tests : require
        layout(early_and_late_fragment_tests_amd) in;
        layout(binding = 0) buffer B {{ int shaded; }};
        void main() {{ shaded = 1; {depth} }}
        END
        BUFFER b DATA_TYPE int32 DATA 0 END
        PIPELINE graphics p
          ATTACH v
          ATTACH f
          FRAMEBUFFER_SIZE 2 2
          BIND BUFFER b AS storage DESCRIPTOR_SET 0 BINDING 0
          DEPTH
            TEST on
            COMPARE_OP never
          END
        END
        RUN p DRAW_RECT POS 0 0 SIZE 2 2
        EXPECT b IDX 0 EQ {shaded}"""
    assert [run(script, target) for target in ("ir", "spirv", "gfx1030")] == ["PASS"] * 3


@pytest.mark.parametrize(
    ("script", "ending"),
    [
        ("DEVICE_FEATURE sparseBinding", "SKIP requires sparseBinding"),
        ("SHADER compute k OPENCL-C\nEND", "SKIP line 2: OpenCL kernels are not supported"),
        (
            "DEVICE_FEATURE sparseBinding\nEXPCT",
            "FAIL line 3: 'EXPCT' is not a command: did you mean EXPECT?",
        ),
        (f"{NUMBERS}EXPECT c IDX 0 EQ 1", "FAIL line 3: there is no buffer named c"),
        (f"{NUMBERS}{NUMBERS}", "FAIL line 3: there is already a buffer named b"),
        ("BUFFER b DATA_TYPE float DATA 1 2", "FAIL line 2: DATA has no END"),
        ("BUFFER b DATA_TYPE float DATA 1,5 END", "FAIL line 2: expected a number, found '1,5'"),
        ("BUFFER b DATA_TYPE int32 DATA 1.5 END", "FAIL line 2: 1.5 is not a value of the type int32"),
        ("BUFFER b DATA_TYPE uint8 DATA 0 END\nEXPECT b IDX 0 EQ 256", "FAIL line 3: 256 is not .* uint8"),
        (
            "SHADER vertex v PASSTHROUGH\nPIPELINE graphics p\nATTACH v\n"
            "SHADER_OPTIMIZATION v\n-O --graphics-robust-access\nEND\nEND",
            "SKIP line 6: the pass --graphics-robust-access is not supported",
        ),
        ("BUFFER b DATA_TYPE float SIZE 4000000000 FILL 0", "FAIL line 2: .*limit.*"),
        ("SHADER compute s GLSL\n#version 450\nvoid main() { x; }\nEND", "FAIL line 4: .*'x'.*"),
        ("", "FAIL the script has no shader and no command"),
    ],
)
def test_what_is_lacking_skips_and_what_is_wrong_fails(script, ending):
    assert re.fullmatch(ending.replace("?", r"\?"), run(script))


def test_damaged_text_is_read_or_refused_with_its_file():
    text, rng, refused = SAMPLE.read_text(), random.Random(1), 0
    for _ in range(300):
        try:
            parse_amber(damaged_text(rng, text), "damaged.amber")
        except TepuiError as error:
            assert error.file == "damaged.amber" and not is_bug(error)
            refused += 1
    assert 50 < refused < 300


def test_a_required_size_keeps_the_other_options_and_skips_where_a_driver_chooses():
    assert run(WIDTH % ("MAX", 32), "spirv") == "SKIP line 10: requires a subgroup size of MAX"
    backend = backend_for("gfx1030", settings_from({"robust_buffer_access": True}))
    options = _with_subgroup_size(backend, frozenset([64])).options
    assert (options.wave, options.state.robust_buffer_access) == (64, True)
