"""The linear SVM, fast enough to retrain after every click."""

from collections.abc import Callable

import numpy as np

from napari_cellpheno.classifiers.arrays import Array, Indices
from napari_cellpheno.classifiers.base import Calibrated
from napari_cellpheno.classifiers.scaling import Scaling
from napari_cellpheno.classifiers.solver import FINE, Problem, feature_matrix
from napari_cellpheno.classifiers.tuning import Axis, Trials

_C = Axis([2.0**power for power in (-5, -3, -1, 1, 3, 5, 6)], default=2.0**3)
_SEARCH_CELLS = 400


class LinearSVM(Calibrated):
    """A one-vs-rest linear SVM (L2 penalty, squared hinge) that tunes and calibrates itself.

    Attributes
    ----------
    C_ : float
        The chosen penalty, between 2⁻⁵ and 2⁶.
    coef_, intercept_ : (classes, features) and (classes,) arrays
        They apply to `scaling_.apply(X)`. Two classes have a row each, one the other's negative.

    TrainingSet
    --------
    >>> model = LinearSVM().fit([[1.0, 20.0], [9.0, 80.0]], ["small", "large"])
    >>> model.predict([[2.0, float("nan")]]).tolist()
    ['small']
    """

    C_: float
    coef_: Array

    def _learn(self, X: Array, codes: Indices, groups: Indices | None) -> Trials:
        def pose(rows: Indices) -> Problem:
            return _problem(Scaling.for_classes(X, codes, rows)[1], codes)

        trials = Trials(pose, [_C], codes, groups, _SEARCH_CELLS)
        (self.C_,), self.sharpness_ = trials.tune()
        rows = np.arange(len(X))
        self.scaling_, scaled = Scaling.for_classes(X, codes, rows)
        problem = _problem(scaled, codes)
        weights = problem.solve(rows, self.C_, FINE)
        if problem.is_gram:
            self.coef_, self.intercept_ = weights @ scaled, weights.sum(axis=1)
        else:
            self.coef_, self.intercept_ = weights[:, : X.shape[1]].copy(), weights[:, -1].copy()
        return trials

    def _machines(self) -> Callable[[Array], Array]:
        return lambda scaled: scaled @ self.coef_.T


def _problem(scaled: Array, codes: Indices) -> Problem:
    cells, width = scaled.shape
    if cells <= 2 * width:
        return Problem.of_kernel(scaled @ scaled.T, codes)
    features = feature_matrix(cells, width)
    features[:, :width] = scaled
    return Problem.of_features(features, codes)
