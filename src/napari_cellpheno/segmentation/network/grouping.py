"""From predicted planes to objects: pixels follow the flow, and are grouped where they end."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array, csgraph

from napari_cellpheno.kernel import kernel
from napari_cellpheno.segmentation import filters2d
from napari_cellpheno.segmentation.filters2d import Image, LabelImage, Mask

STRIDE = 2  # steps along the flow before a pixel's path is handed on to the pixel that it reached
DOUBLINGS = 6  # paths may be 2⁶ strides long
TOUCHING = -1.5  # the log odds, along their boundary, above which two groups stay apart
# Two groups that together are small are more often one object. From a logistic regression on the
# training fields: the area, in squared diameters, that favours neither; and the weight of its log.
EVEN_AREA, AREA_WEIGHT = 1.3, 1.8


def group_pixels(
    predicted: Image, foreground: Mask, splitting: float, diameter: float | None = None
) -> LabelImage:
    """Number the objects in the foreground. Some numbers may be unused.

    `splitting` multiplies the odds that two objects touch, cubed. At 0 none are told apart.
    `diameter` is that of a usual object, if they have a usual size.
    """
    if not splitting:
        return np.asarray(cv2.connectedComponents(foreground.view(np.uint8), connectivity=4)[1])
    _, down, across, touching = predicted
    touching = touching + np.float32(3 * math.log(splitting))
    if splitting > 1:
        down, across = _repelled(down, across, touching, 2 * math.log(splitting))
    places = np.flatnonzero(foreground)
    following = _following(places, down, across)
    for _ in range(DOUBLINGS):
        following = following.take(following)
    ends = places.take(following)
    reached = np.zeros(foreground.shape, np.uint8)
    reached.put(ends, 1)
    count, centres = cv2.connectedComponents(reached)
    labels = np.zeros(foreground.shape, np.int32)
    labels.put(places, centres.take(ends))
    return _joined(labels, count, touching, diameter)


def _repelled(down: Image, across: Image, touching: Image, force: float) -> tuple[Image, Image]:
    """The flow, turned away from places where two objects may touch."""
    ridges = filters2d.blur(np.tanh(touching / 2), 1)
    slope_down, slope_across = np.gradient(ridges)
    return down - force * slope_down, across - force * slope_across


@kernel
def _following(places: NDArray[np.intp], down: Image, across: Image) -> NDArray[np.intp]:
    """For each of these places in the flattened image, which of them one stride takes it to."""
    height, width = down.shape
    onward = np.full(down.size, -1, np.int32)
    for i, place in enumerate(places):
        onward[place] = i
    following = np.empty(len(places), np.intp)
    for i, place in enumerate(places):
        y, x = float(place // width), float(place % width)
        following[i] = i
        for _ in range(STRIDE):
            dy, dx = _interpolated(down, y, x), _interpolated(across, y, x)
            length = max(math.sqrt(dy * dy + dx * dx), 1e-6)
            y = min(max(y + 0.75 * dy / length, 0), height - 1)
            x = min(max(x + 0.75 * dx / length, 0), width - 1)
            reached = onward[int(y + 0.5) * width + int(x + 0.5)]
            if reached >= 0:
                following[i] = reached
    return following


@kernel
def _interpolated(plane: Image, y: float, x: float) -> float:
    top, left = int(y), int(x)
    bottom, right = min(top + 1, plane.shape[0] - 1), min(left + 1, plane.shape[1] - 1)
    upper = plane[top, left] + (x - left) * (plane[top, right] - plane[top, left])
    lower = plane[bottom, left] + (x - left) * (plane[bottom, right] - plane[bottom, left])
    return float(upper + (y - top) * (lower - upper))


def _joined(labels: LabelImage, count: int, touching: Image, diameter: float | None) -> LabelImage:
    """The labels, with neighbours joined where no boundary is predicted between them.

    A long or lobed object can have several places where paths end.
    """
    first, second, odds = _boundaries(labels, touching)
    pairs, pair = np.unique(first * count + second, return_inverse=True)
    apart = np.bincount(pair, odds) / np.bincount(pair)
    if diameter and len(pairs):
        areas = np.bincount(labels.ravel())
        together = (areas[pairs // count] + areas[pairs % count]) / diameter**2
        apart += AREA_WEIGHT * np.log(np.minimum(together, 2 * EVEN_AREA) / EVEN_AREA)
    false = pairs[apart < TOUCHING]
    if not len(false):
        return labels
    links = coo_array((np.ones(len(false)), np.divmod(false, count)), shape=(count, count))
    return np.asarray(csgraph.connected_components(links, directed=False)[1].take(labels), np.int32)


def _boundaries(
    labels: LabelImage, touching: Image
) -> tuple[NDArray[np.int64], NDArray[np.int64], Image]:
    """For each two adjacent pixels of different objects: the lower and higher label, and odds."""
    first, second, odds = [], [], []
    for here, there in ((np.s_[:-1], np.s_[1:]), (np.s_[:, :-1], np.s_[:, 1:])):
        a, b = labels[here], labels[there]
        meeting = np.divmod(np.flatnonzero((a != b) & (a > 0) & (b > 0)), a.shape[1])
        first.append(np.minimum(a[meeting], b[meeting]))
        second.append(np.maximum(a[meeting], b[meeting]))
        odds.append(np.maximum(touching[here][meeting], touching[there][meeting]))
    return (
        np.concatenate(first, dtype=np.int64),
        np.concatenate(second, dtype=np.int64),
        np.concatenate(odds),
    )
