"""Options that several commands share."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

import click

from tepui import files
from tepui.targets.description import Switch
from tepui.targets.registry import all_switches, descriptions, targets_with

Command = TypeVar("Command", bound=Callable[..., Any])


def _manifests_targets(context: click.Context, option: click.Parameter, given: Any) -> Any:
    """Click takes the options that were given first, so the files and `--manifest` are known by now."""
    if given or context.resilient_parsing:
        return given
    from tepui.driver.manifest.project import Project

    known = context.params
    paths = [known["file"]] if isinstance(known.get("file"), str) else known.get("paths")
    manifest = known.get("manifest")
    project = Project({"manifest": manifest if isinstance(manifest, str | bool) else None})
    targets = project.recipe(paths[0]).targets if isinstance(paths, list | tuple) and paths else ()
    if not targets:
        raise click.MissingParameter(ctx=context, param=option)
    return targets if option.multiple else targets[0]


def target(default: str | None = None) -> Callable[[Command], Command]:
    """`-t`, with a default or else the first of the manifest's. Looking the name up checks it."""
    if default:
        return _target_option("target", "", default=default, show_default=True)
    return _target_option("target", "  [default: the first in tepui.toml]", callback=_manifests_targets)


def _target_option(name: str, more_help: str, **details: Any) -> Callable[[Command], Command]:
    text = f"See `tepui targets`.{more_help}"
    return click.option("-t", "--target", name, metavar="TARGET", help=text, **details)


def as_source(file: str) -> files.AnyPath:
    """The API takes a string with a line break for source text, and a file's name may have one."""
    if "\n" not in file:
        return file
    from pathlib import Path

    return Path(file)


def _split_defines(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    pairs = (text.partition("=") for text in texts)
    return {name: value if equals else "1" for name, equals, value in pairs}


def _split_spec(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    values = {}
    for text in texts:
        key, _equals, value = text.partition("=")
        if not (key and value):
            raise click.BadParameter(f"{text!r} is not ID=VALUE or NAME=VALUE, such as 0=64")
        values[key] = value
    return values


_SEVERAL = " Repeat it for several.  [default: those in tepui.toml]"
targets = _target_option("targets", _SEVERAL, multiple=True, callback=_manifests_targets)
targets_by_file = _target_option("targets", _SEVERAL, multiple=True)
manifest = click.option(
    "--manifest",
    metavar="FILE|none",
    callback=lambda _, __, file: False if file == "none" else file,
    help="Read this manifest, or none.  [default: the nearest tepui.toml]",
)
wave = click.option(
    "--wave",
    type=click.Choice(sorted({size for chip in descriptions().values() for size in chip.waves})),
    help="Wave size, on a target that has several.",
)
defines = click.option(
    "-D", "defines", metavar="NAME[=VALUE]", multiple=True, callback=_split_defines, help="Define a macro."
)
include_dirs = click.option(
    "-I", "include_dirs", metavar="DIR", multiple=True, help="Look for #include files here too."
)
stage = click.option(
    "--stage", metavar="STAGE", help="Such as compute, vertex or fragment, where the file's name doesn't say."
)
language = click.option(
    "--language", metavar="LANGUAGE", help="glsl, hlsl or slang, where the file's extension doesn't say."
)
entry = click.option("--entry", metavar="NAME", help="The entry point, where there are several.")
spec = click.option(
    "--spec",
    metavar="ID|NAME=VALUE",
    multiple=True,
    callback=_split_spec,
    help="Set a specialization constant.",
)
freeze_spec = click.option(
    "--freeze-spec",
    is_flag=True,
    help="With -t spirv, fix the other specialization constants at their defaults.",
)
jobs = click.option("-j", "--jobs", type=click.IntRange(1), help="Worker processes.  [default: every core]")
# So that one set of options serves every command that compiles.
unused_jobs = click.option(
    "-j", "--jobs", type=click.IntRange(1), expose_value=False, help="Accepted; one file takes one process."
)
output = click.option("-o", "--output", metavar="OUT", help="Write to this file instead of standard output.")
disable = click.option("--disable", metavar="PASS", multiple=True, help="Skip an optimisation pass.")
plugins = click.option(
    "--plugin", "plugins", metavar="FILE.py", multiple=True, help="Use the passes and rules in this file too."
)


def timeout(item: str) -> Callable[[Command], Command]:
    text = f"Seconds for one {item}.  [default: 300]"
    return click.option("--timeout", type=click.FloatRange(0, min_open=True), default=300, help=text)


def split_pairs(_: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    pairs = [text.rpartition("=") for text in texts]
    for text, parts in zip(texts, pairs, strict=True):
        if not all(parts):
            raise click.BadParameter(f"{text!r} is not {option.metavar}")
    return {name: value for name, _equals, value in pairs}


def checking(command: Callable[..., Any]) -> Callable[..., Any]:
    """Which of a shader's own bugs to look for. The command gets them as one argument, `checks`."""

    @click.option("--allow-races", is_flag=True, help="Let a data race pass, with a warning.")
    @click.option(
        "--allow-undefined",
        is_flag=True,
        help="Likewise a divergent barrier or derivative, and memory never written.",
    )
    @click.option("--find-nans", is_flag=True, help="Fail at the first line that makes a NaN or an infinity.")
    @click.option(
        "--mediump-error",
        type=click.FloatRange(0),
        metavar="AMOUNT",
        help="Fail where mediump changes a result by more than this.",
    )
    @wraps(command)
    def gathered(**given: Any) -> Any:
        from dataclasses import fields

        from tepui.sim.checks import Checks

        checks = Checks(**{each.name: given.pop(each.name) for each in fields(Checks)})
        return command(checks=checks, **given)

    return gathered


def costing(command: Command) -> Command:
    """What the user knows about a run. It changes the cost, and never the code."""
    for flag, form, text in (
        ("--trips", "[FILE:]LINE=COUNT", "How often the loop at this line runs, for the cost."),
        ("--set", "NAME=VALUE", "The value of a uniform or push constant, for the cost."),
    ):
        command = click.option(flag, metavar=form, multiple=True, callback=split_pairs, help=text)(command)
    return command


def _switch(switch: Switch) -> Callable[[Command], Command]:
    """Left out, it is None, and each target takes its own default."""
    text = f"{switch.meaning} ({', '.join(targets_with(switch.name))})."
    return click.option(f"--{switch.flag}/--no-{switch.flag}", default=None, help=text)


def _split_formats(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    """A format with no location takes its own place in the list."""
    formats: dict[str, str] = {}
    for at, text in enumerate(texts):
        given, equals, name = text.rpartition("=")
        location = given if equals else str(at)
        if formats.setdefault(location, name) != name:
            raise click.BadParameter(f"location {location} has two formats, {formats[location]} and {name}")
    return formats


def _formats(flag: str, name: str, text: str) -> Callable[[Command], Command]:
    return click.option(flag, name, metavar="[N=]FORMAT", multiple=True, callback=_split_formats, help=text)


robust = click.option(
    "--robust-buffer-access/--no-robust-buffer-access", default=None, help="Keep accesses inside buffers."
)
link = click.option("--link", metavar="FILE[:ENTRY]", help="Link with the vertex or fragment shader here.")
driver = click.option("--driver", is_flag=True, help="Ask an installed Vulkan driver; -t vulkan is your GPU.")


def pipeline(command: Command) -> Command:
    """The state of the pipeline that the shader is in."""
    for option in (
        click.option(
            "--next-stage", metavar="STAGE", help="tessellation_control or geometry, if one follows."
        ),
        click.option(
            "--framebuffer-fetch/--no-framebuffer-fetch",
            default=None,
            help="Read input attachments from tile memory.",
        ),
        robust,
        click.option("--samples", type=int, metavar="N", help="Samples in a pixel.  [default: 1]"),
        _formats("--vertex-format", "vertex_formats", "The format of the attribute at location N."),
        _formats("--color-format", "color_formats", "The format of colour target N, such as rgba8."),
    ):
        command = option(command)
    return command


def compiling(command: Command) -> Command:
    """Every option that changes what is compiled, named as the API's keyword arguments are."""
    return _compiling(command, "--effort", "--compile-effort")


def compiling_beside_own_effort(command: Command) -> Command:
    """For a command whose `--effort` means something else."""
    return _compiling(command, "--compile-effort")


def _compiling(command: Command, *effort_flags: str) -> Command:
    effort = click.option(
        *effort_flags,
        "compile_effort",
        type=click.IntRange(1, 3),
        metavar="1|2|3",
        help="Above 1, compile in several ways and keep the cheapest.  [default: 1]",
    )
    for option in (
        manifest,
        effort,
        plugins,
        disable,
        *map(_switch, reversed(all_switches().values())),
        wave,
        freeze_spec,
        spec,
        entry,
        stage,
        language,
        include_dirs,
        defines,
    ):
        command = option(command)
    return command
