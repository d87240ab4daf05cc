"""Time points keep their own names and the values that their files state."""

import pytest

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates import open_plate
from tests.plates.files import contents, write_images


def times(plate):
    return {field.name: field.time for field in plate.fields}


@pytest.mark.parametrize(
    ("unit", "written"),
    [
        ("h", {"0.5h": ("0.5h", 0.5), "06hrs": ("6h", 6), "T24hpi": ("24h", 24)}),
        ("min", {"30min": ("30min", 30), "2h": ("2h", 120), "1d": ("1d", 1440)}),
        ("d", {"day2": ("2d", 2), "Day7": ("7d", 7), "day10": ("10d", 10)}),
        ("h", {"00d06h30m": ("00d06h30m", 6.5), "01d00h00m": ("01d00h00m", 24)}),
        ("date", {"2024y03m01d_09h00m": ("2024y03m01d_09h00m", 202403010900)}),
        ("h", {"time3h": ("3h", 3), "24 h": ("24h", 24), "48_hr": ("48h", 48)}),
        ("s", {"30s": ("30s", 30), "60s": ("60s", 60)}),
        ("date", {f"2024-03-0{d}": (f"2024-03-0{d}", 202403000000 + 10000 * d) for d in (3, 7)}),
        ("", {"t0": ("t0", 0), "t05": ("t5", 5)}),
    ],
)
def test_times_have_their_stated_values(tmp_path, unit, written):
    names = [f"{stain}/VID7_B2_1_{time}.tif" for time in written for stain in ("GFP", "Phase")]
    plate = open_plate(write_images(tmp_path, *names))
    assert plate.time_unit == unit
    assert list(times(plate).items()) == [(f"B02_s1_{name}", t) for name, t in written.values()]
    assert list(contents(plate).values()) == [[2 * i + 1, 2 * i + 2] for i in range(len(written))]


@pytest.mark.parametrize("pattern", [None, "{well}_{time}_{channel}"])
def test_a_field_stands_when_other_times_and_wells_are_added(tmp_path, pattern):
    expected = {}
    for well, hours in [("B02", 48), ("B02", 24), ("B02", 36), ("A01", 1)]:
        write_images(tmp_path, f"{well}_{hours}h_DAPI.tif", f"{well}_{hours}h_GFP.tif")
        expected[f"{well}_s1_{hours}h"] = hours
        assert times(open_plate(tmp_path, pattern=pattern)) == expected


def test_an_instrument_that_counts_from_0(tmp_path):
    names = [f"B2--W00014--P00001--Z00000--T0000{time}--dapi.tif" for time in (0, 1)]
    assert times(open_plate(write_images(tmp_path, *names))) == {"B02_s1": 0, "B02_s1_t2": 1}


def test_a_label_file_may_count_time_points(tmp_path):
    plate = open_plate(write_images(tmp_path, *(f"B02_{t}h_DAPI.tif" for t in (6, 24, 48))))
    assert [field.time for field in plate.find_fields("B02_s1_t3")] == [48]


def test_what_is_no_time(tmp_path):
    write_images(tmp_path / "c", "B02_2024-03-01_DAPI_1s.tif", "B02_2024-03-01_GFP_2s.tif")
    assert times(open_plate(tmp_path / "c")) == {"B02_s1": 1}
    assert times(open_plate(write_images(tmp_path / "a", "B02_3D_DAPI.tif"))) == {"B02_s1": 1}
    plate = open_plate(write_images(tmp_path / "b", "B02_DMSO_DAPI.tif", "B03_Noco_4h_DAPI.tif"))
    assert times(plate) == {"B02_s1": 1, "B03_s1": 1}


def test_an_image_of_unknown_time_is_refused(tmp_path):
    with pytest.raises(CellphenoError, match=r"B02_DAPI\.tif and B02_24h_DAPI\.tif"):
        open_plate(write_images(tmp_path, "B02_DAPI.tif", "B02_24h_DAPI.tif"))
