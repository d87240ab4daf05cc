"""How long the Results panel takes to show a classified screen of 8.3 million cells.

Each repeat is a new window, with no control well held out yet. The screen takes 6 GB of disk.
Without a display, put `xvfb-run -a -s "-screen 0 1500x950x24"` before
`python -m benchmarks.first_results [CELLS]`.
"""

import multiprocessing
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.harness import Timing, Wait, cellpheno, print_table, process_peak_mb
from benchmarks.scale import HT29_CELLS
from benchmarks.screen import generate_screen
from benchmarks.window import set_up
from napari_cellpheno.widgets.window import show_dock
from tests.widgets.user import User

FIRST = "First results on 8.3 million cells"


def time_window(folder: Path) -> tuple[float, float, float, float]:
    """Seconds until every tab is filled, their CPU time, seconds at another threshold, and MB."""
    user = User()
    user.open(folder)
    results = user.go_to("Results")
    user.go_to("Plate")
    start, start_cpu = time.perf_counter(), time.process_time()
    show_dock(user.viewer, "Results")
    user.wait(lambda: results.settled and results.outcome)
    shown, cpu = time.perf_counter(), time.process_time() - start_cpu
    results.threshold.stepUp()
    user.wait(lambda: results.settled and results.outcome)
    again = time.perf_counter() - shown
    user.close()
    return shown - start, cpu, again, process_peak_mb()


def measure(folder: Path, repeats: int = 3) -> list[Wait]:
    runs = []
    for _ in range(repeats):
        (folder / "models" / "held-out.npz").unlink(missing_ok=True)
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            runs.append(process.submit(time_window, folder).result())
    *timings, peaks = zip(*runs, strict=True)
    print_table(
        ["Work", "Wall time", "CPU time", "At another threshold", "Peak MB"],
        [[FIRST, *map(Timing, timings), f"{max(peaks):.0f}"]],
    )
    return [Wait(FIRST, Timing(timings[0]), max(peaks))]


def main(cells: int = HT29_CELLS) -> list[Wait]:
    with tempfile.TemporaryDirectory() as name:
        folder = generate_screen(Path(name), cells, labels=500, families=["intensity"])
        set_up(folder)
        cellpheno("train", folder, "--final")
        cellpheno("classify", folder)
        return measure(folder)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
