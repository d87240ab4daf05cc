"""The border of each object: the pixels that have a side on its outside."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_cellpheno.features.regions.run_length import Floats, Indices, Pixels, Runs
from napari_cellpheno.kernel import kernel

# The length of outline that a border pixel stands for, by how many other border pixels it has at
# its sides (row) and corners (column). These are the weights of scikit-image's `perimeter`.
_LENGTH = np.zeros((5, 5))
_LENGTH[2:4, :3] = 1
_LENGTH[0, 2] = _LENGTH[1, 3] = np.sqrt(2)
_LENGTH[1, 1:3] = (1 + np.sqrt(2)) / 2


class Border(NamedTuple):
    """The border pixels of a batch of objects.

    Object `k` has entries `bounds[k]` to `bounds[k + 1]` of the other arrays.

    A pixel is `exposed` unless it is on the border only because the field ends there.
    """

    bounds: Indices
    pixels: Indices
    y: Indices
    x: Indices
    exposed: NDArray[np.bool_]
    length: Floats


def find_border(runs: Runs, positions: Indices, around: Pixels) -> Border:
    """The border of each object in a 2D batch."""
    outside = around[:4] == np.arange(len(positions), dtype=np.uint32)
    on_border = outside.any(axis=0)
    pixels = np.flatnonzero(on_border)
    height, width = runs.shape
    y, x = np.divmod(positions.take(pixels), max(width, 1))
    in_field = np.stack([y > 0, y < height - 1, x > 0, x < width - 1])
    exposed = (in_field & outside.take(pixels, axis=1)).any(axis=0)
    length = np.empty(len(pixels))
    _lengths(pixels, on_border, around, length)
    return Border(np.searchsorted(pixels, runs.start[runs.first]), pixels, y, x, exposed, length)


def exposed_voxels(runs: Runs) -> Indices:
    """The voxels with a side on the outside of their object, within a plane and the field."""
    itself = np.arange(runs.start[-1], dtype=np.uint32)
    exposed = np.zeros(len(itself), bool)
    length = np.diff(runs.start)
    z, y, x = runs.corners().T
    for step, place, side in [((1, 0, 0), z, runs.shape[0]), ((0, 1, 0), y, runs.shape[1])]:
        for link, in_field in zip(runs.along(step), (place > 0, place < side - 1), strict=True):
            exposed |= (link == itself) & np.repeat(in_field, length)
    exposed[runs.start[:-1][x > 0]] = True
    exposed[runs.start[1:][x + length < runs.shape[2]] - 1] = True
    return np.flatnonzero(exposed)


@kernel
def _lengths(pixels: Indices, on_border: NDArray[np.bool_], around: Pixels, out: Floats) -> None:
    """Fill `out` with the length of outline that each border pixel stands for."""
    for i in range(len(pixels)):
        pixel, sides, corners = np.uint32(pixels[i]), 0, 0
        for direction in range(4):
            side, corner = around[direction, pixel], around[direction + 4, pixel]
            sides += on_border[side] & (side != pixel)
            corners += on_border[corner] & (corner != pixel)
        out[i] = _LENGTH[sides, corners]
