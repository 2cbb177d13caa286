"""Where a command's results and complaints go."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable

import click

from tepui import files
from tepui.errors import BUG, TepuiError, UsageError

_BUG_ADVICE = """\
This is a bug in Tepui (or in a pass of your own), not in the shader.
`tepui check FILE -t TARGET` names the stage at fault, and `tepui reduce FILE -t TARGET` shrinks the shader.
Set TEPUI_TRACEBACK=1 to see where it happened."""


def check_output(path: str | None, *inputs: str) -> None:
    """Refuse, before the work is done, an `-o` that has no folder or that would destroy one of `inputs`."""
    if path is None or path == "-":
        return
    if not os.path.isdir(os.path.dirname(path) or "."):
        raise TepuiError("cannot write it: there is no such folder", path)
    if os.path.isfile(path) and os.path.realpath(path) in map(os.path.realpath, inputs):
        raise UsageError(f"-o would overwrite the input {path}")


def write_result(content: bytes | str, path: str | None) -> None:
    """Write a result to the file that `-o` named, whole or not at all, or else to standard output."""
    if path is not None and path != "-":
        files.write(path, content)
    elif isinstance(content, bytes) and sys.stdout.isatty():
        raise click.UsageError("the result is binary: name a file with -o")
    else:
        click.echo(content if isinstance(content, bytes) else files.encoded(content), nl=False)


def say(line: str) -> None:
    write_result(f"{line}\n", None)


def advise(messages: Iterable[str]) -> None:
    """Say what to do, if any of these messages tells of a bug."""
    if any(BUG in message for message in messages):
        click.echo(_BUG_ADVICE, err=True)


def fail_with(complaints: list[str]) -> None:
    """If there are complaints, print them as errors and exit with status 1."""
    if complaints:
        click.echo("\n".join(complaints), err=True)
        advise(complaints)
        raise click.exceptions.Exit(1)
