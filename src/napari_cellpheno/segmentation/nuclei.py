"""Finding nuclei."""

from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import ArrayLike

from napari_cellpheno.segmentation import pixels
from napari_cellpheno.segmentation.blobs import find_blobs
from napari_cellpheno.segmentation.clumps import split_clumps
from napari_cellpheno.segmentation.masks import components, enlarge, keep
from napari_cellpheno.segmentation.pixels import Image, Labels, Mask
from napari_cellpheno.segmentation.settings import NucleiSettings

WORKING_DIAMETER = 20
SIGMA = 0.05
EDGE_REACH = 0.25
LEVEL = 0.9
FAINT = 0.15
NOISE = 6.0
SMALL = 0.06
GROUND = 3.0
FLOOR = 0.1
HOLE = 0.5


def segment_nuclei(dna: ArrayLike, **settings: Any) -> Labels:
    """Outline the nuclei in a 2D grey or RGB image; `settings` are `NucleiSettings`.

    Returns an int32 label image numbered from 1, all 0 for a blank field.
    """
    chosen = NucleiSettings.checked(**settings)
    grey, step = pixels.as_grey(dna)
    dark, diameter = chosen.polarity == "dark", chosen.diameter
    if chosen.polarity == "auto" or diameter is None:
        bright_blobs, dark_blobs = find_blobs(grey)
        if chosen.polarity == "auto":
            dark = dark_blobs.evidence() > 1.5 * bright_blobs.evidence()
        diameter = diameter or (dark_blobs if dark else bright_blobs).typical_diameter()
    if diameter is None:
        return np.zeros(grey.shape, np.int32)
    return _outline(1 - grey if dark else grey, step, diameter, chosen)


def _outline(grey: Image, step: float, diameter: float, chosen: NucleiSettings) -> Labels:
    factor = max(1, diameter / WORKING_DIAMETER)
    diameter /= factor
    smooth = pixels.blur(pixels.shrink(grey, factor), max(0.7, SIGMA * diameter))
    signal = smooth - pixels.background(smooth, GROUND * diameter)
    slope = pixels.slope(smooth)
    weight = slope * slope + np.float32(1e-14)
    level = pixels.wide_blur(signal * weight, EDGE_REACH * diameter)
    level /= pixels.wide_blur(weight, EDGE_REACH * diameter)
    typical = pixels.weighted_quantile(
        pixels.sample(signal), pixels.sample(slope) ** 2 + 1e-14, 0.5
    )
    noise = max(float(np.quantile(pixels.sample(slope), 0.15)), 0.1 * step)
    level = np.maximum(LEVEL * level, max(FLOOR * typical, 4 * noise) / chosen.sensitivity)
    margin = signal - level
    mask = _fill_holes(margin > 0, HOLE * diameter**2)
    labels = split_clumps(mask, np.clip(signal / (2 * level), 0, 1.5), diameter, chosen.splitting)
    area = np.bincount(labels.ravel())
    rim = mask & ~cv2.erode(mask.view(np.uint8), None).view(bool)
    edge = np.bincount(labels[rim], slope[rim], len(area)) / np.maximum(
        np.bincount(labels[rim], None, len(area)), 1
    )
    wanted = (area > SMALL * diameter**2) & (edge > NOISE * noise / chosen.sensitivity)
    wanted[0] = False
    if wanted.any():
        usual = pixels.weighted_quantile(edge[wanted], (area * edge)[wanted], 0.5)
        wanted &= edge > FAINT * usual / chosen.sensitivity
    return enlarge(keep(labels, wanted), margin, grey.shape)


def _fill_holes(mask: Mask, largest: float) -> Mask:
    gaps, area = components(~mask)
    return cast(Mask, mask | (area < largest).take(gaps))
