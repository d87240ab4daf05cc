"""Growing cells from their nuclei in a stack, by a seeded watershed."""

from functools import reduce

import numpy as np
import scipy
import skimage
from numpy.typing import ArrayLike

from napari_cellpheno.segmentation import filters2d, filters3d
from napari_cellpheno.segmentation.cells.membranes import with_ground, with_walls
from napari_cellpheno.segmentation.cells.stains import WALL_FRACTION
from napari_cellpheno.segmentation.filters2d import Image, LabelImage
from napari_cellpheno.segmentation.filters3d import Steps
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
WALL_HEIGHT = 3  # how many times more a membrane counts than a body stain


def grow_volume_cells(
    bodies: list[ArrayLike],
    membrane: ArrayLike | None,
    seeds: LabelImage,
    steps: Steps,
    diameter: float,
    settings: CellSettings,
) -> LabelImage:
    """`segment_cells` for a stack whose voxels have the size `steps`."""

    def coarsened(stack: ArrayLike) -> tuple[Image, Steps, float]:
        grey, voxel_noise = filters3d.as_grey(stack)
        return filters3d.coarsened(grey, steps, voxel_noise, diameter / WORKING_DIAMETER)

    greys = [coarsened(stain) for stain in (*bodies, membrane) if stain is not None]
    grid, coarse, _ = greys[0] if greys else coarsened(seeds > 0)
    small = _shrunken(seeds, grid.shape)
    away, nearest = scipy.ndimage.distance_transform_edt(small == 0, coarse, return_indices=True)
    away, cells = away.astype(np.float32), small[*nearest]
    usual = MAX_DISTANCE_STAINED if greys else MAX_DISTANCE_UNSTAINED
    # Positive inside cells; its zero level places outlines between the voxels of this grid.
    margin = (settings.reach or max(2, usual * diameter)) + 0.01 - away
    rim = max(1.5 * coarse[2], RIM * diameter)
    terrain, markers = away / (PULL * diameter), cells * (away < rim)
    if bodies:
        stains = (_stain(*grey, away, diameter) for grey in greys[: len(bodies)])
        stain = reduce(np.maximum, stains) * settings.body_sensitivity
        margin = np.minimum(margin, np.maximum(np.minimum(stain - 1, 1), rim - away))
        terrain -= np.log1p(np.maximum(stain, 0))
    if membrane is not None:
        walls = _walls(*greys[-1], away, diameter)
        terrain += WALL_HEIGHT * np.log1p(walls)
        if not bodies:
            markers = with_ground(markers, walls > 1, away / diameter, diameter**3 / coarse.prod())
            terrain = np.log1p(walls)  # distance would count against the ground
    if greys:
        cells = skimage.segmentation.watershed(terrain, markers, mask=margin > 0)
    if greys and not bodies:
        cells = with_walls(cells, walls > 1)
        margin[cells < 0] = -1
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


def _stain(grey: Image, steps: Steps, voxel_noise: float, away: Image, diameter: float) -> Image:
    """The stain above its background, scaled so that cells end at 1."""
    signal, _ = filters3d.smoothed(grey, steps, BLUR * diameter, voxel_noise)
    # Even a full layer of cells has dark above it. The darkest voxels undershoot by their noise.
    signal -= filters2d.background(signal.min(axis=0), BACKGROUND_WIDTH * diameter / steps[2]) + 2
    # Flat cells have little above and below their nuclei, so the brighter part of a shell counts.
    around = signal[(away > 0) & (away < 0.4 * diameter)]
    usual = filters2d.quantile(around, 0.75) if len(around) else 0
    return signal / max(EDGE_FRACTION * usual, 4)


def _walls(grey: Image, steps: Steps, voxel_noise: float, away: Image, diameter: float) -> Image:
    """A membrane stain above its level in the nuclei, scaled so that a wall is above 1."""
    signal, _ = filters3d.smoothed(grey, steps, BLUR * diameter, voxel_noise)
    signal = np.maximum(signal - filters2d.median(signal[away == 0]), 0)
    bright = filters2d.quantile(signal[away < 1.5 * diameter], 0.95)
    walls: Image = signal / max(WALL_FRACTION * bright, 4)
    return walls
