import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.stats import skew

from napari_cellpheno.classifiers.folds import encode
from napari_cellpheno.classifiers.scaling import Scaling
from tests.classifiers.cells import blobs


def scale(X, y):
    return Scaling.for_classes(X, encode(y), np.arange(len(X)))


def test_the_median_is_zero_gaps_take_it_and_variances_sum_to_one():
    X = np.array([[1, 7, np.nan], [2, 7, np.nan], [3, 7, np.nan]])
    scaling, scaled = scale(X, [0, 0, 1])
    np.testing.assert_allclose(scaled, np.outer([-1, 0, 1], [1.5**0.5, 0, 0]), atol=0.01)
    gaps = np.array([[np.nan, 9, 1], [np.inf, 9, 1], [-np.inf, 9, 1]])
    assert not scaling.apply(gaps).any()


@pytest.mark.parametrize("sign", [1, -1])
def test_a_long_tail_is_drawn_in_and_a_symmetric_feature_is_left(sign):
    normal = np.random.default_rng(0).normal(size=2000)
    X = np.column_stack([sign * np.exp(1.5 * normal), normal])
    scaled = scale(X, normal > 0)[1]
    assert abs(skew(scaled[:, 0])) < abs(skew(X[:, 0])) / 3
    assert np.corrcoef(scaled[:, 1], normal)[0, 1] > 0.9999


@pytest.mark.parametrize(("factor", "offset"), [(1e-200, 0), (1e200, 0), (1, 1e9)])
def test_units_do_not_matter(factor, offset):
    X, y = blobs([50, 50])
    np.testing.assert_allclose(scale(X * factor + offset, y)[1], scale(X, y)[1], atol=1e-3)


@pytest.mark.parametrize("value", [100, -1e4, 1e30])
def test_a_wild_value_does_not_flatten_its_column(value):
    X, y = blobs([100, 100], gap=2)
    wild = X.copy()
    wild[0, 0] = value
    scaled = scale(wild, y)[1][:, 0]
    assert scaled[1:].std() > scale(X, y)[1][:, 0].std() / 3
    assert abs(scaled[0]) < 2 * np.ptp(scaled[1:])


def test_a_feature_that_rarely_varies_is_kept_and_rounding_noise_is_not():
    X = np.full((100, 2), 1 / np.pi)
    X[:2, 0] = 5
    X[::2, 1] = np.nextafter(1 / np.pi, 1)
    scaled = scale(X, np.arange(100) < 2)[1]
    assert (scaled[:2, 0] > 1).all()
    assert not scaled[:, 1].any()


def test_only_the_given_rows_are_learnt_from():
    X, y = blobs([30, 30])
    rows = np.arange(0, 60, 2)
    scaling, scaled = Scaling.for_classes(X, encode(y), rows)
    np.testing.assert_array_equal(scaled[rows], scale(X[rows], y[rows])[1])
    np.testing.assert_allclose(scaling.apply(X), scaled, rtol=1e-5)


@given(arrays(st.sampled_from([np.float32, np.float64]), (8, 3)), st.integers(2, 8))
def test_any_floats_come_out_finite(X, count):
    assert np.isfinite(Scaling.for_classes(X, np.arange(8) % 2, np.arange(count))[1]).all()
    assert np.isfinite(Scaling.for_distances(X[:count]).apply(X)).all()
