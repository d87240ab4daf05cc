import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import nnls
from sklearn.metrics import pairwise
from sklearn.svm import LinearSVC

from napari_cellpheno.classifiers.distances import ReferencePoints
from napari_cellpheno.classifiers.folds import encode
from napari_cellpheno.classifiers.solver import FINAL_TOLERANCE, SvmProblem, feature_matrix
from tests.classifiers.cells import blobs


def pose(X, codes, form):
    if form == "kernel":
        return SvmProblem.of_kernel((X @ X.T).astype(np.float32), codes)
    features = feature_matrix(*X.shape)
    features[:, : X.shape[1]] = X
    return SvmProblem.of_features(features, codes)


def exact_duals(kernel, signs, C):
    """The dual is a non-negative least squares problem."""
    factor = np.linalg.cholesky(
        np.outer(signs, signs) * (kernel + 1) + np.eye(len(signs)) / (2 * C)
    )
    return signs * nnls(factor.T, np.linalg.solve(factor, np.ones(len(signs))))[0]


@pytest.mark.parametrize("form", ["features", "kernel"])
@pytest.mark.parametrize("C", [2.0**-5, 1.0, 2.0**6])
def test_decision_values_are_liblinears(form, C):
    X, y = blobs([60, 40, 20], gap=2)
    X /= 4
    problem, rows = pose(X, encode(y), form), np.arange(0, 120, 2)
    expected = LinearSVC(C=C, tol=1e-10, dual=False).fit(X[rows], y[rows]).decision_function(X)
    np.testing.assert_allclose(problem.matrix @ problem.solve(rows, C, 1e-4).T, expected, atol=0.02)


def test_two_points_by_hand():
    # At x = ±1 the intercept is 0, and w²/2 + 2C(1 − w)² is least at w = 4C / (1 + 4C).
    problem = pose(np.array([[-1.0], [1.0]]), np.array([0, 1]), "features")
    weights = problem.solve(np.arange(2), 1.0, 1e-5)
    np.testing.assert_allclose(weights[:, [0, -1]], [[-0.8, 0], [0.8, 0]], atol=1e-4)


def test_sparse_weights_are_the_exact_duals():
    X, y = blobs([40, 40], features=3, gap=2)
    kernel = ReferencePoints(X.astype(np.float32)).rbf_kernel(X.astype(np.float32), 0.2)
    np.testing.assert_allclose(kernel, pairwise.rbf_kernel(X, gamma=0.2), atol=1e-5)
    expected = exact_duals(kernel.astype(float), 2.0 * encode(y) - 1, 4)
    weights = SvmProblem.of_kernel(kernel, encode(y)).solve(np.arange(80), 4.0, 1e-5, sparse=True)[
        1
    ]
    np.testing.assert_allclose(weights, expected, atol=0.01)
    np.testing.assert_array_equal(weights == 0, expected == 0)


@given(
    cells=st.integers(2, 150),
    features=st.sampled_from([1, 2, 10, 300]),
    distinct=st.sampled_from([2, 150]),
    gap=st.sampled_from([0, 1, 3]),
    power=st.integers(-5, 6),
    form=st.sampled_from(["features", "kernel"]),
)
def test_the_working_tolerance_is_near_the_optimum(cells, features, distinct, gap, power, form):
    random, C = np.random.default_rng(cells), 2.0**power
    codes = np.arange(cells) % 2
    X = random.normal(size=(distinct, features))[random.integers(distinct, size=cells)]
    X = (X + gap * codes[:, None]) / np.sqrt(features * (1 + gap**2 / 4))
    problem = pose(X, codes, form)
    found = problem.matrix @ problem.solve(np.arange(cells), C, FINAL_TOLERANCE)[1]
    exact = (X @ X.T + 1) @ exact_duals(X @ X.T, 2.0 * codes - 1, C)
    assert np.sqrt(np.mean((found.clip(-1, 1) - exact.clip(-1, 1)) ** 2)) < 0.1
