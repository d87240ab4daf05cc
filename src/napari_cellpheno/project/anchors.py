"""Where in a cell its label is put, so that other outlines will still find it in that cell."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from napari_cellpheno.project.cells import Mask, Masks


def anchors(
    masks: Masks, numbers: NDArray[np.int64]
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """x and y of a pixel inside each cell: in its nucleus, if it has one. `numbers` ascend."""
    places = np.full((2, len(numbers)), -1, np.int32)
    for name in ("Nuclei", "Cells"):
        if name in masks and (places < 0).any():
            places = np.where(places < 0, _inner_pixels(masks[name], numbers), places)
    return places[1], places[0]


def _inner_pixels(mask: Mask, numbers: NDArray[np.int64]) -> NDArray[np.int32]:
    """Each object's centre or, if that is outside it, its deepest pixel; -1 if it is absent."""
    pixels = np.flatnonzero(mask != 0)
    rows = np.searchsorted(numbers, mask.ravel()[pixels])
    areas = np.bincount(rows, minlength=len(numbers))
    sums = [np.bincount(rows, axis, len(numbers)) for axis in np.divmod(pixels, mask.shape[1])]
    centres: NDArray[np.int32] = np.rint(sums / np.maximum(areas, 1)).astype(np.int32)
    hollow = np.flatnonzero((mask[centres[0], centres[1]] != numbers) & (areas > 0))
    if len(hollow):
        ranks = np.zeros(mask.size, np.int32)
        ranks[pixels] = rows + 1
        boxes = ndimage.find_objects(ranks.reshape(mask.shape))
        for row in hollow:
            box = boxes[row]
            depth = ndimage.distance_transform_edt(np.pad(mask[box] == numbers[row], 1))
            y, x = np.unravel_index(depth.argmax(), depth.shape)
            centres[:, row] = box[0].start + y - 1, box[1].start + x - 1
    centres[:, areas == 0] = -1
    return centres
