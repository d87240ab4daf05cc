"""How long a user waits in a real window, on a million cells with 500 labels.

It needs a display: `xvfb-run -a -s "-screen 0 1500x950x24" python -m benchmarks.window`.
"""

import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from qtpy.QtCore import QTimer

from benchmarks.harness import print_table
from benchmarks.screen import generate_screen
from napari_cellpheno.project.fetching import Fetch
from napari_cellpheno.widgets.canvas import MY_LABELS
from tests.widgets.user import User

REPEATS = 9


class Stopwatch:
    """Times from an action until what it should show is handed to the canvas."""

    def __init__(self, user: User) -> None:
        self.user = user
        self.seconds: dict[str, list[float]] = defaultdict(list)
        self.beats: list[float] = []
        self._heart = QTimer(interval=5, timeout=lambda: self.beats.append(time.perf_counter()))
        self._heart.start()

    def time(self, action: Callable[[], object], shown: dict[str, Callable[[], bool]]) -> None:
        start, waiting = time.perf_counter(), dict(shown)
        self.beats = [start]
        action()

        def all_shown() -> bool:
            for name in [name for name, condition in waiting.items() if condition()]:
                self.seconds[name].append(time.perf_counter() - start)
                del waiting[name]
            return not waiting

        self.user.process_until(all_shown)
        self.user.wait()
        self.seconds[f"stall {next(iter(shown))}"].append(
            np.diff([*self.beats, time.perf_counter()]).max()
        )

    def rows(self) -> Iterator[list[str]]:
        for name, seconds in self.seconds.items():
            if not name.startswith("stall"):
                low, middle, high = 1000 * np.quantile(seconds, [0, 0.5, 1])
                stalls = self.seconds.get(f"stall {name}")
                stall = f"{1000 * np.median(stalls):.0f} ms" if stalls else ""
                yield [name, f"{middle:.0f} ms ({low:.0f} to {high:.0f})", stall]


def click(watch: Stopwatch, row: int) -> None:
    user = watch.user
    cells, markers = user.session.view.cells, user.bench.canvas.layers[MY_LABELS]
    marked, model = len(markers.data), user.learning.shown
    watch.time(
        lambda: user.drag(cells.x[row], cells.y[row], wait=False),
        {
            "Click to label drawn": lambda: len(markers.data) > marked,
            "Click to new overlay and readout": lambda: user.learning.painted.model is not model,
        },
    )


def change_field(watch: Stopwatch) -> None:
    user = watch.user
    view = user.session.view
    watch.time(
        lambda: user.session.step(11),
        {
            "Changing field, with its overlay": lambda: (
                (p := user.learning.painted) and p.view is not view
            )
        },
    )


def measure(folder: Path) -> Iterator[list[str]]:
    user = User()
    watch, slider = Stopwatch(user), user.go_to("Phenotypes").slider
    opened = {
        "Opening, to the first field": lambda: user.session.view is not None,
        "Opening, to the first overlay": lambda: user.learning.painted is not None,
    }
    watch.time(lambda: user.plate.open(folder), opened)
    for repeat in range(REPEATS):
        change_field(watch)
        free = ~np.isin(user.session.view.cells.numbers, list(user.session.labels_in_view().own))
        click(watch, np.flatnonzero(free)[100 + repeat])
        watch.time(lambda: slider.setValue(slider.value() + 7), {"Slider step": lambda: True})
        watch.time(user.canvas.repaint, {"One redraw of the canvas": lambda: True})
    gallery = user.go_to("Gallery")
    gallery.bar.count.setCurrentText("100 cells")
    for kind in (Fetch.SUGGESTED, Fetch.RANDOM) * 3:
        gallery.bar.choose(kind)
        watch.time(
            gallery.fetch, {f'Gallery of 100, "{kind.value}"': lambda: not user.session.busy}
        )
    user.close()
    return watch.rows()


def main(cells: int = 1_000_000) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = generate_screen(Path(name), cells, labels=500)
        print_table(["Wait", "Median (range)", "Longest stall"], measure(folder))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
