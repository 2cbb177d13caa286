"""The steps, in order."""

from __future__ import annotations

from typing import Final

from tepui.targets.spirv.module import Module
from tepui.targets.spirv.vectors.code import Code, Notes, words_of
from tepui.targets.spirv.vectors.packing import Packer
from tepui.targets.spirv.vectors.tidying import tidy

_MOST_SWEEPS: Final = 4  # each goes round one more loop


def with_vectors(module: Module, words: list[int], notes: dict[int, Notes], uniform: set[int]) -> list[int]:
    code = Code(module, words, notes, uniform)
    Packer(code).spread()
    for sweep in range(_MOST_SWEEPS):
        packer = Packer(code)
        packer.run()
        if sweep and not packer.unanswered:  # the first leaves groups that pay only once others are packed
            break
    return words_of(tidy(code), module)
