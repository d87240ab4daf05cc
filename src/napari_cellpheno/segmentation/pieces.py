"""A table with a row per piece of foreground, from which shape and contrast are read."""

from typing import cast

import numpy as np
from numpy.typing import NDArray

from napari_cellpheno.kernel import kernel
from napari_cellpheno.segmentation.pixels import Image, Labels

Table = NDArray[np.float64]

# Sums over a piece's pixels; then over the pixel sides that face the background (their number,
# the slope there, and how many lead to a brighter pixel); last, the greatest depth.
AREA, X, Y, XX, XY, YY, SIGNAL, LEVEL, RIM, EDGE, UPHILL, DEPTH = range(12)


@kernel
def describe(
    labels: Labels, count: int, signal: Image, level: Image, slope: Image, depth: Image
) -> Table:
    table = np.zeros((count + 1, DEPTH + 1))
    height, width = labels.shape
    for y in range(height):
        for x in range(width):
            i = labels[y, x]
            if i == 0:
                continue
            table[i, AREA] += 1
            table[i, X] += x
            table[i, Y] += y
            table[i, XX] += x * x
            table[i, XY] += x * y
            table[i, YY] += y * y
            table[i, SIGNAL] += signal[y, x]
            table[i, LEVEL] += level[y, x]
            table[i, DEPTH] = max(table[i, DEPTH], depth[y, x])
            if depth[y, x] > 1:
                continue
            for v, u in ((y - 1, x), (y, x - 1), (y, x + 1), (y + 1, x)):
                if 0 <= v < height and 0 <= u < width and labels[v, u] == 0:
                    table[i, RIM] += 1
                    table[i, EDGE] += slope[y, x]
                    table[i, UPHILL] += signal[v, u] > signal[y, x]
    return table


def joined(a: Table, b: Table) -> Table:
    """Rows for the union of each piece in `a` with its partner in `b`."""
    union = a + b
    union[:, DEPTH] = np.maximum(a[:, DEPTH], b[:, DEPTH])
    return union


def misfit(pieces: Table) -> Table:
    """The share of the ellipse with the same moments that a piece fails to fill."""
    area = pieces[:, AREA]
    x, y = pieces[:, X] / area, pieces[:, Y] / area
    xx = pieces[:, XX] / area - x * x + 1 / 12
    yy = pieces[:, YY] / area - y * y + 1 / 12
    xy = pieces[:, XY] / area - x * y
    return cast(Table, np.maximum(1 - area / (4 * np.pi * np.sqrt(xx * yy - xy * xy)), 0))


def relative_size(pieces: Table, diameter: float) -> Table:
    """Log of each area over that of a typical nucleus."""
    return cast(Table, np.log(pieces[:, AREA] / (np.pi / 4 * diameter**2)))
