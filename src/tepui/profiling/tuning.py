"""Tries each variant of a shader, drops those that are not right, and ranks the rest for each GPU."""

from __future__ import annotations

import hashlib
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, Final, NamedTuple

from tepui.api.sources import only
from tepui.driver.modules import Module, load_modules
from tepui.driver.settings import Settings
from tepui.errors import describe_caught
from tepui.profiling.causes import warnings_of
from tepui.profiling.given import taken_from
from tepui.profiling.launches import Launch
from tepui.profiling.made_up import Choices
from tepui.profiling.programs import compile_program
from tepui.profiling.rays import time_alone
from tepui.profiling.results import Results, compare, results_of
from tepui.profiling.tables import Row
from tepui.targets.registry import find_gpu

FORMAT: Final = 1


class Plan(NamedTuple):
    """What is the same for every variant."""

    file: str
    contents: bytes | None
    size: Sequence[int] | None
    given: Mapping[Any, object]
    step_limit: int
    gpus: Mapping[str, list[str]]  # by target
    checks_results: bool
    like: Choices | None = None  # made up once, so that all do the same job


class Variant(NamedTuple):
    values: dict[str, str]
    settings: Settings
    groups: list[int] | None
    why_not: str = ""  # if it is known not to work before it is tried
    module: Module | None = None  # for a worker that cannot read this machine's files


class Trial(NamedTuple):
    """One variant on one target."""

    why_not: str = ""
    times: Mapping[str, Row] = {}  # by GPU
    results: Results | None = None
    code: bytes = b""  # a digest of the code and the launch
    made_up: Mapping[str, str] = {}
    warnings: Sequence[str] = ()
    guessed: bool = False


def module_for(variant: Variant, plan: Plan) -> Module:
    return variant.module or only(load_modules(plan.file, variant.settings, plan.contents))


def launch_for(variant: Variant, target: str, plan: Plan) -> Launch:
    program = compile_program(module_for(variant, plan), target, variant.settings)
    given = taken_from(variant.settings.values, program.binary.interface) | dict(plan.given)
    return Launch(program, variant.groups, plan.size, given, plan.step_limit, plan.like)


def try_variant(job: tuple[Variant, str], plan: Plan) -> Trial:
    variant, target = job
    if variant.why_not:
        return Trial(variant.why_not)
    try:
        launch = launch_for(variant, target, plan)
        parts = [time_alone(launch, find_gpu(target, name), variant.settings) for name in plan.gpus[target]]
        results = results_of(launch, variant.settings) if plan.checks_results else None
    except Exception as error:
        return Trial(why_not(error, plan))
    timed = parts[0][0]
    if strays := timed.strays + (results.strays if results else []):
        return Trial(f"it goes out of range at {strays[0]}")
    times = {
        own.timing.gpu.name: {
            "milliseconds": sum(each.timing.milliseconds for each in (own, *called)),
            "cycles": round(sum(each.timing.cycles for each in (own, *called)), 2),
            "limit": own.timing.limit,
            "resident_waves": own.timing.resident_waves,
            **launch.shape,
        }
        for own, *called in parts
    }
    code = hashlib.sha256(launch.program.binary.code + repr(launch.shape).encode()).digest()
    return Trial("", times, results, code, timed.made_up, warnings_of([timed]), bool(timed.guesses))


def lost(_: tuple[Variant, str], why: str) -> Trial:
    return Trial(why)


def why_not(error: Exception, plan: Plan) -> str:
    return re.sub(rf"^{re.escape(plan.file)}(:byte \d+)?: ", "", describe_caught(error)).partition("\n")[0]


def label(values: Mapping[str, object]) -> str:
    return " ".join(f"{name}={value}" for name, value in values.items())


def _drop_dissenters(
    variants: list[Variant], trials: list[Trial], tolerance: float
) -> tuple[list[Trial], list[str]]:
    """The largest set of variants that agree is taken to be right. Also gives warnings."""
    results = {index: trial.results for index, trial in enumerate(trials) if trial.results}
    parties: list[list[int]] = []
    for index, each in results.items():
        party = next((party for party in parties if not compare(results[party[0]], each, tolerance)[0]), None)
        if party is None:
            parties.append([index])
        else:
            party.append(index)
    if not parties:
        return trials, []
    largest = max(parties, key=len)
    reference, name = results[largest[0]], label(variants[largest[0]].values)
    judged, unseen = list(trials), 0
    for index, each in results.items():
        difference, compared = compare(reference, each, tolerance)
        unseen += not compared and not difference
        if difference:
            judged[index] = Trial(f"its results differ from those of {name}: {difference}")
    warnings = [
        f"The atomics on {memory} were not compared: only a launch of few invocations runs whole."
        for memory in reference.unchecked
    ]
    if unseen and not reference.unchecked:
        warnings.append(
            f"The results of {unseen} variants were not compared, as their samples wrote nothing in common."
        )
    if 2 * len(largest) <= len(results):
        warnings.append(f"No result has a majority, and those of {name} were taken to be right.")
    return judged, warnings


def _idle_names(variants: list[Variant], trials: list[Trial]) -> list[str]:
    """Those that were varied and never changed the code, as a misspelt one does not."""
    idle = []
    for name in variants[0].values:
        codes: dict[tuple[str, ...], list[bytes]] = defaultdict(list)
        for variant, trial in zip(variants, trials, strict=True):
            codes[tuple(value for key, value in variant.values.items() if key != name)].append(trial.code)
        compared = [each for each in codes.values() if len(each) > 1 and any(each)]
        if compared and all(len(set(each)) == 1 for each in compared):
            idle.append(name)
    return idle


def _shown(values: dict[str, str]) -> dict[str, int | str]:
    return {name: text if whole_number(text) is None else int(text) for name, text in values.items()}


def whole_number(text: str) -> int | None:
    """Decimal, as `010` is octal in a shader."""
    digits = text.removeprefix("-")
    is_plain = digits.isascii() and digits.isdecimal() and len(digits) < 19 and str(int(text)) == text
    return int(text) if is_plain else None


def rank(
    plan: Plan, target: str, variants: list[Variant], trials: list[Trial], tolerance: float
) -> list[Row]:
    """One ranking for each of the target's GPUs."""
    idle = [
        f"{name} changes nothing in the code: is it spelt as the shader has it?"
        for name in _idle_names(variants, trials)
    ]
    trials, warnings = _drop_dissenters(variants, trials, tolerance)
    pairs = list(zip(variants, trials, strict=True))
    rankings = []
    for name in plan.gpus[target]:
        kept = sorted(
            (pair for pair in pairs if not pair[1].why_not), key=lambda pair: pair[1].times[name]["cycles"]
        )
        best = kept[0][1] if kept else Trial()
        rankings.append(
            {
                "target": target,
                "gpu": name,
                "gpu_title": find_gpu(target, name).title,
                "best": _shown(kept[0][0].values) if kept else None,
                "ranked": [
                    {"values": _shown(variant.values), **trial.times[name]} for variant, trial in kept
                ],
                "dropped": [
                    {"values": _shown(each.values), "why": trial.why_not}
                    for each, trial in pairs
                    if trial.why_not
                ],
                "made_up": dict(best.made_up),
                "guessed": best.guessed,
                "warnings": [*best.warnings, *idle, *warnings],
            }
        )
    return rankings
