"""Stores, indexes and names from outside that are easily misread, with their right results."""

import numpy as np
import pytest
import tifffile
import zarr

from napari_cellpheno.plates import open_plate, read_cell_table

STAINS = ("DAPI", "GFP")
LEICA = [f"{well}_s{site}" for well in ("A01", "A02", "B01", "B02") for site in (1, 2)]


@pytest.fixture
def misread(real_data):
    return real_data / "misread"


@pytest.mark.parametrize(
    ("path", "fields", "channels", "pixel_size"),
    [
        ("zarr-multiplex", ["B03_s1"], ("DAPI", "nanog", "LaminB1"), 0.65),
        ("zarr-derived-image", ["B03_s1"], ("DAPI",), 0.65),
        ("columbus-multipage", ["A01_s1", "B01_s1"], STAINS, 0.65),
        ("leica-matrix-wells", LEICA, ("C00",), None),
        ("flat/ngff_missing_acquisition", ["B02_s1", "B02_s1_t2", "B03_s1_t2"], ("DAPI",), 0.5),
        ("flat/ngff_bioformats2raw", ["B02_s1"], STAINS, 0.5),
        ("flat/ngff_store_per_well", ["B02_s1", "B03_s1"], STAINS, 0.5),
        ("flat/harmony_fast_kinetic", ["B02_s1", "B02_s1_t2"], ("ch1",), None),
        (
            "flat/load_data_frames_one_file_per_channel/load_data.csv",
            ["B02_s1", "B02_s2", "B02_s3"],
            ("DNA", "GFP"),
            None,
        ),
    ],
)
def test_fields_channels_and_scale(misread, path, fields, channels, pixel_size):
    plate = open_plate(misread / path)
    assert ([field.name for field in plate.fields], plate.channels) == (fields, channels)
    assert plate.pixel_size_um == pytest.approx(pixel_size)
    assert all(len(plate.read_field(field)) == len(channels) for field in plate.fields)


def test_pixels(misread):
    plate = open_plate(misread / "zarr-multiplex")
    second_round = zarr.open_array(plate.root / "B/03/1/0", mode="r")
    np.testing.assert_array_equal(plate.read(plate.fields[0], "LaminB1"), second_round[1, 0])
    plate = open_plate(misread / "columbus-multipage")
    pages = tifffile.imread(plate.root / "002001-1.tif")
    np.testing.assert_array_equal(plate.read(plate.fields[1], "GFP", stack=True), pages[1::2])
    plate = open_plate(misread / "flat/load_data_frames_one_file_per_channel/load_data.csv")
    frames = tifffile.imread(plate.root / "GFP.tif")
    np.testing.assert_array_equal([plate.read(field, "GFP") for field in plate.fields], frames)


def test_elapsed_times(misread):
    plate = open_plate(misread / "time-points-pooled" / "plate")
    assert ([f.time for f in plate.fields if f.well == "B01"], plate.time_unit) == (
        [0, 24, 48],
        "h",
    )


def test_cellprofilers_output_with_tabs(misread):
    cells = read_cell_table(misread / "flat/cp_tab_delimited")
    [cell] = cells[["well", "x", "y", "Nuclei_AreaShape_Area"]].to_numpy().tolist()
    assert cell == ["B02", 3, 4, 50]
