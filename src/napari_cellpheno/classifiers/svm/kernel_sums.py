"""The RBF SVM's decision values: one matrix product, and one pass for all the rest."""

import math

import numpy as np

from napari_cellpheno.classifiers.arrays import Array
from napari_cellpheno.classifiers.distances import squared_lengths
from napari_cellpheno.kernel import summing_kernel

_VECTORS_AT_A_TIME = 512  # their kernel values for a block of cells then stay in the cache
_MIN_POWER = np.float32(-72)  # far below this, results are denormal and slow
# 2^x on [-1/2, 1/2], to the precision of float32.
_C0, _C1, _C2, _C3, _C4, _C5 = (
    np.polynomial.Chebyshev.interpolate(np.exp2, 5, domain=[-0.5, 0.5])
    .convert(kind=np.polynomial.Polynomial)
    .coef.astype(np.float32)
)


class KernelSums:
    """Σ weight × exp(−γ‖cell − vector‖²) over support vectors, for each class."""

    def __init__(self, vectors: Array, weights: Array, gamma: float) -> None:
        lengths = squared_lengths(vectors)
        terms = np.column_stack([-2 * vectors, lengths, np.ones_like(lengths)])
        self._terms = terms * (-float(gamma) / math.log(2))
        self._weights = np.ascontiguousarray(weights.T, np.float32)

    def __call__(self, cells: Array) -> Array:
        """The (cells, classes) sums."""
        lengths = squared_lengths(cells)
        columns = np.vstack([cells.T, np.ones_like(lengths), lengths])
        sums = np.zeros((self._weights.shape[1], len(cells)), np.float32)
        for start in range(0, len(self._terms), _VECTORS_AT_A_TIME):
            some = slice(start, start + _VECTORS_AT_A_TIME)
            _add_powers_of_two(self._terms[some] @ columns, self._weights[some], sums)
        return sums.T


@summing_kernel
def _add_powers_of_two(powers: Array, weights: Array, sums: Array) -> None:
    """`sums += weights.T @ 2**powers`. Most weights are zero, as a vector supports few classes."""
    for vector in range(len(powers)):
        values = powers[vector]
        for cell in range(len(values)):  # written out, since numba's exponential is not vectorised
            power = values[cell] if values[cell] > _MIN_POWER else _MIN_POWER
            whole = np.rint(power)
            x = power - whole
            scale = np.int32((np.int32(whole) + 127) << 23).view(np.float32)
            values[cell] = scale * (_C0 + x * (_C1 + x * (_C2 + x * (_C3 + x * (_C4 + x * _C5)))))
        for code in range(len(sums)):
            weight, totals = weights[vector, code], sums[code]
            if weight != 0:
                for cell in range(len(values)):
                    totals[cell] += weight * values[cell]
