"""Runs a `.shader_test` script on a backend and says how it ended."""

from __future__ import annotations

from dataclasses import dataclass, field

from tepui import limits
from tepui.errors import TepuiError, UsageError, describe, is_bug
from tepui.frontend.shader import SUFFIXES, Shader, SourceOptions
from tepui.frontend.workspace import MissingToolError
from tepui.script import commands as c
from tepui.script.machine import Machine
from tepui.script.outcome import Outcome, SkipError
from tepui.script.program import Backend
from tepui.script.reader import Script, read_script
from tepui.script.sections import at_line
from tepui.script.shaders import script_shaders
from tepui.sim.executable import Monitor


@dataclass(frozen=True)
class RunOptions:
    source: SourceOptions = field(default_factory=SourceOptions)
    step_limit: int = limits.SIMULATED_STEPS
    trace: int | tuple[int, int] | None = None  # an invocation or vertex, or a pixel
    picture: bool = False


def run_file(path: str, backend: Backend, options: RunOptions | None = None) -> Outcome:
    try:
        script = read_script(path)
    except TepuiError as error:
        return Outcome(path, "FAIL", _explained(error, path))
    return run_script(script, backend, options)


def run_script(script: Script, backend: Backend, options: RunOptions | None = None) -> Outcome:
    """Whatever is wrong with the script or its shaders is in the outcome, and is not raised."""
    options = options or RunOptions()
    monitor = Monitor(options.step_limit, options.trace if isinstance(options.trace, int) else None)
    outcome = Outcome(script.file, "PASS", monitor=monitor)
    try:
        _check_known(script)
        if shaders := _shaders(script, options.source):
            _run(script, shaders, backend, options, outcome)
    except UsageError:
        raise
    except TepuiError as error:
        outcome.status = "SKIP" if isinstance(error, SkipError) else "FAIL"
        outcome.why = _explained(error, script.file)
    return outcome


def _run(
    script: Script, shaders: dict[str, Shader], backend: Backend, options: RunOptions, outcome: Outcome
) -> None:
    pixel = options.trace if isinstance(options.trace, tuple) else None
    machine = Machine(script, shaders, backend, outcome.monitor, pixel)
    try:
        if not any(isinstance(command, c.SetEntryPoint) for command in script.commands):
            machine.programs()
        for command in script.commands:
            with at_line(command.line):
                machine.execute(command)
    finally:
        if options.picture:
            outcome.picture = machine.canvas.picture()


def _check_known(script: Script) -> None:
    """Skip before anything runs, so that a script never half passes."""
    if script.requirements.unmet:
        raise SkipError(f"requires {', '.join(script.requirements.unmet)}")
    refused = [section for section in script.shader_sections if section.name.split()[0] not in SUFFIXES]
    for section in refused + script.unknown_sections:
        raise SkipError(f"[{section.name}] is not supported", place=str(section.first_line - 1))
    for command in script.commands:
        if isinstance(command, c.Unknown):
            raise SkipError(f"unknown command '{command.text}'", place=str(command.line))
    if not script.shader_sections:
        raise TepuiError("the script has no shader")


def _shaders(script: Script, options: SourceOptions) -> dict[str, Shader] | None:
    """None if the script expects them not to link, and they don't."""
    if not any(command == c.ExpectLink(False, line=command.line) for command in script.commands):
        return script_shaders(script, options, complete=True)
    try:
        script_shaders(script, options)
    except MissingToolError:
        raise
    except TepuiError as error:
        if "Linking" in error.message:
            return None
        raise SkipError(f"`link error` is expected, and compiling fails: {error.message}") from None
    raise SkipError("`link error` is expected, but Tepui does not make all of OpenGL's link checks")


def _explained(error: TepuiError, file: str) -> str:
    """The error on one line, less the script's name, which the outcome has."""
    if is_bug(error) or error.file not in ("", file):
        text = describe(error)
    else:
        place = f"line {error.place}" if error.place.isdecimal() else error.place
        text = f"{place}: {error.message}" if place else error.message
    return "; ".join(text.splitlines())
