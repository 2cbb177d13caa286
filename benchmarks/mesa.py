"""Tepui beside Mesa on the corpus, in one run: code quality and compile time, as ratios.

    python benchmarks/mesa.py -t gfx1030 [--stage comp] [--tier core] [--sample 30]

ACO and Tepui take turns on one core, and each is timed in processor time, best of --repeat.
Panfrost runs under emulation and can take minutes a shader, so Mali figures come from peers/figures, and
Mali compile time is compared with Tepui's own for gfx1030. A ratio is a geometric mean over the modules
that both compile, leaving out those where Mesa's figure is zero.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from statistics import geometric_mean

from scipy.stats import spearmanr

from harness import CORPUS, HERE, add_selection, parser_for, select
from tepui.api.settings import settings_from
from tepui.build import describe_build
from tepui.report import record_files, records
from tepui.report.corpus import Job, Plan, measure_file

AMD_KEYS = "instructions code_bytes valu salu vmem smem vgprs_used waves_per_simd latency inverse_throughput"
MALI_KEYS = "instructions tuples clauses code_bytes cycles threads"
TOTALLED = "instructions spills spilled_vgprs spilled_sgprs scratch_bytes fills compile_ms"
STAGES = ("compute", "fragment", "vertex")
CHUNK = 12  # modules between turns


def tepui_record(path, target, options):
    wave = options.wave if target == options.target else 32
    plan = Plan((target,), settings_from({"wave": wave, "disable": options.disable}), options.repeat, 0)
    return measure_file(Job(str(CORPUS / path)), plan)[0] | {"file": path}


def aco_records(paths, options):
    flags = [f"--target={options.target}", f"--wave={options.wave}", f"--repeat={options.repeat}"]
    done = subprocess.run([HERE / "peers/aco", *flags, *paths], cwd=CORPUS, stdout=subprocess.PIPE, text=True)
    return [json.loads(line) for line in done.stdout.splitlines()]


def measure(paths, options):
    """Pairs of records: Tepui's and Mesa's."""
    recorded = {
        each["file"]: each for each in record_files.load(HERE / f"peers/figures/{options.target}.jsonl")
    }
    for start in range(0, len(paths), CHUNK):
        chunk = paths[start : start + CHUNK]
        if options.target.startswith("gfx") and not options.recorded:
            theirs = aco_records(chunk, options)
        else:
            theirs = [{k: v for k, v in recorded[path].items() if k != "compile_ms"} for path in chunk]
        for path, mesa in zip(chunk, theirs, strict=True):
            if options.target.startswith("mali") and not options.recorded:
                mesa["compile_ms"] = tepui_record(path, "gfx1030", options).get("compile_ms", 0)
            yield tepui_record(path, options.target, options), mesa
        if sys.stderr.isatty():
            print(f"{start + len(chunk)}/{len(paths)}", end="\r", file=sys.stderr)


def ratios(pairs, key):
    return {ours["file"]: ours[key] / mesa[key] for ours, mesa in pairs if mesa.get(key) and ours.get(key)}


def mean_text(pairs, key):
    values = ratios(pairs, key).values()
    return f"{geometric_mean(values):.3f}" if values else "-"


def tracking_text(pairs, key):
    """How closely the figure follows Mesa's shader by shader: rank correlation."""
    columns = [[side.get(key, 0) for side in sides] for sides in zip(*pairs, strict=True)]
    if any(len(set(column)) < 2 for column in columns):
        return "-"
    return f"{spearmanr(*columns).statistic:.3f}"


def report(pairs, options):
    keys = [*(AMD_KEYS if options.target.startswith("gfx") else MALI_KEYS).split(), "compile_ms"]
    by_stage = [[pair for pair in pairs if pair[0]["stage"] == stage] for stage in STAGES]
    print(f"{'Tepui / Mesa':20}", *(f"{name:>9}" for name in ("all", *STAGES, "rank corr")))
    print(f"{'modules':20}", *(f"{len(group):9}" for group in (pairs, *by_stage)))
    for key in keys:
        if ratios(pairs, key):
            means = [mean_text(group, key) for group in (pairs, *by_stage)]
            print(f"{key:20}", *(f"{text:>9}" for text in (*means, tracking_text(pairs, key))))
    if options.target.startswith("mali") and not options.recorded:
        print("compile_ms is against Tepui's own for gfx1030")

    print(f"\n{'totals':20} {'Tepui':>12} {'Mesa':>12}")
    for key in TOTALLED.split():
        if all(key in side for side in pairs[0]):
            ours, mesa = (sum(side[key] for side in sides) for sides in zip(*pairs, strict=True))
            print(f"{key:20} {ours:12,.0f} {mesa:12,.0f}", f"  {ours / mesa:.3f}" if mesa else "")
    within = [ratio <= 1.25 for ratio in ratios(pairs, "instructions").values()]
    print(f"at most 1.25x Mesa's instructions: {sum(within) / len(within):.1%} of modules")

    by_file = {ours["file"]: (ours, mesa) for ours, mesa in pairs}
    for key in options.by or ["instructions"]:
        print(f"\nworst in {key}")
        ranked = sorted(ratios(pairs, key).items(), key=lambda item: item[1])
        for file, ratio in (ranked if key in records.MORE_IS_BETTER else ranked[::-1])[: options.worst]:
            ours, mesa = by_file[file]
            print(f"  {ratio:6.2f} {records.number(ours[key]):>9} {records.number(mesa[key]):>9}  {file}")


def main():
    parser = parser_for(__doc__)
    parser.add_argument(
        "-t", "--target", default="gfx1030", choices=("gfx1030", "gfx1100", "mali-g52", "mali-g610")
    )
    parser.add_argument("--wave", type=int, default=32, choices=(32, 64))
    add_selection(parser)
    parser.add_argument("--recorded", action="store_true", help="use peers/figures, and compare no times")
    parser.add_argument("--repeat", type=int, help="time the best of N compiles (3; 1 with --recorded)")
    parser.add_argument("--disable", action="append", default=[], metavar="PASS", help="to see what it gains")
    parser.add_argument("--by", action="append", metavar="KEY", help="list the worst in this (instructions)")
    parser.add_argument("--worst", type=int, default=10, metavar="N")
    parser.add_argument("-o", "--output", type=Path, help="keep Tepui's records, for `tepui diff`")
    options = parser.parse_args()
    options.repeat = options.repeat or (1 if options.recorded else 3)
    if options.recorded and options.wave != 32:
        parser.error("the recorded figures are for wave32")

    if hasattr(os, "sched_setaffinity") and not options.recorded:
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    results = list(measure(select(options), options))
    if options.output:
        options.output.write_text(record_files.to_json_lines(ours for ours, _ in results))
    failed = [ours for ours, _ in results if "error" in ours]
    compiled = len(results) - len(failed)
    print(f"{options.target}, {describe_build()}: {compiled} of {len(results)} modules compile\n")
    pairs = [
        [side | records.statistics(side) for side in pair]
        for pair in results
        if not any("error" in side for side in pair)
    ]
    if pairs:
        report(pairs, options)
    for record in failed:
        print(f"FAILED {record['file']}: {record['error'].splitlines()[0].removeprefix(str(CORPUS))}")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
