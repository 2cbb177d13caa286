"""The IR interpreter. It runs every invocation of a batch at once, on NumPy arrays."""

from tepui.sim.interp.audit import Audit, UndefinedBehaviourError
from tepui.sim.interp.interpreter import Interpreter

__all__ = ["Audit", "Interpreter", "UndefinedBehaviourError"]
