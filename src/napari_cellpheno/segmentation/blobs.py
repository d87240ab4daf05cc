"""The size and polarity of whatever round things fill an image, before any is outlined."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from napari_cellpheno.kernel import kernel
from napari_cellpheno.segmentation.pixels import Image, blur, shrink, weighted_quantile

SIGMAS = (1.13, 1.6)  # two scales per octave, in that octave's pixels
DIAMETER_PER_SIGMA = 2.83  # a disc answers most strongly at this ratio
SIZE_POWER = 1.0
STRENGTH_POWER = 1.0
FAINT = 0.25


class Blobs(NamedTuple):
    """Round spots. Contrast is negative for dark ones."""

    diameter: NDArray[np.float64]
    contrast: NDArray[np.float64]

    def evidence(self) -> float:
        return float(np.sum(np.abs(self.contrast) ** 3 * self.diameter))

    def typical_diameter(self) -> float | None:
        if not len(self.diameter):
            return None
        contrast = np.abs(self.contrast)
        strong = weighted_quantile(contrast, contrast**3 * self.diameter, 0.3)
        weights = np.minimum(contrast, strong) ** STRENGTH_POWER * self.diameter**SIZE_POWER
        return weighted_quantile(self.diameter, weights * (contrast >= FAINT * strong), 0.5)


def find_blobs(grey: Image) -> tuple[Blobs, Blobs]:
    """Bright and dark maxima of the Hessian's determinant over place and scale."""
    sigmas, layers = zip(*_scale_space(grey), strict=True)
    found = np.concatenate([_peaks(layers, level) for level in range(len(layers))])
    diameter = DIAMETER_PER_SIGMA * sigmas[0] * np.sqrt(2) ** found[:, 0]
    bright = found[:, 1] > 0
    return Blobs(diameter[bright], found[bright, 1]), Blobs(diameter[~bright], found[~bright, 1])


def _scale_space(grey: Image) -> Iterator[tuple[float, Image]]:
    octave, pixel = shrink(grey, 2), 2
    while True:
        for sigma in SIGMAS:
            yield sigma * pixel, _roundness(blur(octave, sigma)) * np.float32(sigma**2)
        if min(octave.shape) < 12:
            return
        octave, pixel = shrink(octave, 2), pixel * 2


@kernel
def _roundness(image: Image) -> Image:
    """Root of the Hessian's determinant: 0 on edges and saddles, negative in dark spots."""
    height, width = image.shape
    out = np.zeros_like(image)
    for y in range(1, height - 1):
        up, row, down = image[y - 1], image[y], image[y + 1]
        for x in range(1, width - 1):
            xx = row[x - 1] + row[x + 1] - row[x] - row[x]
            yy = up[x] + down[x] - row[x] - row[x]
            xy = (up[x - 1] + down[x + 1] - up[x + 1] - down[x - 1]) * np.float32(0.25)
            root = np.sqrt(max(xx * yy - xy * xy, np.float32(0)))
            out[y, x] = root if xx < 0 else -root
    return out


def _peaks(layers: tuple[Image, ...], level: int) -> NDArray[np.float64]:
    """Rows of (fractional level, signed contrast), for the spots strongest at this level."""
    layer = layers[level]
    size = np.abs(layer)
    floor = 0.03 * max(float(size.max()), 1e-6)
    peak = (size >= cv2.dilate(size, np.ones((3, 3), np.uint8))) & (size > floor)
    y, x = np.divmod(np.flatnonzero(peak), layer.shape[1])
    sign = np.sign(layer[y, x])
    profile = np.array(
        [
            sign
            * other[
                ((y + 0.5) * other.shape[0] / layer.shape[0]).astype(np.intp),
                ((x + 0.5) * other.shape[1] / layer.shape[1]).astype(np.intp),
            ]
            for other in layers
        ]
    )
    best = profile.argmax(axis=0) == level
    here = profile[level, best]
    finer, coarser = (
        profile[i, best] if 0 <= i < len(layers) else 0 for i in (level - 1, level + 1)
    )
    shift = 0.5 * (coarser - finer) / np.maximum(2 * here - finer - coarser, 1e-12)
    return np.column_stack([level + shift, here * sign[best]])
