"""The pairs of an object's pixels that lie a given step apart."""

from itertools import product
from typing import NamedTuple

import numpy as np

from napari_cellpheno.features.regions.run_length import Indices, Pixels, Runs
from napari_cellpheno.kernel import kernel

DIRECTIONS_2D = [(1, 0), (0, 1), (1, 1), (1, -1)]
"""One (y, x) step for each of the 4 lines through a pixel and its neighbours."""
DIRECTIONS_3D = [step for step in product((-1, 0, 1), repeat=3) if step > (0, 0, 0)]
"""One (z, y, x) step for each of the 13 lines through a voxel and its neighbours."""


class Pairs(NamedTuple):
    """Pairs of pixels, in stretches along a row.

    Object `k` has stretches `first[k]` to `first[k + 1]`. In stretch `s`, pixel `here[s] + i` is
    paired with `there[s] + i`, for each `i` below `length[s]`.
    """

    first: Indices
    here: Pixels
    there: Pixels
    length: Pixels

    def counts(self) -> Indices:
        """How many pairs each object has."""
        return np.diff(np.append(0, np.cumsum(self.length, dtype=np.int64))[self.first])

    def pixels(self) -> tuple[Indices, Indices]:
        """The first pixel of every pair, and the second."""
        length = self.length.astype(np.int64)
        along = np.arange(length.sum()) - np.repeat(np.cumsum(length) - length, length)
        return np.repeat(self.here, length) + along, np.repeat(self.there, length) + along


def pairs_of(runs: Runs, step: tuple[int, ...]) -> Pairs:
    """The pairs whose second pixel is a (y, x) or (z, y, x) step on from their first."""
    row, down = runs.row, step[0]
    if len(step) == 3:
        # Planes are moved apart, so that the step cannot wrap into the next one.
        height, gap = max(runs.shape[1], 1), abs(step[1])
        row, down = row + row // height * gap, step[0] * (height + gap) + step[1]
    first, stretches = np.zeros_like(runs.first), np.empty((3, 2 * len(row)), np.uint32)
    _overlap(runs.first, row, runs.column, runs.start, down, step[-1], first, stretches)
    return Pairs(first, *stretches[:, : first[-1]])


def neighbours_of(runs: Runs) -> Pixels:
    """(8, pixels): each pixel's neighbours in its 2D object, or itself where it has none."""
    table = np.tile(np.arange(runs.start[-1], dtype=np.uint32), (8, 1))
    for direction, step in enumerate(DIRECTIONS_2D):
        here, there = pairs_of(runs, step).pixels()
        table[2 * direction, there] = here
        table[2 * direction + 1, here] = there
    return table


@kernel
def _overlap(
    first: Indices,
    row: Indices,
    column: Indices,
    start: Indices,
    down: int,
    right: int,
    first_stretch: Indices,
    stretches: Pixels,
) -> None:
    """Merge each object's runs with a shifted copy of them, and list where they coincide."""
    count = 0
    for k in range(len(first) - 1):
        a = b = first[k]
        while max(a, b) < first[k + 1]:
            lead = row[a] + down - row[b]
            if lead == 0:
                shift = start[b] - column[b] + column[a] + right - start[a]
                lead = start[a + 1] + shift - start[b + 1]
                low, high = max(start[a], start[b] - shift), start[a + 1] - max(lead, 0)
                if high > low:
                    stretches[0, count], stretches[1, count] = low, low + shift
                    stretches[2, count] = high - low
                    count += 1
            a += lead <= 0
            b += lead > 0
        first_stretch[k + 1] = count
