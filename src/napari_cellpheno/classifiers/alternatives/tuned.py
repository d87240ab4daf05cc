"""What the alternatives share: each only has to train a machine with the settings it is given."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from napari_cellpheno.classifiers.alternatives.scalings import ScalingName, learn_scaling
from napari_cellpheno.classifiers.arrays import Array, Indices
from napari_cellpheno.classifiers.base import Calibrated
from napari_cellpheno.classifiers.tuning import Axis, Folds, Search, Settings

_SEARCH_CELLS = 600
_CALIBRATION_CELLS = 300


class Machine(Protocol):
    def __call__(self, scaled: Array, /) -> Array:
        """A score for each row and class. The highest wins."""


class Tuned(Calibrated):
    """Scaled, tuned and calibrated as the two main SVMs are, on folds of the training cells.

    Attributes
    ----------
    settings_ : tuple
        The value chosen for each setting that is tuned.
    """

    scaling: ScalingName
    scaling_: Any
    machine_: Machine
    settings_: Settings

    @abstractmethod
    def _train(self, scaled: Array, codes: Indices, *settings: float) -> Machine:
        """Every class from 0 to the highest code has a cell."""

    def _axes(self, trials: "Refits") -> Sequence[Axis]:
        return ()

    def _learn(self, X: Array, codes: Indices, groups: Indices | None) -> "Refits":
        trials = Refits(self, X, codes, groups)
        trials.axes = self._axes(trials)
        self.settings_, self.sharpness_ = trials.tune(calibration_cells=_CALIBRATION_CELLS)
        self.scaling_ = learn_scaling(self.scaling, X, codes)
        self.machine_ = self._train(self.scaling_.apply(X), codes, *self.settings_)
        self.intercept_ = np.zeros(1)
        return trials

    def _machines(self) -> Callable[[Array], Array]:
        return lambda scaled: _centred(self.machine_(scaled))


class Refits(Search):
    """A search with an estimator that is trained afresh for each fold and setting."""

    def __init__(self, estimator: Tuned, X: Array, codes: Indices, groups: Indices | None) -> None:
        super().__init__((), codes, groups, _SEARCH_CELLS)
        self._estimator, self._X = estimator, X
        self._scaled: dict[Folds, Array] = {}

    def held_out_scores(self, settings: Settings) -> Array:
        """Each cell's, from the machine that left its fold out; zeros where there is none."""
        scores = np.zeros((len(self._codes), self._codes.max() + 1))
        for left_out, rows in self._tests(None):
            scores[rows] = self._scores(left_out, settings)[rows]
        return scores

    def correct(self, settings: Settings) -> int:
        """How many held-out cells are classified correctly."""
        return int((self.held_out_scores(settings).argmax(axis=1) == self._codes).sum())

    def _decide(self, left_out: Folds, settings: Settings) -> Array:
        rows, hidden = self._rows_outside(left_out), np.isin(self.fold, list(left_out))
        learnt, codes = np.unique(self._codes[rows], return_inverse=True)
        if left_out not in self._scaled:
            scaling = learn_scaling(self._estimator.scaling, self._X[rows], codes)
            self._scaled[left_out] = scaling.apply(self._X)
        scaled = self._scaled[left_out]
        known = self._estimator._train(scaled[rows], codes, *settings)(scaled[hidden])
        scores = np.zeros((len(scaled), self._codes.max() + 1), np.float32)
        scores[hidden] = known.min(axis=1, keepdims=True) - 1
        scores[np.ix_(hidden, learnt)] = known
        return scores


def put_first(scores: Array, winners: Indices) -> Array:
    """Where a rule names another winner than the highest score, the two become all but equal."""
    rows, best = np.arange(len(scores)), scores.argmax(axis=1)
    rows = rows[best != winners]
    level = (scores[rows, best[rows]] + scores[rows, winners[rows]]) / 2
    scores[rows] = np.minimum(scores[rows], level[:, None])
    scores[rows, winners[rows]] = level + 1e-4 * (1 + abs(level))
    return scores


def _centred(scores: Array) -> Array:
    """So that with two classes the sign of either score says which wins."""
    return np.asarray(scores - scores.mean(axis=1, keepdims=True, dtype=float))
