"""What the stains of cell bodies and membranes say of each pixel of a 2D field."""

from typing import NamedTuple

import cv2
import numpy as np

from napari_cellpheno.segmentation import filters2d
from napari_cellpheno.segmentation.filters2d import Image, Mask

# Lengths are in nucleus diameters.
BACKGROUND_WIDTH = 6
EDGE_FRACTION = 0.15  # a cell ends at this fraction of the stain around the nuclei
GLOW_WIDTH = 0.25
GLOW_FRACTION = 0.75  # and where its stain falls below this fraction of that just beside it
LINE_WIDTH = 0.08
VALLEY_TOLL, RIDGE_TOLL, SLOPE_TOLL = 4, 1.5, 2
WALL_FRACTION = 0.3  # of a bright membrane; anything dimmer is no wall
SIGMA = 0.5  # pixels


class Stain(NamedTuple):
    """A channel above its background, and the level at which it stops counting."""

    signal: Image
    level: Image
    weight: float
    """From 0 for a channel that shows only noise, to 1."""

    def height(self) -> Image:
        """The logarithm of the brightness, in which dim and bright cells have like relief."""
        height: Image = np.log(np.maximum(self.signal, 0) + self.level)
        return height

    def excess(self, nuclei: Mask, diameter: float, sensitivity: float) -> Image:
        """Positive inside cells. The glow around a bright cell is outside.

        Nuclei cast no glow, or the dim cytoplasm around a bright one would be taken for it.
        """
        beside = _local_mean(self.signal, ~nuclei, GLOW_WIDTH * diameter, 0)
        glow = beside * GLOW_FRACTION**sensitivity
        excess: Image = self.signal / np.maximum(self.level / sensitivity, glow) - 1
        return excess


def body_stain(grey: Image, step: float, away: Image, diameter: float) -> Stain:
    """The stain of cell bodies. `away` is the distance from the nuclei, in their diameters."""
    signal, slope, floor = _smoothed(grey, step)
    around = (away > 0) & (away < 0.4)
    if _absorbs(signal, slope, away):
        signal = 1 - signal
    signal -= filters2d.background(signal, BACKGROUND_WIDTH * diameter)
    # An opening undershoots noise and the crown of uneven light; empty places say by how much.
    empty = (away > 1) & (signal < max(0.3 * filters2d.median(signal[around]), 2 * floor))
    signal -= _local_mean(signal, empty, 2 * diameter, 0)
    usual = filters2d.median(signal[around])
    nearby = _local_mean(signal, around, diameter, usual)
    level = np.maximum((nearby + usual) * (EDGE_FRACTION / 2), floor)
    return Stain(signal, level, float(np.clip(EDGE_FRACTION * usual / floor, 0.01, 1)))


def membrane_walls(grey: Image, step: float, away: Image, diameter: float) -> Image:
    """The thin bright lines of a membrane stain, scaled so that a wall is above 1."""
    signal, _, floor = _smoothed(grey, step)
    width = 2 * max(2, round(diameter / 3)) + 1
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (width, width))
    lines = signal - cv2.morphologyEx(signal, cv2.MORPH_OPEN, disc)
    lines = np.maximum(lines - filters2d.median(lines), 0)
    bright = filters2d.quantile(filters2d.sample(lines[away < 1.5]), 0.95)
    walls: Image = lines / max(WALL_FRACTION * bright, floor)
    return walls


def toll_of(height: Image, diameter: float) -> Image:
    """The extra cost of a pixel's length of path on a line or an edge.

    Cells meet in dark lines, and at the foot of a brighter neighbour. A bright rim must not be a
    road, along which one cell would run round the next.
    """
    smooth = filters2d.blur(height, LINE_WIDTH * diameter)
    xx, yy, xy = (
        cv2.Sobel(smooth, cv2.CV_32F, dx, dy, scale=0.25) for dx, dy in ((2, 0), (0, 2), (1, 1))
    )
    mean, spread = (xx + yy) / 2, cv2.magnitude((xx - yy) / 2, xy)  # of the two curvatures
    toll: Image = SLOPE_TOLL * filters2d.slope(height) ** 2
    toll += VALLEY_TOLL * np.maximum(spread + mean, 0) + RIDGE_TOLL * np.maximum(spread - mean, 0)
    return toll * np.float32(diameter**2)


def _smoothed(grey: Image, step: float) -> tuple[Image, Image, float]:
    """The image lightly blurred, its slope, and the most that noise adds to it."""
    signal = filters2d.blur(grey, SIGMA)
    slope = filters2d.slope(signal)
    return signal, slope, 4 * filters2d.slope_noise(grey, slope, SIGMA, step)


def _absorbs(image: Image, slope: Image, away: Image) -> bool:
    """Whether cells are dark on a bright background that, unlike stained junctions, is flat."""
    image, slope, away = map(filters2d.sample, (image, slope, away))
    near, far = away < 0.3, away > 1.5
    if far.mean() < 0.05 or not near.any():
        return False
    drop = filters2d.quantile(image[far], 0.25) - filters2d.quantile(image[near], 0.75)
    return drop > 5 * filters2d.median(slope[far])


def _local_mean(image: Image, where: Mask, sigma: float, otherwise: float) -> Image:
    """The mean of the chosen pixels nearby, fading to `otherwise` where there are none."""
    weight = where[::2, ::2].astype(np.float32)
    total, count = (filters2d.coarse_blur(x, sigma / 2) for x in (image[::2, ::2] * weight, weight))
    return filters2d.resize((total + 0.02 * otherwise) / (count + 0.02), image.shape)
