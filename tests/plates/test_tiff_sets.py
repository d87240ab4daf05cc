"""TIFF files that say where their images belong: OME-TIFF, Micro-Manager stacks and NDTiff."""

import gzip

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates import Field, Plate, Source, open_plate, open_plates
from tests.plates.containers import (
    OME,
    noise,
    ome_image,
    ome_plate,
    write_mmstack,
    write_ndtiff,
    write_ome,
)
from tests.plates.files import contents, field_names, flat, reasons, stacks_of, write_text

PIXELS = noise(2, 2, 2, 3, 6, 8)  # image, t, c, z, y, x
SPLITS = {
    "series": "x_S{s}.ome.tif",
    "channel": "x_S{s}_C{c}.ome.tif",
    "plane": "x_S{s}_T{t}_C{c}_Z{z}.ome.tif",
    "z across series": "x_Z{z}.ome.tif",
}


def write_set(folder, template, holder=None, plate=True):
    """Two images spread over files. With a `holder`, only that file has the metadata."""
    pages, planes = {}, [{}, {}]
    for s, t, c, z in np.ndindex(PIXELS.shape[:4]):
        file = template.format(s=s, t=t, c=c, z=z)
        planes[s][t, c, z] = file, len(pages.setdefault(file, []))
        pages[file].append(PIXELS[s, t, c, z])
    body = ome_plate({0: (1, 1), 1: (1, 2)}) if plate else ""
    body += "".join(ome_image(*image) for image in enumerate(planes))
    for file, each in pages.items():
        pointer = f'<BinaryOnly MetadataFile="{holder}" UUID="urn:uuid:{holder}"/>'
        write_ome(folder / file, each, body if holder in (None, file) else pointer)
    if holder and holder not in pages:
        write_text(folder / holder, OME.format(holder, body))


@pytest.mark.parametrize("split", SPLITS)
@pytest.mark.parametrize("metadata", ["in each", "companion", "in the last"])
def test_an_ome_set_is_one_plate_however_it_is_split(tmp_path, split, metadata):
    last = SPLITS[split].format(s=1, t=1, c=1, z=2)
    holder = {"companion": "x.companion.ome", "in the last": last}.get(metadata)
    write_set(tmp_path, SPLITS[split], holder)
    plate = open_plate(tmp_path)
    assert field_names(plate) == ["B02_s1", "B02_s1_t2", "B03_s1", "B03_s1_t2"]
    assert (plate.channels, plate.pixel_size_um, plate.z_step_um) == (("DAPI", "GFP"), 0.5, 2)
    assert_array_equal(stacks_of(plate), PIXELS.reshape(4, 2, 3, 6, 8))
    assert_array_equal(plate.read(plate.fields[3], "GFP"), PIXELS[1, 1, 1].max(0))
    assert open_plate(tmp_path / (holder or last)).fields == plate.fields


def test_names_give_the_wells_that_a_set_does_not(tmp_path):
    write_set(tmp_path, "D1{s}_s3_C{c}.ome.tif", plate=False)
    assert field_names(open_plate(tmp_path)) == ["D10_s3", "D10_s3_t2", "D11_s3", "D11_s3_t2"]


@pytest.mark.parametrize("files", [("B02.tif", "B02.tif"), ("B02_a.tif", "B02_b.tif")])
def test_planes_counted_from_one(tmp_path, files):
    is_one = len(set(files)) == 1
    body = ome_image(0, {(0, c, 0): (file, c * is_one) for c, file in enumerate(files)})
    body = body.replace('FirstC="1"', 'FirstC="2"').replace('FirstC="0"', 'FirstC="1"')
    for value, file in enumerate(files, 1):
        write_ome(tmp_path / file, [flat(1), flat(2)] if is_one else [flat(value)], body)
    plate = open_plate(tmp_path)
    assert (plate.channels, contents(plate)) == (("DAPI", "GFP"), {"B02_s1": [1, 2]})


def test_an_absent_companion_is_named(tmp_path):
    write_set(tmp_path, SPLITS["series"], "x.companion.ome")
    (tmp_path / "x.companion.ome").unlink()
    for path in (tmp_path, tmp_path / "x_S0.ome.tif"):
        with pytest.raises(CellphenoError, match=r"companion file x\.companion\.ome, which is abs"):
            open_plate(path)


def test_part_of_a_stack_does_not_pass_for_all_of_it(tmp_path):
    write_set(tmp_path, SPLITS["plane"])
    (tmp_path / "x_S1_T1_C1_Z1.ome.tif").unlink()
    plate = open_plate(tmp_path)
    assert reasons(plate) == {"x_S1_T1_C1_Z1.ome.tif": "listed in the metadata, but absent"}
    with pytest.raises(CellphenoError, match="B03_s1_t2 has no GFP"):
        plate.read_field(plate.fields[3])


def test_an_absent_image_does_not_shift_the_wells(tmp_path):
    write_set(tmp_path, SPLITS["series"])
    (tmp_path / "x_S0.ome.tif").unlink()
    plate = open_plate(tmp_path)
    assert plate.wells == ("B03",)
    assert_array_equal(stacks_of(plate), PIXELS[1])


def test_a_set_stays_within_its_folder(tmp_path):
    (tmp_path / "plate").mkdir()
    planes = {(0, 0, 0): ("a.ome.tif", 0), (0, 1, 0): ("../b.ome.tif", 0)}
    write_ome(tmp_path / "plate/a.ome.tif", [flat(1)], ome_image(0, planes))
    write_ome(tmp_path / "b.ome.tif", [flat(2)], "")
    assert contents(open_plate(tmp_path / "plate")) == {"a.ome.tif": [1]}


def test_a_stored_source_still_reads_its_own_file_alone(tmp_path):
    write_set(tmp_path, SPLITS["channel"])
    field = Field("a", "", 1, 1, (Source("C1", ("x_S1_C1.ome.tif",)),))
    plate = Plate("p", tmp_path, "Plain images", ("C1",), (field,))
    assert_array_equal(plate.read(field, "C1"), PIXELS[1, :, 1].max((0, 1)))


def write_wells(path, values, plates):
    images = (ome_image(i, {(0, 0, 0): (path.name, i)}, ["DAPI"]) for i in range(len(values)))
    write_ome(path, map(flat, values), plates + "".join(images))


def test_plates_of_one_file_stay_apart(tmp_path):
    plates = ome_plate({0: (1, 1)}, "day 1") + ome_plate({1: (1, 1)}, "day 2")
    write_wells(tmp_path / "screen.ome.tif", [1, 2], plates)
    for path in (tmp_path, tmp_path / "screen.ome.tif"):
        found = {plate.name: contents(plate) for plate in open_plates(path)}
        assert found == {"day 1": {"B02_s1": [1]}, "day 2": {"B02_s1": [2]}}


def test_the_stated_well_outranks_the_name(tmp_path):
    for value, (name, column) in enumerate((("A01", 1), ("A02", 1), ("A03", 2)), 1):
        write_wells(tmp_path / f"{name}.ome.tif", [value], ome_plate({0: (1, column)}))
    assert contents(open_plate(tmp_path)) == {"B02_s1": [1], "B02_s2": [2], "B03_s1": [3]}


def test_pyramid_levels_stored_as_series_are_no_sites(tmp_path):
    with tifffile.TiffWriter(tmp_path / "B02.ome.tif") as writer:
        for value in (1, 2):
            for side in (65, 33, 16):
                writer.write(np.full((side, side), value, np.uint16))
    plate = open_plate(tmp_path)
    assert contents(plate) == {"B02_s1": [1], "B02_s2": [2]}
    assert "smaller copy" in reasons(plate)["B02.ome.tif"]


@pytest.mark.parametrize(
    ("labels", "names"),
    [
        (["B2-Site_0", "C10-Site_1"], ["B02_s0", "B02_s0_t2", "C10_s1", "C10_s1_t2"]),
        (["Pos0", "Pos1"], [f"a_MMStack_Pos{p}.ome.tif{t}" for p in "01" for t in ("", "_t2")]),
    ],
)
def test_micromanager_positions_are_fields(tmp_path, labels, names):
    write_mmstack(tmp_path, PIXELS, labels)
    plate = open_plate(tmp_path)
    assert (field_names(plate), plate.channels) == (names, ("Cy5", "DAPI"))
    assert (plate.pixel_size_um, plate.z_step_um) == (0.65, 1.5)
    assert_array_equal(stacks_of(plate), PIXELS.reshape(4, 2, 3, 6, 8))


def test_uncalibrated_micromanager_has_no_scale(tmp_path):
    write_mmstack(tmp_path, PIXELS[:1], ["Pos0"], size=0)
    assert open_plate(tmp_path).pixel_size_um is None


def test_ndtiff(tmp_path):
    images = [
        ({"time": t, "position": ["B2", "B3"][s], "z": 1 - z, "channel": ["GFP", "DAPI"][c]},
         PIXELS[s, t, c, 2 - z])
        for t, s, z, c in np.ndindex(2, 2, 3, 2)
    ]  # fmt: skip
    write_ndtiff(tmp_path, images)
    plate = open_plate(tmp_path)
    assert (plate.wells, plate.channels) == (("B02", "B03"), ("GFP", "DAPI"))
    assert plate.pixel_size_um == 0.65
    assert_array_equal(stacks_of(plate), PIXELS.reshape(4, 2, 3, 6, 8))
    (tmp_path / "NDTiff.index").unlink()
    with pytest.raises(CellphenoError, match=r"NDTiff\.index, which is absent"):
        open_plate(tmp_path)


def test_an_ndtiff_pyramid_is_one_plate(tmp_path):
    for value, level in enumerate(("Full resolution", "Downsampled_x2"), 1):
        (tmp_path / level).mkdir()
        write_ndtiff(tmp_path / level, [({"position": "B2"}, flat(value))])
    plate = open_plate(tmp_path)
    assert contents(plate) == {"B02_s1": [1]}
    assert "smaller copy" in plate.skipped[0].reason


def test_an_unknown_ndtiff_axis_is_not_projected(tmp_path):
    write_ndtiff(tmp_path, [({"angle": angle}, flat(1)) for angle in range(3)])
    with pytest.raises(CellphenoError, match="3 steps of an axis called angle"):
        open_plate(tmp_path)


def unpacked(source, folder):
    for path in source.iterdir():
        (folder / path.stem).write_bytes(gzip.decompress(path.read_bytes()))
    return folder


@pytest.mark.parametrize(("name", "positions"), [("acq", 4), ("one-position", 1)])
def test_real_micromanager_stacks(real_data, tmp_path, name, positions):
    plate = open_plate(unpacked(real_data / "misread/micromanager-mmstack" / name, tmp_path))
    assert (len(plate.fields), plate.channels) == (2 * positions, ("Cy5", "DAPI"))
    assert (plate.pixel_size_um, plate.z_step_um) == (1, 5)
    for field, stacks in zip(plate.fields, stacks_of(plate), strict=True):
        with tifffile.TiffFile(plate.files(field)[0]) as tiff:
            pages = np.stack([page.asarray() for page in tiff.pages])
        assert_array_equal(stacks, pages.reshape(2, 2, 2, 64, 64)[field.time - 1])


def test_real_ndtiff(real_data):
    plate = open_plate(real_data / "misread/micromanager-ndtiff/acq")
    assert (plate.channels, plate.pixel_size_um) == (("DAPI", "FITC"), 1)
    images = [list(plate.read_field(field).values()) for field in plate.fields]
    assert_array_equal(images, tifffile.imread(plate.files(plate.fields[0])[0]))


@pytest.mark.parametrize("name", ["file-per-channel", "file-per-field", "file-per-field-1ch"])
def test_reported_multifile_sets(real_data, name):
    plate = open_plate(real_data / "misread/ome-multifile" / name)
    assert (field_names(plate), plate.pixel_size_um) == (["B02_s1", "B03_s1", "B04_s1"], 0.65)
    assert plate.channels == (("DAPI",) if name.endswith("1ch") else ("DAPI", "GFP"))
    for series, field in enumerate(plate.fields):
        expected = tifffile.imread(plate.files(field)[0], series=series)
        assert_array_equal(np.squeeze(list(plate.read_field(field).values())), expected)


def test_reported_ome_plates(real_data):
    cases = real_data / "misread/flat"
    plate = open_plate(cases / "ometiff_file_per_series")
    assert (plate.channels, plate.pixel_size_um) == (("DAPI", "GFP"), 0.5)
    assert contents(plate) == {"B02_s1": [113, 123], "B03_s1": [213, 223]}
    assert open_plate(cases / "ometiff_one_image_with_its_well").wells == ("B02", "B03")
    assert [p.wells for p in open_plates(cases / "ometiff_two_plates_one_file")] == [("B02",)] * 2
    with pytest.raises(CellphenoError, match=r"p\.companion\.ome"):
        open_plate(cases / "ometiff_companion_binaryonly")
