"""The linear SVM, fast enough to retrain after every click."""

from functools import partial

import numpy as np

from napari_cellpheno.classifiers.arrays import Array, Indices
from napari_cellpheno.classifiers.base import CalibratedSVM
from napari_cellpheno.classifiers.scaling import Scaling
from napari_cellpheno.classifiers.solver import FINE, Problem
from napari_cellpheno.classifiers.tuning import Axis, Trials, search

_C = Axis([2.0**power for power in (-5, -3, -1, 1, 3, 4, 6)], default=2.0**4)
_TUNING_CELLS = 1000


class LinearSVM(CalibratedSVM):
    """A one-vs-rest linear SVM (L2 penalty, squared hinge) that tunes and calibrates itself.

    Attributes
    ----------
    C_ : float
        The chosen penalty, between 2⁻⁵ and 2⁶.
    coef_, intercept_ : (classes, features) and (classes,) arrays
        They apply to `scaling_.apply(X)`. Two classes have a row each, one the other's negative.

    Examples
    --------
    >>> model = LinearSVM().fit([[1.0, 20.0], [9.0, 80.0]], ["small", "large"])
    >>> model.predict([[2.0, float("nan")]]).tolist()
    ['small']
    """

    coef_: Array

    def _learn(self, X: Array, codes: Indices, groups: Indices | None) -> None:
        self.scaling_ = Scaling.learn(X)
        features = np.pad(self.scaling_.apply(X), ((0, 0), (0, 1)), constant_values=1)
        if len(X) <= 2 * X.shape[1]:
            problem = Problem.of_gram(features @ features.T, codes)
        else:
            problem = Problem.of_features(features, codes)
        trials = Trials.plan(codes, groups, _TUNING_CELLS)
        (self.C_,), self.sharpness_ = search(partial(trials.run, problem), _C)
        weights = problem.solve(np.arange(len(X)), self.C_, FINE)
        if problem.is_gram:
            weights = weights @ features
        self.coef_, self.intercept_ = weights[:, :-1].copy(), weights[:, -1].copy()

    def _decide(self, scaled: Array) -> Array:
        scores: Array = scaled @ self.coef_.T
        return scores
