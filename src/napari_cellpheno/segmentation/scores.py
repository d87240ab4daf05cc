"""How well two sets of outlines agree."""

import numpy as np
from numpy.typing import NDArray

from napari_cellpheno.segmentation.filters2d import LabelImage


def best_overlaps(labels: LabelImage, others: LabelImage) -> NDArray[np.float64]:
    """By number, each object's highest intersection over union (IoU) with one of the others."""
    areas, other_areas = np.bincount(labels.ravel()), np.bincount(others.ravel())
    both = (labels > 0) & (others > 0)
    pairs, shared = np.unique(
        labels[both].astype(np.int64) << 32 | others[both], return_counts=True
    )
    own, other = pairs >> 32, pairs & 0xFFFFFFFF
    best = np.zeros(len(areas))
    np.maximum.at(best, own, shared / (areas[own] + other_areas[other] - shared))
    return best


def count_objects(labels: LabelImage) -> int:
    """How many numbers above 0 a label image uses."""
    return int(np.count_nonzero(np.bincount(labels.ravel())[1:]))
