"""Finds the bugs that a GPU would hide, by interpreting a shader as it was written beside each real run."""

from tepui.sim.checks.checked import MORE_STEPS, UNCHECKED, Checks, Examiner, with_checks

__all__ = ["MORE_STEPS", "UNCHECKED", "Checks", "Examiner", "with_checks"]
