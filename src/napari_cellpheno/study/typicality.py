"""Ranking labelled cells from the most typical of their phenotype, by TypIC (Markey et al. 1999).

It takes a phenotype's mean and covariance at face value, so it suits labels, and not
predictions, among which many cells may be of another phenotype.
"""

import numpy as np
import pandas as pd

from napari_cellpheno.classifiers.arrays import Array
from napari_cellpheno.classifiers.scaling import Scaling
from napari_cellpheno.study.cells import StudyCells

_VARIANCE_KEPT = 0.9
_CELLS_PER_COMPONENT = 5  # with as many components as cells, all are equally far from the mean


def mahalanobis_distances(X: Array) -> Array:
    """Each finite row's Mahalanobis distance from the mean, on the leading components."""
    centred = X[:, np.ptp(X, axis=0) > 0].astype(float)
    if not centred.size:
        return np.zeros(len(X))
    centred -= centred.mean(axis=0)
    standardised = centred / centred.std(axis=0)
    components, singular_values, _ = np.linalg.svd(standardised, full_matrices=False)
    variances = singular_values**2
    needed = int(np.searchsorted(np.cumsum(variances), _VARIANCE_KEPT * variances.sum())) + 1
    kept = min(needed, max(len(X) // _CELLS_PER_COMPONENT, 1))
    return np.asarray(np.linalg.norm(components[:, :kept], axis=1) * np.sqrt(len(X) - 1))


def typic_distances(X: Array, phenotypes: Array) -> Array:
    """Each cell's distance from the centre of its phenotype, given raw features."""
    scaled = Scaling.for_distances(X).apply(X)
    distances = np.empty(len(X))
    for phenotype in np.unique(phenotypes):
        members = phenotypes == phenotype
        distances[members] = mahalanobis_distances(scaled[members])
    return distances


def typical_cells(cells: StudyCells) -> pd.DataFrame:
    """Every cell, ranked within its phenotype from the most typical."""
    distance = typic_distances(cells.X, cells.y)
    table = cells.listed(distance=distance).sort_values(["phenotype", "distance"], kind="stable")
    return table.assign(rank=table.groupby("phenotype").cumcount() + 1)
