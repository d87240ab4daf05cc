"""A table with a row per fragment of foreground, from which shape and contrast are read."""

from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from napari_cellpheno.kernel import kernel
from napari_cellpheno.segmentation.filters2d import Image, LabelImage

SumTable = NDArray[np.float64]

MIN_PIXELS = 12  # a nucleus has more

# Sums over a fragment's pixels, and how many lie on the field's border.
AREA, X, Y, XX, XY, YY, SIGNAL, SQUARES, SLOPE, LEVEL, CUT = range(11)
# Sums over the pixel sides that face the background: their number, the slope there, and how many
# lead to a brighter pixel. Last, the greatest depth.
RIM, EDGE, UPHILL, DEPTH = range(11, 15)
# A boundary's row: sums over the pixel sides that two fragments share, and their greatest depth.
BOUNDARY_LENGTH, BOUNDARY_X, BOUNDARY_Y, BOUNDARY_SIGNAL, BOUNDARY_SLOPE, BOUNDARY_DEPTH = range(6)


class Fragments(NamedTuple):
    """The over-segmented foreground, with a row of sums for each fragment."""

    labels: LabelImage
    owner: LabelImage
    """For each label, the row of the fragment that it has become a part of. Row 0 is unused."""
    table: SumTable


@kernel
def describe(
    labels: LabelImage, count: int, signal: Image, level: Image, slope: Image, depth: Image
) -> SumTable:
    """The table of sums, with a row for each label."""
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


def joined(a: SumTable, b: SumTable) -> SumTable:
    """Rows for the union of each fragment in `a` with its partner in `b`."""
    union = a + b
    union[:, DEPTH] = np.maximum(a[:, DEPTH], b[:, DEPTH])
    return union


def centres(fragments: SumTable) -> NDArray[np.complex128]:
    """The centre of each fragment, as x + iy."""
    return np.asarray((fragments[:, X] + 1j * fragments[:, Y]) / fragments[:, AREA], np.complex128)


def spreads(fragments: SumTable) -> tuple[SumTable, SumTable]:
    """The sum of the variances along the ellipse's two axes, and their difference."""
    area, centre = fragments[:, AREA], centres(fragments)
    total = (fragments[:, XX] + fragments[:, YY]) / area - np.abs(centre) ** 2 + 1 / 6
    return total, np.abs(
        (fragments[:, XX] - fragments[:, YY] + 2j * fragments[:, XY]) / area - centre**2
    )


def ellipse_residual(fragments: SumTable) -> SumTable:
    """The fraction of the ellipse with the same moments that a fragment fails to fill."""
    total, difference = spreads(fragments)
    ellipse = 2 * np.pi * np.sqrt(total**2 - difference**2)
    return cast(SumTable, np.maximum(1 - fragments[:, AREA] / ellipse, 0))


def relative_size(fragments: SumTable, diameter: float) -> SumTable:
    """Log of each area over that of a typical nucleus."""
    return cast(SumTable, np.log(fragments[:, AREA] / (np.pi / 4 * diameter**2)))
