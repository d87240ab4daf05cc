"""Background work. Nothing slow runs on the UI thread, and no error leaves a button busy."""

import logging
import threading
import time
from collections.abc import Callable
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
    """Not an Exception, so that the job's own error handling lets it through."""


@dataclass(eq=False)
class _Task:
    cancelled: threading.Event = field(default_factory=threading.Event)
    future: Future[None] = field(init=False)
    step: str = ""
    next_report: float = 0.0


class Lane(QObject):
    """A thread that does its jobs in order and hands each result to the UI thread."""

    busy_changed = Signal(bool)
    progressed = Signal(str, int, int)
    failed = Signal(str)
    _on_ui_thread = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="cellpheno-ui")
        self._tasks: list[_Task] = []
        self._running = _Task()
        self._closed = False
        self._on_ui_thread.connect(self._call, Qt.ConnectionType.QueuedConnection)

    @property
    def busy(self) -> bool:
        return bool(self._tasks)

    def submit(
        self,
        work: Callable[[Progress], _T],
        done: Callable[[_T], object] = lambda result: None,
        *,
        supersede: bool = False,
    ) -> None:
        """With `supersede`, jobs that are still waiting are dropped."""
        if self._closed:
            return
        if supersede:
            self._tasks = [task for task in self._tasks if not task.future.cancel()]
        task = _Task()
        self._tasks.append(task)
        task.future = self._thread.submit(self._run, task, work, done)
        self.busy_changed.emit(True)

    def post(self, call: Callable[[], object]) -> None:
        """From inside a job: have the UI thread make a call, unless the job is cancelled first."""
        task = self._running
        self._on_ui_thread.emit(lambda: None if task.cancelled.is_set() else call())

    def cancel(self) -> None:
        """Stop each job at its next report of progress, and drop its result."""
        for task in self._tasks:
            task.cancelled.set()

    def close(self, *, finish: bool = False) -> None:
        """Deliver nothing more. Unless `finish`, stop the jobs too."""
        self._closed = True
        if not finish:
            self.cancel()
        self._thread.shutdown(wait=finish)

    def _run(self, task: _Task, work: Callable[[Progress], _T], done: Callable[[_T], Any]) -> None:
        def progress(step: str, count: int, total: int) -> None:
            if task.cancelled.is_set():
                raise _Cancelled
            # Each report repaints the window, which can take longer than the work that it reports.
            if step != task.step or time.monotonic() > task.next_report:
                task.step, task.next_report = step, time.monotonic() + _REPORT_EVERY_S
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
        if not self._closed:
            call()


def _explained(error: Exception) -> str:
    if isinstance(error, CellphenoError):
        return str(error)
    _log.error("A background job failed", exc_info=error)
    return f"Something went wrong ({error!r}). Your labels are saved. Please report this."
