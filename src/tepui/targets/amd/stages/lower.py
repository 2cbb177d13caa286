"""Chooses a stage's lowering, and tidies what it makes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from tepui.ir import interface as io
from tepui.ir.nodes import Shader
from tepui.opt.pipeline import optimise_again
from tepui.targets.amd.abi import Launch
from tepui.targets.amd.lowering.varyings import with_wide_accesses
from tepui.targets.amd.profile import make_profile
from tepui.targets.amd.stages import geometry, halves, mesh, task, tessellation
from tepui.targets.base import Options

# Each fills in the launch, and gives the program that the hardware runs. See `hardware.py`.
_LOWERINGS: Final[dict[str, Callable[[Shader, Launch], Shader]]] = {
    io.VERTEX: halves.lower_vertex,  # only if it is the first half of a merged stage
    io.TESS_CONTROL: tessellation.lower_control,
    io.TESS_EVALUATION: tessellation.lower_evaluation,
    io.GEOMETRY: geometry.lower_geometry,
    io.TASK: task.lower_task,
    io.MESH: mesh.lower_mesh,
}


def lower_stage(shader: Shader, launch: Launch, options: Options) -> Shader:
    if launch.stage not in _LOWERINGS:
        return shader
    return _tidied(_LOWERINGS[launch.stage](with_wide_accesses(shader), launch), launch, options)


def lower_copy(shader: Shader, launch: Launch, options: Options) -> Shader:
    """The copy shader of a geometry shader."""
    return _tidied(geometry.copy_shader(shader, launch), launch, options)


def _tidied(lowered: Shader, launch: Launch, options: Options) -> Shader:
    chip = launch.chip
    profile = make_profile(chip, options.state)
    optimise_again(lowered, profile, options.verify)
    return lowered
