"""The order of the passes."""

from __future__ import annotations

from tepui.ir.nodes import Shader
from tepui.opt.manager import Context, Options
from tepui.opt.profile import Profile


def optimise(shader: Shader, profile: Profile, options: Options | None = None) -> None:
    """Optimise `shader` in place and lower it to what `profile` has."""
    context = Context(shader, profile, options or Options())
    for step in profile.float_lowerings + profile.lowerings + profile.late_passes:
        context.run(step)
