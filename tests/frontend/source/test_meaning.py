"""Source that glslang alone would misread or refuse gives the result that its specification asks for."""

import html
import re

import numpy as np
import pytest

import tepui
from tepui import files
from tepui.errors import TepuiError, UnsupportedError
from tepui.frontend.bindings import resources
from tepui.frontend.shader import SourceOptions
from tepui.frontend.source import shader_from_text
from tepui.frontend.spirv import read_spirv
from tepui.frontend.words import Module
from tepui.ir.nodes import FILE_SHIFT

HEAD = """#version 450
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x = 1) in;
"""
# A buffer with no binding makes a shader OpenGL's.
BUFFERS = {"Vulkan": "layout(binding = 0) buffer B { float o[]; };\n", "OpenGL": "buffer B { float o[]; };\n"}
dialects = pytest.mark.parametrize("dialect", BUFFERS)


def results(path, text, count, first=(), **options):
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    o = np.zeros(count, "f4")
    o[: len(first)] = first
    tepui.compile(path, "ir", **options).dispatch(1, o=o)
    return o.tolist()


def check_values(path, head, cases, main="void main()", first=()):
    """Each case is an expression, after any statements that it needs. `first` is what `o` starts with."""
    parts = [case.rpartition(";") for case in cases]
    body = "".join(
        f"{{ {setup}; o[{at}] = float({value}); }}\n"
        for at, (setup, _, value) in enumerate(parts, len(first))
    )
    found = results(path, f"{head}\n{main} {{\n{body}}}", len(first) + len(cases), first)
    assert dict(zip(cases, found[len(first) :], strict=True)) == cases


def lines_of(shader):
    code = read_spirv(shader.spirv)
    lines = {instr.line for block in code.layout() for instr in block.instrs if instr.line}
    return {(code.files[line >> FILE_SHIFT], line % (1 << FILE_SHIFT)) for line in lines}


@dialects
def test_a_directive_goes_on_after_a_comment(tmp_path, dialect):
    (tmp_path / "k.h").write_text("#define H 1.0 /* in a\n header */ + 4.0\n")
    text = """#define BUMP x += 1.0; /* and then
        double it */ x *= 2.0;
    /* before
    */ #define K(a /* the
       parameter */) a /\\
* split */ + 1.0 // goes on \\
    + 100.0
    #if 1 /* or
       not */ && 0
    #error
    #endif
    # /* a
      */ include /* b */ "k.h"
    void main() { float x = 1.0; BUMP BUMP o[0] = x; o[1] = K(2.0); o[2] = H; o[3] = __LINE__; }"""
    assert results(tmp_path / "a.comp", HEAD + BUFFERS[dialect] + text, 4) == [10, 3, 5, 18]


@pytest.mark.parametrize("encoding", ["shift_jis", "gbk", "big5"])
@pytest.mark.parametrize("in_header", [False, True])
def test_a_character_that_ends_in_a_backslash_hides_no_code(tmp_path, encoding, in_header):
    comment = "// " + {"shift_jis": "変換表", "gbk": "乗", "big5": "功"}[encoding]
    (tmp_path / "x.h").write_bytes(f"\n\n\n\n\n{comment}\nx = 2.0;".encode(encoding))
    body = '#include "x.h"' if in_header else f"{comment}\nx = 2.0;"
    text = f"{HEAD}{BUFFERS['Vulkan']}void main() {{ float x = 1.0;\n{body}\no[0] = x; }}"
    with pytest.raises(TepuiError, match=rf"{'x.h' if in_header else 'a.comp'}:6: .*save the file as UTF-8"):
        results(tmp_path / "a.comp", text.encode(encoding), 1)
    if not in_header:
        assert results(tmp_path / "a.comp", text, 1) == [2]
        assert results(tmp_path / "a.comp", text.replace("\nx =", "\n\nx =").encode(encoding), 1) == [2]


@dialects
def test_constants_have_the_values_that_variables_would(tmp_path, dialect):
    declarations = """#define MAGNITUDE(x) abs(x)
    const int8_t SMALL = int8_t(-7), POSITIVE = abs(SMALL);
    struct Pair { int64_t a; i16vec2 b; };
    const Pair PAIR = Pair(-5, i16vec2(-3, 4));
    const int64_t TABLE[] = {-1l, -0x100000000l};
    const float BIG = 16777217;
    layout(constant_id = 0) const float OPEN = 16777217.0;
    float hidden(int8_t SMALL) { return float(abs(SMALL)); }"""
    if dialect == "OpenGL":
        declarations = declarations.replace("layout(constant_id = 0)", "")
    cases = {
        "abs(int8_t(-7))": 7,
        "sign(int16_t(-2))": -1,
        "MAGNITUDE(-7l)": 7,
        "sign(TABLE[1])": -1,
        "sign(0x100000000l)": 1,
        "abs(PAIR.b).x + abs(PAIR.a)": 8,
        "POSITIVE": 7,
        "1000s % 300s": 100,
        "hidden(int8_t(-3))": 3,
        "int8_t SMALL = int8_t(-2); abs(SMALL)": 2,
        "float a[abs(-3l) > 0 ? 3 : 1]; a.length()": 3,
        "float a[bitCount(7) + findMSB(8u)]; a.length()": 6,
        "int(BIG) - 16777216": 0,
        "int(float(16777217)) & 1": 0,
        "16777216.0 + 1.0 - 16777216.0": 0,
        "0.1 + 0.2 == 0.3": 1,
        "int(degrees(3.1415926535))": 180,
        "isinf(1e30 * 1e30)": 1,
        "1.0 / -0.0": -np.inf,
        "float16_t(2049.0)": 2048,
        "0.3hf": float(np.float16(0.3)),
        "60000.0hf + 60000.0hf - 60000.0hf": np.inf,
        "2.0 - abs(int8_t(-7)) * -2.0": 16,
    }
    check_values(tmp_path / "a.comp", HEAD + BUFFERS[dialect] + declarations, cases)


@dialects
def test_arguments_are_evaluated_in_order_before_the_call(tmp_path, dialect):
    functions = """int g;
    void f(out int x, inout int i) { x = 7; i = 1; }
    int h(out ivec2 x) { x = ivec2(7); return ++g; }
    void k(int a, out int x) { x = a; }
    int pair(int a, int b) { return 10 * a + b; }
    int bump() { return ++g; }"""
    cases = {
        "vec4 v = vec4(0); int i = 0; f(v[i], i); v[0] - v[1]": 7,
        "vec2 v[2] = vec2[](vec2(0), vec2(0)); g = 0; int r = h(v[g]); v[0].y + r": 8,
        "vec4 v = vec4(0); int i = 1; k(i++, v[i++]); 10 * v[2] + i": 13,
        "vec4 v = vec4(0); int i = 0; for (int n = 0; n < 1; f(v[i], i)) n++; v[0]": 7,
        "int i = 1; pair(i, i++)": 11,
        "ivec2 i = ivec2(1); pair(i.y, i.y = 5)": 15,
        "g = 1; pair(g, bump())": 12,
    }
    check_values(tmp_path / "a.comp", HEAD + BUFFERS[dialect] + functions, cases)


def test_a_rewritten_shader_keeps_its_strings_lines_and_pragmas():
    text = rf"""{HEAD}#extension GL_EXT_debug_printf : require
    #pragma use_vulkan_memory_model
    #extension GL_KHR_memory_scope_semantics : require
    #if VULKAN >= 100 && __VERSION__ == 450
    {BUFFERS["Vulkan"]}#endif
    void main() {{ debugPrintfEXT("a \"%d\" // b\n", 1);
    o[0] = float(abs(-7l)); }}"""
    shader = shader_from_text(text, file="a.comp")
    assert b'a "%d" // b\n\0' in shader.spirv
    assert b"SPV_KHR_vulkan_memory_model" in shader.spirv
    assert shader_from_text(text.replace("debugPrintfEXT(", "//"), file="a.comp").front_end.endswith("Vulkan")
    assert ("a.comp", 11) in lines_of(shader_from_text(text.replace("debugPrintfEXT(", "//"), file="a.comp"))


def test_a_macro_does_not_reach_what_is_added_to_the_source(tmp_path, hlsl_compiler):
    head = "RWStructuredBuffer<float> o : register(u0);\n#define N 10\n#define b 0.5"
    check_values(
        tmp_path / "a.comp.hlsl", head, {"int i = N; i *= b; i": 5}, "[numthreads(1, 1, 1)] void main()"
    )


def test_hlsl_has_its_own_meaning(tmp_path, hlsl_compiler):
    head = """RWStructuredBuffer<float> o : register(u0);
    #define ONE (7 % 3)
    static const int N = 5 % 3;
    static const float NEGATIVE = -5.0 % 2.0;
    static float sized[N % 3];"""
    cases = {
        "fmod(o[0], 2.0)": -1,
        "o[0] % 2.0": -1,
        "int(o[0]) % 3": -2,
        "5 % int(o[0] + 2)": 2,
        "(float2(o[0], 1) % 2).x": -1,
        "float x = o[0]; x %= 2; x": -1,
        "int i = -5; i % 3": -2,
        "int i = -5; i %= 1 + 2; i": -2,
        "-5 % 3": -2,
        "NEGATIVE": -1,
        "fmod(-5.5, 2)": -1.5,
        "uint u = 0xFFFFFFFF; u % 10": 5,
        "round(2.5)": 2,
        "ldexp(3.0, o[0] + 7)": 12,
        "mad(int(o[0]), 2, 1)": -9,
        "sign(o[0]) / 2": 0,
        "lit(1, 1, -o[0]).z": 1,
        "float a = o[0] + 5, c; a += 1e-9; sincos(a + 0, a, c); c": 1,
        "int i = 10; i *= 0.5; i": 5,
        "int2 v[1] = {int2(10, 10)}; if (o[0] < 0) v[0].y /= o[0] < 0 ? 2.5 : 1; v[0].y": 4,
        "int2 v = 10; v *= 0.5; v *= float2(1, 0.5); v.y": 2,
        "uint2 v = 16777217; v += 2; v += int2(2, 2); v.x += 2; v.x += true; v.yx -= 1u; v.x % 100": 23,
        "dword n = 0; for (int i = 0; i < 2; i++) n++; for (int i = 0; i < 3; i++) n++; n": 5,
        "float e, m = frexp(-o[0], e); m + e": 3.625,
        "0.1h == 0.1f": 1,
        "saturate(o[1])": 0,
        "max(o[1], 3)": 3,
        "1u << uint(28 - o[0])": 2,
        "WavePrefixSum(o[0])": 0,
        "WavePrefixProduct(o[0])": 1,
        "WavePrefixCountBits(o[0] < 0)": 0,
    }
    check_values(tmp_path / "a.comp.hlsl", head, cases, "[numthreads(ONE, 1, 1)] void main()", [-5, np.nan])


def test_hlsl_bindings_are_the_same_for_every_entry_point(hlsl_compiler):
    text = """cbuffer Frame : register(b0) { float4 tint; };
    StructuredBuffer<float4> verts : register(t0);
    cbuffer Object : register(b1) { float4 offset; };
    Texture2D albedo : register(t1), loose;
    SamplerState smp : register(s0);
    StructuredBuffer<float4> unbound;
    float4 scale;
    float4 fetch(Texture2D from, float2 at) { return from.Sample(smp, at); }
    float4 vs(uint id : SV_VertexID) : SV_Position { return verts[id] + offset + tint + unbound[0] * scale; }
    float4 ps(float4 p : SV_Position) : SV_Target {
        return fetch(albedo, p.xy) * fetch(loose, p.xy) * tint * verts[0] + unbound[0] * scale;
    }"""
    planned = {
        "Frame": 0,
        "Object": 1,
        "loose": 2,
        "unbound": 3,
        "verts": 4,
        "albedo": 5,
        "smp": 6,
        "$Global": 7,
    }
    for stage, entry, count in ("vert", "vs", 5), ("frag", "ps", 7):
        shader = shader_from_text(
            text, SourceOptions(stage=stage, entry=entry), file="a.hlsl", language="hlsl"
        )
        found = {each.names[0]: each.decoration[-1] for each in resources(Module(shader.spirv))}
        assert len(found) == count
        assert found.items() <= planned.items()


@pytest.mark.parametrize(
    "extra", ["", "uniform float unused;", "layout(binding = 0) uniform U { float u; };"]
)
def test_a_buffers_layout_does_not_depend_on_the_dialect(extra):
    buffer = BUFFERS["Vulkan" if extra else "OpenGL"]
    shader = shader_from_text(f"{HEAD}{buffer}{extra} void main() {{ o[1] = 1.0; }}", file="a.comp")
    assert shader.front_end.endswith("OpenGL")
    array_stride = 6
    assert [each[3] for each in Module(shader.spirv).each(71) if each[2] == array_stride] == [4]


@dialects
def test_pragma_once_and_arb_includes(tmp_path, dialect):
    (folder := tmp_path / "lib" / "shared").mkdir(parents=True)
    (folder / "base.h").write_text("#pragma once // only\nfloat base() { return __LINE__; }")
    (folder / "warm.h").write_text('#pragma once\n#include "../shared/base.h"\n#include "warm.h"')
    text = """#extension GL_ARB_shading_language_include : require
    #if 0
    #include "/shared/base.h"
    #endif
    #include "/shared/warm.h"
    #include </shared/base.h>
    void main() { o[0] = base() + __LINE__; }"""
    found = results(tmp_path / "a.comp", HEAD + BUFFERS[dialect] + text, 1, include_dirs=[tmp_path / "lib"])
    assert found == [2 + 11]


@dialects
def test_line_is_believed_when_it_names_a_file(dialect):
    head = HEAD + BUFFERS[dialect]
    named = head + '#line 100 "my dir/orig.glsl"\nvoid main() {\n#line 7\no[0] = 1.0; }'
    assert ("my dir/orig.glsl", 7) in lines_of(shader_from_text(named, file="a.comp"))
    with pytest.raises(TepuiError, match=r"^my dir/orig\.glsl:100: 'nope'"):
        shader_from_text(named.replace("() {", "() { nope;"), file="a.comp")
    bare = head + "#line 1\nvoid main() { o[0] = 1.0; }"
    assert lines_of(shader_from_text(bare, file="a.comp")) == {("a.comp", 6)}


def test_demote_in_opengl():
    text = """#version 450
    #extension GL_EXT_demote_to_helper_invocation : require
    uniform float cutoff; in vec4 tint; out vec4 colour;
    void main() { if (tint.a < cutoff) demote; colour = tint; }"""
    assert "demote" in tepui.compile(text, "ir", stage="fragment").ir


@dialects
def test_source_gets_the_spirv_version_that_it_needs(tmp_path, dialect):
    text = """#extension GL_EXT_shared_memory_block : require
    shared AsWords { float words[2]; }; shared AsVector { vec2 whole; };
    void main() { words[1] = 3.0; barrier(); o[0] = whole.y; }"""
    assert results(tmp_path / "a.comp", HEAD + BUFFERS[dialect] + text, 1) == [3]


@pytest.mark.parametrize(
    ("stage", "extension", "code", "named"),
    [
        ("frag", "ARM_shader_framebuffer_fetch", "out vec4 c; void main() { c = gl_LastFragColorARM; }", ""),
        (
            "rmiss",
            "NV_ray_tracing_motion_blur",
            "float t; void main() { t = gl_CurrentRayTimeNV; }",
            "Motion|Time",
        ),
    ],
)
def test_what_is_missing_is_refused_by_name(stage, extension, code, named):
    with pytest.raises(UnsupportedError, match=named or extension):
        tepui.compile(f"#version 460\n#extension GL_{extension} : require\n{code}", "ir", stage=stage)


def test_a_link_error_is_not_blamed_on_an_unknown_extension():
    text = "#version 450\n#extension GL_XYZ_unknown : enable\nvoid f(); void main() { f(); }"
    with pytest.raises(TepuiError, match="No function definition") as raised:
        shader_from_text(text, file="a.comp")
    assert not isinstance(raised.value, UnsupportedError)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.comp", HEAD + BUFFERS["Vulkan"] + '#include "/outer.h"\nvoid main() { o[0] = K; }'),
        ("a.comp", HEAD + BUFFERS["OpenGL"] + "#include /* a\n */ <outer.h>\nvoid main() { o[0] = K; }"),
        ("a.comp.hlsl", '#include "outer.h"\n[numthreads(K, 1, 1)] void main() {}'),
    ],
)
def test_every_header_counts_as_an_input(tmp_path, name, text):
    (tmp_path / "outer.h").write_text('#pragma once\n#include \\\n"inner.h"')
    (tmp_path / "inner.h").write_text("#define K 1")
    (tmp_path / name).write_text(text)
    with files.recording():
        tepui.compile(tmp_path / name, "ir")
        with pytest.raises(TepuiError, match="would overwrite this input"):
            files.write(tmp_path / "inner.h", "")


@dialects
def test_summaries_say_how_the_source_was_read(dialect):
    text = HEAD.replace("x = 1", "x = 8, local_size_y = 2") + BUFFERS[dialect] + "void main() { o[0] = 1.0; }"
    said = f"Read by glslang, as GLSL for {dialect}. Workgroup size: 8x2x1."
    assert said in tepui.compile(text, "gfx1030").summary
    assert said in str(tepui.explain(text, "gfx1030"))


def test_a_page_holds_headers_but_no_file_that_line_names(tmp_path):
    (tmp_path / "private.txt").write_text("unrelated")
    (tmp_path / "twice.h").write_text("float twice(float included) { return sin(included); }")
    text = f'#include "twice.h"\n#line 1 "{tmp_path}/private.txt"\nvoid main() {{ o[0] = twice(o[1]); }}'
    (tmp_path / "a.comp").write_text(HEAD + BUFFERS["Vulkan"] + text)
    explanation = tepui.explain(tmp_path / "a.comp", "gfx1030")
    assert "sin(included)" in html.unescape(re.sub("<.*?>", "", explanation.html))
    assert "unrelated" not in explanation.html
    assert "private.txt:1" in str(explanation)


def test_shift_jis_that_is_also_valid_utf8_hides_no_code(tmp_path):
    text = f"{HEAD}{BUFFERS['Vulkan']}void main() {{ o[0] = 1.0; // 縺表\no[0] = 2.0;\n}}".encode("shift_jis")
    assert "さ\\\n" in text.decode()
    with pytest.raises(TepuiError, match="would hide the next line"):
        results(tmp_path / "a.comp", text, 1)
    assert results(tmp_path / "a.comp", text.decode().replace("さ", "さ "), 1) == [1]
