"""Compiling the usual kernels ahead of their use, by doing the job on one drawn field.

It runs in a process of its own, since compiling in a thread would slow the window.
"""

import subprocess
import sys
import threading
from contextlib import suppress
from functools import cache

from napari_cellpheno import kernel


@cache
def compile_ahead() -> None:
    """Start to fill the cache of kernels, unless that has been done. Nothing waits for it."""
    if kernel.cache_is_cold():
        threading.Thread(target=_run_process, daemon=True).start()


def _run_process() -> None:
    # Should it fail, each kernel is compiled when it is needed, and any fault shows then.
    with suppress(OSError):
        subprocess.run(
            [sys.executable, "-P", "-m", "napari_cellpheno.demo.warm_up"],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            check=False,
        )


def warm_up() -> None:
    """Measure, train and segment. That comes last, as a user who is ahead compiles it first."""
    import numpy as np

    from napari_cellpheno import classifiers, features, segmentation
    from napari_cellpheno.demo.drawing import draw_field
    from napari_cellpheno.segmentation.illumination import GRID, correct_illumination

    measure, retrain = features.measure_cells, classifiers.retrain
    segment_nuclei, segment_cells = segmentation.segment_nuclei, segmentation.segment_cells
    kernel.drop_outdated_code()  # of the modules that were just loaded

    images, _ = draw_field(np.random.default_rng(0), {"Interphase": 1}, 40)
    squares = np.arange(1, 65, dtype=np.int32).reshape(8, 8)
    cells, nuclei = (
        np.kron(squares, np.pad(np.ones((56 - 2 * gap,) * 2, np.int32), gap)) for gap in (8, 16)
    )
    table = measure(images, {"Nuclei": nuclei, "Cells": cells})
    rows = np.arange(len(table))
    X, y = table.to_numpy(np.float32), rows % 2
    retrain(X, y, wells=rows // 8)
    classifiers.RbfSVM().fit(X, y).predict(X)
    correct_illumination(images["DNA"], np.ones((2, GRID, GRID)))
    segment_cells(images["Actin"], segment_nuclei(images["DNA"]))
    kernel.mark_cache_warm()


if __name__ == "__main__":
    warm_up()
