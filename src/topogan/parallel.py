"""Work across cores. Threads suffice: the solver releases the GIL and calls no BLAS."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from topogan.errors import require_count

Item = TypeVar("Item")
Result = TypeVar("Result")
_thread = threading.local()


def available_cores() -> int:
    """Count the cores that this process may use, which under SLURM are not all the machine's."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def solver_threads() -> int:
    """Count the threads for a 3D solve: all cores, unless the environment or a pool limits them."""
    if getattr(_thread, "alone", False):
        return 1
    asked = (os.environ.get(name, "") for name in ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS"))
    return max(min([available_cores(), *(int(text) for text in asked if text.isdecimal())]), 1)


def solve_alone() -> None:
    """Make this thread's solves single-threaded from now on."""
    _thread.alone = True


@contextmanager
def solving_alone() -> Iterator[None]:
    """Make this thread's solves single-threaded within a `with` block."""
    before = getattr(_thread, "alone", False)
    solve_alone()
    try:
        yield
    finally:
        _thread.alone = before


def stop_if_cancelled() -> None:
    """End this thread's work if nobody waits for it any more. Ctrl-C reaches the main one only."""
    for cancelled in getattr(_thread, "cancellations", ()):
        if cancelled.is_set():
            raise CancelledError


def _join_pool(cancellations: tuple[threading.Event, ...]) -> None:
    solve_alone()
    _thread.cancellations = cancellations


def map_in_order(
    work: Callable[[Item], Result], items: Iterable[Item], workers: int | None = None
) -> Iterator[Result]:
    """Like `map`, on that many threads in all, and never far ahead of the consumer."""
    workers = available_cores() if workers is None else workers
    require_count("workers", workers, 1)
    if workers == 1:
        yield from map(solving_alone()(work), items)
        return
    cancelled = threading.Event()
    cancellations = (*getattr(_thread, "cancellations", ()), cancelled)  # with the outer pools'
    pool = ThreadPoolExecutor(workers, initializer=_join_pool, initargs=(cancellations,))
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) >= 4 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        cancelled.set()
        pool.shutdown(cancel_futures=True)
