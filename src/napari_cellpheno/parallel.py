"""Running one function over many fields: on threads, in processes, or on a dask cluster."""

import importlib.util
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import (
    FIRST_COMPLETED,
    BrokenExecutor,
    CancelledError,
    Executor,
    Future,
    ThreadPoolExecutor,
    wait,
)
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import lru_cache
from itertools import islice
from typing import TypeVar

import cv2
import loky
import psutil
from threadpoolctl import ThreadpoolController

from napari_cellpheno.errors import CellphenoError

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")
_Pool = tuple[Executor, Callable[[], int]]
"""With how many jobs it can work on at present."""

_MOST_BY_DEFAULT = 8  # each worker holds a whole field in memory
_CONNECT_WITHIN_S = 10
_REUSED_BLOCK = 31 << 20
# Processes take a second to start, which pays if the work is to last a dozen.
_TRIAL_S, _TRIAL_SHARE = 2, 1 / 6


@lru_cache(maxsize=1)
def _thread_pools(modules_loaded: int) -> ThreadpoolController:
    """Finding them takes milliseconds, and only an import can add one."""
    return ThreadpoolController()


class _NoInnerThreads:
    """Holds matrix products and image filters to one thread while any thread is inside.

    Fields already run side by side, and the number of threads shows in a product's last bits.
    """

    def __init__(self) -> None:
        self._lock, self._inside = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._limits = _thread_pools(len(sys.modules)).limit(limits=1)
                self._filters = cv2.getNumThreads()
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
    return _results(work, iter(jobs), _cluster(scheduler) if scheduler else _threads(workers))


def in_long_run(
    work: Callable[[_Job], _Result],
    jobs: Iterable[_Job],
    total: int,
    workers: int | None,
    scheduler: str | None = None,
) -> Generator[tuple[_Job, _Result], None, None]:
    """`in_parallel`, but moving to processes if the `total` jobs turn out to take long.

    Threads start at once and compile for all, but run the Python between kernels one at a time.
    """
    waiting, start, tried = iter(jobs), time.monotonic(), 0
    movable = not scheduler and _count(workers) > 1

    def trial() -> Iterator[_Job]:
        nonlocal tried
        for job in waiting:
            tried += 1
            yield job
            if movable and time.monotonic() - start > _TRIAL_S and tried < _TRIAL_SHARE * total:
                return

    yield from in_parallel(work, trial(), workers, scheduler)
    if tried < total:
        yield from _results(work, waiting, _processes(_count(workers)))


def _results(
    work: Callable[[_Job], _Result], waiting: Iterator[_Job], place: AbstractContextManager[_Pool]
) -> Generator[tuple[_Job, _Result], None, None]:
    running: dict[Future[_Result], _Job] = {}
    with place as (pool, width):
        try:
            while True:
                room = max(2 * width() - len(running), 0)
                running |= {pool.submit(work, job): job for job in islice(waiting, room)}
                if not running:
                    return
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    yield running.pop(future), future.result()
        finally:
            for future in running:
                future.cancel()


def _count(workers: int | None) -> int:
    count: int = min(loky.cpu_count(), _MOST_BY_DEFAULT) if workers is None else workers
    if count < 1:
        raise CellphenoError(f"Cannot run with {count} workers. Ask for 1 or more.")
    return count


def _reuse_memory() -> None:
    # Once it has freed a block this large, glibc reuses memory for arrays up to that size, where
    # it would otherwise ask the system for each. That saves a sixth of the time on a field.
    bytes(_REUSED_BLOCK)


@contextmanager
def _threads(workers: int | None) -> Iterator[_Pool]:
    count = _count(workers)
    _reuse_memory()
    with no_inner_threads, ThreadPoolExecutor(count, thread_name_prefix="cellpheno") as pool:
        yield pool, lambda: count


@contextmanager
def _processes(count: int) -> Iterator[_Pool]:
    """Unlike the standard library's, loky's processes do not run the user's script again."""
    pool = loky.ProcessPoolExecutor(count, initializer=_become_worker, initargs=[os.getpid()])
    try:
        with pool:
            yield pool, lambda: count
    except BrokenExecutor as error:
        raise CellphenoError(
            "A worker was stopped, perhaps for lack of memory. What had finished is kept: "
            "run it again, with fewer workers."
        ) from error


def _become_worker(parent: int) -> None:
    def end_with_parent() -> None:
        with suppress(psutil.NoSuchProcess):
            psutil.Process(parent).wait()
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Ctrl-C, the parent winds things down
    _reuse_memory()
    no_inner_threads.__enter__()


@contextmanager
def _cluster(address: str) -> Iterator[_Pool]:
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
