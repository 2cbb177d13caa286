"""Every entry point of a file, for the commands that must pass over none."""

from __future__ import annotations

import contextlib
import re
import warnings
from typing import NamedTuple

from tepui import files
from tepui.driver.file_kinds import RUNNABLE, stage_suffix, suffix_of
from tepui.driver.modules import Module, load_modules
from tepui.driver.settings import Settings
from tepui.errors import TepuiError, UnsupportedError
from tepui.frontend.shader import SUFFIXES, clean_text
from tepui.frontend.source import language_of
from tepui.frontend.spirv import opcodes, read_spirv
from tepui.frontend.spirv.binary import HEADER_WORDS, Cursor
from tepui.frontend.spirv.entry import STAGES
from tepui.frontend.spirv.grammar import name_of
from tepui.frontend.stages import stage_by_suffix
from tepui.ir.extras import RAY_QUERIES
from tepui.ir.interface import BASIC_STAGES
from tepui.printable import one_line
from tepui.targets.registry import description_of

# What glslang, DXC and Slang say of an entry point that the preprocessor has removed.
_ABSENT = re.compile(
    r"no function named|Entry point not found|missing entry point|no function found matching"
)


class Failure(NamedTuple):
    """An entry point that its source compiler refuses. With no `entry`, it is the whole file."""

    error: TepuiError
    stage: str | None = None
    entry: str | None = None


def leave_out(what: str, why: str) -> None:
    warnings.warn(f"left out, as {why}: {one_line(what)}", stacklevel=1)


def lacked_by(target: str, entry: Module | Failure, file: str, settings: Settings) -> str:
    """Why the entry point is not meant for this target, or "": for its stage, or for its ray queries."""
    chip = description_of(target)
    stage = entry.stage or (stage_by_suffix(file) if isinstance(entry, Failure) else "")
    if stage and stage not in chip.stages:
        return f"Tepui does not support {stage} shaders on {target}"
    if RAY_QUERIES in chip.features or isinstance(entry, Failure) or not _queries_rays(entry, settings):
        return ""
    return f"Tepui does not support ray queries on {target}"


def _queries_rays(module: Module, settings: Settings) -> bool:
    """A module may declare them for another entry point, so this one is read. A fault is met again later."""
    if not isinstance(module.code, bytes) or b"SPV_KHR_ray_query" not in module.code:
        return False
    try:
        shader = read_spirv(module.code, module.entry or "", settings.spec, stage=module.stage or "")
    except TepuiError:
        return False
    return RAY_QUERIES in shader.interface.needs.split()


def load_entries(
    file: str, settings: Settings, contents: bytes | None = None, *, included: bool = False
) -> list[Module | Failure]:
    """A module for each entry point that the settings allow; one that fails costs only itself.

    A file that others have `included` need not compile alone, so its failures are only mentioned.
    """
    try:
        entries = _entries(file, settings, files.read_bytes(file) if contents is None else contents)
    except TepuiError as error:
        entries = [Failure(error)]
    return standing_alone(file, entries) if included else entries


def standing_alone(file: str, entries: list[Module | Failure]) -> list[Module | Failure]:
    if any(isinstance(each, Failure) for each in entries):
        leave_out(file, "other shaders include it and it does not compile alone")
        return [each for each in entries if isinstance(each, Module)]
    return entries


def _entries(file: str, settings: Settings, data: bytes) -> list[Module | Failure]:
    def all_at_once() -> list[Module | Failure]:
        return [each for module in load_modules(file, settings, data) for each in _split(module)]

    if b"\0" in data or data.startswith(b"tepui-ir") or suffix_of(file) in (*RUNNABLE, ".spv", ".tir"):
        return all_at_once()
    text = clean_text(files.within_limit(data, file).decode(errors="replace"), file)
    language = language_of(file, text, settings.source, settings.language)
    if language == "glsl" or not (wanted := _source_entries(file, settings, text)):
        return all_at_once()
    entries: list[Module | Failure] = []
    if language == "slang" and "[shader(" in text and not settings.source.entry:
        # Slang finds marked functions itself, through macros too. If one is at fault, each is tried alone.
        with contextlib.suppress(TepuiError):
            entries = all_at_once()
        done = set(_spirv_names(entries))
        wanted = {name: stage for name, stage in wanted.items() if stage in SUFFIXES and name not in done}
    passed_over = []
    for name, stage in wanted.items():
        entry = _load_entry(file, settings, data, name, stage)
        if isinstance(entry, Failure) and stage not in ("", *SUFFIXES):
            passed_over.append((entry, f"Tepui does not support {stage} shaders"))
        elif isinstance(entry, Failure) and _ABSENT.search(entry.error.message):
            passed_over.append((entry, "it is no function with these defines"))
        else:
            entries.append(entry)
    if not entries:
        return [failure for failure, _ in passed_over]
    for failure, why in passed_over:
        leave_out(f"{file} ({failure.entry})", why)
    return entries


def _source_entries(file: str, settings: Settings, text: str) -> dict[str, str]:
    """The stage of each entry point of HLSL or Slang that the settings allow, or '' for the usual guess."""
    from tepui.frontend.outline import Outliner, entry_points

    options = settings.source
    stages = entry_points(Outliner(options.include_dirs).outline(file, text))
    if options.entry:
        stages = {options.entry: stages.get(options.entry, "")}
    if stage_suffix(file):
        stages |= {name: "" for name in ("main", options.entry) if name in stages and len(stages) == 1}
    if options.stage:
        return {name: options.stage for name, stage in stages.items() if stage in ("", options.stage)}
    return stages


def _load_entry(file: str, settings: Settings, data: bytes, name: str, stage: str) -> Module | Failure:
    if stage and stage not in SUFFIXES:
        return Failure(UnsupportedError(f"{stage} shaders are not supported", file), None, name)
    options = settings.source._replace(entry=name, stage=stage or None)
    try:
        return load_modules(file, settings._replace(source=options), data)[0]
    except TepuiError as error:
        return Failure(error, options.stage, name)


def _spirv_names(entries: list[Module | Failure]) -> list[str]:
    return [name for each in entries if isinstance(each, Module) for name, _ in _spirv_entries(each.code)]


def _spirv_entries(code: bytes | str) -> list[tuple[str, int]]:
    """The name and execution model of each. The reader reports what is wrong with a broken module."""
    if isinstance(code, str):
        return []
    found = []
    try:
        cursor, at = Cursor(code), HEADER_WORDS
        while (opcode := cursor.step(at)) != opcodes.FUNCTION:
            if opcode == opcodes.ENTRY_POINT:
                found.append((cursor.string(3), cursor.word(1)))
            at += cursor.size
    except TepuiError:
        return []
    return found


def _split(module: Module) -> list[Module]:
    every = _spirv_entries(module.code)
    if len(every) < 2:
        own = STAGES.get(every[0][1]) if every else None  # which tells whether a target can take it
        return [module if module.stage or own in BASIC_STAGES else module._replace(stage=own)]
    wanted = [
        (name, model)
        for name, model in every
        if module.entry in (None, name) and module.stage in (None, STAGES.get(model, ""))
    ]
    parts = [module._replace(entry=name, stage=STAGES[model]) for name, model in wanted if model in STAGES]
    for name, model in wanted if parts else ():
        if model not in STAGES:
            stage = name_of("ExecutionModel", model)
            leave_out(f"{module.file} ({name})", f"Tepui does not support the {stage} stage")
    # Reading that one gives the error: its stage is not supported, or the module has no such entry point.
    return parts or [module._replace(entry=wanted[0][0]) if wanted else module]
