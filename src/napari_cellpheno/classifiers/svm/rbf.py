"""The RBF SVM, for the final classification."""

from collections.abc import Callable

import numpy as np

from napari_cellpheno.classifiers.arrays import Array, Indices
from napari_cellpheno.classifiers.base import BLOCK, Calibrated
from napari_cellpheno.classifiers.distances import Targets
from napari_cellpheno.classifiers.folds import thin
from napari_cellpheno.classifiers.scaling import Scaling
from napari_cellpheno.classifiers.solver import FINE, Problem, feature_matrix
from napari_cellpheno.classifiers.tuning import Axis, Trials

_C = Axis([2.0**power for power in range(-3, 10, 2)], default=2.0**3)
_GAMMA = Axis([2.0**power for power in range(-7, 6)], default=0.5)  # 1 / mean distance²
_SEARCH_CELLS = 1200
_EXACT_CELLS = 8000  # the kernel between this many takes 256 MB
_TUNING_SAMPLE = 4000
_LANDMARKS = 2500


class RbfSVM(Calibrated):
    """A one-vs-rest SVM with the kernel exp(−γ‖u − v‖²) that tunes and calibrates itself.

    Above 8,000 labels all are still fitted, but by a function of about 2,500 (Nyström's method).

    Attributes
    ----------
    C_, gamma_ : float
    support_vectors_ : (vectors, features) array, scaled by `scaling_`
    dual_coef_, intercept_ : (classes, vectors) and (classes,) arrays
    """

    C_: float
    gamma_: float
    support_vectors_: Array
    dual_coef_: Array

    def _learn(self, X: Array, codes: Indices, groups: Indices | None) -> None:
        some = thin(codes, _TUNING_SAMPLE)
        self._tune(X[some], codes[some], None if groups is None else groups[some])
        if len(X) > _EXACT_CELLS:
            self._fit_landmarks(X, codes, groups)
            return
        rows = np.arange(len(X))
        self.scaling_, scaled = Scaling.for_classes(X, codes, rows)
        problem = _exact(scaled, codes, self.gamma_)
        weights = problem.solve(rows, self.C_, FINE, sparse=True)
        support = weights.any(axis=0)
        self.support_vectors_ = scaled[support]
        self.dual_coef_ = np.ascontiguousarray(weights[:, support])
        self.intercept_ = weights.sum(axis=1)

    def _tune(self, X: Array, codes: Indices, groups: Indices | None) -> None:
        def pose(rows: Indices, gamma: float) -> Problem:
            return _exact(Scaling.for_classes(X, codes, rows)[1], codes, gamma)

        trials = Trials(pose, [_GAMMA, _C], codes, groups, _SEARCH_CELLS)
        (self.gamma_, self.C_), self.sharpness_ = trials.tune()

    def _fit_landmarks(self, X: Array, codes: Indices, groups: Indices | None) -> None:
        """C and the sharpness depend on the number of cells, so they are fitted again on all."""

        def pose(rows: Indices) -> Problem:
            return _nystroem(Scaling.for_classes(X, codes, rows)[1], codes, rows, self.gamma_)[0]

        axes = [_C._replace(default=self.C_)]
        (self.C_,), self.sharpness_ = Trials(pose, axes, codes, groups, _SEARCH_CELLS).tune()
        rows = np.arange(len(X))
        self.scaling_, scaled = Scaling.for_classes(X, codes, rows)
        problem, self.support_vectors_, whitening = _nystroem(scaled, codes, rows, self.gamma_)
        weights = problem.solve(rows, self.C_, FINE)
        self.dual_coef_ = weights[:, : len(whitening)] @ whitening
        self.intercept_ = weights[:, -1].copy()

    def _machines(self) -> Callable[[Array], Array]:
        vectors = Targets(self.support_vectors_)
        return lambda scaled: vectors.rbf_kernel(scaled, self.gamma_) @ self.dual_coef_.T


def _exact(scaled: Array, codes: Indices, gamma: float) -> Problem:
    return Problem.of_kernel(Targets(scaled).rbf_kernel(scaled, gamma), codes)


def _nystroem(
    scaled: Array, codes: Indices, rows: Indices, gamma: float
) -> tuple[Problem, Array, Array]:
    """A linear problem on whitened kernel values, its landmarks from `rows`, and the whitening."""
    landmarks = scaled[rows[thin(codes[rows], _LANDMARKS)]]
    targets, whitening = Targets(landmarks), _whitening(landmarks, gamma)
    features = feature_matrix(len(scaled), len(landmarks))
    for start in range(0, len(scaled), 4 * BLOCK):
        block = slice(start, start + 4 * BLOCK)
        features[block, : len(landmarks)] = targets.rbf_kernel(scaled[block], gamma) @ whitening.T
    return Problem.of_features(features, codes), landmarks, whitening


def _whitening(landmarks: Array, gamma: float) -> Array:
    """The inverse Cholesky factor of the landmarks' kernel, with a ridge in case they repeat."""
    precise = landmarks.astype(np.float64)
    gram = Targets(precise).rbf_kernel(precise, gamma)
    gram[np.diag_indices_from(gram)] += 1e-3
    # numpy releases the GIL here, which the triangular solver in scipy does not promise.
    return np.linalg.inv(np.linalg.cholesky(gram)).astype(np.float32)
