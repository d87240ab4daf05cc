"""Cross-validation in which nothing about a model is learnt from the cells it is scored on."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from napari_cellpheno.classifiers.arrays import Array, FeatureTable, Indices, as_matrix
from napari_cellpheno.classifiers.base import fit
from napari_cellpheno.classifiers.evaluation.scores import CrossValidation
from napari_cellpheno.classifiers.folds import (
    FOLDS,
    MIN_EXAMPLES,
    HeldOut,
    assign_folds,
    choose_groups,
    encode,
    groups_per_class,
    one_per_cell,
)
from napari_cellpheno.classifiers.svm.linear import LinearSVM
from napari_cellpheno.classifiers.training_data import TrainingData
from napari_cellpheno.progress import Progress, reported, silent


def cross_validate(
    estimator: Any,
    X: FeatureTable,
    y: ArrayLike,
    *,
    wells: ArrayLike | None = None,
    fields: ArrayLike | None = None,
    progress: Progress = silent,
) -> CrossValidation | None:
    """Score a classifier on held-out wells, else fields, else cells, in up to five folds.

    Cells of one well resemble each other, so holding out single cells flatters a classifier.
    `choose_groups` decides what the labels allow.

    Parameters
    ----------
    estimator : classifier
        Any scikit-learn classifier with `predict_proba`. Each fold fits a fresh copy.
    X : (cells, features) array or DataFrame
        Raw features. NaN and infinities count as missing.
    y : (cells,) array of str or int
        Each cell's phenotype.
    wells, fields : (cells,) array, optional
        Each cell's well and field, named uniquely across plates.
    progress : callable, optional
        Called as ``progress(step, done, total)`` before each fold and after the last. It cancels
        the remaining folds by raising.

    Returns
    -------
    CrossValidation or None
        None until two classes have three examples each.

    Examples
    --------
    >>> X = [[1.0], [2.0], [3.0], [11.0], [12.0], [13.0]]
    >>> y = ["small"] * 3 + ["large"] * 3
    >>> result = cross_validate(LinearSVM(), X, y, wells=["B02", "B03", "B04"] * 2)
    >>> result.held_out, result.folds, result.accuracy
    ('wells', 3, 1.0)
    """
    plan = ValidationPlan.of(X, y, wells, fields)
    return None if plan is None else plan.score(estimator, progress=progress)


def retrain(
    X: FeatureTable,
    y: ArrayLike,
    *,
    wells: ArrayLike | None = None,
    fields: ArrayLike | None = None,
) -> tuple[LinearSVM, CrossValidation | None]:
    """Fit a `LinearSVM` and cross-validate it, for less than half the work of doing each apart.

    Both results depend on the set of labels and not on its order.

    Parameters
    ----------
    X : (cells, features) array or DataFrame
        Raw features. NaN and infinities count as missing.
    y : (cells,) array of str or int
        Each cell's phenotype.
    wells, fields : (cells,) array, optional
        Each cell's well and field, named uniquely across plates.

    Returns
    -------
    model : LinearSVM
        The same as from `LinearSVM().fit`.
    scores : CrossValidation or None
        As from `cross_validate`, except that each fold's model is tuned on the other four folds as
        they stand, not on five new ones.

    Examples
    --------
    >>> X = [[1.0], [2.0], [3.0], [11.0], [12.0], [13.0]]
    >>> y = ["small"] * 3 + ["large"] * 3
    >>> model, scores = retrain(X, y)
    >>> model.predict([[2.5]]).tolist(), scores.held_out
    (['small'], 'cells')
    """
    model = LinearSVM()
    held_out, groups = choose_groups(y, wells, fields)
    cells, search = model._fit(X, y, groups)
    if not _can_be_scored(cells.codes):
        return model, None
    if search is None or search.fold.max() + 1 < FOLDS:
        return model, cross_validate(LinearSVM(), X, y, wells=wells, fields=fields)
    return model, _result(cells, y, held_out, search.fold, search.held_out_posteriors())


@dataclass(frozen=True)
class ValidationPlan:
    """Labelled cells that are ready to be cross-validated, and the unit to hold out.

    `y` is in the caller's order. `groupings` has the wells and fields, in the order of `cells`.
    """

    cells: TrainingData
    y: ArrayLike
    held_out: HeldOut
    groupings: dict[str, Indices]

    @classmethod
    def of(
        cls, X: FeatureTable, y: ArrayLike, wells: ArrayLike | None, fields: ArrayLike | None
    ) -> Self | None:
        """The plan for these cells, or None if they are too few to score."""
        if not _can_be_scored(encode(y)):
            return None
        held_out, groups = choose_groups(y, wells, fields)
        cells = TrainingData.of(as_matrix(X), y, groups)
        groupings = {
            name: encode(one_per_cell(grouping, np.asarray(y), name))[cells.rows]
            for name, grouping in {"wells": wells, "fields": fields}.items()
            if grouping is not None
        }
        return cls(cells, y, held_out, groupings)

    def score(
        self, estimator: Any, fraction: float = 1.0, progress: Progress = silent
    ) -> CrossValidation:
        """Train on `fraction` of each class's cells outside a fold, and predict the fold."""
        codes = self.cells.codes
        fold = assign_folds(codes, self.cells.groups)
        posteriors = np.zeros((len(codes), len(self.cells.classes)))
        for number in reported(range(fold.max() + 1), "Cross-validating", progress):
            predict = self.train(estimator, np.flatnonzero(fold != number), fraction)
            posteriors[fold == number] = predict(self.cells.X[fold == number])
        return self.result(fold, posteriors)

    def train(
        self, estimator: Any, rows: Indices, fraction: float = 1.0
    ) -> Callable[[Array], Array]:
        """Fit a copy of the estimator on `rows`, and return its function from X to posteriors.

        Every class gets a column, whether or not `rows` have it.
        """
        rows = rows[_first_of_each_class(self.cells.codes[rows], fraction)]
        learnt = np.unique(self.cells.codes[rows])
        model = self._fit(clone(estimator), rows) if len(learnt) > 1 else None

        def predict(X: Array) -> Array:
            posteriors = np.zeros((len(X), len(self.cells.classes)))
            posteriors[:, learnt] = 1 if model is None else model.predict_proba(X)
            return posteriors

        return predict

    def result(self, fold: Indices, posteriors: Array) -> CrossValidation:
        """The scores, given the fold and the held-out posteriors of each of `cells`."""
        return _result(self.cells, self.y, self.held_out, fold, posteriors)

    def _fit(self, estimator: Any, rows: Indices) -> Any:
        codes = self.cells.codes[rows]
        groupings = {name: grouping[rows] for name, grouping in self.groupings.items()}
        return fit(estimator, self.cells.X[rows], codes, choose_groups(codes, **groupings)[1])


def _can_be_scored(codes: Indices) -> bool:
    """Whether two classes have enough examples each."""
    return bool(np.count_nonzero(np.bincount(codes) >= MIN_EXAMPLES) >= 2)


def _result(
    cells: TrainingData, y: ArrayLike, held_out: HeldOut, fold: Indices, posteriors: Array
) -> CrossValidation:
    """The scores, with the shuffled rows back in the caller's order."""
    truth = np.array(y)
    probabilities = np.full((len(truth), len(cells.classes)), 1 / len(cells.classes))
    scored = np.zeros(len(truth), bool)
    units = np.arange(len(truth))
    probabilities[cells.rows] = posteriors
    scored[cells.rows] = groups_per_class(cells.codes, fold)[cells.codes] > 1
    if cells.groups is not None:
        units[cells.rows] = cells.groups
    folds = int(fold.max()) + 1
    return CrossValidation(held_out, folds, cells.classes, truth, probabilities, scored, units)


def _first_of_each_class(codes: Indices, fraction: float) -> Array:
    """A mask of the first `fraction` of each class's rows, rounded up."""
    kept = np.zeros(len(codes), bool)
    for code, count in enumerate(np.bincount(codes)):
        kept[np.flatnonzero(codes == code)[: int(np.ceil(fraction * count))]] = True
    return kept
