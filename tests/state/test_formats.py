"""Colour and vertex formats."""

import re
import subprocess
from functools import cache

import numpy as np
import pytest

import tepui
from tepui.ir.state import data_format
from tepui.sim.executable import Monitor, VertexBatch
from tepui.sim.load import load
from tepui.sim.resources import Resources

AMD = ["gfx1030", "gfx1100"]
MACHINES = [*AMD, "mali-g52", "mali-g610", "adreno-660"]


@cache
def spirv(source, stage):
    return tepui.compile(source, "ir", stage=stage)._module.code


def colour_shader(kind=""):
    source = f"""#version 450
layout(push_constant) uniform P {{ {kind}vec4 value; }};
layout(location = 0) out {kind}vec4 colour;
void main() {{ colour = value; }}
"""
    return spirv(source, "frag")


def vertex_shader(kind=""):
    source = f"""#version 450
layout(location = 1) in {kind}vec4 given;
layout(location = 0) flat out {kind}vec4 read;
void main() {{ read = given; gl_Position = vec4(0, 0, 0, 1); }}
"""
    return spirv(source, "vert")


@pytest.mark.parametrize(
    ("spelling", "name", "number"),
    [
        ("rgba8", "r8g8b8a8_unorm", 37),
        ("VK_FORMAT_B8G8R8A8_SRGB", "b8g8r8a8_srgb", 50),
        ("rg16f", "r16g16_sfloat", 83),
        ("rgb10_a2", "a2b10g10r10_unorm_pack32", 64),
        ("r11f_g11f_b10f", "b10g11r11_ufloat_pack32", 122),
        ("rgba32i", "r32g32b32a32_sint", 108),
    ],
)
def test_a_format_has_vulkans_name_and_number(spelling, name, number):
    assert data_format(spelling)[:2] == (name, number)


# The instruction is the one that RADV 26.1 uses for the format.
COLOURS = [
    ("rgba8", "", "v_cvt_pk(_)?rtz", [0.2, -1, 2, 0.6], [51 / 255, 0, 1, 153 / 255]),
    ("rg16f", "", "v_cvt_pk(_)?rtz", [0.5, -3, 7, 7], [0.5, -3, 0, 1]),
    ("rgba16", "", "norm_u16", [0.25, -1, 2, 1], [16384 / 65535, 0, 1, 1]),
    ("rgba16_snorm", "", "norm_i16", [0.25, -3, 2, 0], [8192 / 32767, -1, 1, 0]),
    ("rgb10_a2ui", "u", "v_cvt_pk_u16_u32", [5, 70000, 1023, 9], [5, 1023, 1023, 3]),
    ("rgba8i", "i", "v_cvt_pk_i16_i32", [-5, -300, 300, 9], [-5, -128, 127, 9]),
    ("r32f", "", "exp mrt0 v\\d+, off, off, off", [0.1, 2, 3, 4], [0.1, 0, 0, 1]),
]


@pytest.mark.parametrize(("name", "kind", "instruction", "value", "stored"), COLOURS)
def test_a_colour_is_stored_in_its_format(name, kind, instruction, value, stored):
    module = tepui.compile(colour_shader(kind), "spirv", stage="frag").binary
    for target in MACHINES:
        shader = tepui.compile(module, target, color_formats=[name])
        picture = shader.render(2, 2, value=value)
        assert (picture == np.array(stored, picture.dtype)).all(), target
        assert shader.stats["variant"] == {"color_formats": {"0": data_format(name).name}}
        assert f"colour target 0 as {data_format(name).name}" in shader.summary
        if target in AMD:
            assert re.search(instruction, shader.assembly)
        else:  # the blend unit converts
            assert shader.binary == tepui.compile(module, target).binary


@pytest.mark.parametrize("name", ["rgba8", "r16f", "rgba16", "rg16_snorm"])
def test_the_ir_rounds_as_the_export_does(name):
    source = """#version 450
layout(location = 0) in vec4 v;
layout(location = 0) out vec4 colour;
void main() { colour = v * vec4(1, 1e-5, -4e4, 0.4); }
"""
    for target in AMD:
        assert tepui.check(spirv(source, "frag"), target, color_formats=[name])["fragment"].status == "PASS"


ATTRIBUTES = [
    ("b8g8r8a8_unorm", "", [0.2, 0.4, 2, -1], [51 / 255, 102 / 255, 1, 0]),
    ("r8g8b8_snorm", "", [-1, 0.5, 0.25, 9], [-1, 64 / 127, 32 / 127, 1]),
    ("r16g16b16_sfloat", "", [0.1, 2, -3, 9], [np.float16(0.1), 2, -3, 1]),
    ("a2r10g10b10_sscaled", "", [-7, 600, 3, -2], [-7, 511, 3, -2]),
    ("b10g11r11_ufloat", "", [1.5, -2, 0.25, 9], [1.5, 0, 0.25, 1]),
    ("rg16i", "i", [-9, 40000, 5, 5], [-9, 32767, 0, 1]),
    ("r32ui", "u", [7, 8, 9, 10], [7, 0, 0, 1]),
]


@pytest.mark.parametrize(("name", "kind", "given", "read"), ATTRIBUTES)
def test_an_attribute_is_read_in_its_format(name, kind, given, read):
    dtype = {"": np.float32, "i": np.int32, "u": np.uint32}[kind]
    module = tepui.compile(vertex_shader(kind), "spirv", stage="vert").binary
    batch = VertexBatch(np.arange(3, dtype=np.uint32), {1: np.array([given] * 3, dtype).view(np.uint32)})
    for target in [*MACHINES, "adreno-740", "apple-m1", "ir"]:
        binary = tepui.compile(module, target, vertex_formats={1: name})._binary
        result = load(target, binary).shade_vertices(Resources(), batch, Monitor())
        assert (result.varyings[0].view(dtype) == np.array(read, dtype)).all(), target


@pytest.mark.parametrize("target", AMD)
def test_llvm_assembles_the_typed_loads_and_packed_exports(target, llvm_mc):
    vertex = tepui.compile(vertex_shader(), "spirv", stage="vert").binary
    shaders = [tepui.compile(vertex, target, vertex_formats={1: row[0]}) for row in ATTRIBUTES[:5]]
    shaders.append(tepui.compile(colour_shader(), target, stage="frag", color_formats=["rgba8"]))
    for shader in shaders:
        lines = [line for line in shader.assembly.splitlines() if "tbuffer" in line or "exp mrt" in line]
        command = [llvm_mc, "-triple=amdgcn", f"-mcpu={target}", "-show-encoding"]
        shown = subprocess.run(command, input="\n".join(lines), text=True, capture_output=True, check=True)
        encodings = [line.partition("encoding: ")[2] for line in shown.stdout.splitlines() if "[0x" in line]
        assert lines and len(encodings) == len(lines)
        assert all(
            bytes(int(n, 16) for n in each.strip("[]").split(",")) in shader.binary for each in encodings
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"color_formats": ["rgba9"]}, "'rgba9' is no format"),
        ({"color_formats": {8: "rgba8"}}, "from 0 to 7, not 8"),
        ({"color_formats": "rgba8"}, "are a list, or a mapping"),
        ({"color_formats": ["rgb32f"]}, "no format for a colour target"),
        ({"vertex_formats": ["r8_srgb"]}, "no format for a vertex attribute"),
        ({"color_formats": ["r8ui"]}, "float output at location 0 cannot have the format r8_uint"),
        ({"samples": 3}, "1, 2, 4, 8 or 16 samples"),
        ({"framebuffer_fetch": True}, "gfx1030 cannot compile for the pipeline state --framebuffer-fetch"),
    ],
)
def test_state_that_cannot_be_served_is_refused_by_name(options, message):
    with pytest.raises(tepui.UsageError, match=message):
        tepui.compile(colour_shader(), "gfx1030", stage="frag", **options)


@pytest.mark.parametrize("flag", ["--color-format", "--vertex-format"])
def test_two_formats_for_one_location_are_refused(cli, root, flag):
    result = cli("compile", root / "examples/vignette.frag", "-t", "gfx1030", flag, "1=rgba8", flag, "rg16f")
    assert result.exit_code == 2
    assert "location 1 has two formats, rgba8 and rg16f" in result.stderr
