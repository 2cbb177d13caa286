"""A damaged script gives an outcome or a clear error, and never a crash."""

import os
import random
import re

import pytest

from tepui.errors import TepuiError
from tepui.script import runner
from tepui.script.backends import TargetBackend
from tepui.script.reader import parse_script
from tepui.script.shaders import script_shaders

ROUNDS = int(os.environ.get("TEPUI_FUZZ_ROUNDS", 150))
SHADERS = """[vertex shader]
attribute vec2 corner; attribute mat2 turn;
void main() { gl_Position = gl_ProjectionMatrix * vec4(turn * corner, 0, 1); gl_FrontColor = gl_Color; }
[fragment shader]
#version 420
struct S { bool on; mat2x3 m[2]; }; uniform S s; uniform sampler2D t[2][2]; uniform sampler2DShadow depth;
uniform B { float f; } b[2]; layout(binding = 0) uniform atomic_uint n; writeonly uniform image2D picture;
void main() {
    imageStore(picture, ivec2(atomicCounterIncrement(n)), gl_Color);
    gl_FragColor = texture(t[1][0], s.m[1][0].xy) * b[1].f + shadow2D(depth, vec3(s.on));
}
[compute shader]
#version 430
layout(local_size_x = 1) in; layout(binding = 1) buffer D { uint d; }; void main() { d++; }
"""
SCRIPT = """[require]
GLSL >= 1.20
GL_MAX_VARYING_COMPONENTS >= 8
SIZE 6 6
framebuffer R16G16B16A16_SFLOAT
depthbuffer
[vertex data]
corner/float/2 turn/short/mat2/0 2/R8G8_SNORM
-1 -1 1 0 0 127
1 -1 1 0 0 127
0 1 1 0 0 127
[indices]
0 1 2 65535 1
[test]
uniform mat2x3 s.m[1] 1 2 3 4 5 6
uniform int t[1][0] 1
uniform float s.on 1
ubo array index 1
uniform float B.f 0.5
ssbo layout std140 row_major
ssbo 1 subdata uvec2 0 1 2
push vec2 8 1 2
compute 2 1 1
tolerance 1%
probe ssbo uint 1 0 >= 0
atomic counters 1
texture shadow2D 0 (4, 4)
texparameter 2D depth_mode red
texture checkerboard 2 0 (4, 4) (0, 0, 0, 1) (1, 1, 1, 1)
texture miptree 1
texparameter 2D base_level 1
texparameter 2D min linear_mipmap_linear
texparameter 2D lod_bias 0.5
texture rgbw 3 (4, 4) GL_RGBA8
image texture 3 GL_RGBA8
clear color 0 0 0 1
clear stencil 2
clear
color 1 0 0 1
vertex attrib vec2 corner 0 1
frustum -1 1 -1 1 1 2
ortho -1 1 -1 1
enable GL_DEPTH_TEST
lineWidth 2
stencilTestEnable true
back.reference 3
front.passOp VK_STENCIL_OP_INVERT
blendEnable true
colorWriteMask 7
draw arrays indexed instanced LINE_STRIP 0 3 2
draw arrays GL_POINTS 0 3
draw rect ortho tex 0 0 4 4 0 0 1 1
fb tex 2d 3
draw arrays GL_TRIANGLES 0 3
fb winsys
tolerance 99
probe depth 1 1 1
relative probe rect rgb (0, 0, 0.5, 1) (0, 0, 0)
probe all rgba 0 0 0 1
"""
WORDS = [
    *"0 1 -1 7 0.5 1e30 -1e308 1e999 nan 0x 0xffffffff 4294967296 ² ٣ é \\ # % ( ) [ ] , / : . x _".split(),
    *("", "\n", "9" * 30, "9" * 5000, "[test]\n", "double", "uint8_t", "mat4", "2DArray", "1D", "GL_R32I"),
]


def damaged(text, random):
    pieces = re.findall(r"\w+|\s+|.", text)
    for _ in range(random.randint(1, 2)):
        at = random.choice([at for at, piece in enumerate(pieces) if piece.strip()])
        pieces[at] = random.choice(WORDS if random.random() < 0.7 else pieces)
    return "".join(pieces)


@pytest.mark.filterwarnings("error")
def test_damaged_commands(monkeypatch):
    """The shaders stay whole, so they are compiled once."""
    whole = parse_script(SHADERS + SCRIPT)
    shaders, backend, compiled = script_shaders(whole), TargetBackend("ir"), {}
    monkeypatch.setattr(runner, "script_shaders", lambda *_, **__: shaders)

    def run(text):
        script = parse_script(SHADERS + text)
        return runner.run_script(script, lambda some: compiled.setdefault(len(some), None) or remember(some))

    def remember(some):
        compiled[len(some)] = backend(some)
        return compiled[len(some)]

    assert run(SCRIPT).why == ""
    for seed in range(ROUNDS):
        try:
            assert "internal" not in run(damaged(SCRIPT, random.Random(seed))).why
        except TepuiError as error:
            assert error.place


def test_damaged_opengl_source():
    for seed in range(ROUNDS // 15):
        try:
            script_shaders(parse_script("[require]\nGLSL >= 1.20\n" + damaged(SHADERS, random.Random(seed))))
        except TepuiError as error:
            assert error.file == "<script>"
