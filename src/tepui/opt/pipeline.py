"""The order of the passes."""

from __future__ import annotations

from typing import Final

from tepui.ir.nodes import If, Shader
from tepui.opt import arrays, dead_code, fuse, lower, lower_booleans, lower_stage, simplify
from tepui.opt.manager import Context, Options
from tepui.opt.profile import Profile

_MOST_ROUNDS: Final = 6


def optimise(shader: Shader, profile: Profile, options: Options | None = None) -> None:
    """Optimise `shader` in place and lower it to what `profile` has."""
    context = Context(shader, profile, options or Options())
    context.observed = False
    context.run(dead_code.DEAD_CODE)
    for step in [*profile.float_lowerings, lower.LOWER_FLOATS]:
        context.run(step)
    context.observed = True
    context.report(lower.LOWER_FLOATS.name)
    context.run(lower_stage.LOWER_STAGE)
    _simplify(context)
    if context.run(arrays.LOWER_ARRAYS):
        _simplify(context)
    for step in [*profile.lowerings, lower.LOWER]:
        context.run(step)
    _tidy(context)
    context.run(fuse.FUSE)
    for step in profile.late_passes:
        context.run(step)
    _tidy(context)
    context.run(lower_booleans.LOWER_BOOLEANS)


def _simplify(context: Context) -> None:
    context.run(arrays.SPLIT_ARRAYS)
    for _ in range(_MOST_ROUNDS):
        context.reshaped = False
        context.run(simplify.SIMPLIFY)
        context.run(dead_code.DEAD_CODE)
        if not (context.run(arrays.SPLIT_ARRAYS) or context.reshaped):
            break


def _tidy(context: Context) -> None:
    """Leave no dead code, no constant `if` and no register."""
    context.run(dead_code.DEAD_CODE)
    while context.shader.registers or any(
        [
            isinstance(block.construct, If) and block.construct.condition.is_floating()
            for block in context.blocks()
        ]
    ):
        if not context.run(simplify.TO_SSA):
            break
        context.run(dead_code.DEAD_CODE)
