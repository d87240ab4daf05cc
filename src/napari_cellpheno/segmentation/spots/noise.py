"""How tall a peak noise and texture make, at each level of the background."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import isotonic_regression

from napari_cellpheno.kernel import kernel
from napari_cellpheno.segmentation.filters2d import Image, Mask, quantile
from napari_cellpheno.segmentation.spots.peaks import unit_curvature

Values = NDArray[np.float64]

SAMPLES = 10_000  # places probed in a field
LEAST_SAMPLES = 120  # for each level; they give its noise to a tenth
STEEP = 0.12  # of the light; a greater change across a spot's width is an edge
_SHARES = 1 - 0.6 ** np.arange(12)  # levels lie closer where pixels are bright, and so rare


class Curve(NamedTuple):
    """A height for each of some ascending levels of the background."""

    levels: Values
    heights: Values

    def at(self, levels: Values) -> Values:
        """The heights at other levels. Beyond the last, they rise as they did up to it."""
        span = self.levels[-1] - self.levels[0]
        slope = (self.heights[-1] - self.heights[0]) / max(span, 10 * self.heights[-1])
        beyond = np.maximum(levels - self.levels[-1], 0)
        return np.asarray(np.interp(levels, self.levels, self.heights) + slope * beyond)

    def times(self, factor: float) -> "Curve":
        """A copy with its heights multiplied."""
        return Curve(self.levels, self.heights * factor)

    def in_proportion(self, within: float = np.inf) -> "Curve":
        """A copy that rises no faster than the light, among levels `within` this ratio of light.

        Noise does not. Where the curve does, the brightest places were spots.
        """
        light = self.levels - self.levels[0] + 10 * self.heights[0]
        ratios = light[:, None] / light
        bounds = np.where((ratios >= 1) & (ratios <= within), ratios * self.heights, np.inf)
        return Curve(self.levels, np.maximum.accumulate(bounds.min(axis=1)))


def probe(smooth: Image, width: float, wanted: Mask) -> Values:
    """Rows of a level and a random height, from places spread over a smoothed stack."""
    step = max(round(0.7 * width), round((smooth.size / SAMPLES) ** 0.5), 1)
    found = _twists(smooth, wanted, step)
    # For any isotropic noise, the Laplacian has eight times the variance of the mixed derivative.
    # Differences between pixels understate that derivative where the smoothing is slight.
    found[:, 1] *= 8**0.5 * (1 + 0.38 / width**2) / unit_curvature(width)
    if not len(found):
        return found[:, :2]
    # An edge says little of the noise within what it bounds.
    levels, _, slopes = found.T
    steep = STEEP * np.maximum(levels - quantile(levels, 0.1), 0) / width + 3 * quantile(
        slopes, 0.3
    )
    return found[slopes <= steep, :2]


@kernel
def _twists(smooth: Image, wanted: Mask, step: int) -> Values:
    """Rows of a level, the mixed second derivative along and across the slope, and the slope.

    That derivative is 0 on edges, ridges and round spots, however bright: only noise and texture
    excite it.
    """
    depth, height, width = smooth.shape
    found = np.empty((depth * (height // step + 1) * (width // step + 1), 3))
    n = 0
    for z in range(depth):
        p = smooth[z]
        for y in range(1 + z % step, height - 1, step):
            for x in range(1, width - 1, step):
                if not wanted[z, y, x]:
                    continue
                yy = float(p[y - 1, x]) + p[y + 1, x] - 2.0 * p[y, x]
                xx = float(p[y, x - 1]) + p[y, x + 1] - 2.0 * p[y, x]
                xy = (
                    float(p[y - 1, x - 1]) + p[y + 1, x + 1] - p[y - 1, x + 1] - p[y + 1, x - 1]
                ) / 4
                dy, dx = float(p[y + 1, x]) - p[y - 1, x], float(p[y, x + 1]) - p[y, x - 1]
                if dy or dx:  # padding and saturation say nothing about noise
                    twist = (dx * dy * (yy - xx) + (dx * dx - dy * dy) * xy) / (dx * dx + dy * dy)
                    found[n, 0], found[n, 1] = p[y, x], abs(twist)
                    found[n, 2] = (dx * dx + dy * dy) ** 0.5 / 2
                    n += 1
    return found[:n]


def noise_curve(probed: Values, least: float) -> Curve:
    """The standard deviation of random heights, which is at least `least` and never falls."""
    if not len(probed):
        return Curve(np.zeros(1), np.array([least]))
    levels, heights = probed[np.argsort(probed[:, 0])].T
    starts = (_SHARES * len(levels)).astype(int)
    starts = starts[: max(np.count_nonzero(len(levels) - starts >= 2 * LEAST_SAMPLES), 1)]
    parts = list(zip(starts, [*starts[1:], len(levels)], strict=True))
    middles = np.array([levels[(a + b) // 2] for a, b in parts])
    spread = [np.partition(heights[a:b], (b - a) // 2)[(b - a) // 2] / 0.6745 for a, b in parts]
    rising = isotonic_regression(spread, weights=np.diff([*starts, len(levels)])).x
    return Curve(middles, np.maximum(rising, least)).in_proportion(within=1.6)
