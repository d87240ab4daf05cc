"""Objects within cells, and Manders' coefficients."""

import numpy as np
import pytest
from skimage.measure import manders_coloc_coeff

import napari_cellpheno as cp
from napari_cellpheno.features.subcellular import Kind, describe, object_columns, per_cell

CELLS = np.array([[1] * 8 + [0] + [5] * 3 + [9]] * 3, np.int32)
NUCLEI = np.array([[1, 1, 1, 0, 0, 0, 0, 0, 0, 5, 0, 0, 9]] * 3, np.int32)
MASKS = {"Cells": CELLS, "Nuclei": NUCLEI}
PARTS = ("Nuclei", "Cells", "Cytoplasm")


def row(*values):
    return np.array([[0] * 13, values, [0] * 13], np.int32)


def test_objects_give_their_cells_hand_checked_features():
    image = row(10, 30, 0, 0, 0, 0, 0, 51, 9, 0, 0, 0, 0).astype(np.uint8)
    red = describe(row(4, 4, 0, 0, 0, 0, 0, 2, 7, 0, 0, 0, 0), MASKS, [image], (1, 1))
    green = describe(row(0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 2, 0), MASKS, [image], (1, 1))
    assert dict(zip(red.numbers, red.cells, strict=True)) == {2: 1, 4: 1, 7: 0}
    found = {Kind("Spots", "R", ("R",), PARTS): red, Kind("Dots", None, ("R",), PARTS): green}
    names = [column.name for column in object_columns(list(found), 2)]
    first, second, third = (
        dict(zip(names, values, strict=True)) for values in per_cell(found, np.array([1, 5, 9]))
    )
    expected = {
        "Cells_Spots_Count_R": 2,
        "Cells_Spots_Present_R": 1,
        "Nuclei_Spots_Count_R": 1,
        "Cells_Spots_TotalArea_R": 3,
        "Cells_Spots_MeanArea_R": 1.5,
        "Nuclei_Spots_TotalBrightness_R": 40 / 255,
        "Cytoplasm_Spots_MeanBrightness_R": 0.2,
        "Cells_Spots_MeanDistance_R": 2.5,  # 0 and 5, though another cell's nucleus is nearer
        "Cells_Spots_Overlap_R_Dots": 0.5,
        "Cells_Dots_Overlap_Spots_R": 1,
    }
    assert {name: first[name] for name in expected} == pytest.approx(expected)
    assert second["Cells_Dots_MeanDistance"] == 2
    assert third["Cells_Spots_Count_R"] == third["Cells_Spots_TotalArea_R"] == 0
    assert np.isnan(third["Cells_Spots_MeanArea_R"])
    assert cp.feature_columns(names) == names


def test_a_stack_is_measured_in_micrometres():
    cells = np.ones((4, 1, 2), np.int32)
    nuclei, labels = np.zeros_like(cells), np.zeros_like(cells)
    nuclei[0], labels[3] = 1, 1
    found = describe(labels, {"Cells": cells, "Nuclei": nuclei}, [cells / 2], (2, 0.5, 0.5))
    assert found.areas.tolist() == [1]
    assert found.distances == pytest.approx([np.hypot(6, 0.25)])
    np.testing.assert_array_equal(found.labels(cells.shape), labels)


def test_manders_agrees_with_scikit_image_whatever_the_background():
    rng = np.random.default_rng(0)
    a, b = (rng.uniform(80, 100, (20, 20)) * (rng.random((20, 20)) < p) for p in (0.2, 0.6))
    images = {"A": a + 500, "B": 3 * b + 7, "Flat": np.ones(a.shape)}
    table = cp.measure_cells(images, {"Cells": np.ones(a.shape, int)}, families=["colocalisation"])
    [values] = table.rename(columns=lambda name: name.split("Manders_")[1]).to_dict("records")
    assert values["A_B"] == pytest.approx(manders_coloc_coeff(a, b > 0), rel=1e-5)
    assert values["B_A"] == pytest.approx(manders_coloc_coeff(b, a > 0), rel=1e-5)
    assert values["A_Flat"] == 0
    assert np.isnan(values["Flat_A"])
