"""The texture unit beside a conformant driver's, to within the precision that Vulkan allows filtering."""

import numpy as np
import pytest

from tepui.frontend.source import SourceOptions, shader_from_text
from tepui.frontend.spirv import read_spirv
from tepui.sim.executable import Monitor
from tepui.sim.interp import Interpreter
from tepui.sim.resources import Buffer, Image, Resources, Sampler, Slot

SHADER = """#version 450
layout(local_size_x = 64) in;
layout(binding = 0) buffer Data {{ vec4 data[]; }};
layout(binding = 1) uniform {} t;
void main() {{ vec4 p = data[gl_GlobalInvocationID.x]; data[gl_GlobalInvocationID.x] = vec4({}); }}
"""
SHAPES = {"1D": ("1d", 16), "2D": ("2d", 16, 8), "3D": ("3d", 8, 4, 4), "Cube": ("cube", 8, 8)}


@pytest.mark.parametrize(
    ("shape", "arrayed", "call"),
    [
        ("1D", True, "textureLod(t, p.xy * 3.0, p.w * 2.0)"),
        ("2D", False, "textureLodOffset(t, p.xy, p.w * 3.0, ivec2(-3, 2))"),
        ("2D", True, "textureGatherOffset(t, p.xyz * 2.0, ivec2(1, -2), 2)"),
        ("2D", False, "textureGrad(t, p.xy, vec2(0.125, 0), vec2(0, 0.0625))"),
        ("3D", False, "textureLod(t, p.xyz, p.w * 2.0)"),
        ("Cube", False, "textureLod(t, p.xyz, p.w * 2.0)"),
        ("Cube", True, "textureLod(t, p * 2.0, 0.0)"),
        ("Cube", False, "textureGather(t, p.xyz, 1)"),
        (
            "2D",
            True,
            "texelFetch(t, ivec3(abs(p.xyz) * 2.9), 1) + vec4(textureSize(t, 1), textureQueryLevels(t))",
        ),
    ],
)
def test_sampling(tool, lavapipe, shape, arrayed, call):
    from tepui.sim import vulkan

    tool("glslangValidator")
    source = SHADER.format(f"sampler{shape}{'Array' * arrayed}", call)
    spirv = shader_from_text(source, SourceOptions(stage="compute")).spirv
    shader, rng = read_spirv(spirv), np.random.default_rng(5)
    image = Image(*SHAPES[shape], layers=(6 if shape == "Cube" else 1) * (3 if arrayed else 1), levels=3)
    for level in range(3):
        image.set_level(level, rng.random(image.level(level).shape))
    sampler = Sampler("linear", "linear", "linear", ("mirrored_repeat", "repeat", "clamp_to_edge"))
    points = rng.uniform(-1, 1, (256, 4)).astype(np.float32)
    results = []
    for executable in (Interpreter(shader), vulkan.load_module(spirv, shader.interface)):
        results.append(points.copy())
        resources = Resources({Slot(0, 0): Buffer(results[-1])}, {Slot(0, 1): image}, {Slot(0, 1): sampler})
        executable.dispatch(resources, (4, 1, 1), Monitor())
    # A gather within 1/256 of a texel's centre may take either neighbour.
    wrong = (np.abs(results[0] - results[1]) > 0.01).any(axis=1)
    assert wrong.sum() <= (4 if "Gather" in call else 0)
