"""Mali's part in tidying branches. The hardware runs whichever lanes are at the lowest address."""

from __future__ import annotations

from typing import Final

from tepui.backend.code.blocks import CodeBlock
from tepui.backend.code.jumps import tidied
from tepui.targets.mali.code import Step

# Valhall's branch takes a nonzero source unless it has `eq`. Bifrost's only ever compare integers here.
_OPPOSITE: Final = {"eq": "ne", "ne": "eq", "lt": "ge", "ge": "lt", "": "eq"}


def tidy_branches(blocks: list[CodeBlock[Step]]) -> list[CodeBlock[Step]]:
    """The same program with fewer blocks. Only the last of them may be empty."""
    return tidied(blocks, _invert)


def _invert(step: Step) -> bool:
    branch = step.instruction
    branch.modifiers = "" if branch.name == "BRANCHZ" and branch.modifiers else _OPPOSITE[branch.modifiers]
    return True
