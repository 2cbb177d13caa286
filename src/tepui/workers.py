"""A pool of processes in which an item that hangs or kills its worker costs only its own result."""

from __future__ import annotations

import contextlib
import multiprocessing
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.connection import Connection, wait
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# A forked worker starts with everything already imported, and needs no `if __name__` guard in its caller.
_CONTEXT: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
_LONGEST_WAIT = 3600.0  # poll() takes no infinite timeout


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _serve(function: Callable[[Any], Any], pipe: Connection, parents_end: Connection) -> None:
    parents_end.close()  # so that the pipe ends when the parent does
    if hasattr(os, "setpgrp"):
        os.setpgrp()  # Ctrl-C reaches only the parent, which then ends the worker with its children
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            pipe.send(function(pipe.recv()))


class _Worker:
    def __init__(self, function: Callable[[Any], Any]) -> None:
        self.pipe, theirs = _CONTEXT.Pipe()
        self.process = _CONTEXT.Process(target=_serve, args=(function, theirs, self.pipe), daemon=True)
        self.process.start()
        theirs.close()
        self.index = -1
        self.deadline = 0.0

    def start(self, index: int, item: object, timeout: float) -> None:
        self.index, self.deadline = index, time.monotonic() + timeout
        with contextlib.suppress(ConnectionError):  # a dead worker shows when its answer is read
            self.pipe.send(item)

    def stop(self) -> None:
        with contextlib.suppress(OSError, AttributeError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.kill()
        self.process.join()
        self.pipe.close()

    def cause_of_death(self) -> str:
        status = self.process.exitcode
        return f"its worker died ({signal.strsignal(-status) if status < 0 else f'exit status {status}'})"


def map_isolated(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    lost: Callable[[Item, str], Result],
    *,
    jobs: int | None = None,
    timeout: float = float("inf"),
    on_done: Callable[[], object] = lambda: None,
) -> Iterator[Result]:
    """Yield `function(item)` in the order of `items`, from `jobs` processes or one for each core.

    An item that takes over `timeout` seconds, or whose worker dies, yields `lost(item, why)` instead.
    `function` should catch its own errors. `on_done` is called as each item ends, for a progress bar.
    """
    most = max(jobs or cores(), 1)
    idle: list[_Worker] = []
    busy: list[_Worker] = []
    results: dict[int, Result] = {}
    started = 0

    def collect(worker: _Worker, answered: bool) -> Result:
        if answered:
            with contextlib.suppress(EOFError, ConnectionError):
                result: Result = worker.pipe.recv()
                idle.append(worker)
                return result
        worker.stop()
        why = worker.cause_of_death() if answered else f"timed out after {timeout:g} s"
        return lost(items[worker.index], why)

    try:
        for wanted in range(len(items)):
            while wanted not in results:
                while len(busy) < most and started < len(items):
                    busy.append(idle.pop() if idle else _Worker(function))
                    busy[-1].start(started, items[started], timeout)
                    started += 1
                patience = min(_LONGEST_WAIT, *(worker.deadline - time.monotonic() for worker in busy))
                ready = wait([worker.pipe for worker in busy], max(patience, 0))
                now = time.monotonic()
                for worker in [each for each in busy if each.pipe in ready or each.deadline <= now]:
                    results[worker.index] = collect(worker, worker.pipe in ready)
                    busy.remove(worker)
                    on_done()
            yield results.pop(wanted)
    finally:
        for worker in dict.fromkeys(idle + busy):
            if not worker.pipe.closed:
                worker.stop()
