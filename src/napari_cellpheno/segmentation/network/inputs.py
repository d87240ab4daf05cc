"""What the network sees: an image freed of its background, its exposure and its units."""

from typing import cast

import cv2
import numpy as np
import scipy

from napari_cellpheno.segmentation import filters2d
from napari_cellpheno.segmentation.filters2d import Image

BACKGROUND_WIDTH = 72  # px; anything wider is uneven light
GROUND_WIDTH, GROUND_STEP = 180, 12  # px; the same for whole cells, and the grid it is found on
NEIGHBOURHOOD = np.ones((9, 9), np.uint8)


def above_background(image: Image) -> Image:
    """The image less its uneven background, with empty ground near 0."""
    signal = image - filters2d.background(image, BACKGROUND_WIDTH)
    return signal - np.float32(filters2d.quantile(filters2d.sample(signal), 0.2))


def usual_brightness(signal: Image, raw_noise: float | None = None) -> float:
    """That of a usual object, whatever a few bright specks have; in a blank field, above noise.

    `raw_noise` is the `pixel_noise` that the signal had, if it has been smoothed.
    """
    smooth = filters2d.blur(signal, 1.5)
    noise = filters2d.pixel_noise(signal)
    peaks = smooth[(smooth >= cv2.dilate(smooth, NEIGHBOURHOOD)) & (smooth > 2 * noise)]
    least = max(6 * noise, 1e-6)
    if not len(peaks):
        return least
    bright = np.sort(peaks)[-4:][0]
    # Among a few objects, the many ripples of a smeared or compressed ground must not count.
    lowest, low = (filters2d.quantile(filters2d.sample(smooth), part) for part in (0.05, 0.25))
    # In a packed field that level is the objects' own, so it is held below them or near noise.
    ripples = min(low + 5 * (low - lowest), max(0.3 * bright, 3 * (raw_noise or noise)))
    if peaks.max() >= ripples:
        peaks = peaks[peaks >= ripples]
    weights = np.minimum(peaks, 3 * bright) ** 1.5
    return max(filters2d.weighted_quantile(peaks, weights, 0.5), least)


def input_planes(signal: Image, brightness: float) -> Image:
    """Two planes: the signal on a logarithmic scale, and relative to the brightest place nearby.

    The first tells objects from faint debris. In the second, dim and bright objects look alike.
    """
    signal = signal / np.float32(brightness)
    nearby = cv2.blur(cv2.dilate(cv2.blur(signal, (3, 3)), NEIGHBOURHOOD), (7, 7))
    relative = np.clip(signal / (np.maximum(nearby, 0) + 0.1), -2, 2)
    return cast(Image, np.stack([0.4 * np.arcsinh(6 * signal), relative]))


def about_ground(image: Image) -> Image:
    """The image less its uneven background, where cells may be both darker and brighter than it."""
    coarse = filters2d.quick_shrink(image, GROUND_STEP)
    ground = scipy.ndimage.median_filter(coarse, GROUND_WIDTH // GROUND_STEP, mode="reflect")
    return image - filters2d.resize(filters2d.blur(ground, 2), image.shape)


def usual_contrast(signal: Image) -> float:
    """That of usual cells, however few they are; in a blank field, above noise."""
    sizes = np.abs(filters2d.sample(filters2d.blur(signal, 1)))
    weights = np.minimum(sizes, filters2d.quantile(sizes, 0.99)) ** 2
    usual = filters2d.weighted_quantile(sizes, weights, 0.35)
    return max(usual, 2 * filters2d.pixel_noise(signal), 1e-6)


def contrast_planes(signal: Image, contrast: float) -> Image:
    """Two planes: the signal on a logarithmic scale, and its detail relative to that nearby."""
    signal = signal / np.float32(contrast)
    detail = signal - filters2d.blur(signal, 3)
    nearby = cv2.blur(cv2.blur(np.abs(detail), (9, 9)), (9, 9))
    return np.stack([0.7 * np.arcsinh(2 * signal), 0.7 * np.arcsinh(detail / (nearby + 0.05))])
