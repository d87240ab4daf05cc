"""What the network sees: an image freed of its background, its exposure and its units."""

from typing import cast

import cv2
import numpy as np

from napari_cellpheno.segmentation import filters2d
from napari_cellpheno.segmentation.filters2d import Image

BACKGROUND_WIDTH = 72  # px; anything wider is uneven light
NEIGHBOURHOOD = np.ones((9, 9), np.uint8)


def above_background(image: Image) -> Image:
    """The image less its uneven background, with empty ground near 0."""
    signal = image - filters2d.background(image, BACKGROUND_WIDTH)
    return signal - np.float32(filters2d.quantile(filters2d.sample(signal), 0.2))


def usual_brightness(signal: Image) -> float:
    """That of a usual object, whatever a few bright specks have; in a blank field, above noise."""
    smooth = filters2d.blur(signal, 1.5)
    noise = filters2d.pixel_noise(signal)
    peaks = smooth[(smooth >= cv2.dilate(smooth, NEIGHBOURHOOD)) & (smooth > 2 * noise)]
    least = max(6 * noise, 1e-6)
    if not len(peaks):
        return least
    weights = np.minimum(peaks, 3 * np.sort(peaks)[-4:][0]) ** 1.5
    return max(filters2d.weighted_quantile(peaks, weights, 0.5), least)


def input_planes(signal: Image, brightness: float) -> Image:
    """Two planes: the signal on a logarithmic scale, and relative to the brightest place nearby.

    The first tells objects from faint debris. In the second, dim and bright objects look alike.
    """
    signal = signal / np.float32(brightness)
    nearby = cv2.blur(cv2.dilate(cv2.blur(signal, (3, 3)), NEIGHBOURHOOD), (7, 7))
    relative = np.clip(signal / (np.maximum(nearby, 0) + 0.1), -2, 2)
    return cast(Image, np.stack([0.4 * np.arcsinh(6 * signal), relative]))
