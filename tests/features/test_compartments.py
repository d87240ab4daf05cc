import numpy as np
import pytest

from napari_cellpheno.features import measure_cells


@pytest.fixture
def table():
    """Cell 1 has a nucleus off its centre, 2 is all nucleus, and 3 has none."""
    cells = np.repeat([[1, 1, 1, 1, 1, 2, 2, 3]], 2, axis=0)
    nuclei = np.repeat([[1, 1, 0, 0, 0, 2, 2, 0]], 2, axis=0)
    images = {"In": 1.0 + 2 * (nuclei > 0), "Out": 1.0 * (nuclei == 0), "Black": 0 * cells}
    table = measure_cells(images, {"Nuclei": nuclei, "Cells": cells}).filter(like="Compartments")
    return table.rename(columns=lambda name: name.removeprefix("Cells_Compartments_"))


def test_by_hand(table):
    assert dict(table.loc[1].dropna()) == pytest.approx(
        {
            "AreaRatio": 0.4,
            "LengthRatio": np.sqrt(0.25 / 2),
            "Offset": 1.5,
            "RelativeOffset": 1.5 / np.sqrt(10 / np.pi),
            "MeanContrast_In": (3 - 1) / (3 + 1),
            "TotalContrast_In": (12 - 6) / (12 + 6),
            "MeanContrast_Out": -1,
            "TotalContrast_Out": -1,
        }
    )


def test_a_missing_compartment_is_nan(table):
    assert table.AreaRatio[2] == 1
    assert table.loc[2].filter(like="Contrast").isna().all()
    assert table.loc[3].isna().all()
