"""Stages other than compute and fragment, profiled and tuned by themselves."""

import pytest

import tepui

RAYS, MESHES = (f"#extension GL_EXT_{name} : require\n" for name in ("ray_tracing", "mesh_shader"))
GEOMETRY = """layout(triangles) in; layout(triangle_strip, max_vertices = 3) out;
    layout(location = 0) in vec2 uv[];
    void main() { for (int i = 0; i < 3; i++) { gl_Position = vec4(uv[i] * N, 0, 1); EmitVertex(); } }"""
EVALUATION = """layout(quads) in; layout(location = 0) patch in int steps;
    void main() { vec2 at = gl_TessCoord.xy;
        for (int n = 0; n < steps; n++) at = at * at + 0.5;
        gl_Position = vec4(at, 0, 1); }"""
# Each with the result that N changes.
TUNED = {
    "geometry": (GEOMETRY, "the position"),
    "mesh": (
        MESHES
        + """layout(points, max_vertices = 1, max_primitives = 1) out;
        layout(location = 0) perprimitiveEXT out int tag[];
        void main() { SetMeshOutputsEXT(1, 1); gl_MeshVerticesEXT[0].gl_Position = vec4(0);
            gl_PrimitivePointIndicesEXT[0] = 0; tag[0] = N; }""",
        "tag",
    ),
    "task": (MESHES + "void main() { EmitMeshTasksEXT(N, 1, 1); }", "mesh workgroups"),
    "callable": (
        RAYS + "layout(location = 0) callableDataInEXT int x; void main() { x += N; }",
        "callable data",
    ),
    "intersection": (RAYS + "void main() { reportIntersectionEXT(3.0, N); }", "the hits' kinds"),
}


def test_a_made_up_input_that_decides_a_loop_is_named_and_can_be_given():
    def profile(**given):
        return tepui.profile(f"#version 450\n{EVALUATION}", "gfx1100", stage="tese", groups=100, set=given)

    guessed, told = profile(), profile(steps=5)
    assert guessed.warnings == ["steps = 0 is made up and decides how often the loop at line 4 runs."]
    assert not told.warnings and told.cycles > guessed.cycles
    assert told.data["shaders"][0]["invocations"] == 100 * 9 * 9


@pytest.mark.parametrize(("chip", "waves"), [("gfx1030", 6400 // 64 * (3 + 3)), ("gfx1100", 76 * 8)])
def test_a_geometry_shaders_vertices_take_threads_of_their_own(chip, waves):
    """Before it, and in the copy shader. With NGG, a group has 85 primitives and 255 threads."""
    found = tepui.profile(f"#version 450\n{GEOMETRY}", chip, stage="geom", groups=6400, defines={"N": 2})
    assert found.data["shaders"][0]["waves"] == waves
    exports = [row for row in found.instructions if row["text"].startswith("exp pos0")]
    assert sum(row["executions"] * row["active_lanes"] for row in exports) == pytest.approx(3 * 6400, 0.02)


@pytest.mark.parametrize("stage", TUNED)
def test_a_variant_that_hands_on_something_else_is_dropped(stage):
    text, result = TUNED[stage]
    shape = {"size": (8, 4)} if text.startswith(RAYS) else {"groups": 4}
    tuning = tepui.tune(
        f"#version 460\n{text}", "gfx1100", {"N": [2, "(1+1)", 3]}, stage=stage, jobs=1, **shape
    )
    (dropped,) = tuning.data["rankings"][0]["dropped"]
    assert dropped["values"] == {"N": 3} and result in dropped["why"]


def test_the_debugger_takes_a_patchs_input_and_compares_only_what_is_written():
    session = tepui.debug(f"#version 450\n{EVALUATION}", "gfx1100", stage="tese", set={"steps": 2})
    assert session.value("steps") == 2 and "steps" not in session.made_up
    narrow = (
        "#version 450\nlayout(location = 0) out vec2 uv; void main() { uv = vec2(1); gl_Position = vec4(1); }"
    )
    session = tepui.debug(narrow, "gfx1100", stage="vert")
    assert session.resume() is None and not session.differences
