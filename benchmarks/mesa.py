"""Tepui beside Mesa on the corpus: code quality and compile time, as ratios.

    python benchmarks/mesa.py -t gfx1030 [--stage comp] [--tier core] [--sample 30] [--time]
    python benchmarks/mesa.py -t gfx1100 --folder DIR --stage tesc --stage tese --stage geom

Mesa's figures come from peers/figures, and Mesa is run only for modules that have none there. With --time
the two compilers take turns on one core, and each is timed in processor time, best of --repeat. Where Mesa
runs under emulation, compile time is compared with Tepui's own for gfx1030.

A module that the chip refuses by name is listed as left out. The samples of other stages get a table apart.
The ray stages get one more, in which each compiler's counts are less those of its own empty shader.
"""

import json
import os
import sys
from pathlib import Path

import tepui
from harness import CORPUS, STAGE_SAMPLES, add_selection, has_every_stage, parser_for, select
from peer import TOOLS, add_target, find_peer
from ratios import Pair, add_worst, print_table, print_worst
from tepui.build import describe_build
from tepui.errors import LimitError, TepuiError, UnsupportedError
from tepui.frontend.shader import SourceOptions
from tepui.frontend.source import shader_from_text
from tepui.ir.interface import RAY_STAGES

TOTALLED = "instructions spills spilled_vgprs spilled_sgprs scratch_bytes fills compile_ms"
COUNTS = ["instructions", "code_bytes", "valu", "salu"]
EMPTY_RAY_SHADER = "#version 460\n#extension GL_EXT_ray_tracing : require\nvoid main() {}\n"
YARDSTICK = "gfx1030"
CHUNK = 12  # modules between turns


def figures_file(peer):
    return TOOLS / f"figures/{peer.target if peer == find_peer(peer.target) else peer.label}.jsonl"


def stored_records(peer):
    lines = figures_file(peer).read_text().splitlines() if figures_file(peer).exists() else []
    return {record["file"]: record for record in map(json.loads, lines)}


def store(peer, paths):
    """Times are left out: they mean nothing beside those of another run."""
    records = stored_records(peer) | {record["file"]: record for record in peer.records(paths)}
    lasting = (
        {key: value for key, value in each.items() if key != "compile_ms"} for each in records.values()
    )
    figures_file(peer).write_text("".join(json.dumps(record) + "\n" for record in lasting))


def tepui_records(paths, peer, options):
    files = [CORPUS / path for path in paths]
    repeat = options.repeat if options.time else 1
    found = tepui.stats(files, peer.target, jobs=1, repeat=repeat, disable=options.disable, **peer.options)
    by_file = {Path(record["file"]): peer.as_mesa_counts(record) for record in found}
    return [by_file[CORPUS / path] | {"file": path} for path in paths]


def mesa_records(paths, peer, stored, options):
    if options.time and peer.TIMED:
        return peer.records(paths, options.repeat)
    fresh = {record["file"]: record for record in peer.records([p for p in paths if p not in stored])}
    times = tepui_records(paths, find_peer(YARDSTICK), options) if options.time else [{}] * len(paths)
    return [
        (stored.get(path) or fresh[path]) | {"compile_ms": timed.get("compile_ms")}
        for path, timed in zip(paths, times, strict=True)
    ]


def measure(paths, peer, options):
    stored = stored_records(peer)
    size = CHUNK if options.time else max(len(paths), 1)
    for chunk in (paths[start : start + size] for start in range(0, len(paths), size)):
        sides = tepui_records(chunk, peer, options), mesa_records(chunk, peer, stored, options)
        for path, ours, theirs in zip(chunk, *sides, strict=True):
            yield Pair(path, ours.get("stage"), ours, theirs)


def print_totals(pairs, peer):
    print(f"\n{'totals':18} {'Tepui':>12} {peer.NAME:>12}")
    for key in TOTALLED.split():
        figures = [(pair.ours.get(key), pair.theirs.get(key)) for pair in pairs]
        if all(None not in both for both in figures):
            ours, theirs = map(sum, zip(*figures, strict=True))
            print(f"{key:18} {ours:12,.0f} {theirs:12,.0f}", f"  {ours / theirs:.3f}" if theirs else "")


def less(record, empty):
    return {key: max(record[key] - empty[key], 0) for key in COUNTS}


def print_less_empty(pairs, peer):
    """The two calling conventions put different fixed code in every function."""
    stages = sorted({pair.stage for pair in pairs})
    modules = [shader_from_text(EMPTY_RAY_SHADER, SourceOptions(stage=stage)).spirv for stage in stages]
    ours = {
        s: tepui.compile(m, peer.target, **peer.options).stats for s, m in zip(stages, modules, strict=True)
    }
    theirs = {stage: output.record for stage, output in zip(stages, peer.compile(modules), strict=True)}
    own = [
        pair._replace(ours=less(pair.ours, ours[pair.stage]), theirs=less(pair.theirs, theirs[pair.stage]))
        for pair in pairs
    ]
    print("\nLess an empty shader of the stage, by the same compiler")
    print_table(own, COUNTS, peer.NAME)


def is_refused(path, peer):
    """By name, for something that the chip lacks. A record has only the error's text."""
    try:
        tepui.compile(CORPUS / path, peer.target, **peer.options)
    except TepuiError as error:
        return isinstance(error, UnsupportedError | LimitError)
    return False


def report(results, peer, options, what):
    pairs = [pair for pair in results if "error" not in pair.ours and "error" not in pair.theirs]
    ours = sum("error" not in pair.ours for pair in results)
    compiled = f"Tepui compiles {ours} of {len(results)} {what}, and both {len(pairs)}"
    print(f"{peer.label}, {describe_build()}: {compiled}\n")
    if pairs:
        print_table(pairs, [*peer.KEYS.split(), "compile_ms"], peer.NAME)
        if rays := [pair for pair in pairs if pair.stage in RAY_STAGES]:
            print_less_empty(rays, peer)
        print_totals(pairs, peer)
        if options.time and not peer.TIMED:
            print(f"compile_ms is against Tepui's own for {YARDSTICK}")
    for key in options.by or ["instructions"]:
        print_worst(pairs, key, options.worst)
    print()


def main():
    parser = parser_for(__doc__)
    add_target(parser)
    add_selection(parser)
    parser.add_argument("--time", action="store_true", help="run Mesa too, and compare compile times")
    parser.add_argument("--repeat", type=int, default=3, metavar="N", help="time the best of N compiles")
    parser.add_argument("--store", action="store_true", help="first run Mesa, and renew peers/figures")
    parser.add_argument("--disable", action="append", default=[], metavar="PASS", help="to see what it gains")
    add_worst(parser)
    parser.add_argument("-o", "--output", type=Path, help="keep Tepui's records, for `tepui diff`")
    options = parser.parse_args()
    peer = find_peer(options.target, options.wave)
    paths = select(options, with_stages=has_every_stage(options.target))

    if options.store and options.folder:
        parser.error("--store keeps figures of the corpus only")
    if options.store:
        store(peer, paths)
    if options.time and hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    results = list(measure(paths, peer, options))
    if options.output:
        options.output.write_text("".join(json.dumps(pair.ours) + "\n" for pair in results))
    usual = [pair for pair in results if not pair.name.startswith(STAGE_SAMPLES)]
    if usual:
        report(usual, peer, options, "modules")
    if apart := results[len(usual) :]:
        report(apart, peer, options, "modules of other stages or with ray queries")
    errors = {pair.name: pair.ours["error"].splitlines()[0] for pair in results if "error" in pair.ours}
    failed = [path for path in errors if not is_refused(path, peer)]
    for path, error in errors.items():
        print(f"{'FAILED' if path in failed else 'left out'} {path}: {error.replace(f'{CORPUS}/', '')}")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
