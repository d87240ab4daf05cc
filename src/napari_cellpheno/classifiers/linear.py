"""The linear SVM, fast enough to retrain after every click."""

import numpy as np

from napari_cellpheno.classifiers.arrays import Array, Indices
from napari_cellpheno.classifiers.base import CalibratedSVM
from napari_cellpheno.classifiers.scaling import Scaling
from napari_cellpheno.classifiers.solver import FINE, Problem, feature_matrix
from napari_cellpheno.classifiers.tuning import Axis, tune

_C = Axis([2.0**power for power in (-5, -3, -1, 1, 3, 5, 6)], default=2.0**3)
_SEARCH_CELLS = 400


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
        cells, width = X.shape
        features = feature_matrix(cells, width)
        features[:, :width] = self.scaling_.apply(X)
        if cells <= 2 * width:
            problem = Problem.of_gram(features @ features.T, codes)
        else:
            problem = Problem.of_features(features, codes)
        (self.C_,), self.sharpness_ = tune(lambda: problem, [_C], codes, groups, _SEARCH_CELLS)
        weights = problem.solve(np.arange(cells), self.C_, FINE)
        if problem.is_gram:
            weights = weights @ features
        self.coef_, self.intercept_ = weights[:, :width].copy(), weights[:, -1].copy()

    def _decide(self, scaled: Array) -> Array:
        scores: Array = scaled @ self.coef_.T
        return scores
