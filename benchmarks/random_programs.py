"""Runs random programs on the unoptimised interpreter and on targets, and compares every word.

    python benchmarks/random_programs.py -t gfx1030 -t vulkan --count 500

`-t vulkan` gives the installed Vulkan driver Tepui's optimised SPIR-V, and `-t driver` gives it glslang's.
`-t ir` also searches each program for races and undefined results, of which it has none.
If any target lacks subgroups, so do the programs.
A program that fails is saved as a .shader_test, ready for `tepui check` and `tepui reduce`. Needs shaderc's
glslc, which compiles a batch of GLSL files in the time that glslangValidator takes to start.
"""

from __future__ import annotations

import subprocess
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

import click

from tepui import limits
from tepui.cli import options
from tepui.sim.checks import Checks, Examiner
from tepui.sim.executable import Bug
from tepui.sim.interp import Interpreter
from tepui.targets.base import Options
from tepui.targets.features import SUBGROUPS
from tepui.targets.registry import description_of
from tepui.verify.check import Pipeline, check, compare, failure
from tepui.verify.checker import Verdict
from tepui.verify.generator import RandomProgram, generate, generate_fragment
from tepui.verify.trials import difference, run
from tepui.workers import map_isolated

BATCH = 20
FRAGMENT_EFFORT = 0.2


def to_spirv(texts: list[str], suffix: str) -> list[bytes]:
    with tempfile.TemporaryDirectory() as folder:
        sources = [Path(folder, f"{number}.{suffix}") for number in range(len(texts))]
        for source, text in zip(sources, texts, strict=True):
            source.write_text(text)
        subprocess.run(["glslc", "-c", "--target-env=vulkan1.1", *sources], cwd=folder, check=True)
        return [Path(f"{source}.spv").read_bytes() for source in sources]


def on_driver(program: RandomProgram, spirv: bytes) -> Verdict:
    """The module as glslang made it, so that nothing of Tepui's stands on the driver's side."""
    from tepui.sim import vulkan

    shader, trial = Pipeline("ir").read(spirv), program.trial()
    expected = run(Interpreter(shader, vulkan.subgroup_size()), trial)
    detail = difference(expected, run(vulkan.load_module(spirv, shader.interface), trial))
    return Verdict("MISMATCH" if detail else "PASS", detail)


def false_alarms(pipeline: Pipeline, spirv: bytes, program: RandomProgram) -> list[Bug]:
    trial, examiner = program.trial(), Examiner(pipeline.read(spirv), pipeline.subgroup_size)
    return examiner.bugs(trial.resources, trial.work, limits.SIMULATED_STEPS, Checks())


def verdict_on(target: str, program: RandomProgram | None, spirv: bytes) -> Verdict:
    """`program` is None for a fragment shader."""
    name, _, wave = target.partition(":")
    try:
        if program and name == "driver":
            return on_driver(program, spirv)
        pipeline = Pipeline(name, Options(int(wave or 0)))
        if program is None:
            return check(pipeline, pipeline.read(spirv), effort=FRAGMENT_EFFORT)
        verdict, expected, _ = compare(pipeline, pipeline.read(spirv), program.trial())
        if name == "ir" and (bugs := false_alarms(pipeline, spirv, program)):
            return Verdict("FAIL", f"a false alarm: {bugs[0]}")
    except Exception as error:
        return failure(error)
    return Verdict("FAIL", "the program is not well defined") if expected.poison else verdict


def is_basic(targets: tuple[str, ...]) -> bool:
    """Whether programs must keep to hardware of OpenGL ES 3.1's time, which has no subgroups."""
    names = [target.partition(":")[0] for target in targets if target != "driver"]
    return any(SUBGROUPS <= description_of(name).lacks for name in names)


def run_batch(
    targets: tuple[str, ...], fragments: bool, doubles: bool, halves: bool, seeds: range
) -> list[tuple[int, str, Verdict]]:
    basic = is_basic(targets)
    programs = [None if fragments else generate(seed, doubles, basic, halves) for seed in seeds]
    texts = [
        program.glsl if program else generate_fragment(seed, basic)
        for seed, program in zip(seeds, programs, strict=True)
    ]
    compiled = zip(seeds, programs, to_spirv(texts, "frag" if fragments else "comp"), strict=True)
    return [
        (seed, target, verdict_on(target, program, spirv))
        for seed, program, spirv in compiled
        for target in targets
    ]


def shader_test(seed: int, fragments: bool, doubles: bool, halves: bool, basic: bool) -> str:
    return (
        f"[fragment shader]\n{generate_fragment(seed, basic)}"
        if fragments
        else generate(seed, doubles, basic, halves).shader_test()
    )


@click.command(help=__doc__)
@click.option(
    "-t", "--target", "targets", multiple=True, required=True, help="TARGET, or TARGET:64 for wave64."
)
@click.option("--count", default=100, show_default=True)
@click.option("--first", default=0, show_default=True, help="The first seed.")
@click.option(
    "--save", default="build/random", show_default=True, type=Path, help="Where failing programs go."
)
@click.option("--fragments", is_flag=True, help="Fragment shaders, checked as `tepui check` does.")
@click.option("--doubles", is_flag=True, help="Compute shaders that also use fp64.")
@click.option("--halves", is_flag=True, help="Compute shaders with many 16-bit variables, loads and stores.")
@options.jobs
def main(
    targets: tuple[str, ...],
    count: int,
    first: int,
    save: Path,
    fragments: bool,
    doubles: bool,
    halves: bool,
    jobs: int,
) -> None:
    def lost(seeds: range, why: str) -> list[tuple[int, str, Verdict]]:
        return [(seed, target, Verdict("FAIL", why)) for seed in seeds for target in targets]

    batches = [
        range(start, min(start + BATCH, first + count)) for start in range(first, first + count, BATCH)
    ]
    agreed, inconclusive = Counter[str](), Counter[str]()
    for batch in map_isolated(
        partial(run_batch, targets, fragments, doubles, halves), batches, lost, jobs=jobs, timeout=1800
    ):
        for seed, target, verdict in batch:
            agreed[target] += verdict.status in ("PASS", "INCONCLUSIVE")
            inconclusive[target] += verdict.status == "INCONCLUSIVE"
            if verdict.status in ("MISMATCH", "FAIL"):
                save.mkdir(parents=True, exist_ok=True)
                path = save / f"{seed}.shader_test"
                path.write_text(shader_test(seed, fragments, doubles, halves, is_basic(targets)))
                click.echo(f"{verdict.status} {path} on {target}: {verdict.why}")
    for target in targets:
        doubt = f", of which {inconclusive[target]} are inconclusive" * bool(inconclusive[target])
        click.echo(f"{target}: {agreed[target]} of {count} programs agree{doubt}")
    raise SystemExit(any(agreed[target] < count for target in targets))


if __name__ == "__main__":
    main()
