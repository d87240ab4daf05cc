"""Growing cells from their nuclei in a stack, by a seeded watershed."""

import numpy as np
import scipy
import skimage
from numpy.typing import ArrayLike

from napari_cellpheno.segmentation import filters2d, filters3d
from napari_cellpheno.segmentation.filters2d import Image, LabelImage
from napari_cellpheno.segmentation.filters3d import Steps
from napari_cellpheno.segmentation.masks import typical_diameter
from napari_cellpheno.segmentation.settings import CellSettings

WORKING_DIAMETER = 12  # cells are grown on a grid on which nuclei are at most this wide
# Lengths are in nucleus diameters.
RIM = 0.12
MAX_DISTANCE_UNSTAINED = 0.5
MAX_DISTANCE_STAINED = 6
BLUR = 0.06
BACKGROUND_WIDTH = 6
# A cell ends at this fraction of the stain around the nuclei; haze reaches less.
EDGE_FRACTION = 0.35
PULL = 1.0  # the distance that counts as much as e times the brightness


def grow_volume_cells(
    body: ArrayLike | None, seeds: LabelImage, steps: Steps, settings: CellSettings
) -> LabelImage:
    """`segment_cells` for a stack whose voxels have the size `steps`."""
    if not seeds.any() or settings.reach == 0:
        return seeds.copy()
    diameter = typical_diameter(filters3d.widest_sections(seeds, steps))
    grey, voxel_noise = filters3d.as_grey(seeds > 0 if body is None else body)
    grey, coarse, voxel_noise = filters3d.coarsened(
        grey, steps, voxel_noise, diameter / WORKING_DIAMETER
    )
    small = _shrunken(seeds, grey.shape)
    away, nearest = scipy.ndimage.distance_transform_edt(small == 0, coarse, return_indices=True)
    away, cells = away.astype(np.float32), small[*nearest]
    usual = MAX_DISTANCE_UNSTAINED if body is None else MAX_DISTANCE_STAINED
    # Positive inside cells; its zero level places outlines between the voxels of this grid.
    margin = (settings.reach or max(2, usual * diameter)) + 0.01 - away
    if body is not None:
        rim = max(1.5 * coarse[2], RIM * diameter)
        signal, level = _stain(grey, voxel_noise, coarse, away, diameter)
        level /= settings.body_sensitivity
        margin = np.minimum(margin, np.maximum(np.minimum(signal / level - 1, 1), rim - away))
        terrain = away / (PULL * diameter) - np.log(np.maximum(signal, 0) + level)
        cells = skimage.segmentation.watershed(terrain, cells * (away < rim), mask=margin > 0)
    cells = filters3d.enlarge(cells * (margin > 0), margin, seeds.shape)
    np.copyto(cells, seeds, where=seeds > 0)
    return cells


def _shrunken(seeds: LabelImage, shape: tuple[int, ...]) -> LabelImage:
    """The seeds on a coarser grid; ones too small to hit a grid point are kept."""
    small = filters3d.regridded(seeds, shape)
    inside = np.flatnonzero(seeds)
    lost = inside[np.isin(seeds.take(inside), small[small > 0], invert=True)]
    places = np.transpose(np.unravel_index(lost, seeds.shape)) * shape // seeds.shape
    small[*places.T] = seeds.take(lost)
    return small


def _stain(
    grey: Image, voxel_noise: float, steps: Steps, away: Image, diameter: float
) -> tuple[Image, float]:
    """The stain above its background, in deviations of its noise, and the level where cells end."""
    signal, _ = filters3d.smoothed(grey, steps, BLUR * diameter, voxel_noise)
    # Even a full layer of cells has dark above it. The darkest voxels undershoot by their noise.
    signal -= filters2d.background(signal.min(axis=0), BACKGROUND_WIDTH * diameter / steps[2]) + 2
    # Flat cells have little above and below their nuclei, so the brighter part of a shell counts.
    around = signal[(away > 0) & (away < 0.4 * diameter)]
    usual = filters2d.quantile(around, 0.75) if len(around) else 0
    return signal, max(EDGE_FRACTION * usual, 4)
