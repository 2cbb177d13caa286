"""Random structured control-flow graphs, run block by block in Python and as the reader structures them."""

import random
from dataclasses import dataclass, field

import numpy as np
import pytest

from tepui.frontend.spirv import read_spirv
from tepui.ir.nodes import If, Loop
from tepui.ir.ops.core import PHI
from tepui.ir.validate import validate

MASK = 0xFFFFFFFF


@dataclass(eq=False)
class Block:
    number: int
    merge: str = ""
    kind: str = "OpUnreachable"
    targets: list = field(default_factory=list)  # a switch's default comes first
    is_latch: bool = False
    phi: dict = field(default_factory=dict)  # the block whose value comes from each predecessor
    sources: list = field(default_factory=list)  # the dominating blocks whose values it mixes in


class Graph:
    """Each block defines one value, from its phi and from values that dominate it however far away."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.blocks = []
        self.entry = self.new()
        self.end(self.region(self.entry, [], 4), None)
        self.connect_values()

    def new(self):
        self.blocks.append(Block(len(self.blocks)))
        return self.blocks[-1]

    def end(self, block, target):
        if block is not None:
            block.kind, block.targets = ("OpBranch", [target]) if target else ("OpReturnValue", [])

    def region(self, block, exits, depth):
        """Returns the block that it ends in, or None if it always leaves."""
        for _ in range(self.rng.randint(1, 3)):
            choice = self.rng.randrange(7 if depth else 2)
            if choice == 0 and depth < 4:
                self.end(block, self.rng.choice([None, *exits]))
                return None
            if choice == 1 and exits:
                following = self.new()
                block.kind, block.targets = "OpBranchConditional", [following, self.rng.choice(exits)]
                self.rng.shuffle(block.targets)
                block = following
            elif choice > 1:
                block = self.rng.choice([self.selection] * 2 + [self.loop, self.switch])(
                    block, exits, depth - 1
                )
        return block

    def selection(self, header, exits, depth):
        merge = self.new()
        header.merge, header.kind = f"OpSelectionMerge %b{merge.number} None", "OpBranchConditional"
        header.targets = [self.new(), self.rng.choice([merge, self.new()])]
        for arm in header.targets:
            if arm is not merge:
                self.end(self.region(arm, exits, depth), merge)
        return merge

    def loop(self, before, exits, depth):
        header, body, latch, merge = (self.new() for _ in range(4))
        self.end(before, header)
        self.end(header, body)
        header.merge = f"OpLoopMerge %b{merge.number} %b{latch.number} None"
        self.end(self.region(body, [merge, latch], depth), latch)
        latch.kind, latch.targets, latch.is_latch = "OpBranchConditional", [header, merge], True
        return merge

    def switch(self, header, exits, depth):
        merge, cases = self.new(), [self.new() for _ in range(self.rng.randint(1, 4))]
        header.merge, header.kind = f"OpSelectionMerge %b{merge.number} None", "OpSwitch"
        header.targets = [self.rng.choice([merge, *cases]), *cases, self.rng.choice([merge, cases[-1]])]
        for case, following in zip(cases, [*cases[1:], merge], strict=True):
            ends = [merge, self.rng.choice([merge, following])]
            self.end(self.region(case, [*ends, *exits[-2:]], depth), ends[1])
        return merge

    def connect_values(self):
        self.reached, dominators, changed = [self.entry], {self.entry: {self.entry}}, True
        while changed:
            changed = False
            for block in self.reached:
                for target in block.targets:
                    through = dominators[block] | {target}
                    if target not in dominators:
                        self.reached.append(target)
                    narrowed = dominators.get(target, through) & through
                    changed |= narrowed != dominators.get(target)
                    dominators[target] = narrowed
        for block in self.reached:
            above = sorted(dominators[block] - {block}, key=lambda other: len(dominators[other]))
            block.sources = [self.rng.choice(above[-4:]), self.rng.choice(above)] if above else []
            for target in block.targets:
                target.phi[block] = self.rng.choice([block, block, *above[-1:]])

    def run(self, argument):
        """A count of the blocks run so far also goes into each value, and ends every loop."""
        values, previous, block, steps = {}, None, self.entry, 0
        while True:
            steps += 1
            value = (values[block.phi[previous]] if previous else argument) + steps
            for source in block.sources:
                value ^= values[source]
            value = values[block] = value * 0x9E3779B1 & MASK
            if block.kind == "OpReturnValue":
                return value
            choice = 0
            if block.kind == "OpSwitch":
                choice = value >> 29 if value >> 29 < len(block.targets) else 0
            elif block.kind == "OpBranchConditional":
                choice = int(not (value < 1 << 31 and (steps < 200 or not block.is_latch)))
            previous, block = block, block.targets[choice]

    def text(self):
        lines = ["%f = OpFunction %uint None %unary", "%argument = OpFunctionParameter %uint"]
        for block in self.blocks:
            lines.append(f"%b{block.number} = OpLabel")
            lines += self.code(block) if block in self.reached else ["OpUnreachable"]
        return "\n".join([*lines, "OpFunctionEnd"])

    def code(self, block):
        n = block.number
        edges = " ".join(f"%v{source.number} %b{parent.number}" for parent, source in block.phi.items())
        lines = [f"%p{n} = OpPhi %uint {edges}" if edges else f"%p{n} = OpCopyObject %uint %argument"]
        lines += [
            f"%old{n} = OpLoad %uint %steps",
            f"%s{n} = OpIAdd %uint %old{n} %u1",
            f"OpStore %steps %s{n}",
        ]
        lines.append(f"%m{n}_0 = OpIAdd %uint %p{n} %s{n}")
        for step, source in enumerate(block.sources):
            lines.append(f"%m{n}_{step + 1} = OpBitwiseXor %uint %m{n}_{step} %v{source.number}")
        lines.append(f"%v{n} = OpIMul %uint %m{n}_{len(block.sources)} %odd")
        labels = [f"%b{target.number}" for target in block.targets]
        if block.kind == "OpSwitch":
            lines.append(f"%c{n} = OpShiftRightLogical %uint %v{n} %u29")
            labels = [f"%c{n}", labels[0], *[f"{case} {labels[case]}" for case in range(1, len(labels))]]
        elif block.kind == "OpBranchConditional":
            lines += [f"%c{n} = OpULessThan %bool %v{n} %half", f"%early{n} = OpULessThan %bool %s{n} %u200"]
            lines.append(f"%again{n} = OpLogicalAnd %bool %c{n} %early{n}")
            labels.insert(0, f"%again{n}" if block.is_latch else f"%c{n}")
        return [*lines, block.merge, " ".join([block.kind, *(labels or [f"%v{n}"])])]


DECLARATIONS = """
%unary = OpTypeFunction %uint %uint
%to_private = OpTypePointer Private %uint
%steps = OpVariable %to_private Private %u0
%odd = OpConstant %uint 0x9E3779B1
%half = OpConstant %uint 0x80000000
%u29 = OpConstant %uint 29
%u200 = OpConstant %uint 200
"""
SEEDS = [*range(40), 660, 789]  # the last two break out of a loop from the arm that defines a value


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_graph_keeps_its_meaning(seed, kernel, interpret):
    graph = Graph(seed)
    body = "%r = OpFunctionCall %uint %f %x\nOpStore %own %r"
    data = kernel(body, declarations=DECLARATIONS, functions=graph.text())
    validate(read_spirv(data), "reading")
    for arguments in np.random.default_rng(seed).integers(0, 1 << 32, (2, 8)).tolist():
        assert interpret(data, arguments).tolist() == [graph.run(argument) for argument in arguments]


@pytest.mark.parametrize("seed", range(8))
def test_a_random_graph_keeps_its_meaning_when_written_out(seed, kernel, interpret, rewritten):
    graph = Graph(seed)
    data = kernel(
        "%r = OpFunctionCall %uint %f %x\nOpStore %own %r", declarations=DECLARATIONS, functions=graph.text()
    )
    assert interpret(rewritten(data), range(8)).tolist() == [graph.run(argument) for argument in range(8)]


def shape(data):
    """How many ifs, loops and flags the IR has, and how deep it nests."""
    blocks = read_spirv(data).layout()
    depths = [0] * len(blocks)
    for block in blocks:
        depths[block.index] = 0 if block.parent is None else depths[block.parent.before.index] + 1
    return {
        "ifs": sum(isinstance(block.construct, If) for block in blocks),
        "loops": sum(isinstance(block.construct, Loop) for block in blocks),
        "flags": sum(phi.op is PHI and phi.bits == 1 for block in blocks for phi in block.phis),
        "depth": max(depths),
    }


def main_of(body):
    return f"""#version 450
    layout(local_size_x = 8) in;
    layout(binding = 0) buffer Data {{ uint data[]; }};
    void main() {{ uint i = gl_LocalInvocationIndex, x = data[i]; {body} }}"""


def test_early_returns_and_continues_need_no_flag(glsl):
    body = "if (x == 1) return; for (uint n = 0; n < x; n++) { if (n == 2) continue; data[i] += n; }"
    assert shape(glsl(main_of(body))) == {"ifs": 3, "loops": 1, "flags": 0, "depth": 3}


def test_a_return_from_the_last_loop_is_a_plain_break(glsl):
    body = "for (uint n = 0; n < x; n++) { if (data[n] == 2) return; data[i] += n; }"
    assert shape(glsl(main_of(body))) == {"ifs": 2, "loops": 1, "flags": 0, "depth": 2}


def test_a_switch_that_only_wraps_a_function_vanishes(glsl):
    body = "switch (0) { default: if (x == 1) break; data[i] = 5; }"
    assert shape(glsl(main_of(body))) == {"ifs": 1, "loops": 0, "flags": 0, "depth": 1}


@pytest.mark.parametrize(
    "body",
    [
        "".join(f"if (x == {n}) {{ data[i] = {n * 3}; return; }}" for n in range(1100)),
        "switch (x) {" + "".join(f"case {n}: data[i] = {n * 3}; break;" for n in range(1100)) + "}",
    ],
    ids=["returns", "cases"],
)
def test_more_exits_than_the_nesting_limit_stay_flat(body, glsl, interpret):
    data = glsl(main_of(body))
    assert shape(data)["depth"] == 2
    assert interpret(data, [0, 1, 5, 1099, 1100, 7, 9, 500]).tolist() == [0, 3, 15, 3297, 1100, 21, 27, 1500]


def test_a_switch_takes_a_64_bit_selector(kernel, interpret):
    body = """
    %wide = OpUConvert %ulong %x
    %selector = OpShiftLeftLogical %ulong %wide %u31
    OpSelectionMerge %merge None
    OpSwitch %selector %merge 0x100000000 %two 0x80000000 %one
    %two = OpLabel
    OpBranch %merge
    %one = OpLabel
    OpBranch %merge
    %merge = OpLabel
    %r = OpPhi %uint %u0 %entry %u3 %two %u2 %one
    OpStore %own %r
    """
    data = kernel(
        body, head="OpCapability Int64", declarations="%ulong = OpTypeInt 64 0\n%u31 = OpConstant %uint 31"
    )
    assert interpret(data, range(8)).tolist() == [0, 2, 3, 0, 0, 0, 0, 0]


def test_calls_nest_deeper_than_pythons_stack(kernel, interpret):
    function = """
    %f{0} = OpFunction %uint None %unary
    %a{0} = OpFunctionParameter %uint
    %l{0} = OpLabel
    %r{0} = {1} %a{0}
    %s{0} = OpIAdd %uint %r{0} %u1
    OpReturnValue %s{0}
    OpFunctionEnd"""
    calls = [f"OpFunctionCall %uint %f{n + 1}" for n in range(1499)] + ["OpCopyObject %uint"]
    functions = "".join(function.format(n, call) for n, call in enumerate(calls))
    data = kernel(
        "%r = OpFunctionCall %uint %f0 %x\nOpStore %own %r", declarations=DECLARATIONS, functions=functions
    )
    assert interpret(data, range(8)).tolist() == list(range(1500, 1508))
