"""Tepui's figures over a peer's, module by module, summed up the same way in every benchmark."""

from statistics import geometric_mean, median
from typing import NamedTuple

from scipy.stats import spearmanr

MORE_IS_BETTER = ("waves_per_simd", "waves", "threads")
FAR_BEHIND = 1.25
OUTLIER = 4  # times ahead


class Pair(NamedTuple):
    """Both compilers' figures for one module."""

    name: str
    stage: str
    ours: dict
    theirs: dict


def ratios(pairs, key):
    """By module. A geometric mean cannot take a zero, so a module with one on either side is left out."""
    return {
        pair.name: pair.ours[key] / pair.theirs[key]
        for pair in pairs
        if pair.ours.get(key) and pair.theirs.get(key)
    }


def summary(pairs, key):
    values = ratios(pairs, key).values()
    return f"{geometric_mean(values):.3f} {median(values):.3f} {f'({len(values)})':>5}" if values else "-"


def tracking(pairs, key):
    """How closely the figure follows the peer's from module to module: their rank correlation."""
    both = [(pair.ours[key], pair.theirs[key]) for pair in pairs if key in pair.ours and key in pair.theirs]
    columns = list(zip(*both, strict=True))
    if any(len(set(column)) < 2 for column in columns):
        return "-"
    return f"{spearmanr(*columns).statistic:.3f}"


def print_table(pairs, keys, peer_name):
    stages = sorted({pair.stage for pair in pairs})
    groups = [pairs, *([pair for pair in pairs if pair.stage == stage] for stage in stages)]
    print(f"Tepui / {peer_name}: geometric mean, median and (modules)")
    print(f"{'':18}", *(f"{name[-18:]:>18}" for name in ("all", *stages)), "rank corr")
    for key in keys:
        if ratios(pairs, key):
            print(
                f"{key:18}", *(f"{summary(group, key):>18}" for group in groups), f"{tracking(pairs, key):>9}"
            )


def print_without_outliers(pairs, key):
    """One module on which the peer stumbles moves a geometric mean far, and says little of the rest."""
    outliers = {name: ratio for name, ratio in ratios(pairs, key).items() if ratio < 1 / OUTLIER}
    if outliers:
        rest = summary([pair for pair in pairs if pair.name not in outliers], key)
        print(f"{key}, without the modules that are more than {OUTLIER} times ahead: {rest}")
        for name, ratio in outliers.items():
            print(f"  {ratio:6.3f}  {name}")


def print_worst(pairs, key, count):
    found = ratios(pairs, key)
    if not found:
        return
    behind = {name: 1 / ratio if key in MORE_IS_BETTER else ratio for name, ratio in found.items()}
    far = sum(ratio > FAR_BEHIND for ratio in behind.values())
    print(f"\nworst in {key}; {far} of {len(found)} modules are more than {FAR_BEHIND} times behind")
    by_name = {pair.name: pair for pair in pairs}
    for name in sorted(behind, key=behind.get, reverse=True)[:count]:
        figures = (f"{side[key]:11,.6g}" for side in (by_name[name].ours, by_name[name].theirs))
        print(f"  {found[name]:6.2f}", *figures, "", name)


def add_worst(parser):
    parser.add_argument("--by", action="append", metavar="KEY", help="list the worst modules in this")
    parser.add_argument("--worst", type=int, default=10, metavar="N")
