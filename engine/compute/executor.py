"""Batch work, on local processes or a Dask cluster, through one interface."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import (
    FIRST_COMPLETED,
    BrokenExecutor,
    Executor,
    Future,
    ProcessPoolExecutor,
    ThreadPoolExecutor,
    wait,
)
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from multiprocessing.context import SpawnContext, SpawnProcess
from types import ModuleType
from typing import TypeVar

from engine.compute.imports import postpone_unused_imports
from engine.compute.threads import limit_threads, thread_count, use_one_blas_thread
from engine.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

CRASH_REASON = "The process working on it crashed. The file may be damaged, or memory ran out."
CONNECT_TIMEOUT_S = 10
# A cluster can grow while it works, so it is kept supplied with more jobs than it can start.
CLUSTER_BACKLOG = 512
# Python allows no larger pool on Windows, which waits on 63 things at most.
MOST_WORKERS = 61 if sys.platform == "win32" else sys.maxsize


@dataclass(frozen=True)
class Compute:
    """Where batch work runs: on `jobs` local CPUs (default all), or on a Dask `scheduler`."""

    jobs: int | None = None
    scheduler: str | None = None

    @property
    def cpus(self) -> int:
        return min(self.jobs or thread_count(), thread_count())


LOCAL = Compute()


@dataclass(frozen=True)
class Failure:
    reason: str


def run_jobs(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    compute: Compute = LOCAL,
    *,
    isolated: bool = True,
) -> Iterator[tuple[Item, Result | Failure]]:
    """Yield each item with its result, as they finish. An error or crash fails that item alone.

    `function` and the items must pickle. With `isolated=False`, local jobs run in turn in this
    process, which suits those that cannot crash and use all CPUs by themselves.
    """
    waiting = deque(items)
    start: Callable[[], AbstractContextManager[Executor]]
    if compute.scheduler:
        start, backlog = partial(_cluster, compute.scheduler), CLUSTER_BACKLOG
    elif isolated:
        workers = max(1, min(compute.cpus, len(waiting), MOST_WORKERS))
        start, backlog = partial(_processes, workers, compute.cpus // workers), 2 * workers
    else:
        if compute.jobs:
            limit_threads(compute.cpus)
        start, backlog = partial(ThreadPoolExecutor, 1), 2
    while waiting:
        # One dead process fails every job in its pool, so those are tried again one by one.
        suspects = deque((yield from _until_crash(function, waiting, start(), backlog)))
        while suspects:
            for culprit in (yield from _until_crash(function, suspects, start(), 1)):
                yield culprit, Failure(CRASH_REASON)


def _until_crash(
    function: Callable[[Item], Result],
    waiting: deque[Item],
    pool: AbstractContextManager[Executor],
    backlog: int,
) -> Generator[tuple[Item, Result | Failure], None, list[Item]]:
    """Work through `waiting`. If the pool breaks, return the items that were in it."""
    running: dict[Future[Result | Failure], Item] = {}
    with pool as executor:
        try:
            while waiting or running:
                while waiting and len(running) < backlog:
                    future = executor.submit(_attempt, function, waiting[0])
                    running[future] = waiting.popleft()
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    outcome = _outcome(future)
                    yield running.pop(future), outcome
        except BrokenExecutor:
            return list(running.values())
    return []


def _attempt(function: Callable[[Item], Result], item: Item) -> Result | Failure:
    try:
        return function(item)
    except InputError as error:
        return Failure(str(error))
    except Exception as error:
        return Failure(f"Kinscan met an unexpected error ({type(error).__name__}: {error}).")


def _outcome(future: Future[Result | Failure]) -> Result | Failure:
    try:
        return future.result()
    except BrokenExecutor:
        raise
    except Exception as error:
        if type(error).__name__ == "KilledWorker":
            return Failure(CRASH_REASON)
        raise InputError(
            f"The workers could not run a job ({type(error).__name__}: {error}). Check that they "
            "are up and have this version of Kinscan, then run the command again to resume."
        ) from error


class _Worker(SpawnProcess):
    """A process that does not run the user's script again, so that needs no `__main__` guard."""

    def start(self) -> None:
        script, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
        try:
            super().start()
        finally:
            sys.modules["__main__"] = script


class _Workers(SpawnContext):
    Process = _Worker


@contextmanager
def _processes(workers: int, threads: int) -> Iterator[Executor]:
    others = set(multiprocessing.active_children())
    with ProcessPoolExecutor(workers, _Workers(), _start_worker, (threads,)) as pool:
        try:
            yield pool
        finally:
            # Shutting down would wait for jobs that nobody wants any more.
            for process in set(multiprocessing.active_children()) - others:
                process.kill()


def _start_worker(threads: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    use_one_blas_thread()
    postpone_unused_imports()
    limit_threads(threads)
    exit_with_parent()


def exit_with_parent() -> None:
    """End this spawned process as soon as its parent ends, even if that was killed."""
    parent = multiprocessing.parent_process()

    def watch() -> None:
        if parent is not None:
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _cluster(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError(
            "A scheduler needs Dask. Install Kinscan with its `dask` extra."
        ) from error
    try:
        client = Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address}. Start one with `dask scheduler`."
        ) from error
    with client:
        # A pure job would return its old result for a file that has changed.
        yield client.get_executor(pure=False)
