"""Stated limits, all above what real shaders need. Past one, Tepui raises `LimitError`."""

from typing import Final

FILE_BYTES: Final = 16 << 20
STATS_FILE_BYTES: Final = 512 << 20  # a million records
NESTING: Final = 1023  # SPIR-V's own limit
INSTRUCTIONS: Final = 1_000_000  # after inlining and unrolling
SIMULATED_STEPS: Final = 1_000_000  # instructions that one wave may execute
SIMULATED_BYTES: Final = 512 << 20
DRAWN_VERTICES: Final = 1_000_000  # in one draw command
DISPATCHED_INVOCATIONS: Final = 1 << 26  # in one compute command
SOURCE_TOKENS: Final = 1_000_000  # in a unit of OpenGL's GLSL, after preprocessing
TOOL_SECONDS: Final = 60  # for one run of glslang or another source compiler
TOOL_BYTES: Final = 1536 << 20  # its memory, on Linux
