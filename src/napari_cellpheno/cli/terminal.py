"""What commands print. Results go to standard output, progress and warnings to standard error."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import rich.progress
import rich.table
from rich.console import Console

from napari_cellpheno.progress import Progress


def _console(*, stderr: bool = False) -> Console:
    # Names of files and phenotypes are not markup.
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def say(text: object) -> None:
    _console().print(str(text), soft_wrap=True)


def warn(text: object) -> None:
    _console(stderr=True).print(str(text), style="yellow", soft_wrap=True)


def say_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = rich.table.Table(box=None, pad_edge=False)
    for index, title in enumerate(header):
        table.add_column(title, justify="right" if index else "left")
    for row in rows:
        table.add_row(*map(str, row))
    console = _console()
    console.width = 10_000  # a narrow terminal may wrap lines, but must not cut names or numbers
    console.print(table)


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """Do a command's work, with a bar for each step and the whole process at its disposal."""
    from napari_cellpheno.kernel import announcing_compilation
    from napari_cellpheno.parallel import owning_process

    bars = rich.progress.Progress(
        rich.progress.TextColumn("{task.description}", markup=False),
        rich.progress.BarColumn(),
        rich.progress.TaskProgressColumn("{task.completed}/{task.total}"),
        rich.progress.TimeRemainingColumn(elapsed_when_finished=True),
        console=_console(stderr=True),
        refresh_per_second=3,
    )

    def drop_uncounted() -> None:
        for task in bars.tasks:
            if task.total is None:
                bars.remove_task(task.id)

    def show(step: str, done: int, total: int) -> None:
        if not bars.tasks or bars.tasks[-1].description != step:
            drop_uncounted()
            bars.add_task(step, total=total or None)
        bars.update(bars.tasks[-1].id, completed=done)

    with owning_process(), bars, announcing_compilation(bars.console.print):
        try:
            yield show
        finally:
            drop_uncounted()
