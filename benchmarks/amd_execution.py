"""Tepui's AMD binaries beside ACO's, on the simulator and under one cost model.

    python benchmarks/amd_execution.py -t gfx1030 [--wave 64] [--stage frag] [--sample 120]

Both binaries run the cases, and each corpus module on the inputs that `tepui check` would choose first.
Ratios are geometric means. Results are compared loosely, since the compilers fuse and round differently;
a fragment shader gives "the same picture" if the same pixels live and no channel is off by 1/255 of its size.
"""

import sys
from dataclasses import dataclass, field
from statistics import geometric_mean

from amd_peer import aco_backend, aco_binary, add_chip, prefetch, tepui_backend, tepui_simulator
from harness import CASES, CORPUS, add_selection, parser_for, select
from pictures import share_different
from tepui.errors import TepuiError
from tepui.frontend.spirv import read_spirv
from tepui.script.runner import run_file
from tepui.sim.interp import Interpreter
from tepui.targets.amd.isa.chip import Chip
from tepui.targets.amd.statistics import statistics
from tepui.verify import trials
from tepui.verify.steering import Search

MODELLED = ("latency", "inverse_throughput")
SEARCH_EFFORT = 0.15


@dataclass
class Comparison:
    name: str
    stage: str = "case"
    figures: dict = field(default_factory=dict)  # by key: Tepui's and ACO's
    different: float | None = None  # the share of results that differ, if both binaries ran
    error: str = ""


def compare_case(chip, path):
    outcomes = [run_file(str(path), backend) for backend in (tepui_backend(chip), aco_backend(chip))]
    failures = [f"{who}: {x.why}" for who, x in zip(("Tepui", "ACO"), outcomes, strict=True) if x.why]
    figures = {} if failures else {"executed": [outcome.monitor.executed for outcome in outcomes]}
    return Comparison(path.stem, figures=figures, error="; ".join(failures))


def compare_module(chip, path, static):
    spirv = (CORPUS / path).read_bytes()
    shader = read_spirv(spirv, subgroup_size=chip.wave)
    comparison = Comparison(path, shader.interface.stage)
    try:
        simulators = [
            tepui_simulator(spirv, chip),
            aco_binary(spirv, chip).simulator(),
        ]
        records = [statistics(each.program.code, each.launch, {}) for each in simulators]
        comparison.figures = {key: [record[key] for record in records] for key in MODELLED}
        for evidence in [] if static else Search(Interpreter(shader, chip.wave), 0, SEARCH_EFFORT).run()[:1]:
            results = [trials.run(each, evidence.trial) for each in simulators]
            comparison.figures["executed"] = [each.monitor.executed for each in results]
            comparison.different = share_different(evidence.results, *results)
    except TepuiError as error:
        comparison.error = str(error)
    return comparison


def ratios(comparisons, key):
    return {
        each.name: each.figures[key][0] / each.figures[key][1] for each in comparisons if key in each.figures
    }


def report(comparisons, worst):
    groups = {
        stage: [each for each in comparisons if each.stage == stage]
        for stage in ("case", "compute", "fragment", "vertex")
    }
    print(f"{'Tepui / ACO':20}", *(f"{name:>13}" for name in ("all", *groups)))
    for key in ("executed", *MODELLED):
        columns = [list(ratios(group, key).values()) for group in (comparisons, *groups.values())]
        print(
            f"{key:20}",
            *(f"{geometric_mean(c):7.3f} {f'({len(c)})':>5}" if c else f"{'-':>13}" for c in columns),
        )
    for stage, what in (("compute", "results"), ("fragment", "picture"), ("vertex", "results")):
        ran = [each.different for each in groups[stage] if each.different is not None]
        print(f"{stage}: the same {what} from {ran.count(0)} of {len(ran)} modules")
    for key in ("executed", *MODELLED):
        print(f"\nworst in {key}")
        for name, ratio in sorted(ratios(comparisons, key).items(), key=lambda item: -item[1])[:worst]:
            print(f"  {ratio:6.2f} {name}")
    for each in comparisons:
        if each.error:
            print(f"FAILED {each.name}: {each.error}")
        elif each.different:
            print(f"DIFFERS {each.name}: {each.different:.2%} of results")


def main():
    parser = parser_for(__doc__)
    add_chip(parser)
    add_selection(parser)
    parser.add_argument("--static", action="store_true", help="only the cost model: run nothing")
    parser.add_argument("--worst", type=int, default=8, metavar="N")
    options = parser.parse_args()
    chip, paths = Chip(options.target, options.wave), select(options)
    prefetch([(CORPUS / path).read_bytes() for path in paths], chip)
    cases = [] if options.stage or options.match or options.static else CASES[: options.sample]
    comparisons = [compare_case(chip, path) for path in cases] + [
        compare_module(chip, path, options.static) for path in paths
    ]
    report(comparisons, options.worst)
    return int(any(each.error for each in comparisons))


if __name__ == "__main__":
    sys.exit(main())
