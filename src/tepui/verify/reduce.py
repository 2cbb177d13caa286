"""Shrinks a `.shader_test` that a target gets wrong, keeping what is wrong with it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import Final

import numpy as np

from tepui.errors import TepuiError, UsageError
from tepui.frontend.shader import SourceOptions
from tepui.frontend.workspace import MissingToolError
from tepui.ir.nodes import Shader
from tepui.script.reader import parse_script
from tepui.script.shaders import script_shaders
from tepui.verify.check import Pipeline, check, compare
from tepui.verify.checker import Verdict
from tepui.verify.recording import record
from tepui.verify.shrink import shrink
from tepui.verify.trials import Results, Trial

# With what it probes, as a shader's line may start with a variable called `probe`.
_PROBE: Final = re.compile(
    r"^[ \t]*(relative )?probe[ \t]+(all|atomic|depth|rect|rgba?|ssbo|warn|xfb)\b.*\n?", re.MULTILINE
)
_MOST_PROBES: Final = 2
_EFFORT_WITHOUT_INPUTS: Final = 0.2


class Reducer:
    """A smaller shader has other results, so probes cannot judge it: the interpreter does."""

    def __init__(self, pipeline: Pipeline, file: str, source: SourceOptions) -> None:
        self._pipeline, self._file, self._source = pipeline, file, source
        self._effort = 0.0

    def reduce(self, text: str, on_progress: Callable[[str], object] | None = None) -> str:
        text = _PROBE.sub("", text)
        self._effort = 0 if parse_script(text, self._file).commands else _EFFORT_WITHOUT_INPUTS
        # A driver has no stages to follow. Elsewhere the bit-exact check is the surer judge.
        for judge in (self._checked, self._compared)[self._pipeline.chip.on_driver :]:
            if verdict := judge(text):
                return self._shrunk(text, judge, verdict, on_progress)
        raise TepuiError(
            f"nothing to reduce: {self._pipeline.target} agrees with the interpreter", self._file
        )

    def _shrunk(
        self,
        text: str,
        judge: Callable[[str], Verdict | None],
        first: Verdict,
        on_progress: Callable[[str], object] | None,
    ) -> str:
        def still_fails(candidate: str) -> bool:
            if candidate.count("#version") != text.count("#version"):  # it would be another language
                return False
            try:
                verdict = judge(candidate)
            except (UsageError, MissingToolError):
                raise
            except TepuiError:
                return False
            return verdict is not None and _kind(verdict) == _kind(first)

        small = shrink(text, still_fails, on_progress)
        why = (judge(small) or first).why.splitlines()[0]
        return f"# On {self._pipeline.target}, {why}\n{small}{self._probes(small)}"

    def _stages(self, text: str) -> Iterator[tuple[Shader, list[Trial]]]:
        script = parse_script(text, self._file)
        shaders = script_shaders(script, self._source, complete=bool(script.commands))
        trials = record(script, shaders, self._pipeline.spec)
        for stage, shader in shaders.items():
            yield self._pipeline.read(shader.spirv, shader.entry, stage), trials.get(stage, [])

    def _checked(self, text: str) -> Verdict | None:
        verdicts = (
            check(self._pipeline, shader, trials, effort=self._effort)
            for shader, trials in self._stages(text)
        )
        return next((verdict for verdict in verdicts if verdict.status in ("MISMATCH", "FAIL")), None)

    def _compared(self, text: str) -> Verdict | None:
        for shader, trials in self._stages(text):
            for trial in trials:
                verdict = compare(self._pipeline, shader, trial)[0]
                if verdict.status != "PASS":
                    return verdict
        return None

    def _probes(self, text: str) -> str:
        """Commands that make `tepui run` fail too, if the script's last launch leaves a buffer wrong."""
        shader, trials = list(self._stages(text))[-1]
        if not trials or parse_script(text).requirements.opengl or "[test]" not in text:
            return ""
        try:
            _, expected, actual = compare(self._pipeline, shader, trials[-1])
        except TepuiError:
            return ""
        return "".join(_buffer_probes(trials[-1], expected, actual)) if actual else ""


def _buffer_probes(trial: Trial, expected: Results, actual: Results) -> Iterator[str]:
    for slot in trial.resources.buffers:
        name = str(slot)
        wanted = expected.arrays[name]
        wrong = (wanted != actual.arrays[name]) & ~expected.poison.get(name, np.False_)
        for offset in np.unique(np.flatnonzero(wrong) // 4 * 4)[:_MOST_PROBES].tolist():
            word = int.from_bytes(wanted[offset : offset + 4].tobytes(), "little")
            yield f"probe ssbo uint {slot.set}:{slot.binding} {offset} == {word}\n"


def _kind(verdict: Verdict) -> str:
    """What must stay the same while a test shrinks: the stage at fault, or the error but for its numbers."""
    return verdict.stage if verdict.status == "MISMATCH" else re.sub(r"0x[0-9a-f]+|\d+", "", verdict.why)[:60]
