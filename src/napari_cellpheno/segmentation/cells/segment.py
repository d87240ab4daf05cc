"""Growing cells from their nuclei."""

from typing import cast

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_cellpheno.segmentation import filters2d, filters3d
from napari_cellpheno.segmentation.cells.propagation import propagate
from napari_cellpheno.segmentation.cells.volume import grow_volume_cells
from napari_cellpheno.segmentation.filters2d import Image, LabelImage, Mask
from napari_cellpheno.segmentation.masks import checked_labels, enlarge, holes, typical_diameter
from napari_cellpheno.segmentation.settings import CellSettings
from napari_cellpheno.spacing import Spacing

WORKING_DIAMETERS = 9, 16  # cells are grown on an image shrunken until nuclei are this wide
RIM = 1.5  # pixels of that image
# Lengths are in nucleus diameters.
MAX_DISTANCE_UNSTAINED = 0.5
MAX_DISTANCE_STAINED = 6
BACKGROUND_WIDTH = 6
EDGE_FRACTION = 0.2  # a cell ends at this fraction of the stain around the nuclei
RELIEF = 16  # the distance that costs as much as climbing to e times the brightness
SIGMA = 0.5  # pixels


def segment_cells(
    body: ArrayLike | None,
    nuclei: ArrayLike,
    *,
    spacing: Spacing = None,
    body_sensitivity: float = 1.0,
    reach: float | None = None,
) -> LabelImage:
    """Grow a cell from each nucleus.

    Parameters
    ----------
    body
        A (y, x) or (y, x, RGB) image, or a (z, y, x) stack, in which whole cells are stained.
        With None, cells are grown by distance alone.
    nuclei
        A label image of the same size. Its numbers may be sparse.
    spacing
        The (z, y, x) size of a voxel in µm, which is needed if those two are stacks.
    body_sensitivity
        From 0.1 to 10. Raise it if outlines stop short of the cell's edge; lower it if they spill
        into the background.
    reach
        The maximum distance by which a cell may extend beyond its nucleus, in pixels of the x axis.
        Unless given, it is 6 nucleus diameters with a `body`, and half of one without.

    Returns
    -------
    numpy.ndarray
        An int32 label image shaped like `nuclei`. Each cell has its nucleus's number, and holds the
        whole nucleus and at least a thin rim, as far as its neighbours leave room.

    Raises
    ------
    CellphenoError
        If the arrays do not fit together, or a setting cannot be used.

    Examples
    --------
    >>> import numpy as np
    >>> nuclei = np.array([[0, 0, 4, 0, 0, 0, 0, 9, 0]])
    >>> segment_cells(None, nuclei, reach=1).tolist()
    [[0, 4, 4, 4, 0, 0, 9, 9, 9]]
    """
    settings = CellSettings.checked(body_sensitivity=body_sensitivity, reach=reach)
    if np.ndim(nuclei) == 3 or filters3d.is_stack(nuclei if body is None else body, spacing):
        seeds = checked_labels(nuclei, None if body is None else np.shape(body))
        return grow_volume_cells(body, seeds, filters3d.checked_steps(spacing), settings)
    image = None if body is None else filters2d.checked_image(body)
    seeds = checked_labels(nuclei, None if image is None else image.shape[:2])
    inside = seeds > 0
    if not inside.any() or settings.reach == 0:
        return seeds.copy()
    diameter = typical_diameter(np.unique(seeds[inside], return_counts=True)[1])
    if image is None:
        return _by_distance(seeds, settings.reach or max(2, MAX_DISTANCE_UNSTAINED * diameter))
    cells = _on_body(*filters2d.as_grey(image), seeds, diameter, settings)
    return cast(LabelImage, cv2.copyTo(seeds, inside.view(np.uint8), cells))


def _by_distance(seeds: LabelImage, reach: float) -> LabelImage:
    """Each pixel within `reach` of a seed takes the label of the nearest."""
    outside = seeds == 0
    away, nearest = cv2.distanceTransformWithLabels(
        outside.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5, labelType=cv2.DIST_LABEL_PIXEL
    )
    nearest *= away <= reach
    return cast(LabelImage, np.insert(seeds[~outside], 0, 0)[nearest])


def _on_body(
    grey: Image, step: float, seeds: LabelImage, diameter: float, settings: CellSettings
) -> LabelImage:
    """Cells grown over the stain of their bodies, on a grid as coarse as their size allows."""
    factor = max(1, diameter / float(np.clip(diameter / 2, *WORKING_DIAMETERS)))
    grey = filters2d.quick_shrink(grey, factor)
    diameter /= factor
    reach = MAX_DISTANCE_STAINED * diameter if settings.reach is None else settings.reach / factor
    small_seeds = _shrunken(seeds, grey.shape)
    away = filters2d.distance(small_seeds == 0)
    signal, level = _stain(grey, step / factor, away / diameter, diameter)
    level /= settings.body_sensitivity
    # Positive inside cells; its zero level places outlines between the pixels of this grid.
    margin = np.maximum(np.minimum(signal / level - 1, 1), RIM - away)
    margin[holes(margin > 0, diameter**2)[0] > 0] = 1
    np.minimum(margin, reach + 0.01 - away, out=margin)
    terrain: Image = np.log(np.maximum(signal, 0) + level)
    terrain *= RELIEF * diameter
    return enlarge(propagate(small_seeds, terrain, margin > 0), margin, seeds.shape)


def _shrunken(seeds: LabelImage, shape: tuple[int, ...]) -> LabelImage:
    """The seeds on a coarser grid; ones too small to hit a grid point are kept."""
    if seeds.shape == shape:
        return seeds
    small = cast(LabelImage, cv2.resize(seeds, shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT))
    starts = _run_starts(seeds)
    lost = starts[np.isin(seeds.take(starts), small.take(_run_starts(small)), invert=True)]
    y, x = np.divmod(lost, seeds.shape[1])
    small[y * shape[0] // seeds.shape[0], x * shape[1] // seeds.shape[1]] = seeds.take(lost)
    return small


def _run_starts(labels: LabelImage) -> NDArray[np.intp]:
    """A few pixels of every object: where its stretches begin in the flattened image."""
    flat = labels.ravel()
    starts: NDArray[np.intp] = np.r_[0, np.flatnonzero(flat[1:] != flat[:-1]) + 1]
    return starts[flat[starts] > 0]


def _stain(grey: Image, step: float, away: Image, diameter: float) -> tuple[Image, Image]:
    """The stain above its background, and the level at which a cell ends."""
    signal = filters2d.blur(grey, SIGMA)
    slope = filters2d.slope(signal)
    floor = 4 * filters2d.slope_noise(grey, slope, SIGMA, step)
    around = (away > 0) & (away < 0.4)
    if _absorbs(signal, slope, away):
        signal = 1 - signal
    signal -= filters2d.background(signal, BACKGROUND_WIDTH * diameter)
    # An opening undershoots noise and the crown of uneven light; empty places say by how much.
    empty = (away > 1) & (signal < max(0.3 * filters2d.median(signal[around]), 2 * floor))
    signal -= _local_mean(signal, empty, 2 * diameter, 0)
    usual = filters2d.median(signal[around])
    nearby = _local_mean(signal, around, diameter, usual)
    return signal, np.maximum((nearby + usual) * (EDGE_FRACTION / 2), floor)


def _absorbs(image: Image, slope: Image, away: Image) -> bool:
    """Whether cells are dark on a bright background that, unlike stained junctions, is flat."""
    image, slope, away = map(filters2d.sample, (image, slope, away))
    near, far = away < 0.3, away > 1.5
    if far.mean() < 0.05 or not near.any():
        return False
    drop = filters2d.quantile(image[far], 0.25) - filters2d.quantile(image[near], 0.75)
    return drop > 5 * filters2d.median(slope[far])


def _local_mean(image: Image, where: Mask, sigma: float, otherwise: float) -> Image:
    """The mean of the chosen pixels nearby, fading to `otherwise` where there are none."""
    weight = where[::2, ::2].astype(np.float32)
    total, count = (filters2d.coarse_blur(x, sigma / 2) for x in (image[::2, ::2] * weight, weight))
    return filters2d.resize((total + 0.02 * otherwise) / (count + 0.02), image.shape)
