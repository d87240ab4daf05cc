"""Counts by group, and how many independent cells a group of wells is worth."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from napari_cellpheno.classifiers.evaluation.proportions import effective_cells, ratio

Floats: TypeAlias = NDArray[np.floating[Any]]
Counts: TypeAlias = NDArray[np.intp]


def sums_by(group: Counts, values: NDArray[Any]) -> NDArray[Any]:
    """Add up the rows of each group. Groups are numbered from 0."""
    sums = np.zeros((group.max(initial=-1) + 1, *values.shape[1:]), np.result_type(values, np.intp))
    np.add.at(sums, group, values)
    return sums


def independent_cells(counts: Counts, group: Counts) -> Floats:
    """For each group of wells and each phenotype. It is NaN without a replicate."""
    cells = counts.sum(axis=1, keepdims=True)
    total, wells = sums_by(group, cells), sums_by(group, cells > 0)
    share = ratio(sums_by(group, counts), total)
    scatter = sums_by(group, (counts - cells * share[group]) ** 2)
    variance = ratio(scatter * wells, (wells - 1) * total.astype(float) ** 2)
    return np.where(wells > 1, np.fmin(total, effective_cells(share, variance, wells)), np.nan)
