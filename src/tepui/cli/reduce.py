"""`tepui reduce`."""

from __future__ import annotations

from typing import Any

import click

from tepui.cli import options


@click.command()
@click.argument("path", metavar="FILE.shader_test")
@options.target()
@options.compiling
@options.output
def command(path: str, target: str, output: str | None, **settings: Any) -> None:
    """Shrink a test that a target gets wrong, or that breaks the compiler, to a few lines.

    The interpreter says what is right, so the test needs no probes.

    \b
    Example:
      tepui reduce examples/quarters.shader_test -t gfx1030 --plugin examples/wrong_rule.py
    """
    from tepui.api.checking import reduce

    def show(text: str) -> None:
        click.echo(f"{len(text.splitlines())} lines, {len(text)} bytes", err=True)

    options.emit(reduce(path, target, on_progress=show, **settings), output)
