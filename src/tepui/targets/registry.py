"""The targets by name. Each is imported only when it is asked for."""

from __future__ import annotations

from importlib import import_module
from typing import Final

from tepui.errors import UsageError
from tepui.targets.base import Target

# Each module has `create(name) -> Target`.
_MODULES: Final = {
    "gfx1030": "tepui.targets.amd.target",
    "gfx1100": "tepui.targets.amd.target",
    "mali-g52": "tepui.targets.mali.target",
    "mali-g610": "tepui.targets.mali.target",
    "spirv": "tepui.targets.spirv.target",
}
_CREATED: Final[dict[str, Target]] = {}


def target_names() -> list[str]:
    return list(_MODULES)


def find_target(name: str) -> Target:
    if name not in _MODULES:
        raise UsageError(f"unknown target {name!r}: choose from {', '.join(_MODULES)}")
    if name not in _CREATED:
        _CREATED[name] = import_module(_MODULES[name]).create(name)
    return _CREATED[name]
