from itertools import combinations

import numpy as np
import pytest
from cp_measure.core.measureobjectsizeshape import get_feret, get_sizeshape
from hypothesis import given
from numpy.testing import assert_allclose
from scipy import ndimage
from skimage.measure import regionprops

from napari_cellpheno.features.regions.objects import Objects
from napari_cellpheno.features.regions.run_length import Runs
from tests.features.tools import disc, measure, small_masks


def test_every_column_has_cellprofilers_definition(labels):
    table = measure("shape", labels)
    with np.errstate(divide="ignore"):
        expected = get_sizeshape(labels, None) | get_feret(labels)
    defined = table.notna()
    assert defined[table.Area > 12].all(axis=None)
    for name in table:
        rows = defined[name].to_numpy()
        assert_allclose(table[name][rows], expected[name][rows], 1e-6, 1e-6, err_msg=name)


@given(small_masks)
def test_any_shape_agrees_with_scikit_image(mask):
    table = measure("shape", mask)
    for region in regionprops(mask):
        depth = ndimage.distance_transform_edt(np.pad(region.image, 1))
        depth = depth[depth > 0]
        expected = {
            "Area": region.area,
            "Perimeter": region.perimeter,
            "ConvexArea": region.area_convex,
            "EulerNumber": region.euler_number,
            "Extent": region.extent,
            "MajorAxisLength": region.axis_major_length,
            "MinorAxisLength": region.axis_minor_length,
            "Center_Y": region.centroid[0],
            "Center_X": region.centroid[1],
            "MaximumRadius": depth.max(),
            "MeanRadius": depth.mean(),
            "MedianRadius": np.median(depth),
            "MaxFeretDiameter": max(
                (np.hypot(*(a - b)) for a, b in combinations(region.coords, 2)), default=0
            ),
        }
        assert dict(table.loc[region.label, list(expected)]) == pytest.approx(expected, abs=1e-5)


def test_rectangle():
    mask = np.zeros((9, 12), int)
    mask[2:6, 3:8] = 1
    row = measure("shape", mask).loc[1]
    assert (row.Area, row.Perimeter, row.Solidity, row.Orientation) == (20, 14, 1, 90)
    assert (row.MinFeretDiameter, row.MaxFeretDiameter) == (3, 5)
    assert (row.Center_X, row.Center_Y) == (5, 3.5)
    assert row.filter(regex="BoundingBoxM").tolist() == [3, 2, 8, 6]


def test_ring_has_a_hole():
    row = measure("shape", disc(10) & ~disc(5, margin=7)).loc[1]
    assert row.EulerNumber == 0
    assert row.MaxFeretDiameter == 20
    assert row.Eccentricity == pytest.approx(0, abs=1e-6)
    assert np.isnan(row.Orientation)


def test_one_pixel_has_no_form():
    row = measure("shape", [[0, 1]]).loc[1]
    assert set(row.index[row.isna()]) == {
        "FormFactor",
        "Compactness",
        "Eccentricity",
        "Orientation",
    }
    assert (row.Area, row.ConvexArea, row.MaximumRadius, row.MaxFeretDiameter) == (1, 1, 1, 0)


@pytest.mark.parametrize("seed", range(4))
def test_every_depth_is_exact_in_wide_deep_and_holed_objects(seed):
    rng = np.random.default_rng(seed)
    hills = ndimage.gaussian_filter(rng.normal(size=(150, 700)), 4 + 12 * seed)
    labels = np.digitize(hills, np.quantile(hills, [0.1, 0.8])) * (rng.random(hills.shape) > 1e-4)
    expected = [
        ndimage.distance_transform_edt(np.pad(labels == label, 1))[1:-1, 1:-1][labels == label]
        for label in (1, 2)
    ]
    depth = Objects(Runs.of(labels), [], np.ones(2)).depth
    assert np.array_equal(depth, np.concatenate(expected).astype(np.float32))
