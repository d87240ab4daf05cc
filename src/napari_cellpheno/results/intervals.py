"""Fractions and their 95 % intervals."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtri, stdtrit

Floats: TypeAlias = NDArray[np.floating[Any]]
Counts: TypeAlias = NDArray[np.intp]

_Z = float(ndtri(0.975))


def ratio(part: ArrayLike, whole: ArrayLike) -> Floats:
    """NaN where there is nothing to divide by."""
    return np.asarray(np.divide(part, np.where(np.greater(whole, 0), whole, np.nan)))


def sums_by(group: Counts, values: NDArray[Any]) -> NDArray[Any]:
    """Add up the rows of each group. Groups are numbered from 0."""
    sums = np.zeros((group.max(initial=-1) + 1, *values.shape[1:]), np.result_type(values, np.intp))
    np.add.at(sums, group, values)
    return sums


def wilson(share: Floats, cells: ArrayLike) -> tuple[Floats, Floats]:
    """For the counting error alone."""
    spread = ratio(_Z**2, cells)
    middle = (share + spread / 2) / (1 + spread)
    half = np.sqrt(spread * share * (1 - share) + spread**2 / 4) / (1 + spread)
    return np.clip(middle - half, 0, share), np.clip(middle + half, share, 1)


def independent_cells(counts: Counts, group: Counts) -> Floats:
    """How many independent cells each group of wells is worth, for each phenotype.

    This is Korn and Graubard's effective sample size. It is NaN without a replicate.
    """
    cells = counts.sum(axis=1, keepdims=True)
    total, wells = sums_by(group, cells), sums_by(group, cells > 0)
    share = ratio(sums_by(group, counts), total)
    scatter = sums_by(group, (counts - cells * share[group]) ** 2)
    variance = ratio(scatter * wells, (wells - 1) * total.astype(float) ** 2)
    widening = (stdtrit(np.maximum(wells - 1, 1), 0.975) / _Z) ** 2
    worth = np.fmin(total, ratio(share * (1 - share), variance * widening))
    return np.where(wells > 1, worth, np.nan)
