"""The lines that one invocation runs, with what each assigns."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Final

import numpy as np

from tepui.ir import symbols
from tepui.ir.nodes import Instr, Shader
from tepui.ir.symbols import Note
from tepui.sim.interp.launch import Launch
from tepui.sim.machine.trace import LaneTracer, TraceStep
from tepui.sim.machine.watch import Moment
from tepui.sim.source.lines import Lines, note_at
from tepui.sim.source.places import Sources, launch_of
from tepui.sim.source.values import as_text, told

_SHOWN: Final = 16
_ONLY_LANE: Final = np.zeros(1, np.int64)


@dataclass
class SourceStep(TraceStep):
    effects: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        return f"{self.where():>9}  {self.text:<64} {', '.join(self.effects)}".rstrip()


def effect(launch: Launch, instr: Instr, note: Note, lane: int) -> str:
    """What an ASSIGN or RETURN note says, such as `tile[3] = 0.5`."""
    assert note.data_type
    count = max(len(note.label) - 1, 0)
    value = as_text(told(launch, instr.args[count:], note.data_type, lane), most=_SHOWN)
    if note.kind == symbols.RETURN:
        return f"returns {value}"
    indices = [str(launch.operand(index).view(np.int64)[lane]) for index in instr.args[:count]]
    label = "".join(piece + index for piece, index in zip(note.label, [*indices, ""], strict=True))
    return f"{label.lstrip('.')} = {value}"


class SourceTracer(LaneTracer):
    def __init__(self, shader: Shader, invocation: int, steps: list[TraceStep]) -> None:
        super().__init__(invocation, steps)
        self._shader, self._sources, self._lines = shader, Sources(shader), Lines(shader, 1)
        self._latest: SourceStep | None = None
        self._latest_call = 0

    def before(self, moment: Moment) -> None:
        found, launch = note_at(self._shader, moment), launch_of(moment)
        if not found or not launch.active.mask[self._lane] or launch.killed[self._lane]:
            return
        instr, note = found
        if len(self._lines.advance(instr, note, _ONLY_LANE)):
            self._begin(note.call)
        elif note.data_type and self._lines.position[note.call][0]:
            if note.call != self._latest_call:  # the rest of a line that made a call
                self._begin(note.call)
            assert self._latest
            self._latest.effects.append(effect(launch, instr, note, self._lane))

    def _begin(self, call: int) -> None:
        position = int(self._lines.position[call][0])
        place, indent = self._sources.place(position), "  " * (len(self._lines.stack(call)) - 1)
        self._latest, self._latest_call = SourceStep("", indent + place.text, {}, position, place.file), call
        self._steps.append(self._latest)
