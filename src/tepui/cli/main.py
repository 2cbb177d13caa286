"""The command group: it imports only the command asked for, and turns errors into exit statuses."""

from __future__ import annotations

import gc
import os
import warnings
from importlib import import_module

import click

import tepui
from tepui.cli.output import advise
from tepui.errors import UsageError, describe, is_bug

COMMANDS = (
    "compile",
    "run",
    "stats",
    "diff",
    "explain",
    "disasm",
    "opt",
    "check",
    "prove",
    "reduce",
    "targets",
)
FAILED, WRONG_USAGE, INTERRUPTED = 1, 2, 130


def _show_warning(message: object, *_: object, **__: object) -> None:
    click.echo(f"tepui: warning: {message}", err=True)


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"tepui.cli.{cmd_name}").command
        command.name = cmd_name
        return command

    def invoke(self, ctx: click.Context) -> object:
        try:
            with warnings.catch_warnings():
                warnings.showwarning = _show_warning
                return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit, click.Abort, BrokenPipeError):
            raise
        except KeyboardInterrupt:
            click.echo("tepui: interrupted", err=True)
            ctx.exit(INTERRUPTED)
        except Exception as error:
            if os.environ.get("TEPUI_TRACEBACK"):
                raise
            click.echo(f"tepui: {'' if is_bug(error) else 'error: '}{describe(error)}", err=True)
            advise([describe(error)])
            ctx.exit(WRONG_USAGE if isinstance(error, UsageError) else FAILED)


def show_version(ctx: click.Context, _: click.Parameter, wanted: bool) -> None:
    if wanted:
        from tepui.build import describe_build

        click.echo(f"tepui {tepui.__version__} ({describe_build()})")
        ctx.exit()


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.option(
    "--version",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=show_version,
    help="Show the version, and whether this is the mypyc build.",
)
def main() -> None:
    """Compile shaders to AMD and Mali machine code, see what they cost, and run them with no GPU.

    \b
    Example:
      tepui compile examples/blur.comp -t gfx1030
    """


def run() -> None:
    """The process's entry point. A short run would spend a fifth of its time looking for garbage."""
    gc.set_threshold(100_000)
    try:
        main(prog_name="tepui")
    finally:
        gc.freeze()  # which spares the collection at exit
