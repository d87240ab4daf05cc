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
    margin = np.copysign(np.abs(margin) + 1e-12, (labels > 0) - np.float32(0.5), dtype=np.float32)
    if guide is None or len(guide) < LEAST_ZOOM * len(labels):
        fine, slope, level = resize(margin, shape), np.ones_like(margin), np.zeros_like(margin)
    else:
        slope, level = _guided(margin, guide)
        fine = filters2d.blur(guide, SMOOTHING * len(guide) / len(margin))
    enlarged = fine.view(np.int32)  # written over it, since a large field has no memory to spare
    _vote(labels, fine, slope, level, enlarged)
    return enlarged


def _guided(margin: Image, guide: Image) -> tuple[Image, Image]:
    """The slope and level of the fast guided filter (He and Sun 2015), on the margin's grid.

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
def _vote(labels: LabelImage, fine: Image, slope: Image, level: Image, out: LabelImage) -> None:
    """Fill `out` with the label that has most bilinear weight among the four nearest.

    Where one of those is background, the pixel is too unless `fine * slope + level` is positive.
    """
    height, width = labels.shape
    lefts, fractions = np.empty(out.shape[1], np.uint32), np.empty(out.shape[1])
    for x in range(out.shape[1]):
        u = max((x + 0.5) * width / out.shape[1] - 0.5, 0.0)
        lefts[x], fractions[x] = int(u), u - int(u)
    for y in range(out.shape[0]):
        v = max((y + 0.5) * height / out.shape[0] - 0.5, 0.0)
        top, bottom = int(v), min(int(v) + 1, height - 1)
        above, below = labels[top], labels[bottom]
        v -= int(v)
        for x in range(out.shape[1]):
            left, right = lefts[x], np.uint32(min(lefts[x] + 1, width - 1))
            a, b, c, d = above[left], above[right], below[left], below[right]
            if (a ^ b) | (a ^ c) | (a ^ d) == 0:
                out[y, x] = a
                continue
            u, most, margin = fractions[x], 0.0, 0.0
            for row, share in ((top, 1 - v), (bottom, v)):
                margin += share * (1 - u) * (fine[y, x] * slope[row, left] + level[row, left])
                margin += share * u * (fine[y, x] * slope[row, right] + level[row, right])
            out[y, x] = 0
            if margin <= 0 and not (a and b and c and d):
                continue
            for label in (a, b, c, d):
                weight = (1 - v) * ((1 - u) * (label == a) + u * (label == b))
                weight += v * ((1 - u) * (label == c) + u * (label == d))
                if label and weight > most:
                    most, out[y, x] = weight, label
