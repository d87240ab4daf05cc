"""How long `cellpheno demo` takes to show cells, and then their colours: at first, and again.

The first time has no project and no compiled kernel, ours or napari's. Python's own bytecode is
there, as pip leaves it. Without a display, put `xvfb-run -a -s "-screen 0 1500x950x24"` before
`python -m benchmarks.first_minute [REPEATS]`.
"""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from benchmarks.harness import Timing, Wait, print_table, process_peak_mb

FIRST = "`cellpheno demo` to a coloured window, on a new install"
AGAIN = "The same, a second time"
_PATIENCE_S = 120


def watch_window(started: float) -> None:
    """Print when cells and colours were drawn, and quit. It imports nothing ahead of the demo."""
    while not hasattr(module := sys.modules.get("napari_cellpheno.widgets.workbench"), "Workbench"):
        time.sleep(0.1)
    while not module.Workbench._open:
        time.sleep(0.05)
    from qtpy.QtCore import QMetaObject, Qt, QTimer

    [bench] = module.Workbench._open.values()
    seen = {}

    def look() -> None:
        shown = {
            "cells": len(bench.viewer.layers) > 0,
            "colours": bench.learning.overlay is not None and not bench.session.drawing,
        }
        for name in [name for name in shown if shown[name] and name not in seen]:
            bench.viewer.window._qt_viewer.canvas.native.repaint()
            seen[name], seen["cpu"] = time.time() - started, time.process_time()
        if seen.keys() >= shown.keys() and not bench.session.busy:
            timer.stop()
            seen["peak"] = process_peak_mb()
            print(json.dumps(seen), flush=True)
            bench.viewer.close()

    timer = bench.benchmark_timer = QTimer(interval=20)  # kept, as this thread ends
    timer.moveToThread(bench.session.thread())
    timer.timeout.connect(look, Qt.ConnectionType.DirectConnection)
    QMetaObject.invokeMethod(timer, "start", Qt.ConnectionType.QueuedConnection)


def run_watched(started: float) -> None:
    from napari_cellpheno.cli import main as cellpheno

    threading.Thread(target=watch_window, args=[started], daemon=True).start()
    cellpheno(["demo"])


def time_demo(home: Path) -> dict[str, float]:
    """The seconds to "cells" and to "colours", and the window's "cpu" time and "peak" MB."""
    environment = {"CELLPHENO_HOME": str(home), "NUMBA_CACHE_DIR": str(home / "kernels")}
    script = f"from benchmarks.first_minute import run_watched; run_watched({time.time()})"
    printed = subprocess.check_output(
        [sys.executable, "-c", script], env=os.environ | environment, timeout=_PATIENCE_S
    )
    return json.loads(printed.splitlines()[-1])


def main(repeats: int = 3) -> list[Wait]:
    runs = {FIRST: [], AGAIN: []}
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as home:
            for each in runs.values():
                each.append(time_demo(Path(home)))
    waits, rows = [], []
    for work, each in runs.items():
        cells, colours, cpu = (
            Timing([run[n] for run in each]) for n in ("cells", "colours", "cpu")
        )
        waits.append(Wait(work, colours, max(run["peak"] for run in each)))
        rows.append([work, cells, colours, cpu, f"{waits[-1].peak_mb:.0f}"])
    print_table(["Work", "To cells", "To colours", "The window's CPU time", "Peak MB"], rows)
    return waits


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
