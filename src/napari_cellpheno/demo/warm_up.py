"""Compiling the usual kernels ahead of their use, by doing each step of the job on a little input.

It runs in a process of its own, since compiling in a thread would slow the window.
"""

import subprocess
import sys
import threading
from contextlib import suppress

import numpy as np

from napari_cellpheno import classifiers, features, kernel, segmentation
from napari_cellpheno.progress import Progress

_STEP = "Compiling for this computer, once"

_started: list[threading.Thread] = []


def compile_ahead() -> None:
    """Start to fill the cache of kernels, unless that has been done. Nothing has to wait for it."""
    if not _started and kernel.cache_is_cold():
        _started.append(threading.Thread(target=_run_process, daemon=True))
        _started[0].start()


def finish_compiling(progress: Progress) -> None:
    """Take the last steps off `compile_ahead` and wait for it, so as not to compile twice."""
    if _started and (waiting := _started[0]).is_alive():
        for step in (_segment, _classify):
            progress(_STEP, 0, 1)
            step()
        while waiting.is_alive():
            progress(_STEP, 0, 1)
            waiting.join(0.1)
        progress(_STEP, 1, 1)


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


def _measure() -> None:
    squares = np.arange(1, 5, dtype=np.int32).reshape(2, 2)
    cells, nuclei = (
        np.kron(squares, np.pad(np.ones((48 - 2 * gap,) * 2, np.int32), gap)) for gap in (4, 12)
    )
    dna, body = np.random.default_rng(0).integers(4096, size=(2, *cells.shape), dtype=np.uint16)
    features.measure_cells({"DNA": dna, "Actin": body}, {"Nuclei": nuclei, "Cells": cells})


def _classify() -> None:
    X, rows = np.random.default_rng(0).random((64, 8), np.float32), np.arange(64)
    classifiers.retrain(X, rows % 2, wells=rows // 8)
    classifiers.RbfSVM().fit(X, rows % 2).predict(X)


def _segment() -> None:
    from napari_cellpheno.demo.drawing import draw_field
    from napari_cellpheno.segmentation.illumination import GRID

    images, _ = draw_field(np.random.default_rng(0), {"Interphase": 1}, 40)
    segmentation.correct_illumination(images["DNA"], 1.0 + np.indices((GRID, GRID)))
    segmentation.segment_cells(images["Actin"], segmentation.segment_nuclei(images["DNA"]))


if __name__ == "__main__":
    with kernel.dropping_outdated_code():
        _measure()
        _classify()
        _segment()
    kernel.mark_cache_warm()
