"""Cross-validation in which nothing about a model is learnt from the cells it is scored on."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from napari_cellpheno.classifiers.arrays import Array, Indices, Table, as_matrix
from napari_cellpheno.classifiers.folds import (
    ENOUGH_EXAMPLES,
    assign_folds,
    canonical_order,
    choose_groups,
    encode,
    one_per_cell,
)
from napari_cellpheno.classifiers.linear import LinearSVM
from napari_cellpheno.classifiers.scores import CrossValidation


def cross_validate(
    estimator: Any,
    X: Table,
    y: ArrayLike,
    *,
    wells: ArrayLike | None = None,
    fields: ArrayLike | None = None,
) -> CrossValidation | None:
    """Score a classifier in up to five folds of wells, else fields, else cells.

    `estimator` is any scikit-learn classifier with `predict_proba`; each fold fits a fresh copy.
    Returns None until two classes have three examples each.
    """
    folds = Folds.plan(X, y, wells, fields)
    return None if folds is None else folds.score(estimator)


def retrain(
    X: Table, y: ArrayLike, *, wells: ArrayLike | None = None, fields: ArrayLike | None = None
) -> tuple[LinearSVM, CrossValidation | None]:
    """The live model and its readout. They depend on the set of labels, not on its order."""
    model = LinearSVM().fit(X, y, choose_groups(y, wells, fields)[1])
    return model, cross_validate(LinearSVM(), X, y, wells=wells, fields=fields)


@dataclass(frozen=True)
class Folds:
    """Labelled cells dealt into folds. `order` is a fixed shuffle of their rows."""

    X: Array
    y: Array
    places: dict[str, Array]
    order: Indices

    @classmethod
    def plan(
        cls, X: Table, y: ArrayLike, wells: ArrayLike | None, fields: ArrayLike | None
    ) -> Self | None:
        """None where cross-validation could mean nothing."""
        codes = encode(y)
        if np.count_nonzero(np.bincount(codes) >= ENOUGH_EXAMPLES) < 2:
            return None
        matrix = as_matrix(X)
        labels = one_per_cell(y, matrix, "labels")
        places = {
            name: encode(one_per_cell(place, matrix, name))
            for name, place in {"wells": wells, "fields": fields}.items()
            if place is not None
        }
        return cls(matrix, labels, places, canonical_order(matrix, codes))

    def score(self, estimator: Any, share: float = 1.0) -> CrossValidation:
        """Train on `share` of each class's cells outside a fold, and predict the fold."""
        classes, codes = np.unique(self.y, return_inverse=True)
        held_out, groups = choose_groups(codes, **self.places)
        fold = assign_folds(codes[self.order], None if groups is None else groups[self.order])
        probabilities = np.zeros((len(codes), len(classes)))
        scored = np.zeros(len(codes), bool)
        for number in range(fold.max() + 1):
            test, train = self.order[fold == number], self.order[fold != number]
            train = train[_first_of_each_class(codes[train], share)]
            learnt = np.unique(codes[train])
            if len(learnt) == 1:
                probabilities[test, learnt[0]] = 1
                continue
            model = self._fit(clone(estimator), train, codes[train])
            probabilities[np.ix_(test, learnt)] = model.predict_proba(self.X[test])
            scored[test] = np.isin(codes[test], learnt)
        units = np.arange(len(codes)) if groups is None else groups
        return CrossValidation(
            held_out, int(fold.max()) + 1, classes, self.y, probabilities, scored, units
        )

    def _fit(self, estimator: Any, rows: Indices, codes: Indices) -> Any:
        if not has_fit_parameter(estimator, "groups"):
            return estimator.fit(self.X[rows], codes)
        places = {name: place[rows] for name, place in self.places.items()}
        return estimator.fit(self.X[rows], codes, groups=choose_groups(codes, **places)[1])


def _first_of_each_class(codes: Indices, share: float) -> Array:
    kept = np.zeros(len(codes), bool)
    for code, count in enumerate(np.bincount(codes)):
        kept[np.flatnonzero(codes == code)[: int(np.ceil(share * count))]] = True
    return kept
