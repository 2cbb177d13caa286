"""Statistics on a Dask cluster, whose workers share no disk with this machine."""

from __future__ import annotations

import pickle
import re
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from tepui import files
from tepui.errors import TepuiError, UsageError, describe
from tepui.report.corpus import Job, Plan, failures, run_locally
from tepui.report.modules import load_modules
from tepui.report.records import Record

_BATCH = 16  # files in one task: enough to hide the start of its process
_CONNECT_SECONDS = 15
_READS_OTHER_FILES = re.compile(rb"#\s*include|^\s*(import|__include)\s", re.MULTILINE)


def _pack(file: str, plan: Plan) -> Job:
    """The file's bytes; or, where it needs other files from this disk, the SPIR-V made from them."""
    data = files.read_bytes(file)
    if not file.endswith(".spv") and _READS_OTHER_FILES.search(data):
        return Job(file, load_modules(file, plan.settings, data))
    return Job(file, data)


def _run_batch(jobs: list[Job], plan: Plan) -> list[list[Record]]:
    """Runs on a worker. That may not fork, so a process of its own isolates each file as it would be here."""
    command = [sys.executable, "-m", __name__]
    done = subprocess.run(command, input=pickle.dumps((jobs, plan)), stdout=subprocess.PIPE, check=True)
    results: list[list[Record]] = pickle.loads(done.stdout)
    return results


def _connect(address: str) -> Any:
    try:
        import distributed
    except ImportError:
        raise UsageError('--cluster needs Dask: install Tepui with its "cluster" extra') from None
    try:
        return distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise TepuiError(f"cannot reach the Dask scheduler at {address}: {error}") from None


def run_on_cluster(
    paths: Sequence[str], plan: Plan, address: str, on_done: Callable[[], object]
) -> Iterator[list[Record]]:
    if plan.settings.plugins:
        raise UsageError("a cluster's workers cannot read your own passes or rules")
    results: dict[str, list[Record]] = {}
    with _connect(address) as client:
        batches = []
        for start in range(0, len(paths), _BATCH):
            jobs = []
            for path in paths[start : start + _BATCH]:
                try:
                    jobs.append(_pack(path, plan))
                except TepuiError as error:
                    results[path] = failures(path, plan, describe(error))
                    on_done()
            batches.append(
                ([job.file for job in jobs], client.submit(_run_batch, jobs, plan, retries=2, pure=False))
            )
        for names, future in batches:
            try:
                results.update(zip(names, future.result(), strict=True))
            except Exception as error:
                results.update(
                    {name: failures(name, plan, f"the cluster failed: {error!r}") for name in names}
                )
            for _ in names:
                on_done()
    return (results[path] for path in paths)


def _serve_batch() -> None:
    jobs, plan = pickle.load(sys.stdin.buffer)
    pickle.dump(list(run_locally(jobs, plan, workers=1)), sys.stdout.buffer)


if __name__ == "__main__":
    _serve_batch()
