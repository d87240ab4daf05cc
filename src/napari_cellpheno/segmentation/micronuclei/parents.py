"""Which nucleus a micronucleus belongs to, and which nuclei are micronuclei themselves."""

from typing import Any

import numpy as np
import scipy
from numpy.typing import ArrayLike, NDArray

from napari_cellpheno.segmentation.filters2d import LabelImage
from napari_cellpheno.segmentation.masks import checked_labels, typical_diameter

REACH = 2.0  # nucleus diameters; what lies further from every nucleus is debris
LARGEST = 0.6  # nucleus diameters; an outline wider than this is a nucleus, whatever it looks like


def parent_nuclei(micronuclei: ArrayLike, nuclei: ArrayLike) -> LabelImage:
    """Give each micronucleus to the nucleus whose edge is nearest.

    Parameters
    ----------
    micronuclei, nuclei
        Label images of one shape. Stacks are compared in projection.

    Returns
    -------
    numpy.ndarray
        The number of the nucleus at the index of each micronucleus's number. It is 0 at index 0,
        and where no nucleus lies within two nuclei's widths. So `parents[micronuclei]` is a label
        image in which micronuclei have their nuclei's numbers.

    Examples
    --------
    >>> parent_nuclei([[0, 0, 1, 0, 2, 0, 0]], [[7, 7, 0, 0, 0, 4, 4]]).tolist()
    [0, 7, 4]
    """
    small = checked_labels(micronuclei)
    whole = checked_labels(nuclei, small.shape)
    parents = np.zeros(small.max() + 1, np.int32)
    whole = flat(without_micronuclei(whole, small))
    if not (whole.any() and small.any()):
        return parents
    inside = whole[1:-1, 1:-1]
    edge = whole > 0
    edge[1:-1, 1:-1] &= (
        (inside != whole[:-2, 1:-1])
        | (inside != whole[2:, 1:-1])
        | (inside != whole[1:-1, :-2])
        | (inside != whole[1:-1, 2:])
    )
    *_, y, x = places = np.nonzero(small)
    numbers, owner, sizes = np.unique(small[places], return_inverse=True, return_counts=True)
    centres = np.column_stack([np.bincount(owner, axis) / sizes for axis in (y, x)])
    gaps, nearest = scipy.spatial.KDTree(np.argwhere(edge)).query(centres)
    parents[numbers] = np.where(gaps <= REACH * nucleus_diameter(whole), whole[edge][nearest], 0)
    return parents


def without_micronuclei(nuclei: LabelImage, micronuclei: LabelImage) -> LabelImage:
    """The nuclei, less the small ones that a micronucleus covers a good part of."""
    covered, overlap = np.unique(nuclei[micronuclei > 0], return_counts=True)
    if not covered.any():
        return nuclei
    numbers, volumes = _sizes(nuclei)
    flat_numbers, areas = _sizes(flat(nuclei))
    large = flat_numbers[areas > np.pi / 4 * (LARGEST * typical_diameter(areas)) ** 2]
    false = covered[overlap > 0.3 * volumes[np.searchsorted(numbers, covered)]]
    false = np.setdiff1d(false, [0, *large])
    return np.where(np.isin(nuclei, false), 0, nuclei) if len(false) else nuclei


def nucleus_diameter(nuclei: LabelImage) -> float:
    """The width of a usual nucleus, in a mask that has some."""
    return typical_diameter(_sizes(flat(nuclei))[1])


def _sizes(labels: LabelImage) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """The objects' numbers, and how many pixels each has."""
    return np.unique(labels[labels > 0], return_counts=True)


def flat(labels: LabelImage) -> LabelImage:
    """A stack of labels in projection; flat ones as they are."""
    return labels if labels.ndim == 2 else np.asarray(labels.max(axis=0))
