"""A label image as horizontal runs of pixels, grouped by object."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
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
        begins, flat = np.empty(mask.shape, bool), mask.ravel()
        np.not_equal(flat[1:], flat[:-1], out=begins.ravel()[1:])
        begins[:, :1] = True
        position = np.flatnonzero(begins)
        length = np.diff(position, append=mask.size)
        row, column = np.divmod(position, max(mask.shape[1], 1))
        label = flat[position]
        inside = np.flatnonzero(label)
        order = inside[np.argsort(label[inside], kind="stable")]
        labels, first = np.unique(label[order], return_index=True)
        start = np.append(0, np.cumsum(length[order]))
        return cls(labels, np.append(first, len(order)), row[order], column[order], start, shape)

    @cached_property
    def length(self) -> Indices:
        """How many pixels each run has."""
        return np.diff(self.start)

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

    def gathered(self, images: Sequence[NDArray[Any]]) -> Values:
        """(images, pixels): the objects' pixels in C-ordered images of the field."""
        values = np.empty((len(images), self.start[-1]), np.float32)
        places = self.row * self.shape[-1] + self.column
        order = np.argsort(places)  # memory is read fastest from front to back
        runs = places[order], self.start[order], self.length[order]
        for image, out in zip(images, values, strict=True):
            flat = image.reshape(-1)
            flat.flags.writeable = False  # so that one compiled version serves either kind
            _gather(flat, *runs, out)
        return values

    def corners(self) -> Indices:
        """(runs, axes): the coordinates of each run's first pixel."""
        rows = np.divmod(self.row, max(self.shape[1], 1)) if len(self.shape) == 3 else [self.row]
        return np.transpose([*rows, self.column])

    def middles(self) -> tuple[Floats, Floats]:
        """The row and column of each run's middle."""
        return self.row.astype(float), self.column + (self.length - 1) / 2

    def mean(self, values: Floats) -> Floats:
        """The mean over each object's pixels of a value that is given for each run."""
        totals = np.add.reduceat(values * self.length, self.first[:-1])
        return totals / np.diff(self.start[self.first])

    def boxes(self) -> tuple[Indices, Indices]:
        """(objects, axes): where each bounding box begins, and where it has ended."""
        first, (*rows, column) = self.first[:-1], self.corners().T
        low = [np.minimum.reduceat(axis, first) for axis in (*rows, column)]
        high = [np.maximum.reduceat(axis, first) + 1 for axis in rows]
        high.append(np.maximum.reduceat(column + self.length, first))
        return np.transpose(low), np.transpose(high)


@kernel
def _gather(
    image: NDArray[Any], places: Indices, start: Indices, length: Indices, out: Values
) -> None:
    for run in range(len(places)):
        source, target = np.uint64(places[run]), np.uint64(start[run])
        for i in range(np.uint64(length[run])):
            out[target + i] = image[source + i]
