"""Squared Euclidean distances, and the RBF kernel, as one matrix product."""

import numpy as np

from napari_cellpheno.classifiers.arrays import Array

_LEAST_EXPONENT = -50  # far below this, results are denormal and slow


class Targets:
    """Points that block after block of cells is compared with."""

    def __init__(self, points: Array) -> None:
        lengths = squared_lengths(points)
        self._longest = float(lengths.max())
        self._columns = np.vstack([-2 * points.T, lengths, np.ones_like(lengths)])

    def squared_distances(self, cells: Array, factor: float = 1.0) -> Array:
        """A row for each cell, times `factor`. Rounding may leave a zero slightly negative."""
        lengths = squared_lengths(cells)
        rows = np.column_stack([cells, np.ones_like(lengths), lengths])
        distances: Array = (factor * rows) @ self._columns
        return distances

    def rbf_kernel(self, cells: Array, gamma: float) -> Array:
        """exp(−γ‖cell − point‖²)."""
        values = self.squared_distances(cells, -gamma)
        if -2 * gamma * (self._longest + squared_lengths(cells).max()) < _LEAST_EXPONENT:
            np.maximum(values, _LEAST_EXPONENT, out=values)
        return np.exp(values, out=values)


def squared_lengths(points: Array) -> Array:
    lengths: Array = np.einsum("ij,ij->i", points, points)
    return lengths
