"""The border of each object: the pixels that have a side on its outside."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_cellpheno.features.regions.boxes import boxes_of
from napari_cellpheno.features.regions.pairs import pairs_of
from napari_cellpheno.features.regions.run_length import Floats, Indices, Runs
from napari_cellpheno.kernel import kernel

# The length of outline that a border pixel stands for, by how many other border pixels it has at
# its sides (row) and corners (column). These are the weights of scikit-image's `perimeter`.
_LENGTH = np.zeros((5, 5))
_LENGTH[2:4, :3] = 1
_LENGTH[0, 2] = _LENGTH[1, 3] = np.sqrt(2)
_LENGTH[1, 1:3] = (1 + np.sqrt(2)) / 2

_OUTSIDE, _INSIDE, _ON_BORDER = 0, 1, 2
# Up, down, left, right, up-left, down-right, up-right and down-left.
_AROUND = np.array([(-1, 0), (1, 0), (0, -1), (0, 1), (-1, -1), (1, 1), (-1, 1), (1, -1)])


class Border(NamedTuple):
    """The border pixels of a batch of objects.

    Object `k` has entries `bounds[k]` to `bounds[k + 1]` of the other arrays, and `euler[k]`
    connected components less holes.

    A pixel is `exposed` unless it is on the border only because the field ends there.
    """

    bounds: Indices
    pixels: Indices
    y: Indices
    x: Indices
    exposed: NDArray[np.bool_]
    length: Floats
    euler: Indices


def find_border(runs: Runs) -> Border:
    """The border of each object in a 2D batch."""
    boxes = boxes_of(runs, 1)
    box = np.empty(boxes.size.max(initial=0), np.uint8)
    bounds = np.zeros_like(runs.first)
    found = np.empty((2, runs.start[-1]), np.int64)
    around = np.empty((8, runs.start[-1]), np.uint8)
    _trace(runs.first, runs.start, *boxes, box, bounds, found, around)
    run, along = found[:, : bounds[-1]]
    beside = around[:, : bounds[-1]]
    y, x = runs.row[run], runs.column[run] + along
    height, width = runs.shape
    in_field = np.stack([y > 0, y < height - 1, x > 0, x < width - 1])
    exposed = (in_field & (beside[:4] == _OUTSIDE)).any(axis=0)
    sides, corners = (beside == _ON_BORDER).reshape(2, 4, -1).sum(axis=1, dtype=np.uint8)
    # Euler's number is runs minus touching pairs of runs. A pair is counted at the first pixel of
    # whichever run starts further right.
    starts = np.flatnonzero(along == 0)
    up, up_left, down_left = (beside[side, starts] != _OUTSIDE for side in (0, 4, 7))
    euler = np.add.reduceat(1 - (up | up_left) - down_left, runs.first[:-1])
    length = _LENGTH.take(sides * len(_LENGTH) + corners)
    return Border(bounds, runs.start[run] + along, y, x, exposed, length, euler)


def exposed_voxels(runs: Runs) -> Indices:
    """The voxels with a side on the outside of their object, within a plane and the field."""
    exposed = np.zeros(runs.start[-1], bool)
    length = runs.length
    z, y, x = runs.corners().T
    for step, place, side in [((1, 0, 0), z, runs.shape[0]), ((0, 1, 0), y, runs.shape[1])]:
        in_field = place < side - 1, place > 0
        for covered, has_room in zip(pairs_of(runs, step).pixels(), in_field, strict=True):
            is_open = np.repeat(has_room, length)
            is_open[covered] = False
            exposed |= is_open
    exposed[runs.start[:-1][x > 0]] = True
    exposed[runs.start[1:][x + length < runs.shape[2]] - 1] = True
    return np.flatnonzero(exposed)


@kernel
def _trace(
    first: Indices,
    start: Indices,
    width: Indices,
    size: Indices,
    place: Indices,
    box: NDArray[np.uint8],
    bounds: Indices,
    found: Indices,
    around: NDArray[np.uint8],
) -> None:
    """List the run and the place in it of each border pixel, and what lies `around` it."""
    count = 0
    for k in range(len(width)):
        for i in range(size[k]):
            box[i] = _OUTSIDE
        for run in range(first[k], first[k + 1]):
            line = box[place[run] :]
            for i in range(start[run + 1] - start[run]):
                line[i] = _INSIDE
        for run in range(first[k], first[k + 1]):
            above, below = box[place[run] - width[k] :], box[place[run] + width[k] :]
            last = start[run + 1] - start[run] - 1
            for i in range(last + 1):
                if i == 0 or i == last or above[i] == _OUTSIDE or below[i] == _OUTSIDE:
                    box[place[run] + i] = _ON_BORDER
                    found[0, count], found[1, count] = run, i
                    count += 1
        bounds[k + 1] = count
        for pixel in range(bounds[k], count):
            here = place[found[0, pixel]] + found[1, pixel]
            for side in range(8):
                there = here + _AROUND[side, 0] * width[k] + _AROUND[side, 1]
                around[side, pixel] = box[np.uint64(there)]
