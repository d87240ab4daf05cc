import numpy as np
import pytest

import napari_cellpheno as cp
from napari_cellpheno.segmentation.cells import label_free
from tests.segmentation.fields import phase_contrast
from tests.segmentation.test_nuclei import BLANK, f1


@pytest.mark.parametrize("diameter", [18, 60])
def test_cells_of_any_size_are_found_in_phase_contrast(diameter):
    image, truth = phase_contrast(diameter=diameter)
    cells = cp.segment_cells(image)
    assert f1(cells, truth) >= 0.9
    assert cells.dtype == np.int32
    assert np.unique(cells).tolist() == list(range(cells.max() + 1))


def test_the_size_is_found_where_a_large_field_has_its_cells(monkeypatch):
    monkeypatch.setattr(label_free, "WINDOW", 256)
    image, truth = phase_contrast()
    margins = (300, 0), (260, 20)
    ground = np.random.default_rng(0).normal(120, 1.5, np.pad(truth, margins).shape)
    ground[300:, 260:-20] = image
    assert f1(cp.segment_cells(ground), np.pad(truth, margins)) >= 0.9


@pytest.mark.parametrize("name", BLANK)
def test_blank_fields_have_no_cells(name):
    assert not cp.segment_cells(BLANK[name][:160, :160]).any()


@pytest.mark.parametrize(
    ("arguments", "settings", "message"),
    [
        ([None], {}, "Give one channel"),
        ([[np.eye(9)] * 2], {}, "Give one channel"),
        ([np.zeros((5, 9, 9))], {"spacing": (1, 1, 1)}, "grown from nuclei"),
        ([np.eye(9)], {"reach": 3}, "only with nuclei"),
        ([np.eye(9), np.eye(9, dtype=int)], {"diameter": 9}, "only where no nuclei"),
    ],
)
def test_refusals(arguments, settings, message):
    with pytest.raises(cp.CellphenoError, match=message):
        cp.segment_cells(*arguments, **settings)
