"""Shares of cells, and how far counting error may move them."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri, stdtrit

from napari_cellpheno.classifiers.arrays import Array

_Z = float(ndtri(0.975))


def ratio(part: ArrayLike, whole: ArrayLike) -> Array:
    """NaN where there is nothing to divide by."""
    return np.asarray(np.divide(part, np.where(np.greater(whole, 0), whole, np.nan)))


def wilson(share: Array | float, cells: ArrayLike) -> tuple[Array, Array]:
    """The 95 % interval of a share of this many independent cells."""
    spread = ratio(_Z**2, cells)
    middle = (share + spread / 2) / (1 + spread)
    half = np.sqrt(spread * share * (1 - share) + spread**2 / 4) / (1 + spread)
    return np.clip(middle - half, 0, share), np.clip(middle + half, share, 1)


def effective_cells(share: Array | float, variance: Array, units: Array | int) -> Array:
    """How many independent cells would give a share the variance seen among wells or fields.

    This is Korn and Graubard's effective sample size. It is NaN where the units do not vary.
    """
    widening = (stdtrit(np.maximum(units - 1, 1), 0.975) / _Z) ** 2
    return ratio(share * (1 - share), variance * widening)
