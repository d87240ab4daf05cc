"""Sorting within each object, by a few calls to numpy's vectorised sort."""

import numpy as np

from napari_cellpheno.features.regions.run_length import Indices, Values
from napari_cellpheno.kernel import kernel


def sort_within(bounds: Indices, values: Values) -> tuple[Values, Indices]:
    """Sort (channels, pixels) between `bounds`. Returns the values, and where each object's begin.

    Objects are padded to a power of two, and those of one width are sorted as rows of a matrix.
    A call for each object would be as fast alone, but threads would queue for the GIL.
    """
    width = np.int64(1) << np.frexp(np.diff(bounds) - 1)[1]
    by_width = np.argsort(width)
    begin = np.empty_like(width)
    begin[by_width] = np.cumsum(width[by_width]) - width[by_width]
    ordered = np.full((len(values), width.sum()), np.inf, np.float32)
    _place(bounds, values, begin, ordered)
    done = 0
    for size, count in zip(*np.unique(width, return_counts=True), strict=True):
        ordered[:, done : done + size * count].reshape(len(values), count, size).sort()
        done += size * count
    return ordered, begin


@kernel
def _place(bounds: Indices, values: Values, begin: Indices, out: Values) -> None:
    for channel in range(len(values)):
        for k in range(len(begin)):
            source, target = values[channel, bounds[k] : bounds[k + 1]], out[channel, begin[k] :]
            for i in range(len(source)):
                target[i] = source[i]
