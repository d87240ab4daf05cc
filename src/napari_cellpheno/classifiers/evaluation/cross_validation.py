"""Cross-validation in which nothing about a model is learnt from the cells it is scored on."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from napari_cellpheno.classifiers.arrays import Array, Indices, Table, as_matrix
from napari_cellpheno.classifiers.base import fit
from napari_cellpheno.classifiers.evaluation.scores import CrossValidation
from napari_cellpheno.classifiers.folds import (
    ENOUGH_EXAMPLES,
    FOLDS,
    HeldOut,
    assign_folds,
    choose_groups,
    encode,
    groups_per_class,
    one_per_cell,
)
from napari_cellpheno.classifiers.svm.linear import LinearSVM
from napari_cellpheno.classifiers.training_data import Labelled
from napari_cellpheno.progress import Progress, reported, silent


def cross_validate(
    estimator: Any,
    X: Table,
    y: ArrayLike,
    *,
    wells: ArrayLike | None = None,
    fields: ArrayLike | None = None,
    progress: Progress = silent,
) -> CrossValidation | None:
    """Score a classifier in up to five folds of wells, else fields, else cells.

    `estimator` is any scikit-learn classifier with `predict_proba`; each fold fits a fresh copy.
    Returns None until two classes have three examples each.
    """
    validation = Validation.plan(X, y, wells, fields)
    return None if validation is None else validation.score(estimator, progress=progress)


def retrain(
    X: Table, y: ArrayLike, *, wells: ArrayLike | None = None, fields: ArrayLike | None = None
) -> tuple[LinearSVM, CrossValidation | None]:
    """The live model and its readout, for less than half the work of making them apart.

    The model is that of `LinearSVM().fit`. The readout is that of `cross_validate`, except that
    each fold's model is tuned on the other four folds as they stand, not on five new ones. Both
    depend on the set of labels and not on its order.
    """
    model = LinearSVM()
    held_out, groups = choose_groups(y, wells, fields)
    cells, trials = model._fit(X, y, groups)
    if not _worth_scoring(cells.codes):
        return model, None
    if trials is None or trials.fold.max() + 1 < FOLDS:
        return model, cross_validate(LinearSVM(), X, y, wells=wells, fields=fields)
    return model, _result(cells, y, held_out, trials.fold, trials.held_out_posteriors())


@dataclass(frozen=True)
class Validation:
    """Labelled cells ready to be scored, with the wells and fields of `cells.rows`."""

    cells: Labelled
    y: ArrayLike
    held_out: HeldOut
    places: dict[str, Indices]

    @classmethod
    def plan(
        cls, X: Table, y: ArrayLike, wells: ArrayLike | None, fields: ArrayLike | None
    ) -> Self | None:
        """None where cross-validation could mean nothing."""
        if not _worth_scoring(encode(y)):
            return None
        held_out, groups = choose_groups(y, wells, fields)
        cells = Labelled.of(as_matrix(X), y, groups)
        places = {
            name: encode(one_per_cell(place, np.asarray(y), name))[cells.rows]
            for name, place in {"wells": wells, "fields": fields}.items()
            if place is not None
        }
        return cls(cells, y, held_out, places)

    def score(
        self, estimator: Any, share: float = 1.0, progress: Progress = silent
    ) -> CrossValidation:
        """Train on `share` of each class's cells outside a fold, and predict the fold."""
        codes = self.cells.codes
        fold = assign_folds(codes, self.cells.groups)
        posteriors = np.zeros((len(codes), len(self.cells.classes)))
        for number in reported(range(fold.max() + 1), "Cross-validating", progress):
            predict = self.train(estimator, np.flatnonzero(fold != number), share)
            posteriors[fold == number] = predict(self.cells.X[fold == number])
        return self.result(fold, posteriors)

    def train(self, estimator: Any, rows: Indices, share: float = 1.0) -> Callable[[Array], Array]:
        """A function that gives a posterior for every class, whether or not `rows` have it."""
        rows = rows[_first_of_each_class(self.cells.codes[rows], share)]
        learnt = np.unique(self.cells.codes[rows])
        model = self._fit(clone(estimator), rows) if len(learnt) > 1 else None

        def predict(X: Array) -> Array:
            posteriors = np.zeros((len(X), len(self.cells.classes)))
            posteriors[:, learnt] = 1 if model is None else model.predict_proba(X)
            return posteriors

        return predict

    def result(self, fold: Indices, posteriors: Array) -> CrossValidation:
        """From the fold and the held-out posteriors of each of `cells`."""
        return _result(self.cells, self.y, self.held_out, fold, posteriors)

    def _fit(self, estimator: Any, rows: Indices) -> Any:
        codes = self.cells.codes[rows]
        places = {name: place[rows] for name, place in self.places.items()}
        return fit(estimator, self.cells.X[rows], codes, choose_groups(codes, **places)[1])


def _worth_scoring(codes: Indices) -> bool:
    return bool(np.count_nonzero(np.bincount(codes) >= ENOUGH_EXAMPLES) >= 2)


def _result(
    cells: Labelled, y: ArrayLike, held_out: HeldOut, fold: Indices, posteriors: Array
) -> CrossValidation:
    """Put shuffled rows back in the caller's order."""
    truth = np.array(y)
    probabilities = np.full((len(truth), len(cells.classes)), 1 / len(cells.classes))
    scored, units = np.zeros(len(truth), bool), np.arange(len(truth))
    probabilities[cells.rows] = posteriors
    scored[cells.rows] = groups_per_class(cells.codes, fold)[cells.codes] > 1
    if cells.groups is not None:
        units[cells.rows] = cells.groups
    folds = int(fold.max()) + 1
    return CrossValidation(held_out, folds, cells.classes, truth, probabilities, scored, units)


def _first_of_each_class(codes: Indices, share: float) -> Array:
    kept = np.zeros(len(codes), bool)
    for code, count in enumerate(np.bincount(codes)):
        kept[np.flatnonzero(codes == code)[: int(np.ceil(share * count))]] = True
    return kept
