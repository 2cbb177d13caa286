"""The arguments that every function which compiles has in common."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any, TypedDict

from tepui import files
from tepui.errors import UsageError
from tepui.frontend.shader import SourceOptions
from tepui.report.modules import Module, Settings, load_modules

Source = files.AnyPath | bytes


class CompileOptions(TypedDict, total=False):
    """Keyword arguments that are named as the command line's options are. docs/api.md has the table."""

    stage: str | None
    entry: str | None
    defines: Mapping[str, object]
    include_dirs: files.AnyPath | Iterable[files.AnyPath]
    language: str
    spec: Mapping[int, object]
    wave: int
    mediump: bool
    push_uniforms: bool
    disable: Iterable[str]
    plugins: files.AnyPath | Iterable[files.AnyPath]


def names(one_or_more: str | Iterable[str]) -> tuple[str, ...]:
    return (one_or_more,) if isinstance(one_or_more, str) else tuple(dict.fromkeys(one_or_more))


def paths_in(one_or_more: files.AnyPath | Iterable[files.AnyPath]) -> tuple[str, ...]:
    paths = [one_or_more] if isinstance(one_or_more, str | os.PathLike) else one_or_more
    return tuple(os.fspath(path) for path in paths)


def _text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def settings_from(options: Mapping[str, Any]) -> Settings:
    """`options` are `CompileOptions`. One that is None is as if left out."""
    if unknown := options.keys() - CompileOptions.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    given = {name: value for name, value in options.items() if value is not None}
    source = SourceOptions(
        {name: _text(value) for name, value in given.get("defines", {}).items()},
        paths_in(given.get("include_dirs", ())),
        given.get("stage"),
        given.get("entry"),
    )
    return Settings(
        source,
        given.get("language", "glsl"),
        {int(number): _text(value) for number, value in given.get("spec", {}).items()},
        given.get("wave", 0),
        given.get("mediump", False),
        given.get("push_uniforms", False),
        names(given.get("disable", ())),
        paths_in(given.get("plugins", ())),
    )


def modules_from(source: Source, settings: Settings) -> list[Module]:
    """Bytes are SPIR-V, a string with a line break is source text, and anything else is a path."""
    if isinstance(source, bytes | bytearray | memoryview):
        return load_modules("<bytes>.spv", settings, bytes(source))
    if isinstance(source, str) and "\n" in source:
        return load_modules("<source>", settings, source.encode(errors="replace"))
    return load_modules(os.fspath(source), settings)


def only(modules: list[Module]) -> Module:
    if len(modules) > 1:
        stages = " or ".join(str(module.stage) for module in modules)
        raise UsageError(f"it has several stages: choose {stages} with --stage", modules[0].file)
    return modules[0]
