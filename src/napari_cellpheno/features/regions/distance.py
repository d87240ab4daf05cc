"""The exact Euclidean distance transform of each object on its own."""

import numpy as np

from napari_cellpheno.features.regions.pairs import pairs_of
from napari_cellpheno.features.regions.run_length import Indices, Pixels, Runs, Values
from napari_cellpheno.kernel import kernel

_CHUNK = 512  # pixels that are searched together, as far as the deepest of them needs


def distance_to_outside(runs: Runs) -> Values:
    """Each pixel's distance to the nearest one outside its object.

    Other objects, and whatever lies beyond the field's border, are outside.
    """
    # The deepest pixel of an object of n pixels is less than √n from the outside.
    reach = int(np.sqrt(np.diff(runs.start[runs.first]).max(initial=0))) + 1
    pixels = runs.start[-1]
    padded, squares = np.zeros(pixels + 2 * reach, np.uint32), np.empty(pixels, np.uint32)
    _, upper, lower, length = pairs_of(runs, (1, 0))
    _along_columns(upper, lower, length, reach, padded[reach:-reach], squares)
    _along_rows(runs.start, padded[reach:-reach], reach, squares)
    _search_sideways(padded, reach, squares)
    return np.sqrt(squares, dtype=np.float32)


@kernel
def _along_columns(
    upper: Pixels, lower: Pixels, length: Pixels, reach: int, squares: Pixels, below: Pixels
) -> None:
    """Fill `squares`, which starts at 0, with the squared distance to the outside along columns."""
    above = squares  # these two count the object's pixels above and below each of them
    for pixel in range(len(below)):
        below[pixel] = 0
    for s in range(len(length)):
        source, target = above[upper[s] :], above[lower[s] :]
        for i in range(length[s]):
            target[i] = source[i] + 1
    for s in range(len(length) - 1, -1, -1):
        source, target = below[lower[s] :], below[upper[s] :]
        for i in range(length[s]):
            target[i] = source[i] + 1
    for pixel in range(len(squares)):
        steps = min(np.uint32(min(above[pixel], below[pixel]) + 1), np.uint32(reach))
        squares[pixel] = steps * steps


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
