"""OpenGL's GLSL is judged by what it draws, and its SPIR-V by spirv-val."""

import subprocess

import pytest

from tepui.errors import TepuiError
from tepui.frontend.source import shader_from_text
from tepui.frontend.spirv import read_spirv
from tepui.script.backends import TargetBackend
from tepui.script.reader import parse_script
from tepui.script.runner import run_script
from tepui.script.shaders import script_shaders

VERTEX = "void main() { gl_Position = gl_Vertex; }"
GREEN = "draw rect -1 -1 2 2\nprobe all rgba 0 1 0 1"
QUADRANTS = """draw rect -1 -1 2 2
probe rect rgb (0, 0, 4, 4) (1, 0, 0)
probe rect rgb (4, 0, 4, 4) (0, 1, 0)
probe rect rgb (0, 4, 4, 4) (0, 0, 1)"""

# Each: the GLSL version, the vertex shader, the fragment shader and the commands.
PROGRAMS = {
    "varyings in another order": (
        "1.10",
        "varying float a; varying mat2 m; varying vec2 unread, b;\n"
        "void main() { gl_Position = ftransform(); a = 1.0; m = mat2(0.25); b = vec2(0.5); unread = b; }",
        "varying vec2 b; varying mat2 m; varying float a, unwritten;\n"
        "void main() { gl_FragColor = vec4(m[0][1], b.y + 2.0 * m[1][1], 0.0, a); }",
        "ortho\ndraw rect 0 0 8 8\nprobe all rgba 0 1 0 1",
    ),
    "colours are clamped": (
        "1.10",
        "void main() { gl_Position = gl_Vertex; gl_TexCoord[2].x = 1.0; "
        "gl_FrontColor = 9.0 * gl_Color; return; }",
        "varying vec4 gl_TexCoord[];\n"
        "void main() { gl_FragData[0] = vec4(gl_Color.g - 1.0, gl_TexCoord[2].x, 0.0, 1.0); }",
        GREEN,
    ),
    "newer keywords as names": (
        "1.10",
        VERTEX,
        "uniform sampler2D texture; uniform float filter, sample; struct buffer { float patch; };\n"
        "vec4 round(buffer shared) { return texture2D(texture, vec2(sample, filter)) * shared.patch; }\n"
        "void main() { gl_FragColor = round(buffer(1.0)); }",
        "texture rgbw 3 (8, 8)\nuniform int texture 3\nuniform float sample 0.75\n" + GREEN,
    ),
    "an overridden built-in function": (
        "1.20",
        VERTEX,
        "float before() { return abs(-1.0); }\nfloat abs(float x) { return 0.0; }\n"
        "void main() { gl_FragColor = vec4(abs(1.0), before(), 0, 1); }",
        GREEN,
    ),
    "uniform initializers": (
        "1.20",
        VERTEX,
        "struct S { bool on; mat2 m; };\nconst float HALF = 0.5;\n"
        "uniform S s = S(true, mat2(0, 2.0 * HALF, 0, 0));\n"
        "uniform float a[] = float[](9, 1), changed = 1.0;\n"
        "void main() { gl_FragColor = vec4(changed, s.m[0][1], !s.on, a[1]); }",
        "uniform float changed 0\n" + GREEN,
    ),
    "uniform blocks": (
        "1.50",
        VERTEX,
        "layout(shared, row_major) uniform B { mat2x3 m; float f[3]; } b[2]; out vec4 c;\n"
        "void main() { c = vec4(b[0].m[1], 0) + vec4(b[1].m[1], b[1].f[2]); }",
        "ubo array index 1\nuniform mat2x3 B.m 7 7 7 0 1 0\nuniform float B.f[2] 1\n" + GREEN,
    ),
    "samplers in structures": (
        "1.20",
        VERTEX,
        "struct Inner { float scale; sampler2D s[2]; }; struct Outer { Inner inner; }; uniform Outer o[2];\n"
        "vec4 read(Inner i, vec2 p) { return texture2D(i.s[1], vec2(p.s, p.t) * i.scale); }\n"
        "void main() { gl_FragColor = read(o[1].inner, gl_FragCoord.xy); }",
        "texture rgbw 5 (2, 2)\nuniform int o[1].inner.s[1] 5\nuniform float o[1].inner.scale 0.125\n"
        + QUADRANTS,
    ),
    "rectangle textures count texels": (
        "1.40",
        VERTEX,
        "uniform sampler2DRect r; out vec4 c;\n"
        "vec4 plain(sampler2D r) { return texture(r, vec2(0.5)); }\n"
        "vec4 read(sampler2DRect s, vec2 p) { return texture2DRectProj(s, vec3(2.0 * p, 2.0)); }\n"
        "void main() { c = read(r, gl_FragCoord.xy) * texelFetch(r, textureSize(r) - 1); }",
        "texture rgbw 0 (8, 8)\n" + QUADRANTS,
    ),
    "the origin at the upper left": (
        "1.50",
        VERTEX,
        "layout(origin_upper_left, pixel_center_integer) in vec4 gl_FragCoord;\n"
        "void main() { gl_FragColor = vec4(gl_FragCoord.xy / 7.0, 0, 1); }",
        "draw rect -1 -1 2 2\nprobe rgb 0 0 0 1 0\nprobe rgb 7 7 1 0 0",
    ),
    "depth modes": (
        "1.10",
        VERTEX,
        "uniform sampler2DShadow s; void main() { gl_FragColor = shadow2D(s, vec3(0.0, 0.0, 0.5)); }",
        "texture shadow2D 0 (4, 4)\ndraw rect -1 -1 2 2\nprobe all rgba 1 1 1 1\n"
        "texparameter 2D depth_mode alpha\ndraw rect -1 -1 2 2\nprobe all rgba 0 0 0 1",
    ),
    "atomic counters": (
        "4.20",
        VERTEX,
        "layout(binding = 0, offset = 4) uniform atomic_uint up[2], down;\n"
        "void main() { atomicCounterIncrement(up[1]); atomicCounterDecrement(down); }",
        "atomic counters 4\natomic counter 0 3 100\ndraw rect -1 -1 2 2\n"
        "probe atomic counter 2 == 64\nprobe atomic counter 3 == 36",
    ),
    "embedded, with its own macros": (
        "ES 1.00",
        "attribute vec4 p; invariant varying float v; void main() { gl_Position = p; v = p.w; }",
        "#extension GL_OES_standard_derivatives : require\n"
        "precision mediump float; invariant varying float v;\n"
        "#if defined(GL_ES) && __VERSION__ == 100\n#define GREEN \\\n v\n#endif\n"
        "void main() { gl_FragColor = vec4(dFdx(v), GREEN, 0.0, 1.0); }",
        GREEN,
    ),
    "scopes and sizes that glslang gets wrong": (
        "4.30",
        VERTEX,
        "void main() { float a[]; int i = 9, n = 0; a[2] = 0.0; do int i = n++; while (i < 3);\n"
        "gl_FragColor = vec4(a[2], n, 0, a.length() - 2); }",
        GREEN,
    ),
    "functions in constant expressions": (
        "4.00",
        VERTEX,
        "const uint TOP = bitfieldReverse(3u); const ivec2 F = bitfieldExtract(ivec2(0xf0, 0x70), 4, 4);\n"
        "void main() { float a[bitfieldInsert(0xff, 0, 1, 7)];\n"
        "gl_FragColor = vec4(TOP != 0xc0000000u, a.length(), F != ivec2(-1, 7), 1); }",
        GREEN,
    ),
    "two units in a stage": (
        "1.20",
        VERTEX,
        "uniform float g; vec4 green(); void main() { gl_FragColor = green() * g; }\n"
        "[fragment shader]\nuniform float a, g; vec4 green() { return vec4(0, g, 0, a); }",
        "uniform float g 1\nuniform float a 1\n" + GREEN,
    ),
    "locations win over names": (
        "4.10",
        "layout(location = 0) out float a; layout(location = 1) out vec2 b; out float c;\n"
        "void main() { gl_Position = gl_Vertex; a = 0.0; b = vec2(1); c = 1.0; }",
        "layout(location = 1) in vec2 a; layout(location = 0) in float b; in float c;\n"
        "void main() { gl_FragColor = vec4(b, a.y, 0, c); }",
        GREEN,
    ),
}


def script(version, vertex, fragment, commands):
    requirement = f"GLSL ES >= {version[3:]}" if version.startswith("ES") else f"GLSL >= {version}"
    return parse_script(
        f"[require]\n{requirement}\nSIZE 8 8\n"
        f"[vertex shader]\n{vertex}\n[fragment shader]\n{fragment}\n[test]\n{commands}\n"
    )


@pytest.mark.parametrize("name", PROGRAMS)
def test_draws_what_opengl_would(name):
    outcome = run_script(script(*PROGRAMS[name]), TargetBackend("ir"))
    assert (outcome.status, outcome.why) == ("PASS", "")


@pytest.mark.parametrize("name", PROGRAMS)
def test_is_valid_for_vulkan(name, spirv_val):
    for shader in script_shaders(script(*PROGRAMS[name])).values():
        subprocess.run([spirv_val, "--target-env", "vulkan1.1", "-"], input=shader.spirv, check=True)


@pytest.mark.parametrize("header", ["", "#version 100", "#version 300 es", "#version 330"])
@pytest.mark.parametrize("directives", ["#define UNUSED \\\n 1\n", "#line 70\n\n"])
def test_an_error_has_the_users_line_and_name(header, directives):
    text = f"{header}\n/* two\nlines */ uniform highp float u;\n{directives}void main() {{\n  filter = u;\n}}"
    with pytest.raises(TepuiError) as caught:
        shader_from_text(text, file="old.frag")
    assert (caught.value.file, caught.value.place) == ("old.frag", "7")
    assert caught.value.message == "'filter' : undeclared identifier"


def test_bindings_keep_their_numbers_and_names_unless_two_kinds_share_one():
    text = """#version 430
    layout(local_size_x = 1) in;
    uniform float gain;
    layout(binding = 0) buffer Data { float data[]; };
    layout(binding = 0) uniform sampler2D first;
    layout(binding = 3) uniform sampler2D second;
    void main() { data[0] = gain * texture(first, vec2(0)).x * texture(second, vec2(0)).x; }"""
    bindings = read_spirv(shader_from_text(text).spirv).interface.bindings
    numbers = {each.name or each.layout.name: each.binding for each in bindings}
    assert numbers == {"Data": 0, "gl_DefaultUniformBlock": 1, "first": 2, "second": 3}
