import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.features import FeatureSettings, feature_columns, measure_cells
from tests.features.tools import ALL, assert_keywords_match, small_masks


def everything(mask, image):
    table = measure_cells(
        {"A": image, "B": np.sqrt(np.abs(image, dtype=float))},
        {"Nuclei": mask * (image > np.median(image)), "Cells": mask},
        families=ALL,
    )
    return table[feature_columns(table)]


def assert_same(table, expected):
    assert list(table.columns) == list(expected.columns)
    close = np.isclose(table, expected, rtol=1e-4, atol=1e-4, equal_nan=True).all(axis=0)
    assert list(table.columns[~close]) == []


@pytest.mark.parametrize("move", [np.rot90, np.fliplr, np.flipud, np.transpose])
def test_turning_and_mirroring_change_nothing(labels, image, move):
    assert_same(everything(move(labels), move(image)), everything(labels, image))


@given(small_masks)
def test_any_shape_is_finite_or_nan_and_may_be_turned(mask):
    image = np.random.default_rng(0).integers(0, 256, mask.shape, np.uint8)
    table = everything(mask, image)
    assert not np.isinf(table).any(axis=None)
    assert_same(everything(np.rot90(mask), np.rot90(image)), table)


def test_nothing_else_in_the_field_matters(labels, image):
    own = [family for family in ALL if family != "neighbours"]
    together = measure_cells({"A": image}, {"O": labels}, families=own)
    for label in together.index[::4]:
        inside = labels == label
        glare = np.where(inside, image, np.uint16(65535))
        alone = measure_cells({"A": glare}, {"O": labels * inside}, families=own)
        assert_frame_equal(alone, together.loc[[label]], check_exact=True)


def test_rows_are_the_labels_of_all_masks():
    masks = {"Spot set": [[5, 0, 0]], "Other_thing": [[5, 2, 0]]}
    table = measure_cells({"My_channel 1": [[1.0, 2, 3]]}, masks)
    assert (table.index.name, list(table.index)) == ("label", [2, 5])
    assert table.filter(like="Spot set").loc[2].isna().all()
    assert table["Other_thing_Intensity_MeanIntensity_My_channel 1"].tolist() == [2, 1]


@pytest.mark.parametrize("shape", [(5, 4), (0, 0), (3, 0)])
@pytest.mark.parametrize("families", [ALL, ["correlation"], ["zernike"]])
def test_no_cells_give_no_rows_and_the_same_columns(labels, image, shape, families):
    def columns_and_rows(mask, image):
        table = measure_cells({"A": image}, {"Nuclei": mask, "Cells": mask}, families=families)
        return list(table.columns), len(table)

    empty = columns_and_rows(np.zeros(shape, int), np.zeros(shape))
    assert empty == (columns_and_rows(labels, image)[0], 0)


@pytest.mark.parametrize(
    ("dtype", "step"),
    [("i1", 1), (">u2", 1000), ("f4", 7), ("i8", 2**57 + 1), ("u8", 2**58 + 1)],
)
def test_label_types_and_numbers_do_not_matter(labels, image, dtype, step):
    sparse = (labels.astype(dtype) * step).astype(dtype)
    table, expected = everything(sparse, image), everything(labels, image)
    assert table.index.tolist() == [label * step for label in expected.index.tolist()]
    assert_allclose(table, expected, rtol=0)


def test_strided_and_read_only_arrays(labels, image):
    strided = np.repeat(image, 2, axis=1)[:, ::2]
    mask = np.asfortranarray(labels)
    strided.flags.writeable = mask.flags.writeable = False
    assert_frame_equal(everything(mask, strided), everything(labels, image))


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 1e300])
def test_an_unusable_pixel_spoils_only_its_object_and_channel(labels, image, value):
    def table(pixels):
        return measure_cells({"Bad": pixels, "Good": image}, {"O": labels}, families=ALL)

    spoiled = image.astype(float)
    expected = table(spoiled)
    expected.loc[3, expected.columns.str.contains("Bad")] = np.nan
    spoiled[labels == 0] = spoiled[*np.argwhere(labels == 3)[0]] = value
    assert_frame_equal(table(spoiled), expected)


def test_more_cells_than_16_bits_hold():
    mask = np.kron(np.arange(1, 70_001).reshape(250, 280), np.ones((2, 2), int))
    table = measure_cells({"A": mask / 1.0}, {"O": mask}, families=["shape", "intensity"])
    assert (table.O_AreaShape_Area == 4).all()
    assert table.O_Intensity_MedianIntensity_A.tolist() == list(range(1, 70_001))


def test_threads_do_not_disturb_each_other(labels, image):
    images = [np.roll(image, shift) for shift in range(6)]
    with ThreadPoolExecutor(3) as pool:
        tables = list(pool.map(lambda pixels: everything(labels, pixels), images))
    for table, pixels in zip(tables, images, strict=True):
        assert_frame_equal(table, everything(labels, pixels), check_exact=True)


def test_settings_are_its_keywords(labels):
    table = measure_cells({}, {"O": labels}, **dict(FeatureSettings()))
    assert_frame_equal(table, measure_cells({}, {"O": labels}))


def test_its_keywords_match_the_declared_settings():
    assert_keywords_match(measure_cells, FeatureSettings, besides={"spacing", "dna"})
    with pytest.raises(TypeError, match="zernike"):
        measure_cells({}, {"O": [[1]]}, zernike=9)


def test_settings_load_no_numerical_library():
    code = (
        "import sys; from napari_cellpheno.features import FeatureSettings;"
        "sys.exit('numpy' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize(
    ("images", "masks", "settings", "message"),
    [
        ({"A": [[1]]}, {}, {}, "no mask"),
        ({"A": [[1, 2]]}, {"O": [[1]]}, {}, r"channel 'A' has shape \(1, 2\).*'O' has \(1, 1\)"),
        ({}, {"O": [[1]], "P": [[1], [1]]}, {}, r"mask 'P' has shape \(2, 1\)"),
        ({"A": [[[1]]]}, {"O": [[1]]}, {}, r"channel 'A' has shape \(1, 1, 1\)"),
        ({}, {"O": [[[[1]]]]}, {}, "mask 'O'.*2D or 3D"),
        ({"A": [[1j]]}, {"O": [[1]]}, {}, "complex128"),
        ({}, {"O": [[-1]]}, {}, "value -1"),
        ({}, {"O": [[0.5]]}, {}, "value 0.5"),
        ({}, {"O": [[np.nan]]}, {}, "value nan"),
        ({}, {"O": np.broadcast_to(True, (5000, 5000))}, {}, "25,000,000 pixels"),
        ({name: [[1]] for name in ("a_b", "c", "a", "b_c")}, {"O": [[1]]}, {}, "both be named"),
        ({}, {"O": [[1]]}, {"families": ["colour"]}, "'shape'"),
        ({}, {"O": [[1]]}, {"families": []}, "families"),
        ({}, {"O": [[1]]}, {"haralick_distances": [0]}, "haralick_distances"),
        ({}, {"O": [[1]]}, {"zernike_degree": 16}, "zernike_degree"),
    ],
)
def test_bad_input_is_explained(images, masks, settings, message):
    with pytest.raises(CellphenoError, match=message):
        measure_cells(images, masks, **settings)
