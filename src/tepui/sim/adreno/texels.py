"""Between texels, which are 32-bit words, and registers of an instruction's type."""

from __future__ import annotations

import numpy as np

from tepui.sim import floats
from tepui.sim.arrays import Array, Words, as_floats, float_bits
from tepui.targets.adreno.isa import instruction as isa


def to_registers(texels: Words, type: int) -> Array:
    if type == isa.F16:
        return floats.flush(as_floats(texels).astype(np.float16)).view(np.uint16)
    return texels.astype(np.uint16) if isa.is_half_type(type) else texels


def from_registers(values: Array, type: int) -> Words:
    if type == isa.F16:
        return float_bits(values.view(np.float16))
    return (values.view(np.int16) if type == isa.S16 else values).astype(np.uint32)
