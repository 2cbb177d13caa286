"""A seeded generator of random compute shaders whose results the specification defines exactly."""

from tepui.verify.generator.program import RandomProgram, generate

__all__ = ["RandomProgram", "generate"]
