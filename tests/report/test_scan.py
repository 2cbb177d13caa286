"""A folder scan covers every shader and entry point, or says what it left out."""

import json
import os
import subprocess
from pathlib import Path

import pytest

import tepui
from tepui.errors import UnsupportedError
from tepui.frontend.outline import Outliner, entry_points

EMPTY = "#version 450\nvoid main() {}\n"
HLSL = """
struct V { float4 p : SV_Position; float2 uv : TEXCOORD0; };
RWStructuredBuffer<float> data;
float4 shade(V v) : SV_Target { return v.uv.xyxy; }
V unused(float x) { return (V)0; }
V vs(float2 xy : POSITION) { V v; v.p = xy.xyxy; v.uv = xy; return v; }
float4 ps(V v) : SV_Target { return shade(v); }
[numthreads(8, 1, 1)] void clear() { data[0] = 0; }
// [numthreads(8, 1, 1)] void old() {}
#ifdef EXTRA
[numthreads(4, 2, 1)] void extra() { data[0] = EXTRA; }
#endif
"""


@pytest.fixture
def stats(cli, tmp_path, monkeypatch):
    """Writes these files below a folder, and measures it."""
    monkeypatch.chdir(tmp_path)
    Path("sh").mkdir()

    def run(texts, *options):
        for name, text in texts.items():
            Path("sh", name).write_text(text)
        result = cli("stats", "sh", "-t", "gfx1030", "--json", "-j", "1", *options)
        result.records = [json.loads(line) for line in result.stdout.splitlines()]
        result.names = [each["file"].removeprefix("sh/") for each in result.records]
        return result

    return run


def test_every_suffix_wrapper_and_linked_folder_is_covered(stats):
    Path("real").mkdir()
    Path("real/c.comp").write_text(EMPTY)
    for name, destination in {"linked": "../real", "again": "../real", "self": "."}.items():
        os.symlink(destination, f"sh/{name}")
    wrapper = '#version 450\n#include "body.inc"\n'
    result = stats({"a.cs": EMPTY, "b.PS": EMPTY, "body.inc": "void main() {}", "w.frag.glsl": wrapper})
    assert (result.exit_code, result.stderr) == (0, "")
    assert result.names == ["a.cs", "again/c.comp", "b.PS", "w.frag.glsl"]


def test_headers_and_bodies_do_not_fail_it(stats):
    result = stats(
        {
            "a.comp": '#version 450\n#define T int\n#include "types.comp"\n#include "body.glsl"\n',
            "types.comp": "struct S { T t; };",
            "body.glsl": "void main() { S s; }",
            "maths.glsl": "// the main helpers\nfloat remainder(float domain) { return domain; }",
            "b.hlsl": '#define N 8\n#include "kernel.hlsl"\n#include "common.hlsl"\n',
            "kernel.hlsl": "[numthreads(N, 1, 1)] void main() {}",
            "common.hlsl": "float twice(float x) { return x + x; }",
        }
    )
    assert (result.exit_code, result.names) == (0, ["a.comp", "b.hlsl"])
    assert result.stderr.endswith("does not compile alone: sh/kernel.hlsl\n")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("Program.cs", "class Program { static void Main() {} }"),
        ("sky.txt", f"// a sky\n{EMPTY}"),
        ("sky.wgsl", "fn main() {}"),
        ("orphan.hlsl", "float twice(float x) { return x + x; }"),
    ],
)
def test_what_is_left_out_is_named(stats, name, text):
    result = stats({"a.comp": EMPTY, "README.md": f"Such as:\n{EMPTY}", name: text})
    assert (result.exit_code, result.names) == (0, ["a.comp"])
    assert result.stderr.startswith("tepui: warning: left out, as")
    assert result.stderr.endswith(f": sh/{name}\n")


def test_a_stage_that_the_target_lacks_is_left_out_of_a_folder_and_refused_alone(cli, tmp_path):
    (tmp_path / "a.comp").write_text(EMPTY)
    (tmp_path / "lines.geom.glsl").write_text(
        f"{EMPTY}layout(points) in; layout(points, max_vertices = 1) out;"
    )
    module = tepui.compile(tmp_path / "lines.geom.glsl", "spirv").binary
    (tmp_path / "module.spv").write_bytes(module)
    for command in ("stats", "check"):
        result = cli(command, tmp_path, "-t", "mali-g52", "-j", "1")
        assert result.exit_code == 0
        assert result.stderr.count("left out, as Tepui does not support geometry shaders on mali-g52") == 2
    assert cli("check", tmp_path / "module.spv", "-t", "mali-g52").exit_code == 1
    with pytest.raises(UnsupportedError, match="geometry shaders are not supported on mali-g52"):
        tepui.compile(tmp_path / "lines.geom.glsl", "mali-g52")


def test_so_are_ray_queries(cli, tmp_path):
    (tmp_path / "a.comp").write_text(EMPTY)
    (tmp_path / "rays.comp").write_text(
        """#version 460
        #extension GL_EXT_ray_query : require
        void main() { rayQueryEXT query; rayQueryTerminateEXT(query); }"""
    )
    for command in ("stats", "check"):
        result = cli(command, tmp_path, "-t", "mali-g52", "-j", "1")
        assert result.exit_code == 0
        assert "left out, as Tepui does not support ray queries on mali-g52" in result.stderr
    assert cli("stats", tmp_path / "rays.comp", "-t", "mali-g52", "-j", "1").exit_code == 1


def test_a_pipe_and_a_link_upwards_are_named(stats):
    os.mkfifo("sh/pipe.frag")
    os.symlink("..", "sh/up")
    result = stats({"a.comp": EMPTY})
    assert (result.exit_code, result.names) == (0, ["a.comp"])
    assert "sh/pipe.frag" in result.stderr
    assert "sh/up" in result.stderr


@pytest.mark.parametrize(
    ("name", "text"), [("b.frag", "broken"), ("b.frag.glsl", "broken"), ("b.comp", '#include "b.comp"\n')]
)
def test_a_broken_shader_is_not_taken_for_a_header(stats, name, text):
    result = stats({"a.comp": EMPTY, name: text})
    assert (result.exit_code, ["error" in each for each in result.records]) == (1, [False, True])


def test_hlsl_gets_a_record_for_each_entry_point(stats):
    def entries(result):
        return [(each["entry"], each["stage"], "error" in each) for each in result.records]

    usual = [("vs", "vertex", False), ("ps", "fragment", False), ("clear", "compute", False)]
    result = stats({"a.hlsl": HLSL})
    assert (result.exit_code, entries(result)) == (0, usual)
    assert "sh/a.hlsl (extra)" in result.stderr
    assert entries(stats({}, "--entry", "ps")) == entries(stats({}, "--stage", "frag")) == usual[1:2]
    extra = stats({}, "-D", "EXTRA=1", "--wave", "64", "--entry", "extra").records[0]
    assert (extra["workgroup"], extra["variant"]) == ([4, 2, 1], {"defines": {"EXTRA": "1"}, "wave": 64})
    assert extra["compiler"] == f"tepui {tepui.__version__}"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('[shader("pixel")] float4 f(V i) { return 0; }', {"f": "fragment"}),
        ("[maxvertexcount(3)] void g(point V v[1], inout PointStream<V> s) {}", {"g": "geometry"}),
        ("void v(in float4 a : A, out float4 p : SV_POSITION) { p = a; }", {"v": "vertex"}),
        ("void depth(float4 p : SV_Position) { clip(p.x); }", {"depth": "fragment"}),
        (
            "#if A\nvoid f(int a) {\n#else\nvoid f() {\n#endif\n}\n[numthreads(1,1,1)]\nvoid c() {}",
            {"c": "compute"},
        ),
        ("#define ENTRY void main()\nENTRY {}", {"main": ""}),
    ],
)
def test_entry_points_in_text(text, expected):
    assert entry_points(Outliner(()).outline("a.hlsl", text)) == expected


@pytest.fixture
def linked(tmp_path, tool):
    """A module with two compute entry points, a `main` for two stages, and a geometry shader."""
    parts = [("comp", "a"), ("comp", "b"), ("vert", "main"), ("frag", "main"), ("geom", "g")]
    for index, (stage, name) in enumerate(parts):
        layout = "layout(points) in; layout(points, max_vertices = 1) out;" * (stage == "geom")
        command = [tool("glslangValidator"), "-V", "--stdin", "-S", stage, "-e", name, "--sep", "main"]
        subprocess.run([*command, "-o", tmp_path / str(index)], input=EMPTY + layout, text=True, check=True)
    subprocess.run([tool("spirv-link"), *"01234", "-o", "all.spv"], cwd=tmp_path, check=True)
    return tmp_path / "all.spv"


def test_spirv_gets_a_record_and_a_check_for_each_entry_point(cli, linked):
    with pytest.warns(UserWarning, match=r"geometry shaders on mali-g52: .*all.spv \(g\)"):
        records = tepui.stats(linked, "mali-g52")
    assert [(each["stage"][0], each["entry"]) for each in records if "instructions" in each] == [
        ("c", "a"),
        ("c", "b"),
        ("v", "main"),
        ("f", "main"),
    ]
    assert "all.spv (vertex)" in cli("stats", linked, "-t", "mali-g52").stdout
    with pytest.warns(UserWarning, match="geometry"):
        assert list(tepui.check(linked, "mali-g52", effort=0)) == [
            "compute a",
            "compute b",
            "vertex",
            "fragment",
        ]


def test_the_module_that_slang_makes_is_split(stats, linked, tmp_path, monkeypatch):
    (slangc := tmp_path / "slangc").write_text(f"#!/bin/sh\ncp '{linked}' out.spv\n")
    slangc.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    result = stats({"a.slang": '[shader("compute")] void a() {}\n[shader("compute")] void b() {}\n'})
    assert [each["entry"] for each in result.records] == ["a", "b", "main", "main", "g"]


def test_run_names_the_scripts_that_it_leaves_out(cli, stats):
    for name in ("a.shader_test", "b.vk_shader_test"):
        Path("sh", name).write_text(f"[compute shader]\n{EMPTY}\n[test]\ncompute 1 1 1\n")
    Path("sh/c.amber").write_text("#!amber\n")
    result = cli("run", "sh", "-j", "1")
    assert "b.vk_shader_test" in result.stderr
    assert "c.amber" in result.stdout
