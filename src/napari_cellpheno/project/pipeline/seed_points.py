"""Between masks and points: a point for each outline, and an outline for each point."""

import numpy as np
import scipy
import skimage
from numpy.typing import NDArray

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.features.regions.run_length import Runs
from napari_cellpheno.project.storage.field_files import Cells, Mask, Masks

_DISC_RADIUS = 5


def seed_points(masks: Masks, numbers: NDArray[np.int64]) -> list[NDArray[np.int32]]:
    """x, y and in a stack z of a pixel inside each cell: in its nucleus, if it has one.

    A label put there is still in that cell when the outlines change. `numbers` ascend.
    """
    places = np.full((masks["Cells"].ndim, len(numbers)), -1, np.int32)
    for name in ("Nuclei", "Cells"):
        if name in masks and (places < 0).any():
            places = np.where(places < 0, _inner_pixels(masks[name], numbers), places)
    return list(places[::-1])


def _inner_pixels(mask: Mask, numbers: NDArray[np.int64]) -> NDArray[np.int32]:
    """Each object's centre or, if that is outside it, its deepest pixel; -1 if it is absent."""
    runs = Runs.of(mask)
    rows = runs.places(numbers)
    *across, along = runs.corners().T.astype(float)
    middles = [*across, along + (runs.length - 1) / 2]
    centres = np.rint([runs.mean(axis) for axis in middles]).astype(np.int32)
    low, high = runs.boxes()
    for k in np.flatnonzero(mask[tuple(centres)] != runs.labels):
        box = tuple(map(slice, low[k], high[k]))
        depth = scipy.ndimage.distance_transform_edt(np.pad(mask[box] == runs.labels[k], 1))
        centres[:, k] = np.unravel_index(depth.argmax(), depth.shape) + low[k] - 1
    places = np.full((mask.ndim, len(numbers)), -1, np.int32)
    places[:, rows] = centres
    return places


def mask_from_points(outlines: Mask, cells: Cells) -> Mask:
    """A mask for cells known as points: the outline that holds just that point, else a disc."""
    height, width = outlines.shape
    if ((cells.x >= width) | (cells.y >= height)).any():
        raise CellphenoError(
            f"The table places cells outside this field of {width} × {height} pixels. "
            "Give the images that it was measured on."
        )
    hit = outlines[cells.y, cells.x]
    held, points = np.unique(hit, return_counts=True)
    alone = np.isin(hit, held[(points == 1) & (held > 0)])
    mask: Mask = np.zeros(outlines.shape, np.int32)
    if alone.any():
        mask = skimage.util.map_array(outlines, hit[alone], cells.numbers[alone].astype(np.int32))
    if not alone.all():
        mask = _with_discs(mask, cells.take(~alone))
    mask[cells.y, cells.x] = cells.numbers
    return mask


def _with_discs(mask: Mask, cells: Cells) -> Mask:
    """A mask with a disc on top for each cell. Where discs overlap, the nearer cell wins."""
    padded = np.pad(mask, _DISC_RADIUS)
    down, across = np.indices((2 * _DISC_RADIUS + 1,) * 2).reshape(2, -1)
    distance = np.hypot(down - _DISC_RADIUS, across - _DISC_RADIUS)
    for step in np.argsort(-distance, kind="stable"):
        if distance[step] <= _DISC_RADIUS:
            padded[cells.y + down[step], cells.x + across[step]] = cells.numbers
    return padded[_DISC_RADIUS:-_DISC_RADIUS, _DISC_RADIUS:-_DISC_RADIUS].copy()
