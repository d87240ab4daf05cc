"""Names that say more or less than they seem to, and copies of one acquisition."""

import itertools

import pytest

from napari_cellpheno.plates import open_plate, open_plates
from tests.plates.files import contents, reasons, save, write_images
from tests.plates.test_ome_zarr import nuclei


@pytest.mark.parametrize(
    "template", ["{w}_s{s}_{c}", "{w}_{s}_{c}", "{w}_{c}_{s}", "{c}_{w}_s{s}", "img{s}{n}_{c}"]
)
@pytest.mark.parametrize(
    "channels",
    [
        ("CD_4", "CD_8", "DAPI"),
        ("AKT_T308", "DAPI", "p_S6"),
        ("DAPI", "GFP", "GFP_long"),
        ("DAPI", "ER_Tracker", "Mito_Tracker"),
        ("405_nm", "488_nm"),
    ],
)
def test_channel_names_of_several_words(tmp_path, template, channels):
    places = itertools.product(enumerate(("B02", "C03")), (1, 2), channels)
    names = [template.format(w=w, n=n, s=s, c=c) + ".tif" for (n, w), s, c in places]
    plate = open_plate(write_images(tmp_path, *names))
    count = len(channels)
    assert plate.channels == channels
    assert sorted(contents(plate).values()) == [
        list(range(first, first + count)) for first in range(1, 4 * count, count)
    ]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["DMSO_B02/s1_DAPI", "Taxol_C03/s1_DAPI"], ["B02_s1", "C03_s1"]),
        (["B02/24h/DAPI", "B02/48h/DAPI"], ["B02_s1_24h", "B02_s1_48h"]),
        (["B02_x0_y0_DAPI", "B02_x1_y0_DAPI", "B02_x0_y1_DAPI"], ["B02_s1", "B02_s2", "B02_s1001"]),
    ],
)
def test_treatments_and_times_in_folders_and_tiles(tmp_path, names, expected):
    plate = open_plate(write_images(tmp_path, *(f"{name}.tif" for name in names)))
    assert contents(plate) == {field: [value] for value, field in enumerate(expected, 1)}


def test_planes_and_treatments_are_no_part_of_a_channel(tmp_path):
    names = ["B02_BF.tif", "B02_DAPI_z1.tif", "B02_DAPI_z2.tif"]
    assert contents(open_plate(write_images(tmp_path / "z", *names))) == {"B02_s1": [1, 3]}
    names = [f"{line}_B02_{stain}.tif" for line in ("ctl", "ko_p53") for stain in ("DAPI", "GFP")]
    plates = open_plates(write_images(tmp_path / "lines", *names))
    assert {p.name: p.channels for p in plates} == dict.fromkeys(("ctl", "ko_p53"), ("DAPI", "GFP"))


@pytest.mark.parametrize("ending", ["s1_w1", "s1_DAPI", "T0001F001L01A01Z01C01"])
@pytest.mark.parametrize(
    ("starts", "expected"),
    [
        (["DMSO_B02", "DMSO_B03", "Taxol_10uM_C02"], {"plate": ("B02", "B03", "C02")}),
        (["CHEMBL428647_B02", "CHEMBL159000_B03", "DMSO_C02"], {"plate": ("B02", "B03", "C02")}),
        (
            ["HeLa_DMSO_B02", "HeLa_Taxol_C03", "RPE_DMSO_B02", "RPE_Noco_C03"],
            {"HeLa": ("B02", "C03"), "RPE": ("B02", "C03")},
        ),
        (
            ["P1-DMSO_B02", "P1-Taxol_C03", "P2-DMSO_B02"],
            {"P1": ("B02", "C03"), "P2-DMSO": ("B02",)},
        ),
        (["DMSO/B02", "DMSO/B03", "Taxol/C02"], {"plate": ("B02", "B03", "C02")}),
        (["DMSO/B02", "Taxol/B02"], {"DMSO": ("B02",), "Taxol": ("B02",)}),
        (["monday/B02", "friday/C03"], {"monday": ("B02",), "friday": ("C03",)}),
        (["plate1_B02", "plate2_C03"], {"plate1": ("B02",), "plate2": ("C03",)}),
    ],
)
def test_a_treatment_before_the_well_is_no_plate(tmp_path, ending, starts, expected):
    write_images(tmp_path / "plate", *(f"{start}_{ending}.tif" for start in starts))
    assert {plate.name: plate.wells for plate in open_plates(tmp_path / "plate")} == expected


@pytest.mark.parametrize(
    ("template", "pattern"),
    [
        ("r{:02}c{:02}_s1_DAPI", None),
        ("Row{}_Col{}_DAPI", None),
        ("Row{}_Column{}_DAPI", None),
        ("r{:02}c{:02}f01p01-ch1sk1fk1fl1", None),
        ("{}x{}", "{row}x{column}"),
    ],
)
def test_rows_and_columns_counted_from_0(tmp_path, template, pattern):
    names = [template.format(*place) + ".tif" for place in ((0, 0), (0, 1), (1, 2))]
    plate = open_plate(write_images(tmp_path, *names), pattern=pattern)
    assert contents(plate) == {"A01_s1": [1], "A02_s1": [2], "B03_s1": [3]}


@pytest.mark.parametrize(
    ("original", "copy"),
    [
        ("{}_DAPI.tif", "MAX_{}_DAPI.tif"),
        ("{}_DAPI.tif", "AVG_{}_DAPI.tif"),
        ("{}_DAPI_z01.tif", "{}_DAPI_MIP.tif"),
        ("{}_DAPI.ome.tif", "{}_DAPI_illum_corrected.png"),
        ("{}_DAPI_z01.tif", "{}_DAPI_MaxIP.tif"),
        ("{}_DAPI.tif", "{}_DAPI_flatfield.tif"),
        ("{}_DAPI.tif", "{}_DAPI_proc.tif"),
        ("{}_s1_DAPI.tif", "{}_DAPI_stitched.tif"),
        ("raw/{}_DAPI.tif", "processed/{}_DAPI.tif"),
        ("stacks/{}_s1_w1.tif", "max projections/{}_s1_w1.tif"),
        ("liver {}x.tif", "liver {}x_deconvolved.tif"),
    ],
)
def test_one_acquisition_counts_once(tmp_path, original, copy):
    names = [template.format(well) for template in (original, copy) for well in ("B02", "C03")]
    plate = open_plate(write_images(tmp_path, *names))
    assert list(contents(plate).values()) == [[1], [2]]
    assert reasons(plate) == {
        names[i + 2]: f"a projection or processed copy of {names[i]}" for i in (0, 1)
    }


def test_yokogawas_projections_beside_its_stacks(tmp_path):
    names = [f"Image/W0014F0001T0001Z00{z}C1.tif" for z in (1, 2)]
    plate = open_plate(write_images(tmp_path, *names, "Projection/W0014F0001T0001Z000C1.tif"))
    assert contents(plate) == {"B02_s1": [2]}


def test_projections_without_their_stacks_are_read(tmp_path):
    plate = open_plate(write_images(tmp_path, "MAX_B02_DAPI.tif", "B03_DAPI.tif"))
    assert contents(plate) == {"B02_s1": [1], "B03_s1": [2]}


def test_pixels_decide_doubtful_copies(tmp_path):
    for folder, seed in (("copy", 0), ("other", 1)):
        save(tmp_path / folder / "CF.tif", nuclei())
        save(tmp_path / folder / "CF_corrected.tif", nuclei(seed) - 50)
        save(tmp_path / folder / "CF.png", (nuclei(seed) // 16).astype("uint8"))
    assert list(contents(open_plate(tmp_path / "copy"))) == ["CF.tif"]
    assert len(open_plate(tmp_path / "other").fields) == 3


@pytest.mark.parametrize(
    ("names", "wells"),
    [
        (["A00", "A01", "B00", "B01"], ("A01", "A02", "B01", "B02")),
        (["r00c01", "r07c12"], ("A01", "H12")),
        (["img_C0", "img_C1"], ()),
    ],
)
def test_only_rows_or_only_columns_counted_from_0(tmp_path, names, wells):
    plate = open_plate(write_images(tmp_path, *(f"{name}.tif" for name in names)))
    assert (plate.wells, plate.skipped) == (wells, ())


def test_leica_matrix_without_its_unused_counters(tmp_path):
    names = [f"image--U0{u}--V01--J20--X00--Y00--C0{c}.ome.tif" for u in (0, 2) for c in (0, 1)]
    plate = open_plate(write_images(tmp_path, *names))
    assert contents(plate) == {"B01_s1": [1, 2], "B03_s1": [3, 4]}
