"""Options of the commands that launch a shader: `run`, `profile`, `tune` and `debug`."""

from __future__ import annotations

import re

import click

from tepui import limits
from tepui.cli.options import Command, split_pairs

steps = click.option(
    "--steps",
    "step_limit",
    type=click.IntRange(1),
    default=limits.SIMULATED_STEPS,
    help="Stop a wave that runs this many steps: see docs/limits.md.  [default: a million]",
)
values = click.option(
    "--set",
    metavar="NAME=VALUE|FILE.npy",
    multiple=True,
    callback=split_pairs,
    help="A uniform's numbers, or a buffer's or image's array. The rest is made up.",
)


def split_groups(_: click.Context, __: click.Parameter, text: str | None) -> list[int] | None:
    if text is not None and not re.fullmatch(r"\d{1,12}([,x] ?\d{1,12}){0,2}", text, re.ASCII):
        raise click.BadParameter(f"{text!r} is not X,Y,Z, such as 256,256")
    return None if text is None else [int(count) for count in re.split("[,x]", text)]


def lane_in(text: str) -> int | tuple[int, int] | None:
    """An invocation's number, or a pixel's X,Y, perhaps in brackets as the debugger shows it."""
    if not (found := re.fullmatch(r"\(?([0-9]{1,10})(?:, ?([0-9]{1,10}))?\)?", text)):
        return None
    return (int(found[1]), int(found[2])) if found[2] else int(found[1])


def split_size(_: click.Context, __: click.Parameter, text: str | None) -> list[int] | None:
    if text is not None and not re.fullmatch(r"\d{1,9}[xX]\d{1,9}", text, re.ASCII):
        raise click.BadParameter(f"{text!r} is not WxH, such as 1920x1080")
    return None if text is None else [int(side) for side in text.lower().split("x")]


def launching(command: Command) -> Command:
    """What `profile` and `tune` share."""
    for option in (
        steps,
        click.option("--all", "whole", is_flag=True, help="Print every row, and not only the first few."),
        click.option("--json", "as_json", is_flag=True, help="Print one JSON object."),
        values,
        click.option(
            "--size",
            metavar="WxH",
            callback=split_size,
            help="A fragment or ray stage's picture.  [default: 1920x1080]",
        ),
    ):
        command = option(command)
    return command
