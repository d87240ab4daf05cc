"""A table with a row per piece of foreground, from which shape and contrast are read."""

from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from napari_cellpheno.kernel import kernel
from napari_cellpheno.segmentation.filters2d import Image, Labels

Table = NDArray[np.float64]

FEWEST_PIXELS = 12  # a nucleus has more

# Sums over a piece's pixels, and how many lie on the field's border.
AREA, X, Y, XX, XY, YY, SIGNAL, SQUARES, SLOPE, LEVEL, CUT = range(11)
# Sums over the pixel sides that face the background: their number, the slope there, and how many
# lead to a brighter pixel. Last, the greatest depth.
RIM, EDGE, UPHILL, DEPTH = range(11, 15)
# A seam's row: sums over the pixel sides that two pieces share, and the greatest depth there.
SEAM_LENGTH, SEAM_X, SEAM_Y, SEAM_SIGNAL, SEAM_SLOPE, SEAM_DEPTH = range(6)


class Pieces(NamedTuple):
    labels: Labels
    owner: Labels
    """For each label, the row of the piece that it has become a part of. Row 0 is unused."""
    table: Table


@kernel
def describe(
    labels: Labels, count: int, signal: Image, level: Image, slope: Image, depth: Image
) -> Table:
    table = np.zeros((count + 1, DEPTH + 1))
    height, width = labels.shape
    for y in range(height):
        for x in range(width):
            i = np.uint32(labels[y, x])
            if i == 0:
                continue
            table[i, AREA] += 1
            table[i, X] += x
            table[i, Y] += y
            table[i, XX] += x * x
            table[i, XY] += x * y
            table[i, YY] += y * y
            table[i, SIGNAL] += signal[y, x]
            table[i, SQUARES] += np.float64(signal[y, x]) ** 2
            table[i, SLOPE] += slope[y, x]
            table[i, LEVEL] += level[y, x]
            table[i, CUT] += y == 0 or x == 0 or y == height - 1 or x == width - 1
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


def centres(pieces: Table) -> NDArray[np.complex128]:
    """As x + iy."""
    return np.asarray((pieces[:, X] + 1j * pieces[:, Y]) / pieces[:, AREA], np.complex128)


def spreads(pieces: Table) -> tuple[Table, Table]:
    """The sum of the variances along the ellipse's two axes, and their difference."""
    area, centre = pieces[:, AREA], centres(pieces)
    total = (pieces[:, XX] + pieces[:, YY]) / area - np.abs(centre) ** 2 + 1 / 6
    return total, np.abs((pieces[:, XX] - pieces[:, YY] + 2j * pieces[:, XY]) / area - centre**2)


def misfit(pieces: Table) -> Table:
    """The share of the ellipse with the same moments that a piece fails to fill."""
    total, difference = spreads(pieces)
    ellipse = 2 * np.pi * np.sqrt(total**2 - difference**2)
    return cast(Table, np.maximum(1 - pieces[:, AREA] / ellipse, 0))


def relative_size(pieces: Table, diameter: float) -> Table:
    """Log of each area over that of a typical nucleus."""
    return cast(Table, np.log(pieces[:, AREA] / (np.pi / 4 * diameter**2)))
