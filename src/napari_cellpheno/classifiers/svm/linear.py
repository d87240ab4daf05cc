"""The linear SVM, fast enough to retrain after every click."""

from collections.abc import Callable

import numpy as np

from napari_cellpheno.classifiers.arrays import Array, Indices
from napari_cellpheno.classifiers.base import CalibratedClassifier
from napari_cellpheno.classifiers.scaling import Scaling
from napari_cellpheno.classifiers.solver import FINAL_TOLERANCE, SvmProblem, feature_matrix
from napari_cellpheno.classifiers.tuning import GridAxis, SvmSearch

_C = GridAxis([2.0**power for power in (-5, -3, -1, 1, 3, 5, 6)], default=2.0**3)
_SEARCH_CELLS = 400


class LinearSVM(CalibratedClassifier):
    """A linear support vector classifier that scales, tunes and calibrates itself.

    It is one-vs-rest, with an L2 penalty and the squared hinge, and fast enough to retrain after
    every label, the use that [1]_ proposes for it. It has no parameters, and takes raw features.

    Attributes
    ----------
    C_ : float
        The chosen penalty, between 2⁻⁵ and 2⁶.
    coef_ : (classes, features) array
        Weights of `scaling_.apply(X)`. Two classes have a row each, one the other's negative.
    intercept_ : (classes,) array
        The constant in each class's decision value.
    classes_ : (classes,) array
        The sorted labels. Columns of `predict_proba` are in this order.
    n_features_in_ : int
        The number of features that `fit` was given.
    feature_names_in_ : (features,) array of str
        Their names, if `fit` was given a DataFrame.
    scaling_ : Scaling
        The imputing and scaling that were learnt.
    inverse_temperature_ : float
        The factor on the decision values whose softmax gives the posteriors.

    See Also
    --------
    RbfSVM : Slower, and usually a little more accurate.

    References
    ----------
    .. [1] Abbas, Dijkstra and Heskes (2014). A comparative study of cell classifiers for
       image-based high-throughput screening. BMC Bioinformatics 15:342.

    Examples
    --------
    >>> model = LinearSVM().fit([[1.0, 20.0], [9.0, 80.0]], ["small", "large"])
    >>> model.predict([[2.0, float("nan")]]).tolist()
    ['small']
    """

    C_: float
    coef_: Array

    def _learn(self, X: Array, codes: Indices, groups: Indices | None) -> SvmSearch:
        search = search_for_penalty(X, codes, groups)
        (self.C_,), self.inverse_temperature_ = search.tune()
        rows = np.arange(len(X))
        self.scaling_, scaled = Scaling.for_classes(X, codes, rows)
        problem = _problem(scaled, codes)
        weights = problem.solve(rows, self.C_, FINAL_TOLERANCE)
        if problem.is_gram:
            self.coef_ = weights @ scaled
            self.intercept_ = weights.sum(axis=1)
        else:
            self.coef_ = weights[:, : X.shape[1]].copy()
            self.intercept_ = weights[:, -1].copy()
        return search

    def _make_decision_function(self) -> Callable[[Array], Array]:
        return lambda scaled: scaled @ self.coef_.T


def search_for_penalty(X: Array, codes: Indices, groups: Indices | None) -> SvmSearch:
    """The cross-validated search for the linear SVM's C."""

    def make_problem(rows: Indices) -> SvmProblem:
        return _problem(Scaling.for_classes(X, codes, rows)[1], codes)

    return SvmSearch(make_problem, [_C], codes, groups, _SEARCH_CELLS)


def _problem(scaled: Array, codes: Indices) -> SvmProblem:
    """The problem in its cheaper form: a Gram matrix where cells are few, else the features."""
    cells, width = scaled.shape
    if cells <= 2 * width:
        return SvmProblem.of_kernel(scaled @ scaled.T, codes)
    features = feature_matrix(cells, width)
    features[:, :width] = scaled
    return SvmProblem.of_features(features, codes)
