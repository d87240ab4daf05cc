"""A batch of objects with their pixels, which is what a feature family measures."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_cellpheno.features.regions.border import Border, exposed_voxels, find_border
from napari_cellpheno.features.regions.distance import distance_to_outside
from napari_cellpheno.features.regions.hull import Hulls, measure_hulls
from napari_cellpheno.features.regions.run_length import Floats, Indices, Runs, Values
from napari_cellpheno.kernel import kernel, summing_kernel

Correction = Callable[[Values, Indices, Indices, Indices], None]
"""Changes an image's pixels in place. It is given them, and `row`, `column` and `start` of runs."""


class Objects:
    """A batch of objects with their pixels, and the geometry that families share.

    Object `k` is pixels `bounds[k]` to `bounds[k + 1]`. `values` is (channels, pixels) in the
    images' own units, and `unit` is the fraction of each channel's full scale that 1 stands for.
    Pixels that are not finite are zeroed, and `non_finite` (objects, channels) says where.
    `corrections` are by the position of their image.
    """

    def __init__(
        self,
        runs: Runs,
        images: Sequence[NDArray[Any]],
        spacing: Floats,
        corrections: Mapping[int, Correction] | None = None,
    ) -> None:
        self.runs = runs
        self.spacing = spacing
        self.bounds: Indices = runs.start[runs.first]
        self.area: Indices = np.diff(self.bounds)
        self.count = len(self.area)
        self.channels = len(images)
        self.unit = np.array(
            [1 / np.iinfo(image.dtype).max if image.dtype.kind in "iu" else 1 for image in images],
            float,
        )
        self.values = runs.gathered(images)
        for channel, correct in (corrections or {}).items():
            correct(self.values[channel], runs.row, runs.column, runs.start)
        self.non_finite = np.zeros((self.count, self.channels), bool)
        if any(image.dtype.kind == "f" for image in images):
            finite = np.isfinite(self.values)
            if not finite.all():
                self.values[~finite] = 0
                self.non_finite = np.logical_or.reduceat(~finite, self.bounds[:-1], axis=1).T

    def zeros(self, features: int) -> Floats:
        """Zeros of shape (objects, channels, features), for a kernel to fill."""
        return np.zeros((self.count, self.channels, features))

    @cached_property
    def summary(self) -> Floats:
        """(objects, channels, 5): sum, mean, standard deviation, minimum and maximum."""
        return summarise(self.bounds, self.values)

    @cached_property
    def standardised(self) -> Values:
        """`values` with mean 0 and standard deviation 1 in each object; NaN in a flat one."""
        out = np.empty_like(self.values)
        _standardise(self.bounds, self.values, self.summary, out)
        return out

    @cached_property
    def border(self) -> Border:
        return find_border(self.runs)

    @cached_property
    def edge(self) -> Indices:
        """The pixels that have a side on the outside, other than where the field ends."""
        if len(self.runs.shape) == 2:
            return self.border.pixels[self.border.exposed]
        return exposed_voxels(self.runs)

    @cached_property
    def depth(self) -> Values:
        """Each pixel's distance to the nearest one outside its object."""
        return distance_to_outside(self.runs)

    @cached_property
    def depth_summary(self) -> tuple[Floats, Floats]:
        """The mean and the greatest `depth` of each object."""
        _, mean, _, _, greatest = summarise(self.bounds, self.depth[None])[:, 0].T.copy()
        return mean, greatest

    @cached_property
    def hulls(self) -> Hulls:
        return measure_hulls(self.runs)


def summarise(bounds: Indices, values: Values) -> Floats:
    """(objects, channels, 5): sum, mean, standard deviation, minimum and maximum."""
    out = np.full((len(bounds) - 1, len(values), 5), np.nan)
    _summarise(bounds, values, out)
    return out


@summing_kernel
def _summarise(bounds: Indices, values: Values, out: Floats) -> None:
    for k in range(len(out)):
        for channel in range(len(values)):
            pixels, result = values[channel, bounds[k] : bounds[k + 1]], out[k, channel]
            if len(pixels) == 0:
                continue
            # Sums are taken from one of the pixels, so that a flat object has no spread at all.
            origin, total, squares = np.float64(pixels[0]), 0.0, 0.0
            low = high = _in_order(np.float32(pixels[0]).view(np.int32))
            for i in range(len(pixels)):
                total += pixels[i] - origin
                squares += (pixels[i] - origin) ** 2
            for i in range(len(pixels)):
                rank = _in_order(np.float32(pixels[i]).view(np.int32))
                low, high = min(low, rank), max(high, rank)
            result[0] = total + origin * len(pixels)
            result[1] = origin + total / len(pixels)
            result[2] = math.sqrt((squares - total * total / len(pixels)) / len(pixels))
            result[3] = np.int32(_in_order(low)).view(np.float32)
            result[4] = np.int32(_in_order(high)).view(np.float32)


@kernel
def _in_order(bits: np.int32) -> np.int32:
    """Turns a float's bits into an integer that sorts as it does, and back.

    The least and greatest of integers vectorise, and those of floats do not.
    """
    return np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF))


@summing_kernel
def _standardise(bounds: Indices, values: Values, summary: Floats, out: Values) -> None:
    for k in range(len(summary)):
        for channel in range(len(values)):
            pixels = values[channel, bounds[k] : bounds[k + 1]]
            scores = out[channel, bounds[k] : bounds[k + 1]]
            mean, deviation = summary[k, channel, 1], summary[k, channel, 2]
            for i in range(len(pixels)):
                scores[i] = (pixels[i] - mean) / deviation
