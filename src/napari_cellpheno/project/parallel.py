"""Running one function over many fields."""

import os
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from itertools import islice
from typing import TypeVar

from threadpoolctl import threadpool_limits

from napari_cellpheno.errors import CellphenoError

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")

_MOST_BY_DEFAULT = 8  # each worker holds a whole field in memory


def in_parallel(
    work: Callable[[_Job], _Result], jobs: Iterable[_Job], workers: int | None
) -> Generator[tuple[_Job, _Result], None, None]:
    """Yield results as they finish. Few jobs are queued, so stopping early is quick."""
    if workers is None:
        workers = min(os.cpu_count() or 1, _MOST_BY_DEFAULT)
    if workers < 1:
        raise CellphenoError(f"Cannot run with {workers} workers. Ask for 1 or more.")
    waiting = iter(jobs)
    pool = ThreadPoolExecutor(workers, thread_name_prefix="cellpheno")
    with threadpool_limits(1):
        try:
            running = {pool.submit(work, job): job for job in islice(waiting, 2 * workers)}
            while running:
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    running |= {pool.submit(work, job): job for job in islice(waiting, 1)}
                    yield running.pop(future), future.result()
        finally:
            pool.shutdown(cancel_futures=True)
