"""Sorting within each object, by a few calls to numpy's vectorised sort."""

import numpy as np

from napari_cellpheno.features.regions.run_length import Indices, Values
from napari_cellpheno.kernel import kernel


def sort_within(bounds: Indices, values: Values) -> tuple[Values, Indices]:
    """Sort the values between `bounds`. Returns them, and where each object's begin.

    Objects are padded by up to a quarter, and those of one width are sorted as rows of a matrix.
    A call for each object would be as fast alone, but threads would queue for the GIL.
    """
    area = np.diff(bounds)
    step = np.int64(1) << np.maximum(np.frexp(area)[1] - 3, 3)
    width = -(-area // step) * step
    by_width = np.argsort(width)
    begin = np.empty_like(width)
    begin[by_width] = np.cumsum(width[by_width]) - width[by_width]
    ordered = np.empty(width.sum(), np.float32)
    _place(bounds, values, begin, width, ordered)
    done = 0
    for size, count in zip(*np.unique(width, return_counts=True), strict=True):
        ordered[done : done + size * count].reshape(count, size).sort()
        done += size * count
    return ordered, begin


@kernel
def _place(bounds: Indices, values: Values, begin: Indices, width: Indices, out: Values) -> None:
    for k in range(len(begin)):
        source, target = values[bounds[k] : bounds[k + 1]], out[begin[k] :]
        for i in range(len(source)):
            target[i] = source[i]
        for i in range(len(source), width[k]):
            target[i] = np.inf
