"""What the classifiers share: checking input, and predicting in blocks."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, has_fit_parameter, validate_data

from napari_cellpheno.classifiers.arrays import Array, Indices, Table
from napari_cellpheno.classifiers.scaling import Scaling
from napari_cellpheno.classifiers.training_data import Labelled, check_labels
from napari_cellpheno.classifiers.tuning import Search

BLOCK = 384  # rows in one matrix product; a multiple of every BLAS kernel's height
_CHUNK = 16 * BLOCK  # rows converted and scaled at a time
RAW = {"dtype": (np.float64, np.float32), "ensure_all_finite": False}


class Calibrated(ClassifierMixin, BaseEstimator, ABC):  # type: ignore[misc]
    """One machine per class on scaled features, and a softmax over their decision values."""

    classes_: Array
    scaling_: Scaling
    intercept_: Array
    sharpness_: float

    @abstractmethod
    def _learn(self, X: Array, codes: Indices, groups: Indices | None) -> Search | None:
        """Set the fitted attributes. Return the trials, if a readout can reuse them."""

    @abstractmethod
    def _machines(self) -> Callable[[Array], Array]:
        """A function from scaled rows to their decision values, less the intercept."""

    def fit(self, X: Table, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Impute, scale, tune, train and calibrate.

        Parameters
        ----------
        X : (cells, features) array or DataFrame
            Raw features. NaN and infinities count as missing.
        y : (cells,) array of strings or integers
        groups : (cells,) array, optional
            Each cell's well or field. Tuning and calibration then hold out whole groups, so that
            posteriors are honest for groups that were never labelled.
        """
        self._fit(X, y, groups)
        return self

    def _fit(
        self, X: Table, y: ArrayLike, groups: ArrayLike | None
    ) -> tuple[Labelled, Search | None]:
        cells = training_cells(self, X, y, groups)
        trials = self._learn(cells.X, cells.codes, cells.groups)
        self.classes_ = cells.classes
        return cells, trials

    def decision_function(self, X: Table) -> Array:
        """Each class's decision value; with two classes, only the second's."""
        scores = np.concatenate(list(self._scores(X)))
        return scores[:, 1] if len(self.classes_) == 2 else scores

    def predict_proba(self, X: Table) -> Array:
        """Calibrated posteriors, a column for each of `classes_`."""
        check_is_fitted(self)
        X = _sliceable(X)
        posteriors, done = np.empty((np.shape(X)[0], len(self.classes_))), 0
        for scores in self._scores(X):
            posteriors[done : done + len(scores)] = softmax(self.sharpness_ * scores, axis=1)
            done += len(scores)
        return posteriors

    def predict(self, X: Table) -> Array:
        """The most probable class."""
        codes = np.concatenate([scores.argmax(axis=1) for scores in self._scores(X)])
        winners: Array = self.classes_[codes]
        return winners

    def _scores(self, X: Table) -> Iterator[Array]:
        check_is_fitted(self)
        table, decide = _sliceable(X), self._machines()
        for start in range(0, max(table.shape[0], 1), _CHUNK):
            chunk = table[start : start + _CHUNK] if table.shape[0] > _CHUNK else table
            raw = validate_data(self, chunk, reset=False, ensure_min_samples=0, **RAW)
            # Equal blocks keep a cell's result the same whichever cells it is classified with.
            scaled = np.pad(self.scaling_.apply(raw), ((0, -len(raw) % BLOCK), (0, 0)))
            scores = np.empty((len(scaled), len(self.classes_)))
            for row in range(0, len(scaled), BLOCK):
                scores[row : row + BLOCK] = decide(scaled[row : row + BLOCK])
            yield scores[: len(raw)] + self.intercept_

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def training_cells(estimator: Any, X: Table, y: ArrayLike, groups: ArrayLike | None) -> Labelled:
    """Check what `fit` was given, and record its features in the estimator."""
    check_labels(y)  # scikit-learn's message for a missing label does not say that it is a label
    matrix, labels = validate_data(estimator, X, y, **RAW)
    return Labelled.of(matrix, labels, groups)


def fit(estimator: Any, X: Table, y: ArrayLike, groups: ArrayLike | None = None) -> Any:
    """Fit any estimator, passing `groups` only if it takes them."""
    if has_fit_parameter(estimator, "groups"):
        return estimator.fit(X, y, groups=groups)
    return estimator.fit(X, y)


def _sliceable(X: Table) -> Any:
    return X if hasattr(X, "shape") else np.asarray(X)
