"""Cells cut out into equal tiles, and the preprocessing of Murphy's location features.

Each tile has a dark margin, so tiles laid end to end can be filtered as one image.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.features.regions.objects import Objects
from napari_cellpheno.features.regions.run_length import Floats, Indices, Runs, Values

Mask = NDArray[np.bool_]

MAX_BOX_PIXELS = 50_000_000
_MARGINS = {2: 6, 3: 1}  # in 2D, room for the edges that smoothing spreads beyond a cell
_STACK_PIXELS = 1 << 18


@dataclass(frozen=True)
class Tiles:
    """Where the pixels of some objects lie in a stack of equal tiles.

    Tile `i` of a stack of this `shape` shows object `members[i]`.

    The batch's pixels `source` lie at the places `target` of the flattened stack.
    """

    members: Indices
    shape: tuple[int, ...]
    source: Indices
    target: Indices

    def filled(self, values: NDArray[Any]) -> NDArray[Any]:
        """The stack, with these values at the objects' pixels and 0 elsewhere."""
        stack = np.zeros(self.shape, values.dtype)
        stack.ravel()[self.target] = values
        return stack


def cut_out(objects: Objects) -> Iterator[Tiles]:
    """Lay out a batch as stacks of tiles. Objects of about one size share a stack."""
    runs, margin = objects.runs, _MARGINS[len(objects.runs.shape)]
    low, high = runs.boxes()
    sides = high - low + 2 * margin
    huge = np.flatnonzero(sides.prod(axis=1) > MAX_BOX_PIXELS)
    if len(huge):
        raise CellphenoError(
            f"Object {int(runs.labels[huge[0]])} spans {sides[huge[0]].prod():,} pixels, and the "
            f"limit for pattern features is {MAX_BOX_PIXELS:,}. Give each cell its own number."
        )
    corner = runs.corners() - np.repeat(low - margin, np.diff(runs.first), axis=0)
    size = np.ceil(2 * np.log2(sides.max(axis=1)))
    for alike in (np.flatnonzero(size == each) for each in np.unique(size)):
        most = max(1, _STACK_PIXELS // sides[alike].max(axis=0).prod())
        for members in np.split(alike, range(most, len(alike), most)):
            shape = (len(members), *sides[members].max(axis=0))
            count = np.diff(runs.first)[members]
            chosen = _ranges(runs.first[members], count)
            tile, length = np.repeat(np.arange(len(members)), count), runs.length[chosen]
            place = np.ravel_multi_index((tile, *corner[chosen].T), shape)
            yield Tiles(members, shape, _ranges(runs.start[chosen], length), _ranges(place, length))


def _ranges(begin: Indices, length: Indices) -> Indices:
    """The concatenation of the ranges with these beginnings and lengths."""
    places: Indices = np.repeat(begin + length - np.cumsum(length), length)
    return places + np.arange(len(places))


def end_to_end(stack: NDArray[Any]) -> NDArray[Any]:
    """A stack of tiles as one tall image."""
    return stack.reshape(-1, *stack.shape[2:])


def tile_runs(mask: Mask) -> Runs:
    """The mask of tile `i` as object `i + 1` of the tiles laid end to end."""
    numbers = np.arange(1, len(mask) + 1, dtype=np.int32)
    return Runs.of(end_to_end(mask * numbers[:, None, None]))


@dataclass(frozen=True)
class ProteinPattern:
    """One channel of a stack of tiles.

    `intensity` is each `cell` less the background, stretched to end at 255, and `mask` is where
    that counts as fluorescence.
    """

    cell: Mask
    intensity: Values
    mask: Mask

    @cached_property
    def image(self) -> Values:
        return self.intensity * self.mask

    @cached_property
    def foreground(self) -> tuple[Indices, Indices, Values]:
        """The tile, (axis, pixel) coordinates and brightness of each pixel of the mask."""
        places = np.flatnonzero(self.mask)
        tile, *coordinates = np.unravel_index(places, self.mask.shape)
        return tile, np.array(coordinates), self.intensity.take(places)

    def total(self, values: NDArray[Any] | None = None) -> Floats:
        """For each tile, the sum of a value for each foreground pixel; by default, their number."""
        return np.bincount(self.foreground[0], values, len(self.mask)).astype(float)

    @cached_property
    def centre(self) -> Floats:
        """(axis, tile): the centre of fluorescence."""
        _, coordinates, intensity = self.foreground
        return np.array([self.total(intensity * axis) for axis in coordinates]) / self.total(
            intensity
        )


def preprocess(tiles: Tiles, values: Values, background: float) -> ProteinPattern:
    """Subtract the background from one channel, then stretch and threshold each cell."""
    tile = tiles.target // np.prod(tiles.shape[1:])
    intensity = np.maximum(values[tiles.source].astype(float) - background, 0)
    top = np.maximum.reduceat(intensity, np.searchsorted(tile, np.arange(tiles.shape[0])))
    intensity *= (255 / np.where(top > 0, top, 1))[tile]
    level = np.rint(intensity).astype(np.uint8)
    counts = np.bincount(tile * 256 + level, minlength=256 * len(top)).reshape(-1, 256)
    mask = tiles.filled(level > isodata(counts)[tile])
    stack = tiles.filled(intensity.astype(np.float32))
    if mask.ndim == 3:
        majority = cv2.medianBlur(end_to_end(mask).view(np.uint8), 3)
        mask = majority.view(bool).reshape(mask.shape) & (stack > 0)
    return ProteinPattern(tiles.filled(np.ones(len(tile), bool)), stack, mask)


def isodata(counts: Indices) -> Indices:
    """For each histogram of 256 levels, the one midway between the means below and above it.

    This is Ridler and Calvard's iteration from the mean, with the two end bins left out.
    """
    levels, rows = np.arange(1, 255), np.arange(len(counts))
    number, mass = np.cumsum(counts[:, 1:-1], axis=1), np.cumsum(counts[:, 1:-1] * levels, axis=1)
    midway = (mass / number + (mass[:, -1:] - mass) / (number[:, -1:] - number)) / 2
    following = np.where(np.isnan(midway), levels, midway).astype(np.int64)
    threshold: Indices = np.nan_to_num(mass[:, -1] / number[:, -1], nan=127).astype(np.int64)
    while ((better := following[rows, threshold - 1]) != threshold).any():
        threshold = better
    return threshold
