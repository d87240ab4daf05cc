"""A label image as horizontal runs of pixels, grouped by object."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from napari_cellpheno.kernel import kernel

Indices = NDArray[np.int64]
# Unsigned, which spares kernels the check for negative indices.
Pixels = NDArray[np.uint32]
Floats = NDArray[np.float64]
Values = NDArray[np.float32]

# Smaller batches spend more time in Python, and larger ones more memory.
_BATCH_PIXELS = 1 << 18

DIRECTIONS_3D = [step for step in product((-1, 0, 1), repeat=3) if step > (0, 0, 0)]
"""One (z, y, x) step for each of the 13 lines through a voxel and its neighbours."""


@dataclass(frozen=True)
class Runs:
    """The run-length encoding of a label image.

    Object `k` is runs `first[k]` to `first[k + 1]`, in reading order.

    Pixels are numbered run after run: run `r` holds pixels `start[r]` to `start[r + 1]`, the first
    of which is at (`row[r]`, `column[r]`) in a field of the given `shape`. The rows of a stack
    are numbered on from plane to plane.
    """

    labels: NDArray[Any]
    first: Indices
    row: Indices
    column: Indices
    start: Indices
    shape: tuple[int, ...]

    @classmethod
    def of(cls, mask: NDArray[Any]) -> Self:
        """Encode a 2D or 3D label image."""
        shape = mask.shape
        mask = mask.reshape(math.prod(shape[:-1]), shape[-1])
        begins = np.ones(mask.shape, bool)
        np.not_equal(mask[:, 1:], mask[:, :-1], out=begins[:, 1:])
        position = np.flatnonzero(begins)
        length = np.diff(position, append=mask.size)
        row, column = np.divmod(position, max(mask.shape[1], 1))
        label = mask[row, column]
        inside = np.flatnonzero(label)
        order = inside[np.argsort(label[inside], kind="stable")]
        labels, first = np.unique(label[order], return_index=True)
        start = np.append(0, np.cumsum(length[order]))
        return cls(labels, np.append(first, len(order)), row[order], column[order], start, shape)

    def batches(self) -> Iterator["Runs"]:
        """Consecutive objects, a bounded number of pixels at a time; one empty batch if none."""
        cuts = np.flatnonzero(np.diff(self.start[self.first[:-1]] // _BATCH_PIXELS)) + 1
        for low, high in pairwise([0, *cuts, len(self.labels)]):
            begin, end = self.first[low], self.first[high]
            yield Runs(
                self.labels[low:high],
                self.first[low : high + 1] - begin,
                self.row[begin:end],
                self.column[begin:end],
                self.start[begin : end + 1] - self.start[begin],
                self.shape,
            )

    def places(self, labels: NDArray[Any]) -> Indices:
        """Where each object is among `labels`, which are sorted and may be of another type."""
        return np.searchsorted(labels, self.labels.astype(labels.dtype))

    def positions(self) -> Indices:
        """Where each pixel is in the flattened field."""
        shift = self.row * self.shape[-1] + self.column - self.start[:-1]
        positions: Indices = np.repeat(shift, np.diff(self.start))
        return positions + np.arange(len(positions))

    def corners(self) -> Indices:
        """(runs, axes): the coordinates of each run's first pixel."""
        rows = np.divmod(self.row, max(self.shape[1], 1)) if len(self.shape) == 3 else [self.row]
        return np.transpose([*rows, self.column])

    def middles(self) -> tuple[Floats, Floats]:
        """The row and column of each run's middle."""
        return self.row.astype(float), self.column + (np.diff(self.start) - 1) / 2

    def mean(self, values: Floats) -> Floats:
        """The mean over each object's pixels of a value that is given for each run."""
        totals = np.add.reduceat(values * np.diff(self.start), self.first[:-1])
        return totals / np.diff(self.start[self.first])

    def boxes(self) -> tuple[Indices, Indices]:
        """(objects, axes): where each bounding box begins, and where it has ended."""
        first, (*rows, column) = self.first[:-1], self.corners().T
        low = [np.minimum.reduceat(axis, first) for axis in (*rows, column)]
        high = [np.maximum.reduceat(axis, first) + 1 for axis in rows]
        high.append(np.maximum.reduceat(column + np.diff(self.start), first))
        return np.transpose(low), np.transpose(high)

    def rows_for(self, step: tuple[int, ...]) -> tuple[Indices, int]:
        """Rows renumbered so that `step` cannot wrap into the next plane, and how many it spans."""
        height, gap = max(self.shape[1], 1), abs(step[1])
        return self.row + self.row // height * gap, step[0] * (height + gap) + step[1]

    def along(self, step: tuple[int, ...]) -> Pixels:
        """(2, voxels): as `around`, for the voxels a (z, y, x) step before and after in a stack."""
        links = np.empty((2, self.start[-1]), np.uint32)
        links[:] = np.arange(self.start[-1], dtype=np.uint32)
        row, down = self.rows_for(step)
        _link(self.first, row, self.column, self.start, down, step[2], links)
        return links

    def around(self, distance: int) -> Pixels:
        """(8, pixels): each pixel's neighbours in its object, or itself where it has none.

        Rows are up, down, left, right, up-left, down-right, up-right and down-left.
        """
        table = np.empty((8, self.start[-1]), np.uint32)
        table[:] = np.arange(self.start[-1], dtype=np.uint32)
        for pair, (down, right) in enumerate([(1, 0), (0, 1), (1, 1), (1, -1)]):
            offset = down * distance, right * distance
            links = table[2 * pair : 2 * pair + 2]
            _link(self.first, self.row, self.column, self.start, *offset, links)
        return table


@kernel
def _link(
    first: Indices,
    row: Indices,
    column: Indices,
    start: Indices,
    down: int,
    right: int,
    links: Pixels,
) -> None:
    """Merge each object's runs with a shifted copy of them, and link the pixels that coincide."""
    for k in range(len(first) - 1):
        a = b = np.uint64(first[k])
        end = np.uint64(first[k + 1])
        while a < end and b < end:
            lead = row[a] + down - row[b]
            if lead == 0:
                shift = start[b] - column[b] + column[a] + right - start[a]
                lead = start[a + np.uint64(1)] + shift - start[b + np.uint64(1)]
                low = max(start[a], start[b] - shift)
                for pixel in range(low, start[a + np.uint64(1)] - max(lead, 0)):
                    links[0, np.uint64(pixel + shift)] = pixel
                    links[1, np.uint64(pixel)] = pixel + shift
            a += np.uint64(lead <= 0)
            b += np.uint64(lead > 0)
