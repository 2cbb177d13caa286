"""Random IR, heavy on what the passes reshape: counted loops with other exits, nested ifs and memory."""

from random import Random

import numpy as np
import pytest

from tepui.ir.builder import Builder
from tepui.ir.interface import COMPUTE, STORAGE_BUFFER, Binding, Interface
from tepui.ir.nodes import Shader
from tepui.ir.ops import alu, memory, stage, subgroup
from tepui.opt.manager import Options
from tepui.opt.pipeline import optimise
from tepui.opt.profile import Profile
from tepui.sim.executable import Monitor
from tepui.sim.interp import Interpreter
from tepui.sim.resources import Buffer, Resources, Slot
from tepui.targets import base
from tepui.targets.registry import find_target

LANES = 8
WORDS = 16  # each lane has this many to itself, in the buffer and in a local array
VARIABLES = 4
ARITHMETIC = [alu.IADD, alu.IADD, alu.ISUB, alu.IMUL, alu.IMIN, alu.UMAX]
ARITHMETIC += [alu.IAND, alu.IOR, alu.IXOR, alu.ISHL, alu.USHR, alu.ISHR]
TESTS = [alu.IEQ, alu.INE, alu.ULT, alu.UGE, alu.ILT, alu.IGE]
ALIGNED = memory.ALIGN.of(2)


class Program:
    def __init__(self, seed):
        self.random = Random(seed)
        interface = Interface(COMPUTE)
        interface.workgroup_size, interface.bindings = [LANES, 1, 1], [Binding(0, 0, STORAGE_BUFFER)]
        self.b = b = Builder(Shader(interface))
        b.shader.local_arrays = [4 * WORDS]
        self.lane = b.emit(stage.LOCAL_INDEX, 32, 1, [], 0)
        self.counters, self.conditions = [], []
        self.variables = [b.variable(32) for _ in range(VARIABLES)]
        for word in range(WORDS):
            self.store(False, b.u32(word), b.alu_with(alu.IADD, self.lane, word))
        for word, variable in enumerate(self.variables):
            b.write(variable, self.load(True, b.u32(word)))
        self.region(3, False)
        for word, variable in enumerate(self.variables):
            self.store(True, b.u32(word), b.read(variable))
        self.shader = b.finish()

    def address(self, in_buffer, index):
        b = self.b
        if in_buffer:
            return [
                b.u32(0),
                b.alu_with(alu.IMUL, b.alu(alu.IADD, b.alu_with(alu.IMUL, self.lane, WORDS), index), 4),
            ]
        return [b.alu_with(alu.IMUL, index, 4)]

    def load(self, in_buffer, index):
        return self.b.emit(
            memory.LOAD_SSBO if in_buffer else memory.LOAD_LOCAL,
            32,
            1,
            self.address(in_buffer, index),
            ALIGNED,
        )

    def store(self, in_buffer, index, value):
        self.b.emit(
            memory.STORE_SSBO if in_buffer else memory.STORE_LOCAL,
            0,
            0,
            [*self.address(in_buffer, index), value],
            ALIGNED,
        )

    def index(self):
        variable = (
            self.b.alu_with(alu.IAND, self.value(0), 7) if self.random.random() < 0.4 else self.b.u32(0)
        )
        return self.b.alu_with(alu.IADD, variable, self.random.randrange(4, 8))

    def value(self, depth=2):
        b, random, roll = self.b, self.random, self.random.random()
        if depth == 0 or roll < 0.25:
            return random.choice(
                [
                    self.lane,
                    b.u32(random.choice([0, 1, 2, 3, 4, 8, -1])),
                    *[b.read(v) for v in self.variables + self.counters],
                ]
            )
        if roll < 0.37:
            return self.load(random.random() < 0.6, self.index())
        if roll < 0.45:
            return b.alu(alu.BCSEL, self.condition(), self.value(depth - 1), self.value(depth - 1))
        if roll < 0.5:
            return b.alu_with(
                random.choice([alu.IDIV, alu.UDIV, alu.IMOD]), self.value(depth - 1), random.randint(1, 9)
            )
        if roll < 0.53:
            return b.emit(subgroup.BALLOT, 32, 1, [self.condition()], 0)
        return b.alu(random.choice(ARITHMETIC), self.value(depth - 1), self.value(depth - 1))

    def condition(self):
        if self.conditions and self.random.random() < 0.15:
            return self.random.choice(self.conditions)
        test = self.b.alu(
            self.random.choice(TESTS), self.b.alu_with(alu.IAND, self.value(1), 7), self.value(0)
        )
        return self.b.alu(alu.INOT, test) if self.random.random() < 0.2 else test

    def region(self, depth, in_loop):
        b, random = self.b, self.random
        for _ in range(random.randint(1, 3) if depth < 3 else 5):
            roll = random.random()
            if depth and roll < 0.3:
                self.branch(depth, in_loop)
            elif depth and roll < 0.5:
                self.loop(depth)
            elif in_loop and roll < 0.62:
                b.begin_if(self.condition())
                b.write(random.choice(self.variables), self.value(1))
                (b.break_loop if random.random() < 0.7 or in_loop == "no continue" else b.continue_loop)()
                b.end_if()
            elif roll < 0.75:
                self.store(random.random() < 0.6, self.index(), self.value())
            else:
                b.write(random.choice(self.variables), self.value())

    def branch(self, depth, in_loop):
        self.conditions.append(self.condition())
        self.b.begin_if(self.conditions[-1])
        self.region(depth - 1, in_loop)
        if self.random.random() < 0.4:
            self.b.begin_else()
            self.region(depth - 1, in_loop)
        self.b.end_if()
        self.conditions.pop()

    def loop(self, depth):
        b, random = self.b, self.random
        counter, step = b.variable(32), random.choice([1, 1, 2, 8])
        b.write(counter, random.choice([b.u32(0), b.u32(1), self.lane]))
        limit = random.choice([b.u32(random.randint(0, 4)), b.alu_with(alu.IAND, self.value(0), 3)])
        shape = random.choice(["test first", "step first", "once"])
        b.begin_loop(random.choice([0, 0, 1]))
        self.counters.append(counter)
        if shape != "once":
            b.break_if(b.alu(random.choice([alu.UGE, alu.IGE]), b.read(counter), limit))
        if shape == "step first":
            b.write(counter, b.alu_with(alu.IADD, b.read(counter), step))
        self.region(depth - 1, True if shape == "step first" else "no continue")
        if shape == "once":
            b.break_loop()
        elif shape == "test first":
            b.write(counter, b.alu_with(alu.IADD, b.read(counter), step))
        b.end_loop()
        self.counters.pop()
        b.write(self.variables[0], b.alu(alu.IADD, b.read(self.variables[0]), b.read(counter)))


def results(shader):
    buffer = Buffer(4 * WORDS * LANES)
    buffer.data.view(np.int32)[:] = np.random.default_rng(0).integers(-3, 12, WORDS * LANES)
    Interpreter(shader, LANES).dispatch(Resources({Slot(0, 0): buffer}), (1, 1, 1), Monitor())
    return buffer.data.tolist()


@pytest.mark.parametrize("seed", range(120))
def test_optimising_keeps_the_results(seed):
    shader, options = Program(seed).shader, Options()
    options.validate = True
    expected = results(shader)
    target = [None, "gfx1030", "mali-g52"][seed % 3]
    optimise(
        shader,
        find_target(target).profile(shader.interface, base.Options()) if target else Profile(),
        options,
    )
    assert results(shader) == expected
