"""Real exports. Pixels are compared with what another library reads from a file named here."""

import contextlib
import sqlite3
import zlib

import numpy as np
import PIL.Image
import pytest
import tifffile

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates import (
    find_plate_map,
    open_plate,
    open_plates,
    read_cell_table,
    read_labels,
    read_plate_map,
)

PHENIX = ("Alexa 647", "Alexa 568", "488 long", "Alexa 488", "HOECHST 33342", "Brightfield")
LOADED = ("OrigRNA", "OrigER", "OrigAGP", "OrigMito", "OrigBrightfield", "OrigDNA")
WAVES = tuple(f"FITC_05 w{wave}" for wave in (1, 2, 3, 4))
BBBC013_B12 = "bbbc013/Channel2-24-B-12.tif"

# Wells, the last well, fields, channels, pixel size, and the files of the very last image.
PLATES = {
    "bbbc013": (96, "H12", 96, ("Channel1", "Channel2"), None, "bbbc013/Channel2-96-H-12.tif"),
    "cellomics-ht29": (1, "D03", 1, ("d0", "d1", "d2"), None, "cellomics-ht29/*d2.tif"),
    "fuchs-hela": (6, "D03", 6, ("FITC", "Hoechst", "Tritc"), None, "fu*/PK-11B*/*D003/Tritc.jpeg"),
    "harmony-operetta": (1, "C03", 2, ("Fluorescein (FITC)",), 1.19595, "*etta/Images/*f02*"),
    "harmony-phenix": (1, "A01", 1, PHENIX, 0.597976, "*phenix/images/*ch6*"),
    "harmony-phenix/load_data_version1.csv": (1, "A01", 1, LOADED, 0.597976, "*ix/images/*ch5*"),
    "imagexpress": (2, "E08", 4, WAVES, 1.3668, "imagexpress/**/*E08_s2_w4[0-9A-F]*"),
    "ome-zarr/bbbc013-ngff0.4.ome.zarr": (4, "B12", 4, ("ch1", "ch2"), None, BBBC013_B12),
    "ome-zarr/bbbc013-ngff0.5.ome.zarr": (4, "B12", 4, ("ch1", "ch2"), None, BBBC013_B12),
    "yokogawa-cv8000": (3, "F08", 12, ("405", "488"), 0.325, "yok*/**/*F08_T0001F004*C02.tif"),
}


def last_image(plate):
    return plate.read(plate.fields[-1], plate.channels[-1])


def by_pillow(path):
    with PIL.Image.open(path) as image:
        return np.array(image)


@pytest.mark.parametrize("name", PLATES)
def test_plates(real_data, name):
    *facts, size, files = PLATES[name]
    plate = open_plates(real_data / "plates" / name)[-1]
    assert [len(plate.wells), plate.wells[-1], len(plate.fields), plate.channels] == facts
    assert plate.pixel_size_um == (size and pytest.approx(size, rel=1e-5))
    planes = [by_pillow(path) for path in (real_data / "plates").glob(files)]
    np.testing.assert_array_equal(last_image(plate), np.max(planes, axis=0), strict=True)


def test_plates_that_pillow_cannot_check(real_data):
    plates = {plate.name: plate for plate in open_plates(real_data / "plates")}
    scanr, c01, ones = plates["scanr-image"], plates["cellomics-c01"], plates["plate_ones"]
    assert (scanr.wells, scanr.channels) == (("A01",), ("cherry",))
    assert (last_image(scanr).min(), last_image(scanr).max()) == (32993 - 32768, 36863 - 32768)
    assert ([field.site for field in c01.fields], c01.channels) == ([0, 1, 2], ("d0", "d1", "d2"))
    inflated = zlib.decompress(next(c01.root.glob("*C18f02d2.C01")).read_bytes()[4:])
    assert last_image(c01).tobytes() == inflated[52 : 52 + 2 * 512 * 512]
    assert (ones.wells, ones.pixel_size_um, last_image(ones).max()) == (("B03",), 0.1625, 1)


@pytest.mark.parametrize(
    "name",
    [
        "harmony-v7-index-only",
        "harmony-v7-index-only/load_data_version7.csv",
        "scanr-index-only",
        "yokogawa-af-error-index-only",
    ],
)
def test_indexes_without_images(real_data, name):
    with pytest.raises(CellphenoError, match=r"lists.*are absent"):
        open_plates(real_data / "plates" / name)


@pytest.mark.parametrize(
    ("name", "fields", "channels", "size", "last"),
    [
        ("galaxy/multiseries.ome.tiff", 6, 4, 0.65, lambda stack: stack[-1]),
        ("galaxy/zcyx.tiff", 1, 2, 0.43564, lambda stack: stack[:, -1].max(0)),
        ("imagej-composite/*.tif", 1, 3, None, lambda stack: stack[-1]),
    ],
)
def test_stacks(real_data, name, fields, channels, size, last):
    (path,) = (real_data / "stacks").glob(name)
    plate = open_plate(path)
    assert (len(plate.fields), len(plate.channels)) == (fields, channels)
    assert plate.pixel_size_um == (size and pytest.approx(size, rel=1e-4))
    np.testing.assert_array_equal(last_image(plate), last(tifffile.imread(path, series=fields - 1)))


@pytest.mark.parametrize(
    ("name", "wells", "first"),
    [
        ("bbbc013.csv", 96, ["", "A01", "none", "0.0", "negative_control"]),
        ("NF1/barcode_platemap.csv", 8, ["1", "C06", "NF1", "WT"]),
        ("NF1/metadata/platemap_NF1_CP.csv", 8, ["", "C06", "NF1", "WT"]),
        ("operetta-compose/drug_layout.csv", 1, ["", "C03", "DMSO", "0.125", "%"]),
        (
            "operetta-compose/drug_layout_utf8-dom.csv",
            1,
            ["", "B03", "my_drug", "0.1", "um", "example"],
        ),
        ("plater/example-1.csv", 96, ["", "A01", "A", "100", "E. coli", "98"]),
        ("plater/example-2-part-A.csv", 96, ["", "A01", "98"]),
        ("plater/example-2-part-B.csv", 96, ["", "A01", "A", "100", "E. coli"]),
        ("plater/more-bacteria.csv", 96, ["", "A01", "A", "100", "Legionella sp", "99"]),
    ],
)
def test_plate_maps(real_data, name, wells, first):
    found = read_plate_map(real_data / "plate-maps" / name)
    assert (len(found), found.iloc[0].tolist()) == (wells, first)


def test_an_empty_harmony_layout_is_not_offered(real_data):
    folder = real_data / "plates" / "harmony-operetta"
    assert find_plate_map(open_plate(folder)) is None
    with pytest.raises(CellphenoError, match="gives no well a value"):
        read_plate_map(folder / "Assaylayout" / "Unnamed.xml")


def test_labels_find_their_colour_images(real_data):
    plate = open_plate(real_data / "phenotypes" / "chula-rbc")
    labels = read_labels(plate.root / "labels.csv")
    assert (plate.channels, len(plate.fields), len(labels)) == (("Red", "Green", "Blue"), 78, 2838)
    assert {len(plate.find_fields(name)) for name in labels["field"]} == {1}


def test_cellprofiler_csv(real_data):
    cells = read_cell_table(real_data / "cellprofiler" / "ht29-csv")
    plate = open_plate(real_data / "plates" / "cellomics-ht29")
    assert (len(cells), cells["Nuclei_Children_PH3_Count"].sum()) == (289, 22)
    assert plate.find_fields(cells["field"][0]) == list(plate.fields)


def test_cellprofiler_sqlite(real_data):
    path = real_data / "cellprofiler" / "nf1-sqlite" / "all_cellprofiler.sqlite"
    query = """SELECT n.ImageNumber, Nuclei_Number_Object_Number, Nuclei_AreaShape_Area,
        Cells_AreaShape_Area FROM Per_Nuclei n JOIN Per_Cells c ON c.ImageNumber = n.ImageNumber
        AND Cells_Parent_Nuclei = Nuclei_Number_Object_Number ORDER BY 1, 2"""
    with contextlib.closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as database:
        expected = database.execute(query).fetchall()
    cells = read_cell_table(path)
    columns = ["image_number", "cell", "Nuclei_AreaShape_Area", "Cells_AreaShape_Area"]
    np.testing.assert_array_equal(cells[columns], expected)
    assert (len(cells), *cells.iloc[0, :3]) == (242, "001", "C06", 1)
