"""What the network learns to predict from an image with outlines."""

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from napari_cellpheno.kernel import kernel
from napari_cellpheno.segmentation.filters2d import SQUARE, Image, LabelImage, Mask


def target_planes(labels: LabelImage) -> Image:
    """Four planes: foreground, flow down, flow across, and where two objects touch.

    The flow is the direction in which heat rises when each object is warmed at its centre, so it
    stays inside long and bent objects (Stringer et al. 2021, Nature Methods 18:100).
    """
    planes = np.zeros((4, *labels.shape), np.float32)
    planes[0] = labels > 0
    for number, box in enumerate(ndimage.find_objects(labels), 1):
        if box is not None:
            _add_flow(labels[box] == number, planes[1][box], planes[2][box])
    numbers = labels.astype(np.float32)
    highest = cv2.dilate(numbers, SQUARE)
    lowest = cv2.erode(np.where(labels > 0, numbers, np.float32(np.inf)), SQUARE)
    planes[3] = highest > lowest
    return planes


@kernel
def _add_flow(mask: Mask, down: Image, across: Image) -> None:
    """Write one object's flow, as unit vectors, into the two planes."""
    heat = _heat(mask)
    for y in range(mask.shape[0]):
        for x in range(mask.shape[1]):
            dy, dx = heat[y + 2, x + 1] - heat[y, x + 1], heat[y + 1, x + 2] - heat[y + 1, x]
            if mask[y, x] and (dy or dx):
                down[y, x], across[y, x] = dy / np.hypot(dy, dx), dx / np.hypot(dy, dx)


@kernel
def _heat(mask: Mask) -> NDArray[np.float64]:
    """The heat of an object that is warmed near its centre, with a cold margin of one pixel."""
    ys, xs = np.nonzero(mask)
    squares = (ys - ys.mean()) ** 2 + (xs - xs.mean()) ** 2
    warmth = np.exp(squares.min() - squares)
    heat = np.zeros((mask.shape[0] + 2, mask.shape[1] + 2))
    for sweep in range(mask.shape[0] + mask.shape[1]):
        for step in range(len(ys)):
            i = len(ys) - 1 - step if sweep % 2 else step  # in turn, so that no side is favoured
            y, x = ys[i] + 1, xs[i] + 1
            around = heat[y - 1, x] + heat[y + 1, x] + heat[y, x - 1] + heat[y, x + 1]
            heat[y, x] = around / 4 + warmth[i]
    return heat
