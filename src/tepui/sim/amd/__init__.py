"""A strict simulator of RDNA 2, 3 and 4 shaders, which runs their bytes."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tepui.sim.amd.stages import Simulator
from tepui.sim.executable import Executable
from tepui.sim.machine.code import lines_of
from tepui.targets.amd.abi import Launch
from tepui.targets.base import Binary

if TYPE_CHECKING:
    from tepui.sim.rays.pipeline import RayExecutable, Table


def load(binary: Binary) -> Executable:
    assert isinstance(binary.abi, Launch)
    return Simulator(binary.code, binary.abi, lines_of(binary), binary.interface)


def load_rays(table: Table[Binary]) -> RayExecutable:
    from tepui.sim.amd.rays.pipelines import RayPipeline

    return RayPipeline(table)
