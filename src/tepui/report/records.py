"""Stats records, and the statistics in them."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from tepui.driver.file_kinds import SCRIPTS, suffix_of
from tepui.driver.variants import as_options, differences
from tepui.errors import UsageError
from tepui.printable import one_line
from tepui.targets.description import Statistic
from tepui.targets.registry import descriptions
from tepui.wording import count

Record = dict[str, Any]

FORMAT = 1
_NOT_STATISTICS = frozenset({"format", "wave", "parts", "variant"})


def flatten(record: Mapping[str, Any], prefix: str = "") -> Record:
    """One level of keys: `unit_cycles.arith` for a nested one."""
    flat: Record = {}
    for key, value in record.items():
        if isinstance(value, dict):
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[prefix + key] = value
    return flat


def statistics(record: Record) -> dict[str, float]:
    """The figures of a record. A peer's record gets those of ours that follow from its own."""
    flat = flatten({key: value for key, value in record.items() if key not in _NOT_STATISTICS})
    figures = {key: value for key, value in flat.items() if type(value) in (int, float)}
    chip = descriptions().get(record.get("target", ""))  # a stored record may be of a target that is unknown
    for each in chip.statistics if chip else ():
        if each.from_peer and each.key not in figures:
            with suppress(KeyError):
                figures[each.key] = each.from_peer(figures)
    return figures


def more_is_better(key: str) -> bool:
    """Targets that share a key agree on this."""
    found = (chip.statistic(key) for chip in descriptions().values())
    return any(each and each.more_is_better for each in found)


def shown(statistic: Statistic, value: float) -> str:
    return f"{value:.0%}" if statistic.share else number(value)


def require_statistic(key: str, known: Iterable[str], target: str) -> None:
    if key not in known:
        raise UsageError(f"{target or 'the record'} has no statistic {key!r}; it has {', '.join(known)}")


def label(record: Record) -> str:
    """The file on one line, with what tells the shader from others that the file may hold."""
    entry = record.get("entry") if record.get("entry") != "main" else None
    stage = record.get("stage") if suffix_of(record["file"]) in SCRIPTS else None
    part = record.get("shader") or entry or stage
    return one_line(f"{record['file']} ({part})" if part else record["file"])


def permutations(records: Sequence[Record]) -> list[str]:
    """For each record, the options that tell it from the other permutations of its file on its target."""
    groups = defaultdict(list)
    for index, record in enumerate(records):
        groups[record["file"], record.get("target")].append(index)
    options = [""] * len(records)
    for group in groups.values():
        variants = differences([records[index].get("variant", {}) for index in group])
        for index, variant in zip(group, variants, strict=True):
            options[index] = one_line(as_options(variant))
    return options


def labels(records: Sequence[Record]) -> list[str]:
    """With the stage too, where a module has a `main` for several, and with the permutation."""
    names, stages = list(map(label, records)), defaultdict(set)
    for name, record in zip(names, records, strict=True):
        stages[name].add(record.get("stage"))
    return [
        (
            f"{name} ({record.get('stage')})"
            if len(stages[name] - {None}) > 1 and record.get("stage")
            else name
        )
        + f" [{options}]" * bool(options)
        for name, record, options in zip(names, records, permutations(records), strict=True)
    ]


def _complaint(record: Record) -> str:
    error, file = str(record["error"]), one_line(record["file"])
    if not error.startswith(file):
        return f"{label(record)}: {error}"
    entry = record.get("entry", "main")
    return error if entry == "main" else f"{error} (entry point {one_line(entry)})"


def complaints(records: Sequence[Record]) -> list[str]:
    """Each error once, led by its file. Its targets follow, unless all have it, and its first permutation."""
    found: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for record, options in zip(records, permutations(records), strict=True):
        if "error" in record:
            found[_complaint(record)].append((record["target"], options))
    every_target = {record["target"] for record in records}
    lines = []
    for complaint, cases in found.items():
        targets, (first, *others) = (dict.fromkeys(column) for column in zip(*cases, strict=True))
        named = [] if targets.keys() == every_target else [f"-t {target}" for target in targets]
        more = f", and {count(len(others), 'more permutation')}"
        which = (" ".join([*named, first]).strip() + more * bool(others)).lstrip(", ")
        message, newline, excerpt = complaint.partition("\n")
        lines.append(message + f" [{which}]" * bool(which) + newline + excerpt)
    return lines


def worst_first(records: Sequence[Record], key: str) -> list[Record]:
    """Failures come last, after the targets that lack the key. Equals keep their order."""
    measured = [record for record in records if "error" not in record]
    if measured and not any(key in statistics(record) or record.get(key, 0) is None for record in measured):
        require_statistic(key, statistics(measured[0]), measured[0]["target"])

    def merit(record: Record) -> tuple[bool, float]:
        if "error" in record:
            return True, 0.0
        figures = statistics(record)
        if record.get(key, 0) is None:  # it has no bound
            return False, -math.inf
        if key not in figures:
            return False, math.inf
        return False, figures[key] if more_is_better(key) else -figures[key]

    return sorted(records, key=merit)


def number(value: float) -> str:
    return f"{value:,.0f}" if value == round(value) else f"{value:,.3f}".rstrip("0").rstrip(".")
