"""Comparing two sets of stats records, as shader-db's report does."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean, stdev

from tepui.report.records import MORE_IS_BETTER, Record, label, statistics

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

    @property
    def _worse(self) -> int:
        return -1 if self.key in MORE_IS_BETTER else 1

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


def _by_stage(records: list[Record]) -> dict[tuple[object, int], Record]:
    """Those that compiled. A stage that comes again, as when two runs share a file, pairs in order."""
    seen: Counter[object] = Counter()
    keyed = {}
    for record in records:
        if "error" not in record:
            seen[record.get("stage")] += 1
            keyed[record.get("stage"), seen[record.get("stage")]] = record
    return keyed


@dataclass
class TargetDiff:
    """`lost` fail now and `gained` failed before; `added` and `removed` are in one file only."""

    target: str
    shared: int = 0
    statistics: dict[str, Total] = field(default_factory=dict)
    lost: dict[str, str] = field(default_factory=dict)
    gained: list[str] = field(default_factory=list)
    added: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)

    def add_pair(self, old: Record, new: Record) -> None:
        self.shared += 1
        before, after = statistics(old), statistics(new)
        for key in after:
            if key in before:
                self.statistics.setdefault(key, Total(key)).add(label(new), before[key], after[key])

    def add_file(self, old: list[Record], new: list[Record]) -> None:
        """Pair the shaders of one file by stage. A failure may stand for the whole file."""
        before = _by_stage(old)
        after = _by_stage(new)
        # A lone shader need not name its stage.
        if len(before) == len(after) == 1 and (None, 1) in before | after:
            before = dict(zip(after, before.values(), strict=True))
        failed_before = any("error" in record for record in old)
        failure = next((str(record["error"]) for record in new if "error" in record), None)
        for stage, record in after.items():
            if stage in before:
                self.add_pair(before[stage], record)
            else:
                (self.gained if failed_before else self.added).append(label(record))
        for stage, record in before.items():
            if stage not in after and failure is not None:
                self.lost[label(record)] = failure
            elif stage not in after:
                self.removed.append(label(record))


@dataclass
class Diff:
    targets: list[TargetDiff]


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
    if len(before) == len(after) == 1:
        return Diff([_compare_target(" -> ".join(filter(None, before | after)), old, new)])
    return Diff([_compare_target(name, before.get(name, []), after.get(name, [])) for name in before | after])
