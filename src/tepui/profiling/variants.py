"""From `--vary` to the settings and workgroups of each variant."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tepui import files, limits
from tepui.api.sources import only
from tepui.driver.manifest.project import Project
from tepui.driver.modules import load_modules
from tepui.driver.settings import settings_from
from tepui.driver.spec_ids import check_spec_ids
from tepui.errors import LimitError, TepuiError, UsageError
from tepui.frontend.spirv.specialization import spec_constants
from tepui.profiling.expressions import Expressions
from tepui.profiling.tuning import Plan, Variant, whole_number

_PROBED = 4  # variants that are compiled to find which names are specialization constants


def _text(value: object) -> str:
    return str(int(value) if isinstance(value, bool) else value).strip()


def _spec_names(code: bytes | str) -> dict[str, int]:
    return {} if isinstance(code, str) else {name: number for number, name in sorted(spec_constants(code))}


def _options(options: Mapping[str, Any], values: Mapping[str, str], ids: Mapping[str, int]) -> dict[str, Any]:
    defines = {name: value for name, value in values.items() if name not in ids}
    spec = {ids[name]: value for name, value in values.items() if name in ids}
    return {
        **options,
        "defines": {**(options.get("defines") or {}), **defines},
        "spec": {**(options.get("spec") or {}), **spec},
    }


def _spec_ids(plan: Plan, options: Mapping[str, Any], grid: list[dict[str, str]]) -> dict[str, int]:
    """The varied specialization constants. As macros they would break their declarations."""
    numbered = {name: int(name) for name in grid[0] if name.isdecimal()}
    names = [name for name in grid[0] if name not in numbered]
    text = (files.read_bytes(plan.file) if plan.contents is None else plan.contents).decode(errors="replace")
    declared = [
        name for name in names if re.search(rf"constant_id[^;]{{0,200}}\b{re.escape(name)}\s*=", text)
    ]
    choices = [declared, names, *([*declared, name] for name in names)]  # a header may declare them
    for values in grid[:: -(-len(grid) // _PROBED)]:
        for constants in dict.fromkeys(frozenset(each) for each in choices):
            macros = {name: values[name] for name in names if name not in constants}
            try:
                settings = Project(_options(options, macros, {})).recipe(plan.file).permutations[0]
                module = only(load_modules(plan.file, settings, plan.contents))
                found = _spec_names(module.code)
            except UsageError:
                raise
            except TepuiError:
                continue
            ids = numbered | {name: found[name] for name in names if name in found}
            if constants <= found.keys():
                if not module.text and (unknown := [name for name in names if name not in ids]):
                    raise UsageError(
                        f"--vary {unknown[0]}: the module has no specialization constant of that name"
                    )
                check_spec_ids([module], settings_from(_options(options, values, ids)))
                return ids
    return numbered


def _grid(vary: Mapping[Any, Iterable[object]]) -> list[dict[str, str]]:
    choices = {
        str(name): list(dict.fromkeys(map(_text, values.split(",") if isinstance(values, str) else values)))
        for name, values in vary.items()
    }
    if not choices:
        raise UsageError("name something to vary")
    for name, values in choices.items():
        if not re.fullmatch(r"[A-Za-z_]\w*|\d{1,9}", name, re.ASCII) or not values or not all(values):
            raise UsageError(f"--vary takes NAME=A,B,C, not {name}={','.join(values)}")
    if math.prod(map(len, choices.values())) > limits.TUNED_GRID:
        raise LimitError(f"the grid has more than {limits.TUNED_GRID:,} variants")
    return [dict(zip(choices, values, strict=True)) for values in itertools.product(*choices.values())]


def _numbers(values: Mapping[Any, object]) -> dict[str, int]:
    """For expressions, in which specialization constant 3 is `id3`."""
    found = {
        f"id{name}" if str(name).isdecimal() else name: whole_number(_text(value))
        for name, value in values.items()
        if isinstance(value, str | int)
    }
    return {name: number for name, number in found.items() if number is not None and isinstance(name, str)}


def variants_of(
    plan: Plan,
    options: Mapping[str, Any],
    vary: Mapping[Any, Iterable[object]],
    groups: str | int | Sequence[int | str] | None,
    where: str | None,
) -> list[Variant]:
    grid = _grid(vary)
    fixed = _numbers({**plan.given, **(options.get("defines") or {}), **(options.get("spec") or {})})
    names = set(fixed) | set.intersection(*(set(_numbers(values)) for values in grid))
    if where is not None:
        wanted = Expressions(where, "--where", names)
        try:
            grid = [values for values in grid if all(wanted(fixed | _numbers(values)))]
        except ZeroDivisionError:
            raise UsageError(f"--where {where!r} divides by zero") from None
        if not grid:
            raise UsageError(f"--where {where!r} holds for no variant")
    text = str(groups) if isinstance(groups, str | int) else ",".join(map(str, groups or ()))
    counts = None if groups is None else Expressions(text, "--groups", names)
    ids, variants = _spec_ids(plan, options, grid), []
    for values in grid:
        variant = Variant(
            values, Project(_options(options, values, ids)).settings_of(plan.file, plan.contents), None
        )
        try:
            if counts:
                variant = variant._replace(
                    groups=[math.ceil(each) for each in counts(fixed | _numbers(values))]
                )
        except ZeroDivisionError:
            variant = variant._replace(why_not="--groups divides by zero")
        variants.append(variant)
    return variants
