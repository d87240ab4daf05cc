"""The rough size and polarity of whatever round things fill an image, before any is outlined."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from napari_cellpheno.kernel import kernel
from napari_cellpheno.segmentation import filters2d
from napari_cellpheno.segmentation.filters2d import Image

SIGMAS = (1.13, 1.6)  # two scales per octave, in that octave's pixels
DIAMETER_PER_SIGMA = 3.1  # 2.83 for a disc; an oval answers at a smaller scale
SMALL_CROP = 160


class Blobs(NamedTuple):
    """Round spots of one polarity."""

    diameter: NDArray[np.float64]
    contrast: NDArray[np.float64]

    def typical_diameter(self) -> float | None:
        """The size that covers most of the field. Very bright debris has no extra weight."""
        if not len(self.diameter):
            return None
        weights = np.minimum(self.contrast / self._clear_contrast(), 1) ** 3 * self.diameter
        # A nucleus outweighs its own speckles, but a spheroid must not outweigh its nuclei.
        finest = filters2d.weighted_quantile(self.diameter, weights, 0.5)
        weights *= np.minimum(self.diameter, 5 * finest) ** 2 / self.diameter
        return filters2d.weighted_quantile(self.diameter, weights, 0.5)

    def _clear_contrast(self) -> float:
        """That of a well-stained nucleus: above a host of noise spots, below a few of debris."""
        energy = (self.contrast * self.diameter) ** 2
        energy = np.minimum(energy, 10 * np.sort(energy)[-4:][0])
        return max(
            filters2d.weighted_quantile(self.contrast, energy, 0.4),
            filters2d.weighted_quantile(self.contrast, self.contrast * np.sqrt(self.diameter), 0.7),
        )


def find_blobs(grey: Image) -> tuple[Blobs, Blobs]:
    """Bright and dark maxima of the Hessian's determinant over place and scale."""
    noise = filters2d.pixel_noise(grey)
    if min(grey.shape) < SMALL_CROP:  # a nucleus that fills a crop needs background around it
        background = np.median(filters2d.border_pixels(grey))
        grey = np.pad(grey, min(grey.shape) // 2 + 8, constant_values=background)
    level, contrast = _strongest(list(_scale_space(grey)))
    diameter = DIAMETER_PER_SIGMA * 2 * SIGMAS[0] * np.sqrt(2) ** (level - 1)
    least = 3 * noise / diameter
    bright, dark = contrast > least, contrast < -least
    return Blobs(diameter[bright], contrast[bright]), Blobs(diameter[dark], -contrast[dark])


def darkness(bright: Blobs, dark: Blobs) -> float:
    """The weight of dark spots over that of bright ones.

    The gaps between cells are spots too, so the clearest count most; but among many spots,
    no few can decide.
    """
    contrasts = np.sort(np.r_[bright.contrast, dark.contrast, 0])
    most = contrasts[-1 - min(10, len(contrasts) // 50)]
    light, shade = (np.minimum(b.contrast, most) ** 4 @ b.diameter for b in (bright, dark))
    return float(shade / (light + 1e-30))


def _scale_space(grey: Image) -> Iterator[Image]:
    """The blob response at each scale, finest first."""
    grey = filters2d.halve(grey)
    # No spot is taken from this first layer: it is there to outdo noise and hot pixels.
    yield _roundness(filters2d.blur(grey, 0.8), np.float32(0.74))
    while min(grey.shape) >= 6:
        for sigma in SIGMAS:
            yield _roundness(filters2d.blur(grey, sigma), np.float32(sigma**2))
        grey = filters2d.halve(grey)


@kernel
def _roundness(image: Image, gain: np.float32) -> Image:
    """Root of the Hessian's determinant: 0 on edges and saddles, negative in dark spots."""
    height, width = image.shape
    out = np.zeros((height, width), np.float32)
    for y in range(1, height - 1):
        up, row, down = image[y - 1], image[y], image[y + 1]
        for x in range(width - 2):
            twice = row[x + 1] + row[x + 1]
            xx = row[x] + row[x + 2] - twice
            yy = up[x + 1] + down[x + 1] - twice
            xy = (up[x] + down[x + 2] - up[x + 2] - down[x]) * np.float32(0.25)
            root = gain * np.sqrt(max(xx * yy - xy * xy, np.float32(0)))
            out[y, x + 1] = root if xx < 0 else -root
    return out


def _peaks(layer: Image, level: int) -> NDArray[np.float64]:
    """Place (as fractions of height and width), signed contrast and level of a layer's extremes."""
    size = np.abs(layer)
    peak = (size >= cv2.dilate(size, filters2d.SQUARE)) & (size > 0.03 * max(size.max(), 1e-6))
    y, x = np.divmod(np.flatnonzero(peak), layer.shape[1])
    place = [(y + 0.5) / layer.shape[0], (x + 0.5) / layer.shape[1]]
    return np.array([*place, layer[y, x], np.full(len(y), level)])


def _strongest(layers: list[Image]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Fractional level and signed contrast of the peaks that no other level outdoes."""
    peaks = np.concatenate([_peaks(layers[i], i) for i in range(1, len(layers))], axis=1)
    y, x, contrast, level = peaks
    profile = np.zeros((len(layers) + 1, len(y)), np.float32)
    for row, layer in zip(profile, layers, strict=False):
        row[:] = layer[(y * layer.shape[0]).astype(np.intp), (x * layer.shape[1]).astype(np.intp)]
    profile *= np.sign(contrast)
    best = np.flatnonzero(profile.max(axis=0) <= np.abs(contrast))
    finer, here, coarser = (profile[level[best].astype(np.intp) + i, best] for i in (-1, 0, 1))
    shift = 0.5 * (coarser - finer) / np.maximum(2 * here - finer - coarser, 1e-12)
    return level[best] + shift, contrast[best]
