"""The channels and the scale that each file states, and pages that it leaves unnamed."""

import struct
import zlib

import numpy as np
import PIL.Image
import pytest
from numpy.testing import assert_array_equal

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates import find_masks, open_plate
from napari_cellpheno.plates.discovery import assemble
from tests.plates.containers import noise
from tests.plates.files import contents, field_names, flat, save, stacks_of


def ome(path, values, size=0.5, **metadata):
    """A file with a channel of one value for each name."""
    metadata |= {"axes": "CYX", "Channel": {"Name": list(values)}, "PhysicalSizeX": size}
    return save(
        path, np.stack([flat(value) for value in values.values()]), metadata=metadata, ome=True
    )


def imagej(path, values, resolution=(2, 2), **metadata):
    metadata = {"axes": "CYX", "Labels": list(values), "unit": "um", **metadata}
    pixels = np.stack([flat(value) for value in values.values()])
    return save(path, pixels, imagej=True, resolution=resolution, metadata=metadata)


@pytest.fixture(params=["sampled", "not sampled"])
def odd_file(request, tmp_path, monkeypatch):
    """The path of B03, between wells that hold DAPI and GFP, whether indexing reads it or not."""
    if request.param == "not sampled":
        monkeypatch.setattr(assemble, "_HEADERS_OF_STACKS", 2)
    for well in ("B02", "B04"):
        ome(tmp_path / f"{well}.tif", {"DAPI": 1, "GFP": 2})
    return tmp_path / "B03.tif"


@pytest.mark.parametrize("write", [ome, imagej])
@pytest.mark.parametrize("values", [{"GFP": 2, "dapi": 1}, {"Phase": 9, "DAPI": 1, "GFP": 2}])
def test_channels_go_by_their_names(odd_file, write, values):
    write(odd_file, values)
    assert contents(open_plate(odd_file.parent)) == {f"B0{n}_s1": [1, 2] for n in (2, 3, 4)}


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ({"DAPI": 1, "RFP": 2}, {}, "holds DAPI, RFP where the plate's other files hold GFP"),
        ({"DAPI": 1, "GFP": 2}, {"size": 0.25}, "has pixels of 0.25 µm where the plate has 0.5"),
        ({"DAPI": 1, "GFP": 2}, {"PhysicalSizeY": 1}, "has oblong pixels of 0.5 × 1 µm"),
    ],
)
def test_a_file_unlike_its_plate_is_refused(odd_file, values, options, message):
    ome(odd_file, values, **options)
    plate = open_plate(odd_file.parent)
    assert plate.read(plate.fields[2], "GFP")[0, 0] == 2
    with pytest.raises(CellphenoError, match=f"B03.tif {message}"):
        plate.read_field(plate.fields[1])


def test_numbered_files_go_by_the_names_that_they_state(tmp_path):
    for well in ("B02", "B03", "B04"):
        stains = {"GFP": 2, "DAPI": 1} if well == "B03" else {"DAPI": 1, "GFP": 2}
        for number, (name, value) in enumerate(stains.items(), 1):
            ome(tmp_path / f"{well}_ch{number}.tif", {name: value})
    assert contents(open_plate(tmp_path)) == {f"B0{n}_s1": [1, 2] for n in (2, 3, 4)}


@pytest.mark.parametrize("label", ["c:{c}/2 - plate.czi #{n}", "B0{n}_w{c}", "dish {n} dye {c}"])
def test_labels_that_change_with_the_file_are_no_names(tmp_path, label):
    for n in (2, 3):
        imagej(tmp_path / f"B0{n}.tif", {label.format(c=c, n=n): c for c in (1, 2)})
    plate = open_plate(tmp_path)
    assert (plate.channels, contents(plate)["B03_s1"]) == (("ch1", "ch2"), [1, 2])


@pytest.mark.parametrize(
    ("options", "size", "step"),
    [
        ({"unit": "micron"}, 0.5, 1),
        ({"unit": "cm", "resolution": (20_000, 20_000)}, 0.5, None),
        ({"unit": "cm", "resolution": (20_000, 20_000), "spacing": 3e-4}, 0.5, 3),
        ({"unit": "inch", "resolution": (72, 72)}, None, None),
        ({"unit": "inch", "resolution": (50_800, 50_800)}, 0.5, None),
        ({"unit": "cm", "resolution": (118, 118)}, None, None),
        ({"unit": "pixel"}, None, None),
    ],
)
def test_imagej_scale(tmp_path, options, size, step):
    plate = open_plate(imagej(tmp_path / "a.tif", {"a": 1, "b": 2}, axes="ZYX", **options))
    assert (plate.pixel_size_um, plate.z_step_um) == pytest.approx((size, step))


@pytest.mark.parametrize(("per_cm", "size"), [(20_000, 0.5), (1550, None), (28, None)])
def test_bare_resolution_tags_count_only_at_a_microscopes_scale(tmp_path, per_cm, size):
    save(tmp_path / "a.tif", flat(1), resolution=(per_cm, per_cm), resolutionunit="CENTIMETER")
    assert open_plate(tmp_path).pixel_size_um == size


def test_oblong_pixels_are_refused(tmp_path):
    with pytest.raises(CellphenoError, match=r"a\.tif has oblong pixels of 0\.5 × 1 µm.*Resample"):
        open_plate(imagej(tmp_path / "a.tif", {"a": 1, "b": 2}, resolution=(2, 1)))


def test_cellomics_scale(tmp_path):
    header = struct.pack("<IiiHHIIii20x", 40, 8, 6, 1, 16, 0, 0, 1_600_000, 1_600_000)
    (tmp_path / "a.C01").write_bytes(bytes(4) + zlib.compress(header + flat(7).tobytes()))
    plate = open_plate(tmp_path)
    assert (plate.pixel_size_um, contents(plate)) == (0.625, {"a.C01": [7]})


def test_cellomics_planes_and_colour(tmp_path):
    path, pixels = tmp_path / "a.DIB", noise(3, 6, 8)
    path.write_bytes(struct.pack("<IiiHH36x", 40, 8, 6, 3, 16) + pixels.tobytes())
    plate = open_plate(path)
    assert_array_equal(stacks_of(plate), [[pixels]])
    assert_array_equal(plate.read(plate.fields[0], "Image"), pixels.max(axis=0))
    path.write_bytes(struct.pack("<IiiHH36x", 40, 8, 6, 1, 24) + pixels.tobytes())
    with pytest.raises(CellphenoError, match="24 bits a pixel"):
        contents(open_plate(path))


@pytest.mark.parametrize(("calibrated", "size"), [(1, 0.65), (0, None)])
def test_metamorph_scale(tmp_path, calibrated, size):
    path = tmp_path / "a.tif"
    at = 1000  # where the values of MetaMorph's private tag are put
    entries = (3, calibrated, 4, at, 5, at, 6, at + 8)
    save(path, flat(7), metadata=None, extratags=[(33628, 4, 8, entries, True)])
    data = path.read_bytes().replace(*(struct.pack("<HHI", 33628, 4, n) for n in (8, 4)))  # pairs
    path.write_bytes(data.ljust(at, b"\0") + struct.pack("<III3s", 65, 100, 3, b"um"))
    assert open_plate(path).pixel_size_um == pytest.approx(size)


@pytest.mark.parametrize("background", [(68, 1, 84), (255, 255, 255), (0, 0, 0)])
def test_a_palette_mask_is_its_indices(tmp_path, background):
    labels = np.zeros((6, 8), np.uint8)
    labels[1:3, 1:3], labels[3:5, 1:3] = 1, 2
    picture = PIL.Image.fromarray(labels).convert("P")
    picture.putpalette([*background, 0, 0, 0, 0, 0, 0])
    (tmp_path / "masks").mkdir()
    picture.save(tmp_path / "masks/B02_s1_nuclei.png")
    plate = open_plate(save(tmp_path / "plate/B02_s1_DNA.tif", flat(1)).parent)
    assert_array_equal(find_masks(plate, tmp_path / "masks")["B02_s1"]["Nuclei"].read(), labels)


PAGES = noise(6, 6, 8)


@pytest.fixture(params=[{"metadata": None}, {}, {"imagej": True, "metadata": {"axes": "ZYX"}}])
def pages(request, tmp_path):
    return save(tmp_path / "B02.tif", PAGES, **request.param).parent


def test_the_guess_is_shown(tmp_path):
    [note] = open_plate(save(tmp_path / "B02.tif", PAGES)).notes
    assert "taken for 6 channels" in note
    assert "--axes" in note


@pytest.mark.parametrize(
    ("axes", "expected"),
    [
        ("z", PAGES.reshape(1, 1, 6, 6, 8)),
        ("z c=2", PAGES.reshape(1, 3, 2, 6, 8).swapaxes(1, 2)),
        ("C2ZYX", PAGES.reshape(1, 2, 3, 6, 8)),
        ("tz3", PAGES.reshape(2, 1, 3, 6, 8)),
    ],
)
def test_the_user_says_what_the_pages_are(pages, axes, expected):
    plate = open_plate(pages, axes=axes)
    assert_array_equal(stacks_of(plate), expected)
    assert not any("taken for" in note for note in plate.notes)


def test_pages_as_channels_or_time_points(pages):
    assert contents(open_plate(pages, axes="c")) == {"B02_s1": PAGES[:, 0, 0].tolist()}
    plate = open_plate(pages, axes="t")
    assert field_names(plate)[:2] == ["B02_s1", "B02_s1_t2"]
    assert list(contents(plate).values()) == PAGES[:, :1, 0].tolist()


def test_three_pages_that_tifffile_marks_as_colour(tmp_path):
    save(tmp_path / "B02.tif", PAGES[:3], photometric="rgb", planarconfig="separate")
    assert_array_equal(stacks_of(open_plate(tmp_path, axes="z")), [[PAGES[:3]]])


@pytest.mark.parametrize(
    ("axes", "message"), [("zc4", "do not fit"), ("zc", "do not fit"), ("q", "Write c for")]
)
def test_axes_that_do_not_fit(pages, axes, message):
    with pytest.raises(CellphenoError, match=message):
        open_plate(pages, axes=axes)


def test_stated_axes_outrank_the_users(tmp_path):
    plate = open_plate(ome(tmp_path / "B02.tif", {"DAPI": 1, "GFP": 2}), axes="z")
    assert contents(plate) == {"B02_s1": [1, 2]}


def test_axes_leave_a_stated_movie_whole(tmp_path):
    save(tmp_path / "B02.tif", PAGES[:2], ome=True, metadata={"axes": "TYX"})
    save(tmp_path / "B03.tif", noise(9, 6, 8))
    assert field_names(open_plate(tmp_path, axes="z")) == ["B02_s1", "B02_s1_t2", "B03_s1"]


def test_reported_scales_and_masks(real_data):
    cases = real_data / "misread/flat"
    assert open_plate(cases / "imagej_spacing_of_1").z_step_um == 1
    assert open_plate(cases / "imagej_cm").pixel_size_um == 0.5
    assert open_plate(cases / "imagej_bioformats_labels").channels == ("ch1", "ch2")
    masks = find_masks(open_plate(cases / "png_palette_mask/p"), cases / "png_palette_mask/m")
    assert np.unique(masks["B02_s1"]["Nuclei"].read()).tolist() == [0, 3, 7]
    assert open_plate(real_data / "plates/cellomics-c01").pixel_size_um == pytest.approx(
        0.645, rel=1e-4
    )
