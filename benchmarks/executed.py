"""Tepui's binaries beside Mesa's, on one simulator with the same inputs, and under one timing model.

    python benchmarks/executed.py -t gfx1030 [--wave 64] [--stage frag] [--sample 120]
    python benchmarks/executed.py -t mali-g610 --cases
    python benchmarks/executed.py -t gfx1030 --set-aside 100

Each corpus module runs on the inputs that `launches.py` gives it. The compilers fuse and round
differently, so results agree if they are within 1/255; those that differ are counted by what the
interpreter gives on the unoptimised IR. --cases runs tests/cases instead, and needs no Mesa.
--set-aside runs shader-db's shaders that are not in the corpus. Never tune the compiler on them.

`time` is the timing model's for a large launch of workgroups like these, on the target's default GPU.
"""

import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from harness import CASES, CORPUS, HERE, add_selection, parser_for, select, spread
from launches import find_evidence, resources_to_time
from mesa_fixtures import fixture
from peer import add_target, find_peer
from pictures import share_different, third_opinion
from ratios import Pair, add_worst, print_table, print_without_outliers, print_worst
from tepui.errors import SimulationError, TepuiError
from tepui.script.outcome import SkipError
from tepui.script.runner import run_file
from tepui.sim.executable import Monitor
from tepui.sim.load import load
from tepui.sim.timing import Model
from tepui.sim.work import launch
from tepui.targets.registry import find_gpu, find_target
from tepui.verify import trials

BATCH = 20  # modules that Mesa compiles in one run. Its binaries are kept for the next time
LARGE_LAUNCH = 1 << 24  # invocations


class Comparison:
    """What has been found so far."""

    def __init__(self, peer):
        self.peer = peer
        self.pairs = []
        self.differences = {}  # by name, in words, as are the next two
        self.failures = {}
        self.left_out = {}  # for want of inputs, or of a right binary from Mesa

    def add_case(self, path):
        theirs = run_file(str(path), fixture(self.peer, path.stem).backend())
        ours = run_file(str(path), self.peer.tepui_backend())
        if ours.status != "PASS":
            self.failures[path.stem] = ours.why
        elif theirs.status != "PASS":
            self.left_out[path.stem] = theirs.why
        else:
            counts = ({"executed": outcome.monitor.executed} for outcome in (ours, theirs))
            self.pairs.append(Pair(path.stem, "compute", *counts))

    def add_module(self, name, spirv, evidence, theirs):
        peer = self.peer
        ours = peer.as_mesa_builds(peer.tepui_binary(spirv))
        executables = [load(peer.target, ours), theirs.simulator()]
        results = [trials.run(executables[0], evidence.trial)]
        try:
            results.append(trials.run(executables[1], evidence.trial))
        except SimulationError as error:
            raise SkipError(f"the simulator refuses Mesa's binary: {error}") from error
        workloads = [find_target(peer.target).workloads(ours), peer.workloads(theirs)]
        times = [
            self.time(executable, work, evidence.trial, ours.interface)
            for executable, work in zip(executables, workloads, strict=True)
        ]
        figures = (
            {"executed": result.monitor.executed, "time": time}
            for result, time in zip(results, times, strict=True)
        )
        self.pairs.append(Pair(name, ours.interface.stage, *figures))
        if share := share_different(evidence.results, *results):
            self.differences[name] = disagreement(share, third_opinion(evidence.results, *results))

    def time(self, executable, workloads, trial, interface):
        model = Model(workloads, find_gpu(self.peer.target))
        recording = model.recording()
        monitor = Monitor(weighs=False, watchers=[recording])
        launch(executable, resources_to_time(trial, interface), trial.work, monitor)
        return model.time(recording, LARGE_LAUNCH).steady_cycles if recording.events else 0

    def add_corpus(self, paths):
        """Mesa compiles only what has inputs. The rest are large kernels, on which it may spend minutes."""
        lanes = self.peer.tepui_backend().device.subgroup_size
        for start in range(0, len(paths), BATCH):
            runnable = {}
            for path in paths[start : start + BATCH]:
                with self.noting_errors(path):
                    spirv = (CORPUS / path).read_bytes()
                    if not (evidence := find_evidence(path, spirv, lanes)):
                        raise SkipError("no inputs were found that give defined results")
                    runnable[path] = spirv, evidence
            self.peer.prefetch([spirv for spirv, _ in runnable.values()])
            for path, (spirv, evidence) in runnable.items():
                with self.noting_errors(path):
                    self.add_module(path, spirv, evidence, self.peer.binary(spirv))

    @contextmanager
    def noting_errors(self, path):
        try:
            yield
        except SkipError as error:
            self.left_out[path] = str(error)
        except TepuiError as error:
            self.failures[path] = str(error)

    def report(self, options):
        keys = list(dict.fromkeys(key for pair in self.pairs for key in pair.theirs))
        print_table(self.pairs, keys, f"{self.peer.NAME} on {self.peer.label}")
        print_without_outliers(self.pairs, "time")
        if ran := sum("executed" in pair.ours for pair in self.pairs):
            print(f"all results agree for {ran - len(self.differences)} of the {ran} that ran")
        for key in options.by or keys:
            print_worst(self.pairs, key, options.worst)
        notes = {"LEFT OUT": self.left_out, "DIFFERS": self.differences, "FAILED": self.failures}
        for word, texts in notes.items():
            for name, text in texts.items():
                print(f"{word} {name}: {text}")


def disagreement(share, opinions):
    sides = ", ".join(f"{side} in {count}" for side, count in opinions.most_common())
    return f"{share:.2%} of results; the interpreter gives {sides}"


def main():
    parser = parser_for(__doc__)
    add_target(parser)
    add_selection(parser)
    parser.add_argument("--cases", action="store_true", help="run tests/cases rather than the corpus")
    parser.add_argument("--set-aside", type=int, metavar="N", help="N shaders from outside the corpus")
    add_worst(parser)
    options = parser.parse_args()
    if options.set_aside:
        build = [HERE / "corpus/build", f"--set-aside={options.set_aside}"]
        options.folder = Path(subprocess.check_output(build, text=True).strip())
    comparison = Comparison(find_peer(options.target, options.wave))
    if options.cases:
        for path in spread([x for x in CASES if comparison.peer.has_fixture(x.stem)], options.sample):
            comparison.add_case(path)
    else:
        comparison.add_corpus(select(options))
    comparison.report(options)
    return int(bool(comparison.failures))


if __name__ == "__main__":
    sys.exit(main())
