"""Strict simulators of Mali Bifrost and Valhall, which run machine code from its bytes."""

from __future__ import annotations

from tepui.sim.machine.code import lines_of
from tepui.sim.mali.simulator import Simulator
from tepui.targets.base import Binary
from tepui.targets.mali.abi import Launch

__all__ = ["Simulator", "load"]


def load(binary: Binary) -> Simulator:
    assert isinstance(binary.abi, Launch)
    return Simulator(binary.target, binary.code, binary.abi, binary.interface, lines_of(binary))
