"""Shaders as engines keep them: HLSL through each compiler, Slang, Shadertoy, and names that say little."""

import os
import signal
import threading

import numpy as np
import pytest

import tepui
from tepui.errors import LimitError, TepuiError, UnsupportedError
from tepui.frontend.bindings import resources
from tepui.frontend.hlsl import driver, slang_tool
from tepui.frontend.shader import SourceOptions
from tepui.frontend.source import shader_from_text
from tepui.frontend.spirv import read_spirv
from tepui.frontend.stages import stage_by_name
from tepui.frontend.words import Module
from tepui.frontend.workspace import Workspace
from tepui.ir.nodes import FILE_SHIFT

needs_slang = pytest.mark.skipif(not slang_tool.find_slang(), reason="slangpy is not installed")
PIXEL = "float4 main(float2 uv : TEXCOORD0) : SV_Target { return float4(uv, 0, 1); }\n"
TWO_STAGES = """struct V { float4 p : SV_Position; float2 uv : UV; };
[shader("vertex")] V vs(float2 xy : XY) { V o = {float4(xy, 0, 1), xy}; return o; }
[shader("fragment")] float4 fs(V i) : SV_Target { return float4(i.uv, 0, 1); }
"""


def run(text, compiler, count, **resources):
    shader = tepui.compile(f"RWStructuredBuffer<float> o;\n{text}", "ir", language="hlsl")
    assert f"Read by {compiler}, as HLSL" in shader.summary
    o = np.zeros(count, "f4")
    shader.dispatch(1, o=o, **resources)
    return o.tolist()


def lines_of(shader):
    code = read_spirv(shader.spirv)
    lines = {instr.line for block in code.layout() for instr in block.instrs if instr.line}
    return {(os.path.basename(code.files[line >> FILE_SHIFT]), line % (1 << FILE_SHIFT)) for line in lines}


def words_read(text, compiler, members, name):
    """Which word of the buffer `name` each member is."""
    body = "".join(f"o[{at}] = {member};" for at, member in enumerate(members))
    text += f"\n[numthreads(1, 1, 1)] void main() {{ {body} }}"
    found = run(text, compiler, len(members), **{name: np.arange(128, dtype="f4").view("u1")})
    return dict(zip(members, found, strict=True))


def test_cbuffers_are_packed_as_by_dxc(hlsl_compiler):
    text = """struct S { float a; float3 b; };
    cbuffer C { float x; float3 y; float z; float2 v; float2 w; float3x4 m; row_major float2x3 n;
                float list[2]; half h; min16float g; S s[2]; float last; };"""
    words = {"y.x": 1, "z": 4, "v.x": 5, "w.x": 8, "m[1][2]": 21, "n[1][2]": 34, "list[1]": 40, "h": 44}
    words |= {"g": 45, "s[1].b.x": 53, "last": 56}
    assert words_read(text, hlsl_compiler, words, "C") == words


def test_offsets_given_by_hand_are_kept(hlsl_compiler):
    text = "cbuffer C { float a : packoffset(c0); float3 b : packoffset(c1); };"
    assert words_read(text, hlsl_compiler, ["b.x"], "C") == {"b.x": 4}


def test_structured_buffers_are_packed_as_by_dxc(hlsl_compiler):
    text = """struct S { float a; float3 b; float2x2 m; }; StructuredBuffer<S> s;"""
    words = {"s[0].b.x": 1, "s[1].a": 8, "s[1].m[0][1]": 14}
    assert words_read(text, hlsl_compiler, words, "s") == words
    text += "uint stride() { uint count, bytes; s.GetDimensions(count, bytes); return bytes; }"
    if hlsl_compiler == "glslang":
        with pytest.raises(UnsupportedError, match="stride"):
            words_read(text, hlsl_compiler, ["stride() + s[0].a"], "s")
    else:
        assert words_read(text, hlsl_compiler, ["stride()"], "s") == {"stride()": 32}


@pytest.mark.parametrize(("condition", "word"), [(1, 1), (0, 4)])
def test_pack_matrix(hlsl_compiler, condition, word):
    text = f"#if {condition}\n#pragma pack_matrix(row_major)\n#endif\ncbuffer C {{ float4x4 m; }};"
    assert words_read(text, hlsl_compiler, ["m[0][1]"], "C") == {"m[0][1]": word}


def test_values_are_set_by_name(hlsl_compiler):
    text = """cbuffer C { float2x2 m; float list[2]; }; float loose;
    [numthreads(1, 1, 1)] void main()
    { float2 v = mul(m, float2(1, 10)); o[0] = v.x; o[1] = list[1] + loose; }"""
    assert run(text, hlsl_compiler, 2, m=[1, 2, 3, 4], list=[5, 6], loose=7) == [21, 13]


def test_a_counter_comes_after_the_declared_resources(hlsl_compiler):
    text = """AppendStructuredBuffer<float> queue; RWTexture2D<float> image : register(u0, space1);
    [[vk::binding(5, 2)]] Texture2D<float> pinned; Texture2D<float> next;
    [numthreads(1, 1, 1)] void main()
    { queue.Append(pinned[uint2(0, 0)]); image[uint2(0, 0)] = next[uint2(0, 0)]; }"""
    found = resources(Module(shader_from_text(text, file="a.hlsl").spirv))
    assert {each.names[0]: (each.set, each.decoration[-1]) for each in found} == {
        "queue": (0, 0),
        "next": (0, 1),
        "queue@count": (0, 3),
        "image": (1, 0),
        "pinned": (2, 5),
    }


def test_counters_and_shortened_vectors(hlsl_compiler):
    text = """RWStructuredBuffer<float> q;
    [numthreads(1, 1, 1)] void main() {
        o[0] = q.IncrementCounter(); o[1] = q.IncrementCounter(); o[2] = q.DecrementCounter();
        o[3] = mul(float3x3(1, 2, 3, 4, 5, 6, 7, 8, 9), float4(1, 10, 100, 1000)).y;
    }"""
    assert run(text, hlsl_compiler, 4, **{"q@count": np.array([5], "u4")}) == [5, 6, 6, 654]


@pytest.mark.parametrize(
    ("code", "value", "refused_by"),
    [
        ("float2x2 m = float2x2(1, 2, 3, o[0]); o[0] = (m * m)[0][1];", 4, "glslang"),
        ("o[0] = ((S) 1).b;", 1, "Slang"),
    ],
)
def test_what_a_compiler_gets_wrong_is_refused(hlsl_compiler, code, value, refused_by):
    text = f"struct S {{ float a, b; }}; [numthreads(1, 1, 1)] void main() {{ {code} }}"
    if hlsl_compiler == refused_by:
        with pytest.raises(UnsupportedError, match=refused_by):
            run(text, hlsl_compiler, 1)
    else:
        assert run(text, hlsl_compiler, 1) == [value]


def test_lines_and_errors_are_the_users(hlsl_compiler, tmp_path):
    (tmp_path / "body.hlsli").write_text("// twice\nfloat twice(float x) {\n  return sin(x) * K; // here\n}")
    text = '#include "body.hlsli"\nfloat4 main(float x : X) : SV_Target {\nreturn cos(twice(x));\n}'
    file = str(tmp_path / "a.hlsl")
    shader = shader_from_text(text, SourceOptions({"K": 2}), file=file)
    assert {("body.hlsli", 3), ("a.hlsl", 3)} <= lines_of(shader)
    with pytest.raises(TepuiError, match=r"body\.hlsli:3: .*K.*\n    3 \| return sin\(x\) \* K; // here$"):
        shader_from_text(text, file=file)


@needs_slang
def test_hlsl_and_slang_need_no_program(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert shader_from_text(f"#define A\n{PIXEL}", file="a.frag").front_end == "Slang, as HLSL"
    assert shader_from_text(TWO_STAGES, file="a.slang").front_end == "Slang"
    mixed = "cbuffer A { float2x2 a; };\n#pragma pack_matrix(row_major)\ncbuffer B { float2x2 b; };"
    with pytest.raises(UnsupportedError, match="pack_matrix"):
        shader_from_text(mixed + PIXEL, file="a.frag")
    monkeypatch.setattr(driver, "find_slang", lambda: None)
    with pytest.raises(TepuiError, match="pip install slangpy"):
        shader_from_text(PIXEL, file="a.frag")


@needs_slang
def test_an_entry_point_that_fails_costs_only_itself(tmp_path):
    (tmp_path / "a.slang").write_text(TWO_STAGES.replace("fs(V i)", "fs(V i, float s : SV_PointSize)"))
    (tmp_path / "b.slang").write_text(TWO_STAGES)
    (tmp_path / "c.slang").write_text(
        '[shader("raygeneration")] void a() {} [shader("callable")] void b() {}'
    )
    with pytest.warns(UserWarning, match=r"shaders on mali-g52: .*c.slang"):
        records = tepui.stats(tmp_path, "mali-g52", jobs=1)
    found = [(each["entry"], "error" in each) for each in records]
    assert found == [("vs", False), ("fs", True), ("vs", False), ("fs", False)]


@needs_slang
def test_slang_starts_once_and_its_crash_or_hang_costs_one_shader(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))

    def server():
        shader_from_text(PIXEL, file="a.hlsl")
        return slang_tool._idle[os.getpid()][-1]._process

    first = server()
    assert server() is first
    first.send_signal(signal.SIGSTOP)
    threading.Timer(0.1, first.kill).start()
    with pytest.raises(LimitError, match="Slang crashed"):
        server()
    assert server() is not first
    if hasattr(os, "mkfifo"):
        os.mkfifo(never := tmp_path / "never.spv")  # Writing the result waits for a reader.
        with Workspace("a.hlsl", SourceOptions()) as workspace, pytest.raises(LimitError, match="1 seconds"):
            command = [slang_tool.find_slang(), workspace.add(PIXEL, "a.hlsl", "hlsl"), "-entry", "main"]
            command += ["-stage", "fragment", "-target", "spirv", "-o", str(never)]
            workspace.run("Slang", *command, seconds=1, runner=slang_tool._ask_server)


@pytest.mark.parametrize(
    ("stage", "names"),
    [
        ("compute", "BlurCS FXAAPass1_RGB_CS DebugSSAOCS FillLightGridCS_24 ToneMap2CS cs_blur blur-compute"),
        ("fragment", "sky_ps PresentSDRPS PSMain PixelShader fragment_shader blur_frag"),
        ("vertex", "skyVS DefaultNoUV1VS vertex"),
        ("", "physics maps vertex_colours CSM vs_to_ps PSO a"),
    ],
)
def test_stages_from_names(stage, names):
    assert {name: stage_by_name(f"vs/{name}.hlsl") for name in names.split()} == dict.fromkeys(
        names.split(), stage
    )


@pytest.mark.parametrize(
    ("name", "text", "stage"),
    [
        ("a.frag", PIXEL, "fragment"),
        ("wrongVS.hlsl", PIXEL.replace("main", "shade"), "fragment"),
        (
            "a.hlsl",
            "[numthreads(1,1,1)] int f() { return 1; } [numthreads(1,1,1)] void g() { f(); }",
            "compute",
        ),
        ("EmptyPS.hlsl", "void main() {}", "fragment"),
        ("a.hlsl", '#define N 2\n#include "body.h"', "compute"),
        ("a.comp", '#define N 2\n#include "body.h"', "compute"),
        ("a.glsl", "#version 450\nvoid main() { gl_Position = vec4(0); } // local_size_x", "vertex"),
        ("sky_fs.glsl", "#version 450\nvoid main() {}", "fragment"),
        ("a.glsl", "#version 450\n#pragma shader_stage(fragment)\nvoid main() {}", "fragment"),
    ],
)
def test_stages_from_text(tmp_path, name, text, stage):
    (tmp_path / "body.h").write_text("[numthreads(N, 1, 1)] void main() {}")
    assert read_spirv(shader_from_text(text, file=str(tmp_path / name)).spirv).interface.stage == stage


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.hlsl", "void main() {}", "cannot tell the stage"),
        ("a.hlsl", TWO_STAGES, "choose vs or fs with --entry"),
        ("a.glsl", "void main() { gl_Position = gl_FragCoord; }", "like vertex and like fragment"),
        ("a_ps.glsl", "void main() { gl_Position = vec4(0); }", "like fragment and like vertex"),
        ("a.glsl", "#version 450\nvoid main() { gl_Position = vec4(0); EmitVertex(); }", "geometry stage"),
        ("a.frag", f"#if A\nlayout(location = 0) out vec4 c;\n#else\n{PIXEL}#endif", "--language"),
    ],
)
def test_what_is_ambiguous_is_not_guessed(name, text, message):
    with pytest.raises(TepuiError, match=message):
        shader_from_text(text, file=name)


@pytest.mark.parametrize("head", ["// none", "#version 330", "#version 130", "uniform vec3 iResolution;"])
def test_shadertoy(head):
    text = f"""{head}
    void mainImage(out vec4 c, in vec2 p) {{
        vec2 sample = p / iResolution.xy;
        c = texture(iChannel1, sample) * sin(iTime);
    }}"""
    shader = shader_from_text(text, file="toy.glsl")
    assert shader.stage == "fragment"
    assert {("toy.glsl", 3), ("toy.glsl", 4)} <= lines_of(shader)
    with pytest.raises(TepuiError, match=r"^toy\.frag:4: 'iTim'.*\n    4 \| c = texture"):
        shader_from_text(text.replace("iTime", "iTim"), file="toy.frag")


@pytest.mark.parametrize("product", ["f(o[0]) * f(o[1])", "A * A", "mul(m, m) * m", "m; m *= f(o[1])"])
def test_glslang_never_takes_a_star_for_mul(product, monkeypatch):
    monkeypatch.setattr(driver, "find_dxc", lambda: None)
    monkeypatch.setattr(driver, "find_slang", lambda: None)
    text = """RWStructuredBuffer<float> o;
    static const float2x2 A = float2x2(1, 2, 3, 4);
    float2x2 f(float x) { return float2x2(x, 2, 3, 4); }
    [numthreads(2 * 2, 1, 1)] void main() { float2x2 m = f(o[9]); m = %s; o[2] = m[0][1]; }"""
    with pytest.raises(UnsupportedError, match="between matrices"):
        shader_from_text(text % product, file="aCS.hlsl")
    assert shader_from_text(text % "mul(m * 2, m * o[1])", file="aCS.hlsl").front_end == "glslang, as HLSL"


def test_an_exchange_in_a_buffer_is_atomic(hlsl_compiler):
    text = """RWStructuredBuffer<uint> n; RWByteAddressBuffer bytes;
    [numthreads(4, 1, 1)] void main(uint i : SV_GroupIndex) {
        uint a, b;
        InterlockedExchange(n[0], i + 1, a);
        bytes.InterlockedExchange(0, i + 1, b);
        o[i] = a + b;
    }"""
    n, other = np.array([10], "u4"), np.array([20], "u4")
    assert sum(run(text, hlsl_compiler, 4, n=n, bytes=other)) + n[0] + other[0] == 50


def test_a_race_names_the_member_as_written(hlsl_compiler):
    text = """struct S { uint counts[3]; }; RWStructuredBuffer<S> s;
    [numthreads(4, 1, 1)] void main(uint i : SV_GroupIndex) { o[i] = 0; s[0].counts[2] = i; }"""
    with pytest.raises(TepuiError, match=r"data race on `s\[0\]\.counts\[2\]`"):
        run(text, hlsl_compiler, 4, s=np.zeros(3, "u4"))


@needs_slang
def test_an_imported_file_is_named_as_its_importer_is(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "lib.slang").write_text("float f(float x) { return x * x; }")
    text = 'import lib; [shader("fragment")] float4 fs(float x : X) : SV_Target { return f(x); }'
    assert sorted(read_spirv(shader_from_text(text, file="a.slang").spirv).files) == ["a.slang", "lib.slang"]
    (tmp_path / "lib.slang").write_text("float f(float x) { return y; }")
    with pytest.raises(TepuiError, match=r"^lib\.slang:1: "):
        shader_from_text(text, file="a.slang")


def test_compare_and_store(hlsl_compiler):
    text = """RWStructuredBuffer<uint> n; RWStructuredBuffer<int> k; RWByteAddressBuffer bytes;
    [numthreads(1, 1, 1)] void main() {
        o[0] = 0;
        InterlockedCompareStore(n[0], 7, 8); InterlockedCompareStore(n[1], 6, 8);
        InterlockedCompareStore(k[0], -7, -8); bytes.InterlockedCompareStore(4, 7, 9);
    }"""
    n, k, other = np.full(2, 7, "u4"), np.full(1, -7, "i4"), np.full(2, 7, "u4")
    run(text, hlsl_compiler, 1, n=n, k=k, bytes=other)
    assert [*n, *k, *other] == [8, 7, -8, 7, 9]


def test_a_missing_buffer_is_named_as_written(hlsl_compiler):
    with pytest.raises(TepuiError, match="'q' was not given"):
        run("StructuredBuffer<float> q; [numthreads(1, 1, 1)] void main() { o[0] = q[0]; }", hlsl_compiler, 1)


@needs_slang
def test_bytes_read_as_two_types_take_either():
    text = "ByteAddressBuffer b; [numthreads(1, 1, 1)] void main() { o[0] = b.Load<float>(0) + b.Load(4); }"
    words = np.array([0x40000000, 3], "u4")
    assert run(text, "Slang", 1, b=words) == run(text, "Slang", 1, b=words.view("f4")) == [5]


def test_glslang_is_not_given_a_hull_shader(monkeypatch):
    monkeypatch.setattr(driver, "find_dxc", lambda: None)
    monkeypatch.setattr(driver, "find_slang", lambda: None)
    with pytest.raises(UnsupportedError, match="hull shader's outputs"):
        shader_from_text("void main() {}", file="a.tesc.hlsl")


@needs_slang
def test_a_patch_constant_function_takes_the_primitives_id():
    hull = """struct Point { float4 at : SV_Position; };
    struct Levels { float outer[3] : SV_TessFactor; float inner : SV_InsideTessFactor; };
    Levels levels(InputPatch<Point, 3> patch, uint id : SV_PrimitiveID) {
        Levels own = {{id, 1, 1}, 1};
        return own;
    }
    [domain("tri")] [partitioning("integer")] [outputtopology("triangle_cw")] [outputcontrolpoints(3)]
    [patchconstantfunc("levels")]
    Point main(InputPatch<Point, 3> patch, uint n : SV_OutputControlPointID) { return patch[n]; }"""
    shader = read_spirv(shader_from_text(hull, file="a.hlsl").spirv)
    assert (shader.interface.stage, shader.interface.output_vertices) == ("tessellation_control", 3)
    assert any("primitive_id" in each.op.name for block in shader.layout() for each in block.instrs)


@needs_slang
def test_a_loop_variable_that_is_declared_twice_keeps_the_lines(monkeypatch):
    monkeypatch.setattr(driver, "find_dxc", lambda: None)
    text = """RWStructuredBuffer<float> o;
    [numthreads(1, 1, 1)] void main() {
        for (int i = 0; i < 4; i++) o[i] = 1;
        for (int i = 4; i < 8; i++) o[i] = 2;
    }"""
    shader = read_spirv(shader_from_text(text, file="a.hlsl").spirv)
    assert {3, 4} <= {instr.line for block in shader.layout() for instr in block.instrs}
