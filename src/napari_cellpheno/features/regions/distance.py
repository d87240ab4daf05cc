"""The exact Euclidean distance transform of each object on its own."""

import numpy as np

from napari_cellpheno.features.regions.run_length import Indices, Pixels, Runs, Values
from napari_cellpheno.kernel import kernel

_CHUNK = 512  # pixels that are searched together, as far as the deepest of them needs


def distance_to_outside(runs: Runs, up: Pixels, down: Pixels) -> Values:
    """Each pixel's distance to the nearest one outside its object.

    Other objects, and whatever lies beyond the field's border, are outside.
    """
    # The deepest pixel of an object of n pixels is less than √n from the outside.
    reach = int(np.sqrt(np.diff(runs.start[runs.first]).max(initial=0))) + 1
    padded, squares = np.zeros(len(up) + 2 * reach, np.uint32), np.empty_like(up)
    _along_columns(up, down, reach, padded[reach:-reach])
    _along_rows(runs.start, padded[reach:-reach], reach, squares)
    _search_sideways(padded, reach, squares)
    return np.sqrt(squares, dtype=np.float32)


@kernel
def _along_columns(up: Pixels, down: Pixels, reach: int, steps: Pixels) -> None:
    """Fill `steps` with the squared distance to the outside along each column.

    `steps` starts at 0, which is what a pixel with no neighbour then reads.
    """
    for pixel in range(len(up)):
        steps[pixel] = min(steps[up[pixel]] + 1, reach)
    for pixel in range(len(up) - 1, -1, -1):
        here = np.uint32(pixel)
        steps[here] = min(steps[here], steps[down[here]] * (down[here] != here) + 1)
    for pixel in range(len(up)):
        steps[pixel] *= steps[pixel]


@kernel
def _along_rows(start: Indices, vertical: Pixels, reach: int, squares: Pixels) -> None:
    """Fill `squares` with the lesser of the squared distances along row and column."""
    for run in range(len(start) - 1):
        line = squares[start[run] : start[run + 1]]
        for i in range(len(line)):
            line[i] = min(i + 1, len(line) - i, reach) ** 2
    for pixel in range(len(squares)):
        squares[pixel] = min(squares[pixel], vertical[pixel])


@kernel
def _search_sideways(padded: Pixels, reach: int, squares: Pixels) -> None:
    """Lower `squares` to the exact squared distances, by trying the columns to either side.

    Runs need not be told apart: whatever lies beyond a run's end is further than that end.
    """
    for begin in range(0, len(squares), _CHUNK):
        chunk = squares[begin : begin + _CHUNK]
        for step in range(1, reach):
            left, right = padded[reach + begin - step :], padded[reach + begin + step :]
            square, deepest = np.uint32(step * step), np.uint32(0)
            for i in range(len(chunk)):
                chunk[i] = min(chunk[i], np.uint32(min(left[i], right[i]) + square))
                deepest = max(deepest, chunk[i])
            if deepest <= (step + 1) ** 2:
                break
