"""From labels on a coarse grid to outlines on the field's own."""

from typing import cast

import cv2
import numpy as np

from napari_cellpheno.kernel import kernel
from napari_cellpheno.segmentation import filters2d
from napari_cellpheno.segmentation.filters2d import Image, LabelImage, resize

LEAST_ZOOM = 1.2  # a grid finer than the coarse one by less than this has no more detail
WINDOW = 5  # coarse pixels; the stretch of an outline that is drawn at one brightness
SMOOTHING = 0.18  # coarse pixels
FAINT = 5  # deviations of noise; edges whose brightness spreads less than this guide little


def enlarge(
    labels: LabelImage, margin: Image, shape: tuple[int, ...], guide: Image | None = None
) -> LabelImage:
    """Labels on another grid, with smooth outlines along the zero level of `margin`.

    Given the image on that grid as a `guide`, and a margin within ±0.5, outlines follow its edges.
    They never move by more than a coarse pixel.
    """
    if labels.shape == shape:
        return labels
    margin = np.copysign(np.abs(margin) + np.float32(1e-12), (labels > 0) - np.float32(0.5))
    if guide is None or len(guide) < LEAST_ZOOM * len(labels):
        return _vote(labels, resize(margin, shape))
    return _vote(labels, _guided(margin, guide))


def _guided(margin: Image, guide: Image) -> Image:
    """The margin on the guide's grid, by the fast guided filter (He and Sun 2015)."""
    slope, level = _fitted(margin, guide)
    fine = filters2d.blur(guide, SMOOTHING * len(guide) / len(margin))
    fine *= resize(slope, guide.shape)
    fine += resize(level, guide.shape)
    return fine


def _fitted(margin: Image, guide: Image) -> tuple[Image, Image]:
    """The slope and the level of `_guided`, on the margin's grid.

    Around each place the margin is fitted as a linear function of the brightness. That function
    is trusted as far as it fits and the edge stands above noise.
    """

    def mean(image: Image, width: int = WINDOW) -> Image:
        return cast(Image, cv2.blur(image, (width, width)))

    light = resize(guide, margin.shape)
    mean_light, mean_margin = mean(light), mean(margin)
    light_variance = np.maximum(mean(light * light) - mean_light**2, 0) + 1e-7
    margin_variance = mean(margin * margin) - mean_margin**2 + 0.005
    covariance = mean(light * margin) - mean_light * mean_margin
    noise = (FAINT * filters2d.pixel_noise(guide)) ** 2
    trust = np.minimum(covariance**2 / ((light_variance + noise) * margin_variance), 1)
    slope = trust * covariance / light_variance
    level = mean(trust * mean_margin - slope * mean_light, 3) + (1 - mean(trust, 3)) * margin
    return mean(slope, 3), level


@kernel
def _vote(labels: LabelImage, margin: Image) -> LabelImage:
    """The label with most bilinear weight among the four nearest.

    Where one of those is background, the pixel is too unless its `margin` is positive.
    """
    out = np.zeros(margin.shape, np.int32)
    height, width = labels.shape
    lefts, fractions = np.empty(margin.shape[1], np.uint32), np.empty(margin.shape[1])
    for x in range(margin.shape[1]):
        u = max((x + 0.5) * width / margin.shape[1] - 0.5, 0.0)
        lefts[x], fractions[x] = int(u), u - int(u)
    for y in range(margin.shape[0]):
        v = max((y + 0.5) * height / margin.shape[0] - 0.5, 0.0)
        above, below = labels[int(v)], labels[min(int(v) + 1, height - 1)]
        v -= int(v)
        for x in range(margin.shape[1]):
            left, right = lefts[x], np.uint32(min(lefts[x] + 1, width - 1))
            a, b, c, d = above[left], above[right], below[left], below[right]
            if (a ^ b) | (a ^ c) | (a ^ d) == 0:
                if a:
                    out[y, x] = a
                continue
            if margin[y, x] <= 0 and not (a and b and c and d):
                continue
            u, most = fractions[x], 0.0
            for label in (a, b, c, d):
                weight = (1 - v) * ((1 - u) * (label == a) + u * (label == b))
                weight += v * ((1 - u) * (label == c) + u * (label == d))
                if label and weight > most:
                    most, out[y, x] = weight, label
    return out
