"""Cells worth looking at: the most typical, and those that are misclassified again and again."""

from collections.abc import Mapping, Sequence
from itertools import permutations

import numpy as np
import pandas as pd

from napari_cellpheno.classifiers.arrays import Array
from napari_cellpheno.classifiers.evaluation.scores import CrossValidation
from napari_cellpheno.classifiers.scaling import Scaling
from napari_cellpheno.study.cells import StudyCells

OFTEN = 0.8

_VARIANCE_KEPT = 0.9
_CELLS_PER_COMPONENT = 5  # with as many components as cells, all are equally far from the mean


def typicality(X: Array) -> Array:
    """TypIC (Markey et al. 1999): Mahalanobis distances on the leading principal components."""
    centred = X[:, np.ptp(X, axis=0) > 0].astype(float)
    if not centred.size:
        return np.zeros(len(X))
    centred -= centred.mean(axis=0)
    places, sizes, _ = np.linalg.svd(centred / centred.std(axis=0), full_matrices=False)
    needed = int(np.searchsorted(np.cumsum(sizes**2), _VARIANCE_KEPT * (sizes**2).sum())) + 1
    kept = min(needed, max(len(X) // _CELLS_PER_COMPONENT, 1))
    return np.asarray(np.linalg.norm(places[:, :kept], axis=1) * np.sqrt(len(X) - 1))


def typical_cells(cells: StudyCells) -> pd.DataFrame:
    """Every cell, ranked within its phenotype from the most typical."""
    scaled, distance = Scaling.for_distances(cells.X).apply(cells.X), np.empty(len(cells.y))
    for name in np.unique(cells.y):
        distance[cells.y == name] = typicality(scaled[cells.y == name])
    table = cells.listed(distance=distance).sort_values(["phenotype", "distance"], kind="stable")
    return table.assign(rank=table.groupby("phenotype").cumcount() + 1)


def misclassified_cells(
    cells: StudyCells, runs: Mapping[str, Sequence[CrossValidation]]
) -> pd.DataFrame:
    """A row for each classifier and cell that it got wrong in `OFTEN` of its runs, surest first."""
    tables = []
    for name, repeats in runs.items():
        classes, scored = repeats[0].classes, np.sum([each.scored for each in repeats], axis=0)
        wrong = np.sum([each.scored & (each.predicted != each.truth) for each in repeats], axis=0)
        rivals = np.mean([each.probabilities for each in repeats], axis=0)
        rivals[cells.y[:, None] == classes] = -1
        table = cells.listed(
            classifier=name,
            share_wrong=wrong / np.maximum(scored, 1),
            taken_for=classes[rivals.argmax(axis=1)],
            confidence=rivals.max(axis=1),
        )
        tables.append(table[table["share_wrong"] >= OFTEN])
    return pd.concat(tables).sort_values("confidence", ascending=False, kind="stable")


def overlap(misclassified: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """How many of the cells that one classifier keeps getting wrong another does too."""
    wrong = {name: set(misclassified.index[misclassified["classifier"] == name]) for name in names}
    table = pd.DataFrame(
        [(a, b, len(wrong[a]), len(wrong[a] & wrong[b])) for a, b in permutations(names, 2)],
        columns=["classifier", "other", "misclassified", "also_by_other"],
    )
    return table.assign(share=table["also_by_other"] / table["misclassified"].replace(0, np.nan))
