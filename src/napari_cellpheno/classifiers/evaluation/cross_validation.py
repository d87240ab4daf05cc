"""Cross-validation in which nothing about a model is learnt from the cells it is scored on."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from napari_cellpheno.classifiers.arrays import Array, FeatureTable, Indices, as_matrix
from napari_cellpheno.classifiers.base import fit
from napari_cellpheno.classifiers.evaluation.groupings import Groupings
from napari_cellpheno.classifiers.evaluation.scores import CrossValidation
from napari_cellpheno.classifiers.folds import FOLDS, HeldOut, assign_folds, groups_per_class
from napari_cellpheno.classifiers.svm.linear import LinearSVM, search_for_penalty
from napari_cellpheno.classifiers.training_data import TrainingData
from napari_cellpheno.progress import Progress, reported, silent


def cross_validate(
    estimator: Any,
    X: FeatureTable,
    y: ArrayLike,
    *,
    wells: ArrayLike | None = None,
    fields: ArrayLike | None = None,
    plates: ArrayLike | None = None,
    times: ArrayLike | None = None,
    progress: Progress = silent,
) -> CrossValidation | None:
    """Score a classifier on held-out wells, else fields, else cells, in up to five folds.

    Cells of one well resemble each other, so holding out single cells flatters a classifier.
    `choose_groups` decides what the labels allow. Where wells cannot be held out, only the cells
    of one well are scored, and likewise for fields, so that telling wells apart earns nothing.

    Parameters
    ----------
    estimator : classifier
        Any scikit-learn classifier with `predict_proba`. Each fold fits a fresh copy.
    X : (cells, features) array or DataFrame
        Raw features. NaN and infinities count as missing.
    y : (cells,) array of str or int
        Each cell's phenotype.
    wells, fields : (cells,) array, optional
        Each cell's well and field, named uniquely across plates. The time points of a site are
        one field.
    plates, times : (cells,) array, optional
        Each cell's plate and time point.
    progress : callable, optional
        Called as ``progress(step, done, total)`` before each fold and after the last. It cancels
        the remaining folds by raising.

    Returns
    -------
    CrossValidation or None
        None until two classes have three examples each, and wherever a score could come from
        telling plates, wells or fields apart, or from recognising a cell at another time.

    Examples
    --------
    >>> X = [[1.0], [2.0], [3.0], [11.0], [12.0], [13.0]]
    >>> y = ["small"] * 3 + ["large"] * 3
    >>> result = cross_validate(LinearSVM(), X, y, wells=["B02", "B03", "B04"] * 2)
    >>> result.held_out, result.folds, result.accuracy
    ('wells', 3, 1.0)
    """
    plan = ValidationPlan.of(X, y, Groupings.of(y, plates, wells, fields, times))
    if plan is None:
        return None
    scores = plan.score(estimator, progress=progress)
    if by_plate := plan.across_plates():
        return replace(scores, across_plates=by_plate.score(estimator, progress=progress))
    return scores


def retrain(
    X: FeatureTable,
    y: ArrayLike,
    *,
    wells: ArrayLike | None = None,
    fields: ArrayLike | None = None,
    plates: ArrayLike | None = None,
    times: ArrayLike | None = None,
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
        Each cell's well and field, named uniquely across plates. The time points of a site are
        one field.
    plates, times : (cells,) array, optional
        Each cell's plate and time point.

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
    groupings = Groupings.of(y, plates, wells, fields, times)
    held_out, groups = groupings.held_out()
    cells, search = model._fit(X, y, groups)
    scorable = groupings.scorable()
    if not scorable.any():
        return model, None
    plan = ValidationPlan(cells, y, held_out, groupings, scorable)
    if search is None or search.fold.max() + 1 < FOLDS:
        scores = plan.score(LinearSVM())
    else:
        scores = plan.result(search.fold, search.held_out_posteriors())
    if by_plate := plan.across_plates():
        search = search_for_penalty(cells.X, cells.codes, by_plate.cells.groups)
        across_plates = by_plate.result(search.fold, search.held_out_posteriors())
        return model, replace(scores, across_plates=across_plates)
    return model, scores


@dataclass(frozen=True)
class ValidationPlan:
    """Labelled cells that are ready to be cross-validated, and the unit to hold out.

    `y`, `groupings` and the mask `scorable` are in the caller's order, not in that of `cells`.
    """

    cells: TrainingData
    y: ArrayLike
    held_out: HeldOut
    groupings: Groupings
    scorable: Array

    @classmethod
    def of(cls, X: FeatureTable, y: ArrayLike, groupings: Groupings) -> Self | None:
        """The plan for these cells, or None if `groupings.obstacle` says why there is none."""
        scorable = groupings.scorable()
        if not scorable.any():
            return None
        held_out, groups = groupings.held_out()
        return cls(TrainingData.of(as_matrix(X), y, groups), y, held_out, groupings, scorable)

    def across_plates(self) -> Self | None:
        """The plan that holds out whole plates, if the labels allow one."""
        plates = self.groupings.plates
        if plates is None or not self.groupings.can_hold_out_plates():
            return None
        cells = replace(self.cells, groups=plates[self.cells.rows])
        return replace(self, cells=cells, held_out="plates", scorable=np.ones(len(plates), bool))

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
        cells = self.cells
        truth = np.array(self.y)
        probabilities = np.full((len(truth), len(cells.classes)), 1 / len(cells.classes))
        scored = np.zeros(len(truth), bool)
        units = np.arange(len(truth))
        probabilities[cells.rows] = posteriors
        scored[cells.rows] = groups_per_class(cells.codes, fold)[cells.codes] > 1
        scored &= self.scorable
        if cells.groups is not None:
            units[cells.rows] = cells.groups
        folds = int(fold.max()) + 1
        return CrossValidation(
            self.held_out, folds, cells.classes, truth, probabilities, scored, units
        )

    def _fit(self, estimator: Any, rows: Indices) -> Any:
        groups = self.groupings.held_out(self.cells.rows[rows])[1]
        return fit(estimator, self.cells.X[rows], self.cells.codes[rows], groups)


def _first_of_each_class(codes: Indices, fraction: float) -> Array:
    """A mask of the first `fraction` of each class's rows, rounded up."""
    kept = np.zeros(len(codes), bool)
    for code, count in enumerate(np.bincount(codes)):
        kept[np.flatnonzero(codes == code)[: int(np.ceil(fraction * count))]] = True
    return kept
