"""Squared Euclidean distances, and the RBF kernel, as one matrix product."""

import numpy as np

from napari_cellpheno.classifiers.arrays import Array

_MIN_EXPONENT = -50  # far below this, results are denormal and slow


class ReferencePoints:
    """Points that block after block of cells is compared with."""

    def __init__(self, points: Array) -> None:
        lengths = squared_lengths(points)
        self._longest = float(lengths.max())
        self._columns = np.vstack([-2 * points.T, lengths, np.ones_like(lengths)])

    def squared_distances(self, cells: Array, factor: float = 1.0) -> Array:
        """(cells, points) squared distances, times `factor`.

        Rounding may leave a zero slightly negative.
        """
        lengths = squared_lengths(cells)
        rows = np.column_stack([cells, np.ones_like(lengths), lengths])
        distances: Array = (factor * rows) @ self._columns
        return distances

    def rbf_kernel(self, cells: Array, gamma: float) -> Array:
        """(cells, points) values of exp(−γ‖cell − point‖²)."""
        values = self.squared_distances(cells, -gamma)
        if -2 * gamma * (self._longest + squared_lengths(cells).max()) < _MIN_EXPONENT:
            np.maximum(values, _MIN_EXPONENT, out=values)
        return np.exp(values, out=values)


def squared_lengths(points: Array) -> Array:
    """The squared Euclidean norm of each row."""
    lengths: Array = np.einsum("ij,ij->i", points, points)
    return lengths
