"""The base class of the classifiers: it checks input, and predicts in blocks."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, has_fit_parameter, validate_data

from napari_cellpheno.classifiers.arrays import BLOCK_ROWS, Array, FeatureTable, Indices
from napari_cellpheno.classifiers.scaling import Scaling
from napari_cellpheno.classifiers.training_data import TrainingData, check_labels
from napari_cellpheno.classifiers.tuning import ParameterSearch

_CHUNK_ROWS = 16 * BLOCK_ROWS  # rows converted and scaled at a time
RAW_INPUT = {"dtype": (np.float64, np.float32), "ensure_all_finite": False}


class CalibratedClassifier(ClassifierMixin, BaseEstimator, ABC):  # type: ignore[misc]
    """Base class of classifiers whose posteriors are a softmax of one decision value per class.

    A subclass learns in `_learn`, and gives its decision values in `_make_decision_function`.
    """

    classes_: Array
    scaling_: Scaling
    intercept_: Array
    inverse_temperature_: float

    @abstractmethod
    def _learn(self, X: Array, codes: Indices, groups: Indices | None) -> ParameterSearch | None:
        """Set the fitted attributes. Return the search, if cross-validation can reuse it."""

    @abstractmethod
    def _make_decision_function(self) -> Callable[[Array], Array]:
        """A function from scaled rows to their decision values, less the intercept."""

    def fit(self, X: FeatureTable, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Impute, scale, tune, train and calibrate.

        Parameters
        ----------
        X : (cells, features) array or DataFrame
            Raw features. NaN and infinities count as missing.
        y : (cells,) array of strings or integers
        groups : (cells,) array, optional
            Each cell's well or field. Tuning and calibration then hold out whole groups, so that
            posteriors are honest for groups that were never labelled.

        Returns
        -------
        self
        """
        self._fit(X, y, groups)
        return self

    def _fit(
        self, X: FeatureTable, y: ArrayLike, groups: ArrayLike | None
    ) -> tuple[TrainingData, ParameterSearch | None]:
        """Fit, and return the checked cells and the search, for callers that reuse them."""
        cells = validate_training_data(self, X, y, groups)
        search = self._learn(cells.X, cells.codes, cells.groups)
        self.classes_ = cells.classes
        return cells, search

    def decision_function(self, X: FeatureTable) -> Array:
        """Each class's decision value, before calibration.

        Parameters
        ----------
        X : (cells, features) array or DataFrame
            Raw features, in the columns that `fit` was given.

        Returns
        -------
        scores : (cells, classes) array
            With two classes it is (cells,), and positive for the second.
        """
        scores = np.concatenate(list(self._scores(X)))
        return scores[:, 1] if len(self.classes_) == 2 else scores

    def predict_proba(self, X: FeatureTable) -> Array:
        """The calibrated probability of each class.

        Parameters
        ----------
        X : (cells, features) array or DataFrame
            Raw features, in the columns that `fit` was given.

        Returns
        -------
        posteriors : (cells, classes) array
            Columns are in the order of `classes_`, and each row sums to 1.
        """
        check_is_fitted(self)
        X = _sliceable(X)
        posteriors = np.empty((np.shape(X)[0], len(self.classes_)))
        done = 0
        for scores in self._scores(X):
            logits = self.inverse_temperature_ * scores
            posteriors[done : done + len(scores)] = softmax(logits, axis=1)
            done += len(scores)
        return posteriors

    def predict(self, X: FeatureTable) -> Array:
        """The most probable class of each cell.

        Parameters
        ----------
        X : (cells, features) array or DataFrame
            Raw features, in the columns that `fit` was given.

        Returns
        -------
        labels : (cells,) array
            Values of `classes_`.
        """
        codes = np.concatenate([scores.argmax(axis=1) for scores in self._scores(X)])
        winners: Array = self.classes_[codes]
        return winners

    def _scores(self, X: FeatureTable) -> Iterator[Array]:
        """Decision values, for one chunk of rows after another."""
        check_is_fitted(self)
        table = _sliceable(X)
        decision_function = self._make_decision_function()
        for start in range(0, max(table.shape[0], 1), _CHUNK_ROWS):
            chunk = table[start : start + _CHUNK_ROWS] if table.shape[0] > _CHUNK_ROWS else table
            raw = validate_data(self, chunk, reset=False, ensure_min_samples=0, **RAW_INPUT)
            # Equal blocks keep a cell's result the same whichever cells it is classified with.
            scaled = self.scaling_.apply(raw)
            if missing := -len(raw) % BLOCK_ROWS:
                scaled = np.vstack([scaled, np.zeros((missing, scaled.shape[1]), np.float32)])
            # By column, as NumPy is slow to reduce short rows.
            scores = np.empty((len(scaled), len(self.classes_)), order="F")
            for row in range(0, len(scaled), BLOCK_ROWS):
                scores[row : row + BLOCK_ROWS] = decision_function(scaled[row : row + BLOCK_ROWS])
            yield scores[: len(raw)] + self.intercept_

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def validate_training_data(
    estimator: Any, X: FeatureTable, y: ArrayLike, groups: ArrayLike | None
) -> TrainingData:
    """Check what `fit` was given, and record its features in the estimator."""
    check_labels(y)  # scikit-learn's message for a missing label does not say that it is a label
    matrix, labels = validate_data(estimator, X, y, **RAW_INPUT)
    return TrainingData.of(matrix, labels, groups)


def fit(estimator: Any, X: FeatureTable, y: ArrayLike, groups: ArrayLike | None = None) -> Any:
    """Fit any scikit-learn classifier, passing `groups` only if it takes them.

    Parameters
    ----------
    estimator : classifier
    X : (cells, features) array or DataFrame
        Raw features. NaN and infinities count as missing.
    y : (cells,) array of str or int
        Each cell's phenotype.
    groups : (cells,) array, optional
        Each cell's well or field.

    Returns
    -------
    estimator : classifier
        The same object, fitted.
    """
    if has_fit_parameter(estimator, "groups"):
        return estimator.fit(X, y, groups=groups)
    return estimator.fit(X, y)


def _sliceable(X: FeatureTable) -> Any:
    return X if hasattr(X, "shape") else np.asarray(X)
