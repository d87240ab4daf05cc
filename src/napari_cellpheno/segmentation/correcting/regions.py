"""The geometry that gestures and brush strokes share, in 2D and 3D."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self, TypeAlias, cast

import cv2
import numpy as np
import scipy
import skimage
from numpy.typing import NDArray

from napari_cellpheno.segmentation.filters2d import LabelImage, Mask

Box: TypeAlias = tuple[slice, ...]
Path: TypeAlias = NDArray[np.int32]
"""A row of x, y and in a stack z for each point."""
Grow: TypeAlias = Callable[[Box, LabelImage], LabelImage]
"""From a part of the field and the nuclei in it, to their cells."""

CRUMB = 0.12  # a part with less than this fraction of its object is a slip of the hand


class Outlines(NamedTuple):
    """A field's cells, and their nuclei under the same numbers. `nuclei` may be blank."""

    cells: LabelImage
    nuclei: LabelImage

    def copy(self) -> Self:
        return type(self)(self.cells.copy(), self.nuclei.copy())

    def within(self, box: Box) -> Self:
        """A view of a part of the field."""
        return type(self)(self.cells[box], self.nuclei[box])

    def unused_number(self) -> int:
        return int(max(self.cells.max(), self.nuclei.max())) + 1


def box_around(region: Mask, margin: float = 0) -> Box:
    """The smallest box that holds a region, which must not be empty, and a margin."""
    box = []
    for axis in range(region.ndim):
        others = tuple(each for each in range(region.ndim) if each != axis)
        taken = np.flatnonzero(region.any(axis=others))
        box.append(slice(max(0, taken[0] - int(margin)), taken[-1] + 1 + int(margin)))
    return tuple(box)


def parts(labels: NDArray[Any]) -> LabelImage:
    """A number for each connected part of each object. A diagonal line parts them."""
    return cast(LabelImage, skimage.measure.label(labels, connectivity=1).astype(np.int32))


def main_parts(region: Mask) -> LabelImage:
    """`parts` of a region, without its crumbs."""
    found = parts(region)
    return cast(LabelImage, found * (np.bincount(found.ravel()) >= CRUMB * region.sum())[found])


def numbers_in(labels: NDArray[Any]) -> list[int]:
    """The numbers of the objects that are present, in ascending order."""
    return cast(list[int], np.unique(labels[labels > 0]).tolist())


def commonest(labels: NDArray[Any]) -> tuple[int, float]:
    """The number, other than 0, that most of these pixels have, and their share of all."""
    numbers, counts = np.unique(labels[labels > 0], return_counts=True)
    return (int(numbers[counts.argmax()]), counts.max() / labels.size) if len(numbers) else (0, 0)


def widened(region: Mask) -> Mask:
    """A region and the pixels beside it."""
    return cast(Mask, scipy.ndimage.binary_dilation(region))


def shared_out(region: Mask, seeds: LabelImage) -> LabelImage:
    """Each pixel of a region under the number of the nearest seed, by a path within it if any."""
    away, nearest = scipy.ndimage.distance_transform_edt(seeds == 0, return_indices=True)
    reached = skimage.segmentation.watershed(away, seeds, mask=region | (seeds > 0))
    return cast(LabelImage, np.where(reached > 0, reached, seeds[*nearest]) * region)


def drawn(path: Path, shape: tuple[int, ...], *, filled: bool = False) -> Mask:
    """The pixels of one plane that a path passes through or, if `filled`, encloses."""
    plane = np.zeros(shape[-2:], np.uint8)
    points = [np.ascontiguousarray(np.r_[path[:, :2], path[-1:, :2]])]
    if filled:
        cv2.fillPoly(plane, points, (1,))
    else:
        cv2.polylines(plane, points, False, (1,))
    return plane.view(bool)
