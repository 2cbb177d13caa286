"""What the shared allocator may give a Mali shader: 32 registers, for twice the threads, or else 64."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from tepui.backend.mir import Program
from tepui.backend.regalloc.fit import Budget, Fitter, Step
from tepui.errors import InternalError
from tepui.targets.base import Options
from tepui.targets.mali.architecture import Architecture
from tepui.targets.mali.timing import prices_of

FEW: Final = 32
MANY: Final = 64

_FEW_ALLOWED: Final = 0xFFFF << 48 | 0xFFFF  # r0-r15 and r48-r63
_LOAD_SLACK: Final = 8  # registers that early loads leave free, so that groups form without moves
_POINTER_SAVING: Final = 8  # the most that fetching buffer addresses afresh is expected to free


def fit_registers(
    select: Callable[[bool], Program], most: int, options: Options, arch: Architecture, invocations: int
) -> tuple[Program, int]:
    """The allocated program and its number of registers, which is no more than `most`.

    `select` makes the program anew; given True, it computes addresses afresh rather than keep them.
    """
    prices = prices_of(arch)
    few, many = Step(FEW, _FEW_ALLOWED, int(prices.waves)), Step(MANY, 0, int(prices.waves) // 2)
    budget = Budget([few, many])
    budget.prices, budget.invocations = prices, invocations
    # Registers that are reused late leave Bifrost's scheduler fewer false dependences.
    budget.rotate = arch.has_clauses
    budget.load_slack, budget.least_load_slack, budget.hoist_when_full = _LOAD_SLACK, _LOAD_SLACK // 2, False

    def selected(frugal: bool, instead_of: Fitter | None = None) -> Fitter:
        if instead_of is not None and options.observe_machine is None:
            instead_of.program.dismantle()
        return Fitter(select(frugal), budget, options.verify, options.observe_machine)

    fitter = selected(False)
    needed = fitter.needed()
    if needed <= FEW < most and fitter.cheapest_step(0) == 1:
        needed = MANY
    if needed <= FEW and fitter.fit_into(few, may_store=False):
        return fitter.program, FEW
    if most == FEW or needed > MANY:
        fitter = selected(True, fitter)
    elif needed <= FEW + _POINTER_SAVING:
        fitter = selected(True, fitter)
        if fitter.needed() <= FEW and fitter.fit_into(few, may_store=False):
            return fitter.program, FEW
        fitter = selected(False, fitter)
    if not fitter.fit_into(few if most == FEW else many, may_store=True):
        raise InternalError("register allocation found no room")
    return fitter.program, most
