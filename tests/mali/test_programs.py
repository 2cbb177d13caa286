"""Whole shaders through the compiler and the simulators, against the interpreter."""

from pathlib import Path

import pytest

import tepui

SHADERS = Path(__file__).parent / "shaders"
TARGETS = ("mali-g52", "mali-g610")


@pytest.mark.parametrize("target", TARGETS)
def test_case_passes(cli, case, target):
    result = cli("run", case, "-t", target, "-j1")
    assert result.stdout.startswith("PASS"), result.stdout


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("shader", sorted(SHADERS.iterdir()), ids=lambda path: path.name)
def test_machine_code_gives_the_interpreters_bits(shader, target):
    (verdict,) = tepui.check(shader, target, effort=0.3).values()
    assert verdict.status == "PASS", verdict.why


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("option", ["mediump", "push_uniforms"])
def test_options_keep_results(option, target):
    (verdict,) = tepui.check(SHADERS / "functions.frag", target, effort=0.3, **{option: True}).values()
    assert verdict.status == "PASS", verdict.why


@pytest.mark.parametrize(("target", "qualifier"), [("mali-g52", ""), ("mali-g610", "readonly")])
@pytest.mark.parametrize("varying", ["colour = tint;", "gl_Position += tint;"])
def test_a_vertex_is_counted_once(tmp_path, target, qualifier, varying):
    shader = tmp_path / "counted.vert"
    shader.write_text(f"""#version 450
        layout(binding = 0) buffer Counter {{ uint vertices; }};
        layout(binding = 1) {qualifier} buffer Tint {{ vec4 tint; }};
        layout(location = 0) in vec4 position;
        layout(location = 0) out vec4 colour;
        void main() {{ atomicAdd(vertices, 1u); gl_Position = position; {varying} }}
    """)
    (verdict,) = tepui.check(shader, target, effort=0.3).values()
    assert verdict.status == "PASS", verdict.why
