"""Stacks, colour, OME-Zarr and damaged files."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import imagecodecs
import numpy as np
import PIL.Image
import pytest
import tifffile
import zarr

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates import find_masks, open_plate
from tests.plates.files import contents, flat, reasons, save, write_images, write_text


def noise(*shape, dtype=np.uint16):
    return np.random.default_rng(0).integers(0, np.iinfo(dtype).max, shape, dtype)


def first_field(path):
    plate = open_plate(path)
    return np.stack(list(plate.read_field(plate.fields[0]).values()))


@pytest.mark.parametrize("compression", [None, "lzw", "zlib", "packbits"])
@pytest.mark.parametrize("options", [{}, {"byteorder": ">"}, {"tile": (16, 16)}])
def test_encodings_keep_values_and_dtype(tmp_path, compression, options):
    pixels = noise(20, 40)
    read = first_field(save(tmp_path / "a.tif", pixels, compression=compression, **options))
    np.testing.assert_array_equal(read[0], pixels, strict=True)


@pytest.mark.parametrize("count", [2, 3, 4, 5])
@pytest.mark.parametrize("last", [False, True])
def test_arrays_of_channels(tmp_path, count, last):
    pixels = noise(count, 20, 30)
    photometric = "rgb" if count in (3, 4) else "minisblack"
    planar = "contig" if last else "separate" if count in (3, 4) else None
    stored = np.moveaxis(pixels, 0, -1) if last else pixels
    save(tmp_path / "B02_s1.tif", stored, photometric=photometric, planarconfig=planar)
    np.testing.assert_array_equal(first_field(tmp_path), pixels)


def test_channels_last_with_no_axes_named(tmp_path):
    pixels = noise(20, 30, 2)
    save(tmp_path / "B02_s1.tif", pixels)
    np.testing.assert_array_equal(first_field(tmp_path), np.moveaxis(pixels, -1, 0))


@pytest.mark.parametrize("truncate", [False, True])
def test_imagej_hyperstack(tmp_path, truncate):
    pixels = noise(2, 3, 2, 6, 8)
    metadata = {"axes": "TZCYX", "unit": "micron", "Labels": ["DNA", "GFP"] * 6}
    options = {"imagej": True, "resolution": (4, 4), "metadata": metadata, "truncate": truncate}
    plate = open_plate(save(tmp_path / "movie.tif", pixels, **options))
    assert (plate.channels, plate.pixel_size_um) == (("DNA", "GFP"), 0.25)
    assert [field.name for field in plate.fields] == ["movie.tif", "movie.tif_t2"]
    np.testing.assert_array_equal(plate.read(plate.fields[1], "DNA"), pixels[1, :, 0].max(0))


def test_ome_series_are_fields(tmp_path):
    pixels = noise(2, 2, 5, 6, 8)
    metadata = {"axes": "CZYX", "Channel": {"Name": ["DNA", "GFP"]}, "PhysicalSizeX": 650}
    with tifffile.TiffWriter(tmp_path / "B02.ome.tif") as writer:
        for series in pixels:
            writer.write(series, metadata={**metadata, "PhysicalSizeXUnit": "nm"})
    plate = open_plate(tmp_path)
    assert (plate.channels, plate.pixel_size_um) == (("DNA", "GFP"), pytest.approx(0.65))
    assert [field.name for field in plate.fields] == ["B02_s1", "B02_s2"]
    np.testing.assert_array_equal(plate.read(plate.fields[1], "GFP"), pixels[1, 1].max(0))


def test_wells_of_an_ome_tiff(tmp_path):
    path = tmp_path / "screen.ome.tif"
    with tifffile.TiffWriter(path) as writer:
        writer.write(flat(1))
        writer.write(flat(2))
    wells = "".join(
        f'<Well Row="{row}" Column="4"><WellSample><ImageRef ID="Image:{i}"/></WellSample></Well>'
        for i, row in enumerate((2, 0))
    )
    ome = tifffile.tiffcomment(path).replace("<Image ", f"<Plate>{wells}</Plate><Image ", 1)
    tifffile.tiffcomment(path, ome)
    assert contents(open_plate(path)) == {"A05_s1": [2], "C05_s1": [1]}


def test_the_pages_of_a_named_channel_are_planes(tmp_path):
    pixels = noise(2, 2, 6, 8)
    for stain, planes in zip(("DNA", "GFP"), pixels, strict=True):
        save(tmp_path / f"B02_{stain}.tif", planes)
    np.testing.assert_array_equal(first_field(tmp_path), pixels.max(1))
    guess, projection = open_plate(tmp_path).notes
    assert "they are taken for planes" in guess
    assert projection == "z-stacks of 2 planes are projected, unless kept whole"


def test_smaller_copies_within_a_file_are_ignored(tmp_path):
    pixels = noise(32, 32)
    for wave in (0, 1):
        with tifffile.TiffWriter(tmp_path / f"a_t0_B02_s0_w{wave}_z0.tif") as writer:
            writer.write(
                pixels, software="MetaSeries", description="<MetaData></MetaData>", metadata=None
            )
            for step in (2, 4):
                writer.write(pixels[::step, ::step], subfiletype=1, metadata=None)
    np.testing.assert_array_equal(first_field(tmp_path), [pixels, pixels])


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.bmp"])
@pytest.mark.parametrize("mode", ["L", "LA", "P", "RGB", "RGBA"])
def test_grey_is_one_channel_however_it_is_stored(tmp_path, name, mode):
    pixels = noise(6, 8, dtype=np.uint8)
    mode = mode.removesuffix("A") if name == "a.bmp" else mode
    PIL.Image.fromarray(pixels).convert(mode).save(tmp_path / name)
    np.testing.assert_array_equal(first_field(tmp_path), [pixels])


def test_colour_is_three_channels(tmp_path):
    pixels = noise(6, 8, 3)
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(pixels))
    save(tmp_path / "grey.png", flat(9))
    plate = open_plate(tmp_path)
    assert (plate.channels, contents(plate)["grey.png"]) == (("Red", "Green", "Blue"), [9, 9, 9])
    np.testing.assert_array_equal(first_field(tmp_path), np.moveaxis(pixels, -1, 0))


def test_a_tinted_channel_is_one_channel(tmp_path):
    for stain, tint in (("DAPI", (0, 0, 70)), ("GFP", (0, 90, 0))):
        save(tmp_path / f"B02_{stain}.png", np.full((6, 8, 3), tint, np.uint8))
    assert contents(open_plate(tmp_path)) == {"B02_s1": [70, 90]}


def write_ngff(store, version, pixels, labels=None):
    def group(path, **attributes):
        attributes = attributes if version == 2 else {"ome": attributes}
        return zarr.create_group(store / path, zarr_format=version, attributes=attributes)

    def image(path, data, axes, **attributes):
        level = {"path": "s0", "coordinateTransformations": [{"scale": [325] * data.ndim}]}
        axes = [{"name": name, "unit": "nanometer"} for name in axes]
        multiscales = [{"axes": axes, "datasets": [level]}]
        group(path, multiscales=multiscales, **attributes).create_array("s0", data=data)

    group("", plate={"wells": [{"path": "B/3", "rowIndex": 0, "columnIndex": 0}, {"path": "C/1"}]})
    group("B/3", well={"images": [{"path": "0"}]})
    image("B/3/0", pixels, "czyx", omero={"channels": [{"label": "DNA"}, {"label": "GFP"}]})
    if labels is not None:
        group("B/3/0/labels", labels=["nuclei"])
        image("B/3/0/labels/nuclei", labels[None], "zyx")
    return store


@pytest.mark.parametrize("version", [2, 3])
def test_ome_zarr(tmp_path, version):
    pixels, labels = noise(2, 3, 6, 8), np.arange(12).reshape(3, 4)
    plate = open_plate(write_ngff(tmp_path / "p.ome.zarr", version, pixels, labels))
    assert (plate.name, plate.wells, plate.channels) == ("p", ("B03",), ("DNA", "GFP"))
    assert (plate.pixel_size_um, list(reasons(plate))) == (pytest.approx(0.325), ["C/1"])
    np.testing.assert_array_equal(first_field(tmp_path), pixels.max(1))
    np.testing.assert_array_equal(first_field(plate.root / "B/3/0"), pixels.max(1))
    mask = find_masks(plate, plate.root)["B03_s1"]["Nuclei"]
    np.testing.assert_array_equal(mask.read((6, 8)), np.kron(labels, np.ones((2, 2))))
    shutil.rmtree(plate.root / "B/3/0/s0")
    with pytest.raises(CellphenoError, match=r"p\.ome\.zarr"):
        plate.read_field(plate.fields[0])


def test_ome_zarr_paths_stay_within_the_store(tmp_path):
    write_text(tmp_path / "p.zarr" / ".zattrs", '{"plate": {"wells": [{"path": "../A/1"}]}}')
    with pytest.raises(CellphenoError, match="lies outside"):
        open_plate(tmp_path / "p.zarr")


def claim_size(path, side):
    with tifffile.TiffFile(path, mode="r+") as tiff:
        for tag in ("ImageWidth", "ImageLength"):
            tiff.pages.first.tags[tag].overwrite(side)


DAMAGE = {
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:-20]),
    "Cannot read": lambda path: path.write_bytes(b""),
    "not a TIFF": lambda path: path.write_bytes(b"not an image"),
    "limit is 500,000,000": lambda path: claim_size(path, 2_000_000),
    "fewer pixels": lambda path: claim_size(path, 20_000),
    "differ in size": lambda path: save(path, np.zeros((3, 3), np.uint16)),
}


@pytest.mark.parametrize("message", DAMAGE)
def test_one_bad_file_fails_only_its_field(tmp_path, message):
    write_images(tmp_path, "A01_DNA.tif", "A01_GFP.tif", "A02_DNA.tif", "A02_GFP.tif")
    DAMAGE[message](tmp_path / "A01_GFP.tif")
    plate = open_plate(tmp_path)
    with pytest.raises(CellphenoError, match=message) as error:
        plate.read_field(plate.fields[0])
    assert "A01_GFP.tif" in str(error.value)
    assert plate.read_field(plate.fields[1])["GFP"][0, 0] == 4


@pytest.mark.parametrize(
    ("name", "shape", "options"),
    [
        ("tif", (3, 64, 64), {"imagej": True, "metadata": {"axes": "ZYX"}}),
        ("tif", (2, 64, 64), {"imagej": True, "metadata": {"axes": "CYX"}}),
        ("ome.tif", (5, 2, 64, 64), {"metadata": {"axes": "ZCYX"}}),
        ("tif", (12, 64, 64), {"compression": "lzw"}),
        ("tif", (12, 64, 64), {"compression": "lzw", "metadata": None}),
        ("tif", (64, 64), {"compression": "lzw"}),
        ("png", (64, 64), {}),
        ("jpg", (64, 64), {}),
    ],
)
@pytest.mark.parametrize("kept", [0.3, 0.8])
def test_a_truncated_file_is_never_read_as_whole(tmp_path, name, shape, options, kept):
    for well in ("A01", "A02", "A03"):
        path = save(tmp_path / f"{well}.{name}", noise(*shape, dtype=np.uint8), **options)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    plate = open_plate(tmp_path)
    with pytest.raises(CellphenoError, match="A03"):
        plate.read_field(plate.fields[2])


def test_missing_channels(tmp_path):
    plate = open_plate(write_images(tmp_path, "A01_DNA.tif", "A01_GFP.tif", "A02_DNA.tif"))
    with pytest.raises(CellphenoError, match=r"A02_s1 has no GFP image beside .*A02_DNA\.tif"):
        plate.read_field(plate.fields[1])
    with pytest.raises(CellphenoError, match="Choose from DNA, GFP"):
        plate.read(plate.fields[0], "RFP")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("", "no images"),
        ("gone", "does not exist"),
        ("a.txt", "not an image"),
        ("a.oib", "OME-TIFF"),
        ("a.czi", "not a CZI file"),
    ],
)
def test_nothing_to_open(tmp_path, name, message):
    if "." in name:
        write_text(tmp_path / name, "text")
    with pytest.raises(CellphenoError, match=message):
        open_plate(tmp_path / name)


def test_reading_from_many_threads(tmp_path):
    plate = open_plate(write_images(tmp_path, *(f"A01_s{site}.tif" for site in range(1, 21))))
    with ThreadPoolExecutor(4) as pool:
        images = pool.map(lambda field: plate.read(field, "Image"), plate.fields * 5)
    assert [image[0, 0] for image in images] == list(range(1, 21)) * 5


@pytest.mark.parametrize("dtype", [np.uint16, np.int16, np.float16])
@pytest.mark.parametrize(
    "options",
    [{}, {"byteorder": ">"}, {"predictor": True}, {"tile": (32, 48)}, {"bigtiff": True}],
    ids=str,
)
def test_a_cameras_lzw_plane_is_read_exactly(tmp_path, dtype, options):
    image = np.random.default_rng(0).integers(0, 2000, (70, 90)).astype(dtype)
    tifffile.imwrite(tmp_path / "A01.tif", image, compression="lzw", **options)
    plate = open_plate(tmp_path)
    [found] = plate.read_field(plate.fields[0]).values()
    np.testing.assert_array_equal(found, image, strict=True)


@pytest.mark.parametrize("junk", [b"\0", b"\xff"])
def test_lzw_that_was_overwritten_is_refused(tmp_path, junk, capfd):
    for well in ("A01", "A02", "A03"):
        path = save(tmp_path / f"{well}.tif", noise(200, 200), compression="lzw")
    whole = path.read_bytes()
    path.write_bytes(whole[:2000].ljust(len(whole), junk))
    plate = open_plate(tmp_path)
    with pytest.raises(CellphenoError, match="A03"):
        plate.read_field(plate.fields[2])
    assert capfd.readouterr().err == ""
