"""Running one function over many fields: on threads, or on a dask.distributed cluster."""

import importlib.util
import os
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import (
    FIRST_COMPLETED,
    CancelledError,
    Executor,
    Future,
    ThreadPoolExecutor,
    wait,
)
from contextlib import contextmanager
from itertools import islice
from typing import TypeVar

import cv2
from threadpoolctl import threadpool_limits

from napari_cellpheno.errors import CellphenoError

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")

_MOST_BY_DEFAULT = 8  # each worker holds a whole field in memory
_CONNECT_WITHIN_S = 10
_REUSED_BLOCK = 31 << 20


class _NoInnerThreads:
    """Holds matrix products and image filters to one thread while any thread is inside.

    Fields already run side by side, and the number of threads shows in a product's last bits.
    """

    def __init__(self) -> None:
        self._lock, self._inside = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._limits, self._filters = threadpool_limits(1), cv2.getNumThreads()
                cv2.setNumThreads(1)
            self._inside += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                self._limits.restore_original_limits()
                cv2.setNumThreads(self._filters)


no_inner_threads = _NoInnerThreads()


def in_parallel(
    work: Callable[[_Job], _Result],
    jobs: Iterable[_Job],
    workers: int | None,
    scheduler: str | None = None,
) -> Generator[tuple[_Job, _Result], None, None]:
    """Yield results as they finish. Few jobs are queued, so stopping early is quick."""
    waiting = iter(jobs)
    with _cluster(scheduler) if scheduler else _threads(workers) as (pool, width):
        running: dict[Future[_Result], _Job] = {}
        while True:
            room = max(2 * width() - len(running), 0)
            running |= {pool.submit(work, job): job for job in islice(waiting, room)}
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                yield running.pop(future), future.result()


@contextmanager
def _threads(workers: int | None) -> Iterator[tuple[Executor, Callable[[], int]]]:
    count = min(os.cpu_count() or 1, _MOST_BY_DEFAULT) if workers is None else workers
    if count < 1:
        raise CellphenoError(f"Cannot run with {count} workers. Ask for 1 or more.")
    # Once it has freed a block this large, glibc reuses memory for arrays up to that size, where
    # it would otherwise ask the system for each. That saves a sixth of the time on a field.
    bytes(_REUSED_BLOCK)
    pool = ThreadPoolExecutor(count, thread_name_prefix="cellpheno")
    with no_inner_threads:
        try:
            yield pool, lambda: count
        finally:
            pool.shutdown(cancel_futures=True)


@contextmanager
def _cluster(address: str) -> Iterator[tuple[Executor, Callable[[], int]]]:
    """Its width is asked again and again, since a batch system starts workers when it can."""
    if not importlib.util.find_spec("distributed"):
        raise CellphenoError('A scheduler needs dask.distributed: pip install "dask[distributed]".')
    import distributed

    try:
        client = distributed.Client(address, timeout=_CONNECT_WITHIN_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise CellphenoError(
            f"Cannot reach a scheduler at {address} ({error}). Check the address that "
            "`dask scheduler` printed."
        ) from error
    with client:
        try:
            yield client.get_executor(pure=False), lambda: sum(client.nthreads().values()) or 1
        except (distributed.KilledWorker, OSError, CancelledError) as error:
            raise CellphenoError(
                f"The cluster at {address} failed ({error!r}). What had finished is kept: "
                "run the same command again."
            ) from error
