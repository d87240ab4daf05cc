import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose
from skimage.measure import regionprops

from napari_cellpheno import feature_columns, measure_cells
from tests.features.tools import measure, small_masks


def test_by_hand():
    labels = [[1, 1, 7, 0, 0, 0], [1, 1, 9, 0, 0, 4], [0, 0, 0, 0, 0, 0]]
    table = measure("neighbours", labels)
    assert table.Touching.to_dict() == {1: 2, 4: 0, 7: 2, 9: 2}
    assert table.Contact.tolist() == pytest.approx([2 / 4, 0, 2 / 3, 2 / 4])
    assert table.loc[4, ["Distance1", "Distance2"]].tolist() == pytest.approx([3, 10**0.5])
    assert table.Distance5.isna().all()


@given(small_masks)
def test_beside_a_plain_version(labels):
    table, regions = measure("neighbours", labels), regionprops(labels)
    padded = np.pad(labels.astype(int), 1, constant_values=-1)
    for region in regions:
        y, x = region.coords.T + 1
        beyond = np.r_[padded[y - 1, x], padded[y + 1, x], padded[y, x - 1], padded[y, x + 1]]
        beyond = beyond[(beyond >= 0) & (beyond != region.label)]
        away = sorted(np.hypot(*np.subtract(region.centroid, r.centroid)) for r in regions)
        away += [np.nan] * 6
        contact = np.mean(beyond > 0) if len(beyond) else np.nan
        expected = [len(set(beyond) - {0}), contact, away[1], away[2], away[5]]
        assert_allclose(table.loc[region.label], expected, atol=1e-9)


def test_only_whole_cells_have_neighbours(labels):
    table = measure_cells({}, {"Nuclei": labels, "Cells": labels}, families=["neighbours"])
    assert [name.split("_")[0] for name in feature_columns(table)] == ["Cells"] * 5
