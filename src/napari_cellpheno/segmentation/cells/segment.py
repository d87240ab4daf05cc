"""Segmenting cells: grown from their nuclei, or else found by a network."""

from collections.abc import Sequence
from functools import reduce
from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.segmentation import filters2d, filters3d
from napari_cellpheno.segmentation.cells.joining import joined
from napari_cellpheno.segmentation.cells.label_free import find_cells
from napari_cellpheno.segmentation.cells.membranes import with_ground, with_walls
from napari_cellpheno.segmentation.cells.propagation import propagate
from napari_cellpheno.segmentation.cells.stains import body_stain, membrane_walls, toll_of
from napari_cellpheno.segmentation.cells.volume import grow_volume_cells
from napari_cellpheno.segmentation.enlarging import enlarge
from napari_cellpheno.segmentation.filters2d import Image, LabelImage
from napari_cellpheno.segmentation.masks import checked_labels, holes, typical_width
from napari_cellpheno.segmentation.settings import CellSettings, NucleiSettings
from napari_cellpheno.spacing import Spacing

WORKING_DIAMETERS = 9, 16  # cells are grown on an image shrunken until nuclei are this wide
RIM = 1.5  # pixels of that image
# Lengths are in nucleus diameters.
MAX_DISTANCE_UNSTAINED = 0.5
MAX_DISTANCE_STAINED = 6
RELIEF = 16  # the distance that costs as much as climbing to e times the brightness
WALL_TOLL = 8  # the extra length of a path along a membrane


def segment_cells(
    body: ArrayLike | Sequence[ArrayLike] | None,
    nuclei: ArrayLike | None = None,
    *,
    membrane: ArrayLike | None = None,
    spacing: Spacing = None,
    body_sensitivity: float = 1.0,
    reach: float | None = None,
    several_nuclei: bool = False,
    diameter: float | None = None,
    splitting: float = 1.0,
) -> LabelImage:
    """Grow a cell from each nucleus or, with no nuclei, outline the cells of one image.

    Without nuclei, a small network that comes with the package finds the cells in a flat image:
    phase contrast, brightfield or a body stain. `train_segmenter` teaches it your own.

    Parameters
    ----------
    body
        A (y, x) or (y, x, RGB) image, or a (z, y, x) stack, in which whole cells are stained; or
        a list of such channels. With None and no `membrane`, cells are grown by distance alone.
    nuclei
        A label image of the same size. Its numbers may be sparse. With None, only `body`,
        `body_sensitivity`, `diameter` and `splitting` apply.
    membrane
        An image in which the borders of cells are bright lines. Neighbours meet on them. Without
        a `body`, they also tell where cells end.
    spacing
        The (z, y, x) size of a voxel in µm, which is needed if those are stacks.
    body_sensitivity
        From 0.1 to 10. Raise it if outlines stop short of the cell's edge; lower it if they spill
        into the background.
    reach
        The maximum distance by which a cell may extend beyond its nucleus, in pixels of the x axis.
        Unless given, it is 6 nucleus diameters with a stain, and half of one without.
    several_nuclei
        Let nuclei that lie close together share a cell, unless a stain shows a border between them.
        The cell takes the lowest of their numbers; `match_nuclei` gives it to them all.
    diameter
        With no nuclei: the width in pixels of a circle as large as a typical cell. It is estimated
        unless given.
    splitting
        With no nuclei: from 0, which never splits, to 10. Raise it if touching cells share an
        outline; lower it if single ones are cut up.

    Returns
    -------
    numpy.ndarray
        An int32 label image shaped like `nuclei`. Each cell has its nucleus's number, and holds the
        whole nucleus and at least a thin rim, as far as its neighbours leave room. With no nuclei,
        cells are numbered from 1.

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
    settings = CellSettings.checked(
        body_sensitivity=body_sensitivity, reach=reach, several_nuclei=several_nuclei
    )
    alone = NucleiSettings.checked(diameter=diameter, splitting=splitting)
    if nuclei is None:
        if membrane is not None or reach is not None or several_nuclei:
            raise CellphenoError("membrane, reach and several_nuclei apply only with nuclei.")
        if len(bodies := _listed(body, 2)) != 1:
            raise CellphenoError("With no nuclei, cells are found in one image. Give one channel.")
        return find_cells(bodies[0], alone.changed(sensitivity=body_sensitivity), spacing)[0]
    if alone != NucleiSettings():
        raise CellphenoError("diameter and splitting apply only where no nuclei are given.")
    bodies = _listed(body, np.ndim(nuclei))
    stains = bodies if membrane is None else [*bodies, membrane]
    is_stack = np.ndim(nuclei) == 3 or filters3d.is_stack(stains[0] if stains else nuclei, spacing)
    shapes = [np.shape(s) if is_stack else filters2d.checked_image(s).shape[:2] for s in stains]
    seeds = checked_labels(nuclei, *shapes)
    steps = filters3d.checked_steps(spacing) if is_stack else np.ones(2)
    if not seeds.any() or (settings.reach == 0 and not settings.several_nuclei):
        return seeds.copy()
    diameter = typical_width(seeds, steps)
    if settings.reach == 0:
        cells = seeds
    elif is_stack:
        cells = grow_volume_cells(bodies, membrane, seeds, steps, diameter, settings)
    elif stains:
        cells = enlarge(*_on_stains(bodies, membrane, seeds, diameter, settings), seeds.shape)
        cv2.copyTo(seeds, (seeds > 0).view(np.uint8), cells)
    else:
        cells = _by_distance(seeds, settings.reach or max(2, MAX_DISTANCE_UNSTAINED * diameter))
    if settings.several_nuclei:
        return joined(cells, seeds, bodies, membrane, steps, diameter)
    return cells


def _listed(body: Any, ndim: int) -> list[ArrayLike]:
    """The channels of `body`. A list of rows is one image, and a list of images is several."""
    if isinstance(body, list | tuple) and all(np.ndim(each) >= ndim for each in body):
        return list(body)
    return [] if body is None else [body]


def _by_distance(seeds: LabelImage, reach: float) -> LabelImage:
    """Each pixel within `reach` of a seed takes the label of the nearest."""
    outside = seeds == 0
    away, nearest = cv2.distanceTransformWithLabels(
        outside.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5, labelType=cv2.DIST_LABEL_PIXEL
    )
    nearest *= away <= reach
    return cast(LabelImage, np.insert(seeds[~outside], 0, 0)[nearest])


def _on_stains(
    bodies: list[ArrayLike],
    membrane: ArrayLike | None,
    seeds: LabelImage,
    diameter: float,
    settings: CellSettings,
) -> tuple[LabelImage, Image]:
    """Cells grown over their stains on a grid as coarse as their size allows, and their margin."""
    factor = max(1, diameter / float(np.clip(diameter / 2, *WORKING_DIAMETERS)))
    diameter /= factor
    reach = MAX_DISTANCE_STAINED * diameter if settings.reach is None else settings.reach / factor
    small_seeds = _shrunken(seeds, tuple(max(1, round(side / factor)) for side in seeds.shape))
    away = filters2d.distance(small_seeds == 0)

    def coarse(image: ArrayLike) -> tuple[Image, float, Image, float]:
        grey, step = filters2d.as_grey(image)
        return filters2d.quick_shrink(grey, factor), step / factor, away / diameter, diameter

    # Positive inside cells; its zero level places outlines between the pixels of this grid.
    margin = np.ones_like(away)
    height, toll = np.zeros_like(away), np.zeros_like(away)
    if stains := [body_stain(*coarse(body)) for body in bodies]:
        excess = (stain.excess(away < RIM, diameter, settings.body_sensitivity) for stain in stains)
        margin = np.maximum(np.minimum(reduce(np.maximum, excess), 1), RIM - away)
        margin[holes(margin > 0, diameter**2)[0] > 0] = 1
        for stain in stains:
            height += stain.height() * (stain.weight / sum(each.weight for each in stains))
        toll = toll_of(height, diameter)
    np.minimum(margin, reach + 0.01 - away, out=margin)
    if membrane is not None:
        walls = membrane_walls(*coarse(membrane))
        height += np.log1p(walls**2)
        toll += WALL_TOLL * walls**2
        if not stains:
            small_seeds = with_ground(small_seeds, walls > 1, away / diameter, diameter**2)
    cells = propagate(small_seeds, height * np.float32(RELIEF * diameter), toll, margin > 0)
    if not stains:
        cells = with_walls(cells, walls > 1)
        margin = np.minimum(margin, filters2d.blur(np.where(cells > 0, 1, np.float32(-1)), 1.2))
        cells = np.maximum(with_walls(cells, margin > 0), 0) * (margin > 0)
    return cells, margin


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
