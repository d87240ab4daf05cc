"""The RBF SVM's decision values, against scikit-learn's kernel."""

import numpy as np
import pytest
from sklearn.metrics.pairwise import rbf_kernel

from napari_cellpheno.classifiers.svm.kernel_sums import KernelSums, _add_powers_of_two


@pytest.mark.parametrize("gamma", [2**-7, 0.5, 32])
@pytest.mark.parametrize("share", [0.1, 1])
def test_sums_are_those_of_the_library(gamma, share):
    rng = np.random.default_rng(0)
    vectors = rng.normal(0, 0.2, (700, 30)).astype(np.float32)
    cells = np.vstack([vectors[:50], rng.normal(0, 0.2, (50, 30)), np.full((1, 30), 9)], dtype="f")
    weights = rng.normal(size=(5, 700)) * (rng.random((5, 700)) < share)
    expected = rbf_kernel(cells.astype(float), vectors.astype(float), gamma=gamma) @ weights.T
    np.testing.assert_allclose(KernelSums(vectors, weights, gamma)(cells), expected, atol=2e-4)


def test_powers_of_two_are_right_to_single_precision():
    powers = np.linspace(-70, 1, 100_001, dtype=np.float32)[None]
    sums = np.zeros_like(powers)
    _add_powers_of_two(powers.copy(), np.ones((1, 1), np.float32), sums)
    np.testing.assert_allclose(sums, np.exp2(powers.astype(float)), rtol=3e-7)
