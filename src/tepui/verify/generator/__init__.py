"""Seeded generators of random shaders: compute shaders with exactly defined results, and fragment shaders."""

from tepui.verify.generator.fragment import generate_fragment
from tepui.verify.generator.program import RandomProgram, generate

__all__ = ["RandomProgram", "generate", "generate_fragment"]
