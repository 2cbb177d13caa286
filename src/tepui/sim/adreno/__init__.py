"""A strict simulator of Adreno a6xx and a7xx, which runs machine code from its bytes."""

from __future__ import annotations

from tepui.sim.adreno.simulator import Simulator
from tepui.sim.machine.code import lines_of
from tepui.targets.adreno.abi import Launch
from tepui.targets.base import Binary

__all__ = ["Simulator", "load"]


def load(binary: Binary) -> Simulator:
    assert isinstance(binary.abi, Launch)
    return Simulator(binary.code, binary.abi, binary.interface, lines_of(binary))
