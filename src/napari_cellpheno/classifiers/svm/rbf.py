"""The RBF SVM, for the final classification."""

from collections.abc import Callable

import numpy as np

from napari_cellpheno.classifiers.arrays import BLOCK_ROWS, Array, Indices
from napari_cellpheno.classifiers.base import CalibratedClassifier
from napari_cellpheno.classifiers.distances import ReferencePoints
from napari_cellpheno.classifiers.folds import stratified_sample
from napari_cellpheno.classifiers.scaling import Scaling
from napari_cellpheno.classifiers.solver import FINAL_TOLERANCE, SvmProblem, feature_matrix
from napari_cellpheno.classifiers.svm.kernel_sums import KernelSums
from napari_cellpheno.classifiers.tuning import GridAxis, SvmSearch

_C = GridAxis([2.0**power for power in range(-3, 10, 2)], default=2.0**3)
_GAMMA = GridAxis([2.0**power for power in range(-7, 6)], default=0.5)  # 1 / mean distance²
_SEARCH_CELLS = 1200
_EXACT_CELLS = 8000  # the kernel between this many takes 256 MB
_TUNING_SAMPLE = 4000
_LANDMARKS = 2500


class RbfSVM(CalibratedClassifier):
    """A support vector classifier with an RBF kernel that scales, tunes and calibrates itself.

    It is one-vs-rest, with the kernel exp(−γ‖u − v‖²), and meant for the final classification, as
    in [1]_. It has no parameters, and takes raw features. Above 8,000 labels all are still fitted,
    but through about 2,500 landmark cells (Nyström's method).

    Attributes
    ----------
    C_ : float
        The chosen penalty, between 2⁻³ and 2⁹.
    gamma_ : float
        The chosen γ, between 2⁻⁷ and 2⁵.
    support_vectors_ : (vectors, features) array
        The support vectors or landmarks, scaled by `scaling_`.
    dual_coef_ : (classes, vectors) array
        Each vector's weight in each class's decision value.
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
    LinearSVM : Fast enough to retrain after every label.

    References
    ----------
    .. [1] Abbas, Dijkstra and Heskes (2014). A comparative study of cell classifiers for
       image-based high-throughput screening. BMC Bioinformatics 15:342.

    Examples
    --------
    No straight line separates medium cells from the rest:

    >>> X = [[area] for area in range(30)]
    >>> y = ["other"] * 10 + ["medium"] * 10 + ["other"] * 10
    >>> RbfSVM().fit(X, y).predict([[2], [15], [28]]).tolist()
    ['other', 'medium', 'other']
    """

    C_: float
    gamma_: float
    support_vectors_: Array
    dual_coef_: Array

    def _learn(self, X: Array, codes: Indices, groups: Indices | None) -> None:
        sample = stratified_sample(codes, _TUNING_SAMPLE)
        self._tune(X[sample], codes[sample], None if groups is None else groups[sample])
        if len(X) > _EXACT_CELLS:
            self._fit_landmarks(X, codes, groups)
            return
        rows = np.arange(len(X))
        self.scaling_, scaled = Scaling.for_classes(X, codes, rows)
        problem = _exact(scaled, codes, self.gamma_)
        weights = problem.solve(rows, self.C_, FINAL_TOLERANCE, sparse=True)
        support = weights.any(axis=0)
        self.support_vectors_ = scaled[support]
        self.dual_coef_ = np.ascontiguousarray(weights[:, support])
        self.intercept_ = weights.sum(axis=1)

    def _tune(self, X: Array, codes: Indices, groups: Indices | None) -> None:
        def make_problem(rows: Indices, gamma: float) -> SvmProblem:
            return _exact(Scaling.for_classes(X, codes, rows)[1], codes, gamma)

        search = SvmSearch(make_problem, [_GAMMA, _C], codes, groups, _SEARCH_CELLS)
        (self.gamma_, self.C_), self.inverse_temperature_ = search.tune()

    def _fit_landmarks(self, X: Array, codes: Indices, groups: Indices | None) -> None:
        """Fit all the cells by Nyström's method.

        C and the calibration depend on the number of cells, so they are chosen again on all.
        """

        def make_problem(rows: Indices) -> SvmProblem:
            return _nystroem(Scaling.for_classes(X, codes, rows)[1], codes, rows, self.gamma_)[0]

        axes = [_C._replace(default=self.C_)]
        search = SvmSearch(make_problem, axes, codes, groups, _SEARCH_CELLS)
        (self.C_,), self.inverse_temperature_ = search.tune()
        rows = np.arange(len(X))
        self.scaling_, scaled = Scaling.for_classes(X, codes, rows)
        problem, self.support_vectors_, whitening = _nystroem(scaled, codes, rows, self.gamma_)
        weights = problem.solve(rows, self.C_, FINAL_TOLERANCE)
        self.dual_coef_ = weights[:, : len(whitening)] @ whitening
        self.intercept_ = weights[:, -1].copy()

    def _make_decision_function(self) -> Callable[[Array], Array]:
        return KernelSums(self.support_vectors_, self.dual_coef_, self.gamma_)


def _exact(scaled: Array, codes: Indices, gamma: float) -> SvmProblem:
    return SvmProblem.of_kernel(ReferencePoints(scaled).rbf_kernel(scaled, gamma), codes)


def _nystroem(
    scaled: Array, codes: Indices, rows: Indices, gamma: float
) -> tuple[SvmProblem, Array, Array]:
    """A linear problem on whitened kernel values, its landmarks from `rows`, and the whitening."""
    landmarks = scaled[rows[stratified_sample(codes[rows], _LANDMARKS)]]
    reference = ReferencePoints(landmarks)
    whitening = _whitening(landmarks, gamma)
    features = feature_matrix(len(scaled), len(landmarks))
    for start in range(0, len(scaled), 4 * BLOCK_ROWS):
        block = slice(start, start + 4 * BLOCK_ROWS)
        features[block, : len(landmarks)] = reference.rbf_kernel(scaled[block], gamma) @ whitening.T
    return SvmProblem.of_features(features, codes), landmarks, whitening


def _whitening(landmarks: Array, gamma: float) -> Array:
    """The inverse Cholesky factor of the landmarks' kernel, with a ridge in case they repeat."""
    precise = landmarks.astype(np.float64)
    gram = ReferencePoints(precise).rbf_kernel(precise, gamma)
    gram[np.diag_indices_from(gram)] += 1e-3
    # numpy releases the GIL here, which the triangular solver in scipy does not promise.
    return np.linalg.inv(np.linalg.cholesky(gram)).astype(np.float32)
