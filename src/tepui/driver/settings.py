"""All that a user can say about how to compile, and the options of each layer that follow from it."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypedDict

from tepui import files
from tepui.driver.state import state_from
from tepui.errors import UsageError
from tepui.frontend.shader import SourceOptions, stage_named
from tepui.ir.state import NO_STATE, PipelineState
from tepui.opt import manager
from tepui.opt.pipeline import find_pass
from tepui.targets.base import Options
from tepui.targets.registry import all_switches, description_of, find_target, load_target_ops

_LANGUAGES = ("glsl", "hlsl", "slang")


class CompileOptions(TypedDict, total=False):
    """Keyword arguments that are named as the command line's options are. docs/api.md has the table."""

    stage: str | None
    entry: str | None
    defines: Mapping[str, object]
    include_dirs: files.AnyPath | Iterable[files.AnyPath]
    language: str
    spec: Mapping[int | str, object] | Mapping[int, object] | Mapping[str, object]
    freeze_spec: bool
    wave: int
    compile_effort: int
    mediump: bool  # these two are switches; so is any other that a target's description has
    push_uniforms: bool
    color_formats: Mapping[int, str] | Sequence[str]  # these five are the pipeline's state
    vertex_formats: Mapping[int, str] | Sequence[str]
    samples: int
    robust_buffer_access: bool
    framebuffer_fetch: bool
    next_stage: str
    link: files.AnyPath
    disable: Iterable[str]
    plugins: files.AnyPath | Iterable[files.AnyPath]
    manifest: files.AnyPath | bool | None  # False for none; by default, the nearest tepui.toml
    set: Mapping[str, object]  # these two change the cost, and never the code
    trips: Mapping[int | str, int] | Mapping[int, int] | Mapping[str, int]


class Settings(NamedTuple):
    source: SourceOptions
    language: str  # of text whose name doesn't say; '' to go by its syntax
    spec: Mapping[int, str]
    wave: int
    switches: Mapping[str, bool]  # the targets' own options, where given
    disabled: tuple[str, ...]
    plugins: tuple[str, ...]
    freeze_spec: bool = False
    values: tuple[tuple[str, str], ...] = ()  # of uniforms, by name
    trips: tuple[tuple[str, int], ...] = ()  # of loops, by place
    # Specialization constants that `specialised` has yet to put in `spec`: the user's, and a manifest's.
    named_spec: tuple[tuple[str, str], ...] = ()
    offered_spec: tuple[tuple[str, str], ...] = ()
    spec_labels: Mapping[int, str] = {}  # what those were called
    offered: tuple[str, ...] = ()  # the `values` and `trips` that a manifest gave, which a shader may lack
    state: PipelineState = NO_STATE
    link: str = ""  # the file with the other stage of a vertex and fragment pair, perhaps with `:ENTRY`
    effort: int = 1
    offered_options: tuple[str, ...] = ()  # "wave" and the switches, where a manifest gave them


def names(one_or_more: str | Iterable[str]) -> tuple[str, ...]:
    return (one_or_more,) if isinstance(one_or_more, str) else tuple(dict.fromkeys(one_or_more))


def checked_targets(targets: str | Iterable[str], settings: Settings) -> tuple[str, ...]:
    if not (found := names(targets)):
        raise UsageError("name at least one target")
    for target in found:
        check_target(target, settings)
    return found


def paths_in(one_or_more: files.AnyPath | Iterable[files.AnyPath]) -> tuple[str, ...]:
    paths = [one_or_more] if isinstance(one_or_more, str | os.PathLike) else one_or_more
    return tuple(os.fspath(path) for path in paths)


def as_text(value: object) -> str:
    """As on the command line, where a boolean is `true` or `false`."""
    return str(value).lower() if isinstance(value, bool) else str(value)


def _numbers(value: Any) -> str:
    """A number, or a sequence or array of them, as `--set` takes it."""
    value = value.tolist() if hasattr(value, "tolist") else value
    return ",".join(map(_numbers, value)) if isinstance(value, list | tuple) else as_text(value)


def _loop_trips(place: str, count: str) -> tuple[str, int]:
    if not re.fullmatch(r"(\*|(.+:)?[1-9]\d{0,7})=\d{1,12}", f"{place}={count}", re.ASCII):
        raise UsageError(f"--trips takes [FILE:]LINE=COUNT, such as 12=100, not {f'{place}={count}'!r}")
    return place, int(count)


def _spec_key(key: object) -> str:
    if not re.fullmatch(r"\d{1,10}|[A-Za-z_][\w.]*", str(key), re.ASCII):
        raise UsageError(f"{key!r} is neither the id nor the name of a specialization constant")
    return str(key)


def _macros(defines: Mapping[str, object]) -> dict[str, str]:
    """A boolean becomes 1 or 0, as `#if true` does not hold in GLSL or HLSL."""
    macros = {name: str(int(value) if isinstance(value, bool) else value) for name, value in defines.items()}
    for macro in map("=".join, macros.items()):
        if not re.fullmatch(r"[A-Za-z_]\w*(\([\w, ]*\))?=[^\0\r\n]*", macro, re.ASCII):
            raise UsageError(f"-D takes NAME or NAME=VALUE on one line, not {macro!r}")
    return macros


def settings_from(options: Mapping[str, Any]) -> Settings:
    """`options` are `CompileOptions`. One that is None is as if left out."""
    if unknown := options.keys() - CompileOptions.__optional_keys__ - all_switches().keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    given = {name: value for name, value in options.items() if value is not None}
    if given.get("language", "glsl") not in _LANGUAGES:
        raise UsageError(f"unknown language {given['language']!r}: choose from {', '.join(_LANGUAGES)}")
    if (effort := given.get("compile_effort", 1)) not in (1, 2, 3):
        raise UsageError(f"the effort of a compile is 1, 2 or 3, not {effort!r}")
    source = SourceOptions(
        _macros(given.get("defines", {})),
        paths_in(given.get("include_dirs", ())),
        stage_named(given["stage"]) if given.get("stage") else None,
        given.get("entry"),
    )
    spec = {_spec_key(key): as_text(value) for key, value in given.get("spec", {}).items()}
    return Settings(
        source,
        given.get("language", ""),
        {int(key): value for key, value in spec.items() if key.isdecimal()},
        given.get("wave", 0),
        {name: bool(given[name]) for name in all_switches() if name in given},
        names(given.get("disable", ())),
        paths_in(given.get("plugins", ())),
        bool(given.get("freeze_spec", False)),
        tuple((str(name), _numbers(value)) for name, value in given.get("set", {}).items()),
        tuple(_loop_trips(str(place), str(count)) for place, count in given.get("trips", {}).items()),
        named_spec=tuple((key, value) for key, value in spec.items() if not key.isdecimal()),
        state=state_from(given),
        link=os.fspath(given.get("link", "")),
        effort=int(effort),
    )


def for_target(settings: Settings, target: str) -> Settings:
    """A manifest speaks of many targets, so each takes only the wave size and switches that it has.

    A wave of 32 is taken likewise, so that one command can name targets with other sizes.
    """
    chip, offered = description_of(target), settings.offered_options
    own = {switch.name for switch in chip.switches}
    switches = {name: on for name, on in settings.switches.items() if name in own or name not in offered}
    has_wave = settings.wave in chip.waves or chip.interprets  # the interpreter runs any size
    is_optional = "wave" in offered or settings.wave == 32
    return settings._replace(switches=switches, wave=0 if is_optional and not has_wave else settings.wave)


def target_options(settings: Settings, target: str) -> Options:
    settings = for_target(settings, target)
    options = Options(0 if settings.wave == 32 else settings.wave, **settings.switches)
    options.state, options.effort = settings.state, settings.effort
    return options


def pass_options(settings: Settings) -> manager.Options:
    options = manager.Options()
    for path in settings.plugins:
        from tepui.opt.extension import load_extension

        load_target_ops()
        load_extension(path, options)
    options.disabled = [find_pass(name, options).name for name in settings.disabled]
    return options


def check_target(name: str, settings: Settings) -> None:
    """Raise UsageError before any work is done, if the target is unknown or cannot honour the settings."""
    find_target(name).check_options(target_options(settings, name))
    pass_options(settings)
