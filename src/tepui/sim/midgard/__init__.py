"""A strict simulator of Mali Midgard, which runs machine code from its bytes."""

from __future__ import annotations

from tepui.sim.machine.code import lines_of
from tepui.sim.midgard.simulator import Simulator
from tepui.targets.base import Binary
from tepui.targets.midgard.abi import Launch

__all__ = ["Simulator", "load"]


def load(binary: Binary) -> Simulator:
    assert isinstance(binary.abi, Launch)
    return Simulator(binary.code, binary.abi, binary.interface, lines_of(binary))
