"""The RBF SVM, for the final classification."""

import numpy as np
from scipy.linalg import solve_triangular

from napari_cellpheno.classifiers.arrays import Array, Indices
from napari_cellpheno.classifiers.base import BLOCK, CalibratedSVM
from napari_cellpheno.classifiers.folds import thin
from napari_cellpheno.classifiers.scaling import Scaling
from napari_cellpheno.classifiers.solver import FINE, Problem, feature_matrix
from napari_cellpheno.classifiers.tuning import Axis, tune

_C = Axis([2.0**power for power in range(-3, 10, 2)], default=2.0**3)
_GAMMA = Axis([2.0**power for power in range(-7, 6)], default=0.5)  # 1 / mean distance²
_UNSKEW = Axis([False, True], default=True)
_SEARCH_CELLS = 2500
_EXACT_CELLS = 8000  # the kernel between this many takes 256 MB
_TUNING_SAMPLE = 4000
_LANDMARKS = 2500


class RbfSVM(CalibratedSVM):
    """A one-vs-rest SVM with the kernel exp(−γ‖u − v‖²) that tunes and calibrates itself.

    C, γ and whether to draw in skewed features are chosen on held-out cells. Above 8,000 labels
    all of them are still fitted, but by a function of about 2,500 (Nyström's method).

    Attributes
    ----------
    C_, gamma_ : float
    support_vectors_ : (vectors, features) array, scaled by `scaling_`
    dual_coef_, intercept_ : (classes, vectors) and (classes,) arrays
    """

    gamma_: float
    support_vectors_: Array
    dual_coef_: Array

    def _learn(self, X: Array, codes: Indices, groups: Indices | None) -> None:
        some = thin(codes, _TUNING_SAMPLE)
        self._tune(X[some], codes[some], None if groups is None else groups[some])
        scaled = self.scaling_.apply(X)
        if len(X) > _EXACT_CELLS:
            self._fit_landmarks(scaled, codes, groups)
        else:
            problem = _exact_problem(scaled, codes, self.gamma_)
            weights = problem.solve(np.arange(len(X)), self.C_, FINE, sparse=True)
            support = weights.any(axis=0)
            self.support_vectors_ = scaled[support]
            self.dual_coef_ = np.ascontiguousarray(weights[:, support])
            self.intercept_ = weights.sum(axis=1)

    def _tune(self, X: Array, codes: Indices, groups: Indices | None) -> None:
        scalings = {unskew: Scaling.learn(X, unskew=bool(unskew)) for unskew in _UNSKEW.values}
        (unskew, self.gamma_, self.C_), self.sharpness_ = tune(
            lambda unskew, gamma: _exact_problem(scalings[unskew].apply(X), codes, gamma),
            [_UNSKEW, _GAMMA, _C],
            codes,
            groups,
            _SEARCH_CELLS,
        )
        self.scaling_ = scalings[unskew]

    def _fit_landmarks(self, scaled: Array, codes: Indices, groups: Indices | None) -> None:
        """A linear SVM on the landmarks' whitened kernel values, with C and sharpness refitted."""
        landmarks = self.support_vectors_ = scaled[thin(codes, _LANDMARKS)]
        whitening = _whitening(landmarks, self.gamma_)
        cells, width = len(scaled), len(landmarks)
        features = feature_matrix(cells, width)
        for start in range(0, cells, 8 * BLOCK):
            rows = slice(start, start + 8 * BLOCK)
            features[rows, :width] = rbf_kernel(scaled[rows], landmarks, self.gamma_) @ whitening.T
        problem, axis = Problem.of_features(features, codes), _C._replace(default=self.C_)
        (self.C_,), self.sharpness_ = tune(lambda: problem, [axis], codes, groups, _SEARCH_CELLS)
        weights = problem.solve(np.arange(cells), self.C_, FINE)
        self.dual_coef_, self.intercept_ = weights[:, :width] @ whitening, weights[:, -1].copy()

    def _decide(self, scaled: Array) -> Array:
        scores: Array = rbf_kernel(scaled, self.support_vectors_, self.gamma_) @ self.dual_coef_.T
        return scores


def rbf_kernel(rows: Array, columns: Array, gamma: float) -> Array:
    """exp(−γ‖row − column‖²), holding one matrix of that size."""
    values: Array = (2 * gamma * rows) @ columns.T
    values -= gamma * np.einsum("ij,ij->i", rows, rows)[:, None]
    values -= gamma * np.einsum("ij,ij->i", columns, columns)
    np.maximum(values, -50, out=values)  # smaller results are denormal, and slow
    return np.exp(values, out=values)


def _exact_problem(scaled: Array, codes: Indices, gamma: float) -> Problem:
    gram = rbf_kernel(scaled, scaled, gamma)
    gram += 1
    return Problem.of_gram(gram, codes)


def _whitening(landmarks: Array, gamma: float) -> Array:
    """The inverse Cholesky factor of the landmarks' kernel, with a ridge in case they repeat."""
    precise = landmarks.astype(np.float64)
    gram = rbf_kernel(precise, precise, gamma)
    gram[np.diag_indices_from(gram)] += 1e-3
    inverse: Array = solve_triangular(np.linalg.cholesky(gram), np.eye(len(gram)), lower=True)
    return inverse.astype(np.float32)
