"""Running one function over many fields: on threads, in processes, or on a dask cluster.

The last bits of a matrix product depend on how many threads BLAS splits it over, so every job runs
with one. NumPy's OpenBLAS can only be limited for a whole process, which in napari or a script is
shared with other code. There a run does its work in processes of its own; the `cellpheno` command
shares with nobody, and says so with `owning_process`. OpenCV's filters give the same result on any
number of threads, so they are limited only where that is nobody else's concern.
"""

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
from typing import NamedTuple, TypeVar

import cv2
import loky
import psutil
from threadpoolctl import LibController, OpenBLASController, ThreadpoolController

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.memory import reuse_memory, share_memory

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")

_MAX_DEFAULT_WORKERS = 8  # each worker holds a whole field in memory
_CONNECT_TIMEOUT_S = 10
# Processes take a second to start, which pays if the work is to last a dozen.
_TRIAL_S = 2
_TRIAL_FRACTION = 1 / 6
# In a shared process, so few jobs are done in about the time that a worker takes to start.
_FEW_JOBS = 8

_process_is_ours = threading.Event()


class _Pool(NamedTuple):
    """An executor, and a function that says how many jobs it can work on at present."""

    executor: Executor
    capacity: Callable[[], int]


@lru_cache(maxsize=1)
def _threaded_libraries(modules_loaded: int) -> list[LibController]:
    """The BLAS and OpenMP libraries. Finding them is slow, and only an import can add one."""
    return list(ThreadpoolController().lib_controllers)


def _is_limited_per_thread(library: LibController) -> bool:
    """Whether a library's number of threads is set for the calling thread alone."""
    if library.internal_api == "mkl":
        return True
    uses_openmp = "openmp" in (library.internal_api, getattr(library, "threading_layer", None))
    return uses_openmp and sys.platform != "win32"


class _NoInnerThreads:
    """A context in which matrix products use one thread. Any thread may enter, and enter again.

    A library with one limit for the whole process gets it back when the last thread leaves.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._depths: dict[int, int] = {}
        # By the thread that a limit applies to, or None for all; then by the library's file.
        self._originals: dict[int | None, dict[str, tuple[LibController, int]]] = {}

    def __enter__(self) -> None:
        thread = threading.get_ident()
        libraries = _threaded_libraries(len(sys.modules))
        with self._lock:
            self._depths[thread] = self._depths.get(thread, 0) + 1
            for library in libraries:
                scope = thread if _is_limited_per_thread(library) else None
                originals = self._originals.setdefault(scope, {})
                if library.filepath not in originals:
                    originals[library.filepath] = library, library.num_threads
                    self._set_threads(library, 1)

    def __exit__(self, *exception: object) -> None:
        thread = threading.get_ident()
        with self._lock:
            self._depths[thread] -= 1
            if not self._depths[thread]:
                del self._depths[thread]
                self._restore(thread)
            if not self._depths:
                self._restore(None)

    def _restore(self, scope: int | None) -> None:
        # Backwards, since OpenBLAS may share its limit with an OpenMP library.
        for library, count in reversed(self._originals.pop(scope, {}).values()):
            self._set_threads(library, count)

    @staticmethod
    def _set_threads(library: LibController, count: int) -> None:
        library.set_num_threads(count)
        # Or threadpoolctl would ignore every other thread, the one that restores the limit too.
        OpenBLASController.clear_controlling_thread()


no_inner_threads = _NoInnerThreads()


@contextmanager
def owning_process() -> Iterator[None]:
    """Declare that no other program's code runs in this process, which makes short runs faster."""
    opencv_threads = cv2.getNumThreads()
    was_ours = _process_is_ours.is_set()
    cv2.setNumThreads(1)
    _process_is_ours.set()
    try:
        yield
    finally:
        if not was_ours:
            _process_is_ours.clear()
        cv2.setNumThreads(opencv_threads)


def in_parallel(
    work: Callable[[_Job], _Result],
    jobs: Iterable[_Job],
    workers: int | None,
    scheduler: str | None = None,
) -> Generator[tuple[_Job, _Result], None, None]:
    """Yield each job with its result, as threads or the cluster at `scheduler` finish them.

    Few jobs are queued, so stopping early is quick. Threads run under `no_inner_threads`.
    """
    return _results(work, iter(jobs), _cluster(scheduler) if scheduler else _threads(workers))


def in_long_run(
    work: Callable[[_Job], _Result],
    jobs: Iterable[_Job],
    total: int,
    workers: int | None,
    scheduler: str | None = None,
) -> Generator[tuple[_Job, _Result], None, None]:
    """`in_parallel` for the first of `total` jobs, and worker processes for the rest.

    Threads start at once and compile for all, but run the Python between kernels one at a time.
    """
    if scheduler:
        yield from in_parallel(work, jobs, workers, scheduler)
        return
    count = _worker_count(workers)
    waiting = iter(jobs)
    start = time.monotonic()
    taken = 0

    def should_move() -> bool:
        if not _process_is_ours.is_set():
            return total > _FEW_JOBS
        trial_is_over = time.monotonic() - start > _TRIAL_S
        return count > 1 and trial_is_over and taken < _TRIAL_FRACTION * total

    def first_jobs() -> Iterator[_Job]:
        nonlocal taken
        for job in waiting:
            taken += 1
            yield job
            if should_move():
                return

    yield from in_parallel(work, first_jobs(), count)
    if taken < total:
        yield from _results(work, waiting, _processes(count))


def _results(
    work: Callable[[_Job], _Result],
    waiting: Iterator[_Job],
    opening_pool: AbstractContextManager[_Pool],
) -> Generator[tuple[_Job, _Result], None, None]:
    """Yield each job with its result, keeping two jobs queued for each worker."""
    running: dict[Future[_Result], _Job] = {}
    with opening_pool as pool:
        try:
            while True:
                room = max(2 * pool.capacity() - len(running), 0)
                for job in islice(waiting, room):
                    running[pool.executor.submit(_run_job, work, job)] = job
                if not running:
                    return
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    yield running.pop(future), future.result()
        finally:
            for future in running:
                future.cancel()


def _run_job(work: Callable[[_Job], _Result], job: _Job) -> _Result:
    with no_inner_threads:
        return work(job)


def _worker_count(workers: int | None) -> int:
    count: int = min(loky.cpu_count(), _MAX_DEFAULT_WORKERS) if workers is None else workers
    if count < 1:
        raise CellphenoError(f"Cannot run with {count} workers. Ask for 1 or more.")
    return count


@contextmanager
def _threads(workers: int | None) -> Iterator[_Pool]:
    """A pool of threads. The limit also covers the calling thread, which prepares the jobs."""
    count = _worker_count(workers)
    reuse_memory()
    with no_inner_threads, ThreadPoolExecutor(count, thread_name_prefix="cellpheno") as executor:
        yield _Pool(executor, lambda: count)


@contextmanager
def _processes(count: int) -> Iterator[_Pool]:
    """A pool of loky's processes, which unlike Python's do not run the user's script again."""
    executor = loky.ProcessPoolExecutor(count, initializer=_become_worker, initargs=[os.getpid()])
    try:
        with executor:
            yield _Pool(executor, lambda: count)
    except BrokenExecutor as error:
        raise CellphenoError(
            "A worker was stopped, perhaps for lack of memory. What had finished is kept: "
            "run it again, with fewer workers."
        ) from error


def _become_worker(parent_pid: int) -> None:
    """Set up a worker process, which ends when its parent does."""

    def end_with_parent() -> None:
        with suppress(psutil.NoSuchProcess):
            psutil.Process(parent_pid).wait()
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Ctrl-C, the parent winds things down
    share_memory()
    cv2.setNumThreads(1)


@contextmanager
def _cluster(address: str) -> Iterator[_Pool]:
    """A dask cluster as a pool. Its capacity changes, as a batch system starts workers at will."""
    if not importlib.util.find_spec("distributed"):
        raise CellphenoError('A scheduler needs dask.distributed: pip install "dask[distributed]".')
    import distributed

    try:
        client = distributed.Client(address, timeout=_CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise CellphenoError(
            f"Cannot reach a scheduler at {address} ({error}). Check the address that "
            "`dask scheduler` printed."
        ) from error

    def capacity() -> int:
        return sum(client.nthreads().values()) or 1

    with client:
        try:
            yield _Pool(client.get_executor(pure=False), capacity)
        except (distributed.KilledWorker, OSError, CancelledError) as error:
            raise CellphenoError(
                f"The cluster at {address} failed ({error!r}). What had finished is kept: "
                "run the same command again."
            ) from error
