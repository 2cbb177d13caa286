"""The watcher that lists what one invocation runs."""

from __future__ import annotations

import os
from dataclasses import dataclass

import numpy as np

from tepui.ir import floats
from tepui.ir.nodes import FILE_SHIFT
from tepui.sim.machine.launch import Layout
from tepui.sim.machine.watch import Moment, Watcher


def _spelled(bits: int) -> str:
    """Values have no type, so a small one is shown as an integer, and a likely float as that too."""
    if bits < 1 << 16:
        return str(bits)
    if bits < 1 << 32 and 1e-12 < abs(number := floats.decode(bits, 32)) < 1e12:
        return f"{bits:#x}({number:g})"
    return f"{bits:#x}"


def line_number(position: int) -> int:
    return position & (1 << FILE_SHIFT) - 1


@dataclass
class TraceStep:
    """One instruction that the traced lane ran."""

    place: str  # an address in machine code; empty in the IR
    text: str
    values: dict[str, int]  # what it wrote, by register or value name
    line: int = 0  # a source position, as `Instr.line`; 0 if unknown
    file: str = ""  # the name of that position's file, once `load` has filled it in

    def where(self) -> str:
        """The shader's own file goes unnamed."""
        prefix = f"{os.path.basename(self.file)}:" if self.line >> FILE_SHIFT else "line "
        return f"{prefix}{line_number(self.line)}" if self.line else ""

    def __str__(self) -> str:
        values = " ".join(f"{name}={_spelled(bits)}" for name, bits in self.values.items())
        return f"{self.where():>9} {self.place:>6}  {self.text.strip():<56} {values}".rstrip()


class LaneTracer(Watcher):
    """Watches only the batch that has one invocation, and adds to `steps`."""

    def __init__(self, invocation: int, steps: list[TraceStep]) -> None:
        self._invocation, self._steps = invocation, steps
        self._lane = 0

    def begin_batch(self, layout: Layout) -> bool:
        found = np.flatnonzero(layout.used & (layout.invocation == self._invocation))
        self._lane = int(found[0]) if len(found) else -1
        return self._lane >= 0


class Tracer(LaneTracer):
    def after(self, moment: Moment) -> None:
        site, lane = moment.site, self._lane
        if not (lane // moment.layout.wave_size in moment.waves if site.whole_wave else lane in moment.lanes):
            return
        values: dict[str, int] = {}
        for name in site.writes:
            parts = moment.state.read(name)[..., lane].reshape(-1).tolist()
            values |= {f"{name}.{n}" if len(parts) > 1 else name: int(part) for n, part in enumerate(parts)}
        self._steps.append(TraceStep(site.place, site.text(), values, site.line))
