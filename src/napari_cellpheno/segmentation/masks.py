"""Operations on label images."""

from typing import Any

import cv2
import numpy as np
import scipy
from numpy.typing import ArrayLike, NDArray

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.segmentation import filters3d
from napari_cellpheno.segmentation.filters2d import (
    LabelImage,
    Mask,
    border_pixels,
    weighted_quantile,
)


def checked_labels(labels: ArrayLike, *shapes: tuple[int, ...]) -> LabelImage:
    """A 2D or 3D int32 label image that fits images of the given shapes, or a clear refusal."""
    array = np.asarray(labels)
    if array.ndim not in (2, 3) or not array.size or array.dtype.kind not in "bui":
        raise CellphenoError(
            f"Cannot use {array.dtype} values of shape {array.shape} as a mask: it must be a 2D "
            "or 3D image of whole numbers, one per object, such as a Labels layer."
        )
    if others := [shape for shape in shapes if shape != array.shape]:
        raise CellphenoError(
            f"A mask of shape {array.shape} does not fit an image of shape {others[0]}. "
            "Take both from the same field."
        )
    if array.min() < 0 or array.max() > np.iinfo(np.int32).max:
        raise CellphenoError(
            f"Cannot use a mask numbered from {array.min()} to {array.max()}: numbers must lie "
            "between 0 and 2,147,483,647. Renumber its objects."
        )
    return np.ascontiguousarray(array, np.int32)


def cytoplasm(cells: ArrayLike, nuclei: ArrayLike) -> LabelImage:
    """Remove the nuclei from their cells.

    Parameters
    ----------
    cells, nuclei
        Label images of one shape, (y, x) or (z, y, x).

    Returns
    -------
    numpy.ndarray
        An int32 label image of each cell without its nucleus, under the cell's number.

    Examples
    --------
    >>> cytoplasm([[3, 3, 3, 0]], [[0, 3, 0, 0]]).tolist()
    [[3, 0, 3, 0]]
    """
    whole = checked_labels(cells)
    return np.where(checked_labels(nuclei, whole.shape) > 0, 0, whole)


def match_nuclei(cells: ArrayLike, nuclei: ArrayLike, *, keep_apart: bool = False) -> LabelImage:
    """Give each nucleus the number of the cell that holds most of it.

    Parameters
    ----------
    cells, nuclei
        Label images of one shape, (y, x) or (z, y, x), numbered independently.
    keep_apart
        Leave a gap of one pixel between touching nuclei of one cell, so that they can be counted.

    Returns
    -------
    numpy.ndarray
        An int32 label image of the nuclei, clipped by their cells. Two nuclei of one cell share
        its number, and a nucleus that touches no cell is dropped.

    Examples
    --------
    >>> match_nuclei([[5, 5, 5, 8, 0]], [[0, 1, 1, 1, 2]]).tolist()
    [[0, 5, 5, 0, 0]]
    """
    whole = checked_labels(cells)
    inner = checked_labels(nuclei, whole.shape)
    shared = (whole > 0) & (inner > 0)
    pairs, pair_of_pixel, overlap = np.unique(
        inner[shared].astype(np.int64) << 32 | whole[shared],
        return_inverse=True,
        return_counts=True,
    )
    largest_first = np.argsort(-overlap, kind="stable")
    chosen = np.zeros(len(pairs), bool)
    chosen[largest_first[np.unique(pairs[largest_first] >> 32, return_index=True)[1]]] = True
    matched = np.zeros_like(whole)
    matched[shared] = whole[shared] * chosen[pair_of_pixel]
    if keep_apart:
        for number, box in _shared_cells(pairs[chosen], matched):
            own = np.where(matched[box] == number, inner[box], 0)
            matched[box][(own > 0) & (scipy.ndimage.maximum_filter(own, 3) > own)] = 0
    return matched


def _shared_cells(pairs: NDArray[np.int64], matched: LabelImage) -> list[tuple[int, Any]]:
    """The number and the box of each cell that is in several pairs of a nucleus and its cell."""
    hosts, counts = np.unique(pairs & 0xFFFFFFFF, return_counts=True)
    shared = hosts[counts > 1]
    ranks = np.isin(matched, shared) * (np.searchsorted(shared, matched) + 1)
    return list(zip(shared.tolist(), scipy.ndimage.find_objects(ranks), strict=True))


def touching_border(labels: ArrayLike) -> LabelImage:
    """Find the objects that the edge of the field cuts.

    Parameters
    ----------
    labels
        A (y, x) or (z, y, x) label image. The top and bottom planes of a stack are no edge.

    Returns
    -------
    numpy.ndarray
        Their numbers, in ascending order.

    Examples
    --------
    >>> touching_border([[0, 0, 2], [0, 1, 0], [0, 0, 0]]).tolist()
    [2]
    """
    array = checked_labels(labels)
    numbers = np.unique(border_pixels(array if array.ndim == 2 else np.moveaxis(array, 0, -1)))
    return numbers[numbers > 0]


def typical_diameter(areas: NDArray[Any]) -> float:
    """The median diameter, with objects counted by their width so that specks matter little."""
    diameters = 2 * np.sqrt(areas / np.pi)
    return weighted_quantile(diameters, diameters, 0.5)


def typical_width(labels: LabelImage, steps: filters3d.Steps) -> float:
    """The `typical_diameter` of a mask's objects; in a stack, of their widest sections."""
    if labels.ndim == 3:
        return typical_diameter(filters3d.widest_sections(labels, steps))
    return typical_diameter(np.unique(labels[labels > 0], return_counts=True)[1])


def renumbered(labels: LabelImage, wanted: Mask) -> LabelImage:
    """Only the objects whose numbers are `wanted`, numbered from 1 in their old order."""
    wanted = np.r_[False, wanted[1:]]
    numbers: LabelImage = np.cumsum(wanted, dtype=np.int32) * wanted
    return numbers.take(labels)


def fill_holes(labels: LabelImage) -> None:
    """Give each object whatever it alone encloses. Gaps between objects stay."""
    for line in _hole_outlines(labels > 0, np.inf):
        around = labels[line[:, 0, 1], line[:, 0, 0]]
        if around.min() == around.max():
            cv2.fillPoly(labels, [line], (int(around[0]),))


def _hole_outlines(mask: Mask, largest: float) -> list[NDArray[Any]]:
    """The mask's pixels around each gap smaller than `largest`, the largest gap first."""
    outlines, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    # A hole's outline runs the other way round from an object's, so its signed area is positive.
    inner = [line for line in outlines if 0 < cv2.contourArea(line, oriented=True) < largest]
    return sorted(inner, key=cv2.contourArea, reverse=True)


def holes(mask: Mask, largest: float) -> tuple[LabelImage, int]:
    """Labels for the gaps smaller than `largest` that the mask encloses, and their number."""
    inner = _hole_outlines(mask, largest)
    labels = np.zeros(mask.shape, np.int32)
    for number, line in enumerate(inner, 1):
        cv2.fillPoly(labels, [line], (number,))
    return labels * ~mask, len(inner)
