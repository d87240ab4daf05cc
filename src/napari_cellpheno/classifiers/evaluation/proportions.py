"""Fractions of cells, and their confidence intervals."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri, stdtrit

from napari_cellpheno.classifiers.arrays import Array

_Z = float(ndtri(0.975))


def ratio(part: ArrayLike, whole: ArrayLike) -> Array:
    """`part / whole`, or NaN where `whole` is not positive."""
    return np.asarray(np.divide(part, np.where(np.greater(whole, 0), whole, np.nan)))


def wilson(fraction: Array | float, cells: ArrayLike) -> tuple[Array, Array]:
    """Wilson's 95 % interval of a fraction of this many independent cells."""
    spread = ratio(_Z**2, cells)
    middle = (fraction + spread / 2) / (1 + spread)
    half = np.sqrt(spread * fraction * (1 - fraction) + spread**2 / 4) / (1 + spread)
    return np.clip(middle - half, 0, fraction), np.clip(middle + half, fraction, 1)


def effective_cells(fraction: Array | float, variance: Array, units: Array | int) -> Array:
    """Korn and Graubard's effective sample size, or NaN where the units do not vary.

    It is the number of independent cells that would give a fraction the variance that is seen
    among this many wells or fields.
    """
    widening = (stdtrit(np.maximum(units - 1, 1), 0.975) / _Z) ** 2
    return ratio(fraction * (1 - fraction), variance * widening)
