"""Running a .shader_test."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any, Literal, Unpack

from numpy.typing import NDArray

from tepui import files
from tepui.api.settings import CompileOptions, settings_from
from tepui.report.compiling import pass_options, target_options
from tepui.script.backends import TargetBackend
from tepui.script.runner import RunOptions, run_file


@dataclass(frozen=True)
class Outcome:
    """How a test ended. It is true only if it passed, so `assert tepui.run_test(...)` is a whole test."""

    status: Literal["PASS", "FAIL", "SKIP"]
    why: str
    picture: NDArray[Any] | None  # the framebuffer as (height, width, 4) bytes, if the test drew

    def __bool__(self) -> bool:
        return self.status == "PASS"


def run_test(path: files.AnyPath, target: str, **options: Unpack[CompileOptions]) -> Outcome:
    """Run a piglit or VkRunner script on a target, and check its probes."""
    settings = settings_from(options)
    backend = TargetBackend(target, target_options(settings), settings.spec, pass_options(settings))
    outcome = run_file(os.fspath(path), backend, RunOptions(settings.source, picture=True))
    return Outcome(outcome.status, outcome.why, outcome.picture)
