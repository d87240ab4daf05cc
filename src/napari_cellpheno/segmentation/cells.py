"""Growing cells from their nuclei."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from skimage.segmentation import expand_labels, watershed

from napari_cellpheno.segmentation import pixels
from napari_cellpheno.segmentation.masks import checked_labels
from napari_cellpheno.segmentation.pixels import Labels
from napari_cellpheno.segmentation.settings import CellSettings


def segment_cells(body: ArrayLike | None, nuclei: ArrayLike, **settings: Any) -> Labels:
    """Grow a cell from each nucleus; `settings` are `CellSettings`."""
    chosen = CellSettings.checked(**settings)
    seeds = checked_labels(nuclei, None if body is None else pixels.checked_image(body).shape[:2])
    if not seeds.any():
        return np.zeros_like(seeds)
    diameter = 2 * np.sqrt(np.median(np.unique(seeds[seeds > 0], return_counts=True)[1]) / np.pi)
    if body is None:
        return expand_labels(seeds, diameter / 2 if chosen.reach is None else chosen.reach)
    smooth = pixels.blur(pixels.as_grey(body)[0], 1.5)
    signal = smooth - pixels.background(smooth, 12 * diameter)
    mask = signal > 0.2 * np.median(signal[seeds > 0]) / chosen.body_sensitivity
    if chosen.reach is not None:
        mask &= expand_labels(seeds, chosen.reach) > 0
    return watershed(-smooth, seeds, mask=mask | (expand_labels(seeds, 2) > 0))
