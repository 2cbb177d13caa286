"""Statistics for many files at once, on this machine's cores."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from tepui.driver.cache.memory import Memory
from tepui.driver.entries import Failure, lacked_by, leave_out, load_entries
from tepui.driver.linking import linked
from tepui.driver.modules import Module
from tepui.driver.settings import Settings
from tepui.driver.spec_ids import specialised
from tepui.driver.variants import provenance, variant_of
from tepui.errors import describe, describe_caught
from tepui.report.measuring import measure
from tepui.report.records import FORMAT, Record
from tepui.workers import map_isolated


class Plan(NamedTuple):
    """How every job is done."""

    repeat: int
    timeout: float  # seconds for one job
    memory: Memory = Memory()
    driver: bool = False  # ask the installed driver, whose answers are never remembered


class Job(NamedTuple):
    """A permutation of a file, which is read from the disk unless its contents or its modules come along."""

    file: str
    settings: Settings
    targets: tuple[str, ...]
    contents: bytes | list[Module | Failure] | None = None
    included: bool = False  # by another shader
    in_folder: bool = False  # it was found, not named


def failures(job: Job, why: str) -> list[Record]:
    return [_failure(job, target, why) for target in job.targets]


def _failure(job: Job, target: str, why: str, part: Module | Failure | None = None) -> Record:
    record = {
        "format": FORMAT,
        "file": job.file,
        "stage": part and part.stage,
        "target": target,
        "entry": part and part.entry,
        **provenance(job.settings, target),
        "error": why,
    }
    return {key: value for key, value in record.items() if value is not None}


def _measure_entry(job: Job, entry: Module | Failure, target: str, plan: Plan) -> Record:
    if isinstance(entry, Failure):
        return _failure(job, target, describe(entry.error), entry)
    try:
        entry = linked(entry, job.settings, plan.memory.entries)
        job = job._replace(settings=specialised(job.settings, [entry, *filter(None, [entry.partner])]))
        if plan.driver:
            from tepui.report import driver_records

            # Well within the job's time, so that a hang costs this record and not the file's others.
            return driver_records.measure(entry, target, job.settings, plan.repeat, plan.timeout / 3)
        work = partial(measure, entry, target, job.settings, plan.repeat)
        record = plan.memory.record(entry, target, job.settings, work)
    except Exception as error:
        return _failure(job, target, describe_caught(error), entry)
    measured = {key: value for key, value in record["variant"].items() if key != "defines"}
    return record | {"variant": variant_of(job.settings, target) | measured}


def measure_file(job: Job, plan: Plan) -> list[Record]:
    """A record for each entry point in the file and each target."""
    try:
        entries = job.contents
        if entries is None:
            entries = plan.memory.entries(job.file, job.settings, job.included)
        elif isinstance(entries, bytes):
            entries = load_entries(job.file, job.settings, entries, included=job.included)
    except Exception as error:
        return failures(job, describe_caught(error))
    pairs = [(entry, target) for entry in entries for target in job.targets]
    lacks = [lacked_by(target, entry, job.file, job.settings) for entry, target in pairs]
    if all(lacks) and not job.in_folder:
        lacks = [""] * len(pairs)  # for their errors
    for (entry, _), why in zip(pairs, lacks, strict=True):
        if why:
            leave_out(f"{job.file} ({entry.entry})" if entry.entry else job.file, why)
    return [_measure_entry(job, *pair, plan) for pair, why in zip(pairs, lacks, strict=True) if not why]


def run_locally(
    jobs: Sequence[Job], plan: Plan, workers: int | None, on_done: Callable[[], object] = lambda: None
) -> Iterator[list[Record]]:
    return map_isolated(
        partial(measure_file, plan=plan),
        jobs,
        failures,
        jobs=workers,
        timeout=plan.timeout,
        on_done=on_done,
        importable=True,
        shared=[plan.memory.of_run.folder] if plan.memory.of_run else [],
    )
