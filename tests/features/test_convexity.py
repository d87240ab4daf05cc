import numpy as np
import pytest

from tests.features.tools import disc, grid, measure


def depths(row, mask):
    return row.filter(like="BayDepth").to_numpy() * np.sqrt(mask.sum() / np.pi)


def test_bays_are_ranked_by_depth_and_holes_are_not_bays():
    mask = np.ones((40, 50), bool)
    mask[:7, 10:20] = mask[-12:, 25:35] = mask[15:25, :3] = False
    mask[15:20, 20:25] = False
    row = measure("convexity", mask).loc[1]
    assert depths(row, mask) == pytest.approx([12, 7, 3, 0])
    assert row.BayCount == 3


@pytest.mark.parametrize("radius", [3, 8, 21, 60])
def test_a_disc_has_no_bay_and_full_thickness(radius):
    row = measure("convexity", disc(radius)).loc[1]
    assert row.BayCount == 0
    assert row.Thickness == pytest.approx(1, abs=0.05)
    assert row.MeanThickness == pytest.approx(1 / 3, abs=0.8 / radius)


@pytest.mark.parametrize("lobes", [2, 3, 4, 5])
def test_one_bay_for_each_lobe(lobes):
    y, x = grid(45)
    mask = np.hypot(y, x) < 30 + 12 * np.cos(lobes * np.arctan2(y, x) + 0.3)
    assert measure("convexity", mask).BayCount[1] == lobes
