"""Gabor and wavelet texture, and what holds for all three pattern families."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import pywt
from hypothesis import given, settings
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import ndimage, signal
from skimage.filters import gabor_kernel

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.features import families_for, family_costs, feature_columns, measure_cells
from napari_cellpheno.features.settings import PATTERN_FAMILIES
from tests.features.tools import ALL, disc, grid, measure, small_masks

# Thinning and the edge histograms follow the pixel grid.
GRID_BOUND = "Skeleton|EdgeDirection|EdgeFraction"


def patterns(mask, image, **known):
    return measure_cells({"A": image}, {"O": mask}, families=PATTERN_FAMILIES, **known)


@pytest.fixture(scope="module")
def bar():
    """Already upright: along the rows, and symmetric about its middle pixel, at (20, 30)."""
    quarter = np.random.default_rng(0).integers(200, 255, (8, 16))
    half = np.vstack([quarter[:0:-1], quarter])
    image = np.pad(np.hstack([half[:, :0:-1], half]), [(13, 13), (15, 15)]).astype(float)
    image[20, 30], image[::2, [0, -1]] = 255, 20
    return image, image * ndimage.median_filter(image > 100, 3)


def test_gabor_matches_scikit_images_kernels(bar):
    image, pattern = bar
    sizes = []
    for scale in range(1, 6):
        gain = 8 ** ((5 - scale) / 4)
        sigma = 1.5 * gain
        for angle in np.arange(6) * np.pi / 6:
            whole = gabor_kernel(0.4 / gain, angle, sigma_x=sigma, sigma_y=sigma, n_stds=15 / sigma)
            middle = len(whole) // 2
            kernel = gain * whole[middle - 10 : middle + 11, middle - 10 : middle + 11]
            sizes.append(abs(signal.convolve(pattern, kernel - kernel.real.mean(), "same")))
    row = measure("gabor", np.ones(image.shape, int), image).iloc[0]
    assert_allclose(row, np.r_[np.mean(sizes, (1, 2)), np.std(sizes, (1, 2))], rtol=1e-3)


def test_gabor_finds_the_width_and_direction_of_stripes():
    y, x = grid(45)
    along, across = x * 0.8 + y * 0.6, y * 0.8 - x * 0.6
    cell = np.hypot(along / 40, across / 20) < 1
    row = measure("gabor", cell, cell * (1 + np.cos(2 * np.pi * 0.14 * across))).iloc[0]
    assert row.filter(like="Mean").idxmax() == "Mean_3_90"


@pytest.mark.filterwarnings("ignore:Level value of 10 is too high")
def test_wavelet_matches_the_transform_of_a_whole_frame(bar):
    image, pattern = bar
    frame = np.zeros((2048, 2048), np.float32)
    frame[1004 : 1004 + 41, 994 : 994 + 61] = pattern
    _, *levels = pywt.wavedec2(frame, "db4", mode="zero", level=10)
    expected = [np.linalg.norm(band) for level in levels for band in level]
    row = measure("wavelet", np.ones(image.shape, int), image).iloc[0]
    assert_allclose(row, expected, rtol=1e-3)


@pytest.fixture(scope="module")
def spotted():
    y, x = grid(40)
    spots = [(-9, -14, 1), (4, 17, 0.8), (10, -3, 0.9), (-4, 3, 0.7), (2, -22, 0.9)]
    return sum(gain * np.exp(-((y - v) ** 2 + (x - u) ** 2) / 30) for v, u, gain in spots)


@pytest.mark.parametrize("move", [np.rot90, np.fliplr, np.transpose])
def test_turning_and_mirroring_change_only_what_follows_the_grid(spotted, move):
    before, after = (patterns(disc(38), image).iloc[0] for image in (spotted, move(spotted)))
    free = ~before.index.str.contains(GRID_BOUND)
    assert_allclose(after[free], before[free], rtol=5e-3, atol=1e-7)


def test_any_angle_changes_little(spotted):
    turned = ndimage.rotate(spotted, 37, reshape=False)
    before, after = (patterns(disc(38), image).iloc[0] for image in (spotted, turned))
    steady = before.index.str.contains(r"Gabor|Wavelet_\w+_(?:[4-9]|10)_|Hull[FE]|SizeMean|Count")
    assert_allclose(after[steady], before[steady], rtol=0.15)


def test_gain_offset_and_place_change_nothing(spotted):
    image = np.rint(spotted * 200).astype(np.uint8)
    moved = np.pad(image.astype(np.uint16) * 16, [(7, 0), (30, 5)]) + 300
    after = patterns(np.pad(disc(38), [(7, 0), (30, 5)]), moved)
    assert_allclose(after, patterns(disc(38), image), rtol=1e-4, atol=1e-7)


def test_other_cells_have_no_say(labels, image):
    together = patterns(labels, image, spacing=1)
    for label in together.index[::5]:
        alone = patterns(labels * (labels == label), image, spacing=1)
        assert_allclose(alone, together.loc[[label]], rtol=1e-3, atol=1e-6)


@settings(max_examples=20)
@given(small_masks)
def test_any_shape_is_finite_or_nan(mask):
    image = np.random.default_rng(0).integers(0, 256, mask.shape, np.uint8)
    images = {"A": image, "DNA": image[::-1]}
    table = measure_cells(images, {"O": mask}, families=PATTERN_FAMILIES, dna="DNA")
    assert not np.isinf(table).any(axis=None)


def test_no_light_or_an_unusable_pixel_gives_nan(spotted):
    assert patterns(disc(38), 0 * spotted + 7).isna().all(axis=None)
    assert patterns(disc(38), np.where(disc(0, 40), np.nan, spotted)).isna().all(axis=None)
    assert patterns(disc(38), np.where(disc(38), spotted, np.nan)).notna().any(axis=None)


@pytest.mark.parametrize("shape", [(0, 0), (1, 1), (81, 81)])
def test_columns_are_those_of_whole_cells_in_the_chosen_channels(spotted, shape):
    image = spotted[: shape[0], : shape[1]]
    table = measure_cells(
        dict.fromkeys(["DNA", "GFP", "RFP"], image),
        {"Nuclei": image > 0.5, "Cells": image > 0.1},
        families=PATTERN_FAMILIES,
        dna="DNA",
        pattern_channels=[2],
    )
    assert len(feature_columns(table)) == len(table.filter(regex="^Cells_.*_GFP$").columns) == 180
    assert table.shape[1] == 180


def test_families_do_not_disturb_each_other(labels, image):
    whole = measure_cells({"A": image}, {"O": labels}, families=[*ALL, *PATTERN_FAMILIES])
    for families in (ALL, ["wavelet"], ["slf"]):
        part = measure_cells({"A": image}, {"O": labels}, families=families)
        assert_frame_equal(whole[part.columns], part)


def test_threads_do_not_disturb_each_other(labels, image):
    images = [np.roll(image, shift) for shift in range(3)]
    with ThreadPoolExecutor(3) as pool:
        tables = list(pool.map(lambda pixels: patterns(labels, pixels), images))
    for table, pixels in zip(tables, images, strict=True):
        assert_frame_equal(table, patterns(labels, pixels), check_exact=True)


def test_a_form_can_list_families_and_costs_without_numpy():
    assert families_for(2) == (*ALL, *PATTERN_FAMILIES)
    assert all(min(family_costs(ndim).values()) > 0 for ndim in (2, 3))
    code = (
        "import sys; from napari_cellpheno.features import family_costs;"
        "sys.exit('numpy' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize(
    ("known", "message"),
    [
        ({"dna": "DAPI"}, r"no DNA channel named 'DAPI'.*1 \(A\)"),
        ({"pattern_channels": [2]}, "no channel 2"),
        ({"spacing": (1, 2)}, "square pixels"),
        ({"spacing": 0}, "positive"),
        ({"spacing": "fine"}, "positive"),
    ],
)
def test_bad_descriptions_are_explained(known, message):
    with pytest.raises(CellphenoError, match=message):
        patterns([[1]], [[1]], **known)


def test_an_object_scattered_over_a_huge_field_is_refused():
    mask = np.zeros((7200, 7200), bool)
    mask[0, 0] = mask[-1, -1] = True
    with pytest.raises(CellphenoError, match="Object 1 spans"):
        patterns(mask, mask)
