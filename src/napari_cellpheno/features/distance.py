"""The exact Euclidean distance transform of each object on its own."""

import numpy as np

from napari_cellpheno.features.runs import Floats, Indices, Pixels, Runs, Values
from napari_cellpheno.kernel import kernel


def distance_to_outside(runs: Runs, up: Pixels, down: Pixels) -> Values:
    """Other objects, and whatever lies beyond the field's border, are outside."""
    squares = np.empty(len(up), np.float32)
    _along_rows(runs.start, squares)
    tops = np.flatnonzero(up == np.arange(len(up), dtype=np.uint32))
    _down_columns(tops, down, squares, *np.empty((3, runs.shape[0] + 2)))
    return np.sqrt(squares)


@kernel
def _along_rows(start: Indices, squares: Values) -> None:
    for run in range(len(start) - 1):
        line = squares[start[run] : start[run + 1]]
        for i in range(len(line)):
            line[i] = min(i + 1, len(line) - i) ** 2


@kernel
def _down_columns(
    tops: Indices, down: Pixels, squares: Values, apex: Floats, height: Floats, since: Floats
) -> None:
    """The lower envelope of parabolas (Felzenszwalb and Huttenlocher 2012) on each vertical run."""
    one = np.uint64(1)
    for top in tops:
        # The envelope starts with the outside pixel above the run, at y = 0.
        last = np.uint64(0)
        apex[0], height[0], since[0] = 0.0, 0.0, -np.inf
        pixel, y = np.uint32(top), 0.0
        while True:
            y += 1
            lifted = squares[pixel] + y * y
            while lifted - height[last] <= 2 * (y - apex[last]) * since[last]:
                last -= one
            since[last + one] = (lifted - height[last]) / (2 * (y - apex[last]))
            last += one
            apex[last], height[last] = y, lifted
            if down[pixel] == pixel:
                break
            pixel = down[pixel]
        since[last + one] = np.inf
        pixel, lowest, below = np.uint32(top), np.uint64(0), y + 1
        for at in range(1, int(below)):
            while since[lowest + one] < at:
                lowest += one
            squares[pixel] = min(height[lowest] + at * (at - 2 * apex[lowest]), (below - at) ** 2)
            pixel = down[pixel]
