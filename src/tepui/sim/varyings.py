"""Inputs and outputs of 16 bits, between the two forms that they take.

An `Executable` takes and gives them narrow, in the low half of a word. Vertex buffers, framebuffers and the
hardware's interpolators hold them wide, as 32-bit numbers of the same kind.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from tepui.ir.interface import Varying
from tepui.sim.arrays import Words


def widen(words: Words, varying: Varying | None) -> Words:
    if varying is None or varying.bits != 16:
        return words
    return words.astype(np.uint16).view(f"{varying.kind}16").astype(f"{varying.kind}32").view(np.uint32)


def narrow(words: Words, varying: Varying | None) -> Words:
    if varying is None or varying.bits != 16:
        return words
    with np.errstate(all="ignore"):
        return words.view(f"{varying.kind}32").astype(f"{varying.kind}16").view(np.uint16).astype(np.uint32)


def distance_count(varyings: Sequence[Varying], first: int) -> int:
    """How many clip or cull distances are declared. They take the location `first` and the next."""
    own = [each for each in varyings if each.location in (first, first + 1)]
    return max((4 * (each.location - first) + each.component + each.count for each in own), default=0)


def clamped_rate(rates: Words) -> Words:
    """Shading rates as a GPU whose largest fragment is 2x2 pixels takes them."""
    clamped: Words = np.minimum(rates & 12, 4) | np.minimum(rates & 3, 1)
    return clamped


def converted(
    convert: Callable[[Words, Varying], Words], by_location: dict[int, Words], varyings: Sequence[Varying]
) -> dict[int, Words]:
    """Arrays shaped (..., 4), with `widen` or `narrow` applied to the components that have 16 bits."""
    result = dict(by_location)
    for varying in varyings:
        if varying.bits == 16 and varying.location in result:
            words = result[varying.location] = result[varying.location].copy()
            own = slice(varying.component, varying.component + varying.count)
            words[..., own] = convert(words[..., own], varying)
    return result
