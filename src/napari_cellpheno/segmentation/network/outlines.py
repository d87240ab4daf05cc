"""The objects that a network found, and the way back from its scale to the field's."""

from collections.abc import Callable
from functools import cache
from importlib import resources
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from napari_cellpheno.segmentation import filters2d
from napari_cellpheno.segmentation.enlarging import enlarge
from napari_cellpheno.segmentation.filters2d import Image, LabelImage, Mask
from napari_cellpheno.segmentation.masks import fill_holes, renumbered, typical_diameter
from napari_cellpheno.segmentation.network.grouping import group_pixels
from napari_cellpheno.segmentation.network.unet import UNet

SIZE_TOLERANCE = 1.25  # objects further than this from the guessed size are found again
RETRIES = 2


@cache
def shipped_network(objects: str) -> UNet:
    """The network for "nuclei" or "cells" that `scripts/train_network.py` trained."""
    folder = resources.files("napari_cellpheno.segmentation") / objects
    with (folder / "weights.npz").open("rb") as file:
        return UNet(np.load(file))


class Outlines(NamedTuple):
    """Objects at the network's scale."""

    labels: LabelImage
    margin: Image
    """Above 0 inside objects. It places their outlines to a fraction of a pixel."""
    diameter: float
    """As measured, in pixels of the field; NaN where there are no objects."""
    evidence: float
    """How much of the field is surely objects. It decides between sizes and polarities."""
    certainty: float
    """How sure the network is of a usual one, from 0 to 1."""
    guide: Image | None = None
    """The field, if the objects' outlines are edges in it."""

    def at_full_size(self, shape: tuple[int, ...]) -> LabelImage:
        """The labels on the field's own grid, numbered from 1."""
        labels = enlarge(self.labels, self.margin, shape, self.guide)
        if labels.size < self.labels.size:  # shrinking can lose a sliver
            return renumbered(labels, np.bincount(labels.ravel()) > 0)
        return labels


class Candidates:
    """The groups of pixels in a network's prediction. Their measures are indexed by number."""

    def __init__(self, predicted: Image, diameter: float, splitting: float) -> None:
        self._predicted = predicted
        self._probability = 0.5 + 0.5 * np.tanh(predicted[0] / 2)
        self.labels = group_pixels(predicted, predicted[0] > 0, splitting, diameter)
        fill_holes(self.labels)
        self._inside = np.flatnonzero(self.labels)
        self._owner = self.labels.take(self._inside)
        self.area = np.bincount(self._owner, minlength=1)
        sure = self.pixels(self._probability)
        self.confidence = self.mean(sure, np.maximum(sure - 0.5, 0) ** 2)
        """The probability of foreground, with most weight on the group's surest pixels."""

    def pixels(self, image: Image) -> Image:
        """An image's values in all the groups."""
        return image.take(self._inside)

    def mean(self, pixels: Image, weights: Image | None = None) -> NDArray[np.float64]:
        """Each group's mean of some `pixels`."""
        if weights is None:
            return np.bincount(self._owner, pixels, 1) / np.maximum(self.area, 1)
        total = np.bincount(self._owner, pixels * weights, 1)
        return total / np.maximum(np.bincount(self._owner, weights, 1), 1e-30)

    def flow(self) -> NDArray[np.float64]:
        """The mean length of each group's flow, which is short where its centre is in doubt."""
        return self.mean(np.minimum(np.hypot(*map(self.pixels, self._predicted[1:3])), 1))

    def outlines(self, wanted: Mask, certainty: NDArray[np.float64], zoom: float) -> Outlines:
        """The `wanted` groups, of a field that the network saw at this `zoom`."""
        area = self.area[wanted]
        sure = float(area @ certainty[wanted])
        return Outlines(
            renumbered(self.labels, wanted),
            self._probability - 0.5,
            typical_diameter(area) / zoom if wanted.any() else np.nan,
            sure / self.labels.size,
            sure / max(area.sum(), 1),
        )


def at_own_size(outline: Callable[[float], Outlines], guess: float, found: Outlines) -> Outlines:
    """What was `found` at a guessed diameter or, if they measure far from it, at their own."""
    for _ in range(RETRIES):
        if not found.evidence or abs(np.log(found.diameter / guess)) < np.log(SIZE_TOLERANCE):
            break
        guess = found.diameter
        found = outline(guess)
    return found


def busiest_window(grey: Image, side: int) -> Image:
    """The square of a larger field that has the most edges. Sizes are tried out in it."""
    if grey.size <= side**2:
        return grey
    factor = 16
    edges = filters2d.slope(filters2d.shrink(grey, factor))
    width = max(side // factor, 1)
    totals = cv2.blur(edges, (width, width), anchor=(0, 0), borderType=cv2.BORDER_CONSTANT)
    corner = np.array(cv2.minMaxLoc(totals)[3][::-1]) * factor
    top, left = np.minimum(corner, np.maximum(np.subtract(grey.shape, side), 0))
    return np.ascontiguousarray(grey[top : top + side, left : left + side])
