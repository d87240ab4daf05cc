from pathlib import Path

import numpy as np
import pytest
import tifffile

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates import Plate, open_plate, sampling


@pytest.fixture
def plate(tmp_path: Path) -> Plate:
    for column in range(1, 6):
        tifffile.imwrite(tmp_path / f"B{column:02d}_DNA.tif", np.zeros((10, 10), np.uint8))
    return open_plate(tmp_path)


def sampled_wells(plate: Plate, most: int) -> list[str]:
    return [field.well for field, _ in sampling.sample_fields(plate, most)]


def test_the_scattered_order_is_fixed() -> None:
    assert sampling.scattered(range(8)) == [0, 5, 2, 7, 4, 1, 6, 3]


def test_unreadable_fields_are_passed_over(plate: Plate) -> None:
    assert sampled_wells(plate, 2) == ["B01", "B03"]
    (plate.root / "B03_DNA.tif").unlink()
    assert sampled_wells(plate, 2) == ["B01", "B05"]


def test_large_fields_make_a_smaller_sample(plate: Plate, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(sampling, "SAMPLED_PIXELS", 150)
    assert sampled_wells(plate, 5) == ["B01", "B03"]


def test_a_plate_with_no_readable_field_is_refused(plate: Plate) -> None:
    for file in plate.root.iterdir():
        file.unlink()
    with pytest.raises(CellphenoError, match=r"No field of .*B01_DNA.tif is missing"):
        sampled_wells(plate, 2)
