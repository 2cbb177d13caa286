"""Random float arithmetic on numbers so small that nothing rounds: there, inexact rewrites change nothing."""

from random import Random

import numpy as np
import pytest

import tepui
from tepui.ir.builder import Builder
from tepui.ir.interface import COMPUTE, STORAGE_BUFFER, Binding, Interface
from tepui.ir.nodes import Shader
from tepui.ir.ops import alu, memory, stage
from tepui.opt.manager import Options
from tepui.opt.pipeline import optimise
from tepui.sim.executable import Monitor
from tepui.sim.interp import Interpreter
from tepui.sim.resources import Buffer, Resources, Slot
from tepui.targets import base
from tepui.targets.registry import find_target

LANES = 32
INPUTS = 4  # few, so that products share their factors
OUTPUTS = 6
DEPTH = 3  # at most eight factors, each a multiple of 0.5 up to 4, which 24 bits hold
CONSTANTS = [0.0, 1.0, -1.0, 0.5, 2.0, 3.0, 4.0]
BINARY = [alu.FMUL] * 6 + [alu.FADD] * 3 + [alu.FMIN, alu.FMAX]
UNARY = [alu.FNEG, alu.FNEG, alu.FABS, alu.FSAT]


def random_shader(seed):
    random, interface = Random(seed), Interface(COMPUTE)
    interface.workgroup_size, interface.bindings = [LANES, 1, 1], [Binding(0, 0, STORAGE_BUFFER)]
    b, aligned = Builder(Shader(interface)), memory.ALIGN.of(2)
    row = b.alu_with(alu.IMUL, b.emit(stage.LOCAL_INDEX, 32, 1, [], 0), 4 * OUTPUTS)
    places = [[b.u32(0), b.alu_with(alu.IADD, row, 4 * word)] for word in range(OUTPUTS)]
    inputs = [b.emit(memory.LOAD_SSBO, 32, 1, place, aligned) for place in places[:INPUTS]]

    def value(depth):
        roll = random.random()
        if depth == 0 or roll < 0.2:
            return random.choice(inputs) if random.random() < 0.8 else b.real(32, random.choice(CONSTANTS))
        if roll < 0.35:
            return b.alu(random.choice(UNARY), value(depth))
        return b.alu(random.choice(BINARY), value(depth - 1), value(depth - 1))

    for place in places:
        b.emit(memory.STORE_SSBO, 0, 0, [*place, value(DEPTH)], aligned)
    return b.finish()


def results(shader):
    buffer = Buffer(4 * OUTPUTS * LANES)
    buffer.data.view(np.float32)[:] = np.random.default_rng(0).integers(-4, 5, OUTPUTS * LANES)
    Interpreter(shader, LANES).dispatch(Resources({Slot(0, 0): buffer}), (1, 1, 1), Monitor())
    return buffer.data.view(np.float32).tolist()  # as numbers, so a zero may change its sign


@pytest.mark.parametrize(("target", "own"), [("gfx1030", {"amd_output_modifiers"}), ("mali-g610", set())])
def test_results_are_unchanged(target, own):
    options, changed = Options(), set()
    options.validate, options.observer = True, lambda name, _: changed.add(name)
    for seed in range(40):
        shader = random_shader(seed)
        profile = find_target(target).profile(shader.interface, base.Options())
        shader.flushed = profile.float_mode(shader.interface)
        expected = results(shader)
        optimise(shader, profile, options)
        assert results(shader) == expected, f"seed {seed}"
    assert {"simplify", "reassociate", "factor", "fuse", *own} <= changed


@pytest.mark.parametrize("target", ["mali-g610", "adreno-740"])
def test_factors_that_keep_a_mediump_sum_finite_stay_inside_it(target):
    source = """#version 450
        layout(binding = 0) buffer Data { float d[]; };
        void main() {
            mediump float a = d[0], b = d[1], half_ = d[2], s = d[3], t = d[4];
            mediump vec2 u = vec2(d[5], d[6]), v = vec2(d[7], d[8]);
            d[0] = a * half_ + b * half_;
            d[1] = dot(u * s, v * t);
        }"""
    data = np.array([40960, 49152, 0.5, 1 / 256, 1 / 512, 512, 256, 1024, 512], np.float32)
    tepui.compile(source, target, stage="compute").dispatch(1, d=data)
    assert data[:2].tolist() == [45056, 5]


@pytest.mark.parametrize("target", ["mali-g610", "adreno-740"])
def test_two_mediump_scales_are_not_multiplied_together(target):
    source = """#version 450
        layout(binding = 0) buffer Data { float d[]; };
        layout(binding = 1) uniform Scales { mediump float s, t; };
        void main() {
            mediump vec2 v = vec2(d[0], d[1]);
            d[0] = v.x * s * t;
            d[1] = v.y * s * t;
        }"""
    data = np.array([1 / 64, 1 / 128], np.float32)
    tepui.compile(source, target, stage="compute").dispatch(1, d=data, s=512, t=256)
    assert data.tolist() == [2048, 1024]


@pytest.mark.parametrize("target", ["mali-g610", "adreno-740"])
def test_a_mediump_vector_is_normalised_before_a_long_one_multiplies_it(target):
    source = """#version 450
        layout(binding = 0) buffer Data { float d[]; };
        void main() {
            mediump vec2 u = vec2(d[0], d[1]), v = vec2(d[2], d[3]);
            d[0] = dot(normalize(u), v);
        }"""
    data = np.array([96, 128, 600, 800], np.float32)
    tepui.compile(source, target, stage="compute").dispatch(1, d=data)
    assert data[0] == pytest.approx(1000, abs=2)
