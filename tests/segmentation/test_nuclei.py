from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from scipy import ndimage
from skimage import draw

from benchmarks.segmentation import CHANGES, matches
from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.segmentation import segment_cells, segment_nuclei
from tests.segmentation.fields import HARD_FIELDS, blank_fields, field, packed

BLANK = blank_fields()


def f1(found, truth):
    loose, _, objects = matches(found, truth)
    return loose / objects


def photographed(shapes, noise=0.02):
    grain = np.random.default_rng(0).normal(0, noise, shapes.shape)
    return ndimage.gaussian_filter(shapes.astype(float), 1) + grain


def discs(shape, *centres, radius):
    image = np.zeros(shape)
    for centre in centres:
        image[draw.disk(centre, radius, shape=shape)] = 1
    return image


@pytest.fixture(scope="module")
def plain():
    return field()


def test_f1_by_hand():
    truth = np.array([[1, 1, 1, 2, 2, 0, 3]])
    found = np.array([[5, 5, 0, 0, 6, 0, 0]])  # IoU 2/3 and 1/2: only the first is above 0.5
    assert matches(found, truth).tolist() == [2, 0, 5]


@pytest.mark.parametrize("name", HARD_FIELDS)
def test_hard_fields(name):
    image, truth = field(**HARD_FIELDS[name])
    assert f1(segment_nuclei(image), truth) >= 0.9


def test_labels_are_int32_from_one_and_the_image_is_untouched(plain):
    image = plain[0].astype(np.float32)
    image.flags.writeable = False
    labels = segment_nuclei(image)
    assert labels.dtype == np.int32
    assert np.unique(labels).tolist() == list(range(51))


def rgb(red, green, blue):
    return np.stack(np.broadcast_arrays(red, green, blue), axis=-1).astype(np.uint8)


FORMS = {
    "tiny floats": lambda a: a * 1e-12,
    "huge offset": lambda a: a + 1e12,
    "signed": lambda a: (a.astype(int) * 250 - 32000).astype(np.int16),
    "big-endian": lambda a: a.astype(">u2"),
    "half floats": lambda a: a.astype(np.float16),
    "column order": np.asfortranarray,
    "missing rows": lambda a: np.where(np.arange(len(a))[:, None] < 2, np.nan, a),
    "dark on bright": lambda a: 255 - a,
    "blue in a composite": lambda a: rgb(a[::-1], a.T, a),
    "green alone": lambda a: rgb(0, a, 0),
    "stained smear": lambda a: rgb(240 - a // 8, 230 - a // 2, 235 - a // 4),
    "with alpha": lambda a: np.dstack([a, a, a, np.full_like(a, 255)]),
}


@pytest.fixture(scope="module")
def eight_bit(plain):
    image, truth = plain
    return ((image - image.min()) / np.ptp(image) * 255).astype(np.uint8), truth


@pytest.mark.parametrize("form", FORMS)
def test_any_type_scale_polarity_or_colour(eight_bit, form):
    image, truth = eight_bit
    assert f1(segment_nuclei(FORMS[form](image)), truth) >= 0.97


@pytest.mark.parametrize("change", CHANGES)
def test_size_depth_and_shade_do_not_matter(eight_bit, change):
    image, truth = (apply(array) for apply, array in zip(CHANGES[change], eight_bit, strict=True))
    assert f1(segment_nuclei(image), truth) >= 0.97


SPOILERS = {
    "hot pixels": lambda a, y, x: a + 3e5 * (np.random.default_rng(0).random(a.shape) < 2e-4),
    "bright lump": lambda a, y, x: a + 5e4 * photographed(np.hypot(y - 60, x - 60) < 14, 0),
    "bright fibre": lambda a, y, x: a + 5e4 * photographed((abs(y - x / 3 - 40) < 3) & (x < 99), 0),
    "stitching's padding": lambda a, y, x: np.pad(a + 2000, ((0, 150), (0, 150))),
}


@pytest.mark.parametrize("spoiler", SPOILERS)
def test_one_artefact_does_not_cost_the_field(plain, spoiler):
    image, truth = plain
    labels = segment_nuclei(SPOILERS[spoiler](image, *np.indices(image.shape)))
    assert f1(labels[: len(truth), : len(truth)], truth) >= 0.9


def test_smeared_noise_is_not_taken_for_small_nuclei():
    image, truth = field(40, 8, noise=0)
    grain = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=image.shape), 1.5)
    assert f1(segment_nuclei(image + 80 * grain / grain.std()), truth) >= 0.9


@pytest.mark.parametrize("diameter", [None, 8, 20, 60])
@pytest.mark.parametrize("name", BLANK)
def test_blank_fields_have_no_nuclei(name, diameter):
    labels = segment_nuclei(BLANK[name], diameter=diameter)
    assert labels.shape == BLANK[name].shape[:2]
    assert not labels.any()


@pytest.mark.parametrize(("side", "radius"), [(20, 5), (32, 12), (64, 8), (64, 26), (200, 70)])
@pytest.mark.parametrize("form", [photographed, lambda a: a > 0, lambda a: -photographed(a)])
def test_a_crop_with_one_nucleus(side, radius, form):
    truth = discs((side, side), (side / 2, side / 2), radius=radius)
    labels = segment_nuclei(form(truth))
    assert labels.max() == 1
    assert labels.sum() == pytest.approx(truth.sum(), rel=0.2)


def test_touching_nuclei_are_split_unless_splitting_is_off():
    image = photographed(discs((200, 200), (100, 86), (100, 114), (40, 40), radius=15))
    labels = segment_nuclei(image)
    assert labels.max() == 3
    assert labels[100, 97] == labels[100, 86] != labels[100, 114] == labels[100, 103]
    assert segment_nuclei(image, splitting=0).max() == 2


def test_mitotic_lobed_and_long_nuclei_stay_whole():
    shapes = discs((200, 300), *((30, x) for x in range(30, 300, 45)), radius=14)
    shapes[draw.ellipse(100, 50, 17, 4, rotation=0.5)] = 2.5  # a metaphase plate
    shapes[draw.ellipse(110, 140, 8, 36, rotation=0.3)] = 1
    shapes += discs(shapes.shape, (140, 234), (140, 246), (150, 240), radius=9)
    assert segment_nuclei(photographed(shapes)).max() == 9


def test_a_pale_centre_is_filled_but_a_gap_between_nuclei_is_not():
    shapes = discs((200, 200), (60, 60), (60, 100), (94, 80), (150, 150), radius=20)
    labels = segment_nuclei(photographed(shapes - discs(shapes.shape, (150, 150), radius=8)))
    assert labels.max() == 4
    assert labels[150, 150] == labels[150, 165] > 0
    assert labels[71, 80] == 0


def test_limits_on_size_drop_outlines_and_leave_the_rest_as_they_were():
    shapes = sum(discs((90, 240), (45, 15 * r - 100), radius=r) for r in (9, 13, 19))
    image = photographed(shapes)
    every = segment_nuclei(image)
    assert every.max() == 3
    middle = segment_nuclei(image, min_diameter=22, max_diameter=32)
    assert np.array_equal(middle, every == every[45, 95])
    assert segment_nuclei(image, min_diameter=22).max() == 2
    assert not segment_nuclei(image, max_diameter=12).any()


def test_splitting_decides_on_doubtful_necks():
    image, _ = field(18, 150, blur=0.14, lobes=0.15)
    few, usual, many = (segment_nuclei(image, diameter=18, splitting=s).max() for s in (0.2, 1, 5))
    assert few < usual < many


def test_sensitivity_decides_on_faint_nuclei():
    image, _ = field(spread=300, noise=0.03)
    few, usual, many = (segment_nuclei(image, sensitivity=s).max() for s in (0.3, 1, 3))
    assert few < usual < many


@pytest.mark.parametrize("diameter", [10, 20, 40])
def test_a_field_with_no_background(diameter):
    # Ten rows of 20 nuclei, and ten of 19 with a half at each end.
    assert 405 <= segment_nuclei(packed(diameter, 20)).max() <= 410


def test_more_nuclei_than_sixteen_bits_can_number():
    image = packed(11, 260, fill=0.8)
    nuclei = segment_nuclei(image, diameter=13, polarity="bright")  # at which it is not enlarged
    assert 260 * 260 <= nuclei.max() <= 260 * 260 + 130
    assert len(np.unique(segment_cells(image, nuclei)[nuclei > 0])) == nuclei.max()


def test_threads_agree(plain):
    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(segment_nuclei, [plain[0]] * 8)
    assert all(np.array_equal(first, other) for other in others)


@pytest.mark.parametrize(
    ("image", "settings", "message"),
    [
        (np.zeros((5, 64, 64)), {}, "z step.*project the stack"),
        (np.zeros(9), {}, "must be 2D"),
        (np.zeros((0, 9)), {}, "must be 2D"),
        (np.zeros((9, 9), complex), {}, "real numbers"),
        (np.broadcast_to(0, (40_000, 40_000)), {}, "Cut it into tiles"),
        (np.zeros((9, 9)), {"diameter": -1}, "diameter = -1"),
        (np.zeros((9, 9)), {"min_diameter": 9, "max_diameter": 5}, "above min_diameter"),
        (np.zeros((9, 9)), {"polarity": "grey"}, "polarity = 'grey'"),
    ],
)
def test_refusals(image, settings, message):
    with pytest.raises(CellphenoError, match=message):
        segment_nuclei(image, **settings)


@given(
    arrays.arrays(
        st.sampled_from([np.uint8, np.int64, np.float32, np.float64, np.bool_]),
        arrays.array_shapes(min_dims=2, max_dims=2, max_side=40),
    ),
    st.sampled_from([None, 2, 9, 2000]),
)
def test_any_small_image_gives_consistent_masks(image, diameter):
    nuclei = segment_nuclei(image, diameter=diameter)
    assert set(np.unique(nuclei)) - {0} == set(range(1, nuclei.max() + 1))
    assert np.array_equal(segment_cells(image, nuclei) * (nuclei > 0), nuclei)


def test_a_dark_ring_with_a_spot_in_it_is_one_cell():
    y, x = np.mgrid[:240, :240]
    radius = np.hypot(y % 80 - 40, x % 80 - 40)
    target = (y < 80) & (radius > 8) & (radius < 17)
    stained = (radius < np.where(y < 80, 25, 19)) & ~target
    smear = np.random.default_rng(0).normal(180 - 50.0 * stained, 2).astype(np.uint8)
    found = segment_nuclei(smear, polarity="dark")
    assert found.max() == 9
    assert found[40, 40] == found[40, 52] == found[40, 61] > 0


@pytest.mark.parametrize("count", [1, 3, 8, 25])
@pytest.mark.parametrize("noise", [0.01, 0.1])
def test_the_bright_ground_between_a_few_dark_cells_is_not_outlined(count, noise):
    image, truth = field(count=count, noise=noise)
    assert f1(segment_nuclei(5000.0 - image), truth) >= 0.95


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("count", "noise"), [(1, 0.1), (1, 0.2), (2, 0.2)])
def test_the_last_nuclei_of_a_noisy_well_are_not_taken_for_debris(seed, count, noise):
    image, truth = field(seed=seed, count=count, noise=noise)
    assert f1(segment_nuclei(image), truth) == 1
