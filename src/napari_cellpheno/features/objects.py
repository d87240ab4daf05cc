"""What a family of features is given, and what it returns."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_cellpheno.features.distance import distance_to_outside
from napari_cellpheno.features.hull import Hulls, measure_hulls
from napari_cellpheno.features.runs import Floats, Indices, Pixels, Runs, Values

# The four sides come first (up, down, left, right), then the corners in reading order.
AROUND = [(-1, 0), (1, 0), (0, -1), (0, 1), (-1, -1), (-1, 1), (1, -1), (1, 1)]


class Block(NamedTuple):
    """Features of a batch of objects. `values` has the shape (objects, sources, names).

    A source is the channels that the values come from: none for a shape, two for a correlation.
    Each name holds one `{}` for each of them.
    """

    names: Sequence[str]
    values: Floats
    sources: Sequence[tuple[int, ...]] = ((),)

    @classmethod
    def of_shape(cls, columns: dict[str, Any]) -> "Block":
        return cls(list(columns), np.stack(list(columns.values()), axis=-1)[:, None])

    @classmethod
    def per_channel(cls, names: Sequence[str], values: Floats) -> "Block":
        return cls(names, values, [(channel,) for channel in range(values.shape[1])])


class Objects:
    """A batch of objects with their pixels, and the groundwork that families share.

    Object `k` is pixels `bounds[k]` to `bounds[k + 1]`. `values` is (channels, pixels) in the
    images' own units, and `unit` is the share of each channel's full scale that 1 stands for.
    Pixels that are not finite are zeroed, and `spoiled` (objects, channels) says where.
    """

    def __init__(self, runs: Runs, images: Sequence[NDArray[Any]]) -> None:
        self.runs = runs
        self.bounds: Indices = runs.start[runs.first]
        self.area: Indices = np.diff(self.bounds)
        self.count = len(self.area)
        self.channels = len(images)
        self.unit = np.array(
            [1 / np.iinfo(image.dtype).max if image.dtype.kind in "iu" else 1 for image in images],
            float,
        )
        self.values: Values = np.empty((self.channels, self.bounds[-1]), np.float32)
        self.positions = runs.positions()
        with np.errstate(over="ignore"):
            for values, image in zip(self.values, images, strict=True):
                values[:] = image.take(self.positions)
        unusable = ~np.isfinite(self.values)
        self.values[unusable] = 0
        self.spoiled = self.reduce(np.logical_or, unusable)

    def reduce(self, operation: np.ufunc, values: NDArray[Any]) -> NDArray[Any]:
        """Combine (..., pixels) within each object, to (objects, ...)."""
        return np.ascontiguousarray(operation.reduceat(values, self.bounds[:-1], axis=-1).T)

    def sort(self, values: Values) -> Values:
        """Sort (..., pixels) within each object, by one vectorised sort of (object, value) keys."""
        keys = np.repeat(np.arange(self.count) << 32, self.area) + _in_order(values.view(np.int32))
        keys.sort()
        return _in_order(keys.astype(np.int32)).view(np.float32)

    def blank(self, features: int) -> Floats:
        """Zeros of shape (objects, channels, features), for a kernel to fill."""
        return np.zeros((self.count, self.channels, features))

    @cached_property
    def low(self) -> Floats:
        return self.reduce(np.minimum, self.values).astype(float)

    @cached_property
    def high(self) -> Floats:
        return self.reduce(np.maximum, self.values).astype(float)

    @cached_property
    def around(self) -> Pixels:
        """(8, pixels): each pixel's neighbours in the order of `AROUND`; itself where none."""
        return self.runs.neighbours(AROUND)

    @cached_property
    def border(self) -> NDArray[np.bool_]:
        """Whether each pixel has a side on the outside of its object."""
        return (self.around[:4] == np.arange(self.bounds[-1], dtype=np.uint32)).any(axis=0)

    @cached_property
    def depth(self) -> Values:
        """Each pixel's distance to the nearest one outside its object."""
        return distance_to_outside(self.runs, self.around[0], self.around[1])

    @cached_property
    def hulls(self) -> Hulls:
        return measure_hulls(self.runs)


def _in_order(bits: NDArray[np.int32]) -> NDArray[np.int32]:
    """Make the bits of floats sort as the floats do. The map is its own inverse."""
    return bits ^ ((bits >> 31) & 0x7FFFFFFF)
