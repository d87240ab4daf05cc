"""CZI, ND2 and LIF files."""

import sys

import liffile
import nd2
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from pylibCZIrw import czi

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates import open_plate, open_plates
from napari_cellpheno.plates.formats.base import SeriesHeader
from napari_cellpheno.plates.formats.positions import with_wells
from tests.plates.containers import noise, write_czi, write_lif, write_nd2
from tests.plates.files import contents, field_names, flat, reasons, save, stacks_of

PIXELS = noise(2, 2, 2, 3, 6, 8)  # position, t, c, z, y, x
TWO_WELLS = ["B02_s1", "B02_s1_t2", "C03_s1", "C03_s1_t2"]


def images_of(plate):
    return [list(plate.read_field(field).values()) for field in plate.fields]


def one_czi(path, *values, **options):
    tiles = [(flat(value), 0, (0, 0), {"C": c}) for c, value in enumerate(values)]
    return write_czi(path, tiles, **options)


@pytest.mark.parametrize(
    ("names", "wells"),
    [
        (["B2", "B3"], ["B02", "B03"]),
        (["C03_0001", "C03_0002"], ["C03", "C03"]),
        (["TileScan 1/F/2/R1", "overview"], ["F02", ""]),
        (["Well P1"], ["P01"]),
        (["P1", "O1"], ["P01", "O01"]),
        (["P1", "P2", "TR1"], ["", "", ""]),
        (["E2 treated", "Series002", "H2B", "p53", "#1"], [""] * 5),
    ],
)
def test_wells_in_the_names_of_positions(names, wells):
    assert [each.well for each in with_wells([SeriesHeader(name=name) for name in names])] == wells


def test_czi_scenes(tmp_path):
    tiles = [
        (PIXELS[s, t, c, z], s, (900 * s - 50, 7), {"T": t, "C": c, "Z": z})
        for s, t, c, z in np.ndindex(PIXELS.shape[:4])
    ]
    plate = open_plate(write_czi(tmp_path / "a.czi", tiles, ("DAPI", "GFP"), scenes=["B2", "C3"]))
    assert (field_names(plate), plate.channels) == (TWO_WELLS, ("DAPI", "GFP"))
    assert (plate.pixel_size_um, plate.z_step_um) == pytest.approx((0.5, 0.5))
    assert_array_equal(stacks_of(plate), PIXELS.reshape(4, 2, 3, 6, 8))


def test_czi_tiles_are_joined_where_they_touch(tmp_path):
    whole = noise(6, 14)
    tiles = [(whole[:, :8], (0, 0)), (whole[:, 6:], (6, 0)), (flat(7), (5000, 5000))]
    write_czi(tmp_path / "B02.czi", [(pixels.copy(), 0, at, {}) for pixels, at in tiles])
    plate = open_plate(tmp_path)
    assert field_names(plate) == ["B02_s1", "B02_s2"]
    for [image], expected in zip(images_of(plate), (whole, flat(7)), strict=True):
        assert_array_equal(image, expected)


def test_czi_time_points_that_were_never_taken_are_no_fields(tmp_path):
    tiles = [(flat(1 + s + 2 * t), s, (90 * s, 0), {"T": t}) for s, t in ((0, 0), (1, 0), (0, 1))]
    plate = open_plate(write_czi(tmp_path / "B02.czi", tiles))
    assert contents(plate) == {"B02_s1": [1], "B02_s1_t2": [3], "B02_s2": [2]}


def test_czi_in_colour(tmp_path):
    bgr = np.full((6, 8, 3), (1, 2, 3), np.uint8)
    plate = open_plate(write_czi(tmp_path / "B02.czi", [(bgr, 0, (0, 0), {})]))
    assert (plate.channels, contents(plate)) == (("Red", "Green", "Blue"), {"B02_s1": [3, 2, 1]})


def test_a_folder_of_files_is_a_plate(tmp_path):
    one_czi(tmp_path / "B02.czi", 1, 2, names=("DAPI", "GFP"))
    one_czi(tmp_path / "B03.czi", 4, 3, names=("GFP", "DAPI"))
    one_czi(tmp_path / "B04.czi", 5, 6, names=("DAPI", "GFP"), size=0.25)
    one_czi(tmp_path / "B05.czi", 7, names=("Phase",))
    (tmp_path / "B06.czi").write_bytes((tmp_path / "B02.czi").read_bytes()[:700])
    plate = open_plate(tmp_path)
    assert contents(plate) == {"B02_s1": [1, 2], "B03_s1": [3, 4]}
    assert "0.25 µm where the plate has 0.5 µm" in reasons(plate)["B04.czi"]
    assert "Phase where the plate has DAPI, GFP" in reasons(plate)["B05.czi"]
    assert "truncated" in reasons(plate)["B06.czi"]


def test_a_file_for_each_channel_and_a_pattern(tmp_path):
    for value, name in enumerate(("DAPI", "GFP"), 1):
        one_czi(tmp_path / f"B02_{name}.czi", value, names=[name])
    assert contents(open_plate(tmp_path)) == {"B02_s1": [1, 2]}
    plate = open_plate(tmp_path, pattern="{well}_{channel}")
    assert (plate.layout, contents(plate)) == ("CZI", {"B02_s1": [1, 2]})


def test_files_of_the_same_wells_are_separate_plates(tmp_path):
    for name in ("monday", "tuesday"):
        tiles = [(flat(1), s, (90 * s, 0), {}) for s in range(2)]
        write_czi(tmp_path / f"{name}.czi", tiles, scenes=["B2", "C3"])
    found = {plate.name: plate.wells for plate in open_plates(tmp_path)}
    assert found == {"monday": ("B02", "C03"), "tuesday": ("B02", "C03")}


def test_a_file_beside_its_export_is_not_counted_twice(tmp_path):
    one_czi(tmp_path / "B02.czi", 1)
    save(tmp_path / "B02.tif", flat(2))
    assert contents(open_plate(tmp_path)) == {"B02_s1": [2]}


def test_nd2_positions(tmp_path):
    stored = PIXELS.transpose(1, 0, 3, 2, 4, 5)
    plate = open_plate(write_nd2(tmp_path / "a.nd2", stored, ["B2", "C3"]))
    assert (field_names(plate), plate.channels) == (TWO_WELLS, ("DAPI", "GFP"))
    assert (plate.pixel_size_um, plate.z_step_um) == (0.5, 2)
    assert_array_equal(stacks_of(plate), PIXELS.reshape(4, 2, 3, 6, 8))


def test_an_uncalibrated_nd2_that_was_stopped_early(tmp_path):
    stored = PIXELS.transpose(1, 0, 3, 2, 4, 5)
    plate = open_plate(write_nd2(tmp_path / "D04.nd2", stored, ["", ""], size=None, written=10))
    assert (field_names(plate), plate.pixel_size_um) == (["D04_s1", "D04_s1_t2", "D04_s2"], None)


def test_lif_images(tmp_path):
    first, second = (PIXELS[s, 0].swapaxes(0, 1).copy() for s in range(2))
    images = {"B2": (0.5, first), "B2_ICC": (0.5, first), "C3": (0.5, second), "map": (4, first)}
    plate = open_plate(write_lif(tmp_path / "a.lif", images))
    assert (plate.wells, plate.channels) == (("B02", "C03"), ("DAPI", "GFP"))
    assert (plate.pixel_size_um, plate.z_step_um) == pytest.approx((0.5, 0.5))
    assert_array_equal(stacks_of(plate), PIXELS[:, 0])
    copy, overview = (skipped.reason for skipped in plate.skipped)
    assert "B2_ICC is a processed copy" in copy
    assert "map has pixels of 4 µm" in overview


def test_images_without_wells_keep_their_names(tmp_path):
    images = {name: (1, noise(2, 2, 6, 8)) for name in ("wild type", "knockout")}
    plate = open_plate(write_lif(tmp_path / "a.lif", images))
    assert field_names(plate) == ["a.lif 1 wild type", "a.lif 2 knockout"]


def test_lif_tiles_are_sites_unless_they_were_merged(tmp_path):
    tiles, merged = noise(3, 2, 6, 8), noise(1, 2, 6, 20)
    plate = open_plate(write_lif(tmp_path / "B02.lif", {"Scan": (1, tiles)}, outer=10))
    assert_array_equal(images_of(plate), tiles)
    both = {"Scan": (1, tiles), "Scan_Merged": (1, merged)}
    assert_array_equal(
        images_of(open_plate(write_lif(plate.root / "a.lif", both, outer=10))), merged
    )


def test_a_wavelength_sweep_is_refused(tmp_path):
    write_lif(tmp_path / "a.lif", {"sweep": (1, noise(5, 2, 6, 8))}, outer=5)
    with pytest.raises(CellphenoError, match="5 steps of an emission wavelength sweep"):
        open_plate(tmp_path)


@pytest.mark.parametrize(
    ("end", "library"), [("czi", "pylibCZIrw"), ("nd2",) * 2, ("lif", "liffile")]
)
def test_an_absent_library_is_named(tmp_path, monkeypatch, end, library):
    monkeypatch.setitem(sys.modules, library, None)
    (tmp_path / f"a.{end}").write_bytes(b"")
    for path in (tmp_path, tmp_path / f"a.{end}"):
        with pytest.raises(CellphenoError, match=rf"needs the package {library}.*cellpheno\[all\]"):
            open_plate(path)


@pytest.mark.parametrize(
    ("name", "wells", "channels", "size", "step"),
    [
        ("WellD6-7_S2", ("D06", "D07"), ("AF488",), 0.1, None),
        ("xyz__multiple_images", (), ("ChA",), 0.19564, 0.3),
        ("CellDivision_T3_Z6_CH1_X300_Y200_DCV_ZSTD", (), ("LED555",), 0.090577, 0.32),
        ("DAPI_GFP", (), ("DAPI", "GFP"), None, None),
        ("S3_1Pos_2Mosaic_T1_Z1_CH1", (), ("DAPI",), 1.6, None),
    ],
)
def test_real_czi(real_data, name, wells, channels, size, step):
    path = real_data / "vendor-files" / f"{name}.czi"
    plate = open_plate(path)
    assert (plate.wells, plate.channels) == (wells, channels)
    assert (plate.pixel_size_um, plate.z_step_um) == pytest.approx((size, step), abs=1e-4)
    with czi.open_czi(str(path)) as file:
        times, count, depth = (range(*file.total_bounding_box[axis]) for axis in "TCZ")
        expected = [
            [[file.read(scene=s, plane={"T": t, "C": c, "Z": z}) for z in depth] for c in count]
            for s in file.scenes_bounding_rectangle or [None]
            for t in times
        ]
    for images, planes in zip(images_of(plate), expected, strict=True):
        assert_array_equal(images, np.max(planes, axis=1)[..., 0])


@pytest.mark.parametrize(
    ("name", "fields", "channels", "size", "step"),
    [
        ("timelapse", 53, ("GFP 488 nm",), 0.325, None),
        ("zstack", 1, ("FITC BP",), 0.32339, 6),
        ("multichannel", 1, ("Mono", "DAPI", "FITC BP", "TRITC BP"), 0.32339, None),
    ],
)
def test_real_nd2(real_data, name, fields, channels, size, step):
    path = real_data / "vendor-files" / f"example-{name}.nd2"
    plate = open_plate(path)
    assert (len(plate.fields), plate.channels) == (fields, channels)
    assert (plate.pixel_size_um, plate.z_step_um) == pytest.approx((size, step), abs=1e-4)
    assert_array_equal(np.squeeze((stacks_of if step else images_of)(plate)), nd2.imread(path))


def test_real_lif(real_data):
    path = real_data / "vendor-files/PR2729_frameOrderCombinedScanTypes.lif"
    plate = open_plate(path)
    assert (plate.wells, plate.channels) == ((), ("ch1", "ch2"))
    assert (plate.pixel_size_um, plate.z_step_um) == pytest.approx((250 / 63, 6.2276), abs=1e-4)
    expected = liffile.imread(path).transpose(1, 0, 3, 2, 4, 5)  # from t, tile, z, c
    assert_array_equal(stacks_of(plate), expected.reshape(8, 2, 3, 64, 64))
    assert any("tiles overlap" in note for note in plate.notes)
    with pytest.raises(CellphenoError, match="wavelength sweep"):
        open_plate(path.with_name("LeicaLASX_wavelength-sweep_example.lif"))
