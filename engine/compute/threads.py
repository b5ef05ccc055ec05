"""Threads within one process, for work that releases the GIL."""

import operator
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import pairwise
from threading import Condition, Thread
from typing import TypeVar, cast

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


class _Helpers:
    """Counts the threads that help others, so that nested work never has more threads than CPUs."""

    def __init__(self) -> None:
        self._count, self._changed = 0, Condition()

    @contextmanager
    def counting(self, more: int, once: Callable[[int], bool] = lambda _: True) -> Iterator[None]:
        """Change the count for a while, `once` it allows that."""
        with self._changed:
            self._changed.wait_for(lambda: once(self._count))
            self._add(more)
        try:
            yield
        finally:
            with self._changed:
                self._add(-more)

    def _add(self, more: int) -> None:
        self._count += more
        self._changed.notify_all()


_helpers = _Helpers()


def thread_map(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`map` in order, on this thread and on whichever of the allotted CPUs are or become free."""
    waiting, spare = deque(enumerate(items)), thread_count() - 1
    if len(waiting) < 2 or not spare:
        return [function(item) for _, item in waiting]
    results: dict[int, Result] = {}
    errors: dict[int, BaseException] = {}

    def work(index: int, item: Item) -> None:
        try:
            results[index] = function(item)
        except BaseException as error:
            errors[index] = error
            waiting.clear()

    def work_on() -> None:
        with suppress(IndexError):  # Nothing is left.
            while True:
                work(*waiting.popleft())

    def assist() -> None:
        with _helpers.counting(1, lambda count: count < spare or not waiting):
            work_on()

    total, first = len(waiting), waiting.popleft()
    threads = [Thread(target=assist) for _ in range(min(spare, len(waiting)))]
    try:
        for thread in threads:
            thread.start()
        work(*first)
        work_on()
    finally:
        waiting.clear()
        # If this thread has to wait for a result, another may have its CPU meanwhile.
        with _helpers.counting(-1 if len(results) < total else 0):
            for thread in filter(Thread.is_alive, threads):
                thread.join()
    for index in sorted(errors):
        raise errors.pop(index)  # Left there, it would keep its frames and their scans alive.
    return [results[index] for index in range(total)]


def side_by_side(first: Callable[[], Item], second: Callable[[], Result]) -> tuple[Item, Result]:
    """Two unlike jobs, each of which would leave a CPU idle. The first runs on this thread."""
    one, other = thread_map(operator.call, (first, second))
    return cast(Item, one), cast(Result, other)


def thread_ranges(function: Callable[[int, int], Result], length: int) -> list[Result]:
    """Call `function(start, stop)` on one share of `range(length)` per thread."""
    shares = max(1, min(length, thread_count()))
    edges = [length * share // shares for share in range(shares + 1)]
    return thread_map(lambda span: function(*span), pairwise(edges))
