import numpy as np
import pytest
from cp_measure.core.measureobjectintensitydistribution import get_radial_zernikes
from cp_measure.core.measureobjectsizeshape import get_zernike
from hypothesis import given
from numpy.testing import assert_allclose

from tests.features.tools import disc, measure, small_masks


def with_cp_measure(labels, image, degree):
    weighted = get_radial_zernikes(labels, image, degree)
    shape = get_zernike(labels, None, degree)
    magnitudes = [values for name, values in weighted.items() if "Magnitude" in name]
    return np.array([*shape.values(), *magnitudes]).T


@pytest.mark.parametrize(("degree", "count"), [(4, 9), (9, 30), (12, 49), (15, 72)])
def test_agrees_with_cp_measure(labels, image, degree, count):
    table = measure("zernike", labels, image, zernike_degree=degree)
    assert table.shape[1] == 2 * count
    assert list(table.columns[[1, count + 1]]) == ["Zernike_1_1", "ZernikeMagnitude_C_1_1"]
    rows = np.bincount(labels.ravel())[1:] > 1
    assert_allclose(table[rows], with_cp_measure(labels, image / 65535, degree)[rows], atol=1e-8)


@given(small_masks)
def test_any_shape_has_the_same_enclosing_circle(mask):
    inside = (mask == mask.max()).astype(int)
    row = measure("zernike", inside, inside / 2).loc[1]
    if inside.sum() == 1:
        assert row.isna().all()
    else:
        assert_allclose(row, with_cp_measure(inside, inside / 2, 9)[0], atol=1e-8)


def test_a_disc_is_the_first_polynomial_alone():
    row = measure("zernike", disc(100)).loc[1]
    assert_allclose(row, np.eye(30)[0], atol=2e-3)
