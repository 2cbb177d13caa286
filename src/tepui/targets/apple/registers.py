"""What the allocator may give a shader: the steps of occupancy at which its workgroup fits on a core."""

from __future__ import annotations

from typing import Final

from tepui.backend.mir import Program
from tepui.backend.regalloc.fit import Budget, Fitter, Step
from tepui.cost.prices import Prices
from tepui.errors import LimitError
from tepui.targets.apple import abi
from tepui.targets.apple.timing import TABLE
from tepui.targets.base import Options

_PRICES: Final = Prices(TABLE, abi.SIMD_LANES)
_LOAD_SLACK: Final = 12  # units that early loads leave free, so that groups form without moves


def fitter_for(program: Program, threads: int, reserved: int, options: Options) -> Fitter:
    """`reserved` is a mask of the units that are not to be allocated."""
    kept = reserved.bit_count() + reserved.bit_count() % 2
    steps = [
        Step(units - kept, (1 << units) - 1 & ~reserved, most // abi.SIMD_LANES)
        for units, most in abi.OCCUPANCY
        if most >= threads
    ]
    if not steps:
        raise LimitError(
            f"a workgroup of {threads:,} cannot start: an M1's core holds {abi.OCCUPANCY[0][1]:,} threads"
        )
    budget = Budget(steps)
    budget.prices, budget.invocations = _PRICES, threads
    budget.load_slack, budget.least_load_slack, budget.hoist_when_full = _LOAD_SLACK, _LOAD_SLACK // 2, False
    return Fitter(program, budget, options.verify, options.observe_machine)


def shortfall(fitter: Fitter) -> int:
    """How many steps of occupancy the program loses, plus the units that it must then spill."""
    needed, steps = fitter.needed(), fitter.budget.steps
    return len([step for step in steps if step.units < needed]) + max(needed - steps[-1].units, 0)
