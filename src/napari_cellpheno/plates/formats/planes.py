"""From the planes of an image of any shape to their projection, or to a (z, y, x) stack."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.formats.base import UnusableError

PixelArray: TypeAlias = NDArray[Any]

MAX_VOXELS = 2_000_000_000


def planes_of(array: PixelArray, axes: str, taken: Sequence[range]) -> Iterator[PixelArray]:
    """The planes in part of each axis. A pixel in colour has the value of its brightest sample."""
    part = array[tuple(slice(span.start, span.stop) for span in taken)]
    inner = [axes.index(axis) for axis in "SYX" if axis in axes]
    planes = np.moveaxis(part, inner, range(-len(inner), 0))
    for index in np.ndindex(planes.shape[: -len(inner)]):
        yield maximum_projection(planes[index]) if "S" in axes else planes[index]


def combine(
    planes: Iterable[PixelArray], axes: str, taken: Sequence[range], stack: bool
) -> PixelArray:
    """The planes that were taken from a file, stacked or projected."""
    if not stack:
        return maximum_projection(planes)
    depths = [len(span) for axis, span in zip(axes, taken, strict=True) if axis not in "SYX"]
    if math.prod(depths) > max(depths, default=1):
        raise UnusableError(
            "does not say which of its axes is z. Set its axes, or save it as OME-TIFF."
        )
    _check_volume(math.prod(depths), *(len(taken[axes.index(axis)]) for axis in "YX"))
    return stacked(planes, math.prod(depths))


def maximum_projection(planes: Iterable[PixelArray]) -> PixelArray:
    """The maximum projection, holding two planes at a time."""
    remaining = iter(planes)
    result = next(remaining)
    for plane in remaining:
        check_same_shape(plane.shape, result.shape)
        result = np.maximum(result, plane)
    return result


def stacked(planes: Iterable[PixelArray], count: int) -> PixelArray:
    """`count` planes in one array, holding one more at a time."""
    remaining = iter(planes)
    first = next(remaining)
    _check_volume(count, *first.shape)
    result = np.empty((count, *first.shape), first.dtype.newbyteorder("="))
    result[0] = first
    for z, plane in zip(range(1, count), remaining, strict=True):
        check_same_shape(plane.shape, first.shape)
        result = result.astype(np.promote_types(result.dtype, plane.dtype), copy=False)
        result[z] = plane
    return result


def check_same_shape(shape: tuple[int, ...], other: tuple[int, ...]) -> None:
    """Refuse two planes of one stack that differ in size."""
    if shape != other:
        raise CellphenoError("the planes of its z-stack differ in size")


def _check_volume(*shape: int) -> None:
    if math.prod(shape) > MAX_VOXELS:
        raise UnusableError(
            f"makes a stack of {' × '.join(map(str, shape))} voxels, and the limit is "
            f"{MAX_VOXELS:,}. Crop or bin it, or work in 2D."
        )
