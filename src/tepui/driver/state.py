"""Pipeline state as users give it, and as records and summaries show it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tepui.errors import UsageError
from tepui.ir.state import (
    NEXT_STAGES,
    VERTEX_LOCATIONS,
    DataFormat,
    PipelineState,
    data_format,
    sample_locations,
)
from tepui.limits import COLOUR_TARGETS


def _by_location(given: Any, limit: int, what: str) -> tuple[tuple[int, DataFormat], ...]:
    """From a mapping, or from a list that starts at location 0."""
    if isinstance(given, list | tuple):
        given = dict(enumerate(given))
    if not isinstance(given, Mapping):
        raise UsageError(f"{what} formats are a list, or a mapping from locations, and not {given!r}")
    for location in given:
        if str(location) not in map(str, range(limit)):
            raise UsageError(f"the location of a {what} format is from 0 to {limit - 1}, not {location!r}")
    return tuple(sorted({int(at): data_format(str(name)) for at, name in given.items()}.items()))


def state_from(options: Mapping[str, Any]) -> PipelineState:
    state = PipelineState(
        _by_location(options.get("color_formats", ()), COLOUR_TARGETS, "colour"),
        _by_location(options.get("vertex_formats", ()), VERTEX_LOCATIONS, "vertex"),
        _sample_count(options.get("samples", 1)),
        bool(options.get("robust_buffer_access")),
        bool(options.get("framebuffer_fetch")),
        options.get("next_stage") or "",
    )
    if state.next_stage not in ("", *NEXT_STAGES):
        raise UsageError(f"next_stage is {' or '.join(NEXT_STAGES)}, not {state.next_stage!r}")
    for _, each in state.color_formats:
        if each.kind.endswith("scaled") or each.bits in ((8,) * 3, (16,) * 3, (32,) * 3):
            raise UsageError(f"{each.name} is no format for a colour target")
    for _, each in state.vertex_formats:
        if each.kind == "srgb" or each.name.endswith("pack16"):
            raise UsageError(f"{each.name} is no format for a vertex attribute")
    return state


def _sample_count(given: Any) -> int:
    if type(given) is not int:
        raise UsageError(f"samples is a whole number, not {given!r}")
    return len(sample_locations(given))


def state_variant(state: PipelineState) -> dict[str, Any]:
    """What differs from the defaults, named as the options are."""
    variant = {
        "color_formats": {str(at): each.name for at, each in state.color_formats},
        "vertex_formats": {str(at): each.name for at, each in state.vertex_formats},
        "samples": state.samples if state.samples > 1 else 0,
        "robust_buffer_access": state.robust_buffer_access,
        "framebuffer_fetch": state.framebuffer_fetch,
        "next_stage": state.next_stage,
    }
    return {key: value for key, value in variant.items() if value}
