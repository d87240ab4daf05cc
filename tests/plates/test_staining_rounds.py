"""Staining rounds that only the names of files or folders tell of."""

import numpy as np
import pytest

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates import open_plate, open_plates
from tests.plates.files import contents, field_names, save, write_images
from tests.plates.test_ome_zarr import image, noisy, nuclei

SCENE = nuclei()
FIRST, SECOND = SCENE[20:148, 20:148], SCENE[25:153, 17:145]
BOTH = np.s_[5:, :-3]


def write_rounds(folder, template, stains, second=SECOND):
    for number, (pixels, stain) in enumerate(zip((FIRST, second), stains, strict=True), 1):
        save(folder / template.format(n=number, c="DAPI"), noisy(pixels, number))
        save(folder / template.format(n=number, c=stain), pixels // (number + 1))
    return folder


@pytest.mark.parametrize(
    ("template", "field"),
    [
        ("B02_s1_cycle{n}_{c}.tif", "B02_s1"),
        ("Round{n}_B02_{c}.tif", "B02_s1"),
        ("round {n}/B02/s3_{c}.tif", "B02_s3"),
        ("run_cyc0{n}/data/B2--W00014--P00001--Z00000--T00000--{c}.tif", "B02_s1"),
        ("liver_round{n}_{c}.tif", "liver"),
    ],
)
@pytest.mark.parametrize(("stain", "name"), [("Cy5", "Cy5"), ("GFP", "GFP round 2")])
def test_rounds_are_aligned_channels(tmp_path, template, field, stain, name):
    plate = open_plate(write_rounds(tmp_path, template, ("GFP", stain)))
    assert (field_names(plate), plate.channels) == ([field], ("DAPI", "GFP", name))
    images = plate.read_field(plate.fields[0])
    np.testing.assert_array_equal(images["GFP"][BOTH], FIRST[BOTH] // 2)
    np.testing.assert_array_equal(images[name][BOTH], FIRST[BOTH] // 3)
    assert len(plate.files(plate.fields[0])) == 4


def test_a_store_for_each_round(tmp_path):
    image(tmp_path / "B02_cycle1.zarr", DAPI=FIRST, GFP=FIRST // 2)
    image(tmp_path / "B02_cycle2.zarr", Cy5=SECOND // 3, DAPI=SECOND)
    plate = open_plate(tmp_path)
    np.testing.assert_array_equal(plate.read(plate.fields[0], "Cy5")[BOTH], FIRST[BOTH] // 3)


def test_rounds_of_other_cells(tmp_path):
    template, others = "round{n}/B02_{c}.tif", nuclei(1)[:128, :128]
    repeats = open_plates(write_rounds(tmp_path / "same", template, ("GFP", "GFP"), others))
    assert [plate.name for plate in repeats] == ["round1", "round2"]
    plate = open_plate(write_rounds(tmp_path / "other", template, ("GFP", "Cy5"), others))
    with pytest.raises(CellphenoError, match="out of register"):
        plate.read_field(plate.fields[0])


def test_rounds_of_several_plates(tmp_path):
    names = [f"{p}/cycle{n}/B02_{c}.tif" for p in "ab" for n, c in ((1, "GFP"), (2, "Cy5"))]
    plates = open_plates(write_images(tmp_path, *names))
    assert {p.name: contents(p) for p in plates} == {
        "a": {"B02_s1": [1, 2]},
        "b": {"B02_s1": [3, 4]},
    }


@pytest.mark.parametrize("name", ["cell_cycle_{}.tif", "round_{}.tif", "cycle{}.tif"])
def test_numbered_images_are_no_rounds(tmp_path, name):
    plate = open_plate(write_images(tmp_path, name.format(1), name.format(2)))
    assert list(contents(plate).values()) == [[1], [2]]
