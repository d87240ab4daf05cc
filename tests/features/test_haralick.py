import mahotas
import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.features.tools import disc, measure


def with_mahotas(inside, image, levels, distance):
    values = image[inside].astype(int)
    grey = np.zeros(image.shape, np.int32)
    steps = (values - values.min()) * levels // np.ptp(values)
    # mahotas takes 0 to be outside, so levels are counted from 1.
    grey[inside] = np.minimum(steps, levels - 1) + 1
    features = mahotas.features.haralick(
        grey, ignore_zeros=True, distance=distance, use_x_minus_y_variance=True, return_mean=True
    )
    features[5] -= 2
    return features


@pytest.mark.parametrize(("levels", "distance"), [(2, 1), (16, 1), (16, 3), (256, 2)])
def test_agrees_with_mahotas(labels, image, levels, distance):
    table = measure(
        "haralick", labels, image, haralick_levels=levels, haralick_distances=[distance]
    )
    large = np.flatnonzero(np.bincount(labels.ravel()) > 80)[1:]
    assert len(large) > 5
    for label in large:
        expected = with_mahotas(labels == label, image, levels, distance)
        assert_allclose(table.loc[label], expected, atol=1e-7)


def test_counts_beyond_the_table_of_logarithms():
    inside = disc(120)
    image = np.random.default_rng(0).integers(0, 4, inside.shape)
    row = measure("haralick", inside, image, haralick_levels=4).loc[1]
    assert_allclose(row, with_mahotas(inside, image, 4, 3), atol=1e-7)


def test_by_hand_where_only_one_direction_has_pairs():
    """Pairs 0-0, 0-1 and 1-1 make the matrix [[2, 1], [1, 2]] / 6. Black pixels count."""
    settings = {"haralick_levels": 2, "haralick_distances": [1]}
    row = measure("haralick", [[1, 1, 1, 1]], [[0, 0, 9, 9]], **settings).loc[1]
    expected = {
        "AngularSecondMoment_1": 10 / 36,
        "Contrast_1": 1 / 3,
        "Correlation_1": 1 / 3,
        "Variance_1": 1 / 4,
        "InverseDifferenceMoment_1": 5 / 6,
        "SumAverage_1": 1,
        "SumEntropy_1": np.log2(3),
        "Entropy_1": np.log2(3) + 1 / 3,
        "DifferenceVariance_1": 2 / 9,
    }
    assert dict(row[list(expected)]) == pytest.approx(expected)


def test_flat_and_one_pixel_objects():
    mask = np.ones((8, 8), int)
    mask[0, 0] = 2
    table = measure("haralick", mask, np.full((8, 8), 7, np.uint8))
    flat = table.loc[1]
    assert set(flat.index[flat.isna()]) == {"Correlation_3", "InfoMeas1_3"}
    assert (flat.AngularSecondMoment_3, flat.Contrast_3, flat.Entropy_3) == (1, 0, 0)
    assert table.loc[2].isna().all()
