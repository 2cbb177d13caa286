"""Finding the shaders in folders."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable

from tepui import files
from tepui.errors import TepuiError
from tepui.frontend.shader import REFUSED_SUFFIXES

SCRIPTS = (".shader_test",)
_SOURCES = (".comp", ".vert", ".frag", ".vs", ".vsh", ".fs", ".fsh", ".glsl", ".hlsl", ".slang")
_SHADERS = (*_SOURCES, ".spv", ".tir", *SCRIPTS)
_MOST_NAMES = 3


def find_shaders(paths: Iterable[str], suffixes: tuple[str, ...] = _SHADERS) -> list[str]:
    """The files as given, once each, and in place of a folder the shaders below it, sorted."""
    found: list[str] = []
    for path in paths:
        found += _below(path, suffixes) if os.path.isdir(path) else [path]
    return list(dict.fromkeys(found))


def _below(folder: str, suffixes: tuple[str, ...]) -> list[str]:
    paths = sorted(os.path.join(parent, name) for parent, _, names in os.walk(folder) for name in names)
    if suffixes is _SHADERS and (refused := [path for path in paths if _is_refused(path)]):
        more = f" and {len(refused) - _MOST_NAMES} more" * (len(refused) > _MOST_NAMES)
        names = ", ".join(refused[:_MOST_NAMES])
        warnings.warn(f"left out, as Tepui does not support their stages: {names}{more}", stacklevel=1)
    shaders = [path for path in paths if path.lower().endswith(suffixes) and not _is_header(path)]
    if not shaders:
        raise TepuiError("the folder holds no shaders", folder)
    return shaders


def _is_refused(path: str) -> bool:
    return os.path.splitext(path)[1][1:].lower() in REFUSED_SUFFIXES


def _is_header(path: str) -> bool:
    """One that cannot be read is not, so that it gets an error of its own."""
    try:
        return path.endswith(".glsl") and b"main" not in files.read_bytes(path)
    except TepuiError:
        return False
