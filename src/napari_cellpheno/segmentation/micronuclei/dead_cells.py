"""Telling the fragments of an apoptotic nucleus from micronuclei."""

import numpy as np
import scipy
from numpy.typing import NDArray
from scipy.sparse import csgraph

from napari_cellpheno.segmentation.filters2d import (
    Image,
    LabelImage,
    Mask,
    distance,
    median,
    quantile,
)

HUDDLE = 0.55  # nucleus diameters; fragments lie this close to each other
FEWEST = 3  # in a heap
CONDENSED = 1.4  # times the brightness of an intact nucleus
ALONE = 0.7  # nucleus diameters; a nucleus further off than this is not beside it


def are_fragments(labels: LabelImage, nuclei: LabelImage, light: Image, diameter: float) -> Mask:
    """At each object's number, whether it is part of a dead cell. The arrays are flat.

    Two signs of three must hold: it lies in a heap, it is condensed, no nucleus is beside it.
    """
    fragments = np.zeros(labels.max() + 1, bool)
    y, x = np.nonzero(labels)
    if not (len(y) and nuclei.any()):
        return fragments
    numbers, owner, sizes = np.unique(labels[y, x], return_inverse=True, return_counts=True)
    tree = scipy.spatial.KDTree(
        np.column_stack([np.bincount(owner, axis) / sizes for axis in (y, x)])
    )
    links = tree.sparse_distance_matrix(tree, HUDDLE * diameter, output_type="coo_matrix")
    heaps = csgraph.connected_components(links, directed=False)[1]
    usual = median(light[nuclei > 0])
    for heap, count in enumerate(np.bincount(heaps)):
        inside = heaps[owner] == heap
        beside = _nuclear_light(y[inside], x[inside], nuclei, light, diameter)
        brightness = quantile(light[y[inside], x[inside]], 0.75)
        is_condensed = brightness > CONDENSED * max(median(beside), usual)
        fragments[numbers[heaps == heap]] = (
            sum([count >= FEWEST, is_condensed, not len(beside)]) > 1
        )
    return fragments


def _nuclear_light(
    y: NDArray[np.intp], x: NDArray[np.intp], nuclei: LabelImage, light: Image, diameter: float
) -> Image:
    """The light of the nuclei beside these pixels."""
    reach = round(ALONE * diameter)
    top, left = max(y.min() - reach, 0), max(x.min() - reach, 0)
    box = np.s_[top : y.max() + reach + 1, left : x.max() + reach + 1]
    outside = np.ones(nuclei[box].shape, bool)
    outside[y - top, x - left] = False
    gaps = distance(outside)
    return light[box][(nuclei[box] > 0) & (gaps > 0.1 * diameter) & (gaps <= reach)]
