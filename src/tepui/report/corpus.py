"""Statistics for many files at once, on this machine's cores."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from tepui.errors import describe
from tepui.report.compiling import measure
from tepui.report.modules import Module, Settings, load_modules
from tepui.report.records import FORMAT, Record
from tepui.workers import map_isolated


class Plan(NamedTuple):
    """What is done to every file."""

    targets: tuple[str, ...]
    settings: Settings
    repeat: int
    timeout: float  # seconds for one file


class Job(NamedTuple):
    """A file. It is read from the disk unless its contents, or the modules made from them, come along."""

    file: str
    contents: bytes | list[Module] | None = None


def failure(file: str, target: str, why: str, stage: str | None = None) -> Record:
    return {
        "format": FORMAT,
        "file": file,
        **({"stage": stage} if stage else {}),
        "target": target,
        "error": why,
    }


def failures(file: str, plan: Plan, why: str) -> list[Record]:
    return [failure(file, target, why) for target in plan.targets]


def _measure_module(module: Module, target: str, plan: Plan) -> Record:
    try:
        return measure(module, target, plan.settings, plan.repeat)
    except Exception as error:
        return failure(module.file, target, describe(error), module.stage)


def measure_file(job: Job, plan: Plan) -> list[Record]:
    """A record for each stage in the file and each target."""
    try:
        modules = job.contents
        if not isinstance(modules, list):
            modules = load_modules(job.file, plan.settings, modules)
    except Exception as error:
        return failures(job.file, plan, describe(error))
    return [_measure_module(module, target, plan) for module in modules for target in plan.targets]


def run_locally(
    jobs: Sequence[Job], plan: Plan, workers: int | None, on_done: Callable[[], object] = lambda: None
) -> Iterator[list[Record]]:
    return map_isolated(
        partial(measure_file, plan=plan),
        jobs,
        lambda job, why: failures(job.file, plan, why),
        jobs=workers,
        timeout=plan.timeout,
        on_done=on_done,
    )
