"""Threads within one process, for work that releases the GIL."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import pairwise
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# Kept in the environment so that processes started from here inherit the limit.
LIMIT_VARIABLE = "KINSCAN_THREADS"
LIMITING_VARIABLES = (LIMIT_VARIABLE, "OMP_NUM_THREADS", "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS")


def thread_count() -> int:
    """The CPUs allotted to this process (affinity, SLURM), or fewer after `limit_threads`."""
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = (os.environ.get(name, "") for name in (LIMIT_VARIABLE, "SLURM_CPUS_PER_TASK"))
    return max(1, min([cpus or 1, *(int(limit) for limit in limits if limit.isdigit())]))


def limit_threads(count: int) -> None:
    """Use at most `count` threads from now on, also in libraries that are yet to load."""
    os.environ.update(dict.fromkeys(LIMITING_VARIABLES, str(count)))


def use_one_blas_thread() -> None:
    """Keep BLAS to one thread in a process of Kinscan's own. Call it before numpy loads.

    Our matrix products are small and already run under `thread_map`. BLAS's own threads would
    fight those, and make the last bits of a signature depend on the number of CPUs.
    """
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@contextmanager
def borrowed_threads() -> Iterator[None]:
    """Keep BLAS to one thread for one call in another program's process, and leave no limit."""
    from threadpoolctl import threadpool_limits

    theirs = {name: os.environ[name] for name in LIMITING_VARIABLES if name in os.environ}
    try:
        with threadpool_limits(1, "blas"):
            yield
    finally:
        for name in LIMITING_VARIABLES:
            os.environ.pop(name, None)
        os.environ.update(theirs)


def thread_map(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`map` on all allotted CPUs, in order."""
    if thread_count() == 1:
        return [function(item) for item in items]
    with ThreadPoolExecutor(thread_count()) as pool:
        return list(pool.map(function, items))


def side_by_side(first: Callable[[], Item], second: Callable[[], Result]) -> tuple[Item, Result]:
    """Two unlike jobs, each of which would leave a CPU idle."""
    if thread_count() == 1:
        return first(), second()
    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(second)
        return first(), other.result()


def thread_ranges(function: Callable[[int, int], Result], length: int) -> list[Result]:
    """Call `function(start, stop)` on one share of `range(length)` per thread."""
    shares = max(1, min(length, thread_count()))
    edges = [length * share // shares for share in range(shares + 1)]
    return thread_map(lambda span: function(*span), pairwise(edges))
