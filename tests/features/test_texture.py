"""The filter, radial and granulometry families, beside plain versions on the whole image."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import ndimage

from tests.features.tools import disc, grid, measure, shifted

WINDOW = list(product((-1, 0, 1), repeat=2))


def large_objects(labels, image):
    for label in np.flatnonzero(np.bincount(labels.ravel()) > 80)[1:]:
        inside = labels == label
        yield label, inside, (image - image[inside].mean()) / image[inside].std()


def plain_filters(scores, inside, step):
    at = {(y, x): shifted(scores, inside, y * step, x * step)[inside] for y, x in WINDOW}
    gradient = np.stack([at[1, 0] - at[-1, 0], at[0, 1] - at[0, -1]]) / 2
    yy, xx = at[1, 0] + at[-1, 0] - 2 * at[0, 0], at[0, 1] + at[0, -1] - 2 * at[0, 0]
    xy = (at[1, 1] + at[-1, -1] - at[1, -1] - at[-1, 1]) / 4
    lower, upper = np.linalg.eigvalsh(np.array([[yy, xy], [xy, xx]]).T).T
    across, along = np.linalg.eigvalsh(gradient @ gradient.T)
    edge, bend = np.hypot(*gradient), np.mean(abs(lower) + abs(upper))
    return {
        "Edge": edge.mean(),
        "EdgeUnevenness": np.sqrt(np.mean(edge**2)) / edge.mean(),
        "Alignment": (along - across) / (along + across),
        "Curvature": bend,
        "CurvatureUnevenness": np.sqrt(np.mean(lower**2 + upper**2)) / bend,
        "Spot": (-upper).clip(0).mean() / bend,
        "Hole": lower.clip(0).mean() / bend,
        "Valley": upper.clip(0).mean() / bend,
        "SharpestSpot": -lower.min() / bend,
        "SharpestValley": upper.max() / bend,
    }


def test_filters(labels, image):
    table = measure("filters", labels, image, filter_scales=4)
    for label, inside, scores in large_objects(labels, image):
        for scale in (0, 1, 2, 4):
            window = [shifted(scores, inside, y * scale, x * scale) for y, x in WINDOW]
            scores = np.mean(window, axis=0)
            for name, value in plain_filters(scores, inside, max(scale, 1)).items():
                assert table.loc[label, f"{name}_{scale}"] == pytest.approx(value, abs=1e-4)


def test_filters_tell_spots_from_holes_and_stripes():
    y, x = grid(30)
    spots = np.exp(-((y % 12 - 6) ** 2 + (x % 12 - 6) ** 2) / 4)
    bright, dark, stripes = (
        measure("filters", disc(28), image).loc[1] for image in (spots, -spots, np.sin(x))
    )
    assert bright.Spot_1 > 3 * bright.Hole_1
    assert (dark.Hole_1, dark.Spot_1) == pytest.approx((bright.Spot_1, bright.Hole_1))
    assert bright.Alignment_1 < 0.01 < 0.95 < stripes.Alignment_1


def test_radial(labels, image):
    table = measure("radial", labels, image)
    for label, inside, scores in large_objects(labels, image):
        depth = ndimage.distance_transform_edt(np.pad(inside, 1))[1:-1, 1:-1][inside]
        place = 3 * (depth - 1) / (depth.max() - 1)
        weights = (1 - abs(place - np.arange(4)[:, None])).clip(0)
        assert_allclose(table.loc[label], weights @ scores[inside] / weights.sum(1), atol=1e-5)


def test_a_bright_rim_falls_from_ring_to_ring_and_a_line_has_one_ring():
    assert (np.diff(measure("radial", disc(20), np.hypot(*grid(22))).loc[1]) < -0.5).all()
    assert measure("radial", [[1, 1]], [[0, 5]]).loc[1].isna().tolist() == [False, True, True, True]


def plain_opening(scores, inside, radius):
    footprints = [ndimage.generate_binary_structure(2, 1 + step % 2) for step in range(radius)]
    for footprint in footprints:
        walled = np.where(inside, scores, np.inf)
        scores = ndimage.minimum_filter(walled, footprint=footprint, mode="constant", cval=np.inf)
    for footprint in reversed(footprints):
        walled = np.where(inside, scores, -np.inf)
        scores = ndimage.maximum_filter(walled, footprint=footprint, mode="constant", cval=-np.inf)
    return scores[inside].mean()


@pytest.mark.parametrize(("kind", "sign"), [("Bright", 1), ("Dark", -1)])
def test_granulometry(labels, image, kind, sign):
    table = measure("granulometry", labels, image).filter(like=kind)
    for label, inside, scores in large_objects(labels, image):
        remaining = [plain_opening(sign * scores, inside, radius) for radius in (0, 1, 2, 4, 8)]
        assert_allclose(table.loc[label], -np.diff(remaining), atol=1e-5)


@pytest.mark.parametrize(("side", "radius"), [(2, 1), (4, 2), (7, 4), (13, 8)])
def test_a_square_vanishes_at_the_first_radius_that_does_not_fit(side, radius):
    image = np.pad(np.ones((side, side)), 15)
    row = measure("granulometry", np.ones(image.shape, int), image).loc[1]
    assert row.filter(like="Bright").idxmax() == f"Bright_{radius}"


@pytest.mark.parametrize("family", ["filters", "radial", "granulometry"])
def test_a_flat_object_has_no_texture(family):
    assert measure(family, disc(5), disc(5) * 0.3).isna().all(axis=None)


@pytest.mark.parametrize("family", ["haralick", "filters", "radial", "granulometry"])
def test_texture_ignores_gain_offset_and_bit_depth(labels, image, family):
    eight_bits = (image // 16).astype(np.uint8)
    twelve_bits = eight_bits.astype(np.uint16) * 13 + 200
    tables = (measure(family, labels, pixels) for pixels in (eight_bits, twelve_bits))
    assert_allclose(*tables, atol=1e-4)


@pytest.mark.parametrize("gap", [1, 2, 3, 4, 5, 40])
def test_filters_reach_across_a_gap_only_as_far_as_their_scale(image, gap):
    labels = np.zeros((gap + 20, 12), int)
    labels[:10, :9] = labels[-10:, 2:] = 1
    image = np.resize(image, labels.shape)
    table = measure("filters", labels, image, filter_scales=4)
    [(_, inside, scores)] = large_objects(np.pad(labels, 9), np.pad(image, 9))
    for scale in (0, 1, 2, 4):
        scores = np.mean([shifted(scores, inside, y * scale, x * scale) for y, x in WINDOW], axis=0)
        for name, value in plain_filters(scores, inside, max(scale, 1)).items():
            assert table.loc[1, f"{name}_{scale}"] == pytest.approx(value, abs=1e-4)
