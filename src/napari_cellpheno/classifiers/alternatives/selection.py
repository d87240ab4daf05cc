"""Choosing features before any classifier."""

from typing import Any

import numpy as np
from sklearn.base import clone

from napari_cellpheno.classifiers.alternatives.combined import Combined
from napari_cellpheno.classifiers.alternatives.stepwise import stepwise_discriminants
from napari_cellpheno.classifiers.arrays import Array, Indices
from napari_cellpheno.classifiers.base import fit
from napari_cellpheno.classifiers.folds import encode
from napari_cellpheno.classifiers.scaling import Scaling
from napari_cellpheno.classifiers.training_data import Labelled

_TO_KEEP = 1e-4


def ranked_features(X: Array, y: Array) -> tuple[Indices, int]:
    """Every raw column, best first, and how many of them are worth keeping (at least one).

    Those that entered with p < 0.0001 come first and then the other members, each by F at entry.
    Columns that did not enter follow in a seeded random order, as in the paper's Figure 4.
    """
    members = stepwise_discriminants(Scaling.for_distances(X).apply(X), encode(y))
    members.sort(key=lambda member: (member.p >= _TO_KEEP, -member.F))
    ranked = np.array([member.column for member in members], np.intp)
    others = np.random.default_rng(0).permutation(np.setdiff1d(np.arange(X.shape[1]), ranked))
    return np.concatenate([ranked, others]), max(sum(m.p < _TO_KEEP for m in members), 1)


class Stepwise(Combined):
    """An estimator on the features that stepwise discriminant analysis ranks highest.

    Parameters
    ----------
    count
        How many features to keep. By default, those that entered with p < 0.0001.

    Attributes
    ----------
    columns_ : array of int
        The features kept, best first.
    """

    columns_: Indices

    def __init__(self, estimator: Any, count: int | None = None) -> None:
        self.estimator, self.count = estimator, count

    def _learn(self, cells: Labelled) -> None:
        ranked, worthwhile = ranked_features(cells.X, cells.codes)
        self.columns_ = ranked[: self.count or worthwhile]
        X = cells.X[:, self.columns_]
        self.estimator_ = fit(clone(self.estimator), X, cells.codes, cells.groups)

    def _posteriors(self, X: Array) -> Array:
        posteriors: Array = self.estimator_.predict_proba(X[:, self.columns_])
        return posteriors
