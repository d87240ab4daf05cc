"""A projection of cells onto principal components, in which distances are cheap."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from napari_cellpheno.classifiers.arrays import Array, evenly_spaced
from napari_cellpheno.classifiers.distances import squared_lengths
from napari_cellpheno.classifiers.scaling import Scaling

_AXES = 47
_SAMPLE = 2000
_BLOCK = 512


@dataclass(frozen=True)
class PcaProjection:
    """A pool's leading principal components, and last the length of what they leave out.

    A rare phenotype hardly shapes the components, but it stands out in that last coordinate.
    Two cells of the pool are on average at a squared distance of up to 2.
    """

    scaling: Scaling
    axes: Array

    @classmethod
    def learn(cls, pool: Array) -> Self:
        """The projection that suits a pool of raw features."""
        scaling = Scaling.for_distances(pool)
        sample = scaling.apply(evenly_spaced(pool, _SAMPLE))
        return cls(scaling, leading_subspace(sample, _AXES))

    def apply(self, X: Array) -> Array:
        """The coordinates of rows of raw features."""
        points = []
        for scaled in scaled_blocks(self.scaling, X):
            inside = scaled @ self.axes
            outside = squared_lengths(scaled) - squared_lengths(inside)
            points.append(np.column_stack([inside, np.sqrt(np.maximum(outside, 0))]))
        return np.concatenate(points)


def leading_subspace(rows: Array, count: int) -> Array:
    """Orthonormal columns that about span the rows' leading principal components."""
    axes = np.random.default_rng(0).standard_normal((rows.shape[1], count), np.float32)
    for _ in range(2):  # subspace iteration: only the span matters, not each component
        axes = np.linalg.qr(rows.T @ (rows @ axes))[0]
    return axes


def scaled_blocks(scaling: Scaling, X: Array) -> Iterator[Array]:
    """The scaled rows, a block at a time, so that no scaled copy of a large pool is held."""
    for start in range(0, len(X), _BLOCK):
        yield scaling.apply(X[start : start + _BLOCK])
