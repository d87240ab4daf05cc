"""Masks, cell tables and training sets from other programs."""

import contextlib
import sqlite3

import numpy as np
import pandas as pd
import pytest

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates import (
    MaskSource,
    find_masks,
    open_plate,
    read_cell_table,
    read_training_set,
)
from tests.plates.files import contents, flat, save, write_images, write_text

IDENTIFIERS = ["plate", "well", "site", "field", "x", "y", "image_number", "cell"]


@pytest.fixture
def plate(tmp_path):
    names = [f"B02_s{site}_{stain}.tif" for site in (1, 12) for stain in ("DNA", "Actin")]
    return open_plate(write_images(tmp_path / "plate", *names))


@pytest.mark.parametrize(
    "templates",
    [
        {"Nuclei": "B02_s{}_DNA_cp_masks.png", "Cells": "B02_s{}_Actin_cp_masks.png"},
        {"Nuclei": "B02_s{}_DNANuclei.tiff", "Cells": "B02_s{}_DNACells.tiff"},
        {"Nuclei": "nuclei/B02_s{}.tif", "Cells": "cells/B02_s{}.tif"},
        {"Nuclei": "B2-f{:02d}-nuclei.tif", "Cells": "B2-f{:02d}-cell.tif"},
        {"Nuclei": "B02_s{}_DNAMask.tif", "Cells": "B02_s{}_BodyMask.tif"},
        {"Nuclei": "histone/B02_s{}.tif", "Cells": "other/B02_s{}.tif"},
        {"Nuclei": "B02_s{}_DNA.tif"},
        {"Nuclei": "mask_B02_s{}.tif"},
        {"Cells": "B02_s{}_Actin_masks.tif"},
    ],
)
def test_masks_are_matched_to_fields(tmp_path, plate, templates):
    expected = {
        f"B02_s{site}": {
            name: MaskSource(save(tmp_path / "out" / template.format(site), flat(2)))
            for name, template in templates.items()
        }
        for site in (1, 12)
    }
    save(tmp_path / "out" / "B02_s1_DNA_outlines.png", flat(2))
    assert find_masks(plate, tmp_path / "out") == expected


def test_masks_beside_images_of_unnamed_channels(tmp_path):
    write_images(tmp_path, "A01_w1.tif", "A01_w2.tif")
    cells = save(tmp_path / "A01_w1_cp_masks.png", flat(2))
    nuclei = save(tmp_path / "A01_w2_cp_masks.png", np.eye(6, 8, dtype=np.uint16))
    plate = open_plate(tmp_path)
    assert contents(plate) == {"A01_s1": [1, 2]}
    assert find_masks(plate, tmp_path) == {
        "A01_s1": {"Cells": MaskSource(cells), "Nuclei": MaskSource(nuclei)}
    }


def test_unusable_mask_folders(tmp_path, plate):
    write_text(tmp_path / "out" / "B02_s1_DNA_seg.npy", "pickle")
    with pytest.raises(CellphenoError, match=r"_seg\.npy files.*never opened"):
        find_masks(plate, tmp_path / "out")
    write_images(tmp_path / "out", "B02_s1_nuclei.png", "B02_s1_nuclei.tif")
    with pytest.raises(CellphenoError, match="both mask the nuclei of B02_s1"):
        find_masks(plate, tmp_path / "out")


@pytest.mark.parametrize(
    ("name", "pixels", "labels"),
    [
        ("a.tif", np.array([[0, 70000, 0, 3]], np.uint32), [0, 70000, 0, 3]),
        ("a.tif", np.array([[0, 5, 0, 5]], np.float32), [0, 5, 0, 5]),
        ("a.png", np.array([[255, 0, 255, 255]], np.uint8), [1, 0, 2, 2]),
        ("a.png", np.array([[[0, 0, 0], [9, 0, 0], [0, 9, 0], [0, 9, 0]]], np.uint8), [0, 1, 2, 2]),
    ],
)
def test_kinds_of_mask(tmp_path, name, pixels, labels):
    read = MaskSource(save(tmp_path / name, pixels)).read((1, 4))
    np.testing.assert_array_equal(read, np.array([labels], np.int32), strict=True)


@pytest.mark.parametrize(
    ("pixels", "message"),
    [
        (flat(0.5, np.float32), "not a mask"),
        (flat(-1, np.int16), "not a mask"),
        (np.ones((9, 6, 8), np.uint8), "is a stack"),
        (np.ones((3, 4), np.uint8), "its field is 8 × 6"),
    ],
)
def test_bad_masks(tmp_path, pixels, message):
    with pytest.raises(CellphenoError, match=message):
        MaskSource(save(tmp_path / "a.tif", pixels)).read((6, 8))


# Nucleus 2 has no cell, the cells are numbered in another order, and nucleus 3 has two spots.
OBJECTS = {
    "Nuclei": {
        "Location_Center_X": [10, 20, 30],
        "Location_Center_Y": [1, 2, 3],
        "Area": [1, 2, 3],
    },
    "Cells": {"Parent_Nuclei": [3, 1], "Area": [300, 100]},
    "Spots": {"Parent_Cells": [1, 1, 0], "Area": [4, 6, 9]},
}
IMAGE = {
    "FileName_Overlay": "o.png",
    "FileName_DNA": "a.tif",
    "PathName_DNA": "Z:\\old",
    "Width_DNA": 8,
    "Metadata_Plate": "001",
    "Metadata_Well": "C6",
    "Metadata_Site": 2,
}


def write_cellprofiler(folder, form):
    image, tables = pd.DataFrame([IMAGE]), {}
    for name, columns in OBJECTS.items():
        table = pd.DataFrame(columns)
        tables[name] = table.assign(Number_Object_Number=table.index + 1)
    if form == "csv":
        tables = {n: t.assign(ObjectNumber=t.index + 1) for n, t in tables.items()}
        for name, table in {"Image": image, **tables}.items():
            table.assign(ImageNumber=7).to_csv(folder / f"MyExpt_{name}.csv", index=False)
        return folder
    tables = {name: table.add_prefix(f"{name}_") for name, table in tables.items()}
    if form == "one table":
        tables = {"Object": pd.concat(tables.values(), axis=1).assign(ObjectNumber=[1, 2, 3])}
    with contextlib.closing(sqlite3.connect(folder / "run #1.db")) as database:
        for name, table in {"Image": image.add_prefix("Image_"), **tables}.items():
            table.assign(ImageNumber=7).to_sql(f"MyExpt_Per_{name}", database, index=False)
    return folder / "run #1.db"


@pytest.mark.parametrize("form", ["csv", "tables", "one table"])
def test_objects_are_joined_by_parent(tmp_path, form):
    cells = read_cell_table(write_cellprofiler(tmp_path, form))
    assert list(cells.columns) == [*IDENTIFIERS, "Nuclei_Area", "Cells_Area", "Spots_Area"]
    assert cells.fillna(-1).to_numpy().tolist() == [
        ["001", "C06", 2, "a.tif", 10, 1, 7, 1, 1, 100, -1],
        ["001", "C06", 2, "a.tif", 30, 3, 7, 3, 3, 300, 5],
    ]


def test_one_of_cellprofilers_tables(tmp_path):
    cells = read_cell_table(write_cellprofiler(tmp_path, "csv") / "MyExpt_Nuclei.csv")
    assert (cells["Nuclei_Area"].tolist(), set(cells["well"])) == ([1, 2, 3], {"C06"})


@pytest.mark.parametrize("name", ["cells.csv", "cells.parquet"])
def test_plain_table(tmp_path, name):
    table = pd.DataFrame(
        {
            "Metadata_Well": ["A1", "A1", "A2"],
            "Metadata_Dose": [1, 1, 2],
            "label": [4, 9, 4],
            "centroid-0": [1, 2, 3],
            "centroid-1": [5, 6, 7],
            "area": [1.5, None, 3],
        }
    )
    table.to_csv(tmp_path / name) if "csv" in name else table.to_parquet(tmp_path / name)
    cells = read_cell_table(tmp_path / name)
    assert list(cells.columns) == [*IDENTIFIERS, "area"]
    assert cells.fillna(-1).to_numpy().tolist() == [
        ["", "A01", -1, "", 5, 1, 1, 4, 1.5],
        ["", "A01", -1, "", 6, 2, 1, 9, -1],
        ["", "A02", -1, "", 7, 3, 2, 4, 3],
    ]


def test_bad_cell_tables(tmp_path):
    with pytest.raises(CellphenoError, match=r"no Image\.csv"):
        read_cell_table(tmp_path)
    with pytest.raises(CellphenoError, match="no columns of numbers"):
        read_cell_table(write_text(tmp_path / "a.csv", "well,x,y\nA1,1,2\n"))
    with pytest.raises(CellphenoError, match=r"Cannot read .*a\.db"):
        read_cell_table(write_text(tmp_path / "a.db", "SQLite format 3\0 cut short"))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("set.txt", "# Training set\nlabel pos neg\npos 7 3\n# cache"),
        ("set.txt", "pos 0 7 3\n"),
        ("set.txt", "pos 7 99 30 3\n"),
        ("set.csv", "ImageNumber,ObjectNumber,Class,Area\n7,3,pos,1\n"),
        ("set.csv", "ImageNumber,Nuclei_Number_Object_Number,Class\n7,3,pos\n"),
    ],
)
def test_training_sets(tmp_path, name, text):
    cells = read_cell_table(write_cellprofiler(tmp_path, "tables"))
    labels = read_training_set(write_text(tmp_path / name, text), cells)
    assert labels.drop(columns=["line", "z"]).to_numpy().tolist() == [
        ["001", "C06", 2, "a.tif", 30, 3, "pos"]
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [("pos 7 1\npos 7 5", "line 2.*no object 5"), ("pos x y", "line 1 is not"), ("", "nothing")],
)
def test_bad_training_sets(tmp_path, text, message):
    cells = read_cell_table(write_cellprofiler(tmp_path, "tables"))
    with pytest.raises(CellphenoError, match=message):
        read_training_set(write_text(tmp_path / "set.txt", text), cells)


@pytest.mark.parametrize("gap", "/_")
def test_masks_of_another_plate_are_left(tmp_path, plate, gap):
    write_images(tmp_path / "out", f"plate{gap}B02_s1.tif", f"plate2{gap}B02_s1.tif")
    assert find_masks(plate, tmp_path / "out")["B02_s1"]["Nuclei"].path.match(f"plate{gap}*")


@pytest.mark.parametrize("with_images", [False, True])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_combined_csv_is_joined_by_parent(tmp_path, with_images, encoding):
    path = write_text(
        tmp_path / "Run_DATA.csv",
        "Image,Nuclei,Image,Nuclei,Nuclei,Cells,Cells\n"
        "ImageNumber,ObjectNumber,Metadata_Well,Area,Location_Center_X,Area,Parent_Nuclei\n"
        "1,1,B02,10,5,300,3\n1,2,B02,20,6,100,1\n1,3,B02,30,7,nan,nan\n",
        encoding,
    )
    if with_images:
        write_text(tmp_path / "Run_Image.csv", "ImageNumber,Metadata_Well\n1,B02\n")
    cells = read_cell_table(tmp_path if with_images else path)
    assert list(cells.columns[-3:]) == ["cell", "Nuclei_Area", "Cells_Area"]
    assert cells[["well", "cell", "x", "Nuclei_Area", "Cells_Area"]].to_numpy().tolist() == [
        ["B02", 1, 5, 10, 100],
        ["B02", 3, 7, 30, 300],
    ]


def test_a_mask_of_a_nucleolar_channel_does_not_rival_the_nuclei(tmp_path):
    names = ["B02_s1_Histone.tif", "B02_s1_Nucleolin.tif"]
    plate = open_plate(write_images(tmp_path / "plate", *names))
    nuclei, cells = (save(tmp_path / "out" / name, flat(2)) for name in names)
    assert find_masks(plate, tmp_path / "out") == {
        "B02_s1": {"Nuclei": MaskSource(nuclei), "Cells": MaskSource(cells)}
    }


def test_identifiers_in_parquet_are_read_as_text(tmp_path):
    table = pd.DataFrame({"Plate": [b"P1", None], "Well": [" b2 ", "B03"], "Area": [1.0, 2.0]})
    table.to_parquet(tmp_path / "cells.parquet")
    cells = read_cell_table(tmp_path / "cells.parquet")
    assert cells[["plate", "well"]].to_numpy().tolist() == [["P1", "B02"], ["", "B03"]]
