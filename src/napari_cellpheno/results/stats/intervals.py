"""Sums by group, and the intervals of groups of wells."""

from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import stdtrit

from napari_cellpheno.classifiers.evaluation.proportions import effective_cells, ratio

Floats: TypeAlias = NDArray[np.floating[Any]]
Counts: TypeAlias = NDArray[np.intp]


def sums_by(group: Counts, values: NDArray[Any]) -> NDArray[Any]:
    """Add up the rows of each group. Groups are numbered from 0."""
    sums = np.zeros((group.max(initial=-1) + 1, *values.shape[1:]), np.result_type(values, np.intp))
    np.add.at(sums, group, values)
    return sums


def mean_with_interval(group: Counts, values: "pd.Series[float]") -> tuple[Floats, Floats, Floats]:
    """Each group's mean, and the limits of Student's 95 % interval. NaN values are left out."""
    grouped = values.groupby(group)
    mean = grouped.mean().to_numpy(float)
    margin = grouped.sem().to_numpy(float) * stdtrit(np.maximum(grouped.count() - 1, 1), 0.975)
    return mean, np.asarray(mean - margin), np.asarray(mean + margin)


def effective_sample_size(counts: Counts, group: Counts) -> Floats:
    """How many independent cells each group of wells amounts to, for each phenotype.

    It is NaN for a group with no replicate.
    """
    cells = counts.sum(axis=1, keepdims=True)
    total = sums_by(group, cells)
    wells = sums_by(group, cells > 0)
    fraction = ratio(sums_by(group, counts), total)
    squares = sums_by(group, (counts - cells * fraction[group]) ** 2)
    variance = ratio(squares * wells, (wells - 1) * total.astype(float) ** 2)
    return np.where(wells > 1, np.fmin(total, effective_cells(fraction, variance, wells)), np.nan)
