"""What every function which compiles takes as its source."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from tepui import files
from tepui.driver.manifest.project import Project
from tepui.driver.modules import Module, load_modules
from tepui.driver.settings import Settings
from tepui.driver.spec_ids import check_spec_ids
from tepui.errors import UsageError

Source = files.AnyPath | bytes


def name_and_contents(source: Source) -> tuple[str, bytes | None]:
    """Bytes are SPIR-V, a string with a line break is source text, and anything else is a path."""
    if isinstance(source, bytes | bytearray | memoryview):
        return "<bytes>.spv", bytes(source)
    if isinstance(source, str) and "\n" in source:
        return "<source>", source.encode(errors="replace")
    return os.fspath(source), None


def settings_for(source: Source, options: Mapping[str, Any]) -> Settings:
    """The options given, over those that the source's manifest has for it."""
    return Project(options).settings_of(*name_and_contents(source))


def modules_from(source: Source, settings: Settings) -> list[Module]:
    file, contents = name_and_contents(source)
    modules = load_modules(file, settings, contents)
    if settings.link:
        from tepui.driver.linking import linked

        modules = [linked(module, settings) for module in modules]
    check_spec_ids([*modules, *(each.partner for each in modules if each.partner)], settings)
    return modules


def only(modules: list[Module]) -> Module:
    if len(modules) > 1:
        stages = " or ".join(str(module.stage) for module in modules)
        raise UsageError(f"it has several stages: choose {stages} with --stage", modules[0].file)
    return modules[0]
