"""Choosing features before any classifier."""

from typing import Any

from sklearn.base import clone

from napari_cellpheno.classifiers.alternatives.combined import Combined
from napari_cellpheno.classifiers.alternatives.packing import fit
from napari_cellpheno.classifiers.alternatives.stepwise import rank_features
from napari_cellpheno.classifiers.arrays import Array, Indices
from napari_cellpheno.classifiers.labelled import Labelled
from napari_cellpheno.classifiers.scaling import Scaling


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
        ranked, worthwhile = rank_features(
            Scaling.for_distances(cells.X).apply(cells.X), cells.codes
        )
        self.columns_ = ranked[: self.count or worthwhile]
        X = cells.X[:, self.columns_]
        self.estimator_ = fit(clone(self.estimator), X, cells.codes, cells.groups)

    def _posteriors(self, X: Array) -> Array:
        posteriors: Array = self.estimator_.predict_proba(X[:, self.columns_])
        return posteriors
