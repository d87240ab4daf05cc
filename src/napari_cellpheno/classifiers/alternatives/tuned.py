"""The base class of the alternative classifiers, which scales, tunes and calibrates them."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from napari_cellpheno.classifiers.alternatives.scalers import ScalingName, learn_scaling
from napari_cellpheno.classifiers.arrays import Array, Indices
from napari_cellpheno.classifiers.base import CalibratedClassifier
from napari_cellpheno.classifiers.tuning import FoldSet, GridAxis, Hyperparameters, ParameterSearch

_SEARCH_CELLS = 600
_CALIBRATION_CELLS = 300


class DecisionFunction(Protocol):
    """A trained model, as a function of scaled features."""

    def __call__(self, scaled: Array, /) -> Array:
        """A score for each row and class. The highest wins."""


class TunedClassifier(CalibratedClassifier):
    """Base class that scales, tunes and calibrates a model as the two main SVMs do.

    A subclass trains in `_train`, and lists any settings to tune in `_axes`.

    Attributes
    ----------
    settings_ : tuple
        The value chosen for each setting that is tuned.
    """

    scaling: ScalingName
    scaling_: Any
    decision_: DecisionFunction
    settings_: Hyperparameters

    @abstractmethod
    def _train(self, scaled: Array, codes: Indices, *settings: float) -> DecisionFunction:
        """Train with one value from each axis. Every class up to the highest code has a cell."""

    def _axes(self, search: "RefitSearch") -> Sequence[GridAxis]:
        """The settings to tune."""
        return ()

    def _learn(self, X: Array, codes: Indices, groups: Indices | None) -> "RefitSearch":
        search = RefitSearch(self, X, codes, groups)
        search.axes = self._axes(search)
        self.settings_, self.inverse_temperature_ = search.tune(
            calibration_cells=_CALIBRATION_CELLS
        )
        self.scaling_ = learn_scaling(self.scaling, X, codes)
        self.decision_ = self._train(self.scaling_.apply(X), codes, *self.settings_)
        self.intercept_ = np.zeros(1)
        return search

    def _make_decision_function(self) -> Callable[[Array], Array]:
        return lambda scaled: _centred(self.decision_(scaled))


class RefitSearch(ParameterSearch):
    """A search with an estimator that is trained afresh for each fold and setting."""

    def __init__(
        self, estimator: TunedClassifier, X: Array, codes: Indices, groups: Indices | None
    ) -> None:
        super().__init__((), codes, groups, _SEARCH_CELLS)
        self._estimator = estimator
        self._X = X
        self._scaled: dict[FoldSet, Array] = {}

    def held_out_scores(self, settings: Hyperparameters) -> Array:
        """Each cell's scores from the model that left its fold out; zeros if there is none."""
        scores = np.zeros((len(self._codes), self._codes.max() + 1))
        for left_out, rows in self._tests(None):
            scores[rows] = self._scores(left_out, settings)[rows]
        return scores

    def correct(self, settings: Hyperparameters) -> int:
        """How many held-out cells are classified correctly."""
        return int((self.held_out_scores(settings).argmax(axis=1) == self._codes).sum())

    def _decision_values(self, left_out: FoldSet, settings: Hyperparameters) -> Array:
        rows = self._rows_outside(left_out)
        hidden = np.isin(self.fold, list(left_out))
        learnt, codes = np.unique(self._codes[rows], return_inverse=True)
        if left_out not in self._scaled:
            scaling = learn_scaling(self._estimator.scaling, self._X[rows], codes)
            self._scaled[left_out] = scaling.apply(self._X)
        scaled = self._scaled[left_out]
        trained = self._estimator._train(scaled[rows], codes, *settings)
        known = trained(scaled[hidden])
        scores = np.zeros((len(scaled), self._codes.max() + 1), np.float32)
        scores[hidden] = known.min(axis=1, keepdims=True) - 1
        scores[np.ix_(hidden, learnt)] = known
        return scores


def put_first(scores: Array, winners: Indices) -> Array:
    """The scores, changed in place so that each row's winner has the highest.

    Where a rule names another winner than the highest score, the two become all but equal.
    """
    best = scores.argmax(axis=1)
    rows = np.flatnonzero(best != winners)
    level = (scores[rows, best[rows]] + scores[rows, winners[rows]]) / 2
    scores[rows] = np.minimum(scores[rows], level[:, None])
    scores[rows, winners[rows]] = level + 1e-4 * (1 + abs(level))
    return scores


def _centred(scores: Array) -> Array:
    """Scores less their mean, so that with two classes either one's sign says which wins."""
    return np.asarray(scores - scores.mean(axis=1, keepdims=True, dtype=float))
