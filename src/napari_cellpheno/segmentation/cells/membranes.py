"""Telling cells from the ground between them by a membrane stain alone, in 2D and 3D."""

import numpy as np
import scipy

from napari_cellpheno.segmentation.filters2d import Image, LabelImage, Mask, border_pixels

GROUND = np.iinfo(np.int32).min
"""The number under which the empty ground grows against the cells."""

_FAR = 2.5  # nucleus diameters


def with_ground(seeds: LabelImage, walls: Mask, away: Image, least_size: float) -> LabelImage:
    """The seeds, and `GROUND` in each large space between walls that holds no nucleus.

    A space that is open to the field's edge may be ground that has leaked into a cell, so it is
    ground wherever it is far `away` from the nuclei, in their diameters.
    """
    spaces, count = scipy.ndimage.label(~walls)
    sizes = np.bincount(spaces.ravel(), minlength=count + 1)
    is_empty = (sizes > least_size) & (np.bincount(spaces[seeds > 0], minlength=count + 1) == 0)
    edge = border_pixels(spaces if spaces.ndim == 2 else np.moveaxis(spaces, 0, -1))
    ground = is_empty[spaces] | (np.isin(spaces, edge) & (away > _FAR))
    return np.where(ground & ~walls, np.int32(GROUND), seeds)


def with_walls(cells: LabelImage, walls: Mask) -> LabelImage:
    """The cells with their outer walls, which the ground reaches first as it starts beside them."""
    beside = scipy.ndimage.maximum_filter(cells, 3)
    return np.where((cells == GROUND) & walls & (beside > 0), beside, cells)
