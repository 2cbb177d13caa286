"""Whether a value that two arms both compute should be computed once, before them. The builder lifts it."""

from __future__ import annotations

from typing import Final, final

from tepui.analysis.divergence import looks_uniform
from tepui.analysis.motion import OTHER_LANES, SPECULATED, may_move
from tepui.ir.builder import Builder
from tepui.ir.nodes import Block, If, Instr
from tepui.opt.profile import Profile

_FURTHEST: Final = 16  # blocks that are looked back through, which keeps the time linear


@final
class Lifter:
    def __init__(self, profile: Profile) -> None:
        self._keeps_booleans = (
            profile.scalar_unit
        )  # else one takes a register, and comparing again is cheaper
        self._enters = 1 - profile.prices.skips

    def may_lift(self, builder: Builder, twin: Instr, top: Block) -> bool:
        """`twin` is in an earlier arm. At `top` it must run no more often than it and its copy would."""
        if not (twin.bits > 1 or self._keeps_booleans) or not may_move(twin, SPECULATED | OTHER_LANES):
            return False
        return self._share(twin.block, top) + self._share(builder.block, top) >= 1

    def _share(self, block: Block, top: Block) -> float:
        """Of the waves that run `top`, those that run `block`. Where lanes may part, nearly all do."""
        share = 1.0
        for _ in range(_FURTHEST):
            before = block.dominator
            if block is top or before is None:
                break
            branch = before.construct
            if isinstance(branch, If) and block is not branch.after and looks_uniform(branch.condition):
                share *= self._enters
            block = before
        return share
