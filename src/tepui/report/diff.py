"""Comparing two sets of stats records, as shader-db's report does."""

from __future__ import annotations

import math
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean, stdev
from typing import NamedTuple

from tepui.driver.variants import as_options
from tepui.report.records import Record, labels, more_is_better, permutations, statistics

Interval = tuple[float, float]


def percent(old: float, new: float) -> float:
    return 100 * (new - old) / old if old else math.inf if new else 0.0


def mean_interval(values: Sequence[float]) -> Interval | None:
    """The 95% confidence interval of the mean, by Student's t."""
    if len(values) < 2:
        return None
    from scipy.special import stdtrit

    margin = float(stdtrit(len(values) - 1, 0.975)) * stdev(values) / math.sqrt(len(values))
    return fmean(values) - margin, fmean(values) + margin


@dataclass(frozen=True)
class Change:
    """One statistic of one shader, where it differs."""

    shader: str
    old: float
    new: float

    @property
    def percent(self) -> float:
        return percent(self.old, self.new)


@dataclass
class Total:
    """One statistic over the shaders that compile on both sides."""

    key: str
    old: float = 0
    new: float = 0
    helped: list[Change] = field(default_factory=list)
    hurt: list[Change] = field(default_factory=list)

    @cached_property
    def _worse(self) -> int:
        return -1 if more_is_better(self.key) else 1

    @property
    def worsening(self) -> float:
        """By how much the total got worse; negative if it got better."""
        return self._worse * (self.new - self.old)

    @property
    def affected(self) -> list[Change]:
        return self.helped + self.hurt

    def add(self, shader: str, old: float, new: float) -> None:
        self.old += old
        self.new += new
        if not math.isclose(old, new, rel_tol=1e-6, abs_tol=1e-6):  # Mesa rounds its cycles
            (self.hurt if self._worse * (new - old) > 0 else self.helped).append(Change(shader, old, new))

    def intervals(self) -> tuple[Interval | None, Interval | None]:
        """Of the mean change among affected shaders: as a value, and as a percentage."""
        return (
            mean_interval([change.new - change.old for change in self.affected]),
            mean_interval([change.percent for change in self.affected if change.old]),
        )

    def verdict(self) -> str:
        """`helped` or `hurt` where the intervals agree and leave out zero, else `inconclusive`."""
        ends = [self._worse * end for interval in self.intervals() if interval for end in interval]
        ends = ends or [self.worsening]
        return "hurt" if min(ends) > 0 else "helped" if max(ends) < 0 else "inconclusive"


class _Shader(NamedTuple):
    name: str
    record: Record
    permutation: str  # the options that tell it from the others of its file

    @property
    def error(self) -> str | None:
        return str(self.record["error"] or "") if "error" in self.record else None


def _shaders(records: list[Record]) -> list[_Shader]:
    return list(map(_Shader, labels(records), records, permutations(records)))


def _may_be_one(one: _Shader, other: _Shader) -> bool:
    """Records of version 0.1 and of Mesa name no entry point, and a failure may stand for a whole file."""
    first, second = one.record, other.record
    if one.permutation != other.permutation and _options(first) != _options(second):
        return False
    return all(
        not first.get(key) or not second.get(key) or first[key] == second[key]
        for key in ("shader", "stage", "entry")
    )


def _options(record: Record) -> str:
    return as_options(record.get("variant", {}))


def _part(shader: _Shader) -> tuple[object, ...]:
    return shader.record.get("shader"), shader.record.get("stage")


# From the surest way of pairing to the loosest. Equals, as when two runs share a file, pair in order.
# Options that all of a file's permutations share may differ between the runs; what tells them apart may not.
_KEYS: tuple[Callable[[_Shader], object], ...] = (
    lambda shader: (_part(shader), shader.record.get("entry"), _options(shader.record)),
    lambda shader: (_part(shader), shader.record.get("entry"), shader.permutation),
    lambda shader: (_part(shader), shader.record.get("entry") or "main", shader.permutation),
)


def _pair(old: list[_Shader], new: list[_Shader]) -> list[tuple[_Shader, _Shader]]:
    """The pairs among the shaders of one file. It takes them out of the two lists."""
    pairs = []
    for key in _KEYS:
        waiting: dict[object, deque[_Shader]] = defaultdict(deque)
        for shader in old:
            waiting[key(shader)].append(shader)
        unpaired = []
        for shader in new:
            if partners := waiting[key(shader)]:
                pairs.append((partners.popleft(), shader))
            else:
                unpaired.append(shader)
        old[:], new[:] = [shader for partners in waiting.values() for shader in partners], unpaired
    for shader in list(old):
        # With a choice of entry points, nothing says which of them an older record measured.
        candidates = [each for each in new if _may_be_one(shader, each)]
        if len(candidates) == 1:
            pairs.append((shader, candidates[0]))
            old.remove(shader)
            new.remove(candidates[0])
    return pairs


def _differences(old: Record, new: Record) -> Iterator[str]:
    """How the two were compiled differently, as far as their records say."""
    if _options(old) != _options(new):
        before, after = (
            _options(each) or ("the defaults" if "variant" in each else "not recorded") for each in (old, new)
        )
        yield f"options: {before} -> {after}"
    elif old.get("wave") and new.get("wave") and old["wave"] != new["wave"]:
        yield f"wave size: {old['wave']} -> {new['wave']}"
    if old.get("compiler") and new.get("compiler") and old["compiler"] != new["compiler"]:
        yield f"compiler: {old['compiler']} -> {new['compiler']}"


@dataclass
class TargetDiff:
    """`lost` fail now and `gained` failed before; `added` and `removed` are in one file only.

    `broken` are new and fail, and `still_broken` fail in both.
    """

    target: str
    shared: int = 0
    statistics: dict[str, Total] = field(default_factory=dict)
    lost: dict[str, str] = field(default_factory=dict)
    broken: dict[str, str] = field(default_factory=dict)
    still_broken: dict[str, str] = field(default_factory=dict)
    gained: list[str] = field(default_factory=list)
    added: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    guessed: list[str] = field(default_factory=list)  # on either side, with a cost that changed
    unbounded: list[str] = field(default_factory=list)  # their `cost_max` has become null
    one_sided: set[str] = field(default_factory=set)  # keys that only one record of some pair has
    differences: Counter[str] = field(default_factory=Counter)  # in how they were compiled: how many shaders

    def _add_pair(self, old: _Shader, new: _Shader) -> None:
        self.shared += 1
        self.differences.update(_differences(old.record, new.record))
        before, after = statistics(old.record), statistics(new.record)
        is_guess = before.get("guessed_loops") or after.get("guessed_loops")
        if is_guess and before.get("cost") != after.get("cost"):
            self.guessed.append(new.name)
        if "cost_max" in before and new.record.get("cost_max", 0) is None:
            self.unbounded.append(new.name)
        self.one_sided |= {
            key for key in before.keys() ^ after.keys() if key not in old.record.keys() & new.record.keys()
        }
        for key in after:
            if key in before:
                self.statistics.setdefault(key, Total(key)).add(new.name, before[key], after[key])

    def add_file(self, old: list[Record], new: list[Record]) -> None:
        """Pair the shaders of one file by stage, entry point and variant."""
        before, after = _shaders(old), _shaders(new)
        failed_before, failed_now = (
            [each for each in side if each.error is not None] for side in (before, after)
        )
        before, after = ([each for each in side if each.error is None] for side in (before, after))
        for pair in _pair(before, after):
            self._add_pair(*pair)
        for shader in after:
            (self.gained if _like(shader, failed_before) else self.added).append(shader.name)
        for shader in before:
            if failure := _like(shader, failed_now):
                self.lost[shader.name] = failure.error or ""
            else:
                self.removed.append(shader.name)
        for failure in failed_now:
            if not _like(failure, before):
                group = self.still_broken if _like(failure, failed_before) else self.broken
                group[failure.name] = failure.error or ""


def _like(shader: _Shader, others: list[_Shader]) -> _Shader | None:
    return next((other for other in others if _may_be_one(shader, other)), None)


@dataclass
class Diff:
    targets: list[TargetDiff]
    gone_targets: list[str]  # in the old file only


def _target(record: Record) -> str:
    return str(record.get("target") or "")


def _by_target(records: Sequence[Record]) -> dict[str, list[Record]]:
    groups = defaultdict(list)
    for record in records:
        groups[_target(record)].append(record)
    nameless = groups.pop("", []) if len(groups) > 1 else []  # a failure need not name its target
    return {target: group + nameless for target, group in groups.items()}


def _parts(record: Record) -> tuple[str, ...]:
    return tuple(part for part in record["file"].replace("\\", "/").split("/") if part != ".")


def _roots(old: Sequence[Record], new: Sequence[Record]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The folder to drop from each side's paths, where two checkouts share no path as it is."""
    old_paths, new_paths = dict.fromkeys(map(_parts, old)), dict.fromkeys(map(_parts, new))
    if old_paths.keys() & new_paths.keys():
        return (), ()
    by_ending = {path[start:]: path[:start] for path in old_paths for start in range(len(path))}
    votes: Counter[tuple[tuple[str, ...], tuple[str, ...]]] = Counter()
    for path in new_paths:
        start = next((start for start in range(len(path)) if path[start:] in by_ending), None)
        if start is not None:
            votes[by_ending[path[start:]], path[:start]] += 1
    return votes.most_common(1)[0][0] if votes else ((), ())


def _by_file(records: Sequence[Record], root: tuple[str, ...]) -> dict[tuple[str, ...], list[Record]]:
    groups = defaultdict(list)
    for record in records:
        path = _parts(record)
        groups[path[len(root) :] if path[: len(root)] == root else path].append(record)
    return groups


def _compare_target(target: str, old: Sequence[Record], new: Sequence[Record]) -> TargetDiff:
    old_root, new_root = _roots(old, new)
    before, after = _by_file(old, old_root), _by_file(new, new_root)
    result = TargetDiff(target)
    for path in before | after:
        result.add_file(before.get(path, []), after.get(path, []))
    return result


def compare(old: Sequence[Record], new: Sequence[Record]) -> Diff:
    """Compare target by target, or across targets where each side has just one."""
    before, after = _by_target(old), _by_target(new)
    gone = [name for name in before if name and name not in after and "" not in after]
    if len(before) == len(after) == 1:
        return Diff([_compare_target(" -> ".join(filter(None, before | after)), old, new)], gone)
    return Diff(
        [_compare_target(name, before.get(name, []), after.get(name, [])) for name in before | after], gone
    )
