"""From a manifest's options to each set of them that a shader is compiled with."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tepui.driver.settings import as_text
from tepui.frontend.shader import SUFFIXES

Key = tuple[str, ...]  # an option, or an option and a name in its table: ("wave",) or ("defines", "TILE")
Choice = dict[Key, Any]
Axis = Sequence[Choice]  # alternatives. An option with one value is an axis with one choice

TABLES = ("defines", "spec", "set", "trips", "color_formats", "vertex_formats")
_ENTRY, _STAGE = ("entry",), ("stage",)


def spelled(key: Key, value: object) -> str | None:
    """One spelling for equal values, such as 1 in a manifest and "1" on the command line."""
    if key[0] == "defines" and (value is None or isinstance(value, bool)):
        return "1" if value else None  # a macro that is false is not defined
    if key == _STAGE:
        return SUFFIXES.get(str(value), str(value))
    return as_text(value)


def _has(choice: Choice, key: Key, value: object) -> bool:
    return spelled(key, choice.get(key)) == spelled(key, value)


def product(axes: Iterable[Axis], exclusions: Sequence[Choice]) -> list[Choice]:
    """Where two axes give one option, the later wins."""
    every = (
        {key: value for choice in choices for key, value in choice.items()}
        for choices in itertools.product(*axes)
    )
    return [
        choice
        for choice in every
        if not any(all(_has(choice, *item) for item in rule.items()) for rule in exclusions)
    ]


def narrowed(choices: list[Choice], given: Choice) -> list[Choice]:
    """What the user gave picks among the permutations where some have it, and holds in all that are left."""
    is_other_entry = _ENTRY in given and not any(_has(each, _ENTRY, given[_ENTRY]) for each in choices)
    if is_other_entry and len({each.get(_STAGE) for each in choices if _ENTRY in each}) > 1:
        # Those stages are the listed entry points' own.
        choices = [{key: each[key] for key in each if key != _STAGE} for each in choices]
    for key, value in given.items():
        choices = [choice for choice in choices if _has(choice, key, value)] or choices
    distinct: dict[object, Choice] = {}
    for choice in choices:
        rest = {key: value for key, value in choice.items() if key not in given}
        identity = frozenset((key, text) for key in rest if (text := spelled(key, rest[key])) is not None)
        distinct.setdefault(identity, rest)
    return list(distinct.values())


def flat(options: Mapping[str, Any]) -> Choice:
    choice: Choice = {}
    for option, value in options.items():
        if option in TABLES and value is not None:
            items = value.items() if isinstance(value, Mapping) else enumerate(value)
            choice |= {(option, str(name)): each for name, each in items}
        elif value is not None:
            choice[option,] = value
    return choice


def nested(choice: Choice) -> dict[str, Any]:
    """As the API's keyword arguments."""
    options: dict[str, Any] = {}
    for key, value in choice.items():
        if len(key) == 1:
            options[key[0]] = value
        else:
            options.setdefault(key[0], {})[key[1]] = value
    return options
