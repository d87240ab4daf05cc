"""How long a user waits in a real window, on a screen of the HT29 screen's size and on a tenth.

The larger one takes 6 GB of disk. Without a display, put
`xvfb-run -a -s "-screen 0 1500x950x24"` before `python -m benchmarks.window`.
"""

import multiprocessing
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QComboBox

from benchmarks.harness import print_table
from benchmarks.scale import HT29_CELLS
from benchmarks.screen import generate_screen
from napari_cellpheno import Project
from napari_cellpheno.project.models.queries import Fetch
from napari_cellpheno.widgets.canvas.layers import MY_LABELS
from napari_cellpheno.widgets.window import show_dock
from tests.widgets.user import User

REPEATS = 9


class Stopwatch:
    """Measures the wait from an action until what it should show is handed to the canvas.

    A stall is the longest that the window took no input, until all that the action began is done.
    """

    def __init__(self, user: User) -> None:
        self.user = user
        self.seconds: dict[str, list[float]] = defaultdict(list)
        self.stalls: dict[str, list[float]] = defaultdict(list)
        self.cpu: dict[str, list[float]] = defaultdict(list)
        self.beats: list[float] = []
        self._heart = QTimer(interval=5, timeout=lambda: self.beats.append(time.perf_counter()))
        self._heart.start()
        self.painted = None
        user.canvas.frameSwapped.connect(lambda: setattr(self, "painted", user.learning.overlay))

    def time(self, action: Callable[[], object], shown: dict[str, Callable[[], bool]]) -> None:
        start, cpu_before = time.perf_counter(), time.process_time()
        waiting = dict(shown)
        self.beats = [start]
        action()

        def all_shown() -> bool:
            for name in [name for name, condition in waiting.items() if condition()]:
                self.seconds[name].append(time.perf_counter() - start)
                self.cpu[name].append(time.process_time() - cpu_before)
                del waiting[name]
            return not waiting

        self.user.process_until(all_shown)
        self.user.wait()
        self.stalls[next(iter(shown))].append(np.diff([*self.beats, time.perf_counter()]).max())

    def time_until_idle(self, name: str, action: Callable[[], object]) -> None:
        self.time(action, {name: lambda: not self.user.session.busy})

    def summary(self) -> dict[str, list[str]]:
        """By what is waited for: the median wait and CPU time, and the longest stall of all."""
        return {
            name: [
                _ms(np.median, waits),
                _ms(np.median, self.cpu[name]),
                _ms(max, self.stalls[name]),
            ]
            for name, waits in self.seconds.items()
        }


def _ms(statistic: Callable[[list[float]], float], seconds: list[float]) -> str:
    return f"{1000 * statistic(seconds):,.0f} ms" if seconds else ""


def pick(box: QComboBox, index: int) -> None:
    box.setCurrentIndex(index)
    box.activated.emit(index)


def click(watch: Stopwatch, nth: int) -> None:
    user = watch.user
    cells, markers = user.session.view.cells, user.bench.canvas.layers[MY_LABELS]
    row = np.flatnonzero(~np.isin(cells.numbers, list(user.session.labels_in_view().own)))[nth]
    marked, model = len(markers.data), user.learning.shown
    watch.time(
        lambda: user.drag(cells.x[row], cells.y[row], wait=False),
        {
            "Click to label drawn": lambda: len(markers.data) > marked,
            "Click to new overlay and readout": lambda: user.learning.overlay.model is not model,
        },
    )


def move(watch: Stopwatch, name: str, action: Callable[[], object]) -> None:
    view = watch.user.session.view
    watch.time(action, {name: lambda: watch.painted and watch.painted.view is not view})


def time_labelling(watch: Stopwatch) -> None:
    user = watch.user
    slider = user.go_to("Phenotypes").slider
    user.start_labelling()
    for repeat in range(REPEATS):
        move(watch, "Changing field, with its overlay", lambda: user.session.step(11))
        click(watch, 100 + repeat)
        watch.time(lambda: slider.setValue(slider.value() + 7), {"Slider step": lambda: True})
        watch.time(user.canvas.repaint, {"One redraw of the canvas": lambda: True})


def time_gallery(watch: Stopwatch) -> None:
    gallery = watch.user.go_to("Gallery")
    gallery.bar.count.setCurrentText("100 cells")
    for kind in (Fetch.SUGGESTED, Fetch.RANDOM, Fetch.PREDICTED) * 3:
        gallery.bar.choose(kind)
        watch.time_until_idle(f'Gallery of 100, "{kind.value}"', gallery.fetch)


def time_plate_view(watch: Stopwatch) -> None:
    navigator = watch.user.go_to("Plate").navigator
    watch.time_until_idle("Colouring a plate by a phenotype", lambda: pick(navigator.quantities, 2))
    pick(navigator.quantities, 0)


def time_exploring(watch: Stopwatch) -> None:
    user = watch.user
    watch.time_until_idle("Opening Explore, to its plot", lambda: show_dock(user.viewer, "Explore"))
    dock = user.go_to("Explore")
    tab, view = dock.plot, dock.plot.view

    for n in range(1, 4):
        watch.time_until_idle("A histogram of another feature", partial(pick, tab.across, n))
    for n in range(5, 8):
        watch.time_until_idle("A scatter plot", partial(pick, tab.up, n))
    for split in ("Phenotype", "Treatment", "Plate"):
        choose = partial(pick, tab.split.box, tab.split.box.findText(split))
        watch.time_until_idle(f"A scatter plot by {split.lower()}", choose)
    for side in (0.6, 0.7, 0.8):
        region = partial(user.draw, view, (0, 0), (side, 0), (side, side), (0, side), wait=False)
        watch.time_until_idle("A selection, to the gallery and the image", region)
    watch.time_until_idle("A scatter plot with no sampling", tab.every_cell.click)
    watch.time_until_idle("A selection with no sampling", region)
    tab.every_cell.click()
    user.wait()
    watch.time_until_idle(
        "The map, with typical cells", lambda: dock.tabs.setCurrentWidget(dock.map)
    )


def time_results(watch: Stopwatch) -> None:
    user = watch.user
    watch.time_until_idle("Fit final model and classify", user.learning.classify)
    results = user.go_to("Results")
    user.go_to("Plate")

    def shown() -> bool:
        return results.settled and not user.session.busy

    watch.time(lambda: show_dock(user.viewer, "Results"), {"Results, at first": shown})
    for _ in range(3):
        watch.time(results.threshold.stepUp, {"Results, at another threshold": shown})


def measure(folder: Path) -> dict[str, list[str]]:
    """The `Stopwatch.summary` of a sitting with a project."""
    user = User()
    watch, layers = Stopwatch(user), user.viewer.layers
    opened = {
        "Opening, to the first field": lambda: MY_LABELS in layers,
        "Opening, to the first overlay": lambda: MY_LABELS in layers and user.learning.overlay,
    }
    watch.time(lambda: user.plate.open(folder), opened)
    for part in (time_labelling, time_gallery, time_plate_view, time_results, time_exploring):
        part(watch)
    user.close()
    return watch.summary()


def set_up(folder: Path) -> None:
    """Give a generated project a gene in each well, some controls, and the live model."""
    with Project.open(folder) as project:
        wells = dict.fromkeys((field.plate, field.well) for field in project.catalog.fields())
        rows = (
            f"{plate},{well},gene {n},{'negative' if well.endswith('02') else 'sample'}"
            for n, (plate, well) in enumerate(wells)
        )
        plate_map = folder.with_name("map.csv")
        plate_map.write_text("\n".join(["plate,well,gene,role", *rows]), encoding="utf-8")
        project.set_plate_map(plate_map)
        project.train()


def waits_on(cells: int) -> dict[str, list[str]]:
    """`measure` on a screen of that size, in a new process so that no library is loaded yet."""
    with (
        tempfile.TemporaryDirectory() as name,
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process,
    ):
        folder = generate_screen(Path(name), cells, labels=500, families=["intensity"])
        set_up(folder)
        return process.submit(measure, folder).result()


def main(largest: int = HT29_CELLS) -> None:
    for size in (largest // 10, largest):
        rows = ([name, *times] for name, times in waits_on(size).items())
        print_table([f"On {size:,} cells", "Wait", "CPU time", "Longest stall"], rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
