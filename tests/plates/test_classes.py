"""Collections with a folder for each class."""

import numpy as np
import pytest

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates import open_classes
from tests.plates.files import contents, reasons, save, write_images


@pytest.mark.parametrize(
    "template",
    [
        "ActinFilaments/r06aug97.phal.0{n}---1---2.tif",
        "B02/A0{n}_s1_w1.tif",
        "DNA/dna_00{n}.png",
        "Images/{n}.tif",
        "Plate1/cell_c{n}.tif",
        "z1/r01c0{n}f01p01-ch1sk1fk1fl1.tiff",
    ],
)
def test_names_mean_nothing(tmp_path, template):
    first = [template.format(n=n) for n in (1, 2, 3)]
    second = [f"Golgi/{name.partition('/')[2]}" for name in first]
    plate, classes = open_classes(write_images(tmp_path, *first, *second, "montage.png"))
    assert (plate.wells, plate.channels, plate.name) == ((), ("Image",), tmp_path.name)
    assert classes == {name: name.partition("/")[0] for name in first + second}
    assert contents(plate) == {name: [n] for n, name in enumerate(first + second, 1)}
    assert list(reasons(plate)) == ["montage.png"]


@pytest.mark.parametrize(
    ("dna", "protein", "channels"),
    [
        ("cell{n}_dna.tif", "cell{n}_protein.tif", ("dna", "protein")),
        ("{kind}_{n}_dapi.tif", "{kind}_{n}_prot.tif", ("dapi", "prot")),
        ("cell{n}_DAPI.tif", "cell{n}_{kind}.tif", ("DAPI", "Protein")),
        ("cell{n}_c1.tif", "cell{n}_c2.tif", ("c1", "c2")),
        ("dna/{n}.tif", "prot/{n}.tif", ("dna", "prot")),
        ("dna/r06.{kind}.0{n}--2---2.png", "prot/r06.{kind}.0{n}--1---2.png", ("dna", "prot")),
        ("cell{n}/dna.tif", "cell{n}/prot.tif", ("dna", "prot")),
    ],
)
def test_two_files_for_each_cell(tmp_path, dna, protein, channels):
    kinds = ("actin", "golgi", "nucleus")
    names = [
        f"{kind}/{name.format(n=n, kind=kind)}"
        for kind in kinds
        for n in (1, 2)
        for name in (dna, protein)
    ]
    plate, classes = open_classes(write_images(tmp_path, *names))
    assert plate.channels == channels
    assert list(contents(plate).values()) == [[n, n + 1] for n in range(1, 12, 2)]
    assert list(classes.values()) == [kind for kind in kinds for _ in (1, 2)]


def test_cells_numbered_within_their_image_are_not_channels(tmp_path):
    cells = ["im1_c1", "im1_c2", "im1_c3", "im2_c1", "im2_c2"]
    plate, _ = open_classes(write_images(tmp_path, *(f"{k}/{c}.tif" for k in "ab" for c in cells)))
    assert (len(plate.fields), plate.channels) == (10, ("Image",))


def test_colour_and_sizes(tmp_path):
    for size, kind in enumerate("ab", 5):
        save(tmp_path / kind / "1.png", np.full((size, 9, 3), (1, 2, size), np.uint8))
    plate, _ = open_classes(tmp_path)
    assert contents(plate) == {"a/1.png": [1, 2, 5], "b/1.png": [1, 2, 6]}


def test_planes_of_cells(tmp_path):
    names = [f"{k}/{c}/cell1_z{z}.tif" for k in "ab" for c in ("dna", "prot") for z in (1, 2)]
    plate, classes = open_classes(write_images(tmp_path, *names, "a/crop/cell1.tif"))
    assert classes == {"a/cell1": "a", "b/cell1": "b"}
    assert plate.read(plate.fields[1], "prot", stack=True)[:, 0, 0].tolist() == [7, 8]


def test_splits_and_wrappers_are_not_classes(tmp_path):
    names = [f"hela/{split}/{kind}/1.tif" for split in ("test", "train") for kind in ("DNA", "ER")]
    _, classes = open_classes(write_images(tmp_path, *names))
    assert classes == dict(zip(names, ["DNA", "ER"] * 2, strict=True))


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["1.tif"], "no folder of images.*two or more classes"),
        (["a/1.tif", "2.tif"], "only the class a"),
        (["a/dna/1.tif", "a/prot/1.tif"], "only the class a"),
        (["a/1_dna.tif", "a/1_gfp.tif", "b/1.tif"], "a has dna, gfp; b has one file"),
    ],
)
def test_refusals(tmp_path, names, message):
    with pytest.raises(CellphenoError, match=message):
        open_classes(write_images(tmp_path, *names))
