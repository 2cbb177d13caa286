"""What the cost model tells the compiler, which must choose before there is any code to cost.

A price is the cycles of a full core that one wave takes for something. All of them follow from a chip's
timing table, once, so a question costs a few multiplications. docs/cost.md says which decision asks what.
"""

from __future__ import annotations

import math
from typing import Final, final

from tepui.cost.table import Table
from tepui.ir.doubles import works_on_doubles
from tepui.ir.nodes import Instr
from tepui.ir.ops.core import EXTRACT, VEC
from tepui.ir.ops.op import (
    EXPENSIVE,
    MODIFIER,
    SPACE_PUSH,
    SPACE_SHARED,
    SPACE_UBO,
    SYSTEM_VALUE,
    TEXTURE,
    TRANSCENDENTAL,
)
from tepui.ir.ops.textures import SAMPLER

# What a table must say for `Prices`, beyond `table.REQUIRED`.
STEERING: Final = {
    "arithmetic lanes": "that do a simple operation in a cycle",
    "special lanes": "that do a reciprocal or the like in a cycle",
    "resident waves": "that a core holds of a program with few registers",
    "register words": "that those waves share",
    "uniform branch": "what an `if` that a wave takes one way costs, in simple operations",
    "divergent branch": "likewise, where its lanes may part",
}

# How often a wave skips an arm. Nothing says which way a condition goes, and lanes that may part mostly do.
_SKIPS_UNIFORM: Final = 1 / 2
_SKIPS_DIVERGENT: Final = 1 / 8  # a guess
# In simple operations.
_DIVISION: Final = 16
_DIVISION_BY_CONSTANT: Final = 3


def exposed(waiting: float, workgroups: float) -> float:
    """What a core loses each time round its `workgroups`, if each waits so long.

    Their waits coincide by chance. As in any queue, the share that stays exposed falls with the root of
    their number.
    """
    return waiting / math.sqrt(workgroups)


@final
class Prices:
    """With no table, as for a driver's unknown GPU, a price is roughly a count of instructions."""

    def __init__(self, table: Table | None = None, lanes: int = 1) -> None:
        self.lanes = lanes
        self.waves = 1.0  # on a full core
        self.registers = 32  # of 32 bits, that a lane may have without costing any of those waves
        self.arithmetic = 1.0
        self.special = self.sample = self.fetch = 2.0
        self.double = 4.0
        self.word = self.shared_word = 0.0  # for each that a lane loads or stores
        self.atomic = 0.0  # for each lane that takes its turn at one word
        self.reload = math.inf  # of a spilled register
        self.load_latency = self.sample_latency = 0.0
        self.issue = 1.0  # the cycles from one of a wave's instructions to its next
        self.branch = 0.0  # such as a loop takes on each trip
        self.skips = 0.0  # how often a wave is taken to skip an arm of a uniform `if`
        # The work that an `if` must hold, for what waves skip to pay for its own instructions.
        self.worth_uniform_branch = self.worth_divergent_branch = 14.0
        if table is not None:
            self._read(table)

    def _read(self, table: Table) -> None:
        lanes = self.lanes
        self.waves = table["resident waves"]
        self.registers = int(table["register words"] / self.waves / lanes)
        self.arithmetic = lanes / table["arithmetic lanes"]
        self.special = lanes / table["special lanes"]
        self.double = 4 * self.arithmetic
        self.sample, self.fetch = lanes / table["filtered texels"], lanes / table["fetched texels"]
        self.word = self.shared_word = 4 * lanes / table["load bytes"]
        if table["banks"]:
            self.shared_word = lanes / table["banks"] * table["bank pass cycles"]
        self.atomic = table["atomic cycles"]
        self.load_latency, self.sample_latency = table["load latency"], table["sample latency"]
        self.reload = self.word + self.stall(self.load_latency, self.waves)
        self.issue = table["issue cycles"]
        self.branch = table["uniform branch"] * self.arithmetic
        self.skips = _SKIPS_UNIFORM
        self.worth_uniform_branch = self.branch / _SKIPS_UNIFORM
        self.worth_divergent_branch = self.worth_skipping(table["divergent branch"] * self.arithmetic)

    def worth_skipping(self, price: float) -> float:
        """The work that pays for a test of whether any lane needs it, at this price."""
        return price / (_SKIPS_DIVERGENT if self.lanes > 1 else _SKIPS_UNIFORM)

    def of(self, instr: Instr) -> float:
        """How long it holds its unit."""
        op = instr.op
        traits = op.traits
        if traits & (MODIFIER | SYSTEM_VALUE) or op is EXTRACT or op is VEC:
            return 0.0
        if traits & TEXTURE:
            return self.sample if SAMPLER in op.fields else self.fetch
        if op.space & (SPACE_UBO | SPACE_PUSH):
            # At a constant offset it will be merged with its neighbours, or be there already.
            return 0.0 if instr.args[-1].is_const() else self.arithmetic
        if op.space:
            word = self.shared_word if op.space == SPACE_SHARED else self.word
            return max(self.arithmetic, word * max(instr.comps * instr.bits // 32, 1))
        if traits & EXPENSIVE:
            return self.arithmetic * (_DIVISION_BY_CONSTANT if instr.args[1].is_const() else _DIVISION)
        if works_on_doubles(instr):
            return self.double
        return self.special if traits & TRANSCENDENTAL else self.arithmetic

    def stall(self, cycles: float, waves: float, invocations: int = 1) -> float:
        """Of a wave that waits so long, on a core with so many `waves`, in workgroups of `invocations`."""
        each = -(-invocations // self.lanes)
        workgroups = max(waves // each, 1.0)
        return exposed(cycles, workgroups) / (workgroups * each)

    def worth_waiting(self, waves: float, invocations: int = 1) -> int:
        """The cycles that a wave may stall to save one instruction."""
        return int(self.arithmetic / self.stall(1.0, waves, invocations))


_SIZES: Final = Prices()


def size(instr: Instr) -> int:
    """About how many instructions it becomes, for the limits on the growth of code."""
    return int(_SIZES.of(instr))
