"""OME-Zarr stores: staining rounds, acquisitions, derived images and collections."""

import json

import numpy as np
import pytest
import zarr
from pydantic import TypeAdapter
from scipy import ndimage

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates import Plate, find_masks, open_plate, open_plates
from tests.plates.files import contents, flat, reasons, write_text


def group(path, **attributes):
    return zarr.create_group(path, zarr_format=2, attributes=attributes)


def image(path, labelled=True, **channels):
    axes = [{"name": "c", "type": "channel"}, *({"name": a, "unit": "micrometer"} for a in "yx")]
    level = {"path": "0", "coordinateTransformations": [{"scale": [1, 0.5, 0.5]}]}
    omero = {"channels": [{"label": name} for name in channels if labelled]}
    data = np.stack([flat(v) if np.isscalar(v) else v for v in channels.values()])
    made = group(path, multiscales=[{"axes": axes, "datasets": [level]}], omero=omero)
    made.create_array("0", data=data)


def store(path, wells, acquisitions=("",)):
    """`wells` gives the acquisition and channels of each image, by the paths of both."""
    listed = [{"id": i, "name": name} for i, name in enumerate(acquisitions)]
    group(path, plate={"wells": [{"path": well} for well in wells], "acquisitions": listed})
    for well, images in wells.items():
        listed = [{"path": name, "acquisition": i} for name, (i, _) in images.items()]
        group(path / well, well={"images": listed})
        for name, (_, channels) in images.items():
            image(path / well / name, **channels)
    return path


def nuclei(seed=0, size=300):
    rng = np.random.default_rng(seed)
    centres = np.zeros((size, size))
    centres[tuple(rng.integers(0, size, (2, 90)))] = 1
    return (100 + 1e5 * ndimage.gaussian_filter(centres, 4)).astype(np.uint16)


def noisy(pixels, seed):
    return np.random.default_rng(seed).poisson(pixels).astype(np.uint16)


def two_rounds(tmp_path, first, second):
    images = {
        "0": (0, {"DAPI": noisy(first, 1), "nanog": first // 2}),
        "1": (1, {"LaminB1": second // 3, "DAPI": noisy(second, 2)}),
    }
    return open_plate(store(tmp_path / "p.zarr", {"B/03": images}, ("", "")))


@pytest.mark.parametrize(("dy", "dx"), [(0, 0), (7, -12), (-20, 3)])
def test_staining_rounds_are_aligned_channels(tmp_path, dy, dx):
    scene = nuclei()
    first = scene[20:276, 20:276]
    plate = two_rounds(tmp_path, first, scene[20 + dy : 276 + dy, 20 + dx : 276 + dx])
    adapter = TypeAdapter(Plate)
    plate = adapter.validate_json(adapter.dump_json(plate))
    [field] = plate.fields
    assert (field.name, plate.channels) == ("B03_s1", ("DAPI", "nanog", "LaminB1"))
    both = np.zeros(first.shape, bool)
    both[max(dy, 0) : 256 + min(dy, 0), max(dx, 0) : 256 + min(dx, 0)] = True
    images = plate.read_field(field)
    np.testing.assert_array_equal(images["nanog"][both], first[both] // 2)
    np.testing.assert_array_equal(images["LaminB1"][both], first[both] // 3)
    assert images["DAPI"][~both].max(initial=0) < 110


@pytest.mark.parametrize(
    "second", [nuclei(1), ndimage.rotate(nuclei(), 3, reshape=False, cval=100)]
)
def test_rounds_that_no_shift_aligns_are_refused(tmp_path, second):
    plate = two_rounds(tmp_path, nuclei(), second)
    with pytest.raises(CellphenoError, match="out of register"):
        plate.read_field(plate.fields[0])


def test_an_empty_well_needs_no_aligning(tmp_path):
    plate = two_rounds(tmp_path, *np.full((2, 200, 200), 90))
    assert (plate.read(plate.fields[0], "LaminB1") == 30).all()


def test_rounds_that_reuse_a_name_and_a_well_that_missed_one(tmp_path):
    rounds = {"0": (0, {"DAPI": 1, "488": 2}), "1": (1, {"DAPI": 1, "488": 3})}
    wells = {"B/2": rounds, "B/3": {"0": rounds["1"]}}
    plate = open_plate(store(tmp_path / "p.zarr", wells, ("Cycle 1", "Cycle 2")))
    images = plate.read_field(plate.fields[0])
    assert {name: v[0, 0] for name, v in images.items()} == {"DAPI": 1, "488": 2, "488 round 2": 3}
    with pytest.raises(CellphenoError, match="B03_s1 has no DAPI image"):
        plate.read_field(plate.fields[1])


def test_acquisitions_of_the_same_channels_are_time_points(tmp_path):
    wells = {
        "B/2": {"0": (0, {"DAPI": 1}), "1": (1, {"DAPI": 2})},
        "B/3": {"0": (1, {"DAPI": 3})},
    }
    plate = open_plate(store(tmp_path / "p.zarr", wells, ("", "")))
    assert contents(plate) == {"B02_s1": [1], "B02_s1_t2": [2], "B03_s1_t2": [3]}


def test_derived_images_and_plates_are_skipped_and_sites_keep_their_numbers(tmp_path):
    images = {name: (0, {"DAPI": v}) for v, name in enumerate(("0_illum_corr", "0", "2"), 1)}
    for name in ("p.zarr", "p_mip.zarr"):
        store(tmp_path / name, {"B/03": images})
    plate = open_plate(tmp_path)
    assert contents(plate) == {"B03_s1": [2], "B03_s3": [3]}
    assert list(reasons(plate)) == ["B/03/0_illum_corr", "p_mip.zarr"]


def test_rows_numbered_from_0(tmp_path):
    wells = {path: {"0": (0, {"DAPI": 1})} for path in ("0/2", "1/1")}
    assert open_plate(store(tmp_path / "p.zarr", wells)).wells == ("A03", "B02")


def test_bioformats2raw(tmp_path):
    path = tmp_path / "B02.ome.zarr"
    group(path, **{"bioformats2raw.layout": 3})
    for series in (0, 1):
        image(path / str(series), labelled=False, a=series + 1, b=series + 5)
    described = '<Image><Pixels><Channel Name="DAPI"/><Channel Name="GFP"/></Pixels></Image>'
    write_text(path / "OME" / "METADATA.ome.xml", f"<OME>{2 * described}</OME>")
    for plate in (open_plate(path), open_plate(tmp_path)):
        assert (plate.channels, plate.pixel_size_um) == (("DAPI", "GFP"), 0.5)
        assert contents(plate) == {"B02_s1": [1, 5], "B02_s2": [2, 6]}


@pytest.mark.parametrize("of_wells", [False, True])
def test_a_store_for_each_well(tmp_path, of_wells):
    for value, well in enumerate(("B02", "C03"), 1):
        path = tmp_path / f"{well}.ome.zarr"
        if of_wells:
            group(path, well={"images": [{"path": "0"}]})
            path /= "0"
        image(path, DAPI=value, GFP=value + 4)
        group(path / "labels", labels=["nuclei"])
        image(path / "labels" / "nuclei", nuclei=1)
    plate = open_plate(tmp_path)
    assert contents(plate) == {"B02_s1": [1, 5], "C03_s1": [2, 6]}
    assert list(find_masks(plate, tmp_path)) == ["B02_s1", "C03_s1"]


def test_channels_go_by_their_names(tmp_path):
    wells = {"B/2": {"0": (0, {"DAPI": 1, "GFP": 2})}, "B/3": {"0": (0, {"GFP": 4, "DAPI": 3})}}
    plate = open_plate(store(tmp_path / "p.zarr", wells))
    assert (plate.channels, contents(plate)) == (
        ("DAPI", "GFP"),
        {"B02_s1": [1, 2], "B03_s1": [3, 4]},
    )


@pytest.mark.parametrize("inner", ["", "B/2"])
def test_stores_of_one_well_make_plates(tmp_path, inner):
    for value, name in enumerate(("P1_B02", "P1_B03", "P2_B02"), 1):
        path = tmp_path / f"{name}.zarr"
        if inner:
            store(path, {f"B/{name[-1]}": {"0": (0, {"DAPI": value})}})
        else:
            group(path, well={"images": [{"path": "0"}]})
            image(path / "0", DAPI=value)
    assert {plate.name: contents(plate) for plate in open_plates(tmp_path)} == {
        "P1": {"B02_s1": [1], "B03_s1": [2]},
        "P2": {"B02_s1": [3]},
    }


@pytest.mark.parametrize(
    ("rows", "columns", "converted"),
    [("012", "012", False), ("123", "123", True), ("123", "ABC", False), ("xyz", "abc", False)],
)
def test_wells_however_rows_and_columns_are_named(tmp_path, rows, columns, converted):
    well = f"{rows[1]}/{columns[2]}"
    path = store(tmp_path / "p.zarr", {well: {"0": (0, {"DAPI": 1})}})
    plate = {
        "rows": [{"name": name} for name in rows],
        "columns": [{"name": name} for name in columns],
        "wells": [{"path": well, "rowIndex": 1, "columnIndex": 2}],
    }
    attributes = {"plate": plate, **({"bioformats2raw.layout": 3} if converted else {})}
    write_text(path / ".zattrs", json.dumps(attributes))
    assert open_plate(path).wells == ("B03",)


def test_one_well_of_a_plate(tmp_path):
    path = store(tmp_path / "p.zarr", {"C/04": {"0": (0, {"DAPI": 7})}})
    assert contents(open_plate(path / "C" / "04")) == {"C04_s1": [7]}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"coordinateTransformations": [{"scale": [1, 2, 1]}]}, "oblong pixels of 0.5 × 1 µm"),
        ({"axes": [{"name": name} for name in ("tilt", "y", "x")]}, "2 steps of tilt"),
    ],
)
def test_images_that_cannot_be_measured_are_refused(tmp_path, change, message):
    image(tmp_path / "a.zarr", DAPI=1, GFP=2)
    described = tmp_path / "a.zarr" / ".zattrs"
    attributes = json.loads(described.read_bytes())
    attributes["multiscales"][0] |= change
    write_text(described, json.dumps(attributes))
    with pytest.raises(CellphenoError, match=message):
        open_plate(tmp_path)
