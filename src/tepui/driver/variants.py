"""What a shader was compiled with: the `variant` and `compiler` of its record."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from tepui.driver.manifest.permutations import Key, nested
from tepui.driver.settings import Settings, for_target
from tepui.driver.state import state_variant
from tepui.targets.registry import description_of
from tepui.version import VERSION

_FLAGS = {
    "defines": "-D",
    "plugins": "--plugin",
    "color_formats": "--color-format",
    "vertex_formats": "--vertex-format",
}


def provenance(settings: Settings, target: str) -> dict[str, Any]:
    return {"variant": variant_of(settings, target), "compiler": f"tepui {VERSION}"}


def variant_of(settings: Settings, target: str) -> dict[str, Any]:
    """The settings that change the code, where they are not the defaults.

    It holds no folders, which differ between two checkouts of the same shaders.
    """
    settings = for_target(settings, target)
    defaults = {switch.name: switch.default for switch in description_of(target).switches}
    switched = {name: on for name, on in settings.switches.items() if on != defaults.get(name, False)}
    return _common_variant(settings) | switched


def _common_variant(settings: Settings) -> dict[str, Any]:
    by_id = sorted(settings.spec.items())
    spec = {settings.spec_labels.get(number, str(number)): value for number, value in by_id}
    variant = {
        "defines": {name: str(value) for name, value in sorted(settings.source.defines.items())},
        "spec": dict((*settings.offered_spec, *settings.named_spec)) | spec,
        "freeze_spec": settings.freeze_spec,
        "wave": settings.wave if settings.wave != 32 else 0,
        "compile_effort": settings.effort if settings.effort > 1 else 0,
        "disable": sorted(settings.disabled),
        "plugins": [os.path.basename(path) for path in settings.plugins],
        "link": os.path.basename(settings.link),
        **state_variant(settings.state),
    }
    return {key: value for key, value in variant.items() if value}


def request_of(settings: Settings) -> dict[str, Any]:
    """As a variant, for no target in particular and with the entry point."""
    chosen = {"entry": settings.source.entry, "stage": settings.source.stage}
    return _common_variant(settings) | dict(settings.switches) | {k: v for k, v in chosen.items() if v}


def differences(variants: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """Of each variant, only what tells it from the others."""
    leaves = [dict(_leaves(variant)) for variant in variants]
    common = dict(leaves[0]) if leaves else {}
    for each in leaves:
        common = {key: value for key, value in common.items() if key in each and each[key] == value}
    return [nested({key: value for key, value in each.items() if key not in common}) for each in leaves]


def _leaves(variant: Mapping[str, Any]) -> Iterator[tuple[Key, Any]]:
    """`set` and `trips` are left out: they make no permutations, and each shader takes its own share."""
    for key, value in variant.items():
        if not isinstance(value, dict):
            yield (key,), value
        elif key not in ("set", "trips"):
            yield from (((key, name), each) for name, each in value.items())


def as_options(variant: Mapping[str, Any]) -> str:
    """As on the command line. A key of a later version is shown by the same rules."""
    words = []
    for key, value in sorted(variant.items()):
        flag = _FLAGS.get(key, f"--{key.replace('_', '-')}")
        if isinstance(value, dict):
            words += [f"{flag} {name}={value[name]}" for name in sorted(value)]
        elif isinstance(value, list):
            words += [f"{flag} {each}" for each in value]
        elif value is False:
            words.append(f"--no-{flag[2:]}")
        else:
            words.append(flag if value is True else f"{flag} {value}")
    return " ".join(words)
