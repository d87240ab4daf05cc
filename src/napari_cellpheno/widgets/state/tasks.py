"""Task queues for background work, so that nothing slow runs on the UI thread."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from qtpy.QtCore import QObject, Qt, Signal

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.progress import Progress

_T = TypeVar("_T")
_log = logging.getLogger(__name__)

_REPORT_EVERY_S = 0.2


class _Cancelled(BaseException):
    """Stops a cancelled job. It is no Exception, so that the job's error handling lets it pass."""


@dataclass(eq=False)
class _Task:
    """One job of a queue, and the last progress that it reported."""

    cancelled: threading.Event = field(default_factory=threading.Event)
    future: Future[None] = field(init=False)
    step: str = ""
    next_report: float = 0.0


class TaskQueue(QObject):
    """A thread that runs jobs in order and hands each result to the UI thread.

    A job that raises is reported through `failed`, and the queue goes on with the next.
    """

    busy_changed = Signal(bool)
    progressed = Signal(str, int, int)
    failed = Signal(str)
    _on_ui_thread = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="cellpheno-ui")
        self._tasks: list[_Task] = []
        self._running = _Task()
        self.closed = False
        self._on_ui_thread.connect(self._call, Qt.ConnectionType.QueuedConnection)

    @property
    def busy(self) -> bool:
        """Whether a result is still to be delivered."""
        return bool(self._tasks) and not self.closed

    @property
    def unfinished(self) -> list[Future[None]]:
        """The jobs that are waiting or running, cancelled ones included."""
        return [task.future for task in self._tasks if not task.future.done()]

    def submit(
        self,
        work: Callable[[Progress], _T],
        done: Callable[[_T], object] = lambda result: None,
        *,
        supersede: bool = False,
    ) -> None:
        """Run `work` in the background, then pass its result to `done` on the UI thread.

        With `supersede`, jobs that are still waiting are dropped.
        """
        if self.closed:
            return
        if supersede:
            self._tasks = [task for task in self._tasks if not task.future.cancel()]
        task = _Task()
        self._tasks.append(task)
        task.future = self._thread.submit(self._run, task, work, done)
        self.busy_changed.emit(True)

    def post(self, call: Callable[[], object]) -> None:
        """Have the UI thread make a call, from inside a job, unless the job is cancelled first."""
        task = self._running

        def call_unless_cancelled() -> None:
            if not task.cancelled.is_set():
                call()

        self._on_ui_thread.emit(call_unless_cancelled)

    def cancel(self) -> None:
        """Stop each job at its next report of progress, and drop its result."""
        for task in self._tasks:
            task.cancelled.set()

    def close(self) -> None:
        """Cancel the jobs and deliver nothing more. The thread ends when its job has stopped."""
        self.closed = True
        self.cancel()
        self._thread.shutdown(wait=False)

    def finish_and_close(self) -> None:
        """Wait for every job to be done, and deliver nothing more."""
        self.closed = True
        self._thread.shutdown(wait=True)

    def _run(self, task: _Task, work: Callable[[Progress], _T], done: Callable[[_T], Any]) -> None:
        def progress(step: str, count: int, total: int) -> None:
            if task.cancelled.is_set():
                raise _Cancelled
            # Each report repaints the window, which can take longer than the work that it reports.
            if step != task.step or time.monotonic() > task.next_report:
                task.step = step
                task.next_report = time.monotonic() + _REPORT_EVERY_S
                self.post(lambda: self.progressed.emit(step, count, total))

        self._running = task
        try:
            if not task.cancelled.is_set():
                self.post(partial(done, work(progress)))
        except _Cancelled:
            pass
        except Exception as error:  # noqa: BLE001
            self.post(partial(self.failed.emit, _explained(error)))
        finally:
            self._on_ui_thread.emit(partial(self._finish, task))

    def _finish(self, task: _Task) -> None:
        self._tasks.remove(task)
        self.busy_changed.emit(self.busy)

    def _call(self, call: Callable[[], object]) -> None:
        if not self.closed:
            call()


def call_after(jobs: Sequence[Future[None]], call: Callable[[], object]) -> None:
    """Make a call when all the jobs have ended: at once, or on the thread of the last one."""
    unfinished = [job for job in jobs if not job.done()]
    if unfinished:
        unfinished[-1].add_done_callback(lambda _: call_after(unfinished, call))
    else:
        call()


def _explained(error: Exception) -> str:
    """The message for the user. An unexpected error is also logged, with its traceback."""
    if isinstance(error, CellphenoError):
        return str(error)
    _log.error("A background job failed", exc_info=error)
    return f"Something went wrong ({error!r}). Your labels are saved. Please report this."
