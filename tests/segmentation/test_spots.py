"""Finding spots."""

import numpy as np
import pytest
from scipy import ndimage

import napari_cellpheno as cp
from benchmarks.drawn_spots import Foci, add_spot, f1, matches, photographed, scattered_spots
from benchmarks.spots import foci_counts, public_f1
from napari_cellpheno.segmentation.spots.find import outline_spots


def picture(*spots, sigma=1.5, shape=(64, 64)):
    light = np.full(shape, 200.0)
    for *place, height in spots:
        add_spot(light, place, height, sigma)
    return photographed(np.random.default_rng(0), light)


@pytest.mark.parametrize("sigma", [0.9, 1.5, 3.5])
def test_a_spot_has_its_place_size_and_brightness(sigma):
    [spot] = cp.find_spots(picture((20.3, 40.6, 2000), sigma=sigma)).to_dict("records")
    assert (spot["y"], spot["x"]) == pytest.approx((20.3, 40.6), abs=0.15)
    assert spot["size"] == pytest.approx(2.355 * sigma, rel=0.12)
    assert spot["brightness"] == pytest.approx(2000, rel=0.15)


def test_a_dim_spot_is_found_beside_a_bright_one():
    found = cp.find_spots(picture((30, 30, 2000), (30, 34.5, 500)))
    assert found.sort_values("x")["x"].tolist() == pytest.approx([30, 34.5], abs=0.5)


def test_foci_are_counted_in_nuclei_of_any_brightness():
    true, found = foci_counts(Foci(), 4)
    assert np.abs(found - true).sum() < 0.1 * true.sum()
    assert found[true == 0].mean() < 0.1


def test_nuclei_filaments_and_hot_pixels_are_no_spots():
    light = Foci(hot_pixels=20).field(0, [0] * 4)[0].astype(float)
    line = np.zeros(light.shape)
    line[:, 72] = 2000
    assert cp.find_spots(light + ndimage.gaussian_filter(line, 1.5)).empty


@pytest.mark.parametrize(
    "image",
    [
        np.zeros((40, 40)),
        np.full((40, 40), np.nan),
        np.ones((1, 1)),
        np.arange(10).reshape(2, 5),
        np.random.default_rng(0).poisson(0.2, (200, 200)),
        np.random.default_rng(0).normal(size=(200, 200)),
    ],
)
def test_blank_images_have_no_spots(image):
    found = cp.find_spots(image)
    assert found.empty
    assert list(found) == ["y", "x", "size", "brightness", "strength"]


def test_units_and_offset_change_nothing():
    image, _ = scattered_spots(0, (100, 100), 20, 1.3, 8)
    found, scaled = cp.find_spots(image), cp.find_spots((image - 500.0) * 1e-4)
    assert len(found) > 15
    np.testing.assert_allclose(found[["y", "x"]], scaled[["y", "x"]], atol=0.05)


def test_sensitivity_only_chooses_among_the_same_spots():
    image, _ = scattered_spots(0, (100, 100), 40, 1.3, 3)
    most = cp.find_spots(image, sensitivity=3)
    for sensitivity in (0.7, 1, 1.5):
        found = cp.find_spots(image, sensitivity=sensitivity)
        assert 0 < len(found) < len(most)
        np.testing.assert_array_equal(found, most[most["strength"] >= 1 / sensitivity])


def test_a_stack_tells_spots_above_each_other_apart():
    truth = np.array([[4, 20, 20], [11, 20, 20], [7.5, 40, 30]])
    stack = picture(*np.c_[truth, [900] * 3], sigma=(1.2, 1.5, 1.5), shape=(16, 56, 56))
    found = cp.find_spots(stack)
    assert f1(found[["z", "y", "x"]], truth, 0.4) == 1
    labels = outline_spots(found, stack.shape, 2.8)
    rows, true_rows = matches(found[["z", "y", "x"]], truth, 0.4)
    assert labels[*truth[true_rows].astype(int).T].tolist() == (rows + 1).tolist()


def test_an_outline_reaches_half_the_height():
    found = cp.find_spots(picture((30, 30, 3000), sigma=3))
    assert outline_spots(found, (64, 64), 1).sum() == pytest.approx(np.pi * 3.53**2, rel=0.2)


@pytest.mark.parametrize(
    ("image", "options", "message"),
    [
        (np.zeros(9), {}, "must be 2D"),
        (np.zeros((2, 2, 9, 9)), {}, "shape"),
        (np.zeros((9, 9)), {"sensitivity": 0}, "sensitivity"),
        (np.zeros((9, 9)), {"size": -1}, "size"),
    ],
)
def test_bad_input_is_refused(image, options, message):
    with pytest.raises(cp.CellphenoError, match=message):
        cp.find_spots(image, **options)


def test_public_spots_are_found(real_data):
    assert public_f1(real_data / "spots/smfish_tfrc.png") >= 0.9
    assert np.mean([public_f1(path) for path in real_data.glob("spots/drawn_*.png")]) >= 0.9
